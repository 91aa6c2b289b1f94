package cuda

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// The kernels of a replay have their tickets at once, but go into the stream later: many at a time, as graphs, and from a
// goroutine of their own. Whatever else goes into the stream, or waits for it, first sends them on their way.

const (
	// mostNodes bounds a graph, so that a word has a bit for each node. mostTimes bounds the repeats of a sequence in it.
	mostNodes, mostTimes = 64, 16
	// From sendAfter kernels on, the backlog is worth waking a goroutine. From mostBacklog on, its callers help.
	sendAfter, mostBacklog = 64, 1024
)

// node is a launch in a sequence. It may overlap the launches of the kernels that beside marks, as in [kernel.Replayer].
type node struct {
	launch
	kernel int
	beside uint64
}

// round is one sequence of launches, some times in a row.
type round struct {
	key   uint64 // of the sequence
	times int
	nodes []node
	words []uint64
}

func (r *round) add(n node, words []uint64) {
	n.from, n.to = len(r.words), len(r.words)+n.to-n.from
	r.nodes, r.words = append(r.nodes, n), append(r.words, words...)
}

// length returns the launches in one sequence.
func (r *round) length() int { return len(r.nodes) / r.times }

// full reports a round that is long enough to hide the start of a graph.
func (r *round) full() bool {
	return r.times == mostTimes || len(r.nodes)+r.length() > mostNodes
}

// backlog is the sequences that are not yet in the stream of a lane.
type backlog struct {
	gpu *gpu

	mu      sync.Mutex
	waiting []kernel.Sequence
	kernels int
	woken   bool

	// sending is held while sequences go into the stream, and guards the rest.
	sending sync.Mutex
	taken   []kernel.Sequence
	open    round
	graphs  graphs
}

var _ kernel.Replayer = (*gpu)(nil)

// Replay implements [kernel.Replayer].
func (g *gpu) Replay(sequence kernel.Sequence, kernels int) error {
	if err := g.Usable(); err != nil {
		return err
	}
	s, b := &g.streams[g.queue], &g.backlog
	s.issuing.Lock()
	idle := s.Has(device.Ticket(s.Queued.Load())) // the host has just waited for the card, and is likely to again
	b.mu.Lock()
	b.waiting, b.kernels = append(b.waiting, sequence), b.kernels+kernels
	wakes, helps := b.kernels >= sendAfter && !b.woken && !idle, b.kernels >= mostBacklog
	b.woken = b.woken || wakes
	b.mu.Unlock()
	s.Queued.Add(uint64(kernels))
	s.issuing.Unlock()
	if wakes {
		go b.send(false) //nolint:errcheck // the device keeps the error
	}
	if idle || helps {
		return b.send(idle)
	}
	return nil
}

// send is drain for a caller that has not entered the device. If it cannot, Close sends the sequences, or nothing can.
func (b *backlog) send(all bool) error {
	c, err := b.gpu.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	return b.drain(c, all)
}

// flush puts all sequences into the stream. The caller holds its issuing lock, and may have a lane and commands of its own.
func (b *backlog) flush(c *caller) error {
	if b == nil {
		return nil
	}
	own := callers.Get().(*caller)
	own.driver, own.gpu = c.driver, b.gpu
	defer own.recycle()
	return b.drain(own, true)
}

// drain puts the sequences into the stream: all of them, or all but a round that may yet grow.
// Their callers were told that all is well, so a failure is one of queued work.
func (b *backlog) drain(c *caller, all bool) error {
	b.sending.Lock()
	defer b.sending.Unlock()
	err := c.gpu.Lost()
	for more := true; more; clear(b.taken) {
		b.mu.Lock()
		b.waiting, b.taken, b.kernels = b.taken[:0], b.waiting, 0
		more = len(b.taken) > 0
		b.woken = b.woken && more
		b.mu.Unlock()
		for i := 0; i < len(b.taken) && err == nil; i++ {
			err = b.take(c, b.taken[i])
		}
	}
	if all && err == nil {
		err = b.seal(c)
	}
	if err != nil && !errors.Is(err, device.ErrLost) {
		return c.gpu.Lose(err)
	}
	return err
}

func (b *backlog) take(c *caller, sequence kernel.Sequence) error {
	kernels, beside := sequence.Kernels()
	c.commands, c.words, c.nodes = c.commands[:0], c.words[:0], c.nodes[:0]
	for i, k := range kernels {
		if err := c.collect(k); err != nil {
			return fmt.Errorf("%s: %w", k.Name(), err)
		}
		for j := len(c.nodes); j < len(c.commands); j++ {
			c.nodes = append(c.nodes, node{c.commands[j].launch, i, beside[i]})
		}
	}
	if slices.ContainsFunc(c.nodes, func(n node) bool { return n.function == 0 }) { // a call of a library cannot be a node
		return errors.Join(b.seal(c), c.issue(c.computeStream()))
	}
	for some := range slices.Chunk(c.nodes, mostNodes) {
		if err := b.add(c, some); err != nil {
			return err
		}
	}
	return nil
}

// add appends launches of the caller's to the open round.
func (b *backlog) add(c *caller, nodes []node) error {
	var key uint64
	for i := range nodes {
		for _, x := range [...]uint64{uint64(nodes[i].function), uint64(nodes[i].kernel), nodes[i].beside} {
			key = (key ^ key>>29 ^ x) * 0x9e3779b97f4a7c15
		}
	}
	r := &b.open
	if r.times > 0 && (r.key != key || r.length() != len(nodes)) {
		if err := b.seal(c); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		r.add(n, c.words[n.from:n.to])
	}
	if r.key, r.times = key, r.times+1; r.full() {
		return b.seal(c)
	}
	return nil
}

// seal launches the open round.
func (b *backlog) seal(c *caller) (err error) {
	r := &b.open
	if r.times > 0 {
		err = b.graphs.launch(c, r)
	}
	*r = round{nodes: r.nodes[:0], words: r.words[:0]}
	return err
}
