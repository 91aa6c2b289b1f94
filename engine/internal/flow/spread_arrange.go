package flow

import (
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/ranks"
)

// The ways of picking and placing rows that work on split matrices. Each method is that of [Graph].

// Slice is [Graph.Slice].
func (s *Spread) Slice(x *Node, row, col, rows, cols int64) *Node {
	return s.slice((*Graph).Slice, x, rect{row, col, rows, cols})
}

// SliceAgain is [Graph.SliceAgain].
func (s *Spread) SliceAgain(x *Node, row, col, rows, cols int64) *Node {
	return s.slice((*Graph).SliceAgain, x, rect{row, col, rows, cols})
}

func (s *Spread) slice(cut func(g *Graph, x *Node, row, col, rows, cols int64) *Node, x *Node, r rect) *Node {
	switch {
	case !x.isSplit() || r.rows == x.rows && r.cols == x.cols:
		return cut(s.Graph, x, r.row, r.col, r.rows, r.cols)
	case x.kind == filled:
		return s.Fill(r.rows, r.cols, x.args[0])
	case x.layout() == byCols:
		return s.Transpose(s.slice(cut, s.Transpose(x), r.flippedIf(true)))
	case r.rows == x.rows:
		return s.rowwise(x, x.portion.sparse, func(l *Graph, own *Node) *Node { return cut(l, own, 0, r.col, own.rows, r.cols) })
	}
	defer s.leave(s.local.Mark())
	cuts := s.cuts(x.rows)
	b := band{cuts: clipped(cuts, r.row, r.rows), cols: r.cols, sparse: x.portion.sparse}
	if first, end := b.cuts[s.rank], b.cuts[s.rank+1]; first < end {
		b.own = cut(s.local, x.portion.rows, r.row+first-cuts[s.rank], r.col, end-first, r.cols)
	}
	return s.settled(b)
}

// Assign is [Graph.Assign].
func (s *Spread) Assign(x *Node, row, col int64, part *Node) *Node {
	if !x.isSplit() {
		return s.Graph.Assign(x, row, col, s.gathered(part))
	}
	return s.assign(x, row, col, part, (*Graph).Assign)
}

// Overwrite is [Graph.Overwrite].
func (s *Spread) Overwrite(x *Node, row, col int64, part *Node, repeated bool) *Node {
	switch {
	case !x.isSplit():
		return s.Graph.Overwrite(x, row, col, s.gathered(part), repeated)
	case x.refs > 1 || x.layout() == byCols:
		return s.Assign(x, row, col, part)
	}
	return s.assign(x, row, col, part, func(l *Graph, own *Node, row, col int64, part *Node) *Node {
		// The variable that holds x has a reference to its rows too.
		if own.refs != 2 || own.holds != 1 {
			return l.Assign(own, row, col, part)
		}
		own.refs--
		defer func() { own.refs++ }()
		return l.Overwrite(own, row, col, part, repeated)
	})
}

func (s *Spread) assign(x *Node, row, col int64, part *Node, put func(l *Graph, own *Node, row, col int64, part *Node) *Node) *Node {
	switch {
	case part.cells() == 0 || part.cells() == x.cells():
		return s.Graph.Assign(x, row, col, part)
	case x.layout() == byCols:
		return s.Transpose(s.assign(s.Transpose(x), col, row, s.Transpose(part), put))
	}
	return s.rowwise(x, x.portion.sparse, func(l *Graph, own *Node) *Node {
		if rows, at := s.placed(part, row, x.rows); rows != nil {
			return put(l, own, at, col, rows)
		}
		return own
	})
}

// CBind is [Graph.CBind].
func (s *Spread) CBind(parts ...*Node) *Node {
	if lead := leader(parts...); lead != nil {
		return s.bind(parts, lead.layout() == byCols, lead.layout() == byRows)
	}
	return s.Graph.CBind(parts...)
}

// RBind is [Graph.RBind].
func (s *Spread) RBind(parts ...*Node) *Node {
	if lead := leader(parts...); lead != nil {
		return s.bind(parts, lead.layout() == byCols, lead.layout() == byCols)
	}
	return s.Graph.RBind(parts...)
}

// bind puts matrices side by side, or one below the other. If it is to turn them, it turns the result back.
func (s *Spread) bind(parts []*Node, turn, beside bool) *Node {
	defer s.leave(s.local.Mark())
	var sum, top int64
	var pieces []*Node
	for _, part := range parts {
		if turn == beside {
			sum += part.rows
		} else {
			sum += part.cols
		}
	}
	var last *Node
	for _, part := range parts {
		if last = s.turnedIf(turn, part); beside {
			pieces = append(pieces, s.own(last))
		} else if rows, _ := s.placed(last, top, sum); rows != nil {
			pieces = append(pieces, rows)
		}
		top += last.rows
	}
	if beside {
		return s.turnedIf(turn, s.split(s.local.CBind(pieces...), last.rows, sum, anyMaybeSparse(parts...)))
	}
	own := pieces[0]
	if len(pieces) > 1 {
		own = s.local.RBind(pieces...)
	}
	return s.turnedIf(turn, s.split(own, sum, last.cols, anyMaybeSparse(parts...)))
}

