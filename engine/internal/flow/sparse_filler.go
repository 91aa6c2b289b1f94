package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// A function of sparse matrices, vectors and narrow products differs from its background, the same function
// of zeros, only at the entries. Its aggregates and products are put together from the two, and it is not stored.

const (
	// The entries template must hold such a function beside its background.
	mostFillLinks, mostFillLeaves = 7, 5
	// fillShare is how many times more cells it must have than entries and factors.
	fillShare = 8
	// mostCancelled is how many times larger than a sum of squares its parts may be. Beyond that, each cell is visited.
	mostCancelled = 1 << 12
)

// filler is a pending node that fills zeros, and what it is made of.
type filler struct {
	g *Graph
	*Node
	// inside has the pending nodes of its shape, and patterns the sparse matrices among the leaves.
	inside, leaves, patterns []*Node
	size                     int64
}

// fillerOf returns nil unless x is worth keeping in parts.
func fillerOf(g *Graph, x *Node) *filler {
	if !x.fillsZeros || !x.Is(op.Cellwise) || g.unfused || x.Shape().Vector() || !rules(g).Large(x.Shape()) {
		return nil
	}
	f := &filler{g: g, Node: x}
	if !f.enter(x) || len(f.patterns) == 0 || f.size > x.Cells()/fillShare {
		return nil
	}
	return f
}

func (f *filler) enter(n *Node) bool {
	switch {
	case n.Cells() == 1 || slices.Contains(f.inside, n) || slices.Contains(f.leaves, n):
		return true
	case n.Shape() != f.Shape():
	case n.Is(op.Repeated):
		f.inside = append(f.inside, n)
		return true
	case n.Is(op.Cellwise):
		f.inside = append(f.inside, n)
		return len(f.inside)-len(f.leaves) <= mostFillLinks && !slices.ContainsFunc(n.args, func(arg *Node) bool { return !f.enter(arg) })
	case n.Is(op.Densified):
		if f.inside = append(f.inside, n); !slices.ContainsFunc(f.patterns, func(p *Node) bool { return sameKeys(f.g, p, n.args[0]) }) {
			f.patterns, f.size = append(f.patterns, n.args[0]), f.size+mostEntries(f.g, n.args[0])
		}
	case n.traits.Access.Multiplies() && n.args[0].Cells()/n.Rows() <= f.g.r.TileCells:
		f.inside, f.size = append(f.inside, n), f.size+n.args[0].Cells()+n.args[1].Cells()
	default:
		return false
	}
	f.leaves = append(f.leaves, n)
	return len(f.leaves) <= mostFillLeaves
}

// findUnstored marks what no flush is to store, along with all that it is made of and is as large: the nodes that
// stay in parts, and the functions of narrow products that have the shape of a sparse matrix, at whose entries they are likely to be read.
func findUnstored(g *Graph) {
	clear(g.unstored)
	g.filled = slices.DeleteFunc(g.filled, func(n *Node) bool { return !n.fillsZeros && n.chain == nil })
	for _, n := range g.pending {
		f := fillerOf(g, n)
		if f == nil && n.Held() && !n.fillsZeros {
			f = sampledLater(g, n)
		}
		if f == nil {
			continue
		}
		if g.unstored == nil {
			g.unstored = map[*Node]bool{}
		}
		for _, part := range f.inside {
			g.unstored[part] = true
		}
	}
}

func sampledLater(g *Graph, x *Node) *filler {
	if g.unfused || !x.Pending() || x.Shape().Vector() || !rules(g).Large(x.Shape()) {
		return nil
	}
	for n, tiles := range g.stored {
		if !n.sparse || n.Shape() != x.Shape() {
			continue
		}
		if f := (&filler{g: g, Node: x}); f.enter(x) && f.size > 0 && f.size+tiles.Index.NNZ <= x.Cells()/fillShare {
			return f
		}
	}
	return nil
}

