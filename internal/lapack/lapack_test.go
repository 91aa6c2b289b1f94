package lapack

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func magnitudes(cells []float64) []float64 {
	out := slices.Clone(cells)
	for i, v := range out {
		out[i] = math.Abs(v)
	}
	return out
}

func TestEachLibraryGivesTheTextbookValues(t *testing.T) {
	libraries := map[string]library{"gonum": native{}}
	if lib := openBLAS(); lib != nil {
		libraries["OpenBLAS"] = lib
	}
	for name, lib := range libraries {
		t.Run(name, func(t *testing.T) {
			run := func(p Problem, a, b []float64) (*Job, int32) {
				j := &Job{Problem: p, A: a, Values: make([]float64, min(p.M, p.N)), B: b, V: make([]float64, p.N*p.N)}
				return j, j.runOn(lib)
			}
			near := func(want, got []float64) {
				t.Helper()
				require.InDeltaSlice(t, want, got, 1e-12)
			}
			j, _ := run(Problem{LU, 2, 2, 0}, []float64{1, 4, 2, 4}, nil)
			near([]float64{4, 0.25, 4, 1}, j.A)
			require.Equal(t, []int32{2, 2}, Pivots(j.Values))

			// The inverse of [1 2; 3 4] is [-2 1; 1.5 -0.5], whose row-sum norm is 3.
			j, _ = run(Problem{Solve, 2, 2, 2}, []float64{1, 3, 2, 4}, []float64{5, 11, 0.9, 0.1})
			near([]float64{1, 2, 3, -2}, j.B)

			j, _ = run(Problem{Cholesky, 2, 2, 0}, []float64{4, 2, 99, 10}, nil)
			near([]float64{2, 1, 99, 3}, j.A)

			j, _ = run(Problem{QR, 2, 1, 0}, []float64{3, 4}, nil)
			near([]float64{-5, 0.5, 1.6}, append(j.A, j.Values...))

			j, _ = run(Problem{Orthogonalise, 3, 2, 0}, []float64{3, 4, 0, 3, 4, 2}, nil)
			near([]float64{0.6, 0.8, 0, 0, 0, 1, 5, 0, 5, 2}, magnitudes(append(j.A, j.V...)))

			j, _ = run(Problem{Eigen, 2, 2, 0}, []float64{5, 2, 99, 2}, nil)
			near([]float64{1, 6}, j.Values)
			near([]float64{1 / math.Sqrt(5), 2 / math.Sqrt(5), 2 / math.Sqrt(5), 1 / math.Sqrt(5)}, magnitudes(j.A))

			j, _ = run(Problem{SVD, 3, 2, 2}, []float64{0, 0, 2, 3, 4, 0}, make([]float64, 6))
			near([]float64{5, 2}, j.Values)
			near([]float64{0.6, 0.8, 0, 0, 0, 1, 0, 1, 1, 0}, magnitudes(append(j.B, j.V...)))

			for _, routine := range []Routine{LU, Cholesky} {
				_, status := run(Problem{routine, 2, 2, 0}, []float64{1, 2, 2, 4}, nil)
				require.Positive(t, status)
			}
		})
	}
}
