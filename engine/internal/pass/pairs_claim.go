package pass

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/pairs"
)

const (
	// Rows of up to widestForRows cells are left to the rows template, which holds them whole.
	widestForRows = 128
	// leastPairs is the size of matrix from which it is worth a kernel of its own making not to store it.
	leastPairs = 1 << 22
	// What it costs to read or write a cell in the device's memory, and over the link, in multiply-adds.
	memoryCost, linkCost = 64, 4096
)

// Demand is what a schedule wants of a value, if no sweep claims anything.
type Demand struct {
	// Due says that it is computed now, Stored that it must then be whole, and Later that a later schedule may need it.
	Due, Stored, Later bool
}

// region is a connected set of values of one shape that need never be stored, and the sinks that consume them:
// aggregates, products with something smaller, and cellwise values that are stored.
type region struct {
	tile.Shape
	number int
	// inside has the values that each sweep computes for itself.
	inside map[*Value]bool
	sinks  []*Value
	// wide says that the BLAS computes one of its products.
	wide bool
	// block is what one task covers. All sweeps share it, so that a cell has the same bits in each.
	block tile.Shape
}

// claim is how a sink belongs to its region.
type claim struct {
	*region
	// large is the argument that a product takes from the region, or -1 if the sink is no such product.
	large int
	// turned says that it gives a result for each column.
	turned bool
	// leaves are the values that its sweep reads. Those that are near are sinks which each task completes, so
	// that it can follow them in the same step. Those that are joined can even be computed in the same sweep.
	leaves, near, joined []*Value
	// feeds says that it is near another sink.
	feeds bool
}

func (c *claim) eachInput(visit func(in *Value, fusable bool)) {
	for _, leaf := range c.leaves {
		source := leaf.Source()
		if leaf.contiguous() != nil {
			source = leaf.read()
		}
		if source.Pending {
			visit(source, slices.Contains(c.near, leaf))
		}
	}
}

// contiguous returns the window, if any, through which a sweep reads v.
func (v *Value) contiguous() *Value {
	if w := v.window(); w != nil && w.Window == Contiguous && w.Type == v.Type && w.Args[0].Type == v.Type {
		return w
	}
	return nil
}

// Claimed reports a value that the pairs template computes.
func (v *Value) Claimed() bool { return v.claim != nil }

// spacious reports a pending matrix that is worth a sweep. One that is past the limit on tiles is left to be refused.
func (r Rules) spacious(v *Value) bool {
	return v.Pending && !v.Inline && (!v.TakesSparse || v.Access == op.Densified) && v.Rows > 1 && v.Cols > widestForRows &&
		v.Cells() >= min(leastPairs, 2*r.TileCells) && !r.Cut(v.Shape).TooLarge()
}

// expands reports a product that is larger than its factors together.
func (r Rules) expands(v *Value) bool {
	return v.Access.Multiplies() && r.spacious(v) && v.Cells() > v.Args[0].Cells()+v.Args[1].Cells()
}

// narrow reports a product that a sweep multiplies itself. It always does, even where the product is stored, so that a plan
// which compares the cells with their extremes gets the same bits both times.
func (r Rules) narrow(v *Value) bool {
	return r.expands(v) && v.inner() <= pairs.WidestFactor(r.Processor)
}

func (v *Value) inner() int64 { return v.Args[0].Cells() / v.Rows }

// takes reports whether user can take its argument number i cell by cell.
func (r Rules) takes(user *Value, i int) bool {
	switch {
	case user.TakesSparse:
		return false
	case user.Access.Multiplies():
		return !r.expands(user) && user.Args[1-i].Cells() < user.Args[i].Cells()
	}
	return user.Access == op.Cellwise || user.Access == op.Reduced
}

