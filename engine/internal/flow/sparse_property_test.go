package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// sparseCase draws operands of small integers, for which every order of summing gives the same.
type sparseCase struct {
	t     *testing.T
	g     *flow.Graph
	rng   *rand.Rand
	sides []int64
	held  []*flow.Node
}

func oneOf[T any](c *sparseCase, from ...T) T { return from[c.rng.IntN(len(from))] }

func (c *sparseCase) side() int64 { return oneOf(c, c.sides...) }

func (p plain) turned() plain {
	return tabulate(p.cols, p.rows, func(i, j int64) float64 { return p.at(j, i) })
}

func fromPlain(t *testing.T, g *flow.Graph, p plain) *flow.Node {
	t.Helper()
	m, err := csr.FromDense(p.rows, p.cols, p.cells)
	require.NoError(t, err)
	n, err := flow.FromCSR(g, m)
	require.NoError(t, err)
	return n
}

// sparse may be empty, have one full row or column, and be stored transposed.
func (c *sparseCase) sparse(rows, cols int64) pair {
	density := oneOf(c, 0, 0.004, 0.05, 0.05, 0.2, 0.2, 0.9)
	fullRow, fullCol := c.rng.Int64N(3*rows), c.rng.Int64N(3*cols)
	want := tabulate(rows, cols, func(i, j int64) float64 {
		if i == fullRow || j == fullCol || c.rng.Float64() < density {
			return oneOf(c, -3.0, -1, 1, 2)
		}
		return 0
	})
	if c.rng.IntN(3) == 0 {
		return pair{node: c.g.Transpose(fromPlain(c.t, c.g, want.turned())), want: want}
	}
	return pair{node: fromPlain(c.t, c.g, want), want: want}
}

func (c *sparseCase) dense(rows, cols int64) pair {
	low := oneOf(c, -2, 0, 1)
	want := tabulate(rows, cols, func(_, _ int64) float64 { return float64(low + c.rng.IntN(4)) })
	if c.rng.IntN(8) == 0 {
		v := oneOf(c, 0.0, 2)
		return pair{node: c.g.Fill(rows, cols, c.g.Const(v)), want: tabulate(rows, cols, func(_, _ int64) float64 { return v })}
	}
	n, err := c.g.FromCells(rows, cols, want.cells)
	require.NoError(c.t, err)
	return pair{node: n, want: want}
}

func (c *sparseCase) either(rows, cols int64) pair { return oneOf(c, c.sparse, c.dense)(rows, cols) }

func (c *sparseCase) mapped(f *cell.Func, rows, cols int64, args ...pair) pair {
	var nodes []*flow.Node
	for _, arg := range args {
		nodes = append(nodes, arg.node)
	}
	return pair{c.g.Map(f, nodes...), tabulate(rows, cols, func(i, j int64) float64 {
		var v [3]float64
		for k, arg := range args {
			v[k] = arg.want.at(i, j)
		}
		return f.Apply(v[0], v[1], v[2])
	}), f.Name}
}

func (c *sparseCase) product(a, b pair) pair {
	return pair{node: c.g.MatMul(a.node, b.node), want: a.want.times(b.want)}
}

func (c *sparseCase) cellwise(rows, cols int64) pair {
	f := oneOf(c, cell.Add, cell.Sub, cell.Mul, cell.Mul, cell.Div, cell.Min, cell.Max, cell.Greater, cell.NotEqual, cell.And, cell.Abs, cell.Not, cell.IfElse)
	args := []pair{c.sparse(rows, cols)}
	for len(args) < f.Arity() {
		args = append(args, oneOf(c, args[0], c.either(rows, cols), c.either(oneOf(c, 1, rows), oneOf(c, 1, cols))))
	}
	c.rng.Shuffle(len(args), func(i, j int) { args[i], args[j] = args[j], args[i] })
	return c.mapped(f, rows, cols, args...)
}

func (c *sparseCase) sampledProduct(rows, cols int64) pair {
	k := oneOf[int64](c, 1, 3, 40)
	factor := func(rows, cols int64) pair {
		if c.rng.IntN(2) == 0 {
			return c.dense(rows, cols)
		}
		p := c.dense(cols, rows)
		return pair{node: c.g.Transpose(p.node), want: p.want.turned()}
	}
	w, residual := c.sparse(rows, cols), c.either(rows, cols)
	p := c.product(factor(rows, k), factor(k, cols))
	if c.rng.IntN(2) == 0 {
		p = c.mapped(cell.Sub, rows, cols, p, residual)
	}
	return c.mapped(cell.Mul, rows, cols, w, p)
}

