package engine_test

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

// A file of testdata/scripts holds cases, each a script that starts at a line "--- title". In a case,
//
//	#> text       is the next line of output
//	### pattern   says that the run fails at this line, with a message that matches
//	#args k=v ... gives $arguments
//
// A fresh copy of the folder "files" is the library, and its path is $dir.
//
//go:embed testdata/scripts
var scriptFiles embed.FS

type scriptCase struct {
	title, source, output string
	args                  map[string]string
	errorLine             int
	errorPattern          string
}

func scriptCases(text string) []*scriptCase {
	var cases []*scriptCase
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		if title, ok := strings.CutPrefix(line, "--- "); ok {
			cases = append(cases, &scriptCase{title: title, source: strings.Repeat("\n", i+1), args: map[string]string{}})
			continue
		}
		c := cases[len(cases)-1]
		c.source += line + "\n"
		if _, want, ok := strings.Cut(line, "#>"); ok {
			c.output += strings.TrimPrefix(want, " ") + "\n"
		}
		if _, pattern, ok := strings.Cut(line, "### "); ok {
			c.errorLine, c.errorPattern = i+1, pattern
		}
		if args, ok := strings.CutPrefix(line, "#args "); ok {
			c.args = scriptArgs(args)
		}
	}
	return cases
}

func scriptArgs(text string) map[string]string {
	args := map[string]string{}
	for arg := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(arg, "=")
		args[name] = value
	}
	return args
}

