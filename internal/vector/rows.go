package vector

import (
	"math"
	"unsafe"
)

// These take many short rows in one call. A matrix has a row for each cell of the vector that goes with it.

// shortRow is the widest row that one register sums up as soon as four would.
const shortRow = 128

// mask has all bits set in some lanes of float32.
type mask [8]int32

// lastLanes returns the lanes of a row's last register.
func lastLanes(width int) *mask { return (*mask)(masks[7-(width-1)%8:]) }

var masks = [15]int32{-1, -1, -1, -1, -1, -1, -1, -1}

// Spread fills each row of dst with its cell of x.
func Spread[T Float](dst, x []T, width int) {
	dst = dst[:len(x)*width]
	n := len(x) - (-width&(lanes[T]()-1)+width-1)/width // the rows whose last register ends within dst
	switch {
	case !wide || n <= 0 || width > shortRow:
		n = 0
	case Single[T]():
		spread32(As[float32](dst), As[float32](x[:n]), width)
	default:
		spread64(As[float64](dst), As[float64](x[:n]), width)
	}
	for row := n; row < len(x); row++ {
		Fill(dst[row*width:][:width], x[row])
	}
}

// RowSums sets each cell of dst, of which there is at least one, to the sum of a row of x.
func RowSums(dst, x []float32, width int) {
	if wide && width <= shortRow {
		rowSums(dst, x[:len(dst)*width], width, lastLanes(width))
		return
	}
	for row := range dst {
		sum, _ := Sum(x[row*width:][:width], 0, 0)
		dst[row] = float32(sum)
	}
}

// RowDots is [RowSums] for the products of x and y. The rows of y are yPitch apart, which may be 0.
func RowDots(dst, x, y []float32, width, yPitch int) {
	if wide && width <= shortRow {
		rowDots(dst, x[:len(dst)*width], width, lastLanes(width), y[:(len(dst)-1)*yPitch+width], yPitch)
		return
	}
	for row := range dst {
		dst[row] = float32(Dot(x[row*width:][:width], y[row*yPitch:]))
	}
}

// RowLeast is [RowSums] for [Least].
func RowLeast(dst, x []float32, width int) {
	if wide && width <= shortRow {
		rowLeast(dst, x[:len(dst)*width], width, lastLanes(width))
		return
	}
	for row := range dst {
		dst[row] = float32(Least(x[row*width:][:width], math.Inf(1)))
	}
}

// RowGreatest is [RowSums] for [Greatest].
func RowGreatest(dst, x []float32, width int) {
	if wide && width <= shortRow {
		rowGreatest(dst, x[:len(dst)*width], width, lastLanes(width))
		return
	}
	for row := range dst {
		dst[row] = float32(Greatest(x[row*width:][:width], math.Inf(-1)))
	}
}

// Interleave writes the transpose of eight equally long rows to dst, whose rows are pitch apart.
func Interleave[To, From Float](dst []To, pitch int, rows *[8][]From) {
	cols, n := len(rows[0]), 0
	if wide && Single[To]() == Single[From]() && cols >= 4 {
		n = cols &^ 3
		if _ = dst[(n-1)*pitch+7]; Single[To]() {
			interleave32(first[float32](dst), pitch, (*[8][]float32)(unsafe.Pointer(rows)), n)
		} else {
			interleave64(first[float64](dst), pitch, (*[8][]float64)(unsafe.Pointer(rows)), n)
		}
	}
	for i, row := range rows {
		for col := n; col < cols; col++ {
			dst[col*pitch+i] = To(row[col])
		}
	}
}
