//go:build unix

package main

import (
	"bufio"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// longPlan spends its time in the loops of a library function, and prints at each of its own.
const longPlan = `X = rand(rows=3000, cols=40, min=-1, max=1, seed=1); W = matrix(0, 3000, 4); y = X[, 1]
for (round in 1:120) {
  print("round " + round)
  w = 2 * lmCG(X=X, y=y, maxi=4, tol=0, verbose=FALSE)
  y = sin(X %*% w + y); W[, 1 + round %% 4] = W[, 1] / 3 + y
}
write(W, "W.npy")`

// attempt starts the plan in a folder, and returns when it has begun a round.
func attempt(t *testing.T, dir string, flags ...string) *signalled {
	t.Helper()
	s := prepareSignalled(t, longPlan)
	s.Args = slices.Concat([]string{"spillway", "run", filepath.Join(s.Dir, "plan.dml"), "--budget", "512KiB"}, flags)
	s.Dir = dir
	out, err := s.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.Start())
	if _, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		require.NoError(t, errors.Join(err, s.Wait()), s.stderr.String())
	}
	return s
}

func resultIn(t *testing.T, dir string, flags ...string) []byte {
	t.Helper()
	s := attempt(t, dir, flags...)
	require.NoError(t, s.Wait(), s.stderr.String())
	result, err := os.ReadFile(filepath.Join(dir, "W.npy"))
	require.NoError(t, err)
	return result
}

func TestARunThatIsKilledFiftyTimesGivesTheSameBits(t *testing.T) {
	t.Parallel()
	dir, r := t.TempDir(), rand.New(rand.NewPCG(21, 4))
	saved, flags := filepath.Join(dir, "saved", "spillway-rank-0"), []string{"--checkpoint", "saved", "--checkpoint-every", "1ns"}
	// newest returns the highest number among the files of a kind. A blob's is that of the checkpoint that wrote it.
	newest := func(pattern string) (number string) {
		names, _ := filepath.Glob(filepath.Join(saved, pattern))
		for _, name := range names {
			stem := strings.FieldsFunc(filepath.Base(name), func(c rune) bool { return c == '-' || c == '.' })[0]
			number = max(number, strings.Repeat("0", 9-len(stem))+stem)
		}
		return number
	}
	want := resultIn(t, t.TempDir())
	var resumed, midway int
	for kills := 0; kills < 50; {
		s := attempt(t, dir, flags...)
		time.Sleep(time.Duration(r.IntN(4000)) * time.Microsecond)
		for deadline := time.Now().Add(time.Second); kills%5 == 0 && newest("*.data") <= newest("*.manifest") && time.Now().Before(deadline); {
			time.Sleep(50 * time.Microsecond)
		}
		require.NoError(t, s.Process.Kill())
		if s.Wait() == nil || newest("*.manifest") > "000000600" { // it is near its end, so the rest of the kills go to another run
			require.Equal(t, want, resultIn(t, dir, flags...))
			continue
		}
		if kills++; newest("*.data") > newest("*.manifest") {
			midway++
		}
		resumed += strings.Count(s.stderr.String(), "resuming from a checkpoint")
	}
	assert.Equal(t, want, resultIn(t, dir, flags[:2]...))
	assert.Positive(t, midway, "no kill came during a checkpoint")
	assert.Greater(t, resumed, 40)
	t.Logf("%d of the kills came during a checkpoint", midway)
}

func TestSIGTERMSavesACheckpoint(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := prepareSignalled(t, `n = 0; while (!fileExists("go")) { n += 1; if (n == 1) print("begun") }; print(n > 0)`)
	s.Args = []string{"spillway", "run", "plan.dml", "--checkpoint", dir}
	out, err := s.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	again := func() (string, error) {
		next := prepareSignalled(t, "")
		next.Args, next.Dir, next.Stderr = s.Args, s.Dir, nil
		text, err := next.CombinedOutput()
		return string(text), err
	}
	text, err := again()
	require.Error(t, err)
	assert.Contains(t, text, "another run is keeping its checkpoints")

	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	require.EqualError(t, s.Wait(), "exit status 1")
	assert.Contains(t, s.stderr.String(), "a checkpoint is saved")
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "go"), nil, 0o600))
	text, err = again()
	require.NoError(t, err)
	assert.Regexp(t, `resuming from a checkpoint at plan.dml:1, .*\nTRUE\n$`, text)
}
