package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
)

// workspaceAlignment is what cublasSetWorkspace demands.
const workspaceAlignment = 256

// blas is the device's cuBLAS handle, made on first need.
type blas struct {
	mu      sync.Mutex // held while the handle is made
	lib     library
	missing error
	handle  uintptr

	// What the handle is set to, guarded by the compute stream's issuing lock.
	workspace span
	mode      uintptr
}

type span struct{ address, size uintptr }

// matrix is an operand as cuBLAS takes it.
type matrix struct{ address, stride, op uintptr }

// product is a checked [kernel.Gemm].
type product struct {
	m, n, k   uintptr
	a, b, c   matrix
	beta      float64
	upper     bool
	single    bool
	mode      uintptr
	workspace span
}

// Gemm implements [kernel.GPU].
func (c *caller) Gemm(p *kernel.Gemm) error {
	if err := c.gpu.blas.open(c); err != nil {
		return err
	}
	if p.Emulates && c.gpu.blas.lib.has(cublasSetMantissaControl) {
		return c.emulate(p)
	}
	checked, err := c.gpu.product(p)
	if err == nil {
		c.commands = append(c.commands, command{product: checked})
	}
	return err
}

// emulate queues p in pieces for which its workspace is enough. With too little, cuBLAS would allocate its own.
func (c *caller) emulate(p *kernel.Gemm) error {
	pieces, err := p.Pieces(func(q *kernel.Gemm) (bool, error) {
		return kernel.EmulationWorkspace(q.M, q.N, q.K)+workspaceAlignment <= p.Workspace.Size, nil
	})
	for _, piece := range pieces {
		checked, err := c.gpu.product(piece)
		if err != nil {
			return err
		}
		checked.mode, checked.upper = cublasEmulatedMath, false // the bound on the workspace is for a general product
		c.commands = append(c.commands, command{product: checked})
	}
	return err
}

func (g *gpu) product(p *kernel.Gemm) (product, error) {
	lda, ldb, ldc, err := bounds.Gemm(p)
	if err != nil {
		return product{}, err
	}
	if size := max(p.M, p.N, p.K, lda, ldb, ldc); size > math.MaxInt32 {
		return product{}, fmt.Errorf("a size or stride of %d is more than cuBLAS takes (%d)", size, math.MaxInt32)
	}
	operand := func(b device.Buffer, stride int64, transposed bool) matrix {
		address, bad := g.address(b)
		err = errors.Join(err, bad)
		if transposed {
			return matrix{address, uintptr(stride), cublasOpT}
		}
		return matrix{address, uintptr(stride), cublasOpN}
	}
	checked := product{
		m: uintptr(p.M), n: uintptr(p.N), k: uintptr(p.K),
		a: operand(p.A.Buffer, lda, p.TransA), b: operand(p.B.Buffer, ldb, p.TransB), c: operand(p.C.Buffer, ldc, false),
	}
	checked.upper = bounds.Symmetric(p)
	if checked.single = p.Single; p.Single && p.Rounds {
		checked.mode = cublasTF32Math
	}
	if p.Accumulate {
		checked.beta = 1
	}
	if err == nil {
		checked.workspace, err = g.workspace(p.Workspace)
	}
	return checked, err
}

// workspace returns the aligned part of b. If that is too small, the caller must do without cuBLAS.
func (g *gpu) workspace(b device.Buffer) (span, error) {
	address, err := g.address(b)
	if err != nil {
		return span{}, err
	}
	skip := -address % workspaceAlignment
	size := b.Size - int64(skip)
	if size < kernel.MinGemmWorkspace {
		return span{}, fmt.Errorf("cuBLAS with a workspace of %d bytes: %w", size, errors.ErrUnsupported)
	}
	return span{address + skip, uintptr(size)}, nil
}

// open makes the handle, with the first cuBLAS that starts. If none does, the error wraps [errors.ErrUnsupported].
// A lack of memory may pass, so it rules out no library.
func (b *blas) open(c *caller) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.handle != 0 || b.missing != nil {
		return b.missing
	}
	var first error
	for lib, err := range c.gpu.system.blas(c.gpu.card.newestToolkit()) {
		if err == nil {
			b.lib = lib
			if err = b.start(c); err == nil || errors.Is(err, device.ErrOutOfMemory) {
				return err
			}
		}
		first = cmp.Or(first, err)
	}
	b.missing = errors.Join(first, errors.ErrUnsupported)
	return b.missing
}

