package interp

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/journal"
)

// In a dry run every value that is read from the device is a guess, and so is every scalar that
// is made from one, or assigned under a condition that is. Guesses never decide a branch or end a loop.

// guesses is what a dry run knows about its own ignorance.
type guesses struct {
	frames []guessedFrame // by the depth of calls
	// unsure says that the last test of a while loop was a guess.
	unsure     bool
	iterations int64
	written    map[string]value // files that the plan would have written; a matrix only by its shape
	shapes     map[string]shape
}

type guessedFrame struct {
	slots  map[int]bool
	result bool // one of them is a result of the function
}

func noteSource(m *machine, s *ir.Source) {
	m.hooks.Source(journal.Source{File: s.Name, Text: s.Text})
}

func ignorance(m *machine) *guesses {
	if m.guesses == nil {
		m.guesses = &guesses{written: map[string]value{}, shapes: map[string]shape{}}
	}
	return m.guesses
}

func guessFrame(m *machine) *guessedFrame {
	q := ignorance(m)
	for len(q.frames) <= len(m.callers) {
		q.frames = append(q.frames, guessedFrame{slots: map[int]bool{}})
	}
	return &q.frames[len(m.callers)]
}

func markGuessed(m *machine, slot int, guessed bool) {
	f := guessFrame(m)
	f.slots[slot] = guessed
	f.result = f.result || guessed && slices.ContainsFunc(m.function.Results, func(p ir.Param) bool { return p.Slot == slot })
}

// mentionsGuess reports whether one of the expressions reads a variable that holds a guess.
func mentionsGuess(m *machine, exprs ...ir.Expr) bool {
	return slices.ContainsFunc(exprs, func(e ir.Expr) bool {
		if v, ok := e.(*ir.Variable); ok {
			return guessFrame(m).slots[v.Slot] && m.vars[v.Slot].node == nil
		}
		_, asksOnlyIfSet := e.(*ir.Exists)
		return !asksOnlyIfSet && mentionsGuess(m, ir.Operands(e)...)
	})
}

// tracking runs do, which evaluates exprs, and reports whether it used a guess.
func tracking(m *machine, do func() error, exprs ...ir.Expr) (bool, error) {
	notes := m.dry
	outer := notes.Guessed
	notes.Guessed = mentionsGuess(m, exprs...)
	err := do()
	guessed := notes.Guessed
	notes.Guessed = outer
	if q, inner := ignorance(m), len(m.callers)+1; len(q.frames) > inner {
		guessed = guessed || q.frames[inner].result
		q.frames = q.frames[:inner]
	}
	return guessed, err
}

func dryStatement(m *machine, stmt ir.Stmt) error {
	run := func() error { return m.statement(stmt) }
	switch s := stmt.(type) {
	case *ir.Assign:
		kept := (s.Accumulate || s.Target.Part != nil) && guessFrame(m).slots[s.Target.Slot]
		guessed, err := tracking(m, run, s.Value)
		markGuessed(m, s.Target.Slot, guessed || kept)
		return err
	case *ir.Invoke:
		guessed, err := tracking(m, run, s.Call)
		if guessed && s.Call.Name == "assert" && m.ctx.Err() == nil {
			return nil // only the data can fail it
		}
		for _, t := range s.Targets {
			markGuessed(m, t.Slot, guessed)
		}
		return err
	case *ir.If:
		return dryIf(m, s)
	case *ir.While:
		return m.repeat(&s.Loop, 0, func(int64) (bool, error) {
			yes, sure, err := dryTest(m, s.Test)
			ignorance(m).unsure = !sure
			return yes || !sure, err
		}, nil)
	case *ir.For:
		markGuessed(m, s.Counter.Slot, false)
		_, err := tracking(m, run, s.From, s.To, s.Step)
		return err
	default:
		return run()
	}
}

// dryTest evaluates a condition. One known operand may settle an & or an | whatever the other is.
func dryTest(m *machine, e ir.Expr) (yes, sure bool, err error) {
	if both, ok := e.(*ir.Binary); ok && (both.Op == cell.And || both.Op == cell.Or) {
		x, sureX, err := dryTest(m, both.X)
		if err != nil {
			return false, false, err
		}
		y, sureY, err := dryTest(m, both.Y)
		if settling := both.Op == cell.Or; sureX && x == settling || sureY && y == settling {
			return settling, true, err
		}
		return x, sureX && sureY, err
	}
	guessed, err := tracking(m, func() (err error) {
		yes, err = m.test(e)
		return err
	}, e)
	return yes, !guessed, err
}

// dryIf takes the longer branch when the data would decide, unless that one stops the plan.
func dryIf(m *machine, s *ir.If) error {
	yes, sure, err := dryTest(m, s.Test)
	if err != nil {
		return err
	}
	var assigned []int
	if !sure {
		yes = survey(&s.Then, &assigned) > survey(&s.Else, &assigned)
		m.g.Assume("the data decide this condition; it is taken as " + scalarText(boolValue(yes)))
	}
	if yes {
		err = m.block(&s.Then)
	} else {
		err = m.block(&s.Else)
	}
	for _, slot := range assigned {
		markGuessed(m, slot, true)
	}
	return err
}

// survey lists the slots that b may assign, and counts its statements. It returns -1 if b always stops the plan.
func survey(b *ir.Block, assigned *[]int) int {
	count, stops := len(b.Stmts), false
	inner := func(b *ir.Block) { count += max(0, survey(b, assigned)) }
	for _, stmt := range b.Stmts {
		switch s := stmt.(type) {
		case *ir.Assign:
			*assigned = append(*assigned, s.Target.Slot)
		case *ir.Invoke:
			stops = stops || s.Call.Name == "stop"
			for _, t := range s.Targets {
				*assigned = append(*assigned, t.Slot)
			}
		case *ir.If:
			inner(&s.Then)
			inner(&s.Else)
		case *ir.While:
			inner(&s.Body)
		case *ir.For:
			inner(&s.Body)
		}
	}
	if stops {
		return -1
	}
	return count
}

// noteConversion is told of each scalar that is given a type. An integer is likely to be a size, an index or a bound.
func noteConversion(m *machine, t ir.Type) {
	if t != ir.Int {
		return
	}
	if notes := m.dry; notes != nil && notes.Guessed {
		m.g.Assume("a size, an index or a count depends on the data; each value behind it is taken as 1")
	}
}
