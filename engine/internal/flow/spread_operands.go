package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// How operands come to the local graph, and how results that are not in line come back.
// Every rank calls these alike, even one that has no use for the result.

// own returns this rank's rows of any matrix that has a row for every rank.
func (s *Spread) own(x *Node) *Node {
	l := s.local
	first, count := s.ownRows(x.rows)
	switch {
	case x.layout() == byRows:
		return x.portion.rows
	case x.kind == filled:
		return l.Fill(count, x.cols, s.whole(x.args[0]))
	case x.kind == rowNumbers:
		return l.Map(cell.Add, l.RowNumbers(count), l.Const(float64(first)))
	case x.layout() == byCols:
		return l.Slice(s.whole(x), first, 0, count, x.cols)
	}
	p := s.portionOf(x)
	if p.rows == nil {
		p.rows = retained(s.copyRows(x, first, count))
	}
	return p.rows
}

// whole returns all of any matrix, as a local node. A copy is kept for as long as x lives.
func (s *Spread) whole(x *Node) *Node {
	switch l := s.local; {
	case x.known:
		return l.Const(x.value)
	case x.kind == filled:
		return l.Fill(x.rows, x.cols, s.whole(x.args[0]))
	case x.kind == rowNumbers:
		return l.RowNumbers(x.rows)
	case x.kind == transposed:
		return l.Transpose(s.whole(x.args[0]))
	}
	p := s.portionOf(x)
	switch {
	case p.whole != nil:
	case p.layout == byRows && x.pending():
		p.whole = retained(s.gatherLocal(x))
	default:
		p.whole = retained(s.copyRows(x, 0, x.rows))
	}
	return p.whole
}

// copyRows copies rows of a replicated matrix to the local graph.
func (s *Spread) copyRows(x *Node, first, count int64) *Node {
	l := s.local
	switch {
	case x.cells() == 0 || s.fail(nil) || x.pending() && s.fail(s.compute(0, x)):
		return l.Fill(count, x.cols, l.Const(0))
	case x.Sparse():
		rows := s.cursor(s.upright(x), first, first+count, -first)
		s.runQueued()
		return s.importEntries(l, "copy", count, x.cols, func(in *intake) {
			for more := true; more; {
				message := rows.next()
				putAll(in, message)
				more = s.full(message)
			}
		})
	}
	return l.eagerly("copy", count, x.cols, nil, func() *matrix {
		src, out := view{x.storage(), l.gridOf(x.rows, x.cols)}, l.newView(x.name, count, x.cols)
		l.setSingle(out.matrix, src.single && l.narrows(count, x.cols))
		l.fail(l.copyInto(out, src, piece{from: rect{first, 0, count, x.cols}}))
		return out.matrix
	})
}

// gatherLocal gathers a matrix that is split by rows into the local graph. It is no news that a vector is.
func (s *Spread) gatherLocal(x *Node) *Node {
	l, p := s.local, x.portion
	if x.cols > 1 {
		s.noteGather(x, s.site)
	}
	if s.anySparse(p.rows, p.sparse) {
		return s.shareEntries(l, p.rows, s.cuts(x.rows), x.rows, x.cols)
	}
	own := s.stored(p.rows)
	s.inStep(p.serial, x.rows, x.cols)
	return l.eagerly("gather", x.rows, x.cols, nil, func() *matrix {
		out := l.newView(x.name, x.rows, x.cols)
		s.gatherCells(l, out, own, s.cuts(x.rows))
		return out.matrix
	})
}

// gathered returns x for an operator that needs all its rows, and that can make use of sparsity.
// Any other can take x itself, which it will find dense.
func (s *Spread) gathered(x *Node) *Node {
	if !x.isSplit() || x.Sparse() {
		return x
	} else if x.layout() == byCols {
		return s.Graph.Transpose(s.gathered(s.Transpose(x)))
	}
	defer s.leave(s.local.Mark())
	if !s.anySparse(x.portion.rows, x.portion.sparse) {
		return x
	}
	s.noteGather(x, s.site)
	return s.shareEntries(s.Graph, x.portion.rows, s.cuts(x.rows), x.rows, x.cols)
}

