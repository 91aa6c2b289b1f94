package engine_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/engine/internal/dry"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
	"github.com/spillway-engine/spillway/plans"
)

// idleCard passes for a card that takes no time. Every cell that it gives back is 1.
type idleCard struct{ device.Device }

func (c idleCard) Launch(k device.Kernel, timer device.Timer) error {
	if err := k.OnGPU(idleGPU{}); err != nil {
		return err
	}
	return c.Device.Launch(k, timer)
}

// Replay leaves out what a card's own goroutine does.
func (c idleCard) Replay(s kernel.Sequence, _ int) error {
	s.Kernels()
	return c.Device.Launch(nil, nil)
}

func (idleCard) Fetch(_ context.Context, dst []float64, _ device.Buffer) (bool, error) {
	vector.Fill(dst, 1)
	return true, nil
}

func (c idleCard) Download(dst []byte, src device.Buffer, timer device.Timer) (device.Ticket, error) {
	for cells, i := memory.View[float64](dst), 0; i < len(cells); i++ {
		cells[i] = 1
	}
	return c.Device.Download(dst, src, timer)
}

type idleGPU struct{ kernel.GPU }

func (idleGPU) Launch(*kernel.Code, kernel.Shape, ...kernel.Arg) error { return nil }
func (idleGPU) Gemm(*kernel.Gemm) error                                { return nil }

// BenchmarkHostWork times the host's share of a step whose result the loop waits for. A card idles for that long.
func BenchmarkHostWork(b *testing.B) {
	runSmallSteps(b, idleCard{dry.New(device.Info{ID: "idle", Units: 132, Capability: "9.0"}, 80<<30)})
}

// BenchmarkSmallStep times the same step on the test device.
func BenchmarkSmallStep(b *testing.B) { runSmallSteps(b, devicetest.Open(b)) }

func runSmallSteps(b *testing.B, dev device.Device) {
	plan, err := plans.Parse("step.dml", `
		X = rand(rows=1000, cols=100, seed=1)
		p = rand(rows=100, cols=1, seed=2)
		r = p; a = 1.0; i = 0
		while (i < $steps & a > 0) {
			q = t(X) %*% (X %*% r) + 0.001 * r
			a = sum(r * q)
			r = q / sqrt(a) + p
			i = i + 1
		}`, plans.Options{})
	require.NoError(b, err)
	e, err := engine.New(dev, engine.Config{})
	require.NoError(b, err)
	b.ReportAllocs()
	b.ResetTimer()
	_, err = e.Run(b.Context(), plan, engine.RunOptions{Args: map[string]string{"steps": fmt.Sprint(b.N)}})
	require.NoError(b, err)
	require.NoError(b, e.Close())
}

// BenchmarkHostWorkOf times the host's share of the innermost step of some workloads, at their full sizes.
func BenchmarkHostWorkOf(b *testing.B) {
	for name, stepsInIteration := range map[string]int{"mlp": 1, "convnet": 1, "lasso": 512, "recurrence": 99 * 99} {
		b.Run(name, func(b *testing.B) {
			plan, err := plans.Load("../bench/workloads/everyday/"+name+".dml", plans.Options{})
			require.NoError(b, err)
			card := idleCard{dry.New(device.Info{ID: "idle", Units: 132, Capability: "9.0"}, 80<<30)}
			e, err := engine.New(card, engine.Config{})
			require.NoError(b, err)
			b.ReportAllocs()
			b.ResetTimer()
			_, err = e.Run(b.Context(), plan, engine.RunOptions{Args: map[string]string{"iters": fmt.Sprint(b.N / stepsInIteration)}})
			require.NoError(b, err)
			require.NoError(b, e.Close())
		})
	}
}

// BenchmarkScore times a run that scores so many rows with a resident model, from as many goroutines as -cpu says.
func BenchmarkScore(b *testing.B) {
	const features = 32
	plan, err := plans.Parse("score.dml", "X = read($X)\nw = read($w)\nwrite(1 / (1 + exp(-(X %*% w))), $P)", plans.Options{})
	require.NoError(b, err)
	e, err := engine.New(devicetest.Open(b), engine.Config{})
	require.NoError(b, err)
	defer func() { require.NoError(b, e.Close()) }()
	w, err := e.Load(b.Context(), engine.FromSlice(features, 1, make([]float64, features)))
	require.NoError(b, err)
	for _, rows := range []int{1, 64} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(more *testing.PB) {
				var p []float64
				opts := engine.RunOptions{
					Inputs:  engine.Inputs{"X": engine.FromSlice(rows, features, make([]float64, rows*features)), "w": engine.FromResident(w)},
					Outputs: engine.Outputs{"P": engine.ToSlice(&p)},
				}
				for more.Next() {
					if _, err := e.Run(b.Context(), plan, opts); err != nil || p[0] != 0.5 {
						b.Error(p, err)
						return
					}
				}
			})
		})
	}
}
