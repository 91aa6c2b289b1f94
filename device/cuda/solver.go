package cuda

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// Constants of cublas_api.h and cusolver_common.h.
const (
	cublasFillModeLower   = 0
	cusolverEigModeVector = 1
)

var _ linalg.Solver = (*caller)(nil)

// named returns the name of a routine for the cells of p.
func named(p lapack.Problem, routine string) string {
	if p.Single {
		return "S" + routine
	}
	return "D" + routine
}

var solverFunctions = func() (names []string) {
	for _, p := range []lapack.Problem{{}, {Single: true}} {
		names = append(names, named(p, "getrs"), named(p, "potrs"))
		for _, routine := range []string{"getrf", "potrf", "geqrf", "orgqr", "syevd", "gesvd"} {
			names = append(names, named(p, routine), named(p, routine+"_bufferSize"))
		}
	}
	return slices.Clip(names)
}()

// openSolver returns cuSOLVER, locked, unless it fails.
func (c *caller) openSolver() (*vendor, error) {
	v := &c.gpu.vendors.solver
	v.mu.Lock()
	load := func() (*dynlib.Library, error) { return dynlib.OpenCuSOLVER(c.gpu.card.newestToolkit()) }
	err := v.open(c, load, "cusolverDn", solverFunctions...)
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
		cells, err = v.get(named(p, "getrf_bufferSize"), v.handle, m, n, null, m)
	case lapack.Cholesky, lapack.SolveDefinite:
		cells, err = v.get(named(p, "potrf_bufferSize"), v.handle, cublasFillModeLower, n, null, m)
	case lapack.QR:
		cells, err = v.get(named(p, "geqrf_bufferSize"), v.handle, m, n, null, m)
	case lapack.Orthogonalise:
		forQR, failure := v.get(named(p, "geqrf_bufferSize"), v.handle, m, n, null, m)
		cells, err = v.get(named(p, "orgqr_bufferSize"), v.handle, m, n, n, null, m, null)
		cells, err = max(cells, forQR), errors.Join(failure, err)
	case lapack.Eigen:
		cells, err = v.get(named(p, "syevd_bufferSize"), v.handle, cusolverEigModeVector, cublasFillModeLower, n, null, m, null)
	case lapack.SVD:
		cells, err = v.get(named(p, "gesvd_bufferSize"), v.handle, m, n)
	}
	if err != nil || cells > math.MaxInt32 { // it refuses sizes whose workspace it cannot count
		return 0, errors.Join(err, errors.ErrUnsupported)
	}
	return int64(max(cells, 1)) * p.CellSize(), nil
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
	m, n, size := uintptr(f.M), uintptr(f.N), uintptr(min(f.Workspace.Size/f.CellSize(), math.MaxInt32))
	c.later(v, func() error {
		switch f.Routine {
		case lapack.Cholesky, lapack.SolveDefinite:
			return v.call(named(f.Problem, "potrf"), v.handle, cublasFillModeLower, n, a, m, work, size, info)
		case lapack.QR, lapack.Orthogonalise:
			return v.call(named(f.Problem, "geqrf"), v.handle, m, n, a, m, values, work, size, info)
		case lapack.Eigen:
			return v.call(named(f.Problem, "syevd"), v.handle, cusolverEigModeVector, cublasFillModeLower, n, a, m, values, work, size, info)
		case lapack.SVD:
			const thin, noRemainder = 'S', 0
			return v.call(named(f.Problem, "gesvd"), v.handle, thin, thin, m, n, a, m, values, u, m, vt, n, work, size, noRemainder, info)
		default:
			return v.call(named(f.Problem, "getrf"), v.handle, m, n, a, m, work, values, info)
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
	m, n, size := uintptr(f.M), uintptr(f.N), uintptr(min(f.Workspace.Size/f.CellSize(), math.MaxInt32))
	c.later(v, func() error {
		return v.call(named(f.Problem, "orgqr"), v.handle, m, n, n, at[0], m, at[1], at[2], size, at[3])
	})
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
			return v.call(named(f.Problem, "potrs"), v.handle, cublasFillModeLower, n, uintptr(cols), at[0], n, at[2], n, at[3])
		}
		return v.call(named(f.Problem, "getrs"), v.handle, op, n, uintptr(cols), at[0], n, at[1], at[2], n, at[3])
	})
	return nil
}
