package flow_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/cell"
)

func TestOnlyScatteredColumnsAreCutIntoShares(t *testing.T) {
	t.Parallel()
	const n, pairs = 6 << 20, 40 << 20 // a vector of two shares
	g := onCard(t, 8<<30)
	upTo := func(share *flow.Node) *flow.Node {
		return g.Map(cell.Add, g.Map(cell.Floor, g.Map(cell.Mul, share, g.Const(n))), g.Const(1))
	}
	place := composite.Uniform(g, pairs, 1, 0, 1, 1)
	near := g.Map(cell.Add, g.Map(cell.Mul, place, g.Const(0.9999)), composite.Uniform(g, pairs, 1, 0, 0.0001, 2))
	for want, cols := range map[int]*flow.Node{0: upTo(near), 2: upTo(composite.Uniform(g, pairs, 1, 0, 1, 3))} {
		x, err := composite.Table(g, upTo(place), cols, g.Const(1), n, n)
		require.NoError(t, err)
		require.InDelta(t, sumOf(t, g, cols), sumOf(t, g, g.MatMul(x, g.RowNumbers(n))), 0)
		require.Len(t, flow.Tiles(g, x).Derived().Shares, want)
	}
}
