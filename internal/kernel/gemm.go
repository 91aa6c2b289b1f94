package kernel

import (
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/internal/memory"
)

// MinGemmWorkspace is the least workspace with which the vendor's BLAS is safe to call.
const MinGemmWorkspace = 16 << 10

var (
	gemmCode       = Load("gemm", "typedef double Cell;\n", source("gemm.cu"))
	singleGemmCode = Load("gemm", "typedef float Cell;\n", source("gemm.cu"))
)

// Gemm sets the M x N matrix C to op(A) op(B), or adds that to C. op(A) is M x K
// and op(B) is K x N, where op transposes if asked. C must not overlap A or B.
// No size is zero.
type Gemm struct {
	M, N, K        int64
	A, B, C        View
	TransA, TransB bool
	Accumulate     bool
	// Upper says that A and B are one view, transposed on one side, and that only the upper
	// triangle of C is wanted. The rest of C may or may not be computed.
	Upper bool
	// Single says that all three matrices, and the arithmetic, are float32. Rounds then lets matrix units round the factors to TF32.
	Single, Rounds bool
	// Emulates lets the vendor's BLAS multiply float64 as integers. The workspace is then more than [EmulationWorkspace] gives for a single term.
	Emulates bool
	// Workspace is for the vendor's BLAS. With less than [MinGemmWorkspace], a GPU runs our own kernel.
	Workspace memory.Buffer
	// Processor, if it is set and has matrix units, runs a product that is [Gemm.Small] without the BLAS.
	Processor Processor
}

// Name implements [Kernel].
func (*Gemm) Name() string { return "gemm" }

// OnHost implements [Kernel].
func (p *Gemm) OnHost(h Host) error { return h.Gemm(p) }

// OnGPU implements [Kernel].
func (p *Gemm) OnGPU(g GPU) error {
	if t, small := p.tiling(); small {
		return p.launchSmall(g, t, t.code(), &Rows{})
	}
	if p.Workspace.Size >= MinGemmWorkspace {
		if err := g.Gemm(p); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	const side = 16
	aRow, aCol := steps(p.A, p.TransA)
	bRow, bCol := steps(p.B, p.TransB)
	shape := Shape{GridX: int(min(CeilDiv(p.M, side)*CeilDiv(p.N, side), maxBlocks)), GridY: 1, Block: side * side}
	code := gemmCode
	if p.Single {
		code = singleGemmCode
	}
	return g.Launch(code, shape, Int(p.M), Int(p.N), Int(p.K),
		Pointer(p.A.Buffer), Int(aRow), Int(aCol),
		Pointer(p.B.Buffer), Int(bRow), Int(bCol),
		Pointer(p.C.Buffer), Int(p.C.Stride), Bool(p.Accumulate))
}

// Buffers implements [Replayable].
func (p *Gemm) Buffers(visit func(b *memory.Buffer, writes bool)) {
	visit(&p.A.Buffer, false)
	visit(&p.B.Buffer, false)
	visit(&p.C.Buffer, true)
	if !p.Small() {
		visit(&p.Workspace, true)
	}
}

// Clone implements [Replayable].
func (p *Gemm) Clone() Kernel { return new(*p) }

// CellSize returns the bytes of a cell.
func (p *Gemm) CellSize() int64 {
	if p.Single {
		return CellSize / 2
	}
	return CellSize
}

func (p *Gemm) arithmetic() Arithmetic {
	switch {
	case !p.Single:
		return InDouble
	case p.Rounds:
		return InTF32
	}
	return InSingle
}

// Work returns the multiply-adds of the product.
func (p *Gemm) Work() int64 { return int64(min(float64(p.M)*float64(p.N)*float64(p.K), 1<<62)) }

// steps returns the distances in cells between the rows, and between the columns, of v or its transpose.
func steps(v View, transposed bool) (row, col int64) {
	if transposed {
		return 1, v.Stride
	}
	return v.Stride, 1
}

// Pieces halves the longest side of p until every piece fits. Run in order, the pieces do the work of p.
// The error wraps [errors.ErrUnsupported] if not even a single term fits.
func (p *Gemm) Pieces(fits func(piece *Gemm) (bool, error)) ([]*Gemm, error) {
	if ok, err := fits(p); err != nil {
		return nil, err
	} else if ok {
		return []*Gemm{p}, nil
	}
	if max(p.M, p.N, p.K) == 1 {
		return nil, fmt.Errorf("no piece of the product fits: %w", errors.ErrUnsupported)
	}
	var all []*Gemm
	for _, half := range p.halves() {
		pieces, err := half.Pieces(fits)
		if err != nil {
			return nil, err
		}
		all = append(all, pieces...)
	}
	return all, nil
}

// halves cuts the longest side of p in two. A triangle then has three parts.
func (p *Gemm) halves() []*Gemm {
	m, n, k := p.M, p.N, p.K
	longest := max(m, n, k)
	half := longest / 2
	rest := longest - half
	switch {
	case longest == k:
		return []*Gemm{p.part(0, 0, 0, m, n, half), p.part(0, 0, half, m, n, rest)}
	case p.Upper:
		return []*Gemm{p.part(0, 0, 0, half, half, k), p.part(0, half, 0, half, rest, k), p.part(half, half, 0, rest, rest, k)}
	case longest == m:
		return []*Gemm{p.part(0, 0, 0, half, n, k), p.part(half, 0, 0, rest, n, k)}
	}
	return []*Gemm{p.part(0, 0, 0, m, half, k), p.part(0, half, 0, m, rest, k)}
}

// part returns the product that gives m x n cells of C, from a row and a column on, k of their terms, from the given one on.
func (p *Gemm) part(row, col, term, m, n, k int64) *Gemm {
	from := func(v View, transposed bool, row, col int64) View {
		if transposed {
			row, col = col, row
		}
		return View{v.Buffer.From((row*v.Stride + col) * p.CellSize()), v.Stride}
	}
	part := *p
	part.M, part.N, part.K = m, n, k
	part.A, part.B, part.C = from(p.A, p.TransA, row, term), from(p.B, p.TransB, term, col), from(p.C, false, row, col)
	part.Accumulate, part.Upper = p.Accumulate || term > 0, p.Upper && row == col
	return &part
}
