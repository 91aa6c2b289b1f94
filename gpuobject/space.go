package gpuobject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/stats"
)

type (
	deviceBlock = arena.Block[device.Slab, object]
	deviceSlab  = arena.Slab[device.Slab, object]
)

const (
	// Slabs double in size between these two, so that there are few and little is reserved unused.
	firstSlab = 32 << 20
	maxSlab   = 4 << 30
	// driverPage is the unit in which a driver maps large allocations.
	driverPage = 2 << 20
	// slackShare is the share of the budget that may lie in scattered holes before they are joined by force.
	slackShare = 16
	// bytesPerLook is about what the link moves in the time that it takes to look at a block.
	bytesPerLook = 1 << 10
	// After a refusal the pool serves firstPatience requests before it asks again, and at most 1<<mostDoublings times as many.
	firstPatience, mostDoublings = 8, 9
)

// errNoRoom says that leases hold the memory that a request needs.
var errNoRoom = errors.New("no room")

// devicePool is the device memory that the budget is charged for.
type devicePool struct {
	*arena.Arena[device.Slab, object]
	peak, peakUsed int64
	// refused is the device's last refusal. While it is set, the pool evicts and does not grow.
	refused error
	// The pool asks again after patience more requests, and waits twice as long after each refusal in a row.
	patience, refusals int
}

// urgency says how far the search for memory may go.
type urgency uint8

const (
	spare  urgency = iota // takes only what is free
	early                 // a prefetch, which takes only the policy's victims
	needed                // a device lease
	hosted                // a host lease, which may also push others onto the device
)

// headroom returns the bytes that the pool may still take from the device.
func (m *Manager) headroom() int64 {
	if m.pool.refused != nil {
		return 0
	}
	return max(0, m.budget-m.pool.Reserved()) &^ (arena.Align - 1)
}

