package cuda

import (
	"errors"
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	goblas "gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/hostmem"
)

const (
	fakeMemory  = 1 << 30
	fakeContext = 0xc0
	fakeCard    = 5

	errorInvalidContext status = 201
	errorInvalidHandle  status = 400
)

// Fake is a driver and a cuBLAS written in Go. Its streams really run beside each other and the host.
type Fake struct {
	// OldBLAS cannot emulate float64. Modes is what cuBLAS's math mode has been set to.
	OldBLAS bool
	Modes   []uintptr
	// Set these before Open.
	Cards, Version  int
	NoBLAS, NoPeers bool
	BrokenBLAS      bool // one that does not start is found first
	Integrated      int32
	Compile         func(source string) ([]byte, error)
	// Kernels are found by their entry's name, and get their parameters.
	Kernels map[string]func(words []uint64)

	mu      sync.Mutex
	calls   map[string]int
	failing map[string]status
	retains int
	used    int64
	last    uintptr

	streams   map[uintptr]*fakeStream
	events    map[uintptr]*fakeEvent
	memory    map[uintptr][]byte
	handles   map[uintptr]bool // modules, pinned ranges, cuBLAS
	functions map[uintptr]func([]uint64)
	graphs    map[uintptr]*fakeGraph
	blas      struct{ stream, workspace uintptr }
}

// fakeStream holds a channel that is closed when the stream's last operation has ended.
type fakeStream struct{ tail chan struct{} }

type fakeEvent struct {
	timed bool
	done  chan struct{}
	at    *time.Time
}

// NewFake returns a machine with one card. When the test ends, nothing may be left on it.
func NewFake(t testing.TB) *Fake {
	f := &Fake{
		Cards: 1, Version: 13000, Kernels: fakeKernels(),
		Compile: func(string) ([]byte, error) { return []byte{1}, nil },
		calls:   map[string]int{}, failing: map[string]status{},
		streams: map[uintptr]*fakeStream{}, events: map[uintptr]*fakeEvent{}, memory: map[uintptr][]byte{},
		handles: map[uintptr]bool{}, functions: map[uintptr]func([]uint64){}, graphs: map[uintptr]*fakeGraph{},
	}
	t.Cleanup(func() {
		if f.retains+len(f.streams)+len(f.events)+len(f.memory)+len(f.handles)+len(f.graphs) != 0 {
			t.Errorf("left behind: %d contexts, %d streams, %d events, %d slabs and %d other handles",
				f.retains, len(f.streams), len(f.events), len(f.memory), len(f.handles)+len(f.graphs))
		}
	})
	return f
}

func (f *Fake) system() *system {
	return &system{
		driver: f,
		compiler: func(card) (compiler, string, error) {
			if f.Compile == nil {
				return compiler{}, "", errors.New("install NVRTC")
			}
			return compiler{compile: f.Compile}, "NVRTC 13.0", nil
		},
		blas: func(int) iter.Seq2[library, error] {
			return func(yield func(library, error) bool) {
				switch {
				case f.BrokenBLAS && !yield(brokenBLAS{}, nil):
				case f.NoBLAS:
					yield(nil, errors.ErrUnsupported)
				default:
					yield(f, nil)
				}
			}
		},
	}
}

// brokenBLAS is a cuBLAS that loads, but is not for this card or driver.
type brokenBLAS struct{}

func (brokenBLAS) call(function, []uintptr) status { return 1 }

func (brokenBLAS) has(function) bool { return true }

func (f *Fake) has(fn function) bool { return fn != cublasSetMantissaControl || !f.OldBLAS }

func (f *Fake) Open(ordinal int) (device.Device, error) { return f.system().open(ordinal) }

func (f *Fake) Describe(ordinal int) (Description, error) { return f.system().describe(ordinal) }

// Calls returns how often a symbol was called, or for "" how often any was.
func (f *Fake) Calls(symbol string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[symbol]
}

// Fail makes the next call of a symbol return code.
func (f *Fake) Fail(symbol string, code uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failing[symbol] = status(code)
}

// current holds, for each thread, the Fake whose context is current there.
var current sync.Map

