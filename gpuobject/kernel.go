package gpuobject

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// Source is a user's kernel. A CUDA device takes one of CUDA, Image and Function, an OpenCL
// device takes OpenCL, and the CPU device takes Go, so a Source that has all three kinds runs on any.
type Source struct {
	// Name is the kernel's symbol: declare it extern "C". It also appears in statistics and errors.
	Name string
	// CUDA is CUDA C that includes no header. Its arithmetic rounds after every operator; call fma to fuse.
	CUDA string
	// Image is PTX, a cubin or a fatbin.
	Image []byte
	// Function is a CUfunction that the caller has loaded into the card's primary context, and keeps loaded.
	Function uintptr
	// Go is a function with the kernel's parameters, and slices for its pointers, such as
	// func(y, x []float64, a float64, n int32). It is called once for each launch, and may return
	// an error. It must not keep the slices, write to an input, or call the manager.
	Go any
	// OpenCL is OpenCL C. It too rounds after every operator. A parameter that points
	// to __local memory takes no argument, and gets [Geometry.Shared] bytes.
	OpenCL string
}

// Kernel is a [Source] that is loaded on one manager's device. It is immutable.
type Kernel struct {
	m        *Manager
	name     string
	function *kernel.Function // on a card
	host     reflect.Value    // on the CPU device
	geometry Geometry
}

// Geometry is the size of a launch on a card. A zero field takes its default.
type Geometry struct {
	// Block is the number of threads in a block: by default 256, or the most that the kernel allows.
	Block [3]int
	// Grid is the number of blocks: by default enough for Threads.
	Grid [3]int
	// Threads is the number of threads wanted: by default one for each cell of the largest object.
	Threads int64
	// Shared is the bytes of dynamic shared memory: by default none, and in [Reduce] 8 for each thread of a block.
	Shared int
}

// With returns the same kernel with another geometry.
func (k *Kernel) With(g Geometry) *Kernel {
	if k == nil {
		return nil
	}
	other := *k
	other.geometry = g
	return &other
}

// kernelCache holds the functions that are loaded on a manager's card.
type kernelCache struct {
	loaded  sync.Map // from kernelKey to *kernel.Function
	probing sync.Mutex
}

type kernelKey struct {
	name, cuda, opencl string
	image              [sha256.Size]byte
}

// Load compiles and loads a kernel. Loading the same code again costs a look-up,
// and compiled CUDA C is also kept on disk for later runs.
func (m *Manager) Load(ctx context.Context, src Source) (k *Kernel, err error) {
	if err := m.enter(); err != nil {
		return nil, err
	}
	m.busy.Done()
	k = &Kernel{m: m, name: src.Name}
	if m.dev.Info().Host {
		k.host, err = goKernel(src.Go)
	} else {
		k.function, err = m.loadFunction(ctx, &src)
	}
	if err != nil {
		return nil, fmt.Errorf("load the kernel %s on %s: %w", src.Name, m.dev.Info().ID, err)
	}
	return k, nil
}

func (m *Manager) loadFunction(ctx context.Context, src *Source) (f *kernel.Function, err error) {
	key := kernelKey{src.Name, src.CUDA, src.OpenCL, sha256.Sum256(src.Image)}
	if known, ok := m.kernels.loaded.Load(key); ok && src.Function == 0 {
		return known.(*kernel.Function), nil
	}
	err = m.onGPU(ctx, src.Name, func(g kernel.GPU) error {
		loader, ok := g.(kernel.Loader)
		if !ok {
			return errNoLoader
		}
		code, err := src.codeFor(loader)
		if err == nil {
			f, err = loader.Load(code)
		}
		return err
	})
	if err == nil && src.Function == 0 { // a handle may stand for another function later
		m.kernels.loaded.Store(key, f)
	}
	return f, err
}

var errNoLoader = fmt.Errorf("it needs a CUDA or an OpenCL device: %w", errors.ErrUnsupported)

// codeFor returns the form of src that a device takes.
func (src *Source) codeFor(loader kernel.Loader) (*kernel.Foreign, error) {
	if _, ok := loader.(kernel.OpenCL); ok {
		if src.OpenCL == "" {
			return nil, fmt.Errorf("an OpenCL device needs OpenCL C: %w", errors.ErrUnsupported)
		}
		return &kernel.Foreign{Entry: src.Name, Source: src.OpenCL}, nil
	}
	given := 0
	for _, has := range []bool{src.CUDA != "", len(src.Image) > 0, src.Function != 0} {
		if has {
			given++
		}
	}
	switch {
	case given == 0:
		return nil, fmt.Errorf("a card needs CUDA C, an image or a function: %w", errors.ErrUnsupported)
	case given > 1:
		return nil, errors.New("give only one of CUDA C, an image and a function")
	}
	return &kernel.Foreign{Entry: src.Name, Source: src.CUDA, Image: bytes.Clone(src.Image), Handle: src.Function}, nil
}

func goKernel(function any) (reflect.Value, error) {
	v := reflect.ValueOf(function)
	if function == nil || v.Kind() == reflect.Func && v.IsNil() {
		return v, fmt.Errorf("the CPU device needs a Go function: %w", errors.ErrUnsupported)
	}
	t := v.Type()
	if t.Kind() != reflect.Func || t.IsVariadic() || t.NumOut() > 1 || t.NumOut() == 1 && t.Out(0) != reflect.TypeFor[error]() {
		return v, fmt.Errorf("a Go kernel is a function with fixed parameters that returns nothing or an error, not %v", t)
	}
	return v, nil
}
