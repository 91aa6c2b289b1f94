package flow

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/stats"
)

// crew is what the ranks of a run have agreed on.
type crew struct {
	team *ranks.Team // nil for a run of one process
	rank int
	// unlike says that the devices differ, so that replicated values may differ in their last bits.
	unlike bool
	seeds  *rand.Rand
	// epoch is the time at which the run started, in nanoseconds since 1970, and started that moment by this rank's clock.
	epoch   int64
	started time.Time

	notice  func(string)
	noticed map[stats.Site]bool
	serial  int64 // counts portions
}

// The details of [stats.Network] events.
const (
	netReduce   = "allreduce"
	netGather   = "gather"
	netExchange = "exchange"
	netAgree    = "agree"
)

// meet joins the other ranks, if any, and returns the settings for replicated values.
func (c *crew) meet(ctx context.Context, cfg Config, setup int64, notice func(string)) (Config, error) {
	c.started, c.notice = time.Now(), notice
	c.epoch = c.started.UnixNano()
	seed := rand.Int64()
	if team := ranks.From(ctx); team != nil && team.Size() > 1 {
		info := cfg.Device.Info()
		spans, err := ranks.Spans(ctx, team, ranks.Hash(fmt.Sprint(setup, cfg.Single, team.Split)),
			ranks.Hash(fmt.Sprint(info.Name, info.Units, info.Host)), cfg.Budget, cfg.TileSize, seed, c.epoch)
		if err != nil {
			return cfg, err
		} else if !spans[0].Same() {
			return cfg, errors.New("the ranks were given different arguments, precisions or sizes to split from")
		}
		c.team, c.rank, c.unlike, c.noticed = team, team.Rank(), !spans[1].Same(), map[stats.Site]bool{}
		cfg.Budget, cfg.TileSize, seed = spans[2].Least, spans[3].Least, spans[4].Most
		c.started, c.epoch = time.Now(), spans[5].Most
	}
	c.seeds = rand.New(rand.NewPCG(uint64(seed), 0))
	return cfg, nil
}

// Alone reports a run of one process.
func (s *Spread) Alone() bool { return s.team == nil }

// Leads reports the rank that prints and writes.
func (s *Spread) Leads() bool { return s.rank == 0 }

// Seed returns a fresh seed, which is the same on all ranks.
func (s *Spread) Seed() int64 { return s.seeds.Int64() }

// Now returns nanoseconds since 1970, by a clock that never goes back, once all ranks have done the work asked for so far.
func (s *Spread) Now() (int64, error) {
	if err := s.Sync(); err != nil {
		return 0, err
	}
	elapsed, err := s.Largest(time.Since(s.started).Nanoseconds())
	return s.epoch + elapsed, err
}

// talk makes a call to the other ranks, to which this one gives so many words, unless the run has failed.
// It reports whether all went well.
func (s *Spread) talk(act *stats.Activity, detail string, words int, call func() error) bool {
	if s.fail(nil) {
		return false
	}
	start := act.Now()
	err := call()
	act.Record(stats.Event{Kind: stats.Network, Bytes: int64(words) * kernel.CellSize, Detail: detail}, start)
	return !s.fail(err)
}

// confer is talk outside any operator.
func (s *Spread) confer(words int, call func() error) bool {
	act := s.cfg.Activity.Operator(netAgree, s.site, 1, 1)
	defer func() { act.End(s.failure) }()
	return s.talk(act, netAgree, words, call)
}

// spans returns how far each value differs among the ranks. After a failure they seem to agree.
func (s *Spread) spans(values ...int64) (spans []ranks.Span) {
	if s.team != nil && s.confer(2*len(values), func() (err error) {
		spans, err = ranks.Spans(s.ctx, s.team, values...)
		return err
	}) {
		return spans
	}
	for _, v := range values {
		spans = append(spans, ranks.Span{Least: v, Most: v})
	}
	return spans
}

// Largest waits for all ranks, and returns the largest of their values.
func (s *Spread) Largest(value int64) (int64, error) {
	most := s.spans(value)[0].Most
	return most, s.failure
}

// Agree waits for all ranks, and fails the run unless they have the same values. what names those in the error.
func (s *Spread) Agree(what string, values ...int64) error {
	if slices.ContainsFunc(s.spans(values...), func(span ranks.Span) bool { return !span.Same() }) {
		s.fail(fmt.Errorf("%s is not the same on all ranks", what))
	}
	return s.failure
}

// inStep comes before the ranks pass matrices. Unlike devices might have led them to different ones.
func (s *Spread) inStep(serial, rows, cols int64) {
	if s.unlike {
		_ = s.Agree("the devices differ, and round differently: the shape of a matrix", serial, rows, cols) // the failure is kept
	}
}

// Value is [Graph.Value], and gives all ranks the same bits.
func (s *Spread) Value(x *Node) (float64, error) {
	known := x.known
	v, err := s.Graph.Value(x)
	if !s.unlike || known || err != nil {
		return v, err
	}
	word := []float64{v}
	if s.confer(1, func() error { return s.team.Broadcast(s.ctx, 0, word) }) {
		x.value = word[0]
	}
	return x.value, s.failure
}

// Cells is [Graph.Cells], and gives all ranks the same bits.
func (s *Spread) Cells(x *Node) (cells []float64, err error) {
	err = s.Export(x, func(run []float64) error {
		cells = append(cells, run...)
		return nil
	})
	return cells, err
}

// Export is [Graph.Export], and gives all ranks the same bits.
func (s *Spread) Export(x *Node, take func(cells []float64) error) error {
	if !s.unlike {
		return s.Graph.Export(x, take)
	}
	s.inStep(0, x.rows, x.cols)
	// The runs of a dense and of a sparse matrix differ, and the ranks might not agree on which this is.
	buffer, left := make([]float64, 0, min(x.cells(), handful)), x.cells()
	return s.Graph.Export(x, func(cells []float64) error {
		for _, v := range cells {
			if buffer, left = append(buffer, v), left-1; len(buffer) < handful && left > 0 {
				continue
			}
			if !s.talk(s.act, netAgree, len(buffer), func() error { return s.team.Broadcast(s.ctx, 0, buffer) }) {
				return s.failure
			} else if err := take(buffer); err != nil {
				return err
			}
			buffer = buffer[:0]
		}
		return nil
	})
}

// Teller returns the way to tell the user of something that a number stands for: through the
// leading rank if that is the same on all, and else through each, under its number.
func (s *Spread) Teller(about int64) (func(string), error) {
	switch same := s.spans(about)[0].Same(); {
	case s.notice == nil || same && !s.Leads():
		return func(string) {}, s.failure
	case same:
		return s.notice, s.failure
	}
	return func(text string) { s.notice(fmt.Sprintf("rank %d: %s", s.rank, text)) }, s.failure
}

// noteGather tells the user, once for each line, that a large matrix is being put together on every rank.
func (s *Spread) noteGather(x *Node, at *stats.Site) {
	if s.notice == nil || !s.Leads() || !s.bulky(x.rows, x.cols) {
		return
	}
	line := stats.Site{File: at.File, Line: at.Line}
	if s.noticed[line] {
		return
	}
	s.noticed[line] = true
	what := fmt.Sprintf("a %d x %d matrix", x.rows, x.cols)
	if x.name != "" {
		what = fmt.Sprintf("%s (%d x %d)", x.name, x.rows, x.cols)
	}
	s.notice(fmt.Sprintf("%s:%d: gathering %s on every rank, since this line needs all its rows", at.File, at.Line, what))
}
