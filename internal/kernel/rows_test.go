package kernel

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// limits is a GPU that only checks launches against what every card allows.
type limits struct {
	t        *testing.T
	launches int
}

func (*limits) Gemm(*Gemm) error { return nil }

func (l *limits) Launch(_ *Code, shape Shape, args ...Arg) error {
	l.launches++
	require.LessOrEqual(l.t, 8*len(args), 4096)
	require.LessOrEqual(l.t, shape.GridY, 65535)
	require.LessOrEqual(l.t, shape.Block, 1024)
	require.Positive(l.t, min(shape.GridX, shape.GridY, shape.Block))
	return nil
}

func TestTheWidestRowsStayWithinACardsLimits(t *testing.T) {
	program := &Program{
		Instrs:     []Instr{{Op: OpColNumber, Span: PerCol}},
		Aggregates: []Aggregate{{Reduction: Sum, From: PerCell}},
	}
	for _, width := range []int64{2, 8192, 8193, 1 << 23, 1 << 27} {
		r := &Rows{Program: program, Results: make([]Result, 1), Height: 1, Width: width, SegmentRows: 1, Processor: Processor{Units: 132}}
		gpu := &limits{t: t}
		require.NoError(t, r.OnGPU(gpu))
		require.Positive(t, gpu.launches)
	}
}
