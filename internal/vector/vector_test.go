package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/cell"
)

// inEachForm runs a test with each set of instructions that the processor has, and with none.
func inEachForm(t *testing.T, tests ...func(*testing.T)) {
	defer func(a, b bool) { wide, widest = a, b }(wide, widest)
	for _, form := range slices.Compact([][2]bool{{wide, widest}, {wide, false}, {}}) {
		wide, widest = form[0], form[1]
		for _, test := range tests {
			t.Run(fmt.Sprint(form), test)
		}
	}
}

var edges = []float64{
	0, 1, -1, 2, 0.5, math.Sqrt2, math.Sqrt2 / 2, 5e-324, 0x1p-1022, math.MaxFloat64, 700, -700, 709.7, -745, math.Inf(1), math.Inf(-1), math.NaN(),
	math.Copysign(0, -1), 0x1p-149, 0x1p-126, math.MaxFloat32, 88.72, 88.73, -87.4, -103.9, -104.1,
}

func draw[T Float](rng *rand.Rand, n int) []T {
	x := make([]T, n)
	for i := range x {
		x[i] = T([]float64{
			edges[rng.IntN(len(edges))], math.Float64frombits(rng.Uint64()), float64(math.Float32frombits(rng.Uint32())),
			1 + rng.NormFloat64()/100, 300 * rng.NormFloat64(), 40 * rng.NormFloat64(), rng.Float64(),
		}[rng.IntN(7)])
	}
	return x
}

func same[T Float](a, b T) bool {
	x, y := float64(a), float64(b)
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

func TestApplyAgreesWithEachFunction(t *testing.T) {
	inEachForm(t, applyAgrees[float64], applyAgrees[float32])
}

func applyAgrees[T Float](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, f := range cell.All() {
		rounds, near := 60, same[T]
		if f == cell.Log || f == cell.Exp {
			rounds, near = 4000, func(got, want T) bool {
				if Single[T]() {
					return same(got, want) || math.Nextafter32(float32(want), float32(got)) == float32(got)
				}
				return same(got, want) || math.Abs(float64(got-want)) <= 0x1p-51*math.Abs(float64(want))
			}
		}
		for round := range rounds {
			n := round % 29
			a, b, c, dst := draw[T](rng, n), draw[T](rng, n), draw[T](rng, n), make([]T, n+1)
			Apply(f, dst[:n], a, b, c)
			require.Zero(t, dst[n])
			for i, got := range dst[:n] {
				want := T(f.Apply(float64(a[i]), float64(b[i]), float64(c[i])))
				if Single[T]() {
					want = T(f.ApplySingle(float32(a[i]), float32(b[i]), float32(c[i])))
				}
				if !near(got, want) {
					t.Fatalf("%s of %v and %v is %v, not %v", f.Name, a[i], b[i], got, want)
				}
			}
		}
	}
}

func TestAQuotientIsRoundedBeforeItIsTruncated(t *testing.T) {
	var got [1]float32
	Apply(cell.IntDiv, got[:], []float32{1}, []float32{0.1}, nil) // 9.99999985 in float64
	require.Equal(t, float32(10), got[0])
	Apply(cell.Mod, got[:], []float32{1}, []float32{0.1}, nil)
	require.Zero(t, got[0])
}

func TestConvertAtEveryLength(t *testing.T) {
	inEachForm(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 2))
		for n := range 40 {
			x, singles, doubles := draw[float64](rng, n), make([]float32, n+1), make([]float64, n+1)
			Convert(singles[:n], x)
			Convert(doubles[:n], singles)
			for i, v := range append(x, 0) {
				require.True(t, same(singles[i], float32(v)) && same(doubles[i], float64(float32(v))), v)
			}
		}
	})
}

func TestSumsOfFloat32DoNotDriftWithTheirLength(t *testing.T) {
	inEachForm(t, func(t *testing.T) {
		const tenth = float32(0.1)
		for _, n := range []int{0, 1, 7, 8, 33, singleRun, singleRun + 9, 1<<20 + 5} {
			x, ones := slices.Repeat([]float32{tenth}, n), slices.Repeat([]float32{1}, n)
			want := float64(n) * float64(tenth)
			sum, carry := Sum(x, 0, 0)
			require.InDelta(t, want, sum+carry, want*1e-6)
			require.InDelta(t, want, Dot(x, ones), want*1e-6)
			count, _ := Sum(ones, 1<<30, 0)
			require.Equal(t, float64(1<<30+n), count)
		}
	})
}

func TestAddingProductsAtEveryLength(t *testing.T) {
	inEachForm(t, addsProducts[float64], addsProducts[float32])
}

func addsProducts[T Float](t *testing.T) {
	for n := range 40 {
		x, sums, want := make([]T, n), make([]T, n+1), make([]T, n+1)
		for i := range x {
			x[i], sums[i], want[i] = T(i), 1, T(1+3*i+i*i)
		}
		AddScaled(sums[:n], 3, x)
		AddProducts(sums[:n], x, x)
		require.Equal(t, want, sums)
	}
}

func TestLogAndExpAreExactAtOne(t *testing.T) {
	var got [2]float64
	Apply(cell.Log, got[:], []float64{1, math.E}, nil, nil)
	require.Equal(t, [2]float64{0, 1}, got)
	Apply(cell.Exp, got[:], []float64{0, math.Ln2}, nil, nil)
	require.Equal(t, [2]float64{1, 2}, got)
	var single [1]float32
	Apply(cell.Log, single[:], []float32{1}, nil, nil)
	require.Zero(t, single[0])
	Apply(cell.Exp, single[:], []float32{0}, nil, nil)
	require.Equal(t, float32(1), single[0])
}

func TestSumsAtEveryLength(t *testing.T) {
	for n := range 90 {
		x, large := make([]float64, n), make([]float64, n)
		for i := range x {
			x[i], large[i] = float64(i+1), 0x1p60
		}
		triangle := float64(n * (n + 1) / 2)
		require.Equal(t, triangle*float64(2*n+1)/3, Dot(x, x))

		sum, carry := Sum(x, 0x1p70, 0)
		require.Equal(t, []float64{0x1p70, triangle}, []float64{sum, carry})

		carries := make([]float64, n)
		SumEach(large, carries, x)
		require.Equal(t, x, carries)
	}
}

func TestAddRowsAtEveryWidth(t *testing.T) {
	const first = 100
	for width := 1; width < 22; width++ {
		x, dst := make([]float64, 5*width), make([]float64, width+1)
		for i := range x {
			x[i], dst[i%width] = float64(i), 7
		}
		AddRows(dst[:width], x, first, []int32{first, first + 1, first + 4}, []float64{1, 10, 100})
		for j, got := range dst[:width] {
			require.Equal(t, float64(7+111*j+410*width), got)
		}
		require.Zero(t, dst[width])
	}
}
