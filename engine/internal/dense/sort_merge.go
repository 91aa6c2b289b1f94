package dense

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
	"github.com/spillway-engine/spillway/matrix"
)

const (
	// mostWays is the most runs that are merged at once.
	mostWays = sorting.MostTiles
	// leastGap keeps the samples few beside the cells, where a small budget would make them many.
	leastGap = 32
	// piecesInTask bounds what a task that moves pieces holds.
	piecesInTask = 8
	// leastPieces are in a run, so that what a merge holds of each is small.
	leastPieces = 8
	// heldBatches of a result stay resident, so that no upload waits for the latest to be made and written back.
	heldBatches = 2
)

// mergeSort sorts a column of any length. It sorts runs of an eighth of the budget, and then merges many of them in each round.
//
// A merge makes one batch of its result at a time. From evenly spaced samples of the runs, the host knows a range of each that
// has all its cells of that batch, and a few others. Those ranges are sorted together, in the order of their runs, so ties keep theirs.
type mergeSort struct {
	r      *exec.Runner
	order  sorting.Ordering
	paired bool
	// All are powers of two: the rows of a first run, of a tile of runs, of a batch, and from one sample to the next.
	length, piece, batch, gap int64
	ways                      int64
	result                    pairs
}

// pairs is a column of words and one of their places, which are cut alike. Either may be left out.
type pairs struct{ words, places tile.View }

func (p pairs) each(visit func(tile.View)) {
	for _, v := range [...]tile.View{p.words, p.places} {
		if v.Matrix != nil {
			visit(v)
		}
	}
}

// runs is sorted runs, end to end, and the first word of every gap.
type runs struct {
	pairs
	samples tile.View
}

func (s span) rows() tile.Rect { return tile.Range(s.first, 0, s.size(), 1) }

func ceilPow2(n int64) int64 { return tile.FloorPow2(2*n - 1) }

// sortColumn queues the sorting of a column into sorted, and of its row numbers into places. Either may be left out.
func sortColumn(r *exec.Runner, column tile.View, order sorting.Ordering, sorted, places tile.View) {
	s, all := &mergeSort{r: r, order: order, paired: places.Matrix != nil, result: pairs{sorted, places}}, span{0, column.Rows}
	s.size(column.Rows)
	r.CutToBudget()
	r.LookAheadByTile(2 * r.TileBytes())
	from := s.makeRuns(column)
	if s.length >= column.Rows {
		s.emit(from.pairs, all, runs{}, 0)
	}
	for length := s.length; length < column.Rows && r.OK(); length *= s.ways {
		var to runs
		if length*s.ways < column.Rows {
			to = s.newRuns(column.Rows)
		}
		for _, group := range all.cut(length * s.ways) {
			s.merge(from, group.cut(length), to)
		}
		r.ReleaseLater(from.words, from.places, from.samples)
		from = to
	}
	r.ReleaseLater(from.words, from.places, from.samples)
}

// size chooses the fewest ways that take no more rounds than the most would, and the lengths that suit them.
func (s *mergeSort) size(rows int64) {
	r := s.r
	s.length = min(tile.FloorPow2(r.Budget/8/kernel.CellSize), sorting.MostTiles*r.TileCells, sorting.MostKeys, ceilPow2(rows))
	s.batch = min(max(s.length/2, 1), r.TileCells)
	rounds := func(ways int64) (count int) {
		for merged := s.length; merged < rows; merged *= ways {
			count++
		}
		return count
	}
	for s.ways = min(max(s.batch/4/leastGap, 2), mostWays); s.ways > 2 && rounds(s.ways/2) == rounds(s.ways); {
		s.ways /= 2
	}
	s.piece = min(max(s.length/max(s.ways, leastPieces), 1), s.batch)
	s.gap = max(min(max(s.batch/32/s.ways, leastGap), s.batch/4/s.ways, s.piece), 1)
}

func (s *mergeSort) newPairs(rows, tileRows int64) (p pairs) {
	cut := tile.Grid{Shape: tile.Sized(rows, 1), TileRows: tileRows, TileCols: 1}
	if p.words = s.r.NewGrid("(sort)", cut, matrix.Float64); s.paired {
		p.places = s.r.NewGrid("(sort)", cut, matrix.Float64)
	}
	return p
}

// newRoom returns pairs that are working memory.
func (s *mergeSort) newRoom(rows, tileRows int64) pairs {
	p := s.newPairs(rows, tileRows)
	p.each(func(v tile.View) { v.SetAside(false) })
	return p
}

func (s *mergeSort) newRuns(rows int64) runs {
	samples := s.r.NewView("(sort)", tile.CeilDiv(rows, s.gap), 1)
	samples.SetAside(len(samples.Tiles) > 1)
	return runs{s.newPairs(rows, s.piece), samples}
}

// keep has some rows stay resident once the queued tasks have run, or ends that.
func (s *mergeSort) keep(p pairs, rows span, on bool) {
	p.each(func(v tile.View) {
		if on {
			s.r.Then(func() { v.Favour(rows.rows(), true) })
		} else {
			rank(s.r, v, rows.rows())
		}
	})
}

