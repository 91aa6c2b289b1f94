package devicetest

import (
	"fmt"
	"math/rand/v2"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
)

func init() {
	families["linalg blocks"] = []func(rig){
		inEach(checkSubstitution, kernel.InSingle), inEach(checkBlockCholesky, kernel.InSingle), inEach(checkElimination, kernel.InSingle),
		inEach(checkRowSwaps, kernel.InSingle), checkResidual,
	}
}

// blockWorkspaces are none, which leaves the work to our own kernels, and enough for the vendor's BLAS.
var blockWorkspaces = []int64{0, 1 << 20}

// block puts a matrix on the device, with a stride longer than its side, and returns the function that reads it back by rows.
func (r realRig) block(rows, cols int64, flipped bool, cell func(i, j int64) float64) (m linalg.Matrix, read func() []float64) {
	lines, stride, at := rows, cols+3, cell
	if flipped {
		lines, stride, at = cols, rows+3, func(j, i int64) float64 { return cell(i, j) }
	}
	b := r.store(tabulate(lines, stride, func(line, place int64) float64 { return at(line, min(place, stride-4)) }))
	return linalg.Matrix{View: kernel.View{Buffer: b, Stride: stride}, Rows: rows, Cols: cols, Flipped: flipped, Single: r.arithmetic.Single()}, func() []float64 {
		cells := r.load(b)
		return tabulate(rows, cols, func(i, j int64) float64 {
			if flipped {
				i, j = j, i
			}
			return cells[i*stride+j]
		})
	}
}

// mild is a cell of a triangle that is well conditioned, with or without its diagonal.
func mild(i, j int64) float64 {
	if i == j {
		return float64(2 + i%3)
	}
	return float64((i*7+j*3)%11-5) / 256
}

func lowerMild(i, j int64) float64 {
	if j > i {
		return 0
	}
	return mild(i, j)
}

func checkSubstitution(r realRig) {
	const n, cols = 70, 19
	x := func(i, j int64) float64 { return float64((i+2*j)%9 - 4) }
	for bits := range 32 {
		shape := linalg.Triangle{Upper: bits&1 != 0, Unit: bits&2 != 0}
		counted := func(i, j int64) float64 {
			if i == j && shape.Unit {
				return 1
			} else if i != j && j > i != shape.Upper {
				return 0
			}
			return mild(i, j)
		}
		t, _ := r.block(n, n, bits&4 != 0, mild)
		b, read := r.block(n, cols, bits&8 != 0, func(i, j int64) float64 {
			return -sumOf(n, func(k int64) float64 { return counted(i, k) * x(k, j) })
		})
		r.launch(&linalg.Substitute{T: t, B: b, Triangle: shape, Workspace: r.scratch(blockWorkspaces[bits/16])})
		r.InDeltaSlice(tabulate(n, cols, x), read(), r.tolerance(1e-13), "case %05b", bits)
	}
}

func checkBlockCholesky(r realRig) {
	const n = 140
	for _, workspace := range blockWorkspaces {
		for _, dent := range []float64{0, 100} {
			a, read := r.block(n, n, true, func(i, j int64) float64 {
				if i == n-1 && j == i && dent > 0 {
					return dent
				}
				return -sumOf(n, func(k int64) float64 { return lowerMild(i, k) * lowerMild(j, k) })
			})
			status := r.rig.store([]float64{0})
			r.launch(&linalg.Cholesky{A: a, Status: status, Workspace: r.scratch(workspace)})
			if r.Equal(dent > 0, get[int32](r.rig, status)[0] != 0); dent == 0 {
				got := read()
				r.InDeltaSlice(tabulate(n, n, lowerMild), tabulate(n, n, func(i, j int64) float64 {
					if j > i {
						return 0
					}
					return got[i*n+j]
				}), r.tolerance(1e-13))
			}
		}
	}
}

// checkElimination shuffles the rows of L U. No cell of L reaches 1, so partial pivoting must find these factors.
func checkElimination(r realRig) {
	const rows, cols = 300, 21
	order := rand.New(rand.NewPCG(1, 2)).Perm(rows)
	for _, workspace := range blockWorkspaces {
		a := r.store(tabulate(cols, rows, func(j, place int64) float64 {
			i := int64(order[place])
			return -sumOf(min(i, j)+1, func(k int64) float64 {
				if k == i {
					return mild(k, j)
				}
				return mild(i, k) * mild(k, j)
			})
		}))
		pivots, status := r.junk(cols), r.rig.store([]float64{0})
		r.launch(&linalg.Eliminate{A: linalg.ByColumn(a, rows, cols, r.arithmetic.Single()), Pivots: pivots, Status: status, Workspace: r.scratch(workspace)})
		r.Zero(get[int32](r.rig, status)[0])
		now := append([]int(nil), order...)
		for k, other := range get[int32](r.rig, pivots)[:cols] {
			now[k], now[other-1] = now[other-1], now[k]
			r.Equal(k, now[k])
		}
		r.InDeltaSlice(tabulate(cols, rows, func(j, place int64) float64 { return mild(int64(now[place]), j) }), r.load(a), r.tolerance(1e-13))
	}
	status := r.rig.store([]float64{0})
	r.launch(&linalg.Eliminate{A: linalg.ByColumn(r.store([]float64{1, 2, 2, 4}), 2, 2, r.arithmetic.Single()), Pivots: r.rig.junk(1), Status: status})
	r.NotZero(get[int32](r.rig, status)[0])
}

// checkResidual has terms that float32 cannot hold.
func checkResidual(r rig) {
	const rows, cols, side, count = 3, 300, 310, 2
	a, x := integers(rows*cols, -9, 9), integers(count*side, 1<<30, 1<<31)
	rest := r.store(make([]float64, count*side))
	r.launch(&linalg.Residual{R: rest, A: realRig{r, kernel.InSingle}.store(a), X: r.store(x), Rows: rows, Cols: cols, Side: side, Count: count})
	r.holds(tabulate(count, side, func(j, i int64) float64 {
		if i >= rows {
			return 0
		}
		return -sumOf(cols, func(k int64) float64 { return a[i*cols+k] * x[j*side+k] })
	}), rest, "a residual")
}

func checkRowSwaps(r realRig) {
	const rows, cols = 300, 5
	for _, flipped := range []bool{false, true} {
		x, readX := r.block(rows, cols, flipped, func(i, j int64) float64 { return float64(i*cols + j) })
		y, readY := r.block(rows, cols, !flipped, func(i, j int64) float64 { return float64(-i*cols - j - 1) })
		swaps := &linalg.SwapRows{X: x, Y: y}
		for i := range int32(rows) {
			swaps.Pairs = append(swaps.Pairs, [2]int32{i, rows - 1 - i})
		}
		r.launch(swaps)
		what := fmt.Sprint("flipped ", flipped)
		r.sameCells(tabulate(rows, cols, func(i, j int64) float64 { return float64(-(rows-1-i)*cols - j - 1) }), readX(), what)
		r.sameCells(tabulate(rows, cols, func(i, j int64) float64 { return float64((rows-1-i)*cols + j) }), readY(), what)
	}
}
