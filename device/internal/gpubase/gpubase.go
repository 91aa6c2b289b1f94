// Package gpubase is what the CUDA and OpenCL devices have in common: their life from Open to Close,
// the tickets of their queues, the list of their slabs, and the wording of their errors.
package gpubase

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/internal/journal"
)

// Device is embedded in a device, which sets ID and Copy before any other use.
type Device struct {
	ID string
	// Copy queues an upload or a download, whose bounds have been checked.
	Copy func(q device.Queue, b device.Buffer, host []byte, timer device.Timer) (device.Ticket, error)
	// Lanes is how many further compute queues it has.
	Lanes device.Queue
	// Progress holds the tickets of each queue.
	Progress [bounds.MostQueues]Progress

	life   sync.RWMutex // read-locked from Enter to Leave, and locked by Shut
	closed atomic.Bool
	shut   bool // under life
	lost   atomic.Pointer[error]

	compiles journal.Compiles
}

// Compiles implements [journal.Compiler].
func (d *Device) Compiles() *journal.Compiles { return &d.compiles }

// Usable returns an error if the device is closed or lost.
func (d *Device) Usable() error {
	if d.closed.Load() {
		return device.ErrClosed
	}
	return d.Lost()
}

// Lost returns the reason why the device no longer works, or nil.
func (d *Device) Lost() error {
	if lost := d.lost.Load(); lost != nil {
		return *lost
	}
	return nil
}

// Lose notes that queued work has failed, and returns the first such failure, which matches [device.ErrLost].
func (d *Device) Lose(cause error) error {
	err := fmt.Errorf("%s failed while running queued work, and its memory is lost; restart the process to use it again (%w)", d.ID, cause)
	d.lost.CompareAndSwap(nil, new(error(&classifiedError{err, device.ErrLost})))
	return d.Lost()
}

// Enter holds off Close. If it succeeds, Leave must follow.
func (d *Device) Enter() error {
	if err := d.Usable(); err != nil {
		return err
	}
	d.life.RLock()
	err := d.Usable()
	if err != nil {
		d.Leave()
	}
	return err
}

// Leave undoes Enter.
func (d *Device) Leave() { d.life.RUnlock() }

// Shut is the frame of Close. The first time, it calls release, once all who entered have left.
func (d *Device) Shut(release func() error) error {
	d.closed.Store(true)
	d.life.Lock()
	defer d.life.Unlock()
	if d.shut {
		return nil
	}
	d.shut = true
	err := release()
	if lost := d.Lost(); lost != nil {
		return lost // and not once for each call that failed
	}
	return err
}

// Unavailable returns cause as an error that matches [device.ErrUnavailable].
func Unavailable(cause error) error { return &classifiedError{cause, device.ErrUnavailable} }

// classifiedError reads as its cause, and also matches one of the errors of package device.
type classifiedError struct{ cause, class error }

func (e *classifiedError) Error() string   { return e.cause.Error() }
func (e *classifiedError) Unwrap() []error { return []error{e.class, e.cause} }

// Recover turns a panic into an error. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = errors.Join(*err, fmt.Errorf("panic: %v", cause))
	}
}
