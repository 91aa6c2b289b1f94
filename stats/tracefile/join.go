package tracefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Join puts together the traces of some ranks of one MPI job. The result has the figures of the
// lowest rank, the problems of all, and a timeline that shows all, by the clocks of their machines.
func Join(traces ...*Trace) (*Trace, error) {
	if len(traces) == 0 || slices.Contains(traces, nil) {
		return nil, errors.New("there is no trace to join")
	}
	traces = slices.SortedFunc(slices.Values(traces), func(a, b *Trace) int { return cmp.Compare(a.setup.Rank, b.setup.Rank) })
	joined := *traces[0]
	if joined.setup.Ranks == 0 && len(traces) == 1 {
		return &joined, nil
	}
	joined.peers, joined.problems = traces[1:], nil
	for i, t := range traces {
		switch {
		case t.setup.Ranks == 0:
			return nil, errors.New("only the traces of one run with --mpi open together")
		case t.setup.Job != joined.setup.Job:
			return nil, fmt.Errorf("the traces of ranks %d and %d are from different runs", joined.setup.Rank, t.setup.Rank)
		case i > 0 && t.setup.Rank == traces[i-1].setup.Rank:
			return nil, fmt.Errorf("the trace of rank %d is given twice", t.setup.Rank)
		}
		for _, problem := range t.problems {
			joined.problems = append(joined.problems, fmt.Sprintf("rank %d: %s", t.setup.Rank, problem))
		}
	}
	if len(traces) < joined.setup.Ranks {
		joined.problems = append(joined.problems, fmt.Sprintf("this shows %d of the run's %d ranks", len(traces), joined.setup.Ranks))
	}
	return &joined, nil
}

// ranks returns the trace and those that were joined to it.
func (t *Trace) ranks() []*Trace { return append([]*Trace{t}, t.peers...) }

// origin returns the time at which a timeline starts.
func (t *Trace) origin() int64 {
	return slices.MinFunc(t.ranks(), func(a, b *Trace) int { return cmp.Compare(a.start, b.start) }).start
}
