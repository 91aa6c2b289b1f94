package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
)

type layer struct {
	images, filters int64
	conv.Sweep
}

// layerOf takes N, F, C, H, W, the window's size, the strides and the paddings.
func layerOf(v ...int64) layer {
	return layer{v[0], v[1], conv.Sweep{
		Channels: v[2], Height: v[3], Width: v[4], Rows: v[5], Cols: v[6], StrideH: v[7], StrideW: v[8], PadH: v[9], PadW: v[10],
	}}
}

func (l layer) places() int64 { return l.OutHeight() * l.OutWidth() }

// eachOverlap visits every cell of a plane under the window, with the window's place and its own cell.
func (l layer) eachOverlap(visit func(place, weight, pixel int64)) {
	for place := range l.places() {
		for weight := range l.Rows * l.Cols {
			y, x := place/l.OutWidth()*l.StrideH-l.PadH+weight/l.Cols, place%l.OutWidth()*l.StrideW-l.PadW+weight%l.Cols
			if y >= 0 && y < l.Height && x >= 0 && x < l.Width {
				visit(place, weight, y*l.Width+x)
			}
		}
	}
}

func zerosLike(s sheet) sheet { return sheet{s.rows, s.cols, make([]float64, len(s.cells))} }

// roundingOf returns the tolerance for a sum of up to 10,000 normal terms.
func roundingOf(g *flow.Graph) float64 {
	if g.Runner().Single {
		return 2e-4
	}
	return 1e-11
}

func checkConvolution(t *testing.T, g *flow.Graph, l layer) {
	t.Helper()
	pixels, weights, places := l.Height*l.Width, l.Rows*l.Cols, l.places()
	x, filter, dout := normalSheet(l.images, l.Channels*pixels, 1), normalSheet(l.filters, l.Channels*weights, 2), normalSheet(l.images, l.filters*places, 3)
	out, dx, dfilter := zerosLike(dout), zerosLike(x), zerosLike(filter)
	l.eachOverlap(func(place, weight, pixel int64) {
		for plane := range l.images * l.filters {
			for c := range l.Channels {
				o, i, w := plane*places+place, (plane/l.filters*l.Channels+c)*pixels+pixel, (plane%l.filters*l.Channels+c)*weights+weight
				out.cells[o] += x.cells[i] * filter.cells[w]
				dx.cells[i] += dout.cells[o] * filter.cells[w]
				dfilter.cells[w] += dout.cells[o] * x.cells[i]
			}
		}
	})
	xs, filters, douts := x.into(t, g), filter.into(t, g), dout.into(t, g)
	requireSheet(t, out, sheetOf(t, g, composite.Conv2D(g, xs, filters, l.Sweep)), roundingOf(g), fmt.Sprint("forward ", l))
	requireSheet(t, dx, sheetOf(t, g, composite.Conv2DBackwardData(g, filters, douts, l.Sweep)), roundingOf(g), fmt.Sprint("data ", l))
	requireSheet(t, dfilter, sheetOf(t, g, composite.Conv2DBackwardFilter(g, xs, douts, l.Sweep)), roundingOf(g), fmt.Sprint("filter ", l))
}

func checkPooling(t *testing.T, g *flow.Graph, l layer) {
	t.Helper()
	pixels, places, area := l.Height*l.Width, l.places(), float64(l.Rows*l.Cols)
	x, dout := normalSheet(l.images, l.Channels*pixels, 4), normalSheet(l.images, l.Channels*places, 5)
	for i, v := range x.cells {
		x.cells[i] = math.Floor(v) - 2 // ties, and maxima below the padding's 0
	}
	largest := newSheet(dout.rows, dout.cols, func(_, _ int64) float64 { return math.Inf(-1) })
	mean, dmax, dmean, first := zerosLike(dout), zerosLike(x), zerosLike(x), make([]int64, len(dout.cells))
	l.eachOverlap(func(place, _, pixel int64) {
		for plane := range l.images * l.Channels {
			o, i := plane*places+place, plane*pixels+pixel
			if x.cells[i] > largest.cells[o] {
				largest.cells[o], first[o] = x.cells[i], i
			}
			mean.cells[o] += x.cells[i] / area
			dmean.cells[i] += dout.cells[o] / area
		}
	})
	for o, i := range first {
		if !math.IsInf(largest.cells[o], -1) {
			dmax.cells[i] += dout.cells[o]
		}
	}
	xs, douts := x.into(t, g), dout.into(t, g)
	requireSheet(t, largest, sheetOf(t, g, composite.MaxPool(g, xs, l.Sweep)), 0, fmt.Sprint("max ", l))
	requireSheet(t, mean, sheetOf(t, g, composite.AvgPool(g, xs, l.Sweep)), roundingOf(g), fmt.Sprint("mean ", l))
	requireSheet(t, dmax, sheetOf(t, g, composite.MaxPoolBackward(g, xs, douts, l.Sweep)), roundingOf(g), fmt.Sprint("max backward ", l))
	requireSheet(t, dmean, sheetOf(t, g, composite.AvgPoolBackward(g, douts, l.Sweep)), roundingOf(g), fmt.Sprint("mean backward ", l))
}