// rebuilt returns the same function of other leaves.
func (f *filler) rebuilt(change func(leaf *Node) *Node) *Node {
	made := map[*Node]*Node{}
	var remake func(n *Node) *Node
	remake = func(n *Node) *Node {
		switch {
		case made[n] != nil:
		case n.Is(op.Repeated):
			made[n] = f.g.Keep(n.args[0])
		case n.Is(op.Cellwise) && n.Shape() == f.Shape():
			args := kept(f.g, n.args)
			for i, arg := range args {
				args[i] = remake(arg)
			}
			made[n] = f.g.Map(n.traits.Func, args...)
		default:
			made[n] = change(f.g.Keep(n))
		}
		return made[n]
	}
	return remake(f.Node)
}

// background returns a scalar, a vector or a matrix.
func (f *filler) background() *Node {
	return f.rebuilt(func(leaf *Node) *Node {
		if leaf.Is(op.Densified) && leaf.Shape() == f.Shape() {
			return f.g.Const(0)
		}
		return leaf
	})
}

// pattern returns a sparse matrix with an entry wherever the node may differ from its background.
func (f *filler) pattern(more ...*Node) *Node {
	all := append(kept(f.g, f.patterns), more...)
	if len(all) > 1 {
		return add(f.g, sparse.Union{}, all...)
	}
	return all[0]
}

// masked returns the cells of x at the entries of a pattern.
func masked(g *Graph, pattern, x *Node) *Node {
	return mapEntries(g, cell.IfElse, false, []*Node{pattern}, []*Node{pattern, x, g.Const(0)})
}

// zerosAlong returns the number of cells with no entry.
func zerosAlong(g *Graph, over op.Axis, pattern *Node) *Node {
	if over == op.All {
		return g.Const(float64(pattern.Cells() - MostNonZeros(g, pattern)))
	}
	entries := g.Reduce(kernel.Sum, over, masked(g, pattern, g.Const(1)))
	return g.Map(cell.Sub, g.Const(float64(pattern.Cells()/entries.Cells())), entries)
}

// axisOf returns the axis along which a scalar or a vector, repeated, has one value.
func axisOf(v *Node) op.Axis {
	switch {
	case v.Rows() > 1:
		return op.EachRow
	case v.Cols() > 1:
		return op.EachCol
	}
	return op.All
}

// reduceFilled returns an aggregate of a node that fills zeros, or nil if each cell has to be visited.
func reduceFilled(g *Graph, o pass.Reduce, x *Node) *Node {
	f := fillerOf(g, x)
	if f == nil || o.Reduction == kernel.Prod {
		return nil
	}
	back := f.background()
	switch along := axisOf(back); {
	case back.Shape().Vector() && (along == o.Axis || along == op.All || o.Axis == op.All):
		return f.counted(o, back, max(along, o.Axis))
	case o.Reduction != kernel.Sum:
		return nil
	case !back.Shape().Vector() && back.traits.Func == cell.Mul && back.args[0] == back.args[1]:
		return f.sumOfSquares(o.Axis, back)
	}
	p, ok := partsOf(g, x)
	if !ok {
		return nil
	}
	if o.Axis == op.EachCol {
		p = p.turned(g)
	}
	sums := g.Map(cell.Add, g.Reduce(kernel.Sum, op.EachRow, p.entries), g.MatMul(p.left, g.Transpose(g.Reduce(kernel.Sum, op.EachCol, p.right))))
	return fromRows(g, o.Axis, sums)
}

// fromRows returns the sums along an axis, given those of the rows, or for [op.EachCol] of the transpose's.
func fromRows(g *Graph, over op.Axis, sums *Node) *Node {
	if over == op.All {
		return g.Reduce(kernel.Sum, op.All, sums)
	}
	return TransposeIf(g, over == op.EachCol, sums)
}

