package conv_test

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
	"github.com/spillway-engine/spillway/internal/nvrtc"
)

// compiling is a GPU that only compiles, for one compute capability.
type compiling struct {
	kernel.GPU
	major int
}

func (g compiling) Launch(code *kernel.Code, _ kernel.Shape, _ ...kernel.Arg) error {
	_, err := nvrtc.Compile(code.Source, g.major, 0)
	return err
}

func TestConvolutionsOnMatrixUnitsCompile(t *testing.T) {
	if _, err := nvrtc.Load(dynlib.NewestCUDA); errors.Is(err, errors.ErrUnsupported) && os.Getenv("SPILLWAY_REQUIRE_NVRTC") == "" {
		t.Skip(err)
	}
	s := conv.Slide{Sweep: conv.Sweep{Channels: 32, Height: 14, Width: 14, Rows: 5, Cols: 5, StrideH: 1, StrideW: 2}, Images: 512, Filters: 64, Units: 132}
	s.OutH, s.OutW = s.OutHeight(), s.OutWidth()
	for _, s.Arithmetic = range []kernel.Arithmetic{kernel.InDouble, kernel.InSingle, kernel.InTF32} {
		for i, op := range []conv.SlideOp{conv.Convolve, conv.ConvolveData, conv.ConvolveFilter} {
			s.Op = op
			require.NoError(t, s.OnGPU(compiling{major: 8 + (i+int(s.Arithmetic))%2}))
		}
	}
}
