package sparse

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/internal/kernel/typed"
)

// A cellwise function that makes no zeros leaves a matrix's keys as they are. Such matrices share a [tile.Pattern].
// They find each other's values with no search, and only the first to be transposed is sorted.

// copyKeys queues a copy of all but the values of a tile, to the tile of another matrix that has the same number.
func copyKeys(e entries, to *tile.Matrix) {
	t := e.r.NewTask()
	src, dst := t.ReadSparse(e.m, e.id), t.Ask(gpuobject.InOut(to.Tiles[e.id]), nil)
	keys := to.Index.Runs[e.id].ValueBytes()
	t.Launch(e.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
		return &typed.MoveBytes{Dst: l.Buffer(dst).From(keys), Src: l.Buffer(src).Slice(e.ValueBytes(), e.IndexBytes())}
	})
}

// valuesAsColumn returns the values of so many tiles from first on as a column, in which each has room for a full tile's.
// They lie in a lease from the given place on.
func valuesAsColumn(r *exec.Runner, first int, l *gpuobject.Lease, place, count int, single bool) spmat.Window {
	tiles := make([]device.Buffer, count)
	for i := range tiles {
		tiles[i] = l.Buffer(place + i)
	}
	return spmat.Window{Tiles: tiles, First: int64(first), Cols: 1, TileRows: TileEntries(&r.Settings), TileCols: 1, Single: single}
}

var numbering = &kernel.Program{
	Instrs: []kernel.Instr{{Op: kernel.OpRowNumber, Span: kernel.PerCell}}, Stores: []kernel.Store{{Span: kernel.PerCell}}, Operands: 1,
}

// placesOf returns the transpose of the tiles first to end-1, whose values are rows of [valuesAsColumn].
func placesOf(r *exec.Runner, m *tile.Matrix, first, end int) *tile.Matrix {
	known := m.Pattern().Places
	if known[first] != nil {
		return known[first]
	}
	s := &sorter{r: r}
	for id := first; id < end && r.OK(); id++ {
		batch := unpack(r, m, id)
		batch.change(func(e spmat.Entries) kernel.Kernel {
			k := overValues(r, numbering, e.Len())
			k.FirstRow, k.Operands = int64(id)*TileEntries(&r.Settings), []device.Buffer{e.Values}
			return k
		})
		s.addTransposed(batch, m.Index.Shape)
	}
	known[first] = s.finish(m.Index.T())
	return known[first]
}

// permuted returns the transpose of the tiles first to end-1 of a matrix that shares its pattern. They must fit the budget together.
func permuted(r *exec.Runner, m *tile.Matrix, first, end int) *tile.Matrix {
	places, out := placesOf(r, m, first, end), r.NewSparse(m.Index.T(), m.Type)
	for id := 0; id < len(places.Tiles) && r.OK(); id++ {
		run := places.Index.Runs[id]
		request, err := out.Append(addRun(out, run))
		for from, to := range windows(first, end, spmat.MaxWindow) {
			t := r.NewTask()
			dst, like := tileRef{index: t.Ask(request, err), SparseShape: out.Index.Runs[id].SparseShape}, readTile(t, places, id)
			for source := from; source < to; source++ {
				t.ReadSparse(m, source)
			}
			runNow(r, t, 4*run.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
				return &spmat.Revalue{Dst: dst.in(l), Like: like.in(l), Src: valuesAsColumn(r, from, l, like.index+1, to-from, m.Single())}
			})
			request = gpuobject.InOut(out.Tiles[id])
		}
	}
	return out
}

// TurnsInBands reports a pattern, stored by its rows, whose bands are so small that a product
// can hold a formula's values for one of them, beside the rows of the dense factor that it meets.
func TurnsInBands(s *exec.Settings, pattern *tile.Index, factor tile.Shape) bool {
	cut, most := s.Cut(factor), min(s.Budget/8/(TileEntries(s)*kernel.CellSize), spmat.MaxWindow)
	for b := range bands(pattern, 0, pattern.Rows) {
		if int64(b.end-b.first) > most || cut.At(b.bottom-1, 0)-cut.At(b.top, 0) >= tilesIn(s, cut, kernel.CellSize, modestEighths) {
			return false
		}
	}
	return true
}

// addTurned folds the transpose of the formula's matrix, a band at a time. Only the pattern is sorted, and only once.
// The same values, as they are, go to plain, unless that is nil.
func (f *rowFold) addTurned(m *tile.Matrix, plain *rowFold) {
	r := f.r
	if m.KeepPattern(); r.Tight() {
		r.CutToBudget()
	}
	for b := range bands(m.Index, 0, m.Index.Rows) {
		if !r.OK() {
			return
		}
		if m.Pattern().Places[b.first] == nil {
			r.Drain()
		}
		panel := tile.Panel{Matrix: placesOf(r, m, b.first, b.end), Left: b.top, Right: b.bottom}
		r.PackKept(panel.Matrix)
		var values []tile.View
		if plain != nil {
			plain.mapTiles(plain.y.At(b.top, 0))
		}
		for id := b.first; id < b.end; id++ {
			e := f.formula.at(r, m, id, f.args)
			if values = append(values, e.values); plain != nil {
				e.values.Retain()
				plain.addBatch(tile.Panel{Matrix: m, Right: m.Index.Cols}, []entries{e})
			}
		}
		for id := range panel.Tiles {
			f.addBatch(panel, []entries{entriesOf(r, panel.Matrix, id).picked(b.first, values)})
		}
		r.ReleaseLater(values...)
		f.added = true
	}
}

// picked returns a tile of places with the values that those name, from blocks for the tiles from first on. The caller releases them.
func (e entries) picked(first int, blocks []tile.View) entries {
	t, single := e.r.NewTask(), blocks[0].Single()
	e.values = valueBlock(e.r, e.NNZ, single)
	dst := e.ask(t, t.Write)
	for _, block := range blocks {
		t.Read(block, 0)
	}
	t.Launch(3*e.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
		like := tileRef{index: dst.index, SparseShape: dst.SparseShape}
		return &spmat.Revalue{Dst: dst.in(l), Like: like.in(l), Src: valuesAsColumn(e.r, first, l, dst.values+1, len(blocks), single)}
	})
	return e
}
