package flow_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/kernel/prng"
	"github.com/spillway-engine/spillway/stats"
)

// tiedSheet has many ties, and every kind of special value.
func tiedSheet(rows, cols int64, seed uint64) sheet {
	r := rand.New(rand.NewPCG(seed, 2))
	special := []float64{0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, -1, 1, -2.5}
	return newSheet(rows, cols, func(_, _ int64) float64 {
		if r.IntN(3) > 0 {
			return special[r.IntN(len(special))]
		}
		return r.NormFloat64()
	})
}

func (s sheet) order(by []int64, decreasing bool) sheet {
	places := newSheet(s.rows, 1, func(i, _ int64) float64 { return float64(i + 1) })
	slices.SortStableFunc(places.cells, func(i, j float64) int {
		for _, col := range by {
			a, b := s.at(int64(i)-1, col), s.at(int64(j)-1, col)
			if !decreasing {
				a, b = -a, -b
			}
			if c := cmp.Compare(b, a); c != 0 { // which puts NaN lowest
				return c
			}
		}
		return 0
	})
	return places
}

func (s sheet) pick(index []float64) sheet {
	return newSheet(int64(len(index)), s.cols, func(i, j int64) float64 {
		if index[i] >= 1 && index[i] <= float64(s.rows) {
			return s.at(int64(index[i])-1, j)
		}
		return 0
	})
}

func TestOrderIsStableWithNaNLast(t *testing.T) {
	t.Parallel()
	tall := int64(21_011)
	if slowRun() {
		tall = 2500
	}
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for i, c := range []struct {
			rows, cols int64
			by         []int64
		}{{tall, 1, []int64{0}}, {tall / 2, 1, []int64{0}}, {1100, 3, []int64{2, 0}}, {9, 1100, []int64{1050, 3, 4}}, {1, 1, []int64{0}}, {0, 2, []int64{1}}} {
			x, decreasing := tiedSheet(c.rows, c.cols, uint64(i)), i%2 == 1
			want, n := x.order(c.by, decreasing), x.into(t, g)
			requireSheet(t, want, sheetOf(t, g, composite.Order(g, n, c.by, decreasing)), 0, fmt.Sprint("places ", c))
			requireSheet(t, x.pick(want.cells), sheetOf(t, g, composite.SortRows(g, n, c.by, decreasing)), 0, fmt.Sprint("rows ", c))
		}
	})
}

func TestOrderMergesRunsThatDoNotInterleave(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10, tile: 256})
	for name, at := range map[string]func(i, _ int64) float64{
		"rising": func(i, _ int64) float64 { return float64(i) }, "falling": func(i, _ int64) float64 { return float64(-i) },
		"equal": func(_, _ int64) float64 { return 1 }, "saw": func(i, _ int64) float64 { return float64(i % 70) },
	} {
		x := newSheet(16*170+3, 1, at)
		requireSheet(t, x.order([]int64{0}, false), sheetOf(t, g, composite.Order(g, x.into(t, g), []int64{0}, false)), 0, name)
	}
}

func TestGatherTakesAnyIndex(t *testing.T) {
	t.Parallel()
	shapes := [][3]int64{{30_001, 1, 25_000}, {3001, 11, 4000}, {7, 1300, 12}, {2000, 5, 1}, {1100, 9, 40}, {40, 9, 1100}, {1, 1, 700}, {0, 2, 3}, {4, 2, 0}}
	if slowRun() {
		shapes = append(shapes[2:], [3]int64{700, 30, 600})
	}
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for _, shape := range shapes {
			x, r := normalSheet(shape[0], shape[1], 3), rand.New(rand.NewPCG(4, 4))
			index := newSheet(shape[2], 1, func(i, _ int64) float64 {
				if i%50 == 9 {
					return []float64{0, -3, math.NaN(), float64(x.rows + 1), math.Inf(1)}[r.IntN(5)]
				}
				return float64(1 + r.Int64N(max(x.rows, 1)))
			})
			want := x.pick(index.cells)
			requireSheet(t, want, sheetOf(t, g, composite.GatherRows(g, x.into(t, g), index.into(t, g))), 0, fmt.Sprint("rows ", shape))
			requireSheet(t, want.turned(), sheetOf(t, g, composite.GatherCols(g, x.turned().into(t, g), index.turned().into(t, g))), 0, fmt.Sprint("columns ", shape))
			requireSheet(t, newSheet(x.rows, x.cols, func(i, j int64) float64 { return x.at(x.rows-1-i, j) }),
				sheetOf(t, g, composite.Reverse(g, x.into(t, g))), 0, fmt.Sprint("rev ", shape))
		}
	})
}

