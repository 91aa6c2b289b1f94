package cuda

import (
	"fmt"
	"iter"
	"sync"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/nvrtc"
)

// function is a C function of the driver or of cuBLAS. All take integers and pointers, and return a status.
type function uint8

const (
	cuInit function = iota
	cuDriverGetVersion
	cuGetErrorName
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetAttribute
	cuDeviceTotalMem
	cuDeviceCanAccessPeer
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxSetCurrent
	cuCtxEnablePeerAccess
	cuMemGetInfo
	cuMemAlloc
	cuMemFree
	cuMemHostRegister
	cuMemHostUnregister
	cuMemHostGetDevicePointer
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuMemcpyPeerAsync
	cuMemsetD8Async
	cuStreamCreate
	cuStreamDestroy
	cuStreamSynchronize
	cuStreamWaitEvent
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuEventQuery
	cuEventElapsedTime
	cuModuleLoadData
	cuModuleUnload
	cuModuleGetFunction
	cuModuleGetGlobal
	cuMemGetAddressRange
	cuFuncGetAttribute
	cuFuncSetAttribute
	cuFuncGetParamInfo // only from CUDA 12.4 on
	cuGraphCreate
	cuGraphDestroy
	cuGraphAddKernelNode
	cuGraphAddDependencies // in this form only from CUDA 12.3 on
	cuGraphInstantiate
	cuGraphExecKernelNodeSetParams
	cuGraphExecDestroy
	cuGraphLaunch
	cuLaunchKernel

	cublasCreate
	cublasDestroy
	cublasSetMathMode
	cublasSetMantissaControl // is never called: a cuBLAS that has it can emulate float64
	cublasSgemm
	cublasSetStream
	cublasSetWorkspace
	cublasDsyrk
	cublasStrsm
	cublasDtrsm
	cublasDgemm

	functionCount
)

var symbols = [functionCount]string{
	cuInit:                    "cuInit",
	cuDriverGetVersion:        "cuDriverGetVersion",
	cuGetErrorName:            "cuGetErrorName",
	cuDeviceGetCount:          "cuDeviceGetCount",
	cuDeviceGet:               "cuDeviceGet",
	cuDeviceGetName:           "cuDeviceGetName",
	cuDeviceGetAttribute:      "cuDeviceGetAttribute",
	cuDeviceTotalMem:          "cuDeviceTotalMem_v2",
	cuDeviceCanAccessPeer:     "cuDeviceCanAccessPeer",
	cuDevicePrimaryCtxRetain:  "cuDevicePrimaryCtxRetain",
	cuDevicePrimaryCtxRelease: "cuDevicePrimaryCtxRelease_v2",
	cuCtxSetCurrent:           "cuCtxSetCurrent",
	cuCtxEnablePeerAccess:     "cuCtxEnablePeerAccess",
	cuMemGetInfo:              "cuMemGetInfo_v2",
	cuMemAlloc:                "cuMemAlloc_v2",
	cuMemFree:                 "cuMemFree_v2",
	cuMemHostRegister:         "cuMemHostRegister_v2",
	cuMemHostUnregister:       "cuMemHostUnregister",
	cuMemHostGetDevicePointer: "cuMemHostGetDevicePointer_v2",
	cuMemcpyHtoDAsync:         "cuMemcpyHtoDAsync_v2",
	cuMemcpyDtoHAsync:         "cuMemcpyDtoHAsync_v2",
	cuMemcpyPeerAsync:         "cuMemcpyPeerAsync",
	cuMemsetD8Async:           "cuMemsetD8Async",
	cuStreamCreate:            "cuStreamCreate",
	cuStreamDestroy:           "cuStreamDestroy_v2",
	cuStreamSynchronize:       "cuStreamSynchronize",
	cuStreamWaitEvent:         "cuStreamWaitEvent",
	cuEventCreate:             "cuEventCreate",
	cuEventDestroy:            "cuEventDestroy_v2",
	cuEventRecord:             "cuEventRecord",
	cuEventQuery:              "cuEventQuery",
	cuEventElapsedTime:        "cuEventElapsedTime", // older CUDA 12 drivers have no _v2
	cuModuleLoadData:          "cuModuleLoadData",
	cuModuleUnload:            "cuModuleUnload",
	cuModuleGetFunction:       "cuModuleGetFunction",
	cuModuleGetGlobal:         "cuModuleGetGlobal_v2",
	cuMemGetAddressRange:      "cuMemGetAddressRange_v2",
	cuFuncGetAttribute:        "cuFuncGetAttribute",
	cuFuncSetAttribute:        "cuFuncSetAttribute",
	cuFuncGetParamInfo:        "cuFuncGetParamInfo",
	cuLaunchKernel:            "cuLaunchKernel",

	cuGraphCreate:                  "cuGraphCreate",
	cuGraphDestroy:                 "cuGraphDestroy",
	cuGraphAddKernelNode:           "cuGraphAddKernelNode_v2",
	cuGraphAddDependencies:         "cuGraphAddDependencies_v2",
	cuGraphInstantiate:             "cuGraphInstantiateWithFlags",
	cuGraphExecKernelNodeSetParams: "cuGraphExecKernelNodeSetParams_v2",
	cuGraphExecDestroy:             "cuGraphExecDestroy",
	cuGraphLaunch:                  "cuGraphLaunch",

	cublasCreate:             "cublasCreate_v2",
	cublasDestroy:            "cublasDestroy_v2",
	cublasSetMathMode:        "cublasSetMathMode",
	cublasSetMantissaControl: "cublasSetFixedPointEmulationMantissaControl",
	cublasSgemm:              "cublasSgemm_v2",
	cublasSetStream:          "cublasSetStream_v2",
	cublasSetWorkspace:       "cublasSetWorkspace_v2",
	cublasDsyrk:              "cublasDsyrk_v2",
	cublasStrsm:              "cublasStrsm_v2",
	cublasDtrsm:              "cublasDtrsm_v2",
	cublasDgemm:              "cublasDgemm_v2",
}

