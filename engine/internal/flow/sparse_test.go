package flow_test

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/stats"
)

func importAll(g *flow.Graph, rows, cols int64, entries []csr.Entry) (*flow.Node, error) {
	return composite.ReadEntries(g, rows, cols, func(dst []csr.Entry) (int, error) {
		n := copy(dst, entries)
		if entries = entries[n:]; len(entries) == 0 {
			return n, io.EOF
		}
		return n, nil
	})
}

func fromEntries(t *testing.T, g *flow.Graph, rows, cols int64, entries ...csr.Entry) *flow.Node {
	t.Helper()
	n, err := importAll(g, rows, cols, entries)
	require.NoError(t, err)
	return n
}

func entriesOf(t *testing.T, g *flow.Graph, x *flow.Node) (all []csr.Entry) {
	t.Helper()
	require.NoError(t, g.ExportEntries(x, func(batch []csr.Entry) error {
		all = append(all, batch...)
		return nil
	}))
	return all
}

func denseOf(t *testing.T, g *flow.Graph, rows, cols int64, cells ...float64) *flow.Node {
	t.Helper()
	n, err := g.FromCells(rows, cols, cells)
	require.NoError(t, err)
	return n
}

func sumOf(t *testing.T, g *flow.Graph, x *flow.Node) float64 {
	t.Helper()
	return cellsOf(t, g, g.Reduce(kernel.Sum, op.All, x))[0]
}

func onesOf(rows, cols int64) plain {
	return tabulate(rows, cols, func(_, _ int64) float64 { return 1 })
}

// onCard returns a graph on a real GPU that has the budget and half as much again free, or skips the test.
func onCard(t *testing.T, budget int64) *flow.Graph {
	t.Helper()
	dev := devicetest.Open(t)
	if free, _, err := dev.Memory(); dev.Info().Host || dev.Info().ID == "emulated" || err != nil || free < budget*3/2 {
		t.Skipf("needs a GPU with %d MiB free", budget*3/2>>20)
	}
	return newGraph(t, dev, setup{budget: budget})
}

func TestSquaringAFullSparseMatrixStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	square := func(t *testing.T, g *flow.Graph, n, side int64) {
		x := fromPlain(t, g, tabulate(side, side, func(i, j int64) float64 { return truth(max(i, j) < n) }))
		product := g.MatMul(x, x)
		require.Equal(t, side > 2*n, product.Sparse())
		requireSame(t, slices.Repeat([]float64{float64(n)}, int(n*n)), cellsOf(t, g, g.Slice(product, 0, 0, n, n)), "the square")
		require.InDelta(t, n*n*n, sumOf(t, g, product), 0)
	}
	t.Run("small", func(t *testing.T) {
		g := newGraph(t, devicetest.Open(t), setup{budget: 256 << 10})
		square(t, g, 40, 40)
		square(t, g, 40, 80)  // a quarter full, so that the terms are expected to fill the result
		square(t, g, 40, 200) // multiplied dense, and kept sparse
		square(t, g, 40, 900) // so empty that all terms are listed
	})
	t.Run("600 x 600", func(t *testing.T) {
		dev := devicetest.Open(t)
		if testing.Short() || dev.Info().ID == "emulated" {
			t.Skip("too slow here")
		}
		square(t, newGraph(t, dev, setup{budget: 64 << 20}), 600, 600)
	})
	t.Run("400 x 400 in 3200 x 3200", func(t *testing.T) { square(t, onCard(t, 64<<20), 400, 3200) })
}

