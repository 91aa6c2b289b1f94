package sparse

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/matrix"
)

// ReduceRows reduces the entries of each row, and leaves out the zeros that are not stored. [kernel.Dot] counts them.
type ReduceRows struct {
	Reduction kernel.Reduction
	Formula   *Formula
	// Single lets values of float32 be reduced as such.
	Single bool
}

func (ReduceRows) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "sparse aggregate", Shape: tile.Sized(args[0].Rows, 1), TakesSparse: true, TakesSingle: true}
}

func (s ReduceRows) Run(r *exec.Runner, out, args []tile.View) {
	f := &rowFold{r: r, reduction: s.Reduction, single: s.Single, formula: s.Formula, args: args, y: fill(r, out[0], s.Reduction.Identity())}
	if s.Reduction == kernel.Sum {
		f.carries = fill(r, r.NewView("(carry)", f.y.Rows, 1), 0)
	}
	eachPanel(r, args[0], args[0].Cols, f.add)
	r.ReleaseLater(f.carries)
}

// ReduceAll is [ReduceRows] for all entries.
type ReduceAll ReduceRows

func (ReduceAll) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "sparse aggregate", Shape: tile.Sized(1, 1), TakesSparse: true, TakesSingle: true}
}

func (s ReduceAll) Run(r *exec.Runner, out, args []tile.View) {
	single := args[0].Single()
	if s.Formula != nil {
		single = s.Formula.Type() == matrix.Float32
	}
	program := &kernel.Program{
		Instrs:     []kernel.Instr{{Op: kernel.OpLoad, Span: kernel.PerCell, Single: single}},
		Aggregates: []kernel.Aggregate{{Reduction: s.Reduction, From: kernel.PerCell, To: kernel.Uniform, Single: single && s.Single}},
		Operands:   1,
	}
	if single {
		program.Single = 1
	}
	total, carry := fill(r, out[0], s.Reduction.Identity()), fill(r, r.NewView("(carry)", 1, 1), 0)
	m := args[0].Matrix
	if m.Touch(); s.Formula != nil {
		m = upright(r, args[0])
	}
	r.LookAhead(1)
	for id, run := range m.Index.Runs {
		e, t, k := s.Formula.at(r, m, id, args), r.NewTask(), overValues(r, program, run.NNZ)
		ref, dst, rest := e.ask(t, t.Read), t.Write(total, 0), t.Write(carry, 0)
		src := max(ref.index, ref.values) // the values come first in a tile
		t.After(e.values.Release)
		size := k.WorkspaceSize(r.WorkspaceLimit())
		workspace := t.Workspace(max(size, 1))
		t.Launch(run.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
			k.Operands, k.Workspace = append(k.Operands, l.Buffer(src).Slice(0, run.NNZ*spmat.ValueSize(single))), workspace.In(l).Slice(0, size)
			if k.Results = []kernel.Result{{Dst: dst.In(l), Accumulate: true}}; s.Reduction == kernel.Sum {
				k.Results[0].Carry = rest.In(l)
			}
			return k
		})
	}
	r.ReleaseLater(carry)
}

// overValues returns the launch, without its buffers, of a program over columns of n values.
func overValues(r *exec.Runner, p *kernel.Program, n int64) *kernel.Rows {
	return &kernel.Rows{Program: p, Height: n, Width: 1, SegmentRows: n, Processor: r.Processor}
}

// rowFold reduces the rows of sparse panels into a dense matrix.
type rowFold struct {
	r         *exec.Runner
	reduction kernel.Reduction
	single    bool
	// x is what a Dot multiplies by, and carries is for a Sum. Otherwise they have no matrix.
	x, y, carries tile.View
	// formula may be nil, and args are those of its operator.
	formula *Formula
	args    []tile.View
	// then, if set, is applied to the tiles of y, of which done have had it.
	then *Formula
	done int
	// added says that y has the results of an earlier panel.
	added bool
}

// add queues the tasks for one panel.
func (f *rowFold) add(p tile.Panel) {
	f.r.LookAhead(1)
	f.addTiles(p, 0, len(p.Tiles))
	f.added = true
}

