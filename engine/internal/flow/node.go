package flow

import (
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// Node is an immutable matrix that may not have been computed yet: an operator and its arguments.
// Once it is stored it has neither, and its graph has its tiles.
type Node struct {
	op     op.Operator
	traits op.Traits
	args   []*Node
	inline [3]*Node // room for args
	cells  matrix.Type
	wholes Wholes
	sparse bool
	// partlySparse says that it is put together from parts of which some may be sparse.
	partlySparse bool

	site *stats.Site
	name string
	// refs counts all references: from variables (holds), other nodes and the temporaries.
	refs, holds int32
	// life tells apart the nodes that have had this memory. It is odd between them. A deferred node keeps its memory.
	life     uint32
	deferred bool
	// term is its number, from 1, in the problem that the scheduler is collecting, or else 0.
	term int32

	facts
}

// facts is what the rewrites know of a node's value.
type facts struct {
	// value is that of a scalar or of a single cell that has been read, if known, or of every cell, if uniform.
	value float64
	known bool
	// uniform marks a matrix that was filled with a number since the last flush. Formats go by
	// this and not by its operator, because whether it has been stored meanwhile depends on the budget.
	uniform bool
	// fillsZeros marks a cellwise function that fills the zeros of a sparse matrix.
	fillsZeros bool
	// chain and split, if set, say more of such a function.
	chain *chain
	split *split
	// superseded marks a product that a regrouped chain has replaced.
	superseded bool
	// lazy is what [lazy] last said. byParts marks a bind of the results of an operator on the parts of another.
	lazy, byParts bool
	// packed counts the products that have taken it through workspace, because it was not stored.
	packed int32
	// crossings counts the times that a few of its columns were read or written, in it or in what it was assigned from.
	crossings int32
	// formula, if set, is a dense node with the value of this sparse one.
	formula *Node
	// weight counts the nodes in the tree of a scalar expression.
	weight int32
	// factors are what a product was asked to multiply. They are not references, and may have died.
	factors [2]*Node
	lineage *lineage
	// host, if set, has its cells, and borrowed is the matrix of other runs that it is, if that is small.
	host     *HostCopy
	borrowed *tile.Shared
	nearness nearness
}

// Shape returns the size of the matrix.
func (n *Node) Shape() tile.Shape { return n.traits.Shape }

// Rows returns the number of rows.
func (n *Node) Rows() int64 { return n.traits.Rows }

// Cols returns the number of columns.
func (n *Node) Cols() int64 { return n.traits.Cols }

// Cells returns the number of cells.
func (n *Node) Cells() int64 { return n.traits.Cells() }

// Name returns that of the first variable that held n, if any.
func (n *Node) Name() string { return n.name }

// Pending reports that n has not been computed.
func (n *Node) Pending() bool { return n.op != nil }

// Is reports that n is pending, and that its operator has the given access.
func (n *Node) Is(a op.Access) bool { return n.op != nil && n.traits.Access == a }

// Arg returns an argument of a pending node.
func (n *Node) Arg(i int) *Node { return n.args[i] }

// Operator returns the operator of a pending node.
func (n *Node) Operator() op.Operator { return n.op }

// Known returns the value of a single cell, if the host has it.
func (n *Node) Known() (float64, bool) { return n.value, n.known }

// Sparse reports whether n is, or will be, stored as its non-zeros alone.
func (n *Node) Sparse() bool { return n.sparse }

// MaybeSparse reports a matrix that is sparse, or of which some ranks may have sparse rows.
func (n *Node) MaybeSparse() bool { return n.sparse || n.partlySparse }

// Held reports that a variable holds n.
func (n *Node) Held() bool { return n.holds > 0 }

// Sole reports that n has one reference.
func (n *Node) Sole() bool { return n.refs == 1 }

// Superseded reports a product that nothing is likely to need after all.
func (n *Node) Superseded() bool { return n.superseded }

// Untransposed returns what n is the pending transpose of, if it is one, or else n.
func (n *Node) Untransposed() (_ *Node, flipped bool) {
	if n.Is(op.Transposed) {
		return n.args[0], true
	}
	return n, false
}

// cheapWeight is the size of the largest scalar expression that each of its users computes for itself.
const cheapWeight = 8

// cheap reports a node that a row pipeline computes on the spot, wherever it is used.
func (n *Node) cheap() bool {
	return n.Is(op.Scalar) || n.Is(op.Repeated) || n.Is(op.Positions) || n.Is(op.Cellwise) && n.Cells() == 1 && n.weight <= cheapWeight
}

// growing reports a matrix that a loop adds to. It stays in parts unless something needs it whole.
func (n *Node) growing() bool { return n.Is(op.Joined) && n.traits.Consumes }

// zeros reports a matrix that was filled with the number 0.
func (n *Node) zeros() bool { return n.uniform && n.value == 0 }
