// Package spmat holds the kernels that build, rearrange and multiply sparse matrices.
package spmat

import (
	_ "embed"
	"math/bits"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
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
	tileArgs  = 5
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
}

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
	return (s.NNZ + kernel.CeilDiv(s.indices()*indexSize, kernel.CellSize)) * kernel.CellSize
}

// IndexOffsets returns the bytes before the columns, before the other indices, and before what is unused.
func (s SparseShape) IndexOffsets() []int64 {
	columns := s.NNZ * kernel.CellSize
	return []int64{columns, columns + s.NNZ*indexSize, columns + s.indices()*indexSize}
}

// SparseParts is a tile in host memory, in the order of its layout.
type SparseParts struct {
	Values  []float64
	Columns []int32
	// Starts has the first entry of each listed row, then the number of entries. IDs has the rows' numbers, unless they have no gaps.
	Starts, IDs []int32
	// guide has the listed row at which each chunk of entries starts, then the last one.
	guide []int32
	top   int64
}

// Parts cuts the memory of a tile into its parts.
func (s SparseShape) Parts(tile []float64) SparseParts {
	indices := memory.View[int32](memory.Bytes(tile[s.NNZ:]))
	take := func(n int64) (part []int32) {
		part, indices = indices[:n], indices[n:]
		return part
	}
	return SparseParts{tile[:s.NNZ], take(s.NNZ), take(s.Rows + 1), take(s.ids()), take(s.chunks() + 1), s.Top}
}

// Fill makes a tile of the entries and the listed rows of from, whose Starts need not end in the number of entries.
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

// row returns the columns and values of a row, which may have none.
func (p *SparseParts) row(row int64) ([]int32, []float64) {
	from, to := p.span(row)
	return p.Columns[from:to], p.Values[from:to]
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
	if p.Values[entry], p.Columns[entry] = value, int32(key.Col()); startsRow {
		if p.Starts[place] = entry; len(p.IDs) > 0 {
			p.IDs[place] = int32(key.Row())
		}
	}
	if entry%sparseChunk == 0 {
		p.guide[entry/sparseChunk] = place
	}
	if int(entry) == len(p.Values)-1 {
		p.Starts[place+1], p.guide[len(p.guide)-1] = entry+1, place
	}
}

// eachRun calls visit, on all cores, with the entries first to end-1 of each row. A long row comes in several runs.
// An entry is about as much work as size cells.
func (p *SparseParts) eachRun(h kernel.Host, size int64, visit func(row, first, end int64)) {
	kernel.Split(h, int64(len(p.Values)), size, func(first, end int64) {
		for place := p.placeOf(first); first < end; place++ {
			stop := min(int64(p.Starts[place+1]), end)
			visit(p.RowAt(place), first, stop)
			first = stop
		}
	})
}

// eachEntry calls visit, on all cores, with each entry and its row.
func (p *SparseParts) eachEntry(h kernel.Host, visit func(entry, row int64)) {
	p.someEntries(h, 0, int64(len(p.Values)), visit)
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
}

func (t SparseTile) on(h kernel.Host) SparseParts {
	parts := t.Parts(kernel.Cells(h, t.Buffer))
	if t.Values.Size > 0 {
		parts.Values = kernel.Cells(h, t.Values)[:t.NNZ]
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
	return []kernel.Arg{kernel.Pointer(values), kernel.Pointer(t.Buffer.From(t.NNZ * kernel.CellSize)), kernel.Int(t.Rows), kernel.Int(t.NNZ), kernel.Int(top)}
}

// batchArgs passes up to [MaxBatch] tiles.
func batchArgs(tiles []SparseTile) []kernel.Arg {
	args := make([]kernel.Arg, 0, tileArgs*MaxBatch)
	for _, t := range tiles {
		args = append(args, t.args()...)
	}
	return args[:cap(args)]
}

// Window is consecutive tiles of a dense matrix, from tile First on. A tile has TileRows whole
// rows, or TileCols cells of one row. TileRows is a power of two, as is TileCols if less than Cols.
type Window struct {
	Tiles                    []memory.Buffer
	First                    int64
	Cols, TileRows, TileCols int64
}

// Block returns the window of a matrix that is one tile.
func Block(cells memory.Buffer, cols int64) Window {
	return Window{Tiles: []memory.Buffer{cells}, Cols: cols, TileRows: MaxSide + 1, TileCols: cols}
}

// hostWindow is a [Window] in host memory.
type hostWindow struct {
	tiles               [][]float64
	first, across, cols int64
	rowBits, colBits    uint8
}

func (w Window) geometry() hostWindow {
	g := hostWindow{first: w.First, across: 1, cols: w.Cols, rowBits: uint8(bits.Len64(uint64(max(w.TileRows, 1))) - 1), colBits: 32}
	if w.TileCols < w.Cols {
		g.across, g.colBits = kernel.CeilDiv(w.Cols, w.TileCols), uint8(bits.Len64(uint64(w.TileCols))-1)
	}
	return g
}

func (w Window) on(h kernel.Host) *hostWindow {
	g := w.geometry()
	for _, tile := range w.Tiles {
		g.tiles = append(g.tiles, kernel.Cells(h, tile))
	}
	return &g
}

// from returns the cells of a tile from the given one on, or nil outside the window.
func (w *hostWindow) from(row, col int64) []float64 {
	tile := row>>w.rowBits*w.across + col>>w.colBits - w.first
	if tile < 0 || tile >= int64(len(w.tiles)) {
		return nil
	}
	return w.tiles[tile][row&(1<<w.rowBits-1)*w.cols+col&(1<<w.colBits-1):]
}

func (w Window) args() []kernel.Arg {
	g := w.geometry()
	args := append(make([]kernel.Arg, 0, 6+MaxWindow), kernel.Int(g.first), kernel.Int(int64(len(w.Tiles))),
		kernel.Int(int64(g.rowBits)), kernel.Int(int64(g.colBits)), kernel.Int(g.across), kernel.Int(g.cols))
	for _, tile := range w.Tiles {
		args = append(args, kernel.Pointer(tile))
	}
	return args[:cap(args)]
}
