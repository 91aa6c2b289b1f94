package device

import "strconv"

// Features says what a device can do. The zero value promises nothing.
type Features struct {
	// API is the interface through which the device is driven, and so the language of users' kernels.
	API API
	// MatrixUnits holds the types that the device multiplies on matrix units (tensor cores).
	MatrixUnits MatrixTypes
	// SharedBytes is the most shared memory that one block of threads may have.
	SharedBytes int64
	// ClusterBlocks is how many blocks of threads can wait for each other and share their memory, or zero if none can.
	ClusterBlocks int
	// Float64Ratio is how many times as fast float32 arithmetic is as float64, or zero if that is not known.
	Float64Ratio int
	// HostMemory reports that the device has no memory of its own: what it allocates, the host loses.
	HostMemory bool
	// Graphs reports a driver that can record a sequence of launches and replay it.
	Graphs bool
	// PeerCopy reports that the device can copy straight from another that has PeerCopy and the same API.
	PeerCopy bool
	// HostFallback reports that the host runs the kernels that the device cannot.
	HostFallback bool
	// Libraries is nil for a device that uses none. See [Features.Has].
	Libraries LibraryFinder `json:"-"`
}

// API is a way to drive a card.
type API uint8

// The APIs. The CPU device has none.
const (
	NoAPI API = iota
	CUDA
	OpenCL
)

// MatrixTypes is a set of the types that matrix units take.
type MatrixTypes uint8

// The types of matrix units.
const (
	MatrixFloat64 MatrixTypes = 1 << iota
	MatrixTensorFloat32
	MatrixFloat16
	MatrixBFloat16
)

// Library is a kind of vendor's library. A device works without any, but more slowly.
type Library uint8

// The kinds of library.
const (
	BLAS          Library = iota // matrix products: cuBLAS, CLBlast or OpenBLAS
	LAPACK                       // factorisations: cuSOLVER or OpenBLAS
	DNN                          // convolutions: cuDNN
	EmulatingBLAS                // a BLAS that can multiply float64 on this card's matrix units for integers: cuBLAS from CUDA 13.0 update 2
)

// LibraryFinder looks for a device's libraries. Its type must be comparable, as [Info] is.
type LibraryFinder interface {
	// Has reports whether the library loads on this machine.
	Has(Library) bool
}

// Has reports whether the device has a library. Finding out loads the library, which
// may take a second the first time, so ask only when there is work for it.
func (f Features) Has(l Library) bool { return f.Libraries != nil && f.Libraries.Has(l) }

// SlowFloat64 reports a device that was not built for float64, as most cards outside data centres are.
func (f Features) SlowFloat64() bool { return f.Float64Ratio >= 8 }

// TypicalFeatures returns what follows from the compute capability of an NVIDIA card, such as "9.0".
// It serves to describe a card that is not present. Text that is no capability gives the zero value.
func TypicalFeatures(capability string) Features {
	c, err := strconv.ParseFloat(capability, 64)
	if err != nil || c <= 0 {
		return Features{}
	}
	f := Features{API: CUDA, SharedBytes: 48 << 10, Graphs: true, PeerCopy: true}
	if c >= 7 {
		f.MatrixUnits = MatrixFloat16
	}
	if c >= 8 {
		f.MatrixUnits |= MatrixFloat64 | MatrixTensorFloat32 | MatrixBFloat16
	}
	if c >= 9 {
		f.ClusterBlocks = 8
	}
	switch {
	case c == 8:
		f.SharedBytes, f.Float64Ratio = 163<<10, 2
	case c == 9, c == 10:
		f.SharedBytes, f.Float64Ratio = 227<<10, 2
	case c > 8:
		f.SharedBytes, f.Float64Ratio = 99<<10, 64
	}
	return f
}
