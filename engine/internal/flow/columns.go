package flow

import (
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// A few columns of a dense matrix lie in all of its tiles. So if a loop keeps reading or writing them in one that streams,
// the matrix is transposed once. Reads keep the transpose beside it, and a write puts the transpose in its place.

// turnedGain is how many times fewer tiles a range must meet in the transpose, for that to be worth having.
const turnedGain = 8

// crosses reports a range that meets much of a budget's worth of tiles, and far fewer of the transpose's.
func crosses(g *Graph, x *Node, r tile.Rect) bool {
	if x.sparse || r.Empty() || x.Cells()*x.cells.Size() <= g.r.Budget/2 || g.r.Cut(x.Shape().T()).TooLarge() {
		return false
	}
	met := func(s tile.Shape, r tile.Rect) int64 {
		cut := g.r.Cut(s)
		return tile.CeilDiv(r.Rows, cut.TileRows) * tile.CeilDiv(r.Cols, cut.TileCols) * cut.Bounds(0).Cells()
	}
	cells := met(x.Shape(), r)
	return cells*x.cells.Size() > g.r.Budget/4 && cells >= turnedGain*met(x.Shape().T(), r.FlippedIf(true))
}

// byColumns counts an access to a range of x. It returns the transpose of x if the range is best found there, and else nil.
func byColumns(g *Graph, x *Node, r tile.Rect) *Node {
	if x.Pending() && x.lazy || !crosses(g, x, r) || !g.r.Tight() {
		return nil
	}
	if x.crossings = min(x.crossings+1, mostCrossReads+1); x.crossings <= mostCrossReads || x.Pending() {
		return nil
	}
	m := g.stored[x].Matrix
	if m.Derived().Transposed == nil {
		turned := add(g, dense.Transpose{}, x)
		if compute(g, Nothing, []*Node{turned}); !g.r.OK() {
			return nil
		}
		m.Derived().Transposed = g.stored[turned].Matrix
		m.Derived().Transposed.Retain()
		m.DeferAlone(+1) // until something reads it again
	}
	m.Derived().Transposed.Retain()
	return leaf(g, g.r.ViewOf(m.Derived().Transposed, x.Shape().T()))
}

// assignDense writes columns as rows of the transpose, if x is one already or is best replaced by one.
func assignDense(g *Graph, o dense.Assign, x, part *Node) *Node {
	r := part.Shape().Whole().Moved(o.Row, o.Col)
	turned, flipped := x.Untransposed()
	if !flipped || !crosses(g, x, r) {
		if turned = nil; o.Last {
			turned = byColumns(g, x, r)
		}
		if turned == nil {
			n := add(g, o, x, part)
			n.crossings = x.crossings
			return n
		}
		g.stored[x].ForgetTransposed() // or it could not be changed in place
	}
	return g.Transpose(add(g, dense.Assign{Row: o.Col, Col: o.Row, Last: o.Last}, turned, g.Transpose(part)))
}
