package opencl

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
)

// largestFill keeps a fill's size within 31 bits, beyond which NVIDIA's driver is known to fail.
const largestFill = 1 << 30

func (g *gpu) copy(q device.Queue, b device.Buffer, host []byte, timer device.Timer) (device.Ticket, error) {
	if err := g.Enter(); err != nil {
		return 0, err
	}
	defer g.Leave()
	buffer, err := g.locate(b)
	if err == nil {
		err = g.awaitHost(q, host)
	}
	if err != nil {
		return 0, err
	}
	return g.submit(q, slabsOf(b), timer, func(op *operation) error {
		if len(host) == 0 {
			return nil
		}
		command := clEnqueueWriteBuffer
		if q == device.Download {
			command = clEnqueueReadBuffer
		}
		return op.add(command.enqueue(op.queue, buffer, queuedOnly, uintptr(b.Offset), uintptr(len(host)), op.retain(host)))
	})
}

func (g *gpu) Zero(dst device.Buffer, timer device.Timer) error {
	if err := g.Enter(); err != nil {
		return err
	}
	defer g.Leave()
	buffer, err := g.locate(dst)
	if err == nil {
		_, err = g.submit(device.Compute, slabsOf(dst), timer, func(op *operation) (err error) {
			for done := int64(0); done < dst.Size && err == nil; done += largestFill {
				err = op.add(fill(op.queue, buffer, dst.Offset+done, min(largestFill, dst.Size-done)))
			}
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("zero: %w", err)
	}
	return nil
}

// Mark has nothing to add, since every operation has an event.
func (g *gpu) Mark(q device.Queue) (device.Ticket, error) {
	t := g.Queued(q)
	return t, g.Check(q, t)
}

func (g *gpu) Order(q, other device.Queue, t device.Ticket) error {
	if err := errors.Join(bounds.Queue(q, 0), g.Check(other, t)); err != nil {
		return err
	}
	if err := g.Enter(); err != nil {
		return err
	}
	defer g.Leave()
	return g.order(q, other, t)
}

func (g *gpu) order(q, other device.Queue, t device.Ticket) error {
	waiter, source := &g.queues[q], &g.queues[other]
	if g.InOrder(q, other, t) {
		return nil
	}
	event, err := source.retain(t)
	if err != nil || event == 0 {
		return err
	}
	if err = clEnqueueBarrierWithWaitList.call(waiter.handle, 1, uintptr(unsafe.Pointer(&event)), 0); err == nil {
		waiter.Ordered[other].Store(uint64(t))
	}
	return errors.Join(err, clReleaseEvent.call(event))
}

func (g *gpu) Wait(ctx context.Context, q device.Queue, t device.Ticket) error {
	if err := g.Check(q, t); err != nil || g.queues[q].Has(t) {
		return err
	}
	if err := g.Enter(); err != nil {
		return err
	}
	defer g.Leave()
	return g.queues[q].await(ctx, t)
}
