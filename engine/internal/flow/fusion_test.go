package flow_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

func smallIntegers(t *testing.T, g *flow.Graph, rng *rand.Rand, rows, cols int64) pair {
	t.Helper()
	want := tabulate(rows, cols, func(_, _ int64) float64 { return float64(rng.IntN(7) - 3) })
	n, err := g.FromCells(rows, cols, want.cells)
	require.NoError(t, err)
	return pair{node: n, want: want}
}

func (p plain) transposed() plain {
	return tabulate(p.cols, p.rows, func(i, j int64) float64 { return p.at(j, i) })
}

// t(x) f(x b) for narrow b, with each way of turning the products, on ragged tiles.
func TestPipelinesWithNarrowProducts(t *testing.T) {
	for i, c := range []struct{ rows, cols, k, tile int64 }{
		{333, 128, 32, 64 << 10}, {700, 7, 2, 8 << 10}, {450, 33, 9, 32 << 10}, {515, 50, 17, 16 << 10},
		{300, 200, 24, 128 << 10}, {290, 420, 5, 256 << 10}, {900, 20, 30, 32 << 10}, {200, 90, 40, 64 << 10},
		{83, 1024, 16, 256 << 10}, {150, 785, 10, 256 << 10}, {93, 400, 30, 128 << 10},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			g, rng := newGraph(t, devicetest.Open(t), setup{tile: c.tile, single: i%3 == 0}), rand.New(rand.NewPCG(uint64(i), 2))
			x, b := smallIntegers(t, g, rng, c.rows, c.cols), smallIntegers(t, g, rng, c.cols, c.k)
			right := b.node
			if i%2 == 0 {
				turned, err := g.FromCells(c.k, c.cols, b.want.transposed().cells)
				require.NoError(t, err)
				right = g.Transpose(turned)
			}
			d := g.MatMul(x.node, right)
			p := g.Map(cell.Sub, d, g.Reduce(kernel.Min, op.EachRow, d))
			scores := x.want.times(b.want)
			least := scores.fold(op.EachRow, func(a, b float64) float64 { return min(a, b) })
			shifted := tabulate(c.rows, c.k, func(i, j int64) float64 { return scores.at(i, j) - least.at(i, j) })
			result, want := g.MatMul(g.Transpose(p), x.node), shifted.transposed().times(x.want)
			if i%4 >= 2 {
				result, want = g.MatMul(g.Transpose(x.node), p), want.transposed()
			}
			sums := g.Reduce(kernel.Sum, op.EachCol, p)
			g.Hold(sums, "sums")
			requireSame(t, want.cells, cellsOf(t, g, result), "the product")
			requireSame(t, shifted.fold(op.EachCol, func(a, b float64) float64 { return a + b }).cells, cellsOf(t, g, sums), "the sums")
			if g.Runner().Processor.SharedBytes > 128<<10 && !g.Runner().Single && c.k <= kernel.MaxNarrowWidth {
				require.EqualValues(t, 1, total(g, stats.Kernel).Count)
			}
		})
	}
}

// softmaxStep has every kind of reduction, and rounds at each.
func softmaxStep(g *flow.Graph, rows, cols int64) []*flow.Node {
	x, v := composite.Uniform(g, rows, cols, -1, 1, 1), composite.Uniform(g, cols, 1, -1, 1, 2)
	e := g.Map(cell.Exp, g.Map(cell.Sub, x, g.Reduce(kernel.Max, op.EachRow, x)))
	p := g.Map(cell.Div, e, g.Reduce(kernel.Sum, op.EachRow, e))
	u := g.Map(cell.Mul, g.MatMul(p, v), g.RowNumbers(rows))
	return []*flow.Node{p, u, g.MatMul(g.Transpose(x), u), g.Reduce(kernel.Sum, op.EachCol, p), g.Reduce(kernel.Sum, op.All, u), g.Reduce(kernel.Sum, op.All, e)}
}

// softmaxCells returns the cells of all results of a softmaxStep.
func softmaxCells(t *testing.T, shape [2]int64, strategy kernel.Strategy, s setup) (all []float64) {
	t.Helper()
	g := newGraph(t, devicetest.Open(t), s)
	g.Runner().Processor.Strategy = strategy
	nodes := softmaxStep(g, shape[0], shape[1])
	require.NoError(t, g.Compute(flow.Small, nodes...))
	for _, n := range nodes {
		all = append(all, cellsOf(t, g, n)...)
	}
	return all
}

