package integration

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/bench/workloads"
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the golden schedules")

// explainOnH100 predicts a run on a card that need not be present.
func explainOnH100(t *testing.T, name, source string, args map[string]string) *engine.Explanation {
	t.Helper()
	plan, err := plans.Parse(name+".dml", source, plans.Options{})
	require.NoError(t, err)
	x, err := engine.Explain(t.Context(), plan, engine.ExplainOptions{
		Args: args, Device: device.Info{ID: "cuda:0", Capability: "9.0", Units: 132}, Config: engine.Config{Budget: 64 << 30},
	})
	require.NoError(t, err)
	require.True(t, x.Complete)
	return x
}

// The files show what each workload fuses and stores at its full size. Read their diff after `-run Schedules -rewrite`.
func TestWorkloadsHaveTheirGoldenSchedules(t *testing.T) {
	for _, w := range append(expectedResults(t), everydayResults(t)...) {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			source, err := workloads.Source(w.name)
			require.NoError(t, err)
			args := map[string]string{"iters": "3"}
			if w.name == "everyday/recurrence" {
				args["n"] = "10"
			}
			var text strings.Builder
			for _, s := range explainOnH100(t, w.name, source, args).Schedules {
				fmt.Fprintf(&text, "planned %d, run %d\n", s.Builds, s.Runs)
				for _, step := range s.Steps {
					fmt.Fprintf(&text, "  line %d, %s over %d x %d: %s\n", step.Line, step.Name, step.Rows, step.Cols, step.Work)
				}
			}
			file := filepath.Join("testdata", "schedules", path.Base(w.name)+".txt")
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(text.String()), 0o644))
			}
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			require.Equal(t, string(want), text.String())
		})
	}
}

func TestASteadyLoopBuildsItsSchedulesOnce(t *testing.T) {
	for _, w := range append(expectedResults(t), everydayResults(t)...) {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			source, err := workloads.Source(w.name)
			require.NoError(t, err)
			count := func(iterations string) (builds, runs int64) {
				args := map[string]string{}
				for pair := range strings.FieldsSeq(w.arguments) {
					key, value, _ := strings.Cut(pair, "=")
					args[key] = value
				}
				args["iters"] = iterations
				for _, s := range explainOnH100(t, w.name, source, args).Schedules {
					builds, runs = builds+s.Builds, runs+s.Runs
				}
				return builds, runs
			}
			builds, runs := count("3")
			moreBuilds, moreRuns := count("4")
			onHost := w.name == "everyday/recurrence" // its loop needs no schedule at all
			require.Equal(t, !onHost, moreRuns > runs)
			require.Equal(t, builds, moreBuilds)
		})
	}
}

// The floors are those of the manual, in GiB: what the passes of a step read, less the budget for each.
func TestWorkloadsBeyondTheBudgetStayNearTheirFloors(t *testing.T) {
	for name, c := range map[string]struct{ budget, floor, most float64 }{
		"gmm": {2, 2, 1.1}, "nmf": {2, 4.06, 1.1}, "classes": {2, 2.78, 1.1}, "newton": {4, 4.03, 1.1}, "pca": {4, 16, 1.1}, "stencil": {1, 1, 1.2},
		"sinkhorn": {1, 3, 1.6}, "propagate": {1, 9.8, 1.15}, "ratings": {0.5, 3.5, 1.15}, "ranks": {0.5, 6, 1.35}, "kernelridge": {2, 6.25, 1.85},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, err := workloads.Source("everyday/" + name)
			require.NoError(t, err)
			x, err := engine.Explain(t.Context(), parse(t, source), engine.ExplainOptions{
				Args: map[string]string{"iters": "2"}, Device: device.Info{ID: "cuda:0", Capability: "9.0", Units: 132},
				Config: engine.Config{Budget: int64(c.budget * (1 << 30)), HostBudget: 64 << 30},
			})
			require.NoError(t, err)
			require.Len(t, x.Loops, 1)
			require.Less(t, float64(x.Loops[0].PerIteration.BytesToDevice)/(1<<30), c.floor*c.most)
			require.Zero(t, x.HostFallbacks)
		})
	}
}
