package spmat

import (
	_ "embed"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/scans"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed pack.cu
var packSource string

// These kernels turn sorted lists of entries into tiles.

const (
	// MergeWays is the most lists in a [MergeLists].
	MergeWays = 4
	// repeatStride is the most entries that a thread sums in the first step of [SumRepeats].
	repeatStride = 512
)

var (
	mergeListsCode   = kernel.Load("merge_lists", sparseSource, packSource)
	sumRepeatsCode   = kernel.Load("sum_repeats", sparseSource, packSource)
	flagEntriesCode  = kernel.Load("flag_entries", sparseSource, packSource)
	reportCensusCode = kernel.Load("report_census", sparseSource, packSource)
	compactCode      = kernel.Load("compact", sparseSource, packSource)
	packTileCode     = kernel.Load("pack_tile", sparseSource, packSource)
)

// MergeLists merges lists of rising keys, up to and with the least of their last keys. Equal
// keys keep the order of the lists. Taken receives an int64 for each list: how many entries it gave.
type MergeLists struct {
	Lists [MergeWays]Entries // some may be empty
	Dst   Entries
	Taken memory.Buffer
}

// Name implements [kernel.Kernel].
func (*MergeLists) Name() string { return "merge" }

// OnHost implements [kernel.Kernel].
func (k *MergeLists) OnHost(h kernel.Host) error {
	var keys [MergeWays][]Key
	var values [MergeWays][]float64
	bound, longest := Key(math.MaxUint64), 0
	for s, list := range k.Lists {
		if keys[s], values[s] = list.on(h); list.Len() > 0 {
			bound = min(bound, keys[s][list.Len()-1])
		}
	}
	taken := memory.View[int64](h.Bytes(k.Taken))
	for s := range keys {
		n := sort.Search(len(keys[s]), func(i int) bool { return keys[s][i] > bound })
		if keys[s], taken[s] = keys[s][:n], int64(n); n > len(keys[longest]) {
			longest = s
		}
	}
	// The cores take ranges of keys, which start at places in the longest list.
	starts := func(at int64) (places [MergeWays]int) {
		for s := range keys {
			if at == taken[longest] {
				places[s] = len(keys[s])
			} else if at > 0 {
				places[s], _ = slices.BinarySearch(keys[s], keys[longest][at])
			}
		}
		return places
	}
	toKeys, toValues := k.Dst.on(h)
	kernel.Split(h, taken[longest], MergeWays, func(first, end int64) { mergeRange(toKeys, toValues, &keys, &values, starts(first), starts(end)) })
	return nil
}

// mergeRange merges the lists between two sets of places. It picks by arithmetic, since no branch on the keys can be predicted.
func mergeRange(toKeys []Key, toValues []float64, keys *[MergeWays][]Key, values *[MergeWays][]float64, next, end [MergeWays]int) {
	var heads [MergeWays]uint64
	advance := func(s uint64) {
		if heads[s] = math.MaxUint64; next[s] < end[s] {
			heads[s] = uint64(keys[s][next[s]])
		}
	}
	first, last := 0, 0
	for s := range uint64(MergeWays) {
		first, last = first+next[s], last+end[s]
		advance(s)
	}
	for i := first; i < last; i++ {
		_, left := bits.Sub64(heads[1], heads[0], 0)
		_, right := bits.Sub64(heads[3], heads[2], 0)
		_, side := bits.Sub64(heads[2+right&1], heads[left&1], 0)
		s := (left + side*(2+right-left)) % MergeWays
		toKeys[i], toValues[i] = Key(heads[s]), values[s][next[s]]
		next[s]++
		advance(s)
	}
}

// OnGPU implements [kernel.Kernel].
func (k *MergeLists) OnGPU(g kernel.GPU) error {
	var lists []kernel.Arg
	var longest int64
	for _, list := range k.Lists {
		lists, longest = append(lists, list.args()...), max(longest, list.Len())
	}
	return kernel.LaunchEach(g, mergeListsCode, longest, lists, k.Dst.args(), kernel.Pointers(k.Taken))
}

// SumRepeats gives the first of each run of equal keys the sum of their values, and the others 0.
type SumRepeats struct{ Entries Entries }

// Name implements [kernel.Kernel].
func (*SumRepeats) Name() string { return "sum repeats" }

// OnHost implements [kernel.Kernel].
func (k *SumRepeats) OnHost(h kernel.Host) error {
	keys, values := k.Entries.on(h)
	for first, i := 0, 1; i < len(keys); i++ {
		if keys[i] != keys[first] {
			first = i
			continue
		}
		values[first], values[i] = values[first]+values[i], 0
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *SumRepeats) OnGPU(g kernel.GPU) error {
	n := k.Entries.Len()
	if err := kernel.LaunchEach(g, sumRepeatsCode, n, k.Entries.args(), kernel.Ints(1)); err != nil || n <= repeatStride {
		return err
	}
	return kernel.LaunchEach(g, sumRepeatsCode, n, k.Entries.args(), kernel.Ints(repeatStride))
}

// Census numbers the entries that are not zero or, if RowStarts, those that start a row. The list is not empty.
type Census struct {
	Entries   Entries
	RowStarts bool
	// Places has [CensusSize] bytes. For each entry and for the end, it gets an int32: how many were counted before.
	Places memory.Buffer
	// Report receives three words: the count, the first key and the last.
	Report memory.Buffer
}

// CensusSize returns the bytes of the places of a [Census] of n entries, with its workspace.
func CensusSize(n int64) int64 { return placesSize(n) + scans.PrefixSumWorkspace(n+1) }

func placesSize(n int64) int64 {
	return kernel.CeilDiv((n+1)*indexSize, kernel.CellSize) * kernel.CellSize
}

// Name implements [kernel.Kernel].
func (*Census) Name() string { return "count" }

// OnHost implements [kernel.Kernel].
func (k *Census) OnHost(h kernel.Host) error {
	keys, values := k.Entries.on(h)
	places := memory.View[int32](h.Bytes(k.Places))
	var count int32
	for i, key := range keys {
		places[i] = count
		if k.RowStarts && (i == 0 || key.Row() != keys[i-1].Row()) || !k.RowStarts && values[i] != 0 {
			count++
		}
	}
	places[len(keys)] = count
	copy(memory.View[Key](h.Bytes(k.Report)), []Key{Key(count), keys[0], keys[len(keys)-1]})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Census) OnGPU(g kernel.GPU) error {
	n := k.Entries.Len()
	if err := kernel.LaunchEach(g, flagEntriesCode, n+1, k.Entries.args(), []kernel.Arg{kernel.Pointer(k.Places), kernel.Bool(k.RowStarts)}); err != nil {
		return err
	}
	sum := scans.PrefixSum{Data: k.Places, N: n + 1}
	if scans.PrefixSumWorkspace(sum.N) > 0 {
		sum.Workspace = k.Places.From(placesSize(n))
	}
	if err := sum.OnGPU(g); err != nil {
		return err
	}
	return kernel.LaunchEach(g, reportCensusCode, 1, k.Entries.args(), kernel.Pointers(k.Places, k.Report))
}

// Compact fills Dst with the entries that a [Census] counted, from number First on.
type Compact struct {
	Src, Dst Entries
	Places   memory.Buffer
	First    int64
}

// Name implements [kernel.Kernel].
func (*Compact) Name() string { return "compact" }

// OnHost implements [kernel.Kernel].
func (k *Compact) OnHost(h kernel.Host) error {
	keys, values := k.Src.on(h)
	toKeys, toValues := k.Dst.on(h)
	places := memory.View[int32](h.Bytes(k.Places))
	kernel.Split(h, k.Src.Len(), 1, func(first, end int64) {
		for i := first; i < end; i++ {
			if place := int64(places[i]) - k.First; places[i+1] != places[i] && place >= 0 && place < int64(len(toKeys)) {
				toKeys[place], toValues[place] = keys[i], values[i]
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Compact) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, compactCode, k.Src.Len(), k.Src.args(), kernel.Pointers(k.Places), kernel.Ints(k.First), k.Dst.args())
}

// PackTile makes a tile of entries with rising keys, whose row starts a [Census] has counted.
type PackTile struct {
	Src    Entries
	Places memory.Buffer
	Dst    SparseTile
}

// Name implements [kernel.Kernel].
func (*PackTile) Name() string { return "pack" }

// OnHost implements [kernel.Kernel].
func (k *PackTile) OnHost(h kernel.Host) error {
	keys, values := k.Src.on(h)
	places, tile := memory.View[int32](h.Bytes(k.Places)), k.Dst.on(h)
	kernel.Split(h, k.Src.Len(), 1, func(first, end int64) {
		for i := first; i < end; i++ {
			tile.put(int32(i), places[i+1]-1, places[i] != places[i+1], keys[i], values[i])
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *PackTile) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, packTileCode, k.Src.Len(), k.Src.args(), kernel.Pointers(k.Places), k.Dst.args())
}
