package lapack

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func magnitudes[T Float](cells []T) []T {
	out := slices.Clone(cells)
	for i, v := range out {
		out[i] = max(v, -v)
	}
	return out
}

func TestEachLibraryGivesTheTextbookValues(t *testing.T) {
	t.Run("float64", func(t *testing.T) { checkLibraries[float64](t, 1e-12) })
	t.Run("float32", func(t *testing.T) { checkLibraries[float32](t, 3e-6) })
}

func checkLibraries[T Float](t *testing.T, tolerance float64) {
	libraries := map[string]library[T]{"gonum": native[T]{}}
	if lib := openBLAS[T](); lib != nil {
		libraries["OpenBLAS"] = lib
	}
	for name, lib := range libraries {
		t.Run(name, func(t *testing.T) {
			run := func(p Problem, a, b []T) (*Job[T], int32) {
				j := &Job[T]{Problem: p, A: a, Values: make([]T, min(p.M, p.N)), B: b, V: make([]T, p.N*p.N)}
				return j, j.runOn(lib)
			}
			near := func(want []float64, got []T) {
				t.Helper()
				require.InDeltaSlice(t, want, got, tolerance)
			}
			j, _ := run(Problem{Routine: LU, M: 2, N: 2}, []T{1, 4, 2, 4}, nil)
			near([]float64{4, 0.25, 4, 1}, j.A)
			require.Equal(t, []int32{2, 2}, Pivots(j.Values))

			// The inverse of [1 2; 3 4] is [-2 1; 1.5 -0.5], whose row-sum norm is 3.
			j, _ = run(Problem{Routine: Solve, M: 2, N: 2, RHS: 2}, []T{1, 3, 2, 4}, []T{5, 11, 0.9, 0.1})
			near([]float64{1, 2, 3, -2}, j.B)

			j, _ = run(Problem{Routine: Cholesky, M: 2, N: 2}, []T{4, 2, 99, 10}, nil)
			near([]float64{2, 1, 99, 3}, j.A)

			j, _ = run(Problem{Routine: QR, M: 2, N: 1}, []T{3, 4}, nil)
			near([]float64{-5, 0.5, 1.6}, append(j.A, j.Values...))

			j, _ = run(Problem{Routine: Orthogonalise, M: 3, N: 2}, []T{3, 4, 0, 3, 4, 2}, nil)
			near([]float64{0.6, 0.8, 0, 0, 0, 1, 5, 0, 5, 2}, magnitudes(append(j.A, j.V...)))

			j, _ = run(Problem{Routine: Eigen, M: 2, N: 2}, []T{5, 2, 99, 2}, nil)
			near([]float64{1, 6}, j.Values)
			near([]float64{1 / math.Sqrt(5), 2 / math.Sqrt(5), 2 / math.Sqrt(5), 1 / math.Sqrt(5)}, magnitudes(j.A))

			j, _ = run(Problem{Routine: SVD, M: 3, N: 2, RHS: 2}, []T{0, 0, 2, 3, 4, 0}, make([]T, 6))
			near([]float64{5, 2}, j.Values)
			near([]float64{0.6, 0.8, 0, 0, 0, 1, 0, 1, 1, 0}, magnitudes(append(j.B, j.V...)))

			for _, routine := range []Routine{LU, Cholesky} {
				_, status := run(Problem{Routine: routine, M: 2, N: 2}, []T{1, 2, 2, 4}, nil)
				require.Positive(t, status)
			}
		})
	}
}
