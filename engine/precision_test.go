package engine_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kerneltest"
	"github.com/spillway-engine/spillway/stats"
)

// ordinaryCard claims to be slow at float64, and counts the multiply-adds of its products in float32.
type ordinaryCard struct {
	device.Device
	singles *int64
}

func (d ordinaryCard) Info() device.Info {
	info := d.Device.Info()
	info.Features.Float64Ratio = 64
	return info
}

func (d ordinaryCard) Launch(k device.Kernel, timer device.Timer) error {
	if p, ok := kerneltest.Unwrapped(k).(*kernel.Gemm); ok && p.Single {
		*d.singles += p.Work()
	}
	return d.Device.Launch(k, timer)
}

func TestProductsMultiplyInSinglePrecision(t *testing.T) {
	const m, k, n = 300, 200, 150
	a, b := func(i, j int) float64 { return float64(float32(math.Sin(float64(i*k + j)))) }, func(i, j int) float64 { return float64((i+j)%7 - 3) }
	source := func(product string) string {
		return fmt.Sprintf(`A = matrix(sin(seq(0, %d)), %d, %d); B = outer(seq(0, %[3]d - 1), t(seq(0, %d)), "+") %%%% 7 - 3
			At = t(A); Bt = t(B); stored = time(); write(%s, $out)`, m*k-1, m, k, n-1, product)
	}
	for _, cfg := range []engine.Config{{Budget: 64 << 20}, {Budget: 64 << 20, TileSize: 16 << 10}, {Budget: 256 << 10}} {
		for i, product := range []string{"A %*% B", "t(At) %*% B", "A %*% t(Bt)", "t(At) %*% t(Bt)"} {
			cfg.Precision = []engine.Precision{engine.Single, engine.TF32}[i%2]
			dev := ordinaryCard{openCard(t), new(int64)}
			got, _, err := runLoop(t, dev, cfg, source(product), 2)
			require.NoError(t, err)
			require.Len(t, got, m*n)
			require.EqualValues(t, m*k*n, *dev.singles, "%s in %+v", product, cfg)
			for cell := 0; cell < m*n; cell += 13 {
				var want float64
				for inner := range k {
					want += a(cell/n, inner) * b(inner, cell%n)
				}
				require.InDelta(t, want, math.Float64frombits(got[cell]), []float64{1e-4, 0.1}[i%2], "%s in %+v", product, cfg)
			}
		}
	}
}

func TestARunInDoublePrecisionKnowsOfSlowFloat64(t *testing.T) {
	for _, precision := range []engine.Precision{engine.Double, engine.Single} {
		cfg := engine.Config{Budget: 1 << 20, Precision: precision}
		_, got, err := runLoop(t, ordinaryCard{devicetest.Open(t), new(int64)}, cfg, "write(seq(1, 9), $out)", 2)
		require.NoError(t, err)
		got.Timed, got.Wall, got.Totals = true, time.Second, map[stats.Kind]stats.Total{stats.Kernel: {Time: time.Second}}
		require.Equal(t, precision == engine.Double, strings.Contains(got.Verdict(), "--precision single"), got.Verdict())
	}
}
