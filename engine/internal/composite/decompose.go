package composite

import (
	"errors"
	"math"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// nearly is the relative difference within which cells count as mirror images, or as equally large.
const nearly = 1e-6

// In float32, cells count as equally large within nearlyInSingle. Rounding alone may give a symmetric matrix a skew of
// singleSkew times the largest sum of a row's magnitudes, or of tf32Skew times if a product may have rounded its factors.
const nearlyInSingle, singleSkew, tf32Skew = 1e-4, 0x1p-18, 0x1p-10

var (
	errNotSymmetric = errors.New("the matrix is not symmetric")
	errNotDefinite  = errors.New("the matrix is not positive definite")
)

// Cholesky returns the lower triangle l of a symmetric, positive definite matrix a = l t(l).
func Cholesky(g *flow.Graph, a *flow.Node) (*flow.Node, error) {
	g = g.Plain()
	if a.Cells() == 0 {
		return g.Keep(a), nil
	}
	results, err := factoriseSymmetric(g, "cholesky", lapack.Cholesky, a, errNotDefinite, dense.A)
	if err != nil {
		return nil, err
	}
	return triangle(g, cell.GreaterEqual, a.Shape(), results[dense.A]), nil
}

// Eigen returns the eigenvalues of a symmetric matrix as a rising column, and an eigenvector of length 1 for each.
// The first of a vector's largest components is positive.
func Eigen(g *flow.Graph, a *flow.Node) (values, vectors *flow.Node, _ error) {
	g = g.Plain()
	if a.Cells() == 0 {
		return g.Fill(0, 1, g.Const(0)), g.Keep(a), nil
	}
	results, err := factoriseSymmetric(g, "eigen", lapack.Eigen, a, dense.ErrNoConvergence, dense.A, dense.Values)
	if err != nil {
		return nil, nil, err
	}
	return results[dense.Values], signed(g, results[dense.A], leadingSigns(g, results[dense.A])), nil
}

func factoriseSymmetric(g *flow.Graph, name string, routine lapack.Routine, a *flow.Node, failure error, wanted ...dense.Slot) (results operands, _ error) {
	size, err := magnitude(g, a)
	if err != nil {
		return results, err
	}
	skew, err := skewOf(g, a)
	if err != nil {
		return results, err
	}
	if !g.Assume("the matrix is symmetric") && skew > nearly*size && !skewedByRounding(g, a, skew) {
		return results, errNotSymmetric
	}
	results, ok, err := factorise(g, name, routine, a, size, wanted...)
	if err == nil && !ok {
		err = failure
	}
	return results, err
}

func skewedByRounding(g *flow.Graph, a *flow.Node, skew float64) bool {
	most := singleSkew
	if g.Runner().Rounds {
		most = tf32Skew
	}
	return g.Runner().Single && skew <= most*flow.ValueOf(g, rowSumNorm(g, a))
}

// SVD returns the thin factors a = u s t(v), where s is diagonal and falling. The columns of v are signed as by [Eigen].
func SVD(g *flow.Graph, a *flow.Node) (u, s, v *flow.Node, _ error) {
	g = g.Plain()
	if a.Cells() == 0 {
		zero := g.Const(0)
		return g.Fill(a.Rows(), 0, zero), g.Fill(0, 0, zero), g.Fill(a.Cols(), 0, zero), nil
	}
	size, err := magnitude(g, a)
	if err != nil {
		return nil, nil, nil, err
	}
	wide := a.Rows() < a.Cols()
	if wide {
		a = g.Transpose(a)
	}
	results, ok, err := factorise(g, "svd", lapack.SVD, a, size, dense.Values, dense.B, dense.V)
	if err == nil && !ok {
		err = dense.ErrNoConvergence
	}
	if err != nil {
		return nil, nil, nil, err
	}
	if u, v = results[dense.B], g.Transpose(results[dense.V]); wide {
		u, v = v, u
	}
	signs := leadingSigns(g, v)
	return signed(g, u, signs), Diag(g, results[dense.Values]), signed(g, v, signs), nil
}

// leadingSigns returns the row of the signs of each column's first largest cell.
// Cells that are nearly as large count too, or rounding would decide among equals.
func leadingSigns(g *flow.Graph, x *flow.Node) *flow.Node {
	numbers, within := g.RowNumbers(x.Rows()), nearly
	if flow.IsSingle(x) {
		within = nearlyInSingle
	}
	large := g.Map(cell.GreaterEqual, g.Map(cell.Abs, x), g.Map(cell.Mul, largest(g, op.EachCol, x), g.Const(1-within)))
	first := g.Reduce(kernel.Min, op.EachCol, g.Map(cell.IfElse, large, numbers, g.Const(math.Inf(1))))
	leading := g.Reduce(kernel.Sum, op.EachCol, g.Map(cell.IfElse, g.Map(cell.Equal, numbers, first), x, g.Const(0)))
	return g.Map(cell.IfElse, g.Map(cell.Less, leading, g.Const(0)), g.Const(-1), g.Const(1))
}

// signed multiplies x by a vector of signs, and leaves no -0.
func signed(g *flow.Graph, x, signs *flow.Node) *flow.Node {
	return g.Map(cell.Add, g.Map(cell.Mul, x, signs), g.Const(0))
}

// QR returns the Householder vectors h and the triangle r of a, both of its shape. a is r reflected
// by the columns of h, from the last to the first. The jth is scaled so that its square is twice its jth cell.
func QR(g *flow.Graph, a *flow.Node) (h, r *flow.Node, _ error) {
	g = g.Plain()
	if a.Cells() == 0 {
		return g.Keep(a), g.Keep(a), nil
	}
	size, err := magnitude(g, a)
	if err != nil {
		return nil, nil, err
	}
	results, ok, err := factorise(g, "qr", lapack.QR, a, size, dense.A, dense.Values)
	if err == nil && !ok {
		err = dense.ErrNoConvergence
	}
	if err != nil {
		return nil, nil, err
	}
	// LAPACK skips the reflection of a column that is already clear below the diagonal. SystemDS negates that row.
	scales := results[dense.Values]
	padded := func(column *flow.Node, rows int64) *flow.Node {
		return g.RBind(column, g.Fill(rows-column.Rows(), 1, g.Const(1)))
	}
	signs := padded(g.Map(cell.IfElse, scales, g.Const(1), g.Const(-1)), a.Rows())
	scales = padded(g.Map(cell.IfElse, scales, scales, g.Const(2)), a.Cols())
	return g.Map(cell.Mul, unitLower(g, results[dense.A]), g.Transpose(scales)), signed(g, triangle(g, cell.LessEqual, a.Shape(), results[dense.A]), signs), nil
}
