package interp

import (
	"cmp"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
)

// fetching decides when a matrix whose single cells one subscript takes is brought to the host. That waits for
// the device, and is in vain if the device changes the matrix soon after. So each time it was, the next is put off for longer.
type fetching struct {
	wait, patience int64
	last           *flow.HostCopy
}

const (
	// cellsInLaunch is how many cells cross the link in the time of a launch.
	cellsInLaunch = 1 << 14
	// leastUses is how many launches a copy must spare, besides those that pay for its cells.
	leastUses = 4
)

// touchCell is told that a loop reads one cell of x, or writes a number of the host's to it.
func touchCell(m *machine, at *ir.Subscripts, x *flow.Node) {
	if m.loops == 0 || !flow.MayFetch(m.g, x) {
		return
	}
	f, price := m.fetches[at], x.Cells()/cellsInLaunch
	if f == nil {
		if f = cmp.Or(m.opts.Saver.fetching(at), &fetching{wait: price}); m.fetches == nil {
			m.fetches = map[*ir.Subscripts]*fetching{}
		}
		m.fetches[at] = f
	}
	if f.last != nil {
		if f.patience = 4*f.patience + leastUses; f.last.Uses() >= leastUses+price {
			f.patience = 0
		}
		f.wait, f.last = f.patience, nil
	}
	if f.wait--; f.wait >= 0 {
		return
	}
	f.last = flow.Fetch(m.g, x)
	for _, v := range m.vars { // what the cells are about to be combined with
		if v.kind == lazyKind && !v.node.Pending() && flow.MayFetch(m.g, v.node) {
			flow.Fetch(m.g, v.node)
		}
	}
}
