package opencl

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// runOnHost runs k's Go form in its turn, on memory that is mapped for as long as that takes.
func (g *gpu) runOnHost(k device.Kernel, op *operation) error {
	if err := clFinish.call(op.queue); err != nil {
		return g.lose(err)
	}
	h := &host{gpu: g, queue: op.queue}
	op.issued = time.Now()
	err := guarded(func() error { return k.OnHost(h) })
	for _, r := range h.mapped {
		err = errors.Join(err, op.add(clEnqueueSVMUnmap.enqueue(op.queue, r.start)))
	}
	op.ended = time.Now()
	return err
}

// host is the [kernel.Host] of a kernel that the device cannot run.
type host struct {
	gpu   *gpu
	queue uintptr

	mu     sync.Mutex
	mapped []span // in order, and apart: a second mapping of a byte could undo what the kernel has written
}

type span struct{ start, end uintptr }

// Bytes panics on a bad buffer, which Launch reports as an error.
func (h *host) Bytes(b device.Buffer) []byte {
	_, address, err := h.gpu.locate(b)
	if err == nil {
		err = h.show(span{address, address + uintptr(b.Size)})
	}
	if err != nil {
		panic(err)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), b.Size)
}

// show maps what is not yet mapped of s.
func (h *host) show(s span) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, gap := range gaps(s, h.mapped) {
		if err := clEnqueueSVMMap.call(h.queue, blocking, mapReadWrite, gap.start, gap.end-gap.start, 0, 0, 0); err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(h.mapped, gap, func(a, b span) int { return cmp.Compare(a.start, b.start) })
		h.mapped = slices.Insert(h.mapped, at, gap)
	}
	return nil
}

// gaps returns the parts of s that lie in none of taken, which is in order.
func gaps(s span, taken []span) (free []span) {
	for _, t := range taken {
		if end := min(t.start, s.end); s.start < end {
			free = append(free, span{s.start, end})
		}
		s.start = max(s.start, t.end)
	}
	if s.start < s.end {
		free = append(free, s)
	}
	return free
}

func (*host) Parallel(n int, task func(i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, min(n, runtime.GOMAXPROCS(0)))
	for worker := range errs {
		wg.Go(func() {
			errs[worker] = guarded(func() error {
				for i := next.Add(1); i <= int64(n); i = next.Add(1) {
					task(int(i - 1))
				}
				return nil
			})
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

// Gemm is never needed: every device has the local memory for our product and our convolutions.
func (*host) Gemm(*kernel.Gemm) error {
	return errors.New("the host does no products for an OpenCL device")
}
