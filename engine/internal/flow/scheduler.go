package flow

import (
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// mostSchedules is how many schedules a graph keeps.
const mostSchedules = 256

// scheduler finds the schedule for a graph's pending nodes. It caches schedules by all that they depend on.
type scheduler struct {
	cache *simplelru.LRU[uint64, *Schedule]
	// The problem at hand, and the node for each of its terms.
	problem
	nodes []*Node
}

// problem is a graph as the scheduler sees it. Equal problems have equal schedules.
type problem struct {
	terms []term // arguments first
	args  []int32
	hash  uint64
}

// term is a node without its operator's parameters, its value and its tiles.
type term struct {
	op.Traits
	site   *stats.Site
	name   string
	arity  int32
	cells  matrix.Type
	window pass.Window
	flags
}

type flags uint16

const (
	isPending flags = 1 << iota
	isInline
	isLazy     // see [lazy]
	isHeld     // a variable holds it
	isWanted   // it is held, and is to be stored now
	isPart     // it is a part of a held matrix that grows
	isTarget   // the caller asks for it
	isGuarding // it only guards a product with a scalar against NaN
	isSingle   // see [computesSingle]
)

// compute stores the targets, and the held nodes that come along.
func compute(g *Graph, along Along, targets []*Node) {
	if prepareSparse(g, along, targets); len(g.pending) == 0 && len(targets) == 0 {
		return
	}
	s := &g.scheduler
	if g.host.cells > 0 && along != Nothing {
		settleHeld(g)
	}
	g.pending = slices.DeleteFunc(g.pending, done)
	nodes := targets
	if len(targets) != 1 || !targets[0].traits.Ends || slices.ContainsFunc(targets[0].args, (*Node).Pending) { // else nothing could share its step
		mirrorSquares(g)
		recompute(g, targets)
		g.pending = slices.DeleteFunc(g.pending, done)
		nodes = g.pending
	}
	if !g.r.OK() || len(nodes) == 0 && len(targets) == 0 {
		return
	}
	s.terms, s.args, s.hash = s.terms[:0], s.args[:0], 0
	for _, n := range nodes {
		wanted := isWanted.given(n.Held() && (along == Everything || along == Small && n.Cells() <= g.r.TileCells))
		if !n.Held() || !n.growing() {
			id := s.enter(g, n)
			s.terms[id].flags |= wanted
			continue
		}
		for _, part := range n.args { // its own shape, and those of its older parts, would make every problem a new one
			if !done(part) {
				id := s.enter(g, part)
				s.terms[id].flags |= wanted | isPart
			}
		}
	}
	for _, n := range targets {
		id := s.enter(g, n)
		s.terms[id].flags |= isTarget
	}
	if len(s.terms) == 0 {
		return
	}
	schedule, nodes := s.schedule(g), s.nodes
	for _, n := range nodes {
		n.term = 0
	}
	s.nodes = nil // a step that talks to the host may come back for another schedule
	schedule.run(g, nodes)
	clear(nodes)
	s.nodes = nodes[:0]
}

// enter returns the number of a node in the problem.
func (s *scheduler) enter(g *Graph, n *Node) int32 {
	if n.term > 0 {
		return n.term - 1
	}
	var room [3]int32
	args := room[:0]
	for _, arg := range n.args {
		args = append(args, s.enter(g, arg))
	}
	s.nodes, s.args = append(s.nodes, n), append(s.args, args...)
	s.terms = slices.Grow(s.terms, 1)[:len(s.terms)+1] // with what an earlier problem left there
	t := &s.terms[len(s.terms)-1]
	if t.Traits, t.name, t.arity, t.cells = n.traits, n.name, int32(len(args)), n.cells; t.Access != op.Further {
		t.Row, t.Col = 0, 0
	}
	if t.site, t.window, t.flags = nil, pass.Copied, 0; n.Pending() {
		t.window = windowOf(g, n)
		t.site, t.flags = n.site, isPending|isInline.given(n.cheap())|isLazy.given(n.lazy)|isHeld.given(n.Held())|isGuarding.given(guardsProduct(n))|
			isSingle.given(g.r.Single && computesSingle(n))
	}
	n.term = int32(len(s.nodes))
	return n.term - 1
}

func (f flags) given(condition bool) flags {
	if condition {
		return f
	}
	return 0
}

// schedule returns the schedule for the problem at hand.
func (s *scheduler) schedule(g *Graph) *Schedule {
	if s.cache == nil {
		s.cache, _ = simplelru.NewLRU[uint64, *Schedule](mostSchedules, nil) // fails only for a size of 0
	}
	mix := func(x int64) { s.hash = (s.hash ^ s.hash>>29 ^ uint64(x)) * 0x9e3779b97f4a7c15 }
	for i := range s.terms {
		t := &s.terms[i]
		mix(t.Rows<<24 ^ int64(t.flags)<<8 ^ int64(t.Access))
		if mix(t.Cols<<8 ^ int64(len(t.name))); t.site != nil {
			mix(int64(t.site.Line))
		}
	}
	for _, id := range s.args {
		mix(int64(id))
	}
	for ; ; s.hash++ { // the next key, if this one is another problem's
		known, ok := s.cache.Get(s.hash)
		if !ok {
			known = plan(problem{terms: slices.Clone(s.terms), args: slices.Clone(s.args)}, new(g.r.Settings), g.unfused)
			s.cache.Add(s.hash, known)
			return known
		}
		if slices.Equal(known.terms, s.terms) && slices.Equal(known.args, s.args) {
			return known
		}
	}
}
