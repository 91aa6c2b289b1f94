package spmat

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
)

// singleRun is the most terms that are summed in float32, or converted, at a time.
const singleRun = 128

// OnHost implements [kernel.Kernel].
func (k *SparseRows) OnHost(h kernel.Host) error {
	if k.Tiles[0].single() {
		sparseRows[float32](h, k)
	} else {
		sparseRows[float64](h, k)
	}
	return nil
}

// rowWork takes the entries of a row. Each core has its own.
type rowWork[V vector.Float] func(row int64, columns []int32, values []V)

// sparseRows gives each core the rows that start in its share of the entries.
func sparseRows[V vector.Float](h kernel.Host, k *SparseRows) {
	newWork := reduceRow[V]
	switch {
	case len(k.X.Tiles) == 0:
	case k.Y.Single:
		newWork = multiplyRow[V, float32, float32]
	case k.X.Single:
		newWork = multiplyRow[V, float32, float64]
	default:
		newWork = multiplyRow[V, float64, float64]
	}
	for _, t := range k.Tiles {
		tile := t.on(h)
		kernel.Split(h, t.NNZ, k.Y.Cols, func(first, end int64) {
			work, values := newWork(h, k, t.Values.Size > 0), valuesOf[V](&tile)
			place, _ := slices.BinarySearch(tile.Starts, int32(first))
			for ; int64(tile.Starts[place]) < end; place++ {
				from, to := tile.Starts[place], tile.Starts[place+1]
				work(tile.RowAt(place), tile.Columns[from:to], values[from:to])
			}
		})
	}
}

func reduceRow[V vector.Float](h kernel.Host, k *SparseRows, _ bool) rowWork[V] {
	y, carries, by := windowOn[float64](h, k.Y), windowOn[float64](h, k.Carries), k.Reduction
	return func(row int64, _ []int32, values []V) {
		switch dst := y.from(row, 0); {
		case dst == nil:
		case by == kernel.Dot:
			dst[0] += float64(len(values))
		default:
			by.Settle(kernel.Target{Values: dst, Carries: carries.from(row, 0), Accumulate: true}, 0, kernel.Take(by, kernel.Tally{Value: by.Identity()}, values, nil))
		}
	}
}

// multiplyRow takes values of which some may be 0, if zeros is set.
func multiplyRow[V, X, Y vector.Float](h kernel.Host, k *SparseRows, zeros bool) rowWork[V] {
	x, y := windowOn[X](h, k.X), windowOn[Y](h, k.Y)
	if y.cols == 1 {
		return func(row int64, columns []int32, values []V) {
			if dst := y.from(row, 0); dst != nil {
				dst[0] += Y(dotColumn(columns, values, x))
			}
		}
	}
	var converted [singleRun]X
	add := func(dst []X, columns []int32, values []V) {
		if vector.Single[V]() == vector.Single[X]() {
			addProduct(dst, columns, vector.As[X](values), x, zeros)
			return
		}
		vector.Convert(converted[:len(values)], values)
		addProduct(dst, columns, converted[:len(values)], x, true)
	}
	var part []X
	var total []float64
	return func(row int64, columns []int32, values []V) {
		dst := y.from(row, 0)
		if dst == nil {
			return
		}
		dst = dst[:y.cols]
		if vector.Single[X]() == vector.Single[Y]() && (len(values) <= singleRun || !vector.Single[X]() && !vector.Single[V]()) {
			add(vector.As[X](dst), columns, values)
			return
		}
		if part == nil {
			part, total = make([]X, len(dst)), make([]float64, len(dst))
		}
		vector.Convert(total, dst)
		for from := 0; from < len(values); from += singleRun {
			to := min(from+singleRun, len(values))
			clear(part)
			add(part, columns[from:to], values[from:to])
			for j, sum := range part {
				total[j] += float64(sum)
			}
		}
		vector.Convert(dst, total)
	}
}

// dotColumn returns a sparse row times a column. A value of 0 makes no term.
func dotColumn[V, X vector.Float](columns []int32, values []V, x *hostWindow[X]) (sum float64) {
	tiles, shift, first := x.tiles, x.rowBits&31, int32(x.first)
	for i, col := range columns {
		if v := values[i]; v != 0 {
			sum += float64(v) * float64(tiles[col>>shift-first][col&(1<<shift-1)])
		}
	}
	return sum
}

// addProduct adds a sparse row times x to dst. If zeros is set, values of 0 make no term.
func addProduct[T vector.Float](dst []T, columns []int32, values []T, x *hostWindow[T], zeros bool) {
	for len(columns) > 0 {
		tile, n := int64(columns[0])>>x.rowBits, len(columns)
		if end := (tile + 1) << x.rowBits; int64(columns[n-1]) >= end {
			n, _ = slices.BinarySearch(columns, int32(end))
		}
		next := n
		if zeros {
			if at := slices.Index(values[:n], 0); at >= 0 {
				n, next = at, at+1
			}
		}
		switch cells, first := x.tiles[tile-x.first], int(tile<<x.rowBits); {
		case n == 0:
		case vector.Single[T]():
			vector.AddSingleRows(vector.As[float32](dst), vector.As[float32](cells), first, columns[:n], vector.As[float32](values[:n]))
		default:
			vector.AddRows(vector.As[float64](dst), vector.As[float64](cells), first, columns[:n], vector.As[float64](values[:n]))
		}
		columns, values = columns[next:], values[next:]
	}
}
