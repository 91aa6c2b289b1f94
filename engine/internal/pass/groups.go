package pass

import (
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/groups"
)

// The groups template is a stage of a pass, so that keys and weights need not be stored.

// Group is the table in which cell (a, b), counted from 1, is the Reduction of the weights of all such pairs.
// Its arguments are a, b and, unless it only counts, the weights. They are repeated to fit each other, and
// a row of them fits a tile. Indices are truncated, and pairs that name no cell are dropped.
type Group struct {
	tile.Shape
	// Reduction is Sum, Min or Max.
	Reduction kernel.Reduction
}

var groupNames = [...]string{kernel.Sum: "table", kernel.Min: "groupMins", kernel.Max: "groupMaxs"}

func (g Group) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: groupNames[g.Reduction], Shape: g.Shape, Access: op.Grouped, Reduction: g.Reduction, Reusable: true}
}

// Fits reports whether a pass can hold the table, and take pairs of the given shape.
func (g Group) Fits(s *exec.Settings, pairs tile.Shape, counts bool) bool {
	if max(g.Cols, pairs.Cols) > s.TileCells || float64(g.Rows)*float64(g.Cols) > groups.MostCells {
		return false
	}
	t := dense.GroupTable(s, g.Shape, g.Reduction, counts, pairs.Cells())
	return s.WithinAlloc(t.StateSize()) == t.StateSize() && t.StateSize()+g.Cells()*kernel.CellSize <= s.Budget/4
}

// pairs returns the shape that the arguments of a [Group] are repeated to.
func (v *Value) pairs() (s tile.Shape) {
	for _, arg := range v.Args {
		s = tile.Sized(max(s.Rows, arg.Rows), max(s.Cols, arg.Cols))
	}
	return s
}

// grouping is the stage that fills a table. Of a, b and the weights, those with no operand are scalars.
type grouping struct {
	groups.Table
	series [3]*operand
	result *operand
}

func (p *planner) addGroup(v *Value) {
	g := &grouping{Table: dense.GroupTable(p.Settings, v.Shape, v.Reduction, len(v.Args) == 2, v.pairs().Cells())}
	s := &stage{grouping: g, width: v.pairs().Cols}
	for i, arg := range v.Args {
		switch p.pack(arg); {
		case arg.Access == op.Scalar:
			s.scalars = append(s.scalars, parameter{value: arg})
			continue
		case arg.Rows == p.Rows:
			g.series[i] = p.operandOf(arg, true)
		default:
			g.series[i] = p.operandOf(arg, false)
		}
		s.operands = append(s.operands, g.series[i])
	}
	g.result = p.addOperand(v, total, false)
	g.result.state = g.StateSize()
	p.stages = append(p.stages, s)
}

// tableBytes returns what the pass's tables and their states take throughout, beyond its [Plan.footprint].
func (p *Plan) tableBytes() (sum int64) {
	for _, o := range p.operands {
		if o.state > 0 {
			sum += o.state + max(o.Rows-o.TileRows, 0)*o.Cols*kernel.CellSize
		}
	}
	return sum
}

func (t *task) launchGroups(s *stage, scalars []float64) {
	g, area := s.grouping, t.area
	at := t.places[g.result.index]
	k := &groups.Tabulate{Part: groups.Part{
		Table: g.Table, Done: area.Row * s.width, N: area.Rows * s.width, Length: t.segmentRows * s.width, Width: s.width,
		TileRows: g.result.TileRows, State: t.lease.Buffer(at.carry),
	}}
	for id := range g.result.Count() {
		k.Tiles = append(k.Tiles, t.lease.Buffer(at.index+id))
	}
	for i, series := range []*groups.Series{&k.A, &k.B, &k.Weights}[:len(g.result.value.Args)] {
		o := g.series[i]
		if o == nil {
			series.Scalar, scalars = scalars[0], scalars[1:]
			continue
		}
		if series.Across = min(o.Cols-1, 1); o.aligned {
			series.Down, series.Single = o.Cols, o.single
		}
		for row := area.Row; row < area.Row+area.Rows; row += t.segmentRows {
			series.Segments = append(series.Segments, t.cells(o, row))
		}
	}
	t.r.Launch(k, k.N*int64(len(s.operands)))
}
