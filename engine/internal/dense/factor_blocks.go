package dense

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
)

// sideUnit divides the side of a large block, which suits a BLAS.
const sideUnit = 64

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

// blockWork queues work on blocked matrices. A task holds three blocks at most, so any size of matrix runs in any
// budget. What keeps the traffic low is the order: a group of blocks stays resident while others stream past it.
type blockWork struct {
	r *exec.Runner
	// side is that of a block, and room the cells of a group.
	side, room int64
	// status is one cell for [Status], and workspace is for the vendor's BLAS, if there is one.
	status, workspace tile.View
}

func newBlockWork(r *exec.Runner, status tile.View) *blockWork {
	w := &blockWork{r: r, side: int64(math.Sqrt(float64(r.TileCells))), room: r.Budget / 16 * 9 / kernel.CellSize, status: status}
	if w.side > 2*sideUnit {
		w.side -= w.side % sideUnit
	}
	if bytes := r.GemmWorkspace(); bytes > 0 {
		w.workspace = r.NewBlock(1, bytes/kernel.CellSize)
	}
	r.LookAhead(4 * r.TileBytes())
	zeroTile(r, status, 0)
	return w
}

func (w *blockWork) close() { w.r.ReleaseLater(w.workspace) }

func zeroTile(r *exec.Runner, v tile.View, id int) {
	t := r.NewTask()
	cells := t.Write(v, id)
	t.Launch(cells.Cells(), func(l *gpuobject.Lease) kernel.Kernel { return &kernel.Fill{Dst: cells.In(l)} })
}

// failed waits for the work so far, and reports a status that is not zero.
func (w *blockWork) failed() (failed bool) {
	w.r.ReadTile(w.status.Matrix, 0, func(cell []float64) { failed = Status(cell[0]) != 0 })
	return failed || !w.r.OK()
}

// newMatrix returns a column-major matrix that has no blocks yet.
func (w *blockWork) newMatrix(s tile.Shape) blocked {
	return blocked{w.r.NewGrid("(factors)", tile.Grid{Shape: s.T(), TileRows: w.side, TileCols: w.side}, matrix.Float64), true}
}

// whole rounds a length down to whole blocks, but to no less than one.
func (w *blockWork) whole(length int64) int64 { return max(length/w.side, 1) * w.side }

// groupSide is that of a square group.
func (w *blockWork) groupSide() int64 { return w.whole(int64(math.Sqrt(float64(w.room)))) }

// groups cuts a region into groups, as near to square as it allows.
func (w *blockWork) groups(p region) (rows, cols []span) {
	width := max(w.groupSide(), w.whole(w.room/p.rows.size()))
	return p.rows.cut(w.whole(w.room / min(width, p.cols.size()))), p.cols.cut(width)
}

// favour asks, once the queued tasks have run, that a region stay resident, or ends that.
func (w *blockWork) favour(p region, on bool) { w.r.Then(func() { p.view.Favour(p.stored(), on) }) }

// operands is what a kernel gets: regions that each lie in one block, and the buffers of the work.
type operands struct {
	of                [3]linalg.Matrix
	status, workspace memory.Buffer
}

// launch queues a kernel that changes the first so many of the regions, and reads the others.
func (w *blockWork) launch(written int, build func(o operands) kernel.Kernel, regions ...region) {
	if !w.r.OK() {
		return
	}
	t := w.r.NewTask()
	var refs [3]exec.Ref
	var cells int64
	for i, p := range regions {
		same := slices.IndexFunc(regions[:i], func(o region) bool { return o.view.Matrix == p.view.Matrix && o.block() == p.block() })
		switch cells += p.rect().Cells(); {
		case same >= 0:
			refs[i] = refs[same]
		case i < written:
			refs[i] = t.Write(p.view, p.block())
		default:
			refs[i] = t.Read(p.view, p.block())
		}
	}
	t.Streamed /= int64(len(regions)) // all blocks but one belong to a group
	status, workspace := t.Write(w.status, 0), w.scratch(t)
	t.Launch(cells, func(l *gpuobject.Lease) kernel.Kernel {
		o := operands{status: status.In(l), workspace: workspace.In(l)}
		for i, p := range regions {
			o.of[i] = linalg.Matrix{View: refs[i].At(l, p.stored().Row, p.stored().Col), Rows: p.rows.size(), Cols: p.cols.size(), Flipped: p.byColumn}
		}
		return build(o)
	})
}

func (w *blockWork) scratch(t *exec.Task) exec.Scratch {
	if w.workspace.Matrix == nil {
		return t.Workspace(0)
	}
	return exec.Scratch(t.Write(w.workspace, 0).Index)
}

// load queues the copies that give a region the same cells of src. It reads a tile of src once for each group of columns.
func (w *blockWork) load(p region, src tile.View) {
	for _, rows := range p.rows.cut(w.side) {
		for _, cols := range p.cols.cut(w.whole(w.room / 2 / w.side)) {
			wanted := p.at(rows, cols).rect()
			for id := range src.In(wanted) {
				if !w.r.OK() {
					return
				}
				t, area := w.r.NewTask(), src.Bounds(id).Meet(wanted).FlippedIf(true)
				var copies []tileCopy
				for to := range p.view.In(area) {
					copies = append(copies, tileCopy{t.Write(p.view, to), area, piece{from: src.Whole(), flip: true}})
				}
				t.Streamed = 0 // the blocks stay until they are full
				queueCopies(w.r, t, t.Read(src, id), copies)
				w.favour(p.at(rows, cols), true)
			}
			w.favour(p.at(rows, cols), p.rect().Cells() <= w.room)
		}
	}
}

// negate negates a region of whole blocks.
func (w *blockWork) negate(p region) {
	for _, rows := range p.rows.cut(w.side) {
		for _, cols := range p.cols.cut(w.side) {
			w.launch(1, func(o operands) kernel.Kernel {
				return &linalg.Negate{Cells: o.of[0].View.Buffer, N: rows.size() * cols.size()}
			}, p.at(rows, cols))
		}
	}
}

// store moves the cells of m to dst, and frees m. Blocks that m lacks give zeros.
func (w *blockWork) store(dst tile.View, m blocked) {
	partial := slices.Contains(m.view.Tiles, nil)
	for _, rows := range (span{0, dst.Rows}).cut(w.side) {
		for _, cols := range (span{0, dst.Cols}).cut(w.whole(w.room / 2 / w.side)) {
			group := m.at(rows, cols)
			for id := range dst.In(group.rect()) {
				if partial && dst.Tiles[id] == nil && w.r.OK() {
					zeroTile(w.r, dst, id)
				}
				area := dst.Bounds(id).Meet(group.rect()).FlippedIf(true)
				for from := range m.view.In(area) {
					if part := m.view.Bounds(from).Meet(area); m.view.Tiles[from] != nil {
						copyPiece(w.r, dst, id, id+1, m.view, piece{from: part, row: part.Col, col: part.Row, flip: true})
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
