package runsort_test

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/runsort"
)

func inStretches(items []runsort.Item, size int) runsort.Run {
	return func() (next []runsort.Item, _ error) {
		next = items[:min(size, len(items))]
		items = items[len(next):]
		return next, nil
	}
}

func TestSortedRunsMergeAsAMapWould(t *testing.T) {
	for seed := range uint64(200) {
		rng, keepLast := rand.New(rand.NewPCG(seed, 1)), seed%2 == 0
		values, count := map[int64]float64{}, 0
		var runs []runsort.Run
		for range 1 + rng.IntN(11) {
			items := make([]runsort.Item, rng.IntN(60))
			for i := range items {
				low := []int64{int64(i / 3), rng.Int64N(4), rng.Int64N(1 << 32)}[seed%3]
				item := runsort.Item{Key: rng.Int64N(5)<<(32+seed%28) | low, Value: rng.NormFloat64()}
				if items[i], count = item, count+1; !keepLast {
					item.Value += values[item.Key]
				}
				values[item.Key] = item.Value
			}
			sorted, _ := runsort.Sort(items, nil)
			runs = append(runs, inStretches(sorted, 1+rng.IntN(9)))
		}
		m, err := runsort.Merge(runs, keepLast)
		var got, want []runsort.Item
		for dst := make([]runsort.Item, 1+rng.IntN(7)); err == nil; {
			var n int
			n, err = m.Read(dst)
			got = append(got, dst[:n]...)
		}
		require.ErrorIs(t, err, io.EOF)
		for key, value := range values {
			want = append(want, runsort.Item{Key: key, Value: value})
		}
		slices.SortFunc(want, func(a, b runsort.Item) int { return cmp.Compare(a.Key, b.Key) })
		require.Equal(t, want, got, "seed %d", seed)
		require.EqualValues(t, count-len(want), m.Repeats)
	}
}

func TestAFailedRunEndsTheMerge(t *testing.T) {
	lost, first := errors.New("lost"), runsort.Held([]runsort.Item{{Key: 1}})
	m, err := runsort.Merge([]runsort.Run{func() ([]runsort.Item, error) {
		if items, _ := first(); items != nil {
			return items, nil
		}
		return nil, lost
	}}, false)
	require.NoError(t, err)
	_, err = m.Read(make([]runsort.Item, 5))
	require.ErrorIs(t, err, lost)
}
