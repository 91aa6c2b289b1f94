package engine_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/matrix/matio"
	"github.com/spillway-engine/spillway/plans"
)

// atOnce stops a run at the first boundary that it has not been resumed from.
func atOnce(dir string) engine.Checkpoint {
	stop := make(chan struct{})
	close(stop)
	return engine.Checkpoint{Dir: dir, Stop: stop}
}

// Each of these prints only at its end, and with all digits.
const resumablePrelude = `
show = function(Matrix[Double] M) { print(toString(M, rows=3000, cols=100, decimal=30)) }
halve = function(Matrix[Double] v, Integer n = 2) return (Matrix[Double] r) { r = v; for (i in 1:n) r = r / 2 + sin(r) }
X = rand(rows=700, cols=40, min=-1, max=1, seed=1); y = X %*% seq(1, 40) / 40 + rand(rows=700, cols=1, seed=2)
`

var resumable = map[string]string{
	"descent": `w = matrix(0, 40, 1); for (i in seq(9, 1, -2)) { w = w - t(X) %*% (X %*% w - y) / (700 * i) + t(colSums(X ^ 2)) / 1e6 }; show(w)`,
	"lazy values": `C = (X - colMeans(X)) / colSds(X); T = t(X); J = cbind(X, matrix(1, 700, 1)); R = X[3:690, ]; D = diag(y); Z = matrix(-0.0, 700, 40); s = sum(X)
		w = matrix(1, 41, 1); for (i in 1:7) { w = w / 9 + t(J) %*% (J %*% w) / 1e4 + sum(t(C) %*% C) / 1e5 + sum(T %*% (D %*% y)) / s + sum(t(R) %*% R + Z[1:40, ]) / 1e5 }; show(w)`,
	"library":  `B = lmCG(X=X, y=y, icpt=2, maxi=4, verbose=FALSE); [C, K] = kmeans(X=X, k=3, runs=2, max_iter=3, seed=3); show(B); show(C)`,
	"nested":   `a = sum(y) * y + 2 * halve(halve(y * 3, 3)) - halve(y); L = list(); for (i in 1:2) L = append(L, halve(a[i, ])); show(a + eval("halve", y, 2) + sum(rbind(L)))`,
	"branches": `n = 0; while (n < 3) { n += 1; if (n == 2) { for (j in 1:2) y = y * cos(j) } else if (n > 2) y[1:2, ] = halve(y[1:2, ]) else y = y + n }; show(y)`,
	"growth":   `G = matrix(0, 0, 40); L = list(a=1); s = "s"; for (i in 1:6) { G = rbind(G, X[i:(i + 20), ] * sum(G + 1)); L["a"] = sum(G); s = s + i }; show(t(G) %*% G); print(s + as.scalar(L["a"]))`,
	"packed":   `P = round(X * 9); w = matrix(1, 40, 1); for (i in 1:5) { w = t(P) %*% (P %*% w) / 1e5; P = P + ifelse(i == 2, X, 1) }; show(w)`,
	"blocks":   `A = X[1:150, ] %*% t(X[151:300, ]); for (i in 1:5) { A = A / rowSums(abs(A)); A = sin(A + 2 * t(A)) }; show(A[, 1:9])`,
	"cells":    `v = X[1:9, 1]; A = X[1:9, 1:9]; for (i in 2:9) { v[i, 1] = exp(as.scalar(v[i - 1, 1])) / 3; if (i %% 3 == 0) v = A %*% v }; show(v)`,
	"parfor":   `s = 5; R = matrix(0, 3, 1); parfor (i in 1:3) { s = i; R[i, 1] = sum(halve(y * s)) }; show(R * s)`,
	"sparse": `S = rand(rows=700, cols=500, sparsity=0.01, seed=4); T = t(S); E = S * 2; p = y; for (i in 1:4) { p = S %*% (T %*% p) / 9 + rowSums(E * S); E = sin(E); S[i, 3] = i }
		show(p + sum(pageRank(G=T %*% S, max_iter=2, seed=1)))`,
	"sparse beyond": `S = rand(rows=700, cols=700, sparsity=0.005, seed=4); F = X / 3; H = X; R = rand(rows=700, cols=40, sparsity=0.3, seed=5); U = X[, 1:3]; V = X[1:40, 1:3]
		for (i in 1:4) { H = S %*% H / 4 + F; E = R * (U %*% t(V) - 1); G = E %*% V; V = V - t(E) %*% U / 700; U = U - G / 40 }; show(rowSums(H * F) + rowSums(U))`,
	"sparse in parts": `S = rand(rows=700, cols=500, sparsity=0.01, seed=4); C = S - colMeans(S); R = S - X[, 1:2] %*% t(X[1:500, 1:2]); p = X[, 1:2]
		for (i in 1:4) p = (C %*% (t(C) %*% p) + R %*% (t(R) %*% p)) / sum(C ^ 2); show(p * 1e3)`,
	"frames": `F = cbind(as.frame(X), frame(["a", "b c"], 700, 2)); F[2, 41] = "z"; M = as.matrix(F[, 1:2]); L = list(F, M); for (i in 1:3) F[i, 1] = sum(M[, "C2"]) / i
		print(toString(F, rows=3, decimal=30) + toString(as.frame(L[1]), rows=3))`,
}

