// Package emulated is a test device that runs the GPU's kernels on the CPU.
//
// It compiles each kernel's CUDA source with g++, behind a header that plays the
// threads of a block as coroutines. That finds wrong indexing, parameters, alignment and
// barriers without a card. It finds no race, is slow, and needs x86-64 Linux.
package emulated

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/cpu"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// ID is the device's name.
const ID = "emulated"

//go:embed threads.txt
var header string

type emulated struct{ device.Device }

// Open returns the device.
func Open() (device.Device, error) {
	if _, err := exec.LookPath("g++"); err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return nil, fmt.Errorf("%w: emulation needs g++ on x86-64 Linux", device.ErrUnavailable)
	}
	dev, err := cpu.Open()
	return emulated{dev}, err
}

func (emulated) Info() device.Info {
	features := device.TypicalFeatures("9.0")
	features.API, features.Graphs, features.PeerCopy = device.NoAPI, false, false // there is no driver
	features.HostMemory, features.ClusterBlocks = true, 0                         // blocks run one after another
	return device.Info{ID: ID, Name: "emulated GPU", Units: 1, Capability: "9.0", WarpSize: 32, Features: features}
}

func (d emulated) Launch(k device.Kernel, timer device.Timer) error {
	if k != nil {
		k = asOnGPU{k}
	}
	return d.Device.Launch(k, timer)
}

// asOnGPU makes the CPU device take a kernel's GPU path.
type asOnGPU struct{ device.Kernel }

func (k asOnGPU) OnHost(h kernel.Host) error { return k.OnGPU(gpu{h}) }

type gpu struct{ kernel.Host }

// loaded holds each kernel's launcher. Its lock also covers a launch, since the threads' state is global.
var loaded = struct {
	sync.Mutex
	launchers map[kernel.Code]launcher
}{launchers: map[kernel.Code]launcher{}}

type launcher func(gridX, gridY, block int64, words *uint64, count int64) string

func (g gpu) Launch(code *kernel.Code, shape kernel.Shape, args ...kernel.Arg) error {
	words := make([]uint64, len(args)+1)
	for i, arg := range args {
		if words[i] = arg.Word; arg.Buffer.Slab != nil {
			slab := g.Bytes(device.Buffer{Slab: arg.Buffer.Slab, Size: arg.Buffer.Slab.Size()})
			words[i] = uint64(dynlib.Address(&slab[0])) + uint64(arg.Buffer.Offset)
		}
	}
	loaded.Lock()
	defer loaded.Unlock()
	launch, ok := loaded.launchers[*code]
	if !ok {
		var err error
		if launch, err = load(code); err != nil {
			return fmt.Errorf("%s: %w", code.Entry, err)
		}
		loaded.launchers[*code] = launch
	}
	if problem := launch(int64(shape.GridX), int64(shape.GridY), int64(shape.Block), &words[0], int64(len(args))); problem != "" {
		return fmt.Errorf("%s with %+v and %d arguments: %s", code.Entry, shape, len(args), problem)
	}
	return nil
}

func load(code *kernel.Code) (launcher, error) {
	source := header + "\n#line 1\n" + code.Source + "\nLAUNCHER(" + code.Entry + ")\n"
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	path := filepath.Join(cache, "spillway-emulated", fmt.Sprintf("%x.so", sha256.Sum256([]byte(source))))
	if _, err := os.Stat(path); err != nil {
		if err := compile(source, path); err != nil {
			return nil, err
		}
	}
	lib, err := dynlib.Open(path)
	if err != nil {
		return nil, err
	}
	var launch launcher
	err = dynlib.Bind(lib, "launch_emulated", &launch)
	return launch, err
}

func compile(source, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("g++", "-x", "c++", "-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-exceptions",
		"-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-o", partial, "-")
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("g++: %w\n%s", err, out)
	}
	return os.Rename(partial, path)
}
