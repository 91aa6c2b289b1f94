package cuda

import (
	"slices"
	"unsafe"
)

// fakeGraph is a graph, or an executable one. Its nodes are numbered from 1.
type fakeGraph struct{ nodes []fakeNode }

type fakeNode struct {
	run   func([]uint64)
	words []uint64
	after []uintptr
}

func (f *Fake) onGraphs(fn function, a []uintptr) status {
	switch fn {
	case cuGraphCreate:
		create(f, f.graphs, a[0], &fakeGraph{})
	case cuGraphDestroy, cuGraphExecDestroy:
		return remove(f.graphs, a[0])
	case cuGraphAddKernelNode:
		g := f.graphs[a[1]]
		g.nodes = append(g.nodes, fakeNode{after: slices.Clone(unsafe.Slice(at[uintptr](a[2]), a[3]))})
		*at[uintptr](a[0]) = uintptr(len(g.nodes))
		return f.setNode(&g.nodes[len(g.nodes)-1], a[4])
	case cuGraphAddDependencies:
		to := &f.graphs[a[0]].nodes[*at[uintptr](a[2])-1]
		to.after = append(to.after, *at[uintptr](a[1]))
	case cuGraphInstantiate:
		create(f, f.graphs, a[0], &fakeGraph{slices.Clone(f.graphs[a[1]].nodes)})
	case cuGraphExecKernelNodeSetParams:
		return f.setNode(&f.graphs[a[0]].nodes[a[1]-1], a[2])
	default:
		nodes := slices.Clone(f.graphs[a[0]].nodes)
		return f.enqueue(a[1], func() { runLatestFirst(nodes) })
	}
	return success
}

func (f *Fake) setNode(n *fakeNode, params uintptr) status {
	p := at[kernelNodeParams](params)
	words, ok := unpack(p.params, p.extra)
	if n.run, n.words = f.functions[p.function], words; !ok || n.run == nil {
		return errorInvalidValue
	}
	return success
}

// runLatestFirst takes the order that is furthest from the one in which the nodes were added, so that a missing edge shows.
func runLatestFirst(nodes []fakeNode) {
	done := make([]bool, len(nodes))
	var run func(i int)
	run = func(i int) {
		if done[i] {
			return
		}
		for _, earlier := range slices.Backward(nodes[i].after) {
			run(int(earlier) - 1)
		}
		done[i] = true
		nodes[i].run(nodes[i].words)
	}
	for i := range slices.Backward(nodes) {
		run(i)
	}
}
