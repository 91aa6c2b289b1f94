package interp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	frames "github.com/spillway-engine/spillway/internal/frame"
	"github.com/spillway-engine/spillway/internal/ir"
)

// A run is saved at a boundary, which is where a loop asks whether to go on. It is resumed by walking down to that loop again:
// each block starts at the statement that was running, each condition goes the way it went, and each call gets its saved variables.
//
// A call that is all of its statement is entered at once. One within an expression needs what was evaluated before it,
// so that statement is run again from the variables that it began with.

// ErrSuspended is public, as engine.ErrSuspended.
var ErrSuspended = errors.New("the run has saved a checkpoint and stopped")

// Saver saves and resumes one run. A nil Saver does neither.
type Saver struct {
	Folder *checkpoint.Folder
	// Setup is saved with the run.
	Setup Setup
	Every time.Duration
	Stop  <-chan struct{}

	last  time.Time
	calls []callState // one for each frame, outermost first
	loops []loopState // likewise; those beyond the machine's count have ended
	// next is the for loop that is about to begin.
	next               loopState
	nextFor            *ir.For
	scripts, arguments checkpoint.Digest
	looping            map[*ir.Function]bool
	nesting            map[*ir.StmtInfo]bool

	inputs    inputs
	delivered map[string]value // the outputs that are handed over when the run ends
	matrices  flow.Saved
	tables    map[*frames.Frame]checkpoint.Blob
	fetches   map[spot]*fetching // of the run that was saved, until they are needed
	toldLate  bool

	way *way // nil unless the run is on its way down
}

// Setup is what a run that resumes a checkpoint must know before it starts.
type Setup struct {
	Release, Device  string
	Ranks            int
	Split            int64
	Single, Rounds   bool
	Emulates         bool
	Budget, TileSize int64
	HostShare        float64
}

// callState is what the running statement of one frame has done.
type callState struct {
	// direct says that the call under way is all of the statement, and mark is where its arguments' temporaries begin.
	direct    bool
	forScalar bool
	stmt      ir.Stmt
	mark      flow.Mark
	// calls counts those of the statement. If it has one within an expression, began holds the variables that it began with.
	calls int
	began []value
	seeds rand.PCG
}

// loopState is where a loop stands.
type loopState struct {
	loop                    *ir.Loop
	from, step, count, done int64
	// outer has the scalars that a parfor will restore, by the place of their slots in Writes.
	outer []value
}

// start returns the statements of a block that are to run.
func (s *Saver) start(m *machine, b *ir.Block) []ir.Stmt {
	if !s.descending(m) {
		m.kill(b.Dead)
		return b.Stmts
	}
	return b.Stmts[s.way.turn():]
}

// statement runs one, and keeps what is needed to run it again.
func (s *Saver) statement(m *machine, stmt ir.Stmt) error {
	level := len(m.callers) - 1
	if s.calls = append(s.calls[:level], callState{stmt: stmt}); s.descending(m) {
		if choice, ok := stmt.(*ir.If); ok {
			return m.block([]*ir.Block{&choice.Then, &choice.Else}[s.way.turn()])
		}
	}
	if s.nests(stmt) && (!s.descending(m) || !s.way.frames[level].Direct) {
		if s.descending(m) {
			*m.job.Seeds() = s.way.frames[level].Seeds
		}
		m.job.Forget() // as a run that starts again here will have
		s.calls[level].began, s.calls[level].seeds = append([]value{}, m.vars...), *m.job.Seeds()
		for slot, v := range m.vars {
			m.hold(v, m.function.Variables[slot])
		}
		defer s.dropBeginning(m, level)
	}
	return m.statement(stmt)
}

func (s *Saver) dropBeginning(m *machine, level int) {
	for _, v := range s.calls[level].began {
		m.drop(v)
	}
	s.calls[level].began = nil
}

// callArguments is [machine.arguments], but evaluates none for a call that is entered at once.
func (s *Saver) callArguments(m *machine, c *ir.Call) (f *ir.Function, vars []value, err error) {
	if s == nil || len(s.calls) < len(m.callers) { // a default is being evaluated
		return m.arguments(c)
	}
	level, mark := len(m.callers)-1, m.g.Mark()
	direct := wholeCall(s.calls[level].stmt) == c
	if direct && s.descending(m) && s.way.frames[level].Direct {
		if f = c.Function; s.way.frames[level+1].ForScalar {
			f = c.ForScalar
		}
		vars = newVars(m, f)
	} else {
		f, vars, err = m.arguments(c)
	}
	s.calls[level].direct, s.calls[level].mark, s.calls[level].forScalar = direct, mark, f != c.Function
	return f, vars, err
}