func (f *Fake) isCurrent() bool {
	owner, _ := current.Load(unix.Gettid())
	return owner == f
}

func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

func bytesAt(address, n uintptr) []byte { return unsafe.Slice(at[byte](address), n) }

var fakeErrorNames = map[uintptr][]byte{
	2: []byte("CUDA_ERROR_OUT_OF_MEMORY\x00"), 700: []byte("CUDA_ERROR_ILLEGAL_ADDRESS\x00"),
}

func (f *Fake) call(fn function, a []uintptr) status {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[""]++
	f.calls[symbols[fn]]++
	if code, ok := f.failing[symbols[fn]]; ok {
		delete(f.failing, symbols[fn])
		return code
	}
	switch {
	case fn <= cuCtxSetCurrent:
		return f.withoutContext(fn, a)
	case !f.isCurrent():
		return errorInvalidContext
	case fn <= cuMemsetD8Async:
		return f.onMemory(fn, a)
	case fn <= cuEventElapsedTime:
		return f.onStreams(fn, a)
	}
	if fn >= cuGraphCreate && fn <= cuGraphLaunch {
		return f.onGraphs(fn, a)
	}
	return f.onCode(fn, a)
}

func (f *Fake) withoutContext(fn function, a []uintptr) status {
	switch fn {
	case cuInit:
		if f.Cards == 0 {
			return errorNoDevice
		}
	case cuDriverGetVersion:
		*at[int32](a[0]) = int32(f.Version)
	case cuGetErrorName:
		name, ok := fakeErrorNames[a[0]]
		if !ok {
			return errorInvalidValue
		}
		*at[uintptr](a[1]) = dynlib.Address(&name[0])
	case cuDeviceGetCount:
		*at[int32](a[0]) = int32(f.Cards)
	case cuDeviceGet:
		*at[int32](a[0]) = fakeCard + int32(a[1])
	case cuDeviceCanAccessPeer:
		if !f.NoPeers && a[1] != a[2] {
			*at[int32](a[0]) = 1
		}
	case cuDeviceGetName:
		copy(bytesAt(a[0], a[1]), "Fake card\x00junk")
	case cuDeviceGetAttribute:
		*at[int32](a[0]) = map[uintptr]int32{10: 32, 13: 1_500_000, 16: 84, 18: f.Integrated, 75: 8, 76: 6, 87: 32, 97: 101376}[a[1]]
	case cuDeviceTotalMem:
		*at[uint64](a[0]) = fakeMemory
	case cuDevicePrimaryCtxRetain:
		f.retains++
		*at[uintptr](a[0]) = fakeContext
	case cuDevicePrimaryCtxRelease:
		f.retains--
	default:
		if a[0] != fakeContext {
			return errorInvalidContext
		}
		current.Store(unix.Gettid(), f)
	}
	return success
}

func (f *Fake) onMemory(fn function, a []uintptr) status {
	switch fn {
	case cuCtxEnablePeerAccess:
	case cuMemcpyPeerAsync:
		if a[1] != fakeContext || a[3] != fakeContext {
			return errorInvalidContext
		}
		return f.onMemory(cuMemcpyDtoHAsync, []uintptr{a[0], a[2], a[4], a[5]})
	case cuMemGetInfo:
		*at[int64](a[0]), *at[int64](a[1]) = fakeMemory-f.used, fakeMemory
	case cuMemAlloc:
		if f.used+int64(a[1]) > fakeMemory {
			return errorOutOfMemory
		}
		mem, err := hostmem.Alloc(int64(a[1]))
		if err != nil || mem == nil {
			return errorInvalidValue
		}
		f.used += int64(len(mem))
		f.memory[dynlib.Address(&mem[0])], *at[uintptr](a[0]) = mem, dynlib.Address(&mem[0])
	case cuMemFree:
		if f.memory[a[0]] == nil || hostmem.Free(f.memory[a[0]]) != nil {
			return errorInvalidValue
		}
		f.used -= int64(len(f.memory[a[0]]))
		return remove(f.memory, a[0])
	case cuMemHostRegister:
		f.handles[a[0]] = true
	case cuMemHostGetDevicePointer:
		*at[uintptr](a[0]) = a[1]
	case cuMemHostUnregister:
		return remove(f.handles, a[0])
	case cuMemsetD8Async:
		dst := bytesAt(a[0], a[2])
		return f.enqueue(a[3], func() { clear(dst) })
	default:
		dst, src := bytesAt(a[0], a[2]), bytesAt(a[1], a[2])
		return f.enqueue(a[3], func() {
			time.Sleep(time.Duration(len(src)>>20) * 100 * time.Microsecond) // the link, which takes no core from the host
			copy(dst, src)
		})
	}
	return success
}

