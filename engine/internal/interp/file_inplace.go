package interp

import (
	"cmp"
	"sync"

	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// A matrix that is too large for the host stays in its file, if the format allows, for as long as the run lasts.

// filesInPlace are the files of a run that matrices stand in, or have stood in.
type filesInPlace struct {
	mu    sync.Mutex // for the workers of a parfor
	files []*backing.File
}

// keepInPlace returns the file of r, which may be nil, with one reference, if so many bytes are to be read that they should stay there.
func keepInPlace(m *machine, bytes int64, r *matio.Reader) *backing.File {
	if r == nil || bytes <= m.g.Runner().Manager.Usage().HostBudget {
		return nil
	}
	cells := matio.Tables().InPlace(r)
	if cells == nil {
		return nil
	}
	file, f := backing.New(cells), m.inPlace
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = append(f.files, file)
	return file
}

// finish copies what outlives the run out of the files, and fails if one has changed, whether or not a tile was read since.
func (f *filesInPlace) finish(m *machine) error {
	for _, file := range f.files {
		left := m.g.Runner().Scope.LeaveFile(m.ctx, file)
		notices, changed := file.Report()
		if err := cmp.Or(left, changed); err != nil {
			return err
		}
		for _, text := range notices {
			m.opts.Notice(text)
		}
	}
	return nil
}
