package flow_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/stats"
)

func (s sheet) times(o sheet) sheet {
	return newSheet(s.rows, o.cols, func(i, j int64) (sum float64) {
		for k := range s.cols {
			sum += s.at(i, k) * o.at(k, j)
		}
		return sum
	})
}

func diagonalSheet(n int64, at func(i int64) float64) sheet {
	s := sheet{n, n, make([]float64, n*n)}
	for i := range n {
		s.cells[i*n+i] = at(i)
	}
	return s
}

func identitySheet(n int64) sheet { return diagonalSheet(n, func(int64) float64 { return 1 }) }

func squareSheet(cells ...float64) sheet {
	n := int64(math.Sqrt(float64(len(cells))))
	return sheet{n, n, cells}
}

func requireLeadingPositive(t *testing.T, s sheet) {
	t.Helper()
	for j := range s.cols {
		var leading float64
		for i := range s.rows {
			if math.Abs(s.at(i, j)) > math.Abs(leading) {
				leading = s.at(i, j)
			}
		}
		require.Positive(t, leading, "column %d", j)
	}
}

// tiledOnDevice has many tiles, and room for the vendor's workspace.
var tiledOnDevice = setup{tile: 1 << 10}

func TestSquareFactorsMultiplyBack(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for _, n := range []int64{1, 7, 60, 141} { // 60 just fits half the least budget
			if n > 100 && emulated() {
				break
			}
			a, b := normalSheet(n, n, 1), normalSheet(n, 3, 2)
			x, err := composite.Solve(g, a.into(t, g), b.into(t, g))
			require.NoError(t, err)
			requireSheet(t, b, a.times(sheetOf(t, g, x)), 1e-9, "solve")
			x, err = composite.Inverse(g, a.into(t, g))
			require.NoError(t, err)
			requireSheet(t, identitySheet(n), a.times(sheetOf(t, g, x)), 1e-9, "inv")
			p, l, u, err := composite.LU(g, a.into(t, g))
			require.NoError(t, err)
			requireSheet(t, sheetOf(t, g, p).times(a), sheetOf(t, g, l).times(sheetOf(t, g, u)), 1e-11, "lu")

			gram := a.times(a.turned())
			l, err = composite.Cholesky(g, gram.into(t, g))
			require.NoError(t, err)
			requireSheet(t, gram, sheetOf(t, g, l).times(sheetOf(t, g, l).turned()), 1e-11, "cholesky")
			values, vectors, err := composite.Eigen(g, gram.into(t, g))
			require.NoError(t, err)
			w, v := cellsOf(t, g, values), sheetOf(t, g, vectors)
			require.IsIncreasing(t, w)
			requireLeadingPositive(t, v)
			requireSheet(t, gram, v.times(diagonalSheet(n, func(i int64) float64 { return w[i] })).times(v.turned()), 1e-10, "eigen")
		}
	}, tiledOnDevice)
}

func TestOblongFactorsMultiplyBack(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		for _, shape := range [][2]int64{{601, 13}, {5, 603}, {9, 9}, {4, 1}, {1, 4}} {
			a := normalSheet(shape[0], shape[1], 3)
			u, s, v, err := composite.SVD(g, a.into(t, g))
			require.NoError(t, err)
			left, right := sheetOf(t, g, u), sheetOf(t, g, v)
			requireSheet(t, a, left.times(sheetOf(t, g, s)).times(right.turned()), 1e-11, fmt.Sprint("svd ", shape))
			requireSheet(t, identitySheet(min(a.rows, a.cols)), left.turned().times(left), 1e-11, "u")
			requireLeadingPositive(t, right)

			h, r, err := composite.QR(g, a.into(t, g))
			require.NoError(t, err)
			vectors, back := sheetOf(t, g, h), sheetOf(t, g, r)
			for k := min(a.rows, a.cols) - 1; k >= 0; k-- {
				along := newSheet(1, a.rows, func(_, i int64) float64 { return vectors.at(i, k) }).times(back)
				back = newSheet(a.rows, a.cols, func(i, j int64) float64 { return back.at(i, j) - vectors.at(i, k)*along.cells[j]/vectors.at(k, k) })
			}
			requireSheet(t, a, back, 1e-11, fmt.Sprint("qr ", shape))
		}
	}, tiledOnDevice)
}

