package interp

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/ir"
)

// independence is what the text of a parfor says about running its iterations side by side.
type independence struct {
	// holds says that no iteration can notice another, and that one is likely to be worth handing over.
	holds bool
	// results are the variables that iterations assign parts of, or add to, and never read. inputs are those that they only read.
	results, inputs []int
}

func independenceOf(s *ir.For) independence {
	c := &bodyCheck{barred: topicsOfEffect(), called: map[*ir.Function]bool{}, used: map[int]bool{}, assigned: map[int]bool{}}
	c.block(&s.Body, true)
	in := independence{holds: c.substantial && !c.affects && !s.Serial && !c.assigned[s.Counter.Slot]}
	for _, slot := range s.Writes {
		if !c.used[slot] {
			in.results = append(in.results, slot)
		} else if slices.Contains(s.Carried, slot) {
			in.holds = false
		}
	}
	in.inputs = slices.DeleteFunc(slices.Clone(s.Reads), func(slot int) bool { return slot == s.Counter.Slot || slices.Contains(s.Writes, slot) })
	return in
}

// topicsOfEffect are the functions that touch files, or may call ones that do, or are the calling program's.
func topicsOfEffect() []map[string]builtin {
	return []map[string]builtin{fileBuiltins(), modelBuiltins(), evalBuiltins(), ownBuiltins()}
}

// bodyCheck goes through a loop's body, and the functions that it reaches.
type bodyCheck struct {
	barred []map[string]builtin
	called map[*ir.Function]bool
	// used has the variables of the body that it reads, or replaces whole, and assigned those that it changes in any way.
	used, assigned map[int]bool
	// substantial says that there is a loop or a call of a function written in DML, and affects that a barred function is called.
	substantial, affects bool
}

// block takes the statements of the body itself if own is set, and else those of a function.
func (c *bodyCheck) block(b *ir.Block, own bool) {
	for _, stmt := range b.Stmts {
		switch s := stmt.(type) {
		case *ir.Assign:
			c.target(&s.Target, s.Accumulate, own)
			c.exprs(own, s.Value)
		case *ir.Invoke:
			for i := range s.Targets {
				c.target(&s.Targets[i], false, own)
			}
			c.exprs(own, s.Call)
		case *ir.If:
			c.exprs(own, s.Test)
			c.block(&s.Then, own)
			c.block(&s.Else, own)
		case *ir.While:
			c.substantial = true
			c.exprs(own, s.Test)
			c.block(&s.Body, own)
		case *ir.For:
			c.substantial = true
			c.target(&s.Counter, false, own)
			c.exprs(own, s.From, s.To, s.Step)
			c.block(&s.Body, own)
		}
	}
}

func (c *bodyCheck) target(t *ir.Target, accumulate, own bool) {
	if t.Part != nil {
		c.exprs(own, t.Part.Bounds()...)
	}
	if own {
		c.assigned[t.Slot], c.used[t.Slot] = true, c.used[t.Slot] || t.Part == nil && !accumulate
	}
}

func (c *bodyCheck) exprs(own bool, list ...ir.Expr) {
	for _, e := range list {
		c.exprs(own, ir.Operands(e)...)
		switch e := e.(type) {
		case *ir.Variable:
			c.used[e.Slot] = c.used[e.Slot] || own
		case *ir.Call:
			c.affects = c.affects || e.Native != nil && slices.ContainsFunc(c.barred, func(topic map[string]builtin) bool { return topic[e.Native.Name] != nil })
			c.function(e.Function)
			c.function(e.ForScalar)
		}
	}
}

func (c *bodyCheck) function(f *ir.Function) {
	if f == nil || c.called[f] {
		return
	}
	c.called[f], c.substantial = true, true
	for _, p := range f.Params {
		c.exprs(false, p.Default)
	}
	c.block(&f.Body, false)
}
