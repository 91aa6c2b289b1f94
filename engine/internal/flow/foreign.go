package flow

import "github.com/spillway-engine/spillway/engine/internal/tile"

// Shared is a matrix that outlives its graph: see [Share] and [Borrow].
type Shared = tile.Shared

// Step runs work that is no operator's as one of the statistics, and leaves its error to the graph.
func Step(g *Graph, name string, work func() error) {
	_ = g.r.Step(name, nil, tile.Sized(1, 1), func() { g.r.Fail(work()) })
}
