package matio_test

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/matrix/matio"
)

func TestSkipPassesOverRows(t *testing.T) {
	for _, name := range []string{"x.npy", "x.npy.gz", "x.npz", "x.csv", "x.mtx"} {
		path := filepath.Join(t.TempDir(), name)
		w, err := matio.Create(path, 5, 2, matio.Options{})
		require.NoError(t, err)
		require.NoError(t, w.Write([]float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}))
		require.NoError(t, w.Commit())

		r, err := matio.Open(path, matio.Options{})
		require.NoError(t, err)
		row := make([]float64, 2)
		require.Error(t, r.Skip(-1))
		require.NoError(t, r.Skip(2), name)
		_, err = r.Read(row)
		require.NoError(t, err)
		require.Equal(t, []float64{5, 6}, row, name)
		require.NoError(t, r.Skip(2), name)
		require.ErrorIs(t, r.Skip(1<<62), io.EOF, name)
		require.EqualValues(t, 5, r.Rows(), name)
		require.NoError(t, r.Close())
	}
}
