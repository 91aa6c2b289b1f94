package spmat

import (
	_ "embed"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed shares.cu
var sharesSource string

// These kernels cut a tile into shares of its columns, with no sort.

// SectorCells is the number of cells that a card's cache fetches together.
const SectorCells = 4

var (
	markSectorsCode = kernel.Load("mark_sectors", sparseSource, sharesSource)
	countSharesCode = kernel.Load("count_shares", sparseSource, sharesSource)
	fillSharesCode  = kernel.Load("fill_shares", sparseSource, sharesSource)
)

// MarkSectors sets an int64 of Marks to 1 for each run of [SectorCells] columns, from Left on, in which a tile has an entry.
type MarkSectors struct {
	Src   SparseTile
	Left  int64
	Marks memory.Buffer
}

// Name implements [kernel.Kernel].
func (*MarkSectors) Name() string { return "mark sectors" }

// OnHost implements [kernel.Kernel].
func (k *MarkSectors) OnHost(h kernel.Host) error {
	marks := memory.View[int64](h.Bytes(k.Marks))
	for _, col := range k.Src.on(h).Columns {
		marks[(int64(col)-k.Left)/SectorCells] = 1
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *MarkSectors) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, markSectorsCode, k.Src.NNZ, k.Src.args(), kernel.Ints(k.Left), kernel.Pointers(k.Marks))
}

// Shares cuts the columns of a tile, from Left on, into Count runs of Width. Count is at most [MaxBatch].
type Shares struct {
	Src                SparseTile
	Left, Width, Count int64
	// Index has a word for each listed row of each share, share by share, and one more. See [ShapeOfCount].
	Index memory.Buffer
}

// ShapeOfCount returns the rows and entries that a word of the index of [Shares] counts. Such words can be added and subtracted.
func ShapeOfCount(word uint64) SparseShape {
	return SparseShape{Rows: Key(word).Row(), NNZ: Key(word).Col()}
}

func (s *Shares) args() []kernel.Arg {
	return slices.Concat(s.Src.args(), kernel.Ints(s.Left, s.Width, s.Count), kernel.Pointers(s.Index))
}

// eachPiece calls visit, on all cores, with the entries from to to-1 that a listed row has in a share.
func (s *Shares) eachPiece(h kernel.Host, src *SparseParts, visit func(share, place int64, from, to int32)) {
	kernel.ForEach(h, s.Src.Rows, func(place int64) {
		from := src.Starts[place]
		for share := range s.Count {
			n, _ := slices.BinarySearch(src.Columns[from:src.Starts[place+1]], int32(min(s.Left+(share+1)*s.Width, MaxSide)))
			visit(share, place, from, from+int32(n))
			from += int32(n)
		}
	})
}

// CountShares writes the index, and then a 0.
type CountShares struct{ Shares }

// Name implements [kernel.Kernel].
func (*CountShares) Name() string { return "count shares" }

// OnHost implements [kernel.Kernel].
func (k *CountShares) OnHost(h kernel.Host) error {
	src, index := k.Src.on(h), memory.View[Key](h.Bytes(k.Index))
	index[k.Count*k.Src.Rows] = 0
	k.eachPiece(h, &src, func(share, place int64, from, to int32) {
		index[share*k.Src.Rows+place] = KeyOf(int64(min(to-from, 1)), int64(to-from))
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *CountShares) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, countSharesCode, k.Src.Rows, k.args())
}

// FillShares writes a tile for each share, once a [scans.PrefixSum] has run over the index. An empty share has the zero tile.
type FillShares struct {
	Shares
	Dst []SparseTile
}

// Name implements [kernel.Kernel].
func (*FillShares) Name() string { return "fill shares" }

// OnHost implements [kernel.Kernel].
func (k *FillShares) OnHost(h kernel.Host) error {
	src, index, dst := k.Src.on(h), memory.View[Key](h.Bytes(k.Index)), make([]SparseParts, k.Count)
	for share, t := range k.Dst {
		if t.NNZ > 0 {
			dst[share] = t.on(h)
		}
	}
	k.eachPiece(h, &src, func(share, place int64, from, to int32) {
		before := index[share*k.Src.Rows+place] - index[share*k.Src.Rows]
		for i := from; i < to; i++ {
			dst[share].put(int32(before.Col())+i-from, int32(before.Row()), i == from, KeyOf(src.RowAt(int(place)), int64(src.Columns[i])), src.Value(int64(i)))
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *FillShares) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, fillSharesCode, k.Src.NNZ, k.args(), batchArgs(k.Dst))
}
