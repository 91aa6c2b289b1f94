package engine_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/engine/internal/dry"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

func forecastOf(t *testing.T, source string, args map[string]string) forecast {
	t.Helper()
	plan, err := plans.Parse("test.dml", source, plans.Options{})
	require.NoError(t, err)
	return forecast{t, devicetest.Open(t), plan, args}
}

// requireExactAdvice traces a run at 1.5 MiB, and compares the advice for two other budgets with real runs.
func (f forecast) requireExactAdvice() {
	trace, _ := f.trace(f.config(3<<19, "lookahead"))
	advice, err := engine.Advise(f.Context(), trace, engine.AdviseOptions{Budgets: []int64{3 << 18, 4 << 20}})
	require.NoError(f, err)
	require.Contains(f, advice.Method(trace), "dry runs")
	require.Len(f, advice.Outcomes, 8)
	for _, o := range advice.Outcomes {
		assert.Equal(f, f.run(f.config(o.BudgetBytes, o.Policy)).Totals[stats.Upload].Bytes, o.BytesToDevice, "%+v", o)
	}
}

// The larger budget is the size of X, where a few tiles more or less decide what stays.
func TestAdviceIsWhatRerunsUpload(t *testing.T) {
	eachForecast(t, forecast.requireExactAdvice)
}

func TestAdviceFollowsWhatTheDataDecided(t *testing.T) {
	t.Parallel()
	forecastOf(t, `
		X = rand(rows=$rows, cols=64, seed=1); s = sum(X)
		while (s > 1000) {
			s = sum(X * s) / 1e6
			if (s < 10000) { for (i in 1:as.integer(max(X) * 3)) s = s + max(X * s) / 1e9 }
		}
		assert(s > 100)
		print(s)`, map[string]string{"rows": "8192"}).requireExactAdvice()
}

func TestAdviceTouchesNoFile(t *testing.T) {
	t.Parallel()
	for more, method := range map[string]string{"": "dry runs", "print(fileExists(out))": "replay", "print(sameFile(out, out))": "replay"} {
		in, out := filepath.Join(t.TempDir(), "in.csv"), filepath.Join(t.TempDir(), "out.csv")
		var roots strings.Builder // which do not pack
		for i := range 8192 {
			fmt.Fprintf(&roots, "%v,%[1]v,%[1]v,%[1]v\n", math.Sqrt(float64(i)+0.5))
		}
		require.NoError(t, os.WriteFile(in, []byte(roots.String()), 0o600))
		f := forecastOf(t, fmt.Sprintf("out = %q; X = read(%q); write(X / sum(X), out, format='csv')\n%s", out, in, more), nil)
		trace, actual := f.trace(f.config(256<<10, "lru"))
		require.NoError(t, os.Remove(in))
		require.NoError(t, os.Remove(out))
		advice, err := engine.Advise(t.Context(), trace, engine.AdviseOptions{Budgets: []int64{256 << 10}})
		require.NoError(t, err)
		assert.Contains(t, advice.Method(trace), method)
		for _, o := range advice.Outcomes {
			if o.Policy == "lru" {
				assert.Equal(t, actual.Totals[stats.Upload].Bytes, o.BytesToDevice)
			}
		}
		assert.NoFileExists(t, out)
	}
}

// A product's blocks grow with the budget, so its working set at a small one says too little.
func TestAdviceOnAProductIsTheBudgetOfExplain(t *testing.T) {
	t.Parallel()
	f := forecastOf(t, "A = rand(rows=384, cols=384, seed=1); B = rand(rows=384, cols=384, seed=2)\nC = A %*% B; print(max(C %*% A))", nil)
	cfg := engine.Config{Budget: 1 << 20}
	trace, _ := f.trace(cfg)
	advice, err := engine.Advise(t.Context(), trace, engine.AdviseOptions{})
	require.NoError(t, err)
	assert.Equal(t, f.explain(cfg).NoSpillBudgetBytes, advice.NoSpillBudgetBytes)
	assert.Zero(t, f.run(engine.Config{Budget: advice.NoSpillBudgetBytes}).Totals[stats.Evict].Count)
}

func TestASummarySaysWhenWorkWasCutToTheBudget(t *testing.T) {
	t.Parallel()
	for work, cut := range map[string]bool{
		"X %*% X": true, "cumsum(t(X))": true, "order(target=X, by=1)": true, "exp(X) + 1": false, "X %*% X[, 1]": false,
		"rand(rows=384, cols=384, sparsity=0.01, seed=2) %*% X": true,
	} {
		f := forecastOf(t, "X = rand(rows=384, cols=384, seed=1); print(max("+work+"))", nil)
		trace, s := f.trace(engine.Config{Budget: 1 << 20})
		assert.Equal(t, []bool{cut, cut}, []bool{s.CutToBudget, trace.Summary().CutToBudget}, work)
		assert.False(t, f.run(engine.Config{Budget: 64 << 20}).CutToBudget, work)
	}
}

// A run on a dry device leaves no course in its trace, so that is replayed. X has 8 MiB.
func TestAReplayIsWithinFivePercentUnderEachPolicy(t *testing.T) {
	eachForecast(t, func(f forecast) {
		f.args = map[string]string{"rows": "4096", "cols": "256", "iters": "6"}
		config := func(budget int64, policy string) engine.Config {
			cfg := f.config(budget, policy)
			f.dev, cfg.TileSize = dry.New(device.Info{ID: "cpu", Host: true, Units: 2}, budget), 128<<10
			return cfg
		}
		for recorded, policy := range map[int64]string{4 << 20: "lookahead", 6 << 20: "lru"} {
			trace, _ := f.trace(config(recorded, policy))
			advice, err := engine.Advise(f.Context(), trace, engine.AdviseOptions{Budgets: []int64{2 << 20, 15 << 19, 8 << 20}})
			require.NoError(f, err)
			assert.Contains(f, advice.Method(trace), "replay")
			require.Len(f, advice.Outcomes, 12)
			for _, o := range advice.Outcomes {
				if o.BudgetBytes == 8<<20 && o.Policy == "min-evict" {
					continue // at just the data's size, one small block decides whether this policy reloads all of it
				}
				cfg := config(o.BudgetBytes, o.Policy)
				want := f.run(cfg).Totals[stats.Upload].Bytes
				assert.InDelta(f, want, o.BytesToDevice, 0.05*float64(want), "recorded at %d: %+v", recorded, o)
			}
		}
	})
}
