package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/stats"
)

// Usage is what a manager holds, in bytes.
type Usage struct {
	// Total is all the memory that the device has, and Budget the most that the manager takes.
	Total, Budget int64
	// Reserved is the device memory taken from the driver, which is what the budget limits. Peak is its highest value.
	Reserved, Peak int64
	// Used is the part of Reserved that holds objects and constants, and PeakUsed its highest value.
	Used, PeakUsed int64
	// Locked is the part of Used that holds objects under a lease.
	Locked int64
	// HostReserved is the host memory taken, which HostBudget limits, and HostUsed the part that holds objects.
	HostBudget, HostReserved, HostUsed int64
	// DiskUsed is what the spill file holds, and what [Manager.ReserveDisk] has granted. DiskBudget is zero if there is no limit.
	DiskBudget, DiskUsed int64
	// Leaks counts the objects that the garbage collector found dropped without Free, and LeakedBytes is their size.
	Leaks, LeakedBytes int64
	// Collections counts the garbage collections that the manager prompted.
	Collections int64
}

// Percent returns the share of the budget that is used, from 0 to 100.
func (u Usage) Percent() float64 { return 100 * float64(u.Used) / float64(max(u.Budget, 1)) }

// Usage returns what the manager holds now.
func (m *Manager) Usage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Usage{
		Total: m.total, Budget: m.budget, Reserved: m.pool.Reserved(), Peak: m.pool.peak,
		Used: m.pool.Used(), PeakUsed: m.pool.peakUsed, Locked: m.locked - m.constants.charged(),
		HostBudget: m.host.budget + m.host.granted, HostReserved: m.host.Reserved() + m.host.granted, HostUsed: m.host.Used(),
		DiskBudget: m.disk.budget, DiskUsed: m.disk.Used(),
		Leaks: m.collector.leaks, LeakedBytes: m.collector.leakedBytes, Collections: m.collector.prompted,
	}
}

// SetBudget changes the device budget, and returns the old one. Shrinking evicts.
// Memory that lies around a locked object follows when its lease is released.
// If leases and constants hold more than the new budget, or eviction fails, the old one stays.
func (m *Manager) SetBudget(ctx context.Context, budget int64) (old int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch old = m.budget; {
	case m.closed:
		return old, ErrClosed
	case budget <= 0:
		return old, fmt.Errorf("the budget is %d bytes, and must be positive", budget)
	case budget < m.locked:
		return old, &OutOfMemoryError{Locked: m.locked, Budget: budget, Holders: m.holders(false)}
	}
	m.budget, m.pool.refused = budget, nil
	if err = m.shrink(ctx, m.root); err != nil && m.budget == budget {
		m.budget = old
	}
	m.wake()
	return old, err
}

func (m *Manager) overBudget() bool { return m.pool.Reserved() > m.budget }

// shrink gives back slabs until the pool fits the budget, as far as leases allow.
func (m *Manager) shrink(ctx context.Context, act *stats.Activity) error {
	return m.persist(ctx, func() error {
		for _, s := range m.unlockedSlabs() {
			if !m.overBudget() {
				return nil
			}
			if err := m.releaseSlab(s, act); err != nil {
				return err
			}
		}
		if m.overBudget() && m.locked > 0 && m.locked == m.constants.charged() {
			return m.repack(0, act)
		}
		for m.pool.Used() > m.budget {
			if found, err := m.evictVictim(m.pool.Used()-m.budget, needed, act); !found || err != nil {
				return err
			}
		}
		return nil
	})
}

// FreeAll frees every object, but no constant. While any lease is held it
// changes nothing, and reports [ErrLocked]. It may be called twice.
func (m *Manager) FreeAll() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	for _, s := range m.scopes {
		if s != m.constants.scope && len(s.leases) > 0 {
			return fmt.Errorf("%s holds a lease: %w", s.name, ErrLocked)
		}
	}
	all := slices.Concat(m.residents.byID, m.host.owners(), m.collector.objects())
	all = slices.AppendSeq(slices.AppendSeq(all, maps.Keys(m.disk.objects)), maps.Keys(m.disk.inFiles))
	for _, o := range all {
		if o != nil && o.content == nil {
			_ = o.free(m.root) // fails only under a lease
		}
	}
	m.epoch++ // frees those that hold no memory
	return nil
}

// Trim gives back all device slabs, host slabs and file space that hold nothing. It waits for their last users.
func (m *Manager) Trim() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	if err := m.trim(); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

func (m *Manager) trim() error {
	ctx := context.Background()
	var last arena.Fence
	for _, s := range m.pool.Slabs() {
		if s.Used() == 0 {
			last.Include(s.Fence())
		}
	}
	if err := m.unlocked(func() error { return errors.Join(m.await(ctx, last), m.disk.Trim()) }); err != nil {
		return err
	}
	for _, s := range m.pool.Slabs() {
		if s.Used() > 0 {
			continue
		}
		if err := m.releaseSlab(s, m.root); err != nil {
			return err
		}
	}
	return m.persist(ctx, func() error {
		for _, s := range m.host.Slabs() {
			if s.Used() == 0 {
				return m.retire(s)
			}
		}
		return nil
	})
}

func (m *Manager) reportUse(act *stats.Activity) { act.Use(m.pool.Reserved(), m.host.Reserved()) }
