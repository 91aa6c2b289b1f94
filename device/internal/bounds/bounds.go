// Package bounds checks the arguments of a device's methods, alike for all devices.
package bounds

import (
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Queues is the number of queues that a device has.
const Queues = 3

// MostQueues is that of a device with lanes.
const MostQueues = Queues + kernel.Lanes

var (
	// ErrForeignSlab reports a slab that the device does not hold.
	ErrForeignSlab = errors.New("the slab was freed, or belongs to another device")
	// ErrNoKernel reports the launch of a nil kernel.
	ErrNoKernel = errors.New("launch: there is no kernel")
)

// Buffer checks that b lies within its slab. An empty buffer needs no slab.
func Buffer(b device.Buffer) error {
	var size int64
	if b.Slab != nil {
		size = b.Slab.Size()
	}
	if b.Offset < 0 || b.Size < 0 || b.Offset > size || b.Size > size-b.Offset {
		return fmt.Errorf("%d bytes at offset %d lie outside a slab of %d bytes", b.Size, b.Offset, size)
	}
	return nil
}

// Copy checks that b lies within its slab and holds n bytes.
func Copy(b device.Buffer, n int) error {
	if int64(n) > b.Size {
		return fmt.Errorf("%d bytes are more than the buffer's %d", n, b.Size)
	}
	return Buffer(b)
}

// Queue checks that q names a queue of a device with so many further lanes.
func Queue(q, lanes device.Queue) error {
	if q >= Queues+lanes {
		return fmt.Errorf("there is no queue %d", q)
	}
	return nil
}

// Ticket checks that t was given out by a queue whose last ticket is queued.
func Ticket(t, queued device.Ticket) error {
	if t > queued {
		return fmt.Errorf("ticket %d lies beyond the %d operations queued", t, queued)
	}
	return nil
}

// Gemm checks that each matrix of p lies within its buffer, and returns their
// strides in a form that a BLAS accepts: never less than the length of a row.
func Gemm(p *kernel.Gemm) (a, b, c int64, err error) {
	if p.M <= 0 || p.N <= 0 || p.K <= 0 {
		return 0, 0, 0, fmt.Errorf("the sizes %d, %d and %d of a product must be positive", p.M, p.N, p.K)
	}
	a, errA := stride(p.A, p.M, p.K, p.TransA, p.CellSize())
	b, errB := stride(p.B, p.K, p.N, p.TransB, p.CellSize())
	c, errC := stride(p.C, p.M, p.N, false, p.CellSize())
	return a, b, c, errors.Join(errA, errB, errC)
}

// Symmetric reports whether p is a matrix times its own transpose, of which one triangle will do.
func Symmetric(p *kernel.Gemm) bool {
	return p.Upper && !p.Single && p.M == p.N && p.TransA != p.TransB && p.A.Stride == p.B.Stride &&
		p.A.Buffer.Slab == p.B.Buffer.Slab && p.A.Buffer.Offset == p.B.Buffer.Offset
}

func stride(v kernel.View, rows, cols int64, transposed bool, cellSize int64) (int64, error) {
	if transposed {
		rows, cols = cols, rows
	}
	if rows == 1 {
		v.Stride = cols
	}
	cells := v.Buffer.Size / cellSize
	if v.Stride < cols || cols > cells || rows-1 > (cells-cols)/v.Stride {
		return 0, fmt.Errorf("%d x %d cells with a stride of %d do not fit %d bytes", rows, cols, v.Stride, v.Buffer.Size)
	}
	return v.Stride, Buffer(v.Buffer)
}
