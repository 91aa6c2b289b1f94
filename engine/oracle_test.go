package engine_test

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// oracleFiles holds cases whose values come from NumPy, SciPy and scikit-learn. See oracle.py there.
//
//go:embed testdata/oracle/*.tsv testdata/oracle/inputs.dml
var oracleFiles embed.FS

type oracleCase struct {
	name, source string
	rows, cols   int
	slack        float64
	sums         [3]float64
}

func oracleText(t *testing.T, name string) string {
	t.Helper()
	text, err := oracleFiles.ReadFile("testdata/oracle/" + name)
	require.NoError(t, err)
	return string(text)
}

func oracleCases(t *testing.T, group string) (cases []oracleCase) {
	t.Helper()
	for line := range strings.Lines(oracleText(t, group+".tsv")) {
		fields := strings.SplitN(line, "\t", 3)
		c := oracleCase{name: fields[0], source: fields[1]}
		_, err := fmt.Sscan(fields[2], &c.rows, &c.cols, &c.slack, &c.sums[0], &c.sums[1], &c.sums[2])
		require.NoError(t, err)
		cases = append(cases, c)
	}
	return cases
}

// runOnInputs runs a script that may use the variables of inputs.dml.
func runOnInputs(t *testing.T, e *engine.Engine, source string, opts plans.Options) (string, stats.Summary) {
	t.Helper()
	plan, err := plans.Parse("case", oracleText(t, "inputs.dml")+source, opts)
	require.NoError(t, err)
	var out strings.Builder
	result, err := e.Run(t.Context(), plan, engine.RunOptions{Stdout: &out})
	require.NoError(t, err)
	return out.String(), result.Stats
}

func (c oracleCase) check(t *testing.T, e *engine.Engine, opts plans.Options) {
	t.Helper()
	out, _ := runOnInputs(t, e, c.script(), opts)
	c.checkOutput(t, out)
}

func (c oracleCase) script() string {
	last := strings.LastIndex(c.source, ";") + 1
	return c.source[:last] + "\nRESULT = as.matrix(" + c.source[last:] + `)
		print("result " + nrow(RESULT) + " " + ncol(RESULT) + " " + toString(RESULT, rows=-1, cols=-1, decimal=18))`
}

func (c oracleCase) checkOutput(t *testing.T, out string) {
	t.Helper()
	_, out, _ = strings.Cut(out, "result ")
	fields := strings.Fields(out)
	require.Equal(t, []string{strconv.Itoa(c.rows), strconv.Itoa(c.cols)}, fields[:2], "the shape")
	var sums [3]float64
	for i, field := range fields[2:] {
		v, special := map[string]float64{"NaN": -7.25, "Infinity": 11.5, "-Infinity": -13.5}[field]
		if !special {
			var err error
			v, err = strconv.ParseFloat(field, 64)
			require.NoError(t, err)
		}
		for j, salt := range [...]int64{3, 211, 587} {
			k := int64(i + 1)
			sums[j] += v * (float64((k*k*salt+k)%1009)/504.5 - 1)
		}
	}
	assert.InDeltaSlice(t, c.sums[:], sums[:], c.slack, "%s gives %.200s", c.source, out)
}

// checkOracle runs a group's cases on several ragged tiles, and unless the run is short, on single ones too.
func checkOracle(t *testing.T, group string, opts plans.Options) {
	t.Helper()
	budgets := []int64{64 << 10, 64 << 20}
	if testing.Short() {
		budgets = budgets[:1]
	}
	for _, budget := range budgets {
		for cases := range slices.Chunk(oracleCases(t, group), 24) {
			t.Run(fmt.Sprint("budget=", budget), func(t *testing.T) {
				t.Parallel()
				e := scriptEngine(t, budget)
				for _, c := range cases {
					t.Run(c.name, func(t *testing.T) { c.check(t, e, opts) })
				}
			})
		}
	}
}

func systemDSLibrary(t *testing.T) plans.Options {
	t.Helper()
	root := os.Getenv("SYSTEMDS_ROOT")
	if root == "" {
		t.Skip("SystemDS's scripts are absent: set SYSTEMDS_ROOT to a checkout")
	}
	return plans.Options{Lib: []string{filepath.Join(root, "scripts")}}
}

func TestOracleNatives(t *testing.T) {
	t.Parallel()
	checkOracle(t, "natives", plans.Options{})
}

func TestOracleOurLibrary(t *testing.T) {
	t.Parallel()
	checkOracle(t, "library", plans.Options{})
}

func TestOracleSystemDSLibrary(t *testing.T) {
	t.Parallel()
	checkOracle(t, "systemds", systemDSLibrary(t))
}

func TestEveryMatrixFunctionHasAnOracleCase(t *testing.T) {
	t.Parallel()
	plumbing := strings.Fields(`nrow ncol length as.scalar as.matrix as.double as.integer as.logical as.list remove eval readGraph
		print toString stop assert time read write mapRows`)
	ofFrames, err := scriptFiles.ReadFile("testdata/scripts/frames.dml")
	require.NoError(t, err)
	cases := oracleText(t, "natives.tsv") + string(ofFrames)
	for _, n := range ir.Natives() {
		if !slices.Contains(plumbing, n.Name) {
			assert.True(t, regexp.MustCompile(`\b`+regexp.QuoteMeta(n.Name)+`\(`).MatchString(cases), n.Name)
		}
	}
}

// Only a device that is not the host counts fall-backs.
func TestSolversNeverFallBackToTheHost(t *testing.T) {
	t.Parallel()
	for name, library := range map[string]func(*testing.T) plans.Options{
		"ours": func(*testing.T) plans.Options { return plans.Options{} }, "SystemDS's": systemDSLibrary,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, e := library(t), scriptEngine(t, 64<<10)
			for _, call := range []string{
				"lmCG(X=X, y=y, icpt=2, maxi=3)", "l2svm(X=X, Y=two, intercept=TRUE, maxIterations=2)", "multiLogReg(X=X, Y=three, maxi=2)",
				"kmeans(X=BLOBS, k=3, runs=1, seed=5)", "gnmf(X=U, rnk=2, maxi=2)",
			} {
				_, summary := runOnInputs(t, e, "print(sum("+call+"))", opts)
				assert.Positive(t, summary.Totals[stats.Kernel].Count, call)
				assert.Zero(t, summary.Totals[stats.HostFallback].Count, call)
			}
		})
	}
}
