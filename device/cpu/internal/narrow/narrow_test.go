package narrow

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
)

type goroutines struct{ kernel.Host }

func (goroutines) Parallel(n int, task func(int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { task(i) })
	}
	all.Wait()
}

// wholeNumbers returns a matrix whose sums of products are exact, with NaN between its stored rows.
func wholeNumbers[T vector.Float](r *rand.Rand, rows, cols, gap int, transposed bool) Matrix[T] {
	if transposed {
		return wholeNumbers[T](r, cols, rows, gap, false).transposed()
	}
	m := Matrix[T]{slices.Repeat([]T{T(math.NaN())}, rows*(cols+gap)-gap), cols + gap, 1}
	for i := range rows * cols {
		m.Cells[i/cols*m.Down+i%cols] = T(r.IntN(19) - 9)
	}
	return m
}

func TestProductsOfEveryLayoutAreExact(t *testing.T) {
	if !available {
		t.Skip("the processor lacks AVX2")
	}
	t.Run("float64", productsAreExact[float64])
	t.Run("float32", productsAreExact[float32])
}

func productsAreExact[T vector.Float](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][3]int{{16, 1, 1}, {17, 12, 33}, {10, 50, 3001}, {3, 2051, 70}, {1030, 2, 600}, {19, 7, 4100}} {
		for variant := range 16 {
			m, n, k, gap := size[0], size[1], size[2], variant/8*3
			p := Product[T]{m, n, k, wholeNumbers[T](r, m, k, gap, variant&1 != 0), wholeNumbers[T](r, k, n, gap, variant&2 != 0), wholeNumbers[T](r, m, n, gap, false), variant&4 != 0}
			want := slices.Clone(p.C.Cells)
			for cell := range m * n {
				i, j, sum := cell/n, cell%n, T(0)
				for inner := range k {
					sum += p.A.Cells[i*p.A.Down+inner*p.A.Across] * p.B.Cells[inner*p.B.Down+j*p.B.Across]
				}
				if at := i*p.C.Down + j; p.Accumulate {
					want[at] += sum
				} else {
					want[at], p.C.Cells[at] = sum, T(math.NaN())
				}
			}
			require.True(t, p.Run(goroutines{}))
			require.Zero(t, slices.Compare(want, p.C.Cells), "%v, variant %d", size, variant)
		}
	}
}
