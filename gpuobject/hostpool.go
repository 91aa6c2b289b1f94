package gpuobject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/stats"
)

const (
	// Host slabs grow by a quarter of the pool between these two sizes.
	firstHostSlab = 1 << 20
	maxHostSlab   = 256 << 20
	// idleTime is how long a host slab stays empty, at least, before it is given back. A loop soon needs it again, and pinning is slow.
	idleTime = 5 * time.Second
)

// errNoHostRoom says that leases hold the host memory that a copy needs, or that the budget is too small for it.
var errNoHostRoom = errors.New("no room on the host")

type (
	hostBlock = arena.Block[hostSlab, object]
	hostRange = arena.Slab[hostSlab, object]
)

// hostSlab is memory outside the Go heap.
type hostSlab struct {
	bytes  []byte
	pinned bool
}

// hostList is a class of host copies that may be given up.
type hostList uint8

const (
	unlisted hostList = iota
	repeated          // the device has the same values: these go first, the oldest first
	filed             // a file has them, so that none need be written: these go next, by their next use
	sole              // these go by their next use
)

// hostPool holds the host's copies of objects.
type hostPool struct {
	*arena.Arena[hostSlab, object]
	budget  int64
	granted int64 // bytes that ReserveHost has taken out of the budget
	leaving int64 // bytes of slabs that are being given back

	// lists is nil until the pool is full for the first time, which spares most programs its upkeep.
	lists  *[sole + 1]eviction.Policy
	listed roster

	janitor *time.Timer
	lent    int      // host leases
	orphans [][]byte // slabs that host leases showed when the manager was closed
}

func (h *hostPool) headroom() int64 {
	return max(0, h.budget-h.Reserved()-h.leaving) &^ (arena.Align - 1)
}

func (h *hostPool) owners() (all []*object) {
	for _, s := range h.Slabs() {
		all = append(all, s.Owners()...)
	}
	return all
}

// relist puts the host copy into the list that suits the object's state.
func (o *object) relist() {
	switch {
	case o.m.host.lists == nil:
	case !o.onHost || o.hostLocks > 0 || o.job != nil:
		o.listAs(unlisted)
	case o.onDevice:
		o.listAs(repeated)
	case o.prefetches > 0 || o.deviceLocks > 0:
		o.listAs(unlisted)
	case o.inFile():
		o.listAs(filed)
	default:
		o.listAs(sole)
	}
}

func (o *object) listAs(list hostList) {
	if list == o.listed {
		return
	}
	h := &o.m.host
	if o.listed != unlisted {
		h.lists[o.listed].Remove(o.hostID)
		h.listed.remove(o.hostID)
	}
	if o.listed = list; list != unlisted {
		o.m.clock++
		o.hostID = h.listed.add(o)
		h.lists[list].Add(eviction.Candidate{ID: o.hostID, Size: o.host.Size, Uses: 1, LastUse: o.m.clock, NextUse: o.nextUse})
	}
}

// victim returns the next object of a list, or nil.
func (h *hostPool) victim(list hostList) *object {
	if h.lists == nil {
		h.lists = &[...]eviction.Policy{repeated: eviction.LRU(), filed: eviction.Lookahead(), sole: eviction.Lookahead()}
		all := h.owners()
		slices.SortStableFunc(all, func(a, b *object) int { return cmp.Compare(a.lastUse, b.lastUse) })
		for _, o := range all {
			o.relist()
		}
	}
	if id, ok := h.lists[list].Victim(1); ok {
		return h.listed.byID[id]
	}
	return nil
}

