package resolve

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
)

// limitsOf returns the parts of a condition, all of which must hold, that compare a counter of the loop's iterations with a bound.
func limitsOf(test ir.Expr, body *ir.Block) []*ir.Binary {
	e, ok := test.(*ir.Binary)
	switch {
	case !ok:
	case e.Op == cell.And:
		return append(limitsOf(e.X, body), limitsOf(e.Y, body)...)
	case e.Op == cell.Less || e.Op == cell.LessEqual:
		if x, ok := e.X.(*ir.Variable); ok && slices.ContainsFunc(body.Stmts, func(s ir.Stmt) bool { return addsOne(s, x.Slot) }) {
			return []*ir.Binary{e}
		}
	}
	return nil
}

// addsOne reports x += 1 or x = x + 1.
func addsOne(stmt ir.Stmt, slot int) bool {
	s, ok := stmt.(*ir.Assign)
	if !ok || s.Target.Slot != slot || s.Target.Part != nil {
		return false
	}
	step := s.Value
	if !s.Accumulate {
		sum, ok := step.(*ir.Binary)
		if !ok || sum.Op != cell.Add {
			return false
		}
		if x, ok := sum.X.(*ir.Variable); !ok || x.Slot != slot {
			return false
		}
		step = sum.Y
	}
	one, ok := step.(*ir.Literal)
	return ok && (one.Type == ir.Int && one.Int == 1 || one.Type == ir.Double && one.Double == 1)
}
