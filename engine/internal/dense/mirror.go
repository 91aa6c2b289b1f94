package dense

import (
	"math"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/memory"
)

// The operands of a [Mirrored] are a block of the square, the same block of its transpose, the result, and then the small arguments.
const (
	firstSmall = 3
	// mostBlocksAcross keeps the blocks of a very large square from being too many.
	mostBlocksAcross = 256
)

// Mirrored is a cellwise function of its first argument, which is square, of that one's transpose, and of the others, which are vectors and scalars.
//
// It reads the square once, into blocks. As soon as a block and its mirror image are both there, the result takes their places.
type Mirrored struct {
	Instrs []kernel.Instr
	Result kernel.Value
	// Folds says that only the Reduction of all cells is wanted, which is not [kernel.Dot].
	Folds     bool
	Reduction kernel.Reduction
	spans     []kernel.Span // of the small arguments
}

// mirrorSide returns the largest side of block of which a row takes half a group at most. No block straddles two tiles of a vector.
func mirrorSide(s *exec.Settings, n int64) int64 {
	return tile.FloorPow2(min(int64(math.Sqrt(float64(s.TileCells))), groupCells(s)/2/n))
}

// Mirrors reports whether a [Mirrored] suits a square of the given side.
func Mirrors(s *exec.Settings, n int64) bool {
	return n > 1 && n*n > s.Budget/2/kernel.CellSize && n <= mostBlocksAcross*mirrorSide(s, n)
}

// MirrorsWith reports whether a [Mirrored] can hold a tile of each of these arguments.
func MirrorsWith(s *exec.Settings, small []tile.Shape) bool {
	bytes := 2 * s.TileBytes()
	for _, shape := range small {
		bytes += exec.Aligned(min(shape.Cells(), s.TileCells) * kernel.CellSize)
	}
	return firstSmall+len(small) <= kernel.MaxOperands && bytes <= s.Budget/4*3
}

// LoadSquare returns the instruction that reads the square, or its transpose.
func (*Mirrored) LoadSquare(turned bool) kernel.Instr {
	return kernel.Instr{Op: kernel.OpLoad, Span: kernel.PerCell, Index: uint8(kernel.Bool(turned).Word)}
}

// LoadSmall returns the instruction that reads one more argument, as if it had the given shape.
func (m *Mirrored) LoadSmall(s tile.Shape) kernel.Instr {
	span := kernel.Uniform
	if s.Rows > 1 {
		span = kernel.PerRow
	} else if s.Cols > 1 {
		span = kernel.PerCol
	}
	m.spans = append(m.spans, span)
	return kernel.Instr{Op: kernel.OpLoad, Span: span, Index: uint8(firstSmall + len(m.spans) - 1)}
}

func (m *Mirrored) Traits(args []tile.Shape) op.Traits {
	if m.Folds {
		return op.Traits{Name: "mirrored", Shape: tile.Sized(1, 1)}
	}
	return op.Traits{Name: "mirrored", Shape: args[0]}
}

// mirroring is a [Mirrored] under way.
type mirroring struct {
	*Mirrored
	blocks
	program kernel.Program
	small   []tile.View
	// total and carry are for one that folds.
	total, carry tile.View
}

