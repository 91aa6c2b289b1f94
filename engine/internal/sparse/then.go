package sparse

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// A product applies the cellwise function that follows it to each tile of its result, as soon as that is complete.

// addAndMap folds all of m.
func (f *rowFold) addAndMap(m *tile.Matrix) {
	r, runs := f.r, m.Index.Runs
	r.CutToBudget()
	r.LookAhead(2 * r.TileBytes()) // with results to write back as well, a second task ahead keeps both directions of the link busy
	for id := 0; id < len(runs) && r.OK(); id++ {
		f.mapTiles(f.y.At(runs[id].First.Row(), 0))
		f.addTiles(tile.Panel{Matrix: m, Right: m.Index.Cols}, id, id+1)
	}
}

// mapTiles applies the function, if there is one, to the tiles before end.
func (f *rowFold) mapTiles(end int) {
	for ; f.then != nil && f.done < end && f.r.OK(); f.done++ {
		f.mapTile(f.done)
	}
}

func (f *rowFold) mapTile(id int) {
	r, t, then := f.r, f.r.NewTask(), f.then
	result := t.Write(f.y, id)
	t.Streamed = 0 // it has just been written
	operands := []exec.Ref{result}
	for _, source := range then.Sources {
		x := f.args[source.Arg]
		operands = append(operands, t.Read(x, x.At(min(result.Row, x.Rows-1), 0)))
	}
	t.Pack(f.y.Matrix, id)
	t.Launch(result.Cells()*int64(len(operands)), func(l *gpuobject.Lease) kernel.Kernel {
		k := &kernel.Rows{Program: then.Program, Scalars: then.Scalars, Height: result.Rows, Width: result.Cols, SegmentRows: result.Rows, Processor: r.Processor}
		for _, x := range append(operands, result) {
			k.Operands = append(k.Operands, x.At(l, min(result.Row, x.Row+x.Rows-1), 0).Buffer)
		}
		return k
	})
	for _, source := range then.Sources {
		if x := f.args[source.Arg]; x.Shape == f.y.Shape && f.walksLast(x.Matrix) {
			r.Then(func() { x.Free(id, id+1) })
		}
	}
}

// walksLast reports a dense argument that nothing else refers to, and whose rows are read in step with the sparse matrix's.
func (f *rowFold) walksLast(m *tile.Matrix) bool {
	refs := m.Refs()
	for _, arg := range f.args {
		if arg.Matrix == m {
			refs--
		}
	}
	across := func(s Source) bool { return s.Times != 0 && f.args[s.Times].Matrix == m }
	return refs == 0 && m != f.x.Matrix && (f.formula == nil || !slices.ContainsFunc(f.formula.Sources, across))
}
