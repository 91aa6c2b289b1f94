package flow

import (
	"cmp"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
)

const (
	// mostPending is how many nodes may wait before Tidy computes them.
	mostPending = 512
	// cheapWeight is the size of the largest scalar expression that each of its users computes for itself.
	cheapWeight = 8
	// shortVector is the longest vector that one block of threads takes sooner than another launch could start.
	shortVector = 2048
)

// schedule is what one round of computing knows about a pending node.
type schedule struct {
	live bool // a variable or the caller needs it, now or later
	due  bool // it is computed in this round
	keep bool // it must be stored, whatever pass its users are in
	// riders counts the due users that could take its rows within a pass, and aboard those in its own.
	riders, aboard       int32
	level, latest, order int32

	placement
}

// Flush computes and stores the nodes that variables hold, or the parts of those that are growing.
func (g *Graph) Flush() error {
	defer g.memory.forgetUniform()
	return g.compute(math.MaxInt64)
}

// Tidy flushes if very many nodes are pending.
func (g *Graph) Tidy() error {
	if len(g.pending) < mostPending {
		return nil
	}
	if g.pending = slices.DeleteFunc(g.pending, done); len(g.pending) < mostPending/2 {
		return nil
	}
	return g.compute(math.MaxInt64)
}

// force stores the targets. Small held nodes come along, since they may share a pass with
// them. Large ones wait: their variables may die before anything needs them whole.
func (g *Graph) force(targets ...*Node) error { return g.compute(g.tileCells, targets...) }

func done(n *Node) bool { return !n.pending() }

// compute stores the targets, and the held nodes of at most the given number of cells.
func (g *Graph) compute(cells int64, targets ...*Node) error {
	if g.pending = slices.DeleteFunc(g.pending, done); len(g.pending) == 0 && len(targets) == 0 {
		return nil
	}
	due := g.findDue(cells, targets)
	g.assignLevels(due)
	for len(due) > 0 {
		n := g.groupSize(due)
		merged := g.sideways(due, n)
		if err := g.runGroup(due[:merged], merged > n); err != nil {
			return err
		}
		due = due[merged:]
	}
	return nil
}

// groupSize returns how many of the first nodes share a pass.
func (g *Graph) groupSize(due []*Node) int {
	n := 1
	for n < len(due) && !g.cfg.Unfused && g.sharePass(due[0], due[n]) {
		n++
	}
	return n
}

// sideways returns how many of the first nodes run as one kernel, given that n share a pass. Passes over
// short vectors of one length can: taken as a row, a vector's sum is at hand for the very next instruction.
func (g *Graph) sideways(due []*Node, n int) int {
	length := int64(1)
	short := func(group []*Node) bool {
		for _, n := range group {
			rows, cols := n.domain()
			cells := rows * cols
			if !n.inPipeline() || min(rows, cols) > 1 || cells > min(shortVector, g.tileCells) || cells != length && min(cells, length) > 1 {
				return false
			}
			length = max(length, cells)
		}
		return !g.cfg.Unfused
	}
	if n == len(due) || !short(due[:n]) {
		return n
	}
	for n < len(due) {
		next := n + g.groupSize(due[n:])
		if !short(due[n:next]) {
			break
		}
		n = next
	}
	return n
}

// findDue returns the nodes to compute, arguments first.
func (g *Graph) findDue(cells int64, targets []*Node) []*Node {
	for _, n := range g.pending {
		n.schedule = schedule{}
	}
	var constants []*Node
	due := make([]*Node, 0, len(g.pending))
	need := func(n *Node, now, riding bool) {
		if n.kind == constant { // never listed as pending, since few are ever stored
			if now && !slices.Contains(constants, n) {
				n.schedule = schedule{live: true, due: true, keep: true}
				constants = append(constants, n)
			}
			return
		}
		n.live, n.due = true, n.due || now
		if now && riding {
			n.riders++
		} else {
			n.keep = true
		}
	}
	for _, n := range targets {
		n.eachSource(func(source *Node) { need(source, true, false) })
	}
	for _, n := range slices.Backward(g.pending) {
		if n.holds > 0 {
			if held, _ := n.untransposed(); held.growing() {
				g.eachInput(held, func(part *Node, _ bool) { need(part, n.cells() <= cells, false) })
			} else if held.pending() {
				need(held, n.cells() <= cells, false)
			}
		}
		if n.live {
			g.eachInput(n, func(in *Node, riding bool) { need(in, n.due, riding) })
		}
		if n.due {
			due = append(due, n)
		}
	}
	due = append(due, constants...)
	slices.Reverse(due)
	return due
}

// eachSource visits the node, if any, that must be stored before n can be read from tiles.
func (n *Node) eachSource(visit func(*Node)) {
	if n.turned() {
		n = n.args[0]
	}
	if n.pending() {
		visit(n)
	}
}

// cheap reports a node that a row pipeline computes on the spot, wherever it is used.
func (n *Node) cheap() bool {
	switch n.kind {
	case constant, filled, rowNumbers, colNumbers:
		return true
	case mapped:
		return n.cells() == 1 && n.weight <= cheapWeight
	default:
		return false
	}
}

// inPipeline reports a node that a row pipeline computes.
func (n *Node) inPipeline() bool { return n.kind >= constant && n.kind <= reduced }

