package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

// mostMirrored bounds the instructions of a [dense.Mirrored].
const mostMirrored = 64

// mirrorSquares makes one operator of each cellwise expression that reads a square both ways, or of its aggregate,
// if the square is too large to stay beside its transpose.
func mirrorSquares(g *Graph) {
	suits := func(n *Node) bool {
		return n.Rows() == n.Cols() && !n.fillsZeros && n.chain == nil && dense.Mirrors(&g.r.Settings, n.Rows(), n.cells.Size())
	}
	for _, turned := range g.pending {
		if g.unfused || !turned.Is(op.Transposed) || !suits(turned) {
			continue
		}
		for _, n := range slices.Backward(g.pending) { // the largest expression first
			if (n.Is(op.Cellwise) && suits(n) || foldsAll(n) && suits(n.args[0])) && turned.Pending() && !mirror(g, n, nil) {
				mirror(g, n, turned.args[0])
			}
		}
	}
}

func foldsAll(n *Node) bool { return n.Is(op.Reduced) && n.traits.Axis == op.All && len(n.args) == 1 }

// mirroring compiles an expression of one square, its transpose, vectors and scalars.
type mirroring struct {
	dense.Mirrored
	root, square *Node
	small        []*Node
	known        map[reading]kernel.Value
	// ways says whether the square is read as it is, and turned.
	ways  [2]bool
	unfit bool
}

type reading struct {
	node   *Node
	turned bool
}

// mirror replaces the operator of root if it can. Without a square, it takes what the expression is made of in the end.
func mirror(g *Graph, root, square *Node) bool {
	m := &mirroring{root: root, square: square, known: map[reading]kernel.Value{}}
	if m.Folds, m.Reduction = foldsAll(root), root.traits.Reduction; m.Folds {
		m.FoldsSingle = computesSingle(root)
		m.Result = m.narrowed(m.valueOf(root.args[0], false), m.FoldsSingle)
	} else {
		m.Result = m.valueOf(root, false)
	}
	if m.unfit || m.ways != [2]bool{true, true} || !dense.MirrorsWith(&g.r.Settings, shapesOf(g, m.small)) {
		return false
	}
	args := append([]*Node{m.square}, m.small...)
	for _, arg := range args {
		g.Retain(arg)
	}
	dropArgs(g, root)
	root.op, root.args, root.traits, root.lazy = &m.Mirrored, args, g.TraitsOf(&m.Mirrored, args), false
	return true
}

func (m *mirroring) valueOf(n *Node, turned bool) kernel.Value {
	if v, ok := m.known[reading{n, turned}]; ok || m.unfit {
		return v
	}
	var in kernel.Instr
	switch inner := n != m.square && (n == m.root || !n.Held() || n.lazy); {
	case n.Is(op.Transposed):
		return m.valueOf(n.args[0], !turned)
	case n.Is(op.Repeated):
		return m.valueOf(n.args[0], turned)
	case n.Shape().Vector():
		m.unfit = n.cells != matrix.Float64
		in = m.LoadSmall(n.Shape().Whole().FlippedIf(turned).Shape)
		m.small = append(m.small, n)
	case n.Is(op.Cellwise) && inner:
		in = kernel.Instr{Op: kernel.OpMap, Func: n.traits.Func, Single: computesSingle(n)}
		for i, arg := range n.args {
			if in.Args[i] = m.narrowed(m.valueOf(arg, turned), in.Single); m.unfit {
				return 0
			}
			in.Span |= m.Instrs[in.Args[i]].Span
		}
	case m.square != nil && m.square != n || n.sparse:
		m.unfit = true
	default:
		in, m.square = m.LoadSquare(turned, n.cells == matrix.Float32), n
		m.ways[in.Index] = true
	}
	m.known[reading{n, turned}] = m.append(in)
	return m.known[reading{n, turned}]
}

func (m *mirroring) append(in kernel.Instr) kernel.Value {
	m.Instrs, m.unfit = append(m.Instrs, in), m.unfit || len(m.Instrs) >= mostMirrored
	return kernel.Value(len(m.Instrs) - 1)
}

// narrowed returns v, rounded to float32 if single is set.
func (m *mirroring) narrowed(v kernel.Value, single bool) kernel.Value {
	if m.unfit || !single || m.Instrs[v].Single {
		return v
	}
	return m.append(kernel.Instr{Op: kernel.OpMap, Func: cell.Single, Single: true, Span: m.Instrs[v].Span, Args: [3]kernel.Value{v}})
}
