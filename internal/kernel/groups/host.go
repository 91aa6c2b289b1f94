package groups

import (
	"math/bits"
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

const (
	// The host shares the pairs among up to mostParts copies of a table that stays in a core's cache.
	mostParts   = 16
	cachedCells = 1 << 15
	// leastShare is the pairs that are worth a core's while.
	leastShare = 1 << 16
	stripPairs = 512
)

// parts returns the number of copies of the table that the host folds into. With none, each core takes some of its rows.
func (t *Table) parts() int64 {
	cells := t.Rows * t.Cols
	if parts := min(mostParts, t.Pairs/max(leastShare, 8*cells), t.Room/(2*cells*kernel.CellSize)); cells <= cachedCells && parts > 1 {
		return parts
	}
	return 0
}

// strip is some pairs. A row of -1 marks one that names no cell.
type strip struct {
	rows, cols [stripPairs]int32
	weights    []float64
	room       [3][stripPairs]float64
}

// lister fills a strip with the n pairs of a segment from first on.
type lister func(s *strip, segment int, first, n int64)

// share is the rows top to bottom-1 of a table, or of a copy, whose panels have 2^shift rows.
type share struct {
	panels      [][]float64
	carries     []float64
	shift       int
	top, bottom int32
}

// fold takes the part's pairs first to end-1 into a share.
func (p *Part) fold(list lister, to share, first, end int64) {
	var s strip
	sums, mask, height := p.sums(), int32(1)<<to.shift-1, uint32(to.bottom-to.top)
	for first < end {
		n := min(stripPairs, end-first, p.Length-first%p.Length)
		list(&s, int(first/p.Length), first%p.Length, n)
		first += n
		for i, row := range s.rows[:n] {
			if uint32(row-to.top) >= height {
				continue
			}
			switch v := &to.panels[row>>to.shift][int64(row&mask)*p.Cols+int64(s.cols[i])]; {
			case p.Counts:
				*v++
			case sums:
				sum, lost := vector.TwoSum(*v, s.weights[i])
				*v = sum
				to.carries[int64(row)*p.Cols+int64(s.cols[i])] += lost
			case p.Reduction == kernel.Min:
				*v = cell.Lesser(*v, s.weights[i])
			default:
				*v = cell.Larger(*v, s.weights[i])
			}
		}
	}
}

func (p *Part) onHost(h kernel.Host, list lister) {
	cells, state := p.Rows*p.Cols, kernel.Cells(h, p.State)
	whole := share{shift: bits.TrailingZeros64(uint64(p.TileRows)), bottom: int32(p.Rows)}
	for i, tile := range p.Tiles {
		whole.panels = append(whole.panels, kernel.Cells(h, tile)[:min(p.TileRows, p.Rows-int64(i)*p.TileRows)*p.Cols])
	}
	size := cells
	if p.sums() {
		whole.carries, state, size = state[:cells], state[cells:], 2*cells
	}
	copies := make([]share, p.parts())
	for i := range copies {
		own := state[int64(i)*size:][:size]
		copies[i] = share{panels: [][]float64{own[:cells]}, carries: own[cells:], shift: 30, bottom: int32(p.Rows)}
	}
	if p.Done == 0 {
		for _, s := range append([]share{whole}, copies...) {
			h.Parallel(len(s.panels), func(i int) { vector.Fill(s.panels[i], p.Reduction.Identity()) })
			clear(s.carries)
		}
	}
	if n := int64(len(copies)); n > 0 {
		h.Parallel(len(copies), func(i int) { p.fold(list, copies[i], p.N*int64(i)/n, p.N*int64(i+1)/n) })
	} else {
		n = max(1, min(int64(p.Processor.Units), p.Rows, p.N/leastShare))
		h.Parallel(int(n), func(i int) {
			band := whole
			band.top, band.bottom = int32(p.Rows*int64(i)/n), int32(p.Rows*int64(i+1)/n)
			p.fold(list, band, 0, p.N)
		})
	}
	if p.last() && (len(copies) > 0 || p.sums()) {
		h.Parallel(len(whole.panels), func(i int) { p.settle(whole, i, copies) })
	}
}

// settle merges the copies and the carries into a panel of the table.
func (p *Part) settle(whole share, panel int, copies []share) {
	tally := func(value float64, carries []float64, at int) kernel.Tally {
		if len(carries) == 0 {
			return kernel.Tally{Value: value}
		}
		return kernel.Tally{Value: value, Carry: carries[at]}
	}
	values, first := whole.panels[panel], panel*int(p.TileRows*p.Cols)
	for i, value := range values {
		t := tally(value, whole.carries, first+i)
		for _, c := range copies {
			t = p.Reduction.Merge(t, tally(c.panels[0][first+i], c.carries, first+i))
		}
		values[i] = t.Settled().Value
	}
}

// numbers returns those of n pairs of a segment, from first on. It may use room for them.
func (s *Series) numbers(h kernel.Host, segment int, first, n, width int64, room []float64) []float64 {
	if len(s.Segments) == 0 {
		vector.Fill(room[:n], s.Scalar)
		return room[:n]
	}
	if s.Single {
		vector.Convert(room[:n], memory.View[float32](h.Bytes(s.Segments[segment]))[first:])
		return room[:n]
	}
	cells := kernel.Cells(h, s.Segments[segment])
	if s.Down == width {
		return cells[first:][:n]
	}
	row, col := first/width, first%width
	for i := range room[:n] {
		if room[i], col = cells[row*s.Down+col*s.Across], col+1; col == width {
			row, col = row+1, 0
		}
	}
	return room[:n]
}

// OnHost implements [kernel.Kernel].
func (k *Tabulate) OnHost(h kernel.Host) error {
	pastRows, pastCols := float64(k.Rows+1), float64(k.Cols+1)
	k.onHost(h, func(s *strip, segment int, first, n int64) {
		cols := k.B.numbers(h, segment, first, n, k.Width, s.room[1][:])
		for i, a := range k.A.numbers(h, segment, first, n, k.Width, s.room[0][:]) {
			if b := cols[i]; a >= 1 && a < pastRows && b >= 1 && b < pastCols {
				s.rows[i], s.cols[i] = int32(a)-1, int32(b)-1
			} else {
				s.rows[i] = -1
			}
		}
		if !k.Counts {
			s.weights = k.Weights.numbers(h, segment, first, n, k.Width, s.room[2][:])
		}
	})
	return nil
}

// OnHost implements [kernel.Kernel].
func (k *Digits) OnHost(h kernel.Host) error {
	mask, lowest := uint64(k.Cols-1), k.Prefixes[0]
	span := k.Prefixes[len(k.Prefixes)-1] + mask - lowest
	k.onHost(h, func(s *strip, segment int, first, n int64) {
		for i, x := range kernel.Cells(h, k.Cells[segment])[first:][:n] {
			key := sorting.Increasing.Key(x) >> k.Shift
			switch s.rows[i], s.cols[i] = -1, int32(key&mask); {
			case key-lowest <= mask:
				s.rows[i] = 0
			case key-lowest <= span:
				if row, found := slices.BinarySearch(k.Prefixes, key&^mask); found {
					s.rows[i] = int32(row)
				}
			}
		}
	})
	return nil
}
