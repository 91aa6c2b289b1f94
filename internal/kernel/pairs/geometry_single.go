package pairs

import (
	"math"

	"github.com/spillway-engine/spillway/internal/kernel"
)

const (
	// Beyond safeRegisters by the estimate, a thread spills.
	safeRegisters = 240
	// stepCycles is what a thread waits at the start of a step, if another block fills some of the pause.
	stepCycles = 180
)

// singleChoices returns the geometries for a sweep of float32 that fit a unit with so many bytes of shared memory.
func (p *Program) singleChoices(shared int) (all []choice) {
	for _, stagesCells := range []bool{true, false} {
		for _, rows := range []int{4, 2} {
			for _, step := range []int{64, 32, 16, 8} {
				for _, parksLeft := range []bool{false, true} {
					for threads := max(step, 32); threads <= 256; threads *= 2 {
						g := geometry{threads: threads, lanes: 4, rows: rows, step: step, parksLeft: parksLeft, stagesCells: stagesCells}
						l := p.layOut(g)
						registers := p.singleRegisters(g, &l)
						g.blocks = min(unitRegisters/(threads*min(registers, mostRegisters)), shared/(l.room*kernel.CellSize+reservedBytes), 512/threads)
						if g.blocks > 0 {
							all = append(all, choice{g, p.cycles(g, &l) * math.Pow(max(1, float64(registers)/safeRegisters), 8)})
						}
					}
				}
			}
		}
	}
	return all
}

// cycles estimates what a thread takes for a cell.
func (p *Program) cycles(g geometry, l *layout) float64 {
	// These are for each term of a product: on the units, to bring it to a panel, to read it there, and to read a parked one.
	multiply, deposit, read, unpark := 0.6, 16.0, 0.5, 5.0
	if p.Arithmetic == kernel.InTF32 {
		multiply, deposit, read, unpark = 0.2, 8, 0.25, 1
	}
	cycles := stepCycles * (1 + 1/float64(g.blocks)/float64(g.blocks)) / float64(g.rows*g.step/g.lanes)
	for _, f := range l.factors {
		each := multiply + read/float64(g.rows)
		if f.flags > 0 { // most fragments are left out, and the others share nothing
			each = (multiply + read/2) / 3
		}
		cycles += float64(Padded(p.Operands[f.operand].Width)) * (each + deposit/float64(g.group()))
	}
	for v := range l.parked {
		cycles += float64(Padded(p.Operands[p.Products[p.Instrs[v].Index].Left].Width)) * unpark / float64(g.step)
	}
	for _, in := range p.Instrs {
		if in.Span != kernel.PerCell {
			continue
		}
		if cycles++; in.Op == kernel.OpLoad && !g.stagesCells {
			cycles += 32
		}
	}
	return cycles
}

// singleRegisters is [Program.registers] for a sweep of float32.
func (p *Program) singleRegisters(g geometry, l *layout) int {
	words := map[bool]int{true: 1, false: 2}
	var cells, held int // cells counts the words that four lanes have for a row
	seldom := p.spared()
	for v, in := range p.Instrs {
		if in.Op != kernel.OpApply {
			continue
		}
		cells += g.step * words[in.Single]
		if !g.parksLeft && (!in.Single || !seldom[v]) {
			cells += Padded(p.Operands[p.Products[in.Index].Left].Width) * words[in.Single && p.Arithmetic == kernel.InTF32]
		}
	}
	cells = max(cells, g.step)
	for _, s := range p.Sinks {
		if cells += Padded(p.Width(s)) * words[s.Single]; p.guesses() {
			cells += 2 * g.lanes
		}
	}
	if p.Arithmetic == kernel.InSingle { // the parts of the terms at hand
		cells += 6 * g.lanes
	}
	for _, f := range l.factors {
		held += 2 * ((f.rows*f.cols-1)/g.threads + 1)
	}
	return ownRegisters + held + cells*g.rows/g.lanes
}
