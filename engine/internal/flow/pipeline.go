package flow

import (
	"errors"
	"slices"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// task is the kernels that run under one lease.
type task struct {
	requests []gpuobject.Request
	// wanted is the tiles whose values the task needs, and wantedBytes their size.
	wanted      []*gpuobject.Object
	wantedBytes int64
	// resident says that the task needed no upload when it was queued.
	resident bool
	err      error // from making a tile

	run func(l *gpuobject.Lease) error
	// after runs once the lease is released. It frees what the task was the last to use.
	after []func()
}

// tileRef finds a tile in a task's lease.
type tileRef struct {
	index  int
	bounds rect
	single bool
}

// at returns the tile from the given row and column of its matrix on.
func (r tileRef) at(l *gpuobject.Lease, row, col int64) kernel.View {
	offset := ((row-r.bounds.row)*r.bounds.cols + col - r.bounds.col) * kernel.CellSize
	if r.single {
		offset /= 2
	}
	return kernel.View{Buffer: l.Buffer(r.index).From(offset), Stride: r.bounds.cols}
}

func (t *task) read(v view, tile int) tileRef {
	t.want(v, tile)
	ref := t.add(gpuobject.In(v.tiles[tile]), v.bounds(tile))
	ref.single = v.single
	return ref
}

func (t *task) write(g *Graph, v view, tile int) tileRef {
	if v.tiles[tile] != nil {
		t.want(v, tile)
	}
	request, err := g.write(v, tile)
	if err != nil {
		t.err = err
	}
	ref := t.add(request, v.bounds(tile))
	ref.single = v.single
	return ref
}

// workspace asks for memory that lasts for this task alone, and returns its place in the lease.
func (t *task) workspace(g *Graph, bytes int64) int {
	block := g.newBlock(1, ceilDiv(bytes, kernel.CellSize))
	t.after = append(t.after, func() { g.release(block.matrix) })
	return t.write(g, block, 0).index
}

func (t *task) want(v view, tile int) {
	t.wanted = append(t.wanted, v.tiles[tile])
	if !v.working {
		t.wantedBytes += v.bounds(tile).cells() * v.cellSize()
	}
}

func (t *task) add(r gpuobject.Request, bounds rect) tileRef {
	t.requests = append(t.requests, r)
	return tileRef{index: len(t.requests) - 1, bounds: bounds}
}

// pipeline holds tasks back, so that the tiles of the next ones can be uploaded while one runs.
type pipeline struct {
	tasks []*task
	// ahead is the bytes wanted by the tasks behind the first, and streaming the share of those that are
	// not resident. The first must run once that share is reach, so the link has work while resident tiles are read.
	ahead, streaming, reach int64
	prefetch                []*gpuobject.Object
	shielding               bool
	// early is tiles that are prefetched after those of the tasks.
	early []*gpuobject.Object
}

// mostAhead bounds the tasks held back, and so the cost of a prefetch.
const mostAhead = 64

// lookAhead sets how many bytes of tiles the operator under way prefetches, within a quarter of the budget.
func (g *Graph) lookAhead(bytes int64) { g.queue.reach = bytes }

// count adds a task to those behind the first (+1), or takes it from them (-1).
func (q *pipeline) count(t *task, sign int64) {
	if q.ahead += sign * t.wantedBytes; !t.resident {
		q.streaming += sign * t.wantedBytes
	}
}

func needsUpload(tile *gpuobject.Object) bool {
	s := tile.State()
	return !s.OnDevice && (s.OnHost || s.OnDisk)
}

// fetchEarly adds tiles to every prefetch, from the end of the tasks that are queued until the next call.
func (g *Graph) fetchEarly(tiles []*gpuobject.Object) { g.then(func() { g.queue.early = tiles }) }

// push queues a task, and runs those that have enough behind them.
func (g *Graph) push(t *task) error {
	if t.err != nil {
		return t.err
	}
	q := &g.queue
	if q.tasks = append(q.tasks, t); len(q.tasks) > 1 {
		t.resident = g.tight() && !slices.ContainsFunc(t.wanted, needsUpload)
		q.count(t, +1)
	}
	for len(q.tasks) > 1 && (q.streaming >= q.reach || q.ahead >= g.cfg.Budget/4 || len(q.tasks) > mostAhead) {
		if err := g.step(); err != nil {
			return err
		}
	}
	return nil
}

// then runs f once the tasks that are queued have run.
func (g *Graph) then(f func()) {
	tasks := g.queue.tasks
	if len(tasks) == 0 {
		f()
		return
	}
	last := tasks[len(tasks)-1]
	last.after = append(last.after, f)
}

// drain runs all queued tasks.
func (g *Graph) drain() error {
	for len(g.queue.tasks) > 0 {
		if err := g.step(); err != nil {
			return err
		}
	}
	g.queue.reach, g.queue.early = 0, nil
	return nil
}

func (g *Graph) step() error {
	q := &g.queue
	t := q.tasks[0]
	if q.tasks = slices.Delete(q.tasks, 0, 1); len(q.tasks) > 0 {
		q.count(q.tasks[0], -1)
	}
	g.refreshHints()
	lease, err := g.scope.Acquire(g.ctx, t.requests...)
	if err != nil {
		return err
	}
	if err = g.prefetch(); err == nil {
		err = t.run(lease)
	}
	if err = errors.Join(err, lease.Release()); err != nil {
		return err
	}
	for _, f := range t.after {
		f()
	}
	return nil
}

func (g *Graph) prefetch() error {
	q := &g.queue
	if len(q.tasks) == 0 && !q.shielding {
		return nil
	}
	q.prefetch = q.prefetch[:0]
	for _, t := range q.tasks {
		q.prefetch = append(q.prefetch, t.wanted...)
	}
	q.prefetch = append(q.prefetch, q.early...)
	q.shielding = len(q.prefetch) > 0
	defer clear(q.prefetch)
	return g.scope.Prefetch(q.prefetch...)
}

// pacer keeps the host about 100 ms ahead of a GPU at most, so that a cancelled run soon stops.
// It goes by rough rates and not by the clock, which would make runs differ.
type pacer struct {
	unmarked time.Duration
	marks    [4]device.Ticket
}

const (
	markEvery = 25 * time.Millisecond
	// Cells and multiply-adds in a nanosecond.
	memoryRate, linkRate, productRate = 256, 6, 1 << 14
)

func (g *Graph) throttle(k kernel.Kernel, cells int64) error {
	if g.processor.Host {
		return nil
	}
	cost := cells / memoryRate
	if p, ok := k.(*kernel.Gemm); ok {
		cost += p.M * p.N / productRate * p.K
	} else if g.tight() {
		cost = cells / linkRate
	}
	p := &g.pace
	if p.unmarked += time.Duration(cost); p.unmarked < markEvery {
		return nil
	}
	oldest := p.marks[0]
	copy(p.marks[:], p.marks[1:])
	mark, err := g.cfg.Device.Mark(device.Compute)
	if err != nil {
		return err
	}
	p.marks[len(p.marks)-1], p.unmarked = mark, 0
	return g.cfg.Device.Wait(g.ctx, device.Compute, oldest)
}
