package flow_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

func (c *sparseCase) turned(x pair) pair { return pair{c.g.Transpose(x.node), x.want.turned(), x.how} }

func (c *sparseCase) constant(v float64) pair {
	return pair{node: c.g.Const(v), want: plain{1, 1, []float64{v}}}
}

// perhapsHeld gives x to a variable now and then, which may outlast a flush. The case lets go of it at its end.
func (c *sparseCase) perhapsHeld(x pair) pair {
	if c.rng.IntN(4) == 0 {
		c.g.Hold(x.node, "x")
		if c.held = append(c.held, x.node); c.rng.IntN(3) == 0 {
			require.NoError(c.t, c.g.Flush())
		}
	}
	return x
}

// consumed returns x, one of its aggregates, or a product of it.
func (c *sparseCase) consumed(x pair) pair {
	if c.rng.IntN(3) == 0 {
		x = c.turned(x)
	}
	rows, cols := x.want.rows, x.want.cols
	switch width := oneOf[int64](c, 1, 1, 3, 35); c.rng.IntN(7) {
	case 0:
		return x
	case 1:
		return c.product(x, c.either(cols, width))
	case 2:
		return c.product(c.either(width, rows), x)
	case 3:
		return c.product(c.turned(x), x)
	}
	over, by := oneOf(c, op.All, op.EachRow, op.EachCol), oneOf(c, kernel.Sum, kernel.Sum, kernel.Min, kernel.Max)
	f := map[kernel.Reduction]*cell.Func{kernel.Sum: cell.Add, kernel.Min: cell.Min, kernel.Max: cell.Max}[by]
	return pair{c.g.Reduce(by, over, x.node), x.want.fold(over, f.Binary), f.Name}
}

// nested draws an expression whose every link keeps zeros, and whose leaves may be products and transposes.
func (c *sparseCase) nested(rows, cols int64, depth int) pair {
	if depth == 0 {
		return c.sparse(rows, cols)
	}
	var x pair
	switch inner := func() pair { return c.nested(rows, cols, c.rng.IntN(depth)) }; c.rng.IntN(6) {
	case 0:
		x = c.turned(c.nested(cols, rows, depth-1))
	case 1:
		x = c.mapped(oneOf(c, cell.Abs, cell.Neg), rows, cols, inner())
	case 2:
		x = c.mapped(cell.Mul, rows, cols, inner(), c.dense(oneOf(c, 1, rows), oneOf(c, 1, cols)))
	case 3:
		k := c.side()
		x = c.mapped(cell.Mul, rows, cols, c.perhapsHeld(c.product(c.sparse(rows, k), c.sparse(k, cols))), inner())
		x = c.mapped(cell.Lookup("sign"), rows, cols, x)
	default:
		x = c.mapped(oneOf(c, cell.Add, cell.Mul, cell.Max, cell.NotEqual), rows, cols, inner(), inner())
	}
	return c.perhapsHeld(x)
}

func (c *sparseCase) formula(rows, cols int64) pair { return c.consumed(c.nested(rows, cols, 3)) }

// thin is mostly zeros, but may have a full column.
func (c *sparseCase) thin(rows, cols int64) pair {
	full := c.rng.Int64N(2 * cols)
	want := tabulate(rows, cols, func(_, j int64) float64 { return truth(j == full || c.rng.IntN(50) == 0) * oneOf(c, -2.0, 1, 3) })
	return pair{node: fromPlain(c.t, c.g, want), want: want}
}

// filled draws sparse plus low rank, or a function of that.
func (c *sparseCase) filled(int64, int64) pair {
	longest := c.sides[len(c.sides)-1]
	rows, cols := longest-c.rng.Int64N(5), longest-c.rng.Int64N(5)
	vector := func() pair { return oneOf(c, c.constant(2), c.dense(1, cols), c.dense(rows, 1)) }
	x := c.mapped(cell.Sub, rows, cols, c.thin(rows, cols), oneOf(c, vector(), vector(), c.product(c.dense(rows, 2), c.dense(2, cols))))
	for range c.rng.IntN(3) {
		x = c.perhapsHeld(x)
		x = c.mapped(oneOf(c, cell.Add, cell.Sub, cell.Mul, cell.Max), rows, cols, x, oneOf(c, vector(), vector(), c.thin(rows, cols)))
	}
	if c.rng.IntN(3) == 0 {
		x = c.mapped(cell.Lookup("%%"), rows, cols, x, c.constant(3))
	} else if c.rng.IntN(2) == 0 && !c.g.Runner().Single {
		x = c.mapped(cell.Mul, rows, cols, x, x)
	}
	return c.consumed(c.perhapsHeld(x))
}

