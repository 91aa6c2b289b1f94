package flow_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

const (
	smallBudget = 1 << 20
	tallRows    = 8192
	tallCols    = 64
	tallBytes   = tallRows * tallCols * kernel.CellSize
)

// moved returns the bytes that work sends each way.
func moved(g *flow.Graph, work func()) (up, down int64) {
	up, down = total(g, stats.Upload).Bytes, total(g, stats.Download).Bytes
	work()
	return total(g, stats.Upload).Bytes - up, total(g, stats.Download).Bytes - down
}

func TestRowAlignedOperatorsReadTheirOperandOnce(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{budget: smallBudget, policy: eviction.LRU(), unpacked: true})
	x := store(t, g, func() *flow.Node { return g.Fill(tallRows, tallCols, g.Const(2)) })
	v := store(t, g, func() *flow.Node { return g.Fill(tallCols, 4, g.Const(1)) })
	store(t, g, func() *flow.Node { return g.Reduce(kernel.Max, op.All, x) }) // leaves no tile dirty
	var result *flow.Node
	up, down := moved(g, func() {
		result = store(t, g, func() *flow.Node {
			scores := g.Map(cell.Sqrt, g.Map(cell.Mul, g.MatMul(x, v), g.Const(2)))
			shares := g.Map(cell.Div, scores, g.Reduce(kernel.Sum, op.EachRow, scores))
			return g.Map(cell.Add, g.MatMul(g.Transpose(x), shares), g.Reduce(kernel.Sum, op.All, x))
		})
	})
	require.Less(t, up, int64(tallBytes*21/20))
	require.Less(t, down, int64(tallBytes/20), "neither t(x) nor a temporary is stored")
	require.Equal(t, tallRows*2/4.0+tallRows*tallCols*2, cellsOf(t, g, result)[5])
}

func TestRewritingAMatrixMovesOnlyWhatDoesNotFit(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{budget: smallBudget, unpacked: true})
	x := store(t, g, func() *flow.Node { return g.Fill(tallRows, tallCols, g.Const(0)) })
	for i := range 4 {
		up, down := moved(g, func() {
			x = store(t, g, func() *flow.Node {
				defer g.Drop(x)
				return g.Map(cell.Add, x, g.Const(1))
			})
		})
		if i > 0 {
			require.LessOrEqual(t, max(up, down), int64(tallBytes-smallBudget*3/4))
		}
	}
	require.Equal(t, []float64{4 * tallRows * tallCols}, cellsOf(t, g, g.Reduce(kernel.Sum, op.All, x)))
}

// gapMeter notes the most kernels that were queued with no upload among them.
type gapMeter struct {
	device.Device
	gap, longest int
}

func (m *gapMeter) Upload(dst device.Buffer, src []byte, timer device.Timer) (device.Ticket, error) {
	m.gap = 0
	return m.Device.Upload(dst, src, timer)
}

func (m *gapMeter) Launch(k device.Kernel, timer device.Timer) error {
	m.gap++
	m.longest = max(m.longest, m.gap)
	return m.Device.Launch(k, timer)
}

func TestUploadsAreSpreadOverAScan(t *testing.T) {
	meter := &gapMeter{Device: devicetest.Open(t)}
	g := newGraph(t, meter, setup{budget: tallBytes * 3 / 4, tile: tallBytes / 128})
	x := store(t, g, func() *flow.Node { return composite.Uniform(g, tallRows, tallCols, 0, 1, 1) })
	for i := range 4 {
		meter.longest = 0
		store(t, g, func() *flow.Node { return g.Reduce(kernel.Sum, op.All, g.Map(cell.Add, x, g.Const(float64(i)))) })
	}
	require.LessOrEqual(t, meter.longest, 8, "one tile in four streams")
}

func TestAssigningACellCopiesNoMatrix(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{})
	x := store(t, g, func() *flow.Node { return g.Fill(tallRows, tallCols, g.Const(0)) })
	before := total(g, stats.Kernel).Bytes
	x = store(t, g, func() *flow.Node {
		defer g.Drop(x)
		return g.Assign(x, 5, 6, g.Const(7))
	})
	require.Less(t, total(g, stats.Kernel).Bytes-before, int64(100))
	require.Equal(t, 7.0, cellsOf(t, g, x)[5*tallCols+6])
}

func TestAMatrixThatALoopDoesNotReadLeavesFirst(t *testing.T) {
	g := newGraph(t, devicetest.Open(t), setup{budget: smallBudget})
	idle := store(t, g, func() *flow.Node { return composite.Uniform(g, 1536, tallCols, 0, 1, 1) })
	busy := store(t, g, func() *flow.Node { return composite.Uniform(g, 1536, tallCols, 0, 1, 2) })
	g.Defer(idle, +1)
	scan := func() { store(t, g, func() *flow.Node { return g.Reduce(kernel.Sum, op.All, busy) }) }
	scan()
	up, _ := moved(g, scan)
	require.Zero(t, up)
}
