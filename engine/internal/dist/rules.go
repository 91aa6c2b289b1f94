package dist

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/matrix"
)

// Apply implements [flow.Transform], with one rule for each pattern of access.
func (s *splitter) Apply(o op.Operator, args []*flow.Node) *flow.Node {
	t, lead := s.plain.TraitsOf(o, args), s.leader(args)
	if t.Rows == 0 || t.Cols == 0 || lead == nil && !s.grows(t.Shape, args) {
		return nil
	}
	defer s.local.Unwind(s.local.Mark())
	for _, arg := range args {
		if s.isSplit(arg) { // its rows are rounded as the whole is
			flow.Holding(s.parts[arg].rows, arg.Wholes())
		}
	}
	switch t.Access {
	case op.Repeated:
		return s.divide(s.plain.Fill(t.Rows, t.Cols, args[0]))
	case op.Positions:
		return s.divide(s.plain.Apply(o))
	case op.Generated:
		return s.split(s.local.Apply(o.(op.Divisible).Part(s.share(s.cuts(t.Rows)))), t.Rows, t.GivesSparse)
	case op.Cellwise:
		turn := s.layoutOf(lead) == byCols
		own := s.local.Map(t.Func, s.aligned(turn, args)...)
		return s.turnedIf(turn, s.split(own, t.Whole().FlippedIf(turn).Rows, anyMaybeSparse(args)))
	case op.Product:
		return product(s, args[0], args[1])
	}
	if lead == nil {
		return nil
	}
	switch t.Access {
	case op.Transposed:
		return s.turnedIf(true, lead)
	case op.Reduced:
		return reduce(s, &t, lead)
	case op.Range:
		return slice(s, lead, tile.Rect{Row: t.Row, Col: t.Col, Shape: t.Shape})
	case op.Inserted:
		return assign(s, &t, args[0], args[1])
	case op.Joined:
		return bind(s, &t, s.layoutOf(lead) == byCols, args)
	case op.Reshaped:
		return reshape(s, lead, t.Shape)
	default:
		return applyAny(s, o, &t, lead, args)
	}
}

// applyAny is for the operators that have no builder of their own. One that cannot work on split arguments
// gets them whole, and its result is split again, so that the work after it is shared.
func applyAny(s *splitter, o op.Operator, t *op.Traits, lead *flow.Node, args []*flow.Node) *flow.Node {
	l, walked := s.local, -1
	for i, arg := range args {
		if t.WholeArgs&(1<<i) == 0 && s.layoutOf(arg) == byRows {
			walked = i
		}
	}
	switch sorter, sorts := o.(op.Sorter); {
	case sorts && walked >= 0:
		return order(s, sorter, lead)
	case t.Fused == op.Scanned && walked >= 0 && scanJoins[t.Reduction] != nil && s.r.TypeOf(t.Shape) == matrix.Float64:
		return scan(s, o, t.Reduction, lead)
	case t.Access == op.Rowwise && walked >= 0:
		return rowwise(s, o, t, args)
	case t.Access == op.SumOfRows && walked >= 0:
		return s.combined(t.Reduction, l.Apply(o, s.aligned(false, args)...))
	case t.Access == op.Columnwise && s.layoutOf(lead) == byCols:
		return s.turnedIf(true, s.split(l.Transpose(l.Apply(o, l.Transpose(s.parts[lead].rows))), t.Cols, false))
	case t.Access == op.SumOfCells:
		term := l.Apply(o, s.aligned(s.layoutOf(lead) == byCols, args)...)
		if t.Rows == op.Unknown {
			size := s.spans(term.Rows(), term.Cols())
			t.Shape = tile.Sized(size[0].Most, size[1].Most)
		}
		return s.summed(term, t.Shape, t.GivesSparse)
	}
	for i, arg := range args {
		args[i] = s.gathered(arg)
	}
	return s.divide(s.plain.Apply(o, args...))
}