// Constants of cuda.h and cublas_api.h.
const (
	cublasDefaultMath  = 0
	cublasEmulatedMath = 8
	cublasTF32Math     = 3

	streamNonBlocking    = 1
	eventDefault         = 0
	eventDisableTiming   = 2
	hostRegisterPortable = 1
	hostRegisterMapped   = 2

	portProgrammatic       = 1
	dependencyProgrammatic = 1

	launchParamEnd           = 0
	launchParamBufferPointer = 1
	launchParamBufferSize    = 2

	attributeWarpSize        = 10
	attributeClockKHz        = 13
	attributeMultiprocessors = 16
	attributeIntegrated      = 18
	attributeMajor           = 75
	attributeMinor           = 76
	attributeFloat64Ratio    = 87
	attributeSharedOptIn     = 97

	functionMaxThreads       = 0
	functionMaxDynamicShared = 8

	cublasLower   = 0
	cublasUpper   = 1
	cublasLeft    = 0
	cublasRight   = 1
	cublasNonUnit = 0
	cublasUnit    = 1
	cublasOpN     = 0
	cublasOpT     = 1
)

// library makes the calls.
type library interface {
	call(fn function, args []uintptr) status
	has(fn function) bool
}

// compileFunc turns CUDA C into an image for one card.
type compileFunc func(source string) ([]byte, error)

// compiler compiles for one card. cached, if set, reports a source that it need only load.
type compiler struct {
	compile compileFunc
	cached  func(source string) bool
}

// system is all that a device needs from outside.
type system struct {
	driver library
	// compiler returns a compiler for the card, and the name and version of its library.
	compiler func(c card) (compiler, string, error)
	// blas yields each cuBLAS of the given release of CUDA or an earlier one, or why it does not load. It yields at least once.
	blas func(newest int) iter.Seq2[library, error]
}

// native holds the addresses of a loaded library's functions.
type native [functionCount]uintptr

func (n *native) call(fn function, args []uintptr) status {
	if n[fn] == 0 {
		return errorNotSupported
	}
	return status(dynlib.Call(n[fn], args...))
}

func (n *native) has(fn function) bool { return n[fn] != 0 }

func bind(lib *dynlib.Library, first, last function) (library, error) {
	var n native
	for fn := first; fn <= last; fn++ {
		var err error
		if n[fn], err = lib.Symbol(symbols[fn]); err != nil && fn != cuFuncGetParamInfo && fn != cuGraphAddDependencies && fn != cublasSetMantissaControl {
			return nil, err
		}
	}
	return &n, nil
}

// installed returns this machine's CUDA.
var installed = sync.OnceValues(func() (*system, error) {
	lib, err := dynlib.OpenDriver()
	if err != nil {
		return nil, err
	}
	driver, err := bind(lib, cuInit, cuLaunchKernel)
	if err != nil {
		return nil, fmt.Errorf("NVIDIA's driver is too old: %w", err)
	}
	return &system{driver: driver, compiler: loadCompiler, blas: loadBLAS}, nil
})

func loadCompiler(c card) (compiler, string, error) {
	lib, err := nvrtc.Load(c.newestToolkit())
	if err != nil {
		return compiler{}, "", err
	}
	cache := nvrtc.DefaultCache()
	return compiler{
		compile: func(source string) ([]byte, error) { return cache.Compile(lib, source, c.major, c.minor) },
		cached:  func(source string) bool { return cache.Has(lib, source, c.major, c.minor) },
	}, "NVRTC " + lib.Version, lib.Supports(c.major, c.minor)
}

func loadBLAS(newest int) iter.Seq2[library, error] {
	return func(yield func(library, error) bool) {
		for lib, err := range dynlib.FindCUDA(dynlib.CuBLAS, newest) {
			var bound library
			if err == nil {
				bound, err = bind(lib, cublasCreate, cublasDgemm)
			}
			if !yield(bound, err) {
				return
			}
		}
	}
}
