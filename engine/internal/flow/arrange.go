package flow

import (
	"iter"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// Transpose returns t(x). It is computed only if something other than a product or an aggregate needs it.
func (g *Graph) Transpose(x *Node) *Node {
	if x.Cells() == 1 {
		return g.Keep(x)
	}
	if n := offer(g, dense.Transpose{}, x); n != nil {
		return n
	}
	switch {
	case x.sparse:
		return flip(g, x)
	case x.Is(op.Transposed):
		return g.Keep(x.args[0])
	case x.uniform || x.Is(op.Repeated):
		return refilled(g.plain, x, x.Shape().T())
	}
	return add(g, dense.Transpose{}, x)
}

// Slice returns rows x cols cells of x, from the given row and column on, counting from 0.
func (g *Graph) Slice(x *Node, row, col, rows, cols int64) *Node {
	r := tile.Range(row, col, rows, cols)
	switch {
	case r.Shape == x.Shape():
		return g.Keep(x)
	case x.uniform || x.Is(op.Repeated):
		return refilled(g, x, r.Shape)
	case x.Is(op.Transposed):
		return g.Transpose(g.Slice(x.args[0], col, row, cols, rows))
	}
	if n := offer(g, dense.Slice{Rect: r}, x); n != nil {
		return n
	}
	if x.sparse {
		return sliceSparse(g.plain, x, r)
	}
	if n := sliceViews(g.plain, x, r); n != nil {
		return n
	}
	if turned := byColumns(g.plain, x, r); turned != nil {
		return g.plain.Transpose(add(g, dense.Slice{Rect: r.FlippedIf(true)}, turned))
	}
	return add(g, dense.Slice{Rect: r}, x)
}

// placed yields the parts of a bind, each with its place.
func placed(down bool, parts []*Node) iter.Seq2[*Node, tile.Rect] {
	return func(yield func(*Node, tile.Rect) bool) {
		var at tile.Rect
		for _, part := range parts {
			if at = (dense.Bind{Down: down}).Next(at, part.Shape()); !yield(part, at) {
				return
			}
		}
	}
}

// CBind returns equally tall matrices side by side.
func (g *Graph) CBind(parts ...*Node) *Node { return bind(g, dense.Bind{}, parts) }

// RBind returns equally wide matrices one below the other.
func (g *Graph) RBind(parts ...*Node) *Node { return bind(g, dense.Bind{Down: true}, parts) }

// Grow is [Graph.RBind], or else [Graph.CBind], for a caller that has one reference to the first part, has no further
// use for it, and is likely to add to the result. That is not copied each time: a dense one stays a list of parts
// until something needs it whole, and a sparse one keeps all its tiles but the last.
func (g *Graph) Grow(down bool, parts ...*Node) *Node {
	return bind(g, dense.Bind{Down: down, Grows: len(parts) > 1 && parts[0].Cells() > 0}, parts)
}

func bind(g *Graph, o dense.Bind, parts []*Node) *Node {
	if n := offer(g, o, parts...); n != nil {
		return n
	}
	switch s := g.TraitsOf(o, parts).Shape; {
	case s.Cells() > 0 && staysSparse(g, s, parts...):
		return bindSparse(g.plain, o, parts)
	case o.Grows:
		return grow(g.plain, o, parts)
	}
	return add(g, o, parts...)
}

// grow joins the last parts once they outweigh the one before, so that there are few, and each cell is copied a few times.
func grow(g *Graph, o dense.Bind, parts []*Node) *Node {
	if x := parts[0]; x.growing() && x.down() == o.Down {
		parts = slices.Concat(x.args, parts[1:])
	}
	parts = slices.DeleteFunc(allDense(g, parts), func(part *Node) bool { return part.Cells() == 0 })
	first, behind := len(parts), int64(0)
	for i, part := range slices.Backward(parts) {
		if 2*part.Cells() <= behind {
			first = i
		}
		behind += part.Cells()
	}
	if first < len(parts) {
		parts = append(parts[:first], add(g, dense.Bind{Down: o.Down}, parts[first:]...))
	}
	if len(parts) == 1 {
		return g.Keep(parts[0])
	}
	return add(g, o, parts...)
}

// Assign returns x with part in place of its cells from the given row and column on.
// If nothing else needs x by then, only those cells are written.
func (g *Graph) Assign(x *Node, row, col int64, part *Node) *Node {
	return assign(g, dense.Assign{Row: row, Col: col}, x, part)
}

// Overwrite is [Graph.Assign] for a caller that has one reference to x, and drops it before it uses x again.
func (g *Graph) Overwrite(x *Node, row, col int64, part *Node) *Node {
	return assign(g, dense.Assign{Row: row, Col: col, Last: true}, x, part)
}

func assign(g *Graph, o dense.Assign, x, part *Node) *Node {
	switch part.Cells() {
	case 0:
		return g.Keep(x)
	case x.Cells():
		return g.Keep(part)
	}
	if n := offer(g, o, x, part); n != nil {
		return n
	}
	switch r, sure := part.Shape().Whole().Moved(o.Row, o.Col), staysSparse(g, x.Shape(), x, part); {
	case sure && x.sparse && o.Last:
		return overwriteSparse(g.plain, x, r, part)
	case sure || x.sparse && part.sparse:
		return assignSparse(g.plain, x, r, part)
	}
	return assignDense(g.plain, o, x, part)
}

// Reshape returns the cells of x, row by row, in another shape.
func (g *Graph) Reshape(x *Node, rows, cols int64) *Node {
	o := dense.Reshape{Shape: tile.Sized(rows, cols)}
	switch {
	case o.Shape == x.Shape():
		return g.Keep(x)
	case min(rows, cols) == 1 && min(x.Rows(), x.Cols()) == 1:
		return g.Transpose(x)
	}
	if n := offer(g, o, x); n != nil {
		return n
	}
	if x.sparse && o.SparseFits() {
		return Relay(g, "sparse reshape", x, x.Cols(), o.Shape)
	}
	return add(g, o, x)
}
