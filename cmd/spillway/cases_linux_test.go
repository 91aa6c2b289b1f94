package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// Each case has NumPy's result, and limits on the statistics of its run. One may bound the whole process, so it gets its own.
func TestTheCasesOfSpillingHold(t *testing.T) {
	if testing.Short() {
		t.Skip("one solves a system of 200 MB")
	}
	folders, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "cases/spill"), "*"))
	require.NoError(t, err)
	decode := func(t *testing.T, path string) (fields map[string]json.RawMessage) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &fields))
		return fields
	}
	number := func(t *testing.T, text string) float64 {
		v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		require.NoError(t, err)
		return v
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			var args []string
			var limits map[string]float64
			c, figures := decode(t, filepath.Join(folder, "case.json")), filepath.Join(t.TempDir(), "stats.json")
			require.NoError(t, json.Unmarshal(c["args"], &args))
			require.NoError(t, json.Unmarshal(c["max"], &limits))
			cmd := exec.CommandContext(t.Context(), "spillway", append([]string{"run", filepath.Join(folder, "plan.dml"), "--stats-json", figures}, args...)...)
			cmd.Env = environment()
			printed, err := cmd.Output()
			require.NoError(t, err)
			require.InEpsilon(t, number(t, string(c["result"])), number(t, strings.TrimPrefix(string(printed), "result ")), 1e-9)
			for key, limit := range limits {
				if key != "resident_bytes" {
					require.LessOrEqual(t, number(t, string(decode(t, figures)[key])), limit, key)
				} else if slices.Contains(cmd.Env, "SPILLWAY_DEVICE=cpu") { // a card's libraries alone take more
					require.LessOrEqual(t, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024, limit, key)
				}
			}
		})
	}
}
