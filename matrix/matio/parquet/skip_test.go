package parquet_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/matrix/matio"
)

type pair struct{ A, B float64 }

// pairs returns a file of rows whose cells count up from 2 * first, in groups of 7.
func pairs(t *testing.T, first, rows int) []byte {
	t.Helper()
	var file bytes.Buffer
	w := parquet.NewGenericWriter[pair](&file, parquet.MaxRowsPerRowGroup(7))
	for i := first; i < first+rows; i++ {
		_, err := w.Write([]pair{{float64(2 * i), float64(2*i + 1)}})
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return file.Bytes()
}

func TestSkipFindsAnyRowOfAFolder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for seed := range 60 {
		dir, rows := t.TempDir(), 0
		for part := range 1 + r.IntN(4) {
			height, path := r.IntN(30), filepath.Join(dir, fmt.Sprint("part", part))
			if seed%2 == 0 {
				require.NoError(t, os.WriteFile(path+".parquet", pairs(t, rows, height), 0o600))
			} else {
				w, err := matio.Create(path+".npy", int64(height), 2, matio.Options{})
				require.NoError(t, err)
				for i := range 2 * height {
					require.NoError(t, w.Write([]float64{float64(2*rows + i)}))
				}
				require.NoError(t, w.Commit())
			}
			rows += height
		}
		reader, err := matio.Open(dir, matio.Options{})
		require.NoError(t, err)
		for at, row := 0, make([]float64, 2); ; at++ {
			step := r.IntN(25)
			err := reader.Skip(int64(step))
			if at += step; at > rows {
				require.ErrorIs(t, err, io.EOF)
				break
			}
			require.NoError(t, err)
			if _, err = reader.Read(row); at == rows {
				require.ErrorIs(t, err, io.EOF)
				break
			}
			require.Equal(t, []float64{float64(2 * at), float64(2*at + 1)}, row, err)
		}
		require.NoError(t, reader.Close())
	}
}

func TestSkipDoesNotDecodeWholeGroups(t *testing.T) {
	// Damage to the page of row 10 fails its checksum.
	file, path := pairs(t, 0, 30), filepath.Join(t.TempDir(), "x.parquet")
	at := bytes.Index(file, binary.LittleEndian.AppendUint64(nil, math.Float64bits(20)))
	file[at] ^= 1
	require.NoError(t, os.WriteFile(path, file, 0o600))
	_, _, err := load(path, matio.Options{})
	require.Error(t, err)

	reader, err := matio.Open(path, matio.Options{})
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, reader.Skip(16))
	row := make([]float64, 2)
	_, err = reader.Read(row)
	require.NoError(t, err)
	require.Equal(t, []float64{32, 33}, row)
}
