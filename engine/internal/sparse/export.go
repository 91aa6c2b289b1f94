package sparse

import (
	"errors"
	"math"
	"sort"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/internal/memory"
)

// Export passes the entries of its argument to the function, in row order.
type Export func(e csr.Entry) error

func (Export) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "to host", Shape: args[0], TakesSparse: true, Ends: true}
}

func (take Export) Run(r *exec.Runner, _, args []tile.View) {
	NewCursor(r, args[0], 0, args[0].Rows).Read(math.MaxInt, func(e csr.Entry) {
		if r.OK() {
			r.Fail(take(e))
		}
	})
}

// Cursor reads the entries in some rows of a sparse matrix on the host, in row order.
type Cursor struct {
	r           *exec.Runner
	m           *tile.Matrix
	top, bottom int64
	id, end     int
	done        int32 // entries of the tile id
}

// NewCursor starts at the first entry of the rows top to bottom-1. The zero View has no entries.
func NewCursor(r *exec.Runner, x tile.View, top, bottom int64) *Cursor {
	c := &Cursor{r: r, top: max(top, 0), bottom: min(bottom, x.Rows)}
	if c.top < c.bottom {
		c.m = upright(r, x)
		c.id, c.end = c.m.Index.InRows(c.top, c.bottom)
	}
	return c
}

// Read visits the next entries: so many, or all that are left.
func (c *Cursor) Read(most int, visit func(csr.Entry)) {
	for ; c.id < c.end && c.r.OK(); c.id, c.done = c.id+1, 0 {
		readParts(c.r, c.m, c.id, func(parts spmat.SparseParts) {
			place := max(parts.RowsAbove(c.top), sort.Search(len(parts.Starts)-1, func(i int) bool { return parts.Starts[i+1] > c.done }))
			for end := parts.RowsAbove(c.bottom); place < end && most > 0; place++ {
				for c.done = max(c.done, parts.Starts[place]); c.done < parts.Starts[place+1] && most > 0; c.done, most = c.done+1, most-1 {
					visit(csr.Entry{Row: parts.RowAt(place), Col: int64(parts.Columns[c.done]), Value: parts.Value(int64(c.done))})
				}
			}
		})
		if most == 0 {
			return
		}
	}
}

// readParts passes a sparse tile to the host. A dry run moves it, and does not call take.
func readParts(r *exec.Runner, m *tile.Matrix, id int, take func(spmat.SparseParts)) {
	run := m.Index.Runs[id]
	if !m.Single() {
		r.ReadTile(m, id, func(words []float64) { take(run.Parts(memory.Bytes(words))) })
		return
	}
	r.OnHost(gpuobject.In(m.Tiles[id]), func(l *gpuobject.HostLease) error {
		if !r.Dry() {
			take(run.Parts(l.Bytes()))
		}
		return nil
	})
}

// ExportCells passes all cells of its argument to the function, row by row, in runs. The host puts the zeros in.
type ExportCells func(cells []float64) error

func (ExportCells) Traits(args []tile.Shape) op.Traits { return Export(nil).Traits(args) }

func (take ExportCells) Run(r *exec.Runner, _, args []tile.View) {
	x := args[0]
	run := make([]float64, min(x.Cells(), handful))
	var start int64 // of the run
	passUpTo := func(place int64) error {
		for ; start < x.Cells() && min(start+handful, x.Cells()) <= place; start += handful {
			if err := errors.Join(r.Ctx.Err(), take(run[:min(handful, x.Cells()-start)])); err != nil {
				return err
			}
			clear(run)
		}
		return nil
	}
	convert(r, toDense, x.Matrix, x.Cells()*kernel.CellSize, func() {
		Export(func(e csr.Entry) error {
			place := e.Row*x.Cols + e.Col
			err := passUpTo(place)
			if err == nil {
				run[place-start] = e.Value
			}
			return err
		}).Run(r, nil, args)
		if r.OK() && !r.Dry() {
			r.Fail(passUpTo(x.Cells()))
		}
	})
}
