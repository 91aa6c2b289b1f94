package packing_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
	"github.com/spillway-engine/spillway/internal/sharedtest"
	"github.com/spillway-engine/spillway/matrix/matio"
)

func readAll[T float64 | matio.Entry](t *testing.T, read func([]T) (int, error)) (all []T) {
	t.Helper()
	for batch := make([]T, 1<<16); ; {
		n, err := read(batch)
		if all = append(all, batch[:n]...); errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
	}
}

// With -v this prints the ratios of the manual.
func TestRealDataLosesNoBit(t *testing.T) {
	dir := sharedtest.Path(t, "data/real")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		options := map[string]matio.Options{
			"Longley.dat": {Skip: 60}, "Email-Enron.txt": {Format: "edges"}, "Wiki-Vote.txt": {Format: "edges"}, "cora.cites": {Format: "edges"},
		}[file.Name()]
		options.Sorted = true
		r, err := matio.Open(filepath.Join(dir, file.Name()), options)
		require.NoError(t, err)
		var plain, bits float64
		add := func(s packed.Section, cells []byte) {
			plain, bits = plain+8*float64(len(cells)), bits+roundTrip(t, s, cells)*float64(s.Cells())
		}
		if r.Sparse() {
			entries := readAll(t, r.ReadEntries)
			values, columns, pointers := make([]float64, len(entries)), make([]int32, len(entries)), make([]int32, r.Rows()+1)
			for i, e := range entries {
				values[i], columns[i], pointers[e.Row+1] = e.Value, int32(e.Col), int32(i+1)
			}
			for i := range r.Rows() {
				pointers[i+1] = max(pointers[i], pointers[i+1])
			}
			add(packed.NewSection(packed.Float64, int64(len(entries)), 1), memory.Bytes(values))
			add(packed.NewSection(packed.Int32, int64(len(entries)), 1), memory.Bytes(columns))
			add(packed.NewSection(packed.Int32, r.Rows()+1, 1), memory.Bytes(pointers))
		} else {
			cells := readAll(t, r.Read)
			add(packed.NewSection(packed.Float64, int64(len(cells))/r.Cols(), r.Cols()), memory.Bytes(cells))
		}
		require.NoError(t, r.Close())
		t.Logf("%s: %.2f", file.Name(), plain/bits)
	}
}
