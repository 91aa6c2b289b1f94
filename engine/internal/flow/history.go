package flow

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/kernel"
)

const (
	// mostDerived is how many recipes are remembered on one value.
	mostDerived = 16
	// Results that are cached are at most so many, and take at most a share of the budget.
	mostCached  = 256
	cachedShare = 32
)

// history remembers how values were made, so that asking for one again finds it.
// That covers common subexpressions, and loop invariants too: a small result that has to
// be computed a second time is cached for a third. It works across function calls.
type history struct {
	serial, epoch uint64
	cached        []*Node
	cachedBytes   int64
	spare         []*lineage
}

// recipe tells one way of making a value from every other.
type recipe struct {
	args      [3]uint64
	constants uint8 // which args are the bits of a constant, and not the serial of a lineage
	turns     uint8 // which args are the transposes of the vectors that they name
	op        op.Operator
}

// lineage is the identity of a value, and outlives the nodes that have it.
// A stored node starts a lineage of its own, so that a loop builds no endless chain.
type lineage struct {
	serial uint64
	recipe recipe
	epoch  uint64
	// node, in the given life, is the latest node that was made by the recipe, and computed says that one was stored.
	node     *Node
	life     uint32
	computed bool
	// refs counts the nodes that have it, and the list that it is derived in.
	refs int32
	// derived lists the recipes of which this is the youngest argument, most recent last.
	derived []*lineage
}

// start returns a new lineage with one reference.
func (h *history) start() (l *lineage) {
	if last := len(h.spare) - 1; last >= 0 {
		l, h.spare = h.spare[last], h.spare[:last]
	} else {
		l = new(lineage)
	}
	h.serial++
	l.serial, l.refs = h.serial, 1
	return l
}

// release gives up a reference to l, which may be nil.
func (h *history) release(l *lineage) {
	if l == nil {
		return
	}
	if l.refs--; l.refs > 0 {
		return
	}
	for _, d := range l.derived {
		h.release(d)
	}
	if len(h.spare) < mostSpare {
		l.node, l.computed, l.derived, h.spare = nil, false, l.derived[:0], append(h.spare, l)
	}
}

func (h *history) lineageOf(n *Node) *lineage {
	if n.lineage == nil {
		n.lineage = h.start()
	}
	return n.lineage
}

// find returns a node that has the operator's result already, or else the lineage, if any, for a new one.
func (h *history) find(g *Graph, o op.Operator, t *op.Traits, args []*Node) (*Node, *lineage) {
	if !t.Reusable || g.unfused {
		return nil, nil
	}
	r := recipe{op: o}
	var youngest *lineage
	for i, arg := range args {
		if arg.Is(op.Scalar) && arg.known {
			r.args[i], r.constants = math.Float64bits(arg.value), r.constants|1<<i
			continue
		}
		if arg.traits.Turned() {
			arg, r.turns = arg.args[0], r.turns|1<<i
		}
		l := h.lineageOf(arg)
		if r.args[i] = l.serial; youngest == nil || l.serial > youngest.serial {
			youngest = l
		}
	}
	if youngest == nil {
		return nil, nil
	}
	l := h.derive(youngest, &r)
	// A large cellwise value is better computed again, in the pass that wants it, than stored for two.
	if old := l.node; old != nil && old.life == l.life && old.refs > 0 && (!old.Is(op.Cellwise) || t.Cells() <= g.r.TileCells) {
		return old, nil
	}
	return nil, l
}

// Existing returns a node that has or will have the result of a reusable operator on x, if there is one, and else nil.
func Existing(g *Graph, o op.Operator, x *Node) *Node {
	if g.transform != nil || g.unfused {
		return nil
	}
	args := []*Node{x}
	older, _ := g.history.find(g, o, new(g.TraitsOf(o, args)), args)
	for _, n := range g.pending { // x may have been stored since, which history forgets
		if older == nil && !done(n) && slices.Equal(n.args, args) && n.op == o {
			older = n
		}
	}
	if older == nil {
		return nil
	}
	return g.Keep(older)
}

func (h *history) derive(from *lineage, r *recipe) *lineage {
	for i, l := range slices.Backward(from.derived) {
		if l.recipe.is(r) && l.epoch == h.epoch {
			from.derived = append(slices.Delete(from.derived, i, i+1), l)
			return l
		}
	}
	if len(from.derived) == mostDerived {
		h.release(from.derived[0])
		from.derived = slices.Delete(from.derived, 0, 1)
	}
	l := h.start()
	l.recipe, l.epoch, from.derived = *r, h.epoch, append(from.derived, l)
	return l
}

// caches reports that n would be cached if it were stored: it is small, and its value had to be computed before.
func (*history) caches(g *Graph, n *Node) bool {
	l := n.lineage
	return l != nil && l.node == n && l.computed && n.Cells() <= g.r.Budget/cachedShare/kernel.CellSize
}

// remember notes that n is being stored, and may cache it.
func (h *history) remember(g *Graph, n *Node) {
	l, caches, limit := n.lineage, h.caches(g, n), g.r.Budget/cachedShare
	defer h.release(l)
	if n.lineage = nil; l != nil && l.node == n {
		l.computed = true
	}
	if !caches {
		return
	}
	h.cached, h.cachedBytes = append(h.cached, g.Retain(n)), h.cachedBytes+n.Cells()*kernel.CellSize
	for len(h.cached) > mostCached || h.cachedBytes > limit {
		h.dropOldest(g)
	}
}

func (h *history) dropOldest(g *Graph) {
	n := h.cached[0]
	h.cached, h.cachedBytes = slices.Delete(h.cached, 0, 1), h.cachedBytes-n.Cells()*kernel.CellSize
	g.Release(n)
}

// forget makes all later work start afresh, so that none of it moves across a reading of the clock.
func (h *history) forget(g *Graph) {
	for h.epoch++; len(h.cached) > 0; {
		h.dropOldest(g)
	}
}
