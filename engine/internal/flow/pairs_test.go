package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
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
	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// pairsAuthor writes programs that consume a function of products. Its data are quarters, so scores are exact and often tie.
type pairsAuthor struct {
	*author
	n, m int64
	// odd is the chance that a matrix has NaN or infinities.
	odd float64
}

var pairFuncs = map[string]func(a, b, c float64) float64{
	"/":      func(a, b, _ float64) float64 { return a / b },
	"%%":     func(a, b, _ float64) float64 { return math.Mod(a, b) },
	"==":     func(a, b, _ float64) float64 { return truth(a == b) },
	">=":     func(a, b, _ float64) float64 { return truth(a >= b) },
	"exp":    func(a, _, _ float64) float64 { return math.Exp(a) },
	"is.nan": func(a, _, _ float64) float64 { return truth(math.IsNaN(a)) },
	"max":    func(a, b, _ float64) float64 { return max(a, b) },
	"ifelse": func(a, b, c float64) float64 { return map[bool]float64{true: b, false: c}[a != 0] },
}

func (a *pairsAuthor) data(rows, cols int64) pair {
	want := tabulate(rows, cols, func(_, _ int64) float64 { return float64(a.rng.IntN(9)-4) / 4 })
	for a.rng.Float64() < a.odd {
		want.cells[a.rng.IntN(len(want.cells))] = pick(a.author, math.NaN(), math.Inf(1), math.Inf(-1))
	}
	n, err := a.g.FromCells(rows, cols, want.cells)
	require.NoError(a.t, err)
	return pair{n, want, fmt.Sprintf("data[%dx%d]", rows, cols)}
}

func (a *pairsAuthor) number(v float64) pair {
	return pair{a.g.Const(v), plain{1, 1, []float64{v}}, fmt.Sprint(v)}
}

func (a *pairsAuthor) flip(x pair) pair {
	return pair{a.g.Transpose(x.node), x.want.transposed(), "t(" + x.how + ")"}
}

// ranged returns data, perhaps as some rows of what is stored.
func (a *pairsAuthor) ranged(rows, cols int64) pair {
	if a.rng.IntN(4) > 0 {
		return a.data(rows, cols)
	}
	top := pick[int64](a.author, 0, 3, 512)
	x := a.data(top+rows+2, cols)
	return pair{a.g.Slice(x.node, top, 0, rows, cols), plain{rows, cols, x.want.cells[top*cols:][:rows*cols]}, fmt.Sprint(x.how, " from ", top)}
}

// factor returns such data, or their transpose.
func (a *pairsAuthor) factor(rows, cols int64) pair {
	if a.rng.IntN(2) == 0 {
		return a.flip(a.ranged(cols, rows))
	}
	return a.ranged(rows, cols)
}

func (a *pairsAuthor) times(x, y pair) pair {
	return pair{a.g.MatMul(x.node, y.node), x.want.times(y.want), "(" + x.how + " %*% " + y.how + ")"}
}

func (a *pairsAuthor) apply(name string, args ...pair) pair {
	f, how, nodes := pairFuncs[name], name+"(", make([]*flow.Node, len(args))
	if f == nil {
		f = plainFuncs[name]
	}
	var rows, cols int64
	for i, arg := range args {
		how, nodes[i], rows, cols = how+arg.how+" ", arg.node, max(rows, arg.want.rows), max(cols, arg.want.cols)
	}
	return pair{a.g.Map(cell.Lookup(name), nodes...), tabulate(rows, cols, func(i, j int64) float64 {
		return f(args[0].want.at(i, j), args[1%len(args)].want.at(i, j), args[2%len(args)].want.at(i, j))
	}), how[:min(len(how), 300)] + ")"}
}

func (a *pairsAuthor) fold(name string, over op.Axis, x pair) pair {
	by := map[string]kernel.Reduction{"+": kernel.Sum, "min": kernel.Min, "max": kernel.Max}[name]
	return pair{a.g.Reduce(by, over, x.node), x.want.fold(over, func(v, w float64) float64 { return plainFuncs[name](v, w, 0) }), fmt.Sprintf("fold%s%d(%s)", name, over, x.how)}
}

