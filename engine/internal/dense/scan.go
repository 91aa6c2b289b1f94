package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/scans"
)

// Scan gives, for each cell, the reduction of its column down to it.
// With [kernel.Dot] it takes two columns, and gives z[i] = x[i,1] + x[i,2]*z[i-1], where z[0] is 0.
type Scan struct{ Reduction kernel.Reduction }

func (s Scan) Traits(args []tile.Shape) op.Traits {
	if s.Reduction == kernel.Dot {
		return op.Traits{Name: "scan", Shape: tile.Sized(args[0].Rows, 1)}
	}
	return op.Traits{Name: "scan", Shape: args[0], Access: op.Columnwise, Fused: op.Scanned, Reduction: s.Reduction, TakesSingle: s.Reduction != kernel.Prod}
}

func (s Scan) Run(r *exec.Runner, out, args []tile.View) {
	dst, src := out[0], args[0]
	r.LookAhead(2 * r.TileBytes())
	for col := int64(0); col < dst.Cols; col += dst.TileCols {
		cols := min(dst.TileCols, dst.Cols-col)
		carry := r.NewBlock(cols, scans.ScanCarry)
		for row := int64(0); row < dst.Rows && r.OK(); row += src.TileRows {
			t, rows := r.NewTask(), min(src.TileRows, dst.Rows-row)
			from, to, state := t.Read(src, src.At(row, col)), t.Write(dst, dst.At(row, col)), t.Write(carry, 0)
			workspace := t.CardWorkspace(scans.ScanWorkspace(rows, cols))
			t.Launch(2*rows*cols, func(l *gpuobject.Lease) kernel.Kernel {
				return &scans.Scan{
					Op: s.Reduction, Dst: to.At(l, row, col), Src: from.At(l, row, col), Rows: rows, Cols: cols,
					Carry: state.In(l), Resume: row > 0, Workspace: workspace.In(l), SrcSingle: from.Single, DstSingle: to.Single,
				}
			})
			r.Spend(src, src.At(row, col))
		}
		r.ReleaseLater(carry)
	}
}

// Rises gives the row numbers at which a running count rises by one, on its way to Count.
type Rises struct{ Count int64 }

func (s Rises) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "which", Shape: tile.Sized(s.Count, 1)}
}

func (s Rises) Run(r *exec.Runner, out, args []tile.View) {
	counts := args[0]
	var before int64
	for id, end := range append(innerEnds(r, counts), float64(s.Count)) {
		for to := range out[0].In(tile.Range(before, 0, int64(end)-before, 1)) {
			t, above := r.NewTask(), before
			src, dst := t.Read(counts, id), t.Write(out[0], to)
			t.Launch(2*src.Rows, func(l *gpuobject.Lease) kernel.Kernel {
				return &reorg.ListRises{Dst: dst.In(l), Counts: src.In(l), Skipped: dst.Row, Size: dst.Rows, N: src.Rows, First: src.Row, Before: above}
			})
		}
		before = max(before, int64(end))
	}
}

// innerEnds returns the last cell of each tile of a column, but for the last tile.
func innerEnds(r *exec.Runner, column tile.View) []float64 {
	if len(column.Tiles) == 1 {
		return nil
	}
	ends := r.NewView("(which)", int64(len(column.Tiles)-1), 1)
	defer ends.Release()
	for id := range int(ends.Rows) {
		b := column.Bounds(id)
		copyInto(r, ends, column, piece{from: tile.Range(b.Row+b.Rows-1, 0, 1, 1), row: int64(id)})
	}
	return r.CellsOf(ends)
}
