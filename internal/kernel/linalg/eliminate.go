package linalg

import (
	_ "embed"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed eliminate.cu
var eliminateSource string

var (
	eliminateCode = load("eliminate", eliminateSource)
	swapRowsCode  = load("swap_rows", eliminateSource)
)

// These are STRIP and the length of RowPairs in eliminate.cu.
const (
	stripCols     = 8
	pairsInLaunch = 256
)

// Eliminate replaces a packed, column-major panel that is no wider than tall by the LU of its negative, with partial pivoting.
type Eliminate struct {
	A Matrix
	// Pivots receives, as int32, the row from 1 that each row was swapped with. Status has its first int32 set to 1 by a pivot of 0.
	// Workspace is that of a [kernel.Gemm].
	Pivots, Status, Workspace memory.Buffer

	// skipped and later count the columns at either end in which it only swaps rows.
	skipped, later int64
}

// Name implements [kernel.Kernel].
func (*Eliminate) Name() string { return "eliminate" }

// Work returns the multiply-adds.
func (e *Eliminate) Work() int64 { return e.A.Rows * e.A.Cols * e.A.Cols / 2 }

func (e *Eliminate) width() int64 { return e.A.Cols - e.skipped - e.later }

func (e *Eliminate) halves(yield func(kernel.Kernel) bool) {
	a, first, narrow := e.A, e.skipped, halve(e.width(), stripCols)
	middle, wide := first+narrow, e.width()-narrow
	left, right := *e, *e
	left.later, right.skipped = e.later+wide, middle
	u := a.Part(first, middle, narrow, wide)
	_ = yield(&left) && yield(&Substitute{T: a.Part(first, first, narrow, narrow), B: u, Triangle: Triangle{Unit: true}, Workspace: e.Workspace}) &&
		yield(AddProduct(a.Part(middle, middle, a.Rows-middle, wide), a.Part(middle, first, a.Rows-middle, narrow), u, e.Workspace)) && yield(&right)
}

// OnHost implements [kernel.Kernel].
func (e *Eliminate) OnHost(h kernel.Host) error {
	if e.width() > stripCols {
		return eachOnHost(h, e.halves)
	}
	if e.A.Single {
		eliminate(h, e, singles)
	} else {
		eliminate(h, e, doubles)
	}
	return nil
}

func eliminate[T lapack.Float](h kernel.Host, e *Eliminate, v vectors[T]) {
	cells, rows, end := cellsOf[T](h, e.A.View.Buffer), e.A.Rows, e.A.Cols-e.later
	column := func(row, col int64) []T { return cells[col*rows:][row:rows] }
	pivots := memory.View[int32](h.Bytes(e.Pivots))
	for col := e.skipped; col < end; col++ {
		v.scale(-1, column(e.skipped, col))
	}
	for k := e.skipped; k < end; k++ {
		own := column(k, k)
		chosen := k + int64(Largest(own))
		for at := int64(0); at < rows*e.A.Cols && chosen != k; at += rows {
			cells[at+k], cells[at+chosen] = cells[at+chosen], cells[at+k]
		}
		if pivots[k] = int32(chosen + 1); own[0] == 0 {
			memory.View[int32](h.Bytes(e.Status))[0] = 1
			continue
		}
		for i := 1; i < len(own); i++ {
			own[i] /= own[0]
		}
		for col := k + 1; col < end; col++ {
			v.addScaled(column(k+1, col), -cells[col*rows+k], own[1:])
		}
	}
}

// Largest returns the place of the pivot: the first of the cells of the largest magnitude.
func Largest[T lapack.Float](cells []T) (place int) {
	size := T(-1)
	for i, cell := range cells {
		if cell > size || -cell > size {
			place, size = i, max(cell, -cell)
		}
	}
	return place
}

// OnGPU implements [kernel.Kernel].
func (e *Eliminate) OnGPU(g kernel.GPU) error {
	if e.width() > stripCols {
		return eachOnGPU(g, e.halves)
	}
	return g.Launch(eliminateCode.of(e.A.Single), kernel.GridFor(1), kernel.Pointer(e.A.View.Buffer), kernel.Int(e.A.Rows), kernel.Int(e.A.Cols),
		kernel.Int(e.skipped), kernel.Int(e.A.Cols-e.later), kernel.Pointer(e.Pivots), kernel.Pointer(e.Status))
}

// SwapRows swaps rows of X with rows of Y, which is equally wide and may be the same matrix. No row is named twice.
type SwapRows struct {
	X, Y  Matrix
	Pairs [][2]int32
}

// Name implements [kernel.Kernel].
func (*SwapRows) Name() string { return "swap rows" }

// OnHost implements [kernel.Kernel].
func (s *SwapRows) OnHost(h kernel.Host) error {
	if s.X.Single {
		swapRows[float32](h, s)
	} else {
		swapRows[float64](h, s)
	}
	return nil
}

func swapRows[T lapack.Float](h kernel.Host, s *SwapRows) {
	x, y := onHost[T](h, s.X), onHost[T](h, s.Y)
	kernel.Split(h, s.X.Cols, int64(len(s.Pairs)), func(first, end int64) {
		for col := first; col < end; col++ {
			for _, pair := range s.Pairs {
				here, there := x(int64(pair[0]), col), y(int64(pair[1]), col)
				*here, *there = *there, *here
			}
		}
	})
}

// OnGPU implements [kernel.Kernel].
func (s *SwapRows) OnGPU(g kernel.GPU) error {
	for some := range slices.Chunk(s.Pairs, pairsInLaunch) {
		count, pairs := int64(len(some)), make([]kernel.Arg, pairsInLaunch)
		for i, pair := range some {
			pairs[i] = kernel.Int(int64(pair[0]) | int64(pair[1])<<32)
		}
		if err := kernel.LaunchEach(g, swapRowsCode.of(s.X.Single), s.X.Cols*count, s.X.args(), s.Y.args(), kernel.Ints(s.X.Cols, count), pairs); err != nil {
			return err
		}
	}
	return nil
}
