package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/spillway-engine/spillway/internal/memory"
)

// Small products have a kernel of our own on a card with matrix units. Unlike a call of the BLAS, it can be
// a node of a graph whose parameters change, and can go on with a cellwise function of its result.

// smallTiling is how a small product is cut. See small.cu.
type smallTiling struct {
	rows, cols, side, depth int64
	cluster                 int64
	// leftAlong and rightAlong say that a factor's terms are neighbours in memory.
	leftAlong, rightAlong bool
	arithmetic            Arithmetic
}

var smallTiles = [...]smallTiling{
	{rows: 16, cols: 16, side: 16, depth: 128}, {rows: 32, cols: 32, side: 32, depth: 64}, {rows: 64, cols: 32, side: 32, depth: 32},
	{rows: 64, cols: 64, side: 32, depth: 32}, {rows: 128, cols: 16, side: 16, depth: 16}, {rows: 16, cols: 32, side: 16, depth: 64},
}

const (
	smallStages = 3
	// Past smallCycles, the BLAS saves more than a graph does.
	smallCycles = 40_000
)

func (t smallTiling) tiles(p *Gemm) int64 { return CeilDiv(p.M, t.rows) * CeilDiv(p.N, t.cols) }

// sharedBytes is that of the stages, or of the sums that take their place at the end.
func (t smallTiling) sharedBytes() int64 {
	return max(smallStages*(t.rows+t.cols)*t.depth, 8*t.side*t.side/t.cols*(t.cols+8)) * t.arithmetic.RealSize()
}

// cycles estimates the time of a product. A multiprocessor waits for the cache or for its matrix units, which two blocks keep busier than one.
func (t smallTiling) cycles(p *Gemm) int64 {
	const start, meeting = 3300, 2000
	units, blocks := int64(p.Processor.Units), t.tiles(p)*t.cluster
	onUnit, termsInCycle, bytesInCycle := CeilDiv(blocks, units), int64(70), int64(27)
	if t.cluster > 1 && 3*blocks > units { // clusters fill a multiprocessor before they take the next
		onUnit = 2 * CeilDiv(blocks, 2*units)
	}
	if onUnit > 1 {
		termsInCycle, bytesInCycle = 90, 34
	}
	termsInCycle = termsInCycle * [...]int64{InDouble: 2, InSingle: 3, InTF32: 6}[t.arithmetic] / 2
	terms := CeilDiv(p.K, t.cluster*t.depth) * t.depth
	loading := min(terms, p.K) * (min(t.rows, p.M) + min(t.cols, p.N)) * p.CellSize() / bytesInCycle
	return start + min(t.cluster-1, 1)*meeting + onUnit*(max(loading, terms*t.rows*t.cols/termsInCycle)+t.rows*t.cols/2+200)
}

// tiling returns the quickest tiling of a product, and whether it is small.
func (p *Gemm) tiling() (best smallTiling, small bool) {
	if p.Processor.SharedBytes == 0 || p.Upper || max(p.M, p.N, p.K) > 1<<20 || (max(p.M, p.N, p.K)+128)*max(p.A.Stride, p.B.Stride, p.C.Stride) > math.MaxInt32 {
		return best, false
	}
	least := int64(smallCycles)
	for _, t := range smallTiles {
		t.arithmetic = p.arithmetic()
		t.depth = max(t.depth, 128/p.CellSize()) // the terms cover all banks
		for t.cluster = 1; t.cluster == 1 || t.cluster <= p.Processor.Cluster && t.cluster*t.depth < 2*p.K && t.cluster*t.tiles(p) <= int64(p.Processor.Units); t.cluster *= 2 {
			if cycles := t.cycles(p); cycles < least {
				best, least, small = t, cycles, true
			}
		}
	}
	best.leftAlong, best.rightAlong = !p.TransA, p.TransB
	return best, small
}

// Small reports a product that needs no BLAS, and no workspace.
func (p *Gemm) Small() bool {
	_, small := p.tiling()
	return small
}

var smallCodes sync.Map // by smallTiling

// code returns the kernel that only stores the product.
func (t smallTiling) code() *Code {
	code, ok := smallCodes.Load(t)
	if !ok {
		code, _ = smallCodes.LoadOrStore(t, t.generate(&Program{}, "", "Real of0;", "return {p.accumulate ? p.c[at] + product : product};", "p.c[at] = f.of0;"))
	}
	return code.(*Code)
}

