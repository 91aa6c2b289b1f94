package engine_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/sharedtest"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

const never = math.MaxInt

// reordering runs the kernels of a replay in the order that is furthest from theirs, among those that it is allowed.
type reordering struct {
	device.Device
	replays, folded *atomic.Int64
}

func reorder(dev device.Device) reordering {
	return reordering{dev, new(atomic.Int64), new(atomic.Int64)}
}

func (d reordering) Replay(s kernel.Sequence, _ int) (err error) {
	kernels, beside := s.Kernels()
	d.replays.Add(1)
	done := make([]bool, len(kernels))
	var run func(i int)
	run = func(i int) {
		for j := i - 1; j >= 0; j-- {
			if !done[j] && beside[i]>>(i-j-1)&1 == 0 {
				run(j)
			}
		}
		if _, ok := kernels[i].(*kernel.Folded); ok {
			d.folded.Add(1)
		}
		if done[i] = true; err == nil {
			err = d.Launch(kernels[i], nil)
		}
	}
	for i := len(kernels) - 1; i >= 0; i-- {
		if !done[i] {
			run(i)
		}
	}
	return err
}

func (reordering) Fetch(context.Context, []float64, device.Buffer) (bool, error) { return false, nil }

// loopStatements keep their values bounded. A, B and C stand for any of those three, and # for a small number.
var loopStatements = []string{
	"A = tanh(B * 0.# + C / (i + #))",
	"A = max(B %*% W + t(v), 0) / (# + m)",
	"A = tanh((B %*% t(W)) * (C > 0.#) + A)",
	"W = W - 0.00# / i * (t(A) %*% tanh(B))",
	"W = tanh(W + t(B) %*% C); A = tanh(A %*% W)",
	"first = (i * #) %% (N - n) + 1; A = tanh(X[first:(first + n - 1), ] %*% W)",
	"first = (i * n) %% (N - n) + 1; A = B * 0.5 + X[first:(first + n - 1), ] - M[(first + 1):(first + n), ] / 2",
	"first = (i * #) %% (N - n) + 1; M[first:(first + n - 1), ] = tanh(A + B)",
	"M[i + #, ] = tanh(M[i, ] + X[i + 1, ] * s)",
	"j = (i * #) %% m + 1; x = X[, j]; old = as.scalar(v[j, 1]); new = tanh(old + sum(x * r)); v[j, 1] = new; r = tanh(r - x * (new - old))",
	"j = i %% m + 1; M[, j] = tanh(r + M[, m + 1 - j])",
	"j = i %% (m - 2) + 1; s = tanh(sum(X[(i + #):(i + N - 60), j:(j + 2)]))",
	"v = tanh(t(A) %*% (B %*% v) + s)",
	"s = tanh(sum(A * B) + i)",
	"A = B - rowMaxs(B); A = exp(A) / rowSums(exp(A)); v = v * 0.5 + t(colSums(A)) / n",
	"A = B * (rand(rows=n, cols=m, seed=i + #) < 0.8)",
	"A = B; B = tanh(C + 1)",
	"Old = A; A = A * 0.# + 0.1; B = B * 0.5 + Old / 2",
	"A = matrix(tanh(t(B) + s), n, m)",
	"A = cbind(B[, 2:m], C[, 1]) * 0.9",
	"A = rbind(B[2:n, ], t(v)) * (i %% 3)",
	"A = tanh(cumsum(B))",
	"A = B ^ (1 + i %% 2) / (# + abs(B) ^ 2)",
	"if (i %% # == 0) A = B / 2 else A = tanh(B + C)",
	"if (sum(A) > s * #) s = s - 0.1 else s = s + 0.2",
	"k = 1 + (i %/% 9) %% 3; s = tanh(sum(A[1:k, ] %*% W))",
	"if (i %% 13 == 0) { L = rand(rows=N, cols=4 * m, seed=i); s = tanh(sum(L[1:2, ] %*% t(L))) }",
	"A = layer(B, W, 0.#)",
	"for (q in 1:3) { A = tanh(A + X[(q * i):(q * i + n - 1), ]) }",
	"P = max_pool(conv2d(A, W[1:2, 1:2], input_shape=[n, 1, 2, m / 2], filter_shape=[2, 1, 1, 2], stride=[1, 1], padding=[0, 1]), " +
		"input_shape=[n, 2, 2, m / 2 + 1], pool_size=[2, 1], stride=[1, 1], padding=[0, 0]); B = tanh(P[, 1:m])",
}

func randomLoop(random *rand.Rand) string {
	var plan strings.Builder
	fmt.Fprintf(&plan, `layer = function(Matrix[Double] In, Matrix[Double] W, Double b) return (Matrix[Double] Out) { Out = 1 / (1 + exp(-(In %%*%% W + b))) }
		n = %d; m = %d; N = %d
		X = rand(rows=N, cols=m, min=-1, max=1, seed=1); M = X / 2; r = X[, 1]; v = t(X[1, ]); W = X[1:m, ]; s = sum(v) / m
		A = X[1:n, ]; B = X[2:(n + 1), ]; C = X[3:(n + 2), ]
		for (i in 1:30) {
`, 3+random.IntN(20), 4+2*random.IntN(5), []int{130, 300, 2200}[random.IntN(3)])
	for range 1 + random.IntN(5) {
		name := func() string { return string(rune('A' + random.IntN(3))) }
		fmt.Fprintln(&plan, strings.NewReplacer("A", name(), "B", name(), "C", name(), "#", fmt.Sprint(2+random.IntN(8))).Replace(loopStatements[random.IntN(len(loopStatements))]))
	}
	plan.WriteString("}\nwrite(rbind(A, B, C, W, M, t(v), matrix(s, 1, m), matrix(1, 1, m) * sum(r * X[, 2])), $out)")
	return plan.String()
}