func TestTheCostOfAnUltraSparseMatrixFollowsItsEntries(t *testing.T) {
	t.Parallel()
	for _, n := range []int64{100_000, spmat.MaxSide} {
		g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10})
		x := fromEntries(t, g, n, n, csr.Entry{Row: n - 1, Col: n - 1, Value: 7}, csr.Entry{Col: n - 1, Value: 2})
		turned := g.Transpose(x)
		require.True(t, turned.Sparse())
		require.InDelta(t, 9, sumOf(t, g, turned), 0)
		require.Equal(t, []csr.Entry{{Row: n - 1, Value: 2}, {Row: n - 1, Col: n - 1, Value: 7}}, entriesOf(t, g, turned))
		require.Equal(t, []csr.Entry{{Row: n - 1, Col: n - 1, Value: 53}}, entriesOf(t, g, g.MatMul(turned, x)))
		require.Equal(t, []csr.Entry{{Col: n - 1, Value: 2}, {Row: n - 1, Value: -2}}, entriesOf(t, g, g.Map(cell.Sub, x, turned)))
		require.Equal(t, []csr.Entry{{Col: n - 1, Value: 2}, {Row: n - 1, Col: n - 1, Value: 42}},
			entriesOf(t, g, g.Map(cell.Mul, x, g.Map(cell.Sub, x, g.Const(1)))))
		require.Less(t, total(g, stats.Kernel).Bytes, int64(1<<14))
		require.InEpsilon(t, n*n+9, sumOf(t, g, g.Map(cell.Add, x, g.Const(1))), 1e-15)
		if n == spmat.MaxSide {
			_, err := g.Value(g.Reduce(kernel.Prod, op.All, g.Map(cell.Add, x, g.Const(1))))
			require.ErrorContains(t, err, "too large to store")
		}
	}
}

func TestCountsPassTwoToTheThirtyFirst(t *testing.T) {
	t.Parallel()
	g := onCard(t, 32<<30)
	const n = 46341
	product := g.MatMul(fromPlain(t, g, onesOf(n, 1)), fromPlain(t, g, onesOf(1, n)))
	nnz, err := nonZeros(g, product)
	require.NoError(t, err)
	require.EqualValues(t, 2147488281, nnz)
	require.InDelta(t, 2147488281, sumOf(t, g, product), 0)
	g.Unwind(0)

	const rows, cols, copies = 1 << 13, 1 << 13, 33
	block := flow.Relay(g, "ones", g.Fill(rows, cols, g.Const(1)), 4*cols, tile.Sized(rows, 4*cols))
	tall := g.RBind(slices.Repeat([]*flow.Node{block}, copies)...)
	require.True(t, tall.Sparse())
	require.EqualValues(t, copies<<26, flow.MostNonZeros(g, tall))
	require.InDelta(t, copies<<26, sumOf(t, g, g.MatMul(tall, g.Fill(4*cols, 1, g.Const(1)))), 0)
}

func TestEmptySparseShapesAndResults(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10})
	flood := func() { store(t, g, func() *flow.Node { return g.Fill(128, 128, g.Const(math.NaN())) }) }
	flood()
	none := g.MatMul(fromPlain(t, g, plain{1, 2, []float64{1, 0}}), fromPlain(t, g, plain{2, 1, []float64{0, 1}}))
	results := []pair{
		{node: g.MatMul(fromPlain(t, g, onesOf(3, 0)), fromPlain(t, g, onesOf(0, 2))), want: plain{3, 2, make([]float64, 6)}},
		{node: g.MatMul(fromPlain(t, g, onesOf(0, 3)), fromPlain(t, g, onesOf(3, 2))), want: plain{0, 2, nil}},
		{node: none, want: plain{1, 1, []float64{0}}},
		{node: g.Slice(fromEntries(t, g, 9, 3, csr.Entry{Value: 1}, csr.Entry{Row: 8, Value: 1}), 2, 0, 4, 3), want: plain{4, 3, make([]float64, 12)}},
	}
	require.Empty(t, flow.Tiles(g, results[3].node).Tiles, "an empty sparse matrix takes no memory")
	for _, r := range results {
		requireCells(t, g, r)
		flood()
		requireCells(t, g, r)
		requireCells(t, g, pair{node: flow.Dense(g, r.node), want: r.want})
	}
	m, err := flow.ToCSR(g, none)
	require.NoError(t, err)
	require.Equal(t, &csr.Matrix{Rows: 1, Cols: 1, RowPointers: []int32{0, 0}}, m)
}

