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

	// Single says that the partial results are float32. They are then one chunk of a Dot.
	Single bool

	// Rounded, if it is set, gets the result as float32. To may then be empty.
	To                 kernel.Result
	Rounded            memory.Buffer
	Rows, Cols, Stride int64
}

// Name implements [kernel.Kernel].
func (*Gather) Name() string { return "gather pairs" }

// OnHost implements [kernel.Kernel].
func (k *Gather) OnHost(h kernel.Host) error {
	if k.Single {
		gatherOnHost[float32](k, h)
	} else {
		gatherOnHost[float64](k, h)
	}
	return nil
}

func gatherOnHost[T float32 | float64](k *Gather, h kernel.Host) {
	partials := memory.View[T](h.Bytes(k.Partials))
	to := kernel.Target{Values: kernel.Cells(h, k.To.Dst), Carries: kernel.Cells(h, k.To.Carry), Accumulate: k.To.Accumulate}
	var rounded []float32
	if k.Rounded.Size > 0 {
		rounded = memory.View[float32](h.Bytes(k.Rounded))
	}
	kernel.Split(h, k.Rows, k.Cols*k.Chunks, func(first, end int64) {
		for row := first; row < end; row++ {
			for col := range k.Cols {
				t, place := kernel.Tally{Value: k.Reduction.Identity()}, int(row*k.Stride+col)
				for chunk := range k.Chunks {
					at := k.First + chunk*k.Length + row*k.RowStep + col*k.ColStep
					part := kernel.Tally{Value: float64(partials[at])}
					if k.Reduction == kernel.Sum {
						part.Carry = float64(partials[at+k.Chunks*k.Length])
					}
					t = k.Reduction.Merge(t, part)
				}
				if len(to.Values) > 0 {
					k.Reduction.Settle(to, place, t)
					t.Value = to.Values[place]
				}
				if rounded != nil {
					rounded[place] = float32(t.Value)
				}
			}
		}
	})
}

// OnGPU implements [kernel.Kernel].
func (k *Gather) OnGPU(g kernel.GPU) error {
	return g.Launch(gatherCode, kernel.GridFor(k.Rows*k.Cols), slices.Concat(
		kernel.Pointers(k.Partials, k.Rounded, k.To.Dst, k.To.Carry), []kernel.Arg{kernel.Bool(k.To.Accumulate), kernel.Bool(k.Single)},
		kernel.Ints(int64(k.Reduction), k.Chunks, k.Length, k.First, k.RowStep, k.ColStep, k.Rows, k.Cols, k.Stride))...)
}
