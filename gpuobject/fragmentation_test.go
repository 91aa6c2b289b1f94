package gpuobject_test

import (
	"cmp"
	"encoding/csv"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/sharedtest"
	"github.com/spillway-engine/spillway/stats"
)

func TestHolesAreJoinedByMovingOnTheDevice(t *testing.T) {
	unit := int64(16 * mib)
	if testing.Short() {
		unit = mib
	}
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 4 * unit})
	all := r.numbered(4, unit)
	require.NoError(t, r.scope.Free(all[0], all[2]))
	large := r.object("large", 2*unit)

	held := r.acquire(gpuobject.In(all[1]), gpuobject.In(all[3]))
	_, err := r.scope.Acquire(t.Context(), gpuobject.Out(large))
	var full *gpuobject.OutOfMemoryError
	require.ErrorAs(t, err, &full)
	require.Equal(t, []int64{2 * unit, 2 * unit, unit}, []int64{full.Need, full.Budget - full.Locked, full.LargestHole})
	require.ErrorContains(t, err, "MiB: M1, M3")
	require.NoError(t, held.Release())

	r.fill(large, 9)
	require.Zero(t, r.total(stats.Evict).Count)
	require.Equal(t, stats.Total{Count: 1, Bytes: unit}, r.total(stats.Convert))
	require.True(t, r.holds(all[1], 1) && r.holds(all[3], 3) && r.holds(large, 9))
}

func TestHolesTooSmallForAnyObjectAreJoinedBySliding(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 6 * mib})
	before, between, after := r.fill(r.object("before", mib/2), 1), r.fill(r.object("between", 2*mib), 2), r.fill(r.object("after", 3*mib/2), 3)
	last := r.fill(r.object("last", 2*mib), 4)
	require.NoError(t, r.scope.Free(before, after))
	large := r.fill(r.object("large", 2*mib), 9)
	require.Zero(t, r.total(stats.Evict).Count)
	require.Equal(t, stats.Total{Count: 1, Bytes: 2 * mib}, r.total(stats.Convert))
	require.True(t, r.holds(between, 2) && r.holds(last, 4) && r.holds(large, 9))
}

func TestThePoolGrowsAgainAfterARefusal(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 128 * mib})
	r.touch(r.object("first", 32*mib))
	r.dev.Arm(devicetest.Faults{Alloc: devicetest.Always})
	var all []*gpuobject.Object
	place := func(n int) {
		for range n {
			all = append(all, r.object("M", 4*mib))
			require.NoError(t, r.acquire(gpuobject.Out(all[len(all)-1])).Release())
		}
	}
	place(9)
	require.EqualValues(t, 32*mib, r.Usage().Reserved)
	r.dev.Arm(devicetest.Faults{})
	place(20)
	require.Greater(t, r.Usage().Reserved, int64(32*mib))
	require.NoError(t, r.scope.Free(all...))
}

// lifetime is a buffer that is live from lower up to upper.
type lifetime struct{ lower, upper, size int64 }

// replay makes and frees the buffers in order, and checks the content of each at its end.
func replay(t *testing.T, capacity int64, buffers []lifetime) {
	t.Helper()
	type event struct {
		at, makes int64
		id        int
	}
	var events []event
	for id, b := range buffers {
		events = append(events, event{b.lower, 1, id}, event{b.upper, 0, id})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.makes, b.makes)) })
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: capacity})
	live := make([]*gpuobject.Object, len(buffers))
	for _, e := range events {
		if e.makes == 1 {
			live[e.id] = r.fill(r.object("buffer", buffers[e.id].size), float64(e.id))
			continue
		}
		require.True(t, r.holds(live[e.id], float64(e.id)), "buffer %d", e.id)
		require.NoError(t, live[e.id].Free())
	}
	require.Zero(t, r.Usage().Used)
	t.Logf("moved %d bytes on the device, and evicted %d", r.total(stats.Convert).Bytes, r.total(stats.Evict).Bytes)
}

func TestMinimallocReplaysFinishAtTheirCapacity(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "data/minimalloc"), "*.csv"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			number := func(text string) int64 {
				n, err := strconv.ParseInt(text, 10, 64)
				require.NoError(t, err)
				return n
			}
			rows, err := csv.NewReader(strings.NewReader(string(readFile(t, file)))).ReadAll()
			require.NoError(t, err)
			capacity, scale := number(strings.Split(filepath.Base(file), ".")[1]), int64(1)
			if capacity < kib {
				scale = kib
			}
			var buffers []lifetime
			for _, row := range rows[1:] {
				buffers = append(buffers, lifetime{number(row[1]), number(row[2]), scale * number(row[3])})
			}
			replay(t, scale*capacity, buffers)
		})
	}
}

func TestRandomLifetimesFinishAtTheirPeak(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var buffers []lifetime
	var live [120]int64
	for range 200 {
		b := lifetime{lower: random.Int64N(100), size: (1 + random.Int64N(40)) * kib}
		b.upper = b.lower + 1 + random.Int64N(20)
		for at := b.lower; at < b.upper; at++ {
			live[at] += b.size
		}
		buffers = append(buffers, b)
	}
	replay(t, slices.Max(live[:]), buffers)
}
