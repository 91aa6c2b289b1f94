package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

func TestMPI(t *testing.T) {
	if testing.Short() {
		t.Skip("the command is not built with the race detector")
	}
	c := newCluster(t)
	t.Run("workloads", c.testWorkloads)
	t.Run("ridge", c.testRidge)
	t.Run("traffic", c.testTraffic)
	t.Run("operators", c.testOperators)
	t.Run("traces", c.testTraces)
	t.Run("checkpoints", c.testCheckpoints)
	t.Run("failures", func(t *testing.T) { // these mostly wait
		for name, test := range map[string]func(*testing.T){
			"on all ranks": c.testCommonError, "on one rank": c.testLoneError, "killed": c.testKilledRank, "launcher": c.testWrongLauncher,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
}

func workloadFile(name string) string { return filepath.Join("..", "bench", "workloads", name+".dml") }

func (c cluster) testWorkloads(t *testing.T) {
	for _, w := range expectedResults(t) {
		if !slices.Contains([]string{"cg", "logreg", "kmeans", "update", "pagerank"}, w.name) {
			continue
		}
		for ranks := 1; ranks <= 3; ranks++ {
			t.Run(fmt.Sprint(w.name, "/ranks=", ranks), func(t *testing.T) {
				report := filepath.Join(t.TempDir(), "stats.json")
				args := append(strings.Fields(w.arguments), "--budget=4MiB", "--stats-json", report)
				printed, messages := mustSucceed(t, c.job(t, ranks, append([]string{workloadFile(w.name)}, args...)...))
				require.InEpsilon(t, w.result, figuresIn(t, printed)["result"], 1e-9)
				require.NotContains(t, messages, "gathering")
				for _, s := range statsOfRanks(t, report, ranks) {
					require.LessOrEqual(t, s.Peak, int64(4*mib))
					require.Positive(t, s.Evictions)
					require.Equal(t, ranks > 1, s.Sent > 0)
				}
			})
		}
	}
}

func (c cluster) testRidge(t *testing.T) {
	const rows, lambda = 3001, 2.5
	// The penalty is two more rows of a least squares problem.
	a, y, text := mat.NewDense(rows+2, 3, nil), mat.NewVecDense(rows+2, nil), []byte("u;v;y\n")
	for i := range rows {
		u, v := float64(i*i%101)/8, float64(i%37-9)
		a.SetRow(i, []float64{u, v, 1})
		y.SetVec(i, 3*u-v/2+float64(i*7%11))
		text = fmt.Appendf(text, "%v;%v;%v\n", u, v, y.AtVec(i))
	}
	a.Set(rows, 0, math.Sqrt(lambda))
	a.Set(rows+1, 1, math.Sqrt(lambda))
	var want mat.VecDense
	require.NoError(t, want.SolveVec(a, y))
	data := fileWith(t, "data.csv", string(text))
	for ranks := 1; ranks <= 3; ranks++ {
		printed, _ := mustSucceed(t, c.job(t, ranks, "ridge", "data="+data, fmt.Sprint("lambda=", lambda), "--budget=64KiB", "--mpi-split=4KiB"))
		got := figuresIn(t, printed)
		require.InEpsilonSlice(t, want.RawVector().Data, []float64{got["w1"], got["w2"], got["intercept"]}, 1e-9)
	}
}

// With no budget given, ranks that share a device share its memory.
func (c cluster) testTraffic(t *testing.T) {
	cg := func(ranks, rows, cols, steps int) []rankStats {
		report := filepath.Join(t.TempDir(), "stats.json")
		mustSucceed(t, c.job(t, ranks, workloadFile("cg"), fmt.Sprint("rows=", rows), fmt.Sprint("cols=", cols), fmt.Sprint("iters=", steps), "--stats-json", report))
		return statsOfRanks(t, report, ranks)
	}
	for _, size := range []struct{ ranks, rows, cols int }{{2, 20000, 100}, {3, 60000, 100}, {2, 10000, 300}} {
		few, more := cg(size.ranks, size.rows, size.cols, 2), cg(size.ranks, size.rows, size.cols, 7)
		share := float64(size.rows * size.cols * 8 / size.ranks)
		for rank, s := range more {
			assert.Equal(t, int64(8*size.cols), (s.Sent-few[rank].Sent)/5, "bytes sent in a step")
			assert.InDelta(t, 1.05, float64(s.WorkingSet)/share, 0.05, "a rank holds its share of X, and vectors")
		}
	}
}

// Every kind of call to MPI, with messages of many sizes, and over TCP where the library can be told so.
func (c cluster) testOperators(t *testing.T) {
	plan := fileWith(t, "all.dml", `
		X = round(rand(rows=5003, cols=7, min=-9, max=9, seed=1)) S = round(rand(rows=5003, cols=90, max=9, sparsity=0.02, seed=2))
		print(cbind(colMins(sqrt(X + 8)), colMaxs(X - 20), colProds(sign(X + 0.5))))
		print(sum(X[1001:4500, ] * seq(1, 3500)) + " " + sum(rbind(S, S[7:3000, ]) * seq(1, 7997)) + " " + sum(t(S) %*% S))
		print(sum(rev(S) * seq(1, 5003)) + " " + median(X[, 2]) + " " + nrow(removeEmpty(target=S, margin="rows")))
		write(X, $dir + "/X.npy") write(S, $dir + "/S", format="mm")
		print(sum(read($dir + "/X.npy") != X) + sum(read($dir + "/S") != S))`)
	want, _ := mustSucceed(t, c.command(t, c.spillway, "run", plan, "dir="+t.TempDir()))
	job := c.job(t, 3, plan, "dir="+t.TempDir(), "--mpi-split=1KiB", "--budget=1MiB")
	job.Env = append(job.Env, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp")
	got, messages := mustSucceed(t, job)
	require.Equal(t, want, got)
	require.Equal(t, 1, strings.Count(messages, "all.dml:5: gathering"), messages)
}

func (c cluster) testTraces(t *testing.T) {
	dir := t.TempDir()
	trace, chrome := filepath.Join(dir, "cg.trace"), filepath.Join(dir, "cg.json")
	_, messages := mustSucceed(t, c.job(t, 2, workloadFile("cg"), "rows=9000", "cols=50", "iters=3", "--budget=1MiB", "--trace", trace, "--stats"))
	require.Equal(t, 1, strings.Count(messages, "wall time"))
	require.Contains(t, messages, "rank       0 of 2")

	printed, _ := mustSucceed(t, c.command(t, c.spillway, "trace", trace+".1", trace, "--json", "--chrome", chrome))
	var report struct {
		ByRank   []rankStats `json:"by_rank"`
		Problems []string
	}
	require.NoError(t, json.Unmarshal([]byte(printed), &report))
	require.Empty(t, report.Problems)
	require.Len(t, report.ByRank, 2)
	require.Equal(t, 1, report.ByRank[1].Rank)
	require.Greater(t, report.ByRank[1].Sent, int64(4*50*8))
	timeline, err := os.ReadFile(chrome)
	require.NoError(t, err)
	require.Contains(t, string(timeline), "rank 1: ")
	require.Regexp(t, `"network allreduce".*"pid":2`, string(timeline))

	printed, _ = mustSucceed(t, c.command(t, c.spillway, "trace", trace, trace+".1"))
	require.Regexp(t, `^rank +device.*\n0 .*\n1 `, printed)
}

func mustFail(t *testing.T, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := outputsOf(cmd)
	require.Error(t, err)
	require.True(t, cmd.ProcessState.Exited(), "the job ends by itself: %v\n%s", err, stderr)
	return stdout, stderr
}

func (c cluster) testCommonError(t *testing.T) {
	printed, messages := mustFail(t, c.job(t, 3, fileWith(t, "stop.dml", "print('so far')\nstop('enough')")))
	require.Equal(t, "so far\n", printed)
	require.Equal(t, 1, strings.Count(messages, "stop.dml:2:1: enough"), messages)
	require.NotContains(t, messages, "spillway: rank")
}

func (c cluster) testLoneError(t *testing.T) {
	// Only the last rank has the index 0.
	printed, messages := mustFail(t, c.job(t, 3, fileWith(t, "lone.dml", "T = table(seq(199999, 0), 1)\nprint('wrong')")))
	require.NotContains(t, printed, "wrong")
	require.Regexp(t, "spillway: rank 2: .*lone.dml:1:5: table and aggregate need indices of 1 or more, but one is 0", messages)
}

// processesWith returns the ranks that have an argument.
func (c cluster) processesWith(argument string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		line, _ := os.ReadFile(path)
		if words := strings.Split(string(line), "\x00"); words[0] == c.spillway && slices.Contains(words, argument) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (c cluster) testKilledRank(t *testing.T) {
	plan := fileWith(t, "endless.dml", "X = rand(rows=200000, cols=2)\nprint('running')\nwhile (sum(X) > 0) X = 1 - X")
	job := c.job(t, 3, plan, "--budget=16MiB")
	stdout, err := job.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, job.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "running\n", line)

	pids := c.processesWith(plan)
	require.Len(t, pids, 3)
	victim, err := os.FindProcess(slices.Max(pids))
	require.NoError(t, err)
	killed := time.Now()
	require.NoError(t, victim.Kill())
	_, _ = io.Copy(io.Discard, stdout)
	require.Error(t, job.Wait())
	require.Less(t, time.Since(killed), time.Minute, "the job ends before the test stops it")
	require.Eventually(t, func() bool { return len(c.processesWith(plan)) == 0 }, 10*time.Second, 10*time.Millisecond)
}

// The launcher here is Slurm's, started without the plug-in through which MPI finds the other ranks.
func (c cluster) testWrongLauncher(t *testing.T) {
	plan := fileWith(t, "one.dml", "print(1)")
	cmd := c.command(t, c.spillway, "run", plan, "--mpi")
	cmd.Env = append(cmd.Env, "SLURM_STEP_NUM_TASKS=4")
	printed, messages := mustFail(t, cmd)
	require.Empty(t, printed)
	require.Regexp(t, "srun started 4 processes, but .* sees a job of 1", messages)

	printed, messages = mustSucceed(t, c.command(t, c.mpirun, "-np", "2", c.spillway, "run", plan))
	require.Equal(t, "1\n1\n", printed)
	require.Equal(t, 1, strings.Count(messages, "add --mpi"))
}
