package sparse

import (
	"iter"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

const (
	// bandFill is how many entries a transposed band should have for each row, so that its list of rows stays small.
	bandFill = 16
	// mostPanelings is how many ways of cutting it a matrix remembers.
	mostPanelings = 4
)

// eachPanel visits panels that add up to x, none of which crosses a multiple of width.
//
// A transpose is made a band of rows at a time. Unless the budget has room to spare, the bands
// are dropped at once the first time, and kept from the second on. Both ways give the same bits.
func eachPanel(r *exec.Runner, x tile.View, width int64, visit func(tile.Panel)) {
	if width = min(width, x.Cols); width == x.Cols && !x.Flipped {
		visit(tile.Panel{Matrix: upright(r, x), Right: x.Cols})
		return
	}
	d := x.Derived()
	at := slices.IndexFunc(d.Panelings, func(p *tile.Paneling) bool { return p.Flipped == x.Flipped && p.Width == width })
	again := at >= 0
	if !again {
		if len(d.Panelings) == mostPanelings {
			for _, old := range d.Panelings[0].Panels {
				old.Release()
			}
			d.Panelings = d.Panelings[1:]
		}
		at, d.Panelings = len(d.Panelings), append(d.Panelings, &tile.Paneling{Flipped: x.Flipped, Width: width})
	}
	p := d.Panelings[at]
	switch {
	case p.Kept:
	case x.Flipped && !again && !r.HasRoom(x.Bytes()):
		cutBands(r, x.Matrix, width, func(band tile.Panel) {
			visit(band)
			r.Drain()
			band.Release()
		})
	default:
		keepPanels(r, x.Matrix, p)
	}
	for _, kept := range p.Panels {
		kept.Touch()
		r.PackKept(kept.Matrix)
		visit(kept)
	}
}

func keepPanels(r *exec.Runner, m *tile.Matrix, p *tile.Paneling) {
	keep := func(band tile.Panel) { p.Panels = append(p.Panels, band) }
	if p.Kept = true; p.Flipped {
		convert(r, toTransposed, m, m.Bytes(), func() { cutBands(r, m, p.Width, keep) })
	} else {
		convert(r, toPanels, m, m.Bytes(), func() {
			columns := transposeBand(r, m, 0, len(m.Tiles), 0, m.Index.Rows)
			cutBands(r, columns, p.Width, keep)
			columns.Release()
		})
	}
	m.DeferAlone(+1) // the panels take the matrix's place on the device, until something reads that again
}

// cutBands hands over the transposes of bands of m's rows. No band crosses a multiple of height.
func cutBands(r *exec.Runner, m *tile.Matrix, height int64, take func(tile.Panel)) {
	index := m.Index
	permutes := m.Pattern() != nil && height >= index.Rows && r.HasRoom(2*m.Bytes())
	for top := int64(0); top < index.Rows && r.OK(); top += height {
		bottom := min(top+height, index.Rows)
		for b := range bands(index, top, bottom) {
			panel := tile.Panel{Left: b.top, Right: b.bottom}
			if permutes {
				panel.Matrix = permuted(r, m, b.first, b.end)
			} else {
				panel.Matrix = transposeBand(r, m, b.first, b.end, top, bottom)
			}
			take(panel)
		}
	}
}

// band is what the tiles first to end-1 have in the rows top to bottom-1.
type band struct {
	first, end  int
	top, bottom int64
}

// bands cuts the rows top to bottom-1 of a matrix into those that are transposed together.
func bands(index *tile.Index, top, bottom int64) iter.Seq[band] {
	return func(yield func(band) bool) {
		for first, end := index.InRows(top, bottom); first < end; {
			next := first
			for nnz := int64(0); next < end && nnz < bandFill*index.Cols; next++ {
				nnz += index.Runs[next].NNZ
			}
			if !yield(band{first, next, max(top, index.Runs[first].First.Row()), min(bottom, index.Runs[next-1].Last.Row()+1)}) {
				return
			}
			first = next
		}
	}
}
