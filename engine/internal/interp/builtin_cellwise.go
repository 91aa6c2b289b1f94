package interp

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/kernel"
)

func cellwiseBuiltins() map[string]builtin {
	return map[string]builtin{
		"min": extreme(cell.Min, kernel.Min), "max": extreme(cell.Max, kernel.Max),
		"log": logarithm, "ifelse": ifElse, "replace": replace,
		"contains": contains, "outer": outer, "ppred": predicate, "mapCells": mapCells,
	}
}

func applyCell(m *machine, c *ir.Call, args []value) (value, error) {
	if len(args) == 1 {
		return applyUnary(m, c.Native.Cell, args[0])
	}
	v, err := applyBinary(m, c.Native.Cell, args[0], args[1])
	if c.Native.Cell.Integer && args[0].kind == intKind && args[1].kind == intKind && !math.IsNaN(v.float()) {
		return intValue(int64(v.float())), err
	}
	return v, err
}

// extreme is min or max: of a matrix's cells, or else cellwise of its arguments.
func extreme(f *cell.Func, by kernel.Reduction) builtin {
	return func(m *machine, _ *ir.Call, args []value) (result value, err error) {
		result = args[0]
		if len(args) == 1 && result.kind == matrixKind {
			return lazyValue(m.g.Reduce(by, op.All, result.node)), nil
		}
		for i := 1; i < len(args) && err == nil; i++ {
			result, err = applyBinary(m, f, result, args[i])
		}
		return result, err
	}
}

func logarithm(m *machine, _ *ir.Call, args []value) (value, error) {
	x, err := applyUnary(m, cell.Log, args[0])
	if err != nil || args[1].kind == unset {
		return x, err
	}
	base, err := applyUnary(m, cell.Log, args[1])
	if err != nil {
		return value{}, err
	}
	return applyBinary(m, cell.Div, x, base)
}

func ifElse(m *machine, c *ir.Call, args []value) (value, error) {
	like, err := commonShape(c, args)
	if err != nil {
		return value{}, err
	}
	test, yes, no := args[0], args[1], args[2]
	if test.kind == matrixKind {
		return matrixValue(m.g.Map(cell.IfElse, test.node, m.nodeOf(yes), m.nodeOf(no))), nil
	}
	if test, err = m.onHost(test); err != nil {
		return value{}, err
	}
	chosen := no
	if test.float() != 0 {
		chosen = yes
	}
	if like != nil && chosen.kind != matrixKind {
		return matrixValue(filledWith(m, shapeOf(like), chosen)), nil
	}
	return chosen, nil
}

// commonShape returns a matrix among c's arguments, if there is one, once it has seen that the others suit it.
func commonShape(c *ir.Call, args []value) (*flow.Node, error) {
	i := slices.IndexFunc(args, func(v value) bool { return v.kind == matrixKind })
	if i < 0 {
		return nil, nil
	}
	for _, v := range args {
		if !v.isNumeric() || v.kind == matrixKind && shapeOf(v.node) != shapeOf(args[i].node) {
			return nil, fmt.Errorf("%s takes numbers and matrices of one shape, not %s with %s", c.Name, args[i].describe(), v.describe())
		}
	}
	return args[i].node, nil
}

func replace(m *machine, _ *ir.Call, args []value) (value, error) {
	return matrixValue(replaced(m, args[0].node, args[1].float(), args[2].float())), nil
}

// replaced builds x with replacement for each cell that is pattern, which may be NaN.
func replaced(m *machine, x *flow.Node, pattern, replacement float64) *flow.Node {
	return m.g.Map(cell.IfElse, matches(m, x, pattern), m.g.Const(replacement), x)
}

func matches(m *machine, x *flow.Node, pattern float64) *flow.Node {
	if math.IsNaN(pattern) {
		return m.g.Map(cell.IsNaN, x)
	}
	return m.g.Map(cell.Equal, x, m.g.Const(pattern))
}

