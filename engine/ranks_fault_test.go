package engine_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

// Whichever call of its device fails, a rank reports that at a line, and the other has printed nothing wrong.
func TestAFaultOfOneRankEndsAll(t *testing.T) {
	t.Parallel()
	const source = `X = round(rand(rows=9, cols=4, max=5, seed=1)) S = round(rand(rows=9, cols=20, max=5, sparsity=0.2, seed=2))
		write(rbind(S, S[2:8, ]), $f, format="mm") write(matrix(X, 6, 6), $f + ".npy")
		T = table(X[, 1] + 1, X[, 2] + 1) R = read($f + ".npy") X[2:7, 1] = R[, 2]
		print(sum(t(read($f)) %*% rbind(X, X[3:9, ])) + max(rev(S)) + sum(T %*% t(T)) + nrow(removeEmpty(target=S, margin="rows")))`
	args := map[string]string{"f": t.TempDir() + "/m"}
	want, err := scriptOutput(t.Context(), scriptEngine(t, 0), source, args)
	require.NoError(t, err)
	stride := 5
	if os.Getenv("SPILLWAY_TEST_SEEDS") != "" {
		stride = 1
	} else if testing.Short() {
		stride = 23
	}
	for victim := range 2 {
		c, faulty := newCluster(t, 2, engine.Config{Budget: 1 << 20}), devicetest.Faulty(devicetest.Open(t), devicetest.Faults{})
		for _, faults := range []func(n int) devicetest.Faults{
			func(n int) devicetest.Faults { return devicetest.Faults{Launch: n} },
			func(n int) devicetest.Faults { return devicetest.Faults{Upload: n} },
			func(n int) devicetest.Faults { return devicetest.Faults{Download: n} },
		} {
			for n := 1; ; n += stride {
				c[victim] = engineOn(t, faulty, engine.Config{Budget: 1 << 20})
				faulty.Arm(faults(n))
				injected := faulty.Counts().Injected
				outputs, err := c.runEach(t, 8, plans.Options{}, func(_ int, opts *engine.RunOptions) string {
					opts.Args = args
					return source
				})
				require.NoError(t, c[victim].Close())
				require.Contains(t, []string{"", want}, outputs[0].printed.String())
				if faulty.Counts().Injected == injected {
					require.NoError(t, err)
					require.Greater(t, n, 1)
					break
				}
				require.ErrorIs(t, err, devicetest.ErrInjected, "rank %d, %+v", victim, faults(n))
				require.ErrorAs(t, err, new(*plans.Error))
			}
		}
	}
}
