package composite

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// ErrSingular reports a system of equations that has no single solution, to working precision.
var ErrSingular = errors.New("the matrix is singular")

// probeSeed gives the irregular vectors with which a matrix is examined.
const probeSeed = 1

// leastDefinite is the side from which it pays to find out whether Cholesky will do.
const leastDefinite = 1024

// A diagonal is even if its cells differ by a factor of evenRatio at most, and their binary exponent is within evenExponent of 0.
const evenRatio, evenExponent = 4, 64

// mostUnrefined is the largest condition number at which a solution in float32 stands without refinement.
const mostUnrefined = 1 << 13

// definiteMargin is the binary digits by which a matrix must stay clear of singular for Cholesky to be trusted with it.
const definiteMargin = 8

var errNotFinite = errors.New("the matrix holds NaN or an infinity")

// Solve returns x such that a x = b, for a square a.
func Solve(g *flow.Graph, a, b *flow.Node) (*flow.Node, error) {
	return solve(g.Plain(), "solve", a, b)
}

// Inverse returns the inverse of a square matrix.
func Inverse(g *flow.Graph, a *flow.Node) (*flow.Node, error) {
	return solve(g.Plain(), "inv", a, byPlace(g.Plain(), cell.Equal, a.Shape()))
}

// solve first scales rows and columns to about 1, so that units of measure alone never make a matrix look singular.
func solve(g *flow.Graph, name string, a, b *flow.Node) (*flow.Node, error) {
	if b.Cells() == 0 {
		return g.Keep(b), nil
	}
	if err := g.Compute(flow.Small, a, b); err != nil {
		return nil, err
	}
	single := mayBeRounded(g, a)
	if a.Rows() >= leastDefinite {
		if x, err := solveDefinite(g, name, a, b); x != nil || err != nil {
			return x, err
		}
	}
	rowScales := unitScales(g, largest(g, op.EachRow, a))
	a = g.Map(cell.Mul, a, rowScales)
	colScales := unitScales(g, largest(g, op.EachCol, a))
	a = g.Map(cell.Mul, a, colScales)
	norm, err := finiteValue(g, rowSumNorm(g, a))
	if err != nil {
		return nil, err
	}
	switch x, err := (system{a, g.Map(cell.Mul, b, rowScales), g.Transpose(colScales), norm, 1, single}).solve(g, name, lapack.Solve, 0); {
	case x != nil || err != nil:
		return x, err
	case single:
		return nil, fmt.Errorf("%w in single precision", ErrSingular)
	}
	return nil, ErrSingular
}

// mayBeRounded reports a matrix of float32, unless it has only whole numbers that float32 holds exactly.
func mayBeRounded(g *flow.Graph, a *flow.Node) bool {
	if !g.Runner().Single || !flow.IsSingle(a) {
		return false
	} else if a.Wholes() == 0 {
		return true
	}
	return flow.ValueOf(g, g.Reduce(kernel.Max, op.All, g.Map(cell.NotEqual, a, g.Map(cell.Floor, a)))) != 0
}

// solveDefinite takes half the work of LU. It returns nil unless a is symmetric to rounding, positive definite, and far from singular.
// If the diagonal is even, nothing is scaled, and one reading of a tells all that has to be known beforehand.
func solveDefinite(g *flow.Graph, name string, a, b *flow.Node) (*flow.Node, error) {
	diagonal, norm := Diag(g, a), rowSumNorm(g, a)
	low, high := g.Reduce(kernel.Min, op.All, diagonal), g.Reduce(kernel.Max, op.All, diagonal)
	skew, err := skewOf(g, a, diagonal, norm, low, high)
	assumed, least := g.Assume("the matrix is symmetric and positive definite, and its diagonal is even"), flow.ValueOf(g, low)
	if err != nil || !assumed && !(least > 0) {
		return nil, err
	}
	scales, size := g.Const(1), least
	if !assumed && (flow.ValueOf(g, high) > evenRatio*least || math.Abs(math.Logb(least)) > evenExponent) {
		scales, size = unitScales(g, g.Map(cell.Sqrt, diagonal)), 1
		if err := g.Compute(flow.Small, scales); err != nil {
			return nil, err
		}
		a, b = g.Map(cell.Mul, g.Map(cell.Mul, a, scales), g.Transpose(scales)), g.Map(cell.Mul, b, scales)
		norm = rowSumNorm(g, a)
		skew, err = skewOf(g, a, norm)
	}
	rounding := 0x1p-46
	if flow.IsSingle(a) {
		rounding = 0x1p-20
	}
	if err != nil || !assumed && !(skew < rounding*flow.ValueOf(g, norm)) {
		return nil, err
	}
	return system{a, b, scales, flow.ValueOf(g, norm), size, g.Runner().Single && flow.IsSingle(a)}.solve(g, name, lapack.SolveDefinite, definiteMargin)
}

// system is equations whose matrix has been scaled. The solution is wanted times a column of scales.
type system struct {
	a, b, scales *flow.Node
	// norm is the largest sum of a row's magnitudes, and size about the largest cell.
	norm, size float64
	rounded    bool
}

