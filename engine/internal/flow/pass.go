package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// mostInstrs keeps a generated kernel quick to compile and within a thread's registers.
const mostInstrs = 96

// placement is where a node stands in the pass that is being planned.
type placement struct {
	pass  *pass
	stage int
	// result is the node's value in its stage's program, and home the operand that holds it for others.
	result kernel.Value
	home   *operand
}

// role is what a pass does with an operand.
type role uint8

const (
	input     role = iota
	output         // written row by row
	total          // accumulated over the steps
	temporary      // handed from stage to stage, and never whole
)

// operand is a matrix that a pass reads or writes.
type operand struct {
	view // its matrix is nil until the pass runs
	role role
	node *Node
	// aligned says that it has a row for each of the pass's. Otherwise every step sees it from its first row.
	aligned bool
	carry   *operand // of a total that is a sum
	// isSingle says that its cells are float32, and widened is then the temporary, if any, that has them as float64.
	isSingle bool
	widened  *operand
	index    int // in the pass
	// dying says that the pass is its last user, and freed counts the tiles that it has freed.
	dying bool
	freed int
}

// pass computes nodes that walk the same rows, reading each operand once.
type pass struct {
	g *Graph
	walk
	// lead is the node with the most work, under whose line the pass is recorded.
	lead        *Node
	stages      []*stage
	operands    []*operand
	segmentRows int64
	// sideways says that the pass takes each of its vectors as its one row. See [Graph.sideways].
	sideways bool

	room passRoom
}

// planPass lays out a pass. It changes nothing that another attempt would notice.
func (g *Graph) planPass(nodes []*Node, sideways bool) *pass {
	p := g.newPass()
	p.walk, p.lead, p.sideways = g.walkOf(nodes[0]), nodes[0], sideways
	if sideways {
		p.walk = walk{rows: 1}
	}
	p.segmentRows = g.tileCells
	for _, n := range nodes {
		n.placement, n.aboard = placement{pass: p}, 0
		g.eachInput(n, func(in *Node, riding bool) {
			if riding && in.pass == p {
				in.aboard++
			}
		})
	}
	var widest int64
	for _, n := range nodes {
		_, width := p.shape(n.domain())
		if width > widest {
			widest, p.lead = width, n
		}
		p.segmentRows = min(p.segmentRows, g.gridOf(p.rows, width).tileRows)
		if n.inPipeline() {
			p.addToPipeline(n, width)
		} else {
			p.addProduct(n)
		}
	}
	for _, s := range p.stages {
		s.finish()
	}
	p.stages = slices.DeleteFunc(p.stages, (*stage).idle)
	if g.processor.Host && len(p.stages) > 1 && p.hasProduct() {
		for _, o := range p.operands {
			if o.aligned {
				p.segmentRows = min(p.segmentRows, max(floorPow2(cachedCells/o.cols), 256))
			}
		}
	}
	return p
}

func (p *pass) hasProduct() bool {
	return slices.ContainsFunc(p.stages, func(s *stage) bool { return s.product != 0 })
}

// shape returns how the pass sees a matrix.
func (p *pass) shape(rows, cols int64) (int64, int64) {
	if p.sideways {
		return 1, rows * cols
	}
	return rows, cols
}

// gives reports that later nodes of the pass can use n.
func (p *pass) gives(n *Node) bool { return p.sideways || p.g.givesRows(n) }

// stays reports that n must be stored: something outside the pass needs it.
func (p *pass) stays(n *Node) bool { return n.keep || n.aboard < n.riders || !p.g.givesRows(n) }

// computes reports that n's rows come from an earlier node of the pass.
func (p *pass) computes(n *Node) bool { return n.pass == p && n.pending() && p.gives(n) }

func (p *pass) addOperand(n *Node, r role, aligned bool) *operand {
	o := p.room.operands.take()
	o.grid, o.role, o.node, o.aligned, o.index = p.g.gridOf(p.shape(n.rows, n.cols)), r, n, aligned, len(p.operands)
	if aligned {
		p.segmentRows = min(p.segmentRows, o.tileRows)
	}
	p.operands = append(p.operands, o)
	return o
}

// operandOf returns the operand from which a stage reads n, which it does not compute itself.
func (p *pass) operandOf(n *Node, aligned bool) *operand {
	if p.computes(n) {
		if n.home == nil {
			p.house(n, temporary)
		}
		return n.home
	}
	for _, o := range p.operands {
		if o.role == input && o.aligned == aligned && o.node.rows == n.rows && o.node.storage() == n.storage() {
			return o
		}
	}
	o := p.addOperand(n, input, aligned)
	o.isSingle = aligned && n.storage().single
	return o
}

// fits reports whether every kernel is within its limits, and one segment's tiles within half the budget.
func (p *pass) fits() bool {
	for _, s := range p.stages {
		if len(s.operands) > kernel.MaxOperands || len(s.scalars) > kernel.MaxScalars ||
			len(s.results) > kernel.MaxResults || len(s.program.Instrs) > mostInstrs {
			return false
		}
	}
	return p.footprint(1) <= p.g.cfg.Budget/2
}
