package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// The arithmetic that works on split matrices. Each method is that of [Graph].

// leader returns the split operand whose layout the others follow, or nil.
func leader(operands ...*Node) (lead *Node) {
	for _, n := range operands {
		if n.isSplit() && (lead == nil || lead.kind == filled || n.kind != filled && n.cells() > lead.cells()) {
			lead = n
		}
	}
	return lead
}

// grows reports a large result of operands that are not.
func (s *Spread) grows(rows, cols int64, operands ...*Node) bool {
	return s.large(rows, cols) && !slices.ContainsFunc(operands, func(n *Node) bool { return n.cells() >= rows*cols })
}

func anyMaybeSparse(nodes ...*Node) bool { return slices.ContainsFunc(nodes, (*Node).MaybeSparse) }

// turnedIf returns x or its transpose.
func (s *Spread) turnedIf(turn bool, x *Node) *Node {
	if turn {
		return s.Transpose(x)
	}
	return x
}

// aligned returns the local nodes of cellwise operands, or of their transposes. One row goes with all.
func (s *Spread) aligned(turn bool, operands []*Node) []*Node {
	parts := make([]*Node, len(operands))
	for i, n := range operands {
		if n = s.turnedIf(turn, n); n.rows == 1 {
			parts[i] = s.whole(n)
		} else {
			parts[i] = s.own(n)
		}
	}
	return parts
}

// rowwise returns the matrix whose rows build makes of this rank's rows of x.
func (s *Spread) rowwise(x *Node, sparse bool, build func(l *Graph, own *Node) *Node) *Node {
	defer s.leave(s.local.Mark())
	own := build(s.local, s.own(x))
	return s.split(own, x.rows, own.cols, sparse)
}

// Transpose is [Graph.Transpose].
func (s *Spread) Transpose(x *Node) *Node {
	n := s.Graph.Transpose(x)
	if p := x.portion; x.isSplit() {
		s.attach(n, byRows+byCols-p.layout, p.rows, p.sparse)
	}
	return n
}

// Map is [Graph.Map].
func (s *Spread) Map(f *cell.Func, args ...*Node) *Node {
	if s.local == nil {
		return s.Graph.Map(f, args...)
	}
	rows, cols := int64(1), int64(1)
	for _, arg := range args {
		if arg.rows != 1 {
			rows = arg.rows
		}
		if arg.cols != 1 {
			cols = arg.cols
		}
	}
	lead := leader(args...)
	if rows == 0 || cols == 0 || lead == nil && !s.grows(rows, cols, args...) {
		return s.Graph.Map(f, args...)
	}
	defer s.leave(s.local.Mark())
	turn := lead != nil && lead.layout() == byCols
	if turn {
		rows, cols = cols, rows
	}
	return s.turnedIf(turn, s.split(s.local.Map(f, s.aligned(turn, args)...), rows, cols, anyMaybeSparse(args...)))
}

// Reduce is [Graph.Reduce].
func (s *Spread) Reduce(op kernel.Reduction, over Axis, x *Node) *Node {
	if !x.isSplit() {
		return s.Graph.Reduce(op, over, x)
	}
	return s.fold(op, over, x, func(over Axis, own *Node, _ bool) *Node { return s.local.Reduce(op, over, own) })
}

// fold reduces a split matrix, given how to reduce some rows of it or, if it is turned, of its transpose.
func (s *Spread) fold(op kernel.Reduction, over Axis, x *Node, build func(over Axis, own *Node, turned bool) *Node) *Node {
	defer s.leave(s.local.Mark())
	turn, height := x.layout() == byCols, x.rows
	if turn {
		over, height = [...]Axis{All: All, EachRow: EachCol, EachCol: EachRow}[over], x.cols
	}
	own := build(over, x.portion.rows, turn)
	if over == EachRow {
		return s.turnedIf(turn, s.split(own, height, 1, false))
	}
	return s.turnedIf(turn, s.combined(op, own))
}

// SquaresAbout is [Graph.SquaresAbout].
func (s *Spread) SquaresAbout(over Axis, x, mean *Node) *Node {
	if !x.isSplit() {
		return s.Graph.SquaresAbout(over, x, mean)
	}
	return s.fold(kernel.Sum, over, x, func(over Axis, own *Node, turned bool) *Node {
		return s.local.SquaresAbout(over, own, s.aligned(turned, []*Node{mean})[0])
	})
}

// LastColumnOf is [Graph.LastColumnOf].
func (s *Spread) LastColumnOf(x, wanted *Node) *Node {
	switch x.layout() {
	case byRows:
		return s.rowwise(x, false, func(l *Graph, own *Node) *Node { return l.LastColumnOf(own, s.own(wanted)) })
	case byCols:
		return s.Reduce(kernel.Max, EachRow, s.Map(cell.Mul, s.Map(cell.Equal, x, wanted), s.ColNumbers(x.cols)))
	default:
		return s.Graph.LastColumnOf(x, wanted)
	}
}

