package interp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// Bindings are the $arguments that stand for values of the calling program, sorted by name.
//
// A scalar is the argument's value. For the others the value is a string that
// read and write take in place of a file's name, so one plan serves for both.
type Bindings []Binding

// Binding is an input or an output.
type Binding struct {
	Name   string
	Input  Input
	Output Output
	// Written is set by a write that succeeds.
	IsOutput, Written bool
}

// find returns the binding of a name, or nil.
func (b Bindings) find(name string) *Binding {
	if i, ok := slices.BinarySearchFunc(b, name, func(x Binding, name string) int { return strings.Compare(x.Name, name) }); ok {
		return &b[i]
	}
	return nil
}

// File is a file, and how to read or write it.
type File struct {
	Path    string
	Options matio.Options
	// Before, if set, is called before each read, and gives the file's name in place of Path.
	Before func() (path string, err error)
	// After, if set, is called after each write.
	After func() error
}

// Input has exactly one field set.
type Input struct {
	Scalar *ir.Literal
	File   *File
	// Matrix returns a temporary of the graph.
	Matrix func() (*flow.Node, error)
	// Function is for mapRows. It takes the matrices that are cut by rows, and the other arguments.
	Function func(args []Operand) (*flow.Node, error)
}

// Output has at most one of File, Matrix, Number and Text set. With none, it takes any value and does nothing.
type Output struct {
	File *File
	// Matrix takes a matrix, or a number as a 1 x 1 matrix.
	Matrix func(*flow.Node) error
	// Number takes a number, or a 1 x 1 matrix.
	Number func(float64)
	// Text takes a scalar, as print shows it.
	Text func(string)
	// AtEnd says that what it takes is lost unless the run ends well.
	AtEnd bool
}

// BindingError reports an input or output that cannot be used. It is public, as engine.BindingError.
type BindingError struct {
	// Name is that of the $argument, without the $.
	Name string
	Err  error
}

func (e *BindingError) Error() string { return fmt.Sprintf("$%s: %v", e.Name, e.Err) }

// Unwrap returns the cause.
func (e *BindingError) Unwrap() error { return e.Err }

// What stands around a name in the string that replaces a file's name.
const boundPrefix, boundSuffix = "<Go value $", ">"

// bind gives the bound arguments their values.
func (b Bindings) bind(m *machine, program *ir.Program) {
	for i, name := range program.Arguments {
		if bound := b.find(name); bound != nil && bound.Input.Scalar != nil {
			m.args[i] = boundScalar(bound.Input.Scalar)
		} else if bound != nil {
			m.args[i] = m.opts.Leftovers.boundName(i, name)
		}
	}
}

func boundScalar(x *ir.Literal) value {
	switch x.Type {
	case ir.Int:
		return intValue(x.Int)
	case ir.Boolean:
		return boolValue(x.Int != 0)
	case ir.String:
		return stringValue(x.Text)
	default:
		return doubleValue(x.Double)
	}
}

// lookUp returns the name of the binding that a path stands for, if any. A path that was built from one is an error.
func (b Bindings) lookUp(path string) (name string, bound bool, err error) {
	_, rest, found := strings.Cut(path, boundPrefix)
	if name, _, _ = strings.Cut(rest, boundSuffix); !found || b.find(name) == nil {
		return "", false, nil
	}
	if path != boundPrefix+name+boundSuffix {
		err = &BindingError{name, errors.New("it is bound to a Go value, so it cannot be part of a file's name")}
	}
	return name, true, err
}

// readBound does the work of read if the path stands for an input.
func readBound(m *machine, c *ir.Call, args []value) (v value, bound bool, err error) {
	b := m.opts.Bindings
	name, bound, err := b.lookUp(args[0].text)
	if !bound || err != nil {
		return value{}, bound, err
	}
	switch in := b.find(name).Input; {
	case in.File != nil:
		v, err = readBoundFile(m, c, args, in.File)
	case in.Matrix != nil:
		var n *flow.Node
		if n, err = in.Matrix(); err == nil {
			v = matrixValue(m.job.Divide(n))
			noteUnusedColumns(m, c, args, name)
		}
	case in.Function != nil:
		err = &BindingError{name, errors.New("the plan reads it, but it is a function")}
	default:
		err = &BindingError{name, errors.New("the plan reads it, but it is an output")}
	}
	if err == nil && v.kind == matrixKind {
		err = checkClaimedShape(c, args, name, shapeOf(v.node))
	}
	return v, true, err
}

// checkClaimedShape holds an input to the rows= and cols= of its read.
func checkClaimedShape(c *ir.Call, args []value, name string, got shape) error {
	for _, side := range []struct {
		param string
		size  int64
	}{{"rows", got.rows}, {"cols", got.cols}} {
		i := slices.IndexFunc(c.Native.Params, func(p ir.Param) bool { return p.Name == side.param })
		if want := args[i].intOr(0); want > 0 && want != side.size {
			return &BindingError{name, fmt.Errorf("it is %v, but the plan reads it with %s=%d", got, side.param, want)}
		}
	}
	return nil
}

// writeBound does the work of write if the path stands for an output.
func writeBound(m *machine, args []value) (bound bool, err error) {
	b := m.opts.Bindings
	name, bound, err := b.lookUp(args[1].text)
	if !bound || err != nil {
		return bound, err
	}
	out := b.find(name)
	if !out.IsOutput {
		return true, &BindingError{name, errors.New("the plan writes it, but it is an input")}
	}
	if err = deliver(m, name, out.Output, args); err == nil {
		out.Written = true
	}
	return true, err
}

func deliver(m *machine, name string, out Output, args []value) error {
	x := args[0]
	switch {
	case out.File != nil:
		return writeBoundFile(m, args, out.File)
	case out.Matrix == nil && out.Number == nil && out.Text == nil:
		return nil
	case out.Matrix != nil && x.isNumeric():
		return out.Matrix(m.nodeOf(x))
	case out.Number != nil && x.isNumeric() && (x.node == nil || shapeOf(x.node) == shape{1, 1}):
		number, err := m.g.Value(m.nodeOf(x))
		out.Number(number)
		return err
	case out.Text != nil && x.isScalar():
		x, err := m.onHost(x)
		out.Text(scalarText(x))
		return err
	}
	want := "a matrix or a number"
	if out.Number != nil {
		want = "one number"
	} else if out.Text != nil {
		want = "a scalar"
	}
	return &BindingError{name, fmt.Errorf("the output takes %s, but the plan writes %s", want, x.describe())}
}
