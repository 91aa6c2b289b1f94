package flow

import (
	"fmt"
	"iter"
	"math/bits"

	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/display"
	"github.com/spillway-engine/spillway/internal/kernel"
	celltype "github.com/spillway-engine/spillway/matrix"
)

// Tiles are between these sizes, in bytes, unless the user sets one.
const (
	smallestTile = 4 << 10
	largestTile  = 64 << 20
	// fullRateTile is the size from which a tile crosses the link at its full rate.
	fullRateTile = 32 << 20
)

// TileSize returns the size of tile that suits a budget. With 32 to a budget, and
// up to 128 to a large one, the slots that tiles stream through take little from those that stay.
func TileSize(budget int64) int64 {
	return min(max(budget/32, smallestTile), max(budget/128, fullRateTile), largestTile)
}

func floorPow2(n int64) int64  { return 1 << (bits.Len64(uint64(max(n, 1))) - 1) }
func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// rect is a range of rows and columns, counted from 0.
type rect struct{ row, col, rows, cols int64 }

func (r rect) cells() int64 { return r.rows * r.cols }
func (r rect) empty() bool  { return r.rows <= 0 || r.cols <= 0 }

func (r rect) meet(o rect) rect {
	row, col := max(r.row, o.row), max(r.col, o.col)
	return rect{row, col, min(r.row+r.rows, o.row+o.rows) - row, min(r.col+r.cols, o.col+o.cols) - col}
}

func (r rect) moved(down, right int64) rect { return rect{r.row + down, r.col + right, r.rows, r.cols} }

func (r rect) flippedIf(flip bool) rect {
	if flip {
		return rect{r.col, r.row, r.cols, r.rows}
	}
	return r
}

// grid cuts a matrix into tiles, numbered by row.
type grid struct{ rows, cols, tileRows, tileCols int64 }

// gridOf cuts a matrix into panels of whole rows, or into pieces of one row if a row is
// larger than a tile. So a tile is always one run of the row-major cells. The cuts are
// at powers of two, so those of equally tall matrices nest.
func (g *Graph) gridOf(rows, cols int64) grid {
	width := min(max(cols, 1), g.tileCells)
	return grid{rows, cols, floorPow2(g.tileCells / width), width}
}

func (g grid) across() int64 { return ceilDiv(g.cols, g.tileCols) }
func (g grid) count() int    { return int(ceilDiv(g.rows, g.tileRows) * g.across()) }
func (g grid) whole() rect   { return rect{0, 0, g.rows, g.cols} }

// mostDenseTiles bounds a dense matrix, whose table of tiles must fit in the host's memory.
const mostDenseTiles = 1 << 24

func (g grid) tooLarge() bool {
	return float64(ceilDiv(g.rows, max(g.tileRows, 1)))*float64(g.across()) > mostDenseTiles
}

func (g grid) tileAt(row, col int64) int {
	return int(row/g.tileRows*g.across() + col/g.tileCols)
}

func (g grid) bounds(tile int) rect {
	across := g.across()
	return rect{int64(tile) / across * g.tileRows, int64(tile) % across * g.tileCols, g.tileRows, g.tileCols}.meet(g.whole())
}

// tilesIn yields the tiles that r touches, in order.
func (g grid) tilesIn(r rect) iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.empty() {
			return
		}
		for row := r.row - r.row%g.tileRows; row < r.row+r.rows; row += g.tileRows {
			for tile, last := g.tileAt(row, r.col), g.tileAt(row, r.col+r.cols-1); tile <= last; tile++ {
				if !yield(tile) {
					return
				}
			}
		}
	}
}

// matrix is the tiles of a stored value.
type matrix struct {
	name  string
	tiles []*gpuobject.Object // nil before a tile is written, and after its last use
	bytes int64
	refs  int
	// single says that the cells are float32.
	single bool
	hints
	// sparse, if set, says what the tiles hold, and never changes. derived is what this graph has made of them.
	sparse  *sparseIndex
	derived *derived
}