// gradient draws t(S) %*% f(S %*% w), for an S that is tall enough to stream.
func (c *sparseCase) gradient(_, cols int64) pair {
	rows := 5 * c.sides[len(c.sides)-1]
	s := c.sparse(rows, cols)
	z := c.perhapsHeld(c.product(s, c.dense(cols, 1)))
	v := c.mapped(oneOf(c, cell.Sub, cell.Max), rows, 1, z, oneOf(c, c.dense(rows, 1), c.constant(1)))
	if c.rng.IntN(4) == 0 {
		v = c.mapped(cell.Sub, rows, 1, v, pair{node: c.g.Reduce(kernel.Max, op.All, z.node), want: z.want.fold(op.All, cell.Max.Binary)})
	}
	gradient := c.product(c.turned(s), oneOf(c, v, v, c.dense(rows, 1)))
	if c.rng.IntN(2) == 0 {
		requireCells(c.t, c.g, z)
	}
	return gradient
}

// banded returns a matrix of n rows with so many entries in each row, at scattered places. They are 1, 2, 3, 1, and so on.
func banded(t *testing.T, g *flow.Graph, n, cols, each int64) *flow.Node {
	t.Helper()
	entries := make([]csr.Entry, n*each)
	for i := range n * each {
		entries[i] = csr.Entry{Row: i / each, Col: (i/each*7 + i%each*(cols/each)) % cols, Value: float64(1 + i%3)}
	}
	return fromEntries(t, g, n, cols, entries...)
}

// Each plan has a hundred times the cells at the larger size.
func TestTenTimesTheEntriesCostAtMostTwelveTimesAsMuch(t *testing.T) {
	type inputs struct{ s, u, p *flow.Node }
	mean := func(g *flow.Graph, x *flow.Node) *flow.Node {
		return g.Map(cell.Div, g.Reduce(kernel.Sum, op.EachCol, x), g.Const(float64(x.Rows())))
	}
	square := func(g *flow.Graph, x *flow.Node) *flow.Node { return g.Map(cell.Mul, x, x) }
	for name, plan := range map[string]func(g *flow.Graph, in inputs) *flow.Node{
		"divided by factors": func(g *flow.Graph, in inputs) *flow.Node {
			return g.MatMul(g.Map(cell.Div, in.s, g.Map(cell.Add, in.p, g.Const(1e-9))), in.u)
		},
		"a weighted loss": func(g *flow.Graph, in inputs) *flow.Node {
			return g.Map(cell.Mul, in.s, square(g, g.Map(cell.Sub, in.s, in.p)))
		},
		"a product that is kept over a flush": func(g *flow.Graph, in inputs) *flow.Node {
			return g.Map(cell.Mul, in.s, store(t, g, func() *flow.Node { return g.Map(cell.Log, in.p) }))
		},
		"a loss over all cells": func(g *flow.Graph, in inputs) *flow.Node { return square(g, g.Map(cell.Sub, in.s, in.p)) },
		"a function that fills": func(g *flow.Graph, in inputs) *flow.Node {
			return g.Reduce(kernel.Max, op.EachCol, g.Map(cell.Exp, in.s))
		},
		"triangles": func(g *flow.Graph, in inputs) *flow.Node { return g.Map(cell.Mul, g.MatMul(in.s, in.s), in.s) },
		"centred, and kept over a flush": func(g *flow.Graph, in inputs) *flow.Node {
			x := store(t, g, func() *flow.Node { return g.Map(cell.Sub, in.s, mean(g, in.s)) })
			return g.MatMul(g.Transpose(x), g.MatMul(x, in.u))
		},
	} {
		t.Run(name, func(t *testing.T) {
			cost := func(n int64) (work, memory int64) {
				g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 20})
				in := inputs{s: banded(t, g, n, n, 4), u: store(t, g, func() *flow.Node { return g.Map(cell.Add, g.RowNumbers(n), g.ColNumbers(3)) })}
				in.p = g.MatMul(in.u, g.Transpose(in.u))
				require.False(t, math.IsNaN(sumOf(t, g, plan(g, in))))
				return total(g, stats.Kernel).Bytes, g.Runner().Manager.Usage().PeakUsed
			}
			work, memory := cost(1500)
			moreWork, moreMemory := cost(15000)
			require.LessOrEqual(t, moreWork, 12*work)
			require.LessOrEqual(t, moreMemory, 12*memory)
		})
	}
}

func TestAGradientStreamsItsMatrixOnce(t *testing.T) {
	const rows, cols, each = 12000, 64, 16
	g := newGraph(t, devicetest.Open(t), setup{budget: 512 << 10})
	s, w := banded(t, g, rows, cols, each), g.Fill(cols, 1, g.Const(1))
	var want float64
	for row := range rows {
		var sum float64
		for i := range each {
			sum += float64(1 + (row*each+i)%3)
		}
		want += sum * (sum - 1)
	}
	for _, withLoss := range []bool{false, true} {
		mark, before := g.Mark(), total(g, stats.Upload).Bytes
		residual := g.Map(cell.Sub, g.MatMul(s, w), g.Const(1))
		loss := g.Reduce(kernel.Sum, op.All, residual)
		if withLoss {
			g.Hold(loss, "loss")
		}
		require.InDelta(t, want, sumOf(t, g, g.MatMul(g.Transpose(s), residual)), 0)
		if withLoss {
			require.InDelta(t, rows*(2*each-1), sumOf(t, g, loss), 0)
		}
		require.Less(t, total(g, stats.Upload).Bytes-before, flow.Tiles(g, s).Bytes()*11/10)
		g.Unwind(mark)
	}
}

