package exec

import "github.com/spillway-engine/spillway/internal/kernel"

const (
	// LeastEmulatingBudget has room for the workspace of an emulated product of 1024 x 1024 x 1024.
	LeastEmulatingBudget = 2 << 30
	// A product is emulated if no side is below leastEmulatedSide. It gets an eighth of the budget, or mostEmulationWorkspace.
	leastEmulatedSide      = 512
	mostEmulationWorkspace = 2 << 30
)

// ProductWorkspace is [Settings.GemmWorkspace] for a product of m x k and k x n cells, and reports whether the BLAS may emulate it.
func (s *Settings) ProductWorkspace(m, n, k int64, single bool) (bytes int64, emulates bool) {
	if !s.Emulates || single || min(m, n, k) < leastEmulatedSide {
		return s.GemmWorkspace(), false
	}
	return Aligned(min(kernel.EmulationWorkspace(m, n, k)+alignment, s.Budget/8, mostEmulationWorkspace)), true
}
