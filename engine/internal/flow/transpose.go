package flow

import "github.com/spillway-engine/spillway/internal/kernel"

// Each tile of a transpose needs a little of many tiles of its argument. So a band of them, half
// a budget, is filled for each reading of the argument. An argument that would take many readings
// is first dealt into strips of columns, and those into narrower ones: a pass for each factor of about 16.

const (
	// mostReadings cost about as much as dealing does.
	mostReadings = 3
	mostStrips   = 16
)

// bandTiles returns how many tiles are filled at once.
func (g *Graph) bandTiles() int64 { return max(2, g.cfg.Budget/2/(g.tileCells*kernel.CellSize)) }

// transposeInto queues the copies that make the columns of src the rows of out, from row top on.
func (g *Graph) transposeInto(out, src view, top int64) error {
	band := g.bandTiles() * out.tileRows
	if src.tileCols <= mostReadings*band {
		p := piece{from: src.whole(), row: top, flip: true}
		for row := top; row < top+src.cols; row += band {
			first, last := out.tileAt(row, 0), out.tileAt(min(row+band, top+src.cols)-1, out.cols-1)
			if err := g.copyPiece(out, first, last+1, src, p); err != nil {
				return err
			}
		}
		return nil
	}
	width := floorPow2(band)
	for ceilDiv(src.tileCols, width) > min(g.bandTiles(), mostStrips) {
		width *= 2
	}
	for left := int64(0); left < src.cols; left += src.tileCols {
		strips, err := g.deal(src, rect{0, left, src.rows, src.tileCols}.meet(src.whole()), width)
		for i := 0; i < len(strips) && err == nil; i++ {
			err = g.transposeInto(out, strips[i], top+left+int64(i)*width)
			g.releaseLater(strips[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deal copies one column of src's tiles into strips of a width that is a power of two. A tile of a
// strip then holds whole rows of src's tiles, so each strip has just one that is being filled.
func (g *Graph) deal(src view, part rect, width int64) (strips []view, err error) {
	for col := int64(0); col < part.cols; col += width {
		strip := g.newView("(workspace)", src.rows, min(width, part.cols-col))
		g.setSingle(strip.matrix, src.single)
		strips = append(strips, strip)
	}
	for tile := range src.tilesIn(part) {
		t := &task{}
		source := t.read(src, tile)
		rows := source.bounds
		copies := make([]tileCopy, len(strips))
		for i, strip := range strips {
			copies[i] = tileCopy{
				target: t.write(g, strip, strip.tileAt(rows.row, 0)), area: rect{rows.row, 0, rows.rows, strip.cols},
				piece: piece{from: rect{0, part.col + int64(i)*width, src.rows, strip.cols}},
			}
		}
		if err := g.pushCopies(t, source, copies); err != nil {
			return nil, err
		}
		g.spendTile(src, tile)
	}
	return strips, nil
}
