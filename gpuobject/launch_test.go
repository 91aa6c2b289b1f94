package gpuobject_test

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/nvrtc"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// inGo holds the kernels of testdata/kernels.cu, for the CPU device.
var inGo = map[string]any{
	"axpy": func(z, x, y []float64, a float32, n int32) {
		for i := range n {
			z[i] = float64(a)*x[i] + y[i]
		}
	},
	"scalars": func(out []float64, a int8, b float64, c bool, d float32, e int16, f int64, g uint32) {
		copy(out, []float64{float64(a), b, map[bool]float64{true: 1}[c], float64(d), float64(e), float64(f), float64(g)})
	},
	"total": func(x []int32, n int32, sum []int64) {
		for _, v := range x[:n] {
			sum[0] += int64(v)
		}
	},
	"row_sums": func(sums, values []float64, _, pointers []int32, rows int32) {
		for row := range rows {
			for _, v := range values[pointers[row]:pointers[row+1]] {
				sums[row] += v
			}
		}
	},
	"turn": func(out []complex128, x []complex64, a complex64, n int32, b complex128) {
		for i := range n {
			out[i] = complex128(a*x[i]) + b
		}
	},
	"complex_total": func(x []complex128, n int32, sum []complex128) {
		for _, v := range x[:n] {
			sum[0] += v
		}
	},
	"add": func(cells []int32, n, amount int32) {
		for i := range n {
			cells[i] += amount
		}
	},
}

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return text
}

func (r *rig) loadSource(src gpuobject.Source) *gpuobject.Kernel {
	r.t.Helper()
	k, err := r.Load(r.t.Context(), src)
	if errors.Is(err, errors.ErrUnsupported) && !r.onCard() && (src.OpenCL == "" || !r.onOpenCL()) {
		r.t.Skip(err)
	}
	require.NoError(r.t, err)
	return k
}

func (r *rig) load(name string) *gpuobject.Kernel {
	r.t.Helper()
	return r.loadSource(gpuobject.Source{
		Name: name, CUDA: string(readFile(r.t, "testdata/kernels.cu")), OpenCL: string(readFile(r.t, "testdata/kernels.cl")), Go: inGo[name],
	})
}

func (r *rig) onCard() bool { return r.dev.Info().Features.API == device.CUDA }

func (r *rig) launch(k *gpuobject.Kernel, args ...any) {
	r.t.Helper()
	require.NoError(r.t, r.scope.Launch(r.t.Context(), k, args...))
}

func vector[T matrix.Element](r *rig, cells ...T) *gpuobject.Object {
	r.t.Helper()
	o, err := gpuobject.FromHost(r.t.Context(), r.scope, "v", matrix.Vector(cells))
	require.NoError(r.t, err)
	return o
}

func dense[T matrix.Element](r *rig, o *gpuobject.Object) *matrix.Dense[T] {
	r.t.Helper()
	d, err := gpuobject.ToHost[T](r.t.Context(), r.scope, o)
	require.NoError(r.t, err)
	return d
}

func TestLaunchMovesWhatTheKernelNeeds(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 3 * 64 * kib, HostBudget: 4 * 64 * kib})
	axpy, ones := r.load("axpy"), r.write(r.object("ones", 64*kib), 1)
	var all []*gpuobject.Object
	for i := range 12 {
		x, z := r.write(r.object("x", 64*kib), float64(i)), r.object("z", 64*kib)
		r.launch(axpy, gpuobject.Out(z), gpuobject.In(x), gpuobject.In(ones), float32(2), 8*kib)
		require.Equal(t, gpuobject.State{OnDevice: true, Dirty: true}, z.State())
		all = append(all, z)
	}
	for i, z := range all {
		require.True(t, r.holds(z, float64(2*i+1)))
	}
}

func TestAnObjectPassedTwiceIsAcquiredOnce(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 64 * kib})
	x := r.write(r.object("x", 64*kib), 3)
	r.launch(r.load("axpy"), gpuobject.Out(x), gpuobject.In(x), gpuobject.In(x), float32(2), int32(8*kib))
	require.True(t, r.holds(x, 9))
	require.EqualValues(t, 1, r.total(stats.Upload).Count)
}

func TestScalarsOfEverySizeArrive(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	out := r.object("out", 7*8)
	r.launch(r.load("scalars"), gpuobject.Out(out), int8(-3), 2.5, true, float32(0.25), int16(-300), -1<<40, uint32(4e9))
	require.Equal(t, []float64{-3, 2.5, 1, 0.25, -300, -1 << 40, 4e9}, dense[float64](r, out).Cells)
}

