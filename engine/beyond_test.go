package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/sharedtest"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// scanStatements read X, and keep w, r and s bounded. A posed card can run the first plainScans of them.
var scanStatements = []string{
	"w = tanh(t(X) %*% (X %*% w) / n / 1e4)",
	"w = w - t(X) %*% (1 / (1 + exp(-(X %*% w) / 99)) - (r > 0)) / n / 99",
	"r = tanh(X %*% w / 99 + r)",
	"s = tanh(sum(X * r) / n + max(X * t(w)) / 999 + min(X) / 999)",
	"w = w / 2 + t(colMaxs(X * r) - colMeans(abs(X))) / 999",
	"r = (rowMaxs(X + t(w)) - rowSums(X * X) / m / 99) / 999; s = s / 2 + mean(r)",
	"s = tanh(sum(exp(X / 999) * (seq(1, n) > 7 * i)) / n / m)",
	"X = X + (r > 0)",
	"X[i * 9, 2] = s",
	"r = tanh(X[, 1 + i] / 99 + r)",
	"w = tanh(t(X) %*% X %*% w / n / 1e4)",
	"s = tanh(sum(X[2:n, ] * X[1:(n - 1), ]) / n / 1e4)",
	"Y = round(X / 3); r = tanh(rowSums(Y) / 99 + r); s = tanh(sum(Y * r) / n)",
	"X = order(target=X, by=1 + i)",
	"w = tanh(rowSums(t(X) * t(r)) / n)",
	"S = rand(rows=n, cols=40 * m, sparsity=0.03, seed=4) > 0; for (j in 1:2) r = tanh(S %*% (t(S) %*% r) / n)",
}

const plainScans = 9

func randomScans(random *rand.Rand, x string, statements []string) string {
	var plan strings.Builder
	m := 9 + random.IntN(40)
	fmt.Fprintf(&plan, "n = %d; m = %d; U = rand(rows=n, cols=m, min=-99, max=99, seed=1); X = %s\n", (70_000+random.IntN(30_000))/m, m, x)
	plan.WriteString("w = rand(rows=m, cols=1, seed=2); r = rand(rows=n, cols=1, min=-1, seed=3); s = 0.5\nfor (i in 1:3) {\n")
	for range 1 + random.IntN(3) {
		fmt.Fprintln(&plan, statements[random.IntN(len(statements))])
	}
	return plan.String() + "}\nwrite(rbind(w, r, as.matrix(s), t(X[n, ])), $out)"
}

// failsCleanly runs a plan with one fault.
func failsCleanly(t *testing.T, random *rand.Rand, dev device.Device, cfg engine.Config, source string, want []uint64) {
	t.Helper()
	nth := 1 + random.IntN(150)
	faults := []devicetest.Faults{{Launch: nth}, {Upload: nth}, {Download: nth}}[random.IntN(3)]
	if got, _, err := runLoop(t, devicetest.Faulty(dev, faults), cfg, source, 2); err == nil {
		require.Equal(t, want, got, source)
	} else {
		require.ErrorIs(t, err, devicetest.ErrInjected)
	}
}

func TestPackingChangesNoBit(t *testing.T) {
	sharedtest.Seeds(t, 60, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 19))
		x := []string{"round(U)", "round(U * 100) / 100", "ifelse(U > 98, U, round(U) * (U > -50))", "ifelse(seq(1, n) %*% matrix(1, 1, m) > n / 2, U, round(U))"}[random.IntN(4)]
		dev, source := devicetest.Open(t), randomScans(random, x, scanStatements)
		cfg := engine.Config{Budget: 128 << 10 << random.IntN(3), TileSize: 4 << 10 << random.IntN(3), SpillDir: t.TempDir()}
		cfg.HostBudget, cfg.Precision = int64(random.IntN(2))<<17, engine.Precision(random.IntN(4)/3)
		got, _, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		failsCleanly(t, random, dev, cfg, source, got)
		cfg.Unpacked = true
		want, plain, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		require.Equal(t, want, got, source)
		require.Zero(t, plain.Conversions["packed to"].Count)
	})
}

