package sparse

import (
	"math"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
)

// On a card, a product with a long vector waits on memory if the columns are scattered. It is then
// quicker to keep the matrix in shares of its columns, each for as much of the vector as stays in the cache.
const (
	shareBytes = 24 << 20
	mostShares = 16
	// shareReuse is the fewest entries to a column at which the cache serves most of them.
	shareReuse = 4
	// shareFill is the fewest entries that a row should have in a share, since each share goes over the result.
	shareFill = 2
)

// sharesOf returns the panels in which to multiply one by a vector, which is of its own type as a rule. The panel keeps them.
func sharesOf(r *exec.Runner, p tile.Panel) []tile.Panel {
	d := p.Derived()
	if !d.Surveyed {
		d.Surveyed = true
		if count := sharesFor(r, p); count > 1 {
			convert(r, toPanels, p.Matrix, p.Bytes(), func() { d.Shares = cutShares(r, p, count) })
		}
	}
	if d.Shares == nil {
		return []tile.Panel{p}
	}
	p.DeferAlone(+1) // the shares take its place on the device, until something reads it again
	for _, share := range d.Shares {
		share.Touch()
	}
	return d.Shares
}

// sharesFor goes by one tile: the columns are scattered if most of its entries need a sector of their own.
func sharesFor(r *exec.Runner, p tile.Panel) int64 {
	width := p.Right - p.Left
	count := (width*p.CellSize() + shareBytes/2) / shareBytes
	if r.Processor.Host || count < 2 || count > mostShares || p.Index.NNZ < shareReuse*width || !r.HasRoom(p.Bytes()) {
		return 1
	}
	middle := (len(p.Tiles) - 1) / 2
	if run := p.Index.Runs[middle]; run.NNZ < shareFill*count*run.Rows || 3*sectorsUsed(r, p, middle) <= run.NNZ {
		return 1
	}
	return count
}

// sectorsUsed returns how many sectors of the vector a tile of a panel reads.
func sectorsUsed(r *exec.Runner, p tile.Panel, id int) int64 {
	n := tile.CeilDiv(p.Right-p.Left, spmat.SectorCells)
	t, marks := r.NewTask(), r.NewBlock(1, n+1)
	defer marks.Release()
	t.Write(marks, 0)
	runNow(r, t, n, func(l *gpuobject.Lease) kernel.Kernel { return &kernel.Fill{Dst: l.Buffer(0)} })
	t = r.NewTask()
	src, dst := readTile(t, p.Matrix, id), t.Write(marks, 0)
	runNow(r, t, src.NNZ, func(l *gpuobject.Lease) kernel.Kernel {
		return &spmat.MarkSectors{Src: src.in(l), Left: p.Left, Marks: dst.In(l)}
	})
	return sumCounts(r, marks, n, src.NNZ)
}

// cutShares cuts each tile of a panel by itself. The tiles of a share are therefore not full, and their keys are only bounds.
func cutShares(r *exec.Runner, p tile.Panel, count int64) []tile.Panel {
	shares, width := make([]tile.Panel, count), tile.CeilDiv(p.Right-p.Left, count)
	for i := range count {
		shares[i] = tile.Panel{Matrix: r.NewSparse(p.Index.Shape, p.Type), Left: p.Left + i*width, Right: min(p.Left+(i+1)*width, p.Right)}
	}
	for id := 0; id < len(p.Tiles) && r.OK(); id++ {
		run := p.Index.Runs[id]
		index := r.NewBlock(1, count*run.Rows+1)
		cut := func() (*exec.Task, func(*gpuobject.Lease) spmat.Shares) {
			t := r.NewTask()
			src, at := readTile(t, p.Matrix, id), t.Write(index, 0)
			return t, func(l *gpuobject.Lease) spmat.Shares {
				return spmat.Shares{Src: src.in(l), Left: p.Left, Width: width, Count: count, Index: at.In(l)}
			}
		}
		t, counting := cut()
		runNow(r, t, run.NNZ, func(l *gpuobject.Lease) kernel.Kernel { return &spmat.CountShares{Shares: counting(l)} })
		shapes := shareShapes(r, index, run.SparseShape, count)
		t, filling := cut()
		dst := make(tileRefs, count)
		for i, shape := range shapes {
			if run.SparseShape = shape; shape.NNZ > 0 {
				dst[i] = appendTile(t, shares[i].Matrix, run)
			}
		}
		runNow(r, t, 3*p.Index.Runs[id].NNZ, func(l *gpuobject.Lease) kernel.Kernel { return &spmat.FillShares{Shares: filling(l), Dst: dst.in(l)} })
		index.Release()
	}
	return shares
}

// shareShapes turns the counts in the index of a tile's shares into offsets, and returns the size of each share.
func shareShapes(r *exec.Runner, index tile.View, whole spmat.SparseShape, count int64) []spmat.SparseShape {
	prefixSum(r, index, count*whole.Rows)
	t, ends := r.NewTask(), r.NewBlock(count, 1)
	defer ends.Release()
	src, dst := t.Read(index, 0), t.Write(ends, 0)
	t.Launch(count, func(l *gpuobject.Lease) kernel.Kernel {
		return &reorg.Copy{Dst: dst.At(l, 0, 0), Src: kernel.View{Buffer: src.At(l, 0, whole.Rows).Buffer, Stride: whole.Rows}, Rows: count, Cols: 1}
	})
	shapes := make([]spmat.SparseShape, count)
	for i := range shapes { // for a dry run
		shapes[i].NNZ = whole.NNZ / count
		shapes[i].Rows = min(whole.Rows, shapes[i].NNZ)
	}
	r.ReadTile(ends.Matrix, 0, func(words []float64) {
		var before uint64
		for i, word := range words {
			shapes[i], before = spmat.ShapeOfCount(math.Float64bits(word)-before), math.Float64bits(word)
		}
	})
	return shapes
}
