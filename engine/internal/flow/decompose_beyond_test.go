package flow_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

func (s sheet) dense() *mat.Dense { return mat.NewDense(int(s.rows), int(s.cols), s.cells) }

func sheetFrom(m mat.Matrix) sheet {
	rows, cols := m.Dims()
	return newSheet(int64(rows), int64(cols), func(i, j int64) float64 { return m.At(int(i), int(j)) })
}

func (s sheet) gram() sheet {
	var product mat.Dense
	product.Mul(s.dense(), s.dense().T())
	return sheetFrom(&product)
}

// beyondBudgets runs a test on seeded budgets, each with a side whose square exceeds it. What the test returns must not depend on the policy.
func beyondBudgets(t *testing.T, test func(t *testing.T, g *flow.Graph, side int64, random *rand.Rand) []sheet) {
	t.Parallel()
	setups := []setup{{budget: 64 << 10}, {budget: 64 << 10, tile: 8 << 10}, {budget: 1 << 20, tile: 64 << 10}, {budget: 256 << 10}}
	if slowRun() {
		setups = setups[1:2]
	}
	for seed, s := range setups {
		t.Run(fmt.Sprintf("budget %d tile %d", s.budget, s.tile), func(t *testing.T) {
			t.Parallel()
			var first []sheet
			for _, s.policy = range []eviction.Policy{nil, eviction.LRU()} {
				random, side := rand.New(rand.NewPCG(uint64(seed), 19)), int64(64)
				for side*side*kernel.CellSize <= s.budget {
					side += 1 + random.Int64N(50)
				}
				got := test(t, newGraph(t, devicetest.Open(t), s), side, random)
				for i := range first {
					requireSheet(t, first[i], got[i], 0, "under another policy")
				}
				first = got
			}
		})
	}
}

func TestLUBeyondTheBudgetHasGonumsFactors(t *testing.T) {
	beyondBudgets(t, func(t *testing.T, g *flow.Graph, n int64, random *rand.Rand) []sheet {
		a, b := normalSheet(n, n, random.Uint64()), normalSheet(n, 1+random.Int64N(n), random.Uint64())
		var want mat.LU
		var l, u mat.TriDense
		var x mat.Dense
		want.Factorize(a.dense())
		want.LTo(&l)
		want.UTo(&u)
		require.NoError(t, want.SolveTo(&x, false, b.dense()))
		_, lower, upper, err := composite.LU(g, a.into(t, g))
		require.NoError(t, err)
		solution, err := composite.Solve(g, a.into(t, g), b.into(t, g))
		require.NoError(t, err)
		got := []sheet{sheetOf(t, g, lower), sheetOf(t, g, upper), sheetOf(t, g, solution)}
		for i, m := range []mat.Matrix{&l, &u, &x} {
			requireSheet(t, sheetFrom(m), got[i], 1e-8, []string{"l", "u", "x"}[i])
		}

		for i := range n {
			a.cells[i*n+n*2/3] = 0
		}
		_, _, _, err = composite.LU(g, a.into(t, g))
		require.ErrorIs(t, err, composite.ErrSingular)
		_, err = composite.Inverse(g, normalSheet(n, n-1, 1).gram().into(t, g))
		require.ErrorIs(t, err, composite.ErrSingular)
		require.Zero(t, total(g, stats.HostFallback).Count)
		return got
	})
}

func TestCholeskyBeyondTheBudgetHasGonumsFactor(t *testing.T) {
	beyondBudgets(t, func(t *testing.T, g *flow.Graph, n int64, random *rand.Rand) []sheet {
		n += n / 2
		a := normalSheet(n, 2*n, random.Uint64()).gram()
		var want mat.Cholesky
		var l mat.TriDense
		require.True(t, want.Factorize(mat.NewSymDense(int(n), a.cells)))
		want.LTo(&l)
		lower, err := composite.Cholesky(g, a.into(t, g))
		require.NoError(t, err)
		got := sheetOf(t, g, lower)
		requireSheet(t, sheetFrom(&l), got, 1e-11, "l")

		a.cells[random.Int64N(n)*(n+1)] = 1e-3
		_, err = composite.Cholesky(g, a.into(t, g))
		require.ErrorContains(t, err, "not positive definite")
		require.Zero(t, total(g, stats.HostFallback).Count)
		return []sheet{got}
	})
}

func TestTallFactorsBeyondTheBudgetAreThoseOfTheWhole(t *testing.T) {
	beyondBudgets(t, func(t *testing.T, g *flow.Graph, side int64, random *rand.Rand) (got []sheet) {
		for _, cols := range []int64{1 + random.Int64N(8), side / 3} {
			a := normalSheet(side*side/cols+random.Int64N(side), cols, random.Uint64())
			var want mat.SVD
			var v mat.Dense
			require.True(t, want.Factorize(a.dense(), mat.SVDThin))
			want.VTo(&v)
			u, s, right, err := composite.SVD(g, a.into(t, g))
			require.NoError(t, err)
			values, left := want.Values(nil), sheetOf(t, g, u)
			requireSheet(t, diagonalSheet(cols, func(i int64) float64 { return values[i] }), sheetOf(t, g, s), 1e-12, "s")
			requireSheet(t, identitySheet(cols), left.turned().gram(), 1e-12, "u")
			requireSheet(t, a, left.times(sheetOf(t, g, s)).times(sheetOf(t, g, right).turned()), 1e-11, "svd")

			wantH, wantR := householder(a)
			h, r, err := composite.QR(g, a.into(t, g))
			require.NoError(t, err)
			got = append(got, left, sheetOf(t, g, h))
			requireSheet(t, wantH, got[len(got)-1], 1e-11, "h")
			requireSheet(t, wantR, sheetOf(t, g, r), 1e-11, "r")
		}

		twice := normalSheet(side*side, 1, 1).times(sheet{1, 3, []float64{1, 0, 2}})
		u, _, _, err := composite.SVD(g, twice.into(t, g))
		require.NoError(t, err)
		requireSheet(t, identitySheet(3), sheetOf(t, g, u).turned().gram(), 1e-12, "u of a matrix of rank 1")
		return got
	})
}

