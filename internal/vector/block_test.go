package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMultiplyAtEverySize(t *testing.T) { inEachForm(t, multiplies[float64], multiplies[float32]) }

func multiplies[T Float](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const pitch, mostTerms = 130, 2*singleTerms + 9
	integers := func(rows int) []T {
		x := make([]T, rows*pitch)
		for i := range x {
			x[i] = T(rng.IntN(9) - 4)
		}
		return x
	}
	a, b := integers(mostTerms), integers(mostTerms)
	for cols := 1; cols <= 125; cols++ {
		c := integers(24)
		rows, terms, accumulate, before := 1+rng.IntN(20), 1+rng.IntN(70), cols%2 == 0, slices.Clone(c)
		if cols%7 == 0 {
			terms = 1 + rng.IntN(mostTerms)
		}
		multiply, down, across := Multiply[T], pitch-1, 1
		if cols%3 == 0 {
			multiply, down, across = MultiplyTransposed[T], 1, pitch-1
		}
		multiply(c, pitch, a, pitch-1, b, pitch-2, rows, cols, terms, accumulate)
		for i := range rows {
			for j := range cols {
				var want T
				if accumulate {
					want = before[i*pitch+j]
				}
				for k := range terms {
					want += a[i*down+k*across] * b[k*(pitch-2)+j]
				}
				require.True(t, want == c[i*pitch+j], "cell %d, %d of %d x %d", i, j, rows, cols)
			}
			rounded := i*pitch + (cols+BlockCols-1)/BlockCols*BlockCols
			require.Equal(t, before[rounded:(i+1)*pitch], c[rounded:(i+1)*pitch])
		}
	}
}

func TestExtremesAtEveryPlace(t *testing.T) {
	inEachForm(t, findsExtremes[float64], findsExtremes[float32])
}

func findsExtremes[T Float](t *testing.T) {
	for n := range 70 {
		for at := range n {
			x := make([]T, n+1)
			Fill(x[:n], 2)
			require.Zero(t, x[n])
			for _, v := range []float64{1, 3, math.Inf(1), math.Inf(-1)} {
				x[at] = T(v)
				require.Equal(t, []float64{min(v, 2), max(v, 2)}, []float64{Least(x[:n], 2), Greatest(x[:n], 2)})
			}
			require.True(t, math.IsNaN(Least(x[:n], math.NaN())))
			x[at] = T(math.NaN())
			require.True(t, math.IsNaN(Least(x[:n], 2)) && math.IsNaN(Greatest(x[:n], 2)))
		}
	}
}
