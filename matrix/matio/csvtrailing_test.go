package matio_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/matrix/matio"
)

func TestOneValueAnywhereKeepsALastColumn(t *testing.T) {
	const rows = 150_000 // several blocks
	many := strings.Repeat("1,2,\n", rows)
	for tail, want := range map[string][]float64{"3,4,\n": {3, 4}, "3,4,5\n": {3, 4, 5}} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), []byte("# c\n"+many), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "b"), []byte(tail), 0o600))
		for _, path := range []string{save(t, zipped("# c\n"+many+tail), ""), dir} {
			m, err := load(path, matio.Options{}, 1000)
			require.NoError(t, err)
			require.Equal(t, [2]int64{rows + 1, int64(len(want))}, [2]int64{m.rows, m.cols})
			require.Equal(t, want, m.cells[rows*len(want):])
			require.Contains(t, m.notice, "skipped 1 comment line")
		}
	}
	_, err := load(save(t, many+"3,4,5\n", ""), matio.Options{Cols: 2}, 1000)
	require.ErrorContains(t, err, "line 150001, column 3: the row has a value after column 2, but cols=2")
}
