package matio_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// numberedArray returns a .npy file whose cells count from 0, row by row.
func numberedArray(descr string, fortran bool, rows, cols int) string {
	var order binary.AppendByteOrder = binary.LittleEndian
	if descr[0] == '>' {
		order = binary.BigEndian
	}
	var data []byte
	for at := range rows * cols {
		if fortran {
			at = at%rows*cols + at/rows
		}
		switch descr[1:] {
		case "f8":
			data = order.AppendUint64(data, math.Float64bits(float64(at)))
		case "f4":
			data = order.AppendUint32(data, math.Float32bits(float32(at)))
		default:
			data = order.AppendUint32(data, uint32(at))
		}
	}
	return npy(descr, map[bool]string{true: "True", false: "False"}[fortran], fmt.Sprint(rows, ", ", cols), string(data))
}

func openInPlace(t *testing.T, path string) backing.Cells {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("no file stays in place on Windows")
	}
	r, err := matio.Open(path, matio.Options{})
	require.NoError(t, err)
	cells := matio.Tables().InPlace(r)
	require.NoError(t, r.Close())
	if cells != nil {
		t.Cleanup(func() { require.NoError(t, cells.Close()) })
	}
	return cells
}

func requireCountsFrom[T float32 | float64](t *testing.T, first int, cells []T) {
	t.Helper()
	for i, v := range cells {
		if v != T(first+i) {
			t.Fatalf("cell %d is %v", first+i, v)
		}
	}
}

func TestAnArrayInPlaceIsReadAtAnyCell(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, descr := range []string{"<f8", ">f8", "<f4", ">f4", "<i4"} {
		for _, size := range [][2]int{{1, 90}, {90, 1}, {37, 11}, {1100, 300}} {
			for _, fortran := range []bool{false, true} {
				cells, n := openInPlace(t, save(t, numberedArray(descr, fortran, size[0], size[1]), "")), size[0]*size[1]
				for first, count, left := 0, n, 4; left > 0; left-- {
					doubles, singles := make([]float64, count), make([]float32, count)
					require.NoError(t, cells.Doubles(doubles, int64(first)))
					require.NoError(t, cells.Singles(singles, int64(first)))
					requireCountsFrom(t, first, doubles)
					requireCountsFrom(t, first, singles)
					first = rng.IntN(n)
					count = 1 + rng.IntN(n-first)
				}
			}
		}
	}
}

func TestOnlyAPlainArrayStaysInPlace(t *testing.T) {
	array := numberedArray("<f8", false, 3, 2)
	for _, content := range []string{zipped(array), npz("a.npy", array), "1,2\n3,4\n"} {
		require.Nil(t, openInPlace(t, save(t, content, "")))
	}
}

func TestAnArrayInPlaceTellsOfChangesAndLosses(t *testing.T) {
	path := save(t, npy("<i8", "False", "1,", string(binary.LittleEndian.AppendUint64(nil, 1<<53+1))), "")
	cells := openInPlace(t, path)
	require.Empty(t, cells.Notices())
	require.NoError(t, cells.Doubles(make([]float64, 1), 0))
	require.Equal(t, []string{path + ": rounded integers too large for a double to hold exactly"}, cells.Notices())
	require.NoError(t, os.Truncate(path, 20))
	require.EqualError(t, cells.Doubles(make([]float64, 1), 0), "read "+path+": the file changed while it was read")
	require.Error(t, cells.Check())
}

func TestReadFloat32(t *testing.T) {
	for content, stored := range map[string]bool{
		numberedArray("<f4", false, 50, 2): true, numberedArray(">f4", true, 50, 2): true, zipped(numberedArray("<f4", false, 50, 2)): true,
		numberedArray("<f8", false, 50, 2): false, numberedArray("<i4", false, 50, 2): false,
	} {
		r, err := matio.Open(save(t, content, ""), matio.Options{})
		require.NoError(t, err)
		require.Equal(t, stored, r.Float32())
		singles, doubles := make([]float32, 101), make([]float64, 3)
		n, first := r.ReadFloat32(singles[:7])
		_, second := r.Read(doubles)
		require.NoError(t, errors.Join(first, second))
		requireCountsFrom(t, 0, singles[:n])
		requireCountsFrom(t, 7, doubles)
		n, err = r.ReadFloat32(singles)
		require.Equal(t, io.EOF, err)
		require.Equal(t, 90, n)
		requireCountsFrom(t, 10, singles[:n])
		require.EqualValues(t, 50, r.Rows())
		require.NoError(t, r.Close())
	}
}

func TestWriteFloat32(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.npy")
	// These are Python's struct.pack of 0.5, -2 and 0.1.
	for single, want := range map[bool][2]string{
		true:  {"'<f4'", "\x00\x00\x00\x3f\x00\x00\x00\xc0\xcd\xcc\xcc\x3d"},
		false: {"'<f8'", "\x00\x00\x00\x00\x00\x00\xe0\x3f\x00\x00\x00\x00\x00\x00\x00\xc0\x9a\x99\x99\x99\x99\x99\xb9\x3f"},
	} {
		w, err := matio.Create(path, -1, 3, matio.Options{Float32: single})
		require.NoError(t, err)
		require.NoError(t, errors.Join(w.WriteFloat32([]float32{0.5, -2}), w.Write([]float64{0.1}), w.Commit()))
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Contains(t, string(content[:128]), want[0])
		require.Equal(t, want[1], string(content[128:]))
	}
	_, err := matio.Create(path, 1, 1, matio.Options{Format: "csv", Float32: true})
	require.ErrorIs(t, err, errors.ErrUnsupported)
}
