// Package cell is the table of cellwise functions. A row of the table gives a
// function's name, its Go form and its CUDA form; nothing else lists them.
package cell

import (
	"math"
	"slices"
)

// Func is a function of one, two or three cells. Tests give 1 or 0, and any
// value but 0, NaN included, counts as true.
type Func struct {
	// Name is the function's name in DML, or its operator.
	Name string
	// Exactly one of Unary, Binary and Ternary is set.
	Unary   func(a float64) float64
	Binary  func(a, b float64) float64
	Ternary func(a, b, c float64) float64
	// CUDA is an expression in a, b and c, which are all doubles or all floats. A common function computes in their type.
	CUDA string
	// Integer says that two integer scalars give an integer, unless the result is NaN.
	Integer bool
	// ID is the function's place in [All].
	ID int
}

// Arity returns the number of arguments.
func (f *Func) Arity() int {
	switch {
	case f.Unary != nil:
		return 1
	case f.Binary != nil:
		return 2
	default:
		return 3
	}
}

// Cheap reports a function that takes a processor a few cycles at most, which is less than reading a cell from memory.
func (f *Func) Cheap() bool { return slices.Contains(cheap, f) }

var cheap = []*Func{Add, Sub, Mul, Div, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, And, Or, Min, Max, Neg, Not, Abs, IsNaN, IfElse}

// Tests reports a function that gives only 0 or 1. f may be nil.
func (f *Func) Tests() bool {
	return slices.Contains([]*Func{Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, And, Or, Not, IsNaN}, f)
}

// Apply returns f of the first Arity arguments.
func (f *Func) Apply(a, b, c float64) float64 {
	switch {
	case f.Unary != nil:
		return f.Unary(a)
	case f.Binary != nil:
		return f.Binary(a, b)
	default:
		return f.Ternary(a, b, c)
	}
}

// ApplySingle is Apply in float32. For arithmetic and sqrt, rounding the result of float64 gives the bits of IEEE float32.
// The functions that go on with a quotient round that too, as their CUDA forms do.
func (f *Func) ApplySingle(a, b, c float32) float32 {
	switch f {
	case IntDiv:
		return quotient(a, b)
	case Mod:
		return remainder(a, b)
	}
	return float32(f.Apply(float64(a), float64(b), float64(c)))
}

// Operators, and the functions that other packages build on.
var (
	Add          = binary("+", "a + b", func(a, b float64) float64 { return a + b })
	Sub          = binary("-", "a - b", func(a, b float64) float64 { return a - b })
	Mul          = binary("*", "a * b", func(a, b float64) float64 { return a * b })
	Div          = binary("/", "a / b", func(a, b float64) float64 { return a / b })
	Pow          = binary("^", "pow(a, b)", pow)
	IntDiv       = binary("%/%", "trunc(a / b) + 0", quotient[float64])
	Mod          = binary("%%", "a - trunc(a / b) * b", remainder[float64])
	Equal        = binary("==", "a == b", func(a, b float64) float64 { return truth(a == b) })
	NotEqual     = binary("!=", "a != b", func(a, b float64) float64 { return truth(a != b) })
	Less         = binary("<", "a < b", func(a, b float64) float64 { return truth(a < b) })
	LessEqual    = binary("<=", "a <= b", func(a, b float64) float64 { return truth(a <= b) })
	Greater      = binary(">", "a > b", func(a, b float64) float64 { return truth(a > b) })
	GreaterEqual = binary(">=", "a >= b", func(a, b float64) float64 { return truth(a >= b) })
	And          = binary("&", "a != 0 && b != 0", func(a, b float64) float64 { return truth(a != 0 && b != 0) })
	Or           = binary("|", "a != 0 || b != 0", func(a, b float64) float64 { return truth(a != 0 || b != 0) })
	Min          = binary("min", "a < b || a != a ? a : b", Lesser)
	Max          = binary("max", "a > b || a != a ? a : b", Larger)
	Neg          = unary("unary -", "0 - a", func(a float64) float64 { return 0 - a })
	Not          = unary("!", "a == 0", func(a float64) float64 { return truth(a == 0) })
	Sqrt         = unary("sqrt", "sqrt(a)", math.Sqrt)
	Exp          = unary("exp", "exp(a)", exp)
	Log          = unary("log", "log(a)", log)
	Abs          = unary("abs", "fabs(a)", math.Abs)
	Floor        = unary("floor", "floor(a)", math.Floor)
	Ceil         = unary("ceil", "ceil(a)", math.Ceil)
	IsNaN        = unary("is.nan", "a != a", func(a float64) float64 { return truth(math.IsNaN(a)) })
	Single       = unary("to single", "(float)a", func(a float64) float64 { return float64(float32(a)) })
	IfElse       = define(&Func{Name: "ifelse", CUDA: "a != 0 ? b : c", Ternary: choose})
)

// Functions that are reached by name alone.
var _ = []*Func{
	unary("round", "a != a ? 0 : floor(a) + (a - floor(a) >= 0.5f)", round),
	unary("sign", "a != a ? a : (a > 0) - (a < 0)", sign),
	unary("sin", "sin(a)", math.Sin),
	unary("cos", "cos(a)", math.Cos),
	unary("tan", "tan(a)", math.Tan),
	unary("asin", "asin(a)", asin),
	unary("acos", "acos(a)", acos),
	unary("atan", "atan(a)", math.Atan),
	unary("sinh", "sinh(a)", sinh),
	unary("cosh", "cosh(a)", cosh),
	unary("tanh", "tanh(a)", math.Tanh),
	unary("is.infinite", "fabs(a) == (float)INF", func(a float64) float64 { return truth(math.IsInf(a, 0)) }),
	binary("xor", "(a != 0) != (b != 0)", func(a, b float64) float64 { return truth((a != 0) != (b != 0)) }),
}

// table is complete once the package is initialised.
var table []*Func

// All returns every function. The caller must not change the result.
func All() []*Func { return table }

// Lookup returns the function with the given name, or nil.
func Lookup(name string) *Func {
	for _, f := range table {
		if f.Name == name {
			return f
		}
	}
	return nil
}

func define(f *Func) *Func {
	f.ID = len(table)
	table = append(table, f)
	return f
}

func unary(name, cuda string, f func(a float64) float64) *Func {
	return define(&Func{Name: name, CUDA: cuda, Unary: f})
}

func binary(name, cuda string, f func(a, b float64) float64) *Func {
	return define(&Func{Name: name, CUDA: cuda, Binary: f})
}

// Lesser returns the smaller argument, or NaN if either is NaN.
func Lesser(a, b float64) float64 {
	if a < b || math.IsNaN(a) {
		return a
	}
	return b
}

// Larger returns the larger argument, or NaN if either is NaN.
func Larger(a, b float64) float64 {
	if a > b || math.IsNaN(a) {
		return a
	}
	return b
}

func truth(test bool) float64 {
	if test {
		return 1
	}
	return 0
}

// quotient truncates toward zero, and never gives -0.
func quotient[T float32 | float64](a, b T) T {
	if q := math.Trunc(float64(a / b)); q != 0 {
		return T(q)
	}
	return 0
}

func remainder[T float32 | float64](a, b T) T {
	return a - T(T(math.Trunc(float64(a/b)))*b) //nolint:unconvert // it rounds the product, which Go might otherwise fuse
}

func choose(test, yes, no float64) float64 {
	if test != 0 {
		return yes
	}
	return no
}

func sign(a float64) float64 {
	if math.IsNaN(a) {
		return a
	}
	return truth(a > 0) - truth(a < 0)
}
