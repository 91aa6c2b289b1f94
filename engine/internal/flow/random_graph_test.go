package flow_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
	"github.com/spillway-engine/spillway/internal/nvrtc"
	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// pair is a node and its right value. All cells are small integers, so every order of summing gives the same.
type pair struct {
	node *flow.Node
	want plain
	how  string
}

// author writes a random program.
type author struct {
	t    *testing.T
	g    *flow.Graph
	rng  *rand.Rand
	dims []int64
	vars []pair
}

const mostCells = 60_000

func pick[T any](a *author, from ...T) T { return from[a.rng.IntN(len(from))] }

func (a *author) shape() (rows, cols int64) {
	for {
		if rows, cols = pick(a, a.dims...), pick(a, a.dims...); rows*cols <= mostCells {
			return rows, cols
		}
	}
}

// inner returns a length that fits with both sides.
func (a *author) inner(rows, cols int64) int64 {
	for {
		if k := pick(a, a.dims...); k*max(rows, cols) <= mostCells && k*rows*cols <= 20*mostCells {
			return k
		}
	}
}

func (a *author) leaf(rows, cols int64) pair {
	g := a.g
	for _, i := range a.rng.Perm(len(a.vars)) {
		if v := a.vars[i]; v.want.rows == rows && v.want.cols == cols && a.rng.IntN(4) > 0 {
			return pair{g.Keep(v.node), v.want, "v"}
		}
	}
	switch v := float64(a.rng.IntN(7) - 3); a.rng.IntN(6) {
	case 0:
		return pair{g.Fill(rows, cols, g.Const(v)), tabulate(rows, cols, func(_, _ int64) float64 { return v }), "fill"}
	case 1:
		n := g.Map(cell.Sub, g.RowNumbers(rows), g.ColNumbers(cols))
		return pair{n, tabulate(rows, cols, func(i, j int64) float64 { return float64(i - j) }), "i-j"}
	}
	want := tabulate(rows, cols, func(_, _ int64) float64 { return float64(a.rng.IntN(9) - 4) })
	n, err := g.FromCells(rows, cols, want.cells)
	require.NoError(a.t, err)
	return pair{n, want, "data"}
}

func (a *author) expression(rows, cols int64, depth int) pair {
	var p pair
	if depth == 0 {
		p = a.leaf(rows, cols)
	} else {
		p = pick(a, a.cellwise, a.cellwise, a.cellwise, a.reduction, a.reduction, a.product, a.product,
			a.transpose, a.slice, a.bind, a.assign, a.reshape, a.view, a.view)(rows, cols, depth-1)
	}
	if a.g.Runner().Single && p.want.largest() >= 1<<24 { // float32 does not hold it exactly
		p = a.leaf(rows, cols)
	}
	p.how = fmt.Sprintf("%s[%dx%d]", p.how, rows, cols)
	if p.want.largest() < 1000 {
		return p
	}
	return pair{a.g.Map(cell.Mod, p.node, a.g.Const(11)), tabulate(rows, cols, func(i, j int64) float64 { return math.Mod(p.want.at(i, j), 11) }), p.how}
}

func truth(test bool) float64 {
	if test {
		return 1
	}
	return 0
}

var plainFuncs = map[string]func(a, b, c float64) float64{
	"+":      func(a, b, _ float64) float64 { return a + b },
	"-":      func(a, b, _ float64) float64 { return a - b },
	"*":      func(a, b, _ float64) float64 { return a * b },
	"max":    func(a, b, _ float64) float64 { return max(a, b) },
	"min":    func(a, b, _ float64) float64 { return min(a, b) },
	"<=":     func(a, b, _ float64) float64 { return truth(a <= b) },
	"abs":    func(a, _, _ float64) float64 { return max(a, -a) },
	"ifelse": func(a, b, c float64) float64 { return truth(a != 0)*b + truth(a == 0)*c },
}

func (a *author) cellwise(rows, cols int64, depth int) pair {
	f := cell.Lookup(pick(a, "+", "-", "*", "max", "min", "<=", "abs", "ifelse"))
	args := []pair{a.expression(rows, cols, depth)}
	for len(args) < f.Arity() {
		args = append(args, a.expression(pick(a, rows, rows, 1), pick(a, cols, cols, 1), a.rng.IntN(depth+1)))
	}
	a.rng.Shuffle(len(args), func(i, j int) { args[i], args[j] = args[j], args[i] })
	how, nodes := f.Name+"(", make([]*flow.Node, len(args))
	for i, arg := range args {
		how, nodes[i] = how+arg.how+" ", arg.node
	}
	return pair{a.g.Map(f, nodes...), tabulate(rows, cols, func(i, j int64) float64 {
		return plainFuncs[f.Name](args[0].want.at(i, j), args[1%len(args)].want.at(i, j), args[2%len(args)].want.at(i, j))
	}), how + ")"}
}

