package opencl

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// foreignPrelude goes before a user's source, whose lines keep their numbers.
const foreignPrelude = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#pragma OPENCL FP_CONTRACT OFF\n#line 1\n"

// foreign is a user's kernel.
type foreign struct {
	// places holds the place among all parameters of each that takes an argument, and local those of the pointers to local memory.
	places, local []uintptr
}

var valueSizes = map[string]int{
	"char": 1, "uchar": 1, "short": 2, "ushort": 2, "half": 2, "int": 4, "uint": 4, "float": 4, "long": 8, "ulong": 8, "double": 8,
}

// Load implements [kernel.Loader].
func (b *batch) Load(code *kernel.Foreign) (*kernel.Function, error) {
	if strings.ContainsRune(code.Source+code.Entry, 0) {
		return nil, errors.New("the code or its name holds a zero byte")
	}
	g, p := b.gpu, program{foreignPrelude + code.Source, "-cl-kernel-arg-info"}
	handle, err := g.newKernel(p, code.Entry, code.Entry)
	if errors.Is(err, invalidKernelName) {
		return nil, fmt.Errorf("the code has no such kernel; is it declared __kernel? (%w)", err)
	} else if err != nil {
		return nil, err
	}
	f, k, err := g.inspect(handle, p)
	if err != nil {
		return nil, errors.Join(err, clReleaseKernel.call(handle))
	}
	g.kernels.mu.Lock()
	defer g.kernels.mu.Unlock()
	if g.kernels.foreign == nil {
		g.kernels.foreign = map[uintptr]*foreign{}
	}
	g.kernels.foreign[handle] = k
	return f, nil
}

func (g *gpu) inspect(handle uintptr, p program) (*kernel.Function, *foreign, error) {
	count, errCount := query[uint32](clGetKernelInfo, handle, kernelArgs)
	most, errMost := query[int](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelMaxGroup)
	block, errBlock := query[[3]int](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelFixedGroup)
	local, errLocal := query[int64](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelLocalBytes)
	if err := errors.Join(errCount, errMost, errBlock, errLocal); err != nil {
		return nil, nil, err
	}
	f := &kernel.Function{Handle: handle, MaxThreads: max(most, block[0]*block[1]*block[2]), Block: block, Params: []int{}}
	k := &foreign{}
	for place := range uintptr(count) {
		space, errSpace := query[uint32](clGetKernelArgInfo, handle, place, argSpace)
		name, errName := queryText(clGetKernelArgInfo, handle, place, argType)
		if err := errors.Join(errSpace, errName); err != nil {
			return nil, nil, err
		}
		if space == spaceLocal {
			k.local = append(k.local, place)
			continue
		}
		name, pointer := strings.CutSuffix(strings.Replace(name, "unsigned ", "u", 1), "*")
		size := wordSize
		var err error
		if !pointer && space == spacePrivate && name != "sampler_t" {
			size, err = g.sizeOf(name, p)
		} else if !pointer {
			err = errors.New("only pointers and numbers can be passed")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("parameter %d is of type %s: %w", place+1, name, err)
		}
		k.places, f.Params = append(k.places, place), append(f.Params, size)
		f.Types = append(f.Types, kernel.ParamType{Name: strings.TrimSpace(name), Pointer: pointer, Number: valueSizes[name] > 0})
	}
	room := g.card.localBytes - local
	if room < int64(len(k.local)) {
		return nil, nil, fmt.Errorf("it declares %d bytes of local memory, and the device has %d", local, g.card.localBytes)
	}
	if len(k.local) > 0 {
		f.MostShared = int(room) / len(k.local)
	}
	return f, k, nil
}

// sizeOf returns the bytes of a type. Of one that the source names itself, only the compiler
// knows them, and tells them as the work-group size of one more kernel.
func (g *gpu) sizeOf(name string, p program) (int, error) {
	if size, ok := valueSizes[name]; ok {
		return size, nil
	}
	p.source += fmt.Sprintf("\n__kernel __attribute__((reqd_work_group_size(sizeof(%s), 1, 1))) void spillway_size(int n) {}\n", name)
	handle, err := g.newKernel(p, "spillway_size", "sizeof")
	if err != nil {
		return 0, err
	}
	block, err := query[[3]int](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelFixedGroup)
	return block[0], errors.Join(err, clReleaseKernel.call(handle))
}

// LaunchForeign implements [kernel.Loader]. Each pointer to local memory gets geometry.Shared bytes.
func (b *batch) LaunchForeign(f *kernel.Function, geometry kernel.Geometry, args []kernel.Arg) error {
	g := b.gpu
	g.kernels.mu.Lock()
	k := g.kernels.foreign[f.Handle]
	g.kernels.mu.Unlock()
	if k == nil || len(args) != len(k.places) {
		return errors.New("the kernel is of another device, or has other parameters")
	}
	words, _, err := g.pack(args)
	if err != nil {
		return err
	}
	b.commands = append(b.commands, func(op *operation) (err error) {
		for _, place := range k.local {
			err = errors.Join(err, clSetKernelArg.call(f.Handle, place, uintptr(geometry.Shared), 0))
		}
		for i, place := range k.places {
			switch {
			case !f.Types[i].Pointer:
				err = errors.Join(err, clSetKernelArg.call(f.Handle, place, uintptr(f.Params[i]), uintptr(unsafe.Pointer(&words[i]))))
			case args[i].Buffer.Size == 0:
				err = errors.Join(err, clSetKernelArg.call(f.Handle, place, wordSize, 0))
			default:
				err = errors.Join(err, clSetKernelArgSVMPointer.call(f.Handle, place, uintptr(words[i])))
			}
		}
		if err != nil {
			return err
		}
		return run(op, f.Handle, geometry.Grid, geometry.Block)
	})
	return nil
}
