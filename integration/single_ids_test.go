package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/sharedtest"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// Above 2^24 float32 holds no odd number, so these tests count those.

func TestTheSharedCasesOfSinglePrecision(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "cases/single"), "*", "plan.dml"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			c := struct{ Result, Rel float64 }{Rel: 1e-9}
			readJSONFile(t, filepath.Join(folder, "case.json"), &c)
			t.Chdir(folder)
			plan, err := plans.Load("plan.dml", plans.Options{})
			require.NoError(t, err)
			printed, _ := run(t, newSingleEngine(t, 256*mib), plan, nil)
			assert.InEpsilon(t, c.Result, figuresOf(printed)["result"], c.Rel)
		})
	}
}

// runInSingle returns what a plan prints in single precision, which must be the same on two ranks.
func runInSingle(t *testing.T, cfg engine.Config, source string, args map[string]string) string {
	t.Helper()
	cfg.Precision = engine.Single
	plan := parse(t, source)
	alone, _ := run(t, configuredEngine(t, devicetest.Open(t), cfg, "lookahead"), plan, args)
	var shared strings.Builder
	runOnRanks(t, plan, 16, func() engine.Config { return cfg }, []engine.RunOptions{{Args: args, Stdout: &shared}, {Args: args}})
	require.Equal(t, alone, shared.String(), source)
	return alone
}

func TestIndicesCountsAndIdsStayExactInSinglePrecision(t *testing.T) {
	const prelude = `
		ids = seq(20000001, 20000079, 2)
		x = rand(rows=40, cols=1, seed=1)
		`
	for source, odd := range map[string]int{
		`Z = cbind(ids, x); Y = Z[, 1]`:                                                   40,
		`Y = t(matrix(ids, rows=8, cols=5))`:                                              40,
		`Y = matrix("16777217 2 4 16777219", rows=2, cols=2)`:                             2,
		`Y = matrix(0, rows=40, cols=3); for (i in 1:5) Y[i, 2] = 30000001`:               5,
		`Y = ids == t(ids)`:                                                               40,
		`Y = cbind(ids, ids) > 20000076.5`:                                                4,
		`Y = (seq(1, 40) * 2000000) %*% matrix(1, rows=1, cols=3) + 1`:                    120,
		`Z = order(target=cbind(ids, x), by=2); Y = Z[, 1]`:                               40,
		`Y = removeEmpty(target=cbind(ids, ids) * (seq(1, 40) > 30), margin="rows")`:      20,
		`Y = table(seq(1, 40), 41 - seq(1, 40)) %*% cbind(ids, ids + 1)`:                  40,
		`Y = t(cbind(seq(1, 40) == 1, seq(1, 40) < 4)) %*% cbind(ids, ids)`:               4,
		`Y = t(table(seq(1, 40) %% 2 + 1, seq(1, 40) %% 3 + 1, 4000001)) + 2`:             4,
		`Y = t(aggregate(target=cbind(ids, ids), groups=ceil(seq(1, 40) / 3), fn="sum"))`: 28,
		`Y = floor(cbind(4 * ids + 3, 4 * ids + 3) / 4)`:                                  80,
		`Y = cbind(ids, ids) * 6 / 2`:                                                     80,
		`Z = cbind(2 * floor(x * 1e9) + 1, x); Y = Z[, 1]`:                                40,
		`Y = 2 * round(rand(rows=40, cols=2, min=1e7, max=1.5e7, seed=1)) + 1`:            80,
		`Y = ifelse(cbind(x, x) < 2, cbind(ids, ids), NaN)`:                               80,
		`s = sample(1e9, 40, seed=1); Y = cbind(s, s) - s + 1`:                            80,
		`Y = t(cumsum(matrix(1000001, rows=40, cols=2)))`:                                 40,
		`Y = bitwOr(bitwShiftL(matrix(5, rows=4, cols=2), 24), 1)`:                        8,
		`Y = as.matrix(as.frame(cbind(ids, ids)))`:                                        80,
	} {
		for _, budget := range []int64{64 * kib, 64 * mib} {
			printed := runInSingle(t, engine.Config{Budget: budget}, prelude+source+"\nstored = time()\nprint(as.integer(sum(abs(Y) %% 2 == 1)))", nil)
			assert.Equal(t, fmt.Sprintln(odd), printed, source)
		}
	}
}

func TestCountsOfManyRowsStayExactInSinglePrecision(t *testing.T) {
	printed, _ := run(t, newSingleEngine(t, 256*mib), parse(t, `
		n = 16777217
		counts = colSums(seq(1, n) > t(seq(0, 2, 2)))
		print(as.integer(sum(rbind(counts, counts))))`), nil)
	require.Equal(t, fmt.Sprintln(2*(16777217+16777215)), printed)
}

