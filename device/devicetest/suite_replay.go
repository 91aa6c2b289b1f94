package devicetest

import (
	"math/rand/v2"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

type sequence struct {
	kernels []kernel.Kernel
	beside  []uint64
}

func (s sequence) Kernels() ([]kernel.Kernel, []uint64) { return s.kernels, s.beside }

// checkReplay launches two sequences often enough to become graphs, with other parameters each time and other work between.
// Each multiplies two filled matrices, which it may fill side by side, and adds that to a total.
func checkReplay(r rig) {
	replayer, ok := r.dev.(kernel.Replayer)
	if !ok {
		return
	}
	random := rand.New(rand.NewPCG(5, 6))
	square := func(b device.Buffer) kernel.View { return kernel.View{Buffer: b, Stride: 2} }
	spaces, total, want := r.junk(64), r.store(make([]float64, 4)), 0.0
	for round := range 400 {
		at := 8 * random.IntN(8)
		a, b := &kernel.Fill{Dst: part(spaces, at, 4), Value: float64(round)}, &kernel.Fill{Dst: part(spaces, at+4, 4), Value: float64(random.IntN(5))}
		product := &kernel.Gemm{M: 2, N: 2, K: 2, A: square(a.Dst), B: square(b.Dst), C: square(total), Accumulate: true}
		kernels, beside := []kernel.Kernel{a, b, product}, []uint64{0, 1, 0}
		if want += 2 * a.Value * b.Value; round/50%2 == 1 {
			kernels, beside, want = append(kernels, product), append(beside, 0), want+2*a.Value*b.Value
		}
		r.NoError(replayer.Replay(sequence{kernels, beside}, len(kernels)))
		switch got := make([]float64, 3); {
		case round%97 == 0:
			r.holds([]float64{want, want, want, want}, total, "the total, by a copy")
		case round%61 == 0 || round > 350:
			fetched, err := replayer.Fetch(r.t.Context(), got, total)
			r.NoError(err)
			r.True(fetched)
			r.Equal([]float64{want, want, want}, got)
		}
	}
}
