package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

// The operators that meet the calling program's own functions and objects.

// Own is a function of the calling program that makes each row of its result from the same row of its arguments.
// It has one of Host and Kernel. A dry run moves the tiles, and calls neither.
type Own struct {
	Name string
	Cols int64
	// Whole marks the arguments of which each call gets all rows.
	Whole []bool
	// Host sets out, which starts as zeros, from the cells of so many rows from first on.
	Host func(first, rows int64, out []float64, args [][]float64) error
	// Kernel queues the work on objects that hold just those rows.
	Kernel func(s *gpuobject.Scope, rows int64, out *gpuobject.Object, args []*gpuobject.Object) error
}

func (f Own) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: f.Name, Shape: tile.Sized(args[0].Rows, f.Cols), Ends: true}
}

func (f Own) Run(r *exec.Runner, out, args []tile.View) {
	if !r.CanStore(tile.Sized(args[0].Rows, f.Cols)) {
		return
	}
	out[0] = r.NewView("", args[0].Rows, f.Cols)
	if out[0].Cells() == 0 {
		return
	}
	height, width := out[0].TileRows, f.Cols
	for i, arg := range args {
		if !f.Whole[i] {
			height, width = min(height, arg.TileRows), width+arg.Cols
		}
	}
	height = min(height, tile.FloorPow2(r.Budget/2/kernel.CellSize/width))
	if f.Host != nil {
		f.onHost(r, out[0], args, height)
	} else {
		f.onDevice(r, out[0], args, height)
	}
}

func (f Own) onHost(r *exec.Runner, out tile.View, args []tile.View, height int64) {
	height = min(height, out.Rows)
	result, cells := make([]float64, height*f.Cols), make([][]float64, len(args))
	for i, arg := range args {
		if f.Whole[i] {
			cells[i] = r.CellsOf(arg)
		} else {
			cells[i] = make([]float64, height*arg.Cols)
		}
	}
	for first := int64(0); first < out.Rows && r.OK(); first += height {
		rows := min(height, out.Rows-first)
		for i, arg := range args {
			if !f.Whole[i] {
				cells[i] = cells[i][:rows*arg.Cols]
				r.ReadCells(arg, first*arg.Cols, cells[i])
			}
		}
		start, made := r.Act.Now(), result[:rows*f.Cols]
		if clear(made); r.OK() && !r.Dry() {
			r.Fail(f.Host(first, rows, made, cells))
		}
		r.FellBack(f.Name, int64(len(made))*kernel.CellSize, start)
		r.WriteCells(out, first*f.Cols, made)
	}
}

func (f Own) onDevice(r *exec.Runner, out tile.View, args []tile.View, height int64) {
	objects := make([]*gpuobject.Object, len(args))
	for i, arg := range args {
		if f.Whole[i] {
			var block tile.View
			objects[i], block = objectOf(r, arg, arg.Whole())
			defer block.Release()
		}
	}
	var ahead []*gpuobject.Object
	for first := int64(0); first < out.Rows && r.OK(); first += height {
		rows := min(height, out.Rows-first)
		blocks := make([]tile.View, len(args))
		ahead = ahead[:0]
		for i, arg := range args {
			if f.Whole[i] {
				continue
			}
			objects[i], blocks[i] = objectOf(r, arg, tile.Range(first, 0, rows, arg.Cols))
			if next := first + rows; next < arg.Rows && arg.Cols > 0 {
				ahead = append(ahead, arg.Tiles[arg.At(next, 0)])
			}
		}
		part := tile.Range(first, 0, rows, f.Cols)
		if id := out.At(first, 0); out.Bounds(id) == part {
			f.launch(r, out, id, objects, ahead)
		} else {
			made := r.NewBlock(rows, f.Cols)
			f.launch(r, made, 0, objects, ahead)
			copyInto(r, out, made, piece{from: made.Whole(), row: first})
			r.ReleaseLater(made)
		}
		r.ReleaseLater(blocks...)
	}
	r.Drain()
}

// launch has the kernel write one tile, and then starts to upload what the next launch reads.
func (f Own) launch(r *exec.Runner, dst tile.View, id int, args, ahead []*gpuobject.Object) {
	r.Drain()
	request, err := dst.Write(id)
	switch {
	case r.Fail(err):
	case r.Dry():
		requests := []gpuobject.Request{request}
		for _, o := range args {
			requests = append(requests, gpuobject.In(o))
		}
		if lease, err := r.Scope.Acquire(r.Ctx, requests...); !r.Fail(err) {
			r.Fail(lease.Release())
		}
	case !r.Fail(f.Kernel(r.Scope, dst.Bounds(id).Rows, dst.Tiles[id], args)):
		r.Fail(r.Scope.Prefetch(ahead...))
	}
}

// objectOf returns an object that holds just a range of v: one of its tiles, or else that of a new block, which the caller releases.
func objectOf(r *exec.Runner, v tile.View, part tile.Rect) (_ *gpuobject.Object, block tile.View) {
	if !part.Empty() && v.Bounds(v.At(part.Row, 0)) == part {
		return v.Tiles[v.At(part.Row, 0)], block
	}
	block = r.NewBlock(max(part.Rows, 1), max(part.Cols, 1))
	if part.Empty() {
		_, err := block.Write(0)
		r.Fail(err)
	} else {
		copyInto(r, block, v, piece{from: part})
	}
	return block.Tiles[0], block
}

// Adopt copies a row-major object of float64 into tiles of the given type.
type Adopt struct {
	Object *gpuobject.Object
	Type   matrix.Type
}

func (a Adopt) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "from object", Shape: tile.Sized(a.Object.Spec().Rows, a.Object.Spec().Cols), Ends: true}
}

func (a Adopt) Run(r *exec.Runner, out, _ []tile.View) {
	s := a.Traits(nil).Shape
	out[0] = r.NewGrid("(input)", r.Cut(s), a.Type)
	lent(r, a.Object, func(v tile.View) { copyInto(r, out[0], v, piece{from: s.Whole()}) })
}

// Hand copies its argument into a row-major object of float64 that has its shape.
type Hand struct{ Object *gpuobject.Object }

func (Hand) Traits(args []tile.Shape) op.Traits {
	return op.Traits{Name: "to object", Shape: args[0], TakesSingle: true, Ends: true}
}

func (h Hand) Run(r *exec.Runner, _, args []tile.View) {
	lent(r, h.Object, func(v tile.View) { copyInto(r, v, args[0], piece{from: v.Whole()}) })
}

// lent runs work on a view whose one tile is an object that stays its owner's. It does nothing if that has no cells.
func lent(r *exec.Runner, o *gpuobject.Object, work func(tile.View)) {
	spec := o.Spec()
	if spec.Rows*spec.Cols == 0 {
		return
	}
	v := r.NewBlock(spec.Rows, spec.Cols)
	v.Tiles[0] = o
	work(v)
	r.Drain()
	v.Tiles[0] = nil
	v.Release()
}
