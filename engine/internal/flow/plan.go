package flow

import (
	"cmp"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/pass"
)

// planning is what the scheduler knows of the values of one problem while it makes their schedule.
type planning struct {
	*Schedule
	pass.Rules
	unfused bool
	state   []demand                      // by value
	further map[*pass.Value][]*pass.Value // see furtherOf
}

// demand is when a value is needed, and by what.
type demand struct {
	live bool // a variable or the caller needs it, now or later
	due  bool // it is computed in this schedule
	keep bool // it must be stored, whatever pass its users are in
	// fusable counts the due users that could take its rows within a pass, and fused those in its own.
	fusable, fused int32
	// level orders the steps, and latest is the last level that its users allow.
	level, latest int32
}

// plan returns the schedule for a problem. It depends on nothing but its arguments.
func plan(problem problem, settings *exec.Settings, unfused bool) *Schedule {
	p := &planning{newSchedule(problem, settings), pass.Rules{Settings: settings}, unfused, make([]demand, len(problem.terms)), nil}
	p.claimPairs()
	due := p.findDue()
	p.sortByLevel(due)
	due = p.mergeTwins(due)
	for len(due) > 0 {
		n, asRow := p.groupSize(due), false
		for !unfused && n < len(due) && p.Short(due[:n+p.groupSize(due[n:])]) {
			n, asRow = n+p.groupSize(due[n:]), true
		}
		p.addSteps(due[:n], asRow)
		due = due[n:]
	}
	return p.Schedule
}

// heldByVariable is the reason to store a value that makes all others idle.
const heldByVariable = "a variable holds it"

// need notes a user of a value. Unless that can take its rows within a pass, why is the reason to store it.
func (p *planning) need(v *pass.Value, now bool, why string) {
	d := &p.state[v.ID]
	if d.live, d.due = true, d.due || now; why == "" && now {
		d.fusable++
	} else if !d.keep || why == heldByVariable {
		d.keep, p.why[v.ID] = true, cmp.Or(why, "a later schedule reads it")
	}
}

// hold notes that a variable holds a value, or something lazy that is made of it.
func (p *planning) hold(v *pass.Value, now, within bool) {
	switch {
	case !v.Source().Pending || v.Access == op.Scalar:
	case p.terms[v.ID].flags&isLazy != 0 || within && v.Inline:
		for _, arg := range v.Args {
			p.hold(arg, now, within || v.Access != op.Transposed)
		}
	case within:
		p.need(v.Source(), now, "a variable holds something that is read or computed from it")
	default:
		p.need(v.Source(), now, heldByVariable)
	}
}

// findDue returns the values to compute, arguments first.
func (p *planning) findDue() (due []*pass.Value) {
	for id := range p.values {
		if v := &p.values[id]; v.Pending && v.Fused != op.Whole && p.Large(v.Shape) && !p.Cut(v.Shape).TooLarge() && !p.unfused {
			v.Access = v.Fused
		}
	}
	for id, t := range slices.Backward(p.terms) {
		v, d := &p.values[id], &p.state[id]
		if t.flags&isTarget != 0 && v.Source().Pending {
			p.need(v.Source(), true, "the next operator needs all of it")
		}
		if t.flags&(isHeld|isPart) != 0 {
			p.hold(v, t.flags&isWanted != 0, t.flags&isHeld == 0)
		}
		if d.keep && v.Access == v.Fused && !slices.ContainsFunc(v.Args, p.GivesRows) { // there is nothing to fuse it with
			v.Access = t.Access
		}
		if d.live {
			p.EachInput(v, func(in *pass.Value, fusable bool) {
				if fusable {
					p.need(in, d.due, "")
				} else {
					p.need(in, d.due, v.Name+" needs all of it")
				}
			})
		}
		if d.due {
			due = append(due, v)
		}
	}
	slices.Reverse(due)
	return due
}

// mergeTwins leaves one of the equal cellwise values that have come to share a pass.
func (p *planning) mergeTwins(due []*pass.Value) (merged []*pass.Value) {
	twins := map[*pass.Value]*pass.Value{}
	for _, v := range due {
		for i, arg := range v.Args {
			v.Args[i] = cmp.Or(twins[arg], arg)
		}
		i := -1
		if v.Access == op.Cellwise && !p.state[v.ID].keep && p.Large(v.Shape) && !p.unfused {
			i = slices.IndexFunc(merged, func(u *pass.Value) bool {
				return u.Func == v.Func && slices.Equal(u.Args, v.Args) && p.state[u.ID].level == p.state[v.ID].level
			})
		}
		if i < 0 {
			merged = append(merged, v)
			continue
		}
		twins[v] = merged[i]
		p.state[merged[i].ID].fusable += p.state[v.ID].fusable
		p.EachInput(v, func(in *pass.Value, fusable bool) {
			if fusable {
				p.state[in.ID].fusable--
			}
		})
	}
	return merged
}

