package opencl

import (
	"bytes"
	"fmt"
	"sync"
	"unsafe"

	"github.com/spillway-engine/spillway/internal/dynlib"
)

// Constants of CL/cl.h.
const (
	platformName = 0x0902

	typeCPU, typeAll = 1 << 1, 0xFFFFFFFF

	deviceType, deviceUnits, deviceMaxGroup, deviceMaxItems = 0x1000, 0x1002, 0x1004, 0x1005
	deviceClock, deviceAddressBits, deviceMaxAlloc          = 0x100C, 0x100D, 0x1010
	deviceSingleConfig, dividesExactly                      = 0x101B, 1 << 7
	deviceBaseAlign, deviceGlobalBytes, deviceLocalBytes    = 0x1019, 0x101F, 0x1023
	deviceLittleEndian, deviceAvailable, deviceCompiler     = 0x1026, 0x1027, 0x1028
	deviceName, deviceVersion, deviceDoubles                = 0x102B, 0x102F, 0x1032
	deviceLocalType, deviceUnified                          = 0x1022, 0x1035
	localDedicated                                          = 1

	contextPlatform = 0x1084
	queueProfiling  = 1 << 1

	memReadWrite, memReadOnly, memUseHostPointer = 1 << 0, 1 << 2, 1 << 3
	bufferRegion                                 = 0x1220

	programLog                                         = 0x1183
	kernelArgs, argSpace, argType                      = 0x1191, 0x1196, 0x1198
	spaceLocal, spaceConstant, spacePrivate            = 0x119C, 0x119D, 0x119E
	kernelMaxGroup, kernelFixedGroup, kernelLocalBytes = 0x11B0, 0x11B1, 0x11B2

	eventStatus, complete                   = 0x11D3, 0
	profileQueued, profileStart, profileEnd = 0x1280, 0x1282, 0x1283

	blocking, queuedOnly = 1, 0

	wordSize = 8
)

// function is an entry point of the loader. Its address is set by load.
type function struct {
	name    string
	address uintptr
}

var functions []*function

