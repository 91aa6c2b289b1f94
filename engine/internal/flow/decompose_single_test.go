package flow_test

import (
	"fmt"
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/kerneltest"
)

// singleSide is just large enough to be factorised in float32.
const singleSide = 520

// factorWatcher counts the kernels that factorise in float64.
type factorWatcher struct {
	device.Device
	doubles *atomic.Int64
}

func (d factorWatcher) Launch(k device.Kernel, timer device.Timer) error {
	single := true
	switch k := kerneltest.Unwrapped(k).(type) {
	case *linalg.FactorRoom:
		single = k.Single
	case *linalg.Substitute:
		single = k.T.Single
	}
	if !single {
		d.doubles.Add(1)
	}
	return d.Device.Launch(k, timer)
}

// inSingle runs a test with room for all, and with less than the matrix takes. fellBack reports float64 since it was last called.
func inSingle(t *testing.T, test func(t *testing.T, g *flow.Graph, fellBack func() bool)) {
	if t.Parallel(); emulated() {
		t.Skip("the matrices are large")
	}
	for _, budget := range []int64{256 << 20, 1 << 20} {
		t.Run(fmt.Sprint("budget ", budget), func(t *testing.T) {
			t.Parallel()
			dev := factorWatcher{devicetest.Open(t), new(atomic.Int64)}
			s := setup{budget: budget, single: true}
			if budget == 1<<20 {
				s.tile = 128 << 10
			}
			test(t, newGraph(t, dev, s), func() bool { return dev.doubles.Swap(0) > 0 })
		})
	}
}

func (s sheet) rounded() sheet {
	return newSheet(s.rows, s.cols, func(i, j int64) float64 { return float64(float32(s.at(i, j))) })
}

func (s sheet) plusDiagonal(v float64) sheet {
	return newSheet(s.rows, s.cols, func(i, j int64) float64 {
		if i == j {
			return s.at(i, j) + v
		}
		return s.at(i, j)
	}).rounded()
}

func productOf(factors ...mat.Matrix) *mat.Dense {
	var product mat.Dense
	product.Product(factors...)
	return &product
}

// requireClose compares in the Frobenius norm.
func requireClose(t *testing.T, want, got mat.Matrix, tolerance float64, what string) {
	t.Helper()
	var difference mat.Dense
	difference.Sub(want, got)
	require.Less(t, difference.Norm(2), tolerance*mat.Norm(want, 2), what)
}

func requireSolved(t *testing.T, g *flow.Graph, a, b sheet, tolerance float64, what string) {
	t.Helper()
	var lu mat.LU
	var want mat.Dense
	lu.Factorize(a.dense())
	require.NoError(t, lu.SolveTo(&want, false, b.dense()))
	x, err := composite.Solve(g, a.into(t, g), b.into(t, g))
	require.NoError(t, err, what)
	requireClose(t, &want, sheetOf(t, g, x).dense(), tolerance, what)
}

func TestSystemsInFloat32AreSolvedToItsPrecision(t *testing.T) {
	inSingle(t, func(t *testing.T, g *flow.Graph, fellBack func() bool) {
		const n = singleSide
		a, few, many := normalSheet(n, n, 1).rounded(), normalSheet(n, 3, 2).rounded(), normalSheet(n, 20, 3).rounded()
		requireSolved(t, g, a, few, 2e-7, "refined")
		requireSolved(t, g, a.plusDiagonal(60), many, 3e-6, "well conditioned")
		require.False(t, fellBack())
		requireSolved(t, g, a, many, 2e-7, "too ill conditioned to go unrefined")
		require.True(t, fellBack())

		// Partial pivoting doubles the last column in each of the first rows, which leaves float32 no digit of it.
		growing := newSheet(n, n, func(i, j int64) float64 {
			switch {
			case j == n-1:
				return 0.5 + float64(i%7)/17
			case j < i && j < 27:
				return -0.999
			case j == i:
				return 1
			}
			return 0
		}).rounded()
		requireSolved(t, g, growing, few, 2e-6, "unstable in float32")

		_, err := composite.Solve(g, normalSheet(n, n-1, 4).gram().into(t, g), few.into(t, g))
		require.ErrorIs(t, err, composite.ErrSingular)
		require.ErrorContains(t, err, "in single precision")
	})
}

