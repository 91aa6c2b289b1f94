// Package conv holds the kernels that slide a window over images: convolutions, pooling and their gradients.
package conv

import (
	_ "embed"
	"errors"
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed slide.cu
var slideSource string

// Sweep is a window, a filter or pool of Rows x Cols cells, that slides over an image of Channels x Height x Width.
type Sweep struct {
	Channels, Height, Width int64
	Rows, Cols              int64
	StrideH, StrideW        int64
	PadH, PadW              int64
}

// OutHeight returns the number of the window's places down the image.
func (w Sweep) OutHeight() int64 { return (w.Height+2*w.PadH-w.Rows)/w.StrideH + 1 }

// OutWidth returns the number of the window's places across the image.
func (w Sweep) OutWidth() int64 { return (w.Width+2*w.PadW-w.Cols)/w.StrideW + 1 }

// Check reports a window that cannot slide over its image.
func (w Sweep) Check() error {
	const mostCells = 1 << 40
	switch {
	case min(w.Channels, w.Height, w.Width) < 1:
		return fmt.Errorf("an image of %d x %d x %d has no cells", w.Channels, w.Height, w.Width)
	case min(w.Rows, w.Cols) < 1:
		return fmt.Errorf("a window of %d x %d has no cells", w.Rows, w.Cols)
	case min(w.StrideH, w.StrideW) < 1:
		return fmt.Errorf("the stride is [%d, %d], but must be at least 1", w.StrideH, w.StrideW)
	case min(w.PadH, w.PadW) < 0:
		return fmt.Errorf("the padding is [%d, %d], but must not be negative", w.PadH, w.PadW)
	case max(w.Channels, w.Height, w.Width, w.StrideH, w.StrideW, w.PadH, w.PadW) > math.MaxInt32,
		float64(w.Channels)*float64(w.Height+2*w.PadH)*float64(w.Width+2*w.PadW) > mostCells:
		return errors.New("the image, its padding or the stride is too large")
	case w.Rows > w.Height+2*w.PadH || w.Cols > w.Width+2*w.PadW:
		return fmt.Errorf("a window of %d x %d does not fit an image of %d x %d with a padding of [%d, %d]",
			w.Rows, w.Cols, w.Height, w.Width, w.PadH, w.PadW)
	}
	return nil
}

// SlideOp is what a [Slide] computes. The numbers are shared with slide.cu.
type SlideOp uint8

// Each is given as Dst from A and B. Images are N x C x H x W, filters F x C x Rows x Cols, and
// outputs N x F x OutH x OutW, with C in place of F for a pool.
const (
	Convolve       SlideOp = iota // outputs from images and filters, which are not flipped
	ConvolveData                  // the gradient of the images, from that of the outputs and the filters
	ConvolveFilter                // the gradient of the filters, from the images and that of the outputs
	MaxPool                       // outputs from images; padding is ignored
	AvgPool                       // outputs from images; padding counts as 0
	AvgSpread                     // the gradient of AvgPool's images, from that of its outputs
	Locate                        // the place in its plane of each first maximum, from images and MaxPool's outputs
	Route                         // the gradient of MaxPool's images, from that of its outputs and Locate's
)

// String returns the name of the function that op is, or is a step of.
func (op SlideOp) String() string {
	return [...]string{
		"conv2d", "conv2d_backward_data", "conv2d_backward_filter", "max_pool", "avg_pool", "avg_pool_backward",
		"max_pool_backward", "max_pool_backward",
	}[op]
}

// Convolves reports an op that has filters.
func (op SlideOp) Convolves() bool { return op <= ConvolveFilter }

var (
	convolveCodes = [...]*kernel.Code{kernel.Load("convolve", slideSource), kernel.Load("convolve_data", slideSource), kernel.Load("convolve_filter", slideSource)}
	poolCode      = kernel.Load("pool", slideSource)
	unpoolCode    = kernel.Load("unpool", slideSource)
	copyBoxCode   = kernel.Load("copy_box", slideSource)
)

// Slide is a convolution or a pooling of packed operands, each of fewer than 2^31 cells. It may be a
// part of a larger one: then its padding may be negative, and OutH and OutW need not follow from its Sweep.
type Slide struct {
	Op SlideOp
	Sweep
	Images, Filters, OutH, OutW int64
	Dst, A, B                   memory.Buffer
	// Accumulate folds the result into what Dst holds.
	Accumulate bool
	// Area is the cells in the whole pool. Corner is the place of this part's first cell in a whole plane, which is FullWidth wide.
	Area, Corner, FullWidth int64
	// Workspace is for a convolution. The host needs a cell for each weight of a filter and place of the window.
	// A GPU with no Units that is given any asks its [Convolver].
	Workspace memory.Buffer
	// Units is the multiprocessors of a GPU that has matrix units for float64, or else 0.
	Units int
}

// Convolver is a [kernel.GPU] that has the vendor's library for convolutions.
type Convolver interface {
	// Convolve queues s by a repeatable algorithm that uses no device memory but s.Workspace. The sizes of s follow
	// from its Sweep. It returns an error wrapping [errors.ErrUnsupported] where there is no such algorithm, or no library.
	Convolve(s *Slide) error
}

// Name implements [kernel.Kernel].
func (s *Slide) Name() string { return s.Op.String() }

// Buffers implements [kernel.Replayable].
func (s *Slide) Buffers(visit func(b *memory.Buffer, writes bool)) {
	visit(&s.A, false)
	visit(&s.B, false)
	visit(&s.Dst, true)
	visit(&s.Workspace, true)
}

// Clone implements [kernel.Replayable].
func (s *Slide) Clone() kernel.Kernel { return new(*s) }

// OnGPU implements [kernel.Kernel].
func (s *Slide) OnGPU(g kernel.GPU) error {
	if s.multiplies() {
		return s.multiplyOnGPU(g)
	}
	regular := s.Workspace.Size > 0 && s.Check() == nil && s.OutH == s.OutHeight() && s.OutW == s.OutWidth()
	if vendor, ok := g.(Convolver); ok && regular {
		if err := vendor.Convolve(s); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	args := []kernel.Arg{kernel.Pointer(s.Dst), kernel.Pointer(s.A), kernel.Pointer(s.B), kernel.Int(int64(s.Op)), kernel.Bool(s.Accumulate)}
	for _, v := range []int64{
		s.Images, s.Filters, s.Channels, s.Height, s.Width, s.Rows, s.Cols, s.StrideH, s.StrideW, s.PadH, s.PadW, s.OutH, s.OutW, s.Corner, s.FullWidth,
	} {
		args = append(args, kernel.Int(v))
	}
	args = append(args, kernel.Double(float64(s.Area)))
	pixels, places := s.Images*s.Channels*s.Height*s.Width, s.Images*s.OutH*s.OutW
	switch s.Op {
	case Convolve:
		return g.Launch(convolveCodes[s.Op], kernel.GridFor(places*s.Filters), args...)
	case ConvolveData:
		return g.Launch(convolveCodes[s.Op], kernel.GridFor(pixels), args...)
	case ConvolveFilter:
		lanes := lanesFor(places)
		return g.Launch(convolveCodes[s.Op], kernel.GridFor(s.Filters*s.Channels*s.Rows*s.Cols*lanes), append(args, kernel.Int(lanes))...)
	case AvgSpread, Route:
		return g.Launch(unpoolCode, kernel.GridFor(pixels), args...)
	default:
		return g.Launch(poolCode, kernel.GridFor(places*s.Channels), args...)
	}
}

// lanesFor returns how many threads share a sum of so many terms.
func lanesFor(terms int64) int64 {
	switch {
	case terms <= 128:
		return 1
	case terms <= 2048:
		return 32
	}
	return kernel.BlockThreads
}

// Box is a range of a four-dimensional row-major array.
type Box struct {
	// Corner is the place of its first cell, Size its extent, and Steps the distances along the first three axes.
	Corner int64
	Size   [4]int64
	Steps  [3]int64
}

// Cells returns the number of cells in the box.
func (b Box) Cells() int64 { return b.Size[0] * b.Size[1] * b.Size[2] * b.Size[3] }

// Place returns the place in the array of the box's ith cell.
func (b Box) Place(i int64) int64 {
	line := i / b.Size[3]
	plane := line / b.Size[2]
	return b.Corner + plane/b.Size[1]*b.Steps[0] + plane%b.Size[1]*b.Steps[1] + line%b.Size[2]*b.Steps[2] + i%b.Size[3]
}

// CopyBox copies the cells First to End-1 of a box from a tile to their places in Packed, or back.
// The box's places count from the start of the tile.
type CopyBox struct {
	Box
	Packed, Tile memory.Buffer
	First, End   int64
	Unpack       bool
}

// Name implements [kernel.Kernel].
func (*CopyBox) Name() string { return "copy" }

// OnHost implements [kernel.Kernel].
func (c *CopyBox) OnHost(h kernel.Host) error {
	packed, tile := kernel.Cells(h, c.Packed), kernel.Cells(h, c.Tile)
	for i := c.First; i < c.End; {
		n := min(c.Size[3]-i%c.Size[3], c.End-i)
		src, dst := tile[c.Place(i):][:n], packed[i:][:n]
		if c.Unpack {
			src, dst = dst, src
		}
		i += int64(copy(dst, src))
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (c *CopyBox) OnGPU(g kernel.GPU) error {
	return g.Launch(copyBoxCode, kernel.GridFor(c.End-c.First), kernel.Pointer(c.Packed), kernel.Pointer(c.Tile), kernel.Bool(c.Unpack), kernel.Int(c.First), kernel.Int(c.End),
		kernel.Int(c.Corner), kernel.Int(c.Size[1]), kernel.Int(c.Size[2]), kernel.Int(c.Size[3]), kernel.Int(c.Steps[0]), kernel.Int(c.Steps[1]), kernel.Int(c.Steps[2]))
}
