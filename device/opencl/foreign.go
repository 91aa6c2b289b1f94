package opencl

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// foreignPrelude goes before a user's source, whose lines keep their numbers if the compiler heeds #line.
const foreignPrelude = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#pragma OPENCL FP_CONTRACT OFF\n#line 1\n"

// foreign is a user's kernel. An object may start where no sub-buffer can, so
// the kernel is called by another, which takes a buffer and an offset for each pointer.
type foreign struct {
	params []param
	// declared is the bytes of its __local variables. What becomes of those in a kernel that another
	// calls is up to the driver, so with any, direct is the kernel itself.
	declared int64
	direct   uintptr
}

// param is a parameter of a user's kernel.
type param struct {
	kernel.ParamType
	space uint32
	size  int
}

var numberSizes = map[string]int{
	"char": 1, "uchar": 1, "short": 2, "ushort": 2, "int": 4, "uint": 4, "float": 4, "long": 8, "ulong": 8, "double": 8,
}

var opaqueType = regexp.MustCompile(`^(image\dd\w*|sampler)_t$`)

// Load implements [kernel.Loader].
func (b *batch) Load(code *kernel.Foreign) (*kernel.Function, error) {
	if strings.ContainsRune(code.Source+code.Entry, 0) {
		return nil, errors.New("the code or its name holds a zero byte")
	}
	g, p := b.gpu, program{foreignPrelude + code.Source, "-cl-kernel-arg-info"}
	k, block, err := g.inspect(p, code.Entry)
	if err != nil {
		return nil, err
	}
	handle, err := g.newKernel(program{p.source + k.caller(code.Entry, block), p.options}, "spillway_call", code.Entry)
	if err != nil {
		return nil, err
	}
	f, err := g.describe(handle, k, block)
	if err == nil && k.declared > 0 {
		k.direct, err = g.newKernel(p, code.Entry, code.Entry)
	}
	if err != nil {
		return nil, errors.Join(err, clReleaseKernel.call(handle))
	}
	g.kernels.mu.Lock()
	defer g.kernels.mu.Unlock()
	g.kernels.foreign[handle] = k
	return f, nil
}

// inspect builds a user's source, and returns the parameters of a kernel and the work-group that it demands, if any.
func (g *gpu) inspect(p program, entry string) (k *foreign, block [3]int, err error) {
	handle, err := g.newKernel(p, entry, entry)
	if errors.Is(err, errKernelName) {
		err = fmt.Errorf("the code has no such kernel; is it declared __kernel? (%w)", err)
	}
	if err != nil {
		return nil, block, err
	}
	defer func() { err = errors.Join(err, clReleaseKernel.call(handle)) }()
	count, errCount := query[uint32](clGetKernelInfo, handle, kernelArgs)
	block, errBlock := query[[3]int](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelFixedGroup)
	declared, errLocal := query[int64](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelLocalBytes)
	k = &foreign{params: make([]param, count), declared: declared}
	for i := range k.params {
		if k.params[i], err = g.parameter(p, handle, uintptr(i)); err != nil {
			return nil, block, fmt.Errorf("parameter %d: %w", i+1, err)
		}
	}
	return k, block, errors.Join(errCount, errBlock, errLocal)
}

func (g *gpu) parameter(in program, handle, place uintptr) (p param, err error) {
	space, errSpace := query[uint32](clGetKernelArgInfo, handle, place, argSpace)
	name, errName := queryText(clGetKernelArgInfo, handle, place, argType)
	if err := errors.Join(errSpace, errName); err != nil {
		return p, err
	}
	p.Name = strings.Replace(strings.TrimRight(name, " *"), "unsigned ", "u", 1)
	p.Pointer, p.space = space != spacePrivate, space
	p.size, p.Number = numberSizes[p.Name]
	switch {
	case opaqueType.MatchString(name):
		err = fmt.Errorf("only pointers and numbers can be passed, not %s", name)
	case p.Pointer:
		p.size = wordSize
	case !p.Number:
		p.size, err = g.sizeOf(p.Name, in)
	}
	return p, err
}

// sizeOf returns the bytes of a type that a source names. Only the compiler knows them, and tells them as the work-group size of one more kernel.
func (g *gpu) sizeOf(name string, p program) (int, error) {
	p.source += fmt.Sprintf("\n\n__kernel __attribute__((reqd_work_group_size(sizeof(%s), 1, 1))) void spillway_size(int spillway_n) {}\n", name)
	handle, err := g.newKernel(p, "spillway_size", "sizeof")
	if err != nil {
		return 0, err
	}
	block, err := query[[3]int](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelFixedGroup)
	return block[0], errors.Join(err, clReleaseKernel.call(handle))
}

// caller returns the source of the kernel that calls entry.
func (k *foreign) caller(entry string, block [3]int) string {
	var params, args []string
	for i, p := range k.params {
		name, space := fmt.Sprint("spillway_", i), "__global"
		switch p.space {
		case spacePrivate:
			params, args = append(params, p.Name+" "+name), append(args, name)
		case spaceLocal:
			params, args = append(params, "__local ulong16* "+name), append(args, "(__local void*)"+name)
		case spaceConstant:
			space = "__constant"
			fallthrough
		default:
			params = append(params, fmt.Sprintf("%s char* %s, ulong %[2]s_at", space, name))
			args = append(args, fmt.Sprintf("(%s void*)(%s + %[2]s_at)", space, name))
		}
	}
	attribute := ""
	if block != [3]int{} {
		attribute = fmt.Sprintf("__attribute__((reqd_work_group_size(%d, %d, %d)))", block[0], block[1], block[2])
	}
	return fmt.Sprintf("\n\n__kernel %s void spillway_call(%s) { %s(%s); }\n", attribute, strings.Join(params, ", "), entry, strings.Join(args, ", "))
}

// describe returns what the buffer layer checks a launch against.
func (g *gpu) describe(handle uintptr, k *foreign, block [3]int) (*kernel.Function, error) {
	most, errMost := query[int](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelMaxGroup)
	declared, errLocal := query[int64](clGetKernelWorkGroupInfo, handle, g.card.handle, kernelLocalBytes)
	if err := errors.Join(errMost, errLocal); err != nil {
		return nil, err
	}
	f := &kernel.Function{Handle: handle, MaxThreads: max(most, block[0]*block[1]*block[2]), Block: block, Params: []int{}}
	for _, p := range k.params {
		if p.space != spaceLocal {
			f.Params, f.Types = append(f.Params, p.size), append(f.Types, p.ParamType)
		}
	}
	declared = max(declared, k.declared)
	room, locals := int(g.card.localBytes-declared), len(k.params)-len(f.Params)
	if room < locals {
		return nil, fmt.Errorf("it declares %d bytes of local memory, and the device has %d", declared, g.card.localBytes)
	}
	if locals > 0 {
		f.MostShared = room / locals
	}
	return f, nil
}
