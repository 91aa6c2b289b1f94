package linalg

import (
	"iter"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
	"github.com/spillway-engine/spillway/internal/memory"
)

// Matrix is the cells of a view or, if it is Flipped, of its transpose. A flipped one is column-major.
type Matrix struct {
	View       kernel.View
	Rows, Cols int64
	Flipped    bool
	// Single says that the cells are float32, as those of all matrices of a kernel then are.
	Single bool
}

// ByColumn returns the packed, column-major matrix at the start of a buffer.
func ByColumn(b memory.Buffer, rows, cols int64, single bool) Matrix {
	return Matrix{kernel.View{Buffer: b, Stride: rows}, rows, cols, true, single}
}

// T returns the transpose, which has the same cells.
func (m Matrix) T() Matrix { return Matrix{m.View, m.Cols, m.Rows, !m.Flipped, m.Single} }

// Part returns rows x cols cells, from the given row and column on. Neither size is zero.
func (m Matrix) Part(row, col, rows, cols int64) Matrix {
	if m.Flipped {
		row, col = col, row
	}
	m.View.Buffer = m.View.Buffer.From((row*m.View.Stride + col) * lapack.Problem{Single: m.Single}.CellSize())
	m.Rows, m.Cols = rows, cols
	return m
}

// steps returns the distances in cells between rows, and between columns.
func (m Matrix) steps() (down, across int64) {
	if m.Flipped {
		return 1, m.View.Stride
	}
	return m.View.Stride, 1
}

// args returns the pointer and the steps, as a kernel takes them.
func (m Matrix) args() []kernel.Arg {
	down, across := m.steps()
	return []kernel.Arg{kernel.Pointer(m.View.Buffer), kernel.Int(down), kernel.Int(across)}
}

// onHost returns the function that finds a cell of m.
func onHost[T lapack.Float](h kernel.Host, m Matrix) func(row, col int64) *T {
	cells := cellsOf[T](h, m.View.Buffer)
	down, across := m.steps()
	return func(row, col int64) *T { return &cells[row*down+col*across] }
}

// AddProduct returns the kernel that adds a b to c.
func AddProduct(c, a, b Matrix, workspace memory.Buffer) *kernel.Gemm {
	if c.Flipped {
		c, a, b = c.T(), b.T(), a.T()
	}
	return &kernel.Gemm{
		M: c.Rows, N: c.Cols, K: a.Cols, A: a.View, B: b.View, C: c.View, TransA: a.Flipped, TransB: b.Flipped,
		Accumulate: true, Single: c.Single, Workspace: workspace,
	}
}

// AddGram returns the kernel that adds a t(a) to the lower triangle of a column-major c, and leaves the rest of c undefined.
func AddGram(c, a Matrix, workspace memory.Buffer) *kernel.Gemm {
	p := AddProduct(c, a, a.T(), workspace)
	p.Upper = true
	return p
}

// eachOnHost and eachOnGPU run the kernels that another is made of.
func eachOnHost(h kernel.Host, parts iter.Seq[kernel.Kernel]) error {
	for k := range parts {
		if err := k.OnHost(h); err != nil {
			return err
		}
	}
	return nil
}

func eachOnGPU(g kernel.GPU, parts iter.Seq[kernel.Kernel]) error {
	for k := range parts {
		if err := k.OnGPU(g); err != nil {
			return err
		}
	}
	return nil
}

// halve returns the multiple of unit at which a length of more than one unit is cut in two.
func halve(length, unit int64) int64 { return kernel.CeilDiv(length, unit) / 2 * unit }
