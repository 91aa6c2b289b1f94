package flow

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/matrix"
)

// A sparse node is stored, or it is postponed: its reader may compute its entries on the spot, or want only a few of them.
// No schedule holds a postponed node. It is built when an operator needs its tiles, or by a flush if a variable holds it.

// sparseWork is what a graph keeps track of for its sparse nodes. The lists may hold nodes that have died.
type sparseWork struct {
	// hasSparse says that the run has made a sparse matrix.
	hasSparse bool
	postponed []*Node
	// filled lists the nodes that fill zeros, and unstored has what those among them that stay in parts are made of.
	filled   []*Node
	unstored map[*Node]bool
}

// postponed is the operator of a sparse node that has not been built.
type postponed struct {
	kind postponedKind
	// f is the function of an entrywise node. Its arguments are followed by the patterns, where none of which has an entry f gives 0.
	f *cell.Func
	// clears says that the result is 0 wherever any of the patterns is.
	clears bool
	// loose says that its values are stored already, in a pattern in which a few of them are 0.
	loose bool
	// most bounds the entries.
	most int64
	// cells is the type that it will have, and wholes its bound.
	cells  matrix.Type
	wholes Wholes
	tile.Shape
}

type postponedKind uint8

const (
	built postponedKind = iota
	entrywise
	turned
	multiplied
)

func (p postponed) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "sparse", Shape: p.Shape, TakesSparse: true}
}

func (n *Node) postponed() postponed {
	p, _ := n.op.(postponed)
	return p
}

// mostReread is how many times its own size a sparse function may read, and still be computed by each of its readers.
const mostReread = 3

// inlines reports an entrywise node that its reader computes. Either only its statement wants it, or it would
// have to be written back and fetched again, which costs more than to read what it is made of a few times.
func inlines(g *Graph, n *Node) bool {
	return n.postponed().kind == entrywise &&
		(!n.Held() || n.postponed().loose || n.packed < mostPacked && crowds(g, n) && rereadBytes(g, n, map[*Node]bool{}) <= mostReread*sparseBytes(g, n))
}

// computedByReader is [inlines] for a reader that is at hand, and else stores a node that is entrywise.
func computedByReader(g *Graph, n *Node) bool {
	if n.postponed().kind == entrywise && !inlines(g, n) {
		buildAs(g, n, true)
	}
	return n.postponed().kind == entrywise
}

// crowds reports a sparse node that the budget has no room to store.
func crowds(g *Graph, n *Node) bool {
	_, held := g.r.Held()
	return float64(held)+sparseBytes(g, n) > float64(g.r.Budget) && sparseBytes(g, n) > float64(g.r.Budget/4)
}

func sparseBytes(g *Graph, n *Node) float64 {
	return float64(mostEntries(g, n)) * float64(sparse.ColumnSize+n.cells.Size())
}

// rereadBytes returns what the entries template reads for a node. That is infinite if it would keep alive a sparse matrix that no variable holds.
func rereadBytes(g *Graph, n *Node, seen map[*Node]bool) (bytes float64) {
	if seen[n] {
		return 0
	}
	seen[n] = true
	switch {
	case n.sparse && n.Pending() && n.postponed().kind != entrywise, n.sparse && !n.Pending() && !n.Held():
		return math.Inf(1)
	case n.sparse && !n.Pending():
		return sparseBytes(g, n)
	case !n.Pending() || n.Shape().Vector() || !n.sparse && !looksInto(n):
		return float64(n.Cells()) * float64(n.cells.Size())
	}
	for _, arg := range n.args {
		bytes += rereadBytes(g, arg, seen)
	}
	return bytes
}

// looksInto reports a pending dense node that the entries template computes from its arguments.
func looksInto(n *Node) bool {
	return n.Is(op.Cellwise) || n.Is(op.Repeated) || n.Is(op.Densified) || n.Is(op.Transposed) || n.traits.Access.Multiplies()
}

func postpone(g *Graph, p postponed, args ...*Node) *Node {
	n := g.Keep(g.spares.take())
	n.op, n.traits, n.site, n.sparse, n.args, n.weight = p, p.Traits(nil), g.r.Site, true, append(n.inline[:0], args...), 1
	n.cells, n.wholes = p.cells, p.wholes
	for i, arg := range args {
		if arg.refs++; arg.postponed().kind != built && slices.Index(args, arg) == i {
			n.weight += arg.weight
		}
	}
	if len(g.postponed) >= mostPending && len(g.postponed) == cap(g.postponed) {
		g.postponed = slices.DeleteFunc(g.postponed, func(n *Node) bool { return n.postponed().kind == built })
	}
	if g.postponed = append(g.postponed, n); n.weight > mostLinks {
		build(g, n)
	}
	return n
}

