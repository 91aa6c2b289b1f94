package engine_test

import (
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
	"github.com/spillway-engine/spillway/internal/kerneltest"
)

// slideWatcher counts the windows that slide over float64, and the copies of their operands.
type slideWatcher struct {
	device.Device
	doubles, copies *atomic.Int64
}

func (d slideWatcher) Launch(k device.Kernel, timer device.Timer) error {
	switch k := kerneltest.Unwrapped(k).(type) {
	case *conv.Slide:
		if !k.Arithmetic.Single() {
			d.doubles.Add(1)
		}
	case *conv.CopyBox:
		d.copies.Add(1)
	}
	return d.Device.Launch(k, timer)
}

func TestALayerInSinglePrecisionStaysFloat32(t *testing.T) {
	const source = `X = rand(rows=6, cols=72, min=-1, max=1, seed=1); F = rand(rows=3, cols=18, min=-1, max=1, seed=2)
		for (i in 1:6) {
			C = conv2d(X, F, input_shape=[6, 2, 6, 6], filter_shape=[3, 2, 3, 3], stride=[1, 1], padding=[1, 1])
			P = max_pool(X, input_shape=[6, 2, 6, 6], pool_size=[2, 2], stride=[2, 2], padding=[0, 0])
			Q = avg_pool(C, input_shape=[6, 3, 6, 6], pool_size=[2, 2], stride=[2, 2], padding=[0, 0])
			D = avg_pool_backward(C, Q, input_shape=[6, 3, 6, 6], pool_size=[2, 2], stride=[2, 2], padding=[0, 0])
			R = max_pool_backward(X, P, input_shape=[6, 2, 6, 6], pool_size=[2, 2], stride=[2, 2], padding=[0, 0])
			G = conv2d_backward_data(F, D, input_shape=[6, 2, 6, 6], filter_shape=[3, 2, 3, 3], stride=[1, 1], padding=[1, 1])
			F = F - 0.01 * conv2d_backward_filter(R + G / 9, D, input_shape=[6, 2, 6, 6], filter_shape=[3, 2, 3, 3], stride=[1, 1], padding=[1, 1])
			X = X * 0.9
		}
		s = sum(F ^ 2)
		write(matrix(s, 1, 1), $out)`
	want, _, err := runLoop(t, devicetest.Open(t), engine.Config{Budget: 8 << 20}, source, never)
	require.NoError(t, err)
	for precision, tolerance := range map[engine.Precision]float64{engine.Single: 1e-5, engine.TF32: 5e-3} {
		cfg, dev := engine.Config{Budget: 8 << 20, Precision: precision}, slideWatcher{devicetest.Open(t), new(atomic.Int64), new(atomic.Int64)}
		got, _, err := runLoop(t, dev, cfg, source, never)
		require.NoError(t, err)
		require.InEpsilon(t, math.Float64frombits(want[0]), math.Float64frombits(got[0]), tolerance)
		require.Zero(t, dev.doubles.Load()+dev.copies.Load())

		replaying := reorder(devicetest.Open(t))
		again, _, err := runLoop(t, replaying, cfg, source, 2)
		require.NoError(t, err)
		require.Equal(t, got, again)
		require.Positive(t, replaying.replays.Load())
	}
}

// A plain sum of these equal terms in float32 would be off by a thousandth.
func TestTheGradientOfFiltersStaysAccurateOverManyImages(t *testing.T) {
	if os.Getenv("SPILLWAY_TEST_DEVICE") == "emulated" {
		t.Skip("too many launches to emulate")
	}
	const images, places = 3000, 64
	for _, filters := range []int{1, 2} {
		source := fmt.Sprintf(`write(conv2d_backward_filter(matrix(0.1, %[1]d, 128), matrix(1.5, %[1]d, %[2]d * 64),
			input_shape=[%[1]d, 2, 8, 8], filter_shape=[%[2]d, 2, 1, 1], stride=[1, 1], padding=[0, 0]), $out)`, images, filters)
		for _, budget := range []int64{128 << 10, 256 << 20} {
			dev := slideWatcher{devicetest.Open(t), new(atomic.Int64), new(atomic.Int64)}
			got, _, err := runLoop(t, dev, engine.Config{Budget: budget, Precision: engine.Single}, source, 2)
			require.NoError(t, err)
			require.Len(t, got, 2*filters)
			require.Zero(t, dev.doubles.Load())
			for _, cell := range got {
				require.InEpsilon(t, 0.15*images*places, math.Float64frombits(cell), 3e-6, "%d filters in %d bytes", filters, budget)
			}
		}
	}
}

func TestWindowsKeepWholeNumbersExact(t *testing.T) {
	const shapes = "input_shape=[2, 1, 1, 2], stride=[1, 1], padding=[0, 0]"
	for call, want := range map[string][]float64{
		`conv2d(matrix("16777215 2 3 4", 2, 2), matrix("1 1 1 0", 2, 2), filter_shape=[2, 1, 1, 2], `:                 {16777217, 16777215, 7, 3},
		`conv2d(matrix("4097 2 3 4", 2, 2), matrix("1 1 1 0", 2, 2), filter_shape=[2, 1, 1, 2], `:                     {4099, 4097, 7, 3},
		`max_pool(matrix("16777217 2 3 16777219", 2, 2), pool_size=[1, 1], `:                                          {16777217, 2, 3, 16777219},
		`max_pool_backward(matrix("16777216 16777217 5 4", 2, 2), matrix("0.5 0.25", 2, 1), pool_size=[1, 2], `:       {0, 0.5, 0.25, 0},
		`max_pool_backward(matrix("0.1 0.2 0.5 0.4", 2, 2), matrix("16777217 16777219", 2, 1), pool_size=[1, 2], `:    {0, 16777217, 16777219, 0},
		`conv2d_backward_data(matrix("1 1 1 0", 2, 2), matrix("16777215 2 3 4", 2, 2), filter_shape=[2, 1, 1, 2], `:   {16777217, 16777215, 7, 3},
		`conv2d_backward_filter(matrix("16777215 1 2 1", 2, 2), matrix("1 0 1 1", 2, 2), filter_shape=[2, 1, 1, 2], `: {16777217, 2, 2, 1},
	} {
		got, _, err := runLoop(t, devicetest.Open(t), engine.Config{Budget: 1 << 20, Precision: engine.TF32}, "write("+call+shapes+"), $out)", 2)
		require.NoError(t, err, call)
		for i, cell := range want {
			require.InDelta(t, cell, math.Float64frombits(got[i]), 0, call)
		}
	}
}
