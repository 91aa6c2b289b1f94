package pairs

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

var gatherCode = kernel.Load("gather", source("gather.cu"))

// Gather folds a sink's partial results for Rows x Cols cells into one tile of its result.
type Gather struct {
	Reduction kernel.Reduction
	// Partials has Chunks matrices of Length cells, and for a sum as many again. The first cell to fold is number First,
	// and the next row and column of the result lie so many steps further.
	Partials              memory.Buffer
	Chunks, Length, First int64
	RowStep, ColStep      int64

	To kernel.Result
	// Single says that the result is float32. It then has no carries, and is not added to.
	Single             bool
	Rows, Cols, Stride int64
}

// Name implements [kernel.Kernel].
func (*Gather) Name() string { return "gather pairs" }

// OnHost implements [kernel.Kernel].
func (k *Gather) OnHost(h kernel.Host) error {
	partials := kernel.Cells(h, k.Partials)
	var to kernel.Target
	var singles []float32
	if k.Single {
		singles = memory.View[float32](h.Bytes(k.To.Dst))
	} else {
		to = kernel.Target{Values: kernel.Cells(h, k.To.Dst), Carries: kernel.Cells(h, k.To.Carry), Accumulate: k.To.Accumulate}
	}
	kernel.Split(h, k.Rows, k.Cols*k.Chunks, func(first, end int64) {
		for row := first; row < end; row++ {
			for col := range k.Cols {
				t := kernel.Tally{Value: k.Reduction.Identity()}
				for chunk := range k.Chunks {
					at := k.First + chunk*k.Length + row*k.RowStep + col*k.ColStep
					part := kernel.Tally{Value: partials[at]}
					if k.Reduction == kernel.Sum {
						part.Carry = partials[at+k.Chunks*k.Length]
					}
					t = k.Reduction.Merge(t, part)
				}
				if k.Single {
					singles[row*k.Stride+col] = float32(t.Settled().Value)
				} else {
					k.Reduction.Settle(to, int(row*k.Stride+col), t)
				}
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Gather) OnGPU(g kernel.GPU) error {
	return g.Launch(gatherCode, kernel.GridFor(k.Rows*k.Cols), slices.Concat(
		kernel.Pointers(k.Partials, k.To.Dst, k.To.Carry), []kernel.Arg{kernel.Bool(k.To.Accumulate), kernel.Bool(k.Single)},
		kernel.Ints(int64(k.Reduction), k.Chunks, k.Length, k.First, k.RowStep, k.ColStep, k.Rows, k.Cols, k.Stride))...)
}
