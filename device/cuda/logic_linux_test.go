package cuda_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/cuda"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
)

// bench is a device on a fake driver. Its kernel "gate" runs until the test lets it end.
type bench struct {
	asserts
	device.Device
	fake *cuda.Fake
	gate chan struct{}
}

// asserts keeps its Zero one level below that of the device.
type asserts struct{ *require.Assertions }

func newBench(t *testing.T, adjust ...func(*cuda.Fake)) bench {
	b := bench{asserts: asserts{require.New(t)}, fake: cuda.NewFake(t), gate: make(chan struct{})}
	b.fake.Kernels["gate"] = func([]uint64) { <-b.gate }
	for _, change := range adjust {
		change(b.fake)
	}
	var err error
	b.Device, err = b.fake.Open(0)
	b.NoError(err)
	t.Cleanup(func() {
		close(b.gate)
		assert.NoError(t, b.Close())
	})
	return b
}

func entry(name, source string) onGPU {
	return func(g kernel.GPU) error { return g.Launch(&kernel.Code{Entry: name, Source: source}, oneThread) }
}

func (b bench) launch(k device.Kernel) device.Ticket {
	b.NoError(b.Launch(k, nil))
	return b.Queued(device.Compute)
}

func (b bench) upload(dst device.Buffer) device.Ticket {
	ticket, err := b.Upload(dst, make([]byte, dst.Size), nil)
	b.NoError(err)
	return ticket
}

// calls returns how often work calls a symbol.
func (b bench) calls(symbol string, work func()) int {
	before := b.fake.Calls(symbol)
	work()
	return b.fake.Calls(symbol) - before
}

type simulated struct{ device.Device }

func (simulated) SimulatesKernels() {}

func TestFakePassesTheSuite(t *testing.T) {
	devicetest.Run(t, func() device.Device { return simulated{newBench(t).Device} })
}

func TestKernelsGetEventsOnlyOnDemand(t *testing.T) {
	b := newBench(t)
	b.upload(alloc(t, b, 1024))
	b.Equal(0, b.calls("cuEventRecord", func() {
		for range 100 {
			b.launch(kernel.Stall(0))
		}
	}))
	b.Equal(1, b.calls("cuEventRecord", func() {
		b.NoError(b.Order(device.Upload, device.Compute, 50))
		b.NoError(b.Order(device.Download, device.Compute, 100))
		b.NoError(b.Wait(t.Context(), device.Compute, 70))
	}))
}

func TestNeedlessOrdersCallNothing(t *testing.T) {
	b := newBench(t)
	reached := b.upload(alloc(t, b, 8))
	b.NoError(b.Wait(t.Context(), device.Upload, reached))
	b.launch(entry("gate", ""))
	pending := b.launch(kernel.Stall(0))
	b.NoError(b.Order(device.Download, device.Compute, pending-1))
	b.Equal(0, b.calls("", func() {
		b.NoError(b.Order(device.Compute, device.Download, 0))
		b.NoError(b.Order(device.Compute, device.Upload, reached))
		b.NoError(b.Order(device.Compute, device.Compute, pending))
		b.NoError(b.Order(device.Download, device.Compute, pending))
		b.NoError(b.Wait(t.Context(), device.Upload, reached))
	}))
	b.Equal(1, b.calls("cuStreamWaitEvent", func() { b.NoError(b.Order(device.Upload, device.Compute, pending)) }))
}

// The gate stays shut, so a wait for too late an event would never end.
func TestCopiesWaitForNoLaterKernelWhileTilesStream(t *testing.T) {
	b := newBench(t)
	tile := alloc(t, b, 256<<10)
	b.upload(tile)
	early := b.launch(kernel.Stall(time.Millisecond))
	b.launch(entry("gate", ""))
	b.NoError(b.Order(device.Upload, device.Compute, early))
	b.NoError(b.Wait(t.Context(), device.Upload, b.upload(tile)))
	b.NoError(b.Wait(t.Context(), device.Compute, early))

	b.Equal(256, b.calls("cuEventRecord", func() {
		for range 1000 {
			b.launch(kernel.Stall(0))
		}
	}), "without more large copies, kernels soon go without events again")
}

func TestMarkShieldsFromLaterWork(t *testing.T) {
	b := newBench(t)
	b.launch(kernel.Stall(time.Millisecond))
	marked, err := b.Mark(device.Compute)
	b.NoError(err)
	last := b.launch(entry("gate", ""))
	b.NoError(b.Wait(t.Context(), device.Compute, marked))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	b.ErrorIs(b.Wait(ctx, device.Compute, last), context.DeadlineExceeded)
}