func (f *Fake) onStreams(fn function, a []uintptr) status {
	switch fn {
	case cuStreamCreate:
		s := &fakeStream{tail: make(chan struct{})}
		close(s.tail)
		create(f, f.streams, a[0], s)
	case cuStreamDestroy:
		return remove(f.streams, a[0])
	case cuStreamSynchronize:
		tail := f.streams[a[0]].tail
		f.mu.Unlock()
		<-tail
		f.mu.Lock()
	case cuStreamWaitEvent:
		done := f.events[a[1]].done
		return f.enqueue(a[0], func() { <-done })
	case cuEventCreate:
		create(f, f.events, a[0], &fakeEvent{timed: a[1]&2 == 0})
	case cuEventDestroy:
		return remove(f.events, a[0])
	case cuEventRecord:
		e, when := f.events[a[0]], new(time.Time)
		result := f.enqueue(a[1], func() { *when = time.Now() })
		e.at, e.done = when, f.streams[a[1]].tail
		return result
	case cuEventQuery:
		return f.events[a[0]].query()
	default:
		from, to := f.events[a[1]], f.events[a[2]]
		if !from.timed || !to.timed || from.query() != success || to.query() != success {
			return errorInvalidHandle
		}
		*at[float32](a[0]) = float32(to.at.Sub(*from.at).Seconds() * 1000)
	}
	return success
}

func (e *fakeEvent) query() status {
	select {
	case <-e.done:
		return success
	default:
		return errorNotReady
	}
}

func (f *Fake) onCode(fn function, a []uintptr) status {
	switch fn {
	case cuModuleLoadData, cublasCreate:
		create(f, f.handles, a[0], true)
	case cuModuleUnload, cublasDestroy:
		return remove(f.handles, a[0])
	case cuModuleGetFunction:
		run, ok := f.Kernels[dynlib.String(a[2])]
		if !ok || !f.handles[a[1]] {
			return 500
		}
		create(f, f.functions, a[0], run)
	case cuLaunchKernel:
		words, ok := unpack(a[9], a[10])
		if !ok {
			return errorInvalidValue
		}
		run := f.functions[a[0]]
		return f.enqueue(a[8], func() { run(words) })
	case cublasSetMathMode:
		f.Modes = append(f.Modes, a[1])
	case cublasSetStream:
		f.blas.stream, f.blas.workspace = a[1], 0
	case cublasSetWorkspace:
		if a[1]%256 != 0 || a[2] < 16<<10 {
			return 7
		}
		f.blas.workspace = a[1]
	case cublasDtrsm:
		return f.dtrsm([12]uintptr(a))
	default:
		return f.dgemm([14]uintptr(a))
	}
	return success
}

// Function returns a handle to one of the Kernels, as a user would have it.
func (f *Fake) Function(name string) uintptr {
	const handle = 1 << 40
	f.functions[handle] = f.Kernels[name]
	return handle
}

// unpack returns a copy of a launch's parameters. Those that come one by one are taken to have 16 bytes.
func unpack(params, address uintptr) (words []uint64, ok bool) {
	if address == 0 {
		for ; params != 0 && *at[uintptr](params) != 0; params += 8 {
			words = append(words, at[[2]uint64](*at[uintptr](params))[:]...)
		}
		return words, true
	}
	extra := at[[5]uintptr](address)
	return append(words, unsafe.Slice(at[uint64](extra[1]), *at[uintptr](extra[3])/8)...), params == 0 && extra[0] == 1 && extra[2] == 2 && extra[4] == 0
}

