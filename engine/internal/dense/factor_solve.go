package dense

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// inBlocks does an LU or a Cholesky, and what follows from it, on matrices of any size.
func (f *factoring) inBlocks(w *blockWork) {
	defer w.close()
	a, all := w.newMatrix(f.shape(A)), span{0, f.N}
	defer w.r.ReleaseLater(a.view)

	lower, upper := triangular{a, linalg.Triangle{}}, triangular{a.turned(), linalg.Triangle{Upper: true}}
	var swaps []int32
	if f.Routine == lapack.Cholesky || f.Routine == lapack.SolveDefinite {
		w.cholesky(a, f.in[A].View)
	} else {
		swaps = w.lu(a, f.in[A].View)
		lower.Unit, upper.blocked = true, a
	}
	if f.Routine.Solves() {
		x, probe := w.newMatrix(f.shape(B)), span{f.RHS - 1, f.RHS}
		solve := func(x blocked, permuted, cols span) {
			w.permute(x, swaps, span{0, int64(len(swaps))}, permuted)
			w.substitute(lower, x.at(all, cols))
			w.substitute(upper, x.at(all, cols))
		}
		w.load(x.at(all, span{0, f.RHS}), f.in[B].View)
		if !w.failed() {
			// The probe would be permuted back after these two, and forth again before the next.
			w.substitute(upper.turned(), x.at(all, probe))
			w.substitute(lower.turned(), x.at(all, probe))
			w.change(x.at(all, probe), linalg.ToSign)
			solve(x, span{0, probe.first}, span{0, f.RHS})
		}
		f.storeBlocks(w, B, x)
		w.r.ReleaseLater(x.view)
		f.refine(w.r, func(columns tile.View) {
			x, cols := w.newMatrix(columns.T()), span{0, columns.Rows}
			w.load(x.turned().at(cols, all), columns)
			solve(x, cols, cols)
			w.store(columns, x.turned())
			w.r.ReleaseLater(x.view)
		})
	}
	if f.storeBlocks(w, A, a); f.out[Values].Matrix != nil {
		values := make([]float64, f.N)
		for row, other := range swaps {
			lapack.Pivots(values)[row] = other + 1
		}
		w.r.WriteCells(f.out[Values].View, 0, values)
	}
}

func (f *factoring) storeBlocks(w *blockWork, slot Slot, m blocked) {
	if dst := f.out[slot]; dst.Matrix != nil {
		w.store(dst.View, m)
	}
}

// triangular is a triangle of a blocked matrix.
type triangular struct {
	blocked
	linalg.Triangle
}

func (t triangular) turned() triangular {
	return triangular{t.blocked.turned(), linalg.Triangle{Upper: !t.Upper, Unit: t.Unit}}
}

// substitute replaces b by minus the solution of t x = b, where t has the rows of b as its rows and its columns.
func (w *blockWork) substitute(t triangular, b region) {
	bands, strips := w.groups(b)
	steps := b.rows.cut(w.side)
	if t.Upper {
		slices.Reverse(bands)
		slices.Reverse(steps)
	}
	for _, strip := range strips {
		for _, band := range bands {
			w.favour(b.at(band, strip), true)
			for _, k := range steps {
				rest := band.meet(span{k.end, band.end})
				if t.Upper {
					rest = band.meet(span{band.first, k.first})
				}
				if band.meet(k) == k {
					for _, cols := range strip.cut(w.side) {
						w.substituteBlock(t.at(k, k), t.Triangle, b.at(k, cols))
					}
				}
				if rest.size() <= 0 {
					break
				}
				w.addTerms(b.at(rest, strip), t.at(rest, k), b.at(k, strip))
			}
			w.favour(b.at(band, strip), false)
		}
	}
}

func (w *blockWork) substituteBlock(t region, shape linalg.Triangle, b region) {
	w.launch(1, func(o operands) kernel.Kernel {
		return &linalg.Substitute{T: o.of[1], B: o.of[0], Triangle: shape, Workspace: o.workspace}
	}, b, t)
}

// addProduct adds a b to c. The rows of a are those of c, its columns the rows of b, and b's columns those of c.
func (w *blockWork) addProduct(c, a, b region) {
	bands, strips := w.groups(c)
	for _, strip := range strips {
		for _, band := range bands {
			w.favour(c.at(band, strip), true)
			for _, k := range a.cols.cut(w.side) {
				w.addTerms(c.at(band, strip), a.at(band, k), b.at(k, strip))
			}
			w.favour(c.at(band, strip), false)
		}
	}
}

// addTerms is addProduct for a group, and factors that are one block deep. The shorter factor stays while the other streams.
func (w *blockWork) addTerms(c, a, b region) {
	if c.cols.size() > c.rows.size() {
		c, a, b = c.turned(), b.turned(), a.turned()
	}
	for _, rows := range c.rows.cut(w.side) {
		for _, cols := range c.cols.cut(w.side) {
			w.addBlock(c.at(rows, cols), a.at(rows, a.cols), b.at(b.rows, cols))
			w.favour(b.at(b.rows, cols), rows.end < c.rows.end)
		}
	}
}

func (w *blockWork) addBlock(c, a, b region) {
	w.launch(1, func(o operands) kernel.Kernel { return linalg.AddProduct(o.of[0], o.of[1], o.of[2], o.workspace) }, c, a, b)
}
