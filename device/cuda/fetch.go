package cuda

import (
	"context"
	_ "embed"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// A copy to the host takes two events and another stream. A few cells come sooner from
// a kernel that writes them to a box in the host's memory.

//go:embed post.cu
var postSource string

var postCode = &kernel.Code{Entry: "post", Source: postSource}

const (
	boxes    = 16
	boxWords = 2 * kernel.MostFetched
	// watchFor is how long the host watches a box before it waits in the usual way, which notices errors.
	watchFor = 200 * time.Microsecond
)

// mail is the boxes, which are made on first need.
type mail struct {
	mu      sync.Mutex
	tried   bool
	memory  []byte
	address uintptr // of memory, as the card sees it
	free    []int
}

// take returns a free box, or -1.
func (m *mail) take(c *caller) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.tried {
		m.tried = true
		for box := 0; box < boxes && (box > 0 || m.open(c) == nil); box++ {
			m.free = append(m.free, box)
		}
	}
	last := len(m.free) - 1
	if last < 0 {
		return -1
	}
	box := m.free[last]
	m.free = m.free[:last]
	return box
}

func (m *mail) put(box int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.free = append(m.free, box)
}

func (m *mail) open(c *caller) error {
	mem, err := hostmem.Alloc(boxes * boxWords * wordSize)
	if err != nil {
		return err
	}
	if err := c.call(cuMemHostRegister, dynlib.Address(&mem[0]), uintptr(len(mem)), hostRegisterPortable|hostRegisterMapped); err != nil {
		return errors.Join(err, hostmem.Free(mem))
	}
	m.memory = mem
	m.address, err = c.get(cuMemHostGetDevicePointer, dynlib.Address(&mem[0]), 0)
	return err
}

func (m *mail) close(c *caller) error {
	if m.memory == nil {
		return nil
	}
	return errors.Join(c.call(cuMemHostUnregister, dynlib.Address(&m.memory[0])), hostmem.Free(m.memory))
}

// Fetch implements [kernel.Replayer].
func (g *gpu) Fetch(ctx context.Context, dst []float64, src device.Buffer) (bool, error) {
	c, err := g.enter()
	if err != nil {
		return false, err
	}
	defer c.leave()
	box := g.mail.take(c)
	if box < 0 {
		return false, nil
	}
	words := memory.View[uint64](g.mail.memory)[box*boxWords:][:2*len(dst)]
	clear(words)
	s := &g.streams[g.queue]
	ticket, err := s.post(c, g.mail.address+uintptr(box*boxWords*wordSize), src, len(words))
	if err == nil {
		err = s.watch(ctx, c, words, ticket)
	}
	if err != nil { // the kernel may yet write the box, so it is not used again
		return false, err
	}
	for i := range dst {
		dst[i] = math.Float64frombits(words[2*i]&math.MaxUint32 | words[2*i+1]<<32)
	}
	g.mail.put(box)
	return true, nil
}

func (s *stream) post(c *caller, box uintptr, src device.Buffer, words int) (device.Ticket, error) {
	c.commands, c.words = c.commands[:0], c.words[:0]
	shape := kernel.Shape{GridX: 1, GridY: 1, Block: min(max(words, 32), 256)}
	if err := c.Launch(postCode, shape, kernel.Int(int64(box)), kernel.Pointer(src), kernel.Int(int64(words))); err != nil {
		return 0, err
	}
	return s.submit(c, mark{}, false, func() error { return c.issue(s.handle) })
}

// watch waits until all words of a box have come.
func (s *stream) watch(ctx context.Context, c *caller, words []uint64, t device.Ticket) error {
	for start, looks := time.Now(), 1; len(words) > 0; looks++ {
		if atomic.LoadUint64(&words[0]) != 0 {
			words = words[1:]
		} else if looks%1024 == 0 && time.Since(start) > watchFor {
			covering, err := s.cover(c, t)
			if err != nil || covering.event == 0 {
				return err
			}
			return s.await(ctx, c, covering)
		}
	}
	return s.retire(c, t)
}
