package conv

import (
	"math"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

type float interface{ float32 | float64 }

func cellsOf[T float](h kernel.Host, b memory.Buffer) []T { return memory.View[T](h.Bytes(b)) }

// hostSlide is a [Slide] on cells of one type.
type hostSlide[T float] struct{ *Slide }

// OnHost implements [kernel.Kernel].
func (s *Slide) OnHost(h kernel.Host) error {
	if s.Arithmetic.Single() {
		return hostSlide[float32]{s}.run(h)
	}
	return hostSlide[float64]{s}.run(h)
}

func (s hostSlide[T]) run(h kernel.Host) error {
	if s.Op.Convolves() {
		for image := range s.Images {
			if err := s.convolveImage(h, image); err != nil {
				return err
			}
		}
		return nil
	}
	dst, a, b := cellsOf[T](h, s.Dst), cellsOf[T](h, s.A), cellsOf[T](h, s.B)
	pixels, places := s.Height*s.Width, s.OutH*s.OutW
	kernel.Split(h, s.Images*s.Channels, places*s.Rows*s.Cols, func(first, end int64) {
		for plane := first; plane < end; plane++ {
			var second []T
			if len(b) > 0 {
				second = b[plane*places:]
			}
			if s.Op == AvgSpread || s.Op == Route {
				s.unpool(dst[plane*pixels:][:pixels], a[plane*places:], second)
			} else {
				s.pool(dst[plane*places:], a[plane*pixels:], second)
			}
		}
	})
	return nil
}

// convolveImage does one image as a product with its patches: a row for each weight of a filter, a column for each place.
func (s hostSlide[T]) convolveImage(h kernel.Host, image int64) error {
	weights, places, pixels := s.Channels*s.Rows*s.Cols, s.OutH*s.OutW, s.Channels*s.Height*s.Width
	patches := kernel.View{Buffer: s.Workspace, Stride: places}
	single := s.Arithmetic.Single()
	outputs := func(b memory.Buffer) kernel.View {
		return kernel.View{Buffer: b.From(image * s.Filters * places * s.Arithmetic.RealSize()), Stride: places}
	}
	switch s.Op {
	case ConvolveData:
		if err := h.Gemm(&kernel.Gemm{M: weights, N: places, K: s.Filters, A: kernel.View{Buffer: s.B, Stride: weights}, TransA: true, B: outputs(s.A), C: patches, Single: single}); err != nil {
			return err
		}
		dst := cellsOf[T](h, s.Dst)[image*pixels:][:pixels]
		if !s.Accumulate {
			clear(dst)
		}
		s.eachPatchRow(h, dst, s.addPatchRow)
		return nil
	case ConvolveFilter:
		s.eachPatchRow(h, cellsOf[T](h, s.A)[image*pixels:], s.fillPatchRow)
		return h.Gemm(&kernel.Gemm{
			M: s.Filters, N: weights, K: places, A: outputs(s.B), B: patches, TransB: true, C: kernel.View{Buffer: s.Dst, Stride: weights},
			Accumulate: s.Accumulate || image > 0, Single: single,
		})
	default:
		s.eachPatchRow(h, cellsOf[T](h, s.A)[image*pixels:], s.fillPatchRow)
		return h.Gemm(&kernel.Gemm{
			M: s.Filters, N: places, K: weights, A: kernel.View{Buffer: s.B, Stride: weights}, B: patches, C: outputs(s.Dst), Accumulate: s.Accumulate, Single: single,
		})
	}
}

// eachPatchRow visits each row of the patches with its channel's plane, and the cell of that which its first column holds.
func (s hostSlide[T]) eachPatchRow(h kernel.Host, image []T, visit func(row, plane []T, top, left int64)) {
	patches, places := cellsOf[T](h, s.Workspace), s.OutH*s.OutW
	kernel.Split(h, s.Channels, s.Rows*s.Cols*places, func(first, end int64) {
		for channel := first; channel < end; channel++ {
			for r := range s.Rows {
				for c := range s.Cols {
					visit(patches[((channel*s.Rows+r)*s.Cols+c)*places:][:places], image[channel*s.Height*s.Width:], r-s.PadH, c-s.PadW)
				}
			}
		}
	})
}

// within returns the range of those i below count for which start + i*stride lies from 0 to size-1.
func within(start, stride, count, size int64) (first, end int64) {
	first = min(count, kernel.CeilDiv(max(0, -start), stride))
	return first, max(first, min(count, kernel.CeilDiv(max(0, size-start), stride)))
}

func (s hostSlide[T]) fillPatchRow(row, plane []T, top, left int64) {
	above, below := within(top, s.StrideH, s.OutH, s.Height)
	first, end := within(left, s.StrideW, s.OutW, s.Width)
	if below-above < s.OutH || end-first < s.OutW {
		clear(row)
	}
	for y := above; y < below && first < end; y++ {
		dst, src := row[y*s.OutW:][first:end], plane[(top+y*s.StrideH)*s.Width+left+first*s.StrideW:]
		if s.StrideW == 1 {
			copy(dst, src)
			continue
		}
		for x := range dst {
			dst[x] = src[int64(x)*s.StrideW]
		}
	}
}

func (s hostSlide[T]) addPatchRow(row, plane []T, top, left int64) {
	above, below := within(top, s.StrideH, s.OutH, s.Height)
	first, end := within(left, s.StrideW, s.OutW, s.Width)
	for y, stride := above, int(s.StrideW); y < below && first < end; y++ {
		dst := plane[(top+y*s.StrideH)*s.Width+left+first*s.StrideW:]
		for x, v := range row[y*s.OutW:][first:end] {
			dst[x*stride] += v
		}
	}
}

// patch is the cells of a plane that a window covers.
type patch struct{ top, bottom, left, right int64 }

func (s *Slide) patchAt(y, x int64) patch {
	top, left := y*s.StrideH-s.PadH, x*s.StrideW-s.PadW
	return patch{max(top, 0), min(top+s.Rows, s.Height), max(left, 0), min(left+s.Cols, s.Width)}
}

func (s hostSlide[T]) pool(dst, plane, maxima []T) {
	for y := range s.OutH {
		for x := range s.OutW {
			at, p := y*s.OutW+x, s.patchAt(y, x)
			var value float64
			switch s.Op {
			case MaxPool:
				if value = s.largest(plane, p); s.Accumulate {
					value = cell.Larger(float64(dst[at]), value)
				}
			case Locate:
				if value = s.locate(plane, p, maxima[at]); s.Accumulate {
					value = min(float64(dst[at]), value)
				}
			default:
				if value = s.total(plane, p) / float64(s.Area); s.Accumulate {
					value += float64(dst[at])
				}
			}
			dst[at] = T(value)
		}
	}
}

func (s hostSlide[T]) largest(plane []T, p patch) float64 {
	value := T(math.Inf(-1))
	for y := p.top; y < p.bottom; y++ {
		for x := p.left; x < p.right; x++ {
			value = max(value, plane[y*s.Width+x])
		}
	}
	return float64(value)
}

func (s hostSlide[T]) total(plane []T, p patch) (sum float64) {
	for y := p.top; y < p.bottom; y++ {
		for x := p.left; x < p.right; x++ {
			sum += float64(plane[y*s.Width+x])
		}
	}
	return sum
}

func (s hostSlide[T]) locate(plane []T, p patch, wanted T) float64 {
	for y := p.top; y < p.bottom; y++ {
		for x := p.left; x < p.right; x++ {
			if v := plane[y*s.Width+x]; v == wanted || math.IsNaN(float64(v)) {
				return float64(s.Corner + y*s.FullWidth + x)
			}
		}
	}
	return math.Inf(1)
}

func (s hostSlide[T]) unpool(plane, out, places []T) {
	if !s.Accumulate {
		clear(plane)
	}
	for down := range s.OutH {
		for across := range s.OutW {
			at, p := down*s.OutW+across, s.patchAt(down, across)
			for y := p.top; y < p.bottom; y++ {
				for x := p.left; x < p.right; x++ {
					if s.Op == AvgSpread {
						plane[y*s.Width+x] += out[at] / T(s.Area)
					} else if places[at] == T(s.Corner+y*s.FullWidth+x) {
						plane[y*s.Width+x] += out[at]
					}
				}
			}
		}
	}
}
