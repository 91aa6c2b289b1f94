// Package spmat holds the kernels that build, rearrange and multiply sparse matrices.
package spmat

import (
	_ "embed"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

//go:embed sparse.cu
var sparseSource string

const (
	// sparseChunk is the number of entries that one block of threads multiplies.
	sparseChunk = 2048
	// MaxWindow is the most tiles in a [Window].
	MaxWindow = 64
	// MaxBatch is the most sparse tiles that a kernel takes at once.
	MaxBatch = 32
	// MaxSide is the most rows or columns of a sparse matrix.
	MaxSide = 1<<31 - 1
	// EntrySize is the bytes of a key and its value.
	EntrySize = 16

	indexSize = 4
	tileArgs  = 6
)

// Key is a row and a column. Keys rise in row-major order.
type Key uint64

// KeyOf returns the key of a cell.
func KeyOf(row, col int64) Key { return Key(row)<<32 | Key(col) }

// Row returns the key's row.
func (k Key) Row() int64 { return int64(k >> 32) }

// Col returns the key's column.
func (k Key) Col() int64 { return int64(uint32(k)) }

// Entries is a list of keys, and a value for each. Sparse matrices are built and rearranged in this form.
type Entries struct{ Keys, Values memory.Buffer }

// Len returns the number of entries.
func (e Entries) Len() int64 { return e.Keys.Size / kernel.CellSize }

// Slice returns n entries, from the given one on.
func (e Entries) Slice(first, n int64) Entries {
	return Entries{e.Keys.Slice(first*kernel.CellSize, n*kernel.CellSize), e.Values.Slice(first*kernel.CellSize, n*kernel.CellSize)}
}

func (e Entries) on(h kernel.Host) ([]Key, []float64) {
	return memory.View[Key](h.Bytes(e.Keys)), kernel.Cells(h, e.Values)
}

func (e Entries) args() []kernel.Arg {
	return []kernel.Arg{kernel.Pointer(e.Keys), kernel.Pointer(e.Values), kernel.Int(e.Len())}
}

// SparseShape is the size of a [SparseTile]: the rows that have entries, and the entries. Neither is zero.
type SparseShape struct {
	Rows, NNZ int64
	// Gapless says that those rows are all from Top on, so that the tile does not hold their numbers.
	Gapless bool
	Top     int64
	// Single says that the values are float32.
	Single bool
}

// ValueSize returns the bytes of a float32 if single is set, and else of a float64.
func ValueSize(single bool) int64 {
	if single {
		return kernel.CellSize / 2
	}
	return kernel.CellSize
}

// ValueBytes returns the bytes of the values, with which a tile starts. They fill whole words, so that the indices can be copied as such.
func (s SparseShape) ValueBytes() int64 {
	return kernel.CeilDiv(s.NNZ*ValueSize(s.Single), kernel.CellSize) * kernel.CellSize
}

// IndexBytes returns the bytes of the indices, which follow the values.
func (s SparseShape) IndexBytes() int64 { return s.indices() * indexSize }

// ShapeOf returns that of a tile with so many rows and entries, from one key to another.
func ShapeOf(rows, nnz int64, first, last Key) SparseShape {
	return SparseShape{Rows: rows, NNZ: nnz, Gapless: last.Row()-first.Row()+1 == rows, Top: first.Row()}
}

func (s SparseShape) chunks() int64 { return kernel.CeilDiv(s.NNZ, sparseChunk) }

// ids returns how many numbers of rows the tile holds.
func (s SparseShape) ids() int64 {
	if s.Gapless {
		return 0
	}
	return s.Rows
}

func (s SparseShape) indices() int64 { return s.NNZ + s.Rows + s.ids() + s.chunks() + 2 }

// Size returns the bytes of the tile, a multiple of [kernel.CellSize].
func (s SparseShape) Size() int64 {
	return kernel.CeilDiv(s.ValueBytes()+s.IndexBytes(), kernel.CellSize) * kernel.CellSize
}

// IndexOffsets returns the bytes before the columns, before the other indices, and before what is unused.
func (s SparseShape) IndexOffsets() []int64 {
	columns := s.ValueBytes()
	return []int64{columns, columns + s.NNZ*indexSize, columns + s.IndexBytes()}
}

// SparseParts is a tile in host memory, in the order of its layout.
type SparseParts struct {
	// One of Values and Singles is set.
	Values  []float64
	Singles []float32
	Columns []int32
	// Starts has the first entry of each listed row, then the number of entries. IDs has the rows' numbers, unless they have no gaps.
	Starts, IDs []int32
	// guide has the listed row at which each chunk of entries starts, then the last one.
	guide []int32
	top   int64
}

// Parts cuts the memory of a tile into its parts.
func (s SparseShape) Parts(tile []byte) SparseParts {
	indices := memory.View[int32](tile[s.ValueBytes():])
	take := func(n int64) (part []int32) {
		part, indices = indices[:n], indices[n:]
		return part
	}
	p := SparseParts{Columns: take(s.NNZ), Starts: take(s.Rows + 1), IDs: take(s.ids()), guide: take(s.chunks() + 1), top: s.Top}
	p.setValues(tile, s.Single)
	return p
}

func (p *SparseParts) setValues(values []byte, single bool) {
	if p.Values, p.Singles = nil, nil; single {
		p.Singles = memory.View[float32](values)[:len(p.Columns)]
	} else {
		p.Values = memory.View[float64](values[:len(p.Columns)*kernel.CellSize])
	}
}

// Value returns that of an entry.
func (p *SparseParts) Value(entry int64) float64 {
	if p.Singles != nil {
		return float64(p.Singles[entry])
	}
	return p.Values[entry]
}

func (p *SparseParts) set(entry int64, value float64) {
	if p.Singles != nil {
		p.Singles[entry] = float32(value)
	} else {
		p.Values[entry] = value
	}
}

// valuesOf returns the values, which must be of the given type.
func valuesOf[T vector.Float](p *SparseParts) []T {
	if vector.Single[T]() {
		return vector.As[T](p.Singles)
	}
	return vector.As[T](p.Values)
}

// Fill makes a tile of float64 of the entries and the listed rows of from, whose Starts need not end in the number of entries.
func (p SparseParts) Fill(from *SparseParts) {
	copy(p.Values, from.Values)
	copy(p.Columns, from.Columns)
	copy(p.Starts, from.Starts)
	copy(p.IDs, from.IDs)
	p.Starts[len(p.Starts)-1] = int32(len(p.Values))
	for chunk := range p.guide {
		p.guide[chunk] = int32(p.placeOf(min(int64(chunk)*sparseChunk, int64(len(p.Values))-1)))
	}
}

// RowAt returns the number of a listed row.
func (p *SparseParts) RowAt(place int) int64 {
	if len(p.IDs) == 0 {
		return p.top + int64(place)
	}
	return int64(p.IDs[place])
}

// RowsAbove returns how many of the listed rows lie above a row.
func (p *SparseParts) RowsAbove(row int64) int {
	last := len(p.Starts) - 2
	low, high := int(max(int64(last)-(p.RowAt(last)-row), 0)), int(min(row-p.RowAt(0), int64(last+1)))
	if low >= high { // no gap is left to search
		return min(low, last+1)
	}
	place, _ := slices.BinarySearch(p.IDs[low:high], int32(row))
	return low + place
}

// placeOf returns the place, among the listed rows, of the one that holds an entry.
func (p *SparseParts) placeOf(entry int64) int {
	place, _ := slices.BinarySearch(p.Starts, int32(entry)+1)
	return place - 1
}

// span returns the range of a row's entries.
func (p *SparseParts) span(row int64) (from, to int32) {
	if place := p.RowsAbove(row); place < len(p.Starts)-1 && p.RowAt(place) == row {
		return p.Starts[place], p.Starts[place+1]
	}
	return 0, 0
}

// put writes an entry of a new tile, which lies in its listed row number place.
func (p *SparseParts) put(entry, place int32, startsRow bool, key Key, value float64) {
	p.set(int64(entry), value)
	if p.Columns[entry] = int32(key.Col()); startsRow {
		if p.Starts[place] = entry; len(p.IDs) > 0 {
			p.IDs[place] = int32(key.Row())
		}
	}
	if entry%sparseChunk == 0 {
		p.guide[entry/sparseChunk] = place
	}
	if int(entry) == len(p.Columns)-1 {
		p.Starts[place+1], p.guide[len(p.guide)-1] = entry+1, place
	}
}

// eachRun calls visit, on all cores, with the entries first to end-1 of each row. A long row comes in several runs.
// An entry is about as much work as size cells.
func (p *SparseParts) eachRun(h kernel.Host, size int64, visit func(row, first, end int64)) {
	kernel.Split(h, int64(len(p.Columns)), size, func(first, end int64) {
		for place := p.placeOf(first); first < end; place++ {
			stop := min(int64(p.Starts[place+1]), end)
			visit(p.RowAt(place), first, stop)
			first = stop
		}
	})
}

// eachEntry calls visit, on all cores, with each entry and its row.
func (p *SparseParts) eachEntry(h kernel.Host, visit func(entry, row int64)) {
	p.someEntries(h, 0, int64(len(p.Columns)), visit)
}

// someEntries is eachEntry for n entries, from the given one on.
func (p *SparseParts) someEntries(h kernel.Host, from, n int64, visit func(entry, row int64)) {
	kernel.Split(h, n, 1, func(first, end int64) {
		for entry, place := from+first, p.placeOf(from+first); entry < from+end; entry++ {
			if entry == int64(p.Starts[place+1]) {
				place++
			}
			visit(entry, p.RowAt(place))
		}
	})
}

// SparseTile is a run of a matrix's entries in row-major order, as CSR that lists only the
// rows that have entries. So its size follows the entries alone. A row may go on in the next tile.
type SparseTile struct {
	Buffer memory.Buffer
	SparseShape
	// Values, if set, stands in for the tile's own. It may hold zeros, which make no term of a product.
	Values memory.Buffer
	// SingleValues says that those are float32.
	SingleValues bool
}

// single reports that the values in use are float32.
func (t SparseTile) single() bool {
	if t.Values.Size > 0 {
		return t.SingleValues
	}
	return t.Single
}

func (t SparseTile) on(h kernel.Host) SparseParts {
	parts := t.Parts(h.Bytes(t.Buffer))
	if t.Values.Size > 0 {
		parts.setValues(h.Bytes(t.Values), t.SingleValues)
	}
	return parts
}

func (t SparseTile) args() []kernel.Arg {
	if t.NNZ == 0 {
		return make([]kernel.Arg, tileArgs)
	}
	values, top := t.Buffer, int64(-1)
	if t.Gapless {
		top = t.Top
	}
	if t.Values.Size > 0 {
		values = t.Values
	}
	return []kernel.Arg{kernel.Pointer(values), kernel.Pointer(t.Buffer.From(t.ValueBytes())), kernel.Int(t.Rows), kernel.Int(t.NNZ), kernel.Int(top), kernel.Bool(t.single())}
}

// batchArgs passes up to [MaxBatch] tiles.
func batchArgs(tiles []SparseTile) []kernel.Arg {
	args := make([]kernel.Arg, 0, tileArgs*MaxBatch)
	for _, t := range tiles {
		args = append(args, t.args()...)
	}
	return args[:cap(args)]
}
