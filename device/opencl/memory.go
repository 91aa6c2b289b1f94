package opencl

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/internal/display"
)

type slab struct {
	owner   *gpu
	context uintptr
	address uintptr // zero if the slab is empty
	size    int64
	freed   atomic.Bool
	// buffer shows the same memory to CLBlast. It is made on first need, under the holdings' lock.
	buffer uintptr
}

func (s *slab) Size() int64 { return s.size }

// Address implements [kernel.Addressed].
func (s *slab) Address() uintptr { return s.address }

// holdings is what Close must give back.
type holdings struct {
	mu    sync.Mutex
	slabs map[*slab]struct{}
}

// Memory counts only what this process holds, since OpenCL does not tell what is free.
func (g *gpu) Memory() (free, total int64, err error) {
	if err := g.usable(); err != nil {
		return 0, 0, err
	}
	return max(0, g.card.total-g.card.shared.used.Load()), g.card.total, nil
}

func (g *gpu) Alloc(size int64) (device.Slab, error) {
	if err := g.enter(); err != nil {
		return nil, err
	}
	defer g.leave()
	s := &slab{owner: g, context: g.context, size: size}
	var err error
	switch {
	case size < 0:
		err = errors.New("the size is negative")
	case size > g.card.maxAlloc:
		err = fmt.Errorf("%w: it allows %s in one allocation", device.ErrOutOfMemory, display.Bytes(g.card.maxAlloc))
	case size > 0:
		err = s.allocate()
	}
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes on %s, which has %d: %w", size, g.card.id(), g.card.total, err)
	}
	g.held.mu.Lock()
	defer g.held.mu.Unlock()
	g.held.slabs[s] = struct{}{}
	return s, nil
}

func (s *slab) allocate() error {
	g := s.owner
	if g.card.shared.used.Add(s.size) <= g.card.total { // drivers promise more than they have
		s.address = clSVMAlloc.raw(s.context, memReadWrite, uintptr(s.size), 0)
	}
	if s.address == 0 {
		g.card.shared.used.Add(-s.size)
		return device.ErrOutOfMemory
	}
	// A driver may look for the memory only at its first use, when it is too late to evict.
	event, err := fill(g.service, s.address, 1)
	if err == nil {
		err = errors.Join(clFinish.call(g.service), clReleaseEvent.call(event))
	}
	if errors.Is(err, allocationFailure) || errors.Is(err, outOfResources) || errors.Is(err, outOfHostMemory) {
		err = fmt.Errorf("%w: %w", device.ErrOutOfMemory, err)
	}
	if err != nil {
		return errors.Join(err, s.release())
	}
	return nil
}

// zeros is the widest pattern of a fill.
var zeros [128]byte

// fill queues the clearing of size bytes.
func fill(queue, address, size uintptr) (event uintptr, err error) {
	both := address | size | uintptr(len(zeros))
	return clEnqueueSVMMemFill.enqueue(queue, address, uintptr(unsafe.Pointer(&zeros)), both&-both, size)
}

func (g *gpu) Free(s device.Slab) error {
	if err := g.enter(); err != nil {
		return err
	}
	defer g.leave()
	own, ok := s.(*slab)
	if !ok || own.owner != g || own.freed.Swap(true) {
		return fmt.Errorf("free: %w", bounds.ErrForeignSlab)
	}
	g.held.mu.Lock()
	defer g.held.mu.Unlock()
	delete(g.held.slabs, own)
	return own.release()
}

func (s *slab) release() error {
	if s.address == 0 {
		return nil
	}
	err := release(clReleaseMemObject, s.buffer)
	clSVMFree.raw(s.context, s.address)
	s.owner.card.shared.used.Add(-s.size)
	return err
}

// asBuffer returns a buffer object whose storage is the slab's own memory.
func (s *slab) asBuffer() (buffer uintptr, err error) {
	held := &s.owner.held
	held.mu.Lock()
	defer held.mu.Unlock()
	if s.buffer == 0 {
		s.buffer, err = clCreateBuffer.create(s.context, memReadWrite|memUseHostPointer, uintptr(s.size), s.address)
	}
	return s.buffer, err
}

func (g *gpu) Pin([]byte) error   { return g.usable() }
func (g *gpu) Unpin([]byte) error { return g.usable() }

func (h *holdings) close() (err error) {
	for s := range h.slabs {
		err = errors.Join(err, s.release())
	}
	h.slabs = nil
	return err
}

// locate returns the slab of b and where b starts, or nil and zero for the zero Buffer.
func (g *gpu) locate(b device.Buffer) (*slab, uintptr, error) {
	if err := bounds.Buffer(b); err != nil || b.Slab == nil {
		return nil, 0, err
	}
	s, ok := b.Slab.(*slab)
	if !ok || s.owner != g || s.freed.Load() {
		return nil, 0, bounds.ErrForeignSlab
	}
	return s, s.address + uintptr(b.Offset), nil
}
