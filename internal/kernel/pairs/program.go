// Package pairs holds the kernels of the pairs template, which walks the cells (i, j) of a matrix that is never stored.
//
// A cell is a function of products, of dense matrices, and of vectors along either side. A [Sweep] goes over the
// columns in steps and folds each row into its sinks. What is wanted for each column is a sweep of the transpose.
package pairs

import (
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// Limits on one [Program] and one [Sweep]. They keep a launch's parameters within 4096 bytes,
// a thread's values within its registers, and a step's operands within any card's shared memory.
const (
	maxOperands = 24
	maxScalars  = 32
	maxSinks    = 12
	maxProducts = 4
	MaxTiles    = 384 // of all operands together
	// maxInner bounds the inner widths of all products together, and maxSunk the widths of all sinks that are products.
	// Each width counts as [Padded].
	maxInner = 256
	maxSunk  = 128
)

// WidestFactor returns the greatest width of a factor that a sweep multiplies sooner than the BLAS can on blocks in workspace.
func WidestFactor(p kernel.Processor) int64 {
	if p.Host && !vector.MultipliesFast() {
		return 0
	}
	return 128
}

// Padded returns a factor's width with the zeros that fill its last fragment.
func Padded(width int) int { return (width + 7) &^ 7 }

// Operand is a matrix that a sweep reads or writes. With the span PerCell it has the cells (i, j).
// With PerRow or PerCol it has Width cells for each i or each j, and with Uniform it is one cell.
type Operand struct {
	Span  kernel.Span
	Width int
	// Across says that it is stored as the transpose of that, and Single that its cells are float32.
	Across, Single bool
}

// Product is the inner product of row i of one operand with row j of another. If its instruction is Single, both are rounded to float32.
type Product struct {
	Left, Right uint8
	// Swapped says that the plan has them the other way round. A cell then gets the same bits as in a sweep of the transpose.
	Swapped bool
}

// Sink folds each row of a value.
type Sink struct {
	Reduction kernel.Reduction
	Args      [2]kernel.Value // the second is for a Dot that does not multiply
	// Single says that the arguments are float32, that a factor is rounded to that, and that no arithmetic on each term need be float64.
	// The result still is. A sum of zeros and ones stays exact, and the error of a sum does not grow with its length.
	Single bool
	// Notes says that it is the Dot that gives a [Recall]'s note: of a tie, and of [Tally] plus the column's number.
	Notes bool
	// Multiplies says that the result is the product of Args[0] with the operand Factor. The reduction is then Dot.
	Multiplies bool
	Factor     uint8

	// Rescaled says that each term is a multiple of Weight, which compares Score with Lead, the row's extreme.
	// When the extreme so far changes, Weight of the old extreme as the score is the factor that mends the earlier terms.
	Rescaled            bool
	Weight, Score, Lead kernel.Value
	// Divided says that each term is divided by Divisor, the row's sum of something, which a guess does at the end.
	Divided bool
	Divisor kernel.Value
}

// adds reports a sink that sums its terms.
func (s Sink) adds() bool { return s.Reduction == kernel.Sum || s.Reduction == kernel.Dot }

// Tally is what each tie adds to a [Recall]'s note. No matrix has so many rows.
const Tally = 1 << 40

// Recall spares a sweep the computing of Tie, a test that holds where a cell is the extreme of its column.
// Note has, for each column with one tie, [Tally] plus the row's number, and for one with more at least twice [Tally].
// It serves in the steps whose columns have one tie each.
type Recall struct{ Tie, Note kernel.Value }

// Program is what a sweep computes. It never changes once it has run.
//
// The Index of an OpApply is the number of a product. That of an OpRowReduce is the number of a sink, whose result it gives.
// The sweep must then cover whole rows, and every sink that needs another must be Rescaled or Divided, so that one round
// can guess them all. Where that gives a NaN, an infinity or a tiny divisor, the rows take Rounds more, each with the results of the last.
type Program struct {
	Instrs   []kernel.Instr
	Operands []Operand
	Products []Product
	Sinks    []Sink
	Stores   []kernel.Store
	Scalars  int
	Rounds   int
	Recall   *Recall
	// Arithmetic is that of the products and multiplying sinks that are Single. Any others are of float64.
	Arithmetic kernel.Arithmetic

	codes   sync.Map // from a geometry to its *kernel.Code
	choices sync.Map // from the shared memory of a unit to the []choice that fit it
}

const (
	// leastDivisor is the least sum whose terms cannot have lost anything to underflow before they were divided.
	leastDivisor = 0x1p-100
	// leastSingleDivisor is the same for terms of float32.
	leastSingleDivisor = 0x1p-30
	// farthest stands for an infinite extreme in a guess, so that a row which starts with masked cells gives no NaN.
	farthest = 0x1p127
)

// Width returns the cells that a sink gives for each row.
func (p *Program) Width(s Sink) int {
	if s.Multiplies {
		return p.Operands[s.Factor].Width
	}
	return 1
}

// slots returns the cells of partial results that the first so many sinks have for each row and chunk. A sum has a carry.
func (p *Program) slots(sinks int) (n int64) {
	for _, s := range p.Sinks[:sinks] {
		if n += int64(p.Width(s)); s.Reduction == kernel.Sum {
			n++
		}
	}
	return n
}

// Fits reports a program that is within the limits.
func (p *Program) Fits() bool {
	var inner, sunk int
	for _, product := range p.Products {
		inner += Padded(p.Operands[product.Left].Width)
	}
	for _, s := range p.Sinks {
		if s.Multiplies {
			sunk += Padded(p.Width(s))
		}
	}
	return len(p.Operands) <= maxOperands && p.Scalars <= maxScalars && len(p.Sinks) <= maxSinks &&
		len(p.Products) <= maxProducts && inner <= maxInner && sunk <= maxSunk
}

// spared marks the values with a cell for each pair that nothing needs if the tie is recalled.
func (p *Program) spared() []bool {
	spared := make([]bool, len(p.Instrs))
	if p.Recall == nil {
		return spared
	}
	for v, in := range p.Instrs {
		spared[v] = in.Span == kernel.PerCell
	}
	for _, s := range p.Sinks {
		if spared[s.Args[0]] = false; s.Reduction == kernel.Dot && !s.Multiplies {
			spared[s.Args[1]] = false
		}
	}
	for _, s := range p.Stores {
		spared[s.Value] = false
	}
	for v, in := range slices.Backward(p.Instrs) {
		if in.Op == kernel.OpMap && !spared[v] && kernel.Value(v) != p.Recall.Tie {
			for _, arg := range in.Args[:in.Func.Arity()] {
				spared[arg] = false
			}
		}
	}
	return spared
}

// SparesProduct reports whether the [Recall] saves a product.
func (p *Program) SparesProduct() bool {
	for v, spared := range p.spared() {
		if spared && p.Instrs[v].Op == kernel.OpApply {
			return true
		}
	}
	return false
}

func (p *Program) guesses() bool { return p.Rounds > 1 }

// leads reports the extreme of a row, which a guess keeps up to date from step to step.
func (p *Program) leads(in kernel.Instr) bool {
	return in.Op == kernel.OpRowReduce && in.Reduction != kernel.Sum
}

// postponed reports a division that a guess leaves to the end.
func (p *Program) postponed(in kernel.Instr) bool {
	by := p.unrounded(in.Args[1])
	return in.Func == cell.Div && by.Op == kernel.OpRowReduce && by.Reduction == kernel.Sum
}

// unrounded returns the instruction of a value, or of what it is rounded from.
func (p *Program) unrounded(v kernel.Value) kernel.Instr {
	in := p.Instrs[v]
	if in.Func == cell.Single {
		return p.Instrs[in.Args[0]]
	}
	return in
}

// leastDivisor returns the least sum by which a guess may divide at its end.
func (p *Program) leastDivisor() float64 {
	if p.single() {
		return leastSingleDivisor
	}
	return leastDivisor
}

// Work returns about what a cell costs, in multiply-adds.
func (p *Program) Work() int64 {
	work := 4*int64(len(p.Instrs)) + p.slots(len(p.Sinks))
	for _, product := range p.Products {
		work += int64(p.Operands[product.Left].Width)
	}
	return work
}

// Matrix is the memory of an operand, from the first cell that a launch needs.
// Stored row r lies in the tile r >> Shift, and the rows of a tile are Stride cells apart.
type Matrix struct {
	Tiles  []memory.Buffer
	Shift  uint
	Stride int64
}

// Sweep runs a [Program] on Height x Width cells, neither of them 2^30 or more.
type Sweep struct {
	Program  *Program
	Scalars  []float64
	Operands []Matrix

	Height, Width int64
	// FirstRow and FirstCol place the launch in its matrix, counting from 0.
	FirstRow, FirstCol int64

	Processor kernel.Processor
	// Partials receives each sink's result for each of Chunks ranges of the columns. See [Sweep.Cut].
	Partials memory.Buffer
	Chunks   int64
}

// Name implements [kernel.Kernel].
func (*Sweep) Name() string { return "pairs" }

// Work returns about what the launch costs, in multiply-adds.
func (s *Sweep) Work() int64 { return s.Height * s.Width * s.Program.Work() }

// Cut sets Chunks so that the processor's units are evenly busy, and returns the bytes of Partials.
// They exceed limit only if one chunk does.
func (s *Sweep) Cut(limit int64) int64 {
	p, units := s.Program, int64(s.Processor.Units)
	group, step := s.hostGroup(), p.hostStep()
	if !s.Processor.Host {
		g := s.geometry()
		group, step, units = int64(g.group()), int64(g.step), units*int64(g.blocks)
	}
	const start = 4 // what a chunk costs beyond its steps
	bytes, groups, steps := p.slots(len(p.Sinks))*s.Height*kernel.CellSize, kernel.CeilDiv(s.Height, group), kernel.CeilDiv(s.Width, step)
	cost := func(chunks int64) int64 {
		return kernel.CeilDiv(groups*chunks, units) * (kernel.CeilDiv(steps, chunks) + start)
	}
	s.Chunks = 1
	for chunks := int64(2); p.Rounds == 1 && chunks <= min(steps, kernel.CeilDiv(16*units, groups)) && chunks*bytes <= limit; chunks++ {
		if cost(chunks)*33 < cost(s.Chunks)*32 {
			s.Chunks = chunks
		}
	}
	s.Chunks = kernel.CeilDiv(s.Width, s.span(step))
	return s.Chunks * bytes
}

// span returns the columns of a chunk.
func (s *Sweep) span(step int64) int64 { return kernel.CeilDiv(s.Width, s.Chunks*step) * step }

// PartialsOf returns a sink's partial results, by chunk and then by row. The carries of a sum follow its values.
func (s *Sweep) PartialsOf(sink int) memory.Buffer {
	each := s.Chunks * s.Height * kernel.CellSize
	first := s.Program.slots(sink) * each
	return s.Partials.Slice(first, s.Program.slots(sink+1)*each-first)
}
