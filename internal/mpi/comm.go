package mpi

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/ranks"
)

// A rank that waits polls, in bursts of so many tests. After spinTime it gives way to other
// processes in between, and it sleeps once it has waited so long that waking late costs little.
const (
	burst     = 32
	spinTime  = 300 * time.Microsecond
	eagerTime = 50 * time.Millisecond
	nap       = 200 * time.Microsecond
)

// comm is a communicator. Its calls do not block in MPI, so that they can end with their context.
type comm struct {
	lib        *library
	handle     uintptr
	rank, size int32

	// What MPI may read or write until a call is complete. After one that was abandoned, it is never touched again.
	requests       [2]uintptr
	buffers        [2][]float64
	counts, places []int32
	abandoned      bool

	status [8]uint64 // more than any MPI_Status
	number int32
}

func (l *library) newComm(handle uintptr) (*comm, error) {
	c := &comm{lib: l, handle: handle}
	if err := l.call(l.setHandler, handle, l.errorsReturn); err != nil {
		return nil, err
	}
	if err := l.call(l.commRank, handle, dynlib.Address(&c.rank)); err != nil {
		return nil, err
	}
	return c, l.call(l.commSize, handle, dynlib.Address(&c.size))
}

// derive returns the communicator that f makes. Its last argument takes the handle.
func (c *comm) derive(f function, args ...uintptr) (*comm, error) {
	c.requests[0] = 0 // MPICH writes only the lower half
	if err := c.lib.call(f, append(append([]uintptr{c.handle}, args...), dynlib.Address(&c.requests[0]))...); err != nil {
		return nil, err
	}
	return c.lib.newComm(c.requests[0])
}

func (c *comm) Rank() int { return int(c.rank) }
func (c *comm) Size() int { return int(c.size) }

// begin notes the buffers of a call, unless no call can be made.
func (c *comm) begin(first, second []float64) error {
	if c.abandoned {
		return context.Canceled
	} else if n := max(len(first), len(second)); n > math.MaxInt32 {
		return fmt.Errorf("a message of %d words is too long for MPI", n)
	}
	c.buffers, c.abandoned = [2][]float64{first, second}, true
	return nil
}

func (c *comm) address(buffer int) uintptr {
	if len(c.buffers[buffer]) == 0 {
		return dynlib.Address(&c.number)
	}
	return dynlib.Address(&c.buffers[buffer][0])
}

// collective starts f, whose last arguments are the communicator and a request, and waits for it.
func (c *comm) collective(ctx context.Context, f function, args ...uintptr) error {
	if err := c.lib.call(f, append(args, c.handle, dynlib.Address(&c.requests[0]))...); err != nil {
		return err
	}
	return c.finish(ctx, 1)
}

// finish waits for the first n requests. The status is that of the last.
func (c *comm) finish(ctx context.Context, n int) error {
	l, start := c.lib, time.Now()
	for i, tests := 0, 1; i < n; tests++ {
		if err := l.call(l.test, dynlib.Address(&c.requests[i]), dynlib.Address(&c.number), dynlib.Address(&c.status)); err != nil {
			return err
		}
		switch {
		case c.number != 0:
			i++
		case tests%burst != 0:
		case ctx.Err() != nil:
			return ctx.Err()
		case tests%(8*burst) == 0 && time.Since(start) > eagerTime:
			time.Sleep(nap)
		case time.Since(start) > spinTime:
			dynlib.Call(l.yield.address)
		}
	}
	c.buffers, c.abandoned = [2][]float64{}, false
	return nil
}

func (c *comm) AllReduce(ctx context.Context, op ranks.Op, words []float64) error {
	if err := c.begin(words, nil); err != nil {
		return err
	}
	l := c.lib
	cell := l.double
	if op == ranks.MaxInt {
		cell = l.int64
	}
	return c.collective(ctx, l.allReduce, l.inPlace, c.address(0), uintptr(len(words)), cell, l.ops[op])
}

func (c *comm) Broadcast(ctx context.Context, root int, words []float64) error {
	if err := c.begin(words, nil); err != nil {
		return err
	}
	return c.collective(ctx, c.lib.broadcast, c.address(0), uintptr(len(words)), c.lib.int64, uintptr(root))
}

func (c *comm) AllGather(ctx context.Context, words []float64, cuts []int64) error {
	if err := c.begin(words, nil); err != nil {
		return err
	}
	c.counts, c.places = c.counts[:0], c.places[:0]
	for rank := range c.size {
		c.counts, c.places = append(c.counts, int32(cuts[rank+1]-cuts[rank])), append(c.places, int32(cuts[rank]))
	}
	l := c.lib
	return c.collective(ctx, l.allGather, l.inPlace, 0, l.int64, c.address(0), dynlib.Address(&c.counts[0]), dynlib.Address(&c.places[0]), l.int64)
}

func (c *comm) Swap(ctx context.Context, to int, out []float64, from int, in []float64) (int, error) {
	if err := c.begin(out, in); err != nil {
		return 0, err
	}
	l := c.lib
	for i, side := range [...]struct {
		f       function
		partner int
	}{{l.send, to}, {l.receive, from}} {
		partner := uintptr(side.partner)
		if side.partner == ranks.Nobody {
			partner = l.procNull
		}
		if err := l.call(side.f, c.address(i), uintptr(len(c.buffers[i])), l.int64, partner, 0, c.handle, dynlib.Address(&c.requests[i])); err != nil {
			return 0, err
		}
	}
	if err := c.finish(ctx, 2); err != nil || from == ranks.Nobody {
		return 0, err
	}
	err := l.call(l.getCount, dynlib.Address(&c.status), l.int64, dynlib.Address(&c.number))
	return int(c.number), err
}
