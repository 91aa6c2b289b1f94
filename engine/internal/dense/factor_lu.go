package dense

import (
	"cmp"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// elimination is an LU under way. swaps has the row, from 0, that each finished row was swapped with.
type elimination struct {
	*blockWork
	a     blocked
	swaps []int32
	// singular ends the work.
	singular bool
}

// lu gives a both factors of src, and returns the swaps. It stops at a pivot of 0. The pivots are those of partial pivoting, whatever the budget.
func (w *blockWork) lu(a blocked, src tile.View) []int32 {
	e, all := &elimination{blockWork: w, a: a, swaps: make([]int32, src.Rows)}, span{0, src.Rows}
	for row := range e.swaps {
		e.swaps[row] = int32(row)
	}
	w.r.Assume("no rows are swapped")
	for _, rows := range all.cut(w.side) {
		for _, cols := range all.cut(w.copyWidth()) {
			w.load(a.at(rows, cols), src)
			w.change(a.at(rows, cols), linalg.ToNegative)
			w.favour(a.at(rows, cols), false)
		}
	}
	e.eliminate(all)
	return e.swaps
}

// eliminate factorises some columns from their diagonal down, and swaps rows in these columns alone.
// It halves them until they make a panel, which is narrow enough to lie in one piece of memory.
func (e *elimination) eliminate(cols span) {
	n, blocks := int64(len(e.swaps)), cols.cut(e.side)
	middle := blocks[len(blocks)/2].first
	switch panel := e.a.at(span{cols.first, n}, cols); {
	case len(blocks) > 1:
	case panel.rect().Cells()*e.cells.Size() <= e.r.WithinAlloc(e.r.Budget/4):
		e.panel(panel)
		return
	case cols.size() == 1:
		e.column(panel)
		return
	default:
		middle += cols.size() / 2
	}
	left, right, below := span{cols.first, middle}, span{middle, cols.end}, span{middle, n}
	if e.eliminate(left); e.singular {
		return
	}
	e.permute(e.a, e.swaps, left, right)
	e.substitute(triangular{e.a, linalg.Triangle{Unit: true}}, e.a.at(left, right))
	e.addProduct(e.a.at(below, right), e.a.at(below, left), e.a.at(left, right))
	e.eliminate(right)
	e.permute(e.a, e.swaps, right, left)
}

// panel takes the device's library if that has room, and else our own kernel.
func (e *elimination) panel(p region) {
	r, area := e.r, p.stored()
	job := factoring{Problem: lapack.Problem{Routine: lapack.LU, M: area.Cols, N: area.Rows, Single: p.view.Single()}}
	room, cells, pivots := job.room(r), newBlock(r, job.N, job.M, e.cells), r.NewBlock(1, job.N)
	copyInto(r, cells, p.view, piece{from: area})
	t := r.NewTask()
	a, chosen, status, workspace, own := t.Write(cells, 0), t.Write(pivots, 0), t.Write(e.status, 0), e.scratch(t), t.Workspace(room)
	t.Queue(func(l *gpuobject.Lease) {
		if room == 0 {
			r.Launch(&linalg.Eliminate{
				A: linalg.ByColumn(a.In(l), job.M, job.N, job.Single), Pivots: chosen.In(l), Status: status.In(l), Workspace: workspace.In(l),
			}, area.Cells())
			return
		}
		r.Launch(&linalg.Change{Cells: a.In(l), N: area.Cells(), To: linalg.ToNegative, Single: job.Single}, area.Cells())
		r.Launch(&linalg.Factor{Problem: job.Problem, A: a.In(l), Values: chosen.In(l), B: own.In(l), V: own.In(l), Status: status.In(l), Workspace: own.In(l)}, area.Cells())
	})
	copyInto(r, p.view, cells, piece{from: cells.Whole(), row: area.Row, col: area.Col})
	r.ReleaseLater(cells)
	if e.singular = e.failed(); !e.singular {
		r.ReadTile(pivots.Matrix, 0, func(words []float64) {
			for i, row := range lapack.Pivots(words[:job.N]) {
				e.swaps[p.cols.first+int64(i)] = int32(p.rows.first + min(max(int64(row), 1), job.M) - 1) // an overflow may leave any pivot
			}
		})
	}
	pivots.Release()
}

// column eliminates a column that is too long for a panel. The host picks its pivot.
func (e *elimination) column(p region) {
	r, k, size := e.r, p.cols.first, -1.0
	for _, rows := range p.rows.cut(r.TileCells) {
		cells := r.NewBlock(1, rows.size())
		copyInto(r, cells, p.view, piece{from: p.at(rows, p.cols).stored()})
		r.ReadTile(cells.Matrix, 0, func(column []float64) {
			if at := linalg.Largest(column[:rows.size()]); math.Abs(column[at]) > size {
				e.swaps[k], size = int32(rows.first)+int32(at), math.Abs(column[at])
			}
		})
		cells.Release()
	}
	e.permute(e.a, e.swaps, p.cols, p.cols)
	pivot, chosen := p.at(p.cols, p.cols), e.swaps[k]
	e.panel(pivot)
	if e.swaps[k] = chosen; e.singular {
		return
	}
	for _, rows := range (span{k + 1, p.rows.end}).cut(e.side) {
		e.substituteBlock(pivot, linalg.Triangle{}, p.at(rows, p.cols).turned())
	}
}

// exchange is swaps that can be made at once, between two blocks of a column of blocks.
type exchange struct {
	round      int
	top, other int64 // the first rows of the blocks
	pairs      [][2]int32
}

// permute makes the swaps of some rows, in order, in some columns of m.
func (w *blockWork) permute(m blocked, swaps []int32, rows, cols span) {
	var exchanges []exchange
	for _, some := range rows.cut(w.side) {
		exchanges = append(exchanges, w.exchanges(swaps, some)...)
	}
	block := func(first int64) span { return span{first, min(first+w.side, int64(len(swaps)))} }
	for _, cols := range cols.cut(w.side) {
		for _, x := range exchanges {
			top, other := m.at(block(x.top), cols), m.at(block(x.other), cols)
			w.launch(2, func(o operands) kernel.Kernel { return &linalg.SwapRows{X: o.of[0], Y: o.of[1], Pairs: x.pairs} }, top, other)
			w.favour(other, true)
		}
		if len(exchanges) > 0 {
			w.favour(m.at(span{rows.first, int64(len(swaps))}, cols), false)
		}
	}
}

// exchanges returns the swaps of rows that lie in one block. Each goes into the first round after the earlier swaps of its two rows.
func (w *blockWork) exchanges(swaps []int32, rows span) (all []exchange) {
	top, lastRound := rows.first/w.side*w.side, map[int64]int{}
	for row := rows.first; row < rows.end; row++ {
		if other := int64(swaps[row]); other != row {
			round := max(lastRound[row], lastRound[other]) + 1
			lastRound[other] = round
			all = append(all, exchange{round, top, other / w.side * w.side, [][2]int32{{int32(row - top), int32(other % w.side)}}})
		}
	}
	order := func(a, b exchange) int { return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.other, b.other)) }
	slices.SortStableFunc(all, order)
	var joined []exchange
	for _, x := range all {
		if last := len(joined) - 1; last >= 0 && order(joined[last], x) == 0 {
			joined[last].pairs = append(joined[last].pairs, x.pairs...)
		} else {
			joined = append(joined, x)
		}
	}
	return joined
}
