// Package pass holds the fused templates, which compute several operators in one reading of their operands.
//
// The rows template, a [Plan], walks the row panels of equally tall matrices. It takes in the operators of this file.
// The pairs template, [Pairs], walks the blocks of a product, or of any function of a column and a row, and never stores it.
// The entries template, [Entries], walks the non-zeros of a sparse matrix. All are compiled to [kernel.Instr]s.
package pass

import (
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// fused returns the traits that the operators of a pipeline have in common.
func fused(name string, s tile.Shape, access op.Access) op.Traits {
	return op.Traits{Name: name, Shape: s, Access: access, TakesSingle: true, Reusable: true}
}

// Scalar is a number from the host. It is an argument of the launch, so no schedule and no kernel depends on it.
type Scalar struct{}

func (Scalar) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "matrix", Shape: tile.Sized(1, 1), Access: op.Scalar}
}

// Fill has the one cell of its argument everywhere.
type Fill struct{ tile.Shape }

func (f Fill) Traits([]tile.Shape) op.Traits { return fused("matrix", f.Shape, op.Repeated) }

// Count is the column 1, 2, ... N if Axis is [op.EachRow], and else the same as a row.
type Count struct {
	Axis op.Axis
	N    int64
}

func (c Count) Traits([]tile.Shape) op.Traits {
	t := fused("row", tile.Sized(c.N, 1), op.Positions)
	if t.Axis = c.Axis; c.Axis == op.EachCol {
		t.Name, t.Shape = "col", t.T()
	}
	return t
}

// Map applies a function to each cell. An argument with one row or one column is repeated to fit the others.
type Map struct{ Func *cell.Func }

func (m Map) Traits(args []tile.Shape) op.Traits {
	t := fused(strings.TrimPrefix(m.Func.Name, "unary "), tile.Sized(1, 1), op.Cellwise)
	t.Func = m.Func
	for _, arg := range args {
		if arg.Rows != 1 {
			t.Rows = arg.Rows
		}
		if arg.Cols != 1 {
			t.Cols = arg.Cols
		}
	}
	return t
}

// Reduce folds all of its argument, each row or each column.
type Reduce struct {
	Reduction kernel.Reduction
	Axis      op.Axis
}

var reductionNames = [...][3]string{
	kernel.Sum: {"sum", "rowSums", "colSums"}, kernel.Min: {"min", "rowMins", "colMins"}, kernel.Max: {"max", "rowMaxs", "colMaxs"},
	kernel.Prod: {"prod", "rowProds", "colProds"}, kernel.Dot: {"dot", "dot", "dot"},
}

func (r Reduce) Traits(args []tile.Shape) op.Traits {
	shape := [...]tile.Shape{op.All: tile.Sized(1, 1), op.EachRow: tile.Sized(args[0].Rows, 1), op.EachCol: tile.Sized(1, args[0].Cols)}[r.Axis]
	t := fused(reductionNames[r.Reduction][r.Axis], shape, op.Reduced)
	t.Reduction, t.Axis = r.Reduction, r.Axis
	return t
}

// RowProduct multiplies many rows by a matrix of one tile, or with Flip by its transpose.
type RowProduct struct{ Flip bool }

func (p RowProduct) Traits(args []tile.Shape) op.Traits {
	return product(op.RowProduct, [2]bool{false, p.Flip}, args)
}

// CrossProduct multiplies the transpose of its first argument by the second, where that gives one tile.
type CrossProduct struct{}

func (CrossProduct) Traits(args []tile.Shape) op.Traits {
	return product(op.CrossProduct, [2]bool{true, false}, args)
}

func product(access op.Access, flip [2]bool, args []tile.Shape) op.Traits {
	t := dense.Product{Flip: flip}.Traits(args)
	t.Access = access
	return t
}
