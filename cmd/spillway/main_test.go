package main

import (
	"cmp"
	"embed"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/*.txtar
var scripts embed.FS

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"spillway": main}) }

// environment is what the command needs to find the device under test, and none of the user's own settings.
func environment() []string {
	env := []string{
		"SPILLWAY_DEVICE=" + cmp.Or(os.Getenv("SPILLWAY_TEST_DEVICE"), "cpu"),
		"SPILLWAY_HOST_SHARE=0", // whose default follows the cores
		"GORACE=atexit_sleep_ms=0",
	}
	for _, pair := range os.Environ() {
		for _, prefix := range []string{
			"SPILLWAY_CUDA_PATH=", "SPILLWAY_CACHE_DIR=", "CUDA_", "NVIDIA_", "LD_LIBRARY_PATH=", "CONDA_PREFIX=", "VIRTUAL_ENV=",
			"HOME=", "PATH=", "GOCOVERDIR=",
		} {
			if strings.HasPrefix(pair, prefix) {
				env = append(env, pair)
			}
		}
	}
	return env
}

func TestScripts(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, scripts))
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(dir, "testdata"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, environment()...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the script command "exits STATUS PROGRAM ARGS...".
func exits(ts *testscript.TestScript, negated bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if negated || err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

func TestBudgetFlag(t *testing.T) {
	for text, want := range map[string]budgetFlag{
		"4GiB": {sizeFlag: 4294967296}, "6.4GiB": {sizeFlag: 6871947673}, "64KiB": {sizeFlag: 65536}, "8 mib": {sizeFlag: 8388608},
		"500MB": {sizeFlag: 500000000}, "70000": {sizeFlag: 70000}, "50%": {percent: 50}, "0.5%": {percent: 0.5},
	} {
		got := budgetFlag{sizeFlag: 1, percent: 1}
		require.NoError(t, got.Set(text))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "0", "0.1", "-1GiB", "1,5GiB", "1.2.3", "GiB", "4XB", "9EiB", "99999EiB", "0%", "101%", "NaN%", "%"} {
		assert.Error(t, new(budgetFlag).Set(text), text)
	}
}
