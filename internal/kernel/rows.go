package kernel

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/internal/memory"
)

// Result receives one [Aggregate].
type Result struct {
	Dst memory.Buffer
	// Carry, if set, keeps what rounding took from a Sum, for a later launch to accumulate on.
	Carry memory.Buffer
	// Accumulate folds in what Dst and Carry hold already.
	Accumulate bool
}

// Processor is what a launch's geometry may depend on.
type Processor struct {
	Host  bool
	Units int
	// SharedBytes is the shared memory for a program's products with narrow matrices. With 0 it can hold none.
	SharedBytes int64
	// UnitSharedBytes is what the blocks on one multiprocessor then have among them.
	UnitSharedBytes int64
	// Cluster is how many blocks can share a row, or 0.
	Cluster  int64
	Strategy Strategy
	// FallsBack reports a card that has the host run the kernels that it cannot.
	FallsBack bool
}

// MatrixUnits returns the multiprocessors that have matrix units for float64.
func (p Processor) MatrixUnits() int {
	if p.SharedBytes == 0 {
		return 0
	}
	return p.Units
}

// Strategy says how a GPU runs a program that it could interpret or compile.
type Strategy uint8

// The strategies. The first chooses by the work done so far.
const (
	Choose Strategy = iota
	Compile
	Interpret
)

// Rows runs a [Program] on Height rows. The rows come in segments of
// SegmentRows, the last perhaps fewer, so that one launch covers many tiles.
//
// An OpRowNumber may have the span PerCell only at a width of 1.
// Above [Processor.WidestRow] the program must have no OpRowReduce.
type Rows struct {
	Program *Program
	Scalars []float64
	// Operands holds, for each operand in turn, a buffer for each segment. Rows have no padding.
	Operands []memory.Buffer
	// Turned holds the tiles that OpLoadTurned reads, which only a GPU can.
	Turned  []memory.Buffer
	Results []Result

	Height, Width, SegmentRows int64
	// FirstRow and FirstCol place the launch in its matrix, counting from 0.
	FirstRow, FirstCol int64

	Processor Processor
	// Workspace holds partial aggregates. Its size sets how many there are, and so the order of rounding.
	Workspace memory.Buffer

	kept *keptPlan // from the first Clone on
}

// Name implements [Kernel].
func (*Rows) Name() string { return "rows" }

// Buffers implements [Replayable].
func (r *Rows) Buffers(visit func(b *memory.Buffer, writes bool)) {
	p := r.Program
	for i := range r.Operands {
		operand := uint8(int64(i) / r.segments())
		stored := func(s Store) bool { return s.Operand == operand || s.Window.set() && s.Operand+1 == operand }
		visit(&r.Operands[i], slices.ContainsFunc(p.Stores, stored) || p.scans() || p.Blocked != nil && p.Blocked.Result == operand)
	}
	for i := range r.Turned {
		visit(&r.Turned[i], false)
	}
	for i := range r.Results {
		visit(&r.Results[i].Dst, true)
		visit(&r.Results[i].Carry, true)
	}
	visit(&r.Workspace, true)
}

// Clone implements [Replayable].
func (r *Rows) Clone() Kernel { return r.clone() }

func (r *Rows) clone() *Rows {
	if r.kept == nil {
		r.kept = new(keptPlan)
	}
	c := *r
	c.Scalars, c.Operands, c.Turned, c.Results = slices.Clone(r.Scalars), slices.Clone(r.Operands), slices.Clone(r.Turned), slices.Clone(r.Results)
	return &c
}

// WorkspaceSize returns the bytes of workspace that the launch would use if given limit.
// It exceeds limit only where the launch cannot do with less.
func (r *Rows) WorkspaceSize(limit int64) int64 {
	if r.Program.Blocked != nil {
		return r.blockedWorkspace(limit)
	}
	return r.partialBytes(r.layout(limit))
}

// flatWidth returns the length of the runs into which a flat program's cells are cut.
func (p *Program) flatWidth() int64 { return 1024 * p.scale() }

// maxChunks is the greatest height of a GPU's grid of blocks.
const maxChunks = 65535

// layout is how a launch is cut into parts of rows and chunks of columns.
type layout struct {
	// clustered says that the blocks with the chunks of a row work together.
	flat, clustered bool
	chunkWidth      int64
	parts, chunks   int64
}

func (r *Rows) segments() int64 { return CeilDiv(r.Height, r.SegmentRows) }

func (r *Rows) layout(workspace int64) layout {
	l := layout{flat: r.Program.flat(), chunkWidth: r.Width, chunks: 1}
	rows := r.Height
	switch {
	case l.flat:
		l.chunkWidth = r.Program.flatWidth()
		rows = CeilDiv(r.Height*r.Width, l.chunkWidth)
	case r.Program.scans():
		l.chunkWidth = r.scanChunk()
		l.chunks, rows = CeilDiv(r.Width, l.chunkWidth), 1
	case r.Width > MaxRowWidth && r.Program.wholeRows():
		l.chunkWidth = r.clusterChunk()
		l.chunks = CeilDiv(r.Width, l.chunkWidth)
		l.clustered = l.chunks > 1
	case r.Program.inPatches() && r.Width > 4*patchWidth && r.Width <= patchWidth*maxChunks:
		l.chunkWidth, l.chunks = patchWidth, CeilDiv(r.Width, patchWidth)
	case r.Width > MaxRowWidth:
		l.chunkWidth = 2048 * CeilDiv(r.Width, 2048*maxChunks)
		l.chunks = CeilDiv(r.Width, l.chunkWidth)
	}
	l.parts = min(r.wantedParts(l.chunks), rows)
	for _, a := range r.Program.Aggregates {
		if a.To == PerCol { // partial rows must stay small beside the rows that they sum up
			l.parts = min(l.parts, CeilDiv(rows, 16))
		}
	}
	for l.parts > 1 && r.partialBytes(l) > workspace {
		if l.clustered { // few of them run at a time, so that each further part evens out the waves
			l.parts--
		} else {
			l.parts /= 2
		}
	}
	return l
}

