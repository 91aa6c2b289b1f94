package kernel

import "github.com/spillway-engine/spillway/internal/memory"

// Loader is a [GPU] that takes the code of our users.
type Loader interface {
	// Load returns a function that stays loaded until the device is closed.
	Load(code *Foreign) (*Function, error)
	// LaunchForeign queues f. Each of args is passed in as many of its low bytes as its parameter has.
	LaunchForeign(f *Function, geometry Geometry, args []Arg) error
}

// Native is a [GPU] with NVIDIA's driver behind it, which takes the code and memory of our users.
type Native interface {
	Loader
	// Enqueue has queue called with the compute stream, in its turn and with the context current.
	Enqueue(queue func(stream uintptr) error)
	// Adopt takes over an allocation of the driver's.
	Adopt(address uintptr) (Adopted, error)
	// ConstantArea loads a module that holds nothing but [ConstantAreaSize] bytes of constant memory.
	ConstantArea() (Area, error)
}

// Foreign is a user's kernel: an entry point of Source or of Image, or else the driver's Handle.
type Foreign struct {
	Entry, Source string
	Image         []byte
	Handle        uintptr
}

// Function is a loaded [Foreign].
type Function struct {
	Handle     uintptr
	MaxThreads int
	// Params holds the size of each parameter. It is nil if the driver cannot tell.
	Params []int
	// Types says more of each of Params, where the driver can tell.
	Types []ParamType
	// Block, unless zero, is the only size of block that the kernel runs in.
	Block [3]int
	// MostShared, if positive, says that the kernel needs dynamic shared memory, and how much it may have.
	MostShared int
}

// ParamType is the declared type of a parameter.
type ParamType struct {
	// Name is the type of a value, or of what a pointer points to, such as "uint".
	Name    string
	Pointer bool
	// Number says that Name is one of the language's own types of number.
	Number bool
}

func (t ParamType) String() string {
	if t.Pointer {
		return t.Name + "*"
	}
	return t.Name
}

// Geometry is the size of a launch in three dimensions, and the bytes of its dynamic shared memory.
type Geometry struct {
	Grid, Block [3]int
	Shared      int
}

// ConstantAreaSize is the number of bytes in an [Area].
const ConstantAreaSize = 48 << 10

// Area is constant memory. It is given back by Unload, when no queued work uses it.
type Area interface {
	memory.Slab
	Unload() error
}

// Adopted is an allocation that a device has taken over. Disown hands it back.
type Adopted interface {
	memory.Slab
	Disown()
}

// Addressed is a slab that tells where it lies.
type Addressed interface{ Address() uintptr }
