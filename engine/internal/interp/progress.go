package interp

import (
	"math"
	"time"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/stats"
)

// progressInterval is the least time between two reports of progress within one loop.
const progressInterval = 20 * time.Millisecond

// Progress is where a run stands. Its fields are described at the public type.
type Progress struct {
	Site                               *stats.Site
	Iteration, Iterations, Step, Steps int64
	Share                              float64
}

// nest is the loops under way, as far as anything follows them.
type nest struct {
	loops    []lap // outermost first
	reported time.Time
}

// lap is the iteration that a loop is in.
type lap struct {
	site *stats.Site
	// count is that of a for loop, and most that or the bound of a while loop. Each is 0 if unknown.
	done, count, most int64
}

// announce tells of a statement outside all loops.
func announce(m *machine) {
	if m.opts.Progress != nil {
		m.opts.Progress(Progress{Site: m.site})
	}
}

// followLoop wraps the test of a loop, which is asked before each iteration, with the reports of progress.
func followLoop(m *machine, s *ir.Loop, count int64, more func(done int64) (bool, error)) func(int64) (bool, error) {
	if m.opts.Progress == nil {
		return more
	}
	depth, n := m.loops, &m.nest
	return func(done int64) (bool, error) {
		now := lap{site: m.site, done: done, count: count, most: count}
		if left, ok := iterationsLeft(m, s); ok {
			now.most = done + left
		}
		n.loops = append(n.loops[:min(depth, len(n.loops))], now)
		again, err := more(done)
		if n.loops = n.loops[:min(depth+1, len(n.loops))]; again && err == nil && (depth == 0 && done == 0 || time.Since(n.reported) >= progressInterval) {
			m.opts.Progress(n.progress())
			n.reported = time.Now()
		}
		return again, err
	}
}

func (n *nest) progress() Progress {
	outer, inner := n.loops[0], n.loops[len(n.loops)-1]
	p := Progress{Site: outer.site, Iteration: outer.done + 1, Iterations: outer.count, Step: inner.done + 1, Steps: inner.most}
	weight := 1.0
	for _, l := range n.loops {
		if l.most > 0 {
			weight /= float64(l.most)
			p.Share += weight * float64(l.done)
		} else if weight < 1 {
			break
		}
	}
	return p
}

// iterationsLeft returns the most iterations that the limits of a while loop still allow.
func iterationsLeft(m *machine, s *ir.Loop) (left int64, known bool) {
	for _, limit := range s.Limits {
		counter, bound := peek(m, limit.X), peek(m, limit.Y)
		room := math.Ceil(bound - counter)
		if limit.Op == cell.LessEqual {
			room = math.Floor(bound-counter) + 1
		}
		if room < maxCells && (!known || int64(max(room, 0)) < left) {
			left, known = int64(max(room, 0)), true
		}
	}
	return left, known
}

// peek returns the value of arithmetic on the host's numbers, or else NaN. It changes nothing.
func peek(m *machine, e ir.Expr) float64 {
	var v value
	switch e := e.(type) {
	case *ir.Variable:
		v = m.vars[e.Slot]
	case *ir.Literal:
		v = literal(e)
	case *ir.Argument:
		if v = m.args[e.Index]; v.kind == unset {
			return peek(m, e.Default)
		}
	case *ir.Binary:
		return e.Op.Binary(peek(m, e.X), peek(m, e.Y))
	}
	if !v.isOnHost() {
		return math.NaN()
	}
	return v.float()
}
