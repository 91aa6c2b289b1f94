package cuda

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/dynlib"
)

// vendors is the device's handles of the libraries that few plans need. Each is made on first need.
type vendors struct {
	dnn    dnn
	solver vendor
}

func (v *vendors) close() error { return errors.Join(v.dnn.close(), v.solver.close()) }

// vendor is a library whose functions return a status, and a handle of it on the compute stream.
type vendor struct {
	mu        sync.Mutex // held during every use
	prefix    string
	functions map[string]uintptr
	handle    uintptr
	missing   error

	// What calls point to. A vendor lives on the heap, where nothing moves.
	out     uint64
	scalars [2]float64
}

// scalar returns the word that a library reads as v, through a pointer to a float or to a double.
func scalar(v float64, single bool) float64 {
	if single {
		return math.Float64frombits(uint64(math.Float32bits(float32(v))))
	}
	return v
}

// vendorError reports a call that failed.
type vendorError struct {
	function string
	status   uint32
}

func (e *vendorError) Error() string { return fmt.Sprintf("%s: status %d", e.function, e.status) }

// open binds the functions, whose names follow prefix, and makes the handle, unless that was tried before.
// Any error wraps [errors.ErrUnsupported]: there is always a way to do without. The caller holds v.mu.
func (v *vendor) open(c *caller, load func() (*dynlib.Library, error), prefix string, names ...string) error {
	if v.handle == 0 && v.missing == nil {
		if err := v.create(c, load, prefix, names); err != nil {
			v.missing = errors.Join(err, errors.ErrUnsupported)
		}
	}
	return v.missing
}

func (v *vendor) create(c *caller, load func() (*dynlib.Library, error), prefix string, names []string) error {
	// Both libraries call cuBLAS, and the loader finds it wherever it lies once it is loaded.
	if err := c.gpu.blas.open(c); err != nil {
		return err
	}
	lib, err := load()
	if err != nil {
		return err
	}
	v.prefix, v.functions = prefix, map[string]uintptr{}
	for _, name := range append(names, "Create", "Destroy", "SetStream") {
		if v.functions[name], err = lib.Symbol(prefix + name); err != nil {
			return err
		}
	}
	handle, err := v.get("Create")
	if err != nil {
		return err
	}
	if err := v.call("SetStream", handle, c.computeStream()); err != nil {
		return errors.Join(err, v.call("Destroy", handle))
	}
	v.handle = handle
	return nil
}

func (v *vendor) call(name string, args ...uintptr) error {
	status := uint32(dynlib.Call(v.functions[name], args...))
	runtime.KeepAlive(v)
	if status != 0 {
		return &vendorError{v.prefix + name, status}
	}
	return nil
}

// get calls a function whose last parameter receives the result. args are the others.
func (v *vendor) get(name string, args ...uintptr) (uintptr, error) {
	v.out = 0
	err := v.call(name, append(args, dynlib.Address(&v.out))...)
	return uintptr(v.out), err
}

func (v *vendor) close() error {
	if v.handle == 0 {
		return nil
	}
	return v.call("Destroy", v.handle)
}

// later adds calls of a library to what the kernel asks for.
func (c *caller) later(v *vendor, calls func() error) {
	c.commands = append(c.commands, command{call: func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		return calls()
	}})
}

// addresses returns the address of each buffer.
func (g *gpu) addresses(buffers ...device.Buffer) ([]uintptr, error) {
	all := make([]uintptr, len(buffers))
	for i, b := range buffers {
		var err error
		if all[i], err = g.address(b); err != nil {
			return nil, err
		}
	}
	return all, nil
}
