// Package runsort sorts more keyed values than memory holds, in one pass over where they are kept:
// the caller sorts them a run at a time, puts the runs away, and merges them all at once.
package runsort

import (
	"io"
	"math"
	"math/bits"
	"slices"
)

// Item is a value with a key from 0 to 2^63 - 2.
type Item struct {
	Key   int64
	Value float64
}

// digit is how many bits of the keys one pass of Sort takes.
const digit = 11

// Sort sorts stably. It returns the result, and the other of the two slices.
func Sort(items, scratch []Item) (sorted, spare []Item) {
	for left := unsortedBits(items); left != 0; {
		shift := bits.TrailingZeros64(left)
		left &^= (1<<digit - 1) << shift
		var next [1 << digit]int
		for _, item := range items {
			next[item.Key>>shift&(1<<digit-1)]++
		}
		for d, total := 0, 0; d < len(next); d++ {
			next[d], total = total, total+next[d]
		}
		scratch = slices.Grow(scratch[:0], len(items))[:len(items)]
		for _, item := range items {
			d := item.Key >> shift & (1<<digit - 1)
			scratch[next[d]] = item
			next[d]++
		}
		items, scratch = scratch, items
	}
	return items, scratch
}

// unsortedBits returns the bits of the keys to sort by. That spares the low half if it is in order already.
func unsortedBits(items []Item) uint64 {
	var differ, falls, lowFalls int64 // the last two turn negative
	for i := 1; i < len(items); i++ {
		a, b := items[i-1].Key, items[i].Key
		differ, falls, lowFalls = differ|(a^b), falls|(b-a), lowFalls|(b&math.MaxUint32-a&math.MaxUint32)
	}
	switch {
	case falls >= 0:
		return 0
	case lowFalls >= 0:
		return uint64(differ &^ math.MaxUint32)
	}
	return uint64(differ)
}

// Run gives sorted items a stretch at a time, and then an empty one. A stretch is valid until the next call.
type Run func() ([]Item, error)

// Held returns the run of items that are in memory.
func Held(items []Item) Run {
	return func() (all []Item, _ error) {
		all, items = items, nil
		return all, nil
	}
}

// ended is the key of a run that has no more.
const ended = math.MaxInt64

// head is the next key of a run.
type head struct{ key, run uint64 }

// Merger gives the items of runs in order, with no key twice. The values of
// one key add up, or the last wins, in the order of their runs.
type Merger struct {
	// Repeats counts the items so far whose key had come before.
	Repeats int64

	keepLast bool
	runs     []Run
	rest     [][]Item
	// losers is a tournament: place i has the loser of the winners below it, at 2i and 2i+1, and place 0 the winner.
	losers []head
}

// Merge starts to merge at least one run.
func Merge(runs []Run, keepLast bool) (*Merger, error) {
	n := len(runs)
	m := &Merger{keepLast: keepLast, runs: runs, rest: make([][]Item, n), losers: make([]head, n)}
	winners := make([]head, 2*n)
	for i := range runs {
		var err error
		if winners[n+i], err = m.refill(uint64(i)); err != nil {
			return nil, err
		}
	}
	for i := n - 1; i > 0; i-- {
		winners[i], m.losers[i] = play(winners[2*i], winners[2*i+1])
	}
	m.losers[0] = winners[1]
	return m, nil
}

// play orders two heads with no branch, since none could be predicted.
func play(a, b head) (winner, loser head) {
	_, borrow := bits.Sub64(b.run, a.run, 0)
	_, borrow = bits.Sub64(b.key, a.key, borrow)
	key, run := (a.key^b.key)&-borrow, (a.run^b.run)&-borrow
	return head{a.key ^ key, a.run ^ run}, head{b.key ^ key, b.run ^ run}
}

func (m *Merger) refill(run uint64) (_ head, err error) {
	if m.rest[run], err = m.runs[run](); len(m.rest[run]) == 0 {
		return head{ended, run}, err
	}
	return head{uint64(m.rest[run][0].Key), run}, err
}

// Read fills dst. It returns fewer items only with an error, which is [io.EOF] after the last.
func (m *Merger) Read(dst []Item) (n int, err error) {
	for top := m.losers[0]; top.key != ended && err == nil; m.losers[0] = top {
		rest := m.rest[top.run]
		switch item := rest[0]; {
		case n > 0 && dst[n-1].Key == item.Key:
			if m.Repeats++; !m.keepLast {
				item.Value += dst[n-1].Value
			}
			dst[n-1] = item
		case n == len(dst):
			return n, nil
		default:
			dst[n], n = item, n+1
		}
		if len(rest) > 1 {
			m.rest[top.run], top.key = rest[1:], uint64(rest[1].Key)
		} else {
			top, err = m.refill(top.run)
		}
		for i := (uint64(len(m.losers)) + top.run) / 2; i > 0; i /= 2 {
			top, m.losers[i] = play(top, m.losers[i])
		}
	}
	if err == nil {
		err = io.EOF
	}
	return n, err
}
