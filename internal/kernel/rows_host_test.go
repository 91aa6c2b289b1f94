package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/memory"
)

// onHost runs a program on one segment of each operand, and returns results of the given lengths.
func onHost(t *testing.T, p *Program, height, width int, operands [][]byte, lengths ...int) (results [][]float64) {
	t.Helper()
	p.Operands = len(operands)
	r := &Rows{Program: p, Scalars: []float64{0.1}, Height: int64(height), Width: int64(width), SegmentRows: int64(height), Processor: Processor{Host: true, Units: 1}}
	for _, o := range operands {
		r.Operands = append(r.Operands, InMemory(o))
	}
	for i, n := range lengths {
		results = append(results, make([]float64, n))
		r.Results = append(r.Results, Result{Dst: InMemory(memory.Bytes(results[i]))})
	}
	r.Workspace = InMemory(make([]byte, r.WorkspaceSize(1<<24)))
	require.NoError(t, r.OnHost(OneCore{}))
	return results
}

func smallWholes(rng *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(rng.IntN(19) - 9)
	}
	return x
}

func loadSingle(operand uint8) Instr {
	return Instr{Op: OpLoad, Span: PerCell, Index: operand, Single: true}
}

func TestTheHostAggregatesFloat32AtAnyWidth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{2, 7, 16, longRow + 3, 2500, MaxRowWidth + 5} {
		height := 700001/width + 300 // enough strips to be folded on the way
		x, w := smallWholes(rng, height*width), make([]float64, height)
		for row := range w {
			w[row] = float64(rng.IntN(5))
		}
		x[rng.IntN(len(x))], x[rng.IntN(len(x))] = 50, -50
		p := &Program{Single: 1, Instrs: []Instr{
			loadSingle(0), {Op: OpLoad, Span: PerRow, Index: 1}, {Op: OpMap, Span: PerRow, Func: cell.Single, Single: true, Args: [3]Value{1}},
		}}
		var want [][]float64
		var lengths []int
		for _, to := range []Span{Uniform, PerRow, PerCol} {
			for _, r := range []Reduction{Sum, Min, Max, Dot} {
				p.Aggregates = append(p.Aggregates, Aggregate{Reduction: r, Args: [2]Value{0, 2}, From: PerCell, To: to, Single: true})
				totals := slices.Repeat([]float64{r.Identity()}, [...]int{1, height, width}[to])
				for i, v := range x {
					total := &totals[[...]int{0, i / width, i % width}[to]]
					*total = [...]float64{Sum: *total + float64(v), Min: min(*total, float64(v)), Max: max(*total, float64(v)), Dot: *total + float64(v)*w[i/width]}[r]
				}
				want, lengths = append(want, totals), append(lengths, len(totals))
			}
		}
		for i, got := range onHost(t, p, height, width, [][]byte{memory.Bytes(x), memory.Bytes(w)}, lengths...) {
			require.True(t, slices.Equal(want[i], got), "%+v at a width of %d", p.Aggregates[i], width)
		}
	}
}

func TestTheHostsSumsOfFloat32DoNotDrift(t *testing.T) {
	const height, width, tenth = 1 << 20, 3, float32(0.1)
	x := memory.Bytes(slices.Repeat([]float32{tenth}, height*width))
	p := &Program{
		Single: 1, Arithmetic: InSingle, Instrs: []Instr{loadSingle(0)}, Crossed: []Crossed{{Factor: Factor{Cols: width}}},
		Aggregates: []Aggregate{{Reduction: Sum, From: PerCell, To: PerCol, Single: true}},
	}
	got := onHost(t, p, height, width, [][]byte{x}, width, width*width)
	require.InEpsilon(t, height*float64(tenth), got[0][1], 1e-6)
	require.InEpsilon(t, height*float64(tenth)*float64(tenth), got[1][4], 3e-6)
}

func TestTheHostRoundsEachStepAsFloat32Does(t *testing.T) {
	const height, width = 301, 13
	rng := rand.New(rand.NewPCG(1, 2))
	x, singles, doubles := make([]float32, height*width), make([]float32, height*width), make([]float64, height*width)
	for i := range x {
		x[i] = rng.Float32()
	}
	step := func(f *cell.Func, a, b Value) Instr {
		return Instr{Op: OpMap, Span: PerCell, Func: f, Single: true, Args: [3]Value{a, b}}
	}
	onHost(t, &Program{
		Single: 0b11, Scalars: 1,
		Instrs: []Instr{
			loadSingle(0), {Op: OpScalar}, {Op: OpMap, Func: cell.Single, Single: true, Args: [3]Value{1}},
			step(cell.Mul, 0, 0), step(cell.Add, 3, 2), step(cell.Sqrt, 4, 0), step(cell.Div, 0, 5),
			{Op: OpRowReduce, Span: PerRow, Reduction: Max, Single: true, Args: [3]Value{6}}, step(cell.Sub, 6, 7),
			{Op: OpMap, Span: PerCell, Func: cell.Mul, Args: [3]Value{8, 1}},
		},
		Stores: []Store{{Value: 8, Span: PerCell, Operand: 1}, {Value: 9, Span: PerCell, Operand: 2}},
	}, height, width, [][]byte{memory.Bytes(x), memory.Bytes(singles), memory.Bytes(doubles)})
	for i, v := range x {
		x[i] = v / float32(math.Sqrt(float64(float32(v*v)+0.1)))
	}
	for i, v := range x {
		want := v - slices.Max(x[i/width*width:][:width])
		require.True(t, want == singles[i] && float64(want)*0.1 == doubles[i], "cell %d", i)
	}
}

func TestTheHostMultipliesNarrowFloat32(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i, size := range [][3]int{{5, 3, 2}, {5003, 9, 16}, {100, 600, 21}} {
		height, cols, width, flipped := size[0], size[1], size[2], i%2 == 1
		x, b := smallWholes(rng, height*cols), smallWholes(rng, cols*width)
		got, want, crossed := make([]float32, height*width), make([]float32, height*width), make([]float64, width*cols)
		for at := range want {
			row, col := at/width, at%width
			for k, v := range x[row*cols:][:cols] {
				want[at] += v * b[map[bool]int{false: k*width + col, true: col*cols + k}[flipped]]
			}
			for k, v := range x[row*cols:][:cols] {
				crossed[col*cols+k] += float64(want[at] * v)
			}
		}
		results := onHost(t, &Program{
			Single: 0b111, Arithmetic: InTF32, Instrs: []Instr{{Op: OpApply, Span: PerCell, Single: true}}, Stores: []Store{{Span: PerCell, Operand: 2}},
			Applied: []Applied{{Factor: Factor{Cols: cols}, Small: 1, Flipped: flipped}}, Crossed: []Crossed{{Factor: Factor{Cols: cols}}},
		}, height, width, [][]byte{memory.Bytes(x), memory.Bytes(b), memory.Bytes(got)}, len(crossed))
		require.True(t, slices.Equal(want, got) && slices.Equal(crossed, results[0]), size)
	}
}
