// Package dry lets the real scheduler run with no hardware: a device that computes
// nothing, and the notes that the graph and the interpreter take on the way.
package dry

import (
	"context"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
)

// Device accepts all work and does none. Its memory has sizes and no bytes.
type Device struct {
	// Notes are those of the one run that the device serves.
	Notes
	// Watch, if set, is shown each kernel.
	Watch func(device.Kernel)

	info   device.Info
	memory int64
	queued [3]atomic.Uint64
}

// New returns a device that passes for one with so much free memory.
func New(info device.Info, memory int64) *Device { return &Device{info: info, memory: memory} }

type slab int64

func (s slab) Size() int64 { return int64(s) }

// ComputesNothing tells a buffer manager that tiles need no content.
func (*Device) ComputesNothing() {}

// Operations returns the number of copies and kernels so far.
func (d *Device) Operations() int64 {
	return int64(d.Queued(device.Upload) + d.Queued(device.Compute) + d.Queued(device.Download))
}

func (d *Device) enqueue(q device.Queue) device.Ticket { return device.Ticket(d.queued[q].Add(1)) }

// Info implements [device.Device].
func (d *Device) Info() device.Info { return d.info }

// Memory implements [device.Device].
func (d *Device) Memory() (free, total int64, err error) { return d.memory, d.memory, nil }

// Alloc implements [device.Device].
func (*Device) Alloc(size int64) (device.Slab, error) { return new(slab(size)), nil }

// Free implements [device.Device].
func (*Device) Free(device.Slab) error { return nil }

// Pin implements [device.Device].
func (*Device) Pin([]byte) error { return nil }

// Unpin implements [device.Device].
func (*Device) Unpin([]byte) error { return nil }

// Upload implements [device.Device]. Nothing is ever timed in a dry run.
func (d *Device) Upload(device.Buffer, []byte, device.Timer) (device.Ticket, error) {
	return d.enqueue(device.Upload), nil
}

// Download implements [device.Device].
func (d *Device) Download([]byte, device.Buffer, device.Timer) (device.Ticket, error) {
	return d.enqueue(device.Download), nil
}

// Zero implements [device.Device].
func (d *Device) Zero(device.Buffer, device.Timer) error { return d.Launch(nil, nil) }

// Launch implements [device.Device].
func (d *Device) Launch(k device.Kernel, _ device.Timer) error {
	if d.Watch != nil && k != nil {
		d.Watch(k)
	}
	d.enqueue(device.Compute)
	return nil
}

// Queued implements [device.Device].
func (d *Device) Queued(q device.Queue) device.Ticket { return device.Ticket(d.queued[q].Load()) }

// Mark implements [device.Device].
func (d *Device) Mark(q device.Queue) (device.Ticket, error) { return d.Queued(q), nil }

// Order implements [device.Device].
func (*Device) Order(_, _ device.Queue, _ device.Ticket) error { return nil }

// Wait implements [device.Device].
func (*Device) Wait(ctx context.Context, _ device.Queue, _ device.Ticket) error { return ctx.Err() }

// Close implements [device.Device].
func (*Device) Close() error { return nil }