func (a *author) reduction(rows, cols int64, depth int) pair {
	name := pick(a, "+", "+", "min", "max")
	by := map[string]kernel.Reduction{"+": kernel.Sum, "min": kernel.Min, "max": kernel.Max}[name]
	over, inRows, inCols := pick(a, op.All, op.EachRow, op.EachCol), rows, cols
	switch {
	case rows == 1 && cols == 1:
		over = op.All
		inRows, inCols = a.shape()
	case cols == 1:
		over, inCols = op.EachRow, a.inner(rows, 1)
	case rows == 1:
		over, inRows = op.EachCol, a.inner(1, cols)
	}
	x := a.expression(inRows, inCols, depth)
	r := pair{a.g.Reduce(by, over, x.node), x.want.fold(over, func(a, b float64) float64 { return plainFuncs[name](a, b, 0) }), "fold" + name + "(" + x.how + ")"}
	if rows == 1 || cols == 1 {
		return r
	}
	return pair{a.g.Map(cell.Sub, x.node, r.node), tabulate(rows, cols, func(i, j int64) float64 { return x.want.at(i, j) - r.want.at(i, j) }), "x-" + r.how}
}

func (a *author) product(rows, cols int64, depth int) pair {
	k := a.inner(rows, cols)
	x := pick(a, a.expression, a.transpose)(rows, k, depth)
	y := pair{a.g.Transpose(x.node), tabulate(k, rows, func(i, j int64) float64 { return x.want.at(j, i) }), "its transpose"}
	if rows != cols || a.rng.IntN(2) == 0 {
		y = pick(a, a.expression, a.transpose)(k, cols, depth)
	}
	return pair{a.g.MatMul(x.node, y.node), x.want.times(y.want), "mul(" + x.how + " " + y.how + ")"}
}

func (a *author) transpose(rows, cols int64, depth int) pair {
	x := a.expression(cols, rows, depth)
	return pair{a.g.Transpose(x.node), tabulate(rows, cols, func(i, j int64) float64 { return x.want.at(j, i) }), "t(" + x.how + ")"}
}

func (a *author) slice(rows, cols int64, depth int) pair {
	top, left := a.rng.Int64N(3), a.rng.Int64N(2)
	x := a.expression(rows+top, cols+left+a.rng.Int64N(2), min(depth, 1))
	return pair{a.g.Slice(x.node, top, left, rows, cols), tabulate(rows, cols, func(i, j int64) float64 { return x.want.at(i+top, j+left) }), "slice(" + x.how + ")"}
}

func (a *author) rangeOf(x pair, rows, cols int64) pair {
	top, left := a.rng.Int64N(x.want.rows-rows+1), a.rng.Int64N(x.want.cols-cols+1)
	if a.rng.IntN(3) == 0 {
		top -= top % 64
	}
	return pair{a.g.Slice(x.node, top, left, rows, cols), tabulate(rows, cols, func(i, j int64) float64 { return x.want.at(i+top, j+left) }), "range(" + x.how + ")"}
}

func (a *author) sum(x, y pair) pair {
	want := tabulate(max(x.want.rows, y.want.rows), max(x.want.cols, y.want.cols), func(i, j int64) float64 { return x.want.at(i, j) + y.want.at(i, j) })
	return pair{a.g.Map(cell.Add, x.node, y.node), want, "(" + x.how + " + " + y.how + ")"}
}

// view makes what need not be stored of a matrix that a variable holds: a range, a bind, a transpose or a cheap function.
func (a *author) view(rows, cols int64, depth int) pair {
	held := func(rows, cols int64) pair {
		for _, v := range a.vars {
			if v.want.rows >= rows && v.want.cols >= cols && a.rng.IntN(2) == 0 {
				return a.rangeOf(pair{a.g.Keep(v.node), v.want, "v"}, rows, cols)
			}
		}
		p := a.expression(rows, cols, min(depth, 1))
		a.g.Hold(p.node, "h")
		a.vars = append(a.vars, p)
		return p
	}
	switch x, way := held(rows, cols), a.rng.IntN(5); {
	case way == 0:
		return a.sum(a.sum(x, a.leaf(1, cols)), a.leaf(rows, 1))
	case way == 1:
		y := a.sum(held(cols, rows), a.leaf(1, rows))
		return a.sum(x, pair{a.g.Transpose(y.node), y.want.transposed(), "t" + y.how})
	case way == 2 && cols > 1:
		x, y := held(rows, cols-1), a.leaf(rows, 1)
		return pair{a.g.CBind(x.node, y.node), tabulate(rows, cols, func(i, j int64) float64 {
			return pick2(j < cols-1, x, y).want.at(i, j)
		}), "cbind(" + x.how + " " + y.how + ")"}
	case way == 3 && rows > 1:
		top := 1 + a.rng.Int64N(rows-1)
		x, y := held(top, cols), held(rows-top, cols)
		return pair{a.g.RBind(x.node, y.node), plain{rows, cols, slices.Concat(x.want.cells, y.want.cells)}, "rbind(" + x.how + " " + y.how + ")"}
	default:
		return x
	}
}

