package exec

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// Task is the kernels that run under one lease. It lists the tiles that they use, and is then queued once.
type Task struct {
	// Streamed is the bytes of the tiles that may have to be uploaded first.
	Streamed int64

	r        *Runner
	requests []gpuobject.Request
	wanted   []*gpuobject.Object // the tiles whose values the task needs
	sizes    []int64             // of those, or 0 for working memory
	uploads  int64               // the share of Streamed that was not resident when the task was queued
	origins  []*origin           // of the requests, while steps are recorded
	run      func(l *gpuobject.Lease)
	after    []func()
}

// NewTask returns a task that uses no tile yet. It must be queued within the step under way, and is then the runner's.
func (r *Runner) NewTask() *Task {
	q := &r.queue
	last := len(q.spare) - 1
	if last < 0 {
		return &Task{r: r}
	}
	t := q.spare[last]
	q.spare = q.spare[:last]
	return t
}

// Ref finds a tile in a task's lease.
type Ref struct {
	Index int
	tile.Rect
	Single bool
}

// In returns the tile's memory.
func (r Ref) In(l *gpuobject.Lease) memory.Buffer { return l.Buffer(r.Index) }

// At returns the tile from the given row and column of its matrix on.
func (r Ref) At(l *gpuobject.Lease, row, col int64) kernel.View {
	offset := ((row-r.Row)*r.Cols + col - r.Col) * kernel.CellSize
	if r.Single {
		offset /= 2
	}
	return kernel.View{Buffer: r.In(l).From(offset), Stride: r.Cols}
}

// Read asks for a tile of a dense matrix.
func (t *Task) Read(v tile.View, id int) Ref {
	bounds := v.Bounds(id)
	t.want(v.Matrix, id, bounds.Cells()*v.CellSize())
	t.note(v, id, false)
	t.reread(v.Matrix, id)
	return Ref{t.Ask(gpuobject.In(v.Tiles[id]), nil), bounds, v.Single()}
}

// Write asks for a tile of a dense matrix, to write some of it.
func (t *Task) Write(v tile.View, id int) Ref {
	bounds := v.Bounds(id)
	made := v.Tiles[id] == nil
	if !made {
		t.want(v.Matrix, id, bounds.Cells()*v.CellSize())
	}
	index := t.Ask(v.Write(id))
	t.note(v, id, made)
	return Ref{index, bounds, v.Single()}
}

// ReadSparse asks for a tile of a sparse matrix, and returns its place in the lease.
func (t *Task) ReadSparse(m *tile.Matrix, id int) int {
	t.want(m, id, m.Index.Runs[id].Size())
	t.reread(m, id)
	return t.Ask(gpuobject.In(m.Tiles[id]), nil)
}

// Workspace asks for memory that lasts for this task alone. With no bytes it asks for none.
func (t *Task) Workspace(bytes int64) Scratch {
	if bytes == 0 {
		return -1
	}
	block := t.r.NewBlock(1, tile.CeilDiv(bytes, kernel.CellSize))
	t.After(block.Release)
	return Scratch(t.Write(block, 0).Index)
}

// CardWorkspace is [Task.Workspace] for a kernel that needs none on the host.
func (t *Task) CardWorkspace(bytes int64) Scratch {
	if t.r.Processor.Host {
		bytes = 0
	}
	return t.Workspace(bytes)
}

// Scratch finds a task's workspace in its lease.
type Scratch int

// In returns the workspace, or the zero Buffer if there is none.
func (s Scratch) In(l *gpuobject.Lease) memory.Buffer {
	if s < 0 {
		return memory.Buffer{}
	}
	return l.Buffer(int(s))
}

// Ask adds a request, or the error of making it, and returns its place in the lease.
func (t *Task) Ask(request gpuobject.Request, err error) int {
	t.r.Fail(err)
	t.requests = append(t.requests, request)
	return len(t.requests) - 1
}

func (t *Task) want(m *tile.Matrix, id int, bytes int64) {
	if m.Workspace() {
		bytes = 0
	}
	t.wanted, t.sizes, t.Streamed = append(t.wanted, m.Tiles[id]), append(t.sizes, bytes), t.Streamed+bytes
}

// After runs f once the task's lease is released. It frees what the task was the last to use.
func (t *Task) After(f func()) { t.after = append(t.after, f) }

// Launch queues the task to launch the kernel that build makes of its lease, which touches about so many cells.
func (t *Task) Launch(cells int64, build func(l *gpuobject.Lease) kernel.Kernel) {
	t.Queue(func(l *gpuobject.Lease) { t.r.Launch(build(l), cells) })
}

// Queue queues the task to call run under its lease, and runs the tasks that have enough behind them.
func (t *Task) Queue(run func(l *gpuobject.Lease)) {
	r, q := t.r, &t.r.queue
	if t.run = run; !r.OK() {
		return
	}
	if q.byTile {
		q.countOnce(t)
	} else if len(q.tasks) > 0 && (!r.Tight() || slices.ContainsFunc(t.wanted, needsUpload)) {
		t.uploads = t.Streamed
	}
	if q.tasks = append(q.tasks, t); len(q.tasks) > 1 {
		q.count(t, +1)
	}
	for r.OK() && len(q.tasks) > 1 && (q.streaming >= q.reach || q.ahead >= r.Budget/4 || len(q.tasks) > mostAhead) {
		r.runFirst()
	}
}

