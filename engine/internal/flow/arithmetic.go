package flow

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Each builder first applies the rewrites that hold in any format, then offers the operator
// to the transform, and then chooses how to compute it, on the plain handle.

// Const returns a 1 x 1 matrix.
func (g *Graph) Const(v float64) *Node {
	n := g.Keep(g.spares.take())
	n.op, n.traits, n.site, n.value, n.known = pass.Scalar{}, scalarTraits, g.r.Site, v, true
	n.nearness = reachable
	return n
}

var scalarTraits = pass.Scalar{}.Traits(nil)

// Fill returns a matrix that has the one cell of v everywhere.
func (g *Graph) Fill(rows, cols int64, v *Node) *Node {
	if rows == 1 && cols == 1 {
		return g.Keep(v)
	}
	o := pass.Fill{Shape: tile.Sized(rows, cols)}
	if n := offer(g, o, v); n != nil {
		return n
	}
	n := add(g, o, v)
	if v.Is(op.Scalar) && v.known && n.Pending() {
		n.uniform, n.value, g.uniform = true, v.value, append(g.uniform, n)
	}
	return n
}

// refilled returns a matrix of another shape if x has one number everywhere, and else nil.
func refilled(g *Graph, x *Node, s tile.Shape) *Node {
	switch {
	case x.uniform:
		return g.Fill(s.Rows, s.Cols, g.Const(x.value))
	case x.Is(op.Repeated):
		return g.Fill(s.Rows, s.Cols, x.args[0])
	}
	return nil
}

// RowNumbers returns the column 1, 2, ... rows.
func (g *Graph) RowNumbers(rows int64) *Node { return count(g, pass.Count{Axis: op.EachRow, N: rows}) }

// ColNumbers returns the row 1, 2, ... cols.
func (g *Graph) ColNumbers(cols int64) *Node { return count(g, pass.Count{Axis: op.EachCol, N: cols}) }

func count(g *Graph, o pass.Count) *Node {
	if o.N == 1 {
		return g.Const(1)
	}
	return g.Apply(o)
}

// Map applies f to each cell. An argument with one row or one column is repeated to fit the others.
func (g *Graph) Map(f *cell.Func, args ...*Node) *Node {
	if f == cell.Pow && args[1].Is(op.Scalar) && args[1].value == 2 {
		return g.Map(cell.Mul, args[0], args[0])
	}
	if f == cell.Div && args[1].Is(op.Scalar) && rules(g).Large(args[0].Shape()) {
		if fraction, exponent := math.Frexp(args[1].value); fraction == 0.5 && max(exponent, -exponent) < 64 { // its inverse is exact
			return g.Map(cell.Mul, args[0], g.Const(1/args[1].value))
		}
	}
	var values [3]float64
	constants, large := 0, false
	for i, arg := range args {
		if arg.Is(op.Scalar) {
			values[i], constants = arg.value, constants+1
		}
		large = large || arg.byParts || arg.Pending() && rules(g).Large(arg.Shape())
	}
	if constants == len(args) {
		n := g.Const(f.Apply(values[0], values[1], values[2]))
		if slices.ContainsFunc(args, func(arg *Node) bool { return !arg.known }) { // a cell on the host, in a dry run
			n.value, n.known = 1, false
		}
		return n
	}
	if n := offer(g, pass.Map{Func: f}, args...); n != nil {
		return n
	}
	if slices.ContainsFunc(args, func(arg *Node) bool { return arg.sparse || arg.fillsZeros || arg.chain != nil }) {
		return standsFor(g, mapWithSparse(g.plain, f, slices.Clone(args)), pass.Map{Func: f}, args...)
	}
	if large && !g.unfused {
		if n := mapViews(g.plain, f, slices.Clone(args)); n != nil {
			return n
		}
	}
	return cellwise(g, f, args)
}

// cellwise is [Graph.Map] with no rewrite.
func cellwise(g *Graph, f *cell.Func, args []*Node) *Node {
	n := add(g, pass.Map{Func: f}, args...)
	if n.Sole() && n.Pending() { // it is new
		n.weight = int32(1 + len(args))
		for _, arg := range args {
			if arg.Is(op.Cellwise) && arg.cheap() {
				n.weight += arg.weight - 1
			}
		}
	}
	return n
}

// Reduce folds all of x, each row or each column. The reduction is not [kernel.Dot].
func (g *Graph) Reduce(reduction kernel.Reduction, over op.Axis, x *Node) *Node {
	if x.Is(op.Transposed) {
		return g.Transpose(g.Reduce(reduction, over.T(), x.args[0]))
	}
	o := pass.Reduce{Reduction: reduction, Axis: over}
	if n := offer(g, o, x); n != nil {
		return n
	}
	if x.sparse {
		return standsFor(g, reduceSparse(g.plain, o, x), o, x)
	}
	if n := reduceFilled(g.plain, o, x); n != nil {
		return n
	}
	if n := reduceParts(g.plain, o, x); n != nil {
		return n
	}
	return reduce(g.plain, o, x)
}

