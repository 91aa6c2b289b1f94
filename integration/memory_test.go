package integration

import (
	"context"
	"errors"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/stats"
)

const gram = `
X = matrix(1, rows=$rows, cols=$cols)
v = matrix(1, rows=$cols, cols=1)
stored = time()
q = t(X) %*% (X %*% v)
print(nrow(q) + " " + as.integer(min(q)) + " " + as.integer(max(q)))`

func TestOneOperandLargerThanTheBudget(t *testing.T) {
	for _, unpacked := range []bool{true, false} {
		e := configuredEngine(t, openLagging(t), engine.Config{Budget: 8 * mib, Unpacked: unpacked}, "lookahead")
		printed, s := run(t, e, parse(t, gram), map[string]string{"rows": "4096", "cols": "1024"})
		require.Equal(t, "1024 4194304 4194304\n", printed)
		require.Equal(t, unpacked, s.Totals[stats.Evict].Count > 0)
		require.LessOrEqual(t, s.PeakDeviceBytes, int64(8*mib))
	}
}

func TestOneRowLargerThanTheBudget(t *testing.T) {
	printed, _ := run(t, newEngine(t, openLagging(t), 64*kib, "lookahead"), parse(t, gram), map[string]string{"rows": "3", "cols": "20000"})
	require.Equal(t, "20000 60000 60000\n", printed)
}

func TestDeadValuesDoNotWaitForTheCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	steps := "10000"
	if testing.Short() {
		steps = "200"
	}
	plan := parse(t, `X = matrix(0, rows=512, cols=256); for (i in 1:$n) X = X + 1; print(as.integer(min(X)) + " " + as.integer(max(X)))`)
	printed, s := run(t, newEngine(t, devicetest.Open(t), 16*mib, "lookahead"), plan, map[string]string{"n": steps})
	require.Equal(t, steps+" "+steps+"\n", printed)
	require.Zero(t, s.Totals[stats.Evict].Count)
	require.LessOrEqual(t, s.PeakHostBytes, int64(mib))
}

func TestFreeingASpilledMatrixReadsNothingBack(t *testing.T) {
	plan := parse(t, `X = rand(rows=1024, cols=512, seed=1); stored = time(); print(nrow(X))`)
	_, s := run(t, newEngine(t, openLagging(t), mib, "lookahead"), plan, nil)
	require.Positive(t, s.Totals[stats.Download].Count)
	require.Zero(t, s.Totals[stats.Upload].Count)
}

func TestABudgetBelowTheLeastNamesTheLeast(t *testing.T) {
	_, err := engine.New(devicetest.Open(t), engine.Config{Budget: 16})
	require.ErrorAs(t, err, new(*gpuobject.OutOfMemoryError))
	require.ErrorContains(t, err, "at least 65536 bytes")
}

func TestRunsShareOneBudget(t *testing.T) {
	e, plan := newEngine(t, openLagging(t), 128*kib, "lookahead"), parse(t, gram+`
print(as.integer(sum(t(X + 1) %*% X)))`)
	printed, errs := make([]strings.Builder, 8), make([]error, 8)
	var wg sync.WaitGroup
	for i := range printed {
		wg.Go(func() {
			_, errs[i] = e.Run(t.Context(), plan, engine.RunOptions{Args: map[string]string{"rows": "300", "cols": "100"}, Stdout: &printed[i]})
		})
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs...))
	for i := range printed {
		require.Equal(t, "100 30000 30000\n6000000\n", printed[i].String())
	}
}

func TestAStoppedRunLeavesTheEngineUsable(t *testing.T) {
	e := newEngine(t, openLagging(t), mib, "lookahead")
	endless := parse(t, `X = rand(rows=1024, cols=512); while (TRUE) X = X + 1`)
	inLoop := func(do func()) engine.RunOptions {
		return engine.RunOptions{Progress: func(p engine.Progress) {
			if p.Iteration > 1 {
				do()
			}
		}}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := e.Run(ctx, endless, inLoop(cancel))
	require.ErrorIs(t, err, context.Canceled)

	printed, _ := run(t, e, parse(t, gram), map[string]string{"rows": "1000", "cols": "200"})
	require.Equal(t, "200 200000 200000\n", printed)

	closed := make(chan error)
	_, err = e.Run(t.Context(), endless, inLoop(sync.OnceFunc(func() { go func() { closed <- e.Close() }() })))
	require.ErrorIs(t, err, engine.ErrClosed)
	require.NoError(t, <-closed)
}

func TestAMatrixOfTooManyTilesIsRefusedAtOnce(t *testing.T) {
	for _, source := range []string{
		`print(sum(rand(rows=3e7, cols=3e7, seed=1)))`,
		`X = matrix(1, rows=3e7, cols=3e7); for (i in 1:2) X = X + 1; print(sum(X))`,
		`print(sum(cumsum(seq(1, 1e15))))`,
		`a = rand(rows=2e5, cols=2); print(sum(a %*% t(a)))`,
		`print(sum(colMaxs(matrix(2, rows=2, cols=1e13) + 1)))`,
	} {
		_, err := newEngine(t, devicetest.Open(t), 64*kib, "lookahead").Run(t.Context(), parse(t, source), engine.RunOptions{})
		require.ErrorContains(t, err, "too large to store", source)
	}
}
