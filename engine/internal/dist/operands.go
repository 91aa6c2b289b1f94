package dist

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// How operands come to the local graph. Every rank calls these alike, even one that has no use for the result.

// turnedIf returns x or its transpose, which has the same local rows.
func (s *splitter) turnedIf(turn bool, x *flow.Node) *flow.Node {
	n := flow.TransposeIf(s.plain, turn, x)
	if turn && s.isSplit(x) {
		s.attach(n, byRows+byCols-s.layoutOf(x), s.parts[x].rows, x.MaybeSparse())
	}
	return n
}

// aligned returns the local nodes of cellwise operands, or of their transposes. One row goes with all.
func (s *splitter) aligned(turn bool, operands []*flow.Node) []*flow.Node {
	own := make([]*flow.Node, len(operands))
	for i, n := range operands {
		if n = s.turnedIf(turn, n); n.Rows() == 1 {
			own[i] = s.whole(n)
		} else {
			own[i] = s.own(n)
		}
	}
	return own
}

// own returns this rank's rows of any matrix that has a row for every rank.
func (s *splitter) own(x *flow.Node) *flow.Node {
	l := s.local
	first, count := s.share(s.cuts(x.Rows()))
	switch {
	case s.layoutOf(x) == byRows:
		return s.parts[x].rows
	case x.Is(op.Repeated):
		return l.Fill(count, x.Cols(), s.whole(x.Arg(0)))
	case x.Is(op.Positions):
		return l.Map(cell.Add, l.RowNumbers(count), l.Const(float64(first)))
	case s.layoutOf(x) == byCols:
		return l.Slice(s.whole(x), first, 0, count, x.Cols())
	}
	p := s.partOf(x)
	if p.rows == nil {
		p.rows = l.Retain(flow.CopyRows(l, s.plain, x, first, count))
	}
	return p.rows
}

// whole returns all of any matrix, as a local node. A copy is kept for as long as x lives.
func (s *splitter) whole(x *flow.Node) *flow.Node {
	l := s.local
	switch value, known := x.Known(); {
	case known:
		return l.Const(value)
	case x.Is(op.Repeated):
		return l.Fill(x.Rows(), x.Cols(), s.whole(x.Arg(0)))
	case x.Is(op.Positions):
		return l.Apply(x.Operator())
	case x.Is(op.Transposed):
		return l.Transpose(s.whole(s.plain.Keep(x.Arg(0))))
	}
	p := s.partOf(x)
	switch {
	case p.whole != nil:
	case p.layout == byRows && x.Pending():
		p.whole = l.Retain(flow.Holding(s.gatherLocal(p), x.Wholes()))
	default:
		p.whole = l.Retain(flow.CopyRows(l, s.plain, x, 0, x.Rows()))
	}
	return p.whole
}

// gathered returns x for an operator that needs all its rows, and that can make use of sparsity.
// Any other can take x itself, which it will find dense.
func (s *splitter) gathered(x *flow.Node) *flow.Node {
	if !s.isSplit(x) || x.Sparse() || !s.anySparse(s.parts[x].rows, x.MaybeSparse()) {
		return x
	}
	s.noteGather(x)
	turn := s.layoutOf(x) == byCols
	shape := x.Shape().Whole().FlippedIf(turn).Shape
	return flow.TransposeIf(s.plain, turn, s.shareEntries(s.plain, s.parts[x].rows, s.cuts(shape.Rows), shape))
}

// band is a matrix whose rows lie on the ranks in order, but by any cuts.
type band struct {
	own         *flow.Node // nil on a rank that has no rows
	cuts        []int64
	cols        int64
	maybeSparse bool
}

// recut returns the rows that this rank has by other cuts.
func (s *splitter) recut(b band, to []int64) *flow.Node {
	switch {
	case slices.Equal(b.cuts, to):
		return b.own
	case s.anySparse(b.own, b.maybeSparse):
		return s.moveEntries(b.own, b.cuts[s.rank], to, b.cols)
	}
	s.inStep(0, tile.Sized(to[len(to)-1], b.cols))
	return s.moveCells(b.own, scaled(b.cuts, b.cols), scaled(to, b.cols), b.cols)
}

// settled returns a band as a matrix, which is split evenly if it is large, and else replicated.
func (s *splitter) settled(b band) *flow.Node {
	switch shape := tile.Sized(b.cuts[len(b.cuts)-1], b.cols); {
	case shape.Cells() == 0:
		return s.plain.Fill(shape.Rows, shape.Cols, s.plain.Const(0))
	case s.Splits(shape.Rows, shape.Cols):
		return s.split(s.recut(b, s.cuts(shape.Rows)), shape.Rows, b.maybeSparse)
	case s.anySparse(b.own, b.maybeSparse && b.cols > 1):
		return s.shareEntries(s.plain, b.own, b.cuts, shape)
	default:
		return s.collect(netGather, shape, b.own, func(out, own tile.View) { s.gatherCells(out, own, b.cuts) }).of
	}
}

// placed returns the rows of piece that fall to this rank, or nil, when it lies from the row top on in a
// split matrix of the given height. They start at this rank's row at.
func (s *splitter) placed(piece *flow.Node, top, height int64) (rows *flow.Node, at int64) {
	if piece.Rows() == height {
		return s.own(piece), 0
	}
	cuts := s.cuts(height)
	to := clipped(cuts, top, piece.Rows())
	first, count := s.share(to)
	if s.layoutOf(piece) == byRows && !piece.Is(op.Repeated) {
		rows = s.recut(band{s.parts[piece].rows, s.cuts(piece.Rows()), piece.Cols(), piece.MaybeSparse()}, to)
		flow.Holding(rows, piece.Wholes())
	} else if all := s.whole(piece); count > 0 {
		rows = s.local.Slice(all, first, 0, count, piece.Cols())
	}
	if count == 0 {
		return nil, 0
	}
	return rows, top + first - cuts[s.rank]
}

// summed returns the sum over the ranks of a local node, which may lack rows and columns at its end.
// A sparse sum that is large is split.
func (s *splitter) summed(term *flow.Node, shape tile.Shape, maybeSparse bool) *flow.Node {
	isSparse := s.anySparse(term, maybeSparse && shape.Cols > 1)
	switch l := s.local; {
	case shape.Cells() == 0:
		return s.plain.Fill(shape.Rows, shape.Cols, s.plain.Const(0))
	case isSparse && s.Splits(shape.Rows, shape.Cols):
		return s.split(s.moveEntries(term, 0, s.cuts(shape.Rows), shape.Cols), shape.Rows, true)
	case isSparse && s.bulky(shape.Rows, shape.Cols):
		return s.shareEntries(s.plain, term, nil, shape)
	case term.Shape() != shape:
		term = l.Assign(l.Fill(shape.Rows, shape.Cols, l.Const(0)), 0, 0, term)
	}
	sum := s.combined(kernel.Sum, term)
	if isSparse { // as it would be in one process, where its zeros would clear NaN
		return flow.ByDensity(s.plain, flow.ToSparse(s.plain, sum))
	}
	return sum
}

// scaled returns cuts in rows as cuts in cells.
func scaled(cuts []int64, cols int64) []int64 {
	cells := make([]int64, len(cuts))
	for i, cut := range cuts {
		cells[i] = cut * cols
	}
	return cells
}

// clipped returns the cuts of the n rows or cells from first on.
func clipped(cuts []int64, first, n int64) []int64 {
	within := make([]int64, len(cuts))
	for i, cut := range cuts {
		within[i] = min(max(cut-first, 0), n)
	}
	return within
}
