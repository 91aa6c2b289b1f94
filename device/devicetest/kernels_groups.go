package devicetest

import (
	"fmt"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/groups"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
)

func init() { families["groups"] = []func(rig){checkTabulate, checkSingleSeries, checkDigits} }

// tableOn returns the part that has all pairs of a table, in segments of the given length, and the buffer of its cells.
func tableOn(r rig, t groups.Table, length, tileRows int64) (groups.Part, device.Buffer) {
	info := r.dev.Info()
	t.Processor = kernel.Processor{Host: info.Host, Units: 2}
	cells := r.junk(t.Rows * t.Cols)
	return groups.Part{
		Table: t, N: t.Pairs, Length: length, Width: 1, Tiles: inPieces(cells, tileRows*t.Cols), TileRows: tileRows, State: r.scratch(t.StateSize()),
	}, cells
}

func inPieces(b device.Buffer, cells int64) (pieces []device.Buffer) {
	for at, size := int64(0), cells*kernel.CellSize; at < b.Size; at += size {
		pieces = append(pieces, b.Slice(at, min(size, b.Size-at)))
	}
	return pieces
}

// checkTabulate fills a table that a block's cache holds, one that it does not, and two that are dealt into such buckets, in two parts each.
func checkTabulate(r rig) {
	const n, length, cols = 3000, 1100, 3
	for way, rows := range []int64{5, 4000, 4000, 4000} {
		a, b, w := integers(n, 0, rows+1), integers(n, 1, cols+1), integers(n, -1<<40, 1<<40)
		for i := n / 3; i < n; i += 1 + i%5/4 { // a frequent cell
			a[i], b[i] = 4, 2
		}
		a[1], a[2], b[3], w[4], w[5], w[6] = math.NaN(), 1.75, math.Inf(1), math.NaN(), math.Inf(-1), math.Inf(1)
		copy(a[4:], []float64{1, 2, 3})
		copy(b[4:], []float64{1, 1, 1})
		for _, t := range []groups.Table{{Counts: true}, {}, {Reduction: kernel.Min}, {Reduction: kernel.Max}} {
			want := slices.Repeat([]float64{t.Reduction.Identity()}, int(rows*cols))
			for i := range n {
				if a[i] >= 1 && a[i] <= float64(rows) && b[i] <= cols {
					v, x := &want[(int(a[i])-1)*cols+int(b[i])-1], w[i]
					if t.Counts {
						x = 1
					}
					*v = [...]float64{kernel.Sum: *v + x, kernel.Min: min(*v, x), kernel.Max: max(*v, x)}[t.Reduction]
				}
			}
			if t.Rows, t.Cols, t.Pairs = rows, cols, n; way >= 2 {
				t.Dealing = groups.Dealing{Pairs: 2 * length, Bits: 6*way - 6}
			}
			whole, cells := tableOn(r, t, length, 1024)
			for _, span := range [][2]int64{{0, 2 * length}, {2 * length, n}} {
				series := func(x []float64) groups.Series {
					return groups.Series{Segments: inPieces(r.store(x[span[0]:span[1]]), length), Down: 1}
				}
				k := &groups.Tabulate{Part: whole, A: series(a), B: series(b), Weights: series(w)}
				k.Done, k.N = span[0], span[1]-span[0]
				r.launch(k)
			}
			r.holds(want, cells, fmt.Sprintf("%+v", t))
		}
	}
}

func checkSingleSeries(r rig) {
	const n, rows = 3001, 7
	a, w, want := integers(n, 1, rows), integers(n, -99, 99), make([]float64, rows)
	for i, row := range a {
		want[int(row)-1] += w[i]
	}
	series := func(x []float64) groups.Series {
		return groups.Series{Segments: r.typedWindow(true, x, 1).Tiles, Down: 1, Single: true}
	}
	whole, cells := tableOn(r, groups.Table{Rows: rows, Cols: 1, Pairs: n}, n, 1024)
	r.launch(&groups.Tabulate{Part: whole, A: series(a), B: groups.Series{Scalar: 1}, Weights: series(w)})
	r.holds(want, cells, "sums of float32")
}

// checkDigits counts the first four bits after the point, of the cells from 1 to 2 and from 4 to 8.
func checkDigits(r rig) {
	const n, shift = 2500, 48
	x, want := integers(n, -50, 200), make([]float64, 2*16)
	for i := range x {
		switch x[i] /= 16; {
		case x[i] >= 1 && x[i] < 2:
			want[int((x[i]-1)*16)]++
		case x[i] >= 4 && x[i] < 8:
			want[16+int((x[i]-4)*4)]++
		}
	}
	whole, counts := tableOn(r, groups.Table{Rows: 2, Cols: 16, Counts: true, Pairs: n}, 1024, 2)
	prefixes := []uint64{sorting.Increasing.Key(1) >> shift, sorting.Increasing.Key(4) >> shift}
	r.launch(&groups.Digits{Part: whole, Cells: inPieces(r.store(x), 1024), Prefixes: prefixes, Shift: shift})
	r.holds(want, counts, "digits")
}
