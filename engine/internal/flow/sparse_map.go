package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// mostLinks and mostPatterns keep a chain of functions within what the entries template can hold.
const mostLinks, mostPatterns = 12, 4

// mapWithSparse applies f to arguments of which some are sparse, or fill the zeros of sparse ones.
//
// The S + 1 in log(S + 1) fills the zeros, and the logarithm clears them again. So a node that has to be dense
// remembers its value at the zeros, and each function of it is tried on that.
func mapWithSparse(g *Graph, f *cell.Func, args []*Node) *Node {
	s, direct := g.TraitsOf(pass.Map{Func: f}, args).Shape, slices.ContainsFunc(args, (*Node).Sparse)
	var c *chain
	if s.Cells() > 0 && (f != cell.Mul || !direct) {
		c = chainOf(g, f, s, args)
	}
	switch {
	case c != nil && c.atZero == 0 && c.links > 1:
		return ByDensity(g, mapEntries(g, f, false, c.patterns, args))
	case s.Cells() > 0 && direct && (c == nil || c.atZero == 0):
		if n := mapDirect(g, f, s, slices.Clone(args), c != nil); n != nil {
			return n
		}
	}
	for i, arg := range args {
		if arg.formula != nil && slices.ContainsFunc(args, func(other *Node) bool { return !other.sparse && other.Shape() == arg.Shape() }) {
			args[i] = g.Keep(arg.formula)
		}
	}
	n := cellwise(g, f, args)
	if n.Sole() && n.Pending() && n.Cells() > 1 && !n.fillsZeros {
		if n.fillsZeros, n.chain, g.filled = true, c, append(g.filled, n); c != nil {
			for _, pattern := range c.patterns {
				g.Retain(pattern)
			}
		}
	}
	return n
}

// chain is what is known of an expression of sparse matrices and scalars: its value where all those patterns are 0.
// It lasts until the next flush, stored or not. Whether a node has been stored before that depends on the budget, and a format must not.
type chain struct {
	atZero   float64
	patterns []*Node
	links    int
}

// chainOf returns nil unless each argument is a scalar, or has the given shape and is sparse or a chain.
func chainOf(g *Graph, f *cell.Func, s tile.Shape, args []*Node) *chain {
	c, values := &chain{links: 1}, [3]float64{}
	for i, arg := range args {
		own := []*Node{arg}
		switch {
		case arg.Cells() == 1 && !arg.sparse:
			continue
		case arg.Shape() != s || !arg.sparse && arg.chain == nil:
			return nil
		case !arg.sparse:
			if own, values[i] = arg.chain.patterns, arg.chain.atZero; slices.Index(args, arg) == i {
				c.links += arg.chain.links
			}
		}
		for _, pattern := range own {
			if !slices.ContainsFunc(c.patterns, func(p *Node) bool { return sameEntries(g, p, pattern) }) {
				c.patterns = append(c.patterns, pattern)
			}
		}
	}
	if c.links > mostLinks || len(c.patterns) > mostPatterns {
		return nil
	}
	for i, arg := range args {
		if arg.Cells() == 1 && !arg.sparse {
			if values[i] = 1; arg.known || !g.r.Assume(positiveOperands) {
				values[i] = ValueOf(g, arg)
			}
		}
	}
	c.atZero = f.Apply(values[0], values[1], values[2])
	return c
}

const positiveOperands = "dense operands of sparse matrices are positive"

func endChain(g *Graph, n *Node) {
	if c := n.chain; c != nil {
		n.chain = nil
		for _, pattern := range c.patterns {
			g.Release(pattern)
		}
	}
}

// mapDirect applies f to arguments of which some are sparse, if it keeps their zeros. That may be sure already.
func mapDirect(g *Graph, f *cell.Func, s tile.Shape, args []*Node, sure bool) *Node {
	var patterns []*Node
	turn := true
	for i, arg := range args {
		switch {
		case arg.uniform:
			args[i] = g.Const(arg.value)
		case arg.Is(op.Repeated) && f != cell.Add && f != cell.Sub: // those are dense once it is stored
			args[i] = g.Keep(arg.args[0])
		case arg.Shape() != s:
			args[i] = Dense(g, arg)
		case !arg.sparse:
			turn = false
		case !slices.ContainsFunc(patterns, func(p *Node) bool { return sameEntries(g, p, arg) }):
			patterns, turn = append(patterns, arg), turn && flipped(g, arg)
		}
	}
	if len(patterns) == 0 || f != cell.Mul && !sure && !keepsZeros(g, f, s, args) {
		return nil
	}
	for i, arg := range args {
		args[i] = TransposeIf(g, turn, arg)
	}
	for i, pattern := range patterns {
		if turn {
			patterns[i] = flip(g, pattern)
		}
	}
	return ByDensity(g, TransposeIf(g, turn, mapEntries(g, f, f == cell.Mul, patterns, args)))
}

// keepsZeros reports whether f gives 0 wherever the sparse arguments are 0, going by the values of the others.
func keepsZeros(g *Graph, f *cell.Func, s tile.Shape, args []*Node) bool {
	atZero := slices.Clone(args)
	for i, arg := range args {
		switch {
		case arg.sparse:
			atZero[i] = g.Const(0)
		case (f == cell.Add || f == cell.Sub) && arg.Cells() == s.Cells():
			return false // not worth a pass to find out
		case !arg.known && g.r.Assume(positiveOperands):
			atZero[i] = g.Const(1)
		}
	}
	if slices.ContainsFunc(atZero, func(arg *Node) bool { return arg.Pending() && arg.Shape() == s }) && rules(g).Large(s) && surelyZero(g, f, atZero) {
		return true
	}
	return ValueOf(g, g.Reduce(kernel.Max, op.All, g.Map(cell.NotEqual, g.Map(f, atZero...), g.Const(0)))) == 0
}

// kept returns nodes as temporaries. A node's arguments need that, since reading a scalar may store the node.
func kept(g *Graph, args []*Node) []*Node {
	args = slices.Clone(args)
	for _, arg := range args {
		g.Keep(arg)
	}
	return args
}

// mapEntries returns a sparse node with the values of f where any of the patterns has an entry, or if it clears, where all have one.
func mapEntries(g *Graph, f *cell.Func, clears bool, patterns, args []*Node) *Node {
	p := postponed{kind: entrywise, f: f, clears: clears, Shape: patterns[0].Shape(), most: mostEntries(g, patterns[0])}
	for _, other := range patterns[1:] {
		if most := mostEntries(g, other); clears {
			p.most = min(p.most, most)
		} else {
			p.most += min(most, p.Cells()-p.most)
		}
	}
	if g.r.Single {
		p.cells, p.wholes = entriesType(g, f, p.Shape, args)
	}
	return postpone(g, p, slices.Concat(args, patterns)...)
}
