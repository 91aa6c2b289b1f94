package gpubase

import (
	"fmt"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
)

// Progress is how far one queue has come, in tickets.
type Progress struct {
	Queued, Reached atomic.Uint64
	// Ordered holds, for each other queue, a ticket that this one already waits for.
	Ordered [bounds.MostQueues]atomic.Uint64
}

// Has reports that the queue is known to have reached t.
func (p *Progress) Has(t device.Ticket) bool { return p.Reached.Load() >= uint64(t) }

// Queued implements [device.Device].
func (d *Device) Queued(q device.Queue) device.Ticket {
	if q >= bounds.MostQueues {
		return 0
	}
	return device.Ticket(d.Progress[q].Queued.Load())
}

// Check returns an error unless the device is usable and its queue q has given out t.
func (d *Device) Check(q device.Queue, t device.Ticket) error {
	if err := d.Usable(); err != nil {
		return err
	}
	if err := bounds.Queue(q, d.Lanes); err != nil {
		return err
	}
	return bounds.Ticket(t, d.Queued(q))
}

// InOrder reports that later work on q already starts after other has reached t.
func (d *Device) InOrder(q, other device.Queue, t device.Ticket) bool {
	return q == other || d.Progress[other].Has(t) || d.Progress[q].Ordered[other].Load() >= uint64(t)
}

// Upload implements [device.Device].
func (d *Device) Upload(dst device.Buffer, src []byte, timer device.Timer) (device.Ticket, error) {
	return d.transfer("upload", device.Upload, dst, src, timer)
}

// Download implements [device.Device].
func (d *Device) Download(dst []byte, src device.Buffer, timer device.Timer) (device.Ticket, error) {
	return d.transfer("download", device.Download, src, dst, timer)
}

func (d *Device) transfer(name string, q device.Queue, b device.Buffer, host []byte, timer device.Timer) (t device.Ticket, _ error) {
	err := bounds.Copy(b, len(host))
	if err == nil {
		t, err = d.Copy(q, b, host, timer)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}
