package composite

import (
	"math/bits"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/groups"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
)

const (
	// A selection settles from leastDigitBits to mostDigitBits of the keys with each reading of its column.
	leastDigitBits, mostDigitBits = 6, 16
	// fewRanks are compared with every running sum, which is quicker than a sort.
	fewRanks = 16
)

// Ranked returns the cells of a column that have the given ranks, counted from 1 in increasing order. NaN goes last.
// A few ranks in a long column are found by selection, unless the plan sorts it anyway, and others by a sort.
func Ranked(g *flow.Graph, column, ranks *flow.Node) *flow.Node {
	if sorted := flow.Existing(g, dense.Sort{}, column); sorted != nil {
		return GatherRows(g, sorted, ranks)
	}
	// The host reads the counts of each digit, so those must be few beside the cells.
	room := min(g.Runner().TileCells, column.Rows()/16) / max(ranks.Rows(), 1)
	digitBits := min(bits.Len64(uint64(room))-1, mostDigitBits)
	if ranks.Rows() == 0 || ranks.Rows() > groups.MostPrefixes || digitBits < leastDigitBits || column.Rows() <= min(1<<16, g.Runner().TileCells) {
		return GatherRows(g, SortRows(g, column, []int64{0}, false), ranks)
	}
	left, _ := g.Cells(ranks) // the graph keeps the error, here and below
	keys := make([]uint64, len(left))
	for unknown := 64; unknown > 0 && g.Err() == nil; unknown -= digitBits {
		digitBits = min(digitBits, unknown)
		selectDigit(g, column, keys, left, unknown-digitBits, digitBits)
	}
	for i, key := range keys {
		left[i] = sorting.Increasing.Cell(key)
	}
	found, _ := g.FromCells(int64(len(left)), 1, left)
	return found
}

// selectDigit appends a digit to each of the keys' leading bits, and makes each rank one among the cells that have those.
func selectDigit(g *flow.Graph, column *flow.Node, keys []uint64, ranks []float64, shift, digitBits int) {
	defer g.Unwind(g.Mark())
	for i := range keys {
		keys[i] <<= digitBits
	}
	prefixes := slices.Compact(slices.Sorted(slices.Values(keys)))
	counts, err := g.Cells(g.Apply(dense.CountDigits{Prefixes: prefixes, Shift: shift, Bits: digitBits}, column))
	for i := 0; i < len(keys) && err == nil; i++ {
		for _, count := range counts[slices.Index(prefixes, keys[i])<<digitBits:][:1<<digitBits-1] {
			if ranks[i] <= count {
				break
			}
			keys[i], ranks[i] = keys[i]+1, ranks[i]-count
		}
	}
}

// CountBelow returns, for each cell of a column of limits, how many cells of an increasing column are below it. Neither has NaN.
func CountBelow(g *flow.Graph, rising, limits *flow.Node) *flow.Node {
	n := limits.Rows()
	if n <= fewRanks {
		return g.Transpose(g.Reduce(kernel.Sum, op.EachCol, g.Map(cell.Less, rising, g.Transpose(limits))))
	}
	// In the order of both together, a limit goes before the cells that equal it. The table takes each count to its limit's row.
	places := Order(g, g.RBind(limits, rising), []int64{0}, false)
	return tableOf(g, tile.Sized(n, 1), places, g.Const(1), Scan(g, kernel.Sum, g.Map(cell.Greater, places, g.Const(float64(n)))))
}