// enter is told of the frame that has just been pushed. It reports whether it has given that its saved variables.
func (s *Saver) enter(m *machine) (resumed bool) {
	if s == nil {
		return false
	}
	level := len(m.callers) - 2
	s.calls = append(s.calls[:min(level+1, len(s.calls))], make([]callState, max(level+1-len(s.calls), 0))...)
	caller := &s.calls[level]
	if caller.calls++; !caller.direct && caller.began != nil && s.hasLoop(m.function) {
		m.job.Forget() // a checkpoint knows nothing of the statement's temporaries
	}
	if w := s.way; w != nil && w.level == level && (w.frames[level].Direct && caller.direct || !w.frames[level].Direct && caller.calls == w.frames[level].Calls) {
		w.level++
		copy(m.vars, w.frames[w.level].vars)
		return true
	}
	return false
}

// entered lets go of what a resumed run would not have, once the parameters are held.
func (s *Saver) entered(m *machine) {
	if s == nil {
		return
	}
	if level := len(m.callers) - 2; s.calls[level].direct {
		m.g.Unwind(s.calls[level].mark)
		s.dropBeginning(m, level)
	}
}

// loopRange is [machine.loopRange], or gives the range that was saved.
func (s *Saver) loopRange(m *machine, loop *ir.For) (from, step, count int64, err error) {
	if s == nil {
		return m.loopRange(loop)
	}
	if s.descending(m) {
		saved := s.way.loops[m.loops]
		from, step, count = saved.from, saved.step, saved.count
		swapOuter(m, loop, saved.outer) // until the loop has noted them
	} else if from, step, count, err = m.loopRange(loop); err != nil {
		return 0, 0, 0, err
	}
	s.next = loopState{loop: &loop.Loop, from: from, step: step, count: count}
	for i := 0; loop.Parallel && i < len(loop.Writes); i++ {
		if s.next.outer = append(s.next.outer, value{}); m.vars[loop.Writes[i]].isScalar() {
			s.next.outer[i] = m.vars[loop.Writes[i]]
		}
	}
	s.nextFor = loop
	return from, step, count, nil
}

func swapOuter(m *machine, loop *ir.For, outer []value) {
	for i := range outer {
		outer[i], m.vars[loop.Writes[i]] = m.vars[loop.Writes[i]], outer[i]
	}
}

// watch wraps the test of a loop with progress, and with saving or resuming.
func (s *Saver) watch(m *machine, loop *ir.Loop, count int64, more func(int64) (bool, error)) func(int64) (bool, error) {
	if s == nil {
		return followLoop(m, loop, count, more)
	}
	state, depth, resumed := loopState{loop: loop}, m.loops, s.descending(m)
	if s.next.loop == loop {
		state = s.next
	}
	var skipped int64
	if resumed {
		saved := s.way.loops[depth]
		skipped = saved.done
		swapOuter(m, s.nextFor, saved.outer)
		for _, v := range saved.outer {
			m.drop(v)
		}
	}
	followed := followLoop(m, loop, count, func(done int64) (bool, error) {
		state.done = done
		s.loops = append(s.loops[:depth], state)
		if resumed {
			if resumed = false; depth < len(s.way.loops)-1 {
				return true, nil // it is in the middle of this iteration
			}
			s.arrive(m)
		} else if err := s.boundary(m); err != nil {
			return false, err
		}
		return more(done)
	})
	return func(done int64) (bool, error) { return followed(skipped + done) }
}

// boundary saves the run if that is due.
func (s *Saver) boundary(m *machine) error {
	if s.way != nil {
		return nil
	}
	const due, stop = 1, 2
	var wish int64
	select {
	case <-s.Stop:
		wish = stop
	default:
		wish = boolValue(time.Since(s.last) >= s.Every).int()
	}
	wish, err := m.job.Largest(wish)
	if err != nil || wish < due {
		return err
	}
	switch saved, err := s.save(m); {
	case err != nil:
		return fmt.Errorf("save a checkpoint: %w", err)
	case !saved && !s.toldLate:
		s.toldLate = true
		m.opts.Notice(fmt.Sprintf("%s:%d: a checkpoint is due, but cannot be made in this loop; it waits for the next that allows one", m.site.File, m.site.Line))
	case saved && wish == stop:
		return ErrSuspended
	}
	return nil
}