func TestIdsFromFilesStayExactInSinglePrecision(t *testing.T) {
	const rows = 9000
	var csv strings.Builder
	for i := range rows {
		fmt.Fprintf(&csv, "%d,0.1,0,0,0,0,0,0\n", 2*i+1+i/(rows-10)*20000000) // only the last ten are large
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "x.csv"), []byte(csv.String()), 0o600))
	run(t, newEngine(t, devicetest.Open(t), mib, "lookahead"), parse(t, `
		X = read($dir + "/x.csv")
		write(X, $dir + "/x.npy")
		write(X, $dir + "/x.mtx", format="mm")`), map[string]string{"dir": dir})
	for _, name := range []string{"x.csv", "x.npy", "x.mtx"} {
		for _, hostBudget := range []int64{0, 128 * kib} {
			printed := runInSingle(t, engine.Config{Budget: 256 * kib, HostBudget: hostBudget},
				`X = read($X); Y = t(X[, 1:2] + 2); stored = time(); print(sum(Y %% 2 == 1))`, map[string]string{"X": filepath.Join(dir, name)})
			require.Equal(t, "9000.0\n", printed, name)
		}
	}
}

func TestIdsFromGoStayExactInSinglePrecision(t *testing.T) {
	e, ctx := newSingleEngine(t, mib), t.Context()
	scope := e.Manager().NewScope("test")
	defer scope.Close()
	object, err := gpuobject.FromHost(ctx, scope, "ids", &matrix.Dense[int32]{Rows: 2, Cols: 2, Cells: []int32{1, 2, 3, 20000001}})
	require.NoError(t, err)
	slice := engine.FromSlice(2, 2, []float64{1, 2, 3, 20000001})
	own, err := e.Load(ctx, slice)
	require.NoError(t, err)
	foreign, err := newEngine(t, devicetest.Open(t), mib, "lookahead").Load(ctx, slice)
	require.NoError(t, err)
	for _, in := range []engine.Input{slice, engine.FromObject(object), engine.FromResident(own), engine.FromResident(foreign)} {
		var got []float64
		_, err := e.Run(ctx, parse(t, `write(t(read($X)) + 2, $Y)`), engine.RunOptions{Inputs: engine.Inputs{"X": in}, Outputs: engine.Outputs{"Y": engine.ToSlice(&got)}})
		require.NoError(t, err)
		require.Equal(t, []float64{3, 5, 4, 20000003}, got)
	}
}

// Whatever is made of whole numbers by operators that keep them whole is the same in both precisions.
func TestWholeNumbersAreTheSameInBothPrecisions(t *testing.T) {
	steps := []string{
		"%s + %s", "%s - %s", "(%s %%%% 5003) * (%s %%%% 7001)", "%s * (%s > 0)", "max(%s, %s)", "min(%s, abs(%s))", "t(%s) + %s",
		"(%s %%%% 2003) %%*%% (%s %%%% 1009)", "%s + rowSums(%s)", "%s - colMaxs(%s)", "%s %%/%% 3 + (%s == 0)", "cbind(%s[, 1:5], %s[, 6:30])",
		"rbind(%s[8:30, ], %s[1:7, ])", "ifelse(%s %%%% 2, %s, 30000001)", "cumsum(%s) - %s", "order(target=%s, by=2) + rowIndexMax(%s)",
		"matrix(rbind(%s, %s), rows=30, cols=60) %%*%% rbind(M0 > 450, M0 < 9)", "t(%s %%%% 3001) %%*%% (%s > 99)",
	}
	for seed := range uint64(16) {
		rng := rand.New(rand.NewPCG(seed, 24))
		source := "M0 = matrix(seq(1, 900), rows=30, cols=30)\nM1 = M0 * 30011\n"
		for i := 2; i < 8; i++ {
			older := func() string { return fmt.Sprint("M", rng.IntN(i)) }
			source += fmt.Sprintf("M%d = %s\n", i, fmt.Sprintf(steps[rng.IntN(len(steps))], older(), older()))
			source += fmt.Sprintf("print(sum((M%d %%%% 1021) * M0))\n", i)
		}
		want, _ := run(t, newEngine(t, devicetest.Open(t), mib, "lookahead"), parse(t, source), nil)
		require.Equal(t, want, runInSingle(t, engine.Config{Budget: 64 * kib << (seed % 2 * 10)}, source, nil), source)
	}
}

func TestMeasurementsAreRoundedBesideIds(t *testing.T) {
	printed := runInSingle(t, engine.Config{Budget: mib}, `
		ids = seq(20000001, 20000040)
		X = max(matrix(0.1, rows=40, cols=2), 0) * (ids > 0) + 0 * ids
		print(as.scalar(X[1, 1]))`, nil)
	require.Equal(t, "0.10000000149011612\n", printed) // NumPy's float32(0.1)
}

func TestSmallWholeNumbersTakeHalfTheMemory(t *testing.T) {
	_, summary := run(t, newSingleEngine(t, 6*mib), parse(t, `
		X = floor(rand(rows=4096, cols=256, seed=1) * 100) - 50  # 8 MiB in float64
		for (i in 1:2) print(sum(X * i))`), nil)
	require.Zero(t, summary.Totals[stats.Evict].Count)
}
