// Package sparse holds the operators on sparse matrices, one file to a family.
//
// Sparse results are made in the same way. Kernels list entries, a batch at a time. A sorter,
// if they are out of order, sorts each batch and merges the runs. A funnel counts those that are
// not zero and gathers them into equal chunks, and a packer makes a tile of each chunk.
// Only that tells the number of entries, so a schedule ends with such an operator.
// Entries that the host has in order, and functions that keep a pattern, skip those steps.
package sparse

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/matrix"
)

// ColumnSize is the bytes of an entry besides its value.
const ColumnSize = 4

// TileEntries returns the most entries in a sparse tile. A merge holds eight chunks of that many.
func TileEntries(s *exec.Settings) int64 {
	return tile.FloorPow2(min(s.TileBytes(), s.Budget/16) / spmat.EntrySize)
}

// builds returns the traits of an operator whose result is sparse.
func builds(name string, s tile.Shape) op.Traits {
	return op.Traits{Name: name, Shape: s, TakesSparse: true, GivesSparse: true, Ends: true}
}

// viewOf returns a sparse matrix as it is stored.
func viewOf(r *exec.Runner, m *tile.Matrix) tile.View { return r.ViewOf(m, m.Index.Shape) }

// runNow launches a task of one kernel at once, so that the caller can go on to free what it uses.
func runNow(r *exec.Runner, t *exec.Task, cells int64, build func(l *gpuobject.Lease) kernel.Kernel) {
	t.Launch(cells, build)
	r.Drain()
}

// scratch returns working memory that outlasts a task.
func scratch(r *exec.Runner, bytes int64) tile.View {
	return r.NewBlock(1, tile.CeilDiv(bytes, kernel.CellSize))
}

// valueBlock returns working memory for so many values, in whole words.
func valueBlock(r *exec.Runner, n int64, single bool) tile.View {
	if !single {
		return r.NewBlock(1, n)
	}
	block := r.NewBlock(1, n+n%2)
	block.Type = matrix.Float32
	return block
}

// batchTiles returns how many sparse tiles a kernel may take at once.
func batchTiles(r *exec.Runner) int {
	return int(min(max(r.Budget/4/(TileEntries(&r.Settings)*spmat.EntrySize), 1), spmat.MaxBatch))
}

// tileRef finds a sparse tile in a task's lease, and after it, unless values is 0, a block of other values. The zero tileRef finds none.
type tileRef struct {
	index, values int
	singleValues  bool
	spmat.SparseShape
}

func (ref tileRef) in(l *gpuobject.Lease) (t spmat.SparseTile) {
	if ref.NNZ > 0 {
		t = spmat.SparseTile{Buffer: l.Buffer(ref.index), SparseShape: ref.SparseShape}
	}
	if ref.values > 0 {
		t.Values, t.SingleValues = l.Buffer(ref.values), ref.singleValues
	}
	return t
}

type tileRefs []tileRef

func (refs tileRefs) in(l *gpuobject.Lease) []spmat.SparseTile {
	tiles := make([]spmat.SparseTile, len(refs))
	for i, ref := range refs {
		tiles[i] = ref.in(l)
	}
	return tiles
}

func readTile(t *exec.Task, m *tile.Matrix, id int) tileRef {
	return tileRef{index: t.ReadSparse(m, id), SparseShape: m.Index.Runs[id].SparseShape}
}

// list is entries on the device. Its block has room for so many keys, and then their values.
type list struct {
	tile.View
	r    *exec.Runner
	room int64
	// The entries first to end-1 are in use.
	first, end int64
}

func newList(r *exec.Runner, n int64) *list {
	return &list{View: r.NewBlock(2, n), r: r, room: n, end: n}
}

func (s *list) len() int64 { return s.end - s.first }

// in returns the entries, given the list's place in a lease.
func (s *list) in(l *gpuobject.Lease, at exec.Ref) spmat.Entries {
	block, size := at.In(l), s.room*kernel.CellSize
	return spmat.Entries{Keys: block.Slice(0, size), Values: block.Slice(size, size)}.Slice(s.first, s.len())
}

// listKernel makes a kernel that writes a list.
type listKernel func(l *gpuobject.Lease, e spmat.Entries) kernel.Kernel

// listed returns the n entries that a kernel writes.
func listed(r *exec.Runner, t *exec.Task, n int64, build listKernel) *list {
	s := newList(r, n)
	s.changeIn(t, build)
	return s
}

// changeIn runs t with a kernel that changes the list in place.
func (s *list) changeIn(t *exec.Task, build listKernel) {
	at := t.Write(s.View, 0)
	runNow(s.r, t, 4*s.len(), func(l *gpuobject.Lease) kernel.Kernel { return build(l, s.in(l, at)) })
}

// change runs a kernel that needs nothing but the list.
func (s *list) change(build func(e spmat.Entries) kernel.Kernel) {
	s.changeIn(s.r.NewTask(), func(_ *gpuobject.Lease, e spmat.Entries) kernel.Kernel { return build(e) })
}

func (s *list) relocate(to spmat.Relocation) {
	s.change(func(e spmat.Entries) kernel.Kernel { return &spmat.Relocate{Entries: e, Relocation: to} })
}

func (s *list) sumRepeats() {
	s.change(func(e spmat.Entries) kernel.Kernel { return &spmat.SumRepeats{Entries: e} })
}

// census numbers the non-zeros or the rows of a list that is not empty. The caller releases the places.
func (s *list) census(rowStarts bool, estimate int64) (places tile.View, _ exec.Report) {
	t, places := s.r.NewTask(), scratch(s.r, spmat.CensusSize(s.len()))
	src, dst := t.Read(s.View, 0), t.Write(places, 0)
	return places, t.Report(2*s.len(), exec.Report{estimate}, func(l *gpuobject.Lease, to device.Buffer) kernel.Kernel {
		return &spmat.Census{Entries: s.in(l, src), RowStarts: rowStarts, Places: dst.In(l), Report: to}
	})
}

// unpack lists the entries of a sparse tile.
func unpack(r *exec.Runner, m *tile.Matrix, id int) *list {
	return unpackRows(r, m, id, 0, m.Index.Rows)
}

// unpackRows lists the entries that a tile has in the rows top to bottom-1. With none, the list is nil.
func unpackRows(r *exec.Runner, m *tile.Matrix, id int, top, bottom int64) *list {
	run := m.Index.Runs[id]
	between := exec.Report{0, run.NNZ}
	if first, last := run.First.Row(), run.Last.Row(); top > first || bottom <= last {
		t := r.NewTask()
		src, share := readTile(t, m, id), tile.CeilDiv(run.NNZ*(min(bottom, last+1)-max(top, first)), last+1-first)
		between = t.Report(1, exec.Report{0, share}, func(l *gpuobject.Lease, to device.Buffer) kernel.Kernel {
			return &spmat.LocateRows{Src: src.in(l), Top: top, Bottom: bottom, Report: to}
		})
	}
	if between[1] <= between[0] {
		return nil
	}
	return entriesOf(r, m, id).unpack(between[0], between[1])
}

// unpack lists the entries first to end-1.
func (e entries) unpack(first, end int64) *list {
	t := e.r.NewTask()
	src := e.ask(t, t.Read)
	return listed(e.r, t, end-first, func(l *gpuobject.Lease, dst spmat.Entries) kernel.Kernel {
		return &spmat.Unpack{Src: src.in(l), First: first, Dst: dst}
	})
}
