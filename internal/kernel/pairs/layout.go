package pairs

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// panel is a rectangle of an operand in shared memory. It lies as the operand is stored. Its offset counts float64.
type panel struct{ offset, rows, cols, pitch int }

// factorPanel has the right factor of a product of float32, or if sunk that of a sink, as pairs of neighbouring terms.
type factorPanel struct {
	panel
	operand uint8
	sunk    bool
	// flags is the place that tells whether its cells are finite, or 0 if no sink asks.
	flags int
}

// along reports pairs that lie along a stored row.
func (f factorPanel) along(p *Program) bool { return f.sunk == p.Operands[f.operand].Across }

// layout is the use of shared memory, in float64: two halves with the panels of a step, and then the parked left factors.
type layout struct {
	// panels has the operands that are copied as they are, or widened for a product of float64. Any other has no rows.
	panels  [maxOperands]panel
	factors []factorPanel
	// columns has the place of each value that a sweep of float32 computes for a column, and parked that of a product's left factor.
	columns, parked map[kernel.Value]int
	half, room      int
}

// panelOf returns the number among the factors of an operand, as that of a product or of a sink, or -1.
func (l *layout) panelOf(operand uint8, sunk bool) int {
	return slices.IndexFunc(l.factors, func(f factorPanel) bool { return f.operand == operand && f.sunk == sunk })
}

// reserve returns the place of so many more bytes.
func (l *layout) reserve(bytes int) (offset int) {
	offset, l.room = l.room, l.room+(bytes+15)/16*2
	return offset
}

func (p *Program) layOut(g geometry) (l layout) {
	add := func(k, rows, cols, size int) {
		if p.Operands[k].Across {
			rows, cols = cols, rows
		}
		pitch := cols
		if cols > 1 && g.lanes > 1 { // against bank conflicts
			if pitch += 4; size == 4 && !p.Operands[k].Across {
				pitch = cols | 8
			}
		}
		l.panels[k] = panel{l.reserve(rows * pitch * size), rows, cols, pitch}
	}
	for k, o := range p.Operands {
		switch {
		case o.Span == kernel.PerCol && o.Width == 1:
			add(k, g.step, 1, kernel.CellSize)
		case o.Span == kernel.PerCol && p.multipliesInDouble(k):
			add(k, g.step, Padded(o.Width), kernel.CellSize)
		case o.Span == kernel.PerCell && g.stagesCells && p.loads(k):
			add(k, g.group(), g.step, o.size())
		}
	}
	if p.single() {
		l.addFactors(p, g)
		l.addColumns(p, g)
	}
	if l.half, l.room = l.room, 2*l.room; !g.parksLeft {
		return l
	}
	for k, o := range p.Operands {
		if o.Span == kernel.PerRow && p.multipliesInDouble(k) {
			add(k, g.group(), Padded(o.Width), kernel.CellSize)
		}
	}
	for v, product := range p.singleProducts(g) {
		if l.parked == nil {
			l.parked = map[kernel.Value]int{}
		}
		l.parked[v] = l.reserve(g.group() * Padded(p.Operands[product.Left].Width) * 4)
	}
	return l
}

func (l *layout) addFactors(p *Program, g geometry) {
	add := func(k uint8, sunk bool) {
		if l.panelOf(k, sunk) >= 0 {
			return
		}
		f := factorPanel{panel: panel{rows: g.step, cols: Padded(p.Operands[k].Width)}, operand: k, sunk: sunk}
		if p.Operands[k].Across {
			f.rows, f.cols = f.cols, f.rows
		}
		if f.along(p) {
			f.cols /= 2
		} else {
			f.rows /= 2
		}
		size := 2 * int(p.Arithmetic.TermSize())
		switch { // against bank conflicts
		case g.lanes == 1:
			f.pitch, size = f.cols, 8
		case size == 16 && !f.along(p):
			f.pitch = f.cols | 2
		default:
			f.pitch = f.cols | 4
		}
		f.offset = l.reserve(f.rows * f.pitch * size)
		l.factors = append(l.factors, f)
	}
	for _, product := range p.singleProducts(g) {
		add(product.Right, false)
	}
	for _, s := range p.Sinks {
		if !s.Multiplies || !s.Single {
			continue
		}
		if add(s.Factor, true); g.lanes > 1 && p.sparse(s) {
			l.factors[l.panelOf(s.Factor, true)].flags = l.reserve(kernel.CellSize)
		}
	}
}