func TestADefiniteSystemInFloat32IsRefined(t *testing.T) {
	inSingle(t, func(t *testing.T, g *flow.Graph, fellBack func() bool) {
		const n = 1024
		kernel := newSheet(n, n, func(i, j int64) float64 { return math.Exp(-math.Pow(float64(i-j)/150, 2)) })
		requireSolved(t, g, kernel.plusDiagonal(0.02), normalSheet(n, 1, 1).rounded(), 2e-7, "a Gaussian kernel")
		require.False(t, fellBack())
	})
}

func TestFactorsInFloat32MultiplyBack(t *testing.T) {
	inSingle(t, func(t *testing.T, g *flow.Graph, fellBack func() bool) {
		if testing.Short() {
			t.Skip("too large for a short run")
		}
		const n, tolerance = singleSide, 3e-5
		of := func(x *flow.Node) *mat.Dense {
			require.True(t, flow.IsSingle(x) || x.Sparse())
			return sheetOf(t, g, x).dense()
		}
		a, tall := normalSheet(n, n, 1).rounded(), normalSheet(3400, 200, 2).rounded()
		p, l, u, err := composite.LU(g, a.into(t, g))
		require.NoError(t, err)
		requireClose(t, productOf(sheetOf(t, g, p).dense(), a.dense()), productOf(of(l), of(u)), tolerance, "lu")

		definite := a.gram().plusDiagonal(1)
		l, err = composite.Cholesky(g, definite.into(t, g))
		require.NoError(t, err)
		requireClose(t, definite.dense(), productOf(of(l), of(l).T()), tolerance, "cholesky")
		values, vectors, err := composite.Eigen(g, definite.into(t, g))
		require.NoError(t, err)
		requireClose(t, definite.dense(), productOf(of(vectors), mat.NewDiagDense(n, cellsOf(t, g, values)), of(vectors).T()), tolerance, "eigen")

		u, s, v, err := composite.SVD(g, tall.into(t, g))
		require.NoError(t, err)
		requireClose(t, tall.dense(), productOf(of(u), sheetOf(t, g, s).dense(), of(v).T()), tolerance, "svd")
		requireClose(t, identitySheet(tall.cols).dense(), productOf(of(u).T(), of(u)), tolerance, "u")
		_, r, err := composite.QR(g, tall.into(t, g))
		require.NoError(t, err)
		requireClose(t, tall.turned().gram().dense(), productOf(of(r).T(), of(r)), tolerance, "qr")
		require.False(t, fellBack())
	})
}

func TestSmallSystemsInSinglePrecisionAreJudgedByTheirCells(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{single: true})
	_, err := composite.Inverse(g, squareSheet(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9).into(t, g))
	require.ErrorIs(t, err, composite.ErrSingular, "only rounding makes it regular")

	// These whole numbers stay float64, and their determinant is -1.
	const k = 1 << 25
	x, err := composite.Solve(g, squareSheet(k+1, 1, k+2, 1).into(t, g), sheet{2, 1, []float64{k + 3, k + 4}}.into(t, g))
	require.NoError(t, err)
	require.InDeltaSlice(t, []float64{1, 2}, cellsOf(t, g, x), 1e-6)

	skewed := normalSheet(90, 300, 1).gram()
	for i := range skewed.cells {
		skewed.cells[i] *= 1 + float64(i%7-3)*0x1p-21
	}
	_, err = composite.Cholesky(g, skewed.into(t, g))
	require.NoError(t, err)
	skewed.cells[1]++
	_, err = composite.Cholesky(g, skewed.into(t, g))
	require.ErrorContains(t, err, "not symmetric")
}
