package vector

import "math/bits"

// BlockRows and BlockCols are the multiples to which [Multiply] rounds up its rows and columns.
const (
	BlockRows = 6
	BlockCols = 8
)

// singleTerms is the most terms that a block of float32 sums in a row.
const singleTerms = 256

// MultipliesFast reports whether [Multiply] runs at about the speed of a BLAS on one core.
func MultipliesFast() bool { return wide }

// block is the sizes of a product of BlockRows rows. Cell (i, k) of its a is at i*aPitch + k*aStep.
type block struct {
	cPitch, aPitch, aStep, bPitch int
	cols, terms                   int
	start                         int
}

// How a block's sums meet what c holds.
const (
	replaceC = iota
	startFromC
	addToC
)

// Multiply sets rows x cols cells of c to the product of a and b, or adds that to them. The rows of each matrix lie
// its pitch apart, and it must have room for the rounded sizes. A cell takes its terms in order, so its bits do not depend on its place.
// In float32 it takes them in partial sums, each of which starts from 0.
func Multiply[T Float](c []T, cPitch int, a []T, aPitch int, b []T, bPitch int, rows, cols, terms int, accumulate bool) {
	multiply(c, a, b, rows, block{cPitch: cPitch, aPitch: aPitch, aStep: 1, bPitch: bPitch, cols: cols, terms: terms}, accumulate)
}

// MultiplyTransposed is [Multiply] for the transpose of a.
func MultiplyTransposed[T Float](c []T, cPitch int, a []T, aPitch int, b []T, bPitch int, rows, cols, terms int, accumulate bool) {
	multiply(c, a, b, rows, block{cPitch: cPitch, aPitch: 1, aStep: aPitch, bPitch: bPitch, cols: cols, terms: terms}, accumulate)
}

func multiply[T Float](c, a, b []T, rows int, all block, accumulate bool) {
	k, mostCols := all, 2*lanes[T]()
	if widest {
		mostCols *= 4
	}
	cols, last := (all.cols+BlockCols-1)&^(BlockCols-1), (rows+BlockRows-1)/BlockRows*BlockRows-1
	_, _, _ = c[last*k.cPitch+cols-1], a[last*k.aPitch+(all.terms-1)*k.aStep], b[(all.terms-1)*k.bPitch+cols-1]
	for term := 0; term < all.terms; term += k.terms {
		if Single[T]() {
			if k.terms = min(all.terms-term, singleTerms); accumulate || term > 0 {
				k.start = addToC
			}
		} else if accumulate {
			k.start = startFromC
		}
		for col := 0; col < cols; col += k.cols {
			k.cols = min(1<<(bits.Len(uint(cols-col))-1), mostCols)
			for row := 0; row < rows; row += BlockRows {
				switch c, a, b := c[row*k.cPitch+col:], a[row*k.aPitch+term*k.aStep:], b[term*k.bPitch+col:]; {
				case !wide:
					plainBlock(c, a, b, &k)
				case Single[T]():
					block32(first[float32](c), first[float32](a), first[float32](b), &k)
				default:
					block64(first[float64](c), first[float64](a), first[float64](b), &k)
				}
			}
		}
	}
}

func plainBlock[T Float](c, a, b []T, k *block) {
	for row := range BlockRows {
		for col := range k.cols {
			var sum T
			to := &c[row*k.cPitch+col]
			if k.start == startFromC {
				sum = *to
			}
			for term := range k.terms {
				sum += a[row*k.aPitch+term*k.aStep] * b[term*k.bPitch+col]
			}
			if k.start == addToC {
				sum += *to
			}
			*to = sum
		}
	}
}