func TestARunResumedAtEveryBoundaryGivesTheSameBits(t *testing.T) {
	t.Parallel()
	for name, text := range resumable {
		for _, setup := range []struct {
			ranks int
			engine.Config
		}{{1, engine.Config{Budget: 64 << 10}}, {1, engine.Config{Budget: 2 << 20}}, {1, engine.Config{Budget: 256 << 10, Precision: engine.Single}}, {3, engine.Config{Budget: 128 << 10}}} {
			t.Run(fmt.Sprint(name, " ", setup.ranks, " ", setup.Budget), func(t *testing.T) {
				t.Parallel()
				c, dir := newCluster(t, setup.ranks, setup.Config), t.TempDir()
				run := func(saving engine.Checkpoint) (string, error) {
					outputs, err := c.runEach(t, 600, plans.Options{}, func(_ int, opts *engine.RunOptions) string {
						opts.Checkpoint = saving
						return resumablePrelude + text
					})
					assert.NotContains(t, fmt.Sprint(outputs[0].notices), "cannot be made")
					return outputs[0].printed.String(), err
				}
				want, err := run(engine.Checkpoint{})
				require.NoError(t, err)
				got, stops := "", -1
				for err = engine.ErrSuspended; errors.Is(err, engine.ErrSuspended) && stops < 300; stops++ {
					got, err = run(atOnce(dir))
				}
				require.NoError(t, err)
				assert.GreaterOrEqual(t, stops, 4)
				assert.Equal(t, want, got)
				assert.Empty(t, savedFiles(t, dir))
				assert.Zero(t, c[0].Usage().Used+c[0].Usage().HostUsed)
			})
		}
	}
}

// savedFiles returns the paths of the manifests and blobs in a folder.
func savedFiles(t *testing.T, dir string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".data" || filepath.Ext(path) == ".manifest" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func (e embedded) saving(source string, opts engine.RunOptions) error {
	plan, err := plans.Parse("test.dml", source, plans.Options{})
	require.NoError(e.t, err)
	_, err = e.Run(e.t.Context(), plan, opts)
	return err
}

func TestUnchangedMatricesAreNotWrittenAgainAndSeedsGoOn(t *testing.T) {
	t.Parallel()
	e, dir := embed64KiB(t), t.TempDir()
	const plan = `X = rand(rows=3000, cols=9); w = matrix(0, 3000, 1); for (i in 1:3) w = w + X[, i] + rand(rows=3000, cols=1); write(w, $w)`
	var w, again []float64
	opts := engine.RunOptions{Checkpoint: atOnce(dir), Outputs: engine.Outputs{"w": engine.ToSlice(&w)}}
	require.ErrorIs(t, e.saving(plan, opts), engine.ErrSuspended)
	first, twin := savedFiles(t, dir), t.TempDir()
	require.NoError(t, os.CopyFS(twin, os.DirFS(dir)))
	require.ErrorIs(t, e.saving(plan, opts), engine.ErrSuspended)
	var keptBytes, allBytes int64
	for _, path := range savedFiles(t, dir) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		if allBytes += info.Size(); strings.Contains(fmt.Sprint(first), path) {
			keptBytes += info.Size()
		}
	}
	assert.EqualValues(t, 3000*9*8, keptBytes)
	assert.Less(t, allBytes, int64(3000*12*8))

	opts.Checkpoint = engine.Checkpoint{Dir: dir, Every: time.Nanosecond}
	require.NoError(t, e.saving(plan, opts))
	require.NoError(t, e.saving(plan, engine.RunOptions{Checkpoint: engine.Checkpoint{Dir: twin}, Outputs: engine.Outputs{"w": engine.ToSlice(&again)}}))
	assert.Equal(t, w, again)
}

