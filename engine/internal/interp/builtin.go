package interp

import "github.com/spillway-engine/spillway/internal/ir"

// builtin implements a native function. args has a value for each parameter,
// converted to its type and on the host if that is Double, or unset if it was
// left out; any further arguments follow. Several results come as a list.
// The value is ignored if there is an error.
type builtin func(m *machine, c *ir.Call, args []value) (value, error)

// builtins is indexed by ir.Native.ID. So is onFrames, which has the functions that are different when their first argument is a frame.
var builtins, onFrames []builtin

// topics are the implementations by name, a table for each file.
func topics() []map[string]builtin {
	return []map[string]builtin{
		aggregateBuiltins(), castBuiltins(), cellwiseBuiltins(), fileBuiltins(),
		generateBuiltins(), listBuiltins(), printBuiltins(), reorganiseBuiltins(),
		evalBuiltins(), scanBuiltins(), selectBuiltins(), tableBuiltins(), quantileBuiltins(), distributionBuiltins(),
		imageBuiltins(), factorBuiltins(), distinctBuiltins(), ownBuiltins(),
		frameBuiltins(), transformBuiltins(), modelBuiltins(),
	}
}

// The table cannot have an initialiser, since functions in it may call back into the interpreter.
func init() {
	builtins, onFrames = make([]builtin, len(ir.Natives())), make([]builtin, len(ir.Natives()))
	tables, overloads := topics(), frameOverloads()
	for _, n := range ir.Natives() {
		onFrames[n.ID] = overloads[n.Name]
		if n.Cell != nil {
			builtins[n.ID] = applyCell
		}
		for _, table := range tables {
			if f := table[n.Name]; f != nil {
				builtins[n.ID] = f
			}
		}
	}
}
