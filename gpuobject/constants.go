package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

const (
	// smallConstant is the largest constant that goes into constant memory, in bytes.
	smallConstant = 272
	// constantAlign suits a card's widest load.
	constantAlign = 16
	// Constant memory is charged to the budget page by page. Where a device has none, the charged pages stand in for it.
	pageSize = 4 << 10
	pages    = kernel.ConstantAreaSize / pageSize
)

// Constant is a small immutable buffer on a device. It is never evicted, and counts toward the budget.
type Constant struct {
	key  constantKey
	home *Object // a page that it shares, or an object of its own
	// page is the index of its page, or -1, and offset its place there.
	page   int
	offset int64
}

type constantKey struct {
	typ     matrix.Type
	content string
}

// constantCache holds a manager's constants. Their homes are objects under one lease that never ends.
type constantCache struct {
	scope   *Scope
	lease   *Lease
	entries map[constantKey]*Constant
	usage   ConstantUsage

	area   kernel.Area // nil where the device has no constant memory
	probed bool
	pages  []*Object
	filled [pages]int64
}

// ConstantUsage is what the cache of constants holds.
type ConstantUsage struct {
	// Entries counts the constants, and Bytes is the size of their values.
	Entries, Bytes int64
	// AreaBytes is the part of Bytes that lies in the 48 KiB area for small constants.
	AreaBytes int64
}

// Constants returns what the cache of constants holds.
func (m *Manager) Constants() ConstantUsage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.constants.usage
}

// NewConstant returns the constant that holds values on the scope's device. Equal values of one type give the same constant.
func NewConstant[T matrix.Element](ctx context.Context, s *Scope, values []T) (*Constant, error) {
	return s.constant(ctx, constantKey{matrix.TypeOf[T](), string(memory.Bytes(values))})
}

// ConstantOf returns the constant that holds the present cells of a dense object, in the object's format.
func (s *Scope) ConstantOf(ctx context.Context, o *Object) (*Constant, error) {
	l, err := s.AcquireHost(ctx, In(o))
	if err != nil {
		return nil, err
	}
	spec, content := o.Spec(), string(l.Bytes())
	if err := l.Release(); err != nil {
		return nil, err
	}
	if spec.Format == CSR {
		return nil, spec.fail(errNotDense)
	}
	return s.constant(ctx, constantKey{spec.Type, content})
}

// On returns the same constant on the device of another scope.
func (c *Constant) On(ctx context.Context, s *Scope) (*Constant, error) {
	if c == nil || !c.home.lock() {
		return nil, errNilObject
	}
	err := c.home.usable()
	c.home.unlock()
	if err != nil {
		return nil, err
	}
	return s.constant(ctx, c.key)
}

// In asks for the constant's memory, in [Scope.Acquire].
func (c *Constant) In() Request {
	if c == nil {
		return Request{}
	}
	return Request{c.home, reads, &detail{constant: c}}
}

// Type returns the type of the values.
func (c *Constant) Type() matrix.Type { return c.key.typ }

// Len returns the number of values.
func (c *Constant) Len() int { return len(c.key.content) / int(c.key.typ.Size()) }

// InArea reports whether the constant lies in the area for small constants, which on a card is constant memory.
func (c *Constant) InArea() bool { return c.page >= 0 }

func (c *Constant) size() int64 { return int64(len(c.key.content)) }

func (c *Constant) buffer() device.Buffer { return c.home.contentBuffer().Slice(c.offset, c.size()) }

func (s *Scope) constant(ctx context.Context, key constantKey) (*Constant, error) {
	m, cache := s.m, &s.m.constants
	if err := m.probeArea(ctx); err != nil {
		return nil, err
	}
	var home *Lease // of a new object, once one is known to be needed
	for {
		m.mu.Lock()
		c, wanted, err := cache.place(key, home, s)
		m.mu.Unlock()
		if wanted == nil {
			return c, err
		}
		if home, err = s.Acquire(ctx, In(wanted)); err != nil {
			return nil, err
		}
	}
}

// place finds or adds a constant, or else returns the object that it needs for a home. It ends the lease on that.
func (cache *constantCache) place(key constantKey, home *Lease, s *Scope) (c *Constant, wanted *Object, err error) {
	m, size := s.m, int64(len(key.content))
	if home != nil {
		defer cache.freeIfUnlocked(home)
	}
	if m.closed || s.closed {
		return nil, nil, ErrClosed
	}
	if c := cache.entries[key]; c != nil {
		return c, nil, nil
	}
	c = &Constant{key: key, page: -1}
	homeSize := size
	if size > 0 && size <= smallConstant {
		if c.page = slices.IndexFunc(cache.filled[:], func(n int64) bool { return n+size <= pageSize }); c.page >= 0 {
			c.offset, homeSize = cache.filled[c.page], pageSize
		}
	}
	switch {
	case c.page >= 0 && c.page < len(cache.pages):
		c.home = cache.pages[c.page]
	case home == nil || home.claims[0].size != homeSize:
		o := m.newObject(Spec{Name: "constant", Rows: homeSize, Cols: 1, Type: matrix.Bool})
		if o.content = make([]byte, homeSize); c.page < 0 {
			copy(o.content, key.content)
		}
		return nil, &Object{o}, nil
	default:
		c.home = cache.lockHome(home, c.page >= 0)
	}
	return c, nil, cache.add(c, s.act)
}

