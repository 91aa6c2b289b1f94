package gpuobject

import (
	"errors"
	"fmt"
	"sync"

	"github.com/spillway-engine/spillway/internal/invariants"
)

// auditedBlocks is the most blocks and disk records that an operation pays for auditing.
// A manager with n times as many is audited after every nth operation, so that no build is quadratic.
const auditedBlocks = 256

// auditedMutex is a manager's mutex. In a build with -race or the tag "invariants", Unlock first
// audits the manager's accounts. It panics if they are wrong, which is a bug in this package.
type auditedMutex struct {
	sync.Mutex
	manager *Manager
	skips   int
}

// Lock tries for some microseconds before it sleeps. The mutex is mostly held for less than one, and waking takes tens.
func (mu *auditedMutex) Lock() {
	const tries = 1 << 14
	for range tries {
		if mu.TryLock() {
			return
		}
	}
	mu.Mutex.Lock()
}

func (mu *auditedMutex) Unlock() {
	if invariants.Enabled {
		mu.auditAndUnlock()
		return
	}
	mu.Mutex.Unlock()
}

func (mu *auditedMutex) auditAndUnlock() {
	defer mu.Mutex.Unlock()
	if mu.skips--; mu.skips >= 0 || mu.manager == nil || mu.manager.closed {
		return
	}
	blocks, err := mu.manager.audit()
	if err != nil {
		panic(fmt.Errorf("gpuobject: the accounts are wrong: %w", err))
	}
	mu.skips = blocks / auditedBlocks
}

// recount is what an audit finds by walking over all blocks and leases.
type recount struct {
	residents, listed int
	lockedBytes       int64
	// These are the objects' own counts of their locks, less the leases that hold them.
	deviceLocks, hostLocks int32
}

// audit compares the manager's totals and lists with its blocks, objects and leases, and returns how many blocks and records it saw.
// The race detector is spared these reads, which are all under the mutex.
//
//go:norace
func (m *Manager) audit() (blocks int, _ error) {
	var found recount
	onDevice, err := m.pool.Audit(found.deviceBlock)
	if err != nil {
		return 0, fmt.Errorf("on the device: %w", err)
	}
	onHost, err := m.host.Audit(found.hostBlock)
	if err != nil {
		return 0, fmt.Errorf("on the host: %w", err)
	}
	for o := range m.disk.objects {
		if o.disk == nil {
			return 0, o.fail(errors.New("it is listed as on disk, but has no record"))
		}
		if err := o.audit(); err != nil {
			return 0, err
		}
	}
	for _, s := range m.scopes {
		for _, l := range s.leases {
			if err := found.lease(l); err != nil {
				return 0, err
			}
		}
	}
	booked := recount{residents: m.residents.len(), listed: m.host.listed.len(), lockedBytes: m.locked}
	switch {
	case found != booked:
		return 0, fmt.Errorf("they say %+v, but there is %+v", booked, found)
	case m.host.Reserved() > m.host.budget:
		return 0, fmt.Errorf("the host holds %d bytes of a budget of %d", m.host.Reserved(), m.host.budget)
	case m.disk.lacks(0):
		return 0, fmt.Errorf("the disk holds %d bytes of a budget of %d", m.disk.Used(), m.disk.budget)
	}
	return onDevice + onHost + len(m.disk.objects), nil
}

//go:norace
func (r *recount) deviceBlock(b *deviceBlock) error {
	o := b.Owner
	if all := o.m.residents.byID; o.dev != b || b.Size != o.charge() || int(o.id) >= len(all) || all[o.id] != o {
		return o.fail(fmt.Errorf("it does not know its block of %d bytes, or is not listed as resident", b.Size))
	}
	r.residents++
	if r.deviceLocks += o.deviceLocks; o.deviceLocks > 0 {
		r.lockedBytes += b.Size
	}
	return o.audit()
}

//go:norace
func (r *recount) hostBlock(b *hostBlock) error {
	o := b.Owner
	if o.host != b || b.Size != o.charge() {
		return o.fail(fmt.Errorf("it does not know its block of %d bytes", b.Size))
	}
	if r.hostLocks += o.hostLocks; o.listed != unlisted {
		r.listed++
	}
	return o.audit()
}

//go:norace
func (r *recount) lease(l *Lease) error {
	for i := range l.claims {
		o := l.claims[i].object
		switch {
		case l.onHost && o.hostLocks <= 0, !l.onHost && o.deviceLocks <= 0, o.freed:
			return o.fail(fmt.Errorf("%s holds a lease on it, but it is not locked", l.scope.name))
		case l.onHost && o.host != nil:
			r.hostLocks--
		case !l.onHost && o.dev != nil:
			r.deviceLocks--
		}
	}
	return nil
}

// audit checks the state of an object that holds memory.
//
//go:norace
func (o *object) audit() error {
	var problem string
	switch {
	case o.onDevice && o.dev == nil, o.onHost && o.host == nil, o.onDisk && o.disk == nil && !o.inFile():
		problem = "a copy counts as current, but has no memory"
	case o.inFile() && !o.freed && (o.disk != nil || !o.onDisk):
		problem = "it stands in a file, but that is not its copy on disk"
	case o.freed && o.job == nil:
		problem = "it is freed, but holds memory"
	case o.candidate != (o.dev != nil && o.deviceLocks == 0 && o.prefetches == 0):
		problem = "the policy must know it exactly while it can be evicted"
	case o.listed != unlisted && (!o.onHost || o.hostLocks > 0 || o.job != nil):
		problem = "its host copy is listed as one to give up, but is in use"
	case min(o.deviceLocks, o.hostLocks, o.prefetches) < 0:
		problem = "it was unlocked more often than locked"
	default:
		return nil
	}
	return o.fail(errors.New(problem))
}
