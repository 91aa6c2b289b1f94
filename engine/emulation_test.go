package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kerneltest"
	"github.com/spillway-engine/spillway/plans"
)

// emulatingCard claims a cuBLAS that emulates float64, or one that does not, and notes the products that ask for it.
type emulatingCard struct {
	device.Device
	able       bool
	workspaces *[]int64
}

func (d emulatingCard) Has(device.Library) bool { return d.able }

func (d emulatingCard) Memory() (free, total int64, _ error) { return 8 << 30, 8 << 30, nil }

func (d emulatingCard) Info() device.Info {
	info := d.Device.Info()
	info.Features.API, info.Features.Libraries = device.CUDA, d
	return info
}

func (d emulatingCard) Launch(k device.Kernel, timer device.Timer) error {
	if p, ok := kerneltest.Unwrapped(k).(*kernel.Gemm); ok && p.Emulates {
		*d.workspaces = append(*d.workspaces, p.Workspace.Size)
	}
	return d.Device.Launch(k, timer)
}

func TestFloat64IsEmulatedWithinTheBudgetOrSaysWhyNot(t *testing.T) {
	// Each cell of the product is the sum of the first 520 squares.
	plan, err := plans.Parse("product.dml", `A = matrix(1, 520, 1) %*% t(seq(1, 520)); B = seq(1, 520) %*% matrix(1, 1, 520); stored = time()
		write(A %*% B, $out)`, plans.Options{})
	require.NoError(t, err)
	for notice, c := range map[string]struct {
		able   bool
		budget int64
	}{"": {true, 2 << 30}, "CUDA 13.0 update 2": {false, 2 << 30}, "a budget of 2 GiB": {true, 1 << 30}} {
		dev := emulatingCard{openCard(t), c.able, new([]int64)}
		e, err := engine.New(dev, engine.Config{Budget: c.budget, TileSize: 256 << 10, EmulateFloat64: true})
		require.NoError(t, err)
		var cells []float64
		var notices string
		_, err = e.Run(t.Context(), plan, engine.RunOptions{Outputs: engine.Outputs{"out": engine.ToSlice(&cells)}, Notice: func(text string) { notices += text }})
		require.NoError(t, err)
		require.InDelta(t, 520*521*1041/6, cells[len(cells)-1], 1e-6)
		if notice == "" {
			require.Empty(t, notices)
			require.Len(t, *dev.workspaces, 1)
			require.Greater(t, (*dev.workspaces)[0], int64(128<<20))
			require.Greater(t, e.Usage().Peak, (*dev.workspaces)[0])
		} else {
			require.Contains(t, notices, notice)
			require.Empty(t, *dev.workspaces)
		}
		require.NoError(t, e.Close())
	}
}
