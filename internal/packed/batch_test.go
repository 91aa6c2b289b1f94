package packed

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// A card follows the rule for one cell, so a batch that differed from it would give the same cells another form.
func TestABatchFollowsTheRuleForOneCell(t *testing.T) {
	if !hasLanes {
		t.Skip("the processor has no vector units for this")
	}
	const length, limit = 256, 1 << 51
	edges := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, 0.5, -1.5, limit - 1, 1 - limit, limit, -limit, 3 * limit}
	sharedtest.Seeds(t, 200, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 19))
		b, coders, cells := newBatch(Float64, length), make([]coder, length), make([]float64, length)
		for i := range cells {
			coders[i] = newCoder(Float64, rule(random.Uint64N(uint64(rawRule)+1)))
			b.set(int64(i), &coders[i])
			n := float64(random.Int64() >> random.IntN(63) * (2*random.Int64N(2) - 1))
			exact := n / coders[i].power
			cells[i] = []float64{exact, exact, math.Nextafter(exact, 1), n, edges[random.IntN(len(edges))]}[random.IntN(5)]
		}
		for i, got := range b.integers(memory.Bytes(cells), 0, length) {
			want, fits := coders[i].integer(math.Float64bits(cells[i]))
			if !fits || coders[i].rule >= singleRule || math.Abs(cells[i]*coders[i].power) >= limit {
				want = unsure
			}
			require.Equal(t, want, got, "%v by rule %d", cells[i], coders[i].rule)
		}
	})
}
