package dense

import (
	"math"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
	"github.com/spillway-engine/spillway/matrix"
)

// Sort sorts a column, and gives its cells or, with Places, their row numbers.
// Cells that tie keep their order, and NaN goes last, in both directions.
type Sort struct{ Decreasing, Places bool }

func (Sort) Traits(args []tile.Shape) op.Traits { return op.Traits{Name: "order", Shape: args[0]} }

// Key implements [op.Sorter].
func (s Sort) Key(cell float64) uint64 {
	return sorting.Ordering{Decreasing: s.Decreasing}.Direction().Key(cell)
}

// Picker implements [op.Sorter].
func (s Sort) Picker() op.Operator {
	if s.Places {
		return GatherRows{}
	}
	return nil
}

func (s Sort) Run(r *exec.Runner, out, args []tile.View) {
	column, order, copies := args[0], sorting.Ordering{Decreasing: s.Decreasing}, int64(3)
	sorted, places := out[0], tile.View{}
	if s.Places {
		sorted, places, copies = places, sorted, 5
	}
	if len(column.Tiles) <= sorting.MostTiles && column.Rows <= sorting.MostKeys && copies*column.Rows*kernel.CellSize <= r.Budget/8*5 {
		sortAtOnce(r, column, order.Direction(), sorted, places)
	} else {
		sortColumn(r, column, order, sorted, places)
	}
}

// leastSurveyed is the length from which a GPU gains by learning which bits of the keys it can skip.
const leastSurveyed = 1 << 18

// tilesIn finds some tiles in a task's lease.
type tilesIn []exec.Ref

// askFor applies a task's Read or Write to the tiles first to end-1.
func askFor(ask func(tile.View, int) exec.Ref, v tile.View, first, end int) (refs tilesIn) {
	for id := first; id < end; id++ {
		refs = append(refs, ask(v, id))
	}
	return refs
}

func (refs tilesIn) in(l *gpuobject.Lease) (buffers []device.Buffer) {
	for _, ref := range refs {
		buffers = append(buffers, ref.In(l))
	}
	return buffers
}

// sortAtOnce sorts a column under one lease, into sorted or into places.
func sortAtOnce(r *exec.Runner, column tile.View, direction sorting.Direction, sorted, places tile.View) {
	n, count, varying := column.Rows, len(column.Tiles), uint64(math.MaxUint64)
	in := func(l *gpuobject.Lease, refs tilesIn) sorting.Column {
		return sorting.Column{Tiles: refs.in(l), Shift: rowShift(column.Grid)}
	}
	if n >= leastSurveyed && !r.Processor.Host && !r.Dry() {
		t := r.NewTask()
		cells := askFor(t.Read, column, 0, count)
		varying = uint64(t.Report(n, exec.Report{}, func(l *gpuobject.Lease, to device.Buffer) kernel.Kernel {
			return &sorting.Varying{Cells: in(l, cells), N: n, Direction: direction, Report: to}
		})[0])
	}
	t := r.NewTask()
	write := func(v tile.View) tilesIn {
		if v.Matrix == nil {
			v = r.NewView("(sort)", n, 1)
			t.After(v.Release)
		}
		return askFor(t.Write, v, 0, count)
	}
	cells, keys, spareKeys := askFor(t.Read, column, 0, count), write(sorted), write(tile.View{})
	var values, spareValues tilesIn
	if places.Matrix != nil {
		values, spareValues = write(places), write(tile.View{})
	}
	counts := t.CardWorkspace(sorting.CountsSize(n))
	t.Launch(24*n, func(l *gpuobject.Lease) kernel.Kernel {
		return &sorting.Sort{
			Src: sorting.Pairs{Keys: in(l, cells)}, Dst: sorting.Pairs{Keys: in(l, keys), Values: in(l, values)},
			Spare: sorting.Pairs{Keys: in(l, spareKeys), Values: in(l, spareValues)}, N: n, Direction: direction, Bits: varying, Counts: counts.In(l),
		}
	})
}

// mergeSort sorts a column of any length. Each tile of its runs holds half a tile of keys and their
// tags. As many as fit are sorted at once. Such sequences are then merged in pairs, so each doubling streams the data once.
type mergeSort struct {
	r      *exec.Runner
	order  sorting.Ordering
	length int64 // of a run
	runs   tile.View
	// heads has the first key and tag of each run. It is all that the host sees of the data.
	heads tile.View
}

// sortColumn queues the sorting of a column into sorted, and of its row numbers into places. Either may be left out.
func sortColumn(r *exec.Runner, column tile.View, order sorting.Ordering, sorted, places tile.View) {
	s := &mergeSort{r: r, order: order, length: min(r.TileCells/2, column.Rows)}
	count := int(tile.CeilDiv(column.Rows, s.length))
	r.LookAhead(2 * r.TileBytes())
	width := int(min(tile.FloorPow2(r.Budget/4/r.TileBytes()), sorting.MostTiles, tile.FloorPow2(sorting.MostKeys/s.length)))
	s.begin(count, width < count)
	for first := 0; first < count && r.OK(); first += width {
		s.makeSequence(column, first, min(first+width, count))
	}
	for ; width < count && r.OK(); width *= 2 {
		s.double(width)
	}
	for i := 0; i < count && r.OK(); i++ {
		s.readRun(i, column.Rows, sorted, places)
	}
	r.ReleaseLater(s.runs)
}

// begin makes room for the runs of the next round.
func (s *mergeSort) begin(count int, withHeads bool) {
	cut := tile.Grid{Shape: tile.Sized(int64(count), 2*s.length), TileRows: 1, TileCols: 2 * s.length}
	if s.runs, s.heads = s.r.NewGrid("(sort)", cut, matrix.Float64), (tile.View{}); withHeads {
		s.heads = s.r.NewView("(sort)", int64(count), 2)
	}
}