func declare(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

var (
	clGetPlatformIDs                 = declare("clGetPlatformIDs")
	clGetPlatformInfo                = declare("clGetPlatformInfo")
	clGetDeviceIDs                   = declare("clGetDeviceIDs")
	clGetDeviceInfo                  = declare("clGetDeviceInfo")
	clCreateContext                  = declare("clCreateContext")
	clCreateCommandQueue             = declare("clCreateCommandQueue")
	clReleaseCommandQueue            = declare("clReleaseCommandQueue")
	clFlush                          = declare("clFlush")
	clFinish                         = declare("clFinish")
	clCreateBuffer                   = declare("clCreateBuffer")
	clCreateSubBuffer                = declare("clCreateSubBuffer")
	clReleaseMemObject               = declare("clReleaseMemObject")
	clSetMemObjectDestructorCallback = declare("clSetMemObjectDestructorCallback")
	clEnqueueReadBuffer              = declare("clEnqueueReadBuffer")
	clEnqueueFillBuffer              = declare("clEnqueueFillBuffer")
	clEnqueueWriteBuffer             = declare("clEnqueueWriteBuffer")
	clCreateProgramWithSource        = declare("clCreateProgramWithSource")
	clBuildProgram                   = declare("clBuildProgram")
	clGetProgramBuildInfo            = declare("clGetProgramBuildInfo")
	clReleaseProgram                 = declare("clReleaseProgram")
	clCreateKernel                   = declare("clCreateKernel")
	clReleaseKernel                  = declare("clReleaseKernel")
	clGetKernelInfo                  = declare("clGetKernelInfo")
	clGetKernelArgInfo               = declare("clGetKernelArgInfo")
	clGetKernelWorkGroupInfo         = declare("clGetKernelWorkGroupInfo")
	clSetKernelArg                   = declare("clSetKernelArg")
	clEnqueueNDRangeKernel           = declare("clEnqueueNDRangeKernel")
	clEnqueueMarkerWithWaitList      = declare("clEnqueueMarkerWithWaitList")
	clEnqueueBarrierWithWaitList     = declare("clEnqueueBarrierWithWaitList")
	clCreateUserEvent                = declare("clCreateUserEvent")
	clSetUserEventStatus             = declare("clSetUserEventStatus")
	clGetEventInfo                   = declare("clGetEventInfo")
	clGetEventProfilingInfo          = declare("clGetEventProfilingInfo")
	clRetainEvent                    = declare("clRetainEvent")
	clReleaseEvent                   = declare("clReleaseEvent")
)

// load binds every function, once.
var load = sync.OnceValue(func() error {
	lib, err := dynlib.Open("libOpenCL.so.1")
	for i := 0; i < len(functions) && err == nil; i++ {
		functions[i].address, err = lib.Symbol(functions[i].name)
	}
	return err
})

// The three ways to call. An argument that is written as uintptr(unsafe.Pointer(p)) in the
// call itself keeps what p points to alive and in place until the call returns.

// raw returns the function's result as it is.
//
//go:uintptrescapes
func (f *function) raw(args ...uintptr) uintptr { return dynlib.Call(f.address, args...) }

// call is for a function that returns a status.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) error { return check(f.name, status(f.raw(args...))) }

// create is for a function that returns a handle, and whose last parameter, which args leave out, receives a status.
//
//go:uintptrescapes
func (f *function) create(args ...uintptr) (uintptr, error) {
	var s status
	handle := f.rawWith(args, uintptr(unsafe.Pointer(&s)))
	return handle, check(f.name, s)
}

// enqueue is for a command, whose last parameters args leave out. It waits for no event, and returns its own.
//
//go:uintptrescapes
func (f *function) enqueue(args ...uintptr) (event uintptr, err error) {
	s := status(f.rawWith(args, 0, 0, uintptr(unsafe.Pointer(&event))))
	return event, check(f.name, s)
}

//go:uintptrescapes
func (f *function) rawWith(args []uintptr, more ...uintptr) uintptr {
	return f.raw(append(args, more...)...)
}

// query returns a value of fixed size from one of the clGet…Info functions, whose first arguments are given.
func query[T any](f *function, args ...uintptr) (value T, err error) {
	s := status(f.rawWith(args, unsafe.Sizeof(value), uintptr(unsafe.Pointer(&value)), 0))
	return value, check(f.name, s)
}

// queryBytes is query for a value of any size.
func queryBytes(f *function, args ...uintptr) ([]byte, error) {
	var size uintptr
	if err := check(f.name, status(f.rawWith(args, 0, 0, uintptr(unsafe.Pointer(&size))))); err != nil || size == 0 {
		return nil, err
	}
	value := make([]byte, size)
	return value, check(f.name, status(f.rawWith(args, size, uintptr(unsafe.Pointer(&value[0])), 0)))
}

func queryText(f *function, args ...uintptr) (string, error) {
	text, err := queryBytes(f, args...)
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(bytes.TrimSpace(text)), err
}

// status is what a function of OpenCL or of CLBlast returns.
type status int32

// The statuses that are told apart.
const (
	errNoDevice   status = -1
	errAllocation status = -4
	errResources  status = -5
	errHostMemory status = -6
	errKernelName status = -46
	errNoPlatform status = -1001
)

var statusNames = map[status]string{
	-1: "DEVICE_NOT_FOUND", -2: "DEVICE_NOT_AVAILABLE", -4: "MEM_OBJECT_ALLOCATION_FAILURE", -5: "OUT_OF_RESOURCES",
	-6: "OUT_OF_HOST_MEMORY", -7: "PROFILING_INFO_NOT_AVAILABLE", -11: "BUILD_PROGRAM_FAILURE", -12: "MAP_FAILURE",
	-13: "MISALIGNED_SUB_BUFFER_OFFSET", -14: "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", -19: "KERNEL_ARG_INFO_NOT_AVAILABLE",
	-30: "INVALID_VALUE", -36: "INVALID_COMMAND_QUEUE", -38: "INVALID_MEM_OBJECT", -43: "INVALID_BUILD_OPTIONS",
	-46: "INVALID_KERNEL_NAME", -50: "INVALID_ARG_VALUE", -51: "INVALID_ARG_SIZE", -52: "INVALID_KERNEL_ARGS",
	-54: "INVALID_WORK_GROUP_SIZE", -55: "INVALID_WORK_ITEM_SIZE", -58: "INVALID_EVENT", -59: "INVALID_OPERATION",
	-61: "INVALID_BUFFER_SIZE", -63: "INVALID_GLOBAL_WORK_SIZE",
}

func (s status) Error() string {
	if name, ok := statusNames[s]; ok {
		return "CL_" + name
	}
	return fmt.Sprint("status ", int32(s))
}

func check(function string, s status) error {
	if s == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", function, s)
}
