package engine_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/internal/ranks/rankstest"
	"github.com/spillway-engine/spillway/matrix/matio"
	_ "github.com/spillway-engine/spillway/matrix/matio/parquet"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// cluster is an engine for each rank.
type cluster []*engine.Engine

// newCluster gives each rank another budget.
func newCluster(t *testing.T, size int, cfg engine.Config) (c cluster) {
	t.Helper()
	for range size {
		c = append(c, engineOn(t, devicetest.Open(t), cfg))
		cfg.Budget *= 2
	}
	return c
}

func engineOn(t *testing.T, dev device.Device, cfg engine.Config) *engine.Engine {
	t.Helper()
	e, err := engine.New(dev, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

// rankOutput is what one rank has to show.
type rankOutput struct {
	printed strings.Builder
	notices []string
	stats   stats.Summary
}

// runEach splits matrices from so many cells. each gives a rank its script, and may change its options.
func (c cluster) runEach(t *testing.T, cells int64, opts plans.Options, each func(rank int, opts *engine.RunOptions) string) ([]rankOutput, error) {
	t.Helper()
	outputs := make([]rankOutput, len(c))
	return outputs, rankstest.Run(t.Context(), len(c), func(ctx context.Context, comm ranks.Comm) error {
		out := &outputs[comm.Rank()]
		options := engine.RunOptions{Stdout: &out.printed, Notice: func(text string) { out.notices = append(out.notices, text) }}
		plan, err := plans.Parse("script", each(comm.Rank(), &options), opts)
		if err != nil {
			return err
		}
		result, err := c[comm.Rank()].Run(ranks.With(ctx, &ranks.Team{Comm: comm, Split: 8 * cells, Message: 8 * cells}), plan, options)
		out.stats = result.Stats
		return err
	})
}

func (c cluster) run(t *testing.T, cells int64, source string, args map[string]string) []rankOutput {
	t.Helper()
	outputs, err := c.runEach(t, cells, plans.Options{}, func(_ int, opts *engine.RunOptions) string {
		opts.Args = args
		return source
	})
	require.NoError(t, err, source)
	for rank := 1; rank < len(c); rank++ {
		require.Empty(t, outputs[rank].printed.String())
		require.Empty(t, outputs[rank].notices)
	}
	return outputs
}

func TestScriptsOnSeveralRanks(t *testing.T) {
	t.Parallel()
	paths, err := fs.Glob(scriptFiles, "testdata/scripts/*.dml")
	require.NoError(t, err)
	clusters := []cluster{newCluster(t, 2, engine.Config{Budget: 64 << 10}), newCluster(t, 3, engine.Config{Budget: 64 << 10})}
	for _, path := range paths {
		text, err := scriptFiles.ReadFile(path)
		require.NoError(t, err)
		for i, c := range scriptCases(string(text)) {
			t.Run(filepath.Base(path)+"/"+c.title, func(t *testing.T) {
				c.runBy(t, func() (string, error) {
					outputs, err := clusters[i%2].runEach(t, 1, plans.Options{Lib: []string{c.args["dir"]}}, func(_ int, opts *engine.RunOptions) string {
						opts.Args = c.args
						return c.source
					})
					return outputs[0].printed.String(), err
				})
			})
		}
	}
}

func TestOracleOnSeveralRanks(t *testing.T) {
	t.Parallel()
	groups := []string{"natives", "library"}
	if testing.Short() {
		groups = groups[:1]
	} else if os.Getenv("SPILLWAY_TEST_SEEDS") != "" && os.Getenv("SYSTEMDS_ROOT") != "" {
		groups = append(groups, "systemds")
	}
	clusters := []cluster{newCluster(t, 2, engine.Config{Budget: 1 << 20}), newCluster(t, 3, engine.Config{Budget: 256 << 10})}
	for _, group := range groups {
		var opts plans.Options
		if group == "systemds" {
			opts = systemDSLibrary(t)
		}
		for i, c := range oracleCases(t, group) {
			t.Run(c.name, func(t *testing.T) {
				source := oracleText(t, "inputs.dml") + c.script()
				outputs, err := clusters[i%2].runEach(t, []int64{200, 30, 1000}[i%3], opts, func(int, *engine.RunOptions) string { return source })
				require.NoError(t, err)
				c.checkOutput(t, outputs[0].printed.String())
			})
		}
	}
}

func TestRanksGenerateTheCellsOfOneProcess(t *testing.T) {
	t.Parallel()
	alone, three := newCluster(t, 1, engine.Config{}), newCluster(t, 3, engine.Config{Budget: 1 << 20})
	for _, call := range []string{
		"rand(rows=3500, cols=3, seed=1)", "rand(rows=5, cols=2100, seed=2)", "rand(rows=3500, cols=3, pdf='normal', seed=3)",
		"rand(rows=3500, cols=2, pdf='poisson', lambda=3, seed=4)", "sample(50, 3500, TRUE, 5)", "sample(2^30, 3500, FALSE, 6)",
		"rand(rows=3500, cols=1200, sparsity=0.002, seed=7)", "rand(rows=3500, cols=2500, sparsity=0.0002, pdf='normal', seed=8)",
		"seq(10, 1, -0.01)",
	} {
		file := map[string]string{"out": filepath.Join(t.TempDir(), "cells")}
		source := "write(" + call + ", $out, format='mm')"
		alone.run(t, 100, source, file)
		want, err := os.ReadFile(file["out"])
		require.NoError(t, err)
		require.NoError(t, os.Remove(file["out"]))
		outputs := three.run(t, 100, source, file)
		got, err := os.ReadFile(file["out"])
		require.NoError(t, err)
		require.True(t, slices.Equal(want, got), call)
		require.Empty(t, outputs[0].notices, "nothing is gathered")
	}
}

func TestRanksReadAndWriteTheirOwnRows(t *testing.T) {
	t.Parallel()
	three := newCluster(t, 3, engine.Config{Budget: 8 << 20})
	for _, format := range []string{"csv", "npy", "npz", "text", "mm", "binary", "libsvm", "parquet"} {
		for _, sparsity := range []float64{1, 0.05} {
			args := map[string]string{"f": filepath.Join(t.TempDir(), "m"), "format": format, "sparsity": fmt.Sprint(sparsity)}
			const define = "M = rand(rows=1001, cols=40, min=1, max=2, sparsity=$sparsity, seed=1)\n"
			three.run(t, 100, define+"write(M, $f, format=$format)", args)
			if format == "csv" {
				require.NoError(t, os.Remove(args["f"]+".mtd"), "so that the rows must be counted")
			}
			outputs := three.run(t, 100, define+"R = read($f, format=$format) print(nrow(R) + ' ' + sum(R != M))", args)
			require.Equal(t, "1001 0.0\n", outputs[0].printed.String(), args)
			for rank := range outputs {
				require.Less(t, outputs[rank].stats.Totals[stats.Network].Bytes, int64(400), args)
			}
		}
	}
}

// sentPerStep returns the most calls and bytes by which a rank's further step of a loop adds to its traffic.
func (c cluster) sentPerStep(t *testing.T, before, step string) (sent stats.Total, kernelBytes int64) {
	t.Helper()
	source := before + "\nfor (i in 1:$steps) {" + step + "}\nprint(sum(w))"
	few, more := c.run(t, 1000, source, map[string]string{"steps": "2"}), c.run(t, 1000, source, map[string]string{"steps": "3"})
	require.Empty(t, more[0].notices)
	for rank := range c {
		a, b := few[rank].stats.Totals, more[rank].stats.Totals
		sent.Count, sent.Bytes = max(sent.Count, b[stats.Network].Count-a[stats.Network].Count), max(sent.Bytes, b[stats.Network].Bytes-a[stats.Network].Bytes)
		kernelBytes = max(kernelBytes, b[stats.Kernel].Bytes-a[stats.Kernel].Bytes)
	}
	return sent, kernelBytes
}

func TestAStepSendsItsAggregatesAndReadsItsRowsOnce(t *testing.T) {
	t.Parallel()
	alone, three := newCluster(t, 1, engine.Config{Budget: 8 << 20}), newCluster(t, 3, engine.Config{Budget: 8 << 20})
	const before = "X = rand(rows=3000, cols=20, seed=1) y = X[, 1] w = matrix(0.01, 20, 1) C = X[1:4, ]"
	for step, want := range map[string]stats.Total{
		"w = t(X) %*% (X %*% w) / 1e4":                        {Count: 1, Bytes: 8 * 20},
		"w = t(X) %*% X %*% w / 1e4":                          {Count: 1, Bytes: 8 * 20},
		"w = w - t(X) %*% (1 / (1 + exp(X %*% w)) - y)":       {Count: 1, Bytes: 8 * 20},
		"X = sqrt(X + t(w)) w = t(colSums(X)) / 3000":         {Count: 1, Bytes: 8 * 20},
		"X = sqrt(X + t(w)) w = t(colMeans(X))":               {Count: 2, Bytes: 8 * 40}, // the maxima make a constant column's mean exact
		"w = w + sum(X * i) / max(X + i)":                     {Count: 2, Bytes: 8 * 2},
		"X = X / rowSums(X) + y w = X":                        {},
		"P = X %*% t(C) C = t(P) %*% X / t(colSums(P)) w = C": {Count: 2, Bytes: 8 * (4*20 + 4)},
	} {
		_, whole := alone.sentPerStep(t, before, step)
		sent, touched := three.sentPerStep(t, before, step)
		assert.Equal(t, want, sent, step)
		assert.Less(t, touched, whole*2/5, step)
	}
	// A few rows times X send those rows, and never X.
	for _, few := range []string{"rand(rows=3, cols=3000, seed=2)", "rand(rows=3, cols=3000, sparsity=0.01, seed=2)"} {
		outputs := three.run(t, 1000, before+" print(sum("+few+" %*% X))", nil)
		assert.Less(t, outputs[0].stats.Totals[stats.Network].Bytes, int64(8*(3000+200)), few)
	}
	outputs := three.run(t, 1000, "v = seq(1, 3000) print(sum(diag(v) %*% v) == 3000 * 3001 * 6001 / 6)", nil)
	assert.Equal(t, "TRUE\n", outputs[0].printed.String())
	assert.Empty(t, outputs[0].notices)
	sent, _ := three.sentPerStep(t, "G = rand(rows=3000, cols=3000, sparsity=0.002, seed=1) w = matrix(1, 3000, 1)", "w = G %*% w")
	assert.Equal(t, stats.Total{Count: 1, Bytes: 8 * 1000}, sent, "a third of the vector")
}

func TestAGatherIsNoticedOnceAtItsLine(t *testing.T) {
	t.Parallel()
	outputs := newCluster(t, 2, engine.Config{Budget: 1 << 20}).run(t, 100, `for (i in 1:3) {
		X = rand(rows=50, cols=50, seed=i)
		small = X[2:3, ] %*% rowSums(X)
		Y = cumprod(X)
		z = det(X + i)
		S = rev(rand(rows=50, cols=50, sparsity=0.1, seed=i))
		R = matrix(cbind(rbind(X, X[5:40, ]), seq(1, 86)), 2 * 86 * 51 / 6, 3)
		print(sum(small) + sum(Y) + z + sum(S) + sum(R))
	}`, nil)
	assert.ElementsMatch(t, []string{
		"script:4: gathering X (50 x 50) on every rank, since this line needs all its rows",
		"script:5: gathering a 50 x 50 matrix on every rank, since this line needs all its rows",
		"script:6: gathering a 50 x 50 matrix on every rank, since this line needs all its rows",
	}, outputs[0].notices)
}

func TestASmallTableOfSplitColumnsIsSparseAsInOneProcess(t *testing.T) {
	t.Parallel()
	outputs := newCluster(t, 2, engine.Config{Budget: 1 << 20}).run(t, 1000, `k = seq(1, 1000) %% 5 + 1
		T = table(k, k) print(sum(T * log(T / 200)))`, nil)
	assert.Equal(t, "0.0\n", outputs[0].printed.String())
}

// renamed is a device that claims to be of another kind.
type renamed struct{ device.Device }

func (d renamed) Info() device.Info {
	info := d.Device.Info()
	info.Name = "another " + info.Name
	return info
}

func TestRanksHaveTheSameBitsSeedsAndTimes(t *testing.T) {
	t.Parallel()
	cfg := engine.Config{Budget: 64 << 10}
	for _, c := range []cluster{newCluster(t, 3, cfg), append(newCluster(t, 2, cfg), engineOn(t, renamed{devicetest.Open(t)}, cfg))} {
		// The last rank's share of X is as tall as w, which tempts it to put both in one pass.
		const source = `X = rand(rows=3 * 700 + 2, cols=700, min=-1) w = rand(rows=700, cols=1) start = time() steps = 0
			while (time() - start < 2e7 | steps < 2) { w = t(X) %*% (X %*% w) + sample(9, 700, TRUE) w = w / sum(w * w + exp(-w)) steps += 1 }
			write(rbind(w, as.matrix(steps), as.matrix(time() - start)), $w)`
		results := make([][]float64, len(c))
		_, err := c.runEach(t, 1000, plans.Options{}, func(rank int, opts *engine.RunOptions) string {
			opts.Outputs = engine.Outputs{"w": engine.ToSlice(&results[rank])}
			return source
		})
		require.NoError(t, err)
		require.Len(t, results[0], 702)
		require.Equal(t, results[0], results[1])
		require.Equal(t, results[0], results[2])
	}
}

func TestRanksThatDifferAreRefused(t *testing.T) {
	t.Parallel()
	two, dir := newCluster(t, 2, engine.Config{Budget: 1 << 20}), t.TempDir()
	for rank, text := range []string{"1,2\n3,4\n", "1,2\n3,5\n"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(rank, ".csv")), []byte(text), 0o600))
	}
	for want, each := range map[string]func(rank int, opts *engine.RunOptions) string{
		"the text of script is not the same": func(rank int, _ *engine.RunOptions) string { return fmt.Sprintf("print(%d)", rank) },
		"different arguments": func(rank int, opts *engine.RunOptions) string {
			opts.Args = map[string]string{"n": fmt.Sprint(rank)}
			return "print($n)"
		},
		"the content of .*csv is not the same": func(rank int, opts *engine.RunOptions) string {
			opts.Inputs = engine.Inputs{"f": engine.FromFile(filepath.Join(dir, fmt.Sprint(rank, ".csv")), matio.Options{})}
			return "print(sum(read($f)))"
		},
		"script:1:.*indices of 1 or more, but one is 0": func(int, *engine.RunOptions) string { return "print(sum(table(seq(999, 0), 1)))" },
	} {
		outputs, err := two.runEach(t, 100, plans.Options{}, each)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
		assert.Empty(t, outputs[0].printed.String())
	}
}