// placeOnHost gives o a host block, if it has none.
func (m *Manager) placeOnHost(o *object, u urgency, act *stats.Activity) error {
	for need := o.charge(); o.host == nil; {
		var err error
		switch o.host = m.host.Take(need, o); {
		case o.host != nil:
		case need > m.host.budget:
			err = errNoHostRoom
		case need <= m.host.headroom():
			err = m.growHost(need, act)
		default:
			err = m.makeHostRoom(need, u, act)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) growHost(need int64, act *stats.Activity) error {
	h := &m.host
	size := max(1, min(max(firstHostSlab, h.Reserved()/4), maxHostSlab)/need) * need
	if h.headroom()-size < need {
		size = h.headroom()
	}
	bytes, err := hostmem.Alloc(size)
	if err != nil && h.Reserved() >= need {
		h.budget = h.Reserved() // the system gives no more, so go on to disk
		return nil
	} else if err != nil {
		return &OutOfMemoryError{Tier: HostTier, Need: need, Budget: h.budget, Cause: err}
	}
	slab := hostSlab{bytes: bytes}
	if !m.dry() {
		if !m.dev.Info().Host {
			hostmem.Touch(bytes)
		}
		// Memory that cannot be pinned is slower to copy, but no less right.
		slab.pinned = m.dev.Pin(bytes) == nil
	}
	h.Add(slab, size)
	m.reportUse(act)
	return nil
}

// makeHostRoom takes one step toward a hole, or headroom, of need bytes.
func (m *Manager) makeHostRoom(need int64, u urgency, act *stats.Activity) error {
	h := &m.host
	if j := m.disk.find((*job).unwanted); j != nil {
		return j
	}
	if free := h.budget - h.Used(); free-need < h.budget/slackShare {
		o := cmp.Or(h.victim(repeated), h.victim(filed), h.victim(sole))
		if j := m.disk.find((*job).writes); j != nil && (o == nil || !o.onDevice && !o.onDisk) {
			return j // an earlier victim is on its way
		}
		if o != nil {
			return o.leaveHost(u, act)
		}
	}
	if u == early {
		return errNoHostRoom
	}
	if w, ok := h.Cheapest(need, (*object).mayLeaveHost); ok {
		return leaveHost(w.Owners(), u, act)
	}
	return m.vacateHost(need, u, act)
}

func (o *object) mayLeaveHost() bool { return o.hostLocks == 0 }

// vacateHost trades a slab that is too small for headroom, the emptiest first.
func (m *Manager) vacateHost(need int64, u urgency, act *stats.Activity) error {
	h := &m.host
	slabs, gain := yielding(h.Slabs(), (*object).mayLeaveHost), h.headroom()
	for _, s := range slabs {
		gain += s.Size
	}
	if gain < need {
		return errNoHostRoom
	}
	if err := leaveHost(slabs[0].Owners(), u, act); err != nil {
		return err
	}
	return m.retire(slabs[0])
}

func leaveHost(objects []*object, u urgency, act *stats.Activity) error {
	for _, o := range objects {
		if err := o.leaveHost(u, act); err != nil {
			return err
		}
	}
	return nil
}

// leaveHost frees the host block of an object with no host lease, or starts the job after which it can.
func (o *object) leaveHost(u urgency, act *stats.Activity) error {
	if o.job != nil {
		return o.job
	}
	if !o.onDevice && !o.onDisk {
		if err := o.copyElsewhere(u, act); err != nil {
			return err
		}
	}
	o.dropHost()
	o.reoffer()
	return nil
}

// copyElsewhere makes a second copy of what only the host has.
func (o *object) copyElsewhere(u urgency, act *stats.Activity) error {
	if o.dev != nil {
		return o.upload(act) // a request is about to
	}
	err := o.writeOut(act)
	if u != hosted || !lacksBacking(err) || o.m.ensureFreeSpace(o, spare, act) != nil {
		return err
	}
	if err = o.upload(act); err != nil && o.deviceLocks == 0 {
		o.dropDevice()
	}
	o.offer()
	return err
}

// retire starts to give back an empty slab.
func (m *Manager) retire(s *hostRange) *job {
	h, fence := &m.host, s.Fence()
	h.Remove(s)
	h.leaving += s.Size
	m.reportUse(m.root)
	return m.start(&job{slabBytes: s.Size}, fence, func(error) error { return m.unmap(s.Memory) })
}

// watchIdleSlabs sees to it that host slabs which stay empty are given back.
func (m *Manager) watchIdleSlabs() {
	if h := &m.host; h.janitor == nil && h.Reserved()-h.Used() > firstHostSlab {
		h.janitor = time.AfterFunc(idleTime, m.retireIdleSlabs)
	}
}

func (m *Manager) retireIdleSlabs() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	m.host.janitor = nil
	for _, s := range m.host.Slabs() {
		if s.Idle {
			_ = m.retire(s) // the job settles itself
		} else if s.Idle = s.Used() == 0; s.Idle {
			m.watchIdleSlabs()
		}
	}
}

func (m *Manager) unpin(s hostSlab) error {
	if !s.pinned {
		return nil
	}
	if err := m.dev.Unpin(s.bytes); err != nil {
		return fmt.Errorf("unpin %d bytes: %w", len(s.bytes), err)
	}
	return nil
}

func (m *Manager) unmap(s hostSlab) error { return errors.Join(m.unpin(s), hostmem.Free(s.bytes)) }

func (m *Manager) closeHost() (err error) {
	h := &m.host
	if h.janitor != nil {
		h.janitor.Stop()
	}
	for _, s := range h.Slabs() {
		if slices.ContainsFunc(s.Owners(), func(o *object) bool { return !o.mayLeaveHost() }) {
			err, h.orphans = errors.Join(err, m.unpin(s.Memory)), append(h.orphans, s.Memory.bytes)
		} else {
			err = errors.Join(err, m.unmap(s.Memory))
		}
	}
	h.Arena, h.lists, h.listed = arena.New[hostSlab, object](), nil, roster{}
	return errors.Join(err, m.unmapLent())
}

// unmapLent frees what Close kept for host leases, once none is left.
func (m *Manager) unmapLent() (err error) {
	if h := &m.host; h.lent == 0 {
		for _, bytes := range h.orphans {
			err = errors.Join(err, hostmem.Free(bytes))
		}
		h.orphans = nil
	}
	return err
}
