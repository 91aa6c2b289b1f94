package cuda

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-engine/spillway/device/internal/gpubase"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// The caller's side of [kernel.Native]: users' kernels, streams and pointers, and constant memory.

//go:embed area.cu
var areaSource string

func areaModule() string {
	return fmt.Sprintf("#define AREA_SIZE %d\n%s", kernel.ConstantAreaSize, areaSource)
}

// Load implements [kernel.Native].
func (c *caller) Load(code *kernel.Foreign) (f *kernel.Function, err error) {
	f = &kernel.Function{Handle: code.Handle}
	ms := c.gpu.modules
	switch {
	case code.Source != "":
		f.Handle, err = ms.module(code.Source, 0).function(c, ms.compile, &kernel.Code{Entry: code.Entry, Source: code.Source})
	case len(code.Image) > 0:
		image := string(code.Image) + "\x00" // PTX must end so, and no source text does
		asIs := func(string) ([]byte, error) { return []byte(image), checkImage(code.Image) }
		f.Handle, err = ms.module(image, 0).function(c, asIs, &kernel.Code{Entry: code.Entry})
	}
	if failed, ok := errors.AsType[*callError](err); ok && failed.fn == cuModuleGetFunction {
		return nil, fmt.Errorf(`the code has no such kernel; is it declared extern "C"? (%w)`, err)
	} else if err != nil {
		return nil, err
	}
	most, err := c.get(cuFuncGetAttribute, functionMaxThreads, f.Handle)
	if err != nil {
		return nil, err
	}
	f.MaxThreads, f.Params = int(most), c.parameters(f.Handle)
	return f, nil
}

// parameters returns the size of each of a function's parameters, or nil if the driver cannot tell.
func (c *caller) parameters(function uintptr) []int {
	for sizes := []int{}; ; sizes = append(sizes, int(c.out[1])) {
		switch c.try(c.driver, cuFuncGetParamInfo, function, uintptr(len(sizes)), c.result(0), c.result(1)) {
		case success:
		case errorInvalidValue:
			return sizes
		default:
			return nil
		}
	}
}

// LaunchForeign implements [kernel.Native].
func (c *caller) LaunchForeign(f *kernel.Function, g kernel.Geometry, args []kernel.Arg) error {
	if err := c.gpu.modules.allowShared(c, f.Handle, g.Shared); err != nil {
		return err
	}
	from := len(c.words)
	if err := c.addWords(args); err != nil {
		return err
	}
	// Each parameter gets two words, of which the driver reads as many bytes as the kernel declares.
	c.words = append(c.words, make([]uint64, len(args))...)
	for i, arg := range slices.Backward(args) {
		c.words[from+2*i], c.words[from+2*i+1] = c.words[from+i], arg.High
	}
	if f.Params == nil { // the driver takes as many as the kernel has
		c.words = append(c.words, make([]uint64, 2*max(0, maxArgs-len(args)))...)
	}
	to := len(c.words)
	c.commands = append(c.commands, command{call: func() error {
		c.pointers = c.pointers[:0]
		for i := from; i < to; i += 2 {
			c.pointers = append(c.pointers, dynlib.Address(&c.words[i]))
		}
		c.pointers = append(c.pointers, 0)
		return c.call(cuLaunchKernel, f.Handle, uintptr(g.Grid[0]), uintptr(g.Grid[1]), uintptr(g.Grid[2]),
			uintptr(g.Block[0]), uintptr(g.Block[1]), uintptr(g.Block[2]), uintptr(g.Shared),
			c.computeStream(), dynlib.Address(&c.pointers[0]), 0)
	}})
	return nil
}

// Enqueue implements [kernel.Native].
func (c *caller) Enqueue(queue func(stream uintptr) error) {
	c.commands = append(c.commands, command{call: func() (err error) {
		defer func() { err = errors.Join(err, c.call(cuCtxSetCurrent, c.gpu.context)) }()
		defer gpubase.Recover(&err)
		return queue(c.computeStream())
	}})
}

// Adopt implements [kernel.Native].
func (c *caller) Adopt(address uintptr) (kernel.Adopted, error) {
	if err := c.call(cuMemGetAddressRange, c.result(0), c.result(1), address); err != nil {
		return nil, fmt.Errorf("%#x is no device memory: %w", address, err)
	}
	if start := uintptr(c.out[0]); start != address {
		return nil, fmt.Errorf("%#x lies %d bytes into its allocation, not at the start", address, address-start)
	}
	s := &slab{owner: c.gpu, address: address, size: int64(c.out[1])}
	if !c.gpu.slabs.AddUnless(s, func(other *slab) bool { return other.address == address }) {
		return nil, fmt.Errorf("%#x is the device's already", address)
	}
	return s, nil
}

// Address implements [kernel.Addressed].
func (s *slab) Address() uintptr { return s.address }

// Disown implements [kernel.Adopted].
func (s *slab) Disown() {
	s.freed.Store(true)
	s.owner.slabs.Remove(s)
}

// ConstantArea implements [kernel.Native]. Each call loads a module of its own.
func (c *caller) ConstantArea() (kernel.Area, error) {
	image, err := c.gpu.modules.compile(areaModule())
	if err != nil {
		return nil, err
	}
	module, err := c.get(cuModuleLoadData, c.hold(image))
	if err != nil {
		return nil, err
	}
	if err := c.call(cuModuleGetGlobal, c.result(0), c.result(1), module, c.hold([]byte("area\x00"))); err != nil {
		return nil, errors.Join(err, c.call(cuModuleUnload, module))
	}
	s := &slab{owner: c.gpu, address: uintptr(c.out[0]), size: int64(c.out[1]), module: module}
	c.gpu.slabs.Add(s)
	return s, nil
}

// Unload implements [kernel.Area].
func (s *slab) Unload() error { return s.owner.Free(s) }
