package vector

import (
	"math"
	"unsafe"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/memory"
)

// operation is a loop of the assembly.
type operation int

const (
	opNone operation = iota
	opAdd
	opSub
	opMul
	opDiv
	opMin
	opMax
	opMulAdd
	opSqrt
	opLess
	opLessEqual
	opGreater
	opGreaterEqual
	opEqual
	opNotEqual
	opIfElse
	opNeg
	opAbs
	opNot
	opIsNaN
	opAnd
	opOr
	opFloor
	opCeil
)

// operations has, by a function's ID, the loop that gives the same bits.
var operations = func() []operation {
	all := make([]operation, len(cell.All()))
	for f, op := range map[*cell.Func]operation{
		cell.Add: opAdd, cell.Sub: opSub, cell.Mul: opMul, cell.Div: opDiv, cell.Min: opMin, cell.Max: opMax, cell.Sqrt: opSqrt,
		cell.Less: opLess, cell.LessEqual: opLessEqual, cell.Greater: opGreater, cell.GreaterEqual: opGreaterEqual,
		cell.Equal: opEqual, cell.NotEqual: opNotEqual, cell.IfElse: opIfElse, cell.Neg: opNeg, cell.Abs: opAbs,
		cell.Not: opNot, cell.IsNaN: opIsNaN, cell.And: opAnd, cell.Or: opOr, cell.Floor: opFloor, cell.Ceil: opCeil,
	} {
		all[f.ID] = op
	}
	return all
}()

// Apply sets dst[i] to f of a[i], b[i] and c[i], as many as f takes. dst overlaps none of them, but may be one of them if f is [cell.Func.Cheap].
// In float32 the result is that of [cell.Func.ApplySingle]. Only those of Log and Exp may differ in their last bit.
func Apply[T Float](f *cell.Func, dst, a, b, c []T) {
	if wide && (f == cell.Log || f == cell.Exp) {
		elementary(f, dst, a[:len(dst)])
		return
	}
	if f.Ternary == nil {
		if c = a; f.Unary != nil {
			b = a
		}
	}
	n := exact(operations[f.ID], dst, a, b, c)
	switch {
	case f.Unary != nil:
		for i := n; i < len(dst); i++ {
			dst[i] = T(f.Unary(float64(a[i])))
		}
	case Single[T]():
		for i := n; i < len(dst); i++ {
			dst[i] = T(f.ApplySingle(float32(a[i]), float32(b[i]), float32(c[i])))
		}
	case f.Binary != nil:
		for i := n; i < len(dst); i++ {
			dst[i] = T(f.Binary(float64(a[i]), float64(b[i])))
		}
	default:
		for i := n; i < len(dst); i++ {
			dst[i] = T(f.Ternary(float64(a[i]), float64(b[i]), float64(c[i])))
		}
	}
}

// exact runs a loop on as many cells as it can, and returns their number.
func exact[T Float](op operation, dst, a, b, c []T) int {
	n := whole[T](len(dst), 1)
	if n == 0 || op == opNone {
		return 0
	}
	if _, _, _ = a[n-1], b[n-1], c[n-1]; Single[T]() {
		exact32(op, n, first[float32](dst), first[float32](a), first[float32](b), first[float32](c))
	} else {
		exact64(op, n, first[float64](dst), first[float64](a), first[float64](b), first[float64](c))
	}
	return n
}

// first returns the address of the first cell of x. To and From must be the same.
func first[To, From Float](x []From) *To { return (*To)(unsafe.Pointer(unsafe.SliceData(x))) }

// elementary applies Log or Exp. The last cells go through the same assembly
// as the others, so that a result does not depend on its cell's place.
func elementary[T Float](f *cell.Func, dst, a []T) {
	n := whole[T](len(dst), 1)
	ordinary := n == 0 || elementaryLanes(f, dst[:n], a[:n])
	if n < len(dst) {
		in, out := [...]T{1, 1, 1, 1, 1, 1, 1, 1}, [8]T{}
		copy(in[:], a[n:])
		ordinary = elementaryLanes(f, out[:lanes[T]()], in[:]) && ordinary
		copy(dst[n:], out[:])
	}
	if ordinary {
		return
	}
	low, high := 0x1p-1022, math.MaxFloat64
	if Single[T]() {
		low = 0x1p-126
	} else if f == cell.Exp {
		low, high = -700, 700
	}
	for i, v := range a {
		if inRange := float64(v) >= low && float64(v) <= high; !inRange {
			dst[i] = T(f.Unary(float64(v)))
		}
	}
}

// elementaryLanes reports whether all arguments were in the range that the assembly is right for.
func elementaryLanes[T Float](f *cell.Func, dst, a []T) bool {
	switch {
	case Single[T]() && f == cell.Log:
		return log32(As[float32](dst), As[float32](a), log32Figures)
	case Single[T]():
		exp32(As[float32](dst), As[float32](a), exp32Figures)
		return true
	case f == cell.Log:
		return log64(As[float64](dst), As[float64](a), log64Figures)
	}
	return exp64(As[float64](dst), As[float64](a), exp64Figures)
}

// figures is constants, each in every lane of a register.
type figures [20][registerBytes]byte

func figuresOf[T Float](values ...T) *figures {
	all := new(figures)
	for i, v := range values {
		Fill(memory.View[T](all[i][:]), v)
	}
	return all
}

// ln 2, split so that a product of the first part with an exponent is exact in each type.
const (
	ln2High64, ln2Low64 = 6.93147180369123816490e-01, 1.90821492927058770002e-10
	ln2High32, ln2Low32 = 0x1.62e4p-1, math.Ln2 - 0x1.62e4p-1
)

// The assembly finds these by their places. The fourth of log's is a mask of sign and exponent, and those after ln 2 are fdlibm's minimax coefficients.
var (
	log64Figures = figuresOf(0x1p-1022, math.MaxFloat64, math.Sqrt2/2, math.Inf(-1), 0x1p52, 0x1p52+1023, 1, 2, 0.5, ln2High64, ln2Low64,
		6.666666666666735130e-01, 3.999999999940941908e-01, 2.857142874366239149e-01, 2.222219843214978396e-01,
		1.818357216161805012e-01, 1.531383769920937332e-01, 1.479819860511658591e-01)
	log32Figures = figuresOf(0x1p-126, math.MaxFloat32, math.Sqrt2/2, float32(math.Inf(-1)), 0x1p23, 0x1p23+127, 1, 2, 0.5, ln2High32, ln2Low32,
		0.66666662693, 0.40000972152, 0.28498786688, 0.24279078841)
	exp64Figures = figuresOf[float64](-700, 700, math.Log2E, 0x1.8p52, ln2High64, ln2Low64, 1,
		1.0/2, 1.0/6, 1.0/24, 1.0/120, 1.0/720, 1.0/5040, 1.0/40320, 1.0/362880, 1.0/3628800, 1.0/39916800, 1.0/479001600, 1.0/6227020800)
	exp32Figures = figuresOf[float32](-104, 89, math.Log2E, 0x1.8p23, ln2High32, ln2Low32, 1, 1.0/2, 1.0/6, 1.0/24, 1.0/120, 1.0/720, 1.0/5040)
)
