package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/gpuobject/internal/spill"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/internal/shares"
	"github.com/spillway-engine/spillway/stats"
)

// Config sets up a [Manager]. The zero Config is ready to use.
type Config struct {
	// Budget is the most device memory to hold, in bytes. The default is 90% of what
	// is free. A device that uses the host's memory, as the CPU does, takes at most 75% of that.
	Budget int64
	// HostBudget is the most host memory to hold, in bytes. The default is 75% of what
	// is available, within a container's limit; if the device uses that memory too, what Budget leaves of 90%.
	HostBudget int64
	// DiskBudget is the most bytes to spill to disk. The default is all that the file system gives.
	DiskBudget int64
	// SpillDir is the folder to spill into. The default is $TMPDIR, or else the system's folder for large temporary files.
	SpillDir string
	// Policy chooses what to evict, and must serve no other manager. The default is [eviction.Lookahead].
	Policy eviction.Policy
	// Collection says what becomes of objects that are dropped without Free.
	Collection Collection
	// Debug records the Go caller of each lease and transfer. See [Object.History].
	Debug bool
	// Stats receives every allocation, memset, transfer and eviction.
	Stats *stats.Recorder
}

// Manager owns the objects of one device. Its methods may be called from any goroutine.
type Manager struct {
	dev   device.Device
	root  *stats.Activity
	total int64
	debug bool
	// oneCopy is set on a host device with no budget, where a second copy would only waste memory.
	oneCopy bool

	closing sync.Mutex
	// busy counts the work that uses our memory without holding mu. It grows only under mu, before Close.
	busy sync.WaitGroup

	// mu guards everything below, and every object, scope and lease. Copies are queued
	// under it. Only the last resorts, which say so, wait for the device or the disk under it.
	mu     auditedMutex
	closed bool
	budget int64
	pool   devicePool
	host   hostPool
	disk   diskTier

	policy    eviction.Policy
	residents roster
	clock     uint64
	epoch     uint32 // counts the calls of FreeAll

	scopes  []*Scope
	locked  int64         // device bytes under a lease, or of constants
	changed chan struct{} // closed at the next release; nil while nobody waits
	pauses  uint64        // counts the times that a request gave up mu while it held locks
	failure error         // of queued work, met in the background and not yet reported

	observer  observer
	collector collector
	constants constantCache
	kernels   kernelCache
}

