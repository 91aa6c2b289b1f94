package devicetest

import (
	"math"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/lapack"
)

func init() {
	families["linalg"] = []func(rig){checkSmallProducts, inEach(checkFactorisations, kernel.InSingle)}
}

// checkFactorisations takes the matrix with 2 on its diagonal and -1 beside that, whose factors have closed forms.
func checkFactorisations(r realRig) {
	const n = 9
	vector := func(cell func(i float64) float64) []float64 {
		return tabulate(n, 1, func(i, _ int64) float64 { return cell(float64(i + 1)) })
	}
	diagonal := func(f *linalg.Factor) []float64 {
		a := r.load(f.A)
		return tabulate(n, 1, func(i, _ int64) float64 { return a[i*n+i] })
	}
	factor := func(routine lapack.Routine, b []float64, rhs int64) *linalg.Factor {
		room := &linalg.FactorRoom{Problem: lapack.Problem{Routine: routine, M: n, N: n, RHS: rhs, Single: r.arithmetic.Single()}}
		if r.wait(device.Compute, r.launch(room)); room.Unable {
			r.t.Skip("the device leaves factorisations to the host")
		}
		f := &linalg.Factor{
			Problem: room.Problem, Values: r.junk(n), B: r.store(b), V: r.junk(n * n), Status: r.rig.junk(1), Workspace: r.scratch(room.Workspace),
			A: r.store(tabulate(n, n, func(i, j int64) float64 { return map[int64]float64{-1: -1, 0: 2, 1: -1}[i-j] })),
		}
		r.launch(f)
		r.Zero(get[int32](r.rig, f.Status)[0], "the status of routine %d", routine)
		return f
	}
	tolerance := min(r.tolerance(1e-12), 1e-4)
	spare := make([]float64, n*n)
	r.InDeltaSlice(vector(func(i float64) float64 { return (i + 1) / i }), diagonal(factor(lapack.LU, spare, 0)), tolerance)
	r.InDeltaSlice(vector(func(i float64) float64 { return math.Sqrt((i + 1) / i) }), diagonal(factor(lapack.Cholesky, spare, 0)), tolerance)

	determinant := 1.0
	for _, d := range diagonal(factor(lapack.QR, spare, 0)) {
		determinant *= math.Abs(d)
	}
	r.InDelta(n+1, determinant, 10*tolerance)

	f := factor(lapack.Orthogonalise, spare, 0)
	q, triangle := r.load(f.A), r.load(f.V)
	r.InDeltaSlice(tabulate(n, n, func(i, j int64) float64 { return map[int64]float64{-1: -1, 0: 2, 1: -1}[i-j] }),
		tabulate(n, n, func(i, j int64) float64 { return sumOf(n, func(k int64) float64 { return q[k*n+i] * triangle[j*n+k] }) }), tolerance)
	r.InDelta(n, sumOf(n*n, func(i int64) float64 { return q[i] * q[i] }), tolerance)

	ones := slices.Repeat([]float64{1}, 2*n) // a right-hand side, and the probe
	for _, routine := range []lapack.Routine{lapack.Solve, lapack.SolveDefinite} {
		first, want := factor(routine, ones, 2), vector(func(i float64) float64 { return i * (n + 1 - i) / 2 })
		r.InDeltaSlice(want, r.load(first.B)[:n], tolerance)
		again := *first
		again.B, again.RHS, again.Again = r.store(ones[:n]), 1, true
		r.launch(&again)
		r.InDeltaSlice(want, r.load(again.B), tolerance)
	}

	values := vector(func(i float64) float64 { return 2 - 2*math.Cos(i*math.Pi/(n+1)) })
	r.InDeltaSlice(values, r.load(factor(lapack.Eigen, spare, 0).Values), tolerance)
	slices.Reverse(values)
	r.InDeltaSlice(values, r.load(factor(lapack.SVD, spare, n).Values), tolerance)
}
