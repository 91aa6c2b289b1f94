package flow

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// Shared is a matrix that outlives its graph: see [Share] and [Borrow].
type Shared = tile.Shared

// LeaveQueued lets the next [Graph.Sync] return while a card is at the work asked for so far, which later graphs will queue theirs behind.
// The host's own kernels are always waited for, since they give up when their run ends.
func LeaveQueued(g *Graph) {
	if !g.r.Processor.Host && g.r.OK() {
		_, err := g.r.Device.Mark(device.Compute) // so that nothing is held back
		g.ran = g.r.Fail(err)
	}
}

// Step runs work that is no operator's as one of the statistics, and leaves its error to the graph.
func Step(g *Graph, name string, work func() error) {
	_ = g.r.Step(name, nil, tile.Sized(1, 1), func() { g.r.Fail(work()) })
}