func TestAReductionReturnsItsScalar(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: mib})
	for _, n := range []int{1000, 0, 3} {
		x := vector(r, slices.Repeat([]int32{1 << 30}, n)...)
		sum, err := gpuobject.Reduce[int64](t.Context(), r.scope, r.load("total"), gpuobject.In(x), n)
		require.NoError(t, err)
		require.EqualValues(t, n<<30, sum)
		require.NoError(t, x.Free())
	}
	require.Zero(t, r.Usage().Used)
}

func TestACSRObjectIsThreePointers(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	sums := r.object("sums", 3*8)
	r.launch(r.load("row_sums"), gpuobject.InOut(sums), gpuobject.In(r.smallCSR()), 3)
	require.Equal(t, []float64{3, 0, 4}, dense[float64](r, sums).Cells)
}

func TestWrongArgumentsChangeNothing(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	axpy, x := r.load("axpy"), r.write(r.object("x", kib), 1)
	out, in := gpuobject.Out(x), gpuobject.In(x)
	for message, args := range map[string][]any{
		"5 parameters, and is given 4": {out, in, in, float32(1)},
		"5 parameters, and is given 6": {out, in, in, float32(1), 1, 1},
		"the float64 1":                {out, in, in, 1.0, 1},
		"the int64 1":                  {out, in, in, float32(1), int64(1)},
		"the int 4294967296":           {out, in, in, float32(1), 1 << 32},
		"an object of float64":         {out, in, in, in, 1},
		"not *gpuobject.Object":        {x, in, in, float32(1), 1},
		"not <nil>":                    {out, in, in, nil, 1},
	} {
		err := r.scope.Launch(t.Context(), axpy, args...)
		require.ErrorIs(t, err, gpuobject.ErrArguments)
		require.ErrorContains(t, err, message)
	}
	require.Error(t, r.scope.Launch(t.Context(), nil))
	require.Equal(t, gpuobject.State{OnHost: true}, x.State())
}

func TestAFailedLaunchReleasesItsObjects(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	axpy, x := r.load("axpy"), r.write(r.object("x", kib), 1)
	r.dev.Arm(devicetest.Faults{Launch: 1})
	err := r.scope.Launch(t.Context(), axpy, gpuobject.InOut(x), gpuobject.In(x), gpuobject.In(x), float32(1), 1)
	require.ErrorIs(t, err, devicetest.ErrInjected)
	require.Equal(t, gpuobject.State{OnDevice: true, Dirty: true}, x.State())
	require.True(t, r.holds(x, 1))
}

func TestAGoKernelMayFailOrPanic(t *testing.T) {
	r := newRig(t, openCPU(t), gpuobject.Config{Budget: mib})
	x := r.object("x", 8)
	failing := r.loadSource(gpuobject.Source{Name: "failing", Go: func([]float64) error { return os.ErrInvalid }})
	require.ErrorIs(t, r.scope.Launch(t.Context(), failing, gpuobject.In(x)), os.ErrInvalid)
	wild := r.loadSource(gpuobject.Source{Name: "wild", Go: func(x []float64, i int) { x[i] = 1 }})
	require.ErrorContains(t, r.scope.Launch(t.Context(), wild, gpuobject.InOut(x), 1), "out of range")
	require.ErrorIs(t, r.scope.Launch(t.Context(), wild, gpuobject.InOut(vector(r, true)), 0), gpuobject.ErrArguments)
	for _, bad := range []any{nil, 3, func() int { return 0 }, func(...int) {}, (func())(nil)} {
		_, err := r.Load(t.Context(), gpuobject.Source{Name: "bad", CUDA: "x", Go: bad})
		require.ErrorContains(t, err, "load the kernel bad on cpu")
	}
}

func TestPTXAndCubinsLoad(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	images := [][]byte{readFile(t, "testdata/add.ptx")}
	if r.onCard() {
		capability, err := strconv.Atoi(strings.ReplaceAll(r.dev.Info().Capability, ".", ""))
		require.NoError(t, err)
		cubin, err := nvrtc.Compile(string(readFile(t, "testdata/kernels.cu")), capability/10, capability%10)
		require.NoError(t, err)
		images = append(images, cubin)
	}
	for _, image := range images {
		src := gpuobject.Source{Name: "add", Image: image, Go: inGo["add"]}
		x := vector[int32](r, 1, 2, 3)
		r.launch(r.loadSource(src), gpuobject.InOut(x), 3, 10)
		require.Equal(t, []int32{11, 12, 13}, dense[int32](r, x).Cells)
		before := r.dev.Counts()
		r.loadSource(src)
		require.Equal(t, before, r.dev.Counts(), "a second Load is answered from the cache")
	}
}

func cardRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	if !r.onCard() {
		t.Skip("needs a CUDA device")
	}
	return r
}