func TestFactorsHaveTheTextbookValues(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{})
	check := func(want sheet, got *flow.Node, what string) {
		t.Helper()
		requireSheet(t, want, sheetOf(t, g, got), 1e-12, what)
	}
	// Each reflection takes its column to minus the sign of its first cell, the last one too.
	h, r, err := composite.QR(g, squareSheet(12, -51, 4, 6, 167, -68, -4, 24, -41).into(t, g))
	require.NoError(t, err)
	check(squareSheet(-14, -21, 14, 0, -175, 70, 0, 0, 35), r, "r")
	check(squareSheet(13.0/7, 0, 0, 3.0/7, 648.0/325, 0, -2.0/7, 36.0/325, 2), h, "h")

	l, err := composite.Cholesky(g, squareSheet(4, 12, -16, 12, 37, -43, -16, -43, 98).into(t, g))
	require.NoError(t, err)
	check(squareSheet(2, 0, 0, 6, 1, 0, -8, 5, 3), l, "cholesky")

	p, l, u, err := composite.LU(g, squareSheet(1, 2, 0, 2, 1, 1, 4, 0, 2).into(t, g))
	require.NoError(t, err)
	check(squareSheet(0, 0, 1, 1, 0, 0, 0, 1, 0), p, "p")
	check(squareSheet(1, 0, 0, 0.25, 1, 0, 0.5, 0.5, 1), l, "l")
	check(squareSheet(4, 0, 2, 0, 2, -0.5, 0, 0, 0.25), u, "u")

	values, vectors, err := composite.Eigen(g, squareSheet(2, 1, 1, 2).into(t, g))
	require.NoError(t, err)
	check(sheet{2, 1, []float64{1, 3}}, values, "eigenvalues")
	check(squareSheet(math.Sqrt2/2, math.Sqrt2/2, -math.Sqrt2/2, math.Sqrt2/2), vectors, "eigenvectors")

	_, s, _, err := composite.SVD(g, sheet{2, 3, []float64{3, 2, 2, 2, 3, -2}}.into(t, g))
	require.NoError(t, err)
	check(squareSheet(5, 0, 0, 3), s, "singular values")

	for i, c := range []struct {
		a    sheet
		want float64
	}{
		{squareSheet(1, 2, 3, 4), -2}, {squareSheet(1, 2, 0, 2, 1, 1, 4, 0, 2), 2}, {squareSheet(1, 2, 2, 4), 0}, {squareSheet(-3), -3},
		{squareSheet(), 1}, {squareSheet(1, math.NaN(), 3, 4), math.NaN()},
		{diagonalSheet(4, func(i int64) float64 { return []float64{1e200, 1e200, 1e-200, 1e-200}[i] }), 1},
	} {
		det, err := composite.Det(g, c.a.into(t, g))
		require.NoError(t, err)
		check(squareSheet(c.want), det, fmt.Sprint("det ", i))
	}
}

func TestSolveTellsSingularFromBadlyScaled(t *testing.T) {
	t.Parallel()
	underBudgets(t, func(t *testing.T, g *flow.Graph) {
		const n = 70
		thin := normalSheet(n, n-1, 4)
		for i, a := range []sheet{squareSheet(0), squareSheet(1, 2, 2, 4), squareSheet(1, 2, 3, 4, 5, 6, 7, 8, 9), thin.times(thin.turned())} {
			_, err := composite.Inverse(g, a.into(t, g))
			require.ErrorIs(t, err, composite.ErrSingular, "case %d", i)
		}
		plain, x := normalSheet(n, n, 5), normalSheet(n, 1, 6)
		rows := diagonalSheet(n, func(i int64) float64 { return math.Pow(10, float64(i%7*60-180)) })
		cols := diagonalSheet(n, func(i int64) float64 { return math.Pow(10, float64(i%5*20-40)) })
		got, err := composite.Solve(g, rows.times(plain).times(cols).into(t, g), rows.times(plain).times(x).into(t, g))
		require.NoError(t, err)
		requireSheet(t, x, cols.times(sheetOf(t, g, got)), 1e-9, "badly scaled")
	})
}

func TestFactorisationsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	g := newGraph(t, devicetest.Open(t), setup{})
	infinite, skew := squareSheet(1, math.Inf(1), 0, 1).into(t, g), squareSheet(2, 1, 0, 2).into(t, g)
	_, err := composite.Solve(g, infinite, skew)
	require.ErrorContains(t, err, "NaN or an infinity")
	_, _, _, err = composite.SVD(g, infinite)
	require.ErrorContains(t, err, "NaN or an infinity")
	_, _, err = composite.QR(g, infinite)
	require.ErrorContains(t, err, "NaN or an infinity")
	_, _, err = composite.Eigen(g, skew)
	require.ErrorContains(t, err, "not symmetric")
	_, err = composite.Cholesky(g, squareSheet(9, 1, -1, -1, 9, 1, 1, -1, 9).into(t, g)) // rows and columns have equal sums
	require.ErrorContains(t, err, "not symmetric")
	_, err = composite.Cholesky(g, squareSheet(1, 2, 2, 1).into(t, g))
	require.ErrorContains(t, err, "not positive definite")
	_, _, _, err = composite.LU(g, squareSheet(1, 2, 2, 4).into(t, g))
	require.ErrorIs(t, err, composite.ErrSingular)
}

func TestOnlyAGPUFallsBackAndOnlyWithoutRoom(t *testing.T) {
	t.Parallel()
	for _, budget := range []int64{64 << 10, 1 << 30} {
		dev := devicetest.Open(t)
		g := newGraph(t, dev, setup{budget: budget})
		plain := normalSheet(70, 70, 7)
		a := plain.times(plain.turned()).into(t, g)
		_, inverse := composite.Inverse(g, a)
		_, cholesky := composite.Cholesky(g, a)
		_, _, qr := composite.QR(g, a)
		_, _, eigen := composite.Eigen(g, a)
		_, _, _, svd := composite.SVD(g, a)
		require.Equal(t, make([]error, 5), []error{inverse, cholesky, qr, eigen, svd})
		want := 3 // LU and Cholesky never do
		if info := dev.Info(); info.Host || budget > 1<<20 && strings.HasPrefix(info.ID, "cuda") {
			want = 0
		}
		require.EqualValues(t, want, total(g, stats.HostFallback).Count, "under a budget of %d; is cuSOLVER installed?", budget)
	}
}

// Only the first may go by Cholesky, which would read one triangle of the second, and fail on the others.
func TestLargeSystemsWhetherDefiniteOrNot(t *testing.T) {
	if emulated() {
		t.Skip("Cholesky is tried from 1024 rows")
	}
	t.Parallel()
	const n = 1024
	band := func(diagonal, above float64) sheet {
		return newSheet(n, n, func(i, j int64) float64 {
			return map[int64]float64{0: diagonal, 1: above, -1: -1}[j-i] * float64(1+i%7) * float64(1+j%7)
		})
	}
	for name, a := range map[string]sheet{"definite": band(3, -1), "a little skew": band(3, -1.000001), "indefinite": band(0.7, -1), "negative": band(-3, -1)} {
		g, b := newGraph(t, devicetest.Open(t), setup{}), normalSheet(n, 2, 1)
		x, err := composite.Solve(g, a.into(t, g), b.into(t, g))
		require.NoError(t, err, name)
		requireSheet(t, b, a.times(sheetOf(t, g, x)), 1e-9, name)
	}
	g := newGraph(t, devicetest.Open(t), setup{})
	_, err := composite.Solve(g, g.Fill(n, n, g.Const(2)), g.RowNumbers(n))
	require.ErrorIs(t, err, composite.ErrSingular)
}