// view is a matrix with a shape. A vector has two.
type view struct {
	*matrix
	grid
}

// newMatrix returns a matrix with no tiles yet, and one reference.
func (g *Graph) newMatrix(name string, cut grid) *matrix {
	if name == "" {
		name = "(temporary)"
	}
	if cut.tooLarge() {
		g.fail(fmt.Errorf("a matrix of %d x %d is too large to store: with this budget and tile size, the most is about %s",
			cut.rows, cut.cols, display.Bytes(mostDenseTiles*g.tileCells*kernel.CellSize)))
	}
	if g.failure != nil { // no task will run
		cut.rows = min(cut.rows, mostDenseTiles/max(cut.across(), 1)*cut.tileRows)
	}
	g.made++
	m := &matrix{name: name, tiles: make([]*gpuobject.Object, cut.count()), bytes: cut.rows * cut.cols * kernel.CellSize, refs: 1}
	m.serial = g.made
	g.matrices[m] = struct{}{}
	g.storedBytes += m.bytes
	return m
}

func (g *Graph) newView(name string, rows, cols int64) view {
	cut := g.gridOf(rows, cols)
	return view{g.newMatrix(name, cut), cut}
}

// newBlock returns working memory of one tile, however large, that is evicted last.
func (g *Graph) newBlock(rows, cols int64) view {
	cut := grid{rows, cols, rows, cols}
	v := view{g.newMatrix("(workspace)", cut), cut}
	g.storedBytes -= v.bytes // it is small beside the budget or short-lived, and must not change how passes are cut
	v.bytes, v.working = 0, true
	return v
}

// storage returns the matrix behind a node that is stored, or that turns one that is.
func (n *Node) storage() *matrix {
	if n.turned() {
		return n.args[0].data
	}
	return n.data
}

// open returns a node's tiles as dense float64, with a reference that the caller must release. That may take a copy.
func (g *Graph) open(n *Node) view {
	v := g.openEither(n)
	if v.single {
		return g.widened(v)
	}
	return v
}

// openEither is open for a caller that also takes float32.
func (g *Graph) openEither(n *Node) view {
	if n.Sparse() {
		return g.scattered(n)
	}
	m := n.storage()
	m.refs++
	g.bringNear(m)
	return view{m, g.gridOf(n.rows, n.cols)}
}

func (g *Graph) release(m *matrix) {
	if m.refs--; m.refs == 0 {
		g.freeTiles(m, 0, len(m.tiles))
		delete(g.matrices, m)
		g.storedBytes -= m.bytes
		m.derived.each(g.release)
	}
}

func (g *Graph) freeTiles(m *matrix, first, end int) {
	_ = g.scope.Free(m.tiles[first:end]...) // fails only under a lease, and no task is running
	clear(m.tiles[first:end])
}

// sole reports that the caller's is the only reference, so that it may change or free the tiles.
func (m *matrix) sole() bool { return m.refs == 1 }

// write returns the request with which to write some of a tile. The first such request makes the tile.
func (g *Graph) write(v view, tile int) (gpuobject.Request, error) {
	if o := v.tiles[tile]; o != nil {
		return gpuobject.InOut(o), nil
	}
	r := v.bounds(tile)
	spec := gpuobject.Spec{Name: v.name, Rows: r.rows, Cols: r.cols}
	if v.single {
		spec.Type = celltype.Float32
	}
	o, err := g.cfg.Manager.NewObject(spec)
	if err != nil {
		return gpuobject.Request{}, err
	}
	o.SetNextUse(v.nextUse(tile))
	v.tiles[tile] = o
	return gpuobject.Out(o), nil
}

// tight reports that the run's matrices come near the budget, so that tiles are likely to stream.
func (g *Graph) tight() bool { return g.storedBytes > g.cfg.Budget/8*7 }
