package kernel

import "errors"

// Preparer is a [GPU] that compiles in the background.
type Preparer interface {
	// Ready reports that launching the code would not wait for the compiler. If it would, the compiler starts on it.
	Ready(code *Code) bool
}

// ready is [Preparer.Ready], and true on a GPU that compiles only what it launches.
func ready(g GPU, code *Code) bool {
	p, ok := g.(Preparer)
	return !ok || p.Ready(code)
}

// Foreseer is a device that can get ready for a kernel in the background.
type Foreseer interface {
	// Foresee is told of a kernel that is likely to be launched. It touches none of its buffers.
	Foresee(k Kernel)
}

// Usual stands for what most plans need, and takes longest to get ready. It is only for [Foreseer.Foresee].
type Usual struct{}

// Name implements [Kernel].
func (Usual) Name() string { return "usual" }

// OnHost implements [Kernel].
func (Usual) OnHost(Host) error { return errors.ErrUnsupported }

// OnGPU implements [Kernel].
func (Usual) OnGPU(g GPU) error {
	return errors.Join(g.Launch(doubleInterpreter, Shape{}), g.Gemm(nil))
}
