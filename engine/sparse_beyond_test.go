package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/sharedtest"
	"github.com/spillway-engine/spillway/stats"
)

// graphData has a graph A with features F and H, and ratings X with their pattern W and factors U and V.
const graphData = `A = rand(rows=n, cols=n, sparsity=6 / n, seed=1) / 6; F = rand(rows=n, cols=m, seed=2); H = rand(rows=n, cols=m, seed=3)
	d = rand(rows=n, cols=1, min=1, max=2, seed=4); b = rand(rows=1, cols=m, seed=5); s = 0.5
	X = ceil(5 * rand(rows=n, cols=96, sparsity=0.2, seed=6)); W = X != 0
	U = rand(rows=n, cols=k, max=0.5, seed=7); V = rand(rows=96, cols=k, max=0.5, seed=8)
`

const (
	spreading = "H = 0.9 * (A %*% H) + 0.1 * F"
	factoring = "E = W * (U %*% t(V) - X); G = (E %*% V) / 40; V = V - (t(E) %*% U) / n; U = U - 0.2 * G"
)

var graphStatements = []string{
	spreading,
	factoring,
	"H = tanh((A %*% H) / d + b - s * H)",
	"H = (A %*% H + A %*% F) / 2",
	"H = t(A) %*% H - F * sum(d) / n",
	"H = (A * d) %*% F; F = F / 2 + H / 4",
	"Y = A %*% H; H = max(Y - 0.2, 0); s = sum(Y * F) / n / m",
	"H = (A %*% H) %*% (t(F) %*% F) / n / m + F",
	"H = A %*% H + F; F[i, 2] = s; F = rev(F)",
	"H = t(t(H) %*% A) + matrix(0.1, n, m)",
	"E = W * (X - U %*% t(V)); s = sum(E ^ 2) / n / 96; V = V + t(t(U) %*% E) / n; U = U + E %*% V / 99 / d; b = b + max(colSums(E)) / n",
	"U = U / 2 + (X * (U %*% t(V))) %*% V / 999; V = V / 2 + t(X / (U %*% t(V) + 1)) %*% U / n",
	"U = abs(U - ((A != 0) * (U %*% t(U))) %*% U / 99)",
	"E = (X - 1) * W + (X == 1) * (d > 1.1); U = U / 2 + E %*% V / 99; V = V / 2 + t(E) %*% U / n; s = sum(E != 0) / n / 96 + min(rowMaxs(-E))",
	"E = W * (U %*% t(V) - X); U = U - E %*% V / 200; V = V - t(E) %*% U / n",
	"E = W * (U %*% t(V) - X); G = E %*% V; V = V - t(E) %*% U / n; U = U - G / 200; s = max(G)",
	"W = W * (X > i); U = W %*% V / 20 + U / 2",
}

func randomGraphPlan(random *rand.Rand) string {
	var plan strings.Builder
	fmt.Fprintf(&plan, "n = %d; m = %d; k = %d\n%sfor (i in 1:3) {\n", 700+random.IntN(600), 8+random.IntN(70), 2+random.IntN(14), graphData)
	for range 1 + random.IntN(2) {
		fmt.Fprintln(&plan, graphStatements[random.IntN(len(graphStatements))])
	}
	return plan.String() + "}\nwrite(rbind(H %*% t(b), rowSums(F), rowSums(U), rowSums(V), t(H[n, ]), as.matrix(s)), $out)"
}

// requireClose holds the cells of two runs together, relative to the largest.
func requireClose(t *testing.T, want, got []uint64, tolerance float64, source string) {
	t.Helper()
	require.Len(t, got, len(want), source)
	var largest, apart float64
	for i := range want {
		x, y := math.Float64frombits(want[i]), math.Float64frombits(got[i])
		largest, apart = max(largest, math.Abs(x)), max(apart, math.Abs(x-y))
	}
	require.LessOrEqual(t, apart, tolerance*largest, source)
}

func TestSparseProductsBeyondTheBudgetAgreeWithThoseWithin(t *testing.T) {
	sharedtest.Seeds(t, 30, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 23))
		dev, source := devicetest.Open(t), randomGraphPlan(random)
		want, _, err := runLoop(t, dev, engine.Config{Budget: 64 << 20}, source, 2)
		require.NoError(t, err, source)
		cfg := engine.Config{Budget: 128 << 10 << random.IntN(3), Precision: engine.Precision(random.IntN(3) / 2)}
		got, _, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		requireClose(t, want, got, [...]float64{engine.Double: 1e-12, engine.Single: 1e-5}[cfg.Precision], source)
		failsCleanly(t, random, dev, cfg, source, got)
		cfg.Unpacked, cfg.Policy = true, eviction.LRU()
		again, _, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		require.Equal(t, got, again, source)
	})
}

// stepTraffic returns the bytes that a turn of a loop moves, in a budget of 1 MiB and with no packing.
func stepTraffic(t *testing.T, dev device.Device, sizes, statement string) (up, down float64) {
	t.Helper()
	for i, turns := range []int{2, 6} {
		sign := []float64{-0.25, 0.25}[i]
		source := fmt.Sprintf("%s\n%sfor (i in 1:%d) { %s }\nwrite(as.matrix(sum(H) + sum(U) + sum(V)), $out)", sizes, graphData, turns, statement)
		_, got, err := runLoop(t, dev, engine.Config{Budget: 1 << 20, Unpacked: true}, source, 2)
		require.NoError(t, err)
		up, down = up+sign*float64(got.Totals[stats.Upload].Bytes), down+sign*float64(got.Totals[stats.Download].Bytes)
	}
	return up, down
}

func TestAProductWithALargeFactorWritesOnlyItsFunctionBack(t *testing.T) {
	const features, graph = 4096 * 64 * 8, 4096 * 6 * 12
	up, down := stepTraffic(t, devicetest.Open(t), "n = 4096; m = 64; k = 2", spreading)
	require.Less(t, up, 1.1*(2*features+3*graph), "H and F once, and A for each of three slabs")
	require.Less(t, down, 1.1*features)
}

func TestAResidualThatDoesNotFitIsNotWrittenBack(t *testing.T) {
	const residual = 8192 * 96 * 0.2 * 12
	up, down := stepTraffic(t, devicetest.Open(t), "n = 8192; m = 2; k = 4", factoring)
	require.Less(t, up, 3.3*residual, "W, X and the order of their columns, once each")
	require.Less(t, down, residual/4)
}
