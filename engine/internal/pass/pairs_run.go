package pass

import (
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel/pairs"
	"github.com/spillway-engine/spillway/matrix"
)

// pairsRun is a [Pairs] under way.
type pairsRun struct {
	*Pairs
	r       *exec.Runner
	bound   map[*part]*bound
	numbers [][]float64 // by sweep
}

// Run computes the sinks, within a step of r.
func (p *Pairs) Run(r *exec.Runner, b Binding) {
	for _, o := range p.parts {
		if (o.role == output || o.role == total) && !r.CanStore(o.Shape) {
			return
		}
	}
	s := &pairsRun{Pairs: p, r: r, bound: map[*part]*bound{}}
	s.bind(b)
	for row := int64(0); row < p.Rows && r.OK(); row += p.block.Rows {
		for col := int64(0); col < p.Cols && r.OK(); col += p.block.Cols {
			s.queue(tile.Rect{Row: row, Col: col, Shape: p.block}.Meet(p.Whole()))
		}
	}
	r.Drain()
	for _, o := range p.parts {
		s.bound[o].Release()
		s.bound[o].carry.Release()
	}
}

func (s *pairsRun) bind(b Binding) {
	for _, w := range s.sweeps {
		numbers := make([]float64, len(w.scalars))
		for i, v := range w.scalars {
			if numbers[i] = pairs.Tally; v != nil {
				numbers[i] = b.Number(v)
			}
		}
		s.numbers = append(s.numbers, numbers)
	}
	for _, o := range s.parts {
		m := &bound{}
		switch s.bound[o] = m; o.role {
		case input:
			source, cut := o.value, o.Grid
			if o.window != nil {
				row, col := b.Corner(o.window)
				source = o.window.Args[0]
				cut, m.start = s.r.Cut(source.Shape), row*source.Cols+col
			}
			m.View = tile.View{Matrix: dense.Open(s.r, b.View(source), o.single).Matrix, Grid: cut}
		case output, total:
			m.View = s.r.NewGrid(b.Name(o.value), o.Grid, o.value.Type)
		case scattered:
			m.View = sparse.ByRows(s.r, b.View(o.value.Args[0]))
		case temporary, carried:
		}
		if o.compensated() && s.block != s.Shape || o.inProgress(s.block) {
			m.carry = s.r.NewGrid("(carry)", o.Grid, matrix.Float64)
		}
	}
	for _, o := range s.parts {
		if o.role == output || o.role == total {
			b.Store(o.value, s.r.ViewOf(s.bound[o].Matrix, o.value.Shape))
		}
	}
	for _, o := range s.parts {
		s.bound[o].dying = o.role == input && o.down == blockRows && o.window == nil && s.bound[o].Sole()
	}
}

// freeBefore frees the tiles of dying inputs that the step has left behind.
func (s *pairsRun) freeBefore(row int64) {
	for _, o := range s.parts {
		if m := s.bound[o]; m.dying {
			m.Free(m.freed, o.At(row, 0))
			m.freed = o.At(row, 0)
		}
	}
}