// inPass reports a node that a pass computes.
func (n *Node) inPass() bool { return n.kind >= constant && n.kind <= crossed }

// eachInput visits the pending nodes that n is computed from, looking through cheap ones.
// An input is riding if n can take it row by row, in the same pass.
func (g *Graph) eachInput(n *Node, visit func(in *Node, riding bool)) {
	for i, arg := range n.args {
		switch {
		case n.inPipeline() && arg.cheap():
			arg.eachLeaf(visit)
		case n.inPass() && (n.kind != applied || i == 0) && g.givesRows(arg) && g.walkOf(arg) == g.walkOf(n):
			visit(arg, true)
		default:
			arg.eachSource(func(source *Node) { visit(source, false) })
		}
	}
}

func (n *Node) eachLeaf(visit func(in *Node, riding bool)) {
	for _, arg := range n.args {
		if arg.cheap() {
			arg.eachLeaf(visit)
		} else if arg.pending() {
			visit(arg, false)
		}
	}
}

// givesRows reports a pending node whose rows are complete as soon as a pass has been over them.
func (g *Graph) givesRows(n *Node) bool {
	if n.kind == reduced {
		return n.over == EachRow && n.args[0].cols <= min(g.tileCells, kernel.MaxRowWidth)
	}
	return n.inPass() && n.kind != crossed && n.kind != constant
}

// walk is what a pass goes over: its rows, and the width of those rows if they are cut into several tiles.
type walk struct{ rows, cutWidth int64 }

// domain returns the shape that a node of a pass walks.
func (n *Node) domain() (rows, cols int64) {
	if n.kind == reduced || n.kind == crossed {
		return n.args[0].rows, n.args[0].cols
	}
	return n.rows, n.cols
}

func (g *Graph) walkOf(n *Node) walk {
	rows, cols := n.domain()
	if cols <= g.tileCells {
		cols = 0
	}
	return walk{rows, cols}
}

// assignLevels sorts the nodes so that those of one pass are neighbours, and every pass follows those that it needs.
// Aggregates run as early as they can. What gives rows runs as late as it can: with its users, where it need not be stored.
func (g *Graph) assignLevels(due []*Node) {
	gap := func(riding bool) int32 {
		if riding {
			return 0
		}
		return 1
	}
	for i, n := range due {
		n.order, n.latest = int32(i), math.MaxInt32
		g.eachInput(n, func(in *Node, riding bool) { n.level = max(n.level, in.level+gap(riding)) })
	}
	for _, n := range slices.Backward(due) {
		if n.latest != math.MaxInt32 && g.givesRows(n) {
			n.level = n.latest
		}
		g.eachInput(n, func(in *Node, riding bool) { in.latest = min(in.latest, n.level-gap(riding)) })
	}
	slices.SortFunc(due, func(a, b *Node) int {
		if a.level != b.level {
			return cmp.Compare(a.level, b.level)
		}
		// Operators that stand alone come last, since one may change in place what a pass was the last to read.
		x, y := g.sortKey(a), g.sortKey(b)
		return cmp.Or(cmp.Compare(x.rows, y.rows), cmp.Compare(x.cutWidth, y.cutWidth), cmp.Compare(a.order, b.order))
	})
}

func (g *Graph) sortKey(n *Node) walk {
	if n.inPass() {
		return g.walkOf(n)
	}
	return walk{rows: math.MaxInt64}
}

func (g *Graph) sharePass(a, b *Node) bool {
	return a.inPass() && b.inPass() && a.level == b.level && g.walkOf(a) == g.walkOf(b)
}

// runGroup computes one operator, or nodes that may share a pass. A pass that is too large is halved.
func (g *Graph) runGroup(nodes []*Node, sideways bool) error {
	// A cheap node can die before its turn, once its users have computed it for themselves.
	if nodes = slices.DeleteFunc(nodes, done); len(nodes) == 0 {
		return nil
	}
	if !nodes[0].inPass() {
		g.describe(nodes)
		return g.runOperator(nodes[0])
	}
	if p := g.planPass(nodes, sideways); len(nodes) == 1 || p.fits() {
		g.describe(nodes)
		for _, n := range nodes {
			n.placement = placement{} // or each iteration of a loop would keep the one before it alive
		}
		return p.run()
	}
	if err := g.runGroup(nodes[:len(nodes)/2], sideways); err != nil {
		return err
	}
	return g.runGroup(nodes[len(nodes)/2:], sideways)
}

func (g *Graph) runOperator(n *Node) error {
	op := n.op
	return g.operate(op.name(), n, func() error {
		args := make([]view, 0, len(n.args)+1)
		open, either := g.open, takesSingle(op)
		if either {
			open = g.openEither
		}
		for _, arg := range n.args {
			args = append(args, open(arg))
		}
		out := g.newView(n.name, n.rows, n.cols)
		g.setSingle(out.matrix, either && g.narrows(n.rows, n.cols))
		if g.settle(n, out.matrix); g.failure != nil {
			return g.failure
		}
		if err := op.run(g, out, args); err != nil {
			return err
		}
		if err := g.drain(); err != nil {
			return err
		}
		for _, v := range append(args, out) {
			g.release(v.matrix)
		}
		return nil
	})
}
