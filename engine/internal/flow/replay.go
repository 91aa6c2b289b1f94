package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// A schedule that comes again is recorded, in stretches of successive steps that only launch small kernels. From then on
// a stretch is replayed, if its nodes are referred to as they were. That leaves the graph as the steps would, and with the same bits.

// mostMisses is how often in a row a step may keep its stretch from being replayed before it is left out.
const mostMisses = 4

// replays is what a step knows of replaying.
type replays struct {
	// unfit says that the step is in no stretch.
	unfit bool
	// stretch starts with the step. misses counts the runs since that was last replayed.
	stretch *stretch
	misses  int
}

// stretch is the steps up to end, as they were recorded.
type stretch struct {
	*exec.Recording
	end int
	// refs has those of each node before the steps, or -1 where they do not matter.
	refs []int32
	// operators has, by step, that of one that stands alone, unless the recording takes its parameters anew.
	operators []op.Operator
}

// replaying is a binding as a stretch sees it.
type replaying struct {
	binding
	*Schedule
	first int
}

func (b *replaying) Matrix(id int) tile.View   { return b.g.stored[b.nodes[id]] }
func (b *replaying) Number(id int) float64     { return b.nodes[id].value }
func (b *replaying) Draw(id int) exec.Draw     { return b.nodes[id].op.(op.Drawer).Draw() }
func (b *replaying) Describe(step int)         { b.describe(b.g.r, b.first+step) }
func (b *replaying) Store(id int, v tile.View) { b.binding.Store(&b.values[id], v) }
func (b *replaying) Corner(id int) (row, col int64) {
	return b.nodes[id].traits.Row, b.nodes[id].traits.Col
}

// runFrom replays or records a stretch that starts with step i, or else just runs steps. It returns the step that is next.
func (b *replaying) runFrom(i int) int {
	st := &b.steps[i]
	if b.runs <= b.g.r.RecordAfter || !st.mayReplay() {
		b.runStep(i)
		return i + 1
	}
	end := i + 1
	if b.first = i; st.stretch != nil {
		end = st.stretch.end
		fits, blamed := b.fits(st.stretch)
		if fits {
			st.misses = 0
			b.replay(st.stretch)
			return end
		} else if blamed >= 0 && st.misses+1 >= mostMisses {
			b.steps[blamed].unfit, st.stretch, st.misses = true, nil, 0
		}
	} else {
		for end < len(b.steps) && b.steps[end].mayReplay() && b.steps[end].stretch == nil {
			end++
		}
	}
	// A stretch that no longer fits, or could not be recorded, is tried again ever more rarely.
	if st.misses++; !st.unfit && st.misses&(st.misses-1) == 0 && (st.stretch == nil || st.misses > 1) {
		if next := b.record(i, end); next > i {
			return next
		}
	}
	for ; i < end && b.g.r.OK(); i++ {
		b.runStep(i)
	}
	return end
}

func (st *step) mayReplay() bool {
	_, isRows := st.pass.(*pass.Plan)
	return !st.unfit && (isRows || st.pass == nil && (st.lead.Pure || st.lead.Fused == op.Drawn))
}

// plain reports that the steps have no sparse matrix near them, and store nothing that would be cached as a loop's invariant.
func (b *replaying) plain(end int) bool {
	for i := b.first; i < end; i++ {
		for _, v := range b.steps[i].stores {
			if b.g.history.caches(b.g, b.nodes[v.ID]) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(b.nodes, (*Node).Sparse)
}

// fits reports whether a stretch can be replayed. If one step is to blame, it returns that, and else -1.
func (b *replaying) fits(s *stretch) (_ bool, blamed int) {
	for id, refs := range s.refs {
		if refs >= 0 && b.nodes[id].refs != refs {
			return false, -1
		}
	}
	for i, o := range s.operators {
		if o != nil && o != b.nodes[b.steps[b.first+i].lead.ID].op {
			return false, b.first + i
		}
	}
	if !b.plain(s.end) {
		return false, -1
	}
	fits, window := s.Fits(b.g.r, b)
	moved := func(v *pass.Value) bool { return v.ID == window }
	for i := b.first; window >= 0 && i < s.end; i++ {
		if slices.ContainsFunc(b.steps[i].computes, func(v *pass.Value) bool { return moved(v) || v.ReadsWindow(moved) }) {
			return false, i
		}
	}
	return fits, -1
}

// replay stores only the results that outlive the steps. The others die with those that they are arguments of.
func (b *replaying) replay(s *stretch) {
	for i := b.first; i < s.end; i++ {
		for _, v := range b.steps[i].stores {
			b.g.history.remember(b.g, b.nodes[v.ID])
		}
	}
	s.Replay(b.g.r, b)
}

// record runs steps from first on, at most up to end, and returns the step that is next. That is first if they cannot be recorded now.
func (b *replaying) record(first, end int) int {
	g, s := b.g, &stretch{refs: make([]int32, len(b.nodes))}
	views := make([]tile.View, len(b.nodes))
	for id, n := range b.nodes {
		s.refs[id], views[id] = n.refs, g.stored[n]
	}
	if !b.plain(end) {
		return first
	}
	recorder := g.r.Record(views)
	if recorder == nil {
		return first
	}
	b.steps[first].stretch = nil
	for s.end = first; s.end < end && !recorder.Full(); s.end++ {
		st := &b.steps[s.end]
		var o op.Operator
		if a := st.lead.Access; st.pass == nil && st.lead.Pure && a != op.Range && a != op.Inserted {
			o = b.nodes[st.lead.ID].op
		}
		if s.operators = append(s.operators, o); !recorder.Step(st.lead.ID, func() { b.runStep(s.end) }) {
			st.unfit, b.steps[first].misses = true, 0
			return s.end + 1
		}
	}
	results := make([]tile.View, len(b.nodes))
	for id, n := range b.nodes {
		if views[id].Matrix == nil {
			results[id] = g.stored[n]
		}
	}
	if s.Recording = recorder.Finish(results); s.Recording == nil {
		return s.end
	}
	for id, v := range views {
		if consumed := func(in exec.Input) bool { return in.Value == id && in.Consumed }; v.Matrix != nil && !slices.ContainsFunc(s.Inputs, consumed) {
			s.refs[id] = -1
		}
	}
	b.steps[first].stretch = s
	return s.end
}
