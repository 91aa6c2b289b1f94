package resolve

import (
	"math/bits"
	"slices"

	"github.com/spillway-engine/spillway/internal/ir"
)

// markLiveness records where the value of each of f's variables is read for the last time.
func markLiveness(f *ir.Function) {
	l := liveness{slots: len(f.Variables), summaries: map[*ir.Loop]slotSet{}}
	live, params := l.empty(), l.empty()
	for _, p := range f.Results {
		live.add(p.Slot)
	}
	for _, p := range f.Params {
		params.add(p.Slot)
	}
	l.reads = l.empty()
	l.block(&f.Body, live)
	f.Body.Dead = params.without(live)
}

// liveness walks backward. Each method takes the slots that are live after a
// piece of code, and changes them into those that are live before it.
//
// What is live at the head of a loop is what is live after it, and what an
// iteration reads before writing. A walk of the body with nothing live finds
// the latter, so no fixed point is needed. Such a walk leaves wrong marks, but
// the true walk always comes later and overwrites them.
type liveness struct {
	slots     int
	summaries map[*ir.Loop]slotSet // what an iteration reads before writing
	// summarising is set during a walk whose marks do not count.
	summarising bool
	reads       slotSet // all that the innermost loop reads
}

func (l *liveness) empty() slotSet { return make(slotSet, (l.slots+63)/64) }

func (l *liveness) block(b *ir.Block, live slotSet) {
	for _, stmt := range slices.Backward(b.Stmts) {
		switch s := stmt.(type) {
		case *ir.Assign:
			l.simple(&s.StmtInfo, []ir.Target{s.Target}, s.Accumulate, s.Value, live)
		case *ir.Invoke:
			l.simple(&s.StmtInfo, s.Targets, false, s.Call, live)
		case *ir.If:
			l.choice(s, live)
		case *ir.While:
			l.whileLoop(s, live)
		case *ir.For:
			l.forLoop(s, live)
		}
	}
}

func (l *liveness) simple(s *ir.StmtInfo, targets []ir.Target, accumulate bool, value ir.Expr, live slotSet) {
	s.Dead = nil
	for _, t := range targets {
		if !live.has(t.Slot) {
			s.Dead = append(s.Dead, t.Slot)
		}
	}
	for _, t := range slices.Backward(targets) {
		if t.Part == nil && !accumulate {
			live.remove(t.Slot)
			continue
		}
		live.add(t.Slot)
		l.reads.add(t.Slot)
		if t.Part != nil {
			l.expr(live, t.Part.Bounds()...)
		}
	}
	l.expr(live, value)
}

func (l *liveness) choice(s *ir.If, live slotSet) {
	then, otherwise := slices.Clone(live), slices.Clone(live)
	l.block(&s.Then, then)
	l.block(&s.Else, otherwise)
	s.Then.Dead, s.Else.Dead = otherwise.without(then), then.without(otherwise)
	copy(live, then)
	live.unite(otherwise)
	l.expr(live, s.Test)
}

func (l *liveness) whileLoop(s *ir.While, live slotSet) {
	exposed := l.summary(&s.Loop, s.Test)
	if !l.summarising {
		after := slices.Clone(live)
		body := l.body(&s.Loop, exposed, after)
		s.Body.Dead, s.Dead = after.without(body), body.without(after)
		after.unite(body)
		l.expr(after, s.Test)
	}
	live.unite(exposed)
}

func (l *liveness) forLoop(s *ir.For, live slotSet) {
	exposed := l.summary(&s.Loop, nil)
	exposed.remove(s.Counter.Slot)
	if !l.summarising {
		entry := slices.Clone(live)
		entry.unite(exposed)
		entry.add(s.Counter.Slot)
		s.Body.Dead, s.Dead = entry.without(l.body(&s.Loop, exposed, live)), exposed.without(live)
		writes := l.empty()
		eachTarget(&s.Body, func(t *ir.Target, _ bool) { writes.add(t.Slot) })
		writes.remove(s.Counter.Slot)
		s.Writes = writes.without(l.empty())
		s.Carried = slices.DeleteFunc(slices.Clone(s.Writes), func(slot int) bool { return !exposed.has(slot) })
		s.Outlive = slices.DeleteFunc(slices.Clone(s.Writes), func(slot int) bool { return !live.has(slot) })
	}
	live.unite(exposed)
	l.expr(live, s.From, s.To, s.Step)
}

// summary returns what an iteration of s reads before writing, and sets s.Reads.
func (l *liveness) summary(s *ir.Loop, test ir.Expr) slotSet {
	exposed, known := l.summaries[s]
	if !known {
		inner := liveness{slots: l.slots, summaries: l.summaries, summarising: true, reads: l.empty()}
		exposed = l.empty()
		inner.block(&s.Body, exposed)
		inner.expr(exposed, test)
		l.summaries[s], s.Reads = exposed, inner.reads.without(l.empty())
		l.reads.unite(inner.reads)
	}
	return exposed
}

// body marks the body of s, and returns what is live on entry to it.
func (l *liveness) body(s *ir.Loop, exposed, after slotSet) slotSet {
	live := slices.Clone(after)
	live.unite(exposed)
	l.block(&s.Body, live)
	return live
}

// expr takes expressions in the order of their evaluation. Any may be nil.
func (l *liveness) expr(live slotSet, list ...ir.Expr) {
	for _, e := range slices.Backward(list) {
		switch e := e.(type) {
		case *ir.Variable:
			e.Last = !live.has(e.Slot)
			live.add(e.Slot)
			l.reads.add(e.Slot)
		case *ir.Argument:
			before := slices.Clone(live)
			l.expr(live, e.Default)
			e.Dead = live.without(before)
		default:
			l.expr(live, ir.Operands(e)...)
		}
	}
}

// slotSet has a bit for each slot.
type slotSet []uint64

func (s slotSet) has(slot int) bool { return s[slot/64]&(1<<(slot%64)) != 0 }
func (s slotSet) add(slot int)      { s[slot/64] |= 1 << (slot % 64) }
func (s slotSet) remove(slot int)   { s[slot/64] &^= 1 << (slot % 64) }

func (s slotSet) unite(other slotSet) {
	for i, word := range other {
		s[i] |= word
	}
}

// without lists the slots of s that other lacks, in ascending order.
func (s slotSet) without(other slotSet) []int {
	var list []int
	for i, word := range s {
		for word &^= other[i]; word != 0; word &= word - 1 {
			list = append(list, i*64+bits.TrailingZeros64(word))
		}
	}
	return list
}
