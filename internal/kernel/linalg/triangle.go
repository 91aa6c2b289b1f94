package linalg

import (
	_ "embed"
	"errors"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed triangle.cu
var triangleSource string

var (
	substituteCode = load("substitute", triangleSource)
	choleskyCode   = load("cholesky", triangleSource)
	upperCode      = load("upper_triangle", triangleSource)
)

// leafSide is SIDE in triangle.cu. Larger triangles are cut up, so that most of the work is in products.
const leafSide = 64

// Triangle says which cells of a square count: the lower or the Upper ones, and if it is Unit, ones in place of the diagonal.
type Triangle struct{ Upper, Unit bool }

// Substitute replaces B by minus the solution of T X = B.
type Substitute struct {
	T, B Matrix
	Triangle
	// Workspace is that of a [kernel.Gemm].
	Workspace memory.Buffer
}

// TriangleSolver is a [kernel.GPU] whose BLAS substitutes.
type TriangleSolver interface {
	// SolveTriangle queues s, or returns an error wrapping [errors.ErrUnsupported].
	SolveTriangle(s *Substitute) error
}

// Name implements [kernel.Kernel].
func (*Substitute) Name() string { return "substitute" }

// Work returns the multiply-adds.
func (s *Substitute) Work() int64 { return s.T.Rows * s.T.Rows * s.B.Cols / 2 }

func (s *Substitute) halves(yield func(kernel.Kernel) bool) {
	n := s.T.Rows
	// The first half starts at row i, and the second at row j.
	early := halve(n, leafSide)
	i, j, late := int64(0), early, n-early
	if s.Upper {
		i, j = late, 0
	}
	first, second := *s, *s
	first.T, first.B = s.T.Part(i, i, early, early), s.B.Part(i, 0, early, s.B.Cols)
	second.T, second.B = s.T.Part(j, j, late, late), s.B.Part(j, 0, late, s.B.Cols)
	_ = yield(&first) && yield(AddProduct(second.B, s.T.Part(j, i, late, early), first.B, s.Workspace)) && yield(&second)
}

// OnHost implements [kernel.Kernel].
func (s *Substitute) OnHost(h kernel.Host) error {
	if s.T.Rows > leafSide {
		return eachOnHost(h, s.halves)
	}
	if s.T.Single {
		substitute(h, s, singles)
	} else {
		substitute(h, s, doubles)
	}
	return nil
}

func substitute[T lapack.Float](h kernel.Host, s *Substitute, v vectors[T]) {
	n, t, b := s.T.Rows, onHost[T](h, s.T), onHost[T](h, s.B)
	place := func(i int64) int64 {
		if s.Upper {
			return n - 1 - i
		}
		return i
	}
	const chunk = 64
	kernel.Split(h, s.B.Cols, n*n/2, func(first, end int64) {
		var x [leafSide][chunk]T
		for ; first < end; first += chunk {
			for i := range n {
				row, cells := place(i), x[i][:min(chunk, end-first)]
				for j := range cells {
					cells[j] = *b(row, first+int64(j))
				}
				for k := range i {
					v.addScaled(cells, -*t(row, place(k)), x[k][:len(cells)])
				}
				for j := range cells {
					if !s.Unit {
						cells[j] /= *t(row, row)
					}
					*b(row, first+int64(j)) = -cells[j]
				}
			}
		}
	})
}

// OnGPU implements [kernel.Kernel].
func (s *Substitute) OnGPU(g kernel.GPU) error {
	if s.T.Rows > leafSide {
		if blas, ok := g.(TriangleSolver); ok && s.Workspace.Size >= kernel.MinGemmWorkspace {
			if err := blas.SolveTriangle(s); !errors.Is(err, errors.ErrUnsupported) {
				return err
			}
		}
		return eachOnGPU(g, s.halves)
	}
	const threadsOnColumn = 16
	sizes := []kernel.Arg{kernel.Int(s.T.Rows), kernel.Int(s.B.Cols), kernel.Bool(s.Upper), kernel.Bool(s.Unit)}
	return g.Launch(substituteCode.of(s.T.Single), kernel.GridFor(s.B.Cols*threadsOnColumn), slices.Concat(s.T.args(), s.B.args(), sizes)...)
}

// Cholesky replaces the lower triangle of a column-major square by the factor of its negative, and leaves the rest undefined.
type Cholesky struct {
	A Matrix
	// Status has its first int32 set to 1 if the negative is not positive definite. Workspace is that of a [kernel.Gemm].
	Status, Workspace memory.Buffer
}

// Name implements [kernel.Kernel].
func (*Cholesky) Name() string { return "cholesky" }

// Work returns the multiply-adds.
func (c *Cholesky) Work() int64 { return c.A.Rows * c.A.Rows * c.A.Rows / 6 }

func (c *Cholesky) strips(yield func(kernel.Kernel) bool) {
	a := c.A
	for a.Rows > leafSide {
		rest := a.Rows - leafSide
		corner, below := a.Part(0, 0, leafSide, leafSide), a.Part(leafSide, 0, rest, leafSide)
		a = a.Part(leafSide, leafSide, rest, rest)
		if !yield(&Cholesky{A: corner, Status: c.Status}) || !yield(&Substitute{T: corner, B: below.T()}) || !yield(AddGram(a, below, c.Workspace)) {
			return
		}
	}
	yield(&Cholesky{A: a, Status: c.Status})
}

// OnHost implements [kernel.Kernel].
func (c *Cholesky) OnHost(h kernel.Host) error {
	if c.A.Rows > leafSide {
		return eachOnHost(h, c.strips)
	}
	if c.A.Single {
		cholesky(h, c, singles)
	} else {
		cholesky(h, c, doubles)
	}
	return nil
}

func cholesky[T lapack.Float](h kernel.Host, c *Cholesky, v vectors[T]) {
	n, cells := c.A.Rows, cellsOf[T](h, c.A.View.Buffer)
	column := func(row, col int64) []T { return cells[col*c.A.View.Stride:][row:n] }
	for col := range n {
		own := column(col, col)
		v.scale(-1, own)
		for k := range col {
			earlier := column(col, k)
			v.addScaled(own, -earlier[0], earlier)
		}
		if own[0] <= 0 || math.IsNaN(float64(own[0])) {
			memory.View[int32](h.Bytes(c.Status))[0] = 1
		}
		own[0] = T(math.Sqrt(float64(own[0])))
		for i := 1; i < len(own); i++ {
			own[i] /= own[0]
		}
	}
}

// OnGPU implements [kernel.Kernel].
func (c *Cholesky) OnGPU(g kernel.GPU) error {
	if c.A.Rows > leafSide {
		return eachOnGPU(g, c.strips)
	}
	return g.Launch(choleskyCode.of(c.A.Single), kernel.GridFor(1), append(c.A.args(), kernel.Int(c.A.Rows), kernel.Pointer(c.Status))...)
}
