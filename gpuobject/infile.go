package gpuobject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-engine/spillway/gpuobject/internal/spill"
	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/matrix"
)

// An object may stand in a file that is not ours. That is its copy on disk, which takes no record in the spill file,
// and which it loses like any other when it is written.

// origin is where an object stands. It has a reference to the file.
type origin struct {
	file  *backing.File
	first int64 // cell
}

// NewObjectIn is for the engine. It returns a row-major matrix of float64 or float32 whose cells are those of a file, from first on.
func (m *Manager) NewObjectIn(spec Spec, file *backing.File, first int64) (*Object, error) {
	if spec.Format != RowMajor || spec.Type != matrix.Float64 && spec.Type != matrix.Float32 || file == nil {
		return nil, spec.fail(errors.New("only a row-major matrix of float64 or float32 can stand in a file"))
	}
	h, err := m.NewObject(spec)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := h.usable(); err != nil {
		return nil, err
	}
	if h.size > 0 {
		file.Retain()
		h.origin, h.onDisk, m.disk.inFiles[h.object] = &origin{file, first}, true, struct{}{}
	}
	return h, nil
}

// LeaveFile is for the engine. It copies the objects that stand in a file into the manager's own tiers.
func (s *Scope) LeaveFile(ctx context.Context, file *backing.File) error {
	for _, o := range s.m.objectsIn(file) {
		err := s.withHost(ctx, InOut(o), func(*HostLease) error { return nil })
		if lacksBacking(err) {
			err = s.with(ctx, []Request{InOut(o)}, func(*Lease) error { return nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// objectsIn returns the objects that stand in a file, in its order.
func (m *Manager) objectsIn(file *backing.File) (all []*Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for o := range m.disk.inFiles {
		if o.origin.file == file {
			all = append(all, &Object{o})
		}
	}
	slices.SortFunc(all, func(a, b *Object) int { return cmp.Compare(a.origin.first, b.origin.first) })
	return all
}

// inFile reports an object whose copy on disk is a part of another's file.
func (o *object) inFile() bool { return o.origin != nil }

// dropOrigin gives up the file, which no job reads for this object.
func (o *object) dropOrigin() {
	if o.inFile() {
		o.origin.file.Release()
		delete(o.m.disk.inFiles, o)
		o.origin, o.onDisk = nil, false
	}
}

// diskReader returns a function that is [spill.Store.Read] for the object's copy on disk, and needs no mutex.
func (o *object) diskReader() func(buffer []byte, take spill.Mover) error {
	store, record, from, size, cells := o.m.disk.Store, o.disk, o.origin, o.size, o.spec.Type
	if from == nil {
		return func(buffer []byte, take spill.Mover) error {
			if err := store.Read(record, buffer, take); err != nil {
				return fmt.Errorf("read back from disk: %w", err)
			}
			return nil
		}
	}
	return func(buffer []byte, take spill.Mover) (err error) {
		for at := int64(0); at < size && err == nil; at += int64(len(buffer)) {
			part := buffer[:min(int64(len(buffer)), size-at)]
			if err = from.file.Read(part, from.first+at/cells.Size(), cells == matrix.Float32); err == nil && take != nil {
				err = take(part, at)
			}
		}
		return err
	}
}

// closeFiles lets go of all files, once no job runs.
func (d *diskTier) closeFiles() {
	for o := range d.inFiles {
		o.dropOrigin()
	}
	for _, j := range d.jobs {
		if j.object != nil {
			j.object.dropOrigin()
		}
	}
}
