package exec

import (
	"sync"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/stats"
)

// Values gives a replay what is new each time.
type Values interface {
	// Matrix returns the tiles of an input.
	Matrix(value int) tile.View
	Number(value int) float64
	// Corner returns where a [Window] begins.
	Corner(value int) (row, col int64)
	Draw(value int) Draw
	// Describe tells a trace of the recording's step that is under way.
	Describe(step int)
	// Store takes a reference to a result.
	Store(value int, tiles tile.View)
}

// Fits reports whether the recording can be replayed on the values. If a window is to blame, it returns its value, and else -1.
func (g *Recording) Fits(r *Runner, values Values) (fits bool, blamed int) {
	if r.recorder != nil || !r.roomy() {
		return false, -1
	}
	for i := range g.windows {
		if w := &g.windows[i]; !w.moveTo(values.Corner(w.Value)) {
			return false, w.Value
		}
	}
	for i := range g.Inputs {
		in := &g.Inputs[i]
		if in.view = values.Matrix(in.Value); in.Consumed && !in.view.Sole() || in.view.InBlocks() {
			return false, -1
		}
	}
	return true, -1
}

// moveTo reports whether the kernels still suit the window at another corner: if it stays within one tile, or moves only sideways.
func (w *window) moveTo(row, col int64) bool {
	of := w.Of
	if row == w.Row && of.TileCols == of.Cols {
		w.tiles, w.cells = 0, col-w.Col
		return true
	}
	place := func(row, col int64) (id int, cell int64, inOne bool) {
		id, first, end := of.RunAt(row*of.Cols + col)
		return id, row*of.Cols + col - first, (row+w.Rows-1)*of.Cols+col+w.Cols <= end
	}
	from, before, wasInOne := place(w.Row, w.Col)
	to, after, inOne := place(row, col)
	w.tiles, w.cells = to-from, after-before
	return wasInOne && inOne && (to == from || !w.inMade) || row == w.Row && col == w.Col
}

// turn is what one replay has of its own. It is the [kernel.Sequence].
type turn struct {
	*Recording
	// tiles has the memory of each slot, and then that of the temporaries.
	tiles   []memory.Buffer
	moved   []int64 // cells, by window
	scalars []float64
	draws   []Draw
}

var turns = sync.Pool{New: func() any { return new(turn) }}

// Kernels implements [kernel.Sequence], and ends the turn.
func (t *turn) Kernels() ([]kernel.Kernel, []uint64) {
	g := t.Recording
	for i, n := range g.numbers {
		*n.to = t.scalars[i]
	}
	for i, d := range g.drawings {
		d.to.Draw = t.draws[i]
	}
	for i := range g.pointers {
		p := &g.pointers[i]
		switch {
		case p.slot < 0:
			*p.to = t.tiles[len(g.slots)].Slice(p.offset, p.size)
		case p.window < 0:
			*p.to = t.tiles[p.slot].Slice(p.offset, p.size)
		default: // its tile may be a shorter one now
			*p.to = t.tiles[p.slot].From(p.offset)
		}
		if p.window >= 0 {
			*p.to = p.to.From(t.moved[p.window] * p.cellSize)
		}
	}
	t.Recording = nil
	turns.Put(t)
	return g.kernels, g.beside
}

func (g *Recording) newTurn(values Values, l *gpuobject.Lease) *turn {
	t := turns.Get().(*turn)
	*t = turn{g, t.tiles[:0], t.moved[:0], t.scalars[:0], t.draws[:0]}
	for i := range len(g.slots) + 1 {
		t.tiles = append(t.tiles, l.Buffer(i))
	}
	for i := range g.windows {
		t.moved = append(t.moved, g.windows[i].cells)
	}
	for _, n := range g.numbers {
		t.scalars = append(t.scalars, values.Number(n.value))
	}
	for _, d := range g.drawings {
		t.draws = append(t.draws, values.Draw(d.value))
	}
	return t
}