func (t smallTiling) generate(p *Program, functions, stored, finish, put string) *Code {
	var text strings.Builder
	line(&text, "enum { TILE_M = %d, TILE_N = %d, SIDE = %d, DEPTH = %d, STAGES = %d, CLUSTER = %d, LEFT_ALONG = %t, RIGHT_ALONG = %t };",
		t.rows, t.cols, t.side, t.depth, smallStages, t.cluster, t.leftAlong, t.rightAlong)
	line(&text, "enum { SCALARS = %d, POINTERS = %d };", max(p.Scalars, 1), max(p.Operands, 1))
	if t.cluster > 1 {
		line(&text, "#define CLUSTERED 1\n%s", source("cluster.cu"))
	}
	marks := strings.NewReplacer("//STORED", stored, "//FINISH", finish, "//PUT", put)
	code := Generated("small", text.String()+functions+productSource(t.arithmetic)+marks.Replace(source("small.cu")))
	code.Awaits = true
	return code
}

func (p *Gemm) launchSmall(g GPU, t smallTiling, code *Code, then *Rows) error {
	buffer := argPool.Get().(*[]Arg)
	defer argPool.Put(buffer)
	args := (*buffer)[:0]
	args = append(args, Int(p.M), Int(p.N), Int(p.K), Int(CeilDiv(p.K, 8*t.cluster)*8), Pointer(p.A.Buffer), Int(p.A.Stride),
		Pointer(p.B.Buffer), Int(p.B.Stride), Pointer(p.C.Buffer), Int(p.C.Stride), Bool(p.Accumulate))
	for _, v := range then.Scalars {
		args = append(args, Double(v))
	}
	args = Pad(args, max(1-len(then.Scalars), 0))
	for _, b := range then.Operands {
		args = append(args, Pointer(b))
	}
	shape := Shape{GridX: int(t.tiles(p)), GridY: int(t.cluster), Block: BlockThreads, Shared: int(t.sharedBytes())}
	return g.Launch(code, shape, Pad(args, max(1-len(then.Operands), 0))...)
}

// Folded is a small product and a cellwise function of it, as one kernel. It gives the bits of the two
// in turn, but may leave the product itself unwritten.
type Folded struct {
	product *Gemm
	then    *Rows
	tiling  smallTiling
	code    *Code
}

// Fold returns the kernel that does the work of p and then of r, of whose operands the given one is p's result.
// It returns nil if there is none. Nothing that r writes may overlap p's factors.
func Fold(p *Gemm, r *Rows, operand int) *Folded {
	program := r.Program
	t, small := p.tiling()
	if !small || p.Accumulate || p.M != r.Height || p.N != r.Width || p.C.Stride != p.N || r.segments() != 1 ||
		program.results() > 0 || program.HasProducts() || program.single(uint8(operand)) != p.Single ||
		slices.ContainsFunc(program.Stores, func(s Store) bool { return s.Span != PerCell || s.Window.set() }) {
		return nil
	}
	var members, finish, put strings.Builder
	var functions Functions
	for i, in := range program.Instrs {
		var value string
		switch {
		case in.Op == OpScalar:
			value = fmt.Sprintf("p.scalars[%d]", in.Index)
		case in.Op == OpLoad && int(in.Index) == operand && in.Span == PerCell:
			value = "product"
		case in.Op == OpLoad && int(in.Index) != operand:
			value = fmt.Sprintf("((%s*)p.operands[%d])[%s]", program.cellType(in.Index), in.Index, [...]string{Uniform: "0", PerRow: "row", PerCol: "col", PerCell: "at"}[in.Span])
		case in.Op == OpMap:
			value = functions.Call(in, nameOf)
		default:
			return nil
		}
		line(&finish, "const %s v%d = %s;", TypeName(in.Single), i, value)
	}
	var stored []string
	for i, s := range program.Stores {
		t := program.cellType(s.Operand)
		stored = append(stored, fmt.Sprintf("(%s)v%d", t, s.Value))
		line(&members, "%s of%d;", t, i)
		line(&put, "((%s*)p.operands[%d])[at] = f.of%d;", t, s.Operand, i)
	}
	line(&finish, "return {%s};", strings.Join(stored, ", "))
	return &Folded{p, r, t, t.generate(program, functions.Source(), members.String(), finish.String(), put.String())}
}

// Work returns the multiply-adds of the product.
func (f *Folded) Work() int64 { return f.product.Work() }

// Name implements [Kernel].
func (f *Folded) Name() string { return f.product.Name() }

// OnHost implements [Kernel].
func (f *Folded) OnHost(h Host) error {
	if err := f.product.OnHost(h); err != nil {
		return err
	}
	return f.then.OnHost(h)
}

// OnGPU implements [Kernel].
func (f *Folded) OnGPU(g GPU) error {
	if ready(g, f.code) {
		return f.product.launchSmall(g, f.tiling, f.code, f.then)
	}
	if err := f.product.OnGPU(g); err != nil {
		return err
	}
	return f.then.OnGPU(g)
}

// Buffers implements [Replayable].
func (f *Folded) Buffers(visit func(b *memory.Buffer, writes bool)) {
	f.product.Buffers(visit)
	f.then.Buffers(visit)
}

// Clone implements [Replayable].
func (f *Folded) Clone() Kernel { return &Folded{new(*f.product), f.then.clone(), f.tiling, f.code} }