func TestPackingMakesMeasuredDataFit(t *testing.T) {
	const bytes = 4096 * 64 * 8
	source := "n = 4096; X = floor(rand(rows=n, cols=64, seed=1) * 250); w = X[1:64, 1]\nfor (i in 1:5) { " + scanStatements[0] + " }\nwrite(w, $out)"
	_, got, err := runLoop(t, devicetest.Open(t), engine.Config{Budget: bytes / 4, TileSize: 32 << 10}, source, 2)
	require.NoError(t, err)
	require.EqualValues(t, bytes, got.Conversions["packed from"].Bytes)
	require.InEpsilon(t, bytes/8, got.Conversions["packed to"].Bytes, 0.05)
	require.Less(t, got.Totals[stats.Upload].Bytes, int64(bytes/50))
}

func TestAGraphPacksToTheBitsOfItsColumns(t *testing.T) {
	const source = `S = rand(rows=1024, cols=4096, sparsity=0.05, seed=1) > 0; p = matrix(1, 4096, 1)
		for (i in 1:4) { p = t(S) %*% (S %*% p); p = p / sum(p); S = S * 2 }
		write(p, $out)`
	dev, cfg := devicetest.Open(t), engine.Config{Budget: 1 << 20, TileSize: 64 << 10}
	got, packed, err := runLoop(t, dev, cfg, source, 2)
	require.NoError(t, err)
	// An entry of 96 bits keeps the 12 of its column.
	require.InEpsilon(t, 96.0/12, float64(packed.Conversions["packed from"].Bytes)/float64(packed.Conversions["packed to"].Bytes), 0.15)
	cfg.Unpacked = true
	want, _, err := runLoop(t, dev, cfg, source, 2)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// posedCard is the CPU device, which runs simple plans when it is taken for a card.
type posedCard struct{ device.Device }

func (d posedCard) Info() device.Info {
	info := d.Device.Info()
	info.Host, info.Features.HostMemory = false, false
	return info
}

func openCard(t *testing.T) device.Device {
	t.Helper()
	dev := devicetest.Open(t)
	if dev.Info().Host {
		return posedCard{dev}
	}
	return dev
}

func TestTheHostsShareGivesTheCardsResults(t *testing.T) {
	cores := runtime.GOMAXPROCS(0)
	t.Cleanup(func() { runtime.GOMAXPROCS(cores) }) // after the subtests, which are parallel
	sharedtest.Seeds(t, 40, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 20))
		dev, source := openCard(t), randomScans(random, "U", scanStatements[:plainScans])
		cfg := engine.Config{Budget: 128 << 10 << random.IntN(2), TileSize: 4 << 10 << random.IntN(3), SpillDir: t.TempDir(), HostBudget: int64(random.IntN(2)) << 17}
		want, _, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		cfg.HostShare = []float64{0.4, 0.8, 1}[random.IntN(3)]
		got, _, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		for i := range want {
			require.InDelta(t, math.Float64frombits(want[i]), math.Float64frombits(got[i]), 1e-9, source)
		}
		runtime.GOMAXPROCS(2 + random.IntN(6))
		failsCleanly(t, random, dev, cfg, source, got)
		cfg.Policy = eviction.LRU()
		again, _, err := runLoop(t, dev, cfg, source, 2)
		require.NoError(t, err, source)
		require.Equal(t, got, again, source)
	})
}

func TestTheHostsShareSparesTheLinkAsExplained(t *testing.T) {
	const bytes, budget, passes = 8192 * 32 * 8, 1 << 20, 20
	source := fmt.Sprintf("n = 8192; X = rand(rows=n, cols=32, seed=1); w = X[1:32, 1]\nfor (i in 1:%d) { %s }\nwrite(w, $out)", passes, scanStatements[0])
	dev, cfg := openCard(t), engine.Config{Budget: budget, TileSize: 16 << 10, HostShare: 0.5}
	_, got, err := runLoop(t, dev, cfg, source, 2)
	require.NoError(t, err)
	require.EqualValues(t, passes*(bytes-budget)/2, got.Totals[stats.HostShare].Bytes)
	require.InEpsilon(t, passes*(bytes-budget)/2, got.Totals[stats.Upload].Bytes, 0.25)

	plan, err := plans.Parse("share.dml", source, plans.Options{})
	require.NoError(t, err)
	x, err := engine.Explain(t.Context(), plan, engine.ExplainOptions{Device: dev.Info(), Config: cfg, Outputs: engine.Outputs{"out": engine.ToSlice(new([]float64))}})
	require.NoError(t, err)
	require.Equal(t, got.Totals[stats.HostShare].Bytes, x.HostShareBytes)

	for _, cfg.HostShare = range []float64{-0.1, 1.5, math.NaN()} {
		_, err := engine.New(dev, cfg)
		require.ErrorContains(t, err, "from 0 to 1")
	}
}
