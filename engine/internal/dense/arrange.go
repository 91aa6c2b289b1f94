package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
)

// Slice is a range of its argument.
type Slice struct{ tile.Rect }

func (s Slice) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "index", Shape: s.Shape, Access: op.Range, Row: s.Row, Col: s.Col, TakesSingle: true, Reusable: true, Pure: true}
}

func (s Slice) Run(r *exec.Runner, out, args []tile.View) {
	copyInto(r, out[0], args[0], piece{from: s.Rect, moves: sourceMoves, in: args[0].Grid})
}

// Bind puts equally tall matrices side by side, or equally wide ones Down, one below the other.
// If it Grows, its caller replaces the first part by the result, and is likely to add to that.
type Bind struct{ Down, Grows bool }

func (b Bind) Traits(args []tile.Shape) op.Traits {
	t := op.Traits{Name: "cbind", Shape: args[0], Access: op.Joined, Axis: op.EachRow, TakesSingle: true, Consumes: b.Grows, Pure: true}
	if b.Down {
		t.Name, t.Axis = "rbind", op.EachCol
	}
	for _, part := range args[1:] {
		if b.Down {
			t.Rows += part.Rows
		} else {
			t.Cols += part.Cols
		}
	}
	return t
}

// Next returns the place of the part that follows the given one. The first follows the zero Rect.
func (b Bind) Next(before tile.Rect, part tile.Shape) tile.Rect {
	if b.Down {
		return part.Whole().Moved(before.Row+before.Rows, 0)
	}
	return part.Whole().Moved(0, before.Col+before.Cols)
}

func (b Bind) Run(r *exec.Runner, out, args []tile.View) {
	for id := range out[0].Tiles {
		var place tile.Rect
		for _, part := range args {
			place = b.Next(place, part.Shape)
			copyPiece(r, out[0], id, id+1, part, piece{from: part.Whole(), row: place.Row, col: place.Col})
			spendBefore(r, part, out[0].Bounds(id).Moved(-place.Row, -place.Col))
		}
	}
}

// spendBefore frees the tiles of a dying matrix that end within a range, which the caller has just copied.
func spendBefore(r *exec.Runner, v tile.View, copied tile.Rect) {
	copied = copied.Meet(v.Whole())
	for id := range v.In(copied) {
		if b := v.Bounds(id); b.Row+b.Rows <= copied.Row+copied.Rows && b.Col+b.Cols <= copied.Col+copied.Cols {
			r.Spend(v, id)
		}
	}
}

// Assign is left indexing. If nothing else needs the first argument by then, only the new cells are written.
// Last says that the caller replaces that argument by the result.
type Assign struct {
	Row, Col int64
	Last     bool
}

func (a Assign) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "assign", Shape: args[0], Access: op.Inserted, Row: a.Row, Col: a.Col, TakesSingle: true, Consumes: a.Last, Pure: true}
}

func (a Assign) Run(r *exec.Runner, out, args []tile.View) {
	old, part := args[0], args[1]
	if old.Sole() && old.Type == out[0].Type {
		out[0].TakeTiles(old.Matrix)
	} else {
		copyInto(r, out[0], old, piece{from: old.Whole()})
	}
	copyInto(r, out[0], part, piece{from: part.Whole(), row: a.Row, col: a.Col, moves: targetMoves, in: out[0].Grid})
}

// CopyAround queues the copies that give the tiles first to end-1 of dst the cells that src has around a hole.
func CopyAround(r *exec.Runner, dst, src tile.View, first, end int, hole tile.Rect) {
	most := 1
	if !r.Tight() {
		most = int(max(r.Budget/16/r.TileBytes(), 1))
	}
	for ; first < end && r.OK(); first += most {
		copyAround(r, dst, src, first, min(first+most, end), hole)
	}
}

func copyAround(r *exec.Runner, dst, src tile.View, first, end int, hole tile.Rect) {
	type border struct {
		tile.Rect
		to, from exec.Ref
	}
	bottom, right := hole.Row+hole.Rows, hole.Col+hole.Cols
	sides := []tile.Rect{
		tile.Range(0, 0, hole.Row, src.Cols), tile.Range(bottom, 0, src.Rows-bottom, src.Cols),
		tile.Range(hole.Row, 0, hole.Rows, hole.Col), tile.Range(hole.Row, right, hole.Rows, src.Cols-right),
	}
	t := r.NewTask()
	var borders []border
	var cells int64
	for id := first; id < end; id++ {
		var b border
		for _, side := range sides {
			if b.Rect = side.Meet(dst.Bounds(id)); b.Empty() {
				continue
			}
			if b.to.Empty() {
				b.to, b.from = t.Write(dst, id), t.Read(src, id)
			}
			borders, cells = append(borders, b), cells+b.Cells()
		}
	}
	if cells == 0 {
		return
	}
	t.Launch(2*cells, func(l *gpuobject.Lease) kernel.Kernel {
		copies := make(reorg.Copies, len(borders))
		for i, b := range borders {
			copies[i] = reorg.Copy{
				Dst: b.to.At(l, b.Row, b.Col), Src: b.from.At(l, b.Row, b.Col), Rows: b.Rows, Cols: b.Cols, DstSingle: b.to.Single, SrcSingle: b.from.Single,
			}
		}
		return copies
	})
}

// Reshape keeps the row-major order of the cells.
type Reshape struct{ tile.Shape }

func (s Reshape) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "reshape", Shape: s.Shape, Access: op.Reshaped, TakesSingle: true, Pure: true}
}

func (s Reshape) Run(r *exec.Runner, out, args []tile.View) {
	dst, src := out[0], args[0]
	for at := int64(0); at < s.Cells() && r.OK(); {
		dstTile, _, dstEnd := dst.RunAt(at)
		srcTile, _, srcEnd := src.RunAt(at)
		t, start, n := r.NewTask(), at, min(dstEnd, srcEnd)-at
		to, from := t.Write(dst, dstTile), t.Read(src, srcTile)
		t.Launch(2*n, func(l *gpuobject.Lease) kernel.Kernel {
			return &reorg.Copy{
				Dst: to.At(l, start/dst.Cols, start%dst.Cols), Src: from.At(l, start/src.Cols, start%src.Cols), Rows: 1, Cols: n,
				DstSingle: to.Single, SrcSingle: from.Single,
			}
		})
		at += n
	}
}

// Narrow brings a matrix that came from the host to single precision.
type Narrow struct{}

func (Narrow) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "to single", Shape: args[0], TakesSingle: true}
}

func (Narrow) Run(r *exec.Runner, out, args []tile.View) {
	for id := range out[0].Tiles {
		copyPiece(r, out[0], id, id+1, args[0], piece{from: args[0].Whole()})
		r.Spend(args[0], id)
	}
}
