package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// Composite is an operator that is built from others, once it is known which rows of it this rank makes.
type Composite struct {
	Is op.Traits
	// Build returns the given part of the result, from the same rows of the arguments that the traits say it walks.
	Build func(g *Graph, part tile.Rect, args []*Node) *Node
	first int64
}

// Traits implements [op.Operator].
func (c Composite) Traits([]tile.Shape) op.Traits { return c.Is }

// Part implements [op.Divisible].
func (c Composite) Part(first, rows int64) op.Operator {
	c.first, c.Is.Rows = first, rows
	return c
}

func (c Composite) expand(g *Graph, args []*Node) *Node {
	return c.Build(g, c.Is.Whole().Moved(c.first, 0), args)
}

// Apply returns the result of any operator that has no builder of its own.
func (g *Graph) Apply(o op.Operator, args ...*Node) *Node {
	if n := offer(g, o, args...); n != nil {
		return n
	}
	if c, ok := o.(interface{ expand(*Graph, []*Node) *Node }); ok {
		n := c.expand(g.plain, slices.Clone(args))
		if g.r.Single && g.TraitsOf(o, args).Access == op.SumOfCells {
			standsFor(g, n, o, args...)
		}
		return n
	}
	return add(g, o, args...)
}

// ApplyAll returns all results of an operator. One step computes them, as soon as any is needed.
func (g *Graph) ApplyAll(o op.Several, args ...*Node) []*Node {
	shapes := o.Further(shapesOf(g, args))
	results := []*Node{add(g, o, args...)}
	single := g.TraitsOf(o, args).TakesSingle
	for i, s := range shapes {
		results = append(results, add(g, further{s, int64(1 + i), single}, results[0]))
	}
	return results
}

// further is a result after the first.
type further struct {
	shape  tile.Shape
	number int64
	single bool
}

func (f further) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "result", Shape: f.shape, Access: op.Further, Row: f.number, TakesSingle: f.single}
}

// TraitsOf returns what an operator says of itself on the given arguments.
func (g *Graph) TraitsOf(o op.Operator, args []*Node) op.Traits { return o.Traits(shapesOf(g, args)) }

func shapesOf(g *Graph, args []*Node) []tile.Shape {
	g.shapes = g.shapes[:0]
	for _, arg := range args {
		g.shapes = append(g.shapes, arg.Shape())
	}
	return g.shapes
}

// offer returns what the transform, if there is one, makes of an operator.
func offer[T op.Operator](g *Graph, o T, args ...*Node) *Node {
	if g.transform == nil {
		return nil
	}
	return standsFor(g, g.transform.Apply(o, slices.Clone(args)), o, args...)
}

// add enters a new node as a temporary, or returns an older one of the same value. An empty one is stored from the start.
func add(g *Graph, o op.Operator, args ...*Node) *Node {
	t := g.TraitsOf(o, args)
	if t.Cells() == 0 && !t.Ends {
		return leaf(g, g.r.NewView("", t.Rows, t.Cols))
	}
	if !t.TakesSparse && slices.ContainsFunc(args, (*Node).Sparse) {
		args = allDense(g, args)
	}
	for _, arg := range args {
		if arg.sparse {
			build(g, arg)
		}
	}
	older, l := g.history.find(g, o, &t, args)
	if older != nil {
		return g.Keep(older)
	}
	n := g.Keep(g.spares.take())
	if n.op, n.traits, n.site, n.partlySparse = o, t, g.r.Site, t.GivesSparse; g.r.Single {
		n.wholes = wholesOf(o, &n.traits, args)
	}
	if t.TakesSingle {
		n.cells = typeFor(g, n, args)
	}
	if n.lineage, n.args = l, append(n.inline[:0], args...); l != nil {
		l.node, l.life, l.refs = n, n.life, l.refs+1
	}
	for _, arg := range args {
		arg.refs++
		if base, _ := arg.Untransposed(); base.site == nil && t.Access != op.Transposed {
			base.site = n.site
		}
	}
	if n.lazy, n.nearness, g.pending = lazy(g, n), nearnessOf(g, n), append(g.pending, n); t.Ends {
		return runNow(g, n)
	} else if n.nearness == near && n.Cells() == 1 {
		onHost(g, n)
	}
	return n
}

// runNow computes a node that ends its schedule. If that fails or gives no cells, it returns a stand-in.
func runNow(g *Graph, n *Node) *Node {
	if compute(g, Small, []*Node{n}); !g.r.OK() || n.Cells() == 0 {
		return g.plain.Fill(max(n.Rows(), 0), max(n.Cols(), 0), g.Const(0))
	}
	return n
}

// leaf returns a temporary that takes over a reference to tiles.
func leaf(g *Graph, v tile.View) *Node {
	n := g.Keep(g.spares.take())
	n.site = g.r.Site
	attach(g, n, v)
	return n
}

func attach(g *Graph, n *Node, v tile.View) {
	if g.stored == nil {
		g.stored = map[*Node]tile.View{}
	}
	g.stored[n], n.traits.Shape, n.cells, n.sparse = v, v.Shape, v.Type, v.Index != nil
	g.hasSparse = g.hasSparse || n.sparse
	if n.host != nil && n.Cells() > dense.MostTinyCells { // or each later change of a cell would send all of it again
		n.host, g.host.cells = nil, g.host.cells-n.Cells()
	}
	if n.host == nil && n.nearness != far {
		n.nearness, g.host.stale = far, true
	}
}

// viewOf returns the tiles of a node that is stored, or that turns one that is.
func viewOf(g *Graph, n *Node) tile.View {
	if n.Pending() {
		return g.r.Transposed(g.stored[n.args[0]])
	}
	return g.stored[n]
}

// Unplace leaves a node without a place in the plan, so that it is recorded at the line of the first that reads it.
func Unplace(n *Node) { n.site = nil }

// MarkSparse says that some ranks may have sparse rows of n.
func MarkSparse(n *Node, maybe bool) { n.partlySparse = maybe }