// runLoop returns the bits of a plan's $out.
func runLoop(t *testing.T, dev device.Device, cfg engine.Config, source string, recordAfter int) ([]uint64, stats.Summary, error) {
	t.Helper()
	plan, err := plans.Parse("loop.dml", source, plans.Options{})
	require.NoError(t, err)
	e, err := engine.New(dev, cfg)
	require.NoError(t, err)
	var cells []float64
	result, err := e.Run(exec.RecordingAfter(t.Context(), recordAfter), plan, engine.RunOptions{Outputs: engine.Outputs{"out": engine.ToSlice(&cells)}})
	for deadline := time.Now().Add(10 * time.Second); e.Usage().HostUsed > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond) // a transfer to or from disk keeps its tile's memory
	}
	assert.Zero(t, e.Usage().Used+e.Usage().HostUsed, "memory is still held")
	assert.LessOrEqual(t, e.Usage().Peak, cfg.Budget)
	require.NoError(t, e.Close())
	bits := make([]uint64, len(cells))
	for i, cell := range cells {
		bits[i] = math.Float64bits(cell)
	}
	return bits, result.Stats, err
}

func TestRandomLoopsGiveTheSameBitsWithAndWithoutReplay(t *testing.T) {
	sharedtest.Seeds(t, 120, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 15))
		dev, source := devicetest.Open(t), randomLoop(random)
		cfg := []engine.Config{{Budget: 64 << 20}, {Budget: 16 << 20, TileSize: 32 << 10}, {Budget: 2 << 20, TileSize: 8 << 10}, {Budget: 256 << 10}}[random.IntN(4)]
		if random.IntN(8) == 0 {
			cfg.Precision = engine.Single
		}
		want, _, err := runLoop(t, dev, cfg, source, never)
		require.NoError(t, err, source)
		same := func(dev device.Device, recordAfter int) {
			got, _, err := runLoop(t, dev, cfg, source, recordAfter)
			require.NoError(t, err, source)
			require.True(t, assert.ObjectsAreEqual(want, got), "recorded after %d runs in %+v:\n%s", recordAfter, cfg, source)
		}
		same(dev, random.IntN(3))
		counting := devicetest.Faulty(dev, devicetest.Faults{})
		same(reorder(counting), 3*random.IntN(3))

		faulty := devicetest.Faulty(dev, devicetest.Faults{Launch: 1 + random.IntN(counting.Counts().Launch)})
		if _, _, err = runLoop(t, reorder(faulty), cfg, source, 0); faulty.Counts().Injected > 0 {
			require.ErrorIs(t, err, devicetest.ErrInjected)
			require.ErrorAs(t, err, new(*plans.Error))
		}
	})
}

const descent = `X = rand(rows=512, cols=24, seed=1); W = rand(rows=24, cols=16, seed=2); b = matrix(0, 1, 16)
for (i in 0:99) {
  B = X[(i %% 16 * 32 + 1):(i %% 16 * 32 + 32), ]
  D = max(B %*% W + b, 0) - 1
  W = W - 0.01 / (i + 1) * (t(B) %*% D)
  b = b - 0.001 * colSums(D)
}
write(W, $out)`

func TestALoopOverBatchesIsReplayedWithItsStatistics(t *testing.T) {
	dev, cfg := reorder(devicetest.Open(t)), engine.Config{Budget: 16 << 20, TileSize: 16 << 10}
	want, plain, err := runLoop(t, dev, cfg, descent, never)
	require.NoError(t, err)
	require.Zero(t, dev.replays.Load())
	got, replayed, err := runLoop(t, dev, cfg, descent, 2)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.GreaterOrEqual(t, dev.replays.Load(), int64(95))
	assert.Equal(t, plain.Totals[stats.Kernel].Bytes, replayed.Totals[stats.Kernel].Bytes)
	assert.Equal(t, plain.Totals[stats.Kernel].Count, replayed.Totals[stats.Kernel].Count+dev.folded.Load())
	if dev.Info().Features.MatrixUnits&device.MatrixFloat64 != 0 {
		assert.GreaterOrEqual(t, dev.folded.Load(), int64(95), "the update folds into its product")
	}
}

func TestAFaultDuringAReplayIsAtItsLine(t *testing.T) {
	const source = `A = rand(rows=40, cols=40, seed=1); v = rand(rows=3000, cols=1, seed=2)
for (i in 1:50) {
  A = A * 0.5 + i
  v = v + 1
}
write(A + sum(v), $out)`
	lines := map[int]int{}
	for launch := 60; launch < 64; launch++ {
		_, _, err := runLoop(t, devicetest.Faulty(devicetest.Open(t), devicetest.Faults{Launch: launch}), engine.Config{Budget: 16 << 20}, source, 2)
		var at *plans.Error
		require.ErrorAs(t, err, &at)
		lines[at.Line]++
	}
	assert.Equal(t, map[int]int{3: 2, 4: 2}, lines)
}
