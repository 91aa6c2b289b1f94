package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// In a loop of small steps the card waits for the host, which would spend a third of its time making and
// collecting the same few structures. So a pass that has run is used again, with room for all its parts.
// A kernel may run much later, and must refer to none of that room.

// spare is what a graph keeps for its next pass.
type spare struct {
	pass *pass
	// programs are the latest that were sealed, and oldest is the next to be replaced.
	programs [16]*kernel.Program
	oldest   int
}

// stock hands out zero values from an array, and then from the heap.
type stock[T any] struct {
	unused []T
}

func (s *stock[T]) take() *T {
	if len(s.unused) == 0 {
		return new(T)
	}
	v := &s.unused[0]
	s.unused = s.unused[1:]
	return v
}

// usualOperands is the number of operands that a pass has room for.
const usualOperands = 8

type passRoom struct {
	operands stock[operand]
	stages   stock[stage]
	steps    stock[step]

	operandStore [usualOperands]operand
	stageStore   [1]stage
	stepStore    [1]step
	operandList  [usualOperands]*operand
	stageList    [2]*stage
}

type stageRoom struct {
	operands   [usualOperands]*operand
	results    [2]*operand
	values     [usualOperands]nodeValue
	scalars    [4]float64
	instrs     [16]kernel.Instr
	stores     [4]kernel.Store
	aggregates [2]kernel.Aggregate
}

type stepRoom struct {
	places   [usualOperands]place
	requests [usualOperands]gpuobject.Request
	wanted   [usualOperands]*gpuobject.Object
	after    [2]func()
}

func (g *Graph) newPass() *pass {
	p := g.spare.pass
	if g.spare.pass = nil; p == nil {
		p = &pass{}
	}
	r := &p.room
	r.operands.unused, r.stages.unused, r.steps.unused = r.operandStore[:], r.stageStore[:], r.stepStore[:]
	p.g, p.operands, p.stages = g, r.operandList[:0], r.stageList[:0]
	return p
}

// recycle takes back a pass whose tasks have all run.
func (g *Graph) recycle(p *pass) {
	*p = pass{}
	g.spare.pass = p
}

func (p *pass) newPipeline(width int64) *stage {
	s := p.room.stages.take()
	r := &s.room
	s.width, s.operands, s.results, s.values, s.scalars = width, r.operands[:0], r.results[:0], r.values[:0], r.scalars[:0]
	s.program.Instrs, s.program.Stores, s.program.Aggregates = r.instrs[:0], r.stores[:0], r.aggregates[:0]
	return s
}

func (p *pass) newStep(area rect) *step {
	s := p.room.steps.take()
	r := &s.room
	s.pass, s.area, s.places = p, area, slices.Grow(r.places[:0], len(p.operands))[:len(p.operands)]
	s.work.requests, s.work.wanted, s.work.after = r.requests[:0], r.wanted[:0], r.after[:0]
	return s
}

// seal returns a copy of a program that never changes. A loop gets the same copy each time.
func (g *Graph) seal(p *kernel.Program) *kernel.Program {
	s := &g.spare
	for _, known := range s.programs {
		if known != nil && sameProgram(known, p) {
			return known
		}
	}
	sealed := *p
	sealed.Instrs, sealed.Stores, sealed.Aggregates = slices.Clone(p.Instrs), slices.Clone(p.Stores), slices.Clone(p.Aggregates)
	s.programs[s.oldest], s.oldest = &sealed, (s.oldest+1)%len(s.programs)
	return &sealed
}

func sameProgram(a, b *kernel.Program) bool {
	return slices.Equal(a.Instrs, b.Instrs) && slices.Equal(a.Stores, b.Stores) && slices.Equal(a.Aggregates, b.Aggregates) &&
		a.Applied == b.Applied && a.Crossed == b.Crossed && a.Operands == b.Operands && a.Scalars == b.Scalars && a.Single == b.Single
}