// MatMul is [Graph.MatMul].
func (s *Spread) MatMul(a, b *Node) *Node {
	if s.local == nil {
		return s.Graph.MatMul(a, b)
	}
	if x, y, ok := a.split(); ok && cost(y, b)+work(x.rows, x.cols, b.cols) < (cost(x, y)+cost(a, b))/2 {
		a.supersede()
		return s.MatMul(x, s.MatMul(y, b))
	}
	if y, z, ok := b.split(); ok && cost(a, y)+work(a.rows, z.rows, z.cols) < (cost(y, z)+cost(a, b))/2 {
		b.supersede()
		return s.MatMul(s.MatMul(a, y), z)
	}
	n := s.product(a, b)
	if n.pending() && n.refs == 1 {
		n.factors = [2]*Node{a, b}
	}
	return n
}

// supersede says that a product will not be needed after all.
func (n *Node) supersede() {
	if n, _ = n.untransposed(); n.portion != nil {
		n.portion.spare = true
	}
}

func (s *Spread) product(a, b *Node) *Node {
	left, right := a.layout(), b.layout()
	// A matrix of one number is at hand in any layout.
	if a.kind == filled && right != replicated {
		left = replicated
	} else if b.kind == filled {
		right = replicated
	}
	if a.cells() == 0 || b.cells() == 0 || left == replicated && right == replicated && !s.grows(a.rows, b.cols, a, b) {
		return s.multiply(a, b)
	}
	defer s.leave(s.local.Mark())
	l, sparse := s.local, a.MaybeSparse() && b.MaybeSparse() || a.cols == 1 && anyMaybeSparse(a, b)
	switch {
	case right == byCols && (left == replicated || b.cells() > a.cells()):
		return s.Transpose(s.split(l.MatMul(b.portion.rows, l.Transpose(s.whole(a))), b.cols, a.rows, sparse))
	case left == byCols || right == byRows && s.sumsForLess(a, b, left):
		n := s.summed(l.MatMul(l.Transpose(s.own(s.Transpose(a))), s.own(b)), a.rows, b.cols, sparse)
		if !n.isSplit() && min(n.rows, n.cols) > 1 && n.cells() >= min(a.cells(), b.cells()) {
			s.noteGather(n, s.site)
		}
		return n
	}
	return s.split(l.MatMul(s.own(a), s.whole(b)), a.rows, b.cols, sparse)
}

// sumsForLess reports that to sum a product over the ranks costs less than to gather b, which is split by rows.
func (s *Spread) sumsForLess(a, b *Node, left layout) bool {
	switch {
	case left == replicated:
		return a.rows < a.cols || !s.large(a.rows, b.cols)
	case b.cols == 1 || b.MaybeSparse():
		return false
	case a.MaybeSparse():
		return a.rows < a.cols/4
	}
	return a.cells()+a.rows*b.cols < b.cells()
}

// Diagonal is [Graph.Diagonal].
func (s *Spread) Diagonal(x *Node) *Node {
	a, b, isProduct := x.split()
	switch {
	case isProduct && x.cols > 1 && leader(x, a, b) != nil:
		x.supersede()
		return s.Reduce(kernel.Sum, EachRow, s.Map(cell.Mul, a, s.Transpose(b)))
	case !x.isSplit():
		return s.Graph.Diagonal(x)
	case x.cols == 1 && x.rows <= mostDenseDiagonal:
		return s.resplit(s.Diag(x), x)
	}
	first, count := s.ownRows(x.rows)
	if x.cols == 1 {
		return s.rowwise(x, true, func(l *Graph, own *Node) *Node { return l.Assign(l.SparseZeros(count, x.rows), 0, first, l.Diag(own)) })
	}
	return s.rowwise(s.turnedIf(x.layout() == byCols, x), false, func(l *Graph, own *Node) *Node {
		return l.Diag(l.Slice(own, 0, first, count, count))
	})
}

// Table is [Graph.Table]. Each rank counts its own pairs.
func (s *Spread) Table(a, b, weights *Node, rows, cols int64) (*Node, error) {
	lead := leader(a, b, weights)
	if lead == nil {
		return s.Graph.Table(a, b, weights, rows, cols)
	}
	defer s.leave(s.local.Mark())
	parts := s.aligned(lead.layout() == byCols, []*Node{a, b, weights})
	if s.fail(nil) {
		return nil, s.failure
	}
	term, err := s.local.Table(parts[0], parts[1], parts[2], rows, cols)
	if s.fail(err) {
		return nil, s.failure
	}
	if rows < 0 || cols < 0 {
		size := s.spans(term.rows, term.cols)
		rows, cols = size[0].Most, size[1].Most
	}
	n := s.summed(term, rows, cols, true)
	return n, s.failure
}
