package cuda

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/internal/dynlib"
)

// An event costs a call of the driver, so kernels get one only on demand. But while tiles
// stream, a copy must be able to start as soon as the one kernel that it waits for has ended.
// So each of the eagerLaunches operations that follow a large copy gets an event of its own.
const (
	largeCopy     = 256 << 10
	eagerLaunches = 256
)

func (g *gpu) copy(q device.Queue, b device.Buffer, host []byte, timer device.Timer) (device.Ticket, error) {
	c, err := g.enter()
	if err != nil {
		return 0, err
	}
	defer c.leave()
	address, err := g.address(b)
	if err != nil {
		return 0, err
	}
	if len(host) >= largeCopy {
		g.eagerUntil.Store(uint64(g.Queued(device.Compute)) + eagerLaunches)
	}
	s := &g.streams[q]
	return s.submit(c, mark{timer: timer, host: host}, true, func() error {
		switch {
		case len(host) == 0:
			return nil
		case q == device.Upload:
			return c.call(cuMemcpyHtoDAsync, address, dynlib.Address(&host[0]), uintptr(len(host)), s.handle)
		}
		return c.call(cuMemcpyDtoHAsync, dynlib.Address(&host[0]), address, uintptr(len(host)), s.handle)
	})
}

func (g *gpu) Zero(dst device.Buffer, timer device.Timer) error {
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	address, err := g.address(dst)
	if err != nil {
		return fmt.Errorf("zero: %w", err)
	}
	return g.compute(c, timer, func(stream uintptr) error {
		if dst.Size == 0 {
			return nil
		}
		return c.call(cuMemsetD8Async, address, 0, uintptr(dst.Size), stream)
	})
}

// compute queues one operation on the compute stream.
func (g *gpu) compute(c *caller, timer device.Timer, issue func(stream uintptr) error) error {
	s := &g.streams[g.queue]
	eager := s.Queued.Load() < g.eagerUntil.Load()
	_, err := s.submit(c, mark{timer: timer}, eager, func() error { return issue(s.handle) })
	return err
}

func (g *gpu) Mark(q device.Queue) (device.Ticket, error) {
	t, q := g.Queued(q), g.own(q)
	if err := g.Check(q, t); err != nil || g.streams[q].Has(t) {
		return t, err
	}
	c, err := g.enter()
	if err != nil {
		return 0, err
	}
	defer c.leave()
	_, err = g.streams[q].cover(c, t)
	return t, err
}

func (g *gpu) Order(q, other device.Queue, t device.Ticket) error {
	q, other = g.own(q), g.own(other)
	if err := errors.Join(bounds.Queue(q, g.Lanes), g.Check(other, t)); err != nil {
		return err
	}
	s, source := &g.streams[q], &g.streams[other]
	if g.InOrder(q, other, t) {
		return nil
	}
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	covering, err := source.cover(c, t)
	if err != nil || covering.event == 0 {
		return err
	}
	if err := c.call(cuStreamWaitEvent, s.handle, covering.event, 0); err != nil {
		return err
	}
	raise(&s.Ordered[other], covering.ticket)
	return nil
}

func (g *gpu) Wait(ctx context.Context, q device.Queue, t device.Ticket) error {
	q = g.own(q)
	if err := g.Check(q, t); err != nil || g.streams[q].Has(t) {
		return err
	}
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	s := &g.streams[q]
	covering, err := s.cover(c, t)
	if err != nil || covering.event == 0 {
		return err
	}
	return s.await(ctx, c, covering)
}