// sortByLevel sorts the values so that those of one pass are neighbours, and every step follows those that it needs.
// Aggregates run as early as they can. What gives rows runs as late as it can: with its users, where it need not be stored.
func (p *planning) sortByLevel(due []*pass.Value) {
	gap := func(fusable bool) int32 {
		if fusable {
			return 0
		}
		return 1
	}
	for _, v := range due {
		d := &p.state[v.ID]
		if d.latest = math.MaxInt32; len(v.Args) == 0 && v.Access == op.Whole { // cells from the host must not split a pass
			d.level = -1
		}
		p.EachInput(v, func(in *pass.Value, fusable bool) { d.level = max(d.level, p.state[in.ID].level+gap(fusable)) })
	}
	for _, v := range slices.Backward(due) {
		d := &p.state[v.ID]
		if v.Ends {
			d.level = math.MaxInt32
			continue
		}
		if d.latest != math.MaxInt32 && p.GivesRows(v) {
			d.level = d.latest
		}
		p.EachInput(v, func(in *pass.Value, fusable bool) {
			p.state[in.ID].latest = min(p.state[in.ID].latest, d.level-gap(fusable))
		})
	}
	// Operators that stand alone come last, since one may change in place what a pass was the last to read.
	// But random matrices are made in the plan's order, whether or not a pass takes them in.
	lastDrawn := -1
	for _, v := range due {
		if v.Access == op.Drawn {
			lastDrawn = v.ID
		}
	}
	walk := func(v *pass.Value) pass.Walk {
		if v.InPass() {
			return p.WalkOf(v)
		} else if len(v.Args) == 0 && v.ID < lastDrawn {
			return pass.Walk{}
		}
		return pass.Walk{Rows: math.MaxInt64}
	}
	slices.SortFunc(due, func(a, b *pass.Value) int {
		x, y := walk(a), walk(b)
		return cmp.Or(cmp.Compare(p.state[a.ID].level, p.state[b.ID].level), cmp.Compare(x.Rows, y.Rows), cmp.Compare(x.CutWidth, y.CutWidth),
			x.Region-y.Region, a.ID-b.ID)
	})
}

// groupSize returns how many of the first values share a pass.
func (p *planning) groupSize(due []*pass.Value) int {
	n, first := 1, due[0]
	for !p.unfused && first.InPass() && n < len(due) && due[n].InPass() &&
		p.state[due[n].ID].level == p.state[first.ID].level && p.WalkOf(due[n]) == p.WalkOf(first) {
		n++
	}
	return n
}

// addSteps adds the step for one operator, or for values that may share a pass. A pass that is too large is halved.
func (p *planning) addSteps(group []*pass.Value, asRow bool) {
	lead := group[0]
	if lead.Claimed() {
		p.addSweeps(group)
		return
	}
	if !lead.InPass() {
		results := append([]*pass.Value{lead}, p.furtherOf(lead)...)
		p.add(step{name: lead.Name, lead: lead, computes: group, stores: results})
		return
	}
	for _, v := range group {
		p.state[v.ID].fused = 0 // its users come after it
		p.EachInput(v, func(in *pass.Value, fusable bool) {
			if fusable {
				p.state[in.ID].fused++
			}
		})
	}
	wanted := func(v *pass.Value) bool { return p.state[v.ID].keep || p.state[v.ID].fused < p.state[v.ID].fusable }
	if fused, fits := p.Plan(group, asRow, wanted); fits || len(group) == 1 {
		p.add(step{name: fused.Name(), lead: fused.Lead, computes: group, stores: fused.Stores(), pass: fused})
		return
	}
	p.addSteps(group[:len(group)/2], asRow)
	p.addSteps(group[len(group)/2:], asRow)
}

// furtherOf returns an operator's results after its first.
func (p *planning) furtherOf(first *pass.Value) []*pass.Value {
	if p.further == nil {
		p.further = map[*pass.Value][]*pass.Value{}
		for i := range p.values {
			if v := &p.values[i]; v.Access == op.Further && len(v.Args) > 0 {
				p.further[v.Args[0]] = append(p.further[v.Args[0]], v)
			}
		}
	}
	return p.further[first]
}
