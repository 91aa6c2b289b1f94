package pairs

import (
	"embed"
	"math"

	"github.com/spillway-engine/spillway/internal/kernel"
)

//go:embed *.cu
var files embed.FS

// source returns an embedded file. A wrong name is a bug that any test of the package meets.
func source(file string) string {
	text, err := files.ReadFile(file)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// geometry is how a GPU's threads share a sweep. It is part of the generated code.
type geometry struct {
	// A block has so many threads, and so many blocks fit on a unit. A row has lanes threads, and a thread has rows rows.
	threads, blocks, lanes, rows int
	// step is the columns that a block takes at a time.
	step int
	// parksLeft keeps the left factors in shared memory and not in registers.
	// stagesCells has dense operands come through shared memory, a step ahead.
	parksLeft, stagesCells bool
	// paired has a bit for each operand that can be copied 16 bytes at a time.
	paired uint32
}

func (g geometry) aligned(operand uint8) bool { return g.paired>>operand&1 != 0 }

func (g geometry) group() int { return g.threads / g.lanes * g.rows }

const (
	// plainRoom is the cells of shared memory that OpenCL promises, less the launch's parameters.
	plainRoom = 27 << 10 / kernel.CellSize
	// A unit has so many registers and a thread at most mostRegisters, of which it needs ownRegisters for addresses and the like.
	unitRegisters, mostRegisters, ownRegisters = 1 << 16, 255, 56
	// Beyond roomyRegisters, the compiler has too few left to overlap a thread's cells.
	roomyRegisters = 200
	// busyThreads keep the matrix units of a unit busy.
	busyThreads = 256
	// reservedBytes is the shared memory that a block takes beyond its room.
	reservedBytes = 1<<10 + 16
)

// choice is a geometry for the matrix units, with about the cycles that a cell takes if its unit is full.
type choice struct {
	geometry
	cycles float64
}

// geometry returns the one that is soonest done with the sweep's rows. It is the plain one if none fits the matrix units.
func (s *Sweep) geometry() geometry {
	p, units, least := s.Program, int64(s.Processor.Units), math.Inf(1)
	best := geometry{threads: kernel.BlockThreads, blocks: 1, lanes: 1, rows: 1, step: 8}
	for _, c := range p.choicesWithin(int(s.Processor.UnitSharedBytes)) {
		groups, blocks := kernel.CeilDiv(s.Height, int64(c.group())), c.blocks
		if p.guesses() { // no row is shared among units
			groups = kernel.CeilDiv(groups, units)
			blocks = int(min(groups, int64(blocks)))
		}
		idle := max(1, busyThreads/float64(blocks*c.threads))
		if time := float64(groups) * float64(c.group()) * c.cycles * (1 + idle); time < least {
			best, least = c.geometry, time
		}
	}
	for best.lanes == 1 && best.step > 1 && p.layOut(best).room > plainRoom {
		best.step /= 2
	}
	return best
}

// choicesWithin returns the geometries that are worth weighing for a unit with so many bytes of shared memory.
func (p *Program) choicesWithin(shared int) []choice {
	known, ok := p.choices.Load(shared)
	if !ok {
		find := p.doubleChoices
		if p.single() {
			find = p.singleChoices
		}
		known, _ = p.choices.LoadOrStore(shared, find(shared))
	}
	return known.([]choice)
}

// doubleChoices returns the one geometry, if any fits, that keeps most warps busy in the longest steps.
func (p *Program) doubleChoices(shared int) []choice {
	var best geometry
	var most int
	for _, stagesCells := range []bool{true, false} {
		for _, step := range []int{32, 16, 8} {
			for _, parksLeft := range []bool{false, true} {
				for _, threads := range []int{256, 128, 64, 32} {
					g := geometry{threads: threads, lanes: 4, rows: 2, step: step, parksLeft: parksLeft, stagesCells: stagesCells}
					registers, bytes := p.registers(g), p.layOut(g).room*kernel.CellSize+reservedBytes
					g.blocks = min(unitRegisters/(threads*registers), shared/bytes, 512/threads)
					busy := min(g.blocks*threads, busyThreads)
					// Two blocks with registers to spare fill each other's pauses.
					roomier := busy == most && best.blocks == 1 && g.blocks > 1 && g.step == best.step && g.stagesCells == best.stagesCells &&
						parksLeft && p.registers(best) > roomyRegisters
					if (busy > most || roomier) && (registers <= mostRegisters || step == 8 && parksLeft) {
						best, most = g, busy
					}
				}
			}
		}
	}
	if most == 0 {
		return nil
	}
	return []choice{{best, 1}}
}

// registers estimates what a thread of the form for matrix units needs.
func (p *Program) registers(g geometry) int {
	cells := g.step * max(1, len(p.Products))
	for _, s := range p.Sinks {
		cells += Padded(p.Width(s))
	}
	for _, product := range p.Products {
		if !g.parksLeft {
			cells += Padded(p.Operands[product.Left].Width)
		}
	}
	return ownRegisters + cells*g.rows/2
}

// OnGPU implements [kernel.Kernel].
func (s *Sweep) OnGPU(gpu kernel.GPU) error {
	p := s.Program
	g := s.geometry()
	args := append(make([]kernel.Arg, 0, 512), kernel.Ints(s.Height, s.Width, s.span(int64(g.step)), s.FirstRow, s.FirstCol)...)
	args = append(args, kernel.Pointer(s.Partials))
	for _, v := range s.Scalars {
		args = append(args, kernel.Double(v))
	}
	args = kernel.Pad(args, max(p.Scalars, 1)-p.Scalars)
	var tiles int
	for k, m := range s.Operands {
		args, tiles = append(args, kernel.Ints(int64(tiles), int64(m.Shift), m.Stride)...), tiles+len(m.Tiles)
		if g.lanes > 1 && m.Stride*int64(p.Operands[k].size())%16 == 0 && m.Tiles[0].Offset%16 == 0 {
			g.paired |= 1 << k
		}
	}
	args = kernel.Pad(args, 3*(max(len(s.Operands), 1)-len(s.Operands)))
	for _, m := range s.Operands {
		args = append(args, kernel.Pointers(m.Tiles...)...)
	}
	code, ok := p.codes.Load(g)
	if !ok {
		code, _ = p.codes.LoadOrStore(g, kernel.Generated("pairs", generate(p, g)))
	}
	shape := kernel.Shape{GridX: int(kernel.CeilDiv(s.Height, int64(g.group()))), GridY: int(s.Chunks), Block: g.threads}
	if g.lanes > 1 {
		shape.Shared = p.layOut(g).room * kernel.CellSize
	}
	return gpu.Launch(code.(*kernel.Code), shape, kernel.Pad(args, MaxTiles-tiles)...)
}