func TestWaysOfRunningAPipelineAgree(t *testing.T) {
	for _, shape := range [][2]int64{{5000, 1}, {900, 3}, {300, 100}, {40, 1030}, {9, 5000}, {3, 9001}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			t.Parallel()
			compiled := softmaxCells(t, shape, kernel.Compile, setup{})
			requireSame(t, compiled, softmaxCells(t, shape, kernel.Interpret, setup{}), "the interpreter gives the same bits")
			for i, v := range softmaxCells(t, shape, kernel.Interpret, setup{unfused: true}) {
				require.InDelta(t, v, compiled[i], 1e-10*max(1, v, -v), "unfused")
			}
		})
	}
}

func TestASolversShortVectorsShareOneKernel(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{})
	r := store(t, g, func() *flow.Node { return g.RowNumbers(4) })
	before := total(g, stats.Kernel).Count
	n := store(t, g, func() *flow.Node {
		unit := g.Map(cell.Div, r, g.Reduce(kernel.Sum, op.All, r))
		return g.Map(cell.Sub, g.Transpose(unit), g.Reduce(kernel.Max, op.All, unit))
	})
	require.Equal(t, before+1, total(g, stats.Kernel).Count)
	require.InDeltaSlice(t, []float64{-0.3, -0.2, -0.1, 0}, cellsOf(t, g, n), 1e-15)
}

func TestARewrittenMatrixKeepsItsMemory(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{})
	x := store(t, g, func() *flow.Node { return g.Fill(100, 50, g.Const(3)) })
	tile := flow.Tiles(g, x).Tiles[0]
	var before *flow.Node
	x = store(t, g, func() *flow.Node {
		defer g.Drop(x)
		before = g.Reduce(kernel.Sum, op.All, x)
		g.Hold(before, "before")
		return g.Map(cell.Mul, x, x)
	})
	require.Same(t, tile, flow.Tiles(g, x).Tiles[0])
	require.Equal(t, []float64{3 * 5000, 9}, []float64{cellsOf(t, g, before)[0], cellsOf(t, g, x)[4999]})
}

func TestAMatrixTimesItsTranspose(t *testing.T) {
	for _, s := range []setup{{}, {budget: 64 << 10}, {budget: 512 << 10}} {
		g := newGraph(t, devicetest.Open(t), s)
		x := smallIntegers(t, g, rand.New(rand.NewPCG(1, 2)), 150, 110)
		requireSame(t, x.want.transposed().times(x.want).cells, cellsOf(t, g, g.MatMul(g.Transpose(x.node), x.node)), "t(x) x")
		requireSame(t, x.want.times(x.want.transposed()).cells, cellsOf(t, g, g.MatMul(x.node, g.Transpose(x.node))), "x t(x)")
	}
}

// A GPU takes the triangle only for a large result.
func TestALargeSymmetricProduct(t *testing.T) {
	const n = 2100
	for _, s := range []setup{{budget: 4 << 30}, {}, {budget: 96 << 20}} {
		g := newGraph(t, devicetest.Open(t), s)
		x := store(t, g, func() *flow.Node { return g.Map(cell.Add, g.RowNumbers(3), g.ColNumbers(n)) })
		want := tabulate(n, n, func(i, j int64) float64 { return float64((i+2)*(j+2) + (i+3)*(j+3) + (i+4)*(j+4)) })
		requireSame(t, want.cells, cellsOf(t, g, g.MatMul(g.Transpose(x), x)), "t(x) x")
	}
}

// The results of reducing wide rows are used in the same pass, where a processor can hold such rows.
func TestWideRowsAreReadOnce(t *testing.T) {
	for i, cols := range []int64{8193, 16384, 23001, 65536, 65537} {
		t.Run(fmt.Sprint(cols), func(t *testing.T) {
			t.Parallel()
			w := newTwin(t, setup{tile: 2 << 20, single: i == 2}, i)
			x, v, b := w.data(13, cols), w.data(cols, 1), w.data(13, 1)
			require.NoError(t, w.g.Compute(flow.Small, x.node))
			require.NoError(t, w.g.Sync()) // so that the kernels that make them have been counted
			shifted := w.binary("-", x, w.fold("max", op.EachRow, x))
			u := w.binary("max", w.binary("+", w.times(shifted, v), b), w.fold("+", op.EachRow, x))
			kernels := w.check(w.times(w.turned(x), u), w.fold("+", op.All, u), w.fold("min", op.EachRow, shifted), w.binary("*", u, u))
			if cols <= w.g.Runner().Processor.WidestRow() {
				require.EqualValues(t, 1, kernels)
			}
		})
	}
}
