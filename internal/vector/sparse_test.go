package vector

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddSingleRowsWritesOnlyItsCells(t *testing.T) {
	const first, height = 5, 9
	random, rows, weights := rand.New(rand.NewPCG(1, 2)), []int32{5, 7, 8, 13}, []float32{2, -3, 1, 4}
	for width := 1; width <= 75; width++ {
		x, got := make([]float32, height*width), make([]float32, width+8)
		for i := range x {
			x[i] = float32(random.IntN(99))
		}
		want := make([]float32, len(got))
		for j := range want {
			got[j], want[j] = float32(j), float32(j)
			for i := 0; i < len(rows) && j < width; i++ {
				want[j] += weights[i] * x[(int(rows[i])-first)*width+j]
			}
		}
		AddSingleRows(got[:width], x, first, rows, weights)
		require.Equal(t, want, got)
	}
}
