package kernel_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	_ "github.com/spillway-engine/spillway/engine" // for the families that it imports
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/nvrtc"
)

func TestEveryFamilyIsAmongTheFixedKernels(t *testing.T) {
	files, err := filepath.Glob("*/*.cu")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		if dir := filepath.Dir(file); dir == "cu" || dir == "pairs" && filepath.Base(file) != "gather.cu" || dir == "conv" && filepath.Base(file) != "slide.cu" { // a generator's
			continue
		}
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		holds := func(code *kernel.Code) bool { return strings.Contains(code.Source, string(text)) }
		assert.True(t, slices.ContainsFunc(kernel.Fixed(), holds), "the engine imports no package that loads %s", file)
	}
}

func TestEveryFixedKernelCompiles(t *testing.T) {
	_, err := nvrtc.Load(dynlib.NewestCUDA)
	if errors.Is(err, errors.ErrUnsupported) && os.Getenv("SPILLWAY_REQUIRE_NVRTC") == "" {
		t.Skip(err)
	}
	images := map[string][]byte{}
	for _, code := range kernel.Fixed() {
		if images[code.Source] == nil {
			image, err := nvrtc.Compile(code.Source, 9, 0)
			require.NoError(t, err, code.Entry)
			require.Equal(t, "\x7fELF", string(image[:4]))
			images[code.Source] = image
		}
		require.Contains(t, string(images[code.Source]), ".text."+code.Entry+"\x00")
	}
}

// compiling is a GPU that only compiles.
type compiling struct{ kernel.GPU }

func (compiling) Launch(code *kernel.Code, _ kernel.Shape, _ ...kernel.Arg) error {
	_, err := nvrtc.Compile(code.Source, 9, 0)
	return err
}

func TestAPipelineOnPackedCellsCompiles(t *testing.T) {
	if _, err := nvrtc.Load(dynlib.NewestCUDA); errors.Is(err, errors.ErrUnsupported) && os.Getenv("SPILLWAY_REQUIRE_NVRTC") == "" {
		t.Skip(err)
	}
	program := &kernel.Program{
		Operands: 1, Packed: 1, Instrs: []kernel.Instr{{Op: kernel.OpLoad, Span: kernel.PerCell}},
		Aggregates: []kernel.Aggregate{{From: kernel.PerCell, To: kernel.PerCol}},
	}
	k := &kernel.Rows{
		Program: program, Operands: make([]memory.Buffer, 1), Results: make([]kernel.Result, 1),
		Height: 9, Width: 1000, SegmentRows: 9, Processor: kernel.Processor{Units: 132},
	}
	require.NoError(t, k.OnGPU(compiling{}))
}

func TestEveryFixedKernelHasAnOpenCLForm(t *testing.T) {
	for _, code := range kernel.Fixed() {
		_, err := code.InOpenCL(2)
		require.Equal(t, code.Entry == "stall", err != nil, "%s: %v", code.Entry, err)
	}
}

// launchOf is a kernel that asks for code, and queues nothing.
type launchOf struct {
	kernel.Fill
	code *kernel.Code
}

var errEnough = errors.New("enough")

func (k *launchOf) OnHost(kernel.Host) error { return errors.ErrUnsupported }

func (k *launchOf) OnGPU(g kernel.GPU) error {
	return cmp.Or(g.Launch(k.code, kernel.Shape{GridX: 1, GridY: 1, Block: kernel.OpenCLBlock}, kernel.Arg{}), errEnough)
}

func TestEveryFixedKernelBuildsOnOpenCL(t *testing.T) {
	if !strings.HasPrefix(os.Getenv("SPILLWAY_TEST_DEVICE"), "opencl") {
		t.Skip("set SPILLWAY_TEST_DEVICE=opencl")
	}
	dev := devicetest.Open(t)
	for _, code := range kernel.Fixed() {
		if _, err := code.InOpenCL(1); err == nil {
			assert.ErrorIs(t, dev.Launch(&launchOf{code: code}, nil), errEnough, code.Entry)
		}
	}
	err := dev.Launch(&launchOf{code: &kernel.Code{Entry: "k", Source: "KERNEL k(i64 n) {\n n = misspelt;\n}"}}, nil)
	require.ErrorContains(t, err, "misspelt", "the compiler's log is in the error")
}
