// Package packed is a form of cells that takes fewer bytes, loses no bit, and can be read at any cell.
//
// Each column has a rule that turns most of its cells into integers: it takes them as decimals of so many places, or as
// float32. A cell is kept as a code of the column's width, which counts from the least of those integers. The lowest codes
// are escapes, which number the cells that the rule does not fit. So all rows have the same number of bits.
//
// A packed section is 64-bit words: a head, each field of all its columns in turn, the escaped cells, and the codes.
// The same is written in CUDA C in the kernels' packed.cu and packing.cu. It is never stored beyond a run.
package packed

import (
	"math"

	"github.com/spillway-engine/spillway/internal/memory"
)

// Type is that of the cells. A cell's word is its bits.
type Type int64

// The types.
const (
	Float64 Type = iota
	Float32
	Int32
)

// Size returns the bytes of a cell.
func (t Type) Size() int64 {
	if t == Float64 {
		return 8
	}
	return 4
}

// MostCells bounds a section, so that a multiplication finds a cell's row.
const MostCells = 1 << 27

// The words of the head. Two numbers in one word are its low and its high half.
const (
	headShape   = iota // the columns, and the bits in a row
	headDivisor        // a factor and a shift that divide by the number of columns
	headCodes          // the word at which the codes start
	headWords
)

// The fields of a column.
const (
	fieldBase    = iota // the integer that a code of 0 would stand for
	fieldPower          // of ten, as float64
	fieldInverse        // of that power
	fieldPlace          // the code's first bit in the row, and its width plus 256 times the rule
	fieldEscapes        // the word of the first escaped cell, and their number
	fields
)

// rule is a number of decimal places, or one of these.
type rule uint64

const (
	singleRule rule = 16
	rawRule    rule = 17 // a code is the cell's word
)

// The first two escapes are for cells that may be many: -0, and one that is usual in the column, such as its NaN.
const (
	zeroEscape = iota
	usualEscape
	fixedEscapes
)

// A float32 is the high bits of a float64, with a smaller offset in its exponent.
const (
	singleShift  = 29
	singleOffset = 896 << 23
)

func pair(low, high int64) uint64 { return uint64(low) | uint64(high)<<32 }

func halves(word uint64) (low, high int64) { return int64(uint32(word)), int64(word >> 32) }

func (t Type) load(cells []byte, i int64) uint64 {
	if t == Float64 {
		return memory.View[uint64](cells)[i]
	}
	return uint64(memory.View[uint32](cells)[i])
}

func (t Type) value(word uint64) float64 {
	switch t {
	case Float64:
		return math.Float64frombits(word)
	case Float32:
		return float64(math.Float32frombits(uint32(word)))
	default:
		return float64(int32(word))
	}
}

func (t Type) word(value float64) uint64 {
	switch t {
	case Float64:
		return math.Float64bits(value)
	case Float32:
		return uint64(math.Float32bits(float32(value)))
	default:
		return uint64(uint32(int64(value)))
	}
}

func (t Type) minusZero() uint64 { return 1 << (8*t.Size() - 1) }

// coder applies a rule.
type coder struct {
	Type
	rule           rule
	power, inverse float64
}

func newCoder(t Type, r rule) coder {
	power := math.Pow10(int(r % singleRule))
	return coder{t, r, power, 1 / power}
}

// quotient returns n / power, as a card finds it soonest. A cell for which that rounds otherwise is escaped.
func (c *coder) quotient(n int64) float64 {
	near := float64(float64(n) * c.inverse)
	return math.FMA(math.FMA(-near, c.power, float64(n)), c.inverse, near)
}

// cell returns the word that an integer stands for.
func (c *coder) cell(n int64) uint64 {
	switch {
	case c.rule < singleRule:
		return c.word(c.quotient(n))
	case c.rule == rawRule || n == 0:
		return uint64(n)
	case n < 0:
		return uint64(singleOffset-n)<<singleShift | 1<<63
	}
	return uint64(singleOffset+n) << singleShift
}

// integer returns what stands for a cell, if the rule fits it.
func (c *coder) integer(word uint64) (n int64, fits bool) {
	switch {
	case c.rule == 0 && c.Type == Float64: // the next case, made quick
		if value := math.Float64frombits(word); math.Abs(value) < 1<<52 {
			n = int64(value)
		}
		return n, math.Float64bits(float64(n)) == word
	case c.rule < singleRule:
		if scaled := math.RoundToEven(c.value(word) * c.power); math.Abs(scaled) < 1<<52 {
			n = int64(scaled)
		}
	case c.rule == rawRule:
		n = int64(word)
	default:
		if n = int64(word<<1>>(singleShift+1)) - singleOffset; n < 0 || n >= 255<<23 {
			n = 0
		} else if word>>63 != 0 {
			n = -n
		}
	}
	return n, c.cell(n) == word
}
