package cuda

import (
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/linalg"
	"github.com/spillway-engine/spillway/internal/lapack"
)

// foresight is the [kernel.GPU] that launches nothing, but has all that a launch would need made ready in the background.
type foresight struct {
	gpu          *gpu
	blas, solver sync.Once
}

// Foresee implements [kernel.Foreseer].
func (g *gpu) Foresee(k kernel.Kernel) { _ = k.OnGPU(&g.foresight) }

// inBackground runs work unless the device is closed first. Close waits for work that has begun.
func (g *gpu) inBackground(work func(c *caller)) {
	go func() {
		g.modules.background <- struct{}{}
		defer func() { <-g.modules.background }()
		if c, err := g.enter(); err == nil {
			defer c.leave()
			work(c)
		}
	}()
}

func (f *foresight) Launch(code *kernel.Code, _ kernel.Shape, _ ...kernel.Arg) error {
	f.gpu.prepare(code)
	return nil
}

// Ready says yes, so that nothing is asked for in the place of code that is on its way.
func (f *foresight) Ready(code *kernel.Code) bool {
	f.gpu.prepare(code)
	return true
}

// The first real use of a library reports what is wrong with it.

func (f *foresight) Gemm(*kernel.Gemm) error {
	f.blas.Do(func() { f.gpu.inBackground(func(c *caller) { _ = f.gpu.blas.open(c) }) })
	return nil
}

func (f *foresight) FactorWorkspace(p lapack.Problem) (int64, error) {
	f.solver.Do(func() { f.gpu.inBackground(func(c *caller) { _, _ = c.FactorWorkspace(p) }) })
	return 0, nil
}

func (*foresight) Factor(*linalg.Factor) error { return nil }

func (*foresight) Expand(*linalg.Factor) error { return nil }

func (f *foresight) SolveTriangle(*linalg.Substitute) error { return f.Gemm(nil) }

func (*foresight) Substitute(*linalg.Factor, device.Buffer, int64, bool) error { return nil }