func pick2(first bool, x, y pair) pair {
	if first {
		return x
	}
	return y
}

func (a *author) bind(rows, cols int64, depth int) pair {
	var top, left int64
	join := a.g.RBind
	var x pair
	switch {
	case cols > 1 && a.rng.IntN(2) == 0:
		left, join = 1+a.rng.Int64N(cols-1), a.g.CBind
		x = a.expression(rows, left, depth)
	case rows > 1:
		top = 1 + a.rng.Int64N(rows-1)
		x = a.expression(top, cols, depth)
	default:
		return a.leaf(rows, cols)
	}
	y := a.expression(rows-top, cols-left, 0)
	return pair{join(x.node, y.node), tabulate(rows, cols, func(i, j int64) float64 {
		if i < top || j < left {
			return x.want.at(i, j)
		}
		return y.want.at(i-top, j-left)
	}), "bind(" + x.how + " " + y.how + ")"}
}

func (a *author) assign(rows, cols int64, depth int) pair {
	r := tile.Rect{Row: a.rng.Int64N(rows), Col: a.rng.Int64N(cols)}
	r.Rows, r.Cols = 1+a.rng.Int64N(rows-r.Row), 1+a.rng.Int64N(cols-r.Col)
	if a.rng.IntN(2) == 0 { // nearly all, as in a stencil
		r = tile.Range(min(a.rng.Int64N(2), rows-1), min(a.rng.Int64N(2), cols-1), max(rows-2, 1), max(cols-a.rng.Int64N(3), 1)).Meet(tile.Range(0, 0, rows, cols))
	}
	x := a.expression(rows, cols, depth)
	part := a.expression(r.Rows, r.Cols, a.rng.IntN(2))
	if a.rng.IntN(2) == 0 { // from ranges of x itself, which overlap the part
		part = a.sum(a.rangeOf(x, r.Rows, r.Cols), a.rangeOf(x, r.Rows, r.Cols))
	}
	return pair{a.g.Assign(x.node, r.Row, r.Col, part.node), tabulate(rows, cols, func(i, j int64) float64 {
		if i >= r.Row && i < r.Row+r.Rows && j >= r.Col && j < r.Col+r.Cols {
			return part.want.at(i-r.Row, j-r.Col)
		}
		return x.want.at(i, j)
	}), "assign(" + x.how + " " + part.how + ")"}
}

func (a *author) reshape(rows, cols int64, depth int) pair {
	inRows := pick(a, cols, 1, rows*cols)
	x := a.expression(inRows, rows*cols/inRows, min(depth, 1))
	return pair{a.g.Reshape(x.node, rows, cols), plain{rows, cols, x.want.cells}, "reshape(" + x.how + ")"}
}

func (a *author) check(p pair) {
	a.t.Helper()
	requireSame(a.t, p.want.cells, cellsOf(a.t, a.g, p.node), p.how)
}

// statement assigns a variable, and perhaps reads, drops or flushes, as a plan might.
func (a *author) statement() {
	g, mark := a.g, a.g.Mark()
	rows, cols := a.shape()
	p := a.expression(rows, cols, 1+a.rng.IntN(3))
	if a.rng.IntN(5) == 0 {
		a.check(p)
	}
	g.Hold(p.node, "v")
	for a.vars = append(a.vars, p); len(a.vars) > 4; {
		i := a.rng.IntN(len(a.vars))
		g.Drop(a.vars[i].node)
		a.vars = slices.Delete(a.vars, i, i+1)
	}
	g.Unwind(mark)
	if a.rng.IntN(4) == 0 {
		require.NoError(a.t, g.Flush())
	}
}

