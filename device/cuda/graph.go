package cuda

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/spillway-engine/spillway/internal/dynlib"
)

const (
	// graphAfter is how many sequences go into the stream one launch at a time before a graph has paid for itself.
	graphAfter = 16
	mostGraphs = 512
)

// graphs has a graph for each sequence of launches that comes often. It is given the parameters of each round.
type graphs struct {
	known *simplelru.LRU[graphKey, *graph]
}

type graphKey struct {
	sequence uint64
	times    int
}

// graph is an executable one, with the launches that its nodes were last given.
type graph struct {
	seen         int
	failed       bool
	source, exec uintptr
	handles      []uintptr
	last         round
}

// kernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNodeParams struct {
	function      uintptr
	grid, block   [3]uint32
	shared        uint32
	params, extra uintptr
	_             [2]uintptr // a kernel and its context, in the place of the function
}

// earlyEdge is the CUgraphEdgeData that lets a kernel start once the one before it says so.
var earlyEdge = &[8]uint8{0: portProgrammatic, 2: dependencyProgrammatic}

// launch puts a round into the stream: a full one as one graph, and any other sequence by sequence.
func (gs *graphs) launch(c *caller, r *round) error {
	times := 1
	if r.full() {
		times = r.times
	}
	for nodes := range slices.Chunk(r.nodes, times*r.length()) {
		part := round{key: r.key, times: times, nodes: nodes, words: r.words}
		if len(nodes) > 1 && gs.get(c, graphKey{r.key, times}).replay(c, &part) {
			continue
		}
		for i := range nodes {
			if err := c.launch(&nodes[i].launch, r.words, c.computeStream()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (gs *graphs) get(c *caller, key graphKey) *graph {
	if gs.known == nil {
		gs.known, _ = simplelru.NewLRU[graphKey, *graph](mostGraphs, nil) // fails only for a size of 0
	}
	g, ok := gs.known.Get(key)
	if ok {
		return g
	} else if gs.known.Len() == mostGraphs {
		_, oldest, _ := gs.known.RemoveOldest()
		_ = oldest.destroy(c) // the driver lets a graph in flight finish, and the next launch reports a lost device
	}
	g = new(graph)
	gs.known.Add(key, g)
	return g
}

func (gs *graphs) close(c *caller) (err error) {
	if gs.known != nil {
		for _, g := range gs.known.Values() {
			err = errors.Join(err, g.destroy(c))
		}
	}
	gs.known = nil
	return err
}

// replay launches the round as the graph, and reports whether it did.
func (g *graph) replay(c *caller, r *round) bool {
	if g.seen += r.times; g.seen <= graphAfter || g.failed {
		return false
	}
	var err error
	if g.exec == 0 {
		err = g.build(c, r)
	} else {
		err = g.update(c, r)
	}
	if err == nil {
		err = c.call(cuGraphLaunch, g.exec, c.computeStream())
	}
	if err != nil {
		g.failed, _ = true, g.destroy(c) // plain launches do the same work, and report what is wrong with the device
		return false
	}
	g.last.nodes, g.last.words = g.last.nodes[:0], g.last.words[:0]
	for _, n := range r.nodes {
		g.last.add(n, r.words[n.from:n.to])
	}
	return true
}

// edges returns, for each node, a bit for each earlier one that it must wait for, unless it does so through another.
func edges(r *round) []uint64 {
	direct, all, length := make([]uint64, len(r.nodes)), make([]uint64, len(r.nodes)), r.length()
	for i, n := range r.nodes {
		for j := i - 1; j >= 0; j-- {
			earlier := &r.nodes[j]
			back := n.kernel - earlier.kernel - 1
			beside := i/length == j/length && back >= 0 && n.beside>>back&1 != 0 && (!n.serial || n.function != earlier.function)
			if !beside && all[i]>>j&1 == 0 {
				direct[i], all[i] = direct[i]|1<<j, all[i]|all[j]|1<<j
			}
		}
	}
	return direct
}

func (g *graph) build(c *caller, r *round) (err error) {
	if g.source, err = c.get(cuGraphCreate, 0); err != nil {
		return err
	}
	g.handles = make([]uintptr, len(r.nodes))
	for i, after := range edges(r) {
		n := &r.nodes[i]
		early := bits.OnesCount64(after) == 1 && n.awaits && r.nodes[bits.TrailingZeros64(after)].awaits && c.gpu.card.startsEarly()
		for c.pointers = c.pointers[:0]; after != 0; after &= after - 1 {
			c.pointers = append(c.pointers, g.handles[bits.TrailingZeros64(after)])
		}
		var first, count uintptr
		if len(c.pointers) > 0 && !early {
			first, count = dynlib.Address(&c.pointers[0]), uintptr(len(c.pointers))
		}
		if g.handles[i], err = c.get(cuGraphAddKernelNode, g.source, first, count, c.describe(n, r.words)); err == nil && early {
			err = c.call(cuGraphAddDependencies, g.source, dynlib.Address(&c.pointers[0]), dynlib.Address(&g.handles[i]), dynlib.Address(earlyEdge), 1)
		}
		if err != nil {
			return err
		}
	}
	g.exec, err = c.get(cuGraphInstantiate, g.source, 0)
	return err
}

var errOtherSequence = errors.New("the graph is that of another sequence")

// update gives the nodes what has changed since the last launch, which keeps what it had.
func (g *graph) update(c *caller, r *round) error {
	if len(g.last.nodes) != len(r.nodes) {
		return errOtherSequence
	}
	for i := range r.nodes {
		n, old := &r.nodes[i], &g.last.nodes[i]
		if n.function != old.function || n.kernel != old.kernel || n.beside != old.beside {
			return errOtherSequence
		} else if n.shape == old.shape && slices.Equal(r.words[n.from:n.to], g.last.words[old.from:old.to]) {
			continue
		}
		if err := c.call(cuGraphExecKernelNodeSetParams, g.exec, g.handles[i], c.describe(n, r.words)); err != nil {
			return err
		}
	}
	return nil
}

// describe returns the address of a node's parameters, for the next call of the driver.
func (c *caller) describe(n *node, words []uint64) uintptr {
	c.node = kernelNodeParams{
		function: n.function, grid: [3]uint32{uint32(n.shape.GridX), uint32(n.shape.GridY), 1},
		block: [3]uint32{uint32(n.shape.Block), 1, 1}, shared: uint32(n.shape.Shared), extra: c.pack(words[n.from:n.to]),
	}
	return dynlib.Address(&c.node)
}

func (g *graph) destroy(c *caller) (err error) {
	if g.exec != 0 {
		err = c.call(cuGraphExecDestroy, g.exec)
	}
	if g.source != 0 {
		err = errors.Join(err, c.call(cuGraphDestroy, g.source))
	}
	g.source, g.exec = 0, 0
	return err
}
