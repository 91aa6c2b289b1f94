package interp

import "github.com/spillway-engine/spillway/internal/ir"

// eval returns a value whose nodes last to the end of the statement. Its errors have their places.
func (m *machine) eval(e ir.Expr) (value, error) {
	switch e := e.(type) {
	case *ir.Variable:
		return m.variable(e)
	case *ir.Literal:
		return literal(e), nil
	case *ir.Binary:
		return m.evalBinary(e)
	case *ir.Product:
		return m.evalProduct(e)
	case *ir.Unary:
		return m.evalUnary(e)
	case *ir.Call:
		if e.Native == nativeAsScalar {
			if n := quickly(m, e); n.isScalar() {
				return n.value(), nil
			}
		}
		var result [1]value
		err := m.call(e, result[:])
		return result[0], err
	case *ir.Index:
		return evalIndex(m, e)
	case *ir.Argument:
		if m.args[e.Index].kind == unset {
			return m.eval(e.Default)
		}
		m.release(e.Dead...)
		return m.args[e.Index], nil
	case *ir.Exists:
		return boolValue(m.exists(e.X)), nil
	default:
		return value{}, e.Position().Wrap(ir.Unsupported("this expression is not supported"))
	}
}

func (m *machine) exists(e ir.Expr) bool {
	switch e := e.(type) {
	case *ir.Argument:
		return m.args[e.Index].kind != unset
	case *ir.Variable:
		_, err := m.variable(e)
		return err == nil
	default:
		return false
	}
}

func (m *machine) variable(e *ir.Variable) (value, error) {
	v := m.vars[e.Slot]
	if v.kind == unset {
		return v, notSet(e.Pos, e.Name)
	}
	if e.Last {
		m.release(e.Slot)
	}
	return v, nil
}

// release turns the values of variables into temporaries, so that nothing the
// rest of the statement computes has to store them.
func (m *machine) release(slots ...int) {
	for _, slot := range slots {
		m.keep(m.vars[slot])
	}
	m.kill(slots)
}

func literal(e *ir.Literal) value {
	switch e.Type {
	case ir.Int:
		return intValue(e.Int)
	case ir.Double:
		return doubleValue(e.Double)
	case ir.Boolean:
		return boolValue(e.Int != 0)
	default:
		return stringValue(e.Text)
	}
}

func (m *machine) evalPair(a, b ir.Expr) (x, y value, err error) {
	if x, err = m.eval(a); err == nil {
		y, err = m.eval(b)
	}
	return x, y, err
}

func (m *machine) evalBinary(e *ir.Binary) (value, error) {
	x, y, err := m.evalPair(e.X, e.Y)
	if err == nil {
		x, err = applyBinary(m, e.Op, x, y)
	}
	return x, m.fail(e.Pos, err)
}

func (m *machine) evalProduct(e *ir.Product) (value, error) {
	x, y, err := m.evalPair(e.X, e.Y)
	if err == nil {
		x, err = matrixProduct(m, x, y)
	}
	return x, m.fail(e.Pos, err)
}

func (m *machine) evalUnary(e *ir.Unary) (value, error) {
	x, err := m.eval(e.X)
	switch {
	case err != nil:
	case !x.isNumeric():
		err = &mismatchError{want: ir.Numeric, got: x, what: "the operand"}
	case e.Op != nil:
		x, err = applyUnary(m, e.Op, x)
	}
	return x, m.fail(e.Pos, err)
}
