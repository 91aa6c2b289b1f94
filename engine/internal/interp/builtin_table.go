package interp

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/kernel"
)

func tableBuiltins() map[string]builtin {
	return map[string]builtin{"table": crossTable, "aggregate": aggregateGroups}
}

func crossTable(m *machine, c *ir.Call, args []value) (value, error) {
	weights, dims := args[2], [2]value{args[3], args[4]}
	if len(c.Args) == 4 && c.Args[2].Name == "" && c.Args[3].Name == "" { // four arguments give sizes, not weights
		weights, dims = value{}, [2]value{args[2], args[3]}
	}
	if weights.kind == unset {
		weights = intValue(1)
	}
	operands := []value{args[0], args[1], weights}
	for i, v := range operands {
		if v.kind == matrixKind && v.node.Rows() == 1 {
			operands[i].node = m.g.Transpose(v.node)
		}
	}
	if _, err := commonShape(c, operands); err != nil {
		return value{}, err
	}
	size, err := tableSize(m, dims)
	if err != nil {
		return value{}, err
	}
	n, err := composite.Table(m.g, m.nodeOf(operands[0]), m.nodeOf(operands[1]), m.nodeOf(operands[2]), size.rows, size.cols)
	return matrixValue(flow.NarrowedSparse(m.g, n)), err
}

// tableSize returns the given numbers of rows and columns, or -1 for both if the data decide.
func tableSize(m *machine, dims [2]value) (shape, error) {
	sides := [2]int64{-1, -1}
	for i, dim := range dims {
		if dim.kind != unset {
			side, err := m.convert(dim, ir.Int)
			if err != nil {
				return shape{}, about(err, "a size of the table")
			}
			sides[i] = side.int()
		}
	}
	if s := (shape{sides[0], sides[1]}); s == (shape{-1, -1}) || min(s.rows, s.cols) >= 0 {
		return s, nil
	}
	return shape{}, fmt.Errorf("a table needs both of its sizes or neither, and cannot be %d x %d", sides[0], sides[1])
}

// grouping is the rows of a matrix, sorted into groups.
type grouping struct {
	m       *machine
	x       *flow.Node
	ids     *flow.Node // a column, not yet truncated
	weights *flow.Node // a column, or nil
	count   int64      // of the groups, or -1 until a table has found it
	sizes   *flow.Node // the weight of each group, if that is needed
}

var groupFunctions = []string{"sum", "count", "mean", "variance", "centralmoment", "min", "max"}

// aggregateGroups gives a row of figures for each group of rows, and zeros for a group that has none.
func aggregateGroups(m *machine, _ *ir.Call, args []value) (value, error) {
	fn, order := strings.ToLower(args[2].text), args[5].intOr(0)
	switch {
	case !slices.Contains(groupFunctions, fn):
		return value{}, fmt.Errorf("fn must be one of %s, not %.40q", strings.Join(groupFunctions, ", "), fn)
	case fn == "centralmoment" && (order < 2 || order > 4):
		return value{}, fmt.Errorf("order must be 2, 3 or 4, not %d", order)
	case (fn == "min" || fn == "max") && args[3].kind != unset:
		return value{}, fmt.Errorf("fn=%q takes no weights", fn)
	case args[4].intOr(0) < 0:
		return value{}, fmt.Errorf("ngroups cannot be %d", args[4].int())
	}
	s, err := group(m, args[0], args[1], args[3], args[4].intOr(-1))
	if err == nil && (fn != "sum" || s.x.Cols() == 0) {
		s.sizes, err = s.sums(nil)
	}
	if err != nil {
		return value{}, err
	}
	var n *flow.Node
	switch fn {
	case "sum":
		n, err = s.sums(s.x)
	case "count":
		n = spread(m, s.sizes, shape{s.sizes.Rows(), s.x.Cols()})
	case "mean":
		n, err = s.average(s.x, 0)
	case "variance":
		n, err = s.moment(2, 1)
	case "centralmoment":
		n, err = s.moment(order, 0)
	case "min":
		n = s.extremes(kernel.Min)
	default:
		n = s.extremes(kernel.Max)
	}
	return matrixValue(n), err
}