func (b *blas) start(c *caller) error {
	if err := b.call(c, cublasCreate, c.result(0)); err != nil {
		return err
	}
	handle := uintptr(c.out[0])
	// Setting the stream resets the workspace, so it is done once, and first.
	if err := b.call(c, cublasSetStream, handle, c.computeStream()); err != nil {
		return errors.Join(err, b.call(c, cublasDestroy, handle))
	}
	b.handle = handle
	return nil
}

// issue queues p. cuBLAS reads a row-major matrix as its transpose, so it is asked for t(C) = t(B) t(A).
func (b *blas) issue(c *caller, p *product) error {
	if err := b.use(c, p.workspace, p.mode); err != nil {
		return err
	}
	c.scalars = [2]float64{scalar(1, p.single), scalar(p.beta, p.single)}
	gemm := cublasDgemm
	if p.single {
		gemm = cublasSgemm
	} else if p.upper {
		return b.call(c, cublasDsyrk, b.handle, cublasLower, p.b.op, p.n, p.k,
			dynlib.Address(&c.scalars[0]), p.b.address, p.b.stride, dynlib.Address(&c.scalars[1]), p.c.address, p.c.stride)
	}
	return b.call(c, gemm, b.handle, p.b.op, p.a.op, p.n, p.m, p.k,
		dynlib.Address(&c.scalars[0]), p.b.address, p.b.stride, p.a.address, p.a.stride,
		dynlib.Address(&c.scalars[1]), p.c.address, p.c.stride)
}

func (b *blas) use(c *caller, workspace span, mode uintptr) error {
	if b.mode != mode {
		if err := b.call(c, cublasSetMathMode, b.handle, mode); err != nil {
			return err
		}
		b.mode = mode
	}
	if b.workspace == workspace {
		return nil
	}
	err := b.call(c, cublasSetWorkspace, b.handle, workspace.address, workspace.size)
	if err == nil {
		b.workspace = workspace
	}
	return err
}

// SolveTriangle implements [linalg.TriangleSolver]. For a row-major B, cuBLAS is asked for t(X) t(T) = -t(B).
func (c *caller) SolveTriangle(s *linalg.Substitute) error {
	blas := &c.gpu.blas
	if err := blas.open(c); err != nil {
		return err
	}
	at, err := c.gpu.addresses(s.T.View.Buffer, s.B.View.Buffer)
	if err != nil {
		return err
	}
	workspace, err := c.gpu.workspace(s.Workspace)
	if err != nil {
		return err
	}
	var side, fill, op, diagonal uintptr = cublasLeft, cublasLower, cublasOpN, cublasNonUnit
	t, b := s.T, s.B
	if !b.Flipped {
		side, b = cublasRight, b.T()
	}
	if s.Upper == t.Flipped {
		fill = cublasUpper
	}
	if t.Flipped != s.B.Flipped {
		op = cublasOpT
	}
	if s.Unit {
		diagonal = cublasUnit
	}
	trsm := cublasDtrsm
	if t.Single {
		trsm = cublasStrsm
	}
	c.commands = append(c.commands, command{call: func() error {
		if err := blas.use(c, workspace, cublasDefaultMath); err != nil {
			return err
		}
		c.scalars[0] = scalar(-1, t.Single)
		return blas.call(c, trsm, blas.handle, side, fill, op, diagonal, uintptr(b.Rows), uintptr(b.Cols),
			dynlib.Address(&c.scalars[0]), at[0], uintptr(t.View.Stride), at[1], uintptr(b.View.Stride))
	}})
	return nil
}

func (b *blas) close(c *caller) error {
	if b.handle == 0 {
		return nil
	}
	return b.call(c, cublasDestroy, b.handle)
}

func (b *blas) call(c *caller, fn function, args ...uintptr) error {
	return c.check(fn, c.try(b.lib, fn, args...))
}