func (s *mergeSort) makeRuns(column tile.View) runs {
	r := s.r
	made, spare := s.newRuns(column.Rows), s.newRoom(min(s.length, column.Rows), s.piece)
	for _, run := range (span{0, column.Rows}).cut(s.length) {
		for _, rows := range run.cut(min(piecesInTask*s.piece, column.TileRows)) {
			if !r.OK() {
				return made
			}
			s.listWords(made.pairs, column, rows)
			if s.keep(made.pairs, rows, true); rows.end%column.TileRows == 0 || rows.end == column.Rows {
				r.Spend(column, column.At(rows.first, 0))
			}
		}
		s.sort(made.pairs, spare, run, nil)
		s.sample(made, run)
		s.keep(made.pairs, span{max(run.first-s.length, 0), run.first}, false) // which is written back while this one is sorted
	}
	s.keep(made.pairs, span{max(column.Rows-2*s.length, 0), column.Rows}, false)
	r.ReleaseLater(spare.words, spare.places)
	return made
}

// listWords fills some rows of the runs from one tile of the column.
func (s *mergeSort) listWords(to pairs, column tile.View, rows span) {
	t := s.r.NewTask()
	cells, own := t.Read(column, column.At(rows.first, 0)), write(t, to, rows)
	t.Queue(func(l *gpuobject.Lease) {
		in := own(l)
		for i, part := range rows.cut(s.piece) {
			k := &sorting.ListWords{Ordering: s.order, Words: in.Keys.Tiles[i], Cells: cells.At(l, part.first, 0).Buffer, N: part.size(), First: part.first}
			if s.paired {
				k.Places = in.Values.Tiles[i]
			}
			s.r.Launch(k, 2*k.N)
		}
	})
}

// write asks for the tiles that hold some rows, and returns what finds them in the lease.
func write(t *exec.Task, p pairs, rows span) func(*gpuobject.Lease) sorting.Pairs {
	first, end, shift := p.words.At(rows.first, 0), p.words.At(rows.end-1, 0)+1, rowShift(p.words.Grid)
	var places tilesIn
	words := askFor(t.Write, p.words, first, end)
	if p.places.Matrix != nil {
		places = askFor(t.Write, p.places, first, end)
	}
	return func(l *gpuobject.Lease) sorting.Pairs {
		return sorting.Pairs{Keys: sorting.Column{Tiles: words.in(l), Shift: shift}, Values: sorting.Column{Tiles: places.in(l), Shift: shift}}
	}
}

// sort sorts some rows in place. The first of them begins a tile. For sorted, see [sorting.Sort].
func (s *mergeSort) sort(p, spare pairs, rows span, sorted []int64) {
	t, n := s.r.NewTask(), rows.size()
	own, other, counts := write(t, p, rows), write(t, spare, span{0, n}), t.CardWorkspace(sorting.CountsSize(n))
	t.Launch(24*n, func(l *gpuobject.Lease) kernel.Kernel {
		return &sorting.Sort{
			Src: own(l), Dst: own(l), Spare: other(l), N: n, Direction: s.order.Direction(), Bits: s.order.Bits(), Sorted: sorted, Counts: counts.In(l),
		}
	})
}

// move is a copy of so many cells of a column, each a step from the last, within one tile on either side.
type move struct{ from, to, cells, step int64 }

// queueMoves queues moves, several to a launch.
func queueMoves(r *exec.Runner, dst, src tile.View, all []move) {
	for moves := range slices.Chunk(all, piecesInTask) {
		if !r.OK() {
			return
		}
		t, refs := r.NewTask(), make([][2]exec.Ref, len(moves))
		var cells int64
		for i, m := range moves {
			refs[i], cells = [2]exec.Ref{t.Write(dst, dst.At(m.to, 0)), t.Read(src, src.At(m.from, 0))}, cells+m.cells
		}
		t.Launch(2*cells, func(l *gpuobject.Lease) kernel.Kernel {
			copies := make(reorg.Copies, len(moves))
			for i, m := range moves {
				copies[i] = reorg.Copy{Dst: refs[i][0].At(l, m.to, 0), Src: refs[i][1].At(l, m.from, 0), Rows: m.cells, Cols: 1}
				copies[i].Src.Stride = m.step
			}
			return copies
		})
	}
}

// moveRows queues the copies that put ranges of src end to end into dst, from a row on.
func moveRows(r *exec.Runner, dst tile.View, row int64, src tile.View, ranges ...span) {
	if dst.Matrix == nil {
		return
	}
	var moves []move
	for _, rows := range ranges {
		for _, part := range rows.cut(src.TileRows) {
			for _, to := range (span{row, row + part.size()}).cut(dst.TileRows) {
				moves = append(moves, move{part.first + to.first - row, to.first, to.size(), 1})
			}
			row += part.size()
		}
	}
	queueMoves(r, dst, src, moves)
}