func TestEventsAreBoundedThoughNobodyWaits(t *testing.T) {
	b := newBench(t)
	cell := alloc(t, b, 8)
	b.NoError(b.Order(device.Upload, device.Compute, b.launch(kernel.Stall(100*time.Millisecond))))
	b.LessOrEqual(b.calls("cuEventCreate", func() {
		for range 6000 {
			b.upload(cell)
		}
	}), 2048)
}

func TestCompilingHoldsUpNobodyAndHappensOnce(t *testing.T) {
	var compiled atomic.Int32
	started, finish := make(chan struct{}), make(chan struct{})
	b := newBench(t, func(f *cuda.Fake) {
		f.Kernels["one"], f.Kernels["two"] = func([]uint64) {}, func([]uint64) {}
		f.Compile = func(source string) ([]byte, error) {
			if source == "slow" && compiled.Add(1) == 1 {
				close(started)
				<-finish
			}
			return []byte{1}, nil
		}
	})
	var wg sync.WaitGroup
	for _, name := range []string{"one", "two", "one"} {
		wg.Go(func() { assert.NoError(t, b.Launch(entry(name, "slow"), nil)) })
	}
	<-started
	b.NoError(b.Wait(t.Context(), device.Upload, b.upload(alloc(t, b, 8))))
	b.NoError(b.Wait(t.Context(), device.Compute, b.launch(kernel.Stall(0))))
	b.EqualValues(1, b.Queued(device.Compute))
	close(finish)
	wg.Wait()
	b.EqualValues(1, compiled.Load())
	b.Equal(2, b.fake.Calls("cuModuleLoadData"))
}

func TestAKernelIsOneTicketOrNone(t *testing.T) {
	b := newBench(t)
	then := func(second onGPU) onGPU {
		return func(g kernel.GPU) error { return errors.Join(kernel.Stall(0).OnGPU(g), second(g)) }
	}
	b.EqualValues(1, b.launch(then(kernel.Stall(0).OnGPU)))
	code := &kernel.Code{Entry: "gate"}
	for want, bad := range map[string]onGPU{
		"load the kernel absent": entry("absent", ""),
		"513 parameters":         func(g kernel.GPU) error { return g.Launch(code, oneThread, make([]kernel.Arg, 513)...) },
		"no card runs":           func(g kernel.GPU) error { return g.Launch(code, kernel.Shape{GridX: 1, GridY: 1 << 16, Block: 1}) },
		"panic: broken":          func(kernel.GPU) error { panic("broken") },
	} {
		b.ErrorContains(b.Launch(then(bad), nil), want)
	}
	b.EqualValues(1, b.Queued(device.Compute))
	b.Equal(2, b.fake.Calls("cuLaunchKernel"))
}

func TestAUsersKernelGetsBothHalvesOfANumber(t *testing.T) {
	var got []uint64
	b := newBench(t, func(f *cuda.Fake) { f.Kernels["own"] = func(words []uint64) { got = words } })
	ticket := b.launch(onGPU(func(g kernel.GPU) error {
		f := &kernel.Function{Handle: b.fake.Function("own"), Params: []int{8, 16, 4}}
		return g.(kernel.Loader).LaunchForeign(f, kernel.Geometry{}, []kernel.Arg{{Word: 1}, {Word: 2, High: 3}, {Word: 4}})
	}))
	b.NoError(b.Wait(t.Context(), device.Compute, ticket))
	b.Equal([]uint64{1, 0, 2, 3, 4, 0}, got)
}

func square(t *testing.T, dev device.Device, workspace device.Buffer) *kernel.Gemm {
	a, c := kernel.View{Buffer: alloc(t, dev, 32), Stride: 2}, kernel.View{Buffer: alloc(t, dev, 32), Stride: 2}
	return &kernel.Gemm{M: 2, N: 2, K: 2, A: a, B: a, C: c, Workspace: workspace}
}

func TestWorkspaceIsSetWhenItChanges(t *testing.T) {
	b := newBench(t)
	b.Equal(0, b.fake.Calls("cublasCreate_v2"))
	space := alloc(t, b, 64<<10)
	for _, workspace := range []device.Buffer{space, space, space.From(32 << 10), space.Slice(0, 32<<10), space} {
		b.launch(square(t, b, workspace))
	}
	b.Equal(1, b.fake.Calls("cublasCreate_v2"))
	b.Equal(4, b.fake.Calls("cublasSetWorkspace_v2"))
	b.Equal(5, b.fake.Calls("cublasDgemm_v2"))
	b.fake.Fail("cublasDgemm_v2", 13)
	b.ErrorContains(b.Launch(square(t, b, space), nil), "cublasDgemm_v2: CUBLAS_STATUS_EXECUTION_FAILED")
}

