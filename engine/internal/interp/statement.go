package interp

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
)

func (m *machine) block(b *ir.Block) error {
	for _, stmt := range m.opts.Saver.start(m, b) {
		info := stmt.Info()
		m.enter(info)
		if m.loops == 0 {
			announce(m)
		}
		var err error
		switch {
		case m.dry != nil && m.opts.Course == nil:
			err = dryStatement(m, stmt)
		case m.opts.Saver != nil:
			err = m.opts.Saver.statement(m, stmt)
		default:
			err = m.statement(stmt)
		}
		if err != nil {
			return m.fail(info.Pos, err)
		}
		m.kill(info.Dead)
		if err := sweepFrames(m); err != nil {
			return m.fail(info.Pos, err)
		}
		if err := m.g.Tidy(); err != nil {
			return m.fail(info.Pos, err)
		}
	}
	return nil
}

func (m *machine) statement(stmt ir.Stmt) error {
	switch s := stmt.(type) {
	case *ir.Assign:
		if quickAssign(m, s) {
			return nil
		}
		return m.assign(s)
	case *ir.Invoke:
		return m.invoke(s)
	case *ir.If:
		yes, err := m.test(s.Test)
		if err != nil {
			return err
		}
		if yes {
			return m.block(&s.Then)
		}
		return m.block(&s.Else)
	case *ir.While:
		return m.whileLoop(s)
	case *ir.For:
		return m.forLoop(s)
	default:
		return ir.Unsupported("this statement is not supported")
	}
}

func (m *machine) test(e ir.Expr) (bool, error) {
	v, err := quickly(m, e).value(), error(nil)
	if v.kind != boolKind {
		defer m.g.Unwind(m.g.Mark())
		v, err = m.numberAs(e, ir.Boolean, "a condition")
	}
	if err != nil || m.opts.Course == nil {
		return v.bits != 0, err
	}
	yes, err := choose(m, boolValue(v.bits != 0).int(), false)
	return yes != 0, err
}

func (m *machine) assign(s *ir.Assign) error {
	mark := m.g.Mark()
	defer m.g.Unwind(mark)
	if c := appendsToTarget(m, s); c != nil {
		return growList(m, s.Target.Slot, c)
	}
	if c := bindsToTarget(m, s); c != nil {
		return growMatrix(m, s.Target.Slot, c)
	}
	v, err := m.eval(s.Value)
	if err != nil {
		return err
	}
	if old := m.vars[s.Target.Slot]; s.Target.Part != nil && old.kind == matrixKind && old.node.MaybeSparse() {
		m.keepOnly(v, mark)
	}
	return m.store(&s.Target, v, s.Accumulate)
}

func (m *machine) invoke(s *ir.Invoke) error {
	defer m.g.Unwind(m.g.Mark())
	var room [4]value
	results := slices.Grow(room[:0], len(s.Targets))[:len(s.Targets)]
	if err := m.call(s.Call, results); err != nil {
		return err
	}
	for i, v := range results {
		if err := m.store(&s.Targets[i], v, false); err != nil {
			return err
		}
	}
	return nil
}

// store puts v in a target, or adds it to what is there.
func (m *machine) store(t *ir.Target, v value, accumulate bool) error {
	if m.worker.assigns(t) {
		return m.fail(t.Pos, m.worker.store(t, v, accumulate))
	}
	if t.Part != nil || accumulate {
		old := m.vars[t.Slot]
		if old.kind == unset {
			return notSet(t.Pos, t.Name)
		}
		if old.kind == listKind && !accumulate {
			return m.fail(t.Pos, storeItems(m, t, v))
		}
		var err error
		if t.Part != nil {
			v, err = replacePart(m, old, t.Part, v, accumulate)
		} else {
			v, err = applyBinary(m, cell.Add, old, v)
		}
		if err != nil {
			return m.fail(t.Pos, err)
		}
	}
	m.bind(t.Slot, v)
	return nil
}

func notSet(at ir.Pos, name string) error {
	return at.Errorf("variable %s has no value yet", name)
}

// keepOnly lets go of the temporaries since the mark, but for v. Those
// that share the tiles of a sparse matrix keep it from being written in place.
func (m *machine) keepOnly(v value, mark flow.Mark) {
	m.hold(v, "")
	m.g.Unwind(mark)
	m.keep(v)
	m.drop(v)
}