// householder reflects one column after the other.
func householder(a sheet) (h, r sheet) {
	vectors, rest := mat.NewDense(int(a.rows), int(a.cols), nil), mat.DenseCopyOf(a.dense())
	for k := range int(a.cols) {
		var along mat.VecDense
		v := vectors.ColView(k).(*mat.VecDense)
		for i := k; i < v.Len(); i++ {
			v.SetVec(i, rest.At(i, k))
		}
		length := v.Norm(2)
		if v.AtVec(k) < 0 {
			length = -length
		}
		v.ScaleVec(1/length, v)
		v.SetVec(k, v.AtVec(k)+1)
		along.MulVec(rest.T(), v)
		rest.RankOne(rest, -1/v.AtVec(k), v, &along)
	}
	return sheetFrom(vectors), sheetFrom(rest)
}

func TestADefiniteSystemCrossesTheLinkAFewTimes(t *testing.T) {
	if slowRun() {
		t.Skip("Cholesky is tried from 1024 rows")
	}
	t.Parallel()
	const n, bytes = 1024, 1024 * 1024 * kernel.CellSize
	for name, c := range map[string]struct{ shift, first, most float64 }{"scaled": {0, 1, 6}, "even": {n - 1, 1.0 / n, 4}} {
		g := newGraph(t, devicetest.Open(t), setup{budget: 4 << 20})
		// The inverse of min(i, j) is tridiagonal, and takes a column of ones to the first unit vector.
		a := store(t, g, func() *flow.Node {
			return g.Map(cell.Add, g.Map(cell.Min, g.RowNumbers(n), g.ColNumbers(n)), g.Const(c.shift))
		})
		up, _ := moved(g, func() {
			x, err := composite.Solve(g, a, g.Fill(n, 1, g.Const(1)))
			require.NoError(t, err)
			want := sheet{n, 1, make([]float64, n)}
			want.cells[0] = c.first
			requireSheet(t, want, sheetOf(t, g, x), 1e-9, name)
		})
		require.Less(t, float64(up), c.most*bytes, name)
	}
}

// The budget is large enough for the vendor's libraries to take the blocks and the panels.
func TestLibrariesFactoriseTheParts(t *testing.T) {
	if slowRun() {
		t.Skip("the matrices are large")
	}
	t.Parallel()
	dev, n, rows := devicetest.Open(t), int64(800), int64(50_001)
	s, cuda := setup{budget: 8 << 20}, strings.HasPrefix(dev.Info().ID, "cuda")
	if cuda {
		s.budget, n, rows = 128<<20, 4100, 1_000_001
	}
	g := newGraph(t, dev, s)
	near := func(want, got *flow.Node, what string) {
		size := func(x *flow.Node) float64 { return cellsOf(t, g, g.Reduce(kernel.Max, op.All, g.Map(cell.Abs, x)))[0] }
		require.Less(t, size(g.Map(cell.Sub, want, got)), 1e-8*size(want), what)
	}
	gram := func(x *flow.Node) *flow.Node { return g.MatMul(g.Transpose(x), x) }
	random := func(rows, cols int64) *flow.Node {
		return store(t, g, func() *flow.Node { return composite.Uniform(g, rows, cols, -1, 1, 7) })
	}
	a, b, tall := random(n, n), random(n, 70), random(rows, 20)
	definite := store(t, g, func() *flow.Node {
		return g.Map(cell.Add, gram(a), g.Map(cell.Equal, g.RowNumbers(n), g.ColNumbers(n)))
	})
	for _, m := range []*flow.Node{a, definite} {
		x, err := composite.Solve(g, m, b)
		require.NoError(t, err)
		near(b, g.MatMul(m, x), "solve")
	}
	l, err := composite.Cholesky(g, definite)
	require.NoError(t, err)
	near(definite, gram(g.Transpose(l)), "cholesky")
	u, values, v, err := composite.SVD(g, tall)
	require.NoError(t, err)
	near(identitySheet(20).into(t, g), gram(u), "u")
	near(tall, g.MatMul(u, g.MatMul(values, g.Transpose(v))), "svd")
	h, r, err := composite.QR(g, tall)
	require.NoError(t, err)
	near(gram(tall), gram(r), "r")
	near(g.Map(cell.Mul, composite.Diag(g, g.Slice(h, 0, 0, 20, 20)), g.Const(2)), composite.Diag(g, gram(h)), "h")
	if cuda {
		require.Zero(t, total(g, stats.HostFallback).Count)
	}
}
