package dense

import (
	"fmt"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/groups"
)

// GroupTable describes a table of so many pairs to the kernels that fill it.
func GroupTable(s *exec.Settings, shape tile.Shape, by kernel.Reduction, counts bool, pairs int64) groups.Table {
	t := groups.Table{Rows: shape.Rows, Cols: shape.Cols, Reduction: by, Counts: counts, Pairs: pairs, Processor: s.Processor, Room: s.WorkspaceLimit()}
	t.DealWithin(s.WithinAlloc(s.Budget/4-shape.Cells()*kernel.CellSize), s.TileCells)
	return t
}

// CheckIndex refuses the least of a table's indices if that is below 1.
func CheckIndex(least float64) error {
	if least < 1 {
		return fmt.Errorf("table and aggregate need indices of 1 or more, but one is %v", least)
	}
	return nil
}

// Checked is its first argument, a table, once the second has passed [CheckIndex]. So one pass can make both.
type Checked struct{}

func (Checked) Traits(args []tile.Shape) op.Traits { return op.Traits{Name: "check", Shape: args[0]} }

func (Checked) Run(r *exec.Runner, out, args []tile.View) {
	if least := r.CellsOf(args[1])[0]; !r.Dry() && r.Fail(CheckIndex(least)) {
		return
	}
	if table := args[0]; table.Sole() {
		out[0].TakeTiles(table.Matrix)
	} else {
		copyInto(r, out[0], table, piece{from: table.Whole()})
	}
}

// CountDigits is a step of a radix selection in a column: see [groups.Digits]. Its result fits one tile.
type CountDigits struct {
	Prefixes    []uint64
	Shift, Bits int
}

func (c CountDigits) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "select", Shape: tile.Sized(int64(len(c.Prefixes)), 1<<c.Bits), Access: op.SumOfRows}
}

func (c CountDigits) Run(r *exec.Runner, out, args []tile.View) {
	column, table := args[0], GroupTable(&r.Settings, out[0].Shape, kernel.Sum, true, args[0].Rows)
	state, atOnce := r.NewBlock(1, table.StateSize()/kernel.CellSize), 1
	if !r.Tight() {
		atOnce = int(panelsAtOnce(r) / 2)
	}
	r.LookAhead(2 * r.TileBytes())
	for first := 0; first < len(column.Tiles) && r.OK(); first += atOnce {
		t, done := r.NewTask(), int64(first)*column.TileRows
		cells, counts, kept := askFor(t.Read, column, first, min(first+atOnce, len(column.Tiles))), t.Write(out[0], 0), t.Write(state, 0)
		part := groups.Part{
			Table: table, Done: done, N: min(int64(atOnce)*column.TileRows, column.Rows-done), Length: column.TileRows, Width: 1, TileRows: out[0].TileRows,
		}
		t.Launch(part.N, func(l *gpuobject.Lease) kernel.Kernel {
			part.Tiles, part.State = tilesIn{counts}.in(l), kept.In(l)
			return &groups.Digits{Part: part, Cells: cells.in(l), Prefixes: c.Prefixes, Shift: c.Shift}
		})
	}
	r.ReleaseLater(state)
}