func (m *Mirrored) Run(r *exec.Runner, out, args []tile.View) {
	r.CutToBudget()
	r.LookAhead(4 * r.TileBytes())
	src, all := args[0], span{0, args[0].Rows}
	w := &mirroring{Mirrored: m, blocks: blocks{r, mirrorSide(&r.Settings, src.Rows), groupCells(&r.Settings)}, small: args[1:]}
	if w.program.Instrs, w.program.Operands = m.Instrs, firstSmall+len(m.spans); m.Folds {
		w.program.Aggregates = []kernel.Aggregate{{Reduction: m.Reduction, Args: [2]kernel.Value{m.Result}, From: kernel.PerCell}}
		w.total, w.carry = out[0], r.NewBlock(1, 1)
	} else {
		w.program.Stores = []kernel.Store{{Value: m.Result, Span: kernel.PerCell, Operand: firstSmall - 1}}
	}
	a := w.newMatrix(src.Shape).turned() // row-major
	for _, rows := range all.cut(w.side) {
		w.load(a.at(rows, all), src)
		spendBefore(r, src, a.at(rows, all).rect())
		for _, cols := range (span{0, rows.end}).cut(w.side) {
			if p := a.at(rows, cols); rows == cols {
				w.finish(p)
			} else {
				w.finish(p, a.at(cols, rows))
			}
		}
		w.favour(a.at(rows, span{rows.end, all.end}), false)
	}
	if !m.Folds {
		w.favour(a.at(all, all), false)
		w.store(out[0], a)
	}
	r.ReleaseLater(a.view, w.carry)
}

// finish computes a block on the diagonal, or two that mirror each other.
func (w *mirroring) finish(pair ...region) {
	var images []tile.View
	for i := 0; i < len(pair) && w.r.OK(); i++ {
		images = append(images, transposeBlock(w.r, pair[len(pair)-1-i]))
	}
	for i := 0; i < len(pair) && w.r.OK(); i++ {
		p := pair[i]
		if w.apply(p, images[i]); w.Folds {
			w.r.Spend(p.view, p.block())
		} else {
			w.r.Then(func() { p.view.Neglect(p.stored()) })
		}
	}
	w.r.ReleaseLater(images...)
}

// transposeBlock returns the transpose of a block, in working memory.
func transposeBlock(r *exec.Runner, p region) tile.View {
	t, turned := r.NewTask(), r.NewBlock(p.cols.size(), p.rows.size())
	src, dst := t.Read(p.view, p.block()), t.Write(turned, 0)
	t.Launch(2*src.Cells(), func(l *gpuobject.Lease) kernel.Kernel {
		return &reorg.Copy{Dst: dst.At(l, 0, 0), Src: src.At(l, src.Row, src.Col), Rows: src.Rows, Cols: src.Cols, Transpose: true}
	})
	return turned
}

// apply replaces a block by the result, or folds that into the total.
func (w *mirroring) apply(p region, image tile.View) {
	r, t := w.r, w.r.NewTask()
	k := &kernel.Rows{Program: &w.program, Processor: r.Processor, Height: p.rows.size(), Width: p.cols.size(), SegmentRows: p.rows.size()}
	var own, total, carry exec.Ref
	var size int64
	if w.Folds {
		own, total, carry, size = t.Read(p.view, p.block()), t.Write(w.total, 0), t.Write(w.carry, 0), k.WorkspaceSize(r.WorkspaceLimit())
	} else {
		own = t.Write(p.view, p.block())
	}
	turned, workspace := t.Read(image, 0), t.Workspace(max(size, 1))
	refs, places := make([]exec.Ref, len(w.small)), make([]int64, len(w.small))
	for i, v := range w.small {
		places[i] = [...]int64{kernel.Uniform: 0, kernel.PerRow: p.rows.first, kernel.PerCol: p.cols.first}[w.spans[i]]
		refs[i] = t.Read(r.ViewOf(v.Matrix, tile.Sized(v.Cells(), 1)), int(places[i]/r.TileCells))
	}
	t.Streamed = 0 // the transposing has just read the block
	t.Launch(3*own.Cells(), func(l *gpuobject.Lease) kernel.Kernel {
		k.Operands, k.Workspace = []memory.Buffer{own.In(l), turned.In(l), own.In(l)}, workspace.In(l).Slice(0, size)
		for i, ref := range refs {
			k.Operands = append(k.Operands, ref.At(l, places[i], 0).Buffer)
		}
		if w.Folds {
			if k.Results = []kernel.Result{{Dst: total.In(l), Accumulate: p.block() > 0}}; w.Reduction == kernel.Sum {
				k.Results[0].Carry = carry.In(l)
			}
		}
		return k
	})
}
