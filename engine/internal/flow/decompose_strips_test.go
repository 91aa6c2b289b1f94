package flow_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/kerneltest"
)

// reflectorCount counts the columns that kernels factorise, which work in the budget's memory.
type reflectorCount struct {
	device.Device
	widest, columns *atomic.Int64
}

func (d reflectorCount) Launch(k device.Kernel, timer device.Timer) error {
	if f, ok := kerneltest.Unwrapped(k).(*linalg.Factor); ok {
		d.columns.Add(f.N)
		d.widest.Store(max(d.widest.Load(), f.N))
	}
	return d.Device.Launch(k, timer)
}

func TestTheCPUFactorisesManyColumnsWithinItsBudget(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setup
		rows, cols int64
	}{{setup{budget: 1 << 20}, 1003, 301}, {setup{budget: 64 << 20}, 1300, 270}, {setup{budget: 64 << 10}, 131, 97}, {setup{budget: 64 << 10, tile: 8 << 10}, 75, 140}} {
		dev, what := reflectorCount{devicetest.Open(t), new(atomic.Int64), new(atomic.Int64)}, fmt.Sprintf("%+v", c)
		if !dev.Info().Host {
			t.Skip("a card takes panels of the whole width")
		} else if slowRun() && c.rows > 1000 {
			continue
		}
		g, a, side := newGraph(t, dev, c.setup), normalSheet(c.rows, c.cols, 1), min(c.rows, c.cols)
		for i := range c.rows {
			a.cells[i*c.cols+side-1] = a.at(i, 3)
		}
		h, r, err := composite.QR(g, a.into(t, g))
		require.NoError(t, err)
		require.GreaterOrEqual(t, dev.columns.Load(), side, what)
		require.LessOrEqual(t, dev.widest.Load(), int64(128), what)
		vectors, back := sheetOf(t, g, h).dense(), sheetOf(t, g, r).dense()
		for k := int(side) - 1; k >= 0; k-- {
			var along mat.VecDense
			along.MulVec(back.T(), vectors.ColView(k))
			back.RankOne(back, -1/vectors.At(k, k), vectors.ColView(k), &along)
		}
		requireClose(t, a.dense(), back, 1e-13, what)

		dev.columns.Store(0)
		u, s, v, err := composite.SVD(g, a.into(t, g))
		require.NoError(t, err)
		require.GreaterOrEqual(t, dev.columns.Load(), side, what)
		left := sheetOf(t, g, u).dense()
		requireClose(t, a.dense(), productOf(left, sheetOf(t, g, s).dense(), sheetOf(t, g, v).dense().T()), 1e-13, what)
		requireClose(t, identitySheet(side).dense(), productOf(left.T(), left), 1e-13, what)
	}
}
