package flow

import "github.com/spillway-engine/spillway/engine/internal/tile"

// Shared is a matrix that outlives its graph: see [Share] and [Borrow].
type Shared = tile.Shared
