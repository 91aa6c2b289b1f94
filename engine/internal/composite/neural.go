package composite

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
)

// A row of these matrices is an image or a filter, by channel, then line, then column. The window has been checked.

// Conv2D slides each filter, unflipped, over each image.
func Conv2D(g *flow.Graph, x, filter *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.Convolve, w, x, filter)
}

// Conv2DBackwardData returns the gradient of [Conv2D]'s images, given that of its result.
func Conv2DBackwardData(g *flow.Graph, filter, dout *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.ConvolveData, w, dout, filter)
}

// Conv2DBackwardFilter returns the gradient of [Conv2D]'s filters, given that of its result.
func Conv2DBackwardFilter(g *flow.Graph, x, dout *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.ConvolveFilter, w, x, dout)
}

// MaxPool returns the largest cell under the window, at each place and in each channel. Padding is ignored.
func MaxPool(g *flow.Graph, x *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.MaxPool, w, x)
}

// AvgPool is [MaxPool] for the mean, in which padding counts as 0.
func AvgPool(g *flow.Graph, x *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.AvgPool, w, x)
}

// MaxPoolBackward returns the gradient of [MaxPool]'s images. Each window credits its first maximum.
func MaxPoolBackward(g *flow.Graph, x, dout *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.Route, w, dout, slide(g, conv.Locate, w, x, MaxPool(g, x, w)))
}

// AvgPoolBackward returns the gradient of [AvgPool]'s images.
func AvgPoolBackward(g *flow.Graph, dout *flow.Node, w conv.Sweep) *flow.Node {
	return slide(g, conv.AvgSpread, w, dout)
}

func slide(g *flow.Graph, what conv.SlideOp, w conv.Sweep, args ...*flow.Node) *flow.Node {
	o := dense.Slide{Op: what, Window: w}
	if slices.ContainsFunc(args, func(arg *flow.Node) bool { return arg.Rows() == 0 }) { // sums of no terms
		t := g.TraitsOf(o, args)
		return g.Fill(t.Rows, t.Cols, g.Const(0))
	}
	o.Exact = g.Runner().Single && losesWholes(o, args[0], args[len(args)-1])
	return g.Apply(o, args...)
}

// losesWholes reports whole numbers that float32 would not get exactly. The steps of [MaxPoolBackward] must all be able to number a plane's cells.
func losesWholes(o dense.Slide, a, b *flow.Node) bool {
	result := flow.Wholes(o.Wholes([2]tile.Shape{a.Shape(), b.Shape()}, float64(a.Wholes()), float64(b.Wholes())))
	switch o.Op {
	case conv.MaxPool, conv.Locate, conv.Route:
		return result.Wide() || a.Wholes().Wide() || flow.Wholes(o.Window.Height*o.Window.Width).Wide()
	default:
		return result.Wide() || result > 0 && max(a.Wholes(), b.Wholes()).WideFactor()
	}
}

// ByChannel applies f to each channel of the images and a cell of the column bias.
func ByChannel(g *flow.Graph, f *cell.Func, x, bias *flow.Node) *flow.Node {
	if x.Cells() == 0 {
		return g.Keep(x)
	}
	planes := g.Map(cell.Mul, bias, g.Fill(bias.Rows(), x.Cols()/bias.Rows(), g.Const(1)))
	return g.Map(f, x, g.Reshape(planes, 1, x.Cols()))
}
