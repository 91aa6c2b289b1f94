package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/gpubase"
	"github.com/spillway-engine/spillway/internal/dynlib"
)

// card is what the driver tells of a card without making a context.
type card struct {
	ordinal         int
	handle          uintptr
	name            string
	total           int64
	major, minor    int
	multiprocessors int
	warpSize        int
	clockKHz        int
	features        device.Features
	driver          int // 1000 x major + 10 x minor of the newest CUDA that the driver runs
}

func (c card) id() string { return fmt.Sprint("cuda:", c.ordinal) }

// startsEarly reports that a graph can start a kernel before the one that it follows has ended.
func (c card) startsEarly() bool { return c.major >= 9 && c.driver >= 12030 }

func (c card) info() device.Info {
	return device.Info{
		ID: c.id(), Ordinal: c.ordinal, Name: c.name, Units: c.multiprocessors,
		Capability: c.capability(), WarpSize: c.warpSize, ClockHz: 1000 * int64(c.clockKHz), Features: c.features,
	}
}

func (c card) capability() string { return fmt.Sprintf("%d.%d", c.major, c.minor) }

// libraries is the [device.LibraryFinder] of the cards that take releases of CUDA up to newest.
type libraries struct {
	system *system
	newest int
	// emulates reports a card on which cuBLAS can emulate float64.
	emulates bool
}

func (l libraries) Has(kind device.Library) bool {
	blas := l.firstBLAS()
	if blas == nil { // which the others need too
		return false
	}
	var err error
	switch kind {
	case device.BLAS:
	case device.EmulatingBLAS:
		return l.emulates && blas.has(cublasSetMantissaControl)
	case device.LAPACK:
		_, err = dynlib.OpenCuSOLVER(l.newest)
	case device.DNN:
		_, err = dynlib.OpenCuDNN(l.newest)
	default:
		return false
	}
	return err == nil
}

// firstBLAS returns nil if no cuBLAS loads.
func (l libraries) firstBLAS() library {
	for lib, err := range l.system.blas(l.newest) {
		if err == nil {
			return lib
		}
	}
	return nil
}

// newestToolkit returns the latest major release of CUDA that works on both driver and card.
func (c card) newestToolkit() int {
	if 10*c.major+c.minor < 75 { // CUDA 13 begins with Turing
		return dynlib.OldestCUDA
	}
	return min(c.driver/1000, dynlib.NewestCUDA)
}

// Count returns the number of cards. If there is none, the error says why, and wraps [device.ErrUnavailable].
func Count() (int, error) {
	sys, err := installed()
	if err != nil {
		return 0, gpubase.Unavailable(err)
	}
	n, err := sys.count()
	if err != nil {
		return 0, gpubase.Unavailable(err)
	}
	return n, nil
}

func (sys *system) count() (int, error) {
	c := &caller{driver: sys.driver}
	var n uintptr
	if s := c.try(sys.driver, cuInit, 0); s != errorNoDevice {
		err := c.check(cuInit, s)
		if err == nil {
			n, err = c.get(cuDeviceGetCount)
		}
		if err != nil {
			return 0, fmt.Errorf("NVIDIA's driver does not start: %w", err)
		}
	}
	if n == 0 {
		return 0, errors.New("NVIDIA's driver finds no card")
	}
	return int(n), nil
}