func (a *pairsAuthor) places(along op.Axis) pair {
	if along == op.EachRow {
		return pair{a.g.ColNumbers(a.m), tabulate(1, a.m, func(_, j int64) float64 { return float64(j + 1) }), "j"}
	}
	return pair{a.g.RowNumbers(a.n), tabulate(a.n, 1, func(i, _ int64) float64 { return float64(i + 1) }), "i"}
}

func (a *pairsAuthor) source() pair {
	k := pick[int64](a.author, 1, 2, 3, 8, 13, 32)
	if a.n > 280 && a.m > 280 {
		k = pick[int64](a.author, k, 70, 128, 131)
	}
	return a.times(a.factor(a.n, k), a.factor(k, a.m))
}

// sparse returns a matrix of which a tenth is stored, by rows or by columns.
func (a *pairsAuthor) sparse() pair {
	turn := a.rng.IntN(2) == 0
	shape := tile.Sized(a.n, a.m).Whole().FlippedIf(turn)
	want := tabulate(shape.Rows, shape.Cols, func(_, _ int64) float64 { return max(float64(a.rng.IntN(30)-26), 0) / 4 })
	n, err := a.g.FromCells(want.rows, want.cols, want.cells)
	require.NoError(a.t, err)
	x := pair{flow.ToSparse(a.g, n), want, "sparse"}
	if turn {
		return a.flip(x)
	}
	return x
}

func (a *pairsAuthor) scores() pair {
	s := a.source()
	if a.rng.IntN(4) == 0 {
		s = a.apply("-", a.sparse(), pick(a.author, s, a.apply("-", a.factor(1, a.m), a.number(2))))
	}
	for range a.rng.IntN(4) {
		other := pick(a.author, a.source, func() pair { return a.factor(a.n, 1) }, func() pair { return a.factor(1, a.m) },
			func() pair { return a.factor(a.n, a.m) }, func() pair { return a.apply("abs", a.data(a.n, a.m)) }, func() pair { return a.number(0.5) })()
		s = a.apply(pick(a.author, "+", "-", "max"), s, other)
	}
	return s
}

// weights returns a function of scores, and perhaps of their aggregates.
func (a *pairsAuthor) weights(s pair, along op.Axis) pair {
	normalised := func(w pair) pair {
		if a.rng.IntN(3) == 0 {
			return w
		}
		return a.apply("/", w, a.fold("+", along, w))
	}
	switch a.rng.IntN(8) {
	case 0:
		s = a.apply("ifelse", a.apply(pick(a.author, "<=", ">="), a.places(op.EachRow), a.places(op.EachCol)), s, a.number(math.Inf(-1)))
		fallthrough
	case 1:
		gap := a.apply("-", s, a.fold("max", along, s))
		if !a.g.Runner().Single {
			gap = a.apply("*", gap, a.number(pick(a.author, 0.5, 64)))
		}
		return normalised(a.apply("exp", gap))
	case 2:
		return normalised(a.apply("exp", a.apply("-", a.fold("min", along, s), s)))
	case 3:
		return normalised(a.apply(pick(a.author, "<=", "==", ">="), s, a.fold(pick(a.author, "min", "max"), along, s)))
	case 4:
		return normalised(a.apply("abs", s))
	case 5:
		return a.apply("-", s, a.fold("max", pick(a.author, op.All, along, along.T()), s))
	case 6:
		return a.apply("/", a.data(a.n, a.m), a.apply("abs", a.apply("+", s, a.number(0)))) // whose zeros have no sign
	}
	return s
}

func (a *pairsAuthor) sink(s, w pair, along op.Axis) pair {
	width := pick[int64](a.author, 1, 2, 9, 32, 100, 130)
	switch a.rng.IntN(8) {
	case 0:
		return a.fold(pick(a.author, "+", "min", "max"), pick(a.author, op.All, op.EachRow, op.EachCol), w)
	case 1:
		return a.fold("+", along, a.apply("*", w, s))
	case 2:
		best := a.fold("min", along, a.apply("ifelse", a.apply("is.nan", s), a.number(math.Inf(1)), s))
		return a.fold("max", along, a.apply("*", a.apply("==", s, best), a.places(along)))
	case 3:
		return w
	case 4:
		along = along.T()
	}
	inner := a.m
	if along == op.EachCol {
		w, inner = a.flip(w), a.n
	}
	if a.rng.IntN(2) == 0 {
		return a.times(a.factor(width, inner), a.flip(w))
	}
	return a.times(w, a.factor(inner, width))
}

