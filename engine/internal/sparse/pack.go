package sparse

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/matrix"
)

// funnel takes entries with rising keys, drops the zeros, and hands on the rest in chunks.
type funnel struct {
	r *exec.Runner
	// emit takes over a chunk. Only the last is not full.
	emit func(*list)
	open *list
}

// add takes over a list.
func (f *funnel) add(s *list) {
	if s.len() == 0 {
		s.Release()
		return
	}
	places, counted := s.census(false, s.len())
	if f.open == nil && counted[0] == s.room && s.room == TileEntries(&f.r.Settings) { // it is a full chunk as it stands
		places.Release()
		f.emit(s)
		return
	}
	defer s.Release()
	defer places.Release()
	for done, count := int64(0), counted[0]; done < count && f.r.OK(); {
		t, part := f.r.NewTask(), f.extend(count-done)
		src, numbers := t.Read(s.View, 0), t.Read(places, 0)
		part.changeIn(t, func(l *gpuobject.Lease, dst spmat.Entries) kernel.Kernel {
			return &spmat.Compact{Src: s.in(l, src), Dst: dst, Places: numbers.In(l), First: done}
		})
		if done += part.len(); f.open.end == TileEntries(&f.r.Settings) {
			f.close()
		}
	}
}

// extend adds places for up to n entries to the open chunk, and returns them. The chunk grows
// as entries come, so that a small matrix takes little memory.
func (f *funnel) extend(n int64) list {
	old, most := f.open, TileEntries(&f.r.Settings)
	var have int64
	if old != nil {
		have = old.end
	}
	end := min(have+n, most)
	if old == nil || old.room < end {
		f.open = newList(f.r, min(max(end, 4*have), most))
	}
	if old != nil && old != f.open {
		t := f.r.NewTask()
		src, dst := t.Read(old.View, 0), t.Write(f.open.View, 0)
		runNow(f.r, t, 4*have, func(l *gpuobject.Lease) kernel.Kernel {
			return &reorg.Copy{Dst: dst.At(l, 0, 0), Src: src.At(l, 0, 0), Rows: 2, Cols: have}
		})
		old.Release()
	}
	f.open.end = end
	part := *f.open
	part.first = have
	return part
}

func (f *funnel) close() {
	if f.open != nil {
		f.emit(f.open)
		f.open = nil
	}
}

// packer makes a sparse matrix of entries with rising keys.
type packer struct {
	funnel
	out *tile.Matrix
	// expected is about how many entries will come, for a dry run.
	expected int64
}

// newPacker takes a type that holds the values exactly.
func newPacker(r *exec.Runner, s tile.Shape, values matrix.Type, expected int64) *packer {
	p := &packer{out: r.NewSparse(s, values), expected: expected}
	p.funnel = funnel{r: r, emit: p.pack}
	return p
}

// pack counts a chunk's rows, so that its tile is charged to the budget before it is written.
func (p *packer) pack(s *list) {
	r, index := p.r, p.out.Index
	defer s.Release()
	places, counted := s.census(true, min(s.len(), tile.CeilDiv(index.Rows*s.len(), max(p.expected, s.len()))))
	defer places.Release()
	if !r.OK() {
		return
	}
	first, last := spmat.Key(counted[1]), spmat.Key(counted[2])
	run := tile.Run{SparseShape: spmat.ShapeOf(counted[0], s.len(), first, last), First: first, Last: last}
	if r.Dry() {
		run.Gapless = p.expected >= index.Rows
	}
	t := r.NewTask()
	src, numbers := t.Read(s.View, 0), t.Read(places, 0)
	dst := appendTile(t, p.out, run)
	runNow(r, t, 4*s.len(), func(l *gpuobject.Lease) kernel.Kernel {
		return &spmat.PackTile{Src: s.in(l, src), Places: numbers.In(l), Dst: dst.in(l)}
	})
}

// addRun enters the next tile of m in its index, in the type of m, and returns the shape of the object that is to hold it.
func addRun(m *tile.Matrix, run tile.Run) tile.Shape {
	run.Single = m.Single()
	m.Index.Runs, m.Index.NNZ = append(m.Index.Runs, run), m.Index.NNZ+run.NNZ
	// Rounding by under 1% gives most tiles of a matrix one size, so that each fits the hole that another leaves.
	grain := max(tile.FloorPow2(run.Size())/128, kernel.CellSize)
	return tile.Sized(1, tile.CeilDiv(run.Size(), grain)*grain/m.CellSize())
}

// appendTile gives m a further tile, for a task to write.
func appendTile(t *exec.Task, m *tile.Matrix, run tile.Run) tileRef {
	index := t.Ask(m.Append(addRun(m, run)))
	return tileRef{index: index, SparseShape: m.Index.Runs[len(m.Tiles)-1].SparseShape}
}

// finish returns the matrix, with one reference.
func (p *packer) finish() *tile.Matrix {
	if p.close(); p.r.Dry() {
		spreadEvenly(p.out.Index)
	}
	return p.out
}

// spreadEvenly makes up the keys that a dry run cannot read.
func spreadEvenly(x *tile.Index) {
	var before int64
	key := func() spmat.Key {
		return spmat.KeyOf(min(int64(float64(before)/float64(x.NNZ)*float64(x.Rows)), x.Rows-1), 0)
	}
	for i := range x.Runs {
		x.Runs[i].First = key()
		before += x.Runs[i].NNZ
		x.Runs[i].Last = key()
	}
	x.NNZ = min(x.NNZ, x.Cells())
}
