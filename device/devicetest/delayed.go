package devicetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/device/internal/hostqueue"
	"github.com/spillway-engine/spillway/device/internal/nap"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Delays says how long each operation of a queue idles once its turn has come.
type Delays struct{ Upload, Compute, Download time.Duration }

// DelayedDevice is a device whose three queues all run behind the host. See [Delayed].
type DelayedDevice struct {
	device.Device
	delays  [bounds.Queues]time.Duration
	queues  hostqueue.Set
	dropped [bounds.Queues][bounds.Queues]atomic.Bool
}

// Delayed wraps dev so that every operation is queued, starts late, and reads
// its operands only then. New slabs are full of NaN. An error of a queued
// operation goes to the next Wait. Closing the wrapper closes dev.
//
// To inject faults as well, put [Faulty] around the result.
func Delayed(dev device.Device, delays Delays) *DelayedDevice {
	d := &DelayedDevice{Device: dev}
	d.queues.Lanes = kernel.Lanes
	d.delays[device.Upload] = delays.Upload
	d.delays[device.Compute] = delays.Compute
	d.delays[device.Download] = delays.Download
	return d
}

// DropOrder makes the device ignore every later Order(q, other, ...), so that a test can show that it needs them.
func (d *DelayedDevice) DropOrder(q, other device.Queue) { d.dropped[q][other].Store(true) }

// poison is NaN at any alignment.
var poison = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{0xff}, 1<<20) })

// Alloc implements [device.Device].
func (d *DelayedDevice) Alloc(size int64) (device.Slab, error) {
	slab, err := d.Device.Alloc(size)
	if err != nil {
		return nil, err
	}
	var last device.Ticket
	for rest := (device.Buffer{Slab: slab, Size: size}); rest.Size > 0 && err == nil; {
		n := min(rest.Size, int64(len(poison())))
		_, err = d.Device.Upload(rest, poison()[:n], nil)
		rest, last = rest.From(n), d.Device.Queued(device.Upload)
	}
	if err = errors.Join(err, d.Device.Wait(context.Background(), device.Upload, last)); err != nil {
		return nil, errors.Join(err, d.Free(slab))
	}
	return slab, nil
}

// Upload implements [device.Device].
func (d *DelayedDevice) Upload(dst device.Buffer, src []byte, timer device.Timer) (device.Ticket, error) {
	if err := bounds.Copy(dst, len(src)); err != nil {
		return 0, fmt.Errorf("upload: %w", err)
	}
	return d.submit(device.Upload, func() error {
		_, err := d.Device.Upload(dst, src, timer)
		return err
	})
}

// Download implements [device.Device].
func (d *DelayedDevice) Download(dst []byte, src device.Buffer, timer device.Timer) (device.Ticket, error) {
	if err := bounds.Copy(src, len(dst)); err != nil {
		return 0, fmt.Errorf("download: %w", err)
	}
	return d.submit(device.Download, func() error {
		_, err := d.Device.Download(dst, src, timer)
		return err
	})
}

// Zero implements [device.Device].
func (d *DelayedDevice) Zero(dst device.Buffer, timer device.Timer) error {
	_, err := d.submit(device.Compute, func() error { return d.Device.Zero(dst, timer) })
	return err
}

// Launch implements [device.Device].
func (d *DelayedDevice) Launch(k device.Kernel, timer device.Timer) error {
	_, err := d.submit(device.Compute, func() error { return d.Device.Launch(k, timer) })
	return err
}

// submit queues an operation that is passed on late and then waited for, so the wrapped device needs no Order.
func (d *DelayedDevice) submit(q device.Queue, pass func() error) (device.Ticket, error) {
	return d.queues.Submit(q, false, func() error {
		q := q
		if q >= bounds.Queues {
			q = device.Compute
		}
		nap.For(d.delays[q])
		if err := pass(); err != nil {
			return err
		}
		return d.Device.Wait(context.Background(), q, d.Device.Queued(q))
	})
}

// Queued implements [device.Device].
func (d *DelayedDevice) Queued(q device.Queue) device.Ticket { return d.queues.Queued(q) }

// Mark implements [device.Device].
func (d *DelayedDevice) Mark(q device.Queue) (device.Ticket, error) { return d.queues.Mark(q) }

// Order implements [device.Device].
func (d *DelayedDevice) Order(q, other device.Queue, t device.Ticket) error {
	if max(q, other) < bounds.Queues && d.dropped[q][other].Load() {
		return nil
	}
	return d.queues.Order(q, other, t)
}

// Wait implements [device.Device].
func (d *DelayedDevice) Wait(ctx context.Context, q device.Queue, t device.Ticket) error {
	return d.queues.Wait(ctx, q, t)
}

// Close implements [device.Device].
func (d *DelayedDevice) Close() error { return errors.Join(d.queues.Close(), d.Device.Close()) }

// Lane is for the engine. It returns the same device, with a further queue in the place of its compute queue.
func (d *DelayedDevice) Lane(l kernel.Lane) device.Device {
	return delayedLane{d, device.Queue(l.Queue())}
}

type delayedLane struct {
	*DelayedDevice
	compute device.Queue
}

func (l delayedLane) own(q device.Queue) device.Queue {
	if q == device.Compute {
		return l.compute
	}
	return q
}

func (l delayedLane) Zero(dst device.Buffer, timer device.Timer) error {
	_, err := l.submit(l.compute, func() error { return l.Device.Zero(dst, timer) })
	return err
}

func (l delayedLane) Launch(k device.Kernel, timer device.Timer) error {
	_, err := l.submit(l.compute, func() error { return l.Device.Launch(k, timer) })
	return err
}

func (l delayedLane) Queued(q device.Queue) device.Ticket { return l.queues.Queued(l.own(q)) }

func (l delayedLane) Mark(q device.Queue) (device.Ticket, error) { return l.queues.Mark(l.own(q)) }

func (l delayedLane) Order(q, other device.Queue, t device.Ticket) error {
	return l.queues.Order(l.own(q), l.own(other), t)
}

func (l delayedLane) Wait(ctx context.Context, q device.Queue, t device.Ticket) error {
	return l.queues.Wait(ctx, l.own(q), t)
}
