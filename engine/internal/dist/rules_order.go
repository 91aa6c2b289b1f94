package dist

import (
	"math"
	"sort"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// scanJoins has the scans whose rows on one rank need only a total of the ranks before. A product's could overflow.
var scanJoins = map[kernel.Reduction]*cell.Func{kernel.Sum: cell.Add, kernel.Min: cell.Min, kernel.Max: cell.Max}

// scan returns a scan down the columns of a matrix that is split by rows.
func scan(s *splitter, o op.Operator, by kernel.Reduction, x *flow.Node) *flow.Node {
	l, own := s.local, s.parts[x].rows
	totals := s.whole(s.split(l.Reduce(by, op.EachCol, own), int64(s.team.Size()), false))
	result := l.Apply(o, own)
	if s.rank > 0 {
		result = l.Map(scanJoins[by], result, l.Reduce(by, op.EachCol, l.Slice(totals, 0, 0, int64(s.rank), x.Cols())))
	}
	return s.split(result, x.Rows(), false)
}

// order sorts a column that is split. Each rank sorts its cells, hands every other those that fall to it, and sorts what it gets.
// That comes in the order of the ranks, so cells that tie keep theirs.
func order(s *splitter, o op.Sorter, x *flow.Node) *flow.Node {
	l, own, cuts := s.local, s.parts[x].rows, s.cuts(x.Rows())
	var places, sorted *flow.Node
	if o.Picker() != nil {
		places = l.Apply(o, own)
		sorted = l.Apply(o.Picker(), own, places)
	} else {
		sorted = l.Apply(o, own)
	}
	cells := s.denseTiles(sorted)
	s.inStep(0, x.Shape())
	sends, gets := s.partition(cells, o.Key, cuts)
	result := l.Apply(o, s.exchanged(sorted, sends, gets, own.Shape()))
	if o.Picker() != nil {
		result = l.Apply(o.Picker(), s.exchanged(l.Map(cell.Add, places, l.Const(float64(cuts[s.rank]))), sends, gets, own.Shape()), result)
	}
	return s.split(result, x.Rows(), false)
}

// partition cuts this rank's sorted cells into those for each rank, so that all get as many as the cuts say.
// It also returns the cuts of what this rank gets, by the rank that it comes from.
func (k *link) partition(own tile.View, key func(cell float64) uint64, cuts []int64) (sends, gets []int64) {
	size := k.team.Size()
	below, upTo := k.boundaries(own, key, cuts)
	// Each rank fills in its own numbers, so that the sum has everyone's.
	all := make([]float64, 2*size*size)
	for cut := range size {
		all[2*(cut*size+k.rank)], all[2*(cut*size+k.rank)+1] = float64(below[cut]), float64(upTo[cut])
	}
	k.sumWords(all)
	sends, gets = make([]int64, size+1), make([]int64, size+1)
	before := make([]int64, size)
	for cut := range size {
		counts, ties := all[2*cut*size:], cuts[cut+1]
		for rank := range size {
			ties -= int64(counts[2*rank])
		}
		for rank := range size { // the first ranks' ties go before the cut
			taken := min(ties, int64(counts[2*rank+1]-counts[2*rank]))
			end := int64(counts[2*rank]) + taken
			if rank == k.rank {
				sends[cut+1] = end
			}
			if cut == k.rank {
				gets[rank+1] = gets[rank] + end - before[rank]
			}
			before[rank], ties = end, ties-taken
		}
	}
	return sends, gets
}

// boundaries finds, a bit at a time, the key of the last cell before each cut but the first.
// It returns how many of this rank's cells are below each such key, and how many are not above it.
func (k *link) boundaries(own tile.View, key func(cell float64) uint64, cuts []int64) (below, upTo []int64) {
	size := k.team.Size()
	below, upTo = make([]int64, size), make([]int64, size)
	keys, within, counts := make([]uint64, size), make([]int64, size), make([]float64, size)
	for cut := range upTo {
		upTo[cut] = own.Rows
	}
	for bit := uint64(math.MaxInt64) + 1; bit > 0 && k.r.OK(); bit >>= 1 {
		for cut, first := range below {
			within[cut] = first + int64(sort.Search(int(upTo[cut]-first), func(i int) bool {
				var at [1]float64
				k.r.ReadCells(own, first+int64(i), at[:])
				return key(at[0]) >= keys[cut]|bit
			}))
			counts[cut] = float64(within[cut])
		}
		k.sumWords(counts)
		for cut, count := range counts {
			if int64(count) < cuts[cut+1] {
				keys[cut], below[cut] = keys[cut]|bit, within[cut]
			} else {
				upTo[cut] = within[cut]
			}
		}
	}
	return below, upTo
}

func (k *link) sumWords(words []float64) {
	k.talk(netReduce, len(words), func() error { return k.allReduce(kernel.Sum, words) })
}