// Reshape is [Graph.Reshape].
func (s *Spread) Reshape(x *Node, rows, cols int64) *Node {
	switch {
	case !x.isSplit() || rows == x.rows:
		return s.Graph.Reshape(x, rows, cols)
	case min(rows, cols) == 1 && min(x.rows, x.cols) == 1:
		return s.Transpose(x)
	case rows == 1:
		return s.Transpose(s.Reshape(x, cols, 1))
	case x.layout() == byCols && x.rows == 1:
		return s.Reshape(s.Transpose(x), rows, cols)
	case x.layout() == byCols || x.MaybeSparse() || rows < int64(s.team.Size()):
		return s.resplit(s.Graph.Reshape(s.gathered(x), rows, cols), x)
	}
	defer s.leave(s.local.Mark())
	s.inStep(x.portion.serial, rows, cols)
	return s.split(s.moveCells(x.portion.rows, scaled(s.cuts(x.rows), x.cols), scaled(s.cuts(rows), cols), cols), rows, cols, false)
}

// KeepRows is [Graph.KeepRows].
func (s *Spread) KeepRows(x, mask *Node) (*Node, error) {
	if !x.isSplit() {
		return s.Graph.KeepRows(x, mask)
	}
	return s.keep(x, mask, x.layout() == byRows)
}

// KeepCols is [Graph.KeepCols].
func (s *Spread) KeepCols(x, mask *Node) (*Node, error) {
	if !x.isSplit() {
		return s.Graph.KeepCols(x, mask)
	}
	return s.keep(x, mask, x.layout() == byCols)
}

// keep picks along the side by which x is split, or else across it.
func (s *Spread) keep(x, mask *Node, along bool) (*Node, error) {
	defer s.leave(s.local.Mark())
	turn := x.layout() == byCols
	x, mask = s.turnedIf(turn, x), s.Reshape(mask, mask.cells(), 1)
	pick, bring := s.local.KeepCols, s.whole
	if along {
		pick, bring = s.local.KeepRows, s.own
	}
	own, err := pick(s.own(x), bring(mask))
	if s.fail(err) {
		return nil, s.failure
	} else if !along {
		return s.turnedIf(turn, s.split(own, x.rows, own.cols, x.MaybeSparse())), nil
	}
	var counts []int64
	if !s.confer(1, func() (err error) {
		counts, err = ranks.Each(s.ctx, s.team, own.rows)
		return err
	}) {
		return nil, s.failure
	}
	b := band{own, []int64{0}, x.cols, x.MaybeSparse()}
	for rank, count := range counts {
		b.cuts = append(b.cuts, b.cuts[rank]+count)
	}
	n := s.turnedIf(turn, s.settled(b))
	return n, s.failure
}

// GatherRows is [Graph.GatherRows]. Each rank picks the rows that its part of the index names.
func (s *Spread) GatherRows(x, index *Node) *Node {
	if index.layout() != byRows {
		return s.resplit(s.Graph.GatherRows(s.gathered(x), index), x)
	}
	return s.rowwise(index, x.MaybeSparse(), func(l *Graph, own *Node) *Node { return l.GatherRows(s.whole(x), own) })
}

// Scan is [Graph.Scan].
func (s *Spread) Scan(op kernel.Reduction, x *Node) *Node {
	if x.layout() != byCols {
		return s.resplit(s.Graph.Scan(op, x), x)
	}
	return s.Transpose(s.rowwise(s.Transpose(x), false, func(l *Graph, own *Node) *Node { return l.Transpose(l.Scan(op, l.Transpose(own))) }))
}

// Reverse is [Graph.Reverse]. It gathers x.
func (s *Spread) Reverse(x *Node) *Node { return s.resplit(s.Graph.Reverse(s.gathered(x)), x) }

// SortRows is [Graph.SortRows]. It gathers x.
func (s *Spread) SortRows(x *Node, by []int64, decreasing bool) *Node {
	return s.resplit(s.Graph.SortRows(s.gathered(x), by, decreasing), x)
}

// Order is [Graph.Order]. It gathers only the columns that count.
func (s *Spread) Order(x *Node, by []int64, decreasing bool) *Node {
	if !x.isSplit() || int64(len(by)) >= x.cols {
		return s.resplit(s.Graph.Order(x, by, decreasing), x)
	}
	keys, places := make([]*Node, len(by)), make([]int64, len(by))
	for i, col := range by {
		keys[i], places[i] = s.Slice(x, 0, col, x.rows, 1), int64(i)
	}
	return s.resplit(s.Graph.Order(s.CBind(keys...), places, decreasing), x)
}

// Grow is [Graph.Grow].
func (s *Spread) Grow(down bool, parts ...*Node) *Node {
	switch {
	case leader(parts...) == nil:
		return s.Graph.Grow(down, parts...)
	case down:
		return s.RBind(parts...)
	}
	return s.CBind(parts...)
}
