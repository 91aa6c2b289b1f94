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
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
)

// chain draws an expression of up to three matrices and some scalars.
func (c *sparseCase) chain(rows, cols int64) pair {
	leaves := []pair{c.sparse(rows, cols), c.sparse(rows, cols), oneOf(c, c.sparse, c.sparse, c.dense)(rows, cols)}
	constant := func() pair { return c.constant(oneOf(c, 1.0, 1, 2, -1)) }
	x := c.mapped(oneOf(c, cell.Add, cell.Equal, cell.Max), rows, cols, leaves[0], constant())
	for range 1 + c.rng.IntN(14) {
		x = c.perhapsHeld(x)
		other := oneOf(c, constant(), constant(), c.dense(1, 1), x, oneOf(c, leaves...))
		switch f := oneOf(c, cell.Add, cell.Sub, cell.Sub, cell.Mul, cell.Min, cell.Greater, cell.Not, cell.IfElse); f.Arity() {
		case 1:
			x = c.mapped(f, rows, cols, x)
		case 2:
			x = c.mapped(f, rows, cols, x, other)
		default:
			x = c.mapped(f, rows, cols, other, x, constant())
		}
	}
	return x
}

func TestAChainThatKeepsZerosNeedsNoDenseMatrix(t *testing.T) {
	const side = spmat.MaxSide
	g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10})
	s := fromEntries(t, g, side, side, csr.Entry{Col: 5, Value: 3}, csr.Entry{Row: side - 1, Value: 8})
	u := fromEntries(t, g, side, side, csr.Entry{Col: 5, Value: 1}, csr.Entry{Row: 7, Value: 4})
	zero, one, log := g.Const(0), g.Const(1), cell.Lookup("log")
	plusOne := func(x *flow.Node) *flow.Node { return g.Map(cell.Add, x, one) }
	total := g.Reduce(kernel.Sum, op.All, u)
	for want, x := range map[float64]*flow.Node{
		math.Log(36): g.Map(log, plusOne(s)),
		math.Log(10): g.Map(log, plusOne(g.Transpose(u))),
		math.Log(24): g.Map(cell.IfElse, s, g.Map(log, s), zero),
		7 + 8 + 4:    g.Map(cell.Sub, g.Map(cell.Mul, plusOne(s), plusOne(u)), one),
		11:           g.Map(cell.Sub, g.Map(cell.Add, s, total), total),
	} {
		require.True(t, x.Sparse(), want)
		require.InEpsilon(t, want, sumOf(t, g, x), 1e-14)
	}
}

func TestTheFormatOfAChainDoesNotDependOnWhatWasStored(t *testing.T) {
	for _, stored := range []bool{false, true} {
		g := newGraph(t, devicetest.Open(t), setup{})
		a := g.Map(cell.Add, fromEntries(t, g, 9, 9, csr.Entry{Value: 3}), g.Const(1))
		if g.Hold(a, "A"); stored {
			require.NoError(t, g.Compute(flow.Small, a))
		}
		require.True(t, g.Map(cell.Sub, a, g.Const(1)).Sparse())
		require.InDelta(t, 3, sumOf(t, g, g.Map(cell.Sub, a, g.Const(1))), 0)
		require.NoError(t, g.Flush())
		require.False(t, g.Map(cell.Sub, a, g.Const(1)).Sparse())
	}
}

func TestZerosCountAsEmptyUntilAFlush(t *testing.T) {
	for _, budget := range []int64{0, 64 << 10} { // reading a sum stores them under the first alone
		g := newGraph(t, devicetest.Open(t), setup{budget: budget})
		s, z := fromEntries(t, g, 50, 50, csr.Entry{Value: 3}), g.Fill(50, 50, g.Const(0))
		g.Hold(z, "Z")
		require.InDelta(t, 6, sumOf(t, g, g.Fill(2, 3, g.Const(1))), 0)
		formats := func() [3]bool {
			return [3]bool{g.RBind(s, z).Sparse(), g.Map(cell.Add, s, g.Transpose(z)).Sparse(), g.CBind(s, g.Slice(z, 0, 0, 50, 49)).Sparse()}
		}
		require.Equal(t, [3]bool{true, true, true}, formats())
		require.NoError(t, g.Flush())
		require.Equal(t, [3]bool{}, formats())
	}
}

func TestASparseMatrixMeetsSinglePrecisionOnes(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{budget: 64 << 10, single: true})
	s := fromPlain(t, g, tabulate(90, 90, func(i, j int64) float64 { return float64(max(0, (i+j)%9-7)) }))
	d := store(t, g, func() *flow.Node { return g.Fill(90, 90, g.Const(2)) })
	require.InDelta(t, 900*2, sumOf(t, g, g.Map(cell.Mul, s, d)), 0)
	require.InDelta(t, 900*90*4, sumOf(t, g, g.Map(cell.Mul, s, g.MatMul(d, g.Transpose(d)))), 0)
}
