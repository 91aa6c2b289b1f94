package cuda_test

import (
	"testing"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/cuda"
	"github.com/spillway-engine/spillway/internal/kernel"
)

func TestOnlyProductsThatAskAreEmulatedAndInPiecesThatFit(t *testing.T) {
	for _, old := range []bool{false, true} {
		b := newBench(t, func(f *cuda.Fake) { f.OldBLAS = old })
		b.Equal(!old, b.Info().Features.Has(device.EmulatingBLAS))
		const terms = 256
		ones := make([]float64, terms)
		for i := range ones {
			ones[i] = 1
		}
		x, sum := cellsOnCard(t, b, ones...), cellsOnCard(t, b, 0)
		space := alloc(t, b, kernel.EmulationWorkspace(1, 1, terms/2)+256)
		b.launch(&kernel.Gemm{
			M: 1, N: 1, K: terms, A: kernel.View{Buffer: x, Stride: terms}, B: kernel.View{Buffer: x, Stride: 1}, C: kernel.View{Buffer: sum, Stride: 1},
			Workspace: space, Emulates: true,
		})
		b.launch(square(t, b, space))
		b.Equal([]float64{terms}, cellsFromCard(t, b, sum))
		if old {
			b.Empty(b.fake.Modes)
		} else {
			b.Equal([]uintptr{8, 0}, b.fake.Modes)
			b.Equal(3, b.fake.Calls("cublasDgemm_v2"))
		}
	}
}
