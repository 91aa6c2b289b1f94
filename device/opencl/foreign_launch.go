package opencl

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// LaunchForeign implements [kernel.Loader]. Each pointer to local memory gets geometry.Shared bytes.
func (b *batch) LaunchForeign(f *kernel.Function, geometry kernel.Geometry, args []kernel.Arg) error {
	g := b.gpu
	g.kernels.mu.Lock()
	k := g.kernels.foreign[f.Handle]
	g.kernels.mu.Unlock()
	if k == nil || len(args) != len(f.Params) {
		return errors.New("the kernel is of another device, or has other parameters")
	}
	for i, arg := range args {
		if _, err := b.use(arg.Buffer); err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	s := &setter{gpu: g, handle: f.Handle, made: map[memory.Buffer]uintptr{}}
	unaligned := func(a kernel.Arg) bool { return a.Buffer.Size > 0 && a.Buffer.Offset%g.card.baseAlign != 0 }
	switch {
	case k.direct == 0:
	case !slices.ContainsFunc(args, unaligned):
		s.handle, s.direct = k.direct, true
	case !g.card.dedicatedLocal: // all work-groups might share the variables
		return fmt.Errorf("on this device, a kernel that declares __local variables needs arguments that start at a multiple of %d bytes, "+
			"which constants and the parts of CSR objects may not: take the memory as a __local parameter", g.card.baseAlign)
	}
	b.commands = append(b.commands, func(op *operation) error {
		err := s.setAll(k.params, args, geometry.Shared)
		if err == nil {
			err = run(op, s.handle, geometry.Grid, geometry.Block)
		}
		for _, buffer := range s.made {
			err = errors.Join(err, clReleaseMemObject.call(buffer))
		}
		return err
	})
	return nil
}

// setter sets the parameters of a user's kernel if direct, and else of its caller, one after another.
type setter struct {
	gpu    *gpu
	handle uintptr
	direct bool
	place  int
	made   map[memory.Buffer]uintptr // sub-buffers to release once the kernel is queued
}

func (s *setter) setAll(params []param, args []kernel.Arg, shared int) (err error) {
	for i, p := range params {
		switch p.space {
		case spaceLocal:
			err = clSetKernelArg.call(s.handle, uintptr(s.place), uintptr(shared), 0)
		case spacePrivate:
			err = clSetKernelArg.call(s.handle, uintptr(s.place), uintptr(p.size), uintptr(unsafe.Pointer(&args[0].Word)))
		default:
			err = s.setPointer(args[0].Buffer, p.space == spaceConstant)
		}
		if err != nil {
			return fmt.Errorf("parameter %d: %w", i+1, err)
		}
		if s.place++; p.space != spaceLocal {
			args = args[1:]
		}
	}
	return nil
}

// setPointer passes null for an empty object. A slab is too large for constant memory, so that gets a sub-buffer.
func (s *setter) setPointer(b memory.Buffer, constant bool) error {
	buffer, err := s.gpu.locate(b)
	offset := b.Offset
	switch {
	case err != nil:
	case b.Size == 0:
		buffer, offset = 0, 0
	case constant || s.direct:
		offset %= s.gpu.card.baseAlign
		buffer, err = s.part(buffer, memory.Buffer{Slab: b.Slab, Offset: b.Offset - offset, Size: offset + b.Size})
	}
	if err != nil {
		return err
	}
	if err := setWord(s.handle, s.place, buffer); err != nil || s.direct {
		return err
	}
	s.place++
	return setWord(s.handle, s.place, uintptr(offset))
}

// part returns a sub-buffer, and the same one for an object that is passed twice.
func (s *setter) part(parent uintptr, b memory.Buffer) (buffer uintptr, err error) {
	if buffer = s.made[b]; buffer == 0 {
		if buffer, err = subBuffer(parent, memReadWrite, b.Offset, b.Size); err == nil {
			s.made[b] = buffer
		}
	}
	return buffer, err
}