func (c *sparseCase) products(rows, cols int64) pair {
	k := c.side()
	a := c.either(rows, k)
	if !a.node.Sparse() {
		return c.product(a, c.sparse(k, cols))
	}
	b := c.either(k, oneOf(c, 1, cols))
	first := c.product(a, b) // a transposed operand is kept from its second use on
	requireCells(c.t, c.g, first)
	return c.product(a, b)
}

func (c *sparseCase) aggregate(rows, cols int64) pair {
	x, over := c.sparse(rows, cols), oneOf(c, op.All, op.EachRow, op.EachCol)
	op := oneOf(c, kernel.Sum, kernel.Min, kernel.Max, kernel.Prod)
	if op == kernel.Prod {
		x = c.mapped(cell.Lookup("sign"), rows, cols, x)
	}
	f := map[kernel.Reduction]*cell.Func{kernel.Sum: cell.Add, kernel.Min: cell.Min, kernel.Max: cell.Max, kernel.Prod: cell.Mul}[op]
	return pair{c.g.Reduce(op, over, x.node), x.want.fold(over, f.Binary), fmt.Sprint(f.Name, over)}
}

func (c *sparseCase) statistic(rows, cols int64) pair {
	x := c.sparse(rows, cols)
	if c.rng.IntN(2) == 0 {
		over := oneOf(c, op.All, op.EachRow, op.EachCol)
		sums := x.want.fold(over, cell.Add.Binary)
		mean := c.dense(sums.rows, sums.cols)
		squares := tabulate(rows, cols, func(i, j int64) float64 { return math.Pow(x.want.at(i, j)-mean.want.at(i, j), 2) })
		return pair{node: composite.SquaresAbout(c.g, over, x.node, mean.node), want: squares.fold(over, cell.Add.Binary)}
	}
	least := x.want.fold(op.EachRow, cell.Lesser)
	return pair{node: composite.LastColumnOf(c.g, x.node, c.g.Reduce(kernel.Min, op.EachRow, x.node)), want: tabulate(rows, 1, func(i, _ int64) float64 {
		j := cols
		for x.want.at(i, j-1) != least.at(i, 0) {
			j--
		}
		return float64(j)
	})}
}

func (c *sparseCase) gather(rows, cols int64) pair {
	x := c.sparse(rows, cols)
	index := tabulate(c.side(), 1, func(_, _ int64) float64 { return float64(1 + c.rng.Int64N(rows)) })
	want := tabulate(index.rows, cols, func(i, j int64) float64 { return x.want.at(int64(index.cells[i])-1, j) })
	return pair{node: composite.GatherRows(c.g, flow.ToSparse(c.g, x.node), denseOf(c.t, c.g, index.rows, 1, index.cells...)), want: want}
}

func (c *sparseCase) within(rows, cols int64) tile.Rect {
	row, col := c.rng.Int64N(rows), c.rng.Int64N(cols)
	return tile.Range(row, col, 1+c.rng.Int64N(rows-row), 1+c.rng.Int64N(cols-col))
}

func (c *sparseCase) slice(rows, cols int64) pair {
	x, r := c.sparse(rows, cols), c.within(rows, cols)
	want := tabulate(r.Rows, r.Cols, func(i, j int64) float64 { return x.want.at(r.Row+i, r.Col+j) })
	return pair{node: c.g.Slice(x.node, r.Row, r.Col, r.Rows, r.Cols), want: want}
}

func (c *sparseCase) assign(rows, cols int64) pair {
	r := c.within(rows, cols)
	x, part := c.either(rows, cols), c.either(r.Rows, r.Cols)
	return pair{node: c.g.Assign(x.node, r.Row, r.Col, part.node), want: tabulate(rows, cols, func(i, j int64) float64 {
		if !r.Meet(tile.Range(i, j, 1, 1)).Empty() {
			return part.want.at(i-r.Row, j-r.Col)
		}
		return x.want.at(i, j)
	})}
}

func (c *sparseCase) bind(rows, cols int64) pair {
	var nodes, turned []*flow.Node
	want := plain{cols: cols}
	for i := range 2 + c.rng.IntN(5) {
		part := c.sparse(rows, cols)
		if i == 1 {
			part = c.either(1+rows/8, cols)
		}
		nodes, turned = append(nodes, part.node), append(turned, c.g.Transpose(part.node))
		want.rows, want.cells = want.rows+part.want.rows, append(want.cells, part.want.cells...)
	}
	if c.rng.IntN(2) == 0 {
		return pair{node: c.g.RBind(nodes...), want: want}
	}
	return pair{node: c.g.CBind(turned...), want: want.turned()}
}

func (c *sparseCase) reshape(rows, cols int64) pair {
	x := c.sparse(rows, cols)
	if c.rng.IntN(3) == 0 {
		rows, cols = rows*cols, 1
	}
	return pair{node: c.g.Reshape(x.node, cols, rows), want: plain{cols, rows, x.want.cells}}
}

