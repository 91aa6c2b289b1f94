package pass

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

// mostHostTask keeps the host's kernels short, since their leases may hold up other runs.
const mostHostTask = 64 << 20

// Binding ties the values of a plan to the matrices and numbers of one run of it.
type Binding interface {
	// View returns the tiles of a value that is stored.
	View(v *Value) tile.View
	// Number returns a scalar from the host.
	Number(v *Value) float64
	// Corner returns where a range, or the part that is inserted, begins.
	Corner(v *Value) (row, col int64)
	// Operator returns the operator of a value that is pending.
	Operator(v *Value) op.Operator
	// Name returns the name for a value's tiles.
	Name(v *Value) string
	// Store takes a reference to the tiles that are about to be filled with v, and lets go of what v was computed from.
	Store(v *Value, tiles tile.View)
}

// Template is a [Plan] or [Pairs].
type Template interface {
	// Run computes its values, within a step of r.
	Run(r *exec.Runner, b Binding)
}

// run is a pass under way. A plan has one at a time, and keeps it for the next.
type run struct {
	*Plan
	r       *exec.Runner
	bound   []bound     // by operand
	scalars [][]float64 // by stage
	first   task        // kept for the next run, since most have only one
	draws   map[*Value]exec.Draw
	share   *share // nil if the card has every task
}

// bound is the tiles of an operand.
type bound struct {
	tile.View
	carry tile.View // of a total that is a sum
	// start is the place of a window's first cell. around has the cells around one that is written, in all but copied tiles.
	start  int64
	around tile.View
	copied int
	// gathering fills the tiles of an input that is stored in blocks.
	gathering dense.Gathering
	// dying says that the pass is their last user, and freed counts those that it has freed.
	dying bool
	freed int
	// packs is [exec.Runner.Packs], and decoded says that the kernels read its tiles as they are if they are packed.
	packs, decoded bool
}

// Run computes the pass, within a step of r.
func (p *Plan) Run(r *exec.Runner, b Binding) {
	for _, o := range p.operands {
		if (o.role == output || o.role == total) && !r.CanStore(o.value.Shape) {
			return
		}
	}
	if p.idle == nil {
		p.idle = &run{Plan: p, bound: make([]bound, len(p.operands)), scalars: make([][]float64, len(p.stages))}
	}
	u := p.idle
	u.r = r
	taskRows := u.bind(b)
	halves, sharing := u.halvesAhead(taskRows), u.sharedBytes(taskRows)
	if sharing > 0 {
		r.LookAheadByTile(sharing * (1 + halves) / 2)
	}
	u.share = u.startShare(taskRows)
	for row := int64(0); row < p.Rows; row += taskRows {
		for col := int64(0); col < max(p.CutWidth, 1) && r.OK() && !u.share.takes(row); col += r.TileCells {
			t, launch := u.newTask(tile.Range(row, col, min(taskRows, p.Rows-row), min(r.TileCells, p.CutWidth-col)))
			if row == 0 && col == 0 && sharing == 0 {
				r.LookAhead(halves*t.Streamed/2 + 1)
			}
			t.Queue(launch)
		}
	}
	for _, o := range p.operands {
		if o.window != nil {
			u.copyAround(o, o.whole.Count())
		}
	}
	r.Drain()
	u.share.finish()
	for _, m := range u.bound {
		if m.around.Matrix != nil && m.around.Measured() && !m.around.Packs() { // to measure it again would stall the link
			m.Measure(false)
		}
		m.Release()
		m.around.Release()
		m.gathering.Release()
		m.carry.Release()
	}
	clear(u.bound)
	u.r, u.first.lease, u.share = nil, nil, nil
}

// halvesAhead returns how many halves of a task's tiles are prefetched. The next task's are in any case.
// With results to write back as well, a second task ahead keeps both directions of the link busy. A file needs several reads under way.
func (u *run) halvesAhead(taskRows int64) int64 {
	if slices.ContainsFunc(u.bound, func(m bound) bool { return m.Matrix != nil && m.InFile }) {
		return 8
	}
	if slices.ContainsFunc(u.operands, func(o *operand) bool { return o.role == output && o.Count() > 1 && o.TileRows <= taskRows }) {
		return 3
	}
	return 0
}

// sharedBytes returns the bytes of the large inputs that a task moves on by, if successive tasks share tiles of any that stream, and else 0.
func (u *run) sharedBytes(taskRows int64) (bytes int64) {
	if !u.r.Tight() || !slices.ContainsFunc(u.operands, func(o *operand) bool { return o.lies(Strided) || u.bound[o.index].gathering.Active() }) {
		return 0
	}
	for i, o := range u.operands {
		m := &u.bound[i]
		again := slices.ContainsFunc(u.operands[:i], func(other *operand) bool { return other.role == input && u.bound[other.index].Matrix == m.Matrix })
		if o.role == input && o.aligned && !again {
			bytes += taskRows * m.TileCols * m.CellSize()
		}
	}
	return bytes
}

