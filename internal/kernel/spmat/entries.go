package spmat

import (
	_ "embed"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

//go:embed entries.cu
var entriesSource string

// These kernels make lists of entries. An entry that is not wanted gets the value 0 and the key 0.

var (
	locateRowsCode = kernel.Load("locate_rows", sparseSource, entriesSource)
	unpackCode     = kernel.Load("unpack", sparseSource, entriesSource)
	enumerateCode  = kernel.Load("enumerate", sparseSource, entriesSource)
	relocateCode   = kernel.Load("relocate", sparseSource, entriesSource)
	pairUpCode     = kernel.Load("pair_up", sparseSource, entriesSource)
	joinCountCode  = kernel.Load("join_count", sparseSource, entriesSource)
	joinFillCode   = kernel.Load("join_fill", sparseSource, entriesSource)
)

// LocateRows reports two int64: how many entries of a tile lie above row Top, and how many above row Bottom.
type LocateRows struct {
	Src         SparseTile
	Top, Bottom int64
	Report      memory.Buffer
}

// Name implements [kernel.Kernel].
func (*LocateRows) Name() string { return "locate rows" }

// OnHost implements [kernel.Kernel].
func (k *LocateRows) OnHost(h kernel.Host) error {
	tile, report := k.Src.on(h), memory.View[int64](h.Bytes(k.Report))
	for i, row := range []int64{k.Top, k.Bottom} {
		report[i] = int64(tile.Starts[tile.RowsAbove(row)])
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *LocateRows) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, locateRowsCode, 2, k.Src.args(), kernel.Ints(k.Top, k.Bottom), kernel.Pointers(k.Report))
}

// Unpack lists entries of a sparse tile, from number First on.
type Unpack struct {
	Src   SparseTile
	First int64
	Dst   Entries
}

// Name implements [kernel.Kernel].
func (*Unpack) Name() string { return "unpack" }

// OnHost implements [kernel.Kernel].
func (k *Unpack) OnHost(h kernel.Host) error {
	tile := k.Src.on(h)
	keys, values := k.Dst.on(h)
	if k.Src.single() {
		vector.Convert(values, tile.Singles[k.First:])
	} else {
		copy(values, tile.Values[k.First:])
	}
	tile.someEntries(h, k.First, k.Dst.Len(), func(i, row int64) { keys[i-k.First] = KeyOf(row, int64(tile.Columns[i])) })
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Unpack) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, unpackCode, k.Dst.Len(), k.Src.args(), kernel.Ints(k.First), k.Dst.args())
}

// Enumerate lists all cells of a dense tile that is Cols wide and starts at Row and Col.
type Enumerate struct {
	Src            memory.Buffer
	Row, Col, Cols int64
	Dst            Entries
}

// Name implements [kernel.Kernel].
func (*Enumerate) Name() string { return "enumerate" }

// OnHost implements [kernel.Kernel].
func (k *Enumerate) OnHost(h kernel.Host) error {
	keys, values := k.Dst.on(h)
	copy(values, kernel.Cells(h, k.Src))
	kernel.ForEach(h, k.Dst.Len(), func(i int64) { keys[i] = KeyOf(k.Row+i/k.Cols, k.Col+i%k.Cols) })
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Enumerate) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, enumerateCode, k.Dst.Len(), kernel.Pointers(k.Src), kernel.Ints(k.Row, k.Col, k.Cols), k.Dst.args())
}

// Relocation chooses the entries in a range, or Outside it, and gives them new places: if ToCols is set, those
// that they have when rows of FromCols are laid into rows of ToCols; then transposed, if Flip; then moved.
type Relocation struct {
	Row, Col, Rows, Cols int64
	FromCols, ToCols     int64
	Down, Right          int64
	Outside, Flip        bool
}

// Relocate applies a [Relocation] in place.
type Relocate struct {
	Entries Entries
	Relocation
}

// Name implements [kernel.Kernel].
func (*Relocate) Name() string { return "relocate" }

// OnHost implements [kernel.Kernel].
func (k *Relocate) OnHost(h kernel.Host) error {
	keys, values := k.Entries.on(h)
	kernel.ForEach(h, k.Entries.Len(), func(i int64) {
		row, col := keys[i].Row(), keys[i].Col()
		if inside := row >= k.Row && row < k.Row+k.Rows && col >= k.Col && col < k.Col+k.Cols; inside == k.Outside {
			keys[i], values[i] = 0, 0
			return
		}
		if cell := row*k.FromCols + col; k.ToCols != 0 {
			row, col = cell/k.ToCols, cell%k.ToCols
		}
		if k.Flip {
			row, col = col, row
		}
		keys[i] = KeyOf(row+k.Down, col+k.Right)
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Relocate) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, relocateCode, k.Entries.Len(), k.Entries.args(),
		kernel.Ints(k.Row, k.Col, k.Rows, k.Cols, k.Down, k.Right, k.FromCols, k.ToCols), []kernel.Arg{kernel.Bool(k.Outside), kernel.Bool(k.Flip)})
}

