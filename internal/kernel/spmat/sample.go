package spmat

import (
	_ "embed"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

//go:embed sample.cu
var sampleSource string

// These kernels find the values of other matrices at the entries of a tile At, and write them to its Values.
// Entries whose cells lie outside the given tiles keep their values, for another launch to set.

var (
	gatherCellsCode = kernel.Load("gather_cells", sparseSource, sampleSource)
	scatterTileCode = kernel.Load("scatter_tile", sparseSource, sampleSource)
	lookUpCode      = kernel.Load("look_up", sparseSource, sampleSource)
	revalueCode     = kernel.Load("revalue", sparseSource, sampleSource)
	meetRowsCode    = kernel.Load("meet_rows", sparseSource, sampleSource)
	dotRowsCode     = kernel.Load("dot_rows", sparseSource, sampleSource)
)

// GatherCells gives entries the cells of a dense matrix, or of a row or a column that is repeated.
type GatherCells struct {
	At   SparseTile
	Src  Window
	Span kernel.Span
}

// Name implements [kernel.Kernel].
func (*GatherCells) Name() string { return "gather cells" }

// OnHost implements [kernel.Kernel].
func (k *GatherCells) OnHost(h kernel.Host) error {
	at, src := k.At.on(h), k.Src.on(h)
	mask := [...]Key{kernel.PerRow: KeyOf(MaxSide, 0), kernel.PerCol: KeyOf(0, MaxSide), kernel.PerCell: KeyOf(MaxSide, MaxSide)}[k.Span]
	at.eachRun(h, 1, func(row, first, end int64) {
		for i := first; i < end; i++ {
			if cell := src.from(row&mask.Row(), int64(at.Columns[i])&mask.Col()); cell != nil {
				at.Values[i] = cell[0]
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *GatherCells) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, gatherCellsCode, k.At.NNZ, k.At.args(), kernel.Ints(int64(k.Span&kernel.PerRow), int64(k.Span&kernel.PerCol)), k.Src.args())
}

// ScatterTile writes the entries of a sparse tile, transposed if Flip, into a dense matrix that has so many Rows and starts at Row and Col.
type ScatterTile struct {
	Src            SparseTile
	Dst            Window
	Row, Col, Rows int64
	Flip           bool
}

// Name implements [kernel.Kernel].
func (*ScatterTile) Name() string { return "scatter" }

// OnHost implements [kernel.Kernel].
func (k *ScatterTile) OnHost(h kernel.Host) error {
	src, dst := k.Src.on(h), k.Dst.on(h)
	src.eachEntry(h, func(i, row int64) {
		col := int64(src.Columns[i])
		if k.Flip {
			row, col = col, row
		}
		if row, col = row-k.Row, col-k.Col; uint64(row) >= uint64(k.Rows) || uint64(col) >= uint64(dst.cols) {
			return
		}
		if cell := dst.from(row, col); cell != nil {
			cell[0] = src.Values[i]
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *ScatterTile) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, scatterTileCode, k.Src.NNZ, k.Src.args(), kernel.Ints(k.Row, k.Col, k.Rows), []kernel.Arg{kernel.Bool(k.Flip)}, k.Dst.args())
}

// LookUp gives entries the values that a sparse tile has for them.
type LookUp struct {
	At  SparseTile
	Src SparseTile
}

// Name implements [kernel.Kernel].
func (*LookUp) Name() string { return "look up" }

// OnHost implements [kernel.Kernel].
func (k *LookUp) OnHost(h kernel.Host) error {
	at, src := k.At.on(h), k.Src.on(h)
	at.eachRun(h, 4, func(row, first, end int64) {
		columns, values := src.row(row)
		for i := first; i < end; i++ {
			if place, found := slices.BinarySearch(columns, at.Columns[i]); found {
				at.Values[i] = values[place]
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *LookUp) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, lookUpCode, k.At.NNZ, k.At.args(), k.Src.args())
}

// DotRows gives entries the cells of Left t(Right). The tiles of both hold whole rows.
type DotRows struct {
	At          SparseTile
	Left, Right Window
}

// Name implements [kernel.Kernel].
func (*DotRows) Name() string { return "sampled product" }

// OnHost implements [kernel.Kernel].
func (k *DotRows) OnHost(h kernel.Host) error {
	at, left, right, depth := k.At.on(h), k.Left.on(h), k.Right.on(h), k.Left.Cols
	at.eachRun(h, depth, func(row, first, end int64) {
		for i, u := first, left.from(row, 0); i < end && u != nil; i++ {
			if v := right.from(int64(at.Columns[i]), 0); v != nil {
				at.Values[i] = vector.Dot(u[:depth], v[:depth])
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *DotRows) OnGPU(g kernel.GPU) error {
	run, lanes := int64(64), int64(8) // the entries of a group of threads, and its size
	if _, openCL := g.(kernel.OpenCL); openCL {
		lanes = 1
	}
	shape := kernel.Shape{GridX: int(kernel.CeilDiv(kernel.CeilDiv(k.At.NNZ, run)*lanes, kernel.BlockThreads)), GridY: 1, Block: kernel.BlockThreads}
	return g.Launch(dotRowsCode, shape, slices.Concat(k.At.args(), k.Left.args(), k.Right.args())...)
}

// MeetRows adds the cells of Left t(Right) to entries. Right has up to [MaxBatch] tiles.
type MeetRows struct {
	At, Left SparseTile
	Right    []SparseTile
}

// Name implements [kernel.Kernel].
func (*MeetRows) Name() string { return "masked product" }

// terms returns the usual length of the rows whose columns are looked for.
func (k *MeetRows) terms() int64 {
	return min(k.Left.NNZ/k.Left.Rows, k.Right[0].NNZ/k.Right[0].Rows)
}

// OnHost implements [kernel.Kernel].
func (k *MeetRows) OnHost(h kernel.Host) error {
	at, left, right := k.At.on(h), k.Left.on(h), make([]SparseParts, len(k.Right))
	for i, t := range k.Right {
		right[i] = t.on(h)
	}
	at.eachRun(h, 8*k.terms(), func(row, first, end int64) {
		columns, values := left.row(row)
		for i := first; i < end && columns != nil; i++ {
			for t := range right {
				if others, factors := right[t].row(int64(at.Columns[i])); len(others) < len(columns) {
					at.Values[i] += meet(others, factors, columns, values)
				} else {
					at.Values[i] += meet(columns, values, others, factors)
				}
			}
		}
	})
	return nil
}

// meet returns the dot product of two sparse rows, of which the first is the shorter.
func meet(few []int32, x []float64, many []int32, y []float64) (sum float64) {
	search, j := len(many) > 8*len(few), 0
	for i, col := range few {
		if search {
			skipped, _ := slices.BinarySearch(many[j:], col)
			j += skipped
		}
		for j < len(many) && many[j] < col {
			j++
		}
		if j < len(many) && many[j] == col {
			sum += x[i] * y[j]
		}
	}
	return sum
}

// OnGPU implements [kernel.Kernel].
func (k *MeetRows) OnGPU(g kernel.GPU) error {
	lanes := min(kernel.CeilPow2(kernel.CeilDiv(k.terms(), 4)), 32)
	return kernel.LaunchEach(g, meetRowsCode, k.At.NNZ*lanes, k.At.args(), kernel.Ints(lanes), k.Left.args(), kernel.Ints(int64(len(k.Right))), batchArgs(k.Right))
}

// Revalue makes a tile with the keys of another, and with values from a column.
// Those are in the rows, counted from 1, that the other's values name.
type Revalue struct {
	Dst  memory.Buffer
	Like SparseTile
	Src  Window
	// OnlyValues leaves out the keys.
	OnlyValues bool
}

func (k *Revalue) words() int64 {
	if k.OnlyValues {
		return k.Like.NNZ
	}
	return k.Like.Size() / kernel.CellSize
}

// Name implements [kernel.Kernel].
func (*Revalue) Name() string { return "revalue" }

// OnHost implements [kernel.Kernel].
func (k *Revalue) OnHost(h kernel.Host) error {
	dst, like, src, n := kernel.Cells(h, k.Dst), kernel.Cells(h, k.Like.Buffer), k.Src.on(h), k.Like.NNZ
	copy(dst[n:], like[n:k.words()])
	kernel.ForEach(h, n, func(i int64) {
		if cell := src.from(int64(like[i])-1, 0); cell != nil {
			dst[i] = cell[0]
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Revalue) OnGPU(g kernel.GPU) error {
	words := k.words()
	return kernel.LaunchEach(g, revalueCode, words, kernel.Pointers(k.Dst), k.Like.args(), kernel.Ints(words), k.Src.args())
}
