package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Constants of clblast_c.h.
const rowMajor, asStored, transposed = 101, 111, 112

// inBLAS is held over every call of CLBlast, so that its kernels are built only once.
var inBLAS sync.Mutex

// blas is CLBlast.
type blas struct {
	double routines[float64]
	single routines[float32]
}

// routines are those of one precision.
type routines[T float32 | float64] struct {
	tempSize func(layout, transA, transB int32, m, n, k, offsetA, strideA, offsetB, strideB, offsetC, strideC uintptr, queue, size *uintptr) status
	gemm     func(layout, transA, transB int32, m, n, k uintptr, alpha T, a, offsetA, strideA, b, offsetB, strideB uintptr,
		beta T, c, offsetC, strideC uintptr, queue, event *uintptr, temp uintptr) status
}

// openBLAS loads the file that $SPILLWAY_CLBLAST names, by default the system's.
func openBLAS() (*blas, error) {
	name := cmp.Or(os.Getenv("SPILLWAY_CLBLAST"), "libclblast.so.1")
	if name == "off" {
		return nil, fmt.Errorf("CLBlast is switched off: %w", errors.ErrUnsupported)
	}
	lib, err := dynlib.Open(name)
	if err != nil {
		return nil, err
	}
	b := &blas{}
	if err := errors.Join(b.double.bind(lib, "CLBlastD"), b.single.bind(lib, "CLBlastS")); err != nil {
		return nil, err
	}
	return b, nil
}

func (r *routines[T]) bind(lib *dynlib.Library, prefix string) error {
	return errors.Join(dynlib.Bind(lib, prefix+"GemmTempBufferSize", &r.tempSize), dynlib.Bind(lib, prefix+"gemmWithTempBuffer", &r.gemm))
}

// operand is a matrix as CLBlast takes it, in cells.
type operand struct {
	buffer, offset, stride uintptr
	flag                   int32
}

// product is a checked [kernel.Gemm], or a piece of one.
type product struct {
	m, n, k uintptr
	a, b, c operand
	beta    float64
	single  bool
}

// Gemm implements [kernel.GPU].
func (b *batch) Gemm(p *kernel.Gemm) error {
	g := b.gpu
	if _, err := b.product(p); err != nil {
		return err
	}
	parent, err := b.use(p.Workspace)
	if err != nil {
		return err
	}
	// How much is lost to alignment must not depend on where the workspace lies, or the rounding would.
	align := g.card.baseAlign
	start, room := (p.Workspace.Offset+align-1)/align*align, p.Workspace.Size-align
	if room <= 0 {
		return fmt.Errorf("CLBlast with a workspace of %d bytes: %w", p.Workspace.Size, errors.ErrUnsupported)
	}
	pieces, err := b.pieces(p, room)
	if err != nil {
		return err
	}
	b.commands = append(b.commands, func(op *operation) error {
		temp, err := subBuffer(parent, memReadWrite, start, room)
		if err == nil && op.timer != nil { // CLBlast gives the event of its last kernel only
			err = g.writeArguments(op, make([]uint64, 1))
		}
		for i := 0; i < len(pieces) && err == nil; i++ {
			err = op.add(g.blas.multiply(&pieces[i], op.queue, temp))
		}
		return errors.Join(err, release(clReleaseMemObject, temp))
	})
	return nil
}

func (b *batch) product(p *kernel.Gemm) (product, error) {
	lda, ldb, ldc, err := bounds.Gemm(p)
	if err == nil && b.gpu.blas == nil {
		err = fmt.Errorf("there is no CLBlast: %w", errors.ErrUnsupported)
	}
	if err != nil {
		return product{}, err
	}
	left, errA := b.operand(p.A.Buffer, lda, p.TransA, p.CellSize())
	right, errB := b.operand(p.B.Buffer, ldb, p.TransB, p.CellSize())
	result, errC := b.operand(p.C.Buffer, ldc, false, p.CellSize())
	checked := product{m: uintptr(p.M), n: uintptr(p.N), k: uintptr(p.K), a: left, b: right, c: result, single: p.Single}
	if p.Accumulate {
		checked.beta = 1
	}
	return checked, errors.Join(errA, errB, errC)
}

func (b *batch) operand(cells device.Buffer, stride int64, flipped bool, cellSize int64) (operand, error) {
	buffer, err := b.use(cells)
	if err != nil {
		return operand{}, err
	}
	if (cells.Offset+cells.Size)/cellSize > math.MaxInt32 {
		return operand{}, fmt.Errorf("CLBlast counts cells in 31 bits: %w", errors.ErrUnsupported)
	}
	o := operand{buffer: buffer, offset: uintptr(cells.Offset / cellSize), stride: uintptr(stride), flag: asStored}
	if flipped {
		o.flag = transposed
	}
	return o, nil
}

// pieces cuts p until the copies that CLBlast makes of each piece fit the given bytes.
func (b *batch) pieces(p *kernel.Gemm, room int64) (checked []product, _ error) {
	_, err := p.Pieces(func(piece *kernel.Gemm) (bool, error) {
		next, err := b.product(piece)
		if err != nil {
			return false, err
		}
		need, err := b.gpu.blas.workspace(&next, b.gpu.queues[device.Compute].handle)
		if need <= room {
			checked = append(checked, next)
		}
		return need <= room, err
	})
	return checked, err
}

// workspace returns the bytes of the copies that CLBlast makes for p, wherever its operands lie.
func (b *blas) workspace(p *product, queue uintptr) (int64, error) {
	const anywhere = 1 // an offset at which every operand is copied
	var need uintptr
	inBLAS.Lock()
	defer inBLAS.Unlock()
	tempSize := b.double.tempSize
	if p.single {
		tempSize = b.single.tempSize
	}
	s := tempSize(rowMajor, p.a.flag, p.b.flag, p.m, p.n, p.k, anywhere, p.a.stride, anywhere, p.b.stride, anywhere, p.c.stride, &queue, &need)
	return int64(need), check("CLBlast's GemmTempBufferSize", s)
}

// multiply queues p. Since it is given a temporary buffer, CLBlast allocates none.
func (b *blas) multiply(p *product, queue, temp uintptr) (event uintptr, err error) {
	if p.single {
		return b.single.multiply(p, queue, temp)
	}
	return b.double.multiply(p, queue, temp)
}

func (r *routines[T]) multiply(p *product, queue, temp uintptr) (event uintptr, err error) {
	inBLAS.Lock()
	defer inBLAS.Unlock()
	s := r.gemm(rowMajor, p.a.flag, p.b.flag, p.m, p.n, p.k, 1, p.a.buffer, p.a.offset, p.a.stride, p.b.buffer, p.b.offset, p.b.stride,
		T(p.beta), p.c.buffer, p.c.offset, p.c.stride, &queue, &event, temp)
	if err = check("CLBlast's gemmWithTempBuffer", s); err != nil {
		return 0, fmt.Errorf("%w; SPILLWAY_CLBLAST=off does without the library", err)
	}
	return event, nil
}