func (sys *system) card(ordinal int) (card, error) {
	n, err := sys.count()
	if err != nil {
		return card{}, err
	}
	if ordinal < 0 || ordinal >= n {
		return card{}, fmt.Errorf("there is no such card: the last is cuda:%d", n-1)
	}
	c := &caller{driver: sys.driver}
	get := func(fn function, args ...uintptr) (value uintptr) {
		if err == nil {
			value, err = c.get(fn, args...)
		}
		return value
	}
	handle := get(cuDeviceGet, uintptr(ordinal))
	attribute := func(which uintptr) int { return int(get(cuDeviceGetAttribute, which, handle)) }
	found := card{
		ordinal: ordinal, handle: handle, total: int64(get(cuDeviceTotalMem, handle)),
		major: attribute(attributeMajor), minor: attribute(attributeMinor),
		multiprocessors: attribute(attributeMultiprocessors),
		warpSize:        attribute(attributeWarpSize), clockKHz: attribute(attributeClockKHz),
		driver: int(get(cuDriverGetVersion)),
	}
	found.features = device.TypicalFeatures(found.capability())
	found.features.SharedBytes = int64(attribute(attributeSharedOptIn))
	found.features.Float64Ratio = attribute(attributeFloat64Ratio)
	found.features.HostMemory = attribute(attributeIntegrated) != 0
	found.features.Libraries = libraries{sys, found.newestToolkit(), found.major >= 8}
	name := make([]byte, 256)
	if err == nil {
		err = c.call(cuDeviceGetName, c.hold(name), uintptr(len(name)), handle)
	}
	name, _, _ = bytes.Cut(name, []byte{0})
	found.name = string(name)
	return found, err
}

// compilerFor returns the compiler for c, or the reason why no kernel can run on it.
func (sys *system) compilerFor(c card) (compiler, string, error) {
	if c.driver/1000 < dynlib.OldestCUDA {
		return compiler{}, "", fmt.Errorf("NVIDIA's driver is for CUDA %d; install one for CUDA %d or later", c.driver/1000, dynlib.OldestCUDA)
	}
	return sys.compiler(c)
}

// Description is what is known of a card, usable or not.
type Description struct {
	device.Info
	// Free and Total are bytes of memory. Free is zero if the card refuses a context.
	Free, Total int64
	// Libraries names the CUDA libraries that were found for the card.
	Libraries []string
	// Problem is the reason why [Open] would fail, or nil.
	Problem error
}

// Describe looks at a card. It fails, with an error wrapping [device.ErrUnavailable], only if there is no such card.
func Describe(ordinal int) (Description, error) {
	sys, err := installed()
	if err != nil {
		return Description{}, unavailable(ordinal, err)
	}
	return sys.describe(ordinal)
}

func (sys *system) describe(ordinal int) (Description, error) {
	c, err := sys.card(ordinal)
	if err != nil {
		return Description{}, unavailable(ordinal, err)
	}
	d := Description{Info: c.info(), Total: c.total}
	d.Libraries = []string{fmt.Sprintf("CUDA driver %d.%d", c.driver/1000, c.driver%1000/10)}
	d.Free, d.Problem = sys.freeMemory(c)
	_, compiler, err := sys.compilerFor(c)
	if compiler != "" {
		d.Libraries = append(d.Libraries, compiler)
	}
	if err != nil {
		d.Problem = err
	}
	if c.features.Has(device.BLAS) {
		name := "cuBLAS"
		if failed, ok := errors.AsType[*callError](sys.startBLAS(ordinal)); ok && failed.fn >= cublasCreate {
			name = fmt.Sprintf("no cuBLAS that starts (%v)", failed)
		}
		d.Libraries = append(d.Libraries, name)
	}
	return d, nil
}

// startBLAS tries what a device does before its first product.
func (sys *system) startBLAS(ordinal int) (err error) {
	dev, err := sys.open(ordinal)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	c, err := dev.(*gpu).enter()
	if err != nil {
		return err
	}
	defer c.leave()
	return c.gpu.blas.open(c)
}

// freeMemory asks for a card's free memory, which takes a context.
func (sys *system) freeMemory(of card) (free int64, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	c := &caller{driver: sys.driver}
	context, err := c.get(cuDevicePrimaryCtxRetain, of.handle)
	if err != nil {
		return 0, err
	}
	if err = c.call(cuCtxSetCurrent, context); err == nil {
		free, _, err = c.memory()
	}
	return free, errors.Join(err, c.call(cuDevicePrimaryCtxRelease, of.handle))
}

func unavailable(ordinal int, cause error) error {
	return gpubase.Unavailable(fmt.Errorf("cuda:%d is not available: %w", ordinal, cause))
}
