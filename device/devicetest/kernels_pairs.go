package devicetest

import (
	"math"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/pairs"
)

func init() { families["pairs"] = []func(rig){checkSweep, checkSweepFunctions} }

// sweepProcessor returns the device as a sweep sees it, with the matrix units if there are any.
func (r rig) sweepProcessor() kernel.Processor {
	info := r.dev.Info()
	p := kernel.Processor{Host: info.Host, Units: 2}
	if info.Features.MatrixUnits&device.MatrixFloat64 != 0 {
		p.UnitSharedBytes = info.Features.SharedBytes
	}
	return p
}

// launchSweep gives k its processor, and room for its partial results.
func (r rig) launchSweep(k *pairs.Sweep) {
	k.Processor = r.sweepProcessor()
	k.Partials = r.scratch(k.Cut(1 << 20))
	r.launch(k)
}

func inOneTile(cells device.Buffer, stride int64) pairs.Matrix {
	return pairs.Matrix{Tiles: []device.Buffer{cells}, Shift: 20, Stride: stride}
}

// checkSweep computes S = A t(B), with rowMins(S) and S B.
func checkSweep(r rig) {
	const height, width, inner = 70, 333, 5
	a, b := integers(height*inner, -4, 4), integers(width*inner, -5, 3)
	least, product := make([]float64, height), make([]float64, height*inner)
	for i := range height {
		least[i] = math.Inf(1)
		for j := range width {
			var s float64
			for k := range inner {
				s += a[i*inner+k] * b[j*inner+k]
			}
			least[i] = min(least[i], s)
			for k := range inner {
				product[i*inner+k] += s * b[j*inner+k]
			}
		}
	}
	k := &pairs.Sweep{Height: height, Width: width, Operands: []pairs.Matrix{inOneTile(r.store(a), inner), inOneTile(r.store(b), inner)}, Program: &pairs.Program{
		Instrs:   []kernel.Instr{{Op: kernel.OpApply, Span: kernel.PerCell}},
		Operands: []pairs.Operand{{Span: kernel.PerRow, Width: inner}, {Span: kernel.PerCol, Width: inner}},
		Products: []pairs.Product{{Left: 0, Right: 1}}, Rounds: 1,
		Sinks: []pairs.Sink{{Reduction: kernel.Min}, {Reduction: kernel.Dot, Multiplies: true, Factor: 1}},
	}}
	r.launchSweep(k)
	for sink, want := range [][]float64{least, product} {
		cols, got := int64(len(want)/height), r.junk(int64(len(want)))
		r.launch(&pairs.Gather{
			Reduction: k.Program.Sinks[sink].Reduction, Partials: k.PartialsOf(sink), Chunks: k.Chunks, Length: height * cols,
			RowStep: cols, ColStep: 1, To: kernel.Result{Dst: got}, Rows: height, Cols: cols, Stride: cols,
		})
		r.holds(want, got, "a sink of a sweep")
	}
}

// checkSweepFunctions holds a sweep's own division and exponential against Go's, on ordinary values and then on odd ones too.
func checkSweepFunctions(r rig) {
	const n = 160
	x := make([]float64, n)
	for i := range x {
		x[i] = math.Sin(float64(i*i+1)) * math.Exp2(float64(i%9-4))
	}
	copy(x[128:], []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, 1e-310, 1e-200, -1e200, math.MaxFloat64, 700, -720})
	stored, quotients, powers := r.store(x), r.junk(n*n), r.junk(n*n)
	r.launchSweep(&pairs.Sweep{
		Height: n, Width: n, Operands: []pairs.Matrix{inOneTile(stored, 1), inOneTile(stored, 1), inOneTile(quotients, n), inOneTile(powers, n)},
		Program: &pairs.Program{
			Instrs: []kernel.Instr{
				{Op: kernel.OpLoad, Span: kernel.PerRow}, {Op: kernel.OpLoad, Span: kernel.PerCol, Index: 1},
				{Op: kernel.OpMap, Span: kernel.PerCell, Func: cell.Div, Args: [3]kernel.Value{0, 1}},
				{Op: kernel.OpMap, Span: kernel.PerCell, Func: cell.Mul, Args: [3]kernel.Value{0, 1}},
				{Op: kernel.OpMap, Span: kernel.PerCell, Func: cell.Exp, Args: [3]kernel.Value{3}},
			},
			Operands: []pairs.Operand{{Span: kernel.PerRow, Width: 1}, {Span: kernel.PerCol, Width: 1}, {Span: kernel.PerCell, Width: 1}, {Span: kernel.PerCell, Width: 1}},
			Stores:   []kernel.Store{{Value: 2, Span: kernel.PerCell, Operand: 2}, {Value: 4, Span: kernel.PerCell, Operand: 3}}, Rounds: 1,
		},
	})
	want := make([]float64, n*n)
	for at, got := range r.load(powers) {
		a, b := x[at/n], x[at%n]
		want[at] = a / b
		if power := math.Exp(a * b); got != power && !(math.IsNaN(got) && math.IsNaN(power)) {
			r.InDelta(power, got, power*0x1p-51+0x1p-1073, "exp(%v)", a*b)
		}
	}
	r.holds(want, quotients, "the quotients of a sweep")
}
