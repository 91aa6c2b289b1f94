package gpuobject

import (
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/internal/kernel/typed"
	"github.com/spillway-engine/spillway/stats"
)

// How an object's copies come and go. The caller holds the manager's mutex.

// admit gives the object a device block, whose content is not yet the object's.
func (o *object) admit(b *deviceBlock) {
	m := o.m
	m.clock++
	o.id, o.dev, o.written, o.uses, o.lastUse = m.residents.add(o), b, arena.Fence{}, 0, m.clock
	if o.deviceLocks > 0 {
		m.locked += b.Size
	}
	m.pool.peakUsed = max(m.pool.peakUsed, m.pool.Used())
	o.observeResidence(true)
}

// offer makes the object a candidate for eviction, if nothing holds it.
func (o *object) offer() {
	if o.candidate || o.dev == nil || o.deviceLocks > 0 || o.prefetches > 0 {
		return
	}
	o.candidate = true
	o.m.policy.Add(eviction.Candidate{
		ID: o.id, Size: o.dev.Size, Uses: max(o.uses, 1), LastUse: o.lastUse, NextUse: o.nextUse, Dirty: o.dirty(),
	})
}

func (o *object) withdraw() {
	if o.candidate {
		o.candidate = false
		o.m.policy.Remove(o.id)
	}
}

// reoffer tells the policy that a candidate has changed.
func (o *object) reoffer() {
	if o.candidate {
		o.withdraw()
		o.offer()
	}
}

func (o *object) dropDevice() {
	if o.dev == nil {
		return
	}
	o.observeResidence(false)
	o.withdraw()
	o.m.residents.remove(o.id)
	o.m.pool.Put(o.dev)
	o.dev, o.onDevice = nil, false
	o.relist()
}

// dropHost gives up the host block, which no job uses.
func (o *object) dropHost() {
	if o.host != nil {
		o.listAs(unlisted)
		o.m.host.Put(o.host)
	}
	o.host, o.onHost = nil, false
}

// dropBacking gives up the copies on host and disk.
func (o *object) dropBacking() {
	if o.job != nil {
		o.abandonJob()
	}
	o.dropHost()
	o.dropDisk()
}

// evict frees the device block of an object with no device lease. If it fails, the object stays as it was.
func (o *object) evict(u urgency, act *stats.Activity) error {
	start, detail := act.Now(), "clean"
	if o.dirty() {
		detail = "dirty"
		err := o.download(u, act)
		if u != early && errors.Is(err, errNoHostRoom) {
			err = o.spillDirectly(act)
		}
		if err != nil {
			return err
		}
	}
	o.dropDevice()
	act.Record(o.annotate(stats.Event{Kind: stats.Evict, Bytes: o.size, Object: o.spec.Name, Detail: detail}), start)
	return nil
}

// download queues a copy of the device's values to the host, which has none.
func (o *object) download(u urgency, act *stats.Activity) error {
	m := o.m
	if err := m.placeOnHost(o, u, act); err != nil {
		return err
	}
	// The copy follows whatever filled the device block, and any upload that still reads the host block.
	after := o.filled()
	after[device.Upload] = max(after[device.Upload], o.host.Fence[device.Upload])
	err := m.order(device.Download, after)
	var t device.Ticket
	if err == nil {
		t, err = m.dev.Download(o.hostBytes(), o.buffer(), act.Queue(o.transfer(stats.Download)))
	}
	if err != nil {
		if o.hostLocks == 0 {
			o.dropHost()
		}
		return o.fail(fmt.Errorf("download: %w", err))
	}
	o.dev.Fence[device.Download], o.host.Fence[device.Download] = t, t
	o.onHost = true
	if u == hosted {
		o.reoffer()
	}
	o.relist()
	return nil
}

// filled returns the point from which the device block holds the object's values.
func (o *object) filled() arena.Fence {
	f := o.written
	f[device.Upload] = o.dev.Fence[device.Upload]
	return f
}

// fill makes the device block current, from wherever the values are.
func (o *object) fill(act *stats.Activity) error {
	switch {
	case o.onHost:
		return o.upload(act)
	case o.content != nil:
		return o.uploadContent(0, o.size, act)
	case !o.onDisk:
		return o.zero(act)
	}
	err := o.readBack(needed, act)
	if lacksBacking(err) {
		return o.loadDirectly(act)
	}
	return err
}

// upload queues a copy of the host's values into the device block.
func (o *object) upload(act *stats.Activity) error {
	m := o.m
	// The copy follows the last users of the device block, and the download that fills the host block.
	after := o.dev.Fence
	after[device.Download] = max(after[device.Download], o.host.Fence[device.Download])
	err := m.order(device.Upload, after)
	var t device.Ticket
	if err == nil {
		t, err = m.dev.Upload(o.buffer(), o.hostBytes(), act.Queue(o.transfer(stats.Upload)))
	}
	if err != nil {
		return o.fail(fmt.Errorf("upload: %w", err))
	}
	o.dev.Fence[device.Upload], o.host.Fence[device.Upload] = t, t
	o.onDevice = true
	o.shedHost()
	o.relist()
	return nil
}

// shedHost drops a host copy that only repeats memory of the same kind.
func (o *object) shedHost() {
	if o.m.oneCopy && o.onDevice && o.hostLocks == 0 && o.job == nil && o.host != nil {
		o.dropHost()
		o.reoffer()
	}
}

// zero queues the clearing of the device block.
func (o *object) zero(act *stats.Activity) error {
	m := o.m
	err := m.order(device.Compute, o.dev.Fence)
	if err == nil {
		err = m.dev.Zero(o.buffer(), act.Queue(o.event(stats.Memset)))
	}
	if err != nil {
		return o.fail(fmt.Errorf("memset: %w", err))
	}
	o.wroteOnDevice()
	return nil
}

func (o *object) wroteOnDevice() {
	t := o.m.dev.Queued(device.Compute)
	o.written[device.Compute], o.dev.Fence[device.Compute], o.onDevice = t, t, true
}

// moveTo queues a copy of the device block into b, which takes its place. It returns the block that is left over.
func (o *object) moveTo(b *deviceBlock, act *stats.Activity) (*deviceBlock, error) {
	old, after := o.dev, b.Fence
	after.Include(o.filled())
	if err := o.queueMove(device.Buffer{Slab: b.Slab.Memory, Offset: b.Offset, Size: o.size}, after, act); err != nil {
		return b, err
	}
	o.dev = b
	o.wroteOnDevice()
	old.Fence[device.Compute] = o.written[device.Compute]
	return old, nil
}

// queueMove queues a copy of the device block, which waits for a fence.
func (o *object) queueMove(to device.Buffer, after arena.Fence, act *stats.Activity) error {
	err := o.m.order(device.Compute, after)
	if err == nil {
		e := o.event(stats.Convert)
		e.Detail = "move"
		err = o.m.dev.Launch(&typed.MoveBytes{Dst: to, Src: o.buffer()}, act.Queue(e))
	}
	if err != nil {
		return o.fail(fmt.Errorf("move: %w", err))
	}
	return nil
}

func (o *object) event(kind stats.Kind) stats.Event {
	return o.annotate(stats.Event{Kind: kind, Bytes: o.size, Object: o.spec.Name})
}

// transfer is event for a copy between tiers.
func (o *object) transfer(kind stats.Kind) stats.Event {
	if o.m.debug {
		o.remember(kind.String())
	}
	return o.event(kind)
}
