package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/bench/workloads"
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/stats"
)

func openOpenCL(t *testing.T) device.Device {
	t.Helper()
	dev := devicetest.Open(t)
	if dev.Info().Features.API != device.OpenCL {
		t.Skip("needs an OpenCL device")
	}
	return dev
}

func TestOpenCLMultipliesWithoutCLBlast(t *testing.T) {
	t.Setenv("SPILLWAY_CLBLAST", "off")
	e := newEngine(t, openOpenCL(t), 8*mib, "lookahead")
	for _, w := range expectedResults(t) {
		if w.name == "gemm" || w.name == "kmeans" {
			out, err := workloads.Run(t.Context(), e, w.name, w.arguments)
			require.NoError(t, err)
			require.InEpsilon(t, w.result, out.Result, 1e-9, w.name)
			require.Zero(t, out.Stats.Totals[stats.HostFallback].Count, w.name)
		}
	}
}

func TestOpenCLFallBacksAreCountedAtTheirLines(t *testing.T) {
	dev := openOpenCL(t)
	// The least that OpenCL promises, which is too little for the sort and for the scan of a vector.
	dev.(interface{ LimitLocalMemory(bytes int64) }).LimitLocalMemory(32 * kib)
	printed, summary := run(t, newEngine(t, dev, mib, "lookahead"), parse(t, `x = seq(9000, 1) * 2
print(sum(order(target=x, by=1) * seq(1, 9000)) / 2)
print(sum(cumsum(x)) / 2)
print(sum(solve(matrix("2 0 0 4", rows=2, cols=2), matrix("6 4", rows=2, cols=1))))
print(sum(x))
[H, R] = qr(matrix("3 4", rows=2, cols=1)); print(round(sum(R)))
`), nil)
	// The squares up to 9000 sum to 9000 * 9001 * 18001 / 6.
	require.Equal(t, "2.430405015E11\n2.430405015E11\n4.0\n8.1009E7\n-5.0\n", printed)
	var lines []int
	for _, line := range summary.Lines {
		if line.Totals[stats.HostFallback].Count > 0 {
			lines = append(lines, line.Line)
		}
	}
	require.Equal(t, []int{2, 3, 6}, lines)
}

// smallPieces is a device with a limit on one allocation.
type smallPieces struct {
	device.Device
	most int64
}

func (d smallPieces) Info() device.Info {
	info := d.Device.Info()
	info.MaxAlloc = d.most
	return info
}

func (d smallPieces) Alloc(size int64) (device.Slab, error) {
	if size > d.most {
		return nil, fmt.Errorf("%d bytes in one piece: %w", size, device.ErrOutOfMemory)
	}
	return d.Device.Alloc(size)
}

func TestWorkloadsRunWithASmallLimitOnOneAllocation(t *testing.T) {
	e := newEngine(t, smallPieces{devicetest.Open(t), 8 * mib}, 128*mib, "lookahead")
	for _, w := range expectedResults(t) {
		if testing.Short() && w.name != "gemm" && w.name != "kmeans" {
			continue
		}
		out, err := workloads.Run(t.Context(), e, w.name, w.arguments)
		require.NoError(t, err, w.name)
		require.InEpsilon(t, w.result, out.Result, 1e-9, w.name)
	}
}