func TestUnsortedAndRepeatedIndices(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{})
	x, err := flow.FromCSR(g, &csr.Matrix{Rows: 1, Cols: 3, RowPointers: []int32{0, 3}, Columns: []int32{2, 0, 2}, Values: []float64{1, 2, 4}})
	require.NoError(t, err)
	require.Equal(t, []float64{2, 0, 5}, cellsOf(t, g, x))
	require.InDelta(t, 502, sumOf(t, g, g.MatMul(x, denseOf(t, g, 3, 1, 1, 10, 100))), 0)
	require.InDelta(t, 29, sumOf(t, g, g.Map(cell.Pow, x, g.Const(2))), 0)
}

// rising returns ten entries in each row, with the values 1, 2, 3...
func rising(n int64) (entries []csr.Entry) {
	for i := range n {
		entries = append(entries, csr.Entry{Row: i / 10, Col: i % 10 * 7, Value: float64(i + 1)})
	}
	return entries
}

func TestEntriesMayFallOutOfOrderAfterManyTiles(t *testing.T) {
	t.Parallel()
	for _, n := range []int64{1024, 3000} { // at the end of a tile, and within one
		g, want := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10}), rising(n)
		given := append(rising(n), csr.Entry{Row: 999, Col: 9}, csr.Entry{Col: 7, Value: 0.5}, csr.Entry{Value: -1}, want[n-1])
		want[1].Value, want[n-1].Value = 2.5, float64(2*n)
		require.Equal(t, want[1:], entriesOf(t, g, fromEntries(t, g, 1000, 1000, given...)))
	}
}

func TestAFunctionOfASparseMatrixDropsALateZero(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{budget: 1 << 20})
	x := g.Keep(fromEntries(t, g, 1000, 1000, rising(3000)...))
	require.Len(t, entriesOf(t, g, g.Keep(g.Transpose(x))), 3000) // x now keeps its transpose
	for _, gone := range []float64{2999, -1} {
		var want []csr.Entry
		for col := range 10 {
			for _, e := range rising(3000) {
				if e.Col == int64(7*col) && e.Value != gone {
					want = append(want, csr.Entry{Row: e.Col, Col: e.Row, Value: e.Value * (e.Value - gone)})
				}
			}
		}
		require.Equal(t, want, entriesOf(t, g, g.Transpose(g.Map(cell.Mul, x, g.Map(cell.Sub, x, g.Const(gone))))))
	}
}

func TestBadEntriesAndPairsAreRefused(t *testing.T) {
	t.Parallel()
	table := func(a ...float64) func(*flow.Graph) (*flow.Node, error) {
		return func(g *flow.Graph) (*flow.Node, error) {
			return composite.Table(g, denseOf(t, g, int64(len(a)), 1, a...), g.Const(1), g.Const(1), -1, -1)
		}
	}
	for want, build := range map[string]func(*flow.Graph) (*flow.Node, error){
		"need a matrix of 3 x 1": func(g *flow.Graph) (*flow.Node, error) { return importAll(g, 2, 2, []csr.Entry{{Row: 2, Value: 1}}) },
		"has no row 0":           func(g *flow.Graph) (*flow.Node, error) { return importAll(g, 2, 2, []csr.Entry{{Row: -1, Value: 1}}) },
		"each side must be":      func(g *flow.Graph) (*flow.Node, error) { return importAll(g, 1<<31, 2, nil) },
		"the disk broke": func(g *flow.Graph) (*flow.Node, error) {
			return composite.ReadEntries(g, 9, 9, func([]csr.Entry) (int, error) { return 0, errors.New("the disk broke") })
		},
		"but one is 0.5":  table(2, 0.5),
		"but one is +Inf": table(2, math.Inf(1)),
	} {
		_, err := build(newGraph(t, devicetest.Open(t), setup{}))
		require.ErrorContains(t, err, want)
	}
}

