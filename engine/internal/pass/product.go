package pass

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// leastFusedCells is the size of operand from which a product is worth a kernel of its own making.
const leastFusedCells = 1 << 20

// addProduct puts a product into a pipeline, which then reads its tall operand only once, or else gives it a stage.
func (p *planner) addProduct(v *Value) {
	crossed := v.Access == op.CrossProduct
	large := p.Large(v.Args[0].Shape) || crossed && p.Large(v.Args[1].Shape)
	if large && (crossed && p.fuseCrossed(v) || !crossed && p.fuseApplied(v) || p.addBlocked(v)) {
		return
	}
	s := &stage{product: v, operands: []*operand{p.doubleOperandOf(v.Args[0])}}
	if crossed {
		s.operands = append(s.operands, p.doubleOperandOf(v.Args[1]))
	} else {
		s.operands = append(s.operands, p.operandOf(v.Args[1], false))
	}
	s.operands = append(s.operands, p.addStage(s, v))
}

// addStage appends a stage that computes v alone, and returns the operand that it writes.
func (p *planner) addStage(s *stage, v *Value) *operand {
	at, role := p.places[v], temporary
	switch {
	case v.Access == op.CrossProduct:
		role = total
	case p.stores(v):
		role = output
	}
	at.stage, at.home, p.stages = len(p.stages), p.addOperand(v, role, role != total), append(p.stages, s)
	return at.home
}

// doubleOperandOf is operandOf for a BLAS, which takes the rows of v as float64.
func (p *planner) doubleOperandOf(v *Value) *operand {
	o := p.operandOf(v, true)
	if o.single && o.widened == nil {
		_, s := p.pipelineFor(p.firstStage(v), v.Cols)
		o.widened = p.addOperand(v, temporary, true)
		s.store(p.valueOf(s, v), kernel.PerCell, s.slot(o.widened), kernel.Window{})
	}
	return cmp.Or(o.widened, o)
}

// holder returns a pipeline of the given width, from first on, that can hold one more product of x, or else false.
// add puts that product into a copy of a pipeline's.
func (p *planner) holder(x *factor, first int, width int64, add func(s *stage, to *kernel.Program, f kernel.Factor)) (int, *stage, bool) {
	holds := func(s *stage) bool {
		trial := kernel.Program{Applied: slices.Clone(s.program.Applied), Crossed: slices.Clone(s.program.Crossed)}
		slot := slices.IndexFunc(s.operands, func(o *operand) bool { return o.aligned && o.value.Source() == x.cells.Source() })
		add(s, &trial, kernel.Factor{Operand: uint8(slot), Cols: int(x.Cols)})
		return p.Processor.CanHold(&trial, width)
	}
	if !holds(&stage{}) {
		return 0, nil, false
	}
	i, s := p.pipelineWhere(max(first, p.stageAfter(x)), width, holds)
	return i, s, true
}

func (p *planner) fuseApplied(v *Value) bool {
	x, at := p.factorOf(v.Args[0]), p.places[v]
	i, s, ok := p.holder(x, 0, v.Cols, func(_ *stage, to *kernel.Program, f kernel.Factor) {
		to.Applied = append(to.Applied, kernel.Applied{Factor: f})
	})
	if !ok {
		return false
	}
	at.stage, at.result = i, s.append(kernel.Instr{Op: kernel.OpApply, Span: kernel.PerCell, Index: uint8(len(s.program.Applied))})
	s.program.Applied = append(s.program.Applied, kernel.Applied{Factor: p.compile(s, x), Small: s.slot(p.operandOf(v.Args[1], false)), Flipped: v.Flip[1]})
	if p.stores(v) {
		p.write(v, output)
	}
	return true
}

func (p *planner) fuseCrossed(v *Value) bool {
	narrow, wide := v.Args[0], v.Args[1]
	// The program's value is the side that the pass computes, if it can be, and else the narrower one.
	flipped := wide.Cols < narrow.Cols
	if own := p.computes(p.factorOf(wide).cells); own != p.computes(p.factorOf(narrow).cells) && max(wide.Cols, narrow.Cols) <= kernel.MaxStagedWidth {
		flipped = own
	}
	if flipped {
		narrow, wide = wide, narrow
	}
	if narrow.Cols > kernel.MaxNarrowWidth && !p.computes(p.factorOf(narrow).cells) { // a pipeline would only pass it on
		return false
	}
	x := p.factorOf(wide)
	_, s, ok := p.holder(x, p.firstStage(narrow), narrow.Cols, func(s *stage, to *kernel.Program, f kernel.Factor) {
		value := kernel.Value(len(s.program.Instrs)) // a new one
		if p.computes(narrow) && !narrow.inline() && p.stages[p.places[narrow].stage] == s {
			value = p.places[narrow].result
		}
		to.Crossed = append(to.Crossed, kernel.Crossed{Factor: f, Value: value})
	})
	if ok {
		s.program.Crossed = append(s.program.Crossed, kernel.Crossed{Factor: p.compile(s, x), Value: p.valueOf(s, narrow), Flipped: flipped})
		s.crossed = append(s.crossed, p.addOperand(v, total, false))
	}
	return ok
}

// addBlocked gives a product a stage with a generated kernel, if that beats a BLAS.
func (p *planner) addBlocked(v *Value) bool {
	left, right := v.Args[0], v.Args[1]
	b := &kernel.Blocked{Crossed: v.Access == op.CrossProduct, Flipped: v.Flip[1], Cols: int(v.Cols)}
	if b.Crossed && left.Cols < right.Cols {
		left, right, b.Flipped, b.Cols = right, left, true, int(left.Cols)
	}
	b.Left.Cols, b.Symmetric = int(left.Cols), b.Crossed && p.symmetric(left, right)
	if !p.Processor.CanBlock(b, p.WorkspaceLimit()) || p.Cut(left.Shape).Count() == 1 && !p.Processor.Fills(b, left.Rows) {
		return false
	}
	s := &stage{width: v.Cols}
	if s.program.Blocked, b.Left = b, p.compile(s, p.factorOf(left)); b.Crossed {
		b.Right = p.compile(s, p.factorOf(right))
		s.crossed = []*operand{p.addStage(s, v)}
	} else {
		b.Right = kernel.Factor{Operand: s.slot(p.operandOf(right, false)), Cols: int(right.Cols)}
		b.Result = s.slot(p.addStage(s, v))
	}
	return true
}

// symmetric reports that t(a) b is symmetric: a and b are one matrix, but for weights on its rows.
func (p *planner) symmetric(a, b *Value) bool {
	return p.unweighted(a).Source() == p.unweighted(b).Source()
}

func (p *planner) unweighted(v *Value) *Value {
	switch {
	case !p.cellwise(v) || v.Cols == 1:
	case (v.Func == cell.Mul || v.Func == cell.Div) && v.Args[1].Cols == 1 && v.Args[0].Shape == v.Shape:
		return p.unweighted(v.Args[0])
	case v.Func == cell.Mul && v.Args[0].Cols == 1 && v.Args[1].Shape == v.Shape:
		return p.unweighted(v.Args[1])
	}
	return v
}
