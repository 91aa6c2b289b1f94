package flow

import (
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/backing"
)

// InFile returns a matrix whose tiles are read from a file as they are needed, from its cell first on.
func InFile(g *Graph, rows, cols int64, file *backing.File, first int64) (*Node, error) {
	s := tile.Sized(rows, cols)
	return add(g, dense.InFile{Shape: s, Type: g.r.TypeOf(s), File: file, First: first}), g.r.Err()
}