func TestCuBLASSubstitutesInEveryLayout(t *testing.T) {
	const n, cols = 65, 3
	b := newBench(t)
	for bits := range 16 {
		s := &linalg.Substitute{Triangle: linalg.Triangle{Upper: bits&1 != 0, Unit: bits&2 != 0}, Workspace: alloc(t, b, 64<<10)}
		laidOut := func(width int64, flipped bool, cell func(i, j int64) float64) (cells []float64, stride int64) {
			for place := range n * width {
				if flipped {
					cells, stride = append(cells, cell(place%n, place/n)), n
				} else {
					cells, stride = append(cells, cell(place/width, place%width)), width
				}
			}
			return cells, stride
		}
		onCard := func(width int64, flipped bool, cell func(i, j int64) float64) linalg.Matrix {
			cells, stride := laidOut(width, flipped, cell)
			return linalg.Matrix{View: kernel.View{Buffer: cellsOnCard(t, b, cells...), Stride: stride}, Rows: n, Cols: width, Flipped: flipped}
		}
		cell, x := func(i, j int64) float64 { return 2 / float64(1+9*max(i-j, 2*(j-i))) }, func(i, j int64) float64 { return float64(i%5 - j) }
		s.T, s.B = onCard(n, bits&4 != 0, cell), onCard(cols, bits&8 != 0, func(i, j int64) (sum float64) {
			for k := range int64(n) {
				if k == i && s.Unit {
					sum -= x(k, j)
				} else if k == i || k > i == s.Upper {
					sum -= cell(i, k) * x(k, j)
				}
			}
			return sum
		})
		b.launch(s)
		want, _ := laidOut(cols, s.B.Flipped, x)
		b.InDeltaSlice(want, cellsFromCard(t, b, s.B.View.Buffer), 1e-12, "case %04b", bits)
	}
	b.Equal(16, b.fake.Calls("cublasDtrsm_v2"))
}

func TestProductsWorkWithoutCuBLAS(t *testing.T) {
	b := newBench(t, func(f *cuda.Fake) { f.NoBLAS = true })
	b.launch(square(t, b, alloc(t, b, 64<<10)))
	b.Equal(1, b.fake.Calls("cuLaunchKernel"))
}

func TestACuBLASThatDoesNotStartIsPassedOver(t *testing.T) {
	b := newBench(t, func(f *cuda.Fake) { f.BrokenBLAS = true })
	b.launch(square(t, b, alloc(t, b, 64<<10)))
	b.Equal(1, b.fake.Calls("cublasDgemm_v2"), "the next one serves")

	b = newBench(t, func(f *cuda.Fake) { f.BrokenBLAS, f.NoBLAS = true, true })
	b.launch(square(t, b, alloc(t, b, 64<<10)))
	b.Equal(1, b.fake.Calls("cuLaunchKernel"), "our own kernel serves")
	d, err := b.fake.Describe(0)
	b.NoError(err)
	b.Contains(d.Libraries, "no cuBLAS that starts (cublasCreate_v2: CUBLAS_STATUS_NOT_INITIALIZED)")
}

func TestCuBLASIsTriedAgainAfterALackOfMemory(t *testing.T) {
	b := newBench(t)
	p := square(t, b, alloc(t, b, 64<<10))
	b.fake.Fail("cublasCreate_v2", 3)
	b.ErrorIs(b.Launch(p, nil), device.ErrOutOfMemory)
	b.launch(p)
	b.Equal(1, b.fake.Calls("cublasDgemm_v2"))
}

func TestOutOfMemoryIsTypedAndPasses(t *testing.T) {
	b := newBench(t)
	first := alloc(t, b, 600<<20)
	_, err := b.Alloc(600 << 20)
	b.ErrorIs(err, device.ErrOutOfMemory)
	b.ErrorContains(err, "cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY")
	b.NoError(b.Free(first.Slab))
	alloc(t, b, 600<<20)

	b.fake.Fail("cuModuleLoadData", 2)
	b.ErrorIs(b.Launch(kernel.Stall(0), nil), device.ErrOutOfMemory)
	b.launch(kernel.Stall(0))
}

