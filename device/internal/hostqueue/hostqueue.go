// Package hostqueue gives a device's three queues to work that is done by Go functions.
package hostqueue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
)

// Set is the queues of one device. The zero Set is ready for use.
// A queue is fed either by Submit or by Run, never by both.
type Set struct {
	// Lanes is how many further queues it has.
	Lanes   device.Queue
	queues  [bounds.MostQueues]queue
	closed  atomic.Bool
	workers sync.WaitGroup
	failure atomic.Pointer[error] // the first error of submitted work since the last Wait
}

// tickets holds a point in each queue.
type tickets [bounds.MostQueues]device.Ticket

type job struct {
	work  func() error
	after tickets
}

type queue struct {
	queued, reached atomic.Uint64
	turn            sync.RWMutex // held by Run

	mu       sync.Mutex
	after    tickets // what new work must wait for
	jobs     []job
	working  bool
	progress chan struct{} // closed when reached grows; nil while nobody waits
}

// Submit queues work for q's goroutine, and never blocks. If brief is set and
// the work could start at once, it is done on the spot instead.
func (s *Set) Submit(q device.Queue, brief bool, work func() error) (device.Ticket, error) {
	own := &s.queues[q]
	own.mu.Lock()
	defer own.mu.Unlock()
	if s.closed.Load() {
		return 0, device.ErrClosed
	}
	ticket := device.Ticket(own.queued.Add(1))
	if brief && len(own.jobs) == 0 && own.has(ticket-1) && s.have(own.after) {
		s.note(work())
		own.advance()
		return ticket, nil
	}
	own.jobs = append(own.jobs, job{work, own.after})
	if !own.working {
		own.working = true
		s.workers.Go(func() { s.drain(own) })
	}
	return ticket, nil
}

// drain does a queue's jobs until there are none.
func (s *Set) drain(own *queue) {
	own.mu.Lock()
	defer own.mu.Unlock()
	for len(own.jobs) > 0 {
		next := own.jobs[0]
		own.jobs[0], own.jobs = job{}, own.jobs[1:]
		own.mu.Unlock()
		s.await(next.after)
		s.note(next.work())
		own.mu.Lock()
		own.advance()
	}
	own.working = false
}

// Run does work on the caller's goroutine, after all that q was ordered behind. If alone is set, no other call runs beside it.
// The work takes its ticket when it has ended.
func (s *Set) Run(q device.Queue, alone bool, work func() error) error {
	own := &s.queues[q]
	if alone {
		own.turn.Lock()
		defer own.turn.Unlock()
	} else {
		own.turn.RLock()
		defer own.turn.RUnlock()
	}
	if s.closed.Load() {
		return device.ErrClosed
	}
	own.mu.Lock()
	after := own.after
	own.mu.Unlock()
	s.await(after)
	err := work()
	own.reached.Add(1)
	own.queued.Add(1)
	return err
}

// Queued implements [device.Device].
func (s *Set) Queued(q device.Queue) device.Ticket {
	if q >= bounds.MostQueues {
		return 0
	}
	return device.Ticket(s.queues[q].queued.Load())
}

// Mark implements [device.Device].
func (s *Set) Mark(q device.Queue) (device.Ticket, error) { return s.Queued(q), s.check(q, 0) }

// Order implements [device.Device].
func (s *Set) Order(q, other device.Queue, t device.Ticket) error {
	if err := errors.Join(bounds.Queue(q, s.Lanes), s.check(other, t)); err != nil {
		return err
	}
	if q != other && !s.queues[other].has(t) {
		own := &s.queues[q]
		own.mu.Lock()
		defer own.mu.Unlock()
		own.after[other] = max(own.after[other], t)
	}
	return nil
}

// Wait implements [device.Device].
func (s *Set) Wait(ctx context.Context, q device.Queue, t device.Ticket) error {
	if err := s.check(q, t); err != nil {
		return err
	}
	if !s.queues[q].await(t, ctx.Done()) {
		return ctx.Err()
	}
	return s.takeFailure()
}

// Closed reports whether Close was called.
func (s *Set) Closed() bool { return s.closed.Load() }

// Close refuses new work and waits for the rest. It returns an error of that work which no Wait has reported.
func (s *Set) Close() error {
	for i := range s.queues {
		own := &s.queues[i]
		own.mu.Lock()
		s.closed.Store(true)
		own.mu.Unlock()
	}
	for i := range s.queues {
		s.queues[i].turn.Lock()
		defer s.queues[i].turn.Unlock()
	}
	s.workers.Wait()
	return s.takeFailure()
}

func (s *Set) check(q device.Queue, t device.Ticket) error {
	if s.closed.Load() {
		return device.ErrClosed
	}
	if err := bounds.Queue(q, s.Lanes); err != nil {
		return err
	}
	return bounds.Ticket(t, s.Queued(q))
}

func (s *Set) note(err error) {
	if err != nil {
		failure := err
		s.failure.CompareAndSwap(nil, &failure)
	}
}

func (s *Set) takeFailure() error {
	if failure := s.failure.Swap(nil); failure != nil {
		return *failure
	}
	return nil
}

func (s *Set) have(all tickets) bool {
	for q, t := range all {
		if t > 0 && !s.queues[q].has(t) {
			return false
		}
	}
	return true
}

func (s *Set) await(all tickets) {
	for q, t := range all {
		if t > 0 {
			s.queues[q].await(t, nil)
		}
	}
}

func (q *queue) has(t device.Ticket) bool { return device.Ticket(q.reached.Load()) >= t }

// advance counts one job as done. The caller holds q.mu.
func (q *queue) advance() {
	q.reached.Add(1)
	if q.progress != nil {
		close(q.progress)
		q.progress = nil
	}
}

// await blocks until q has reached t, and reports false if cancel was closed first.
func (q *queue) await(t device.Ticket, cancel <-chan struct{}) bool {
	for !q.has(t) {
		q.mu.Lock()
		if q.progress == nil {
			q.progress = make(chan struct{})
		}
		progress := q.progress
		q.mu.Unlock()
		if q.has(t) {
			break
		}
		select {
		case <-progress:
		case <-cancel:
			return false
		}
	}
	return true
}
