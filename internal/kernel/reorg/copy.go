// Package reorg holds the kernels that copy, transpose, mirror and gather the cells of dense matrices.
package reorg

import (
	_ "embed"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

//go:embed copy.cu
var copySource string

var (
	copyCode      = kernel.Load("copy", copySource)
	copiesCode    = kernel.Load("copies", copySource)
	transposeCode = kernel.Load("transpose", copySource)
	mirrorCode    = kernel.Load("mirror", copySource)
)

// Copy copies Rows x Cols cells of Src to Dst, which receives them transposed if asked.
// The two must not overlap, and neither size is zero.
type Copy struct {
	Dst, Src   kernel.View
	Rows, Cols int64
	Transpose  bool
	// DstSingle and SrcSingle say that those cells are float32.
	DstSingle, SrcSingle bool
}

// Name implements [kernel.Kernel].
func (c *Copy) Name() string {
	if c.Transpose {
		return "transpose"
	}
	return "copy"
}

// Buffers implements [kernel.Replayable].
func (c *Copy) Buffers(visit func(b *memory.Buffer, writes bool)) {
	visit(&c.Src.Buffer, false)
	visit(&c.Dst.Buffer, true)
}

// Clone implements [kernel.Replayable].
func (c *Copy) Clone() kernel.Kernel { return new(*c) }

// square is the side of the squares in which a matrix is transposed.
const square = 32

// OnHost implements [kernel.Kernel].
func (c *Copy) OnHost(h kernel.Host) error {
	switch {
	case c.DstSingle && c.SrcSingle:
		copyCells(h, c, func(dst, src []float32) { copy(dst, src) })
	case c.DstSingle:
		copyCells(h, c, vector.Convert[float32, float64])
	case c.SrcSingle:
		copyCells(h, c, vector.Convert[float64, float32])
	default:
		copyCells(h, c, func(dst, src []float64) { copy(dst, src) })
	}
	return nil
}

func copyCells[To, From float32 | float64](h kernel.Host, c *Copy, copyRow func([]To, []From)) {
	dst, src := memory.View[To](h.Bytes(c.Dst.Buffer)), memory.View[From](h.Bytes(c.Src.Buffer))
	kernel.Split(h, c.Rows, c.Cols, func(first, end int64) {
		if !c.Transpose {
			for row := first; row < end; row++ {
				copyRow(dst[row*c.Dst.Stride:][:c.Cols], src[row*c.Src.Stride:][:c.Cols])
			}
			return
		}
		for top := first; top < end; top += square {
			for col := range c.Cols {
				for row := top; row < min(top+square, end); row++ {
					dst[col*c.Dst.Stride+row] = To(src[row*c.Src.Stride+col])
				}
			}
		}
	})
}

// OnGPU implements [kernel.Kernel].
func (c *Copy) OnGPU(g kernel.GPU) error {
	code, shape := copyCode, kernel.GridFor(kernel.CeilDiv(c.Rows*c.Cols, 4))
	if c.Transpose {
		code, shape = transposeCode, kernel.GridFor(kernel.CeilDiv(c.Rows, square)*kernel.CeilDiv(c.Cols, square)*kernel.BlockThreads)
	}
	return g.Launch(code, shape, c.args()...)
}

func (c *Copy) args() []kernel.Arg {
	return []kernel.Arg{
		kernel.Pointer(c.Dst.Buffer), kernel.Int(c.Dst.Stride), kernel.Pointer(c.Src.Buffer), kernel.Int(c.Src.Stride),
		kernel.Int(c.Rows), kernel.Int(c.Cols), kernel.Bool(c.DstSingle), kernel.Bool(c.SrcSingle),
	}
}

// Copies is small copies, none of them transposed, that share their launches.
type Copies []Copy

// copiesInLaunch is the length of Ranges in copy.cu.
const copiesInLaunch = 48

// Name implements [kernel.Kernel].
func (Copies) Name() string { return "copy" }

// OnHost implements [kernel.Kernel].
func (all Copies) OnHost(h kernel.Host) error {
	for i := range all {
		if err := all[i].OnHost(h); err != nil {
			return err
		}
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (all Copies) OnGPU(g kernel.GPU) error {
	for some := range slices.Chunk(all, copiesInLaunch) {
		var args []kernel.Arg
		var most int64
		for _, c := range some {
			args, most = append(args, c.args()...), max(most, c.Rows*c.Cols)
		}
		shape := kernel.GridFor(kernel.CeilDiv(most, 4))
		shape.GridY = len(some)
		if err := g.Launch(copiesCode, shape, kernel.Pad(args, len(args)/len(some)*(copiesInLaunch-len(some)))...); err != nil {
			return err
		}
	}
	return nil
}

// Mirror copies the upper triangle of a square over the lower.
type Mirror struct {
	Square kernel.View
	Side   int64
}

// Name implements [kernel.Kernel].
func (*Mirror) Name() string { return "mirror" }

// Buffers implements [kernel.Replayable].
func (m *Mirror) Buffers(visit func(b *memory.Buffer, writes bool)) { visit(&m.Square.Buffer, true) }

// Clone implements [kernel.Replayable].
func (m *Mirror) Clone() kernel.Kernel { return new(*m) }

// OnHost implements [kernel.Kernel].
func (m *Mirror) OnHost(h kernel.Host) error {
	all, stride := kernel.Cells(h, m.Square.Buffer), m.Square.Stride
	kernel.Split(h, m.Side, m.Side, func(first, end int64) {
		for row := first; row < end; row++ {
			for col := range row {
				all[row*stride+col] = all[col*stride+row]
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (m *Mirror) OnGPU(g kernel.GPU) error {
	return g.Launch(mirrorCode, kernel.GridFor(m.Side*m.Side), kernel.Pointer(m.Square.Buffer), kernel.Int(m.Square.Stride), kernel.Int(m.Side))
}
