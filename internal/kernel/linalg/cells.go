package linalg

import (
	_ "embed"
	"math"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed cells.cu
var cellsSource string

var (
	changeCode   = load("change", cellsSource)
	residualCode = loadFor(true, "residual", cellsSource)
)

// Outcome is what a [Change] makes of a cell. The numbers are shared with cells.cu.
type Outcome uint8

// The outcomes. A sign is 1 or -1.
const (
	ToSign Outcome = iota
	ToNegative
	ToZero
)

// Change changes the first N cells of a buffer.
type Change struct {
	Cells  memory.Buffer
	N      int64
	To     Outcome
	Single bool
}

// Name implements [kernel.Kernel].
func (c *Change) Name() string { return [...]string{"signs", "negate", "fill"}[c.To] }

// OnHost implements [kernel.Kernel].
func (c *Change) OnHost(h kernel.Host) error {
	if c.Single {
		change(h, c, singles)
	} else {
		change(h, c, doubles)
	}
	return nil
}

func change[T lapack.Float](h kernel.Host, c *Change, v vectors[T]) {
	all := cellsOf[T](h, c.Cells)
	kernel.Split(h, c.N, 1, func(first, end int64) {
		switch cells := all[first:end]; c.To {
		case ToSign:
			for i, cell := range cells {
				cells[i] = T(math.Copysign(1, float64(cell)))
			}
		case ToNegative:
			v.scale(-1, cells)
		case ToZero:
			clear(cells)
		}
	})
}

// OnGPU implements [kernel.Kernel].
func (c *Change) OnGPU(g kernel.GPU) error {
	return g.Launch(changeCode.of(c.Single), kernel.GridFor(c.N), kernel.Pointer(c.Cells), kernel.Int(c.N), kernel.Int(int64(c.To)))
}

// Residual takes A X from R, in float64. A is Rows x Cols packed cells of float32. X and R have Count columns, which lie Side cells apart.
type Residual struct {
	R, A, X                 memory.Buffer
	Rows, Cols, Side, Count int64
}

// Name implements [kernel.Kernel].
func (*Residual) Name() string { return "residual" }

// OnHost implements [kernel.Kernel].
func (k *Residual) OnHost(h kernel.Host) error {
	r, a, x := kernel.Cells(h, k.R), cellsOf[float32](h, k.A), kernel.Cells(h, k.X)
	kernel.Split(h, k.Rows, k.Cols*k.Count, func(first, end int64) {
		for row := first; row < end; row++ {
			for column := int64(0); column < k.Count*k.Side; column += k.Side {
				sum, terms := 0.0, x[column:][:k.Cols]
				for col, cell := range a[row*k.Cols:][:k.Cols] {
					sum += float64(cell) * terms[col]
				}
				r[column+row] -= sum
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Residual) OnGPU(g kernel.GPU) error {
	return kernel.LaunchEach(g, residualCode, k.Rows*k.Count*kernel.BlockThreads, kernel.Pointers(k.R, k.A, k.X), kernel.Ints(k.Rows, k.Cols, k.Side, k.Count))
}
