package dense

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
)

// cholesky gives l the blocks of the factor of src's lower triangle. It stops early if there is none.
//
// It goes down in bands of rows. A band stays resident while the rows above it stream past once,
// and the next band is loaded meanwhile. A band that is too wide for that is taken in groups of columns.
func (w *blockWork) cholesky(l blocked, src tile.View) {
	bands, loaded := w.bands(src.Rows), int64(0)
	loadTo := func(end int64) {
		for _, rows := range (span{loaded, end}).cut(w.side) {
			own := span{rows.first / w.side * w.side, min(rows.first/w.side*w.side+w.side, src.Rows)}
			if w.load(l.at(rows, span{0, own.end}), src); rows.end == own.end {
				w.change(l.at(own, span{0, own.end}), linalg.ToNegative)
			}
		}
		loaded = max(loaded, end)
	}
	for i, band := range bands {
		if i > 0 && w.failed() {
			return
		}
		loadTo(band.end)
		strips, progress := []span{{0, band.end}}, func(float64) {}
		if !w.holds(band) {
			w.favour(l.at(band, strips[0]), false)
			strips = strips[0].cut(w.whole(w.room / band.size()))
		} else if i+1 < len(bands) && w.holds(bands[i+1]) {
			progress = func(share float64) {
				rows := band.end + int64(share*float64(bands[i+1].size()))
				loadTo(rows - rows%src.TileRows)
			}
		}
		for _, strip := range strips {
			w.choleskyGroup(l.at(band, strip), progress)
		}
	}
}

// holds reports that a band's blocks, up to the diagonal, fit a group.
func (w *blockWork) holds(band span) bool {
	return band.size()*(band.first+band.end+w.side)/2 <= w.room
}

// bands cuts n rows into bands. It starts from the last, which has the most to read, so that this is a full one.
func (w *blockWork) bands(n int64) (bands []span) {
	for end := n; end > 0; end = bands[len(bands)-1].first {
		band := span{max(tile.CeilDiv(end, w.side)*w.side-w.groupSide(), 0), end}
		// Half as high a band reads the rows above twice as often, but does not read its own again.
		if lower := (span{band.first + band.size()/2/w.side*w.side, end}); w.holds(lower) {
			band = lower
		}
		for band.first > 0 && w.holds(span{band.first - w.side, end}) {
			band.first -= w.side
		}
		bands = append(bands, band)
	}
	slices.Reverse(bands)
	return bands
}

// choleskyGroup finishes a group, given the factor above it and to its left. It reports the share of the work that it has queued.
func (w *blockWork) choleskyGroup(g region, progress func(share float64)) {
	from := func(row int64) span { return g.rows.meet(span{row, g.rows.end}) }
	w.favour(g, true)
	for _, k := range (span{0, g.cols.end}).cut(w.side) {
		if k.first >= g.rows.first && k.first >= g.cols.first {
			w.launch(1, func(o operands) kernel.Kernel {
				return &linalg.Cholesky{A: o.of[0], Status: o.status, Workspace: o.workspace}
			}, g.at(k, k))
		}
		if k.first >= g.cols.first {
			for _, rows := range from(k.end).cut(w.side) {
				w.substituteBlock(g.at(k, k), linalg.Triangle{}, g.at(rows, k).turned())
			}
		}
		rest := g.cols.meet(span{k.end, g.cols.end})
		for _, cols := range rest.cut(w.side) {
			for _, rows := range from(cols.first).cut(w.side) {
				if rows == cols {
					w.launch(1, func(o operands) kernel.Kernel { return linalg.AddGram(o.of[0], o.of[1], o.workspace) }, g.at(rows, cols), g.at(rows, k))
				} else {
					w.addBlock(g.at(rows, cols), g.at(rows, k), g.at(cols, k).turned())
				}
			}
			w.favour(g.at(g.rows, k), true)
			left := float64(g.cols.end-k.end) - float64(cols.end-k.end)*float64(w.side)/float64(rest.size())
			progress(1 - max(left, 0)/float64(g.cols.end))
		}
		w.favour(g.at(g.rows, k), false)
	}
}
