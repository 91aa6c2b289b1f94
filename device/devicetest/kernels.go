package devicetest

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// families holds the checks of each package under internal/kernel, which its own file here adds.
// They compare kernels with plain loops, mostly on small integers, whose sums are exact in any order.
var families = map[string][]func(rig){}

// simulated is a device that knows only the kernels with which queues and products are tested.
type simulated interface{ SimulatesKernels() }

func runKernels(t *testing.T, open func() device.Device) {
	for _, name := range slices.Sorted(maps.Keys(families)) {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, open())
			if _, ok := r.dev.(simulated); ok {
				t.Skip("the device only simulates a few kernels")
			}
			for _, check := range families[name] {
				check(r)
			}
		})
	}
}

func (r rig) hasMatrixUnits() bool {
	_, fake := r.dev.(simulated)
	return !fake && r.dev.Info().Features.MatrixUnits&device.MatrixFloat64 != 0
}

// word is a type that buffers hold.
type word interface {
	~float64 | ~float32 | ~int64 | ~int32 | ~uint64 | ~uint8
}

// put returns a new buffer that holds values.
func put[T word](r rig, values []T) device.Buffer {
	bytes := memory.Bytes(values)
	cells := make([]float64, kernel.CeilDiv(int64(len(bytes)), kernel.CellSize))
	copy(memory.Bytes(cells), bytes)
	return r.store(cells).Slice(0, int64(len(bytes)))
}

// get returns what b holds once all queued work is done.
func get[T word](r rig, b device.Buffer) []T {
	r.settle()
	values := make([]T, b.Size/int64(unsafe.Sizeof(T(0))))
	ticket, err := r.dev.Download(memory.Bytes(values), b, nil)
	r.NoError(err)
	r.wait(device.Download, ticket)
	return values
}

// junk returns n cells of NaN, for a kernel to overwrite.
func (r rig) junk(n int64) device.Buffer {
	return r.store(slices.Repeat([]float64{math.NaN()}, int(n)))
}

// scratch returns a workspace of so many bytes, or the zero Buffer for none.
func (r rig) scratch(bytes int64) device.Buffer {
	if bytes == 0 {
		return device.Buffer{}
	}
	return r.junk(kernel.CeilDiv(bytes, kernel.CellSize))
}

// holds checks the cells of a buffer. NaN equals NaN.
func (r rig) holds(want []float64, b device.Buffer, what string) {
	r.t.Helper()
	got := r.load(b)
	r.Len(got, len(want), what)
	r.sameCells(want, got, what)
}

// integers returns n whole numbers from low to high, which depend only on the arguments.
func integers(n, low, high int64) []float64 {
	random := rand.New(rand.NewPCG(uint64(n), uint64(high-low)))
	return tabulate(1, n, func(_, _ int64) float64 { return float64(low + random.Int64N(high-low+1)) })
}

// tabulate returns a row-major matrix.
func tabulate(rows, cols int64, cell func(row, col int64) float64) []float64 {
	cells := make([]float64, rows*cols)
	for i := range rows * cols {
		cells[i] = cell(i/cols, i%cols)
	}
	return cells
}

// sumOf adds n terms.
func sumOf(n int64, term func(i int64) float64) (sum float64) {
	for i := range n {
		sum += term(i)
	}
	return sum
}
