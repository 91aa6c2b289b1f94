package packed

import (
	"math"

	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// unsure stands for a cell whose integer is left to [coder.integer]. Neither kind has this one.
const unsure = math.MinInt64

// batch finds the integers of neighbouring cells at once, where a processor's vector units can: for decimals and float32.
type batch struct {
	Type
	power, inverse, widened []float64
	found                   []int64
	// singles says that some place has had the rule for float32.
	singles bool
}

func newBatch(t Type, length int64) batch {
	return batch{t, make([]float64, length), make([]float64, length), make([]float64, length), make([]int64, length), false}
}

// set gives the cell at a place its coder.
func (b *batch) set(at int64, c *coder) {
	if b.power[at], b.inverse[at] = c.power, c.laneInverse(); c.rule >= singleRule {
		b.power[at], b.singles = math.NaN(), b.singles || c.rule == singleRule
	}
}

// integers returns the integer, or unsure, for each of n cells from first on. The next call reuses the slice.
func (b *batch) integers(cells []byte, first, n int64) []int64 {
	found, done := b.found[:n], int64(0)
	if hasLanes && n >= 4 {
		done = n &^ 3
		encodeLanes(found[:done], b.values(cells, first, done), b.power, b.inverse, b.Type == Float32, b.singles)
	}
	for i := done; i < n; i++ {
		found[i] = unsure
	}
	return found
}

func (b *batch) values(cells []byte, first, n int64) []float64 {
	if b.Type == Float64 {
		return memory.View[float64](cells)[first : first+n]
	}
	b.widen(b.widened[:n], cells[first*b.Size():])
	return b.widened[:n]
}

// widen fills dst with the values of cells of 32 bits.
func (t Type) widen(dst []float64, cells []byte) {
	if t == Float32 {
		vector.Convert(dst, memory.View[float32](cells)[:len(dst)])
		return
	}
	for i, cell := range memory.View[int32](cells)[:len(dst)] {
		dst[i] = float64(cell)
	}
}