func TestACheckpointIsRefusedForAnythingButItsOwnRun(t *testing.T) {
	t.Parallel()
	e, dir, file := embed64KiB(t), t.TempDir(), filepath.Join(t.TempDir(), "x.csv")
	require.NoError(t, os.WriteFile(file, []byte("1\n2\n"), 0o600))
	const plan = `X = read($X) * $k; Y = read($Y); write(sum(X), $early); for (i in 1:2) Y = Y + sum(X); write(sum(Y), $late)`
	var early, late float64
	cells := counting(4000)
	options := func(k int64) engine.RunOptions {
		return engine.RunOptions{
			Checkpoint: engine.Checkpoint{Dir: dir}, Outputs: engine.Outputs{"early": engine.ToFloat(&early), "late": engine.ToFloat(&late)},
			Inputs: engine.Inputs{"X": engine.FromFile(file, matio.Options{}), "Y": engine.FromSlice(4000, 1, cells), "k": engine.Int(k)},
		}
	}
	first := options(2)
	first.Checkpoint = atOnce(dir)
	require.ErrorIs(t, e.saving(plan, first), engine.ErrSuspended)
	refused := func(err error, why string) {
		t.Helper()
		require.ErrorIs(t, err, engine.ErrCheckpointRefused)
		require.ErrorContains(t, err, why)
	}
	refused(e.saving(plan+" ", options(2)), "another plan")
	refused(e.saving(plan, options(3)), "other arguments")
	refused(embedWith(t, engine.Config{Budget: 1 << 20, Precision: engine.Single}).saving(plan, options(2)), "precision")
	refused(embedWith(t, engine.Config{Budget: 1 << 20, EmulateFloat64: true}).saving(plan, options(2)), "emulating float64")
	cells[3999]++
	refused(e.saving(plan, options(2)), "$Y has changed")
	cells[3999]--
	for _, path := range append(savedFiles(t, dir), file) {
		good, err := os.ReadFile(path)
		require.NoError(t, err)
		flipped := append([]byte{}, good...)
		flipped[len(good)/2] ^= 1
		for _, bad := range [][]byte{flipped, good[:len(good)/2]} {
			require.NoError(t, os.WriteFile(path, bad, 0o600))
			refused(e.saving(plan, options(2)), map[bool]string{false: "checksum", true: "$X has changed"}[path == file])
		}
		if filepath.Ext(path) == ".manifest" {
			require.NoError(t, os.WriteFile(path, []byte("spillway checkpoint 99\n"), 0o600))
			refused(e.saving(plan, options(2)), "format version 99")
		}
		require.NoError(t, os.WriteFile(path, good, 0o600))
	}
	require.NoError(t, embedWith(t, engine.Config{Budget: 1 << 20}).saving(plan, options(2)))
	assert.Equal(t, []float64{6, 4000*4001/2 + 4000*12}, []float64{early, late})
}

func TestACheckpointWaitsForALoopThatCanBeResumed(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	var notices []string
	opts := engine.RunOptions{Checkpoint: atOnce(t.TempDir()), Stdout: &out, Notice: func(text string) { notices = append(notices, text) }}
	const plan = `f = function() return (Boolean b) { for (i in 1:2) b = TRUE }
		if (f()) print("tested"); for (i in 1:2) print(i)`
	require.ErrorIs(t, embed64KiB(t).saving(plan, opts), engine.ErrSuspended)
	assert.Equal(t, "tested\n", out.String())
	assert.Contains(t, fmt.Sprint(notices), "test.dml:1: a checkpoint is due")
}

func TestAResumedRunReadsAResidentAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	e := embed64KiB(t)
	w, err := e.Load(t.Context(), engine.FromSlice(3, 1, []float64{1, 2, 3}))
	require.NoError(t, err)
	defer w.Close()
	var got []float64
	opts := engine.RunOptions{Checkpoint: atOnce(t.TempDir()), Inputs: engine.Inputs{"w": engine.FromResident(w)}, Outputs: engine.Outputs{"v": engine.ToSlice(&got)}}
	for err = engine.ErrSuspended; errors.Is(err, engine.ErrSuspended); {
		err = e.saving(`w = read($w); v = w; for (i in 1:3) v[i, 1] = as.scalar(v[i, 1]) + sum(w); write(rbind(v, w, read($w)), $v)`, opts)
	}
	require.NoError(t, err)
	assert.Equal(t, []float64{7, 8, 9, 1, 2, 3, 1, 2, 3}, got)
}
