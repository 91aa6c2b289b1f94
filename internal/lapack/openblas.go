package lapack

import (
	"errors"
	"sync"

	"github.com/spillway-engine/spillway/internal/dynlib"
)

// fortran is LAPACK's own interface. The last parameter of a routine that takes letters is the length of each.
type fortran struct {
	getrf func(m, n *int32, a *float64, lda, pivots, info *int32)
	getrs func(trans *byte, n, nrhs *int32, a *float64, lda, pivots *int32, b *float64, ldb, info *int32, _ uintptr)
	potrf func(uplo *byte, n *int32, a *float64, lda, info *int32, _ uintptr)
	potrs func(uplo *byte, n, nrhs *int32, a *float64, lda *int32, b *float64, ldb, info *int32, _ uintptr)
	geqrf func(m, n *int32, a *float64, lda *int32, tau, work *float64, lwork, info *int32)
	orgqr func(m, n, k *int32, a *float64, lda *int32, tau, work *float64, lwork, info *int32)
	syevd func(jobz, uplo *byte, n *int32, a *float64, lda *int32, w, work *float64, lwork, iwork, liwork, info *int32, _, _ uintptr)
	gesdd func(jobz *byte, m, n *int32, a *float64, lda *int32, s, u *float64, ldu *int32, vt *float64, ldvt *int32,
		work *float64, lwork, iwork, info *int32, _ uintptr)
}

// openBLAS returns nil where the library does not load, or was built without LAPACK.
var openBLAS = sync.OnceValue(func() *fortran {
	var f fortran
	lib := dynlib.OpenBLAS()
	if lib == nil || errors.Join(
		dynlib.Bind(lib, "dgetrf_", &f.getrf), dynlib.Bind(lib, "dgetrs_", &f.getrs), dynlib.Bind(lib, "dpotrf_", &f.potrf), dynlib.Bind(lib, "dpotrs_", &f.potrs),
		dynlib.Bind(lib, "dgeqrf_", &f.geqrf), dynlib.Bind(lib, "dorgqr_", &f.orgqr), dynlib.Bind(lib, "dsyevd_", &f.syevd), dynlib.Bind(lib, "dgesdd_", &f.gesdd)) != nil {
		return nil
	}
	return &f
})

// HasOpenBLAS reports whether jobs run on OpenBLAS, and not on gonum.
func HasOpenBLAS() bool { return openBLAS() != nil }

func letter(c byte) *byte { return &c }

func (f *fortran) factor(j *Job) (info int32) {
	m, n, a, values := int32(j.M), int32(j.N), &j.A[0], &j.Values[0]
	switch j.Routine {
	case LU, Solve:
		f.getrf(&m, &n, a, &m, &Pivots(j.Values)[0], &info)
	case Cholesky, SolveDefinite:
		f.potrf(letter('L'), &n, a, &m, &info, 1)
	case QR, Orthogonalise:
		withWork(func(work *float64, size *int32) { f.geqrf(&m, &n, a, &m, values, work, size, &info) })
	case Eigen:
		count := 3 + 5*n
		integers := make([]int32, count)
		withWork(func(work *float64, size *int32) {
			f.syevd(letter('V'), letter('L'), &n, a, &m, values, work, size, &integers[0], &count, &info, 1, 1)
		})
	case SVD:
		integers := make([]int32, 8*n)
		withWork(func(work *float64, size *int32) {
			f.gesdd(letter('S'), &m, &n, a, &m, values, &j.B[0], &m, &j.V[0], &n, work, size, &integers[0], &info, 1)
		})
	}
	return info
}

func (f *fortran) expand(j *Job) {
	m, n := int32(j.M), int32(j.N)
	withWork(func(work *float64, size *int32) {
		f.orgqr(&m, &n, &n, &j.A[0], &m, &j.Values[0], work, size, new(int32))
	})
}

// withWork calls a routine once to ask for the size of its workspace, and once with that.
func withWork(routine func(work *float64, size *int32)) {
	wanted, size := 0.0, int32(-1)
	routine(&wanted, &size)
	size = int32(max(1, min(wanted, 1<<31-1)))
	routine(&make([]float64, size)[0], &size)
}

func (f *fortran) substitute(j *Job, b []float64, transposed bool) {
	n, cols, trans := int32(j.N), int32(int64(len(b))/j.N), letter('N')
	if j.Routine == SolveDefinite {
		f.potrs(letter('L'), &n, &cols, &j.A[0], &n, &b[0], &n, new(int32), 1)
		return
	} else if transposed {
		trans = letter('T')
	}
	f.getrs(trans, &n, &cols, &j.A[0], &n, &Pivots(j.Values)[0], &b[0], &n, new(int32), 1)
}
