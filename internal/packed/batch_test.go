package packed

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// A card follows the rule for one cell, so a batch that differed from it would give the same cells another form.
func TestABatchFollowsTheRuleForOneCell(t *testing.T) {
	if !hasLanes {
		t.Skip("the processor has no vector units for this")
	}
	const length, limit = 256, 1 << 51
	edges := []float64{
		0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, 0.5, -1.5, limit - 1, 1 - limit, limit, -limit, 3 * limit,
		0x1p-127, -0x1p-127, 0x1.000002p-127, 0x1p-128, math.MaxFloat32, -math.MaxFloat32, 0x1p128,
	}
	sharedtest.Seeds(t, 200, func(t *testing.T, seed uint64) {
		random, of := rand.New(rand.NewPCG(seed, 19)), Type(seed%3)
		b, coders, cells := newBatch(of, length), make([]coder, length), make([]byte, 0, length*of.Size())
		for i := range coders {
			if coders[i] = newCoder(of, rule(random.Uint64N(uint64(rawRule)+1))); of == Int32 && coders[i].rule < singleRule || of != Float64 && coders[i].rule == singleRule {
				coders[i] = newCoder(of, 0)
			}
			b.set(int64(i), &coders[i])
			n := float64(random.Int64() >> random.IntN(63) * (2*random.Int64N(2) - 1))
			exact := n / coders[i].power
			if coders[i].rule == singleRule {
				exact = float64(math.Float32frombits(random.Uint32()))
			}
			word := of.word([]float64{exact, exact, math.Nextafter(exact, 1), n, edges[random.IntN(len(edges))]}[random.IntN(5)])
			cells = append(cells, binary.LittleEndian.AppendUint64(nil, word)[:of.Size()]...)
		}
		for i, got := range b.integers(cells, 0, length) {
			word := of.load(cells, int64(i))
			want, fits := coders[i].integer(word)
			if !fits || coders[i].rule == rawRule || coders[i].rule < singleRule && math.Abs(of.value(word)*coders[i].power) >= limit {
				want = unsure
			}
			require.Equal(t, want, got, "%v of type %d by rule %d", of.value(word), of, coders[i].rule)
		}
	})
}
