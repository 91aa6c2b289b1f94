package cuda

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/gpubase"
)

const (
	// sweepMarks is the number of marks from which a stream looks for passed ones before it makes more events.
	sweepMarks = 32
	// maxMarks is the number of marks at which queueing blocks until the card has caught up a little.
	maxMarks = 2048
)

// stream is one queue: a CUDA stream, and the events that tell how far it has come.
//
// An event is reused once its ticket is reached, only in the same stream, and is
// not destroyed before Close. So it may be queried or waited for with no lock
// held: at worst it has come to stand for a later point.
type stream struct {
	handle uintptr
	*gpubase.Progress

	// issuing is held while work or an event goes into the stream, which may block. It is taken before mu.
	issuing sync.Mutex
	backlog *backlog // nil for a stream of copies

	mu           sync.Mutex
	marks        []mark // not yet known to be passed, in order
	plain, timed eventPool
	clock        clock
}

// point is an event that was recorded right after the operation with that ticket.
type point struct {
	ticket device.Ticket
	event  uintptr
}

// mark is a point, with what must be kept or done until the stream has passed it.
type mark struct {
	point
	host   []byte // the host's side of a copy
	timer  device.Timer
	start  uintptr // with a timer: the event before the operation
	issued time.Time
}

func (s *stream) open(c *caller) (err error) {
	s.plain.flags, s.timed.flags = eventDisableTiming, eventDefault
	if s.handle, err = c.get(cuStreamCreate, streamNonBlocking); err != nil {
		return err
	}
	if s.clock.event, err = s.record(c, &s.timed); err != nil {
		return err
	}
	err = c.call(cuStreamSynchronize, s.handle)
	s.clock.at = time.Now()
	return err
}

// submit runs issue, which puts one operation into the stream, and gives that a ticket.
// The operation gets an event if marked is set or m has a timer.
func (s *stream) submit(c *caller, m mark, marked bool, issue func() error) (device.Ticket, error) {
	s.issuing.Lock()
	defer s.issuing.Unlock()
	err := s.backlog.flush(c)
	if marked = marked || m.timer != nil; marked && err == nil {
		err = s.makeRoom(c)
	}
	if err == nil && m.timer != nil {
		m.issued = time.Now()
		m.start, err = s.record(c, &s.timed)
	}
	if err != nil {
		return 0, err
	}
	// An operation that fails takes a ticket too, since a part of it may be in the stream.
	m.ticket = device.Ticket(s.Queued.Load() + 1)
	defer s.Queued.Store(uint64(m.ticket))
	if err = issue(); err == nil && marked {
		if err = s.push(c, m); err != nil {
			// The caller gets no ticket to wait for, and may free what the operation uses.
			err = errors.Join(err, c.call(cuStreamSynchronize, s.handle))
		}
	}
	if err != nil && m.start != 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timed.put(m.start)
	}
	return m.ticket, err
}

// push records m's event and lists m. The caller holds s.issuing.
func (s *stream) push(c *caller, m mark) (err error) {
	pool := &s.plain
	if m.timer != nil {
		pool = &s.timed
	}
	if m.event, err = s.record(c, pool); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.marks = append(s.marks, m)
	return nil
}

// record puts an event from pool at the end of the stream.
func (s *stream) record(c *caller, pool *eventPool) (uintptr, error) {
	s.mu.Lock()
	event, err := pool.take(c)
	s.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return event, c.call(cuEventRecord, event, s.handle)
}

// makeRoom bounds the number of marks of a stream that nobody waits for.
// It asks the driver only once in sweepMarks operations. The caller holds s.issuing.
func (s *stream) makeRoom(c *caller) error {
	s.mu.Lock()
	n := len(s.marks)
	if n == 0 || n%sweepMarks != 0 {
		s.mu.Unlock()
		return nil
	}
	early, late := s.marks[sweepMarks/2].point, s.marks[n-1].point
	s.mu.Unlock()
	if n >= maxMarks {
		return s.await(context.Background(), c, early)
	}
	passed, err := s.poll(c, late)
	if err == nil && !passed {
		_, err = s.poll(c, early)
	}
	return err
}

// cover returns the earliest point at or after t, and records one if there is none.
// It returns the zero point if t is known to be reached.
func (s *stream) cover(c *caller, t device.Ticket) (point, error) {
	if p, ok := s.find(t); ok {
		return p, nil
	}
	s.issuing.Lock()
	defer s.issuing.Unlock()
	if p, ok := s.find(t); ok {
		return p, nil
	}
	err := s.backlog.flush(c)
	if err == nil {
		err = s.makeRoom(c)
	}
	if err == nil {
		err = s.push(c, mark{point: point{ticket: device.Ticket(s.Queued.Load())}})
	}
	p, _ := s.find(t)
	return p, err
}

func (s *stream) find(t device.Ticket) (point, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Has(t) {
		return point{}, true
	}
	i, _ := slices.BinarySearchFunc(s.marks, t, func(m mark, t device.Ticket) int { return cmp.Compare(m.ticket, t) })
	if i == len(s.marks) {
		return point{}, false
	}
	return s.marks[i].point, true
}

// poll reports whether the stream has passed p, and if so retires the marks up to it.
func (s *stream) poll(c *caller, p point) (bool, error) {
	if s.Has(p.ticket) {
		return true, nil
	}
	switch result := c.try(c.driver, cuEventQuery, p.event); result {
	case errorNotReady:
		return false, nil
	case success:
		return true, s.retire(c, p.ticket)
	default:
		return false, c.check(cuEventQuery, result)
	}
}

// retire notes that the stream has passed t. Timers are called before anyone can learn that.
func (s *stream) retire(c *caller, t device.Ticket) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for ; n < len(s.marks) && s.marks[n].ticket <= t; n++ {
		if m := &s.marks[n]; m.timer != nil {
			err = cmp.Or(err, s.clock.report(c, m, &s.timed))
		} else {
			s.plain.put(m.event)
		}
	}
	clear(s.marks[:n])
	if n == len(s.marks) {
		s.marks = s.marks[:0]
	} else {
		s.marks = s.marks[n:]
	}
	raise(&s.Reached, t)
	return err
}

// drain waits for all of the stream's work.
func (s *stream) drain(c *caller) error {
	if s.handle == 0 {
		return nil
	}
	if err := errors.Join(s.backlog.flush(c), c.call(cuStreamSynchronize, s.handle)); err != nil {
		return err
	}
	return s.retire(c, device.Ticket(s.Queued.Load()))
}

func (s *stream) close(c *caller) error {
	if s.handle == 0 {
		return nil
	}
	s.marks = nil
	return errors.Join(s.plain.close(c), s.timed.close(c), c.call(cuStreamDestroy, s.handle))
}

// raise sets a to t, unless it is already greater.
func raise(a *atomic.Uint64, t device.Ticket) {
	for {
		if old := a.Load(); old >= uint64(t) || a.CompareAndSwap(old, uint64(t)) {
			return
		}
	}
}
