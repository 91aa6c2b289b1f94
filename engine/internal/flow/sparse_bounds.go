package flow

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Bounds on the cells of a pending matrix follow from the extremes of what it is made of.
// They show that S / (U %*% t(V) + eps) keeps the zeros of S, without a look at each cell.

// interval holds all cells of a matrix. With NaN it says nothing.
type interval struct{ low, high float64 }

var unbounded = interval{math.NaN(), math.NaN()}

// slack is the share of a bound by which rounding on a device may pass it.
const slack = 1.0 / (1 << 20)

// monotone lists functions that take their extremes where each argument is at one of its own, or 0.
var monotone = []*cell.Func{
	cell.Add, cell.Sub, cell.Mul, cell.Div, cell.Pow, cell.Min, cell.Max, cell.Neg, cell.Abs, cell.Sqrt, cell.Exp, cell.Log, cell.Floor, cell.Ceil,
	cell.Less, cell.LessEqual, cell.Greater, cell.GreaterEqual, cell.And, cell.Or, cell.Not, cell.IfElse, cell.Lookup("tanh"),
}

func (i interval) with(v float64) interval { return interval{min(i.low, v), max(i.high, v)} }

func (i interval) corners() []float64 { return []float64{i.low, min(max(i.low, 0), i.high), i.high} }

func (i interval) rounded(g *Graph) interval {
	i = interval{min(i.low*(1-slack), i.low*(1+slack)), max(i.high*(1-slack), i.high*(1+slack))}
	if g.r.Single {
		return i.with(cell.Single.Unary(i.low)).with(cell.Single.Unary(i.high))
	}
	return i
}

// image returns bounds on f, given those on its arguments.
func image(f *cell.Func, args [3]interval) interval {
	if !slices.Contains(monotone, f) || f == cell.Div && args[1].low <= 0 && args[1].high >= 0 || f == cell.Pow && args[0].low <= 0 ||
		math.IsNaN(args[0].low) || f.Arity() == 2 && math.IsNaN(args[1].low) {
		return unbounded
	}
	result := interval{math.Inf(1), math.Inf(-1)}
	for _, a := range args[0].corners() {
		for _, b := range args[1].corners() {
			for _, c := range args[2].corners() {
				result = result.with(f.Apply(a, b, c))
			}
		}
	}
	return result
}

// bounder finds bounds. It looks into up to mostExpanded functions.
type bounder struct {
	g        *Graph
	known    map[*Node]interval
	expanded int
}

func (b *bounder) apply(f *cell.Func, args []*Node) interval {
	var of [3]interval
	for i, arg := range kept(b.g, args) {
		bounds, ok := b.known[arg]
		if !ok {
			bounds = b.find(arg)
		}
		of[i], b.known[arg] = bounds, bounds
	}
	if f == cell.Mul && args[0] == args[1] {
		of[0] = image(cell.Abs, of)
		of[1] = of[0]
	}
	return image(f, of).rounded(b.g)
}

func (b *bounder) find(n *Node) interval {
	g := b.g
	switch large := rules(g).Large(n.Shape()); {
	case n.Cells() == 1:
		v := ValueOf(g, n)
		return interval{v, v}
	case n.Is(op.Repeated), n.Is(op.Transposed), n.Is(op.Densified):
		return b.find(g.Keep(n.args[0]))
	case large && n.Is(op.Cellwise) && b.expanded < mostExpanded:
		b.expanded++
		return b.apply(n.traits.Func, kept(g, n.args))
	case large && n.traits.Access.Multiplies():
		left, right := factorsOf(g, n)
		term, terms := image(cell.Mul, [3]interval{b.find(left), b.find(right)}), float64(left.Cols())
		if sum := (interval{term.low * terms, term.high * terms}).rounded(g); !math.IsInf(sum.high-sum.low, 0) {
			return sum
		}
		return unbounded
	}
	least, most := g.Reduce(kernel.Min, op.All, n), g.Reduce(kernel.Max, op.All, n)
	compute(g, Small, []*Node{least, most})
	return interval{ValueOf(g, least), ValueOf(g, most)}
}

// surelyZero reports that the bounds on the arguments leave f no value but 0.
func surelyZero(g *Graph, f *cell.Func, args []*Node) bool {
	return (&bounder{g: g, known: map[*Node]interval{}}).apply(f, args) == interval{}
}
