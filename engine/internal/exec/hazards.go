package exec

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// Which kernels of a recording must keep their order, and which can become one.

// overlaps reports that two buffers may share memory, wherever their windows move.
func (u use) overlaps(other use) bool {
	switch {
	case u.window == nil && other.window == nil:
		return u.origin == other.origin && u.offset < other.offset+other.size && other.offset < u.offset+u.size
	case u.made || other.made:
		return u.origin == other.origin
	}
	return u.value == other.value
}

func (l launch) touches(u use) bool { return slices.ContainsFunc(l.uses, u.overlaps) }

// clashes reports that one of two launches may write what the other uses.
func clashes(a, b []use) bool {
	return slices.ContainsFunc(a, func(x use) bool {
		return slices.ContainsFunc(b, func(y use) bool { return (x.writes || y.writes) && x.overlaps(y) })
	})
}

// beside returns a bit for each of the last 64 launches, the latest first, that l need not wait for.
func beside(earlier []launch, l launch) (bits uint64) {
	for d := range min(len(earlier), 64) {
		if !clashes(earlier[len(earlier)-1-d].uses, l.uses) {
			bits |= 1 << d
		}
	}
	return bits
}

// foldProducts makes one kernel of each small product and the cellwise function that alone reads it, in the place of that function.
func foldProducts(launches []launch) []launch {
	for j := 0; j < len(launches); j++ {
		for i := j - 1; i >= 0; i-- {
			if folded := fold(launches, i, j); folded != nil {
				l := &launches[j]
				l.kernel, l.uses, l.cells = folded, slices.Concat(launches[i].uses, l.uses), launches[i].cells+l.cells
				launches, j = slices.Delete(launches, i, i+1), j-1
				break
			}
		}
	}
	return launches
}

func fold(launches []launch, i, j int) *kernel.Folded {
	product, isProduct := launches[i].kernel.(*kernel.Gemm)
	rows, isRows := launches[j].kernel.(*kernel.Rows)
	if !isProduct || !isRows || !product.Small() {
		return nil
	}
	factors, c := launches[i].uses[:2], launches[i].uses[2]
	operand, replaced := -1, false
	for _, u := range launches[j].uses {
		if !u.overlaps(c) {
			continue
		} else if u.window != nil || c.window != nil || u.offset != c.offset {
			return nil
		}
		for k := range rows.Operands {
			if u.buffer == &rows.Operands[k] && !u.writes {
				if operand >= 0 {
					return nil
				}
				operand = k
			}
		}
		replaced = replaced || u.writes
	}
	needed := !replaced && (c.value >= 0 || slices.ContainsFunc(launches[j+1:], func(l launch) bool { return l.touches(c) }))
	if operand < 0 || needed || slices.ContainsFunc(launches[i+1:j], func(l launch) bool { return l.touches(c) }) ||
		slices.ContainsFunc(launches[i+1:j+1], func(l launch) bool { return clashes(factors, l.uses) }) {
		return nil
	}
	return kernel.Fold(product, rows, operand)
}
