package engine_test

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/plans"
)

func TestAReadersTemporaryFileCountsTowardTheDiskBudget(t *testing.T) {
	// A line this long waits in a file until its end is in sight.
	path := filepath.Join(t.TempDir(), "x.csv.gz")
	file, err := os.Create(path)
	require.NoError(t, err)
	zipped := gzip.NewWriter(file)
	_, err = zipped.Write([]byte("#" + strings.Repeat(" ", 6<<20) + "\n1,2\n"))
	require.NoError(t, err)
	require.NoError(t, zipped.Close())
	require.NoError(t, file.Close())
	plan, err := plans.Parse("x.dml", `print(sum(read($file, format="csv")))`, plans.Options{})
	require.NoError(t, err)

	for budget, fits := range map[int64]bool{1 << 20: false, 7 << 20: true} {
		e, err := engine.New(devicetest.Open(t), engine.Config{Budget: 1 << 20, DiskBudget: budget, SpillDir: t.TempDir()})
		require.NoError(t, err)
		var out strings.Builder
		_, err = e.Run(t.Context(), plan, engine.RunOptions{Args: map[string]string{"file": path}, Stdout: &out})
		if fits {
			require.NoError(t, err)
			require.Equal(t, "3.0\n", out.String())
		} else {
			var full *gpuobject.OutOfMemoryError
			require.ErrorAs(t, err, &full)
			require.Equal(t, gpuobject.DiskTier, full.Tier)
			require.ErrorContains(t, err, "temporary file")
		}
		require.Zero(t, e.Usage().DiskUsed)
		require.NoError(t, e.Close())
	}
}
