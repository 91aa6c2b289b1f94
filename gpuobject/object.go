package gpuobject

import (
	"runtime"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/gpuobject/internal/spill"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// Object is a handle to a matrix. Its methods may be called from any goroutine.
type Object struct{ *object }

// object is the state behind a handle. With no current copy anywhere, it is all zeros.
type object struct {
	m    *Manager
	size int64

	dev                      *deviceBlock
	host                     *hostBlock
	onDevice, onHost, onDisk bool // which copies are current
	freed                    bool
	epoch                    uint32
	written                  arena.Fence // the last kernels that wrote dev
	lane                     kernel.Lane // of the scope that last asked for it

	deviceLocks, hostLocks, prefetches int32
	writing                            bool // the one lease is a writer's
	replacing                          bool // that writer is still finding memory for another format

	candidate              bool // known to the policy
	listed                 hostList
	id, hostID             eviction.ID // valid while dev is set, and while listed
	uses, lastUse, nextUse uint64

	disk    *spill.Record
	origin  *origin // in place of disk, for an object that stands in a file
	job     *job    // between host and disk, not yet settled
	content []byte  // of constants, which have no other copy
	spec    Spec
	form    *packedForm // set while its copies are packed. size is then that of the packed form.
	notes   *notes
	tag     tag
}

// NewObject returns a matrix of zeros. It takes no memory until it is acquired.
func (m *Manager) NewObject(spec Spec) (*Object, error) {
	if err := spec.validate(); err != nil {
		return nil, spec.fail(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, ErrClosed
	}
	h := &Object{m.newObject(spec)}
	m.collector.watch(h)
	return h, nil
}

func (m *Manager) newObject(spec Spec) *object {
	return &object{m: m, spec: spec, size: spec.size(), epoch: m.epoch}
}

// lock takes the manager's mutex, unless h is no object. The handle lives until unlock.
func (h *Object) lock() bool {
	if h == nil || h.object == nil {
		return false
	}
	h.m.mu.Lock()
	return true
}

func (h *Object) unlock() {
	h.m.mu.Unlock()
	runtime.KeepAlive(h)
}

// Spec describes the object as it is now.
func (h *Object) Spec() Spec {
	if !h.lock() {
		return Spec{}
	}
	defer h.unlock()
	return h.spec
}

// State says where an object is and who uses it.
type State struct {
	// OnDevice, OnHost and OnDisk say which copies are current.
	OnDevice, OnHost, OnDisk bool
	// Dirty reports that only the device has the current values.
	Dirty bool
	// Locks counts the leases on the object.
	Locks int
	Freed bool
	// Packed reports that [Scope.Pack] has made it smaller.
	Packed bool
}

// State returns the object's state now.
func (h *Object) State() State {
	if !h.lock() {
		return State{Freed: true}
	}
	defer h.unlock()
	if h.m.closed || h.gone() {
		return State{Freed: true}
	}
	return State{OnDevice: h.onDevice, OnHost: h.onHost, OnDisk: h.onDisk, Dirty: h.dirty(), Locks: int(h.locks()), Packed: h.form != nil}
}

// SetNextUse tells the policy when the object is needed next, on any scale on
// which larger means later. See [eviction.Candidate].
func (h *Object) SetNextUse(when uint64) {
	if !h.lock() {
		return
	}
	defer h.unlock()
	if h.nextUse == when || h.m.closed {
		return
	}
	h.nextUse = when
	h.observeHint()
	h.withdraw()
	h.offer()
	if h.listed >= filed {
		h.listAs(unlisted)
		h.relist()
	}
}

// Evict gives up the object's device copy, which is first written back if it is dirty.
func (h *Object) Evict() error {
	if !h.lock() {
		return errNilObject
	}
	defer h.unlock()
	return h.m.persist(background, func() error {
		switch err := h.usable(); {
		case err != nil:
			return err
		case h.deviceLocks > 0:
			return h.fail(ErrLocked)
		case h.dev == nil:
			return nil
		}
		return h.evict(needed, h.m.root)
	})
}

// Free returns the object's memory to the pool, and reads nothing back. A second
// call changes nothing. An object under a lease is not freed: that is [ErrLocked].
func (h *Object) Free() error {
	if !h.lock() {
		return nil
	}
	defer h.unlock()
	return h.free(h.m.root)
}

// FreeNow is the eager Free: it goes on to [Manager.Trim].
func (h *Object) FreeNow() error {
	if err := h.Free(); err != nil || h == nil || h.object == nil {
		return err
	}
	return h.m.Trim()
}

func (o *object) free(act *stats.Activity) error {
	if o.m.closed || o.gone() {
		return nil
	}
	if o.locks() > 0 {
		return o.fail(ErrLocked)
	}
	o.freed = true
	o.observeFree()
	if o.dev != nil {
		act.Record(o.annotate(stats.Event{Kind: stats.Free, Bytes: o.dev.Size, Object: o.spec.Name, Detail: "pool"}), act.Now())
	}
	o.dropDevice()
	o.dropBacking()
	o.m.collector.forget(o)
	o.m.watchIdleSlabs()
	return nil
}

// become makes o the owner of next's format, memory and locks, and drops its own copies. next has no disk copy.
func (o *object) become(next *object) {
	o.dropDevice()
	o.dropBacking()
	next.withdraw()
	next.listAs(unlisted)
	o.spec, o.size, o.written, o.uses, o.lastUse = next.spec, next.size, next.written, next.uses, next.lastUse
	o.dev, o.id, o.onDevice, o.deviceLocks = next.dev, next.id, next.onDevice, next.deviceLocks
	o.host, o.onHost, o.hostLocks = next.host, next.onHost, next.hostLocks
	o.writing, o.replacing = next.writing, false
	if o.dev != nil {
		next.observeResidence(false)
		o.dev.Owner, o.m.residents.byID[o.id] = o, o
		o.observeResidence(true)
	}
	if o.host != nil {
		o.host.Owner = o
	}
	next.dev, next.host, next.onDevice, next.onHost, next.deviceLocks, next.hostLocks = nil, nil, false, false, 0, 0
	o.offer()
	o.relist()
}

func (o *object) locks() int32 {
	if o.replacing {
		return 1
	}
	return o.deviceLocks + o.hostLocks
}

func (o *object) dirty() bool { return o.onDevice && !o.onHost && !o.onDisk }

func (o *object) gone() bool { return o.freed || o.epoch != o.m.epoch && o.content == nil }

// charge returns the bytes that a copy of the object takes.
func (o *object) charge() int64 { return arena.Round(o.size) }

func (o *object) usable() error {
	switch {
	case o.m.closed:
		return ErrClosed
	case !o.gone():
		return nil
	case o.content != nil:
		return ErrPurged
	}
	return o.fail(ErrFreed)
}

func (o *object) fail(err error) error { return o.spec.fail(err) }

func (o *object) buffer() device.Buffer {
	if o.dev == nil {
		return device.Buffer{}
	}
	return device.Buffer{Slab: o.dev.Slab.Memory, Offset: o.dev.Offset, Size: o.size}
}

func (o *object) hostBytes() []byte {
	if o.host == nil {
		return nil
	}
	return o.host.Slab.Memory.bytes[o.host.Offset:][:o.size:o.size]
}
