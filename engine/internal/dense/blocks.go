package dense

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/matrix"
)

// span is the rows, or the columns, first to end-1.
type span struct{ first, end int64 }

func (s span) size() int64 { return s.end - s.first }

func (s span) meet(o span) span { return span{max(s.first, o.first), min(s.end, o.end)} }

// cut returns the pieces between the multiples of a length.
func (s span) cut(length int64) (pieces []span) {
	for s.size() > 0 {
		end := min(s.first/length*length+length, s.end)
		pieces, s.first = append(pieces, span{s.first, end}), end
	}
	return pieces
}

// blocked is a matrix in square blocks, each of them one tile. With byColumn it is the transpose of its view.
type blocked struct {
	view     tile.View
	byColumn bool
}

func (m blocked) turned() blocked { return blocked{m.view, !m.byColumn} }

// region is a range of a blocked matrix.
type region struct {
	blocked
	rows, cols span
}

func (m blocked) at(rows, cols span) region { return region{m, rows, cols} }

func (p region) turned() region { return region{p.blocked.turned(), p.cols, p.rows} }

func (p region) rect() tile.Rect {
	return tile.Range(p.rows.first, p.cols.first, p.rows.size(), p.cols.size())
}

// stored returns the same cells as a range of the view, and block the tile that holds the first of them.
func (p region) stored() tile.Rect { return p.rect().FlippedIf(p.byColumn) }
func (p region) block() int        { return p.view.At(p.stored().Row, p.stored().Col) }

// blocks makes blocked matrices, and moves cells between them and those that are cut in the usual way.
type blocks struct {
	r *exec.Runner
	// side is that of a block, and room the cells of a group: the blocks that stay resident while others stream past.
	side, room int64
	cells      matrix.Type
}

func groupCells(s *exec.Settings) int64 { return s.Budget / 16 * 9 / kernel.CellSize }

// newMatrix returns a column-major matrix that has no blocks yet.
func (w *blocks) newMatrix(s tile.Shape) blocked {
	return blocked{w.r.NewGrid("(factors)", tile.Grid{Shape: s.T(), TileRows: w.side, TileCols: w.side}, w.cells), true}
}

// whole rounds a length down to whole blocks, but to no less than one.
func (w *blocks) whole(length int64) int64 { return max(length/w.side, 1) * w.side }

// copyWidth is the columns of a row of blocks that are loaded or stored together: half a group.
func (w *blocks) copyWidth() int64 { return w.whole(w.room / 2 / w.side) }

// favour asks, once the queued tasks have run, that a region stay resident, or ends that.
func (w *blocks) favour(p region, on bool) { w.r.Then(func() { p.view.Favour(p.stored(), on) }) }

// load queues the copies that give a region the same cells of src. It reads a tile of src once for each group of columns.
func (w *blocks) load(p region, src tile.View) {
	for _, rows := range p.rows.cut(w.side) {
		for _, cols := range p.cols.cut(w.copyWidth()) {
			wanted := p.at(rows, cols).rect()
			for id := range src.In(wanted) {
				if !w.r.OK() {
					return
				}
				t, area := w.r.NewTask(), src.Bounds(id).Meet(wanted).FlippedIf(p.byColumn)
				var copies []tileCopy
				for to := range p.view.In(area) {
					copies = append(copies, tileCopy{t.Write(p.view, to), area, piece{from: src.Whole(), flip: p.byColumn}})
				}
				t.Streamed = 0 // the blocks stay until they are full
				queueCopies(w.r, t, t.Read(src, id), copies)
				w.favour(p.at(rows, cols), true)
			}
			w.favour(p.at(rows, cols), p.rect().Cells() <= w.room)
		}
	}
}

// store moves the cells of m to dst, and frees m. Blocks that m lacks give zeros.
func (w *blocks) store(dst tile.View, m blocked) {
	partial := slices.Contains(m.view.Tiles, nil)
	for _, rows := range (span{0, dst.Rows}).cut(w.side) {
		for _, cols := range (span{0, dst.Cols}).cut(w.copyWidth()) {
			group := m.at(rows, cols)
			for id := range dst.In(group.rect()) {
				if partial && dst.Tiles[id] == nil && w.r.OK() {
					zeroTile(w.r, dst, id)
				}
				area := dst.Bounds(id).Meet(group.rect()).FlippedIf(m.byColumn)
				for from := range m.view.In(area) {
					if part := m.view.Bounds(from).Meet(area); m.view.Tiles[from] != nil {
						to := part.FlippedIf(m.byColumn)
						copyPiece(w.r, dst, id, id+1, m.view, piece{from: part, row: to.Row, col: to.Col, flip: m.byColumn})
					}
				}
				w.favour(group, true)
			}
			for id := range m.view.In(group.stored()) {
				w.r.Spend(m.view, id)
			}
		}
	}
}

// newBlock is [tile.Store.NewBlock] for either type.
func newBlock(r *exec.Runner, rows, cols int64, cells matrix.Type) tile.View {
	block := r.NewBlock(rows, cols)
	block.Type = cells
	return block
}

func zeroTile(r *exec.Runner, v tile.View, id int) {
	t := r.NewTask()
	cells := t.Write(v, id)
	t.Launch(cells.Cells(), func(l *gpuobject.Lease) kernel.Kernel {
		return &linalg.Change{Cells: cells.In(l), N: cells.Cells(), To: linalg.ToZero, Single: cells.Single}
	})
}