// sample notes the samples of some rows that are sorted.
func (s *mergeSort) sample(of runs, rows span) {
	var moves []move
	for _, part := range rows.cut(s.piece) {
		moves = append(moves, move{part.first, part.first / s.gap, tile.CeilDiv(part.size(), s.gap), s.gap})
	}
	queueMoves(s.r, of.samples, of.words, moves)
}

// emit copies sorted rows to the runs of the next round or, if there are none, to the result, from a row on.
func (s *mergeSort) emit(from pairs, rows span, next runs, row int64) {
	to := next.pairs
	if next.words.Matrix == nil {
		if to = s.result; to.words.Matrix != nil && s.order.Limit > 0 {
			s.numberRows(from.words, rows)
		}
	}
	moveRows(s.r, to.words, row, from.words, rows)
	if moveRows(s.r, to.places, row, from.places, rows); next.words.Matrix != nil {
		s.sample(next, span{row, row + rows.size()})
	}
}

func (s *mergeSort) numberRows(words tile.View, rows span) {
	for _, part := range rows.cut(words.TileRows) {
		t := s.r.NewTask()
		own := t.Write(words, words.At(part.first, 0))
		t.Launch(2*part.size(), func(l *gpuobject.Lease) kernel.Kernel {
			return &sorting.NumberRows{Words: own.At(l, part.first, 0).Buffer, N: part.size()}
		})
	}
}

// keysOf returns the keys of the samples of some runs that are neighbours.
func (s *mergeSort) keysOf(from runs, sources []span) [][]uint64 {
	keys := make([][]uint64, len(sources))
	for run, rows := range sources {
		words := make([]float64, tile.CeilDiv(rows.size(), s.gap))
		s.r.ReadCells(from.samples, rows.first/s.gap, words)
		keys[run] = make([]uint64, len(words))
		for i, word := range words {
			if keys[run][i] = s.order.Key(math.Float64bits(word)); s.r.Dry() { // runs that interleave evenly
				keys[run][i] = uint64(i)
			}
		}
	}
	return keys
}

// cursor counts, for each run, its samples among the least so many of all. Of those that tie, the earlier run's is less.
type cursor struct {
	counts []int64
	taken  int64
}

func (c *cursor) advance(keys [][]uint64, to int64) {
	for ; c.taken < to; c.taken++ {
		next, least := -1, uint64(0)
		for run, count := range c.counts {
			if count < int64(len(keys[run])) && (next < 0 || keys[run][count] < least) {
				next, least = run, keys[run][count]
			}
		}
		if next < 0 {
			return
		}
		c.counts[next]++
	}
}

// merge merges runs that are neighbours, and frees them as it goes.
//
// A sample that has m others before it has at most m gaps of cells before it, and at least m less one for each run.
// If a run has c of those samples, its cells up to the last of them go before that sample, and none from its next sample on.
func (s *mergeSort) merge(from runs, sources []span, to runs) {
	r, ways, all := s.r, int64(len(sources)), span{sources[0].first, sources[len(sources)-1].end}
	keys, ranges := s.keysOf(from, sources), make([]span, ways)
	low, high := cursor{counts: make([]int64, ways)}, cursor{counts: make([]int64, ways)}
	most := s.batch + 2*ways*s.gap
	tileRows := min(ceilPow2(most), 2*r.TileCells, tile.FloorPow2(r.WithinAlloc(math.MaxInt64)/kernel.CellSize))
	room, spare := s.newRoom(most, tileRows), s.newRoom(most, tileRows)
	defer r.ReleaseLater(room.words, room.places, spare.words, spare.places)
	start := func(run int) int64 { return sources[run].first + max(low.counts[run]-1, 0)*s.gap }
	for _, batch := range all.cut(s.batch) {
		if !r.OK() {
			return
		}
		high.advance(keys, tile.CeilDiv(batch.end-all.first, s.gap)+ways)
		var before, n int64
		var ends []int64
		for i, run := range sources {
			ranges[i] = span{start(i), min(run.first+high.counts[i]*s.gap, run.end)}
			before, n = before+ranges[i].first-run.first, n+ranges[i].size()
			ends = append(ends, n)
		}
		moveRows(r, room.words, 0, from.words, ranges...)
		moveRows(r, room.places, 0, from.places, ranges...)
		low.advance(keys, (batch.end-all.first)/s.gap)
		for i, read := range ranges {
			done := span{read.first / s.piece * s.piece, start(i) / s.piece * s.piece}
			if batch.end == all.end {
				done.end = read.end
			}
			s.keep(from.pairs, read, true)
			from.each(func(v tile.View) {
				for id := range v.In(done.rows()) {
					r.Spend(v, id)
				}
			})
		}
		s.sort(room, spare, span{0, n}, ends)
		skip := batch.first - all.first - before
		s.emit(room, span{skip, skip + batch.size()}, to, batch.first)
		if to.words.Matrix == nil {
			s.keep(s.result, span{max(batch.first-heldBatches*s.batch, 0), batch.first}, false)
			s.keep(s.result, span{max(batch.first-(heldBatches-1)*s.batch, 0), batch.end}, batch.end < all.end)
		}
	}
}
