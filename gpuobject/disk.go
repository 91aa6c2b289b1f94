package gpuobject

import (
	"errors"
	"fmt"
	"sync"

	"github.com/spillway-engine/spillway/gpuobject/internal/spill"
	"github.com/spillway-engine/spillway/stats"
)

// diskTier holds what fits neither the device nor the host.
type diskTier struct {
	*spill.Store
	budget  int64 // zero for none
	lent    int64 // to the files of others
	objects map[*object]struct{}
	inFiles map[*object]struct{} // these have no record
	jobs    []*job               // not yet settled, oldest first
	// refused is the file system's refusal of the last write. The next write takes it for a full budget.
	refused error
}

// Used returns the bytes that count toward the budget.
func (d *diskTier) Used() int64 { return d.Store.Used() + d.lent }

func (d *diskTier) lacks(bytes int64) bool { return d.budget > 0 && bytes > d.budget-d.Used() }

// dropCopies gives up the records of objects that are in memory too.
func (d *diskTier) dropCopies() {
	for o := range d.objects {
		if o.onDisk && o.job == nil && (o.onHost || o.onDevice) {
			o.dropDisk()
			o.reoffer()
		}
	}
}

// ReserveDisk counts bytes of the caller's own temporary files toward the disk budget, until release
// is first called. If they do not fit, the error is an [*OutOfMemoryError].
//
// Deprecated: it serves this module's engine, whose readers keep temporary files.
func (m *Manager) ReserveDisk(bytes int64) (release func(), err error) {
	if bytes < 0 {
		return nil, fmt.Errorf("cannot reserve %d bytes of disk", bytes)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	d := &m.disk
	if m.closed {
		return nil, ErrClosed
	}
	if d.lacks(bytes) {
		if d.dropCopies(); d.lacks(bytes) {
			return nil, d.outOfSpace(bytes, nil)
		}
		if err := d.Trim(); err != nil { // a last resort, under the mutex
			return nil, err
		}
	}
	d.lent += bytes
	m.root.UseDisk(d.Used())
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		d.lent -= bytes
		m.root.UseDisk(d.Used())
	}), nil
}

// lacksBacking reports whether err says that the host or the disk has no room.
func lacksBacking(err error) bool {
	if err == nil {
		return false
	}
	full, isFull := errors.AsType[*OutOfMemoryError](err)
	return errors.Is(err, errNoHostRoom) || isFull && full.Tier != DeviceTier
}

// placeOnDisk gives o a record. If the disk is full, the copies of objects that are in memory too go first.
func (m *Manager) placeOnDisk(o *object, act *stats.Activity) error {
	d := &m.disk
	full := func() bool { return d.refused != nil || d.lacks(o.size) }
	if full() {
		d.dropCopies()
	}
	if full() {
		if len(d.jobs) > 0 {
			return d.jobs[0] // it may leave a copy to spare
		}
		cause := d.refused
		d.refused = nil
		return d.outOfSpace(o.size, cause)
	}
	o.disk, d.objects[o] = d.Reserve(o.size), struct{}{}
	act.UseDisk(d.Used())
	return nil
}

func (d *diskTier) outOfSpace(need int64, cause error) error {
	return &OutOfMemoryError{Tier: DiskTier, Need: need, Locked: d.Used(), Budget: d.budget, Cause: cause}
}

// dropDisk gives up the record or the file, which no job uses.
func (o *object) dropDisk() {
	if o.dropOrigin(); o.disk == nil {
		return
	}
	d := &o.m.disk
	d.Release(o.disk)
	delete(d.objects, o)
	o.disk, o.onDisk, d.refused = nil, false, nil
	o.m.root.UseDisk(d.Used())
}

// writeOut starts to copy the host's values to disk, and returns the job.
func (o *object) writeOut(act *stats.Activity) error {
	if err := o.m.placeOnDisk(o, act); err != nil {
		return err
	}
	store, record := o.m.disk.Store, o.disk
	return o.startJob(stats.DiskWrite, func(bytes []byte, fill spill.Mover) error { return store.Write(record, bytes, fill) }, act)
}

// readBack starts to copy the disk's values to the host, and returns the job.
func (o *object) readBack(u urgency, act *stats.Activity) error {
	if o.job != nil {
		return o.job
	}
	if err := o.m.placeOnHost(o, u, act); err != nil {
		return err
	}
	return o.startJob(stats.DiskRead, o.diskReader(), act)
}

func (o *object) startJob(kind stats.Kind, move func([]byte, spill.Mover) error, act *stats.Activity) *job {
	m, bytes, event := o.m, o.hostBytes(), o.transfer(kind)
	dry := m.dry()
	o.job = m.start(&job{object: o, kind: kind, act: act}, o.host.Fence, func(fenceErr error) (err error) {
		if fenceErr != nil {
			return fenceErr
		}
		start := act.Now()
		if !dry {
			err = move(bytes, nil)
		}
		if err == nil {
			act.Record(event, start)
		}
		return err
	})
	o.relist()
	return o.job
}

// wrote notes the end of a write. A full disk is no error yet: the next attempt may find other room.
func (o *object) wrote(err error) error {
	if o.onDisk = err == nil; o.onDisk {
		return nil
	}
	d := &o.m.disk
	o.dropDisk()
	trimmed := d.Trim() // a last resort, under the mutex
	if spill.IsFull(err) {
		d.refused = err
		return trimmed
	}
	return o.fail(fmt.Errorf("spill to %s: %w", d.Dir(), errors.Join(err, trimmed)))
}

// read notes the end of a read. An error matters only to a request for the object, which would meet it again.
func (o *object) read(err error, act *stats.Activity) error {
	if o.onHost = err == nil; !o.onHost {
		if o.hostLocks == 0 {
			o.dropHost()
		}
		return o.fail(err)
	}
	if o.dev != nil && !o.onDevice {
		return o.upload(act) // at once, or another request could take the host block first
	}
	return nil
}
