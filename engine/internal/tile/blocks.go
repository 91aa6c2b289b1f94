package tile

import "github.com/spillway-engine/spillway/gpuobject"

// Blocking says that the tiles of a dense matrix are not panels of rows, but the blocks of Cut. The zero Blocking says that they are panels.
type Blocking struct {
	Cut Grid
	// Walks counts the passes that have gathered its rows from the blocks.
	Walks int
}

// InBlocks reports a matrix whose tiles are those of [Matrix.Blocks], and of no other view.
func (m *Matrix) InBlocks() bool { return m != nil && m.Blocking.Cut.TileRows > 0 }

// Blocks returns a matrix that is in blocks, with no further reference.
func (m *Matrix) Blocks() View { return View{Matrix: m, Grid: m.Blocking.Cut} }

// KeepInBlocks gives a matrix that has no tiles yet the blocks of a cut.
func (m *Matrix) KeepInBlocks(cut Grid) View {
	m.Tiles, m.Blocking = make([]*gpuobject.Object, cut.Count()), Blocking{Cut: cut}
	return m.Blocks()
}

// ShedBlocks moves the blocks of v to a new matrix, and leaves v with no tiles yet.
func (v View) ShedBlocks() View {
	blocks := v.store.NewGrid(v.Name, v.Grid, v.Type)
	blocks.Grow(-blocks.bytes) // they are freed as v is filled
	blocks.TakeTiles(v.Matrix)
	blocks.Blocking, v.Blocking = v.Blocking, Blocking{}
	return blocks.Blocks()
}
