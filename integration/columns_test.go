package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
)

// Every column of X ends as 1/2, 2/2, ... 600/2 whatever its number, and a triangle of ones and its mirror image share their diagonal.
func TestColumnLoopsResumeAndSplitAmongRanks(t *testing.T) {
	t.Parallel()
	plan := parse(t, `X = seq(1, 600) %*% t(seq(1, 40)); read = 0; together = matrix(0, 40, 1)
		for (j in 1:12) read = read + max(X[, j])
		parfor (j in 1:40) together[j, 1] = max(X[, j])
		for (j in 1:40) X[, j] = X[, j] / (2 * min(X[, j]))
		L = outer(seq(1, 150), t(seq(1, 150)), ">=")
		for (i in 1:2) L = L + t(L)
		print(read + " " + sum(together) + " " + sum(X) + " " + sum(L))`)
	const want = "46800.0 492000.0 3606000.0 45300.0\n"

	e, now := newEngine(t, devicetest.Open(t), 64*kib, "lookahead"), make(chan struct{})
	close(now)
	var resumed, shared strings.Builder
	opts := engine.RunOptions{Stdout: &resumed, Checkpoint: engine.Checkpoint{Dir: t.TempDir(), Stop: now}, Notice: func(string) {}}
	err := engine.ErrSuspended
	for stops := 0; errors.Is(err, engine.ErrSuspended); stops++ {
		if stops == 20 {
			opts.Checkpoint.Stop = nil
		}
		_, err = e.Run(t.Context(), plan, opts)
	}
	require.NoError(t, err)
	require.Equal(t, want, resumed.String())

	runOnRanks(t, plan, 16, func() engine.Config { return engine.Config{Budget: 64 * kib} }, []engine.RunOptions{{Stdout: &shared}, {}})
	require.Equal(t, want, shared.String())
}
