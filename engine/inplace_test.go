//go:build unix

package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/matrix/matio"
	_ "github.com/spillway-engine/spillway/matrix/matio/arrow"
	"github.com/spillway-engine/spillway/stats"
)

// The large file holds 1, 2, ... largeCells.
const (
	largeRows, largeCols = 3000, 40
	largeCells           = largeRows * largeCols
	largeSum             = largeCells * (largeCells + 1) / 2
)

// smallHost holds a seventh of the large file.
var smallHost = engine.Config{Budget: engine.MinBudget, HostBudget: 128 << 10}

func largeFile(t *testing.T, name string, opts matio.Options) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	w, err := matio.Create(path, largeRows, largeCols, opts)
	require.NoError(t, err)
	require.NoError(t, w.Write(counting(largeCells)))
	require.NoError(t, w.Commit())
	return path
}

func fileInput(path string) engine.Inputs { return engine.Inputs{"X": engine.String(path)} }

func TestALargeFileIsNeverSpilled(t *testing.T) {
	for _, name := range []string{"x.npy", "x.arrow"} {
		for _, precision := range []engine.Precision{engine.Double, engine.Single} {
			for _, opts := range []matio.Options{{}, {Float32: true}} {
				cfg := smallHost
				cfg.Precision, cfg.DiskBudget = precision, 1
				var total float64
				result := embedWith(t, cfg).must(`
					X = read($X)
					total = 0
					for (i in 1:3) total = total + sum(X * i)
					write(total, $total)`, fileInput(largeFile(t, name, opts)), engine.Outputs{"total": engine.ToFloat(&total)})
				require.EqualValues(t, 6*largeSum, total)
				require.Zero(t, result.Stats.Totals[stats.DiskWrite].Count)
				require.Greater(t, result.Stats.Totals[stats.DiskRead].Bytes, int64(4*largeCells))
			}
		}
	}
}

func TestOnlyTheTilesThatAPlanNeedsAreRead(t *testing.T) {
	var cell float64
	result := embedWith(t, smallHost).must(`X = read($X); write(X[2000, 3], $cell)`,
		fileInput(largeFile(t, "x.npy", matio.Options{})), engine.Outputs{"cell": engine.ToFloat(&cell)})
	require.EqualValues(t, 1999*largeCols+3, cell)
	require.EqualValues(t, 1, result.Stats.Totals[stats.DiskRead].Count)
}

func TestAChangeToAFileInPlaceIsAnError(t *testing.T) {
	for _, name := range []string{"x.npy", "x.arrow"} {
		for _, later := range []string{"sum(X)", "nrow(X)"} {
			path := largeFile(t, name, matio.Options{})
			_, err := embedWith(t, smallHost).try(fmt.Sprintf("X = read($X); write(max(X), $change); print(%s); print(ncol(X))", later), fileInput(path),
				engine.Outputs{"change": engine.ToRows(func(context.Context, engine.Batch) error { return os.Truncate(path, 5000) })})
			require.ErrorContains(t, err, path+": the file changed while it was read")
		}
	}
}

func TestAPlanMayWriteOverAFileInPlace(t *testing.T) {
	for _, name := range []string{"x.npy", "x.arrow"} {
		var sums []float64
		embedWith(t, smallHost).must(`
			X = read($X)
			X[1, 1] = 5
			write(2 * X, $X)
			Y = read($X)
			write(cbind(as.matrix(sum(X)), as.matrix(sum(Y))), $sums)`, fileInput(largeFile(t, name, matio.Options{})), engine.Outputs{"sums": engine.ToSlice(&sums)})
		require.Equal(t, []float64{largeSum + 4, 2 * (largeSum + 4)}, sums)
	}
}

func TestAResidentMatrixDoesNotDependOnItsFile(t *testing.T) {
	e, path := embedWith(t, smallHost), largeFile(t, "x.npy", matio.Options{})
	kept, err := e.Load(t.Context(), engine.FromFile(path, matio.Options{}))
	require.NoError(t, err)
	defer kept.Close()
	require.NoError(t, os.Truncate(path, 0))
	var cells []float64
	e.must(copyPlan, engine.Inputs{"X": engine.FromResident(kept)}, engine.Outputs{"Y": engine.ToSlice(&cells)})
	require.Equal(t, counting(largeCells), cells)
}

func TestEachRankLeavesItsRowsInTheFile(t *testing.T) {
	outputs := newCluster(t, 2, smallHost).run(t, 64, `X = read($X); print(sum(X) + " " + as.scalar(X[2999, 2]))`,
		map[string]string{"X": largeFile(t, "x.npy", matio.Options{})})
	require.Equal(t, "7.20006E9 119922.0\n", outputs[0].printed.String())
	for i := range outputs {
		require.Zero(t, outputs[i].stats.Totals[stats.DiskWrite].Count)
	}
}