func runRandomGraph(t *testing.T, dev device.Device, seed uint64) {
	t.Helper()
	a := &author{t: t, rng: rand.New(rand.NewPCG(seed, 1))}
	a.dims = []int64{1, pick[int64](a, 2, 3, 5, 6), pick[int64](a, 7, 32, 33, 100), pick[int64](a, 70, 129, 200, 1025, 2500, 5000, 9001)}
	s := pick(a, setup{budget: 64 << 10}, setup{budget: 64 << 10, tile: 8 << 10}, setup{budget: 300 << 10, tile: 2 << 10},
		setup{budget: 1 << 20}, setup{budget: 1 << 20, tile: 128 << 10}, setup{tile: 4 << 10}, setup{tile: 256 << 10}, setup{})
	policy, err := eviction.ByName(pick(a, eviction.Names()...))
	require.NoError(t, err)
	s.policy, s.unfused, s.single = policy, seed%7 == 6, seed%3 == 2
	t.Logf("%+v, sides %v", s, a.dims)
	a.g = newGraph(t, dev, s)
	a.g.Runner().Processor.Strategy = kernel.Strategy(1 + seed%2)
	for range 10 {
		a.statement()
	}
	require.NoError(t, a.g.Flush())
	for _, v := range a.vars {
		a.check(v)
		a.g.Drop(v.node)
	}
	require.NoError(t, a.g.Sync())
	require.Zero(t, matricesOf(a.g), "dead values are freed at once")
}

// TestRandomGraphs compares random programs, under random budgets, tiles and policies, with plain loops.
func TestRandomGraphs(t *testing.T) {
	sharedtest.Seeds(t, 60, func(t *testing.T, seed uint64) {
		dev := devicetest.Open(t)
		if seed%4 == 3 && dev.Info().Host {
			delayed := devicetest.Delayed(dev, devicetest.Delays{})
			t.Cleanup(func() { require.NoError(t, delayed.Close()) })
			dev = delayed
		}
		runRandomGraph(t, dev, seed)
	})
}

// compiling is a device that also compiles each kernel as a GPU would.
type compiling struct {
	device.Device
	seen map[string]bool
}

func (c compiling) Launch(k device.Kernel, timer device.Timer) error {
	if err := k.OnGPU(compiler(c.seen)); err != nil {
		return err
	}
	return c.Device.Launch(k, timer)
}

type compiler map[string]bool

func (compiler) Gemm(*kernel.Gemm) error { return errors.ErrUnsupported }

func (seen compiler) Launch(code *kernel.Code, _ kernel.Shape, _ ...kernel.Arg) error {
	if seen[code.Source] {
		return nil
	}
	seen[code.Source] = true
	_, err := nvrtc.Compile(code.Source, 9, 0)
	return err
}

func openCompiling(t *testing.T) compiling {
	t.Helper()
	if _, err := nvrtc.Compile("", 9, 0); errors.Is(err, errors.ErrUnsupported) && os.Getenv("SPILLWAY_REQUIRE_NVRTC") == "" {
		t.Skip(err)
	}
	return compiling{devicetest.Open(t), map[string]bool{}}
}

func TestGeneratedKernelsCompile(t *testing.T) {
	dev := openCompiling(t)
	for seed := range uint64(4) {
		runRandomGraph(t, dev, 2*seed)
	}
	require.Greater(t, len(dev.seen), 20)
}

func TestEveryCellwiseFunctionCompiles(t *testing.T) {
	g := newGraph(t, openCompiling(t), setup{})
	x := g.RowNumbers(3)
	for _, f := range cell.All() {
		x = g.Map(f, []*flow.Node{x, x, x}[:f.Arity()]...)
	}
	require.Len(t, cellsOf(t, g, x), 3)
}

// The CPU device has no matrix units, so no plan on it reaches these generators.
func TestKernelsForMatrixUnitsCompile(t *testing.T) {
	seen := compiler(openCompiling(t).seen)
	for i, size := range [][3]int64{{17, 19, 477}, {256, 512, 784}, {4000, 9, 10}, {1000, 900, 64}} {
		p := kernel.Gemm{M: size[0], N: size[1], K: size[2], TransA: i&1 != 0, TransB: i&2 != 0}
		p.Processor = kernel.Processor{Units: 132, SharedBytes: 96 << 10, Cluster: 8}
		require.NoError(t, p.OnGPU(seen))
	}
	for _, o := range []conv.SlideOp{conv.Convolve, conv.ConvolveData, conv.ConvolveFilter} {
		s := conv.Slide{Op: o, Images: 2, Filters: 17, OutH: 3, OutW: 3, Units: 132}
		s.Sweep = conv.Sweep{Channels: 3, Height: 7, Width: 7, Rows: 3, Cols: 3, StrideH: 2, StrideW: 2}
		require.NoError(t, s.OnGPU(seen))
	}
	require.Len(t, seen, 7)
}
