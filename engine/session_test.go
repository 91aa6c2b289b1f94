package engine_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// talk is a session that is closed before its engine is looked at.
type talk struct {
	*engine.Session
	t *testing.T
}

func (e embedded) session() talk {
	s, err := e.NewSession(plans.Options{})
	require.NoError(e.t, err)
	e.t.Cleanup(func() { require.NoError(e.t, s.Close()) })
	return talk{s, e.t}
}

func (s talk) try(text string) (string, error) {
	var out strings.Builder
	_, err := s.Run(s.t.Context(), engine.Script{Text: text}, engine.RunOptions{Stdout: &out})
	return strings.TrimSpace(out.String()), err
}

func (s talk) say(text string) string {
	s.t.Helper()
	out, err := s.try(text)
	require.NoError(s.t, err, text)
	return out
}

func TestASessionKeepsEveryKindOfValue(t *testing.T) {
	t.Parallel()
	s := embed64KiB(t).session()
	require.NoError(t, s.Set(t.Context(), "X", engine.FromSlice(5000, 4, counting(20000))))
	require.NoError(t, s.Set(t.Context(), "word", engine.String("007")))
	s.say(`T = t(X); part = X[2:3, ]; S = table(seq(1, 300), seq(1, 300)); total = sum(X); n = nrow(X); yes = n > 1; one = X[1, 2]; none = matrix(0, 0, 3)
		F = as.frame(X, names=["a", "b", "c", "d"]); M = as.matrix(F); L = list(x=part, inner=list(3, F)); pi = 3`)
	assert.Equal(t, "2.0001E8 5000 TRUE 007 68.0 300.0 2.0 3 20000.0 8.0 3 20000.0", s.say(`inner = as.list(L["inner"]); G = as.frame(inner[2])
		print(total + " " + n + " " + yes + " " + word + " " + sum(as.matrix(L["x"])) + " " + sum(S) + " " + sum(one) + " " + ncol(none) + " " +
			as.scalar(T[4, 5000]) + " " + as.scalar(M[2, "d"]) + " " + pi + " " + as.scalar(G[5000, "d"]))`))
	assert.Equal(t, []engine.Variable{
		{Name: "F", Type: "frame", Rows: 5000, Cols: 4}, {Name: "S", Type: "matrix", Rows: 300, Cols: 300, Sparse: true}, {Name: "n", Type: "int", Text: "5000"},
	}, s.Variables("n", "S", "F", "missing"))
	var cells []float64
	require.NoError(t, s.Get(t.Context(), "part", engine.ToSlice(&cells)))
	assert.Equal(t, []float64{5, 6, 7, 8, 9, 10, 11, 12}, cells)
	require.NoError(t, s.Delete("part"))
	require.EqualError(t, s.Get(t.Context(), "part", engine.ToSlice(&cells)), `the session has no variable "part"`)
	assert.Equal(t, "FALSE TRUE", s.say(`print(exists(part) + " " + exists(X))`))
}

func TestChangingAVariableLeavesItsCopies(t *testing.T) {
	t.Parallel()
	s := embed64KiB(t).session()
	s.say(`A = matrix(1, 300, 9); B = A; L = list(A, 2); K = L`)
	s.say(`for (i in 1:3) A[i, 1] = 5; L[2] = 7; L = append(L, 1); if (FALSE) B = A`)
	assert.Equal(t, "2712.0 2700.0 2700.0 2 2", s.say(`print(sum(A) + " " + sum(B) + " " + sum(as.matrix(L[1])) + " " + as.scalar(K[2]) + " " + length(K))`))
}

func TestACallThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	s := embed64KiB(t).session()
	s.say(`X = matrix(1, 3000, 9); f = function() return (Integer r) { r = 1 }`)
	_, err := s.try("X[1, 1] = 9\nY = X + 1\nf = function() return (Integer r) { r = 2 }\nstop('at ' + sum(Y))")
	require.ErrorIs(t, err, plans.ErrStopped)
	_, err = s.try("print(1)\nprint(sum(Y) + sum(x))")
	require.ErrorContains(t, err, "script:2:11: variable Y is never assigned")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = s.Run(ctx, engine.Script{Text: `while (TRUE) X = X + 1`}, engine.RunOptions{Progress: func(p engine.Progress) {
		if p.Iteration > 2 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "27000.0 1", s.say(`print(sum(X) + " " + f())`))
}

func TestFunctionsStayAndTheLatestWins(t *testing.T) {
	t.Parallel()
	s := embed64KiB(t).session()
	path := filepath.Join(t.TempDir(), "lib.dml")
	define := func(n int) {
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "h = function() return (Integer r) { r = %d }", n), 0o600))
	}
	define(100)
	s.say(fmt.Sprintf(`source(%q) as lib; f = function() return (Integer r) { r = 1 }`, path))
	s.say(`g = function() return (Integer r) { r = 10 * f() + lib::h() }`)
	const ask = `print(g() + " " + as.scalar(eval("g")))`
	assert.Equal(t, "110 110.0", s.say(ask))
	s.say(`f = function() return (Integer r) { r = 2 }`)
	assert.Equal(t, "120 120.0", s.say(ask))
	define(200)
	assert.Equal(t, "220 220.0", s.say(ask))
	_, err := s.Run(t.Context(), engine.Script{Text: ask, From: func(string) string { return "" }}, engine.RunOptions{})
	require.ErrorContains(t, err, "unknown function g")
}

func TestWhatASessionDoesNotKeepIsNotStored(t *testing.T) {
	t.Parallel()
	s := embedWith(t, engine.Config{Budget: 4 << 20}).session()
	s.say(`v = seq(1, 2000)`)
	script := engine.Script{Text: `P = x %*% t(x); r = rowSums(P)`, From: func(name string) string { return map[string]string{"x": "v"}[name] }}
	script.To = func(name string) string { return map[string]string{"r": "sums"}[name] }
	result, err := s.Run(t.Context(), script, engine.RunOptions{})
	require.NoError(t, err)
	assert.Zero(t, result.Stats.Totals[stats.Evict].Count)
	assert.Len(t, s.Variables(), 2)
	assert.Equal(t, "4002000.0", s.say(`print(as.scalar(sums[2, 1]))`))

	script.To = nil
	result, err = s.Run(t.Context(), script, engine.RunOptions{})
	require.NoError(t, err)
	assert.Positive(t, result.Stats.Totals[stats.Evict].Count)
	assert.Equal(t, "6.0", s.say(`print(as.scalar(P[2, 3]))`))
}

func TestQueuedCallsBuildOnEachOther(t *testing.T) {
	t.Parallel()
	s := embed64KiB(t).session()
	s.say(`X = matrix(0, 5000, 4); total = as.matrix(0)`)
	for range 20 {
		_, err := s.Run(t.Context(), engine.Script{Text: `X = X + 1; s = sum(X); for (i in 1:50) total = total + s / 50`, Queued: true}, engine.RunOptions{})
		require.NoError(t, err)
	}
	assert.Equal(t, "4200000.0", s.say(`print(as.scalar(total))`))
}

func TestALoneExpressionIsAnswered(t *testing.T) {
	t.Parallel()
	s := embed64KiB(t).session()
	for text, want := range map[string]string{"1 + 2": "3", "sqrt(16)": "4.0", "pi": fmt.Sprint(math.Pi), "exists(q)": "FALSE", "x = 1": "", "print(1)": ""} {
		require.NoError(t, s.Delete("a"))
		_, err := s.Run(t.Context(), engine.Script{Text: text, Answer: "a"}, engine.RunOptions{})
		require.NoError(t, err, text)
		assert.Equal(t, want, append(s.Variables("a"), engine.Variable{})[0].Text, text)
	}
}

func TestClosingAnEngineClosesItsSessions(t *testing.T) {
	t.Parallel()
	e, err := engine.New(devicetest.Open(t), engine.Config{Budget: 1 << 20})
	require.NoError(t, err)
	s := embedded{e, t}.session()
	s.say(`F = as.frame(rand(rows=100000, cols=3))`)
	require.NoError(t, e.Close())
	_, err = s.try(`print(1)`)
	require.ErrorIs(t, err, engine.ErrSessionClosed)
	_, err = e.NewSession(plans.Options{})
	require.ErrorIs(t, err, engine.ErrClosed)
}
