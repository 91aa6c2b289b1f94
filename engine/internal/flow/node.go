package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// kind says how a node gets its values.
type kind uint8

const (
	dead   kind = iota
	stored      // in tiles
	// Kinds that a row pipeline computes.
	constant
	filled
	rowNumbers
	colNumbers
	mapped
	reduced
	// Products that fit into a pass: tall rows times one tile, and t(tall) times tall that gives one tile.
	applied
	crossed
	// Kinds that stand alone.
	transposed
	operated
)

// Axis says what a reduction gives one cell for.
type Axis uint8

// The axes.
const (
	All Axis = iota
	EachRow
	EachCol
)

// operator computes a node on its own, from stored arguments.
type operator interface {
	name() string
	// run queues the tasks that fill out.
	run(g *Graph, out view, args []view) error
}

// Node is an immutable matrix that may not have been computed yet.
type Node struct {
	rows, cols int64
	args       []*Node
	inline     [3]*Node // room for args
	fn         *cell.Func
	op         operator
	data       *matrix
	value      float64 // of a constant, or of a single cell that has been read

	kind      kind
	reduction kernel.Reduction
	over      Axis
	flipped   bool // applied: the small operand is used transposed; sparse: the matrix is
	known     bool // value is set
	// weight counts the nodes in the tree of a scalar expression. See cheap.
	weight int32
	// refs counts all references: from variables (holds), other nodes and the temporaries.
	refs, holds int32

	site *stats.Site
	name string
	// portion is set only in a [Spread] of several ranks.
	portion *portion

	ancestry
	schedule
}

// Rows returns the number of rows.
func (n *Node) Rows() int64 { return n.rows }

// Cols returns the number of columns.
func (n *Node) Cols() int64 { return n.cols }

func (n *Node) cells() int64  { return n.rows * n.cols }
func (n *Node) pending() bool { return n.kind > stored }

// turned reports a transposed vector. Both have the same tiles, so it is never computed.
func (n *Node) turned() bool { return n.kind == transposed && (n.rows == 1 || n.cols == 1) }

// add enters a new node as a temporary, or returns an older one of the same value.
// An empty one is stored from the start.
// Sparse arguments are replaced by dense copies.
func (g *Graph) add(n *Node, args ...*Node) *Node {
	if n.cells() > 0 && slices.ContainsFunc(args, (*Node).Sparse) {
		args = g.allDense(args)
	}
	return g.enter(n, args...)
}

func (g *Graph) enter(n *Node, args ...*Node) *Node {
	if twin := g.twin(n, args); twin != nil {
		return g.same(twin)
	}
	n.site = g.site
	g.Keep(n)
	if n.cells() == 0 {
		n.kind, n.data = stored, g.newMatrix("", g.gridOf(n.rows, n.cols))
		return n
	}
	n.args = append(n.inline[:0], args...)
	for _, arg := range args {
		if arg.refs++; arg.portion != nil {
			arg.portion.claim(n)
		}
	}
	if n.kind != constant {
		g.pending = append(g.pending, n)
	}
	return n
}

// Mark is a height of the stack of temporaries.
type Mark int

// Mark returns the point that [Graph.Unwind] goes back to.
func (g *Graph) Mark() Mark { return Mark(len(g.temporaries)) }

// Keep makes n a temporary, as every new node is.
func (g *Graph) Keep(n *Node) {
	n.refs++
	g.temporaries = append(g.temporaries, n)
}

// Unwind lets go of the temporaries made since the mark.
func (g *Graph) Unwind(mark Mark) {
	for _, n := range g.temporaries[mark:] {
		g.unref(n)
	}
	clear(g.temporaries[mark:])
	g.temporaries = g.temporaries[:mark]
}

// Hold says that a variable holds n, which the next Flush will therefore store.
func (g *Graph) Hold(n *Node, name string) {
	n.refs++
	n.holds++
	if n.name == "" {
		n.name = name
		n.nameStorage()
	}
}

// Drop undoes one Hold. A node that nothing refers to is freed at once.
func (g *Graph) Drop(n *Node) {
	n.holds--
	g.unref(n)
}

func (g *Graph) unref(n *Node) {
	if n.refs--; n.refs > 0 {
		return
	}
	if n.data != nil {
		g.release(n.data)
	}
	if n.portion != nil {
		n.portion.release()
	}
	n.kind, n.data, n.ancestry = dead, nil, ancestry{}
	g.dropArgs(n)
}

func (g *Graph) dropArgs(n *Node) {
	for _, arg := range n.args {
		g.unref(arg)
	}
	n.args, n.inline, n.op = nil, [3]*Node{}, nil
}

// settle turns n into a stored node, whose tiles the operator under way is about to fill.
// Its arguments die now if nothing else needs them, so that operator finds itself their last user.
func (g *Graph) settle(n *Node, data *matrix) {
	data.refs++
	n.kind, n.data = stored, data
	g.remember(n)
	g.dropArgs(n)
}
