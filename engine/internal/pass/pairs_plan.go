package pass

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/pairs"
)

// Pairs is a step of the pairs template, which goes block by block over a matrix that is never stored.
// It never changes, and can be run any number of times.
type Pairs struct {
	// Computes has the sinks and the values between them and their leaves, arguments first.
	Computes []*Value

	*region
	leaves []*Value
	// parts has every matrix that a task touches.
	parts []*part
	// The BLAS first computes the products that are too wide for a sweep. Then the sweeps go over the block in turn.
	before []blasCall
	sweeps []*sweep
}

// sweep is one kernel of a step.
type sweep struct {
	turned  bool
	program *pairs.Program
	// scalars has nil for [pairs.Tally].
	scalars []*Value
	// results has a part for each of the program's sinks.
	operands, results []*part
	// after has the products that are too wide for the kernel, which hands them its cells.
	after []wideSink
}

// side says which of a matrix's rows, or of its columns, a block needs.
type side uint8

const (
	entire side = iota
	blockRows
	blockCols
)

// part is a matrix of which each task takes a range. A temporary has a block's cells alone. Vectors count as columns.
type part struct {
	tile.Grid
	// The cells of value may lie in a window of another matrix.
	value, window *Value
	role          role
	down, across  side
	single        bool
}

// bytes returns the size of so many of its cells.
func (o *part) bytes(cells int64) int64 {
	if o.single {
		return cells * kernel.CellSize / 2
	}
	return cells * kernel.CellSize
}

// oriented is a part, or its transpose.
type oriented struct {
	*part
	flip bool
}

func (o oriented) t() oriented { return oriented{o.part, !o.flip} }

// blasCall is c = a b.
type blasCall struct {
	c, a, b oriented
	by      kernel.Arithmetic
}

// wideSink is a product that the BLAS computes from a sweep's cells. With a result, c has only the block's terms, which are then added to that.
type wideSink struct {
	blasCall
	result *part
}

// group is the sinks of one sweep, which comes after the sweeps of earlier stages.
type group struct {
	stage int
	sinks []*Value
	// notes and recalls are a test for a row's extreme, if this sweep notes where that lies for a later one, or is that later one.
	notes, recalls follower
}

func (g *group) has(v *Value) bool { return v.Access == op.Reduced && slices.Contains(g.sinks, v) }

// PlanPairs lays out a step for claimed values of one region, which have their arguments first.
func (r Rules) PlanPairs(sinks []*Value) *Pairs {
	p, groups := &Pairs{region: sinks[0].claim.region}, r.groupSinks(sinks)
	for i, g := range groups {
		r.recall(g, groups[:i])
	}
	for _, g := range groups {
		r.addSweep(p, g)
	}
	slices.SortFunc(p.Computes, byID)
	p.Computes = slices.Compact(p.Computes)
	return p
}

// groupSinks puts each sink into the first sweep that has all it needs, and room for it.
func (r Rules) groupSinks(sinks []*Value) (groups []*group) {
	stages := map[*Value]int{}
	for _, v := range sinks {
		var stage int
		for _, lead := range v.claim.near {
			if at, ok := stages[lead]; ok && slices.Contains(v.claim.joined, lead) {
				stage = max(stage, at)
			} else if ok {
				stage = max(stage, at+1)
			}
		}
		stages[v] = stage
		var last *group
		for _, g := range groups {
			if g.stage == stage && g.sinks[0].claim.turned == v.claim.turned {
				last = g
			}
		}
		if last != nil && r.addSweep(&Pairs{region: v.claim.region}, &group{sinks: append(slices.Clip(last.sinks), v)}) {
			last.sinks = append(last.sinks, v)
		} else {
			groups = append(groups, &group{stage: stage, sinks: []*Value{v}})
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.stage, b.stage) })
	return groups
}

// recall spares a sweep its products, if it needs them only to tell where the extremes lie that an earlier sweep found.
func (r Rules) recall(g *group, earlier []*group) {
	c := g.sinks[0].claim
	plain := &Pairs{region: c.region}
	r.addSweep(plain, g)
	for _, e := range earlier {
		if lead := e.sinks[0].claim; lead.turned == c.turned || e.notes.weight != nil || !r.guesses(lead, c.block) {
			continue
		}
		for _, v := range plain.Computes {
			var f follower
			if !(&guesser{region: c.region, inSweep: e.has}).tie(v, &f) {
				continue
			}
			trial := &Pairs{region: c.region}
			if r.addSweep(trial, &group{sinks: e.sinks, notes: f}) && r.addSweep(trial, &group{sinks: g.sinks, recalls: f}) && trial.sweeps[1].program.SparesProduct() {
				e.notes, g.recalls = f, f
				return
			}
		}
	}
}

// Lead returns the value under whose line the step is recorded.
func (p *Pairs) Lead() *Value {
	return p.Computes[max(0, slices.IndexFunc(p.Computes, func(v *Value) bool { return v.Access.Multiplies() }))]
}

// sides returns the side that a sink's sweep takes as its rows, and the one that it takes as its columns.
func (c *claim) sides() [2]side {
	if c.turned {
		return [2]side{blockCols, blockRows}
	}
	return [2]side{blockRows, blockCols}
}

func (g *region) length(s side) int64 { return [...]int64{blockRows: g.Rows, blockCols: g.Cols}[s] }
