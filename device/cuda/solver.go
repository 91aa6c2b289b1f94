package cuda

import (
	"errors"
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// Constants of cublas_api.h and cusolver_common.h.
const (
	cublasFillModeLower   = 0
	cusolverEigModeVector = 1
)

var _ linalg.Solver = (*caller)(nil)

// openSolver returns cuSOLVER, locked, unless it fails.
func (c *caller) openSolver() (*vendor, error) {
	v := &c.gpu.vendors.solver
	v.mu.Lock()
	load := func() (*dynlib.Library, error) { return dynlib.OpenCuSOLVER(c.gpu.card.newestToolkit()) }
	err := v.open(c, load, "cusolverDn", "Dgetrs", "Dpotrs", "Dgetrf", "Dpotrf", "Dgeqrf", "Dorgqr", "Dsyevd", "Dgesvd",
		"Dgetrf_bufferSize", "Dpotrf_bufferSize", "Dgeqrf_bufferSize", "Dorgqr_bufferSize", "Dsyevd_bufferSize", "Dgesvd_bufferSize")
	if err != nil {
		v.mu.Unlock()
	}
	return v, err
}

// FactorWorkspace implements [linalg.Solver].
func (c *caller) FactorWorkspace(p lapack.Problem) (int64, error) {
	if !p.FitsInt32() {
		return 0, fmt.Errorf("cuSOLVER on %d x %d cells: %w", p.M, p.N, errors.ErrUnsupported)
	}
	v, err := c.openSolver()
	if err != nil {
		return 0, err
	}
	defer v.mu.Unlock()
	const null = 0 // the sizes do not depend on the cells
	m, n := uintptr(p.M), uintptr(p.N)
	var cells uintptr
	switch p.Routine {
	case lapack.LU, lapack.Solve:
		cells, err = v.get("Dgetrf_bufferSize", v.handle, m, n, null, m)
	case lapack.Cholesky, lapack.SolveDefinite:
		cells, err = v.get("Dpotrf_bufferSize", v.handle, cublasFillModeLower, n, null, m)
	case lapack.QR:
		cells, err = v.get("Dgeqrf_bufferSize", v.handle, m, n, null, m)
	case lapack.Orthogonalise:
		forQR, failure := v.get("Dgeqrf_bufferSize", v.handle, m, n, null, m)
		cells, err = v.get("Dorgqr_bufferSize", v.handle, m, n, n, null, m, null)
		cells, err = max(cells, forQR), errors.Join(failure, err)
	case lapack.Eigen:
		cells, err = v.get("Dsyevd_bufferSize", v.handle, cusolverEigModeVector, cublasFillModeLower, n, null, m, null)
	case lapack.SVD:
		cells, err = v.get("Dgesvd_bufferSize", v.handle, m, n)
	}
	if err != nil || cells > math.MaxInt32 { // it refuses sizes whose workspace it cannot count
		return 0, errors.Join(err, errors.ErrUnsupported)
	}
	return int64(max(cells, 1)) * kernel.CellSize, nil
}

// Factor implements [linalg.Solver].
func (c *caller) Factor(f *linalg.Factor) error {
	v, err := c.openSolver()
	if err != nil {
		return err
	}
	defer v.mu.Unlock()
	at, err := c.gpu.addresses(f.A, f.Values, f.B, f.V, f.Workspace, f.Status)
	if err != nil {
		return err
	}
	a, values, u, vt, work, info := at[0], at[1], at[2], at[3], at[4], at[5]
	m, n, size := uintptr(f.M), uintptr(f.N), uintptr(min(f.Workspace.Size/kernel.CellSize, math.MaxInt32))
	c.later(v, func() error {
		switch f.Routine {
		case lapack.Cholesky, lapack.SolveDefinite:
			return v.call("Dpotrf", v.handle, cublasFillModeLower, n, a, m, work, size, info)
		case lapack.QR, lapack.Orthogonalise:
			return v.call("Dgeqrf", v.handle, m, n, a, m, values, work, size, info)
		case lapack.Eigen:
			return v.call("Dsyevd", v.handle, cusolverEigModeVector, cublasFillModeLower, n, a, m, values, work, size, info)
		case lapack.SVD:
			const thin, noRemainder = 'S', 0
			return v.call("Dgesvd", v.handle, thin, thin, m, n, a, m, values, u, m, vt, n, work, size, noRemainder, info)
		default:
			return v.call("Dgetrf", v.handle, m, n, a, m, work, values, info)
		}
	})
	return nil
}

// Expand implements [linalg.Solver].
func (c *caller) Expand(f *linalg.Factor) error {
	v, err := c.openSolver()
	if err != nil {
		return err
	}
	defer v.mu.Unlock()
	at, err := c.gpu.addresses(f.A, f.Values, f.Workspace, f.Status)
	if err != nil {
		return err
	}
	m, n, size := uintptr(f.M), uintptr(f.N), uintptr(min(f.Workspace.Size/kernel.CellSize, math.MaxInt32))
	c.later(v, func() error { return v.call("Dorgqr", v.handle, m, n, n, at[0], m, at[1], at[2], size, at[3]) })
	return nil
}

// Substitute implements [linalg.Solver].
func (c *caller) Substitute(f *linalg.Factor, b device.Buffer, cols int64, transposed bool) error {
	v, err := c.openSolver()
	if err != nil {
		return err
	}
	defer v.mu.Unlock()
	at, err := c.gpu.addresses(f.A, f.Values, b, f.Status.From(4))
	if err != nil {
		return err
	}
	n, op := uintptr(f.N), uintptr(cublasOpN)
	if transposed {
		op = cublasOpT
	}
	c.later(v, func() error {
		if f.Routine == lapack.SolveDefinite {
			return v.call("Dpotrs", v.handle, cublasFillModeLower, n, uintptr(cols), at[0], n, at[2], n, at[3])
		}
		return v.call("Dgetrs", v.handle, op, n, uintptr(cols), at[0], n, at[1], at[2], n, at[3])
	})
	return nil
}
