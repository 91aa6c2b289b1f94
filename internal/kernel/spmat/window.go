package spmat

import (
	"math/bits"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// Window is consecutive tiles of a dense matrix, from tile First on. A tile has TileRows whole
// rows, or TileCols cells of one row. TileRows is a power of two, as is TileCols if less than Cols.
type Window struct {
	Tiles                    []memory.Buffer
	First                    int64
	Cols, TileRows, TileCols int64
	// Single says that the cells are float32.
	Single bool
}

// Block returns the window of a matrix that is one tile.
func Block(cells memory.Buffer, cols int64) Window {
	return Window{Tiles: []memory.Buffer{cells}, Cols: cols, TileRows: MaxSide + 1, TileCols: cols}
}

// geometry finds the cells of a [Window].
type geometry struct {
	first, across, cols int64
	rowBits, colBits    uint8
}

func (w Window) geometry() geometry {
	g := geometry{first: w.First, across: 1, cols: w.Cols, rowBits: uint8(bits.Len64(uint64(max(w.TileRows, 1))) - 1), colBits: 32}
	if w.TileCols < w.Cols {
		g.across, g.colBits = kernel.CeilDiv(w.Cols, w.TileCols), uint8(bits.Len64(uint64(w.TileCols))-1)
	}
	return g
}

// hostWindow is a [Window] in host memory.
type hostWindow[T vector.Float] struct {
	tiles [][]T
	geometry
}

// windowOn takes a window whose cells are of the given type.
func windowOn[T vector.Float](h kernel.Host, w Window) *hostWindow[T] {
	on := &hostWindow[T]{geometry: w.geometry()}
	for _, tile := range w.Tiles {
		on.tiles = append(on.tiles, memory.View[T](h.Bytes(tile)))
	}
	return on
}

// from returns the cells of a tile from the given one on, or nil outside the window.
func (w *hostWindow[T]) from(row, col int64) []T {
	tile := row>>w.rowBits*w.across + col>>w.colBits - w.first
	if tile < 0 || tile >= int64(len(w.tiles)) {
		return nil
	}
	return w.tiles[tile][row&(1<<w.rowBits-1)*w.cols+col&(1<<w.colBits-1):]
}

func (w Window) args() []kernel.Arg {
	g := w.geometry()
	args := append(make([]kernel.Arg, 0, 6+MaxWindow), kernel.Int(g.first), kernel.Int(int64(len(w.Tiles))),
		kernel.Int(int64(g.rowBits)), kernel.Int(int64(g.colBits)), kernel.Int(g.across), kernel.Int(g.cols))
	for _, tile := range w.Tiles {
		args = append(args, kernel.Pointer(tile))
	}
	return args[:cap(args)]
}
