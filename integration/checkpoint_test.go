package integration

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

func TestWorkloadsResumeToTheSameBits(t *testing.T) {
	if testing.Short() {
		t.Skip("each runs twice")
	}
	now := make(chan struct{})
	close(now)
	for _, w := range everydayResults(t) {
		t.Run(w.name, func(t *testing.T) {
			e := newEngine(t, devicetest.Open(t), 8*mib, "lookahead")
			plan, err := plans.Load(workloadFile(w.name), plans.Options{})
			require.NoError(t, err)
			args := map[string]string{}
			for pair := range strings.FieldsSeq(w.arguments) {
				name, value, _ := strings.Cut(pair, "=")
				args[name] = value
			}
			var want, got strings.Builder
			_, err = e.Run(t.Context(), plan, engine.RunOptions{Args: args, Stdout: &want})
			require.NoError(t, err)
			opts := engine.RunOptions{Args: args, Stdout: &got, Checkpoint: engine.Checkpoint{Dir: t.TempDir(), Stop: now}}
			opts.Notice = func(text string) { require.Contains(t, text, "resuming") }
			err = engine.ErrSuspended
			for stops := 0; errors.Is(err, engine.ErrSuspended); stops++ {
				if stops == 4 {
					opts.Checkpoint.Stop = nil
				}
				_, err = e.Run(t.Context(), plan, opts)
			}
			require.NoError(t, err)
			require.Equal(t, figuresIn(t, want.String())["result"], figuresIn(t, got.String())["result"])
		})
	}
}

// testCheckpoints ends a job as a scheduler does, and starts it again.
func (c cluster) testCheckpoints(t *testing.T) {
	dir := t.TempDir()
	script, gate := filepath.Join(dir, "plan.dml"), filepath.Join(dir, "go")
	require.NoError(t, os.WriteFile(script, []byte(`X = rand(rows=4000, cols=50, seed=1); y = X[, 1]
		for (i in 1:6) {
			y = sin(X %*% lmCG(X=X, y=y, maxi=3, verbose=FALSE) + y)
			spins = 0
			while (i == 3 & !fileExists($gate)) { spins += 1; if (spins == 2) print("waiting") }
		}
		print("result " + sum(y))`), 0o600))
	args := []string{script, "gate=" + gate, "--budget=1MiB", "--mpi-split=16KiB"}
	saving := append(slices.Clone(args), "--checkpoint", filepath.Join(dir, "saved"), "--checkpoint-every=1ns")
	first := c.job(t, 2, saving...)
	out, err := first.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, first.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, first.Process.Signal(syscall.SIGTERM))
	require.Error(t, first.Wait())

	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	_, messages, err := outputsOf(c.job(t, 3, saving...))
	require.Error(t, err)
	require.Contains(t, messages, "it is of 2 ranks")
	got, messages := mustSucceed(t, c.job(t, 2, append(saving, "--checkpoint-every=1h")...))
	require.Contains(t, messages, "resuming from a checkpoint")
	want, _ := mustSucceed(t, c.job(t, 2, args...))
	require.Equal(t, want, strings.TrimPrefix(got, "waiting\n"))
}