// makeSequence makes the runs first to end-1, and sorts them as one.
func (s *mergeSort) makeSequence(column tile.View, first, end int) {
	for i := first; i < end; i++ {
		s.makeRun(column, i)
	}
	t, n := s.r.NewTask(), min(int64(end)*s.length, column.Rows)-int64(first)*s.length
	runs, counts := askFor(t.Write, s.runs, first, end), t.CardWorkspace(sorting.CountsSize(n))
	var spare tilesIn
	for range runs {
		block := s.r.NewBlock(1, 2*s.length)
		spare = append(spare, t.Write(block, 0))
		t.After(block.Release)
	}
	t.Launch(40*n, func(l *gpuobject.Lease) kernel.Kernel {
		own := sorting.InRuns(runs.in(l), s.length)
		return &sorting.Sort{Src: own, Dst: own, Spare: sorting.InRuns(spare.in(l), s.length), N: n, Bits: s.order.Bits(), Counts: counts.In(l)}
	})
	for i := first; i < end; i++ {
		s.noteHead(i)
	}
}

func (s *mergeSort) makeRun(column tile.View, i int) {
	t, first := s.r.NewTask(), int64(i)*s.length
	n := min(s.length, column.Rows-first)
	src, run := t.Read(column, column.At(first, 0)), t.Write(s.runs, i)
	t.Launch(3*n, func(l *gpuobject.Lease) kernel.Kernel {
		return &sorting.MakeRun{Ordering: s.order, Run: run.In(l), Cells: src.At(l, first, 0).Buffer, Length: s.length, N: n, First: first}
	})
}

// double merges the sequences of width runs in pairs.
func (s *mergeSort) double(width int) {
	from, count := s.runs, len(s.runs.Tiles)
	heads := s.r.CellsOf(s.heads)
	s.heads.Release()
	s.begin(count, 2*width < count)
	for first := 0; first < count && s.r.OK(); first += 2 * width {
		middle, end := min(first+width, count), min(first+2*width, count)
		if middle < end {
			s.merge(from, s.interleave(heads, first, middle, end), first)
			continue
		}
		for i := first; i < end; i++ { // a sequence with no partner in this round is passed on
			s.runs.Tiles[i], from.Tiles[i] = from.Tiles[i], nil
			s.noteHead(i)
		}
	}
	s.r.ReleaseLater(from)
}

// interleave returns the runs of two neighbouring sequences in the order of their first pairs.
func (s *mergeSort) interleave(heads []float64, first, middle, end int) []int {
	word := func(i int) uint64 { return math.Float64bits(heads[i]) }
	turns := make([]int, 0, end-first)
	for a, b := first, middle; a < middle || b < end; {
		if a == middle || b < end && s.order.Before(word(2*b), word(2*b+1), word(2*a), word(2*a+1)) {
			turns, b = append(turns, b), b+1
		} else {
			turns, a = append(turns, a), a+1
		}
	}
	return turns
}

// merge takes runs in turn, and merges each with the upper half of the merge before. The lower half
// is final: of the pairs taken so far, one run's worth at most goes after the next run's first.
func (s *mergeSort) merge(from tile.View, turns []int, first int) {
	r, upper, upperTile := s.r, from, turns[0]
	for i, turn := range turns[1:] {
		if !r.OK() {
			return
		}
		t, next, nextTile := r.NewTask(), s.runs, first+i+1
		if last := i == len(turns)-2; !last {
			next, nextTile = r.NewBlock(1, 2*s.length), 0
		}
		a, b, low, high := t.Read(upper, upperTile), t.Read(from, turn), t.Write(s.runs, first+i), t.Write(next, nextTile)
		t.Launch(8*s.length, func(l *gpuobject.Lease) kernel.Kernel {
			return &sorting.MergeRuns{Ordering: s.order, A: a.In(l), B: b.In(l), Low: low.In(l), High: high.In(l), Length: s.length}
		})
		if r.Spend(from, turn); i == 0 {
			r.Spend(from, upperTile)
		} else {
			r.ReleaseLater(upper)
		}
		s.noteHead(first + i)
		upper, upperTile = next, nextTile
	}
	s.noteHead(upperTile)
}

func (s *mergeSort) noteHead(i int) {
	if s.heads.Matrix == nil {
		return
	}
	t := s.r.NewTask()
	run, head := t.Read(s.runs, i), t.Write(s.heads, s.heads.At(int64(i), 0))
	t.Launch(4, func(l *gpuobject.Lease) kernel.Kernel {
		return &reorg.Copy{Dst: head.At(l, int64(i), 0), Src: kernel.View{Buffer: run.In(l), Stride: s.length}, Rows: 2, Cols: 1, Transpose: true}
	})
}

func (s *mergeSort) readRun(i int, rows int64, sorted, places tile.View) {
	t, first := s.r.NewTask(), int64(i)*s.length
	run := t.Read(s.runs, i)
	var cellsTo, placesTo exec.Ref
	if sorted.Matrix != nil {
		cellsTo = t.Write(sorted, sorted.At(first, 0))
	}
	if places.Matrix != nil {
		placesTo = t.Write(places, places.At(first, 0))
	}
	t.Launch(3*s.length, func(l *gpuobject.Lease) kernel.Kernel {
		k := &sorting.ReadRun{Ordering: s.order, Run: run.In(l), Length: s.length, N: min(s.length, rows-first)}
		if sorted.Matrix != nil {
			k.Sorted = cellsTo.At(l, first, 0).Buffer
		}
		if places.Matrix != nil {
			k.Places = placesTo.At(l, first, 0).Buffer
		}
		return k
	})
	s.r.Spend(s.runs, i)
}