// Replay does the work of the recorded steps, under one lease, on values that [Recording.Fits] has just accepted.
func (g *Recording) Replay(r *Runner, values Values) {
	var lease *gpuobject.Lease
	var block *gpuobject.Object
	first, together := 0, r.replayer != nil && !r.Run.Hooks().Timed()
	for i := 0; i < len(g.steps) && r.OK(); i++ {
		st := &g.steps[i]
		outer := r.begin(st.name, st.site, st.shape)
		if values.Describe(i); i == 0 {
			if lease, block = g.acquire(r); lease != nil {
				g.start(r, g.newTurn(values, lease), together)
			}
		}
		for ; first < st.end && r.OK(); first++ {
			switch k := g.kernels[first]; {
			case together:
				r.Act.Queue(stats.Event{Kind: stats.Kernel, Bytes: g.cells[first] * kernel.CellSize, Object: k.Name()})
			case r.beside != nil:
				r.Launch(k, g.cells[first])
			default: // the device may keep it
				r.Launch(k.(kernel.Replayable).Clone(), g.cells[first])
			}
		}
		if lease != nil && (i == len(g.steps)-1 || !r.OK()) {
			r.Fail(lease.Release())
			r.queue.lease, lease = lease, nil
		}
		if lease == nil && block != nil {
			r.Fail(r.Scope.Free(block))
		}
		r.end(outer)
	}
	g.handOver(r, values)
}

// start hands all kernels to the device at once, or else readies them to be launched one by one.
func (g *Recording) start(r *Runner, t *turn, together bool) {
	if !together {
		t.Kernels()
	} else if !r.Fail(r.replayer.Replay(t, len(g.kernels))) {
		r.noteCompiles()
		r.Fail(r.throttle(g.cost))
	}
}

// acquire returns the lease, or nil, and the block for the temporaries, if there is one.
func (g *Recording) acquire(r *Runner) (_ *gpuobject.Lease, block *gpuobject.Object) {
	for i := range g.Inputs {
		g.Inputs[i].view.Touch()
	}
	for i := range g.results {
		if to := &g.results[i]; to.takes < 0 {
			to.view = r.NewGrid(to.name, to.grid, to.cells)
		}
	}
	requests := r.queue.requests[:0]
	for _, s := range g.slots {
		if s.window >= 0 {
			s.tile += g.windows[s.window].tiles
		}
		switch {
		case s.result >= 0:
			request, err := g.results[s.result].view.Write(s.tile)
			requests = append(requests, request)
			r.Fail(err)
		case s.writes:
			requests = append(requests, gpuobject.InOut(g.Inputs[s.input].view.Tiles[s.tile]))
		default:
			requests = append(requests, gpuobject.In(g.Inputs[s.input].view.Tiles[s.tile]))
		}
	}
	var err error
	if g.temporaryBytes > 0 {
		block, err = r.Manager.NewObject(gpuobject.Spec{Name: "(workspace)", Rows: 1, Cols: g.temporaryBytes / kernel.CellSize})
		requests = append(requests, gpuobject.Out(block))
	}
	if r.queue.requests = requests; r.Fail(err) {
		return nil, block
	}
	r.RefreshHints()
	lease, err := r.Scope.AcquireIn(r.Ctx, r.queue.lease, requests...)
	if r.queue.lease = nil; r.Fail(err) {
		return nil, block
	}
	return lease, block
}

// handOver gives the results to the values. After an error the store frees them.
func (g *Recording) handOver(r *Runner, values Values) {
	for i := range g.results {
		if to := &g.results[i]; r.OK() && to.takes >= 0 {
			to.view = tile.View{Matrix: g.Inputs[to.takes].view.Matrix, Grid: to.grid}
			to.view.Name = to.name
			to.view.Retain()
		}
	}
	for i := range g.results {
		if to := &g.results[i]; r.OK() {
			values.Store(to.value, to.view)
			to.view.Release()
		}
		g.results[i].view = tile.View{}
	}
	for i := range g.Inputs {
		g.Inputs[i].view = tile.View{}
	}
}
