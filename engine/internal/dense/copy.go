// Package dense holds the operators on dense matrices that are not fused, one file to a family.
//
// Each works within the budget whatever the size of its arguments. How it cuts and orders its work
// depends on shapes and settings, never on what is resident, so every eviction policy gives the same bits.
package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
)

// piece is a range of a source, and where it goes.
type piece struct {
	from     tile.Rect
	row, col int64
	flip     bool
	// moves says which side is the range that the step's operator names, in a matrix that is cut as in is.
	moves side
	in    tile.Grid
}

type side uint8

const (
	sourceMoves side = iota + 1
	targetMoves
)

func (p piece) to() tile.Rect { return p.from.FlippedIf(p.flip).Whole().Moved(p.row, p.col) }

// source returns the range that a range of the result comes from.
func (p piece) source(r tile.Rect) tile.Rect {
	return r.Moved(-p.row, -p.col).FlippedIf(p.flip).Moved(p.from.Row, p.from.Col)
}

// target is the inverse of source.
func (p piece) target(r tile.Rect) tile.Rect {
	return r.Moved(-p.from.Row, -p.from.Col).FlippedIf(p.flip).Moved(p.row, p.col)
}

// Open returns v with one more reference or, if v is float32 and the caller cannot take that, a copy in float64. Its tiles are panels.
func Open(r *exec.Runner, v tile.View, takesSingle bool) tile.View {
	if v.Retain(); v.Index != nil { // its reader may want only what was derived from it
		return v
	}
	intoPanels(r, v)
	if v.Touch(); takesSingle || !v.Single() {
		return v
	}
	wide := r.NewView(v.Name, v.Rows, v.Cols)
	copyInto(r, wide, v, piece{from: v.Whole()})
	r.ReleaseLater(v)
	return wide
}

// copyInto queues the copies that bring a piece of src into dst.
func copyInto(r *exec.Runner, dst, src tile.View, p piece) {
	for id := range dst.In(p.to()) {
		copyPiece(r, dst, id, id+1, src, p)
	}
}

// copyPiece queues the copies that bring a piece of src into the tiles first to end-1 of dst.
func copyPiece(r *exec.Runner, dst tile.View, first, end int, src tile.View, p piece) {
	hull, last := dst.Bounds(first), dst.Bounds(end-1)
	if hull.Row != last.Row {
		hull.Col, hull.Cols = 0, dst.Cols
	} else {
		hull.Cols = last.Col + last.Cols - hull.Col
	}
	hull.Rows = last.Row + last.Rows - hull.Row
	wanted := p.source(hull.Meet(p.to()))
	for from := range src.In(wanted) {
		if !r.OK() {
			return
		}
		t, area := r.NewTask(), p.target(src.Bounds(from).Meet(wanted))
		var copies []tileCopy
		for to := range dst.In(area) {
			if to >= first && to < end {
				copies = append(copies, tileCopy{t.Write(dst, to), area, p})
			}
		}
		if len(copies) > 0 {
			queueCopies(r, t, t.Read(src, from), copies)
		}
	}
}

// tileCopy brings what a piece puts into an area, as far as that lies in one tile.
type tileCopy struct {
	target exec.Ref
	area   tile.Rect
	piece  piece
}

// queueCopies queues t to make copies from one tile.
func queueCopies(r *exec.Runner, t *exec.Task, source exec.Ref, copies []tileCopy) {
	t.Queue(func(l *gpuobject.Lease) {
		for _, c := range copies {
			to := c.target.Meet(c.area)
			from := c.piece.source(to)
			k := &reorg.Copy{
				Dst: c.target.At(l, to.Row, to.Col), Src: source.At(l, from.Row, from.Col), Rows: from.Rows, Cols: from.Cols,
				Transpose: c.piece.flip, DstSingle: c.target.Single, SrcSingle: source.Single,
			}
			switch c.piece.moves {
			case sourceMoves:
				r.Moves(&k.Src.Buffer, exec.Window{Value: exec.Lead, Of: c.piece.in, Rect: c.piece.from})
			case targetMoves:
				r.Moves(&k.Dst.Buffer, exec.Window{Value: exec.Lead, Of: c.piece.in, Rect: c.piece.to()})
			}
			r.Launch(k, 2*from.Cells())
		}
	})
}