// addColumns gives a place to the values of a column that its cells read.
func (l *layout) addColumns(p *Program, g geometry) {
	l.columns = map[kernel.Value]int{}
	add := func(values ...kernel.Value) {
		for _, v := range values {
			if _, known := l.columns[v]; !known && p.Instrs[v].Span == kernel.PerCol {
				l.columns[v] = l.reserve(g.step * kernel.CellSize)
			}
		}
	}
	for _, in := range p.Instrs {
		if in.Span == kernel.PerCell {
			add(argsOf(&in)...)
		}
	}
	for _, s := range p.Sinks {
		if add(s.Args[0]); s.Reduction == kernel.Dot && !s.Multiplies && (!s.Notes || !p.sumsSingle(s)) {
			add(s.Args[1])
		}
	}
	for _, s := range p.Stores {
		add(s.Value)
	}
	if p.Recall != nil {
		add(p.Recall.Note)
	}
}

// argsOf returns the values that an instruction is a function of.
func argsOf(in *kernel.Instr) []kernel.Value {
	if in.Op != kernel.OpMap {
		return nil
	}
	return in.Args[:in.Func.Arity()]
}

// size returns the bytes of a stored cell.
func (o Operand) size() int {
	if o.Single {
		return 4
	}
	return kernel.CellSize
}

// single reports a program with any value of float32.
func (p *Program) single() bool {
	return slices.ContainsFunc(p.Instrs, func(in kernel.Instr) bool { return in.Single })
}

// sumsSingle reports a sink that a GPU folds in float32.
func (p *Program) sumsSingle(s Sink) bool { return s.Single || s.Notes && p.Instrs[s.Args[0]].Single }

// sparse reports a sink whose terms are multiples of a tie with an extreme, and so mostly zeros.
func (p *Program) sparse(s Sink) bool {
	var tied func(v kernel.Value) bool
	tied = func(v kernel.Value) bool {
		in := p.Instrs[v]
		return p.Recall != nil && v == p.Recall.Tie || s.Rescaled && v == s.Weight && in.Func.Tests() ||
			(in.Func == cell.Mul || in.Func == cell.Div) && tied(in.Args[0]) || in.Func == cell.Mul && tied(in.Args[1])
	}
	return tied(s.Args[0])
}

// seldom marks the values that need no room, since a recalled tie all but spares them.
func (p *Program) seldom(g geometry) []bool {
	if g.lanes == 1 {
		return make([]bool, len(p.Instrs))
	}
	return p.spared()
}

// singleProducts yields the products of float32 that each step computes, with their values.
func (p *Program) singleProducts(g geometry) func(yield func(kernel.Value, Product) bool) {
	return func(yield func(kernel.Value, Product) bool) {
		seldom := p.seldom(g)
		for v, in := range p.Instrs {
			if in.Op == kernel.OpApply && in.Single && !seldom[v] && !yield(kernel.Value(v), p.Products[in.Index]) {
				return
			}
		}
	}
}

// multipliesInDouble reports an operand that is a factor of a product or a sink of float64.
func (p *Program) multipliesInDouble(operand int) bool {
	k := uint8(operand)
	return slices.ContainsFunc(p.Sinks, func(s Sink) bool { return s.Multiplies && !s.Single && s.Factor == k }) ||
		slices.ContainsFunc(p.Instrs, func(in kernel.Instr) bool {
			return in.Op == kernel.OpApply && !in.Single && (p.Products[in.Index].Left == k || p.Products[in.Index].Right == k)
		})
}

func (p *Program) loads(operand int) bool {
	return slices.ContainsFunc(p.Instrs, func(in kernel.Instr) bool { return in.Op == kernel.OpLoad && int(in.Index) == operand })
}
