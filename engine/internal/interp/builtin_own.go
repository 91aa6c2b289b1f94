package interp

import (
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
)

// ownBuiltins call functions of the calling program.
func ownBuiltins() map[string]builtin { return map[string]builtin{"mapRows": mapRows} }

// Operand is an argument of a function of the calling program: a number, unless Matrix is set.
type Operand struct {
	Matrix *flow.Node
	// Whole says that each call gets all of the matrix, and not just some rows.
	Whole  bool
	Number float64
}

func mapRows(m *machine, _ *ir.Call, args []value) (value, error) {
	name, bound, err := m.opts.Bindings.lookUp(args[0].text)
	if err != nil {
		return value{}, err
	} else if !bound {
		return value{}, ir.Unsupported("mapRows needs an $argument that a Go program has bound to a function, not %.40q", args[0].text)
	}
	f := m.opts.Bindings.find(name).Input.Function
	if f == nil {
		return value{}, &BindingError{name, errors.New("the plan calls it, but it is no function")}
	}
	operands := make([]Operand, len(args)-1)
	for i, v := range args[1:] {
		switch v, err := m.onHost(v); {
		case err != nil:
			return value{}, err
		case v.isNumber():
			operands[i].Number = v.float()
		case v.kind == matrixKind && v.node.Rows() == args[1].node.Rows():
			operands[i].Matrix = v.node
		case v.kind == listKind && v.only().kind == matrixKind:
			operands[i] = Operand{Matrix: v.only().node, Whole: true}
		default:
			return value{}, fmt.Errorf("mapRows takes numbers, matrices of %d rows, and list(W) for a matrix that each call gets whole, not %s",
				args[1].node.Rows(), v.describe())
		}
	}
	n, err := f(operands)
	return matrixValue(n), err
}
