package opencl

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// keptPrograms is how many built programs a process keeps for each card, and how many [kernel.Code] values a device knows by their address.
const keptPrograms = 4096

// shared is what the open devices of one card have in common. It lasts as long as the process,
// since CLBlast holds on to every context that it has seen, and builds its kernels anew for each.
type shared struct {
	used atomic.Int64 // bytes of all slabs

	mu       sync.Mutex // held while a program is built
	context  uintptr
	programs *lru.Cache[program, uintptr]
}

type program struct{ source, options string }

func (s *shared) open(c *card) (context uintptr, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.context != 0 {
		return s.context, nil
	}
	// A kernel keeps its own program alive.
	s.programs, err = lru.NewWithEvict(keptPrograms, func(_ program, handle uintptr) { _ = clReleaseProgram.call(handle) })
	if err == nil {
		properties := [...]uintptr{contextPlatform, c.platform, 0}
		dynlib.KeepingSignals(func() {
			s.context, err = clCreateContext.create(uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&c.handle)), 0, 0)
		})
	}
	return s.context, err
}

// newKernel returns a new handle of a program's entry point. A build is noted under the given name.
func (g *gpu) newKernel(p program, entry, name string) (uintptr, error) {
	s := g.card.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	built, ok := s.programs.Get(p)
	if !ok {
		var err error
		start := time.Now()
		if built, err = g.build(p); err != nil {
			return 0, err
		}
		s.programs.Add(p, built)
		g.Compiles().Add(name, start)
	}
	return clCreateKernel.create(built, uintptr(unsafe.Pointer(cString(entry))))
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func (g *gpu) build(p program) (uintptr, error) {
	source := cString(p.source)
	handle, err := clCreateProgramWithSource.create(g.context, 1, uintptr(unsafe.Pointer(&source)), 0)
	if err != nil {
		return 0, err
	}
	dynlib.KeepingSignals(func() {
		err = clBuildProgram.call(handle, 1, uintptr(unsafe.Pointer(&g.card.handle)), uintptr(unsafe.Pointer(cString(p.options))), 0, 0)
	})
	if err != nil {
		log, errLog := queryText(clGetProgramBuildInfo, handle, g.card.handle, programLog)
		return 0, errors.Join(fmt.Errorf("%w\n%s", err, log), errLog, clReleaseProgram.call(handle))
	}
	return handle, nil
}

// kernels holds a device's handles of kernels until Close. Their arguments are guarded by the compute queue's issuing lock.
type kernels struct {
	mu      sync.Mutex
	byCode  map[variant[*kernel.Code]]*own
	byText  map[variant[kernel.Code]]*own
	foreign map[uintptr]*foreign
}

// variant is code that is built for a number of slabs.
type variant[C kernel.Code | *kernel.Code] struct {
	code  C
	slabs int
}

// own is one of our kernels.
type own struct {
	handle uintptr
	// slabsSet is the number of its parameters for slabs that may be other than null.
	slabsSet int
	// unfit wraps [errors.ErrUnsupported] if the device cannot run it.
	unfit error
}

// setSlabs also clears the parameters that are left over, whose slabs may have been freed.
func (k *own) setSlabs(slabs []uintptr) error {
	k.slabsSet = max(k.slabsSet, len(slabs))
	for i := range k.slabsSet {
		var buffer uintptr
		if i < len(slabs) {
			buffer = slabs[i]
		}
		if err := setWord(k.handle, 1+i, buffer); err != nil {
			return err
		}
	}
	k.slabsSet = len(slabs)
	return nil
}

// setWord sets a parameter to a buffer object, which may be zero, or to a number of 64 bits.
func setWord(handle uintptr, place int, word uintptr) error {
	return clSetKernelArg.call(handle, uintptr(place), wordSize, uintptr(unsafe.Pointer(&word)))
}

// ownKernel returns the form of code that takes at least so many slabs.
func (g *gpu) ownKernel(code *kernel.Code, slabs int) (*own, error) {
	key := variant[*kernel.Code]{code, fewSlabs}
	if slabs > mostSlabs {
		return nil, fmt.Errorf("%s: its arguments lie in %d slabs, more than %d: %w", code.Entry, slabs, mostSlabs, errors.ErrUnsupported)
	} else if slabs > fewSlabs {
		key.slabs = mostSlabs
	}
	ks := &g.kernels
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k := ks.byCode[key]
	if k != nil {
		return k, k.unfit
	}
	text := variant[kernel.Code]{*code, key.slabs}
	if k = ks.byText[text]; k == nil {
		var err error
		if k, err = g.loadOwn(code, key.slabs); err != nil {
			return nil, fmt.Errorf("load the kernel %s: %w", code.Entry, err)
		}
		ks.byText[text] = k
	}
	if len(ks.byCode) >= keptPrograms {
		clear(ks.byCode)
	}
	ks.byCode[key] = k
	return k, k.unfit
}

func (g *gpu) loadOwn(code *kernel.Code, slabs int) (*own, error) {
	source, err := code.InOpenCL(slabs)
	if err != nil {
		return &own{unfit: err}, nil //nolint:nilerr // the host runs it
	}
	options := "-cl-std=CL1.2 -w"
	if g.card.exact {
		options += " -cl-fp32-correctly-rounded-divide-sqrt"
	}
	handle, err := g.newKernel(program{source, options}, kernel.OpenCLEntry, code.Entry)
	if err != nil {
		return nil, err
	}
	k := &own{handle: handle, slabsSet: slabs}
	local, err := query[int64](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelLocalBytes)
	if err = errors.Join(err, setWord(handle, 0, g.arguments)); err != nil {
		return nil, errors.Join(err, clReleaseKernel.call(handle))
	}
	if local > g.card.localBytes {
		k.unfit = fmt.Errorf("%s needs %d bytes of local memory, and the device has %d: %w", code.Entry, local, g.card.localBytes, errors.ErrUnsupported)
	}
	return k, nil
}

func newKernels() kernels {
	return kernels{byCode: map[variant[*kernel.Code]]*own{}, byText: map[variant[kernel.Code]]*own{}, foreign: map[uintptr]*foreign{}}
}

func (ks *kernels) close() (err error) {
	for _, k := range ks.byText {
		err = errors.Join(err, release(clReleaseKernel, k.handle))
	}
	for handle, k := range ks.foreign {
		err = errors.Join(err, clReleaseKernel.call(handle), release(clReleaseKernel, k.direct))
	}
	ks.byCode, ks.byText, ks.foreign = nil, nil, nil
	return err
}