// ClaimPairs finds the values that are best computed by the pairs template. From then on
// the rules give the leaves of their expressions as their inputs, so that nothing needs what lies between.
func (r Rules) ClaimPairs(values []Value, demands []Demand) {
	for i := range values {
		for j, arg := range values[i].Args {
			if demands[i].Due && !r.takes(&values[i], j) {
				demands[arg.ID].Stored = true
			}
		}
	}
	for _, g := range r.findRegions(values, demands) {
		if r.prepare(g, demands) && r.pays(g, values, demands) {
			g.adopt()
			continue
		}
		for _, v := range g.sinks {
			v.claim = nil
		}
		for _, v := range g.members() {
			if !r.narrow(v) {
				continue
			}
			if alone := (&region{Shape: v.Shape, number: 1 + len(values) + v.ID, sinks: []*Value{v}}); r.prepare(alone, demands) {
				alone.adopt()
			} else {
				v.claim = nil
			}
		}
	}
}

// findRegions returns the regions with their sinks, and those of their values that come from a product, from two vectors or from a sparse matrix.
func (r Rules) findRegions(values []Value, demands []Demand) (regions []*region) {
	within := map[*Value]*region{}
	for i := range values {
		v := &values[i]
		var g *region
		for _, arg := range v.Args {
			if other := within[arg]; demands[i].Due && other != nil && other != g {
				regions, g = merge(regions, g, other, within)
			}
		}
		outer := v.Access == op.Cellwise && r.spacious(v) && !slices.ContainsFunc(v.Args, func(arg *Value) bool { return !arg.Vector() })
		scattered := v.Access == op.Densified && r.spacious(v) && !demands[i].Stored
		if g == nil && demands[i].Due && (outer || scattered || r.expands(v)) {
			g = &region{Shape: v.Shape, number: 1 + i, inside: map[*Value]bool{}}
			regions = append(regions, g)
		}
		switch {
		case g == nil:
		case !demands[i].Stored && (v.Access == op.Cellwise || scattered || r.expands(v)):
			within[v], g.inside[v] = g, true
		default:
			g.sinks = append(g.sinks, v)
		}
	}
	return regions
}

func merge(regions []*region, g, other *region, within map[*Value]*region) ([]*region, *region) {
	if g == nil {
		return regions, other
	}
	for v := range other.inside {
		within[v], g.inside[v] = g, true
	}
	g.sinks = append(g.sinks, other.sinks...)
	slices.SortFunc(g.sinks, byID)
	return slices.DeleteFunc(regions, func(h *region) bool { return h == other }), g
}

func byID(a, b *Value) int { return cmp.Compare(a.ID, b.ID) }

// members returns the values inside and the sinks, arguments first.
func (g *region) members() []*Value {
	all := slices.Clone(g.sinks)
	for v := range g.inside {
		all = append(all, v)
	}
	slices.SortFunc(all, byID)
	return all
}

// prepare gives the sinks their claims and the region its block, and reports whether sweeps can compute it within the budget.
func (r Rules) prepare(g *region, demands []Demand) bool {
	for _, v := range g.members() {
		g.wide = g.wide || r.expands(v) && !r.narrow(v)
	}
	var absorb func(v *Value)
	absorb = func(v *Value) { // the cellwise functions of stored matrices that the region uses
		for _, arg := range v.Args {
			if v.Access == op.Cellwise && !g.inside[arg] && arg.Access == op.Cellwise && r.spacious(arg) && !demands[arg.ID].Stored {
				g.inside[arg] = true
				absorb(arg)
			}
		}
	}
	natural := false
	for _, v := range g.sinks {
		c := &claim{region: g, large: -1, turned: v.Access == op.Reduced && v.Axis == op.EachCol}
		if v.Access.Multiplies() && !r.expands(v) {
			c.large = slices.IndexFunc(v.Args, func(arg *Value) bool { return g.inside[arg] })
			c.turned = v.Flip[c.large] == (c.large == 0)
		}
		v.claim, natural = c, natural || !c.turned && !v.total()
	}
	for _, v := range g.members() {
		absorb(v)
	}
	var all []*Pairs
	for _, v := range g.sinks {
		if v.total() && !natural {
			v.claim.turned = slices.ContainsFunc(g.sinks, func(s *Value) bool { return s.claim.turned })
		}
		alone := &Pairs{region: g}
		if !r.addSweep(alone, &group{sinks: []*Value{v}}) {
			return false
		}
		all = append(all, alone)
		v.claim.leaves = alone.leaves
	}
	r.join(g)
	return r.chooseBlock(g, all)
}

