package lapack

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
)

// native is gonum's LAPACK, which is row-major, and computes in float64.
type native[T Float] struct{ gonum.Implementation }

// byRow returns a row-major copy of a column-major matrix, and the function that copies it back.
func byRow[T Float](cells []T, rows, cols int) (turned []float64, restore func()) {
	turned = make([]float64, rows*cols)
	for i := range turned {
		turned[i] = float64(cells[i%cols*rows+i/cols])
	}
	return turned, func() {
		for i, v := range turned {
			cells[i%cols*rows+i/cols] = T(v)
		}
	}
}

func (l native[T]) factor(j *Job[T]) int32 {
	m, n, ok := int(j.M), int(j.N), true
	a, restore := byRow(j.A, m, n)
	defer restore()
	values, restoreValues := byRow(j.Values, min(m, n), 1)
	if j.Routine >= QR {
		defer restoreValues()
	}
	switch j.Routine {
	case LU, Solve:
		pivots := make([]int, n)
		ok = l.Dgetrf(m, n, a, n, pivots)
		for i, row := range pivots {
			Pivots(j.Values)[i] = int32(row + 1)
		}
	case Cholesky, SolveDefinite:
		ok = l.Dpotrf(blas.Lower, n, a, n)
	case QR, Orthogonalise:
		withSlice(func(work []float64, size int) { l.Dgeqrf(m, n, a, n, values, work, size) })
	case Eigen:
		withSlice(func(work []float64, size int) {
			ok = l.Dsyev(lapack.EVCompute, blas.Lower, n, a, n, values, work, size)
		})
	case SVD:
		u, restoreU := byRow(j.B, m, n)
		vt, restoreV := byRow(j.V, n, n)
		withSlice(func(work []float64, size int) {
			ok = l.Dgesvd(lapack.SVDStore, lapack.SVDStore, m, n, a, n, values, u, n, vt, n, work, size)
		})
		restoreU()
		restoreV()
	}
	if !ok {
		return 1
	}
	return 0
}

func (l native[T]) expand(j *Job[T]) {
	m, n := int(j.M), int(j.N)
	a, restore := byRow(j.A, m, n)
	scales, _ := byRow(j.Values, n, 1)
	withSlice(func(work []float64, size int) { l.Dorgqr(m, n, n, a, n, scales, work, size) })
	restore()
}

// withSlice calls a routine once to ask for the size of its workspace, and once with that.
func withSlice(routine func(work []float64, size int)) {
	wanted := []float64{0}
	routine(wanted, -1)
	size := max(1, int(wanted[0]))
	routine(make([]float64, size), size)
}

func (l native[T]) substitute(j *Job[T], b []T, transposed bool) {
	n, trans := int(j.N), blas.NoTrans
	if transposed {
		trans = blas.Trans
	}
	pivots := make([]int, n)
	for i := range pivots {
		pivots[i] = int(Pivots(j.Values)[i]) - 1
	}
	a, _ := byRow(j.A, n, n)
	x, restore := byRow(b, n, len(b)/n)
	if j.Routine == SolveDefinite {
		l.Dpotrs(blas.Lower, n, len(b)/n, a, n, x, len(b)/n)
	} else {
		l.Dgetrs(trans, n, len(b)/n, a, n, pivots, x, len(b)/n)
	}
	restore()
}
