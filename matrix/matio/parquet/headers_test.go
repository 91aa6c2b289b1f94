package parquet_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/matrix/matio"
)

func TestAHugeSizeInAPageIsNeverAllocated(t *testing.T) {
	ours := filepath.Join(t.TempDir(), "x.parquet")
	w, err := matio.Create(ours, 50, 1, matio.Options{})
	require.NoError(t, err)
	require.NoError(t, w.Write(make([]float64, 50)))
	require.NoError(t, w.Commit())

	// A size is a varint. This one is 2^30 - 1 in a header, and twice that in Snappy.
	huge, damaged := []byte{0xfe, 0xff, 0xff, 0xff, 0x07}, filepath.Join(t.TempDir(), "damaged.parquet")
	for path, opts := range map[string]matio.Options{ours: {}, typesFile: {Drop: notNumbers}} {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for at := 4; at < 100; at++ {
			for _, replaced := range []int{1, 2} { // the page's body loses its end, so that the footer's offsets hold
				moved := append(append(bytes.Clone(data[:at]), huge...), data[at+replaced:]...)
				require.NoError(t, os.WriteFile(damaged, append(moved[:110], data[110:]...), 0o600))
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				_, _, err := load(damaged, opts)
				runtime.ReadMemStats(&after)
				require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20), "%s, byte %d: %v", path, at, err)
			}
		}
	}
}
