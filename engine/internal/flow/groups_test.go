package flow_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

var groupSetups = []setup{{}, {budget: 64 << 10}, {budget: 1 << 20, tile: 4 << 10}, {budget: 1 << 20, unfused: true}}

// repeatedAt returns a cell of a sheet that is repeated to fit.
func (s sheet) repeatedAt(i, j int64) float64 { return s.at(min(i, s.rows-1), min(j, s.cols-1)) }

func TestRandomTablesAgreeWithExactSums(t *testing.T) {
	t.Parallel()
	dev := devicetest.Open(t)
	for seed := range uint64(24) {
		r := rand.New(rand.NewPCG(seed, 7))
		g := newGraph(t, dev, groupSetups[seed%uint64(len(groupSetups))])
		height, width := 1+r.Int64N(4000), []int64{1, 1, 3}[r.IntN(3)]
		rows, cols, hot := []int64{1, 10, 300, 5000}[r.IntN(4)], 1+r.Int64N(4), r.IntN(2)*9
		operand := func(shape int, number func() float64) sheet {
			return newSheet([]int64{height, height, 1, 1}[shape], []int64{width, 1, width, 1}[shape], func(_, _ int64) float64 { return number() })
		}
		index := func(limit int64) func() float64 {
			return func() float64 {
				if r.IntN(10) < hot {
					return 1
				} else if r.IntN(50) == 0 {
					return math.NaN()
				}
				return 1 + r.Float64()*float64(limit+1)
			}
		}
		a, b := operand(0, index(rows)), operand(r.IntN(4), index(cols))
		w := operand(r.IntN(4), func() float64 { return math.Ldexp(r.NormFloat64(), r.IntN(20)) })
		sums, sizes := make([]big.Rat, rows*cols), make([]float64, rows*cols)
		for i := range height * width {
			row, col, term := a.cells[i], b.repeatedAt(i/width, i%width), w.repeatedAt(i/width, i%width)
			if row < float64(rows+1) && col < float64(cols+1) {
				at := (int64(row)-1)*cols + int64(col) - 1
				sums[at].Add(&sums[at], new(big.Rat).SetFloat64(term))
				sizes[at] += math.Abs(term)
			}
		}
		keys := g.Map(cell.Abs, a.into(t, g)) // made in the table's own pass
		if seed%3 == 0 {                      // or read from among other cells
			around := newSheet(height+1, width+2, func(i, j int64) float64 { return a.repeatedAt(max(i-1, 0), max(j-1, 0)) })
			keys = g.Slice(around.into(t, g), 1, 1, height, width)
		}
		n, err := composite.Table(g, keys, b.into(t, g), w.into(t, g), rows, cols)
		require.NoError(t, err)
		for i, got := range cellsOf(t, g, n) {
			want, _ := sums[i].Float64()
			require.InDelta(t, want, got, 1e-13*sizes[i], "seed %d, cell %d", seed, i)
		}
	}
}

func TestEachGroupIsSummedAtItsOwnScale(t *testing.T) {
	t.Parallel()
	inf, nan := math.Inf(1), math.NaN()
	terms := [][]float64{
		{1e16, 1, -1e16, 1}, {3e-300, -1e-300, 0, 0}, {5e-324, 5e-324, 5e-324, 0}, {0x1p1023, -0x1p1022, 0x1p1000, 0},
		{1e308, 1e308, 0, 0}, {inf, 1, inf, 0}, {-inf, 1, 0, 0}, {inf, -inf, 0, 0}, {1, nan, 0, 0},
	}
	want := []float64{2, terms[1][0] + terms[1][1], 1.5e-323, 0x1p1022 + 0x1p1000, inf, inf, -inf, nan, nan}
	const apart = 700 // so that the terms lie in several tiles
	count := int64(len(terms))
	for _, s := range groupSetups {
		g := newGraph(t, devicetest.Open(t), s)
		ids := newSheet(4*apart, 1, func(i, _ int64) float64 { return float64(i%apart + 1) })
		x := newSheet(4*apart, 1, func(i, _ int64) float64 { return terms[i%apart%count][i/apart] })
		n, err := composite.Table(g, ids.into(t, g), g.Const(1), x.into(t, g), count, 1)
		require.NoError(t, err)
		requireSheet(t, newSheet(count, 1, func(i, _ int64) float64 { return want[i] }), sheetOf(t, g, n), 0, fmt.Sprint(s))
	}
}

// unsignedZeros replaces -0, which ties with 0, so that either may be picked.
func unsignedZeros(s sheet) sheet {
	return newSheet(s.rows, s.cols, func(i, j int64) float64 { return s.at(i, j) + 0 })
}

func TestGroupExtremesLetNaNWin(t *testing.T) {
	t.Parallel()
	const rows, count = 2000, 150
	x, ids := unsignedZeros(tiedSheet(rows, 2, 3)), newSheet(rows, 1, func(i, _ int64) float64 { return float64(i*i%1009 + 1) })
	for _, s := range groupSetups {
		g := newGraph(t, devicetest.Open(t), s)
		for by, pick := range map[kernel.Reduction]func(a, b float64) float64{
			kernel.Min: func(a, b float64) float64 { return min(a, b) }, kernel.Max: func(a, b float64) float64 { return max(a, b) },
		} {
			want := newSheet(count, 2, func(group, col int64) float64 {
				found := by.Identity()
				for i, id := range ids.cells {
					if id == float64(group+1) {
						found = pick(found, x.at(int64(i), col))
					}
				}
				return found
			})
			requireSheet(t, want, sheetOf(t, g, composite.GroupExtremes(g, by, x.into(t, g), ids.into(t, g), count)), 0, fmt.Sprint(by, s))
		}
	}
}

