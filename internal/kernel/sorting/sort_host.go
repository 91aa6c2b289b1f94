package sorting

import (
	"iter"
	"math"
	"math/bits"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

func keyWords(h kernel.Host, b memory.Buffer) []uint64 { return memory.View[uint64](h.Bytes(b)) }

func (d Direction) keyOfWord(word uint64) uint64 {
	if d == Words {
		return word
	}
	return d.Key(math.Float64frombits(word))
}

// words is a [Column] on the host.
type words struct {
	tiles [][]uint64
	shift uint
}

func (c Column) on(h kernel.Host) words {
	w := words{shift: uint(c.Shift)}
	for _, tile := range c.Tiles {
		w.tiles = append(w.tiles, keyWords(h, tile))
	}
	return w
}

// runs yields the words first to end-1, a tile's at a time, with the place of the first of each.
func (w words) runs(first, end int) iter.Seq2[int, []uint64] {
	return func(yield func(int, []uint64) bool) {
		for first < end {
			n := min(end, (first>>w.shift+1)<<w.shift) - first
			if !yield(first, w.from(first)[:n]) {
				return
			}
			first += n
		}
	}
}

func (w words) from(i int) []uint64 { return w.tiles[i>>w.shift][i&(1<<w.shift-1):] }

// partsOf returns the number of parts in which the host's cores take n keys.
func partsOf(n int) int { return min(1+n>>16, 32) }

func varyingBits(h kernel.Host, keys words, n int, direction Direction) (all uint64) {
	found, lead := make([]uint64, partsOf(n)), direction.keyOfWord(keys.tiles[0][0])
	h.Parallel(len(found), func(i int) {
		var varying uint64
		for _, run := range keys.runs(n*i/len(found), n*(i+1)/len(found)) {
			for _, word := range run {
				varying |= direction.keyOfWord(word) ^ lead
			}
		}
		found[i] = varying
	})
	for _, varying := range found {
		all |= varying
	}
	return all
}

// OnHost implements [kernel.Kernel].
func (v *Varying) OnHost(h kernel.Host) error {
	keyWords(h, v.Report)[0] = varyingBits(h, v.Cells.on(h), int(v.N), v.Direction)
	return nil
}

// OnHost implements [kernel.Kernel]. It skips the bits in which all keys agree.
func (s *Sort) OnHost(h kernel.Host) error {
	if s.N == 0 {
		return nil
	}
	move := func(to, from Pairs) error {
		for _, c := range [][2]words{{to.Keys.on(h), from.Keys.on(h)}, {to.Values.on(h), from.Values.on(h)}} {
			for first, run := range c[1].runs(0, int(s.N)*min(len(c[1].tiles), 1)) {
				copy(c[0].from(first), run)
			}
		}
		return nil
	}
	if ends := s.Sorted; len(ends) > 1 && len(s.Src.Keys.Tiles)+len(s.Dst.Keys.Tiles)+len(s.Spare.Keys.Tiles) == 3 && len(s.Src.Values.Tiles) == len(s.Dst.Values.Tiles) {
		return s.eachPass(make([]digit, bits.Len(uint(len(ends)-1))), func(to, from Pairs, _ digit) error {
			ends = s.mergeNeighbours(h, to, from, ends)
			return nil
		}, move)
	}
	return s.eachPass(digitsOf(s.Bits&varyingBits(h, s.Src.Keys.on(h), int(s.N), s.Direction)), func(to, from Pairs, d digit) error {
		s.placeByDigit(h, to, from, d)
		return nil
	}, move)
}

// mergeNeighbours merges the sorted ranges of one tile two by two, and returns the ends of the results.
func (s *Sort) mergeNeighbours(h kernel.Host, to, from Pairs, ends []int64) []int64 {
	var values, toValues []uint64
	keys, toKeys, merged := keyWords(h, from.Keys.Tiles[0]), keyWords(h, to.Keys.Tiles[0]), make([]int64, (len(ends)+1)/2)
	if len(from.Values.Tiles) > 0 {
		values, toValues = keyWords(h, from.Values.Tiles[0]), keyWords(h, to.Values.Tiles[0])
	}
	h.Parallel(len(merged), func(pair int) {
		first, middle, end := int64(0), ends[2*pair], ends[min(2*pair+1, len(ends)-1)]
		if merged[pair] = end; pair > 0 {
			first = ends[2*pair-1]
		}
		s.mergeTwo(toKeys[:end], toValues, keys, values, first, middle)
	})
	return merged
}

// mergeTwo merges the keys from first to middle with those from there to the end of toKeys. It goes from both ends at once, since each step waits for the last.
func (s *Sort) mergeTwo(toKeys, toValues, keys, values []uint64, first, middle int64) {
	end, direction, mask := int64(len(toKeys)), s.Direction, s.Bits
	i, j, k, l := first, middle, middle-1, end-1 // the lowest and the highest that are left of each range
	for i <= k && j <= l {
		_, second := bits.Sub64(direction.keyOfWord(keys[j])&mask, direction.keyOfWord(keys[i])&mask, 0) // with no branch to mispredict
		_, last := bits.Sub64(direction.keyOfWord(keys[l])&mask, direction.keyOfWord(keys[k])&mask, 0)
		low, high := i+(j-i)&-int64(second), l+(k-l)&-int64(last)
		if toKeys[first], toKeys[end-1] = keys[low], keys[high]; values != nil {
			toValues[first], toValues[end-1] = values[low], values[high]
		}
		i, j, k, l, first, end = i+1-int64(second), j+int64(second), k-int64(last), l-1+int64(last), first+1, end-1
	}
	if i > k {
		i = j
	}
	if copy(toKeys[first:end], keys[i:]); values != nil {
		copy(toValues[first:end], values[i:])
	}
}

// placeByDigit does one pass of the sort.
func (s *Sort) placeByDigit(h kernel.Host, to, from Pairs, d digit) {
	n, keys, values, toKeys, toValues := int(s.N), from.Keys.on(h), from.Values.on(h), to.Keys.on(h), to.Values.on(h)
	next := make([][digits]int, partsOf(n))
	h.Parallel(len(next), func(i int) {
		counts, direction, shift, mask := &next[i], s.Direction, uint(d.shift)%64, uint8(d.mask)
		for _, run := range keys.runs(n*i/len(next), n*(i+1)/len(next)) {
			for _, word := range run {
				counts[uint8(direction.keyOfWord(word)>>shift)&mask]++
			}
		}
	})
	sum := 0
	for value := range d.mask + 1 {
		for i := range next {
			next[i][value], sum = sum, sum+next[i][value]
		}
	}
	h.Parallel(len(next), func(i int) {
		for first, run := range keys.runs(n*i/len(next), n*(i+1)/len(next)) {
			var own []uint64
			if values.tiles != nil {
				own = values.from(first)
			}
			placeRun(toKeys, toValues, run, own, first, &next[i], s.Direction, d)
		}
	})
}

// placeRun puts keys, from the given one of the column on, at the next places for their digits.
func placeRun(toKeys, toValues words, keys, values []uint64, first int, next *[digits]int, direction Direction, d digit) {
	shift, mask, tileShift := uint(d.shift)%64, uint8(d.mask), toKeys.shift%64
	for j, word := range keys {
		place := &next[uint8(direction.keyOfWord(word)>>shift)&mask]
		tile, at := *place>>tileShift, *place&(1<<tileShift-1)
		*place++
		switch toKeys.tiles[tile][at] = word; {
		case values != nil:
			toValues.tiles[tile][at] = values[j]
		case toValues.tiles != nil:
			toValues.tiles[tile][at] = math.Float64bits(float64(first + j + 1))
		}
	}
}