// solve returns nil unless the norm of the matrix's inverse is so many binary digits below that at which it is singular to working precision.
func (s system) solve(g *flow.Graph, name string, routine lapack.Routine, margin int) (*flow.Node, error) {
	limit := math.Ldexp(1/s.norm, 53-margin)
	if s.rounded { // rounding has moved each cell, in no common direction
		limit = math.Ldexp(1/s.size, 24-margin/2)
	}
	sides := g.CBind(s.b, Uniform(g, s.b.Rows(), 1, -1, 1, probeSeed))
	f := dense.Factorise{Name: name, Routine: routine, Wanted: []dense.Slot{dense.B}, Single: worthSingle(g, s.a, s.size)}
	for ; ; f.Single = false {
		most := limit
		if f.Single && !dense.Refines(&g.Runner().Settings, s.b.Shape()) {
			most = min(limit, mostUnrefined/s.norm)
		}
		results, status, err := attempt(g, f, s.a, sides)
		if err == nil && status == 0 {
			x := results[dense.B]
			if flow.ValueOf(g, largest(g, op.All, g.Slice(x, 0, s.b.Cols(), x.Rows(), 1))) <= most {
				return g.Map(cell.Mul, g.Slice(x, 0, 0, x.Rows(), s.b.Cols()), s.scales), g.Err()
			}
		}
		if indefinite := routine == lapack.SolveDefinite && status != 0 && status != dense.Inaccurate; err != nil || !f.Single || indefinite {
			return nil, cmp.Or(err, g.Err())
		}
	}
}

// unitScales returns the powers of two that bring some sizes near 1. Like whole numbers, they round nothing that they multiply.
func unitScales(g *flow.Graph, sizes *flow.Node) *flow.Node {
	scales := g.Map(cell.UnitScale, sizes)
	if g.Runner().Single {
		flow.Holding(scales, 1)
	}
	return scales
}

func rowSumNorm(g *flow.Graph, a *flow.Node) *flow.Node {
	return g.Reduce(kernel.Max, op.All, g.Reduce(kernel.Sum, op.EachRow, g.Map(cell.Abs, a)))
}

// skewOf measures how far a is from its transpose. They do the same to an irregular vector only if they are equal, and that takes no transposing.
// The same reading of a computes some other values.
func skewOf(g *flow.Graph, a *flow.Node, others ...*flow.Node) (float64, error) {
	probe := Uniform(g, a.Rows(), 1, 0.5, 1, probeSeed)
	if err := g.Compute(flow.Nothing, probe); err != nil {
		return 0, err
	}
	right, left := g.MatMul(a, probe), g.MatMul(g.Transpose(a), probe)
	if err := g.Compute(flow.Small, append(others, right, left)...); err != nil {
		return 0, err
	}
	return g.Value(largest(g, op.All, g.Map(cell.Sub, right, left)))
}

// Det returns the determinant of a square matrix, as a 1 x 1 matrix. It is NaN unless all cells are finite.
func Det(g *flow.Graph, a *flow.Node) (*flow.Node, error) {
	g = g.Plain()
	if a.Cells() == 0 {
		return g.Const(1), nil
	}
	factors, swaps, ok, err := packedLU(g, "det", a)
	switch {
	case errors.Is(err, errNotFinite):
		return g.Const(math.NaN()), nil
	case err != nil:
		return nil, err
	case !ok:
		return g.Const(0), nil
	}
	sign := 1.0
	for row, other := range swaps {
		if int(other) != row+1 {
			sign = -sign
		}
	}
	// A scan's partial products cannot overflow.
	products := Scan(g, kernel.Prod, Diag(g, factors))
	return g.Map(cell.Mul, g.Const(sign), g.Slice(products, a.Rows()-1, 0, 1, 1)), nil
}

// LU returns the factors of a square matrix that is not singular: p a = l u, where l has ones on its diagonal.
func LU(g *flow.Graph, a *flow.Node) (p, l, u *flow.Node, _ error) {
	g = g.Plain()
	if a.Cells() == 0 {
		return g.Keep(a), g.Keep(a), g.Keep(a), nil
	}
	factors, swaps, ok, err := packedLU(g, "lu", a)
	if err == nil && !ok {
		err = ErrSingular
	}
	if err != nil {
		return nil, nil, nil, err
	}
	sources := make([]float64, a.Rows())
	for row := range sources {
		sources[row] = float64(row + 1)
	}
	for row, other := range swaps {
		sources[row], sources[other-1] = sources[other-1], sources[row]
	}
	order, err := g.FromCells(a.Rows(), 1, sources)
	if err != nil {
		return nil, nil, nil, err
	}
	return g.Map(cell.Equal, order, g.ColNumbers(a.Rows())), unitLower(g, factors), triangle(g, cell.LessEqual, a.Shape(), factors), nil
}

// packedLU returns both factors in one matrix, and the row, from 1, that each row was swapped with.
func packedLU(g *flow.Graph, name string, a *flow.Node) (factors *flow.Node, swaps []int32, ok bool, _ error) {
	size, err := magnitude(g, a)
	if err != nil {
		return nil, nil, false, err
	}
	results, ok, err := factorise(g, name, lapack.LU, a, size, dense.A, dense.Values)
	if err != nil || !ok {
		return nil, nil, false, err
	}
	values, err := g.Cells(results[dense.Values])
	if err == nil && !g.Assume("no rows are swapped") {
		swaps = lapack.Pivots(values)
	}
	return results[dense.A], swaps, ok, err
}

func largest(g *flow.Graph, over op.Axis, x *flow.Node) *flow.Node {
	return g.Reduce(kernel.Max, over, g.Map(cell.Abs, x))
}

// magnitude stores a, and returns its largest magnitude if that is finite.
func magnitude(g *flow.Graph, a *flow.Node) (float64, error) {
	if err := g.Compute(flow.Small, a); err != nil {
		return 0, err
	}
	return finiteValue(g, largest(g, op.All, a))
}

func finiteValue(g *flow.Graph, x *flow.Node) (float64, error) {
	v, err := g.Value(x)
	if err == nil && (math.IsNaN(v) || math.IsInf(v, 0)) {
		err = errNotFinite
	}
	return v, err
}
