package gpuobject_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/typed"
	"github.com/spillway-engine/spillway/internal/sharedtest"
)

// Lanes fill, copy and free the same objects with no wait on the host, while some stall and memory is short.
func TestLanesSeeEachOthersWorkInOrder(t *testing.T) {
	const size, objects = 8 << 10, 8
	sharedtest.Seeds(t, 6, func(t *testing.T, seed uint64) {
		dev, random := devicetest.Open(t), rand.New(rand.NewPCG(seed, 0))
		if dev.Info().Host {
			dev = delayed(t, 0, 50*time.Microsecond, 0)
		}
		m, err := gpuobject.New(dev, gpuobject.Config{Budget: size * (4 + 2*int64(seed%4))})
		require.NoError(t, err)
		defer func() { require.NoError(t, m.Close()) }()
		all, want := make([]*gpuobject.Object, objects), make([]float64, objects)
		for step := range 400 {
			to, from, scope := random.IntN(objects), random.IntN(objects), m.NewScope("lane")
			lane := scope.TakeLane(kernel.Lane(random.IntN(1 + kernel.Lanes)))
			if all[to] == nil || random.IntN(4) == 0 {
				require.NoError(t, scope.Free(all[to]))
				all[to], err = m.NewObject(gpuobject.Spec{Rows: 1, Cols: size / 8})
				require.NoError(t, err)
				want[to] = 0
			}
			if dev.Info().Features.API != device.OpenCL && random.IntN(4) == 0 {
				require.NoError(t, lane.Launch(kernel.Stall(200*time.Microsecond), nil))
			}
			switch kind := random.IntN(8); {
			case kind == 0:
				l, err := scope.AcquireHost(t.Context(), gpuobject.In(all[to]))
				require.NoError(t, err)
				require.True(t, slices.Equal(slices.Repeat(want[to:to+1], size/8), l.Float64s()), "step %d", step)
			case kind < 3 || from == to || all[from] == nil:
				l, err := scope.Acquire(t.Context(), gpuobject.Out(all[to]))
				require.NoError(t, err)
				want[to] = float64(step)
				require.NoError(t, lane.Launch(&kernel.Fill{Dst: l.Buffer(0), Value: want[to]}, nil))
			default:
				l, err := scope.Acquire(t.Context(), gpuobject.Out(all[to]), gpuobject.In(all[from]))
				require.NoError(t, err)
				want[to] = want[from]
				require.NoError(t, lane.Launch(&typed.MoveBytes{Dst: l.Buffer(0), Src: l.Buffer(1)}, nil))
			}
			scope.Close()
		}
	})
}