func scriptEngine(t *testing.T, budget int64) *engine.Engine {
	t.Helper()
	e, err := engine.New(devicetest.Open(t), engine.Config{Budget: budget})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

func planOutput(ctx context.Context, e *engine.Engine, plan *plans.Plan, args map[string]string) (string, error) {
	var out strings.Builder
	_, err := e.Run(ctx, plan, engine.RunOptions{Args: args, Stdout: &out})
	return out.String(), err
}

func scriptOutput(ctx context.Context, e *engine.Engine, source string, args map[string]string) (string, error) {
	var opts plans.Options
	if dir, ok := args["dir"]; ok {
		opts.Lib = []string{dir}
	}
	plan, err := plans.Parse("script", source, opts)
	if err != nil {
		return "", err
	}
	return planOutput(ctx, e, plan, args)
}

func (c *scriptCase) run(t *testing.T, e *engine.Engine) {
	c.runBy(t, func() (string, error) { return scriptOutput(t.Context(), e, c.source, c.args) })
}

func (c *scriptCase) runBy(t *testing.T, run func() (string, error)) {
	require.True(t, c.output != "" || c.errorLine != 0, "the case expects nothing")
	files, err := fs.Sub(scriptFiles, "testdata/scripts/files")
	require.NoError(t, err)
	c.args["dir"] = t.TempDir()
	require.NoError(t, os.CopyFS(c.args["dir"], files))

	output, err := run()
	assert.Equal(t, c.output, output)
	if c.errorLine == 0 {
		require.NoError(t, err)
		return
	}
	var placed *plans.Error
	require.ErrorAs(t, err, &placed)
	assert.Equal(t, c.errorLine, placed.Line, "the line of: %v", err)
	assert.Regexp(t, c.errorPattern, placed.Err.Error())
}

func TestScripts(t *testing.T) {
	paths, err := fs.Glob(scriptFiles, "testdata/scripts/*.dml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, budget := range []int64{0, 64 << 10} {
		t.Run(fmt.Sprint("budget=", budget), func(t *testing.T) {
			e := scriptEngine(t, budget)
			for _, path := range paths {
				text, err := scriptFiles.ReadFile(path)
				require.NoError(t, err)
				for _, c := range scriptCases(string(text)) {
					t.Run(filepath.Base(path)+"/"+c.title, func(t *testing.T) { c.run(t, e) })
				}
			}
		})
	}
}

func TestScriptErrorKeepsItsCallersAndCause(t *testing.T) {
	_, err := scriptOutput(t.Context(), scriptEngine(t, 0), `inner = function(String path) { X = read(path, format="csv") }
outer = function(String path) { inner(path) }
outer($dir + "/absent")`, map[string]string{"dir": t.TempDir()})
	require.ErrorIs(t, err, fs.ErrNotExist)
	var placed *plans.Error
	require.ErrorAs(t, err, &placed)
	assert.Equal(t, [2]int{1, 37}, [2]int{placed.Line, placed.Col})
	assert.Equal(t, []plans.Caller{
		{Function: "inner", File: "script", Line: 2, Col: 33},
		{Function: "outer", File: "script", Line: 3, Col: 1},
	}, placed.Stack)
}

func TestScriptRecursionFromDeepInAnExpressionIsRefused(t *testing.T) {
	source := "f = function() return (Integer r) { r = f()" + strings.Repeat(" + 1", 4000) + " }\nprint(f())"
	_, err := scriptOutput(t.Context(), scriptEngine(t, 0), source, nil)
	require.ErrorContains(t, err, "deeper than the limit")
	assert.Less(t, strings.Count(err.Error(), "\n"), 20)
}

// cancelOnWrite ends a run at its first print.
type cancelOnWrite struct{ cancel context.CancelFunc }

func (c cancelOnWrite) Write(p []byte) (int, error) {
	c.cancel()
	return len(p), nil
}

func TestScriptWithoutMatricesCanBeCancelled(t *testing.T) {
	e := scriptEngine(t, 0)
	for _, source := range []string{
		"print(1) while (TRUE) {}",
		"print(1) f(100) f = function(int n) { if (n > 0) { f(n - 1) f(n - 1) } }",
	} {
		plan, err := plans.Parse("script", source, plans.Options{})
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		_, err = e.Run(ctx, plan, engine.RunOptions{Stdout: cancelOnWrite{cancel}})
		cancel()
		assert.ErrorIs(t, err, context.Canceled, source)
	}
}

func TestScriptWritesAScalarAsText(t *testing.T) {
	dir := t.TempDir()
	_, err := scriptOutput(t.Context(), scriptEngine(t, 0), `write(sum(seq(1, 4)), $dir + "/new/s")`, map[string]string{"dir": dir})
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(dir, "new", "s"))
	require.NoError(t, err)
	assert.Equal(t, "10.0\n", string(text))
	meta, err := os.ReadFile(filepath.Join(dir, "new", "s.mtd"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"data_type": "scalar", "value_type": "double", "format": "text", "description": {"author": "Spillway", "spillway_format_version": 1}}`, string(meta))
}

// randomBlock returns DML that shuffles the values v0 to v3, and Go that does the same.
func randomBlock(r *rand.Rand, depth int) (string, func(v *[4]int)) {
	source, steps := "", []func(v *[4]int){}
	for range r.IntN(4) {
		text, step := randomStatement(r, depth)
		source, steps = source+text+"\n", append(steps, step)
	}
	return "{\n" + source + "}", func(v *[4]int) {
		for _, step := range steps {
			step(v)
		}
	}
}

func randomStatement(r *rand.Rand, depth int) (string, func(v *[4]int)) {
	a, b, c, n := r.IntN(4), r.IntN(4), r.IntN(4), r.IntN(3)
	if depth == 0 || r.IntN(2) == 0 {
		return fmt.Sprintf("v%d = (v%d + 3 * same(v%d) + %d) %%%% 101", a, b, c, n), func(v *[4]int) { v[a] = (v[b] + 3*v[c] + n) % 101 }
	}
	body, run := randomBlock(r, depth-1)
	repeat := func(v *[4]int) {
		for range n {
			run(v)
		}
	}
	switch r.IntN(3) {
	case 0:
		return fmt.Sprintf("for (i in seq(1, %d + 0 * sum(v%d), 1)) %s", n, a, body), repeat
	case 1:
		return fmt.Sprintf("k%d = 0 while (k%[1]d < %d & sum(v%d) >= 0) { k%[1]d += 1 if (TRUE) %[4]s }", depth, n, a, body), repeat
	}
	other, runOther := randomBlock(r, depth-1)
	return fmt.Sprintf("if (sum(v%d) < 50) %s else %s", a, body, other), func(v *[4]int) {
		if v[a] < 50 {
			run(v)
		} else {
			runOther(v)
		}
	}
}

func TestScriptDropsNoValueTooSoon(t *testing.T) {
	e := scriptEngine(t, 0)
	for seed := range uint64(150) {
		body, run := randomBlock(rand.New(rand.NewPCG(seed, 0)), 3)
		source := `same = function(Matrix[Double] X) return (Matrix[Double] Y) { for (i in 1:1) Y = X }
			v0 = matrix("7", 1, 1) v1 = v0 * 8 v2 = v0 + 1 v3 = v1 + v2
			for (twice in 1:2) ` + body + " print(as.integer(v0))"
		v := [4]int{7, 56, 8, 64}
		run(&v)
		run(&v)
		output, err := scriptOutput(t.Context(), e, source, nil)
		require.NoError(t, err, source)
		require.Equal(t, fmt.Sprintln(v[0]), output, source)
	}
}

// fitRidge runs the ready plan on a file with the given text, if any, and returns the figures that it prints.
func fitRidge(t *testing.T, e *engine.Engine, csv, arguments string) (map[string]float64, error) {
	t.Helper()
	args := scriptArgs(arguments)
	if csv != "" {
		args["data"] = filepath.Join(t.TempDir(), "data.csv")
		require.NoError(t, os.WriteFile(args["data"], []byte(csv), 0o600))
	}
	plan, err := plans.Ready("ridge")
	require.NoError(t, err)
	output, err := planOutput(t.Context(), e, plan, args)
	figures := map[string]float64{}
	for line := range strings.Lines(output) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		figure, parseErr := strconv.ParseFloat(text, 64)
		figures[name], err = figure, errors.Join(err, parseErr)
	}
	return figures, err
}

func TestReadyRidge(t *testing.T) {
	e := scriptEngine(t, 64<<10)

	// Centred, x is -1 0 1 and y is -2 0 2, so w = 4 / (2 + lambda) and the residuals are -1 0 1.
	got, err := fitRidge(t, e, "\"x\";\"y\"\n999999999;3\n1000000000;5\n1000000001;7\n", "lambda=2")
	require.NoError(t, err)
	assert.InDeltaMapValues(t, map[string]float64{"w1": 1, "intercept": 5 - 1e9, "rmse": 0.816496580927726}, got, 1e-9)

	// The noise is uniform within 0.01, so its deviation is 0.01 / sqrt(3).
	got, err = fitRidge(t, e, "", "rows=5000 cols=3 lambda=0")
	require.NoError(t, err)
	assert.InDeltaMapValues(t, map[string]float64{"w1": 0.1, "w2": 0.2, "w3": 0.3, "intercept": 2, "rmse": 0.00577}, got, 5e-4)

	for _, c := range []struct{ csv, args, want string }{
		{"", "lambda=-1", "0 or more, not -1.0"},
		{"", "lambda=NaN", "0 or more, not NaN"},
		{"", "lambda=much", `not the string "much"`},
		{"", "cols=0", "at least 1"},
		{"", "data=", "the file name is empty"},
		{"1\n2\n", "", "at least 2 columns"},
		{"1,2,3\n4,NA,6\n", "", "column 2 of the data has missing"},
		{"1,1,1\n2,2,3\n", "lambda=0", "singular"},
	} {
		_, err := fitRidge(t, e, c.csv, c.args)
		var placed *plans.Error
		require.ErrorAs(t, err, &placed, c.want)
		assert.ErrorContains(t, placed.Err, c.want)
	}
}
