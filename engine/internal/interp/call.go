package interp

import (
	"errors"
	"math"

	"github.com/spillway-engine/spillway/internal/ir"
)

// call runs c and fills results with its first results.
func (m *machine) call(c *ir.Call, results []value) error {
	if c.Refusal != nil {
		return c.Wrap(c.Refusal)
	}
	if c.Native == nil {
		return m.callFunction(c, results)
	}
	base := len(m.operands)
	v, err := m.callNative(c, base)
	clear(m.operands[base:])
	m.operands = m.operands[:base]
	switch {
	case err != nil:
		return m.fail(c.Pos, err)
	case c.Native.Results > 1:
		copy(results, v.items)
	case len(results) > 0:
		results[0] = v
	}
	return nil
}

// callNative puts the arguments on the operand stack from base, and runs the function.
func (m *machine) callNative(c *ir.Call, base int) (value, error) {
	params := c.Native.Params
	for range max(len(params), len(c.Args)) {
		m.operands = append(m.operands, value{})
	}
	for i := range c.Args {
		v, err := m.eval(c.Args[i].Value)
		if err != nil {
			return value{}, err
		}
		m.operands[base+c.Args[i].Param] = v
	}
	run, args := builtins[c.Native.ID], m.operands[base:]
	onFrame := onFrames[c.Native.ID] != nil && args[0].kind == frameKind
	if onFrame {
		run = onFrames[c.Native.ID]
	}
	for i := range c.Args {
		arg := &c.Args[i]
		if arg.Param >= len(params) || onFrame && (arg.Param == 0 || args[arg.Param].kind == frameKind && params[arg.Param].Name == "select") {
			continue
		}
		p := &params[arg.Param]
		t := p.Type
		if onFrame && t == ir.Double { // it stands for a cell
			t = ir.Scalar
		}
		v, err := m.convert(args[arg.Param], t)
		if err == nil && p.Type == ir.Double {
			v, err = m.onHost(v)
		}
		if err != nil {
			return value{}, m.badArgument(c, arg.Pos, p, err)
		}
		args[arg.Param] = v
	}
	return runNative(m, run, c, args)
}

func runNative(m *machine, run builtin, c *ir.Call, args []value) (v value, err error) {
	switch {
	case scouting(m):
		return scoutedCall(m, run, c, args)
	case m.opts.Saver != nil:
		v, err = m.opts.Saver.callNative(m, run, c, args)
	case m.opts.Course != nil:
		v, err = callOnCourse(m, run, c, args)
	default:
		v, err = run(m, c, args)
	}
	if m.opts.Scout != nil && err == nil && c.Native.Name == "read" {
		m.opts.Scout.tell(v)
	}
	return v, err
}

func (m *machine) badArgument(c *ir.Call, at ir.Pos, p *ir.Param, err error) error {
	return m.fail(at, about(err, "argument "+p.Name+" of "+c.Name))
}

func (m *machine) callFunction(c *ir.Call, results []value) error {
	if err := m.descend(c); err != nil {
		return err
	}
	defer func() { m.depth -= c.Weight }()
	f, vars, err := m.opts.Saver.callArguments(m, c)
	if err != nil {
		return err
	}
	m.push(f, vars)
	defer m.pop()
	if err = m.runFunction(results); err == nil {
		return nil
	}
	if placed, ok := errors.AsType[*ir.Error](err); ok {
		placed.Stack = append(placed.Stack, c.Caller())
	}
	return err
}

// descend adds c's weight to the depth of calls, if the run may go on.
func (m *machine) descend(c *ir.Call) error {
	if err := m.ctx.Err(); err != nil {
		return c.Wrap(err)
	}
	if m.depth+c.Weight > ir.MaxRecursion {
		return c.Errorf("calls go deeper than the limit of %d", ir.MaxRecursion)
	}
	m.depth += c.Weight
	return nil
}

// arguments returns the function that c calls, and its variables with the given parameters set.
func (m *machine) arguments(c *ir.Call) (f *ir.Function, vars []value, err error) {
	f = c.Function
	vars = newVars(m, f)
	for _, arg := range c.Args {
		if n := quickly(m, arg.Value); n.isScalar() {
			vars[arg.Param] = n.value()
		} else if vars[arg.Param], err = m.eval(arg.Value); err != nil {
			return nil, nil, err
		}
	}
	if c.ForScalar != nil && vars[0].isScalar() {
		f = c.ForScalar
		vars = append(vars[:len(f.Params)], make([]value, len(f.Variables)-len(f.Params))...)
	}
	for _, arg := range c.Args {
		p := &f.Params[arg.Param]
		if vars[p.Slot], err = m.convert(vars[p.Slot], p.Type); err != nil {
			return nil, nil, m.badArgument(c, arg.Pos, p, err)
		}
	}
	return f, vars, nil
}

// runFunction runs the function whose frame has just been pushed.
func (m *machine) runFunction(results []value) error {
	f, params := m.function, m.function.Params
	if m.opts.Saver.enter(m) {
		params = nil // it has all its variables
	}
	for i := range params {
		m.hold(m.vars[i], params[i].Name)
	}
	for i := range params {
		if m.vars[i].kind == unset {
			if err := m.bindDefault(&params[i]); err != nil {
				return err
			}
		}
	}
	m.opts.Saver.entered(m)
	if err := m.block(&f.Body); err != nil {
		return err
	}
	return m.collect(results)
}

func (m *machine) bindDefault(p *ir.Param) error {
	v, err := m.eval(p.Default)
	if err != nil {
		return err
	}
	if v, err = m.convert(v, p.Type); err != nil {
		return m.fail(p.Pos, about(err, "the default of "+p.Name))
	}
	m.bind(p.Slot, v)
	return nil
}

// collect makes the first results of the running function temporaries of its caller.
func (m *machine) collect(results []value) error {
	for i := range results {
		p := &m.function.Results[i]
		v := m.vars[p.Slot]
		if v.kind == unset {
			return p.Errorf("%s has ended without setting its result %s", m.function.Name, p.Name)
		}
		v, err := m.convertResult(v, p.Type)
		if err != nil {
			return m.fail(p.Pos, about(err, "result "+p.Name+" of "+m.function.Name))
		}
		m.keep(v)
		results[i] = v
	}
	return nil
}

// convertResult is convert, but it does not drop a fraction.
func (m *machine) convertResult(v value, t ir.Type) (value, error) {
	if t == ir.Int {
		var err error
		if v, err = m.onHost(v); err != nil {
			return value{}, err
		}
		if v.kind == doubleKind && v.float() != math.Trunc(v.float()) {
			return value{}, &mismatchError{want: t, got: v}
		}
	}
	return m.convert(v, t)
}