// lockHome locks the object of a lease for good.
func (cache *constantCache) lockHome(home *Lease, isPage bool) *Object {
	h := home.claims[0].handle
	h.lockDevice()
	cache.lease.claims = append(cache.lease.claims, claim{object: h.object, handle: h, access: reads})
	if isPage {
		cache.pages = append(cache.pages, h)
	}
	return h
}

func (cache *constantCache) freeIfUnlocked(home *Lease) {
	if !home.released {
		home.release()
	}
	if o := home.claims[0].object; o.deviceLocks == 0 {
		_ = o.free(home.scope.act) // fails only under a lease
	}
}

func (cache *constantCache) add(c *Constant, act *stats.Activity) error {
	if c.InArea() {
		page := c.home
		page.content = slices.Clone(page.content) // a queued upload may still read the old one
		copy(page.content[c.offset:], c.key.content)
		if page.onDevice {
			if err := page.uploadContent(c.offset, c.size(), act); err != nil {
				return err
			}
		}
		cache.filled[c.page] = (c.offset + c.size() + constantAlign - 1) &^ (constantAlign - 1)
		cache.usage.AreaBytes += c.size()
	}
	cache.entries[c.key] = c
	cache.usage.Entries++
	cache.usage.Bytes += c.size()
	return nil
}

// contentBuffer returns where the content of a constant's home lies.
func (o *object) contentBuffer() device.Buffer {
	cache := &o.m.constants
	if cache.area != nil {
		if page := slices.IndexFunc(cache.pages, func(h *Object) bool { return h.object == o }); page >= 0 {
			return device.Buffer{Slab: cache.area, Offset: int64(page) * pageSize, Size: pageSize}
		}
	}
	return o.buffer()
}

func (o *object) uploadContent(offset, size int64, act *stats.Activity) error {
	m := o.m
	err := m.order(device.Upload, o.dev.Fence)
	var t device.Ticket
	if err == nil {
		e := o.transfer(stats.Upload)
		e.Bytes = size
		t, err = m.dev.Upload(o.contentBuffer().From(offset), o.content[offset:][:size], act.Queue(e))
	}
	if err != nil {
		return o.fail(fmt.Errorf("upload: %w", err))
	}
	o.dev.Fence[device.Upload], o.onDevice = t, true
	return nil
}

// probeArea asks the device for constant memory, the first time.
func (m *Manager) probeArea(ctx context.Context) error {
	m.kernels.probing.Lock()
	defer m.kernels.probing.Unlock()
	cache := &m.constants
	if cache.probed {
		return nil
	}
	err := m.onDriver(ctx, "constant memory", func(n kernel.Native) (err error) {
		cache.area, err = n.ConstantArea()
		return err
	})
	if cache.probed = err == nil || errors.Is(err, errors.ErrUnsupported); cache.probed {
		return nil
	}
	return err
}

// PurgeConstants empties the cache of constants, and waits for the kernels that are queued.
// Using one of them afterwards is [ErrPurged]. While a lease holds one, nothing changes: that is [ErrLocked].
func (m *Manager) PurgeConstants(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	cache := &m.constants
	if slices.ContainsFunc(cache.lease.claims, func(c claim) bool { return c.deviceLocks > 1 }) {
		return fmt.Errorf("purge the constants: %w", ErrLocked)
	}
	queued := m.queued()
	if err := m.order(device.Upload, queued); err != nil { // the area may be filled again before the wait ends
		return err
	}
	for _, c := range cache.lease.claims {
		c.unlockDevice()
		_ = c.free(m.root) // fails only under a lease
	}
	cache.empty()
	m.wake()
	return m.unlocked(func() error { return m.await(ctx, queued) })
}

func (cache *constantCache) init(m *Manager) {
	cache.scope = &Scope{m: m, dev: m.dev, name: "constants", waiting: true}
	cache.lease = &Lease{scope: cache.scope}
	cache.scope.leases = []*Lease{cache.lease}
	m.scopes = append(m.scopes, cache.scope)
	cache.empty()
}

func (cache *constantCache) empty() {
	cache.entries, cache.usage = map[constantKey]*Constant{}, ConstantUsage{}
	cache.lease.claims, cache.pages, cache.filled = nil, nil, [pages]int64{}
}

func (cache *constantCache) close() error {
	cache.empty()
	if cache.area == nil {
		return nil
	}
	return cache.area.Unload()
}

// charged returns the device bytes that the constants hold.
func (cache *constantCache) charged() (total int64) {
	for i := range cache.lease.claims {
		if b := cache.lease.claims[i].dev; b != nil {
			total += b.Size
		}
	}
	return total
}

// lift takes the constants that no other lease holds out of the pool, for restore to put them side by side.
func (cache *constantCache) lift() (total int64) {
	for _, c := range cache.lease.claims {
		if c.deviceLocks == 1 && c.dev != nil {
			total += c.dev.Size
			c.m.locked -= c.dev.Size
			c.dropDevice()
		}
	}
	return total
}

// restore puts back what lift took. One that finds no room comes back with its next lease.
func (cache *constantCache) restore(act *stats.Activity) error {
	for _, c := range cache.lease.claims {
		if c.dev != nil || c.size == 0 {
			continue
		}
		err := c.m.ensureFreeSpace(c.object, spare, act)
		if err == nil {
			err = c.fill(act)
		}
		if err = unlessShort(err); err != nil {
			return err
		}
	}
	return nil
}
