package packing_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/packing"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// roundTrip returns the bits that a cell takes.
func roundTrip(t *testing.T, s packed.Section, cells []byte) float64 {
	t.Helper()
	words := func(w []uint64) memory.Buffer { return kernel.InMemory(memory.Bytes(w)) }
	survey, back := make([]uint64, s.SurveyWords()), make([]byte, len(cells))
	require.NoError(t, (&packing.Survey{Section: s, Dst: words(survey), Src: kernel.InMemory(cells)}).OnHost(kernel.OneCore{}))
	plan := s.Plan(survey)
	section := words(make([]uint64, plan.Words))
	require.NoError(t, (&packing.Pack{Section: s, Dst: section, Table: words(plan.Table), Src: kernel.InMemory(cells)}).OnHost(kernel.OneCore{}))
	require.NoError(t, (&packing.Unpack{Section: s, Dst: kernel.InMemory(back), Src: section}).OnHost(kernel.OneCore{}))
	require.Equal(t, cells, back)
	return float64(64*plan.Words) / float64(s.Cells())
}

var odd = []float64{
	math.NaN(), math.Float64frombits(0xfff0000000000123), math.Copysign(0, -1), math.Inf(1), math.Inf(-1),
	5e-324, 1e-40, float64(float32(1e-40)), math.MaxFloat64, math.MaxFloat32, 1 << 52, -(1 << 53) - 2, 1.0 / 3,
}

func TestRandomColumnsLoseNoBit(t *testing.T) {
	sharedtest.Seeds(t, 300, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 19))
		rows, cols := 1+random.IntN(600), 1+random.IntN(9)
		if seed%10 == 0 { // a row that is longer than a run of the vector units
			rows, cols = 64+random.IntN(8), 250+random.IntN(300)
		}
		cells, singles, wholes := make([]float64, rows*cols), make([]float32, rows*cols), make([]int32, rows*cols)
		for j := range cols {
			kind, levels, power, oddOnes := random.IntN(5), int64(1)<<random.IntN(54), math.Pow10(random.IntN(17)), math.Pow(random.Float64(), 6)
			for i := j; i < len(cells); i += cols {
				n := float64(random.Int64N(levels) - levels/3)
				cells[i] = []float64{n, n / power, n * (1 / power), float64(float32(n / power)), math.Float64frombits(random.Uint64())}[kind]
				if random.Float64() < oddOnes {
					cells[i] = odd[random.IntN(len(odd))]
				}
				singles[i], wholes[i] = float32(cells[i]), int32(int64(n))
			}
		}
		roundTrip(t, packed.NewSection(packed.Float64, int64(rows), int64(cols)), memory.Bytes(cells))
		roundTrip(t, packed.NewSection(packed.Float32, int64(rows), int64(cols)), memory.Bytes(singles))
		roundTrip(t, packed.NewSection(packed.Int32, int64(rows), int64(cols)), memory.Bytes(wholes))
	})
}

func TestCellsTakeTheBitsOfTheirRange(t *testing.T) {
	const rows, cols = 8192, 8
	random := rand.New(rand.NewPCG(1, 19))
	for name, c := range map[string]struct {
		cell func(col int) float64
		bits float64
	}{
		"bytes":                {func(int) float64 { return float64(random.IntN(256)) }, 8},
		"prices":               {func(int) float64 { return float64(random.IntN(10000)-5000) / 100 }, 14},
		"a constant":           {func(int) float64 { return 0.25 }, 0},
		"columns far apart":    {func(col int) float64 { return float64(col*1e9 + random.IntN(16)) }, 4},
		"half of them missing": {func(int) float64 { return []float64{math.NaN(), float64(random.IntN(100))}[random.IntN(2)] }, 7},
		"float32":              {func(int) float64 { return float64(float32(random.NormFloat64())) }, 32},
		"full precision":       {func(int) float64 { return random.NormFloat64() }, 64},
	} {
		cells := make([]float64, rows*cols)
		for i := range cells {
			cells[i] = c.cell(i % cols)
		}
		require.InDelta(t, c.bits, roundTrip(t, packed.NewSection(packed.Float64, rows, cols), memory.Bytes(cells)), 0.1, name)
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(memory.Bytes(odd), uint8(0), uint8(1), uint8(40))
	f.Add(memory.Bytes([]float64{1.5, -2.25, 100, 0.01}), uint8(0), uint8(3), uint8(90))
	f.Add(memory.Bytes([]float32{0.1, 7, -3e9}), uint8(1), uint8(2), uint8(70))
	f.Add(memory.Bytes([]int32{math.MinInt32, 0, math.MaxInt32}), uint8(2), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, pattern []byte, kind, cols, rows uint8) {
		s := packed.NewSection(packed.Type(kind%3), int64(rows)+1, int64(cols%16)+1)
		cells := make([]byte, s.Cells()*s.Type.Size())
		for at := 0; at < len(cells) && len(pattern) > 0; {
			at += copy(cells[at:], pattern)
		}
		roundTrip(t, s, cells)
	})
}

func BenchmarkOnOneCore(b *testing.B) {
	const rows, cols = 2048, 256
	random := rand.New(rand.NewPCG(1, 19))
	for name, cell := range map[string]func(col int) float64{
		"bytes":  func(int) float64 { return float64(random.IntN(256)) },
		"prices": func(int) float64 { return float64(random.IntN(10000)) / 100 },
		"mixed":  func(col int) float64 { return float64(random.IntN(4<<(col%12))) / math.Pow10(col%3) },
	} {
		s, cells := packed.NewSection(packed.Float64, rows, cols), make([]float64, rows*cols)
		for i := range cells {
			cells[i] = cell(i % cols)
		}
		words := func(w []uint64) memory.Buffer { return kernel.InMemory(memory.Bytes(w)) }
		survey, src := make([]uint64, s.SurveyWords()), kernel.InMemory(memory.Bytes(cells))
		time := func(k kernel.Kernel) {
			require.NoError(b, k.OnHost(kernel.OneCore{}))
			b.Run(name+"/"+k.Name(), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, k.OnHost(kernel.OneCore{}))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/(rows*cols), "ns/cell")
			})
		}
		time(&packing.Survey{Section: s, Dst: words(survey), Src: src})
		plan := s.Plan(survey)
		section := words(make([]uint64, plan.Words))
		time(&packing.Pack{Section: s, Dst: section, Table: words(plan.Table), Src: src})
		time(&packing.Unpack{Section: s, Dst: src, Src: section})
	}
}
