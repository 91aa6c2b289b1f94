package sparse

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
)

// Values is the column of the Count non-zeros of its argument, in row order.
type Values struct{ Count int64 }

func (v Values) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "non-zeros", Shape: tile.Sized(v.Count, 1), TakesSparse: true}
}

func (Values) Run(r *exec.Runner, out, args []tile.View) {
	m, top := upright(r, args[0]), int64(0)
	for id, run := range m.Index.Runs {
		from := tile.Range(top, 0, run.NNZ, 1)
		for to := range out[0].In(from) {
			t := r.NewTask()
			src, dst := t.ReadSparse(m, id), t.Write(out[0], to)
			part := from.Meet(dst.Rect)
			t.Launch(2*part.Rows, func(l *gpuobject.Lease) kernel.Kernel {
				values := exec.Ref{Index: src, Rect: from, Single: m.Single()} // they come first in a tile
				return &reorg.Copy{Dst: dst.At(l, part.Row, 0), Src: values.At(l, part.Row, 0), Rows: 1, Cols: part.Rows, SrcSingle: m.Single()}
			})
		}
		top += run.NNZ
	}
}
