package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/flow"
)

// sheet is a matrix on the host, for plain references.
type sheet struct {
	rows, cols int64
	cells      []float64
}

func newSheet(rows, cols int64, at func(i, j int64) float64) sheet {
	s := sheet{rows, cols, make([]float64, rows*cols)}
	for i := range rows * cols {
		s.cells[i] = at(i/cols, i%cols)
	}
	return s
}

func normalSheet(rows, cols int64, seed uint64) sheet {
	r := rand.New(rand.NewPCG(seed, 1))
	return newSheet(rows, cols, func(_, _ int64) float64 { return r.NormFloat64() })
}

func (s sheet) at(i, j int64) float64 { return s.cells[i*s.cols+j] }

func (s sheet) turned() sheet {
	return newSheet(s.cols, s.rows, func(i, j int64) float64 { return s.at(j, i) })
}

func (s sheet) into(t *testing.T, g *flow.Graph) *flow.Node {
	t.Helper()
	n, err := g.FromCells(s.rows, s.cols, s.cells)
	require.NoError(t, err)
	return n
}

func sheetOf(t *testing.T, g *flow.Graph, n *flow.Node) sheet {
	t.Helper()
	return sheet{n.Rows(), n.Cols(), cellsOf(t, g, n)}
}

// requireSheet compares with a tolerance that is relative above 1. With none, the signs of zeros count too.
func requireSheet(t *testing.T, want, got sheet, tolerance float64, what string) {
	t.Helper()
	require.Equal(t, [2]int64{want.rows, want.cols}, [2]int64{got.rows, got.cols}, what)
	for i, w := range want.cells {
		v := got.cells[i]
		same := math.Float64bits(v) == math.Float64bits(w) || math.IsNaN(v) && math.IsNaN(w)
		if near := !math.IsInf(w, 0) && math.Abs(v-w) < tolerance*max(1, math.Abs(w)); !same && !near {
			require.Failf(t, what, "cell %d of %d x %d is %v, not %v", i, want.rows, want.cols, v, w)
		}
	}
}

// slowRun reports a run in which cases should be small.
func slowRun() bool { return testing.Short() || emulated() }

func emulated() bool { return os.Getenv("SPILLWAY_TEST_DEVICE") == "emulated" }

// underBudgets runs a test with room for all, under the least budget, and there with the largest tiles.
func underBudgets(t *testing.T, test func(t *testing.T, g *flow.Graph), more ...setup) {
	t.Helper()
	for _, s := range append([]setup{{}, {budget: 64 << 10}, {budget: 64 << 10, tile: 8 << 10}}, more...) {
		t.Run(fmt.Sprintf("budget %d tile %d", s.budget, s.tile), func(t *testing.T) {
			t.Parallel()
			test(t, newGraph(t, devicetest.Open(t), s))
		})
	}
}
