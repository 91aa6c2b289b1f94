package packed

import (
	"math"

	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// lanes is what a processor's vector units need to decode a run of neighbouring cells, which is one row or several. Each field
// has an entry for each cell, and the fields follow each other. They give decimals and float32 as float64, and mark any other cell.
type lanes struct {
	fields []uint64
	count  int
	// singles says that some column has the rule for float32.
	singles bool
}

const (
	laneBit = iota // from the start of the run
	laneMask
	laneEscapes
	laneBase // less 2^52, as float64
	lanePower
	laneInverse // see [coder.laneInverse]
	laneFields

	// marked stands for a cell that is left to do. No cell that they give has these bits.
	marked = math.MaxUint64
	// leastLanes keeps a run long beside the cost of a call.
	leastLanes = 256
)

// laneInverse returns the inverse of the power, or a negative number to tell the vector units that the rule is that for float32.
func (c *coder) laneInverse() float64 {
	if c.rule == singleRule {
		return -1
	}
	return c.inverse
}

// runLength returns the cells in a run of whole rows.
func runLength(cols int) int { return (leastLanes + cols - 1) / cols * cols }

func (l *lanes) of(c *Coders) {
	cols := len(c.columns)
	l.count, l.singles = runLength(cols), false
	l.fields = append(l.fields[:0], make([]uint64, laneFields*l.count)...)
	var bit int64
	for i := range l.count {
		k := &c.columns[i%cols]
		escapes := k.escapes
		if k.rule == rawRule || k.width > 50 || max(k.base, -k.base) > 1<<51 {
			escapes = math.MaxInt64
		}
		for f, word := range [...]uint64{
			laneBit: uint64(bit), laneMask: k.mask & (1<<50 - 1), laneEscapes: escapes,
			laneBase: math.Float64bits(float64(k.base) - 1<<52), lanePower: math.Float64bits(k.power), laneInverse: math.Float64bits(k.laneInverse()),
		} {
			l.fields[f*l.count+i] = word
		}
		bit, l.singles = bit+k.width, l.singles || k.rule == singleRule
	}
}

// decode fills dst with the words of the cells from first on.
func decode[T uint32 | uint64](c *Coders, dst []T, section []uint64, first int64) {
	var scratch [leastLanes]uint64
	l, t := &c.lanes, c.columns[0].Type
	at := int(first % int64(len(c.columns)))
	_, start := c.find(section, first-int64(at))
	for step := int64(l.count/len(c.columns)) * c.rowBits; len(dst) > 0; {
		run := scratch[:min(len(dst), l.count-at, len(scratch))]
		if t == Float64 {
			run = memory.View[uint64](memory.Bytes(dst[:min(len(dst), l.count-at)]))
		}
		done := len(run) &^ 3
		left := done > 0 && decodeLanes(run[:done], section, start, l.fields[at:], l.count, l.singles)
		narrow(t, dst, memory.View[float64](memory.Bytes(run[:done])))
		for i := done; i < len(run); i++ {
			run[i] = marked
		}
		if left {
			done = 0
		}
		for i := done; i < len(run); i++ {
			if run[i] == marked {
				dst[i] = T(c.columns[(at+i)%len(c.columns)].wordAt(section, start+int64(l.fields[laneBit*l.count+at+i])))
			}
		}
		if dst, at = dst[len(run):], at+len(run); at == l.count {
			at, start = 0, start+step
		}
	}
}

// narrow gives dst the words of some values. Those of float64 are there already.
func narrow[T uint32 | uint64](t Type, dst []T, values []float64) {
	switch t {
	case Float64:
	case Float32:
		vector.Convert(memory.View[float32](memory.Bytes(dst))[:len(values)], values)
	case Int32:
		for i, value := range values {
			dst[i] = T(uint32(int64(value)))
		}
	}
}
