package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

const (
	// mostReadings cost about as much as cutting into strips does.
	mostReadings = 3
	mostStrips   = 16
	// mostTurnedBlocks is the most blocks each way of a transpose, beyond which they would be too small.
	mostTurnedBlocks = 64
)

// Transpose stores a transpose.
//
// Each of its tiles needs a little of many tiles of the argument. So a band of them, half a budget,
// is filled for each reading of the argument. If one reading is not enough, the result is left in blocks, which takes one.
// An argument that is too large for that is first cut into strips of columns, and those into narrower ones: a pass for each factor of about 16.
type Transpose struct{}

func (Transpose) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "transpose", Shape: args[0].T(), Access: op.Transposed, TakesSingle: true, Reusable: !args[0].Vector(), Pure: true}
}

func (Transpose) Run(r *exec.Runner, out, args []tile.View) {
	src := args[0]
	cut, fits := blockCut(&r.Settings, out[0].Shape, mostTurnedBlocks)
	if !fits || src.Cols <= tilesInBand(r)*out[0].TileRows {
		transposeInto(r, out[0], src, 0)
		return
	}
	r.CutToBudget()
	r.LookAheadByTile(2 * r.TileBytes())
	blocks := out[0].KeepInBlocks(cut)
	for _, rows := range (span{0, src.Rows}).cut(cut.TileCols) {
		scatter(r, blocks, src, rows, true)
		rank(r, blocks, tile.Range(0, rows.first, src.Cols, rows.size()))
	}
}

func tilesInBand(r *exec.Runner) int64 { return max(2, r.Budget/2/r.TileBytes()) }

// transposeInto queues the copies that make the columns of src the rows of out, from row top on.
func transposeInto(r *exec.Runner, out, src tile.View, top int64) {
	atOnce := tilesInBand(r)
	band := atOnce * out.TileRows
	if src.Cols > band {
		r.CutToBudget()
	}
	if src.TileCols <= mostReadings*band {
		p := piece{from: src.Whole(), row: top, flip: true}
		for row := top; row < top+src.Cols; row += band {
			first, last := out.At(row, 0), out.At(min(row+band, top+src.Cols)-1, out.Cols-1)
			copyPiece(r, out, first, last+1, src, p)
		}
		return
	}
	width := tile.FloorPow2(band)
	for tile.CeilDiv(src.TileCols, width) > min(atOnce, mostStrips) {
		width *= 2
	}
	for left := int64(0); left < src.Cols && r.OK(); left += src.TileCols {
		for i, strip := range cutStrips(r, src, tile.Range(0, left, src.Rows, src.TileCols).Meet(src.Whole()), width) {
			transposeInto(r, out, strip, top+left+int64(i)*width)
			r.ReleaseLater(strip)
		}
	}
}

// cutStrips copies one column of src's tiles into strips of a width that is a power of two. A tile of a
// strip then holds whole rows of src's tiles, so each strip has just one that is being filled.
func cutStrips(r *exec.Runner, src tile.View, part tile.Rect, width int64) (strips []tile.View) {
	for col := int64(0); col < part.Cols; col += width {
		strips = append(strips, r.NewGrid("(workspace)", r.Cut(tile.Sized(src.Rows, min(width, part.Cols-col))), src.Type))
	}
	for id := range src.In(part) {
		if !r.OK() {
			return nil
		}
		t := r.NewTask()
		source := t.Read(src, id)
		copies := make([]tileCopy, len(strips))
		for i, strip := range strips {
			copies[i] = tileCopy{
				target: t.Write(strip, strip.At(source.Row, 0)), area: tile.Range(source.Row, 0, source.Rows, strip.Cols),
				piece: piece{from: strip.Whole().Moved(0, part.Col+int64(i)*width)},
			}
		}
		queueCopies(r, t, source, copies)
		r.Spend(src, id)
	}
	return strips
}