func TestLargeTablesShareThePassThatMakesTheirKeys(t *testing.T) {
	t.Parallel()
	if slowRun() {
		t.Skip("a million pairs")
	}
	const n, count = 1 << 20, 8
	g := newGraph(t, devicetest.Open(t), setup{budget: 2 << 20})
	x := store(t, g, func() *flow.Node { return g.RowNumbers(n) })
	before, mark := total(g, stats.Upload).Bytes, g.Mark()
	keys := g.Map(cell.Add, g.Map(cell.Mod, x, g.Const(count)), g.Const(1))
	sums, err := composite.Table(g, keys, g.Const(1), x, count, 1)
	require.NoError(t, err)
	sizes, err := composite.Table(g, g.Const(1), keys, g.Const(1), 1, count)
	require.NoError(t, err)
	g.Hold(sums, "sums")
	g.Hold(sizes, "sizes")
	g.Unwind(mark)
	require.NoError(t, g.Flush())
	require.LessOrEqual(t, total(g, stats.Upload).Bytes-before, int64(8*n), "x is read once, and the keys are not stored")
	const each = n / count
	requireSame(t, []float64{each, each, each, each, each, each, each, each}, cellsOf(t, g, sizes), "sizes")
	for i, got := range cellsOf(t, g, sums) {
		first := float64((i+count-1)%count + 1)
		require.InDelta(t, each*first+count*each*(each-1)/2, got, 0)
	}

	bad, err := composite.Table(g, g.Map(cell.Sub, x, g.Const(1)), g.Const(1), x, count, 1)
	require.NoError(t, err)
	_, err = g.Cells(bad)
	require.ErrorContains(t, err, "need indices of 1 or more, but one is 0")
}

func TestRankedAgreesWithASort(t *testing.T) {
	t.Parallel()
	const n = 9001
	for i, x := range []sheet{unsignedZeros(tiedSheet(n, 1, 5)), newSheet(n, 1, func(i, _ int64) float64 { return 1 + float64(i*7919%n)*0x1p-52 })} {
		sorted := x.pick(x.order([]int64{0}, false).cells)
		for _, s := range []setup{{budget: 64 << 10}, {budget: 1 << 20}} {
			g := newGraph(t, devicetest.Open(t), s)
			for _, ranks := range [][]float64{{1}, {n}, {n / 2, n/2 + 1}, {8000, 17, 17, 3000, 6500, 1200, 7400}} {
				wanted := newSheet(int64(len(ranks)), 1, func(i, _ int64) float64 { return ranks[i] })
				requireSheet(t, sorted.pick(ranks), sheetOf(t, g, composite.Ranked(g, x.into(t, g), wanted.into(t, g))), 0, fmt.Sprint(i, s, ranks))
			}
		}
	}
}

func TestCountBelowIsStrict(t *testing.T) {
	t.Parallel()
	rising := newSheet(3000, 1, func(i, _ int64) float64 { return float64(i / 3) })
	for _, n := range []int64{3, 1100} {
		g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10})
		limits := newSheet(n, 1, func(i, _ int64) float64 { return float64(i * 31 % 1050) })
		want := newSheet(n, 1, func(i, _ int64) float64 { return min(3*limits.cells[i], 3000) })
		requireSheet(t, want, sheetOf(t, g, composite.CountBelow(g, rising.into(t, g), limits.into(t, g))), 0, fmt.Sprint(n))
	}
}

func TestATableOfMillionsOfCellsIsExact(t *testing.T) {
	t.Parallel()
	const cells, each = 12_000_000, 3
	g := onCard(t, 8<<30)
	// Row i, from 0, is in group 7i mod cells. So the rows of a group are i, i + cells and i + 2 cells.
	i := g.Map(cell.Sub, g.RowNumbers(each*cells), g.Const(1))
	keyOf := func(i *flow.Node) *flow.Node {
		return g.Map(cell.Add, g.Map(cell.Mod, g.Map(cell.Mul, i, g.Const(7)), g.Const(cells)), g.Const(1))
	}
	counts, err := composite.Table(g, keyOf(i), g.Const(1), g.Const(1), cells, 1)
	require.NoError(t, err)
	sums, err := composite.Table(g, keyOf(i), g.Const(1), i, cells, 1)
	require.NoError(t, err)
	require.Zero(t, sumOf(t, g, g.Map(cell.NotEqual, counts, g.Const(each))))
	first := g.Map(cell.Sub, g.Map(cell.Div, sums, g.Const(each)), g.Const(cells))
	require.Zero(t, sumOf(t, g, g.Map(cell.NotEqual, keyOf(first), g.RowNumbers(cells))))
	last := composite.GroupExtremes(g, kernel.Max, i, keyOf(i), cells)
	require.Zero(t, sumOf(t, g, g.Map(cell.NotEqual, last, g.Map(cell.Add, first, g.Const(2*cells)))))
}
