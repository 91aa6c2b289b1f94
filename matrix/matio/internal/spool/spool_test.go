package spool_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/matrix/matio/internal/spool"
)

func TestGivesBackItsBytesAndLeavesNoFile(t *testing.T) {
	dir, want := t.TempDir(), make([]byte, 11<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	s, done := spool.New(t.Context(), dir), 0
	for _, n := range []int{5, 3 << 20, 2 << 20, 7, 5 << 20, 1000} {
		_, err := s.Write(want[done : done+n])
		require.NoError(t, err)
		done += n
		got, err := io.ReadAll(s.Reader())
		require.NoError(t, err)
		require.True(t, bytes.Equal(want[:done], got), "after %d bytes", done)
	}
	require.NoError(t, s.Close())
	require.NoError(t, s.Close())
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, files)

	_, err = spool.New(t.Context(), filepath.Join(dir, "absent")).Write(want)
	require.ErrorContains(t, err, "make a temporary file")
}