// resplit splits the result of an operator that has gathered x, so that the work after it is shared again.
func (s *Spread) resplit(result, x *Node) *Node {
	if !x.isSplit() {
		return result
	}
	return s.Divide(result)
}

// Divide splits a replicated matrix, if it is large.
func (s *Spread) Divide(x *Node) *Node {
	if x.isSplit() || !s.large(x.rows, x.cols) {
		return x
	}
	defer s.leave(s.local.Mark())
	s.attach(x, byRows, s.own(x), x.Sparse())
	s.copies = append(s.copies, s.portionOf(x))
	return x
}

// band is a matrix whose rows lie on the ranks in order, but by any cuts.
type band struct {
	own    *Node // nil on a rank that has no rows
	cuts   []int64
	cols   int64
	sparse bool
}

func (s *Spread) bandOf(x *Node) band {
	return band{x.portion.rows, s.cuts(x.rows), x.cols, x.portion.sparse}
}

// recut returns the rows that this rank has by other cuts.
func (s *Spread) recut(b band, to []int64) *Node {
	switch {
	case slices.Equal(b.cuts, to):
		return b.own
	case s.anySparse(b.own, b.sparse):
		return s.moveEntries(b.own, b.cuts[s.rank], to, b.cols)
	}
	s.inStep(0, to[len(to)-1], b.cols)
	return s.moveCells(b.own, scaled(b.cuts, b.cols), scaled(to, b.cols), b.cols)
}

// settled returns a band as a matrix, which is split evenly if it is large, and else replicated.
func (s *Spread) settled(b band) *Node {
	rows := b.cuts[len(b.cuts)-1]
	switch {
	case rows == 0 || b.cols == 0:
		return s.Graph.Fill(rows, b.cols, s.Const(0))
	case s.large(rows, b.cols):
		return s.split(s.recut(b, s.cuts(rows)), rows, b.cols, b.sparse)
	case s.anySparse(b.own, b.sparse && b.cols > 1):
		return s.shareEntries(s.Graph, b.own, b.cuts, rows, b.cols)
	}
	op := &gathering{cuts: b.cuts}
	n := s.operation(op, rows, b.cols)
	op.portion = s.portionOf(n)
	op.given = retained(b.own)
	return n
}

// placed returns the rows of part that fall to this rank, or nil, when it lies from the row top on in a
// split matrix of the given height. They start at this rank's row at.
func (s *Spread) placed(part *Node, top, height int64) (_ *Node, at int64) {
	if part.rows == height {
		return s.own(part), 0
	}
	cuts := s.cuts(height)
	to := clipped(cuts, top, part.rows)
	first, count := to[s.rank], to[s.rank+1]-to[s.rank]
	var rows *Node
	if part.layout() == byRows && part.kind != filled {
		rows = s.recut(s.bandOf(part), to)
	} else if all := s.whole(part); count > 0 {
		rows = s.local.Slice(all, first, 0, count, part.cols)
	}
	if count == 0 {
		return nil, 0
	}
	return rows, top + first - cuts[s.rank]
}

// summed returns the sum over the ranks of a local node, which may lack rows and columns at its end.
// A sparse sum that is large is split.
func (s *Spread) summed(term *Node, rows, cols int64, sparse bool) *Node {
	switch sparse = s.anySparse(term, sparse && cols > 1); {
	case sparse && s.large(rows, cols):
		return s.split(s.moveEntries(term, 0, s.cuts(rows), cols), rows, cols, true)
	case sparse && s.bulky(rows, cols):
		return s.shareEntries(s.Graph, term, nil, rows, cols)
	}
	if l := s.local; term.rows != rows || term.cols != cols {
		term = l.Assign(l.Fill(rows, cols, l.Const(0)), 0, 0, term)
	}
	sum := s.combined(kernel.Sum, term)
	if sparse { // as it would be in one process, where its zeros would clear NaN
		return s.chosen(s.arranged("to entries", rows, cols, true, wholeShare(sum, 0, 0)))
	}
	return sum
}
