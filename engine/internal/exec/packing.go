package exec

import (
	"errors"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
)

// Pack packs a tile after the task, if memory is short and that saves a quarter of it. Its cells must then be complete.
func (t *Task) Pack(m *tile.Matrix, id int) {
	if r, o := t.r, m.Tiles[id]; m.MayPack() && m.Offer(id) {
		t.After(func() { r.pack(m, id, o) })
	}
}

func (r *Runner) pack(m *tile.Matrix, id int, o *gpuobject.Object) {
	// The CPU takes longer to pack a tile than to copy one, which does not pay for a matrix that a loop makes anew in each turn.
	if !m.Measured() && r.Processor.Host && m.Renews() && r.hostHasRoom() {
		m.KeepPlain()
	}
	plain := r.Unpacked || m.StaysPlain()
	if m.Measured() && (!m.Packs() || plain) || !r.OK() {
		return
	}
	spec := o.Spec()
	worth := spec.Rows * spec.Cols * m.CellSize() / 4 * 3
	var indices []int64
	if m.Index != nil {
		worth, indices = m.Index.Runs[id].Size()/4*3, m.Index.Runs[id].IndexOffsets()
	}
	most := worth
	if plain {
		most = 0
	}
	size, err := r.Scope.Pack(r.Ctx, o, most, indices...)
	if errors.Is(err, gpuobject.ErrFreed) || r.Fail(err) || worth == 0 {
		return
	}
	if m.Measure(size <= worth); size <= most {
		r.CutToBudget()
	}
}

func (r *Runner) hostHasRoom() bool {
	_, bytes := r.Held()
	return bytes <= r.Manager.Usage().HostBudget
}

// Packs reports a matrix that memory is short for, and that packs well. It measures the first tile if that has not been done.
// Work may be cut by the answer, which is the same whether or not packing is on.
func (r *Runner) Packs(m *tile.Matrix) bool {
	if m.MayPack() && !m.Measured() && m.Offer(0) {
		r.runQueued()
		r.pack(m, 0, m.Tiles[0])
	}
	return m.MayPack() && m.Packs()
}

// PackKept packs, after the tasks that are queued, a copy that is kept to be read again. However small, it is one of many.
func (r *Runner) PackKept(m *tile.Matrix) {
	for id, o := range m.Tiles {
		if r.Short() && m.Offer(id) {
			r.Then(func() { r.pack(m, id, o) })
		}
	}
}

// reread packs a tile that the task reads and others will too. Once memory is ample again, it unpacks it for good.
func (t *Task) reread(m *tile.Matrix, id int) {
	if r, o := t.r, m.Tiles[id]; m.Packs() && r.roomy() && o.State().Packed {
		if l, err := r.Scope.Acquire(r.Ctx, gpuobject.InOut(o)); !errors.Is(err, gpuobject.ErrLocked) && !r.Fail(err) {
			r.Fail(l.Release())
		}
	} else if !m.Sole() {
		t.Pack(m, id)
	}
}

// ReadPacked is [Task.Read] for a kernel that can take a whole tile in its packed form. The lease says which form it has.
func (t *Task) ReadPacked(v tile.View, id int) Ref {
	ref := t.Read(v, id)
	t.requests[ref.Index] = gpuobject.InPacked(v.Tiles[id])
	return ref
}
