package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/sparse"
)

// pairProducts makes one step of E %*% V and t(E) %*% U, where both would compute the same E and neither needs the other.
func pairProducts(g *Graph) {
	for _, turned := range g.pending {
		if o, ok := turned.op.(sparse.TimesDense); !ok || !o.Turned || g.unfused {
			continue
		}
		if at := slices.IndexFunc(g.pending, func(n *Node) bool { return pairsWith(g, n, turned) }); at >= 0 {
			n, second := g.pending[at], further{shape: turned.Shape(), number: 1, single: true}
			n.op = sparse.TimesBoth(n.op.(sparse.TimesDense))
			n.args = slices.Insert(slices.Clone(n.args), len(n.args)-1, g.Retain(turned.args[len(turned.args)-1]))
			n.traits = g.TraitsOf(n.op, n.args)
			dropArgs(g, turned)
			turned.op, turned.traits, turned.args = second, second.Traits(nil), append(turned.inline[:0], g.Retain(n))
		}
	}
}

func pairsWith(g *Graph, n, turned *Node) bool {
	o, ok := n.op.(sparse.TimesDense)
	if !ok || o.Turned || turned.cells != g.r.TypeOf(turned.Shape()) || !o.Formula.Equal(turned.op.(sparse.TimesDense).Formula) {
		return false
	}
	x, read := n.args[len(n.args)-1], turned.args[:len(turned.args)-1]
	return len(n.args) > len(read) && slices.Equal(n.args[:len(read)], read) && sparse.HeldWhole(&g.r.Settings, x.Shape(), x.cells.Size(), true) &&
		!needs(n, turned, map[*Node]bool{}) && !needs(turned, n, map[*Node]bool{})
}

// needs reports that n is made of another node. It passes over those that it has seen.
func needs(n, other *Node, seen map[*Node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	return n == other || slices.ContainsFunc(n.args, func(arg *Node) bool { return needs(arg, other, seen) })
}