func needsUpload(o *gpuobject.Object) bool {
	s := o.State()
	return !s.OnDevice && (s.OnHost || s.OnDisk)
}

// queue holds tasks back, so that the tiles of the next ones can be uploaded while one runs.
type queue struct {
	tasks []*Task
	// ahead is the bytes wanted by the tasks behind the first, and streaming the share of those that are
	// not resident. The first must run once that share is reach, so the link has work while resident tiles are read.
	ahead, streaming, reach int64
	// byTile says that a tile counts only for the first of the tasks that want it. counted has those tiles.
	byTile      bool
	counted     map[*gpuobject.Object]*Task
	prefetch    []*gpuobject.Object
	prefetching bool
	// early is tiles that are prefetched after those of the tasks.
	early []*gpuobject.Object
	// The tasks that have run, the last one's lease, and the requests of the last replay are used again.
	spare    []*Task
	lease    *gpuobject.Lease
	requests []gpuobject.Request
}

// mostAhead bounds the tasks held back, and so the cost of a prefetch.
const mostAhead = 64

// count adds a task to those behind the first (+1), or takes it from them (-1).
func (q *queue) count(t *Task, sign int64) {
	q.ahead, q.streaming = q.ahead+sign*t.Streamed, q.streaming+sign*t.uploads
}

// countOnce counts the tiles of a task that no other in the queue wants. It leaves sizes only for those that need an upload.
func (q *queue) countOnce(t *Task) {
	t.Streamed = 0
	for i, o := range t.wanted {
		if q.counted[o] == nil {
			t.Streamed += t.sizes[i]
		}
		if q.counted[o] != nil || !needsUpload(o) {
			t.sizes[i] = 0
		}
		q.counted[o], t.uploads = t, t.uploads+t.sizes[i]
	}
}

// LookAhead sets how many bytes of tiles the step under way prefetches, within a quarter of the budget.
func (r *Runner) LookAhead(bytes int64) { r.queue.reach = bytes }

// LookAheadByTile is [Runner.LookAhead] for tasks that share tiles, or want many. Each tile counts once, and no more are prefetched than were asked for.
func (r *Runner) LookAheadByTile(bytes int64) {
	q := &r.queue
	if q.reach, q.byTile = bytes, r.Tight(); q.byTile && q.counted == nil {
		q.counted = map[*gpuobject.Object]*Task{}
	}
}

// FetchEarly adds tiles to every prefetch, from the end of the tasks that are queued until the next call.
func (r *Runner) FetchEarly(tiles []*gpuobject.Object) { r.Then(func() { r.queue.early = tiles }) }

// Then runs f once the tasks that are queued have run.
func (r *Runner) Then(f func()) {
	if tasks := r.queue.tasks; len(tasks) > 0 {
		tasks[len(tasks)-1].After(f)
	} else {
		f()
	}
}

// ReleaseLater lets go of views after the tasks that are queued.
func (r *Runner) ReleaseLater(views ...tile.View) {
	for _, v := range views {
		r.Then(v.Release)
	}
}

// Spend frees a tile after the tasks that are queued, if nothing else refers to its matrix.
func (r *Runner) Spend(v tile.View, id int) {
	if v.Sole() {
		r.Then(func() { v.Free(id, id+1) })
	}
}

// Drain runs all queued tasks, and ends the looking ahead.
func (r *Runner) Drain() {
	for r.OK() && len(r.queue.tasks) > 0 {
		r.runFirst()
	}
	r.queue.reach, r.queue.early, r.queue.byTile = 0, nil, false
}

func (r *Runner) runFirst() {
	q := &r.queue
	t := q.tasks[0]
	if q.tasks = slices.Delete(q.tasks, 0, 1); len(q.tasks) > 0 {
		q.count(q.tasks[0], -1)
	}
	r.RefreshHints()
	lease, err := r.Scope.AcquireIn(r.Ctx, q.lease, t.requests...)
	if q.lease = nil; r.Fail(err) {
		return
	}
	if r.recorder != nil {
		r.recorder.begin(t, lease)
	}
	if !r.Fail(r.prefetch()) {
		t.run(lease)
	}
	if r.Fail(lease.Release()) {
		return
	}
	for _, f := range t.after {
		f()
	}
	for i := 0; i < len(t.wanted) && len(q.counted) > 0; i++ {
		if q.counted[t.wanted[i]] == t {
			delete(q.counted, t.wanted[i])
		}
	}
	clear(t.after)
	*t = Task{r: r, requests: t.requests[:0], wanted: t.wanted[:0], sizes: t.sizes[:0], after: t.after[:0]}
	q.spare, q.lease = append(q.spare, t), lease
}

func (r *Runner) prefetch() error {
	q := &r.queue
	if len(q.tasks) == 0 && !q.prefetching {
		return nil
	}
	q.prefetch = q.prefetch[:0]
	left := q.reach
	for _, t := range q.tasks {
		for i, o := range t.wanted {
			if q.byTile && t.sizes[i] > 0 {
				if left -= t.sizes[i]; left+t.sizes[i] <= 0 {
					continue
				}
			} else if q.byTile && left <= 0 && needsUpload(o) {
				continue
			}
			q.prefetch = append(q.prefetch, o)
		}
	}
	q.prefetch = append(q.prefetch, q.early...)
	q.prefetching = len(q.prefetch) > 0
	defer clear(q.prefetch)
	return r.Scope.Prefetch(q.prefetch...)
}
