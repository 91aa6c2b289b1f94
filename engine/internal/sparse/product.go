package sparse

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/scans"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
)

// Product multiplies two sparse matrices. A zero that is not stored makes no term.
type Product struct{}

func (Product) Traits(args []tile.Shape) op.Traits {
	return builds("sparse product", tile.Sized(args[0].Rows, args[1].Cols))
}

// Run has both factors in the order of the inner index, so that each tile meets only a few of the other's.
func (Product) Run(r *exec.Runner, out, args []tile.View) {
	a, b, terms := upright(r, r.Transposed(args[0])), upright(r, args[1]), &sorter{r: r}
	for i, run := range a.Index.Runs {
		for j, end := b.Index.InRows(run.First.Row(), run.Last.Row()+1); j < end && r.OK(); j++ {
			joinTiles(a, b, i, j, terms)
		}
	}
	out[0] = viewOf(r, terms.finish(tile.Sized(a.Index.Cols, b.Index.Cols)))
}

// joinTiles counts the terms of two tiles, and then lists them in batches that fit.
func joinTiles(a, b *tile.Matrix, i, j int, terms *sorter) {
	r, n := terms.r, a.Index.Runs[i].NNZ
	index := scratch(r, spmat.JoinIndexSize(n))
	defer index.Release()
	both := func() (*exec.Task, func(*gpuobject.Lease) spmat.Join) {
		t := r.NewTask()
		left, right, at := readTile(t, a, i), readTile(t, b, j), t.Write(index, 0)
		return t, func(l *gpuobject.Lease) spmat.Join { return spmat.Join{A: left.in(l), B: right.in(l), Index: at.In(l)} }
	}
	t, join := both()
	runNow(r, t, 3*n, func(l *gpuobject.Lease) kernel.Kernel { return &spmat.JoinCount{Join: join(l)} })
	count := sumCounts(r, index, n, n*tile.CeilDiv(b.Index.Runs[j].NNZ, b.Index.Rows))
	for first, most := int64(0), 4*TileEntries(&r.Settings); first < count && r.OK(); first += most {
		t, join := both()
		terms.add(listed(r, t, min(most, count-first), func(l *gpuobject.Lease, dst spmat.Entries) kernel.Kernel {
			return &spmat.JoinFill{Join: join(l), First: first, Dst: dst}
		}), a.Index.Cols, b.Index.Cols)
	}
}

// prefixSum turns the n counts at the start of a block into offsets, which their sum follows.
func prefixSum(r *exec.Runner, block tile.View, n int64) {
	t := r.NewTask()
	counts, workspace := t.Write(block, 0), t.Workspace(max(scans.PrefixSumWorkspace(n+1), 1))
	runNow(r, t, 2*n, func(l *gpuobject.Lease) kernel.Kernel {
		return &scans.PrefixSum{Data: counts.In(l), N: n + 1, Wide: true, Workspace: workspace.In(l)}
	})
}

// sumCounts is prefixSum, and returns the sum.
func sumCounts(r *exec.Runner, block tile.View, n, estimate int64) int64 {
	prefixSum(r, block, n)
	return wordOf(r, block, n, estimate)
}

// wordOf waits for word number n of a block.
func wordOf(r *exec.Runner, block tile.View, n, estimate int64) int64 {
	t := r.NewTask()
	words := t.Read(block, 0)
	return t.Report(1, exec.Report{estimate}, func(l *gpuobject.Lease, to device.Buffer) kernel.Kernel {
		return &reorg.Copy{Dst: kernel.View{Buffer: to}, Src: words.At(l, 0, n), Rows: 1, Cols: 1}
	})[0]
}
