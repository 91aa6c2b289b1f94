package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/sharedtest"
)

func (s sheet) bytes() int64 { return s.rows * s.cols * kernel.CellSize }

func wholeSheet(rows, cols int64, random *rand.Rand) sheet {
	return newSheet(rows, cols, func(_, _ int64) float64 { return float64(1 + random.IntN(99)) })
}

func stored(t *testing.T, g *flow.Graph, s sheet) *flow.Node {
	t.Helper()
	return store(t, g, func() *flow.Node { return s.into(t, g) })
}

func TestALoopOverColumnsReadsAFewTimes(t *testing.T) {
	t.Parallel()
	for _, writes := range []bool{false, true} {
		g, want := newGraph(t, devicetest.Open(t), setup{budget: 128 << 10}), wholeSheet(400, 120, rand.New(rand.NewPCG(1, 2)))
		x := stored(t, g, want)
		up, down := moved(g, func() {
			for j := range want.cols {
				column := store(t, g, func() *flow.Node { return g.Slice(x, 0, j, want.rows, 1) })
				requireSheet(t, newSheet(want.rows, 1, func(i, _ int64) float64 { return want.at(i, j) }), sheetOf(t, g, column), 0, "column")
				if writes {
					x = store(t, g, func() *flow.Node {
						defer g.Drop(x)
						return g.Overwrite(x, 0, j, g.Map(cell.Add, column, g.Const(float64(j))))
					})
				}
				g.Drop(column)
			}
		})
		require.Less(t, max(up, down), 10*want.bytes(), "writes: %t", writes)
		if writes {
			want = newSheet(want.rows, want.cols, func(i, j int64) float64 { return want.at(i, j) + float64(j) })
		}
		requireSheet(t, want, sheetOf(t, g, x), 0, "the matrix")
	}
}

// Runs of accesses to columns, to rows and to the whole take turns, while an older value is still held.
func TestAKeptTransposeIsNeverStale(t *testing.T) {
	t.Parallel()
	count := uint64(12)
	if slowRun() {
		count = 2
	}
	sharedtest.Seeds(t, count, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 3))
		g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10, single: seed%4 == 3})
		want := wholeSheet(100+random.Int64N(60), 100+random.Int64N(60), random)
		x := store(t, g, func() *flow.Node { return g.Map(cell.Add, want.into(t, g), g.Const(0)) })
		old, wasOld := g.Retain(x), want
		for range 6 {
			kind := random.IntN(6)
			for range 1 + random.IntN(6) {
				rows, cols := want.rows-random.Int64N(3), 1+random.Int64N(2)
				if kind == 4 {
					rows, cols = cols, want.cols
				}
				top, left, part := random.Int64N(want.rows-rows+1), random.Int64N(want.cols-cols+1), wholeSheet(rows, cols, random)
				got := store(t, g, func() *flow.Node { return g.Slice(x, top, left, rows, cols) })
				requireSheet(t, newSheet(rows, cols, func(i, j int64) float64 { return want.at(top+i, left+j) }), sheetOf(t, g, got), 0, "range")
				if g.Drop(got); kind < 2 {
					continue
				}
				before := want
				want = newSheet(want.rows, want.cols, func(i, j int64) float64 {
					if kind == 5 {
						return before.at(i, j) + 1
					} else if i < top || i >= top+rows || j < left || j >= left+cols {
						return before.at(i, j)
					}
					return part.at(i-top, j-left)
				})
				x = store(t, g, func() *flow.Node {
					defer g.Drop(x)
					if kind == 5 {
						return g.Map(cell.Add, x, g.Const(1))
					}
					return g.Overwrite(x, top, left, part.into(t, g))
				})
			}
		}
		requireSheet(t, want, sheetOf(t, g, x), 0, "the matrix")
		requireSheet(t, wasOld, sheetOf(t, g, old), 0, "its first value")
	})
}

func TestASquareMeetsItsTransposeInBlocks(t *testing.T) {
	t.Parallel()
	for i, c := range []struct {
		setup
		n int64
	}{
		{setup{budget: 64 << 10, tile: 8 << 10}, 97}, {setup{budget: 64 << 10, single: true}, 101},
		{setup{budget: 64 << 10}, 145}, {setup{budget: 64 << 10, tile: 1 << 10}, 131}, {setup{budget: 1 << 20}, 512},
	} {
		if slowRun() && i > 1 {
			break
		}
		t.Run(fmt.Sprint(c.n), func(t *testing.T) {
			random, n := rand.New(rand.NewPCG(uint64(i), 4)), c.n
			g, a, u, v := newGraph(t, devicetest.Open(t), c.setup), wholeSheet(n, n, random), wholeSheet(n, 1, random), wholeSheet(1, n, random)
			x, column, row := stored(t, g, a), stored(t, g, u), stored(t, g, v)
			build := func() *flow.Node {
				scaled := g.Map(cell.Sub, g.Map(cell.Mul, x, column), row)
				return g.Map(cell.Mul, g.Map(cell.Sub, scaled, g.Map(cell.Abs, g.Transpose(scaled))), g.Const(3))
			}
			scaled := func(i, j int64) float64 { return a.at(i, j)*u.cells[i] - v.cells[j] }
			want := newSheet(n, n, func(i, j int64) float64 { return (scaled(i, j) - math.Abs(scaled(j, i))) * 3 })
			totals := map[kernel.Reduction]float64{}
			for _, cell := range want.cells {
				totals[kernel.Sum], totals[kernel.Min] = totals[kernel.Sum]+cell, min(totals[kernel.Min], cell)
			}
			var got *flow.Node
			for reduction, total := range totals {
				up, _ := moved(g, func() { got = store(t, g, func() *flow.Node { return g.Reduce(reduction, op.All, build()) }) })
				if require.Equal(t, []float64{total}, cellsOf(t, g, got)); n == 512 {
					require.Less(t, up, a.bytes()*5/4)
				}
			}
			up, _ := moved(g, func() {
				got = store(t, g, func() *flow.Node {
					defer g.Drop(x)
					return build()
				})
			})
			if requireSheet(t, want, sheetOf(t, g, got), 0, "cells"); n == 512 {
				require.Less(t, up, a.bytes()*2)
			}
		})
	}
}

func TestShiftedRangesReadEachTileOnce(t *testing.T) {
	t.Parallel()
	// A row of several tiles is read for each of its neighbours.
	for shape, most := range map[[2]int64]float64{{512, 256}: 1.1, {1 << 17, 1}: 1.1, {32, 4100}: 2} {
		g, a := newGraph(t, devicetest.Open(t), setup{budget: 256 << 10}), wholeSheet(shape[0], shape[1], rand.New(rand.NewPCG(5, 6)))
		x, want := stored(t, g, a), 0.0
		for i, below := range a.cells[a.cols:] {
			want += math.Abs(below - a.cells[i])
		}
		up, _ := moved(g, func() {
			steps := g.Map(cell.Sub, g.Slice(x, 1, 0, a.rows-1, a.cols), g.Slice(x, 0, 0, a.rows-1, a.cols))
			require.Equal(t, []float64{want}, cellsOf(t, g, g.Reduce(kernel.Sum, op.All, g.Map(cell.Abs, steps))))
		})
		require.Less(t, float64(up), most*float64(a.bytes()), shape)
	}
}
