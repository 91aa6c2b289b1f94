package engine_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/matrix/matio"
	_ "github.com/spillway-engine/spillway/matrix/matio/arrow"
	"github.com/spillway-engine/spillway/stats"
)

// tenths returns 0.1, 0.2, ...
func tenths(n int) []float32 {
	cells := make([]float32, n)
	for i := range cells {
		cells[i] = float32(i+1) / 10
	}
	return cells
}

func TestFloat32SlicesComeBackAsTheyWere(t *testing.T) {
	for _, precision := range []engine.Precision{engine.Double, engine.Single} {
		e := embedWith(t, engine.Config{Budget: engine.MinBudget, Precision: precision})
		for _, size := range [][2]int{{0, 3}, {1, 1}, {2, 2}, {1, 700}, {700, 1}, {3, 1500}, {900, 21}} {
			cells := tenths(size[0] * size[1])
			var back []float32
			e.must(copyPlan, engine.Inputs{"X": engine.FromSlice32(size[0], size[1], cells)}, engine.Outputs{"Y": engine.ToSlice32(&back)})
			require.Equal(t, cells, back)
		}
		_, err := e.try(copyPlan, engine.Inputs{"X": engine.FromSlice32(2, 2, tenths(3))}, engine.Outputs{"Y": engine.Discard()})
		require.ErrorContains(t, err, "3 cells do not make a 2 x 2 matrix")
	}
}

func TestFloat32TakesNoDetourInSinglePrecision(t *testing.T) {
	const rows, cols = 300, 20
	e, cells := embedWith(t, engine.Config{Budget: 1 << 20, Precision: engine.Single}), tenths(rows*cols)
	for _, name := range []string{"x.npy", "x.npz", "x.arrow", "x.parquet"} {
		path := engine.String(filepath.Join(t.TempDir(), name))
		var back []float32
		result := e.must(`write(read($X), $file, value_type="fp32"); write(read($file), $Y)`,
			engine.Inputs{"X": engine.FromSlice32(rows, cols, cells), "file": path}, engine.Outputs{"Y": engine.ToSlice32(&back)})
		require.Equal(t, cells, back)
		require.Zero(t, result.Stats.Totals[stats.Kernel].Count, "nothing is converted")
	}
}

func TestFilesHoldDoublesUnlessFloat32IsAskedFor(t *testing.T) {
	e, path := embedWith(t, engine.Config{Budget: 1 << 20, Precision: engine.Single}), filepath.Join(t.TempDir(), "x.npy")
	in := engine.Inputs{"X": engine.FromSlice32(2, 2, tenths(4))}
	for _, single := range []bool{false, true} {
		e.must(copyPlan, in, engine.Outputs{"Y": engine.ToFile(path, matio.Options{Float32: single})})
		r, err := matio.Open(path, matio.Options{})
		require.NoError(t, err)
		require.Equal(t, single, r.Float32())
		require.NoError(t, r.Close())
	}
	in["Y"] = engine.String(path)
	for source, want := range map[string]string{
		`write(read($X), $Y, value_type="int")`:                `value_type only for a matrix, as "double" or "fp32"`,
		`write(read($X), $Y, format="csv", value_type="fp32")`: `value_type="fp32" is for npy`,
	} {
		_, err := e.try(source, in, nil)
		require.ErrorContains(t, err, want)
	}
}
