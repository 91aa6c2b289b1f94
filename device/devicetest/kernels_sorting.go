package devicetest

import (
	"cmp"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel/sorting"
)

func init() { families["sorting"] = []func(rig){checkSortPairs, checkOrderings} }

// stableOrder returns the places 0 to n-1, sorted.
func stableOrder(n int64, compare func(i, j int64) int) []int64 {
	places := make([]int64, n)
	for i := range n {
		places[i] = i
	}
	slices.SortStableFunc(places, compare)
	return places
}

func checkSortPairs(r rig) {
	const low, high = 3, 12
	for _, n := range []int64{100, 4500} {
		var keys, places []int64
		for i, key := range integers(n, 0, 1<<20) {
			keys, places = append(keys, int64(key)), append(places, int64(i))
		}
		k := &sorting.SortPairs{Keys: put(r, keys), Values: put(r, places), N: n, LowBit: low, HighBit: high, Workspace: r.scratch(sorting.SortWorkspace(n))}
		r.launch(k)
		want := stableOrder(n, func(i, j int64) int { return cmp.Compare(keys[i]%(1<<high)>>low, keys[j]%(1<<high)>>low) })
		r.Equal(want, get[int64](r, k.Values))
		for i, key := range get[int64](r, k.Keys) {
			r.Equal(keys[want[i]], key)
		}
	}
}

// checkOrderings sorts cells in both directions, and row numbers by their blocks.
func checkOrderings(r rig) {
	const n, first, limit = 470, 1000, 30
	x := integers(n, -40, 40)
	x[7], x[333], x[20], x[400] = math.NaN(), math.NaN(), math.Inf(1), math.Inf(-1)
	rows := slices.Clone(x)
	for i, number := range rows {
		if !(number >= 1 && number <= limit) {
			rows[i] = limit + 1
		}
	}
	for _, c := range []struct {
		sorting.Ordering
		cells   []float64
		compare func(i, j int64) int // cmp puts NaN first, so the reverse puts it last
	}{
		{sorting.Ordering{}, x, func(i, j int64) int { return cmp.Compare(-x[j], -x[i]) }},
		{sorting.Ordering{Decreasing: true}, x, func(i, j int64) int { return cmp.Compare(x[j], x[i]) }},
		{sorting.Ordering{Limit: limit, Shift: 2}, rows, func(i, j int64) int { return cmp.Compare(int(rows[i]-1)/4, int(rows[j]-1)/4) }},
	} {
		words, places := r.junk(n), r.junk(n)
		own := sorting.Pairs{Keys: sorting.InOne(words), Values: sorting.InOne(places)}
		spare := sorting.Pairs{Keys: sorting.InOne(r.junk(n)), Values: sorting.InOne(r.junk(n))}
		r.launch(&sorting.ListWords{Ordering: c.Ordering, Words: words, Places: places, Cells: r.store(x), N: n, First: first})
		if r.launch(&sorting.Sort{Src: own, Dst: own, Spare: spare, N: n, Direction: c.Direction(), Bits: c.Bits()}); c.Limit > 0 {
			r.launch(&sorting.NumberRows{Words: words, N: n})
		}
		want := stableOrder(n, c.compare)
		r.holds(tabulate(n, 1, func(i, _ int64) float64 { return c.cells[want[i]] }), words, "sorted cells")
		r.holds(tabulate(n, 1, func(i, _ int64) float64 { return float64(first + want[i] + 1) }), places, "their places")
	}
}
