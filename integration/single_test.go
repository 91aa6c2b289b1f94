package integration

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/bench/workloads"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/stats"
)

func newSingleEngine(t *testing.T, budget int64) *engine.Engine {
	t.Helper()
	e, err := engine.New(devicetest.Open(t), engine.Config{Budget: budget, Precision: engine.Single})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func TestWorkloadsInSinglePrecision(t *testing.T) {
	for _, w := range expectedResults(t) {
		if testing.Short() && w.name != "kmeans" {
			continue
		}
		for _, budget := range []int64{256 * mib, 8 * mib} {
			t.Run(fmt.Sprintf("%s/budget=%d", w.name, budget), func(t *testing.T) {
				out, err := workloads.Run(t.Context(), newSingleEngine(t, budget), w.name, w.arguments)
				require.NoError(t, err)
				require.InEpsilon(t, w.result, out.Result, 1e-4)
			})
		}
	}
}

func TestEverydayWorkloadsInSinglePrecision(t *testing.T) {
	if testing.Short() {
		t.Skip("twenty programs take too long")
	}
	for _, w := range everydayResults(t) {
		t.Run(path.Base(w.name), func(t *testing.T) {
			out, err := workloads.Run(t.Context(), newSingleEngine(t, 256*mib), w.name, w.arguments)
			require.NoError(t, err)
			require.InEpsilon(t, w.result, out.Result, 1e-5)
		})
	}
}

func TestSinglePrecisionHalvesTheMemory(t *testing.T) {
	out, err := workloads.Run(t.Context(), newSingleEngine(t, 6*mib), "cg", "rows=4096 cols=256 iters=2") // 8 MiB in float64
	require.NoError(t, err)
	require.Zero(t, out.Stats.Totals[stats.Evict].Count)
}

func TestSinglePrecisionRoundsMatricesAndNotVectors(t *testing.T) {
	for _, budget := range []int64{64 * kib, 256 * mib} {
		printed, _ := run(t, newSingleEngine(t, budget), parse(t, `
M = matrix("0.1 0.2 0.3 0.4", rows=2, cols=2)
print(as.scalar(M[1, 1]))
third = M / 3
print(as.scalar(third[1, 1]))
print(max(seq(1, 3) + 16777216))
X = rand(rows=3000, cols=20, seed=1)
D = X %*% rand(rows=20, cols=5, seed=2) / 7
least = rowMins(D)
stored = time()
print(min(rowSums(D == least)) + " " + min(rowSums(X %*% t(X[1:4, ]) >= rowMaxs(X %*% t(X[1:4, ])))))
print(sum(cumsum(matrix(1, rows=3000, cols=2))) + " " + sum(solve(M, M %*% matrix(1, rows=2, cols=1)) > 0.99))`), nil)
		// NumPy gives these for float32(0.1) and float32(0.1) / float32(3).
		require.Equal(t, "0.10000000149011612\n0.03333333507180214\n1.6777219E7\n1.0 1.0\n9003000.0 2.0\n", printed)
	}
}

// One row is a vector, a few are a small product, and many go through a pass.
func TestARowsScoreDoesNotDependOnTheRowsBesideIt(t *testing.T) {
	printed, _ := run(t, newSingleEngine(t, 16*mib), parse(t, `
X = rand(rows=9000, cols=130, min=-1, max=1, seed=1)
W = rand(rows=130, cols=12, min=-0.3, max=0.3, seed=2)
score = function(Matrix[Double] X, Matrix[Double] W) return (Matrix[Double] P) {
  Z = X %*% W
  P = exp(Z - rowMaxs(Z))
  P = P / rowSums(P)
}
all = score(X, W)
for (i in 0:3) {
  n = 14 ^ i
  some = score(X[1:n, ], W)
  print(max(abs(some[1, ] / all[1, ] - 1)) < 1e-5)
}`), nil)
	require.Equal(t, "TRUE\nTRUE\nTRUE\nTRUE\n", printed)
}

// Pascal's matrix of 11 rows has a condition number of 6e10, and float32 holds its cells exactly.
func TestAnIllConditionedSystemOfWholeNumbersIsSolvedInSinglePrecision(t *testing.T) {
	const n = 11
	cells := make([]float64, n*n)
	for at := range cells {
		if cells[at] = 1; at >= n && at%n > 0 {
			cells[at] = cells[at-1] + cells[at-n]
		}
	}
	printed, _ := run(t, newSingleEngine(t, 16*mib), parse(t, fmt.Sprintf(`
A = matrix(%q, rows=11, cols=11)
print(max(abs(solve(A, rowSums(A)) - 1)) < 1e-3)`, strings.Trim(fmt.Sprint(cells), "[]"))), nil)
	require.Equal(t, "TRUE\n", printed)
}
