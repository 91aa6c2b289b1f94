package interp

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/ir"
)

// What saving and resuming must know of a program's text.

// wayTo returns the turns that lead to a statement, which is returned too, or nil: its place in each block, and 0 or 1 for each branch.
func wayTo(b *ir.Block, target *ir.StmtInfo) (turns []int, found ir.Stmt) {
	for i, stmt := range b.Stmts {
		if stmt.Info() == target {
			return []int{i}, stmt
		}
		inner := blocksOf(stmt)
		for branch, block := range inner {
			if turns, found = wayTo(block, target); found != nil && len(inner) > 1 {
				return slices.Insert(turns, 0, i, branch), found
			} else if found != nil {
				return slices.Insert(turns, 0, i), found
			}
		}
	}
	return nil, nil
}

func blocksOf(stmt ir.Stmt) []*ir.Block {
	switch s := stmt.(type) {
	case *ir.If:
		return []*ir.Block{&s.Then, &s.Else}
	case *ir.While:
		return []*ir.Block{&s.Body}
	case *ir.For:
		return []*ir.Block{&s.Body}
	default:
		return nil
	}
}

// wholeCall returns the call that is all of a statement's value, or nil.
func wholeCall(stmt ir.Stmt) (c *ir.Call) {
	switch s := stmt.(type) {
	case *ir.Assign:
		c, _ = s.Value.(*ir.Call)
	case *ir.Invoke:
		c = s.Call
	}
	return c
}

// valueOf returns what a simple statement evaluates, or nil for any other.
func valueOf(stmt ir.Stmt) ir.Expr {
	switch s := stmt.(type) {
	case *ir.Assign:
		return s.Value
	case *ir.Invoke:
		return s.Call
	default:
		return nil
	}
}

// nests reports a simple statement that may come to a loop through a call that is not all of it.
func (s *Saver) nests(stmt ir.Stmt) bool {
	nests, known := s.nesting[stmt.Info()]
	if known {
		return nests
	}
	if c := wholeCall(stmt); c != nil && c.Function != nil {
		nests = slices.ContainsFunc(c.Args, func(arg ir.Arg) bool { return s.mayLoop(arg.Value) })
	} else {
		nests = s.mayLoop(valueOf(stmt))
	}
	s.nesting[stmt.Info()] = nests
	return nests
}

// mayLoop reports an expression, which may be nil, that calls a function with a loop.
func (s *Saver) mayLoop(e ir.Expr) bool {
	c, calls := e.(*ir.Call)
	return calls && (c.Native != nil && evalBuiltins()[c.Native.Name] != nil || s.hasLoop(c.Function) || s.hasLoop(c.ForScalar)) ||
		slices.ContainsFunc(ir.Operands(e), s.mayLoop)
}

func (s *Saver) hasLoop(f *ir.Function) bool {
	has, known := s.looping[f]
	if f == nil || known {
		return has
	}
	s.looping[f] = true // for a call of itself
	s.looping[f] = s.loopsIn(&f.Body)
	return s.looping[f]
}

func (s *Saver) loopsIn(b *ir.Block) bool {
	return slices.ContainsFunc(b.Stmts, func(stmt ir.Stmt) bool {
		inner := blocksOf(stmt)
		return len(inner) == 1 || s.mayLoop(valueOf(stmt)) || slices.ContainsFunc(inner, s.loopsIn)
	})
}