func TestAFunctionThatIsConsumedAtOnceIsNotStored(t *testing.T) {
	const rows, cols, each = 12000, 64, 16
	g := newGraph(t, devicetest.Open(t), setup{budget: 512 << 10})
	s := banded(t, g, rows, cols, each)
	sumOf(t, g, s)
	before := total(g, stats.Download).Bytes
	for _, over := range []op.Axis{op.All, op.EachRow, op.EachCol} {
		squares := g.Map(cell.Mul, g.Map(cell.Mul, s, s), g.Const(3))
		require.InDelta(t, rows*each*(1+4+9), sumOf(t, g, g.Reduce(kernel.Sum, over, squares)), 0)
	}
	require.Less(t, total(g, stats.Download).Bytes-before, flow.Tiles(g, s).Bytes()/4)
}

func TestPartsLoseNoAccuracy(t *testing.T) {
	const n = 200
	g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10})
	// The first column is full, and has a mean of 1e9 and deviations of 1.
	s := fromPlain(t, g, tabulate(n, n, func(i, j int64) float64 { return truth(j == 0)*(1e9+float64(i%2*2-1)) + truth(i == j && j > 0) }))
	centred := g.Map(cell.Sub, s, g.Map(cell.Div, g.Reduce(kernel.Sum, op.EachCol, s), g.Const(n)))
	require.InDelta(t, n, cellsOf(t, g, g.MatMul(g.Transpose(centred), centred))[0], 1e-9)

	// The factors match the one block of entries to 1 in 1e8.
	block := func(i int64) float64 { return 1e4 * truth(i < 10) }
	u := denseOf(t, g, n, 2, tabulate(n, 2, func(i, _ int64) float64 { return block(i) }).cells...)
	s = fromPlain(t, g, tabulate(n, n, func(i, j int64) float64 { return 2*block(i)*block(j) + truth(max(i, j) < 10) }))
	residual := g.Map(cell.Sub, s, g.MatMul(u, g.Transpose(u)))
	require.InDelta(t, 100, sumOf(t, g, g.Map(cell.Mul, residual, residual)), 1e-9)
}

func TestNaNAndInfinityFallWhereTheCellsWouldPutThem(t *testing.T) {
	const n = 100
	g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10})
	s := fromEntries(t, g, n, n, csr.Entry{Value: 3}, csr.Entry{Row: 1, Col: 1, Value: 1})
	column := func(first, rest float64) *flow.Node {
		return denseOf(t, g, n, 1, tabulate(n, 1, func(i, _ int64) float64 { return []float64{first, rest}[min(i, 1)] }).cells...)
	}
	infinite := column(math.Inf(1), 0)
	require.Equal(t, []float64{math.Inf(1), math.Inf(-1)}, cellsOf(t, g, g.MatMul(g.Map(cell.Sub, s, g.Const(1)), infinite))[:2])
	require.Equal(t, []float64{0, 0}, cellsOf(t, g, g.MatMul(g.Map(cell.Less, g.Map(cell.Neg, g.Map(cell.Abs, s)), g.Const(-5)), infinite))[:2])

	u := g.CBind(column(1, 1), column(1, 0))
	require.True(t, g.Map(cell.Div, s, g.MatMul(u, g.Transpose(u))).Sparse())
	u = g.CBind(column(1, 0), column(0, 1)) // their product has zeros
	require.True(t, math.IsNaN(sumOf(t, g, g.Map(cell.Div, s, g.MatMul(u, g.Transpose(u))))))
}

func TestAFunctionTakesThePlaceOfAMatrixThatDies(t *testing.T) {
	const rows, cols, each = 12000, 64, 16
	g := newGraph(t, devicetest.Open(t), setup{budget: 3 << 20, tile: 64 << 10})
	s := store(t, g, func() *flow.Node { return banded(t, g, rows, cols, each) })
	sumOf(t, g, s)
	g.Unwind(0)
	before := total(g, stats.Evict).Bytes
	doubled := store(t, g, func() *flow.Node {
		defer g.Drop(s)
		return g.Map(cell.Mul, s, g.Const(2))
	})
	require.InDelta(t, rows*each*4, sumOf(t, g, doubled), 0)
	require.Less(t, total(g, stats.Evict).Bytes-before, flow.Tiles(g, doubled).Bytes()/8)
}
