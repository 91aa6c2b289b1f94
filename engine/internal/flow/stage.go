package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// stage is one kernel of a pass: a row pipeline, or a product.
type stage struct {
	width    int64
	program  kernel.Program
	scalars  []float64
	operands []*operand // a product's are A, B and C
	results  []*operand
	crossed  *operand    // the result of the program's Crossed
	values   []nodeValue // of nodes from outside the stage

	product kind // applied or crossed, or zero for a pipeline
	flipped bool

	// sealed is the finished program as kernels get it, which outlives the stage.
	sealed *kernel.Program
	room   stageRoom
}

type nodeValue struct {
	node  *Node
	value kernel.Value
}

// firstStage returns the first stage in which the values of nodes can be used.
func (p *pass) firstStage(nodes ...*Node) int {
	first := 0
	for _, n := range nodes {
		if p.computes(n) && !n.cheap() {
			first = max(first, n.stage)
		}
	}
	return first
}

// pipelineFor returns the last pipeline from first on that a node of the given width can join, or a new one.
func (p *pass) pipelineFor(first int, width int64) int {
	for i := len(p.stages) - 1; i >= first; i-- {
		s := p.stages[i]
		// Rows that are cut into chunks cannot carry values of one cell a row.
		joins := s.width == width || min(s.width, width) == 1 && max(s.width, width) <= kernel.MaxRowWidth
		if s.product == 0 && joins {
			s.width = max(s.width, width)
			return i
		}
	}
	s := p.newPipeline(width)
	p.stages = append(p.stages, s)
	return len(p.stages) - 1
}

func (p *pass) addToPipeline(n *Node, width int64) {
	n.stage = p.pipelineFor(p.firstStage(n.args...), width)
	s := p.stages[n.stage]
	if n.kind == reduced && !p.gives(n) {
		p.addAggregate(s, n)
		return
	}
	if n.result = p.emit(s, n); p.stays(n) {
		p.house(n, output)
	}
}

func (p *pass) addAggregate(s *stage, n *Node) {
	to := [...]kernel.Span{All: kernel.Uniform, EachRow: kernel.PerRow, EachCol: kernel.PerCol}[n.over]
	a := kernel.Aggregate{Reduction: n.reduction, From: p.spanOf(n.args[0]), To: to}
	for i, arg := range n.args {
		a.Args[i] = p.valueOf(s, arg)
	}
	n.home = p.addOperand(n, total, n.over == EachRow)
	s.program.Aggregates = append(s.program.Aggregates, a)
	s.results = append(s.results, n.home)
}

// house makes the pipeline that computes n write it to an operand.
func (p *pass) house(n *Node, r role) {
	n.home = p.addOperand(n, r, true)
	n.home.isSingle = r == output && n.inPipeline() && p.g.narrows(n.rows, n.cols)
	s := p.stages[n.stage]
	s.program.Stores = append(s.program.Stores, kernel.Store{Value: n.result, Span: p.spanOf(n), Operand: s.slot(n.home)})
}

// spanOf returns the places that n has a cell for, within the pass.
func (p *pass) spanOf(n *Node) kernel.Span {
	var s kernel.Span
	rows, cols := p.shape(n.rows, n.cols)
	if rows == p.rows {
		s |= kernel.PerRow
	}
	if cols > 1 {
		s |= kernel.PerCol
	}
	return s
}

// emit appends the instruction that computes n.
func (p *pass) emit(s *stage, n *Node) kernel.Value {
	in := kernel.Instr{Op: kernel.OpMap, Func: n.fn, Reduction: n.reduction}
	single := p.g.narrows(n.rows, n.cols)
	for i, arg := range n.args {
		if in.Args[i] = p.valueOf(s, arg); single {
			in.Args[i] = s.rounded(in.Args[i])
		}
		in.Span |= s.program.Instrs[in.Args[i]].Span
	}
	switch {
	case n.kind == filled:
		return in.Args[0]
	case single:
		return s.rounded(s.append(in))
	case n.kind == constant:
		in.Op, in.Index = kernel.OpScalar, uint8(len(s.scalars))
		s.scalars = append(s.scalars, n.value)
	case n.kind == colNumbers, n.kind == rowNumbers && p.sideways:
		in.Op, in.Span = kernel.OpColNumber, kernel.PerCol
	case n.kind == rowNumbers:
		in.Op, in.Span = kernel.OpRowNumber, kernel.PerRow
	case n.kind == reduced:
		in.Op, in.Span = kernel.OpRowReduce, kernel.PerRow
	}
	return s.append(in)
}

// valueOf returns n as a value of s, and loads or computes it if s does not have it yet.
func (p *pass) valueOf(s *stage, n *Node) kernel.Value {
	if p.sideways && n.turned() && p.computes(n.args[0]) {
		n = n.args[0]
	}
	if p.computes(n) && !n.cheap() && p.stages[n.stage] == s {
		return n.result
	}
	for _, known := range s.values {
		if known.node == n {
			return known.value
		}
	}
	var v kernel.Value
	if n.cheap() {
		v = p.emit(s, n)
	} else {
		span := p.spanOf(n)
		if n.cells() == 1 {
			span = kernel.Uniform
		}
		v = s.append(kernel.Instr{Op: kernel.OpLoad, Span: span, Index: s.slot(p.operandOf(n, span&kernel.PerRow != 0))})
	}
	s.values = append(s.values, nodeValue{n, v})
	return v
}

// append returns the value of an instruction, which it adds unless the program has it.
func (s *stage) append(in kernel.Instr) kernel.Value {
	if i := slices.Index(s.program.Instrs, in); i >= 0 {
		return kernel.Value(i)
	}
	s.program.Instrs = append(s.program.Instrs, in)
	return kernel.Value(len(s.program.Instrs) - 1)
}

// slot returns the number of o among the stage's operands.
func (s *stage) slot(o *operand) uint8 {
	i := slices.Index(s.operands, o)
	if i < 0 {
		i, s.operands = len(s.operands), append(s.operands, o)
	}
	return uint8(i)
}

// idle reports a pipeline whose values all turned out to be computed elsewhere.
func (s *stage) idle() bool { return s.product == 0 && len(s.program.Stores)+len(s.results) == 0 }

// finish completes the program. In a single column, a row is a cell.
func (s *stage) finish() {
	p := &s.program
	p.Operands, p.Scalars = len(s.operands), len(s.scalars)
	for i, o := range s.operands {
		if o.isSingle {
			p.Single |= 1 << i
		}
	}
	if s.crossed != nil {
		s.results = append(s.results, s.crossed)
	}
	if s.width != 1 {
		return
	}
	for i := range p.Instrs {
		if p.Instrs[i].Span == kernel.PerRow {
			p.Instrs[i].Span = kernel.PerCell
		}
	}
	for i := range p.Stores {
		p.Stores[i].Span = kernel.PerCell
	}
	for i := range p.Aggregates {
		p.Aggregates[i].From = kernel.PerCell
	}
}
