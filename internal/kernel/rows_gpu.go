package kernel

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/spillway-engine/spillway/internal/cell"
)

// geometry is how a GPU's threads share the rows of a launch. It is part of the generated code.
type geometry struct {
	flat, full bool
	// folds says that the last block to finish folds the partial results.
	folds bool
	// A block of threads takes a group of rows at a time.
	block, group, lanes, items int
	// parked is the bytes of shared memory in which values that are the same for every row wait.
	// In registers, they would leave room for too few threads to keep the memory busy.
	parked   int
	pointers int
	// staged is the blocks on a multiprocessor if the products are those of staged.cu, and else 0.
	staged int
	// cluster is the blocks that share a row, if there are several.
	cluster int
}

// geometry keeps, if plain is set, to blocks of blockThreads threads and to static shared memory.
func (r *Rows) geometry(l layout, plain bool) geometry {
	g := geometry{flat: l.flat, block: BlockThreads, lanes: BlockThreads, items: int(r.Program.flatWidth() / BlockThreads), pointers: r.pointers()}
	if l.clustered {
		g.cluster = int(l.chunks)
	}
	switch {
	case r.Program.HasProducts():
		g.lanes, g.items = narrowLanes, int(CeilDiv(r.Width, narrowLanes))
		if g.staged = int(r.Program.stagedBlocks(r.Processor, r.Width)); g.staged > 0 {
			g.block, g.group, g.full = stagedBlock, stagedGroup, r.Width%narrowLanes == 0
			return g
		}
	case r.Program.scans():
		g.items = int(CeilDiv(l.chunkWidth, BlockThreads))
	case !l.flat:
		lanes := min(CeilPow2(CeilDiv(l.chunkWidth, usualItems*r.Program.scale())), wideBlock)
		lanes = max(lanes, min(CeilPow2(l.chunkWidth)/2, 4), CeilPow2(CeilDiv(l.chunkWidth, 16)))
		if l.chunkWidth == patchWidth && l.chunks > 1 {
			lanes = patchWidth / patchItems
		}
		if plain {
			lanes = min(lanes, BlockThreads)
		}
		g.lanes, g.block, g.items = int(lanes), max(int(lanes), BlockThreads), int(CeilDiv(l.chunkWidth, lanes))
	}
	if g.group = g.block / g.lanes; r.Program.splits(r.Width) {
		g.group = splitGroup
	}
	for v := range r.Program.Instrs {
		if bytes := r.Program.parkedBytes(Value(v), g); !plain && g.items >= parkedItems && g.parked+bytes <= r.parkingBytes() {
			g.parked += bytes
		}
	}
	if g.full = int64(g.lanes*g.items*max(g.cluster, 1)) == r.Width; l.flat {
		g.full = r.Height*r.Width%l.chunkWidth == 0 && r.SegmentRows*r.Width%l.chunkWidth == 0
	}
	return g
}

// pointers returns the length of the launch's array of operands.
func (r *Rows) pointers() int {
	switch {
	case len(r.Operands) > MaxOperands || len(r.Turned) > 0:
		return MaxPointers
	case r.segments() == 1: // packing unused parameters would slow a small launch
		return max(len(r.Operands), 1)
	}
	return MaxOperands
}

// parkedBytes returns the shared memory that a value takes if it is parked, or 0 if it is none to park.
func (p *Program) parkedBytes(v Value, g geometry) int {
	switch in := p.Instrs[v]; {
	case in.Span != PerCol || slices.ContainsFunc(p.Instrs, func(in Instr) bool { return in.Func == cell.Single && in.Args[0] == v }):
		return 0
	case in.Single:
		return g.lanes * g.items * CellSize / 2
	}
	return g.lanes * g.items * CellSize
}

// parkingBytes returns the shared memory that parked values may take.
func (r *Rows) parkingBytes() int {
	if r.Program.HasProducts() {
		return 1 << 10
	}
	return int(min(max(r.Processor.SharedBytes, 32<<10), 64<<10))
}

// gpuPlan is what the launches of one [Rows] have in common, wherever its buffers lie.
type gpuPlan struct {
	layout   layout
	geometry geometry
	variant  *variant
	// shared is the bytes of shared memory for the compiled code.
	shared int
}

func (r *Rows) planFor(g GPU) gpuPlan {
	l := r.layout(r.Workspace.Size)
	_, plain := g.(OpenCL) // whose blocks also cannot see each other's results
	geo, p := r.geometry(l, plain), r.Program
	_, folds := r.route(l)
	geo.folds = !plain && len(folds) > 0 && len(folds) == len(p.Aggregates) && len(folds) <= MaxResults/2 && l.chunks == 1 &&
		geo.block == BlockThreads && !p.HasProducts() && !slices.ContainsFunc(folds, func(f fold) bool { return !f.small() })
	return gpuPlan{l, geo, p.variant(geo), p.productBytes(geo, r.Width) + geo.parked}
}

