package sorting

import (
	_ "embed"
	"math"
	"math/bits"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed ordering.cu
var orderingSource string

var (
	listWordsCode  = kernel.Load("list_words", orderingSource)
	numberRowsCode = kernel.Load("number_rows", orderingSource)
)

// Ordering says how cells are sorted. NaN goes last in both directions.
type Ordering struct {
	Decreasing bool
	// If Limit is positive, the cells are row numbers from 1 to Limit, and any other counts as Limit+1. They are sorted
	// as integers from 0, into increasing order of the block of 2^Shift rows that they lie in, and need their places.
	Limit int64
	Shift int
}

// Direction returns that of the words that [ListWords] gives.
func (o Ordering) Direction() Direction {
	switch {
	case o.Limit > 0:
		return Words
	case o.Decreasing:
		return Decreasing
	}
	return Increasing
}

// Bits returns those of a key that count.
func (o Ordering) Bits() uint64 {
	if o.Limit > 0 {
		return (1<<bits.Len64(uint64(o.Limit)) - 1) >> o.Shift << o.Shift
	}
	return math.MaxUint64
}

// Key returns the integer by which a word is sorted.
func (o Ordering) Key(word uint64) uint64 { return o.Direction().keyOfWord(word) & o.Bits() }

// ListWords gives the Words by which N cells are sorted, and, unless they are left out, their Places: the numbers from First+1 on.
type ListWords struct {
	Ordering
	Words, Places, Cells memory.Buffer
	N, First             int64
}

// Name implements [kernel.Kernel].
func (*ListWords) Name() string { return "keys" }

// OnHost implements [kernel.Kernel].
func (k *ListWords) OnHost(h kernel.Host) error {
	words, places, cells := keyWords(h, k.Words), kernel.Cells(h, k.Places), kernel.Cells(h, k.Cells)[:k.N]
	if k.Limit <= 0 {
		copy(kernel.Cells(h, k.Words), cells)
	} else {
		for i, x := range cells {
			words[i] = uint64(reorg.RowOf(x, k.Limit))
		}
	}
	for i := range min(k.N, int64(len(places))) {
		places[i] = float64(k.First + i + 1)
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *ListWords) OnGPU(g kernel.GPU) error {
	return g.Launch(listWordsCode, kernel.GridFor(k.N), append(kernel.Pointers(k.Words, k.Places, k.Cells), kernel.Ints(k.N, k.First, k.Limit)...)...)
}

// NumberRows turns N Words of an [Ordering] with a Limit back into row numbers, in place.
type NumberRows struct {
	Words memory.Buffer
	N     int64
}

// Name implements [kernel.Kernel].
func (*NumberRows) Name() string { return "sorted" }

// OnHost implements [kernel.Kernel].
func (k *NumberRows) OnHost(h kernel.Host) error {
	words := keyWords(h, k.Words)[:k.N]
	for i, word := range words {
		words[i] = math.Float64bits(float64(word + 1))
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *NumberRows) OnGPU(g kernel.GPU) error {
	return g.Launch(numberRowsCode, kernel.GridFor(k.N), kernel.Pointer(k.Words), kernel.Int(k.N))
}