// counted folds the entries, and then the background as often as it shows. That has one value along the given axis.
func (f *filler) counted(o pass.Reduce, back *Node, along op.Axis) *Node {
	g, by := f.g, o.Reduction
	if by != kernel.Sum && o.Axis == op.EachCol {
		return g.Transpose(g.Reduce(by, op.EachRow, f.rebuilt(func(leaf *Node) *Node {
			if leaf.Is(op.Densified) {
				leaf = leaf.args[0]
			}
			return g.Transpose(leaf)
		})))
	}
	pattern := f.pattern()
	zeros, atEntries, join := zerosAlong(g, along, pattern), masked(g, pattern, f.Node), cell.Add
	if by == kernel.Sum {
		atEntries, back = g.Reduce(by, o.Axis, atEntries), g.Map(cell.Mul, zeros, back)
	} else {
		formula, args := formulaOf(g, atEntries)
		atEntries, join = foldEntries(g, o, atEntries, formula, args), extremeOf(by)
	}
	rest := g.Map(cell.IfElse, zeros, back, g.Const(by.Identity()))
	if o.Axis == op.All {
		rest = g.Reduce(by, op.All, rest)
	}
	return g.Map(join, atEntries, rest)
}

// sumOfSquares takes the sums of a background that is the square of a product from the Gram matrices of its factors.
// It returns nil if rounding could show in them.
func (f *filler) sumOfSquares(over op.Axis, back *Node) *Node {
	g := f.g
	left, right, ok := lowRank(g, back.args[0], f.Shape())
	if !ok || left.Cols() > min(f.Rows(), f.Cols())/fillShare {
		return nil
	}
	if over == op.EachCol {
		left, right = right, left
	}
	squares := func(left, right *Node) *Node {
		return fromRows(g, over, g.Reduce(kernel.Sum, op.EachRow, g.Map(cell.Mul, g.MatMul(left, g.MatMul(g.Transpose(right), right)), left)))
	}
	sums := g.Map(cell.Add, squares(left, right), g.Reduce(kernel.Sum, over, masked(g, f.pattern(), g.Map(cell.Sub, f.Node, back))))
	margin := g.Map(cell.Sub, g.Map(cell.Mul, sums, g.Const(mostCancelled)), squares(g.Map(cell.Abs, left), g.Map(cell.Abs, right)))
	least := g.Reduce(kernel.Min, op.All, margin)
	if compute(g, Small, []*Node{sums, least}); !g.Assume("no sum of squares cancels") && !(ValueOf(g, least) >= 0 && finite(g, sums)) {
		return nil
	}
	return sums
}

// lowRank returns factors of which n, repeated to the given shape, is left %*% t(right).
func lowRank(g *Graph, n *Node, s tile.Shape) (left, right *Node, ok bool) {
	ones := func(rows int64) *Node { return g.Fill(rows, 1, g.Const(1)) }
	switch {
	case n.Rows() == 1:
		return ones(s.Rows), g.Map(cell.Mul, ones(s.Cols), g.Transpose(n)), true
	case n.Cols() == 1:
		return g.Keep(n), ones(s.Cols), true
	case n.traits.Access.Multiplies():
		left, right = factorsOf(g, n)
		return left, right, true
	case !n.Is(op.Cellwise):
		return nil, nil, false
	}
	f, args := n.traits.Func, kept(g, n.args)
	if f == cell.Mul && args[0].Shape().Vector() {
		args[0], args[1] = args[1], args[0]
	}
	switch left, right, ok = lowRank(g, args[0], s); {
	case !ok:
	case f == cell.Neg:
		return g.Map(f, left), right, true
	case (f == cell.Mul || f == cell.Div) && args[1].Cols() == 1:
		return g.Map(f, left, args[1]), right, true
	case (f == cell.Mul || f == cell.Div) && args[1].Rows() == 1:
		return left, g.Map(f, right, g.Transpose(args[1])), true
	case f == cell.Add || f == cell.Sub:
		if more, others, ok := lowRank(g, args[1], s); ok {
			return g.CBind(left, g.Map(f, g.Const(0), more)), g.CBind(right, others), true
		}
	}
	return nil, nil, false
}
