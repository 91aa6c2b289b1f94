package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
)

// The S + 1 in log(S + 1) fills the zeros, and the logarithm clears them again. So a cellwise node that
// has to be dense is only marked, and each function of it is tried on the zeros of the whole chain.
//
// A chain ends at a variable. Whether that has been stored depends on the budget, and a format must not.

const (
	// mostLinks and mostPatterns keep a chain within what a sampler computes at the entries alone.
	mostLinks    = 12
	mostPatterns = 4
)

func (n *Node) sparseOrFilling() bool { return n.filling || n.Sparse() }

// mapFromSparse completes the cellwise node n, of which some arguments are sparse or filling.
func (g *Graph) mapFromSparse(n *Node, args []*Node) *Node {
	direct := slices.ContainsFunc(args, (*Node).Sparse)
	if slices.ContainsFunc(args, func(arg *Node) bool { return arg.filling }) && (n.fn != cell.Mul || !direct) {
		c := &zeroChain{g: g, rows: n.rows, cols: n.cols}
		if atZero, ok := c.apply(n.fn, args); ok && atZero == 0 && len(c.patterns) > 0 {
			return g.chosen(g.mapEntries(n.fn, false, c.patterns, args))
		} else if ok {
			n.filling = true
			return g.add(n, args...)
		}
	}
	if direct {
		if result := g.mapSparse(n.fn, n.rows, n.cols, args); result != nil {
			return result
		}
		n.filling = n.cells() > 1
	}
	return g.add(n, args...)
}

// zeroChain finds the value of an expression of sparse matrices and scalars where all those matrices are 0.
type zeroChain struct {
	g          *Graph
	rows, cols int64
	patterns   []*Node
	links      int
}

func (c *zeroChain) apply(f *cell.Func, args []*Node) (_ float64, ok bool) {
	if c.links++; c.links > mostLinks {
		return 0, false
	}
	args = slices.Clone(args)
	for _, arg := range args {
		c.g.Keep(arg) // reading a scalar may store the node that they belong to
	}
	var values [3]float64
	for i, arg := range args {
		if values[i], ok = c.atZero(arg); !ok {
			return 0, false
		}
	}
	return f.Apply(values[0], values[1], values[2]), true
}

func (c *zeroChain) atZero(n *Node) (_ float64, ok bool) {
	switch {
	case n.kind == constant:
		return n.value, true
	case n.cells() == 1 && !n.Sparse() && !c.g.Dry():
		return c.g.valueNow(n), true
	case n.rows != c.rows || n.cols != c.cols:
		return 0, false
	case n.Sparse():
		if !slices.ContainsFunc(c.patterns, n.sameEntries) {
			c.patterns = append(c.patterns, c.g.same(n))
		}
		return 0, len(c.patterns) <= mostPatterns
	case n.name != "":
		return 0, false
	case n.op == densification{}:
		return c.atZero(n.args[0])
	case n.filling:
		return c.apply(n.fn, n.args)
	}
	return 0, false
}