func TestWindowsAgreeWithPlainLoops(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for _, l := range []layer{
			layerOf(37, 3, 2, 9, 8, 3, 2, 1, 2, 1, 0),    // a batch of many tiles
			layerOf(2, 2, 2, 75, 70, 3, 4, 2, 1, 2, 1),   // a plane larger than half the budget
			layerOf(2, 30, 50, 4, 4, 3, 3, 1, 1, 0, 0),   // filters larger than the budget
			layerOf(1, 1, 1, 95, 97, 94, 95, 1, 2, 0, 1), // one window larger than the budget
			layerOf(0, 2, 1, 3, 3, 2, 2, 1, 1, 0, 0),
		} {
			checkConvolution(t, g, l)
			checkPooling(t, g, l)
		}
	}, setup{single: true}, setup{single: true, budget: 64 << 10})
}

// A budget far below what an engine takes cuts every loop of these small layers.
func TestWindowsMayBeCutAnywhere(t *testing.T) {
	t.Parallel()
	dev, r, rounds := devicetest.Open(t), rand.New(rand.NewPCG(1, 2)), 40
	if slowRun() {
		rounds = 8
	}
	for round := range rounds {
		upTo := func(n int64) int64 { return 1 + r.Int64N(n) }
		l := layerOf(upTo(2), upTo(3), upTo(3), upTo(24), upTo(24), upTo(14), upTo(14), upTo(4), upTo(4), upTo(5)-1, upTo(5)-1)
		if l.Check() == nil {
			g := newGraph(t, dev, setup{budget: 4 << 10, tile: 256, single: round%4 == 3})
			checkConvolution(t, g, l)
			checkPooling(t, g, l)
		}
	}
}

// These are large enough for a GPU to ask the vendor's library.
func TestLargeConvolutionsAreRightAndRepeatable(t *testing.T) {
	if t.Parallel(); slowRun() {
		t.Skip("too large for a short run")
	}
	for _, s := range []setup{{}, {budget: 4 << 20}, {single: true}} {
		g := newGraph(t, devicetest.Open(t), s)
		for _, l := range []layer{layerOf(21, 16, 8, 14, 15, 5, 3, 1, 1, 2, 1), layerOf(9, 12, 6, 41, 36, 3, 4, 2, 3, 1, 0)} {
			checkConvolution(t, g, l)
			x, dout := normalSheet(l.images, l.Channels*l.Height*l.Width, 1).into(t, g), normalSheet(l.images, l.filters*l.places(), 2).into(t, g)
			again := func() sheet {
				return sheetOf(t, g, composite.Conv2DBackwardData(g, composite.Conv2DBackwardFilter(g, x, dout, l.Sweep), dout, l.Sweep))
			}
			requireSheet(t, again(), again(), 0, "a second run")
		}
	}
}

func TestBiasGoesByChannel(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for _, c := range [][3]int64{{130, 3, 7}, {3, 5, 431}, {4, 1, 6}, {4, 6, 1}} {
			x, bias := normalSheet(c[0], c[1]*c[2], 1), normalSheet(c[1], 1, 2)
			requireSheet(t, newSheet(x.rows, x.cols, func(i, j int64) float64 { return x.at(i, j) + bias.cells[j/c[2]] }),
				sheetOf(t, g, composite.ByChannel(g, cell.Add, x.into(t, g), bias.into(t, g))), 0, fmt.Sprint("add ", c))
			requireSheet(t, newSheet(x.rows, x.cols, func(i, j int64) float64 { return x.at(i, j) * bias.cells[j/c[2]] }),
				sheetOf(t, g, composite.ByChannel(g, cell.Mul, x.into(t, g), bias.into(t, g))), 0, fmt.Sprint("multiply ", c))
		}
	})
}

func TestBadWindowsAreRefused(t *testing.T) {
	for message, l := range map[string]layer{
		"image of 0 x 3 x 3": layerOf(1, 1, 0, 3, 3, 1, 1, 1, 1, 0, 0), "window of 1 x 0": layerOf(1, 1, 1, 3, 3, 1, 0, 1, 1, 0, 0),
		"stride is [0, 1]": layerOf(1, 1, 1, 3, 3, 1, 1, 0, 1, 0, 0), "padding is [0, -1]": layerOf(1, 1, 1, 3, 3, 1, 1, 1, 1, 0, -1),
		"too large": layerOf(1, 1, 1, 3, 3, 1, 1, 1, 1, 1<<62, 0), "does not fit": layerOf(1, 1, 1, 3, 3, 6, 1, 1, 1, 1, 0),
	} {
		require.ErrorContains(t, l.Check(), message)
	}
}
