package interp

import (
	"fmt"

	"github.com/spillway-engine/spillway/internal/journal"
)

const (
	// sampleIterations is how many iterations a dry run follows before it takes the last as typical.
	sampleIterations = 4
	// A dry run follows loops of known length until it has done so much, and from then on only samples them.
	mostDryOperations = 100_000
	mostDryIterations = 1_000_000
)

// watchLoop wraps the test of a loop, whose count is given if it is a for loop. It tells
// the statistics of each iteration, and ends the loop when a dry run has seen enough.
func watchLoop(m *machine, count int64, more func(int64) (bool, error)) func(int64) (bool, error) {
	hooks := m.hooks
	if m.dry != nil && !following(m) {
		more = dryLoop(m, count, more)
	}
	return func(done int64) (bool, error) {
		hooks.Iterate()
		return more(done)
	}
}

func dryLoop(m *machine, count int64, more func(int64) (bool, error)) func(int64) (bool, error) {
	notes, q := m.dry, ignorance(m)
	site := *m.site
	unknown := count > 0 && notes.Guessed
	var before journal.Moved
	return func(done int64) (bool, error) {
		loop, now := notes.Loop(site), m.hooks.Moved().Plus(notes.Skipped, 1)
		if loop.Followed, loop.Iterations = done, -1; done > 0 {
			loop.Last = now.Plus(before, -1)
		}
		before = now
		q.iterations++
		q.unsure = false
		again, err := more(done)
		if err != nil {
			return false, err
		}
		unknown = unknown || count == 0 && q.unsure
		tired := scouting(m) || notes.Operations() > mostDryOperations || q.iterations > mostDryIterations
		switch {
		case again && (done < sampleIterations || !unknown && !tired):
			return true, nil
		case unknown:
			m.g.Assume(fmt.Sprintf("the data decide how often this loop runs; the totals count at most %d iterations", sampleIterations))
		case !again:
			loop.Iterations = done
		case count == 0:
			m.g.Assume("this loop is too long to follow; the totals count only its first iterations")
		default:
			loop.Iterations, notes.Skipped = count, notes.Skipped.Plus(loop.Last, count-done)
			m.g.Assume("this loop is too long to follow; the rest of its iterations are taken to be like the last that was")
		}
		return false, nil
	}
}
