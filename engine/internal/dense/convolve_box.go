package dense

import (
	"sort"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
	"github.com/spillway-engine/spillway/matrix"
)

// boxed is a matrix whose rows are three-dimensional, and the box of it that is at hand.
type boxed struct {
	tile.View
	box conv.Box
	// cells is the type in which the box is worked on. packed is its own memory, unless it is one run of one tile of that type.
	cells  matrix.Type
	packed tile.View
}

// boxOf returns a range of rows that are planes x height x width.
func boxOf(planes, height, width int64, r [4]extent) conv.Box {
	steps := [3]int64{planes * height * width, height * width, width}
	return conv.Box{
		Corner: r[0].first*steps[0] + r[1].first*steps[1] + r[2].first*steps[2] + r[3].first,
		Size:   [4]int64{r[0].n, r[1].n, r[2].n, r[3].n}, Steps: steps,
	}
}

// moveOn moves b on to a box, and reports whether that is another. The old one is freed after the tasks that are queued.
func (b *boxed) moveOn(r *exec.Runner, box conv.Box) bool {
	if box == b.box {
		return false
	}
	r.ReleaseLater(b.packed)
	b.box, b.packed = box, tile.View{}
	_, _, end := b.RunAt(box.Corner)
	if last := box.Place(box.Cells() - 1); last >= end || last-box.Corner >= box.Cells() || b.cells != b.Type {
		b.packed = newBlock(r, 1, box.Cells(), b.cells)
	}
	return true
}

// locate returns the tile that holds b's box, and the byte of it at which that starts.
func (b *boxed) locate() (v tile.View, id int, start int64) {
	if b.packed.Matrix != nil {
		return b.packed, 0, 0
	}
	id, first, _ := b.RunAt(b.box.Corner)
	return b.View, id, (b.box.Corner - first) * b.CellSize()
}

// exchange queues the copies, if any, between the tiles and the packed box. Each tile has one run of the box's cells.
func (b *boxed) exchange(r *exec.Runner, unpack bool) {
	for done := int64(0); b.packed.Matrix != nil && done < b.box.Cells() && r.OK(); {
		id, first, end := b.RunAt(b.box.Place(done))
		t, k := r.NewTask(), &conv.CopyBox{Box: b.box, First: done, Unpack: unpack}
		done = int64(sort.Search(int(b.box.Cells()), func(i int) bool { return b.box.Place(int64(i)) >= end }))
		k.End, k.Corner = done, k.Corner-first
		var dst, src exec.Ref
		if unpack {
			src, dst = t.Read(b.packed, 0), t.Write(b.View, id)
		} else {
			dst, src = t.Write(b.packed, 0), t.Read(b.View, id)
		}
		t.Launch(2*(k.End-k.First), func(l *gpuobject.Lease) kernel.Kernel {
			k.Dst, k.Src, k.DstSingle, k.SrcSingle = dst.In(l), src.In(l), dst.Single, src.Single
			return k
		})
	}
}