// OnGPU implements [Kernel].
func (r *Rows) OnGPU(g GPU) error {
	if r.Program.Blocked != nil {
		return r.blockedOnGPU(g)
	}
	var plan gpuPlan
	if r.kept == nil {
		plan = r.planFor(g)
	} else {
		plan = r.kept.get(r, g)
	}
	l, geo, p := plan.layout, plan.geometry, r.Program
	results, folds := r.route(l)
	buffer := argPool.Get().(*[]Arg)
	defer argPool.Put(buffer)

	shape := Shape{GridX: int(l.parts), GridY: int(l.chunks), Block: geo.block}
	code, args := p.interpreter(), (*buffer)[:0]
	if r.interprets(g, plan.variant, geo) {
		geo.pointers = MaxOperands
		args = p.appendScript(r.appendParams(args, geo, results, MaxScalars, MaxResults), geo)
	} else {
		if shape.Shared = plan.shared; geo.folds {
			results, folds = append(results, r.Results...), nil
		}
		code, args = plan.variant.compiled(p, geo), r.appendParams(args, geo, results, max(p.Scalars, 1), max(len(results), 1))
	}
	if err := g.Launch(code, shape, args...); err != nil {
		return err
	}
	for _, f := range folds {
		if err := f.onGPU(g); err != nil {
			return err
		}
	}
	return nil
}

// keptPlan is the plan of a kernel that is replayed, and of its clones.
type keptPlan struct {
	once sync.Once
	plan gpuPlan
}

func (k *keptPlan) get(r *Rows, g GPU) gpuPlan {
	k.once.Do(func() { k.plan = r.planFor(g) })
	return k.plan
}

// appendParams appends the Params of rows.cu, whose arrays have the given lengths.
func (r *Rows) appendParams(args []Arg, geo geometry, results []Result, scalarsLen, resultsLen int) []Arg {
	height, segmentRows, groupRows := r.Height, r.SegmentRows, int64(geo.group)
	if geo.flat {
		height, segmentRows, groupRows = height*r.Width, segmentRows*r.Width, r.Program.flatWidth()
	}
	segments, inSegment := r.segments(), CeilDiv(segmentRows, groupRows)
	groups := (segments-1)*inSegment + CeilDiv(height-(segments-1)*segmentRows, groupRows)
	args = append(args, Int(height), Int(r.Width), Int(segmentRows), Int(segments),
		Int(groups), Int(inSegment), Int(r.FirstRow), Int(r.FirstCol))
	for _, v := range r.Scalars {
		args = append(args, Double(v))
	}
	args = Pad(args, scalarsLen-len(r.Scalars))
	for _, result := range results {
		args = result.appendTo(args)
	}
	args = Pad(args, 3*(resultsLen-len(results)))
	for _, b := range r.Operands {
		args = append(args, Pointer(b))
	}
	for _, b := range r.Turned {
		args = append(args, Pointer(b))
	}
	return Pad(args, geo.pointers-len(r.Operands)-len(r.Turned))
}

var argPool = sync.Pool{New: func() any {
	args := make([]Arg, 0, 512)
	return &args
}}

// Interpreting is counted in instructions on cells, and gives the same bits as compiled code. A program is compiled in the
// background once that has cost prepareAfter. It is waited for from compileAfter, some milliseconds, unless the launches are small.
const (
	launchCost   = 1 << 23
	prepareAfter = 8 * launchCost
	compileAfter = 48 * launchCost
)

func (r *Rows) interprets(g GPU, v *variant, geo geometry) bool {
	if r.Processor.Strategy == Compile || geo.pointers > MaxOperands || geo.cluster > 0 || !v.interpretable {
		return false
	} else if r.Processor.Strategy == Interpret {
		return true
	}
	cost, spent := launchCost+r.Height*r.Width*v.work, v.spent.Load()
	if spent < compileAfter {
		spent = v.spent.Add(cost)
	}
	worth := spent >= compileAfter
	if background, ok := g.(Preparer); ok && spent >= prepareAfter && cost < prepareAfter {
		worth = background.Ready(v.compiled(r.Program, geo))
	}
	return !worth
}

// variant is a program in one geometry.
type variant struct {
	key      string
	spent    atomic.Int64
	generate sync.Once
	code     *Code
	// work is what the interpreter does for each cell, if it can run the program.
	interpretable bool
	work          int64
}

func (v *variant) compiled(p *Program, geo geometry) *Code {
	v.generate.Do(func() {
		v.code = Generated("rows", generate(p, geo))
		v.code.Awaits, v.code.Serial = !p.HasProducts(), geo.folds
	})
	return v.code
}

// variants lets a loop generate its kernels once.
var variants, _ = lru.New[uint64, *variant](4096) // fails only on a size below 1

var variantSeed = maphash.MakeSeed()

func (p *Program) variant(g geometry) *variant {
	bytes := p.appendKey(make([]byte, 0, 512))
	for _, n := range [...]int{int(Bool(g.flat).Word), int(Bool(g.full).Word), int(Bool(g.folds).Word), g.block, g.lanes, g.items, g.parked / 4, g.pointers, g.staged, g.cluster} {
		bytes = binary.LittleEndian.AppendUint16(bytes, uint16(n))
	}
	hash := maphash.Bytes(variantSeed, bytes)
	v, ok := variants.Get(hash)
	if !ok || v.key != string(bytes) {
		v = &variant{key: string(bytes), interpretable: p.interpretable(), work: p.interpreterWork()}
		variants.Add(hash, v)
	}
	return v
}
