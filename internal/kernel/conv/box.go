package conv

import (
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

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

// CopyBox copies the cells First to End-1 of a box from a tile to their packed places, or with Unpack back.
// The box's places count from the start of the tile.
type CopyBox struct {
	Box
	Dst, Src             memory.Buffer
	First, End           int64
	Unpack               bool
	DstSingle, SrcSingle bool
}

// Name implements [kernel.Kernel].
func (*CopyBox) Name() string { return "copy" }

// Buffers implements [kernel.Replayable].
func (c *CopyBox) Buffers(visit func(b *memory.Buffer, writes bool)) {
	visit(&c.Src, false)
	visit(&c.Dst, true)
}

// Clone implements [kernel.Replayable].
func (c *CopyBox) Clone() kernel.Kernel { return new(*c) }

// OnHost implements [kernel.Kernel].
func (c *CopyBox) OnHost(h kernel.Host) error {
	switch {
	case c.DstSingle && c.SrcSingle:
		copyBox[float32, float32](h, c)
	case c.DstSingle:
		copyBox[float32, float64](h, c)
	case c.SrcSingle:
		copyBox[float64, float32](h, c)
	default:
		copyBox[float64, float64](h, c)
	}
	return nil
}

func copyBox[To, From float](h kernel.Host, c *CopyBox) {
	dst, src := cellsOf[To](h, c.Dst), cellsOf[From](h, c.Src)
	for i := c.First; i < c.End; {
		n, to, from := min(c.Size[3]-i%c.Size[3], c.End-i), i, c.Place(i)
		if c.Unpack {
			to, from = from, to
		}
		line := dst[to:][:n]
		for x, v := range src[from:][:n] {
			line[x] = To(v)
		}
		i += n
	}
}

// OnGPU implements [kernel.Kernel].
func (c *CopyBox) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, codesOf(c.SrcSingle).copyBox, c.End-c.First, kernel.Pointers(c.Dst, c.Src), []kernel.Arg{kernel.Bool(c.DstSingle), kernel.Bool(c.Unpack)},
		kernel.Ints(c.First, c.End, c.Corner), kernel.Ints(c.Size[1:]...), kernel.Ints(c.Steps[:]...))
}

var foldCode = load("fold_part", true)

// Fold puts N cells of float32 into a Total of float64, or adds them to it.
type Fold struct {
	Total, Part memory.Buffer
	N           int64
	Accumulate  bool
}

// Name implements [kernel.Kernel].
func (*Fold) Name() string { return "fold" }

// Buffers implements [kernel.Replayable].
func (f *Fold) Buffers(visit func(b *memory.Buffer, writes bool)) {
	visit(&f.Part, false)
	visit(&f.Total, true)
}

// Clone implements [kernel.Replayable].
func (f *Fold) Clone() kernel.Kernel { return new(*f) }

// OnHost implements [kernel.Kernel].
func (f *Fold) OnHost(h kernel.Host) error {
	total := kernel.Cells(h, f.Total)[:f.N]
	if !f.Accumulate {
		clear(total)
	}
	for i, v := range cellsOf[float32](h, f.Part)[:f.N] {
		total[i] += float64(v)
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (f *Fold) OnGPU(g kernel.GPU) error {
	return g.Launch(foldCode, kernel.GridFor(f.N), kernel.Pointer(f.Total), kernel.Pointer(f.Part), kernel.Int(f.N), kernel.Bool(f.Accumulate))
}