// ensureFreeSpace gives o a device block. It tries the pool, then a new slab, and then evicts.
func (m *Manager) ensureFreeSpace(o *object, u urgency, act *stats.Activity) error {
	need := o.charge()
	if p := &m.pool; p.refused != nil {
		if p.patience--; p.patience < 0 {
			p.refused = nil
		}
	}
	for reused := true; o.dev == nil; {
		start := act.Now()
		var b *deviceBlock
		if m.pool.Used()+need <= m.budget {
			b = m.pool.TakeFor(o.lane, need, o)
		}
		var err error
		switch {
		case b != nil:
			if o.admit(b); reused {
				act.Record(o.annotate(stats.Event{Kind: stats.Reuse, Bytes: need, Object: o.spec.Name}), start)
			}
		case m.headroom() >= need:
			err = m.grow(m.slabSize(need), need, act)
			reused = m.pool.refused != nil
		case u == spare:
			err = errNoRoom
		default:
			err = m.makeRoom(need, u, act)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeRoom takes one step toward a hole, or headroom, of need bytes.
func (m *Manager) makeRoom(need int64, u urgency, act *stats.Activity) error {
	free := min(m.pool.Reserved()+m.headroom(), m.budget) - m.pool.Used()
	// Joining holes takes a look at every block, so it comes first only where that is cheaper than an eviction.
	if free >= need && int64(m.residents.len()) <= need/bytesPerLook {
		if u != early {
			if joined, err := m.joinHoles(need, act); joined || err != nil {
				return err
			}
		}
		if joined, err := m.slideTogether(need, act); joined || err != nil {
			return err
		}
	}
	if free-need < m.budget/slackShare {
		if found, err := m.evictVictim(max(need-free, 1), u, act); found {
			return err
		}
	}
	if u == early || m.overBudget() && free < need {
		return errNoRoom
	}
	if joined, err := m.joinHoles(need, act); joined || err != nil {
		return err
	}
	if w, ok := m.pool.Cheapest(need, (*object).movable); ok {
		return evictAll(w.Owners(), act)
	}
	return m.vacate(need, act)
}

// evictVictim evicts the policy's choice, if it has one.
func (m *Manager) evictVictim(missing int64, u urgency, act *stats.Activity) (found bool, err error) {
	id, ok := m.policy.Victim(missing)
	if !ok {
		return false, nil
	}
	if all := m.residents.byID; int(id) >= len(all) || all[id] == nil || !all[id].candidate {
		return true, fmt.Errorf("the eviction policy chose object %d, which is not a candidate", id)
	}
	return true, m.residents.byID[id].evict(u, act)
}

// joinHoles makes a hole of need bytes by moving objects within the device, if there are holes for all that are in the way.
func (m *Manager) joinHoles(need int64, act *stats.Activity) (joined bool, err error) {
	w, ok := m.pool.Cheapest(need, (*object).movable)
	if !ok {
		return false, nil
	}
	inTheWay := w.Owners()
	slices.SortStableFunc(inTheWay, func(a, b *object) int { return cmp.Compare(b.size, a.size) })
	blocks := m.pool.Hold(w, &object{})
	held := len(blocks)
	defer func() {
		for _, b := range blocks {
			m.pool.Put(b)
		}
	}()
	for _, o := range inTheWay {
		b := m.pool.Take(o.dev.Size, o)
		if b == nil {
			return false, nil
		}
		blocks = append(blocks, b)
	}
	for i, o := range inTheWay {
		if blocks[held+i], err = o.moveTo(blocks[held+i], act); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (o *object) movable() bool { return o.deviceLocks == 0 }

func evictAll(objects []*object, act *stats.Activity) error {
	for _, o := range objects {
		if err := o.evict(needed, act); err != nil {
			return err
		}
	}
	return nil
}

// vacate trades slabs that are too small for need bytes of headroom, the emptiest first.
func (m *Manager) vacate(need int64, act *stats.Activity) error {
	slabs := m.unlockedSlabs()
	gain := m.budget - m.pool.Reserved()
	for _, s := range slabs {
		gain += s.Size
	}
	if gain < need || len(slabs) == 0 {
		return errNoRoom
	}
	for _, s := range slabs {
		if err := m.releaseSlab(s, act); err != nil || m.headroom() >= need {
			return err
		}
	}
	return nil
}

func (m *Manager) unlockedSlabs() []*deviceSlab { return yielding(m.pool.Slabs(), (*object).movable) }

// yielding returns the slabs whose owners are all movable, the emptiest first.
func yielding[S any](slabs []*arena.Slab[S, object], movable func(*object) bool) []*arena.Slab[S, object] {
	slabs = slices.DeleteFunc(slabs, func(s *arena.Slab[S, object]) bool {
		return slices.ContainsFunc(s.Owners(), func(o *object) bool { return !movable(o) })
	})
	slices.SortStableFunc(slabs, func(a, b *arena.Slab[S, object]) int { return cmp.Compare(a.Used(), b.Used()) })
	return slabs
}

// repack is the last resort of a request that is small enough but that the places
// of its own objects and of constants, or the sizes of the slabs, defeat. It empties
// the pool of all that is unlocked, and leaves one hole of need bytes if it can.
func (m *Manager) repack(need int64, act *stats.Activity) (err error) {
	for _, o := range m.residents.byID {
		if o != nil && o.movable() {
			if err := o.evict(needed, act); err != nil {
				return err
			}
		}
	}
	m.pool.refused = nil
	need += m.constants.lift()
	defer func() { err = cmp.Or(err, m.constants.restore(act)) }()
	for _, s := range m.unlockedSlabs() {
		if err := m.releaseSlab(s, act); err != nil {
			return err
		}
	}
	if need == 0 || m.headroom() < need {
		return nil
	}
	return m.grow(m.slabSize(need), need, act)
}

// slabSize returns the size of the next slab. It is a multiple of need, since tiles come in runs of one size.
func (m *Manager) slabSize(need int64) int64 {
	size := max(1, min(max(firstSlab, m.pool.Reserved()), maxSlab)/need) * need
	size = (size + driverPage - 1) &^ (driverPage - 1)
	if rest := m.headroom() - size; rest < max(need, size/4) {
		return m.headroom()
	}
	return size
}

// grow adds a slab of size bytes, or of fewer but at least need if the device is short.
func (m *Manager) grow(size, need int64, act *stats.Activity) error {
	for {
		start := act.Now()
		slab, err := m.dev.Alloc(size)
		switch {
		case err == nil:
			m.pool.refusals = 0
			m.addSlab(slab, act)
			act.Record(stats.Event{Kind: stats.Alloc, Bytes: size, Detail: "slab"}, start)
			return nil
		case !errors.Is(err, device.ErrOutOfMemory):
			return fmt.Errorf("allocate %d bytes: %w", size, err)
		case size == need:
			m.pool.refused, m.pool.patience = err, firstPatience<<min(m.pool.refusals, mostDoublings)
			m.pool.refusals++
			return nil
		}
		size = max(need, arena.Round(size/2))
	}
}

func (m *Manager) addSlab(slab device.Slab, act *stats.Activity) *deviceSlab {
	s := m.pool.Add(slab, slab.Size())
	m.pool.peak = max(m.pool.peak, m.pool.Reserved())
	m.reportUse(act)
	return s
}

// releaseSlab evicts what a slab holds, and returns it to the device. It is a last resort, which waits under the mutex.
func (m *Manager) releaseSlab(s *deviceSlab, act *stats.Activity) error {
	if err := evictAll(s.Owners(), act); err != nil {
		return err
	}
	start := act.Now()
	if err := m.await(background, s.Fence()); err != nil {
		return err
	}
	m.pool.Remove(s)
	m.pool.refused = nil
	m.reportUse(act)
	act.Record(stats.Event{Kind: stats.Free, Bytes: s.Size, Detail: "slab"}, start)
	return m.dev.Free(s.Memory)
}
