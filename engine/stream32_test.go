package engine_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
)

func TestStreamsOfFloat32GoInAndComeOut(t *testing.T) {
	t.Parallel()
	cells := make([]float32, 90000)
	for i := range cells {
		cells[i] = float32(math.Tan(float64(i)))
	}
	stream, err := binary.Append(nil, binary.NativeEndian, cells)
	require.NoError(t, err)
	for _, precision := range []engine.Precision{engine.Double, engine.Single} {
		e := embedWith(t, engine.Config{Precision: precision, Budget: 1 << 20})
		for _, cols := range []int64{1, 30, 45000} {
			var got bytes.Buffer
			e.must(copyPlan, engine.Inputs{"X": engine.FromReader32(int64(len(cells))/cols, cols, bytes.NewReader(stream))}, engine.Outputs{"Y": engine.ToWriter32(&got)})
			require.True(t, bytes.Equal(stream, got.Bytes()), "%v, %d columns", precision, cols)
		}
		_, err = e.try(copyPlan, engine.Inputs{"X": engine.FromReader32(2, 2, strings.NewReader("short"))}, engine.Outputs{"Y": engine.Discard()})
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)

		reader, closed := io.Pipe()
		require.NoError(t, reader.Close())
		_, err = e.try(copyPlan, engine.Inputs{"X": engine.FromSlice32(300, 300, cells)}, engine.Outputs{"Y": engine.ToWriter32(closed)})
		require.ErrorIs(t, err, io.ErrClosedPipe)
	}
}
