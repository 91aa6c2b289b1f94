package pass

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/pairs"
)

const (
	// The most bytes of a block that the BLAS hands to a sweep, or takes from it.
	mostBlockBytes, mostHostBlockBytes = 2 << 30, 64 << 20
	// mostTaskWork keeps a launch to about a tenth of a second, in multiply-adds, so that a cancelled run soon stops.
	mostTaskWork = 1 << 41
	// taskCost prices a task in bytes.
	taskCost = 1 << 20
	// A sweep that joins its sinks cannot share a row among units. With fewer rows for each, more sweeps are quicker.
	rowsPerUnit, rowsPerCore = 64, 16
	// longestSide keeps the numbers of a block's rows and columns within 32 bits.
	longestSide = 1 << 29
)

// rangeIn returns the range of the part that a block needs.
func (o *part) rangeIn(block tile.Rect) tile.Rect {
	along := func(s side, all int64) (first, count int64) {
		return [...]int64{blockRows: block.Row, blockCols: block.Col}[s], [...]int64{all, block.Rows, block.Cols}[s]
	}
	row, rows := along(o.down, o.Rows)
	col, cols := along(o.across, o.Cols)
	return tile.Range(row, col, rows, cols)
}

func (o *part) has(s side) bool { return o.down == s || o.across == s }

// compensated reports a result whose sum needs a carry from task to task.
func (o *part) compensated() bool {
	return o.role == total && o.value.claim.large < 0 && o.value.Reduction == kernel.Sum
}

// inProgress reports a result of float32 that needs a sum of float64 from task to task.
func (o *part) inProgress(block tile.Shape) bool {
	return o.role == total && o.single && !o.value.claim.completes(block)
}

// chooseBlock gives a region the block that moves the fewest bytes, given the sweep of each sink alone.
// It leaves sinks near and joined only where the block allows that. It reports whether any block fits.
func (r Rules) chooseBlock(g *region, alone []*Pairs) bool {
	var parts []*part
	var work int64
	for _, p := range alone {
		work = max(work, p.sweeps[0].program.Work())
		for _, o := range p.parts {
			if !slices.ContainsFunc(parts, func(known *part) bool { return *known == *o }) {
				parts = append(parts, o)
			}
		}
	}
	least := math.Inf(1)
	for rows := min(g.Rows, longestSide); rows > 0; rows = shorter(rows) {
		for cols := min(g.Cols, longestSide); cols > 0; cols = shorter(cols) {
			block := tile.Sized(rows, cols)
			bytes, fits := r.lockedBy(g, parts, block)
			if !fits || !r.Processor.Host && block.Cells() > mostTaskWork/max(work, 1) {
				continue
			}
			cost := float64(tile.CeilDiv(g.Rows, rows)) * float64(tile.CeilDiv(g.Cols, cols)) * float64(bytes+min(taskCost, r.TileBytes()))
			if bytes > r.Budget/4 { // the next task's tiles cannot arrive meanwhile
				cost *= 4
			}
			if g.anyLead(func(c *claim) []*Value { return c.near }, func(lead *claim) bool { return !lead.completes(block) }) {
				cost *= 4
			}
			if g.anyLead(func(c *claim) []*Value { return c.joined }, func(lead *claim) bool { return !r.guesses(lead, block) }) {
				cost *= 4
			}
			if cost < least {
				g.block, least = block, cost
			}
		}
	}
	for _, v := range g.sinks {
		c := v.claim
		c.near = slices.DeleteFunc(c.near, func(lead *Value) bool { return !lead.claim.completes(g.block) })
		c.joined = slices.DeleteFunc(c.joined, func(lead *Value) bool { return !r.guesses(lead.claim, g.block) })
	}
	return g.block.Rows > 0
}

// anyLead reports whether a test holds for one of the given leaves of any sink.
func (g *region) anyLead(leads func(*claim) []*Value, test func(lead *claim) bool) bool {
	return slices.ContainsFunc(g.sinks, func(v *Value) bool {
		return slices.ContainsFunc(leads(v.claim), func(lead *Value) bool { return test(lead.claim) })
	})
}

// completes reports a block that has whole rows, as the sink's sweep sees them.
func (c *claim) completes(block tile.Shape) bool {
	return block.Whole().FlippedIf(c.turned).Cols == c.length(c.sides()[1])
}

// guesses reports a block in which other sinks can share a sweep with this one.
func (r Rules) guesses(c *claim, block tile.Shape) bool {
	each := int64(rowsPerUnit)
	if r.Processor.Host {
		each = rowsPerCore
	}
	return c.completes(block) && block.Whole().FlippedIf(c.turned).Rows >= each*int64(r.Processor.Units)
}

// shorter returns the next power of two below n, or 0.
func shorter(n int64) int64 {
	if n == 1 {
		return 0
	}
	return tile.FloorPow2(n - 1)
}

// lockedBy returns the bytes that a task locks, and whether that is within all limits.
func (r Rules) lockedBy(g *region, parts []*part, block tile.Shape) (bytes int64, fits bool) {
	var tiles, workspace, streamed, once, mostTiles int64
	for _, o := range parts {
		area := o.rangeIn(block.Whole())
		if o.role == temporary || o.role == scattered {
			if area.Cells() > mostBlockBytes/o.bytes(1) || r.Processor.Host && area.Cells() > mostHostBlockBytes/o.bytes(1) {
				return 0, false
			}
			tiles, workspace = tiles+1, workspace+exec.Aligned(o.bytes(area.Cells()))
			continue
		}
		count := tile.CeilDiv(area.Rows, o.TileRows)
		if tiles += count; area.Cols > o.TileCols || tiles > pairs.MaxTiles {
			return 0, false
		}
		size := count * exec.Aligned(o.bytes(o.Bounds(0).Cells()))
		if bytes += size; o.compensated() || o.inProgress(block) {
			bytes += count * exec.Aligned(o.Bounds(0).Cells()*kernel.CellSize)
		}
		switch { // partial results, their carries, and where an extreme lies
		case o.role == total && o.value.total():
			workspace += 2 * max(block.Rows, block.Cols) * kernel.CellSize
		case o.role == total && o.Cols == 1:
			workspace += 3 * area.Cells() * kernel.CellSize
		case o.role == total:
			workspace += area.Cells() * kernel.CellSize
		}
		if (o.has(blockRows) || block.Rows == g.Rows) && (o.has(blockCols) || block.Cols == g.Cols) {
			once, streamed, mostTiles = once+o.bytes(o.Cells()), streamed+size, max(mostTiles, count)
		}
	}
	// Matrices that are read once, and cannot all stay, go a tile at a time. That leaves most of the budget to the tiles that can.
	if once > r.Budget/8*7 && mostTiles > 1 && streamed > r.Budget/32 {
		return 0, false
	}
	spare := workspace + 2*r.WorkspaceLimit()
	return bytes + workspace, bytes+workspace <= r.Budget/2 && r.WithinAlloc(spare) == spare
}
