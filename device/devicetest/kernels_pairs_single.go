package devicetest

import (
	"math"
	"math/rand/v2"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/pairs"
)

func init() {
	families["pairs of float32"] = []func(rig){checkSingleProducts, checkLongSingleSums, checkSingleQuotients}
}

// unitOf returns the relative rounding error of a factor.
func unitOf(by kernel.Arithmetic) float64 {
	if by == kernel.InTF32 {
		return 0x1p-11
	}
	return 0x1p-24
}

// storedProduct returns the cells of A t(B), as a sweep of float32 stores them.
func (r rig) storedProduct(by kernel.Arithmetic, a, b []float32, inner int, swapped bool) []float32 {
	height, width := int64(len(a)/inner), int64(len(b)/inner)
	cells := put(r, make([]float32, height*width))
	r.launchSweep(&pairs.Sweep{
		Height: height, Width: width, Operands: []pairs.Matrix{inOneTile(put(r, a), int64(inner)), inOneTile(put(r, b), int64(inner)), inOneTile(cells, width)},
		Program: &pairs.Program{
			Instrs: []kernel.Instr{{Op: kernel.OpApply, Span: kernel.PerCell, Single: true}},
			Operands: []pairs.Operand{
				{Span: kernel.PerRow, Width: inner, Single: true}, {Span: kernel.PerCol, Width: inner, Single: true}, {Span: kernel.PerCell, Width: 1, Single: true},
			},
			Products: []pairs.Product{{Left: 0, Right: 1, Swapped: swapped}}, Stores: []kernel.Store{{Span: kernel.PerCell, Operand: 2}}, Rounds: 1, Arithmetic: by,
		},
	})
	return get[float32](r, cells)
}

// checkSingleProducts holds a product against one of float64, and against the product of the transposes, which has the same bits.
func checkSingleProducts(r rig) {
	const height, width, inner = 135, 172, 21
	random, a, b := rand.New(rand.NewPCG(3, 4)), make([]float32, height*inner), make([]float32, width*inner)
	for _, cells := range [][]float32{a, b} {
		for i := range cells {
			cells[i] = float32(random.NormFloat64())
		}
	}
	a[5], a[40], b[100], b[26] = float32(math.Inf(1)), float32(math.NaN()), float32(math.Inf(-1)), 1
	for _, by := range []kernel.Arithmetic{kernel.InSingle, kernel.InTF32} {
		turned := r.storedProduct(by, b, a, inner, true)
		for at, got := range r.storedProduct(by, a, b, inner, false) {
			var want, size float64
			i, j := at/width, at%width
			for k := range inner {
				term := float64(a[i*inner+k]) * float64(b[j*inner+k])
				want, size = want+term, size+math.Abs(term)
			}
			other := turned[j*height+i]
			if math.IsNaN(want) {
				r.True(math.IsNaN(float64(got)) && math.IsNaN(float64(other)), "cell %d, %d is %v and %v, not NaN", i, j, got, other)
				continue
			}
			if r.Equal(got, other, "cell %d, %d of the transposes", i, j); math.IsInf(want, 0) {
				r.Equal(want, float64(got), "cell %d, %d", i, j)
			} else {
				r.InDelta(want, got, size*(2*unitOf(by)+0x1p-22), "cell %d, %d", i, j)
			}
		}
	}
}