// New returns a manager of dev's memory.
func New(dev device.Device, cfg Config) (*Manager, error) {
	if dev == nil {
		return nil, errors.New("a buffer manager needs a device")
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	free, total, err := dev.Memory()
	if err != nil {
		return nil, err
	}
	if cfg.Policy == nil {
		cfg.Policy = eviction.Lookahead()
	}
	if cfg.Stats == nil {
		cfg.Stats = stats.NewRecorder(stats.Options{})
	}
	m := &Manager{
		dev: dev, root: cfg.Stats.Root(), total: total, debug: cfg.Debug, oneCopy: cfg.Budget == 0 && dev.Info().Host,
		policy: cfg.Policy, collector: collector{mode: cfg.Collection},
		disk: diskTier{Store: spill.New(cfg.SpillDir), budget: cfg.DiskBudget, objects: map[*object]struct{}{}, inFiles: map[*object]struct{}{}},
	}
	m.budget, m.host.budget = freeMemory(dev.Info(), free).Budgets(cfg.Budget, cfg.HostBudget)
	m.pool.Arena, m.host.Arena = arena.New[device.Slab, object](), arena.New[hostSlab, object]()
	m.constants.init(m)
	m.mu.manager = m
	if cfg.SpillDir != "" && !m.dry() {
		if err := m.disk.Open(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (cfg *Config) validate() error {
	for tier, budget := range [...]int64{DeviceTier: cfg.Budget, HostTier: cfg.HostBudget, DiskTier: cfg.DiskBudget} {
		if budget < 0 {
			return fmt.Errorf("the %v budget is %d bytes, and must not be negative", Tier(tier), budget)
		}
	}
	if cfg.Collection > CollectNever {
		return fmt.Errorf("there is no collection mode %d", cfg.Collection)
	}
	return nil
}

// freeMemory returns what the default budgets are shares of, for a device with so many bytes free.
func freeMemory(info device.Info, free int64) shares.Memory {
	if info.Host {
		return shares.Memory{Device: free, Host: free, Same: true}
	}
	available, _ := hostmem.Available()
	return shares.Memory{Device: free, Host: available, Same: info.Features.HostMemory}
}

// Device returns the device whose memory m manages.
func (m *Manager) Device() device.Device { return m.dev }

// Close waits for queued work and frees all memory, that of unreleased leases too;
// only what a host lease still shows stays mapped until its Release. It leaves
// the device open, and may be called twice.
func (m *Manager) Close() error {
	m.closing.Lock()
	defer m.closing.Unlock()
	m.mu.Lock()
	again := m.closed
	m.closed = true
	m.wake()
	m.mu.Unlock()
	if again {
		return nil
	}
	m.busy.Wait()
	errs := []error{m.await(context.Background(), m.queued())}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.pool.Slabs() {
		errs = append(errs, m.dev.Free(s.Memory))
		m.root.Record(stats.Event{Kind: stats.Free, Bytes: s.Size, Detail: "slab"}, m.root.Now())
	}
	errs = append(errs, m.failure, m.closeHost(), m.disk.Close(), m.constants.close())
	m.disk.closeFiles()
	m.collector.close()
	m.pool.Arena = arena.New[device.Slab, object]()
	m.residents, m.scopes, m.locked, m.disk.objects, m.disk.jobs = roster{}, nil, 0, nil, nil
	m.root.Use(0, 0)
	m.root.UseDisk(0)
	return errors.Join(errs...)
}

// queued returns the point behind all work queued so far.
func (m *Manager) queued() (f arena.Fence) {
	_, hasLanes := m.dev.(laned)
	for q := device.Upload; q <= device.Download || hasLanes && int(q) < len(f); q++ {
		f[q] = m.dev.Queued(q)
	}
	return f
}

// unlocked runs wait without the mutex, and reports a manager that was closed meanwhile.
func (m *Manager) unlocked(wait func() error) error {
	m.pauses++
	m.mu.Unlock()
	err := wait()
	m.mu.Lock()
	if m.closed {
		return ErrClosed
	}
	return err
}

// await blocks until every queue has passed f.
func (m *Manager) await(ctx context.Context, f arena.Fence) error {
	var first error
	for q, t := range f {
		if t == 0 {
			continue
		}
		if err := m.dev.Wait(ctx, device.Queue(q), t); first == nil {
			first = err
		}
	}
	return first
}

// order makes later work on q start after the other queues have passed f.
func (m *Manager) order(q device.Queue, f arena.Fence) error {
	for other, t := range f {
		if t == 0 || device.Queue(other) == q {
			continue
		}
		if err := m.dev.Order(q, device.Queue(other), t); err != nil {
			return err
		}
	}
	return nil
}

// wake makes every waiting request look again.
func (m *Manager) wake() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// roster gives objects the small numbers by which a policy knows them.
type roster struct {
	byID  []*object
	spare []eviction.ID
}

func (r *roster) add(o *object) (id eviction.ID) {
	if n := len(r.spare); n > 0 {
		id, r.spare = r.spare[n-1], r.spare[:n-1]
		r.byID[id] = o
		return id
	}
	r.byID = append(r.byID, o)
	return eviction.ID(len(r.byID) - 1)
}

func (r *roster) remove(id eviction.ID) {
	r.byID[id] = nil
	r.spare = append(r.spare, id)
}

func (r *roster) len() int { return len(r.byID) - len(r.spare) }
