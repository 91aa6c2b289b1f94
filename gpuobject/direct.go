package gpuobject

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/stats"
)

// The last resorts, for an object that the host tier has no room for. They copy
// by way of Go's memory, and hold the manager's mutex while they wait.

// relayBytes is the most that goes between device and disk in one step.
const relayBytes = 1 << 20

// spillDirectly copies a dirty object from the device to disk.
func (o *object) spillDirectly(act *stats.Activity) error {
	m := o.m
	if err := m.placeOnDisk(o, act); err != nil {
		return err
	}
	start := act.Now()
	var err error
	if !m.dry() {
		err = m.disk.Write(o.disk, make([]byte, min(o.size, relayBytes)), o.fetch)
	}
	if err = o.wrote(err); err != nil {
		return err
	}
	if cause := m.disk.refused; !o.onDisk {
		m.disk.refused = nil
		return m.disk.outOfSpace(o.size, cause)
	}
	act.Record(o.transfer(stats.Download), start)
	act.Record(o.transfer(stats.DiskWrite), start)
	return nil
}

// loadDirectly copies an object from disk into its device block.
func (o *object) loadDirectly(act *stats.Activity) error {
	m, start := o.m, act.Now()
	if !m.dry() {
		if err := o.diskReader()(make([]byte, min(o.size, relayBytes)), o.store); err != nil {
			return o.fail(err)
		}
	}
	o.onDevice = true
	act.Record(o.transfer(stats.DiskRead), start)
	act.Record(o.transfer(stats.Upload), start)
	return nil
}

// privateCopy returns the values of an object that has no host copy.
func (o *object) privateCopy(act *stats.Activity) (bytes []byte, err error) {
	bytes = memory.Bytes(make([]uint64, (o.size+7)/8))[:o.size:o.size]
	start, kind := act.Now(), stats.Download
	switch {
	case !o.onDevice && !o.onDisk:
		return bytes, nil
	case o.onDevice:
		err = o.fetch(bytes, 0)
	default:
		if kind = stats.DiskRead; !o.m.dry() {
			err = o.diskReader()(bytes, nil)
		}
	}
	if err != nil {
		return nil, o.fail(err)
	}
	act.Record(o.transfer(kind), start)
	return bytes, nil
}

// fetch copies a part of the device block, and waits for it.
func (o *object) fetch(part []byte, offset int64) error {
	m := o.m
	if err := m.order(device.Download, o.filled()); err != nil {
		return err
	}
	t, err := m.dev.Download(part, o.buffer().From(offset), nil)
	if err != nil {
		return err
	}
	return m.dev.Wait(background, device.Download, t)
}

// store copies into a part of the device block, and waits for it.
func (o *object) store(part []byte, offset int64) error {
	m := o.m
	if err := m.order(device.Upload, o.dev.Fence); err != nil {
		return err
	}
	t, err := m.dev.Upload(o.buffer().From(offset), part, nil)
	if err != nil {
		return err
	}
	return m.dev.Wait(background, device.Upload, t)
}