// checkLongSingleSums adds up so many equal terms that a running sum of float32 would be off by a part in 5000.
func checkLongSingleSums(r rig) {
	const height, width, wide, term = 3, 20011, 2, float32(0.1)
	factor := make([]float32, width*wide)
	for i := range factor {
		factor[i] = 1
	}
	k := &pairs.Sweep{Height: height, Width: width, Scalars: []float64{float64(term)}, Operands: []pairs.Matrix{inOneTile(put(r, factor), wide)}, Program: &pairs.Program{
		Instrs:   []kernel.Instr{{Op: kernel.OpScalar}, {Op: kernel.OpMap, Func: cell.Single, Single: true}},
		Operands: []pairs.Operand{{Span: kernel.PerCol, Width: wide, Single: true}}, Scalars: 1, Rounds: 1, Arithmetic: kernel.InSingle,
		Sinks: []pairs.Sink{
			{Reduction: kernel.Sum, Args: [2]kernel.Value{1}, Single: true}, {Reduction: kernel.Dot, Args: [2]kernel.Value{1}, Single: true, Multiplies: true},
		},
	}}
	k.Processor = r.sweepProcessor()
	k.Partials = r.scratch(k.Cut(0))
	r.launch(k)
	for sink, cells := range []int{height, height * wide} {
		for _, got := range r.load(k.PartialsOf(sink))[:cells] {
			r.InEpsilon(width*float64(term), got, 4e-6, "sink %d", sink)
		}
	}
}

// checkSingleQuotients holds a sweep's own divisions against Go's, on ordinary values and then on odd ones too.
// A quotient that is stored is rounded rightly, but for OpenCL's, and one that is only added up nearly so.
func checkSingleQuotients(r rig) {
	const n = 160
	x := make([]float64, n)
	for i := range x {
		x[i] = float64(float32(math.Sin(float64(i*i+1)) * math.Exp2(float64(i%9-4))))
	}
	x[3] = 0
	copy(x[128:], []float64{math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 0x1p-149, 0x3p-130, 0x5p-90, -0x7p90, math.MaxFloat32})
	stored, quotients := r.store(x), put(r, make([]float32, n*n))
	divide := func(rows, cols int64, right device.Buffer, stores []kernel.Store, sinks []pairs.Sink) *pairs.Sweep {
		k := &pairs.Sweep{Height: rows, Width: cols, Operands: []pairs.Matrix{inOneTile(stored, 1), inOneTile(right, 1), inOneTile(quotients, n)}, Program: &pairs.Program{
			Instrs: []kernel.Instr{
				{Op: kernel.OpLoad, Span: kernel.PerRow}, {Op: kernel.OpMap, Span: kernel.PerRow, Func: cell.Single, Single: true},
				{Op: kernel.OpLoad, Span: kernel.PerCol, Index: 1}, {Op: kernel.OpMap, Span: kernel.PerCol, Func: cell.Single, Args: [3]kernel.Value{2}, Single: true},
				{Op: kernel.OpMap, Span: kernel.PerCell, Func: cell.Div, Args: [3]kernel.Value{3, 1}, Single: true},
			},
			Operands: []pairs.Operand{{Span: kernel.PerRow, Width: 1}, {Span: kernel.PerCol, Width: 1}, {Span: kernel.PerCell, Width: 1, Single: true}},
			Stores:   stores, Sinks: sinks, Rounds: 1,
		}}
		r.launchSweep(k)
		return k
	}
	near := func(a, b, got, slack float64) {
		if want := float64(float32(a) / float32(b)); math.Float64bits(got) != math.Float64bits(want) && !(math.IsNaN(got) && math.IsNaN(want)) {
			r.Less(math.Abs(got-want), slack*(math.Abs(want)+0x1p-126), "%v / %v is %v, not %v", a, b, got, want)
		}
	}
	slack := 0.0
	if !r.hasMatrixUnits() && !r.dev.Info().Host {
		slack = 0x1p-21
	}
	divide(n, n, stored, []kernel.Store{{Value: 4, Span: kernel.PerCell, Operand: 2}}, nil)
	for at, got := range get[float32](r, quotients) {
		near(x[at%n], x[at/n], float64(got), slack)
	}
	for _, a := range []float64{3, 0x1p-140} {
		k := divide(n, 1, r.store([]float64{a}), nil, []pairs.Sink{{Reduction: kernel.Sum, Args: [2]kernel.Value{4}, Single: true}})
		for i, got := range r.load(k.PartialsOf(0))[:n] {
			near(a, x[i], got, 0x1p-21)
		}
	}
}
