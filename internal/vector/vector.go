// Package vector holds the inner loops of the host's kernels, for float32 and float64. They use AVX2 where
// the processor has it. Every slice is at least as long as the first.
package vector

import "unsafe"

// Float is the type of a cell.
type Float interface{ float32 | float64 }

// Single reports whether T is float32. The compiler knows the answer.
func Single[T Float]() bool { return unsafe.Sizeof(T(0)) == 4 }

// As returns x under another name for its type. To and From must be the same.
func As[To, From Float](x []From) []To { return *(*[]To)(unsafe.Pointer(&x)) }

// Cells is a run of cells in either type, or in both.
type Cells struct {
	Singles []float32
	Doubles []float64
}

// In returns the field of c that has the type T.
func In[T Float](c *Cells) *[]T {
	if Single[T]() {
		return (*[]T)(unsafe.Pointer(&c.Singles))
	}
	return (*[]T)(unsafe.Pointer(&c.Doubles))
}

// FromOther fills dst from the field of c that has the other type.
func FromOther[T Float](dst []T, c *Cells) {
	if Single[T]() {
		Convert(dst, c.Doubles)
	} else {
		Convert(dst, c.Singles)
	}
}

const registerBytes = 32

// lanes returns the number of cells in a register.
func lanes[T Float]() int { return registerBytes / int(unsafe.Sizeof(T(0))) }

// whole returns how many of n cells the assembly takes, if it goes in steps of so many registers.
func whole[T Float](n, registers int) int {
	if !wide {
		return 0
	}
	return n &^ (registers*lanes[T]() - 1)
}

// singleRun is the most cells whose partial sums stay float32. Each lane then has 64 of them.
const singleRun = 2048

// Dot returns the sum of x[i]*y[i]. Partial sums of float32 are folded into float64, so that the error does not grow with the length.
func Dot[T Float](x, y []T) float64 {
	var sum float64
	n := whole[T](len(x), 1)
	if Single[T]() {
		for i := 0; i < n; i += singleRun {
			sum += dot32(As[float32](x[i:min(i+singleRun, n)]), As[float32](y[i:n]))
		}
	} else if n > 0 {
		sum = dot64(As[float64](x[:n]), As[float64](y[:n]))
	}
	for i := n; i < len(x); i++ {
		sum += float64(x[i]) * float64(y[i])
	}
	return sum
}

// AddScaled adds a*x[i] to dst[i].
func AddScaled[T Float](dst []T, a T, x []T) {
	n := whole[T](len(dst), 1)
	switch {
	case n == 0:
	case Single[T]():
		addScaled32(As[float32](dst[:n]), As[float32](x[:n]), float64(a))
	default:
		addScaled64(As[float64](dst[:n]), As[float64](x[:n]), float64(a))
	}
	for i := n; i < len(dst); i++ {
		dst[i] += a * x[i]
	}
}

// AddProducts adds x[i]*y[i] to dst[i].
func AddProducts[T Float](dst, x, y []T) {
	for i := exact(opMulAdd, dst, x, y, dst); i < len(dst); i++ {
		dst[i] += x[i] * y[i]
	}
}

// AddRows adds to dst some rows of x, each times its weight. The rows of x are as long as dst, and count from first.
// Their numbers ascend, and there is at least one.
func AddRows(dst, x []float64, first int, rows []int32, weights []float64) {
	const lanes = registerBytes / 8
	width := len(dst)
	_, _, _ = x[(int(rows[0])-first)*width], x[(int(rows[len(rows)-1])-first+1)*width-1], weights[len(rows)-1]
	n := whole[float64](width, 1)
	if n == 0 {
		for j := range dst {
			var sum float64
			for i, row := range rows {
				sum += weights[i] * x[(int(row)-first)*width+j]
			}
			dst[j] += sum
		}
		return
	}
	var last [lanes]float64 // overlaps the whole registers
	copy(last[:], dst[width-lanes:])
	if addRows(dst[:n], x, rows, weights, width, first); n < width {
		addRows(last[:], x[width-lanes:], rows, weights, width, first)
		copy(dst[width-lanes:], last[:])
	}
}

// TwoSum returns a+b, and what rounding took from it.
func TwoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

// Sum adds x to a sum, and to its carry what rounding takes. Cells of float32 come in partial sums, as in [Dot].
func Sum[T Float](x []T, sum, carry float64) (float64, float64) {
	add := func(v float64) {
		var lost float64
		sum, lost = TwoSum(sum, v)
		carry += lost
	}
	if Single[T]() {
		for ; len(x) > 0; x = x[min(len(x), singleRun):] {
			add(partialSum(As[float32](x[:min(len(x), singleRun)])))
		}
	} else if n := whole[T](len(x), 2); n >= 8*lanes[T]() {
		var sums, carries [8]float64
		sumLanes(As[float64](x[:n]), &sums, &carries)
		for i, v := range sums {
			add(v)
			carry += carries[i]
		}
		x = x[n:]
	}
	for _, v := range x {
		add(float64(v))
	}
	return sum, carry
}

func partialSum(x []float32) (sum float64) {
	n := whole[float32](len(x), 1)
	if n > 0 {
		sum = sum32(x[:n])
	}
	for _, v := range x[n:] {
		sum += float64(v)
	}
	return sum
}

// SumEach adds x[i] to sums[i], and to carries[i] what rounding takes.
func SumEach(sums, carries, x []float64) {
	n := whole[float64](len(sums), 1)
	if n > 0 {
		sumEach(sums[:n], carries[:n], x[:n])
	}
	for i := n; i < len(sums); i++ {
		var lost float64
		sums[i], lost = TwoSum(sums[i], x[i])
		carries[i] += lost
	}
}

// Least returns the least of start and the cells of x, or NaN if one of them is.
func Least[T Float](x []T, start float64) float64 {
	n := whole[T](len(x), 4)
	switch {
	case n == 0:
	case Single[T]():
		start = min(start, least32(As[float32](x[:n])))
	default:
		start = min(start, least64(As[float64](x[:n])))
	}
	for _, v := range x[n:] {
		start = min(start, float64(v)) // takes no branch, which in a short row could not be predicted
	}
	return start
}

// Greatest returns the greatest of start and the cells of x, or NaN if one of them is.
func Greatest[T Float](x []T, start float64) float64 {
	n := whole[T](len(x), 4)
	switch {
	case n == 0:
	case Single[T]():
		start = max(start, greatest32(As[float32](x[:n])))
	default:
		start = max(start, greatest64(As[float64](x[:n])))
	}
	for _, v := range x[n:] {
		start = max(start, float64(v))
	}
	return start
}

// Fill sets every cell of dst to v.
func Fill[T Float](dst []T, v T) {
	n := whole[T](len(dst), 4)
	switch {
	case n == 0:
	case Single[T]():
		fill32(As[float32](dst[:n]), float64(v))
	default:
		fill64(As[float64](dst[:n]), float64(v))
	}
	for i := n; i < len(dst); i++ {
		dst[i] = v
	}
}

// Convert sets dst[i] to src[i], rounded if need be.
func Convert[To, From Float](dst []To, src []From) {
	src = src[:len(dst)]
	n := whole[float64](len(dst), 1)
	switch {
	case Single[To]() == Single[From]():
		n = copy(dst, As[To](src))
	case n == 0:
	case Single[To]():
		narrow(As[float32](dst[:n]), As[float64](src))
	default:
		widen(As[float64](dst[:n]), As[float32](src))
	}
	for i := n; i < len(dst); i++ {
		dst[i] = To(src[i])
	}
}
