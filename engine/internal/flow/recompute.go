package flow

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/internal/kernel"
)

const (
	// mostRecomputed is how many operators on each cell cost no more than reading a stored cell does.
	mostRecomputed = 4
	// mostPacked is how often products may take a value through workspace before it is better stored, if there is room.
	mostPacked = 4
	// leastLazyCols is the narrowest range whose rows can be read at the memory's speed.
	leastLazyCols = 32
)

// recomputedFrom returns the one matrix that a large pending node is a cheap function of, or nil if there is none.
// That matrix is stored, or will be anyway, or is read in place. So to read it costs what it would to read the node.
func recomputedFrom(g *Graph, n *Node) *Node {
	if !n.Is(op.Cellwise) || !rules(g).Large(n.Shape()) {
		return nil
	}
	var source *Node
	var seen []*Node
	var cheap func(v *Node) bool
	cheap = func(v *Node) bool {
		switch {
		case v.Cells() != n.Cells() || v.cheap() || slices.Contains(seen, v):
			return true
		case v != n && (!v.Pending() || v.Held() && !v.lazy || v.Is(op.Range) && windowOf(g, v) != pass.Copied):
			source = cmp.Or(source, v)
			return source == v
		}
		seen = append(seen, v)
		return v.Is(op.Cellwise) && v.traits.Func.Cheap() && len(seen) <= mostRecomputed && !slices.ContainsFunc(v.args, func(arg *Node) bool { return !cheap(arg) })
	}
	if !cheap(n) {
		return nil
	}
	return source
}

// lazy reports a pending node that is not stored even if a variable holds it. What it is made of is stored instead.
func lazy(g *Graph, n *Node) bool {
	switch {
	case n.Is(op.Transposed) || n.growing() || g.unstored[n]:
		return true
	case !rules(g).Large(n.Shape()) || g.unfused:
		return false
	case n.Is(op.Joined):
		return inParts(g, n)
	case n.packed > mostPacked && g.r.HasRoom(n.Cells()*kernel.CellSize):
		return false
	case n.Is(op.Range):
		return windowOf(g, n) != pass.Copied && n.Cols() >= min(leastLazyCols, n.args[0].Cols()-n.args[0].Cols()/4)
	}
	return shared(g, recomputedFrom(g, n))
}

// shared reports a large node, which may be nil, whose cells take no memory that a variable does not hold anyway.
func shared(g *Graph, n *Node) bool {
	return n != nil && (n.Held() || n.Pending() && n.lazy && !n.Is(op.Transposed)) && rules(g).Large(n.Shape())
}

// countReaders returns, for each cheap function of a stored matrix, the passes that read it, or a negative number if it has to be stored after all.
func countReaders(g *Graph, targets []*Node) (readers map[*Node]int) {
	for _, n := range g.pending {
		if n.lazy = lazy(g, n); !g.unfused && (n.lazy || !n.Held()) && !slices.Contains(targets, n) && recomputedFrom(g, n) != nil {
			if readers == nil {
				readers = map[*Node]int{}
			}
			readers[n] = int(n.holds)
		}
		for i, arg := range n.args {
			if n.traits.Access.Multiplies() && arg.Is(op.Range) && windowOf(g, arg) == pass.Strided {
				arg.packed++
			}
			if count, ok := readers[arg]; ok && count >= 0 && !slices.Contains(n.args[:i], arg) {
				if readers[arg]++; !n.lazy && !takesRows(n, i) {
					readers[arg] = -1
				}
			}
		}
	}
	return readers
}

// recompute gives each pass that reads a cheap function of a stored matrix a copy of that function, so that none has to store it.
func recompute(g *Graph, targets []*Node) {
	readers := countReaders(g, targets)
	var hasOthers func(n *Node) bool
	hasOthers = func(n *Node) bool { return readers[n] > 1 || readers[n] > 0 && slices.ContainsFunc(n.args, hasOthers) }
	for at := len(g.pending) - 1; at >= 0 && readers != nil; at-- {
		n := g.pending[at]
		for i, arg := range n.args {
			if readers[n] <= 0 && takesRows(n, i) && hasOthers(arg) {
				if n.traits.Access.Multiplies() {
					arg.packed++
				}
				replaceArg(g, n, arg, duplicate(g, arg, readers))
			}
		}
	}
}

// takesRows reports that a pass can take an argument of n row by row.
func takesRows(n *Node, arg int) bool {
	return n.traits.Access.InPass() && (arg == 0 || !n.Is(op.RowProduct))
}

// duplicate returns a new node, with no reference yet, that computes n from the same stored matrices.
func duplicate(g *Graph, n *Node, readers map[*Node]int) *Node {
	twin := &Node{op: n.op, traits: n.traits, cells: n.cells, wholes: n.wholes, site: n.site, name: n.name}
	twin.args = append(twin.inline[:0], n.args...)
	for _, arg := range twin.args {
		arg.refs++
	}
	for _, arg := range twin.args {
		if readers[arg] > 0 {
			replaceArg(g, twin, arg, duplicate(g, arg, readers))
		}
	}
	return twin
}

func replaceArg(g *Graph, n, old, twin *Node) {
	for i, arg := range n.args {
		if arg == old {
			n.args[i] = g.Retain(twin)
			g.Release(old)
		}
	}
}

// rebuilt returns a cheap function of a matrix, with each of the matrices and vectors that it reads changed in the same way.
func rebuilt(g *Graph, n, source *Node, change func(*Node) *Node) *Node {
	args := kept(g, n.args)
	for i, arg := range args {
		switch {
		case arg.Cells() == 1:
		case arg != source && arg.Is(op.Cellwise) && arg.Cells() == n.Cells():
			args[i] = rebuilt(g, arg, source, change)
		default:
			args[i] = change(arg)
		}
	}
	return cellwise(g, n.traits.Func, args)
}
