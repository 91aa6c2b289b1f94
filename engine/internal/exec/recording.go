package exec

import (
	"slices"
	"time"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
)

// mostTemporaryBytes bounds the temporaries of a recording, which all have memory at once.
const mostTemporaryBytes = 512 << 20

// Recording is the kernels of some steps, with the places of their buffers in terms of inputs and results. It holds no tile.
// It can be replayed any number of times, by one goroutine at a time.
type Recording struct {
	steps   []recordedStep
	kernels []kernel.Kernel
	cells   []int64
	beside  []uint64
	cost    time.Duration

	// Inputs are the values that it reads.
	Inputs  []Input
	results []result
	// slots are the tiles of its lease, which ends with one block for all temporaries.
	slots          []slot
	temporaryBytes int64

	pointers []pointer
	windows  []window
	numbers  []number
	drawings []drawing
}

// Input is a matrix that a recording reads.
type Input struct {
	Value int
	// Consumed says that its tiles are changed, or handed to a result. It must have no other reference, and die with the steps.
	Consumed bool
	view     tile.View // during a replay
}

// result is a value that outlives the steps.
type result struct {
	value int
	name  string
	grid  tile.Grid
	cells matrix.Type
	// takes is the input whose tiles it gets, or -1 if it has new ones.
	takes int
	view  tile.View // during a replay
}

// slot is a tile of an input, or else of a result. With a window, it is the tile that the recorded one has moved to.
type slot struct {
	input, result, tile, window int
	writes                      bool
}

// pointer is a buffer of a kernel. One in a window reaches to the end of its tile.
type pointer struct {
	to                     *memory.Buffer
	slot, window           int
	offset, size, cellSize int64
}

// window is a [Window] as it was recorded, and how far it has moved in the replay under way.
type window struct {
	Window
	// inMade says that it lies in tiles that the steps make, and so cannot move to another.
	inMade bool
	tiles  int
	cells  int64
}

// Finish ends the recording, whose steps have left the given matrices, listed by value. It returns nil if it cannot be replayed.
func (c *Recorder) Finish(results []tile.View) *Recording {
	c.r.recorder = nil
	g := &Recording{steps: c.steps, numbers: c.numbers, drawings: c.drawings}
	for value, v := range results {
		if v.Matrix != nil && !c.addResult(g, value, v) {
			return nil
		}
	}
	launches := foldProducts(c.launches)
	temporaries := g.layOut(launches)
	leased := g.temporaryBytes
	for i, l := range launches {
		g.kernels, g.cells, g.beside = append(g.kernels, l.kernel), append(g.cells, l.cells), append(g.beside, beside(launches[:i], l))
		g.cost += c.r.costOf(l.kernel, l.cells)
		for step := l.step; step < len(g.steps); step++ {
			g.steps[step].end = i + 1
		}
		for _, u := range l.uses {
			slots := len(g.slots)
			if g.addPointer(u, temporaries); len(g.slots) > slots {
				leased += u.bytes
			}
		}
	}
	var made int64
	for _, o := range c.origins {
		if o.made && o.value >= 0 {
			made += o.bytes
		}
	}
	budget := c.r.Budget
	if len(g.kernels) == 0 || g.temporaryBytes > c.r.WithinAlloc(mostTemporaryBytes) || made+g.temporaryBytes > budget/16 || leased > budget/2 ||
		slices.ContainsFunc(g.Inputs, func(in Input) bool { return in.Consumed && !c.sole[in.Value] }) {
		return nil
	}
	return g
}

// addResult reports whether a result has either new tiles or all those of one input.
func (c *Recorder) addResult(g *Recording, value int, v tile.View) bool {
	if !v.Sole() || len(v.Tiles) == 0 || slices.ContainsFunc(v.Tiles, func(o *gpuobject.Object) bool { return c.origins[o] == nil }) {
		return false
	}
	r := result{value: value, name: v.Name, grid: v.Grid, cells: v.Type, takes: -1}
	if first := c.origins[v.Tiles[0]]; !first.made {
		r.takes = g.input(first.value)
		g.Inputs[r.takes].Consumed, g.results = true, append(g.results, r)
		return slices.Equal(v.Tiles, c.inputs[first.value])
	}
	for id, o := range v.Tiles {
		made := c.origins[o]
		if !made.made || !made.written {
			return false
		}
		made.value, made.tile = value, id
	}
	g.results = append(g.results, r)
	return true
}

func (g *Recording) input(value int) int {
	i := slices.IndexFunc(g.Inputs, func(in Input) bool { return in.Value == value })
	if i < 0 {
		i, g.Inputs = len(g.Inputs), append(g.Inputs, Input{Value: value})
	}
	return i
}

// layOut returns the place of each temporary in the block. It takes only as much of each as the kernels use.
func (g *Recording) layOut(launches []launch) map[*origin]int64 {
	var order []*origin
	extents, places := map[*origin]int64{}, map[*origin]int64{}
	for _, l := range launches {
		for _, u := range l.uses {
			if u.value >= 0 {
				continue
			} else if extents[u.origin] == 0 {
				order = append(order, u.origin)
			}
			extents[u.origin] = max(extents[u.origin], u.offset+u.size)
			if u.window != nil {
				extents[u.origin] = u.bytes
			}
		}
	}
	for _, o := range order {
		places[o], g.temporaryBytes = g.temporaryBytes, g.temporaryBytes+Aligned(extents[o])
	}
	return places
}

func (g *Recording) addPointer(u use, temporaries map[*origin]int64) {
	p := pointer{to: u.buffer, slot: -1, window: -1, offset: u.offset, size: u.size, cellSize: u.cellSize}
	if u.window != nil {
		if p.window = slices.IndexFunc(g.windows, func(w window) bool { return w.Window == *u.window }); p.window < 0 {
			p.window, g.windows = len(g.windows), append(g.windows, window{Window: *u.window})
		}
		g.windows[p.window].inMade = g.windows[p.window].inMade || u.made
		p.size = u.bytes - u.offset
	}
	s := slot{input: -1, result: -1, tile: u.tile, window: -1, writes: u.written}
	switch {
	case u.value < 0:
		p.offset += temporaries[u.origin]
		g.pointers = append(g.pointers, p)
		return
	case u.made:
		s.result = slices.IndexFunc(g.results, func(r result) bool { return r.value == u.value })
	default:
		s.input, s.window = g.input(u.value), p.window
		g.Inputs[s.input].Consumed = g.Inputs[s.input].Consumed || u.written
	}
	if p.slot = slices.Index(g.slots, s); p.slot < 0 {
		p.slot, g.slots = len(g.slots), append(g.slots, s)
	}
	g.pointers = append(g.pointers, p)
}