func TestGatherKeepsASparseMatrixSparse(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		n, err := composite.SparseRandom(g, prng.SparseStream{Rows: 700, Cols: 90, Sparsity: 0.02, Law: prng.Distribution{Low: 1, High: 2}, Seed: 1})
		require.NoError(t, err)
		x := sheetOf(t, g, n)
		index := newSheet(900, 1, func(i, _ int64) float64 { return float64(i * i % 703) })
		index.cells[5], index.cells[6], index.cells[7] = math.NaN(), -2, math.Inf(1)
		rows, cols := composite.GatherRows(g, n, index.into(t, g)), composite.GatherCols(g, n, index.into(t, g))
		require.True(t, rows.Sparse())
		requireSheet(t, x.pick(index.cells), sheetOf(t, g, rows), 0, "rows")
		requireSheet(t, x.turned().pick(index.cells).turned(), sheetOf(t, g, cols), 0, "columns")
		by := []int64{4, 1}
		requireSheet(t, x.pick(x.order(by, true).cells), sheetOf(t, g, composite.SortRows(g, n, by, true)), 0, "sorted")
	})
}

func TestAShuffleDoesNotLoadItsSourceForEveryTile(t *testing.T) {
	if t.Parallel(); slowRun() {
		t.Skip("too large for a short run")
	}
	const rows, cols = 1 << 14, 32 // 128 tiles of 128 rows, so that each tile of the result needs about 80
	g := newGraph(t, devicetest.Open(t), setup{budget: 1 << 20})
	x, order := normalSheet(rows, cols, 5), rand.New(rand.NewPCG(6, 6)).Perm(rows)
	index := newSheet(rows, 1, func(i, _ int64) float64 { return float64(order[i] + 1) })
	requireSheet(t, x.pick(index.cells), sheetOf(t, g, composite.GatherRows(g, x.into(t, g), index.into(t, g))), 0, "shuffle")
	require.Less(t, total(g, stats.Upload).Bytes, int64(4*rows*cols*8))
}

func TestMasksKeepRowsAndColumns(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for _, shape := range [][2]int64{{4001, 3}, {6, 1100}, {1, 1}, {0, 2}} {
			for _, share := range []float64{0, 0.002, 0.6, 1} {
				x, r := normalSheet(shape[0], shape[1], 7), rand.New(rand.NewPCG(8, 8))
				var kept []float64
				mask := newSheet(x.rows, 1, func(i, _ int64) float64 {
					if r.Float64() >= share {
						return 0
					}
					kept = append(kept, float64(i+1))
					return []float64{1, -0.5, math.NaN()}[i%3]
				})
				rows, err := composite.KeepRows(g, x.into(t, g), mask.into(t, g))
				require.NoError(t, err)
				requireSheet(t, x.pick(kept), sheetOf(t, g, rows), 0, fmt.Sprint("rows ", shape, share))
				cols, err := composite.KeepCols(g, x.turned().into(t, g), mask.turned().into(t, g))
				require.NoError(t, err)
				requireSheet(t, x.pick(kept).turned(), sheetOf(t, g, cols), 0, fmt.Sprint("columns ", shape, share))
			}
		}
	})
}

func TestUniqueRowsAreSortedAndDistinct(t *testing.T) {
	t.Parallel()
	values := []float64{-1, 2, math.Inf(1), math.NaN()}
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		r := rand.New(rand.NewPCG(9, 9))
		for cols, want := range map[int64]sheet{
			1: {4, 1, values},
			2: newSheet(16, 2, func(i, j int64) float64 { return values[[]int64{i / 4, i % 4}[j]] }),
		} {
			got, err := composite.UniqueRows(g, newSheet(1301, cols, func(_, _ int64) float64 { return values[r.IntN(4)] }).into(t, g))
			require.NoError(t, err)
			requireSheet(t, want, sheetOf(t, g, got), 0, "unique")
		}
	})
}