func (r *Rows) wantedParts(chunks int64) int64 {
	size, units := r.Height*r.Width, int64(r.Processor.Units)
	if r.Processor.Host {
		return CeilDiv(min(CeilDiv(size, 1<<15), 4*units), chunks)
	}
	if r.Program.HasProducts() {
		return min(CeilDiv(r.Height, narrowGroup), cmp.Or(r.Program.stagedBlocks(r.Processor, r.Width), r.Program.blocksPerUnit())*units)
	}
	if !r.Program.flat() { // a thread waits for each of its short rows in turn
		size = r.Height * max(r.Width, usualItems)
	}
	if size <= 1<<13 && len(r.Program.Aggregates) > 0 {
		return 1 // cheaper than a second launch to fold the parts
	}
	return CeilDiv(min(CeilDiv(size, 1<<11), blocksPerUnit*units), chunks)
}

// results returns the number of the launch's results.
func (p *Program) results() int { return len(p.Aggregates) + len(p.Crossed) }

// partials returns how a result is folded: its reduction, the number of its partial results,
// and the cells in each. With a count of 1 they go straight to the [Result].
func (r *Rows) partials(result int, l layout) fold {
	if i := result - len(r.Program.Aggregates); i >= 0 {
		return fold{reduction: Dot, count: l.parts, length: r.Width * int64(r.Program.Crossed[i].Cols)}
	}
	switch a := r.Program.Aggregates[result]; a.To {
	case PerRow:
		return fold{reduction: a.Reduction, count: l.chunks, length: r.Height}
	case PerCol:
		return fold{reduction: a.Reduction, count: l.parts, length: r.Width}
	default:
		return fold{reduction: a.Reduction, count: l.parts * l.chunks, length: 1}
	}
}

func (r *Rows) partialBytes(l layout) int64 {
	var total int64
	for i := range r.Program.results() {
		if f := r.partials(i, l); f.count > 1 {
			total += f.count * f.length * CellSize
			if f.reduction == Sum {
				total += f.count * f.length * CellSize
			}
		}
	}
	return total
}

// route returns where the parts put each aggregate, and the folds that then finish the work.
func (r *Rows) route(l layout) (first []Result, folds []fold) {
	first = make([]Result, len(r.Results), 2*len(r.Results))
	free := r.Workspace
	take := func(cells int64) memory.Buffer {
		b := free.Slice(0, cells*CellSize)
		free = free.From(b.Size)
		return b
	}
	for i, result := range r.Results {
		f := r.partials(i, l)
		if f.count == 1 {
			first[i] = result
			continue
		}
		first[i].Dst = take(f.count * f.length)
		if f.reduction == Sum {
			first[i].Carry = take(f.count * f.length)
		}
		f.from, f.to = first[i], result
		folds = append(folds, f)
	}
	return first, folds
}

var foldCode = Load("fold", source("fold.cu"))

// fold reduces count vectors of length cells, in a fixed order.
type fold struct {
	reduction     Reduction
	count, length int64
	from, to      Result
}

// Merge takes one result of so many cells into another.
type Merge struct {
	Reduction Reduction
	Length    int64
	From, To  Result
}

// Name implements [Kernel].
func (*Merge) Name() string { return "merge" }

// OnHost implements [Kernel].
func (k *Merge) OnHost(h Host) error {
	fold{k.Reduction, 1, k.Length, k.From, k.To}.onHost(h)
	return nil
}

// OnGPU implements [Kernel].
func (k *Merge) OnGPU(g GPU) error { return fold{k.Reduction, 1, k.Length, k.From, k.To}.onGPU(g) }

func (r Result) on(h Host) Target {
	return Target{Values: Cells(h, r.Dst), Carries: Cells(h, r.Carry), Accumulate: r.Accumulate}
}

func (f fold) onHost(h Host) {
	from, to := f.from.on(h), f.to.on(h)
	for i := range int(f.length) {
		t := from.at(i)
		for part := 1; part < int(f.count); part++ {
			t = f.reduction.Merge(t, from.at(part*int(f.length)+i))
		}
		f.reduction.Settle(to, i, t)
	}
}

// small reports a fold that one block of threads does sooner than another launch could start.
func (f fold) small() bool { return f.length <= BlockThreads && f.count*f.length <= 1<<13 }

// across returns the neighbouring cells that a block takes. It sets the order of rounding.
func (f fold) across() int64 {
	if f.small() {
		return CeilPow2(f.length)
	}
	return min(CeilPow2(f.length), max(8, BlockThreads/CeilPow2(f.count)))
}

func (f fold) onGPU(g GPU) error {
	shape := Shape{GridX: int(CeilDiv(f.length, f.across())), GridY: 1, Block: BlockThreads}
	args := append(make([]Arg, 0, 10), Int(int64(f.reduction)), Int(f.count), Int(f.length), Int(f.across()))
	return g.Launch(foldCode, shape, f.to.appendTo(f.from.appendTo(args))...)
}

// appendTo appends the Target of reduce.cu.
func (r Result) appendTo(args []Arg) []Arg {
	return append(args, Pointer(r.Dst), Pointer(r.Carry), Bool(r.Accumulate))
}
