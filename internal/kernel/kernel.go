// Package kernel says what a kernel is, and holds what all kernels share: the launch, the dialects of CUDA C
// and OpenCL C, and the generator of fused kernels. Each other family of kernels is a package below this one.
//
// A kernel is a description of work on buffers, with two implementations: Go
// for a [Host], and an embedded .cu file for a [GPU]. A device supplies only
// those two small interfaces, so a new kernel touches no device. It embeds its
// own file and names its entry points with [Load].
//
// Matrices are row-major float64. Cellwise code rounds after every operator.
// No kernel uses floating-point atomics, so equal launches give equal bits.
package kernel

import "github.com/spillway-engine/spillway/internal/memory"

// Kernel is one piece of work for a device's compute queue.
// It must not be changed once launched: the device may run it later.
type Kernel interface {
	// Name says what the kernel does, for statistics and errors.
	Name() string
	// OnHost does the work before it returns.
	OnHost(h Host) error
	// OnGPU queues the work.
	OnGPU(g GPU) error
}

// Host is what the CPU device lends to a kernel.
type Host interface {
	// Bytes returns the memory of b, or nil for the zero Buffer.
	Bytes(b memory.Buffer) []byte
	// Parallel calls task(0) to task(n-1) on all cores and waits for them.
	Parallel(n int, task func(i int))
	// Gemm runs p with the best BLAS at hand. None of its sizes is zero.
	Gemm(p *Gemm) error
}

// GPU is what a graphics card lends to a kernel.
type GPU interface {
	// Launch queues code, compiling it on first use. args are packed, eight
	// bytes each, into the kernel's parameters, and are not kept.
	Launch(code *Code, shape Shape, args ...Arg) error
	// Gemm queues p on the vendor's BLAS, which must use no device memory but
	// p.Workspace. None of p's sizes is zero. It returns an error wrapping
	// [errors.ErrUnsupported] where the library is missing.
	Gemm(p *Gemm) error
}

// Code is one entry point of a CUDA C source text that includes no header.
// Devices cache compiled code by the address of a Code and by its source.
type Code struct {
	Entry  string
	Source string
	// Awaits says that it touches no memory before AWAIT_EARLIER, and so may start before the kernel that it follows has ended.
	// Serial says that its launches share a variable, and so cannot run side by side.
	Awaits, Serial bool
}

// Shape is the geometry of a launch. Blocks are one-dimensional.
type Shape struct {
	GridX, GridY int
	Block        int
	// Shared is the bytes of dynamic shared memory that a block gets.
	Shared int
}

// Arg is one eight-byte kernel parameter: the address of Buffer if that has a slab, else Word.
type Arg struct {
	Buffer memory.Buffer
	Word   uint64
	// High follows Word in memory. It is the second half of a number of 16 bytes, which only a user's kernel takes.
	High uint64
}

// CellSize is the number of bytes in a cell.
const CellSize = 8

// View is a row-major matrix that starts at the first byte of Buffer.
type View struct {
	Buffer memory.Buffer
	Stride int64 // cells from one row to the next
}

// At returns the view that starts at the given row and column of v.
func (v View) At(row, col int64) View {
	return View{Buffer: v.Buffer.From((row*v.Stride + col) * CellSize), Stride: v.Stride}
}