func TestAnUnstoredZeroClearsNaN(t *testing.T) {
	t.Parallel()
	nan, dev := math.NaN(), devicetest.Open(t)
	left, right := plain{2, 2, []float64{nan, 1, 2, 3}}, plain{2, 2, []float64{0, 0, 0, 1}}
	for _, name := range eviction.Names() {
		for _, s := range []setup{{}, {budget: 64 << 10}, {budget: 4 << 10, tile: 16}} {
			s.policy, _ = eviction.ByName(name)
			g := newGraph(t, dev, s)
			dense, sparse := denseOf(t, g, 2, 2, left.cells...), fromPlain(t, g, right)
			for want, n := range map[*[4]float64]*flow.Node{
				{nan, nan, 0, 3}:   g.MatMul(dense, denseOf(t, g, 2, 2, right.cells...)),
				{0, 1, 0, 3}:       g.MatMul(dense, sparse),
				{0, 1, 0, 3}:       g.MatMul(fromPlain(t, g, left), sparse),
				{0, 0, 2, 3}:       g.MatMul(sparse, dense),
				{0, 0, 2, 3}:       g.MatMul(sparse, fromPlain(t, g, left)),
				{0, 0, 0, 3}:       g.Map(cell.Mul, dense, sparse),
				{0, 0, 0, 3}:       g.Map(cell.Mul, fromPlain(t, g, left), sparse),
				{0, 0, 0, 0}:       g.Map(cell.Mul, fromPlain(t, g, plain{2, 2, []float64{nan, 0, 0, 0}}), sparse),
				{nan, 1, 2, 4}:     g.Map(cell.Add, fromPlain(t, g, left), sparse),
				{nan, nan, nan, 1}: g.Map(cell.Div, sparse, sparse),
			} {
				requireCells(t, g, pair{node: n, want: plain{2, 2, want[:]}, how: name})
			}
		}
	}
}

func TestTheFormatFollowsTheValues(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{})
	x := fromEntries(t, g, 3, 4, csr.Entry{Value: 2}, csr.Entry{Row: 1, Col: 1, Value: -1}, csr.Entry{Row: 2, Col: 3, Value: 4})
	for i, n := range []*flow.Node{
		g.Map(cell.Div, x, denseOf(t, g, 1, 4, 1, 2, 3, -4)), g.Map(cell.Greater, x, denseOf(t, g, 3, 1, 0, 1, 2)),
		g.Map(cell.Add, x, denseOf(t, g, 3, 1, 0, 0, 0)), g.Map(cell.Sub, g.Map(cell.Mul, g.Const(2), x), x), g.Map(cell.Sqrt, x),
		g.CBind(x, x), g.RBind(x, g.Fill(1, 4, g.Const(0))), g.Slice(x, 0, 1, 3, 3), g.Reshape(x, 2, 6),
		g.Assign(g.Fill(9, 9, g.Const(0)), 1, 1, x), composite.Diag(g, g.RowNumbers(1000)), g.MatMul(x, g.Transpose(x)),
	} {
		require.True(t, n.Sparse(), i)
	}
	require.EqualValues(t, 2, flow.Tiles(g, g.Map(cell.Max, x, g.Const(0))).Index.NNZ, "the entries are counted again")
	require.NoError(t, g.Sync())
	before := total(g, stats.Convert).Count
	for i, n := range []*flow.Node{
		g.Map(cell.Div, x, denseOf(t, g, 1, 4, 1, 0, 3, 4)), g.Map(cell.Greater, x, denseOf(t, g, 3, 1, 0, -1, 2)), g.Map(cell.Exp, x),
		g.Slice(x, 0, 0, 2, 2), g.Slice(x, 0, 0, 3, 1), composite.Scan(g, kernel.Sum, x),
	} {
		require.False(t, n.Sparse(), i)
		cellsOf(t, g, n)
		require.EqualValues(t, i+1, total(g, stats.Convert).Count-before)
	}
}

