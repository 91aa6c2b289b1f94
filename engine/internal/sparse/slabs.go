package sparse

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
)

// Slabs is a number of runs into which the columns of a matrix are cut.
type Slabs int64

// Places returns where the slabs lie in a matrix.
func (n Slabs) Places(s tile.Shape) []tile.Rect {
	places := make([]tile.Rect, n)
	for i := range int64(n) {
		left, right := s.Cols*i/int64(n), s.Cols*(i+1)/int64(n)
		places[i] = tile.Range(0, left, s.Rows, right-left)
	}
	return places
}

// CutSlabs gives the slabs of a dense matrix, whose rows each fit in a tile, in one reading. Single says that it is float32.
type CutSlabs struct {
	Slabs
	Single bool
}

func (n CutSlabs) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "slabs", Shape: n.Places(args[0])[0].Shape, TakesSingle: n.Single}
}

func (n CutSlabs) Further(args []tile.Shape) (shapes []tile.Shape) {
	for _, at := range n.Places(args[0])[1:] {
		shapes = append(shapes, at.Shape)
	}
	return shapes
}

func (n CutSlabs) Run(r *exec.Runner, out, args []tile.View) {
	x := args[0]
	r.CutToBudget()
	r.LookAhead(r.TileBytes() + 1)
	for id := 0; id < len(x.Tiles) && r.OK(); id++ {
		for i, at := range n.Places(x.Shape) {
			t, slab := r.NewTask(), out[i]
			src := t.Read(x, id)
			streamed := t.Streamed
			if i > 0 {
				streamed = 0
			}
			dst := t.Write(slab, slab.At(src.Row, 0)) // a narrower tile has at least as many rows
			t.Streamed = streamed
			t.Launch(2*src.Rows*at.Cols, func(l *gpuobject.Lease) kernel.Kernel {
				return &reorg.Copy{Dst: dst.At(l, src.Row, 0), Src: src.At(l, src.Row, at.Col), Rows: src.Rows, Cols: at.Cols, DstSingle: dst.Single, SrcSingle: src.Single}
			})
		}
		r.Spend(x, id)
	}
}
