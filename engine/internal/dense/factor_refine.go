package dense

import (
	"math"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
)

// Inaccurate is the [Status] of a system that refinement could not solve to the precision of float32.
const Inaccurate = math.MaxInt32

const (
	// mostRefined is the most right sides that are refined. The residuals of more would cost as much as float64 factors.
	mostRefined = 16
	// Each correction must be at most slowestRate times the one before it.
	slowestRate = 0.25
	// A solution is right once the relative error that is left in it is foreseen to be below refinedError.
	refinedError = 0x1p-24
)

// Refines reports whether a [Factorise] in float32 refines its solution for a right side of this shape, which does not count the probe.
func Refines(s *exec.Settings, b tile.Shape) bool {
	return b.Cols <= mostRefined && b.Cells()*kernel.CellSize <= s.WithinAlloc(s.Budget/8)
}

// refine corrects a solution in float32 by residuals in float64, until it is that of the system as it is stored.
// solve replaces each row of a block by the solution for it.
func (f *factoring) refine(r *exec.Runner, solve func(columns tile.View)) {
	shape := tile.Sized(f.N, f.RHS-1)
	if !f.Single || !Refines(&r.Settings, shape) || failed(r, f.status) {
		return
	}
	x, rest, turned := r.NewBlock(shape.Cols, shape.Rows), r.NewBlock(shape.Cols, shape.Rows), piece{from: shape.Whole(), flip: true}
	defer r.ReleaseLater(x, rest)
	copyInto(r, x, f.out[B].View, turned)
	for step, before := 0, 1.0; r.OK(); step++ {
		copyInto(r, rest, f.in[B].View, turned)
		subtractProduct(r, rest, f.in[A].View, x)
		solve(rest)
		change := correct(r, x, rest)
		if r.Assume("two steps refine the solution") {
			change = []float64{0x1p-12, 0x1p-24}[step]
		}
		if change <= 4*refinedError || step > 0 && change*change <= refinedError*before {
			break
		} else if !(change <= slowestRate*before) {
			setStatus(r, f.status, Inaccurate)
			return
		}
		before = change
	}
	copyInto(r, f.out[B].View, x, piece{from: x.Whole(), flip: true})
}

// subtractProduct takes from each row of one block the product of a with that row of another.
func subtractProduct(r *exec.Runner, rest, a, x tile.View) {
	r.LookAhead(2 * r.TileBytes())
	for id := 0; id < len(a.Tiles) && r.OK(); id++ {
		t := r.NewTask()
		cells, from, terms := t.Read(a, id), t.Write(rest, 0), t.Read(x, 0)
		t.Launch(cells.Cells(), func(l *gpuobject.Lease) kernel.Kernel {
			return &linalg.Residual{
				R: from.At(l, 0, cells.Row).Buffer, A: cells.In(l), X: terms.At(l, 0, cells.Col).Buffer, Rows: cells.Rows, Cols: cells.Cols, Side: x.Cols, Count: x.Rows,
			}
		})
	}
}

// correct adds a block to x, and returns the most by which that changes a row, relative to its largest cell.
func correct(r *exec.Runner, x, by tile.View) (change float64) {
	steps := r.CellsOf(by)
	r.WriteTile(x, 0, func(cells []float64) {
		for row := range x.Rows {
			var moved, size float64
			for i := row * x.Cols; i < (row+1)*x.Cols; i++ {
				cells[i] += steps[i]
				moved, size = max(moved, math.Abs(steps[i])), max(size, math.Abs(cells[i]))
			}
			if moved != 0 {
				change = max(change, moved/size)
			}
		}
	})
	return change
}