// addTiles queues the tasks for the tiles end to stop-1 of a panel. Tiles that stay go many at a time.
func (f *rowFold) addTiles(p tile.Panel, end, stop int) {
	r, runs := f.r, p.Index.Runs
	reach, most := windowTiles(r, f.y, 1), 1
	if !r.Tight() && f.formula == nil {
		most = batchTiles(r)
	}
	for end < stop && r.OK() {
		first := end
		top := f.y.At(runs[first].First.Row(), 0)
		bottom := func(id int) int { return f.y.At(runs[id].Last.Row(), 0) + 1 }
		batch := []entries{f.formula.at(r, p.Matrix, first, f.args)}
		for end = first + 1; end < min(first+most, stop) && bottom(end)-top <= reach; end++ {
			batch = append(batch, entriesOf(r, p.Matrix, end))
		}
		f.addBatch(p, batch)
	}
}

// addBatch queues the tasks for consecutive tiles of a panel. A lone tile may meet more of the result than a window holds, and have a block of values, which it releases.
func (f *rowFold) addBatch(p tile.Panel, batch []entries) {
	r, reach := f.r, windowTiles(f.r, f.y, 1)
	defer r.ReleaseLater(batch[0].values)
	if top, bottom := f.y.At(batch[0].First.Row(), 0), f.y.At(batch[len(batch)-1].Last.Row(), 0)+1; bottom-top <= reach {
		f.queue(p, batch, top, bottom)
		return
	}
	for used := occupied(r, p.Matrix, batch[0].id, f.y.TileRows); len(used) > 0; {
		n := 1
		for n < min(len(used), reach) && used[n] == used[n-1]+1 {
			n++
		}
		f.queue(p, batch, int(used[0]), int(used[n-1])+1)
		used = used[n:]
	}
}

// occupied lists the bands of so many rows in which a tile has entries, which spares an ultra-sparse matrix the others.
func occupied(r *exec.Runner, m *tile.Matrix, id int, height int64) []int64 {
	key, run := [2]int64{int64(id), height}, m.Index.Runs[id]
	bands, known := m.Derived().Occupied[key]
	if known {
		return bands
	}
	first, last := run.First.Row()/height, run.Last.Row()/height
	if !run.Gapless && last-first >= run.Rows/bandFill {
		readParts(r, m, id, func(parts spmat.SparseParts) {
			for _, row := range parts.IDs {
				if band := int64(row) / height; len(bands) == 0 || bands[len(bands)-1] != band {
					bands = append(bands, band)
				}
			}
		})
	}
	for band, unread := first, bands == nil; unread && band <= last && r.OK(); band++ {
		bands = append(bands, band)
	}
	m.Derived().Occupied[key] = bands
	return bands
}

// queue folds consecutive tiles of a panel into the tiles top to bottom-1 of the result.
func (f *rowFold) queue(p tile.Panel, batch []entries, top, bottom int) {
	r, t := f.r, f.r.NewTask()
	var refs tileRefs
	var nnz, largest int64
	for _, e := range batch {
		refs, nnz, largest = append(refs, e.ask(t, t.Read)), nnz+e.NNZ, max(largest, e.NNZ)
	}
	streamed, fresh := t.Streamed, !f.added
	var x, carries windowRef
	y := window(f.y, top, bottom, t.Write)
	if f.x.Matrix != nil {
		x = window(f.x, f.x.At(p.Left, 0), f.x.At(p.Right-1, 0)+1, t.Read)
	}
	if f.carries.Matrix != nil {
		carries = window(f.carries, top, bottom, t.Write)
	}
	t.Streamed = streamed
	workspace := t.CardWorkspace(spmat.SparseRowsWorkspace(len(refs), largest, f.y.Cols, r.WorkspaceLimit()))
	t.Launch(nnz*(1+f.y.Cols), func(l *gpuobject.Lease) kernel.Kernel {
		return &spmat.SparseRows{Tiles: refs.in(l), Reduction: f.reduction, Single: f.single, Fresh: fresh, X: x.in(l), Y: y.in(l), Carries: carries.in(l), Workspace: workspace.In(l)}
	})
}
