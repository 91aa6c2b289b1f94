package cuda

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/device/internal/gpubase"
	"github.com/spillway-engine/spillway/internal/dynlib"
)

type slab struct {
	owner   *gpu
	address uintptr // zero if the slab is empty
	size    int64
	module  uintptr // whose constant memory this is, if any
	freed   atomic.Bool
}

func (s *slab) Size() int64 { return s.size }

func (g *gpu) Memory() (free, total int64, err error) {
	c, err := g.enter()
	if err != nil {
		return 0, 0, err
	}
	defer c.leave()
	return c.memory()
}

func (c *caller) memory() (free, total int64, err error) {
	if err := c.call(cuMemGetInfo, c.result(0), c.result(1)); err != nil {
		return 0, 0, err
	}
	return int64(c.out[0]), int64(c.out[1]), nil
}

func (g *gpu) Alloc(size int64) (device.Slab, error) {
	c, err := g.enter()
	if err != nil {
		return nil, err
	}
	defer c.leave()
	s := &slab{owner: g, size: size}
	switch {
	case size < 0:
		err = errors.New("the size is negative")
	case size > g.card.total:
		err = device.ErrOutOfMemory
	case size > 0:
		s.address, err = c.get(cuMemAlloc, uintptr(size))
	}
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes on %s, which has %d: %w", size, g.card.id(), g.card.total, err)
	}
	g.slabs.Add(s)
	return s, nil
}

func (g *gpu) Free(s device.Slab) error {
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	own, ok := s.(*slab)
	if !ok || own.owner.opened != g.opened || own.freed.Swap(true) {
		return fmt.Errorf("free: %w", bounds.ErrForeignSlab)
	}
	g.slabs.Remove(own)
	return own.release(c)
}

func (s *slab) release(c *caller) error {
	switch {
	case s.module != 0:
		return c.call(cuModuleUnload, s.module)
	case s.address == 0:
		return nil
	}
	return c.call(cuMemFree, s.address)
}

func (g *gpu) Pin(mem []byte) error {
	if len(mem) == 0 {
		return g.Usable()
	}
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	start, err := gpubase.PinAddress(mem)
	if err != nil {
		return err
	}
	if err := c.call(cuMemHostRegister, start, uintptr(len(mem)), hostRegisterPortable); err != nil {
		return fmt.Errorf("pin %d bytes: %w", len(mem), err)
	}
	g.pinned.Add(start)
	return nil
}

func (g *gpu) Unpin(mem []byte) error {
	if len(mem) == 0 {
		return g.Usable()
	}
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	start := dynlib.Address(&mem[0])
	if !g.pinned.Remove(start) {
		return gpubase.ErrNotPinned
	}
	return c.call(cuMemHostUnregister, start)
}

func (g *gpu) releaseMemory(c *caller) error {
	return errors.Join(
		g.slabs.Release(func(s *slab) error { return s.release(c) }),
		g.pinned.Release(func(start uintptr) error { return c.call(cuMemHostUnregister, start) }))
}

// address returns where b starts on the card, or zero for the zero Buffer.
func (g *gpu) address(b device.Buffer) (uintptr, error) {
	if err := bounds.Buffer(b); err != nil || b.Slab == nil {
		return 0, err
	}
	s, ok := b.Slab.(*slab)
	if !ok || s.owner.opened != g.opened || s.freed.Load() {
		return 0, bounds.ErrForeignSlab
	}
	return s.address + uintptr(b.Offset), nil
}
