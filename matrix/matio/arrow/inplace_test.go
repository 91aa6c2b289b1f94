//go:build unix

package arrow_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/matrix/matio"
)

// numberedFile writes batches of the given heights, with a double and an integer in each row, that count from 0. It returns the cells.
func numberedFile(t *testing.T, path string, heights []int, options ...ipc.Option) (cells []float64) {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: arrow.PrimitiveTypes.Float64}, {Name: "b", Type: arrow.PrimitiveTypes.Int32}}, nil)
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	w, err := ipc.NewFileWriter(file, append(options, ipc.WithSchema(schema))...)
	require.NoError(t, err)
	b := array.NewRecordBuilder(memory.NewGoAllocator(), schema)
	for _, height := range heights {
		for range height {
			b.Field(0).(*array.Float64Builder).Append(float64(len(cells)))
			b.Field(1).(*array.Int32Builder).Append(int32(len(cells) + 1))
			cells = append(cells, float64(len(cells)), float64(len(cells)+1))
		}
		require.NoError(t, w.Write(b.NewRecordBatch()))
	}
	require.NoError(t, w.Close())
	return cells
}

func TestAFileInPlaceIsReadAtAnyCell(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, options := range [][]ipc.Option{nil, {ipc.WithLZ4()}} {
		path := filepath.Join(t.TempDir(), "x.arrow")
		want := numberedFile(t, path, []int{0, 7, 1, 0, 0, 30, 12, 0}, options...)
		r, err := matio.Open(path, matio.Options{})
		require.NoError(t, err)
		cells := matio.Tables().InPlace(r)
		require.NoError(t, r.Close())
		for range 300 {
			first := rng.IntN(len(want))
			got := make([]float64, 1+rng.IntN(len(want)-first))
			for run := range slices.Chunk(got, 9) {
				require.NoError(t, cells.Doubles(run, int64(first)))
				require.Equal(t, want[first:][:len(run)], run)
				first += len(run)
			}
		}
		require.NoError(t, os.Truncate(path, 64))
		require.ErrorContains(t, cells.Doubles(make([]float64, len(want)), 0), path+": the file changed")
		require.NoError(t, cells.Close())
	}
}

func TestStreamsAndParquetDoNotStayInPlace(t *testing.T) {
	for _, name := range []string{"kinds.stream", "kinds.parquet"} {
		r, _, err := matio.Tables().OpenMatrix(t.Context(), filepath.Join("testdata", name), matio.Options{}, func(names []string) []bool {
			needed := make([]bool, len(names))
			needed[slices.Index(names, "half")] = true
			return needed
		})
		require.NoError(t, err)
		require.True(t, r.Float32())
		require.Nil(t, matio.Tables().InPlace(r))
		require.NoError(t, r.Close())
	}
}