// dgemm is cublasDgemm, whose matrices are column-major.
func (f *Fake) dgemm(a [14]uintptr) status {
	m, n, k, alpha, beta := a[3], a[4], a[5], *at[float64](a[6]), *at[float64](a[11])
	left, right := fakeMatrix{a[7], 1, a[8]}, fakeMatrix{a[9], 1, a[10]}
	leftRows, rightRows := m, k
	if a[1] == 1 {
		left, leftRows = fakeMatrix{a[7], a[8], 1}, k
	}
	if a[2] == 1 {
		right, rightRows = fakeMatrix{a[9], a[10], 1}, n
	}
	if f.blas.workspace == 0 || alpha != 1 || a[8] < leftRows || a[10] < rightRows || a[13] < m {
		return 7
	}
	return f.enqueue(f.blas.stream, func() { multiply(m, n, k, left, right, fakeMatrix{a[12], 1, a[13]}, beta == 1) })
}

// dtrsm is cublasDtrsm. gonum's is row-major, so it takes the other side and the other triangle.
func (f *Fake) dtrsm(a [12]uintptr) status {
	m, n, alpha, lda, ldb := int(a[5]), int(a[6]), *at[float64](a[7]), int(a[9]), int(a[11])
	side := [...]int{m, n}[a[1]]
	if f.blas.workspace == 0 || lda < side || ldb < m {
		return 7
	}
	return f.enqueue(f.blas.stream, func() {
		gonum.Implementation{}.Dtrsm([...]goblas.Side{goblas.Right, goblas.Left}[a[1]], [...]goblas.Uplo{goblas.Upper, goblas.Lower}[a[2]],
			[...]goblas.Transpose{goblas.NoTrans, goblas.Trans}[a[3]], [...]goblas.Diag{goblas.NonUnit, goblas.Unit}[a[4]],
			n, m, alpha, unsafe.Slice(at[float64](a[8]), (side-1)*lda+side), lda, unsafe.Slice(at[float64](a[10]), (n-1)*ldb+m), ldb)
	})
}

func (f *Fake) enqueue(stream uintptr, work func()) status {
	s, ok := f.streams[stream]
	if !ok {
		return errorInvalidHandle
	}
	before, done := s.tail, make(chan struct{})
	s.tail = done
	go func() {
		<-before
		work()
		close(done)
	}()
	return success
}

func create[T any](f *Fake, in map[uintptr]T, out uintptr, value T) {
	f.last++
	in[f.last], *at[uintptr](out) = value, f.last
}

func remove[T any](from map[uintptr]T, handle uintptr) status {
	if _, ok := from[handle]; !ok {
		return errorInvalidHandle
	}
	delete(from, handle)
	return success
}

type fakeMatrix struct{ address, down, across uintptr }

func (m fakeMatrix) at(row, col uintptr) *float64 {
	return at[float64](m.address + 8*(row*m.down+col*m.across))
}

func multiply(m, n, k uintptr, a, b, c fakeMatrix, accumulate bool) {
	for cell := range m * n {
		i, j, sum := cell/n, cell%n, 0.0
		if accumulate {
			sum = *c.at(i, j)
		}
		for inner := range k {
			sum += *a.at(i, inner) * *b.at(inner, j)
		}
		*c.at(i, j) = sum
	}
}

func fakeKernels() map[string]func([]uint64) {
	return map[string]func([]uint64){
		"stall": func(w []uint64) { time.Sleep(time.Duration(w[0])) },
		"post": func(w []uint64) {
			for i := range uintptr(w[2]) {
				atomic.StoreUint64(at[uint64](uintptr(w[0])+8*i), 1<<32|uint64(*at[uint32](uintptr(w[1]) + 4*i)))
			}
		},
		"fill": func(w []uint64) {
			for i := range w[1] {
				*at[float64](uintptr(w[0] + 8*i)) = math.Float64frombits(w[2])
			}
		},
		"gemm": func(w []uint64) {
			p := func(i int) uintptr { return uintptr(w[i]) }
			multiply(p(0), p(1), p(2), fakeMatrix{p(3), p(4), p(5)}, fakeMatrix{p(6), p(7), p(8)}, fakeMatrix{p(9), p(10), 1}, w[11] != 0)
		},
	}
}
