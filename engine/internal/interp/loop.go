package interp

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
)

func (m *machine) whileLoop(s *ir.While) error {
	return m.repeat(&s.Loop, 0, func(int64) (bool, error) { return m.test(s.Test) }, nil)
}

func (m *machine) forLoop(s *ir.For) error {
	from, step, count, err := m.opts.Saver.loopRange(m, s)
	if err != nil {
		return err
	}
	if count, err = choose(m, count, true); err != nil {
		return err
	}
	more := func(done int64) (bool, error) {
		if done < count {
			m.bind(s.Counter.Slot, intValue(from+done*step))
		}
		return done < count, nil
	}
	if s.Parallel {
		restore, err := m.saveScalars(s)
		if err != nil {
			return err
		}
		defer restore()
		if m.opts.Saver == nil { // workers could not be saved
			if p := planParallel(m, s, from, step, count); p != nil {
				return p.run(m, more)
			}
		}
	}
	return m.repeat(&s.Loop, count, more, nil)
}

// repeat runs the body of s for as long as more, which is told how many iterations are done, says so.
// If instead is set, it stands for the body.
func (m *machine) repeat(s *ir.Loop, iterations int64, more func(done int64) (bool, error), instead func() error) error {
	more = watchLoop(m, iterations, m.opts.Saver.watch(m, s, iterations, more))
	if err := m.g.Flush(); err != nil {
		return err
	}
	idle := m.idleIn(s)
	m.postpone(idle, +1)
	m.loops++
	m.hooks.EnterLoop()
	defer func() {
		m.hooks.LeaveLoop()
		m.loops--
		m.postpone(idle, -1)
	}()
	for done := int64(0); ; done++ {
		m.enter(&s.StmtInfo)
		if again, err := more(done); !again || err != nil {
			return err
		}
		if err := m.iterate(s, instead); err != nil {
			return err
		}
	}
}

// iterate runs the body of s once, or else instead, and stores what the variables hold.
func (m *machine) iterate(s *ir.Loop, instead func() error) error {
	err := m.ctx.Err()
	switch {
	case err != nil:
	case instead != nil:
		err = instead()
	default:
		err = m.block(&s.Body)
	}
	if err == nil {
		err = m.fail(m.stmt.Pos, m.g.Flush())
		flow.Recycle(m.g)
	}
	return err
}

// idleIn returns, once each, the nodes that variables hold but s cannot read, unless to evict them would free next to nothing.
func (m *machine) idleIn(s *ir.Loop) []*flow.Node {
	seen, negligible := map[*flow.Node]bool{}, m.g.Runner().TileCells>>10
	isNew := func(n *flow.Node) bool {
		if n.Cells() <= negligible || seen[n] {
			return false
		}
		seen[n] = true
		return true
	}
	for _, slot := range s.Reads {
		m.vars[slot].eachNode(func(n *flow.Node) { isNew(n) })
	}
	var idle []*flow.Node
	note := func(f frame) {
		for _, v := range f.vars {
			v.eachNode(func(n *flow.Node) {
				if isNew(n) {
					idle = append(idle, n)
				}
			})
		}
	}
	for _, f := range m.callers {
		note(f)
	}
	note(m.frame)
	return idle
}

func (m *machine) postpone(nodes []*flow.Node, by int) {
	for _, n := range nodes {
		m.g.Defer(n, by)
	}
}

// loopRange evaluates the header of s.
func (m *machine) loopRange(s *ir.For) (from, step, count int64, err error) {
	defer m.g.Unwind(m.g.Mark())
	var bounds [3]int64
	for i, e := range [...]ir.Expr{s.From, s.To, s.Step} {
		if e == nil {
			continue
		}
		v, err := m.numberAs(e, ir.Int, "a loop's bound or step")
		if err != nil {
			return 0, 0, 0, err
		}
		bounds[i] = v.int()
	}
	from, to, step := bounds[0], bounds[1], bounds[2]
	switch {
	case s.Step == nil && from <= to:
		step = 1
	case s.Step == nil:
		step = -1
	case step == 0:
		return 0, 0, 0, s.Step.Position().Errorf("a loop counts in whole numbers, and its step cannot be 0 or a fraction of 1")
	}
	return from, step, countSteps(from, to, step), nil
}

// countSteps counts from, from+step and so on, as far as to, without overflow.
func countSteps(from, to, step int64) int64 {
	if from != to && (from < to) != (step > 0) {
		return 0
	}
	span, stride := uint64(to-from), uint64(step)
	if step < 0 {
		span, stride = -span, -stride
	}
	return int64(min(span/stride, math.MaxInt64-1)) + 1
}

// saveScalars returns a function that undoes a parfor's writes to the scalars
// that are set before it. The iterations may run in order, but must not be able to tell.
func (m *machine) saveScalars(s *ir.For) (restore func(), err error) {
	for _, slot := range s.Carried {
		if !s.Unchecked && m.vars[slot].isScalar() {
			return nil, s.Errorf("parfor cannot carry the scalar %s from one iteration to the next; use for", m.function.Variables[slot])
		}
	}
	slots := slices.DeleteFunc(slices.Clone(s.Writes), func(slot int) bool { return !m.vars[slot].isScalar() })
	saved := make([]value, len(slots))
	for i, slot := range slots {
		saved[i] = m.vars[slot]
		m.hold(saved[i], m.function.Variables[slot])
	}
	return func() {
		for i, slot := range slots {
			m.bind(slot, saved[i])
			m.drop(saved[i])
		}
	}, nil
}
