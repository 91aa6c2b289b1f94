package flow

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// The graph remembers how values were made, so that asking for one again finds it.
// That covers common subexpressions, and loop invariants too: a small result that has to
// be computed a second time is kept for a third. It works across function calls.

const (
	// mostDerived is how many recipes are remembered on one value.
	mostDerived = 16
	// Kept results are at most so many, and take at most a share of the budget.
	mostKept  = 256
	keptShare = 32
)

// recipe tells one way of making a value from every other.
type recipe struct {
	kind       kind
	reduction  kernel.Reduction
	over       Axis
	flips      [2]bool
	constants  uint8 // which args are the bits of a constant, and not the serial of a lineage
	turns      uint8 // which args are the transposes of the vectors that they name
	fn         *cell.Func
	rows, cols int64
	corner     [2]int64
	args       [3]uint64
}

// lineage is the identity of a value, and outlives the nodes that have it.
// A stored node starts a lineage of its own, so that a loop builds no endless chain.
type lineage struct {
	serial uint64
	recipe recipe
	epoch  uint64
	// node is the latest node that was made by the recipe, and computed says that one was stored.
	node     *Node
	computed bool
	// derived lists the recipes of which this is the youngest argument, most recent last.
	derived []*lineage
	room    [3]*lineage // for derived
}

// ancestry is what a node knows of how it was made.
type ancestry struct {
	lineage *lineage
	// factors are what a product was asked to multiply. They are not references, and may have died.
	factors [2]*Node
	// filling marks a cellwise node that fills the zeros of a sparse matrix. See sparse_chain.go.
	filling bool
	// uniform marks a matrix that was filled with the node's value, since the last flush. Formats go by
	// this and not by its kind, because whether it has been stored meanwhile depends on the budget.
	uniform bool
}

// memory is what a graph remembers.
type memory struct {
	serial, epoch uint64
	kept          []*Node
	keptBytes     int64
	uniform       []*Node
}

// recipeOf returns how n is made, if that alone decides its value.
func recipeOf(n *Node) (r recipe, ok bool) {
	r = recipe{kind: n.kind, reduction: n.reduction, over: n.over, flips: [2]bool{false, n.flipped}, fn: n.fn, rows: n.rows, cols: n.cols}
	if n.kind != operated {
		return r, n.inPass() || n.kind == transposed && !n.turned()
	}
	switch op := n.op.(type) {
	case product:
		r.flips = [2]bool{op.flipA, op.flipB}
		return r, true
	case assembly:
		r.corner = [2]int64{op.pieces[0].from.row, op.pieces[0].from.col}
		return r, len(op.pieces) == 1
	}
	return r, false
}

func (g *Graph) lineageOf(n *Node) *lineage {
	if n.lineage == nil {
		g.memory.serial++
		n.lineage = &lineage{serial: g.memory.serial}
	}
	return n.lineage
}

// twin returns a node that has the value which n is about to get, or else notes how n is made.
func (g *Graph) twin(n *Node, args []*Node) *Node {
	r, ok := recipeOf(n)
	if !ok || g.cfg.Unfused {
		return nil
	}
	var youngest *lineage
	for i, arg := range args {
		if arg.kind == constant {
			r.args[i], r.constants = math.Float64bits(arg.value), r.constants|1<<i
			continue
		}
		if arg.turned() {
			arg, r.turns = arg.args[0], r.turns|1<<i
		}
		l := g.lineageOf(arg)
		if r.args[i] = l.serial; youngest == nil || l.serial > youngest.serial {
			youngest = l
		}
	}
	if youngest == nil {
		return nil
	}
	l := g.derive(youngest, &r)
	// A large cellwise value is better computed again, in the pass that wants it, than stored for two.
	if old := l.node; old != nil && (old.kind == stored || old.pending() && (n.kind != mapped || n.cells() <= g.tileCells)) {
		return old
	}
	l.node, n.lineage = n, l
	return nil
}

func (g *Graph) derive(from *lineage, r *recipe) *lineage {
	for i, l := range slices.Backward(from.derived) {
		if l.recipe.args == r.args && l.recipe == *r && l.epoch == g.memory.epoch {
			from.derived = append(slices.Delete(from.derived, i, i+1), l)
			return l
		}
	}
	if len(from.derived) == mostDerived {
		from.derived = slices.Delete(from.derived, 0, 1)
	}
	g.memory.serial++
	l := &lineage{serial: g.memory.serial, recipe: *r, epoch: g.memory.epoch}
	if from.derived == nil {
		from.derived = from.room[:0]
	}
	from.derived = append(from.derived, l)
	return l
}

// remember notes that n is being stored, and keeps it if its value had to be computed before.
func (g *Graph) remember(n *Node) {
	l, m := n.lineage, &g.memory
	n.ancestry = ancestry{uniform: n.uniform}
	if l == nil || l.node != n {
		return
	}
	again, limit := l.computed, g.cfg.Budget/keptShare
	if l.computed = true; !again || n.cells() > limit/kernel.CellSize {
		return
	}
	n.refs++
	m.kept, m.keptBytes = append(m.kept, n), m.keptBytes+n.cells()*kernel.CellSize
	for len(m.kept) > mostKept || m.keptBytes > limit {
		g.dropKept()
	}
}

// forgetUniform lets matrices that were filled count as any others, once they are stored.
func (m *memory) forgetUniform() {
	m.uniform = slices.DeleteFunc(m.uniform, func(n *Node) bool {
		n.uniform = n.uniform && n.pending()
		return !n.uniform
	})
}

func (g *Graph) dropKept() {
	m := &g.memory
	n := m.kept[0]
	m.kept, m.keptBytes = slices.Delete(m.kept, 0, 1), m.keptBytes-n.cells()*kernel.CellSize
	g.unref(n)
}

// forget makes all later work start afresh, so that none of it moves across a reading of the clock.
func (g *Graph) forget() {
	g.memory.epoch++
	for len(g.memory.kept) > 0 {
		g.dropKept()
	}
}