func rowwise(s *splitter, o op.Operator, t *op.Traits, args []*flow.Node) *flow.Node {
	maybeSparse := t.GivesSparse || t.TakesSparse && anyMaybeSparse(args)
	for i, arg := range args {
		if t.WholeArgs&(1<<i) != 0 {
			args[i] = s.whole(arg)
		} else {
			args[i] = s.own(arg)
		}
	}
	if t.Rows != op.Unknown {
		if divisible, ok := o.(op.Divisible); ok {
			o = divisible.Part(s.share(s.cuts(t.Rows)))
		}
		return s.split(s.local.Apply(o, args...), t.Rows, maybeSparse)
	}
	b := band{own: s.local.Apply(o, args...), cuts: make([]int64, s.team.Size()+1), cols: t.Cols, maybeSparse: maybeSparse}
	s.agreeBy(1, func() error {
		counts, err := ranks.Each(s.r.Ctx, s.team, b.own.Rows())
		for rank, count := range counts {
			b.cuts[rank+1] = b.cuts[rank] + count
		}
		return err
	})
	return s.settled(b)
}

// leader returns the split operand whose layout the others follow, or nil.
func (s *splitter) leader(operands []*flow.Node) (lead *flow.Node) {
	for _, n := range operands {
		if s.isSplit(n) && (lead == nil || lead.Is(op.Repeated) || !n.Is(op.Repeated) && n.Cells() > lead.Cells()) {
			lead = n
		}
	}
	return lead
}

// grows reports a large result of operands that are smaller.
func (s *splitter) grows(result tile.Shape, operands []*flow.Node) bool {
	return s.Splits(result.Rows, result.Cols) && !slices.ContainsFunc(operands, func(n *flow.Node) bool { return n.Cells() >= result.Cells() })
}

func anyMaybeSparse(nodes []*flow.Node) bool {
	return slices.ContainsFunc(nodes, (*flow.Node).MaybeSparse)
}

func reduce(s *splitter, t *op.Traits, x *flow.Node) *flow.Node {
	turn, over := s.layoutOf(x) == byCols, t.Axis
	if turn {
		over = over.T()
	}
	own := s.local.Reduce(t.Reduction, over, s.parts[x].rows)
	if over == op.EachRow {
		return s.turnedIf(turn, s.split(own, t.Cells(), false))
	}
	return s.turnedIf(turn, s.combined(t.Reduction, own))
}

func product(s *splitter, a, b *flow.Node) *flow.Node {
	l, left, right, shape := s.local, s.layoutOf(a), s.layoutOf(b), tile.Sized(a.Rows(), b.Cols())
	// A matrix of one number is at hand in any layout.
	if a.Is(op.Repeated) && right != replicated {
		left = replicated
	} else if b.Is(op.Repeated) {
		right = replicated
	}
	maybeSparse := a.MaybeSparse() && b.MaybeSparse() || a.Cols() == 1 && (a.MaybeSparse() || b.MaybeSparse())
	switch {
	case a.Cols() == 0 || left == replicated && right == replicated && !s.grows(shape, []*flow.Node{a, b}):
		return nil
	case right == byCols && (left == replicated || b.Cells() > a.Cells()):
		return s.turnedIf(true, s.split(l.MatMul(s.parts[b].rows, l.Transpose(s.whole(a))), shape.Cols, maybeSparse))
	case left == byCols || right == byRows && sumsForLess(s, a, b, left):
		n := s.summed(l.MatMul(l.Transpose(s.own(s.turnedIf(true, a))), s.own(b)), shape, maybeSparse)
		if !s.isSplit(n) && !shape.Vector() && n.Cells() >= min(a.Cells(), b.Cells()) {
			s.noteGather(n)
		}
		return n
	}
	return s.split(l.MatMul(s.own(a), s.whole(b)), shape.Rows, maybeSparse)
}

// sumsForLess reports that to sum a product over the ranks costs less than to gather b, which is split by rows.
func sumsForLess(s *splitter, a, b *flow.Node, left layout) bool {
	switch {
	case left == replicated:
		return a.Rows() < a.Cols() || !s.Splits(a.Rows(), b.Cols())
	case b.Cols() == 1 || b.MaybeSparse():
		return false
	case a.MaybeSparse():
		return a.Rows() < a.Cols()/4
	}
	return a.Cells()+a.Rows()*b.Cols() < b.Cells()
}
