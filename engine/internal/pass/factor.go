package pass

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

// mostFactorSteps bounds the functions in a factor, since a product may compute each of its cells several times.
const mostFactorSteps = 4

// factor is a side of a product, as a function of what can be read from operands.
type factor struct {
	*Value
	// cells is the one leaf of the factor's own shape, which may be the factor. The others are vectors and scalars.
	cells  *Value
	leaves []*Value
	steps  []*Value // arguments first
}

// cellwise reports a cellwise function whose arguments the pass has at hand.
func (p *planner) cellwise(v *Value) bool {
	return v.Access == op.Cellwise && (p.computes(v) || v.inline())
}

// factorOf looks through the cheap functions that give v, if they lead to one matrix that an operand holds anyway.
func (p *planner) factorOf(v *Value) *factor {
	f, ok := &factor{Value: v}, true
	var visit func(w *Value)
	visit = func(w *Value) {
		switch at := p.places[w]; {
		case slices.Contains(f.steps, w) || slices.Contains(f.leaves, w):
		case w.Shape == v.Shape && p.cellwise(w) && (at == nil || at.home == nil) && w.Func.Cheap():
			for _, arg := range w.Args {
				visit(arg)
			}
			f.steps = append(f.steps, w)
		case !p.computes(w) && w.window() != nil && w.window().Window != Contiguous:
			ok = false
		case w.Shape == v.Shape:
			ok = ok && (w.Type == v.Type || v.Type == matrix.Float64) && (f.cells == nil || f.cells.Source() == w.Source()) && !w.inline() && (!p.computes(w) || at.home != nil)
			f.cells, f.leaves = w, append(f.leaves, w)
		default:
			ok = ok && (!w.inline() || w.Cells() == 1)
			f.leaves = append(f.leaves, w)
		}
	}
	if visit(v); !ok || f.cells == nil || len(f.steps) > mostFactorSteps || v.Vector() {
		return &factor{Value: v, cells: v, leaves: []*Value{v}}
	}
	return f
}

// stageAfter returns the first stage that can read all that f is made of from operands.
func (p *planner) stageAfter(f *factor) (first int) {
	for _, leaf := range f.leaves {
		if p.computes(leaf) && (leaf == f.cells || !leaf.inline()) {
			first = max(first, p.places[leaf].stage+1)
		}
	}
	return first
}

// compile returns f with the operands and scalars of s.
func (p *planner) compile(s *stage, f *factor) kernel.Factor {
	compiled := kernel.Factor{Operand: s.slot(p.operandOf(f.cells, true)), Cols: int(f.Cols)}
	if len(f.steps) == 0 {
		return compiled
	}
	own := &stage{scalars: s.scalars, operands: s.operands}
	own.program.Scalars = s.program.Scalars
	for _, step := range f.steps {
		own.outside = append(own.outside, knownValue{step, p.emit(own, step)})
	}
	s.scalars, s.operands, s.program.Scalars = own.scalars, own.operands, own.program.Scalars
	compiled.Instrs = own.program.Instrs[:own.outside[len(own.outside)-1].value+1]
	return compiled
}
