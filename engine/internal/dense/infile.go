package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/matrix"
)

// InFile makes a matrix of a file's cells, from First on. It reads nothing: a tile is read whenever it is needed and is not in memory.
type InFile struct {
	tile.Shape
	Type  matrix.Type
	File  *backing.File
	First int64
}

func (in InFile) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "in file", Shape: in.Shape, Ends: true}
}

func (in InFile) Run(r *exec.Runner, out, _ []tile.View) {
	cut := r.Cut(in.Shape)
	if cut.TooLarge() && !r.CanStore(in.Shape) {
		return
	}
	v := r.NewGrid("(input)", cut, in.Type)
	for id := 0; id < len(v.Tiles) && r.OK(); id++ {
		b := cut.Bounds(id)
		o, err := r.Manager.NewObjectIn(gpuobject.Spec{Name: v.Name, Rows: b.Rows, Cols: b.Cols, Type: in.Type}, in.File, in.First+b.Row*in.Cols+b.Col)
		v.Tiles[id] = o
		r.Fail(err)
	}
	v.Hint()
	out[0], v.InFile = v, true
}
