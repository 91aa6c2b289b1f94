// Package backing joins a file that holds a dense matrix to the tiles that are read from it, as often as they are needed.
//
// A reader of some format gives the [Cells]. The file is never written, and stays open until its last reference is released.
package backing

import (
	"sync"
	"sync/atomic"

	"github.com/spillway-engine/spillway/internal/memory"
)

// Cells is a matrix in an open file. Its methods may be called from several goroutines at once.
type Cells interface {
	// Doubles and Singles fill dst with the row-major cells from first on. They fail if the file has changed.
	Doubles(dst []float64, first int64) error
	Singles(dst []float32, first int64) error
	// Check fails if the file has changed since it was opened.
	Check() error
	// Notices says what reading has rounded or filled in so far.
	Notices() []string
	Close() error
}

// File counts the references to some [Cells].
type File struct {
	cells Cells
	refs  atomic.Int64

	mu sync.Mutex
	// What the cells last said, once they are closed and nil.
	verdict error
	notices []string
}

// New returns a file with one reference.
func New(cells Cells) *File {
	f := &File{cells: cells}
	f.refs.Store(1)
	return f
}

// Retain adds a reference. The caller must have one already.
func (f *File) Retain() { f.refs.Add(1) }

// Release gives up a reference. The last one closes the file.
func (f *File) Release() {
	if f.refs.Add(-1) > 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.verdict, f.notices = f.cells.Check(), f.cells.Notices()
	_ = f.cells.Close() // it was only read
	f.cells = nil
}

// Read fills dst with the cells from first on, as float32 if single is set. The caller must have a reference.
func (f *File) Read(dst []byte, first int64, single bool) error {
	if single {
		return f.cells.Singles(memory.View[float32](dst), first)
	}
	return f.cells.Doubles(memory.View[float64](dst), first)
}

// Report returns the notices so far, and an error if the file has changed while it was open. It needs no reference.
func (f *File) Report() (notices []string, changed error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cells == nil {
		return f.notices, f.verdict
	}
	return f.cells.Notices(), f.cells.Check()
}