// contains tells whether any cell is a number, or for each row whether it is a given one.
func contains(m *machine, _ *ir.Call, args []value) (value, error) {
	g, x := m.g, args[0].node
	pattern, err := m.onHost(args[1])
	switch {
	case err != nil:
		return value{}, err
	case pattern.kind != matrixKind:
		count, err := g.Value(g.Reduce(kernel.Sum, op.All, matches(m, x, pattern.float())))
		return boolValue(count > 0), err
	case shapeOf(pattern.node) != (shape{1, x.Cols()}):
		return value{}, fmt.Errorf("pattern must be a number or a row of %d, not %s", x.Cols(), pattern.describe())
	}
	bothNaN := g.Map(cell.And, g.Map(cell.IsNaN, x), g.Map(cell.IsNaN, pattern.node))
	same := g.Reduce(kernel.Sum, op.EachRow, g.Map(cell.Or, g.Map(cell.Equal, x, pattern.node), bothNaN))
	return matrixValue(g.Map(cell.Equal, same, g.Const(float64(x.Cols())))), nil
}

func outer(m *machine, _ *ir.Call, args []value) (value, error) {
	x, y, f := args[0], args[1], cell.Lookup(args[2].text)
	switch {
	case f == nil || f.Arity() != 2:
		return value{}, fmt.Errorf("op must be a cellwise operator, min, max or xor, not %.40q", args[2].text)
	case x.node.Cols() == 1 && y.node.Cols() > 1 && x.node.Rows() == y.node.Rows(): // a row that is repeated already
		return matrixValue(cellwise(m, f, x, y)), nil
	case x.node.Cols() != 1 || y.node.Rows() != 1:
		return value{}, fmt.Errorf("outer needs a column and a row, not %s and %s", x.describe(), y.describe())
	}
	return applyBinary(m, f, x, y)
}

func predicate(m *machine, _ *ir.Call, args []value) (value, error) {
	f := cell.Lookup(args[2].text)
	if compare(f, "", "").kind == unset {
		return value{}, fmt.Errorf("op must be a comparison, not %.40q", args[2].text)
	}
	return applyBinary(m, f, args[0], args[1])
}

// mapCells applies a cellwise function with none of DML's special cases, and repeats any operand that has one row or one column.
func mapCells(m *machine, _ *ir.Call, args []value) (value, error) {
	name, operands := args[0].text, args[1:]
	f := cell.Lookup(name)
	if name == "single" {
		f = cell.Single
	} else if f == nil || strings.Contains(name, " ") {
		return value{}, fmt.Errorf("op must be a cellwise operator or function, not %.40q", name)
	}
	if len(operands) != f.Arity() {
		return value{}, fmt.Errorf("%s takes %d operands, and is given %d", name, f.Arity(), len(operands))
	}
	whole, nodes := shape{1, 1}, make([]*flow.Node, len(operands))
	for i, x := range operands {
		if !x.isNumeric() {
			return value{}, &mismatchError{want: ir.Numeric, got: x, what: "each operand"}
		}
		nodes[i] = m.nodeOf(x)
		if whole.rows == 1 {
			whole.rows = nodes[i].Rows()
		}
		if whole.cols == 1 {
			whole.cols = nodes[i].Cols()
		}
		if !shapeOf(nodes[i]).spreadsOver(whole) {
			return value{}, fmt.Errorf("cannot apply %s to a %v and a %v matrix: the shapes differ", name, whole, shapeOf(nodes[i]))
		}
	}
	if err := whole.checkFrom(nodes...); err != nil {
		return value{}, err
	} else if whole.cells() == 0 {
		return matrixValue(filledWith(m, whole, doubleValue(0))), nil
	}
	return matrixValue(m.g.Map(f, nodes...)), nil
}

// power multiplies x by itself, for a small whole exponent.
func power(m *machine, x *flow.Node, exponent int64) *flow.Node {
	result := x
	for range exponent - 1 {
		result = m.g.Map(cell.Mul, result, x)
	}
	return result
}