func TestBadCodeIsReportedAtLoad(t *testing.T) {
	r := cardRig(t)
	for message, src := range map[string]gpuobject.Source{
		"nonsense":         {Name: "k", CUDA: "nonsense"},
		`extern "C"`:       {Name: "k", CUDA: "__global__ void k() {}"},
		"cuModuleLoadData": {Name: "k", Image: []byte("no PTX")},
		"cut short":        {Name: "k", Image: []byte("\x7fELF")},
		"only one":         {Name: "k", CUDA: "x", Image: []byte("x")},
		"a card needs":     {Name: "k", Go: func() {}},
	} {
		_, err := r.Load(t.Context(), src)
		require.ErrorContains(t, err, message)
	}
}

func TestGeometryHasDefaultsAndCanBeSet(t *testing.T) {
	r := cardRig(t)
	k := r.load("geometry")
	out := vector(r, make([]int32, 1000)...)
	for g, want := range map[gpuobject.Geometry][]int32{
		{}:                  {4, 1, 1, 256, 1, 1, 0},
		{Threads: 257}:      {2, 1, 1, 256, 1, 1, 0},
		{Block: [3]int{64}}: {16, 1, 1, 64, 1, 1, 0},
		{Grid: [3]int{2, 3, 4}, Block: [3]int{8, 4, 2}, Shared: 60000}: {2, 3, 4, 8, 4, 2, 60000},
	} {
		r.launch(k.With(g), gpuobject.InOut(out))
		require.Equal(t, want, dense[int32](r, out).Cells[:7])
	}
	for _, g := range []gpuobject.Geometry{{Block: [3]int{2048}}, {Grid: [3]int{1, 1 << 16}}, {Shared: -1}, {Threads: -1}} {
		require.ErrorIs(t, r.scope.Launch(t.Context(), k.With(g), gpuobject.InOut(out)), gpuobject.ErrArguments)
	}
	require.ErrorContains(t, r.scope.Launch(t.Context(), k.With(gpuobject.Geometry{Shared: 1 << 30}), gpuobject.InOut(out)), "shared memory")
}

func TestEnqueueGivesTheComputeStream(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	l := r.acquire(gpuobject.In(r.object("x", kib)))
	var stream uintptr
	err := l.Enqueue("look", func(s uintptr) error { stream = s; return os.ErrInvalid })
	if r.onCard() {
		require.ErrorIs(t, err, os.ErrInvalid)
		require.NotZero(t, stream)
	} else {
		require.ErrorIs(t, err, errors.ErrUnsupported)
	}
	require.NoError(t, l.Wait(t.Context()))
	require.Equal(t, r.onOpenCL(), l.Address(0) == 0, "only OpenCL's buffers have no address")
	require.Zero(t, l.Address(1))
	require.NoError(t, l.Release())
	require.ErrorIs(t, l.Wait(t.Context()), gpuobject.ErrNotLocked)
}

func TestMemoryCanBeHandedOver(t *testing.T) {
	for name, c := range map[string]struct {
		cells, slab int64
		inPlace     bool
	}{"in place": {64, 256, true}, "an odd size": {3, 12, false}, "too large a slab": {64, 2 * mib, false}} {
		t.Run(name, func(t *testing.T) {
			dev := devicetest.Open(t)
			m, err := gpuobject.New(dev, gpuobject.Config{Budget: mib})
			require.NoError(t, err)
			defer m.Close()
			r := &rig{Manager: m, t: t, scope: m.NewScope("test")}
			slab, err := dev.Alloc(c.slab)
			require.NoError(t, err)
			_, err = dev.Upload(deviceBuffer(slab), slices.Repeat([]byte{7, 0, 0, 0}, int(c.cells)), nil)
			require.NoError(t, err)
			_, err = r.scope.Adopt(t.Context(), gpuobject.Spec{Rows: c.slab, Cols: 1}, slab)
			require.ErrorContains(t, err, "does not hold")

			o, err := r.scope.Adopt(t.Context(), gpuobject.Spec{Rows: c.cells, Cols: 1, Type: matrix.Int32}, slab)
			require.NoError(t, err)
			require.Equal(t, gpuobject.State{OnDevice: true, Dirty: true}, o.State())
			l := r.acquire(gpuobject.In(o))
			require.Equal(t, c.inPlace, l.Buffer(0).Slab == slab)
			require.NoError(t, l.Release())
			r.touch(r.object("all", mib))
			require.Equal(t, slices.Repeat([]int32{7}, int(c.cells)), dense[int32](r, o).Cells)
			require.Error(t, dev.Free(slab), "the manager has freed it")
		})
	}
}

func TestOurTestKernelsAndExamplesCompile(t *testing.T) {
	for _, file := range []string{"testdata/kernels.cu", "../examples/ownkernel/polynomial.cu"} {
		_, err := nvrtc.Compile(string(readFile(t, file)), 9, 0)
		if errors.Is(err, errors.ErrUnsupported) && os.Getenv("SPILLWAY_REQUIRE_NVRTC") == "" {
			t.Skip(err)
		}
		require.NoError(t, err)
	}
}