func TestOnlyTheCellsOfASparseWeightAreComputed(t *testing.T) {
	t.Parallel()
	const n = 30_000
	g := newGraph(t, devicetest.Open(t), setup{budget: 8 << 20})
	w := fromEntries(t, g, n, n, csr.Entry{Row: 4, Col: n - 1, Value: 2}, csr.Entry{Row: n - 1, Col: 2, Value: 1})
	u := store(t, g, func() *flow.Node { return g.CBind(g.RowNumbers(n), g.Fill(n, 1, g.Const(1))) })
	before := total(g, stats.Kernel).Bytes
	got := g.Map(cell.Mul, w, g.Map(cell.Sub, g.MatMul(u, g.Transpose(u)), w))
	require.Equal(t, []csr.Entry{{Row: 4, Col: n - 1, Value: 2 * (5*n + 1 - 2)}, {Row: n - 1, Col: 2, Value: 3 * n}}, entriesOf(t, g, got))
	require.Less(t, total(g, stats.Kernel).Bytes-before, int64(1<<14))
}

// One row and one column hold most entries, each more than the smallest budget, and many pairs repeat.
func TestASkewedMatrixGivesTheSameBitsUnderEveryPolicy(t *testing.T) {
	t.Parallel()
	const n = 9000
	rng, dev := rand.New(rand.NewPCG(7, 7)), devicetest.Open(t)
	var entries []csr.Entry
	v := tabulate(n, 1, func(_, _ int64) float64 { return rng.Float64() })
	want := make([]float64, 3*n)
	for i := range int64(n) {
		for _, e := range []csr.Entry{{Row: 5, Col: i}, {Row: i, Col: 77}, {Row: rng.Int64N(n), Col: rng.Int64N(n)}, {Row: 8, Col: 8}} {
			e.Value = rng.Float64()
			entries = append(entries, e)
			want[e.Row] += e.Value * v.cells[e.Col]
			want[n+e.Col] += e.Value * v.cells[e.Row]
			want[2*n+e.Row] += e.Value
		}
	}
	policies := eviction.Names()
	if testing.Short() {
		policies = policies[:1]
	}
	for _, budget := range []int64{64 << 10, 2 << 20, 64 << 20} {
		var first []float64
		for _, name := range policies {
			policy, _ := eviction.ByName(name)
			g := newGraph(t, dev, setup{budget: budget, policy: policy})
			x, p := fromEntries(t, g, n, n, entries...), denseOf(t, g, n, 1, v.cells...)
			for range 2 {
				got := cellsOf(t, g, g.RBind(g.MatMul(x, p), g.MatMul(g.Transpose(x), p), g.Reduce(kernel.Sum, op.EachRow, x)))
				if first == nil {
					first = got
					require.InEpsilonSlice(t, want, got, 1e-12)
				}
				requireSame(t, first, got, name)
			}
		}
	}
}

func TestSparseSumsAreCompensated(t *testing.T) {
	t.Parallel()
	const n = 3000
	var entries []csr.Entry
	for i := range int64(n) {
		entries = append(entries, csr.Entry{Row: 1, Col: i, Value: []float64{1e16, 1, -1e16}[i*3/n]})
	}
	for _, budget := range []int64{64 << 10, 64 << 20} {
		g := newGraph(t, devicetest.Open(t), setup{budget: budget})
		x := fromEntries(t, g, 3, n, entries...)
		require.InDelta(t, n/3, sumOf(t, g, x), 0)
		require.Equal(t, []float64{0, n / 3, 0}, cellsOf(t, g, g.Reduce(kernel.Sum, op.EachRow, x)))
	}
}

func TestAFailureInSparseWorkIsReportedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := tabulate(30, 30, func(i, j int64) float64 { return float64((i*7 + j*j) % 5 / 4) })
	m, err := csr.FromDense(p.rows, p.cols, p.cells)
	require.NoError(t, err)
	var want float64
	for _, v := range p.times(p.turned()).times(p).cells {
		want += v
	}
	dev := devicetest.Open(t)
	for nth := 1; ; nth += 1 + nth/8 {
		g := newGraph(t, devicetest.Faulty(dev, devicetest.Faults{Launch: nth}), setup{budget: 16 << 10, tile: 1 << 10})
		x, err := flow.FromCSR(g, m)
		var got float64
		if err == nil {
			y := g.Map(cell.Sub, g.Map(cell.Add, x, g.Transpose(x)), g.Transpose(g.Slice(g.RBind(x, x), 30, 0, 30, 30)))
			got, err = g.Value(g.Reduce(kernel.Sum, op.All, g.MatMul(g.MatMul(x, g.Transpose(y)), g.MatMul(x, g.Fill(30, 1, g.Const(1))))))
		}
		if err == nil {
			require.Greater(t, nth, 50)
			require.InDelta(t, want, got, 0)
			return
		}
		require.ErrorIs(t, err, devicetest.ErrInjected)
	}
}

// The second and the third matrix of a pattern are transposed with no sort. One that gains a zero leaves the pattern.
func TestMatricesOfOnePatternShareTheirTransposition(t *testing.T) {
	dev := &kernelCounter{Device: devicetest.Open(t), name: "sort"}
	w := twin{t, newGraph(t, dev, setup{tile: 4 << 10}), rand.New(rand.NewPCG(1, 2))}
	cells := w.drawn(300, 40, 0, 0, 0, 0, 0, 1, 2, 3).want
	cells.cells[len(cells.cells)-1] = 4
	x, u := pair{node: fromPlain(t, w.g, cells), want: cells}, w.data(300, 5)
	for step := range 3 {
		sorts := dev.count
		e := w.binary("+", w.binary("*", x, w.times(w.drawn(300, 3, 1, 2), w.drawn(3, 40, 1, 2))), x)
		require.True(t, e.node.Sparse())
		w.check(w.times(w.turned(e), u))
		require.Equal(t, step == 0, dev.count > sorts)
	}
	e := w.binary("-", w.binary("*", x, w.number(4)), w.binary("*", x, x))
	require.Equal(t, flow.MostNonZeros(w.g, x.node)-1, flow.MostNonZeros(w.g, e.node))
	w.check(w.times(w.turned(e), u), w.binary("+", e, x))
}

func TestAFunctionWithAFewZerosKeepsTheTranspositionOfItsPattern(t *testing.T) {
	dev := &kernelCounter{Device: devicetest.Open(t), name: "sort"}
	w := twin{t, newGraph(t, dev, setup{tile: 4 << 10}), rand.New(rand.NewPCG(1, 2))}
	cells := w.drawn(300, 40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2).want
	cells.cells[7], cells.cells[5000], cells.cells[11999] = 4, 5, 6
	x, u, v := pair{node: fromPlain(t, w.g, cells), want: cells}, w.data(300, 5), w.data(40, 2)
	for step := range 3 {
		sorts := dev.count
		e := w.binary("-", w.binary("*", x, w.number(float64(4+step))), w.binary("*", x, x))
		w.g.Hold(e.node, "e")
		w.check(w.times(e, v), w.times(w.turned(e), u))
		require.Equal(t, step == 0, dev.count > sorts)
		require.Equal(t, flow.MostNonZeros(w.g, x.node)-1, flow.MostNonZeros(w.g, e.node))
		w.check(e)
		w.g.Drop(e.node)
	}
}

func TestASelectionOfRowsIsAGather(t *testing.T) {
	dev := &kernelCounter{Device: devicetest.Open(t), name: "gather"}
	w := twin{t, newGraph(t, dev, setup{budget: 64 << 10}), rand.New(rand.NewPCG(1, 2))}
	picks := tabulate(500, 700, func(i, j int64) float64 { return truth(j == 1+i*i%699) * float64(i%4-1) })
	x := w.data(700, 16).want
	want := picks.times(x)
	x.cells[0] = math.NaN() // in a row that nothing picks
	w.check(pair{node: w.g.MatMul(fromPlain(t, w.g, picks), w.stored(x).node), want: want})
	require.Positive(t, dev.count)
}