// Series is the cells of a buffer or, with none, one number over and over.
type Series struct {
	Cells  memory.Buffer
	Scalar float64
}

func (s Series) on(h kernel.Host) func(i int64) float64 {
	if all := kernel.Cells(h, s.Cells); len(all) > 0 {
		return func(i int64) float64 { return all[i] }
	}
	return func(int64) float64 { return s.Scalar }
}

func (s Series) args() []kernel.Arg {
	return []kernel.Arg{kernel.Pointer(s.Cells), kernel.Double(s.Scalar)}
}

// PairUp makes entries of rows and columns that count from 1, and their weights. It
// truncates the indices, and wants only those that lie in a matrix of Rows x Cols.
type PairUp struct {
	A, B, Weights Series
	Rows, Cols    int64
	Dst           Entries
}

// Name implements [kernel.Kernel].
func (*PairUp) Name() string { return "pair up" }

// OnHost implements [kernel.Kernel].
func (k *PairUp) OnHost(h kernel.Host) error {
	keys, values := k.Dst.on(h)
	a, b, weight := k.A.on(h), k.B.on(h), k.Weights.on(h)
	kernel.ForEach(h, k.Dst.Len(), func(i int64) {
		keys[i], values[i] = 0, 0
		if row, col := math.Trunc(a(i)), math.Trunc(b(i)); row >= 1 && row <= float64(k.Rows) && col >= 1 && col <= float64(k.Cols) {
			keys[i], values[i] = KeyOf(int64(row)-1, int64(col)-1), weight(i)
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *PairUp) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, pairUpCode, k.Dst.Len(), k.A.args(), k.B.args(), k.Weights.args(), kernel.Ints(k.Rows, k.Cols), k.Dst.args())
}

// Join pairs each entry of A with those of the same row of B. Their products are the terms of t(A) B.
type Join struct {
	A, B SparseTile
	// Index has [JoinIndexSize] bytes. It starts with an int64 for each entry of A, and one more.
	Index memory.Buffer
}

// JoinIndexSize returns the bytes of the index of a [Join] whose A has n entries.
func JoinIndexSize(n int64) int64 { return (n+1)*kernel.CellSize + n*indexSize }

// parts returns the counts or offsets, and for each entry of A the first of its partners.
func (j *Join) parts() (offsets, sources memory.Buffer) {
	size := (j.A.NNZ + 1) * kernel.CellSize
	return j.Index.Slice(0, size), j.Index.Slice(size, j.A.NNZ*indexSize)
}

func (j *Join) on(h kernel.Host) (a, b SparseParts, offsets []int64, sources []int32) {
	first, second := j.parts()
	return j.A.on(h), j.B.on(h), memory.View[int64](h.Bytes(first)), memory.View[int32](h.Bytes(second))
}

func (j *Join) args() []kernel.Arg {
	return slices.Concat(j.A.args(), j.B.args(), kernel.Pointers(j.parts()))
}

// JoinCount writes the number of terms of each entry of A to the index, and then a 0.
type JoinCount struct{ Join }

// Name implements [kernel.Kernel].
func (*JoinCount) Name() string { return "count terms" }

// OnHost implements [kernel.Kernel].
func (k *JoinCount) OnHost(h kernel.Host) error {
	a, b, counts, sources := k.on(h)
	counts[k.A.NNZ] = 0
	a.eachEntry(h, func(i, row int64) {
		from, to := b.span(row)
		counts[i], sources[i] = int64(to-from), from
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *JoinCount) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, joinCountCode, k.A.NNZ+1, k.args())
}

// JoinFill lists terms, from number First on, once a [scans.PrefixSum] has run over the counts.
type JoinFill struct {
	Join
	First int64
	Dst   Entries
}

// Name implements [kernel.Kernel].
func (*JoinFill) Name() string { return "list terms" }

// OnHost implements [kernel.Kernel].
func (k *JoinFill) OnHost(h kernel.Host) error {
	a, b, offsets, sources := k.on(h)
	keys, values := k.Dst.on(h)
	kernel.Split(h, k.Dst.Len(), 1, func(first, end int64) {
		entry, _ := slices.BinarySearch(offsets, k.First+first+1)
		entry--
		for i := first; i < end; i++ {
			for offsets[entry+1] <= k.First+i {
				entry++
			}
			partner := int64(sources[entry]) + k.First + i - offsets[entry]
			keys[i], values[i] = KeyOf(int64(a.Columns[entry]), int64(b.Columns[partner])), a.Value(int64(entry))*b.Value(partner)
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *JoinFill) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, joinFillCode, k.Dst.Len(), k.args(), kernel.Ints(k.First), k.Dst.args())
}