func (a *pairsAuthor) requireNear(p pair) {
	tolerance, scale := 1e-11, 1.0
	if r := a.g.Runner(); r.Rounds {
		tolerance = 2e-3
	} else if r.Single {
		tolerance = 1e-4
	}
	for _, v := range p.want.cells {
		if !math.IsNaN(v - v) {
			scale = max(scale, math.Abs(v))
		}
	}
	for i, got := range cellsOf(a.t, a.g, p.node) {
		if want := p.want.cells[i]; got != want && !(math.IsNaN(got) && math.IsNaN(want)) && !(math.Abs(got-want) <= tolerance*scale) {
			require.Failf(a.t, p.how, "cell %d of %d x %d is %v, not %v", i, p.want.rows, p.want.cols, got, want)
		}
	}
}

func runRandomPairs(t *testing.T, dev device.Device, seed uint64) {
	t.Helper()
	a := &pairsAuthor{author: &author{t: t, rng: rand.New(rand.NewPCG(seed, 2))}}
	a.n, a.m, a.odd = pick[int64](a.author, 37, 128, 290, 401), pick[int64](a.author, 129, 256, 301, 610), pick(a.author, 0, 0.4)
	s := pick(a.author, setup{budget: 64 << 10}, setup{budget: 300 << 10, tile: 2 << 10}, setup{budget: 1 << 20, tile: 16 << 10},
		setup{tile: 1 << 10}, setup{tile: 8 << 10}, setup{tile: 16 << 10}, setup{tile: 128 << 10})
	policy, err := eviction.ByName(pick(a.author, eviction.Names()...))
	require.NoError(t, err)
	s.policy, s.single, s.rounds = policy, seed%2 == 1, seed%4 == 3
	t.Logf("%+v, %d x %d", s, a.n, a.m)
	a.g = newGraph(t, dev, s)
	if !a.g.Runner().Processor.Host { // so that few rows fill the card
		a.g.Runner().Processor.Units = 2
	}
	mark, along := a.g.Mark(), pick(a.author, op.EachRow, op.EachRow, op.EachCol)
	scores := a.scores()
	weights := a.weights(scores, along)
	for range 1 + a.rng.IntN(3) {
		a.vars = append(a.vars, a.sink(scores, weights, along))
		a.g.Hold(a.vars[len(a.vars)-1].node, "v")
	}
	if a.rng.IntN(3) == 0 { // each in a schedule of its own
		for _, v := range a.vars {
			a.requireNear(v)
		}
	}
	a.g.Unwind(mark)
	require.NoError(t, a.g.Flush())
	for _, v := range a.vars {
		a.requireNear(v)
		a.g.Drop(v.node)
	}
	require.NoError(t, a.g.Sync())
	require.Zero(t, matricesOf(a.g), "dead values are freed at once")
}

// TestRandomPairs compares the pairs template with plain loops.
func TestRandomPairs(t *testing.T) {
	sharedtest.Seeds(t, 64, func(t *testing.T, seed uint64) { runRandomPairs(t, devicetest.Open(t), seed) })
}

func TestSweepsCompile(t *testing.T) {
	dev := openCompiling(t)
	for seed := range uint64(4) {
		runRandomPairs(t, withMatrixUnits{dev}, seed)
	}
}

// withMatrixUnits has the planner take the host for a recent card.
type withMatrixUnits struct{ device.Device }

func (d withMatrixUnits) Info() device.Info {
	info := d.Device.Info()
	info.Features.MatrixUnits, info.Features.SharedBytes = device.MatrixFloat64, 227<<10
	return info
}