// build stores a node if it is postponed.
func build(g *Graph, n *Node) { buildAs(g, n, false) }

// buildAs may leave a node loose, if that is allowed. So a difference that happens to be 0 here and there, as one
// in float32 will, keeps its pattern and the order of its transpose. The zeros go only if something needs the node's own tiles.
func buildAs(g *Graph, n *Node, loose bool) {
	p, site := n.postponed(), g.r.Site
	if p.kind == built {
		return
	}
	g, g.r.Site = g.plain, n.site
	defer func() { g.r.Site = site }()
	defer g.Unwind(g.Mark())
	var made *Node
	if vectors := slices.DeleteFunc(slices.Clone(n.args), func(arg *Node) bool { return !isPendingVector(arg) }); len(vectors) > 0 {
		compute(g, Small, vectors) // as in S / rowSums(S), they may be the only other readers of the pattern
	}
	dying := slices.DeleteFunc(slices.Clone(n.args), func(arg *Node) bool { return !lastReader(g, n, arg) })
	switch args := kept(g, n.args); p.kind {
	case entrywise:
		formula, args := compile(g, n, true)
		o := sparse.Sample{Formula: formula, Consumes: slices.Contains(dying, args[0]) && !slices.Contains(args[1:], args[0])}
		if loose {
			o.Zeros = new(bool)
		}
		if made = add(g, o, args...); loose && *o.Zeros && g.r.OK() {
			loosen(g, n, made)
			return
		}
	case turned:
		build(g, args[0])
		made = flip(g, args[0])
	default:
		made = ToSparse(g, multiplyNow(g, args[0], args[1]))
	}
	tiles := g.stored[made]
	if made.sparse {
		tiles.Retain()
	} else { // the run has failed
		tiles = g.r.ViewOf(g.r.NewSparse(p.Shape, n.cells), p.Shape)
	}
	tiles.NameAfter(n.name)
	attach(g, n, tiles)
	dropArgs(g, n)
}

// loosen makes an entrywise node the sum of 0 and its stored values.
func loosen(g *Graph, n, values *Node) {
	p, traits := n.postponed(), n.traits
	p.f, p.clears, p.loose, p.most = cell.Add, false, true, mostEntries(g, values)
	g.stored[values].NameAfter(n.name)
	dropArgs(g, n)
	n.op, n.traits, n.weight, n.args = p, traits, 1, append(n.inline[:0], g.Retain(values), g.Retain(g.Const(0)), g.Retain(values))
}

func isPendingVector(n *Node) bool {
	return n.Pending() && !n.sparse && n.Shape().Vector() && n.Cells() > 1 && !n.cheap()
}

// lastReader reports that only n refers to the tiles of one of its arguments, which is sparse and stored by its rows.
func lastReader(g *Graph, n, arg *Node) bool {
	others := arg.refs
	for _, own := range n.args {
		if own == arg {
			others--
		}
	}
	return others == 0 && arg.sparse && !arg.Pending() && !flipped(g, arg) && g.stored[arg].Sole()
}

// entriesOf returns the tiles of a sparse node.
func entriesOf(g *Graph, x *Node) tile.View {
	build(g, x)
	return g.stored[x]
}

// mostEntries is [MostNonZeros] for a sparse node, but builds nothing.
func mostEntries(g *Graph, x *Node) int64 {
	if x.Pending() {
		return x.postponed().most
	}
	return g.stored[x].Index.NNZ
}

// prepareSparse goes before each schedule. It builds the postponed nodes that are due, and finds what is to stay in parts.
func prepareSparse(g *Graph, along Along, targets []*Node) {
	for _, n := range targets {
		build(g, n)
	}
	if along == Everything {
		waiting := g.postponed
		g.postponed = nil
		for _, n := range waiting {
			if n.Held() {
				build(g, n)
			}
		}
		g.postponed = slices.DeleteFunc(append(waiting, g.postponed...), func(n *Node) bool { return n.postponed().kind == built })
	}
	if g.hasSparse {
		findUnstored(g)
	}
	if g.hasSparse && along == Everything {
		fuseAfterProducts(g)
		pairProducts(g)
	}
}
