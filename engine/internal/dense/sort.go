package dense

import (
	"math"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
)

// Sort sorts a column, and gives its cells or, with Places, their row numbers.
// Cells that tie keep their order, and NaN goes last, in both directions.
type Sort struct{ Decreasing, Places bool }

func (Sort) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "order", Shape: args[0], Reusable: true}
}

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
