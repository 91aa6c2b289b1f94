package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/typed"
	"github.com/spillway-engine/spillway/stats"
)

var errNoDriver = fmt.Errorf("it needs a CUDA device: %w", errors.ErrUnsupported)

// driverCall is a kernel that talks to NVIDIA's driver. As a kernel, it passes through every wrapper of a device.
type driverCall struct {
	name string
	call func(kernel.Native) error
}

func (d driverCall) Name() string { return d.name }

func (driverCall) OnHost(kernel.Host) error { return errNoDriver }

func (d driverCall) OnGPU(g kernel.GPU) error {
	if n, ok := g.(kernel.Native); ok {
		return d.call(n)
	}
	return errNoDriver
}

// question is a kernel that talks to a card's driver, and keeps its error from the device.
type question struct {
	name   string
	call   func(kernel.GPU) error
	answer atomic.Pointer[error]
}

func (q *question) Name() string { return q.name }

func (q *question) OnHost(kernel.Host) error { return nil }

func (q *question) OnGPU(g kernel.GPU) error {
	q.answer.Store(new(q.call(g)))
	return nil
}

// onDriver runs call and waits for it. The error wraps [errors.ErrUnsupported] on a device without NVIDIA's driver.
func (m *Manager) onDriver(ctx context.Context, name string, call func(kernel.Native) error) error {
	return m.onGPU(ctx, name, driverCall{name, call}.OnGPU)
}

// onGPU is onDriver for any card.
func (m *Manager) onGPU(ctx context.Context, name string, call func(kernel.GPU) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := m.enter(); err != nil {
		return err
	}
	defer m.busy.Done()
	if m.dev.Info().Host {
		return errNoDriver
	}
	q := &question{name: name, call: call}
	err := m.dev.Launch(q, nil)
	if err == nil && q.answer.Load() == nil { // a wrapper runs it later, and it writes to the caller's variables
		err = m.dev.Wait(background, device.Compute, m.dev.Queued(device.Compute))
	}
	if answer := q.answer.Load(); err == nil && answer != nil {
		return *answer
	} else if err == nil {
		return errNoDriver
	}
	return err
}

// enter holds off Close until m.busy.Done is called.
func (m *Manager) enter() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	m.busy.Add(1)
	return nil
}

// run queues a kernel on memory that the scope has leased.
func (s *Scope) run(k device.Kernel) error {
	return s.runAs(stats.Event{Kind: stats.Kernel, Object: k.Name()}, k)
}

func (s *Scope) runAs(e stats.Event, k device.Kernel) error {
	if err := s.m.enter(); err != nil {
		return err
	}
	defer s.m.busy.Done()
	return s.dev.Launch(k, s.act.Queue(e))
}

func (l *Lease) usable() error {
	if l == nil || l.scope == nil {
		return ErrNotLocked
	}
	l.scope.m.mu.Lock()
	defer l.scope.m.mu.Unlock()
	switch {
	case l.released:
		return ErrNotLocked
	case l.scope.m.closed:
		return ErrClosed
	}
	return nil
}

// Enqueue calls queue with the CUstream of the compute queue, on a thread where the card's context
// is current. Work that it puts into that stream, by any CUDA library, is ordered like a kernel of
// ours. queue must not call the manager or the device. Other devices report [errors.ErrUnsupported].
func (l *Lease) Enqueue(name string, queue func(stream uintptr) error) error {
	if err := l.usable(); err != nil {
		return err
	}
	if queue == nil {
		return errors.New("the function to enqueue is nil")
	}
	return l.scope.run(driverCall{name, func(n kernel.Native) error {
		n.Enqueue(queue)
		return nil
	}})
}

// Wait blocks until no queued work touches the lease's memory. Work on a stream
// of the caller's own may use it then, and must have ended before Release.
func (l *Lease) Wait(ctx context.Context) error {
	if err := l.usable(); err != nil {
		return err
	}
	m := l.scope.m
	var last arena.Fence
	last[l.scope.lane.Queue()] = l.scope.dev.Queued(device.Compute)
	m.mu.Lock()
	for _, c := range l.claims {
		if c.dev != nil {
			last.Include(c.dev.Fence)
		}
	}
	m.mu.Unlock()
	return m.await(ctx, last)
}

// AdoptPointer is [Scope.Adopt] for the start of an allocation that cuMemAlloc
// or cudaMalloc made in the card's primary context.
func (s *Scope) AdoptPointer(ctx context.Context, spec Spec, pointer uintptr) (*Object, error) {
	var slab kernel.Adopted
	err := s.m.onDriver(ctx, "adopt", func(n kernel.Native) (err error) {
		slab, err = n.Adopt(pointer)
		return err
	})
	if err != nil {
		return nil, spec.fail(fmt.Errorf("adopt a device pointer: %w", err))
	}
	o, err := s.Adopt(ctx, spec, slab)
	if err != nil {
		slab.Disown()
	}
	return o, err
}

// Adopt makes an object of memory that the caller allocated on the manager's device, and filled by work
// that has ended or is on the device's queues. If it succeeds, the memory is the manager's to free, and
// the caller must not use it again. It stays in place if the budget has room and its size is the
// object's, in multiples of 256 bytes; otherwise it is copied into the pool.
func (s *Scope) Adopt(ctx context.Context, spec Spec, slab device.Slab) (*Object, error) {
	m := s.m
	h, err := m.NewObject(spec)
	if err != nil {
		return nil, err
	}
	if err = m.checkSlab(slab, h.size); err == nil && !s.adoptInPlace(h, slab) {
		err = s.adoptCopy(ctx, h, slab)
	}
	if err != nil {
		return nil, errors.Join(spec.fail(err), h.Free())
	}
	return h, nil
}

func (m *Manager) checkSlab(slab device.Slab, size int64) error {
	if slab == nil || slab.Size() < size {
		return fmt.Errorf("the memory to adopt does not hold the object's %d bytes", size)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.pool.Slabs() {
		if s.Memory == slab {
			return errors.New("the memory to adopt is the manager's already")
		}
	}
	_, err := m.dev.Upload(device.Buffer{Slab: slab}, nil, nil) // fails for another device's
	return err
}

func (s *Scope) adoptInPlace(h *Object, slab device.Slab) bool {
	m := s.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.check(h) != nil || h.size == 0 || slab.Size() != h.charge() || slab.Size() > m.headroom() {
		return false
	}
	h.admit(m.pool.TakeWhole(m.addSlab(slab, s.act), h.object))
	s.act.Record(stats.Event{Kind: stats.Alloc, Bytes: slab.Size(), Detail: "adopted"}, s.act.Now())
	h.dev.Fence = m.queued()
	h.wroteOnDevice()
	h.offer()
	return true
}

func (s *Scope) adoptCopy(ctx context.Context, h *Object, slab device.Slab) error {
	m := s.m
	err := s.with(ctx, []Request{Out(h)}, func(l *Lease) error {
		if err := m.order(device.Compute, m.queued()); err != nil || h.size == 0 {
			return err
		}
		return s.run(&typed.MoveBytes{Dst: l.Buffer(0), Src: device.Buffer{Slab: slab, Size: h.size}})
	})
	if err == nil {
		err = m.await(background, m.queued())
	}
	if err != nil {
		return err
	}
	return m.dev.Free(slab)
}
