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

// codes is the entry points of slide.cu for one type of cell.
type codes struct {
	convolve                        [3]*kernel.Code
	pool, unpool, copyBox, addParts *kernel.Code
}

var doubleCodes, singleCodes = loadCodes(false), loadCodes(true)

func load(entry string, single bool) *kernel.Code {
	return kernel.Load(entry, "typedef "+kernel.TypeName(single)+" Real;\n", slideSource)
}

func loadCodes(single bool) *codes {
	return &codes{
		convolve: [...]*kernel.Code{load("convolve", single), load("convolve_data", single), load("convolve_filter", single)},
		pool:     load("pool", single), unpool: load("unpool", single),
		copyBox: load("copy_box", single), addParts: load("add_parts", single),
	}
}

func codesOf(single bool) *codes {
	if single {
		return singleCodes
	}
	return doubleCodes
}

// poolPlanes is PLANES in slide.cu.
const poolPlanes = 4

// Slide is a convolution or a pooling of packed operands, each of fewer than 2^31 cells. It may be a
// part of a larger one: then its padding may be negative, and OutH and OutW need not follow from its Sweep.
type Slide struct {
	Op SlideOp
	Sweep
	Images, Filters, OutH, OutW int64
	Dst, A, B                   memory.Buffer
	// Arithmetic also says whether all cells are float32, of which a plane that Locate numbers then has at most 2^24.
	Arithmetic kernel.Arithmetic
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
		s.Images, s.Filters, s.Channels, s.Height, s.Width, s.Rows, s.Cols, s.StrideH, s.StrideW, s.PadH, s.PadW, s.OutH, s.OutW, s.Corner, s.FullWidth, s.Area,
	} {
		args = append(args, kernel.Int(v))
	}
	code, groups := codesOf(s.Arithmetic.Single()), kernel.CeilDiv(s.Images*s.Channels, poolPlanes)
	pixels, places := s.Images*s.Channels*s.Height*s.Width, s.Images*s.OutH*s.OutW
	switch s.Op {
	case Convolve:
		return g.Launch(code.convolve[s.Op], kernel.GridFor(places*s.Filters), args...)
	case ConvolveData:
		return g.Launch(code.convolve[s.Op], kernel.GridFor(pixels), args...)
	case ConvolveFilter:
		lanes := lanesFor(places)
		return g.Launch(code.convolve[s.Op], kernel.GridFor(s.Filters*s.Channels*s.Rows*s.Cols*lanes), append(args, kernel.Int(lanes))...)
	case AvgSpread, Route:
		return g.Launch(code.unpool, kernel.GridFor(groups*s.Height*s.Width), args...)
	default:
		return g.Launch(code.pool, kernel.GridFor(groups*s.OutH*s.OutW), args...)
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
