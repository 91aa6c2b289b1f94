package pass

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// mostPackedSegments is how many packed tiles a task takes while others stream.
const mostPackedSegments = 8

// leads reports an operand whose tiles are the pass's segments.
func (p *Plan) leads(o *operand) bool {
	return o.role != temporary && o.aligned && o.window == nil && o.TileRows == p.segmentRows && o.Count() > 1
}

// canDecode reports an input that each stage can read in its packed form.
func (p *Plan) canDecode(o *operand) bool {
	return o.role == input && p.leads(o) && !slices.ContainsFunc(p.stages, func(s *stage) bool {
		i := slices.Index(s.operands, o)
		return i >= 0 && (!s.pipeline() || !s.program.CanReadPacked(uint8(i)))
	})
}

// findPacked marks the inputs that are read in their packed form, and reports whether no other operand is as wide.
func (u *run) findPacked() (all bool) {
	var found, others bool
	for i, o := range u.operands {
		m := &u.bound[i]
		m.packs = o.role == input && u.leads(o) && !m.dying && u.r.Packs(m.Matrix)
		m.decoded = m.Matrix != nil && m.Packs() && u.canDecode(o)
		small := m.packs && m.decoded
		found, others = found || small, others || !small && o.aligned && o.TileRows < mostPackedSegments*u.segmentRows
	}
	return found && !others
}

// program returns a stage's program, for the forms in which the task's lease has its operands.
func (t *task) program(s *stage) *kernel.Program {
	var packed uint32
	for i, o := range s.operands {
		if t.bound[o.index].decoded && t.lease.Packed(t.places[o.index].index) {
			packed |= 1 << i
		}
	}
	if packed == 0 {
		return &s.program
	}
	p := s.program
	p.Packed = packed
	return &p
}