func TestALostContextIsReportedFromThenOn(t *testing.T) {
	fake := cuda.NewFake(t)
	dev, err := fake.Open(0)
	require.NoError(t, err)
	require.NoError(t, dev.Launch(kernel.Stall(0), nil))
	fake.Fail("cuEventQuery", 700)
	for _, err := range []error{
		dev.Wait(t.Context(), device.Compute, 1), dev.Wait(t.Context(), device.Upload, 0), dev.Launch(kernel.Stall(0), nil), dev.Close(),
	} {
		require.ErrorContains(t, err, "cuda:0 failed while running queued work")
		require.ErrorContains(t, err, "cuEventQuery: CUDA_ERROR_ILLEGAL_ADDRESS")
	}
}

func TestOpenSaysWhatIsMissingAndLeavesNothing(t *testing.T) {
	for want, breakIt := range map[string]func(*cuda.Fake){
		"finds no card":            func(f *cuda.Fake) { f.Cards = 0 },
		"the last is cuda:0":       func(f *cuda.Fake) { f.Cards = 1 },
		"driver is for CUDA 11":    func(f *cuda.Fake) { f.Version = 11080 },
		"install NVRTC":            func(f *cuda.Fake) { f.Compile = nil },
		"cuInit: error 999":        func(f *cuda.Fake) { f.Fail("cuInit", 999) },
		"cuDevicePrimaryCtxRetain": func(f *cuda.Fake) { f.Fail("cuDevicePrimaryCtxRetain", 2) },
		"cuStreamCreate":           func(f *cuda.Fake) { f.Fail("cuStreamCreate", 2) },
		"cuEventRecord":            func(f *cuda.Fake) { f.Fail("cuEventRecord", 2) },
	} {
		fake := cuda.NewFake(t)
		fake.Cards = 2
		breakIt(fake)
		_, err := fake.Open(1)
		require.ErrorIs(t, err, device.ErrUnavailable)
		require.ErrorContains(t, err, want)
	}
}

func TestDescribe(t *testing.T) {
	fake := cuda.NewFake(t)
	fake.Version = 12090
	d, err := fake.Describe(0)
	require.NoError(t, err)
	require.True(t, d.Features.Has(device.BLAS))
	d.Features.Libraries = nil
	require.Equal(t, cuda.Description{
		Info: device.Info{ID: "cuda:0", Name: "Fake card", Units: 84, Capability: "8.6", WarpSize: 32, ClockHz: 1.5e9, Features: device.Features{
			API: device.CUDA, SharedBytes: 99 << 10, Float64Ratio: 32, Graphs: true, PeerCopy: true,
			MatrixUnits: device.MatrixFloat64 | device.MatrixTensorFloat32 | device.MatrixFloat16 | device.MatrixBFloat16,
		}},
		Free: 1 << 30, Total: 1 << 30, Libraries: []string{"CUDA driver 12.9", "NVRTC 13.0", "cuBLAS"},
	}, d)

	fake.Compile, fake.NoBLAS = nil, true
	d, err = fake.Describe(0)
	require.NoError(t, err)
	require.ErrorContains(t, d.Problem, "install NVRTC")
	require.Equal(t, []string{"CUDA driver 12.9"}, d.Libraries)
}

func TestACardSaysThatItHasTheHostsMemory(t *testing.T) {
	b := newBench(t, func(f *cuda.Fake) { f.Integrated = 1 })
	b.True(b.Info().Features.HostMemory)
	b.False(b.Info().Host)
}

func TestCloseAgainstBusyGoroutines(t *testing.T) {
	for range 20 {
		b := newBench(t)
		cell := alloc(t, b, 8)
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				var err error
				for err == nil {
					if err = b.Launch(kernel.Stall(0), nil); err == nil {
						err = fetch(t, b, make([]byte, 8), cell)
					}
				}
				assert.ErrorIs(t, err, device.ErrClosed)
			})
		}
		time.Sleep(time.Millisecond)
		b.NoError(b.Close())
		wg.Wait()
	}
}

// The kernel sleeps in the middle of Launch, where an unlocked goroutine would change threads.
func TestTwoCardsDoNotMixTheirContexts(t *testing.T) {
	sleepy := onGPU(func(g kernel.GPU) error {
		time.Sleep(100 * time.Microsecond)
		return kernel.Stall(0).OnGPU(g)
	})
	var wg sync.WaitGroup
	for _, b := range []bench{newBench(t), newBench(t)} {
		for range 4 {
			wg.Go(func() {
				for range 20 {
					assert.NoError(t, b.Launch(sleepy, nil))
				}
			})
		}
	}
	wg.Wait()
}