// reduce takes one argument, or for a dot product a second that is repeated to fit the first.
func reduce(g *Graph, o pass.Reduce, args ...*Node) *Node {
	switch x, result := args[0], g.TraitsOf(o, args).Shape; {
	case x.Cells() == 0:
		return g.Fill(result.Rows, result.Cols, g.Const(o.Reduction.Identity()))
	case x.Cells() == result.Cells() && o.Reduction == kernel.Dot:
		return g.Map(cell.Mul, args...)
	case x.Cells() == result.Cells():
		return g.Keep(x)
	case result.Cells() == 1:
		o.Axis = op.All
	}
	return add(g, o, args...)
}

// MatMul returns the matrix product. It regroups a chain of dense products where that halves the work.
func (g *Graph) MatMul(a, b *Node) *Node {
	work := func(a, b *Node) float64 { return op.Work(a.Shape(), b.Shape()) }
	if x, y, ok := g.Factors(a); ok && work(y, b)+op.Work(x.Shape(), b.Shape()) < (work(x, y)+work(a, b))/2 {
		Supersede(a)
		return g.MatMul(x, g.MatMul(y, b))
	}
	if y, z, ok := g.Factors(b); ok && work(a, y)+op.Work(tile.Sized(a.Rows(), z.Rows()), z.Shape()) < (work(y, z)+work(a, b))/2 {
		Supersede(b)
		return g.MatMul(g.MatMul(a, y), z)
	}
	n := offer(g, dense.Product{}, a, b)
	if n == nil {
		n = multiply(g.plain, a, b)
	}
	if n.Pending() && n.Sole() && !a.MaybeSparse() && !b.MaybeSparse() {
		n.factors = [2]*Node{a, b}
	}
	return n
}

// Factors returns those of a dense product that only the running statement wants.
func (g *Graph) Factors(n *Node) (a, b *Node, ok bool) {
	a, b = n.factors[0], n.factors[1]
	return a, b, a != nil && n.Pending() && n.Sole() && !n.Held() && a.refs > 0 && b.refs > 0 && !g.unfused
}

// Supersede says that a product will not be needed after all.
func Supersede(n *Node) {
	n, _ = n.Untransposed()
	n.superseded = true
}

// multiply chooses the form of a product. One with a vector becomes a reduction, which a row pipeline can hold.
func multiply(g *Graph, a, b *Node) *Node {
	m, k, n := a.Rows(), a.Cols(), b.Cols()
	if len(g.filled) > 0 && m > 0 && n > 0 {
		if product := multiplySplit(g, a, b); product != nil {
			return product
		}
	}
	if m > 0 && k > 1 && n > 0 && !a.sparse && !b.sparse {
		if product := multiplyParts(g, a, b); product != nil {
			return product
		}
	}
	left, flipLeft := a.Untransposed()
	right, flipRight := b.Untransposed()
	dot := func(over op.Axis, x, v *Node) *Node {
		return reduce(g, pass.Reduce{Reduction: kernel.Dot, Axis: over}, x, v)
	}
	switch {
	case m == 0 || k == 0 || n == 0:
		return g.Fill(m, n, g.Const(0))
	case a.sparse || b.sparse:
		return standsFor(g, multiplySparse(g, a, b), dense.Product{}, a, b)
	case k == 1:
		return g.Map(cell.Mul, a, b)
	case n == 1 && (flipLeft || m == 1 && a.Is(op.Repeated)):
		return g.Transpose(dot(op.EachCol, g.Transpose(a), b))
	case n == 1:
		return dot(op.EachRow, a, g.Transpose(b))
	case m == 1 && flipRight:
		return g.Transpose(dot(op.EachRow, right, a))
	case m == 1:
		return dot(op.EachCol, b, g.Transpose(a))
	}
	switch left, right = factorBeside(g, left, right), factorBeside(g, right, left); {
	case !flipLeft && g.r.Cut(right.Shape()).Count() == 1:
		return add(g, pass.RowProduct{Flip: flipRight}, left, right)
	case flipLeft && !flipRight && g.r.Cut(tile.Sized(m, n)).Count() == 1:
		return add(g, pass.CrossProduct{}, left, right)
	}
	return add(g, dense.Product{Flip: [2]bool{flipLeft, flipRight}}, left, right)
}
