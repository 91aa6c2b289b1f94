package interp

import (
	"errors"
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// solve solves a square system, and gives least squares for a tall one. It refuses dependent columns,
// except to SystemDS's own scripts, which count on some answer whenever rounding hides an exact zero.
func solve(m *machine, c *ir.Call, args []value) (value, error) {
	g, a, b := m.g, args[0].node, args[1].node
	switch {
	case a.Rows() < a.Cols():
		return value{}, fmt.Errorf("solve needs a square or a tall matrix, not %s", args[0].describe())
	case b.Rows() != a.Rows():
		return value{}, fmt.Errorf("solve needs equal numbers of rows, not %s and %s", args[0].describe(), args[1].describe())
	case a.Cols() == 0 || b.Cols() == 0:
		return matrixValue(filledWith(m, shape{a.Cols(), b.Cols()}, doubleValue(0))), nil
	}
	if a.Rows() == a.Cols() {
		x, err := composite.Solve(g, a, b)
		if !errors.Is(err, composite.ErrSingular) || !c.Source.Stock {
			return matrixValue(x), err
		}
		scales := unitScales(m, op.EachRow, a)
		a, b = g.Map(cell.Mul, a, scales), g.Map(cell.Mul, b, scales)
	}
	x, independent, err := leastSquares(m, a, b)
	if err == nil && !independent {
		if !c.Source.Stock {
			return value{}, fmt.Errorf("%w: its columns are dependent; lm(X, y, reg=0) gives one of the best fits", composite.ErrSingular)
		}
		tellSingular(m, c)
	}
	return matrixValue(x), err
}

// tellSingular gives the notice of solve, once in a run.
func tellSingular(m *machine, c *ir.Call) {
	switch {
	case m.toldSingular:
	case m.worker != nil:
		m.worker.note(0, func(m *machine) error {
			tellSingular(m, c)
			return nil
		})
	default:
		line, _, _ := c.Locate()
		m.opts.Notice(fmt.Sprintf("%s:%d: the matrix is singular to working precision, so solve gives a least-squares solution", c.Source.Name, line))
	}
	m.toldSingular = true
}

// unitScales returns the powers of two that bring the largest cell of each row or column near 1.
func unitScales(m *machine, over op.Axis, x *flow.Node) *flow.Node {
	return m.g.Map(cell.UnitScale, m.g.Reduce(kernel.Max, over, m.g.Map(cell.Abs, x)))
}

// leastSquares minimises the squares of a x - b, through QR and the singular values of its triangle.
// Directions that are lost to rounding are left out of x, and independent says that there are none.
func leastSquares(m *machine, a, b *flow.Node) (x *flow.Node, independent bool, _ error) {
	g, d := m.g, a.Cols()
	both, err := triangleOf(m, g.CBind(a, b))
	if err != nil {
		return nil, false, err
	}
	r := g.Slice(both, 0, 0, d, d)
	scales := unitScales(m, op.EachCol, r)
	u, s, v, err := composite.SVD(g, g.Map(cell.Mul, r, scales))
	if err != nil {
		return nil, false, err
	}
	s = composite.Diag(g, s)
	rounding := 0x1p-52 * float64(16+d)
	if flow.IsSingle(r) {
		rounding = 0x1p-23 * (2 + math.Sqrt(float64(d))/2)
	}
	noise := g.Map(cell.Mul, g.Reduce(kernel.Max, op.All, s), g.Const(rounding))
	kept := g.Map(cell.Greater, s, noise)
	rank, err := g.Value(g.Reduce(kernel.Sum, op.All, kept))
	weights := func(along *flow.Node) *flow.Node {
		return g.Map(cell.Mul, g.MatMul(v, g.Map(cell.IfElse, kept, g.Map(cell.Div, along, s), g.Const(0))), g.Transpose(scales))
	}
	if x = weights(g.MatMul(g.Transpose(u), g.Slice(both, 0, d, d, b.Cols()))); flow.IsSingle(r) {
		// Rounding the factors has cost digits in proportion to b. This step's error is in proportion to what the fit misses.
		descent := g.MatMul(g.Transpose(a), g.Map(cell.Sub, b, g.MatMul(a, x)))
		x = g.Map(cell.Add, x, weights(g.Map(cell.Div, g.MatMul(g.Transpose(v), g.Map(cell.Mul, descent, g.Transpose(scales))), s)))
	}
	return x, g.Assume("the columns of this system are independent") || rank == float64(d), err
}

// panelCells is about how much of a tall matrix is factorised at once.
const panelCells = 1 << 20

// triangleOf returns the rows of R, in a QR factorisation of x, that may not be zero. It takes x a panel at a time.
func triangleOf(m *machine, x *flow.Node) (*flow.Node, error) {
	g, cols := m.g, x.Cols()
	height := max(panelCells/cols, 4*cols)
	kept := newAccumulator(m, filledWith(m, shape{0, cols}, doubleValue(0)))
	defer kept.close()
	for top := int64(0); top < x.Rows(); top += height {
		_, r, err := composite.QR(g, g.RBind(kept.node, g.Slice(x, top, 0, min(height, x.Rows()-top), cols)))
		if err == nil {
			err = kept.set(g.Slice(r, 0, 0, min(r.Rows(), cols), cols))
		}
		if err != nil {
			return nil, err
		}
	}
	return kept.node, nil
}
