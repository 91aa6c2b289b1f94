package spmat

import (
	_ "embed"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

//go:embed product.cu
var productSource string

// A block multiplies band columns of a matrix, with up to mostLanes threads to an entry.
const band, mostLanes = 32, 8

var (
	listTermsCode   = kernel.Load("list_terms", sparseSource, productSource)
	timesVectorCode = kernel.Load("times_vector", sparseSource, productSource)
	reduceRowsCode  = kernel.Load("reduce_rows", sparseSource, productSource)
	timesMatrixCode = kernel.Load("times_matrix", sparseSource, productSource)
	foldHeadsCode   = kernel.Load("fold_heads", sparseSource, productSource)
)

// SparseRows reduces the entries of each row of consecutive tiles, and folds the results into Y.
// Rows that Y does not have are skipped. The tiles of all windows hold whole rows.
//
// Dot multiplies by X, which has a row for every column that occurs. With no X, Dot counts the entries.
type SparseRows struct {
	Tiles     []SparseTile
	Reduction kernel.Reduction
	X, Y      Window
	// Fresh says that Y is still 0 in all rows of the tiles but the first, so that they need not be read.
	Fresh bool
	// Carries keeps, for a Sum, what rounding took from Y.
	Carries Window
	// Workspace has [SparseRowsWorkspace] bytes.
	Workspace memory.Buffer
}

// SparseRowsWorkspace returns the bytes that a card needs for so many tiles of at most nnz
// entries, and a result of the given width. It exceeds limit only where it cannot do with less.
func SparseRowsWorkspace(tiles int, nnz, width, limit int64) int64 {
	column := kernel.CeilDiv(nnz, sparseChunk) * kernel.CellSize
	if width == 1 {
		return int64(tiles) * 3 * column
	}
	return max(min(int64(tiles)*(1+width)*column, limit), (1+min(width, band))*column)
}

// Name implements [kernel.Kernel].
func (k *SparseRows) Name() string {
	if len(k.X.Tiles) > 0 {
		return "sparse product"
	}
	return "sparse rows"
}

// OnHost implements [kernel.Kernel]. Each core takes the rows that start in its share of the entries.
func (k *SparseRows) OnHost(h kernel.Host) error {
	x, y, carries := k.X.on(h), k.Y.on(h), k.Carries.on(h)
	for _, t := range k.Tiles {
		tile := t.on(h)
		kernel.Split(h, t.NNZ, y.cols, func(first, end int64) {
			place, _ := slices.BinarySearch(tile.Starts, int32(first))
			for ; int64(tile.Starts[place]) < end; place++ {
				row, from, to := tile.RowAt(place), tile.Starts[place], tile.Starts[place+1]
				switch dst, values := y.from(row, 0), tile.Values[from:to]; {
				case dst == nil:
				case len(x.tiles) > 0 && t.Values.Size > 0:
					addNonZeros(dst[:y.cols], tile.Columns[from:to], values, x)
				case len(x.tiles) > 0:
					addProduct(dst[:y.cols], tile.Columns[from:to], values, x)
				case k.Reduction == kernel.Dot:
					dst[0] += float64(len(values))
				default:
					k.Reduction.Settle(kernel.Target{Values: dst, Carries: carries.from(row, 0), Accumulate: true}, 0, k.Reduction.TakeAll(kernel.Tally{Value: k.Reduction.Identity()}, values, nil))
				}
			}
		})
	}
	return nil
}

// addNonZeros is addProduct for values of which some may be 0.
func addNonZeros(dst []float64, columns []int32, values []float64, x *hostWindow) {
	for n := slices.Index(values, 0); n >= 0; n = slices.Index(values, 0) {
		addProduct(dst, columns[:n], values[:n], x)
		columns, values = columns[n+1:], values[n+1:]
	}
	addProduct(dst, columns, values, x)
}

// addProduct adds a sparse row times x to dst.
func addProduct(dst []float64, columns []int32, values []float64, x *hostWindow) {
	if tiles := x.tiles; len(dst) == 1 && len(tiles) > 1 {
		var sum float64
		shift, first := x.rowBits&31, int32(x.first)
		for i, col := range columns {
			sum += values[i] * tiles[col>>shift-first][col&(1<<shift-1)]
		}
		dst[0] += sum
		return
	}
	for len(columns) > 0 {
		tile, n := int64(columns[0])>>x.rowBits, len(columns)
		if end := (tile + 1) << x.rowBits; int64(columns[n-1]) >= end {
			n, _ = slices.BinarySearch(columns, int32(end))
		}
		vector.AddRows(dst, x.tiles[tile-x.first], int(tile<<x.rowBits), columns[:n], values[:n])
		columns, values = columns[n:], values[n:]
	}
}

// heads cuts the workspace into the rows, values and carries of count heads.
func (k *SparseRows) heads(count int64) []kernel.Arg {
	args := append(kernel.Pointers(k.Workspace, k.Workspace.From(count*kernel.CellSize)), kernel.Arg{})
	if k.Reduction == kernel.Sum {
		args[2] = kernel.Pointer(k.Workspace.From(2 * count * kernel.CellSize))
	}
	return args
}

func (k *SparseRows) foldHeads(g kernel.GPU, count, left, width int64) error {
	return kernel.LaunchEach(g, foldHeadsCode, count*width, k.heads(count), kernel.Ints(count, left, width, int64(k.Reduction)), k.Y.args(), k.Carries.args())
}

// OnGPU implements [kernel.Kernel].
func (k *SparseRows) OnGPU(g kernel.GPU) error {
	var chunks int64
	for _, t := range k.Tiles {
		chunks = max(chunks, t.chunks())
	}
	if k.Y.Cols > 1 {
		return k.timesMatrix(g, chunks)
	}
	count, code, last := chunks*int64(len(k.Tiles)), timesVectorCode, k.X.args()
	if len(k.X.Tiles) == 0 {
		code, last = reduceRowsCode, append(k.Carries.args(), kernel.Int(int64(k.Reduction)))
	}
	shape := kernel.Shape{GridX: int(chunks), GridY: len(k.Tiles), Block: kernel.BlockThreads}
	if err := g.Launch(code, shape, slices.Concat(k.heads(count), batchArgs(k.Tiles), k.Y.args(), last)...); err != nil {
		return err
	}
	return k.foldHeads(g, count, 0, 1)
}

// timesMatrix takes as many tiles at once as the workspace has heads for, or else as many columns.
func (k *SparseRows) timesMatrix(g kernel.GPU, chunks int64) error {
	const mostBands = 1<<16 - 1
	cols, room := k.Y.Cols, k.Workspace.Size/kernel.CellSize/chunks
	step := min(cols, mostBands*band)
	if room <= step {
		step = (room - 1) / band * band
	}
	for tiles := range slices.Chunk(k.Tiles, int(room/(1+step))) {
		count := chunks * int64(len(tiles))
		for left := int64(0); left < cols; left += step {
			width := min(step, cols-left)
			shape := kernel.Shape{GridX: int(count), GridY: int(kernel.CeilDiv(width, band)), Block: kernel.BlockThreads}
			sizes := append(kernel.Ints(chunks, left, width, min(kernel.CeilPow2(width), mostLanes)), kernel.Bool(!k.Fresh))
			if err := g.Launch(timesMatrixCode, shape, slices.Concat(k.heads(count), batchArgs(tiles), k.Y.args(), k.X.args(), sizes)...); err != nil {
				return err
			}
			if err := k.foldHeads(g, count, left, width); err != nil {
				return err
			}
		}
	}
	return nil
}

// ListTerms writes the column of each entry, counted from 1, and its value. With Factors, which is
// a column, it takes only the rows that those have, and multiplies each value by that of its row.
type ListTerms struct {
	Src            SparseTile
	Factors        Window
	Columns, Terms memory.Buffer
}

// Name implements [kernel.Kernel].
func (*ListTerms) Name() string { return "list terms" }

// OnHost implements [kernel.Kernel].
func (k *ListTerms) OnHost(h kernel.Host) error {
	src, factors, columns, terms := k.Src.on(h), k.Factors.on(h), kernel.Cells(h, k.Columns), kernel.Cells(h, k.Terms)
	src.eachRun(h, 1, func(row, first, end int64) {
		factor := 1.0
		if cell := factors.from(row, 0); cell != nil {
			factor = cell[0]
		} else if len(factors.tiles) > 0 {
			return
		}
		for i := first; i < end; i++ {
			if columns[i], terms[i] = float64(src.Columns[i])+1, 0; src.Values[i] != 0 {
				terms[i] = src.Values[i] * factor
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *ListTerms) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, listTermsCode, k.Src.NNZ, k.Src.args(), kernel.Pointers(k.Columns, k.Terms), k.Factors.args())
}
