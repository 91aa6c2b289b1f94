package linalg

import (
	_ "embed"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed signs.cu
var signsSource string

var (
	signsCode  = kernel.Load("signs", signsSource)
	negateCode = kernel.Load("negate", signsSource)
)

// Signs replaces the first N cells of a buffer by 1 or -1.
type Signs struct {
	Cells memory.Buffer
	N     int64
}

// Name implements [kernel.Kernel].
func (*Signs) Name() string { return "signs" }

// OnHost implements [kernel.Kernel].
func (s *Signs) OnHost(h kernel.Host) error {
	cells := kernel.Cells(h, s.Cells)[:s.N]
	for i, cell := range cells {
		cells[i] = math.Copysign(1, cell)
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (s *Signs) OnGPU(g kernel.GPU) error {
	return g.Launch(signsCode, kernel.GridFor(s.N), kernel.Pointer(s.Cells), kernel.Int(s.N))
}

// Negate negates the first N cells of a buffer.
type Negate struct {
	Cells memory.Buffer
	N     int64
}

// Name implements [kernel.Kernel].
func (*Negate) Name() string { return "negate" }

// OnHost implements [kernel.Kernel].
func (n *Negate) OnHost(h kernel.Host) error {
	cells := kernel.Cells(h, n.Cells)
	kernel.Split(h, n.N, 1, func(first, end int64) { floats.Scale(-1, cells[first:end]) })
	return nil
}

// OnGPU implements [kernel.Kernel].
func (n *Negate) OnGPU(g kernel.GPU) error {
	return g.Launch(negateCode, kernel.GridFor(n.N), kernel.Pointer(n.Cells), kernel.Int(n.N))
}
