package cuda

import (
	"runtime"
	"sync"

	"github.com/spillway-engine/spillway/internal/dynlib"
)

// caller makes C calls for one goroutine. It lives on the heap, where nothing
// moves, so the addresses of its fields may be passed to C as integers.
type caller struct {
	driver library
	gpu    *gpu // nil before a device is open

	args    [14]uintptr
	out     [2]uint64  // results; a 32-bit one is in the low half
	scalars [2]float64 // alpha and beta
	extra   [5]uintptr // cuLaunchKernel's last parameter
	size    uintptr    // bytes of a kernel's parameters
	node    kernelNodeParams
	text    []byte // the string or image that the current call reads or writes

	// What a kernel asked for. See launch.go.
	commands []command
	words    []uint64
	nodes    []node
	pointers []uintptr // to words, for a user's kernel, or to the nodes of a graph
}

var callers = sync.Pool{New: func() any { return new(caller) }}

// enter ties the goroutine to its thread, makes the device's context current
// there, and holds off Close. If it succeeds, leave must follow.
func (g *gpu) enter() (*caller, error) {
	if err := g.Enter(); err != nil {
		return nil, err
	}
	c := callers.Get().(*caller)
	c.driver, c.gpu = g.system.driver, g
	runtime.LockOSThread()
	if err := c.call(cuCtxSetCurrent, g.context); err != nil {
		c.leave()
		return nil, err
	}
	return c, nil
}

func (c *caller) leave() {
	runtime.UnlockOSThread()
	c.gpu.Leave()
	c.recycle()
}

func (c *caller) recycle() {
	c.driver, c.gpu, c.text = nil, nil, nil
	callers.Put(c)
}

// try calls a function of lib.
func (c *caller) try(lib library, fn function, args ...uintptr) status {
	return lib.call(fn, c.args[:copy(c.args[:], args)])
}

// call calls a function of the driver.
func (c *caller) call(fn function, args ...uintptr) error {
	return c.check(fn, c.try(c.driver, fn, args...))
}

// get calls a function of the driver whose first parameter receives the result. args are the others.
func (c *caller) get(fn function, args ...uintptr) (uintptr, error) {
	c.args[0] = c.result(0)
	err := c.check(fn, c.driver.call(fn, c.args[:1+copy(c.args[1:], args)]))
	return uintptr(c.out[0]), err
}

// result clears c.out[i] and returns its address.
func (c *caller) result(i int) uintptr {
	c.out[i] = 0
	return dynlib.Address(&c.out[i])
}

// hold keeps text, which is not empty, on the heap and alive, and returns its address.
func (c *caller) hold(text []byte) uintptr {
	c.text = text
	return dynlib.Address(&text[0])
}

// check turns a status into an error, and notes the loss of the context.
func (c *caller) check(fn function, s status) error {
	if s == success {
		return nil
	}
	err := &callError{fn: fn, status: s}
	if fn >= cublasCreate {
		if name, ok := cublasStatusNames[s]; ok {
			err.name = "CUBLAS_STATUS_" + name
		}
		return err
	}
	if c.try(c.driver, cuGetErrorName, uintptr(s), c.result(1)) == success {
		err.name = dynlib.String(uintptr(c.out[1]))
	}
	if c.gpu == nil || !s.fatal() {
		return err
	}
	return c.gpu.Lose(err)
}
