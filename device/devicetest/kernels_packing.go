package devicetest

import (
	"math"
	"math/rand/v2"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/packing"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
)

func init() { families["packing"] = []func(rig){checkPacking, checkMerge} }

// packSection returns the packed form of some cells, which must unpack to the same bits.
func (r rig) packSection(s packed.Section, cells []byte) device.Buffer {
	src, survey := put(r, cells), r.junk(s.SurveyWords())
	r.launch(&packing.Survey{Section: s, Dst: survey, Src: src})
	plan := s.Plan(get[uint64](r, survey))
	section, back := r.junk(plan.Words), r.scratch(src.Size).Slice(0, src.Size)
	r.launch(&packing.Pack{Section: s, Dst: section, Table: put(r, plan.Table), Src: src})
	r.launch(&packing.Unpack{Section: s, Dst: back, Src: section})
	r.Equal(cells, get[uint8](r, back), "%+v", s)
	return section
}

func checkPacking(r rig) {
	const rows, cols = 700, 6
	random := rand.New(rand.NewPCG(1, 9))
	x := tabulate(rows, cols, func(i, j int64) float64 {
		if j < 3 && i%97 == j {
			return []float64{math.NaN(), math.Copysign(0, -1), math.Inf(-1), math.Pi, 5e-324}[i/97%5]
		}
		n := float64(random.IntN(2000) - 700)
		return []float64{n, n / 100, float64(float32(random.NormFloat64())), 7, random.NormFloat64(), n * 1e9}[j]
	})
	section := r.packSection(packed.NewSection(packed.Float64, rows, cols), memory.Bytes(x))
	r.Less(section.Size, int64(rows*(12+12+32+0+64+41)/8+1000))

	singles, counts := make([]float32, len(x)), make([]int32, len(x)-1)
	for i := range counts {
		singles[i], counts[i] = float32(x[i]), int32(i/3-50)
	}
	r.packSection(packed.NewSection(packed.Float32, rows, cols), memory.Bytes(singles))
	r.Less(r.packSection(packed.NewSection(packed.Int32, 1, int64(len(counts))), memory.Bytes(counts)).Size, int64(len(counts)*12/8))
	r.readsPacked(section, x, cols)

	for i := range x {
		if x[i] = float64(random.IntN(9999)-5000) / 100; i%501 == 0 {
			x[i] = []float64{math.NaN(), math.E}[i%2]
		}
	}
	r.readsPacked(r.packSection(packed.NewSection(packed.Float64, rows*cols, 1), memory.Bytes(x)), x, rows)
}

func (r rig) readsPacked(section device.Buffer, x []float64, cols int64) {
	rows := int64(len(x)) / cols
	for _, aggregates := range [][]kernel.Aggregate{nil, {{Reduction: kernel.Max, From: kernel.PerCell, To: kernel.PerCol}}} {
		copied := r.junk(rows * cols)
		r.launchRows(&kernel.Rows{
			Program: &kernel.Program{
				Operands: 2, Packed: 1, Instrs: []kernel.Instr{{Op: kernel.OpLoad, Span: kernel.PerCell}},
				Stores: []kernel.Store{{Span: kernel.PerCell, Operand: 1}}, Aggregates: aggregates,
			},
			Operands: []device.Buffer{section, copied}, Height: rows, Width: cols, Results: []kernel.Result{{Dst: r.junk(cols)}}[:len(aggregates)],
		})
		r.holds(x, copied, "a pipeline that reads packed cells")
	}
}

func checkMerge(r rig) {
	for _, n := range []int64{1, 700} {
		a, b := integers(n, -9, 9), integers(n, 0, 5)
		sum, greatest := r.store(a), r.store(a)
		r.launch(&kernel.Merge{Length: n, From: kernel.Result{Dst: r.store(b), Carry: r.store(b)}, To: kernel.Result{Dst: sum, Accumulate: true}})
		r.launch(&kernel.Merge{Reduction: kernel.Max, Length: n, From: kernel.Result{Dst: r.store(b)}, To: kernel.Result{Dst: greatest, Accumulate: true}})
		r.holds(tabulate(1, n, func(_, j int64) float64 { return a[j] + 2*b[j] }), sum, "merged sums")
		r.holds(tabulate(1, n, func(_, j int64) float64 { return max(a[j], b[j]) }), greatest, "merged maxima")
	}
}
