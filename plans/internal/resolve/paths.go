package resolve

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/ir"
)

// notePath records a call that takes an $argument as its path, at once or through a variable.
func (s *scope) notePath(c *ir.Call) {
	if c.Native == nil {
		return
	}
	reads := slices.Contains([]string{"read", "readGraph", "readModel"}, c.Native.Name)
	if !reads && c.Native.Name != "write" && c.Native.Name != "writeModel" {
		return
	}
	for _, arg := range c.Args {
		if arg.Param >= len(c.Native.Params) || c.Native.Params[arg.Param].Name != "path" {
			continue
		}
		for _, index := range s.argumentsIn(arg.Value) {
			use := &s.program.Uses[index]
			use.Read, use.Written = use.Read || reads, use.Written || !reads
		}
	}
}

// argumentsIn returns the $arguments whose very value e may have.
func (s *scope) argumentsIn(e ir.Expr) []int {
	switch e := e.(type) {
	case *ir.Argument:
		return append(slices.Clip(s.argumentsIn(e.Default)), e.Index)
	case *ir.Variable:
		return s.aliases[e.Slot]
	default:
		return nil
	}
}
