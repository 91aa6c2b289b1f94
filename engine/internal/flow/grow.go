package flow

import "slices"

// A matrix that a loop keeps adding to is not copied each time. A dense one stays a list of parts
// until something needs it whole, and a sparse one keeps all its tiles but the last.

// Grow is [Graph.RBind], or else [Graph.CBind], for a caller that has one reference to the first
// part, has no further use for it, and is likely to add to the result.
func (g *Graph) Grow(down bool, parts ...*Node) *Node {
	x := parts[0]
	bind, rows, cols := g.CBind, x.rows, int64(0)
	if down {
		bind, rows, cols = g.RBind, 0, x.cols
	}
	for _, part := range parts {
		if down {
			rows += part.rows
		} else {
			cols += part.cols
		}
	}
	switch {
	case len(parts) == 1 || x.cells() == 0:
		return bind(parts...)
	case staysSparse(rows, cols, parts...):
		if !x.Sparse() || g.Dry() || slices.Contains(parts[1:], x) || rows*cols-x.cells() > x.cells()/fewRows {
			return bind(parts...)
		}
		return g.growSparse(down, x, bind(parts[1:]...))
	}
	if op, ok := x.op.(assembly); ok && op.growing && (op.title == "rbind") == down {
		parts = slices.Concat(x.args, parts[1:])
	}
	return g.growDense(bind, g.allDense(parts))
}

// growDense joins the last parts once they outweigh the one before, so that there are few, and each cell is copied a few times.
func (g *Graph) growDense(bind func(...*Node) *Node, parts []*Node) *Node {
	parts = slices.DeleteFunc(parts, func(part *Node) bool { return part.cells() == 0 })
	first, behind := len(parts), int64(0)
	for i, part := range slices.Backward(parts) {
		if 2*part.cells() <= behind {
			first = i
		}
		behind += part.cells()
	}
	if first < len(parts) {
		parts = append(parts[:first], bind(parts[first:]...))
	}
	if len(parts) == 1 {
		return g.same(parts[0])
	}
	n := bind(parts...)
	op := n.op.(assembly)
	op.growing = true
	n.op = op
	return n
}

// growing reports a pending node that is computed only if something needs it whole.
func (n *Node) growing() bool {
	if n.kind != operated {
		return false
	}
	op, ok := n.op.(assembly)
	return ok && op.growing
}

// sliceGrowing returns a range of a growing node that lies in one of its parts, or else nil.
func (g *Graph) sliceGrowing(x *Node, r rect) *Node {
	for _, p := range x.op.(assembly).pieces {
		if p.to().meet(r) == r {
			return g.Slice(x.args[p.arg], r.row-p.row, r.col-p.col, r.rows, r.cols)
		}
	}
	return nil
}

// growSparse adds a part that is small beside x. A matrix that gains columns is stored by columns.
func (g *Graph) growSparse(down bool, x, part *Node) *Node {
	own := x.refs == 1 && x.data.sole()
	if !down {
		x, part = g.flip(x), g.Transpose(part)
	}
	var result *Node
	if rows := x.rows + part.rows; own && !x.flipped && part.cells() > 0 {
		hole := rect{x.rows, 0, part.rows, part.cols}
		result = g.eagerly("sparse rbind", rows, x.cols, []*Node{part}, func() *matrix { return g.rebuild(x.data, hole, part) })
	} else {
		result = g.arranged("sparse rbind", rows, x.cols, true, wholeShare(x, 0, 0), wholeShare(part, x.rows, 0))
	}
	if !down {
		return g.Transpose(result)
	}
	return result
}
