package sparse

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

func TestSharesTakeEveryColumnOnce(t *testing.T) {
	const rows, cols, budget = 3, 1001, 256 << 20
	dev := devicetest.Open(t)
	manager, err := gpuobject.New(dev, gpuobject.Config{Budget: budget})
	require.NoError(t, err)
	defer manager.Close()
	activity := stats.NewRecorder(stats.Options{}).Start(t.Context(), t.Name())
	r := exec.New(t.Context(), exec.Config{Device: dev, Manager: manager, Activity: activity, Budget: budget, TileSize: tile.SizeFor(budget)})
	defer r.Close()

	x, v, numbers := make([]tile.View, 1), r.NewView("v", cols, 1), make([]float64, cols)
	Import{Shape: tile.Sized(rows, cols), Fill: func(_ *exec.Runner, put Put) {
		for col := range int64(cols) {
			put(col%2*2, col, 1)
			numbers[col] = float64(col + 1)
		}
	}}.Run(r, x, nil)
	r.WriteCells(v, 0, numbers)
	whole := tile.Panel{Matrix: x[0].Matrix, Right: cols}
	require.EqualValues(t, 251, sectorsUsed(r, whole, 0))
	f := &rowFold{r: r, reduction: kernel.Dot, x: v, y: fill(r, r.NewView("y", rows, 1), 0)}
	for i, share := range cutShares(r, whole, 3) {
		require.EqualValues(t, []int{334, 334, 333}[i], share.Index.NNZ)
		f.add(share)
	}
	require.Equal(t, []float64{501 * 501, 0, 500 * 501}, r.CellsOf(f.y))
	require.NoError(t, r.Err())
}