func (v *Value) total() bool { return v.Access == op.Reduced && v.Axis == op.All }

// join finds the aggregates that each sink could follow at once, given blocks with whole rows.
func (r Rules) join(g *region) {
	for _, v := range g.sinks {
		c := v.claim
		near := func(s *Value) bool { return s.Claimed() && s.claim.region == g && s.Access == op.Reduced && !s.total() }
		same := func(s *Value) bool { return near(s) && s.claim.turned == c.turned }
		_, follows := (&guesser{region: g, inSweep: same}).follow(v)
		for _, leaf := range c.leaves {
			if near(leaf) {
				c.near = append(c.near, leaf)
			}
			if same(leaf) && follows && !r.sinksWidely(v) {
				c.joined = append(c.joined, leaf)
			}
		}
	}
}

// sinksWidely reports a sink that is a product which the BLAS computes.
func (r Rules) sinksWidely(v *Value) bool {
	c := v.claim
	return c.large >= 0 && v.Cells()/c.length(c.sides()[0]) > pairs.WidestFactor(r.Processor)
}

// pays reports whether the sweeps cost less than to store the region's products.
func (r Rules) pays(g *region, values []Value, demands []Demand) bool {
	var work float64
	// streams says that the rows template stores nothing either.
	products, streams, later, stores := false, true, false, false
	for _, v := range g.members() {
		if r.expands(v) {
			work, products = work+float64(v.inner()), true
		}
		streams = streams && v.Access != op.Product && v.Access != op.Densified
		later = later || g.inside[v] && demands[v.ID].Later
		stores = stores || !g.inside[v] && v.Shape == g.Shape
	}
	sweeps, afterRows, afterOthers := g.count(values)
	streams = streams && !afterOthers && (!afterRows || g.Cols <= min(r.TileCells, kernel.MaxRowWidth))
	// The BLAS gives other bits in other blocks, so no second schedule may compute a wide product again.
	if streams && (g.wide || !products) || g.wide && (later || stores) {
		return false
	}
	again, stored := work+memoryCost/4, work+(2+sweeps)*memoryCost
	if g.wide {
		again += 2 * memoryCost
	}
	if g.Cells() > r.Budget/2/kernel.CellSize {
		stored += (1 + sweeps) * linkCost
	}
	return sweeps*again <= stored
}

// count returns how often a region's products are computed, and whether any sink needs the result of one for each row, or of any other.
func (g *region) count(values []Value) (sweeps float64, afterRows, afterOthers bool) {
	type sweep struct {
		depth  int
		turned bool
	}
	// depth counts the sweeps that must be over before a value is known.
	depth, byRows, byOthers, seen := make([]int, len(values)), make([]bool, len(values)), make([]bool, len(values)), map[sweep]bool{}
	for i := range values {
		v := &values[i]
		inputs, sink := v.Args, v.claim != nil && v.claim.region == g
		if sink {
			inputs = v.claim.leaves
		}
		for _, in := range inputs {
			d := depth[in.ID]
			if sink && (slices.Contains(v.claim.joined, in) || g.wide && slices.Contains(v.claim.near, in)) {
				d--
			}
			depth[i], byRows[i], byOthers[i] = max(depth[i], d), byRows[i] || byRows[in.ID], byOthers[i] || byOthers[in.ID]
		}
		if sink {
			depth[i]++
			seen[sweep{depth[i], v.claim.turned && !g.wide}] = true
			afterRows, afterOthers = afterRows || byRows[i], afterOthers || byOthers[i]
			if v.claim.turned || v.total() {
				byOthers[i] = true
			} else {
				byRows[i] = true
			}
		}
	}
	return float64(len(seen)), afterRows, afterOthers
}

// adopt makes the claims final.
func (g *region) adopt() {
	for _, v := range g.sinks {
		for _, lead := range v.claim.near {
			lead.claim.feeds = true
		}
		if v.Access == op.Product { // to the scheduler, it is now part of a pass
			v.Access = op.RowProduct
		}
	}
}
