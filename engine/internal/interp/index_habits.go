package interp

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/flow"
)

// habits is how sparse matrices were indexed lately, newest first. Storing one by columns
// costs a few passes over it, so that is done only for a plan that keeps asking for columns.
type habits struct {
	sliced  [32]*flow.Node
	written [8]write
}

// write is the result of left indexing, and whether its part was tall (1) or wide (-1).
type write struct {
	result *flow.Node
	lie    int
}

// slicesBeforeHabit is how many slices of one matrix make a habit.
const slicesBeforeHabit = 3

func (m *machine) slice(x *flow.Node, rows, cols span) *flow.Node {
	slice := m.g.Slice
	if x.MaybeSparse() {
		recent, count := m.habits.sliced[:], 0
		for _, n := range recent {
			if n == x {
				count++
			}
		}
		copy(recent[1:], recent)
		if recent[0] = x; count >= slicesBeforeHabit {
			slice = m.g.SliceAgain
		}
	}
	return slice(x, rows.start, cols.start, rows.count, cols.count)
}

// overwrite returns x with part in it. The result must replace x in its variable.
func (m *machine) overwrite(x *flow.Node, row, col int64, part *flow.Node) *flow.Node {
	if !x.MaybeSparse() {
		return m.g.Assign(x, row, col, part)
	}
	recent, before := m.habits.written[:], 0
	if i := slices.IndexFunc(recent, func(w write) bool { return w.result == x }); i >= 0 {
		before = recent[i].lie
	}
	lie := cmp.Or(cmp.Compare(part.Rows(), part.Cols()), before)
	result := m.g.Overwrite(x, row, col, part, lie != 0 && lie == before)
	copy(recent[1:], recent)
	recent[0] = write{result, lie}
	return result
}

// keepOnly lets go of the temporaries since the mark, but for v. Those
// that share the tiles of a sparse matrix keep it from being written in place.
func (m *machine) keepOnly(v value, mark flow.Mark) {
	m.hold(v, "")
	m.g.Unwind(mark)
	m.keep(v)
	m.drop(v)
}
