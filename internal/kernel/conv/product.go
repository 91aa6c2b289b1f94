package conv

import (
	_ "embed"
	"fmt"
	"math/bits"
	"sync"

	"github.com/spillway-engine/spillway/internal/kernel"
)

//go:embed product.cu
var productSource string

//go:embed warps.cu
var warpsSource string

// walk is the terms or the columns of a convolution as a product. They count planes of height x width cells.
// Each moves through the right factor by steps, and through the left factor or the result by ownStep for a plane.
type walk struct {
	planes, height, width        int64
	stepY, stepX, firstY, firstX int64
	planeStep, ownStep           int64
}

func (w walk) count() int64 { return w.planes * w.height * w.width }

// product is a convolution as rows x terms times terms x cols. The right factor has planes of height x width cells.
type product struct {
	rows, leftStep, resultStep int64
	terms, cols                walk
	height, width              int64
}

func (s *Slide) product() product {
	window, pixels, places := s.Rows*s.Cols, s.Height*s.Width, s.OutH*s.OutW
	weights := walk{s.Channels, s.Rows, s.Cols, 1, 1, 0, 0, pixels, window}
	outputs := walk{s.Images, s.OutH, s.OutW, s.StrideH, s.StrideW, -s.PadH, -s.PadW, s.Channels * pixels, s.Filters * places}
	switch s.Op {
	case Convolve:
		return product{s.Filters, weights.count(), places, weights, outputs, s.Height, s.Width}
	case ConvolveFilter:
		return product{s.Filters, places, weights.count(), outputs, weights, s.Height, s.Width}
	default:
		weights = walk{s.Filters, s.Rows, s.Cols, -1, -1, 0, 0, places, s.Channels * window}
		images := walk{s.Images, s.Height, s.Width, 1, 1, s.PadH, s.PadW, s.Filters * places, s.Channels * pixels}
		return product{s.Channels, window, pixels, weights, images, s.OutH, s.OutW}
	}
}

// multiplies reports a convolution for the matrix units, whose kernel counts in 32 bits.
func (s *Slide) multiplies() bool {
	const most = 1 << 29
	return s.Units > 0 && s.Op.Convolves() && max(s.OutH*s.StrideH+s.Height+s.Rows, s.OutW*s.StrideW+s.Width+s.Cols, s.PadH, -s.PadH, s.PadW, -s.PadW) < most
}

// tiling is the part of a product that a block takes: tm x 16 rows and wn x 32 columns. See warps.cu.
type tiling struct {
	tm, wn     int64
	spread     bool
	arithmetic kernel.Arithmetic
	// stretch, unless it is 0, is how many terms a warp sums at a time.
	stretch int64
}

// A warp that has more than longSum terms of float32 sums them in stretches.
const longSum, stretchTerms = 1024, 256

func (s *Slide) tiling(p product) tiling {
	t := tiling{tm: min(kernel.CeilDiv(p.rows, 16), 2), wn: 2, spread: s.Op == ConvolveData && s.StrideH*s.StrideW > 1, arithmetic: s.Arithmetic}
	switch terms := p.terms.count(); {
	case s.Op == ConvolveFilter:
		t.wn = 1
	case terms < 128:
		t.wn = 8
	case terms >= 512 && s.Arithmetic.Single():
		// Sums of float32 leave registers for twice the rows, unless they are summed in stretches.
		if t.wn = 1; kernel.CeilDiv(p.rows, 32)%2 == 0 && terms <= 8*longSum {
			t.tm = 4
		}
	}
	return t
}

func (t tiling) blocks(p product) int64 {
	return kernel.CeilDiv(p.rows, 16*t.tm) * kernel.CeilDiv(p.cols.count(), 32*t.wn)
}

var productCodes sync.Map // by tiling

func (t tiling) code() *kernel.Code {
	code, ok := productCodes.Load(t)
	if !ok {
		head := fmt.Sprintf("enum { TM = %d, WN = %d, SPREAD = %t, STRETCH = %d };\n", t.tm, t.wn, t.spread, t.stretch)
		code, _ = productCodes.LoadOrStore(t, kernel.Generated("convolution", head+t.arithmetic.Source()+warpsSource+productSource))
	}
	return code.(*kernel.Code)
}

// parts returns among how many blocks the terms of a tile are shared, with so many bytes for their sums.
func (s *Slide) parts(p product, room int64) int64 {
	const leastTerms, blocksPerUnit = 512, 2
	wanted := min(blocksPerUnit*int64(s.Units)/s.tiling(p).blocks(p), p.terms.count()/leastTerms)
	return max(1, min(wanted, room/(p.rows*p.cols.count()*s.Arithmetic.RealSize())))
}

// UnitsWorkspace returns the bytes of workspace, within a limit, that the matrix units can use. It reports false if they will not run s.
func (s *Slide) UnitsWorkspace(limit int64) (int64, bool) {
	if !s.multiplies() {
		return 0, false
	}
	p := s.product()
	if parts := s.parts(p, limit); parts > 1 {
		return parts * p.rows * p.cols.count() * s.Arithmetic.RealSize(), true
	}
	return 0, true
}

// Work returns the multiply-adds of a convolution.
func (s *Slide) Work() int64 {
	if !s.Op.Convolves() {
		return 0
	}
	p := s.product()
	return p.rows * p.terms.count() * p.cols.count()
}

func (s *Slide) multiplyOnGPU(g kernel.GPU) error {
	p, left, right, dst := s.product(), s.B, s.A, s.Dst
	t, parts, terms, cells := s.tiling(p), s.parts(p, s.Workspace.Size), p.terms.count(), p.rows*p.cols.count()
	if parts > 1 {
		dst = s.Workspace
	}
	if s.Arithmetic.Single() && terms/parts/(8/t.wn) > longSum {
		t.stretch = stretchTerms
	}
	args := append(make([]kernel.Arg, 0, 48), kernel.Ints(p.rows, p.cols.count(), terms, kernel.CeilDiv(terms, 8*parts)*8)...)
	args = append(args, kernel.Pointer(left), kernel.Pointer(right), kernel.Pointer(dst), kernel.Int(p.leftStep), kernel.Int(p.resultStep),
		kernel.Bool(s.Accumulate && parts == 1), kernel.Int(p.height), kernel.Int(p.width))
	for _, w := range [...]walk{p.terms, p.cols} {
		args = append(appendDivisors(args, w.height*w.width, w.width), kernel.Ints(w.stepY, w.stepX, w.firstY, w.firstX, w.planeStep, w.ownStep)...)
	}
	shape := kernel.Shape{GridX: int(t.blocks(p)), GridY: int(parts), Block: kernel.BlockThreads}
	if err := g.Launch(t.code(), shape, appendDivisors(args, s.StrideH, s.StrideW)...); err != nil || parts == 1 {
		return err
	}
	return kernel.LaunchEach(g, codesOf(s.Arithmetic.Single()).addParts, cells, kernel.Pointers(s.Dst, dst), kernel.Ints(parts, cells), []kernel.Arg{kernel.Bool(s.Accumulate)})
}

// appendDivisors appends, for each number, what divides by it with a multiplication and a shift. That is exact below 2^31.
func appendDivisors(args []kernel.Arg, numbers ...int64) []kernel.Arg {
	for _, n := range numbers {
		shift := 31 + bits.Len64(uint64(n-1))
		args = append(args, kernel.Int(n), kernel.Int(kernel.CeilDiv(1<<shift, n)), kernel.Int(int64(shift)))
	}
	return args
}
