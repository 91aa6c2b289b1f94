package cuda

import (
	"errors"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// gpu is an open card, as one of its lanes sees it. It has all that is tied to a compute stream.
type gpu struct {
	*opened
	lane kernel.Lane
	// queue is the stream that it takes for [device.Compute].
	queue device.Queue
	// eagerUntil is the last compute ticket that gets an event whether or not one is asked for.
	eagerUntil atomic.Uint64

	vendors vendors
	blas    blas
	backlog backlog
}

// Lane returns the same device, but with that lane as its compute queue. Only the first may be closed.
func (g *gpu) Lane(l kernel.Lane) device.Device { return &g.lanes[l] }

func (o *opened) layLanes() {
	for i := range o.lanes {
		g := &o.lanes[i]
		g.opened, g.lane, g.queue = o, kernel.Lane(i), device.Queue(kernel.Lane(i).Queue())
		g.backlog.gpu, o.streams[g.queue].backlog = g, &g.backlog
	}
}

func (o *opened) closeLanes(c *caller) (err error) {
	for i := range o.lanes {
		g := &o.lanes[i]
		err = errors.Join(err, g.backlog.graphs.close(c), g.vendors.close(), g.blas.close(c))
	}
	return err
}

// own returns the number of the stream that the lane knows as q.
func (g *gpu) own(q device.Queue) device.Queue {
	if q == device.Compute {
		return g.queue
	}
	return q
}

func (g *gpu) Queued(q device.Queue) device.Ticket { return g.opened.Queued(g.own(q)) }
