package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/gpuobject"
)

// rowFunction has one of host and kernel.
type rowFunction struct {
	cols   int
	host   func(ctx context.Context, out Batch, args []Batch) error
	kernel *gpuobject.Kernel
}

// Function is a Go function that a plan calls as mapRows($f, X, ...), to make a matrix with the rows of X
// and cols columns, or with those of X if cols is 0.
//
// f is called on the host for each run of rows, in order, and sets out, which starts as zeros. args has the same rows of X and of each further
// matrix, all of a matrix that is passed as list(W), and a number as one cell. f must not change args, or keep any cells.
// How the rows are cut depends on the budget. An error from f ends the run.
func Function(cols int, f func(ctx context.Context, out Batch, args []Batch) error) Input {
	if cols < 0 || f == nil {
		return Input{err: fmt.Errorf("it needs a function and a number of columns, which is %d", cols)}
	}
	return Input{function: &rowFunction{cols: cols, host: f}}
}

// Kernel is [Function] for a kernel that [Engine.Manager] has loaded. It runs on the device, where the tiles are.
//
// Its parameters are a pointer to the result, all of whose cells it must set; then one for each argument from X on, a pointer for
// a matrix and a double for a number; and last the rows of this launch and the columns of X, as 64-bit integers.
// Cells are doubles, row by row. Unless k has a geometry, there is a thread for each cell of the largest matrix.
func Kernel(cols int, k *gpuobject.Kernel) Input {
	if cols < 0 || k == nil {
		return Input{err: fmt.Errorf("it needs a kernel and a number of columns, which is %d", cols)}
	}
	return Input{function: &rowFunction{cols: cols, kernel: k}}
}

func (f *rowFunction) apply(g *flow.Graph, name string, operands []interp.Operand) (*flow.Node, error) {
	ctx := g.Runner().Ctx
	o := dense.Own{Name: "$" + name, Cols: int64(f.cols)}
	if f.cols == 0 {
		o.Cols = operands[0].Matrix.Cols()
	}
	var matrices []*flow.Node
	for _, x := range operands {
		if x.Matrix != nil {
			matrices, o.Whole = append(matrices, x.Matrix), append(o.Whole, x.Whole)
		}
	}
	blame := func(err error) error {
		if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return err
		}
		return &BindingError{Name: name, Err: err}
	}
	if f.host != nil {
		o.Host = func(first, rows int64, out []float64, cells [][]float64) error {
			return blame(f.host(ctx, Batch{First: first, Cells: out, Rows: int(rows), Cols: int(o.Cols)}, batchesOf(operands, first, rows, cells)))
		}
	} else {
		o.Kernel = func(s *gpuobject.Scope, rows int64, out *gpuobject.Object, objects []*gpuobject.Object) error {
			params := []any{gpuobject.Out(out)} // as Launch takes them
			for _, x := range operands {
				if x.Matrix == nil {
					params = append(params, x.Number)
				} else {
					params, objects = append(params, gpuobject.In(objects[0])), objects[1:]
				}
			}
			return blame(s.Launch(ctx, f.kernel, append(params, rows, operands[0].Matrix.Cols())...))
		}
	}
	return g.Apply(o, matrices...), g.Err()
}

// batchesOf puts the numbers among the cells of the matrices.
func batchesOf(operands []interp.Operand, first, rows int64, cells [][]float64) []Batch {
	batches := make([]Batch, len(operands))
	for i, x := range operands {
		switch {
		case x.Matrix == nil:
			batches[i] = Batch{Cells: []float64{x.Number}, Rows: 1, Cols: 1}
			continue
		case x.Whole:
			batches[i] = Batch{Rows: int(x.Matrix.Rows())}
		default:
			batches[i] = Batch{First: first, Rows: int(rows)}
		}
		batches[i].Cells, batches[i].Cols, cells = cells[0], int(x.Matrix.Cols()), cells[1:]
	}
	return batches
}