// group checks aggregate's arguments.
func group(m *machine, target, groups, weights value, count int64) (*grouping, error) {
	s := &grouping{m: m, x: target.node, count: count}
	rows := shapeOf(groups.node).cells()
	if s.x.Rows() == 1 && s.x.Cols() == rows {
		s.x = m.g.Transpose(s.x)
	}
	if !shapeOf(groups.node).isVector() || s.x.Rows() != rows {
		return s, fmt.Errorf("groups must have a number for each row of %s, and cannot be %s", target.describe(), groups.describe())
	}
	if s.ids = flattened(m, groups.node); weights.kind != unset {
		if w := shapeOf(weights.node); !w.isVector() || w.cells() != rows {
			return s, fmt.Errorf("weights must be a vector of %d cells, not %s", rows, weights.describe())
		}
		s.weights = flattened(m, weights.node)
	}
	return s, nil
}

// sums returns each group's weighted sums of the rows of x or, if that is nil, its weight.
func (s *grouping) sums(x *flow.Node) (*flow.Node, error) {
	g := s.m.g
	if x == nil {
		x = g.Const(1)
	}
	if s.ids.Rows() == 0 || x.Cols() == 0 {
		return g.Fill(max(s.count, 0), x.Cols(), g.Const(0)), nil
	}
	if s.weights != nil {
		x = g.Map(cell.Mul, x, s.weights)
	}
	n, err := composite.Table(g, s.ids, g.ColNumbers(x.Cols()), x, s.count, x.Cols())
	if s.count = n.Rows(); n.Cols() != x.Cols() { // no row is in any group
		n = g.Fill(s.count, x.Cols(), g.Const(0))
	}
	return n, err
}

// average divides each group's sums by its size less lost, and gives 0 where nothing is left of the size.
func (s *grouping) average(x *flow.Node, lost float64) (*flow.Node, error) {
	sums, err := s.sums(x)
	if err != nil {
		return nil, err
	}
	g := s.m.g
	divisor := g.Map(cell.Sub, s.sizes, g.Const(lost))
	return g.Map(cell.IfElse, g.Map(cell.Greater, divisor, g.Const(0)), g.Map(cell.Div, sums, divisor), g.Const(0)), nil
}

func (s *grouping) moment(order int64, lost float64) (*flow.Node, error) {
	means, err := s.average(s.x, 0)
	if err != nil {
		return nil, err
	}
	g := s.m.g
	return s.average(power(s.m, g.Map(cell.Sub, s.x, composite.GatherRows(g, means, s.ids)), order), lost)
}

// extremes gives each group's least or largest cells. NaN wins either way.
func (s *grouping) extremes(by kernel.Reduction) *flow.Node {
	g := s.m.g
	found := composite.GroupExtremes(g, by, s.x, s.ids, s.sizes.Rows())
	if found == nil {
		found = s.sortedEnds(by == kernel.Max)
	}
	return g.Map(cell.IfElse, s.sizes, found, g.Const(0))
}

// sortedEnds sorts the cells by group, column and value, and takes the first or last of each group in each column. NaN sorts last.
func (s *grouping) sortedEnds(largest bool) *flow.Node {
	g, groups, cols := s.m.g, s.sizes.Rows(), s.x.Cols()
	if s.x.Cells() == 0 || groups == 0 {
		return g.Fill(groups, cols, g.Const(0))
	}
	flat := func(x *flow.Node) *flow.Node { return g.Reshape(x, x.Cells(), 1) }
	width, numbers := g.Const(float64(cols)), g.ColNumbers(cols)
	keys := g.Map(cell.Add, g.Map(cell.Mul, g.Map(cell.Floor, s.ids), width), numbers)
	pairs := composite.SortRows(g, g.CBind(flat(keys), flat(flow.Dense(g, s.x))), []int64{0, 1}, false)
	sorted := g.Slice(pairs, 0, 1, s.x.Cells(), 1)
	at := func(places *flow.Node) *flow.Node {
		return g.Reshape(composite.GatherRows(g, sorted, flat(places)), groups, cols)
	}
	before := g.Map(cell.Mul, g.Map(cell.Sub, composite.Scan(g, kernel.Sum, s.sizes), s.sizes), width)
	ends := g.Map(cell.Add, before, g.Map(cell.Mul, s.sizes, numbers))
	last := at(ends)
	if largest {
		return last
	}
	return g.Map(cell.IfElse, g.Map(cell.IsNaN, last), g.Const(math.NaN()), at(g.Map(cell.Add, g.Map(cell.Sub, ends, s.sizes), g.Const(1))))
}
