package sparse

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/matrix"
)

// Arrange makes a sparse matrix of the entries that Moves take from each of its arguments, dense or sparse.
// A move keeps their order. If the arguments are Stacked, each lands below the one before.
type Arrange struct {
	Name string
	tile.Shape
	Moves   []spmat.Relocation
	Stacked bool
}

// Placed returns the move of a whole matrix to the given range.
func Placed(at tile.Rect) spmat.Relocation {
	return spmat.Relocation{Rows: at.Rows, Cols: at.Cols, Down: at.Row, Right: at.Col}
}

// Picked returns the move of a range to the first row and column.
func Picked(from tile.Rect) spmat.Relocation {
	return spmat.Relocation{Row: from.Row, Col: from.Col, Rows: from.Rows, Cols: from.Cols, Down: -from.Row, Right: -from.Col}
}

// Around returns the move that leaves all but a range in its place.
func Around(hole tile.Rect) spmat.Relocation {
	return spmat.Relocation{Row: hole.Row, Col: hole.Col, Rows: hole.Rows, Cols: hole.Cols, Outside: true}
}

func (a Arrange) Traits([]tile.Shape) op.Traits { return builds(a.Name, a.Shape) }

func (a Arrange) Run(r *exec.Runner, out, args []tile.View) {
	if !a.Stacked {
		all := &sorter{r: r, values: commonType(args)}
		for i, x := range args {
			pour(x, a.Moves[i], all.newRun())
		}
		out[0] = viewOf(r, all.finish(a.Shape))
		return
	}
	p := newPacker(r, a.Shape, commonType(args), 0)
	for _, x := range args {
		if x.Index != nil {
			p.expected += x.Index.NNZ
		} else {
			p.expected += x.Cells()
		}
	}
	for i, x := range args {
		pour(x, a.Moves[i], &p.funnel)
	}
	out[0] = viewOf(r, p.finish())
}

// commonType returns the type that holds the cells of all the matrices.
func commonType(views []tile.View) matrix.Type {
	if len(views) == 0 || slices.ContainsFunc(views, func(x tile.View) bool { return !x.Single() }) {
		return matrix.Float64
	}
	return matrix.Float32
}

// pour moves the entries of x into a funnel.
func pour(x tile.View, move spmat.Relocation, out *funnel) {
	r := out.r
	if x.Index == nil {
		convert(r, toSparse, x.Matrix, x.Bytes(), func() { pourDense(x, move, out) })
		return
	}
	m, part := upright(r, x), x.Whole()
	if !move.Outside {
		part = tile.Range(move.Row, move.Col, move.Rows, move.Cols)
	}
	for id, end := m.Index.In(part); id < end && r.OK(); id++ {
		if batch := unpackRows(r, m, id, part.Row, part.Row+part.Rows); batch != nil {
			batch.relocate(move)
			out.add(batch)
		}
	}
}

func pourDense(x tile.View, move spmat.Relocation, out *funnel) {
	for id, r := 0, out.r; id < len(x.Tiles) && r.OK(); id++ {
		t := r.NewTask()
		src := t.Read(x, id)
		batch := listed(r, t, src.Cells(), func(l *gpuobject.Lease, dst spmat.Entries) kernel.Kernel {
			return &spmat.Enumerate{Src: src.In(l), Row: src.Row, Col: src.Col, Cols: src.Cols, Dst: dst}
		})
		batch.relocate(move)
		out.add(batch)
	}
}

// Union has an entry wherever one of its arguments has.
type Union struct{}

func (Union) Traits(args []tile.Shape) op.Traits { return builds("sparse union", args[0]) }

func (Union) Run(r *exec.Runner, out, args []tile.View) {
	all := &sorter{r: r, values: commonType(args)}
	for _, x := range args {
		m := upright(r, x)
		for id, run := 0, all.newRun(); id < len(m.Tiles) && r.OK(); id++ {
			batch := unpack(r, m, id)
			batch.change(func(e spmat.Entries) kernel.Kernel { return &kernel.Fill{Dst: e.Values, Value: 1} })
			run.add(batch)
		}
	}
	out[0] = viewOf(r, all.finish(args[0].Shape))
}

const (
	// splitWays is how many tiles a [Patch] cuts one into at a time.
	splitWays = 8
	// Tiles are not cut below leastSplit entries, nor below one part in mostSplits of their matrix.
	leastSplit = 512
	mostSplits = 2048
)

// Patch is its first argument with the second, or else zeros, in a range, which may lie below the last row.
// It rebuilds only the tiles that hold those rows, and cuts them smaller, so that the writes of a loop soon have little
// to rebuild. It takes the other tiles away from the first argument, which must not be flipped, nor be read again.
type Patch struct{ tile.Rect }

func (p Patch) Traits(args []tile.Shape) op.Traits {
	return builds("sparse assign", tile.Sized(max(args[0].Rows, p.Row+p.Rows), args[0].Cols))
}

func (p Patch) Run(r *exec.Runner, out, args []tile.View) {
	old := upright(r, args[0])
	first, end := old.Index.In(p.Rect)
	if first == end && len(old.Tiles) > 0 { // join a neighbour, or every write between two tiles would add one
		first = max(first-1, 0)
		end = first + 1
	}
	values := commonType(args)
	if values != old.Type { // no tile can stay
		first, end = 0, len(old.Tiles)
	}
	all := &sorter{r: r}
	for id, rest := first, all.newRun(); id < end && r.OK(); id++ {
		batch := unpack(r, old, id)
		batch.relocate(Around(p.Rect))
		rest.add(batch)
	}
	for _, part := range args[1:] {
		pour(part, Placed(p.Rect), all.newRun())
	}
	all.closeRun()
	result := newPacker(r, p.Traits([]tile.Shape{args[0].Shape}).Shape, values, 0)
	result.emit = func(s *list) {
		defer s.Release()
		ways := min(max(s.len()/max(leastSplit, old.Index.NNZ/mostSplits), 1), splitWays)
		for i := range ways {
			s.Retain()
			result.pack(&list{s.View, r, s.room, s.first + s.len()*i/ways, s.first + s.len()*(i+1)/ways})
		}
	}
	if mergeRuns(all.runs, &result.funnel); r.OK() {
		result.out.Surround(old, first, end)
	}
	out[0] = viewOf(r, result.out)
}