func (c *sparseCase) diagonal(n, _ int64) pair {
	if c.rng.IntN(2) == 0 {
		x := c.sparse(n, n)
		return pair{node: composite.Diag(c.g, x.node), want: tabulate(n, 1, func(i, _ int64) float64 { return x.want.at(i, i) })}
	}
	n = oneOf(c, n, 256+n)
	x := c.either(n, 1)
	return pair{node: composite.Diag(c.g, x.node), want: tabulate(n, n, func(i, j int64) float64 {
		if i != j {
			return 0
		}
		return x.want.at(i, 0)
	})}
}

func (c *sparseCase) table(rows, cols int64) pair {
	n := oneOf(c, 1, 7, 8*c.side())
	indices := func(most int64) pair {
		want := tabulate(n, 2, func(_, _ int64) float64 {
			if c.rng.IntN(20) == 0 {
				return math.NaN()
			}
			return 1 + c.rng.Float64()*float64(most+1)
		})
		node, err := c.g.FromCells(n, 2, want.cells)
		require.NoError(c.t, err)
		return pair{node: node, want: want}
	}
	a, b, w := indices(rows), indices(cols), oneOf(c, c.dense(1, 1), c.either(n, 2))
	want := tabulate(rows, cols, func(_, _ int64) float64 { return 0 })
	for i, row := range a.want.cells {
		if col := b.want.cells[i]; row < float64(rows+1) && col < float64(cols+1) {
			want.cells[int64(row-1)*cols+int64(col-1)] += w.want.cells[i%len(w.want.cells)]
		}
	}
	node, err := composite.Table(c.g, a.node, b.node, w.node, rows, cols)
	require.NoError(c.t, err)
	return pair{node: node, want: want}
}

// requireCells checks a node's shape, its cells and its count of non-zeros.
func requireCells(t *testing.T, g *flow.Graph, p pair) {
	t.Helper()
	require.Equal(t, [2]int64{p.want.rows, p.want.cols}, [2]int64{p.node.Rows(), p.node.Cols()}, p.how)
	got := cellsOf(t, g, p.node)
	require.Len(t, got, len(p.want.cells))
	var nnz int64
	for i, want := range p.want.cells {
		if want != got[i] && !(math.IsNaN(want) && math.IsNaN(got[i])) {
			require.Failf(t, p.how, "cell %d of %d x %d is %v, not %v", i, p.want.rows, p.want.cols, got[i], want)
		}
		if want != 0 {
			nnz++
		}
	}
	count, err := nonZeros(g, p.node)
	require.NoError(t, err)
	require.Equal(t, nnz, count, p.how)
}

func TestSparseOperatorsAgreeWithPlainLoops(t *testing.T) {
	seeds := 24
	if testing.Short() {
		seeds = 6
	}
	if n, err := strconv.Atoi(os.Getenv("SPILLWAY_TEST_SEEDS")); err == nil {
		seeds = n
	}
	ways := []struct {
		setup
		sides []int64
	}{
		{setup{}, []int64{1, 3, 70, 210}},
		{setup{budget: 64 << 10}, []int64{1, 5, 40, 130}},
		{setup{budget: 8 << 10, tile: 256}, []int64{1, 2, 9, 37}},
		{setup{budget: 64 << 10, single: true}, []int64{1, 5, 40, 130}},
	}
	for name, build := range map[string]func(*sparseCase, int64, int64) pair{
		"cellwise": (*sparseCase).cellwise, "sampled product": (*sparseCase).sampledProduct, "product": (*sparseCase).products,
		"aggregate": (*sparseCase).aggregate, "slice": (*sparseCase).slice, "assign": (*sparseCase).assign, "bind": (*sparseCase).bind,
		"reshape": (*sparseCase).reshape, "diag": (*sparseCase).diagonal, "table": (*sparseCase).table,
		"statistic": (*sparseCase).statistic, "gather": (*sparseCase).gather, "chain": (*sparseCase).chain,
		"formula": (*sparseCase).formula, "filled": (*sparseCase).filled, "gradient": (*sparseCase).gradient,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dev := devicetest.Open(t)
			for seed := range seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					way := ways[seed%len(ways)]
					c := &sparseCase{t, newGraph(t, dev, way.setup), rand.New(rand.NewPCG(uint64(seed), uint64(len(name)))), way.sides, nil}
					result := build(c, c.side(), c.side())
					requireCells(t, c.g, result)
					for _, n := range c.held {
						c.g.Drop(n)
					}
					c.g.Unwind(0)
					require.NoError(t, c.g.Sync())
					require.Zero(t, matricesOf(c.g))
				})
			}
		})
	}
}
