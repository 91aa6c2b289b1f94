package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

func TestALargeInputThatFitsACardPassesThroughTheHostInTiles(t *testing.T) {
	const rows, cols = 1 << 16, 160 // 80 MiB
	cells := make([]float64, rows*cols)
	for i := range cells {
		cells[i] = float64(i / cols)
	}
	dev := devicetest.Open(t)
	e, err := engine.New(dev, engine.Config{Budget: 256 << 20, TileSize: 4 << 20})
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	plan, err := plans.Parse("plan.dml", "X = read($X); write(t(X[, 7]) %*% seq(1, nrow(X)), $total)", plans.Options{})
	require.NoError(t, err)
	var total []float64
	result, err := e.Run(t.Context(), plan, engine.RunOptions{
		Inputs: engine.Inputs{"X": engine.FromSlice(rows, cols, cells)}, Outputs: engine.Outputs{"total": engine.ToSlice(&total)},
	})
	require.NoError(t, err)
	require.Equal(t, []float64{(rows - 1) * rows * (rows + 1) / 3}, total)
	if !dev.Info().Host {
		require.Less(t, result.Stats.PeakHostBytes, int64(16<<20))
	}
}
