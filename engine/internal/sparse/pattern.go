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
	values := e.NNZ * kernel.CellSize
	t.Launch(e.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
		return &typed.MoveBytes{Dst: l.Buffer(dst).From(values), Src: l.Buffer(src).Slice(values, e.Size()-values)}
	})
}

// valuesAsColumn returns the values of consecutive tiles as a column, in which each has room for a full tile's.
func valuesAsColumn(r *exec.Runner, first int, tiles ...device.Buffer) spmat.Window {
	return spmat.Window{Tiles: tiles, First: int64(first), Cols: 1, TileRows: TileEntries(&r.Settings), TileCols: 1}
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
	places, out := placesOf(r, m, first, end), r.NewSparse(m.Index.T())
	for id := 0; id < len(places.Tiles) && r.OK(); id++ {
		run := places.Index.Runs[id]
		request, err := out.Append(addRun(out.Index, run))
		for from, to := range windows(first, end, spmat.MaxWindow) {
			t := r.NewTask()
			dst, like := t.Ask(request, err), readTile(t, places, id)
			for source := from; source < to; source++ {
				t.ReadSparse(m, source)
			}
			runNow(r, t, 4*run.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
				sources := make([]device.Buffer, to-from)
				for i := range sources {
					sources[i] = l.Buffer(like.index + 1 + i)
				}
				return &spmat.Revalue{Dst: l.Buffer(dst), Like: like.in(l), Src: valuesAsColumn(r, from, sources...)}
			})
			request = gpuobject.InOut(out.Tiles[id])
		}
	}
	return out
}
