package dense

import (
	"math"
	"slices"
	"sort"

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
// tags. As many as fit are sorted at once. Such sequences are then merged a few at a time, and each round streams the data once.
type mergeSort struct {
	r      *exec.Runner
	order  sorting.Ordering
	length int64 // of a run
	runs   tile.View
	// heads has the first key and tag of each run. It is all that the host sees of the data.
	heads tile.View
	// emit is set in the last round, and takes each run as soon as it is made.
	emit func(run int)
}

// The most sequences that are merged at once. A round takes a merge of each run for all but one of them, which the link should hide.
const mostWays, mostHostWays = 8, 4

// sortColumn queues the sorting of a column into sorted, and of its row numbers into places. Either may be left out.
func sortColumn(r *exec.Runner, column tile.View, order sorting.Ordering, sorted, places tile.View) {
	s := &mergeSort{r: r, order: order, length: min(r.TileCells/2, column.Rows)}
	count := int(tile.CeilDiv(column.Rows, s.length))
	r.LookAhead(2 * r.TileBytes())
	width := int(min(tile.FloorPow2(r.Budget/4/r.TileBytes()), sorting.MostTiles, tile.FloorPow2(sorting.MostKeys/s.length)))
	ways := waysFor(r, int(tile.CeilDiv(int64(count), int64(width))))
	begin := func(merged int) {
		if s.begin(count, merged < count); merged >= count {
			s.emit = func(run int) { s.readRun(run, column.Rows, sorted, places) }
		}
	}
	begin(width)
	for first := 0; first < count && r.OK(); first += width {
		s.makeSequence(column, first, min(first+width, count))
	}
	for ; width < count && r.OK(); width *= ways {
		from, heads := s.runs, r.CellsOf(s.heads)
		s.heads.Release()
		begin(width * ways)
		for first := 0; first < count && r.OK(); first += width * ways {
			end := min(first+width*ways, count)
			s.merge(from, s.interleave(heads, first, end), first, (end-first-1)/width)
		}
		r.ReleaseLater(from)
	}
	r.ReleaseLater(s.runs)
}

// waysFor returns the fewest sequences to merge at once that take no more rounds than the most would.
func waysFor(r *exec.Runner, sequences int) int {
	rounds := func(ways int) (count int) {
		for merged := 1; merged < sequences; merged *= ways {
			count++
		}
		return count
	}
	ways := int(min(max(r.Budget/4/r.TileBytes(), 2), mostWays))
	if r.Processor.Host {
		ways = min(ways, mostHostWays)
	}
	for ways > 2 && rounds(ways-1) == rounds(ways) {
		ways--
	}
	return ways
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
		s.finish(i)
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

// interleave returns the runs first to end-1 in the order of their first pairs.
func (s *mergeSort) interleave(heads []float64, first, end int) (turns []int) {
	before := func(a, b int) bool {
		return s.order.Before(math.Float64bits(heads[2*a]), math.Float64bits(heads[2*a+1]), math.Float64bits(heads[2*b]), math.Float64bits(heads[2*b+1]))
	}
	for i := first; i < end; i++ {
		turns = append(turns, i)
	}
	sort.SliceStable(turns, func(i, j int) bool { return before(turns[i], turns[j]) })
	return turns
}

// runAt is a tile that holds a run.
type runAt struct {
	tile.View
	id int
}

// merge takes runs in turn, and holds back the highest pairs so far: a run for each sequence but one. What falls
// below those is final, since of each other sequence only the last run that was taken can reach past the next one's first pair.
func (s *mergeSort) merge(from tile.View, turns []int, first, holds int) {
	var held []runAt // falling
	for _, turn := range turns {
		low := runAt{from, turn}
		for i := 0; i < len(held) && s.r.OK(); i++ {
			to := runAt{s.runs, first}
			if i+1 < holds {
				to = runAt{s.r.NewBlock(1, 2*s.length), 0}
			}
			held[i], low = s.mergeTwo(held[i], low, to), to
		}
		if len(held) < holds {
			held = append(held, low)
			continue
		}
		s.place(low, first)
		first++
	}
	for i, run := range slices.Backward(held) {
		s.place(run, first+holds-1-i)
	}
}

// mergeTwo uses up two runs. It writes the lower half of their pairs, and returns the upper.
func (s *mergeSort) mergeTwo(a, b, lower runAt) (upper runAt) {
	t, upper := s.r.NewTask(), runAt{s.r.NewBlock(1, 2*s.length), 0}
	x, y, low, high := t.Read(a.View, a.id), t.Read(b.View, b.id), t.Write(lower.View, lower.id), t.Write(upper.View, 0)
	t.Launch(8*s.length, func(l *gpuobject.Lease) kernel.Kernel {
		return &sorting.MergeRuns{Ordering: s.order, A: x.In(l), B: y.In(l), Low: low.In(l), High: high.In(l), Length: s.length}
	})
	s.spend(a)
	s.spend(b)
	return upper
}

func (s *mergeSort) spend(run runAt) {
	if run.Workspace() {
		s.r.ReleaseLater(run.View)
	} else {
		s.r.Spend(run.View, run.id)
	}
}

// place makes a run the ith of this round, unless it is that already.
func (s *mergeSort) place(run runAt, i int) {
	if run.Matrix != s.runs.Matrix && s.r.OK() {
		s.runs.Tiles[i], run.Tiles[run.id] = run.Tiles[run.id], nil
		s.runs.HintTile(i)
		s.spend(run)
	}
	s.finish(i)
}

// finish hands on a run of this round, or notes its first pair for the next.
func (s *mergeSort) finish(i int) {
	if !s.r.OK() {
		return
	} else if s.emit != nil {
		s.emit(i)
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
