package flow

import (
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// split is a matrix as entries + left %*% t(right). The first is sparse, and all three are stored and finite.
type split struct {
	entries, left, right *Node
	// balanced says that the parts are nowhere much larger than their sum, so that a Gram matrix of them loses nothing.
	balanced bool
}

func (p split) turned(g *Graph) split { return split{flip(g, p.entries), p.right, p.left, p.balanced} }

// partsOf splits a node that fills zeros, or its transpose, if its background has a low rank. The node keeps its parts.
func partsOf(g *Graph, n *Node) (_ split, ok bool) {
	x, turn := n.Untransposed()
	f := fillerOf(g, x)
	if f == nil {
		return split{}, false
	}
	if x.split == nil {
		x.split = f.split()
	}
	p := *x.split
	if p.entries == nil {
		return p, false
	}
	if kept(g, []*Node{p.entries, p.left, p.right}); turn {
		return p.turned(g), true
	}
	return p, true
}

// split returns the parts with a reference to each, or none.
func (f *filler) split() *split {
	g, back := f.g, f.background()
	var full []*Node
	vector := back.Shape().Vector()
	if vector {
		back, full = f.withoutFullLines(back)
	}
	left, right, ok := lowRank(g, back, f.Shape())
	if !ok || left.Cols() > g.r.TileCells {
		return &split{}
	}
	entries := masked(g, f.pattern(full...), g.Map(cell.Sub, f.Node, back))
	if compute(g, Small, []*Node{entries, left, right}); !finite(g, entries) || !finite(g, left) || !finite(g, right) {
		return &split{}
	}
	return &split{g.Retain(entries), g.Retain(left), g.Retain(right), vector}
}

// withoutFullLines clears a vector background in the columns, or rows, that are more than half full. There the two parts
// could cancel, as in a centred column with a large mean. It returns the pattern of those lines, if there are any.
func (f *filler) withoutFullLines(back *Node) (_ *Node, full []*Node) {
	g, along, length := f.g, op.EachCol, f.Rows()
	if axisOf(back) == op.EachRow {
		along, length = op.EachRow, f.Cols()
	}
	lines := g.Map(cell.And, back, g.Map(cell.Less, zerosAlong(g, along, f.pattern()), g.Const(float64(length)/2)))
	found := g.Reduce(kernel.Max, op.All, lines)
	if compute(g, Small, []*Node{lines, found}); g.Assume("no row or column of a sparse matrix is mostly full") || ValueOf(g, found) == 0 {
		return back, nil
	}
	left, right := g.Fill(length, 1, g.Const(1)), lines
	if along == op.EachRow {
		left, right = lines, g.Transpose(left)
	}
	return g.Map(cell.IfElse, lines, g.Const(0), back), []*Node{add(g, sparse.Product{}, ToSparse(g, left), ToSparse(g, right))}
}

// multiplySplit returns a product of which a factor is sparse plus low rank, and else nil. An infinity in the other would turn into NaN.
func multiplySplit(g *Graph, a, b *Node) *Node {
	first, splitsFirst := partsOf(g, a)
	second, splitsSecond := partsOf(g, b)
	switch {
	case splitsFirst && splitsSecond && (!first.sound(g, a, op.EachRow) || !second.sound(g, b, op.EachCol)):
	case splitsFirst && (splitsSecond || finite(g, b)):
		return g.Map(cell.Add, multiply(g, first.entries, b), multiply(g, first.left, multiply(g, g.Transpose(first.right), b)))
	case splitsSecond && finite(g, a):
		return g.Map(cell.Add, multiply(g, a, second.entries), multiply(g, multiply(g, a, second.left), g.Transpose(second.right)))
	}
	return nil
}

// sound reports that the squares of the parts of n do not cancel along an axis.
func (p split) sound(g *Graph, n *Node, over op.Axis) bool {
	x, turn := n.Untransposed()
	if turn {
		over = over.T()
	}
	if p.balanced {
		return true
	}
	f := fillerOf(g, g.Map(cell.Mul, x, x))
	return f != nil && f.sumOfSquares(over, f.background()) != nil
}

// forgetSparse lets go of what is known of how a node fills zeros.
func forgetSparse(g *Graph, n *Node) {
	if p := n.split; p != nil {
		n.split = nil
		g.Release(p.entries)
		g.Release(p.left)
		g.Release(p.right)
	}
	endChain(g, n)
}