// sweepsFor computes and checks what build returns, in a roomy budget, and returns the number of sweeps that it took.
func sweepsFor(t *testing.T, by kernel.Arithmetic, n, m int64, build func(a *pairsAuthor) []pair) int {
	t.Helper()
	dev := &kernelCounter{Device: devicetest.Open(t), name: "pairs"}
	a := &pairsAuthor{author: &author{t: t, g: newGraph(t, dev, setup{tile: 64 << 10, single: by.Single(), rounds: by == kernel.InTF32}), rng: rand.New(rand.NewPCG(1, 2))}, n: n, m: m}
	a.g.Runner().Processor.Units = 2
	mark := a.g.Mark()
	results := build(a)
	for _, p := range results {
		a.g.Hold(p.node, "v")
	}
	a.g.Unwind(mark)
	require.NoError(t, a.g.Flush())
	for _, p := range results {
		a.requireNear(p)
	}
	return dev.count
}

// inEachArithmetic runs a test in float64, float32 and, unless the run is short, TF32.
func inEachArithmetic(t *testing.T, test func(t *testing.T, by kernel.Arithmetic)) {
	t.Helper()
	for by, name := range []string{kernel.InDouble: "double", kernel.InSingle: "single", kernel.InTF32: "tf32"} {
		if by := kernel.Arithmetic(by); by != kernel.InTF32 || !testing.Short() {
			t.Run(name, func(t *testing.T) { test(t, by) })
		}
	}
}

// kernelCounter counts the launches of one name.
type kernelCounter struct {
	device.Device
	name  string
	count int
}

func (c *kernelCounter) Launch(k device.Kernel, timer device.Timer) error {
	if k.Name() == c.name {
		c.count++
	}
	return c.Device.Launch(k, timer)
}

func TestAttentionIsOneSweep(t *testing.T) { inEachArithmetic(t, testAttention) }

func testAttention(t *testing.T, by kernel.Arithmetic) {
	steep := map[bool]float64{false: 256, true: 1 << 14}[by.Single()] // no weight is a zero of float32 alone, which an infinity would show
	for _, odd := range []float64{0, 0.8} {
		require.Equal(t, 1, sweepsFor(t, by, 300, 700, func(a *pairsAuthor) []pair {
			q, k := a.data(a.n, 12), a.data(a.m, 12)
			a.odd = odd
			s := a.apply("ifelse", a.apply(">=", a.places(op.EachRow), a.apply("+", a.places(op.EachCol), a.number(100))),
				a.apply("+", a.apply("*", a.times(q, a.flip(k)), a.number(steep)), a.data(a.n, a.m)), a.number(math.Inf(-1)))
			e := a.apply("exp", a.apply("-", s, a.fold("max", op.EachRow, s)))
			return []pair{a.times(a.apply("/", e, a.fold("+", op.EachRow, e)), a.data(a.m, 20))}
		}))
	}
}

// A sum at the end of its type's range has lost most of its digits if its terms are multiplied before they are divided.
func TestTinyWeightsAreDividedFirst(t *testing.T) {
	inEachArithmetic(t, func(t *testing.T, by kernel.Arithmetic) {
		tiny := map[bool]float64{false: 0x1p-1070, true: 0x1p-145}[by.Single()]
		require.Equal(t, 1, sweepsFor(t, by, 300, 700, func(a *pairsAuthor) []pair {
			w := a.apply("*", a.apply("abs", a.times(a.data(a.n, 5), a.data(5, a.m))), a.number(tiny))
			return []pair{a.times(a.apply("/", w, a.fold("+", op.EachRow, w)), a.data(a.m, 3))}
		}))
	})
}

// The scores rise along the rows, so that what has been folded into float64 must be rescaled too.
func TestSoftmaxOfLongRows(t *testing.T) {
	inEachArithmetic(t, func(t *testing.T, by kernel.Arithmetic) {
		require.Equal(t, 1, sweepsFor(t, by, 128, 4501, func(a *pairsAuthor) []pair {
			s := a.apply("+", a.times(a.data(a.n, 2), a.data(2, a.m)), a.apply("*", a.places(op.EachRow), a.number(0x1p-11)))
			best := a.fold("max", op.EachRow, s)
			e := a.apply("exp", a.apply("-", s, best))
			return []pair{
				a.times(a.apply("/", e, a.fold("+", op.EachRow, e)), a.data(a.m, 2)),
				a.fold("max", op.EachRow, a.apply("*", a.apply("==", s, best), a.places(op.EachRow))),
			}
		}))
	})
}

