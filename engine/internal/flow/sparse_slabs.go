package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/matrix"
)

// A dense factor that exceeds the budget can be taken in panels of its rows, each of which goes over the whole result,
// or in slabs of its columns, each of which goes over the sparse matrix. The product of slabs stays in parts, as do its functions.

// mostSlabs leaves half the budget to stream through while a matrix is cut.
const mostSlabs = 16

// slabsFor returns the slabs in which to multiply a sparse matrix by b, if those move fewer bytes than panels, and else 0.
func slabsFor(g *Graph, a, b *Node) sparse.Slabs {
	s, size := &g.r.Settings, b.cells.Size()
	whole := func(cols int64) bool { return sparse.HeldWhole(s, tile.Sized(b.Rows(), cols), size, inlines(g, a)) }
	budget, factor, result := float64(s.Budget), float64(b.Cells())*float64(size), float64(a.Rows())*float64(b.Cols()*size)
	if g.unfused || result <= budget/2 || b.Is(op.Densified) || whole(b.Cols()) {
		return 0
	}
	for n := int64(2); n <= min(mostSlabs, s.Budget/2/s.TileBytes(), b.Cols()/2); n++ {
		if !whole(tile.CeilDiv(b.Cols(), n)) {
			continue
		}
		moved := float64(n-1) * sparseBytes(g, a)
		if !inSlabs(g, b, sparse.Slabs(n)) {
			moved += 2 * factor * float64(n-1) / float64(n)
		}
		if n > mostParts {
			moved += 2 * result
		}
		if moved < 2*float64(n-1)*result {
			return sparse.Slabs(n)
		}
		break
	}
	return 0
}

// inSlabs reports a bind whose parts are the given slabs.
func inSlabs(g *Graph, x *Node, n sparse.Slabs) bool {
	places, _ := placesOf(g, x)
	return x.Is(op.Joined) && slices.Equal(places, n.Places(x.Shape()))
}

func slabsOf(g *Graph, x *Node, n sparse.Slabs) []*Node {
	if inSlabs(g, x, n) {
		return kept(g, x.args)
	}
	slabs := g.ApplyAll(sparse.CutSlabs{Slabs: n, Single: x.cells == matrix.Float32}, x)
	for _, slab := range slabs {
		slab.cells = x.cells
	}
	return slabs
}

func timesSlabs(g *Graph, a, b *Node, n sparse.Slabs) *Node {
	slabs := slabsOf(g, b, n)
	return joinParts(g, n.Places(tile.Sized(a.Rows(), b.Cols())), false, true, func(tile.Rect) *Node {
		slab := slabs[0]
		slabs = slabs[1:]
		return timesDense(g, a, slab)
	})
}

// slabAt returns the slabs of which a pending range is one, and its place among them, if its matrix can be kept in those. Otherwise the place is -1.
func slabAt(g *Graph, n *Node) (sparse.Slabs, int) {
	if !n.Is(op.Range) {
		return 0, -1
	}
	x, at := n.args[0], n.Shape().Whole().Moved(n.traits.Row, n.traits.Col)
	if x.Pending() || !x.Held() || x.byParts || x.Cols() > g.r.TileCells || n.cells != x.cells { // one that was in parts before is needed whole
		return 0, -1
	}
	for slabs := sparse.Slabs(2); slabs <= mostParts && int64(slabs) <= x.Cols()/2; slabs++ {
		if i := slices.Index(slabs.Places(x.Shape()), at); i >= 0 {
			return slabs, i
		}
	}
	return 0, -1
}

// keepInSlabs turns a stored matrix into a bind of its slabs, and returns those. So what a loop adds to a product of slabs is cut only once.
// Pending nodes read the slabs in place of such ranges, and else the old tiles.
func keepInSlabs(g *Graph, x *Node, n sparse.Slabs) []*Node {
	slabs := slabsOf(g, x, n)
	if compute(g, Nothing, slabs); !g.r.OK() {
		return slabs
	}
	for _, reader := range g.pending {
		for _, arg := range reader.args {
			if count, i := slabAt(g, arg); count == n && arg.args[0] == x {
				replaceArg(g, reader, g.Keep(arg), slabs[i])
			}
		}
	}
	old := Holding(leaf(g, g.stored[x]), x.wholes)
	for _, reader := range g.pending {
		replaceArg(g, reader, x, old)
	}
	delete(g.stored, x)
	g.pending = slices.Insert(slices.DeleteFunc(g.pending, done), 0, x)
	x.op, x.traits, x.args, x.byParts, x.lazy = dense.Bind{}, g.TraitsOf(dense.Bind{}, slabs), slices.Clone(slabs), true, true
	for _, slab := range slabs {
		g.stored[g.Retain(slab)].NameAfter(x.name)
	}
	return slabs
}
