package flow

import (
	"fmt"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Whether a loop's invariant is cached or is computed once more decides what is fused, and so how results round.
// That is why a checkpoint has the history too.

// HistoryImage is the [history] of an image's nodes.
type HistoryImage struct {
	Serial   uint64
	Cached   []int
	Lineages []LineageImage
	// Of has the lineage of each node, from 1, or 0.
	Of []int
}

// LineageImage is a [lineage] that the present epoch can still find.
type LineageImage struct {
	Serial           uint64
	Args             [3]uint64
	Constants, Turns uint8
	Operator         string
	Node             int
	Computed         bool
	Derived          []int
}

// spelling stands in a restored recipe for the operator that is spelt so.
type spelling struct {
	op.Operator
	text string
}

func spell(o op.Operator) string {
	switch o := o.(type) {
	case spelling:
		return o.text
	case pass.Map:
		return o.Func.Name
	default:
		return fmt.Sprintf("%T %v", o, o)
	}
}

// is reports that a recipe is the given one, and then has it in its own form.
func (r *recipe) is(other *recipe) bool {
	if r.args != other.args {
		return false
	}
	if saved, restored := r.op.(spelling); restored && saved.text == spell(other.op) {
		r.op = other.op
	}
	return *r == *other
}

// AddCached adds the nodes that only the history keeps.
func (s *Snapshot) AddCached() {
	for _, n := range s.g.history.cached {
		s.image.History.Cached = append(s.image.History.Cached, s.Add(n))
	}
}

func (s *Snapshot) history() HistoryImage {
	h, image, places := &s.g.history, s.image.History, map[*lineage]int{nil: 0}
	var add func(l *lineage) int
	add = func(l *lineage) int {
		if place, known := places[l]; known {
			return place
		}
		saved := LineageImage{Serial: l.serial, Args: l.recipe.args, Constants: l.recipe.constants, Turns: l.recipe.turns, Operator: spell(l.recipe.op), Computed: l.computed}
		if l.node != nil && l.node.life == l.life {
			saved.Node = s.places[l.node]
		}
		for _, d := range l.derived {
			if d.epoch == h.epoch {
				saved.Derived = append(saved.Derived, add(d))
			}
		}
		image.Lineages = append(image.Lineages, saved)
		places[l] = len(image.Lineages)
		return places[l]
	}
	for _, n := range s.Nodes {
		image.Of = append(image.Of, add(n.lineage))
	}
	image.Serial = h.serial
	return image
}

// Recall returns a function that gives restored nodes their history, in place of all that the graph has learnt until then.
func Recall(g *Graph, image *HistoryImage, nodes []*Node) (install func()) {
	h := &g.history
	h.serial = max(h.serial, image.Serial)
	for _, n := range nodes {
		g.Retain(n)
	}
	return func() {
		h.forget(g)
		lineages := make([]*lineage, len(image.Lineages))
		for i, saved := range image.Lineages {
			l := &lineage{serial: saved.Serial, epoch: h.epoch, computed: saved.Computed}
			l.recipe = recipe{args: saved.Args, constants: saved.Constants, turns: saved.Turns, op: spelling{text: saved.Operator}}
			if lineages[i] = l; saved.Node > 0 {
				l.node, l.life = nodes[saved.Node-1], nodes[saved.Node-1].life
			}
			for _, place := range saved.Derived {
				lineages[place-1].refs++
				l.derived = append(l.derived, lineages[place-1])
			}
		}
		for i, n := range nodes {
			if h.release(n.lineage); image.Of[i] == 0 {
				n.lineage = nil
			} else {
				n.lineage = lineages[image.Of[i]-1]
				n.lineage.refs++
			}
		}
		for _, place := range image.Cached {
			n := g.Retain(nodes[place-1])
			h.cached, h.cachedBytes = append(h.cached, n), h.cachedBytes+n.Cells()*kernel.CellSize
		}
		for _, n := range nodes {
			g.Release(n)
		}
	}
}