// Factors too wide for a sweep go through the BLAS of float32, also where the result is a sum over many blocks.
func TestWideProductsOfFloat32(t *testing.T) {
	sweeps := &kernelCounter{Device: devicetest.Open(t), name: "pairs"}
	products := &gemmCounter{Device: sweeps}
	g := newGraph(t, products, setup{tile: 8 << 10, single: true})
	a := &pairsAuthor{author: &author{t: t, g: g, rng: rand.New(rand.NewPCG(1, 2))}, n: 140, m: 3200}
	mark := g.Mark()
	y := a.times(a.apply("abs", a.times(a.data(a.n, 131), a.data(131, a.m))), a.data(a.m, 130))
	g.Hold(y.node, "y")
	g.Unwind(mark)
	require.NoError(t, g.Flush())
	a.requireNear(y)
	require.Greater(t, sweeps.count, 1)
	if !g.Runner().Processor.FallsBack { // else the device is handed each kernel within another
		require.Positive(t, products.single)
		require.Zero(t, products.double)
	}
}

// gemmCounter counts the calls of the BLAS.
type gemmCounter struct {
	device.Device
	single, double int
}

func (c *gemmCounter) Launch(k device.Kernel, timer device.Timer) error {
	if p, ok := k.(*kernel.Gemm); ok && p.Single {
		c.single++
	} else if ok {
		c.double++
	}
	return c.Device.Launch(k, timer)
}

// A product of large whole numbers stays exact in a sweep whose other products are of float32.
func TestASweepOfBothTypes(t *testing.T) {
	inEachArithmetic(t, func(t *testing.T, by kernel.Arithmetic) {
		require.Equal(t, 1, sweepsFor(t, by, 290, 301, func(a *pairsAuthor) []pair {
			ids := func(rows, cols int64) pair {
				want := tabulate(rows, cols, func(_, _ int64) float64 { return float64(a.rng.IntN(1 << 20)) })
				n, err := a.g.FromCells(rows, cols, want.cells)
				require.NoError(t, err)
				return pair{flow.Holding(n, 1<<20), want, "ids"}
			}
			odd := a.apply("%%", a.times(ids(a.n, 3), ids(3, a.m)), a.number(2))
			w := a.apply("*", odd, a.times(a.data(a.n, 9), a.data(9, a.m)))
			return []pair{a.fold("+", op.EachRow, odd), a.times(w, a.data(a.m, 5))}
		}))
	})
}

func TestAssigningPointsToCentres(t *testing.T) { inEachArithmetic(t, testAssigning) }

func testAssigning(t *testing.T, by kernel.Arithmetic) {
	for _, odd := range []float64{0, 0.7} {
		require.Equal(t, 2, sweepsFor(t, by, 1500, 150, func(a *pairsAuthor) []pair {
			// Distinct offsets part most ties, but not those of the first two centres, which are the same.
			c := a.apply("*", a.data(a.m, 9), a.apply(">=", a.flip(a.places(op.EachRow)), a.number(3)))
			offsets := a.apply("*", a.apply("max", a.places(op.EachRow), a.number(2)), a.number(0x1p-12))
			a.odd = odd
			x := a.data(a.n, 9)
			d := a.apply("+", a.apply("-", offsets, a.times(x, a.flip(c))), a.apply("*", a.apply("<=", a.places(op.EachRow), a.number(2)),
				a.apply("*", a.apply("==", a.places(op.EachCol), a.number(700)), a.number(-99))))
			p := a.apply("<=", d, a.fold("min", op.EachRow, d))
			p = a.apply("/", p, a.fold("+", op.EachRow, p))
			p = a.apply("*", p, a.number(1+0x1p-11)) // which TF32 does not hold
			return []pair{a.times(a.flip(p), x), a.fold("+", op.EachCol, p)}
		}))
	}
}