// bind gives the operands their matrices, hands over the results, and returns the rows of a task.
func (u *run) bind(b Binding) int64 {
	for i, o := range u.operands {
		u.bound[i] = u.open(b, o)
	}
	for i, s := range u.stages {
		u.scalars[i] = make([]float64, len(s.scalars))
		for j, p := range s.scalars {
			u.scalars[i][j] = u.parameter(b, s, p)
		}
	}
	u.bindDraws(b)
	tight := u.r.Tight()
	for i, o := range u.operands {
		if o.role == output || o.role == total {
			b.Store(o.value, u.r.ViewOf(u.bound[i].Matrix, o.value.Shape))
		}
	}
	for i, o := range u.operands {
		m := &u.bound[i]
		if m.around.Matrix != nil && m.around.Sole() && m.around.Type == m.Type {
			m.TakeTiles(m.around.Matrix)
			m.around.Release()
			m.around = tile.View{}
		}
		m.dying = o.role == input && m.Refs() == u.walkers(m.Matrix)
	}
	taskRows := u.taskRows(tight, u.findPacked())
	for i, o := range u.operands {
		if o.compensated() && (taskRows < u.Rows || u.CutWidth > 0) {
			u.bound[i].carry = u.r.NewGrid("(carry)", o.Grid, matrix.Float64)
		} else if o.state > 0 {
			u.bound[i].carry = u.r.NewBlock(1, o.state/kernel.CellSize)
		}
	}
	u.updateInPlace()
	return taskRows
}

// open returns the tiles of an operand, which are new for a result.
func (u *run) open(b Binding, o *operand) (m bound) {
	source, cut := o.value, o.Grid
	if o.window != nil {
		row, col := b.Corner(o.window)
		source, cut, m.start = o.window.Args[0], o.whole, row*o.whole.Cols+col
	}
	switch o.role {
	case input:
		if stored := b.View(source); stored.InBlocks() && o.window == nil && u.walksAlone(b, o) {
			var gathers bool
			if m.View, m.gathering, gathers = dense.Gather(u.r, stored); gathers {
				break
			}
		}
		m.View = tile.View{Matrix: dense.Open(u.r, b.View(source), o.single).Matrix, Grid: cut}
	case output, total:
		if m.View = u.r.NewGrid(b.Name(o.value), cut, o.value.Type); o.window != nil {
			m.around = dense.Open(u.r, b.View(source), true)
		}
	case carried:
		m.View = u.r.NewGrid("(scan)", cut, matrix.Float64)
	case temporary, scattered:
	}
	return m
}

// walksAlone reports an input that takes the rows of its matrix in order and as they are stored, while no other operand reads it.
func (u *run) walksAlone(b Binding, o *operand) bool {
	v := b.View(o.value)
	return o.aligned && o.Grid == v.Grid && o.single == v.Single() && !slices.ContainsFunc(u.operands, func(other *operand) bool {
		return other != o && (other.window != nil && b.View(other.window.Args[0]).Matrix == v.Matrix ||
			other.window == nil && other.role == input && b.View(other.value).Matrix == v.Matrix)
	})
}

// walks reports an operand that reads the tiles of m in order, each for the last time.
func (u *run) walks(o *operand, m *tile.Matrix) bool {
	return u.bound[o.index].around.Matrix == m || u.bound[o.index].Matrix == m && o.role == input && o.aligned && !o.lies(Across)
}

func (u *run) walkers(m *tile.Matrix) (count int) {
	for _, o := range u.operands {
		if u.walks(o, m) {
			count++
		}
	}
	return count
}

// taskRows returns the rows that run under one lease. Tiles that stream go one at a
// time. Tiles that stay or are packed go many at a time, since a launch takes a third as long as a tile.
func (u *run) taskRows(tight, packed bool) int64 {
	host := u.r.Processor.Host
	if u.CutWidth > 0 || u.segmentRows >= u.Rows || tight && !packed || host && u.callsBLAS() {
		return u.segmentRows
	}
	limit := u.r.WithinAlloc(u.r.Budget/2) / 2
	if host {
		limit = min(limit, mostHostTask)
	}
	most := int64(kernel.MaxPointers)
	if tight {
		most = mostPackedSegments
	}
	for _, s := range u.stages {
		most = min(most, int64((kernel.MaxPointers-s.turnedTiles(nil))/max(1, len(s.operands))))
	}
	for _, o := range u.operands {
		if o.role == total && o.aligned { // a kernel writes it as one buffer
			most = min(most, o.TileRows/u.segmentRows)
		}
	}
	segments := int64(1)
	for 2*segments <= most && segments*u.segmentRows < u.Rows && u.footprint(2*segments) <= limit && u.lean(2*segments) {
		segments *= 2
	}
	return segments * u.segmentRows
}

// lean reports that a task of so many segments has temporaries that are small, or small beside the pass's inputs and outputs.
func (u *run) lean(segments int64) bool {
	var temporaries, whole int64
	for _, o := range u.operands {
		if o.role == temporary {
			temporaries += segments * u.segmentRows * o.TileCols
		} else {
			whole += o.Cells()
		}
	}
	return temporaries <= max(whole/16, u.r.TileCells)
}

// updateInPlace lets outputs take over the tiles of dying inputs. That is safe in a
// lone pipeline, where a cell is written only by the thread that has just read it.
func (u *run) updateInPlace() {
	if len(u.stages) != 1 || u.callsBLAS() || u.stages[0].program.HasProducts() {
		return
	}
	for i, o := range u.operands {
		if o.role != output || o.window != nil || o.Cols != u.stages[0].width {
			continue
		}
		out := &u.bound[i]
		if j := slices.IndexFunc(u.bound, func(in bound) bool { return in.dying && in.Sole() && in.Grid == out.Grid && in.Type == out.Type }); j >= 0 {
			out.TakeTiles(u.bound[j].Matrix)
			out.Rewritten()
			u.bound[j].Release()
			u.bound[j] = bound{View: out.View, gathering: u.bound[j].gathering}
			out.Retain()
		}
	}
}
