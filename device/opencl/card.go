package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/gpubase"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// unifiedShare is the share of the host's available memory that a device with none of its own may take. The rest is the host tier's.
const unifiedShare = 4

// card is what a platform tells of a device without making a context.
type card struct {
	ordinal          int
	platform, handle uintptr
	name, version    string
	platformName     string
	cpu              bool
	units, clockMHz  int

	total, maxAlloc, localBytes int64
	// exact says that it can be asked to round the quotients and roots of float32 correctly.
	exact bool
	// baseAlign is the bytes that a sub-buffer must start at a multiple of.
	baseAlign int64
	maxGroup  int
	maxItems  []uint64

	available, compiler, doubles, littleEndian bool
	// dedicatedLocal says that local memory is hardware of its own, and not a part of global memory.
	dedicatedLocal bool
	// unified says that the device allocates from the host's memory.
	unified     bool
	addressBits uint32
	// unreadable is the first query that failed.
	unreadable error

	shared *shared
}

func (c *card) id() string { return fmt.Sprint("opencl:", c.ordinal) }

func (c *card) info() device.Info {
	return device.Info{
		ID: c.id(), Ordinal: c.ordinal, Name: c.name, Units: c.units, ClockHz: 1e6 * int64(c.clockMHz), MaxAlloc: c.maxAlloc,
		Features: device.Features{API: device.OpenCL, SharedBytes: c.localBytes, HostMemory: c.unified, HostFallback: true, Libraries: libraries{}},
	}
}

// libraries is the [device.LibraryFinder] of every OpenCL device.
type libraries struct{}

func (libraries) Has(kind device.Library) bool {
	if kind != device.BLAS {
		return false
	}
	_, err := openBLAS()
	return err == nil
}

// installed lists the devices of all platforms, once. The list is not empty.
var installed = sync.OnceValues(func() (cards []card, err error) {
	if err := load(); err != nil {
		return nil, err
	}
	dynlib.KeepingSignals(func() { cards, err = enumerate() })
	return cards, err
})

func enumerate() (cards []card, err error) {
	platforms, err := handles(clGetPlatformIDs)
	if errors.Is(err, errNoPlatform) || err == nil && len(platforms) == 0 {
		return nil, errors.New("no OpenCL platform is installed")
	} else if err != nil {
		return nil, err
	}
	var empty []string
	for _, platform := range platforms {
		name, _ := queryText(clGetPlatformInfo, platform, platformName) // it is only shown
		devices, err := handles(clGetDeviceIDs, platform, typeAll)
		if err != nil && !errors.Is(err, errNoDevice) { // one broken platform must not hide the others
			name = fmt.Sprintf("%s (%v)", name, err)
		}
		empty = append(empty, name)
		for _, handle := range devices {
			c := card{ordinal: len(cards), platform: platform, platformName: name, handle: handle, shared: &shared{}}
			c.read()
			cards = append(cards, c)
		}
	}
	if len(cards) == 0 {
		return nil, fmt.Errorf("no OpenCL platform has a device: %s", strings.Join(empty, ", "))
	}
	return cards, nil
}

// handles calls a function whose last parameters, after args, receive a list and its length.
func handles(f *function, args ...uintptr) ([]uintptr, error) {
	var n uint32
	if err := check(f.name, status(f.rawWith(args, 0, 0, uintptr(unsafe.Pointer(&n))))); err != nil || n == 0 {
		return nil, err
	}
	list := make([]uintptr, n)
	if err := check(f.name, status(f.rawWith(args, uintptr(n), uintptr(unsafe.Pointer(&list[0])), 0))); err != nil {
		return nil, err
	}
	return list, nil
}

func attribute[T uint32 | int64](c *card, which uintptr) T {
	value, err := query[T](clGetDeviceInfo, c.handle, which)
	c.unreadable = cmp.Or(c.unreadable, err)
	return value
}

func (c *card) read() {
	name, errName := queryText(clGetDeviceInfo, c.handle, deviceName)
	version, errVersion := queryText(clGetDeviceInfo, c.handle, deviceVersion)
	items, errItems := queryBytes(clGetDeviceInfo, c.handle, deviceMaxItems)
	c.name, c.maxItems, c.unreadable = name, memory.View[uint64](items), cmp.Or(errName, errVersion, errItems)
	if words := strings.Fields(version); len(words) > 1 { // "OpenCL 3.0", and the vendor's words
		c.version = words[1]
	}
	c.cpu = attribute[int64](c, deviceType)&typeCPU != 0
	c.units, c.clockMHz = int(attribute[uint32](c, deviceUnits)), int(attribute[uint32](c, deviceClock))
	c.total, c.maxAlloc = attribute[int64](c, deviceGlobalBytes), attribute[int64](c, deviceMaxAlloc)
	c.exact = attribute[int64](c, deviceSingleConfig)&dividesExactly != 0
	c.localBytes, c.maxGroup = attribute[int64](c, deviceLocalBytes), int(attribute[int64](c, deviceMaxGroup))
	c.baseAlign, c.addressBits = max(int64(attribute[uint32](c, deviceBaseAlign))/8, wordSize), attribute[uint32](c, deviceAddressBits)
	c.available, c.compiler = attribute[uint32](c, deviceAvailable) != 0, attribute[uint32](c, deviceCompiler) != 0
	c.dedicatedLocal = attribute[uint32](c, deviceLocalType) == localDedicated
	c.littleEndian = attribute[uint32](c, deviceLittleEndian) != 0

	// A device that does not know one of these questions does not have the feature.
	doubles, _ := query[uint64](clGetDeviceInfo, c.handle, deviceDoubles)
	unified, _ := query[uint32](clGetDeviceInfo, c.handle, deviceUnified)
	c.doubles, c.unified = doubles != 0, c.cpu || unified != 0
	if available, _ := hostmem.Available(); c.unified && available > 0 {
		c.total = min(c.total, available/unifiedShare)
	}
}

// problem returns the reason why c cannot be used, or nil.
func (c *card) problem() error {
	switch {
	case c.unreadable != nil:
		return c.unreadable
	case !c.available:
		return errors.New("its driver reports it as unavailable")
	case !c.doubles:
		return errors.New("it has no float64 (cl_khr_fp64)")
	case c.version == "1.0" || c.version == "1.1":
		return fmt.Errorf("it has OpenCL %s, not 1.2 or later", c.version)
	case !c.compiler:
		return errors.New("it has no compiler")
	case c.addressBits != 64 || !c.littleEndian:
		return errors.New("it is not a 64-bit little-endian processor")
	case c.maxGroup < kernel.OpenCLBlock || len(c.maxItems) < 3 || c.maxItems[0] < kernel.OpenCLBlock:
		return fmt.Errorf("its work-groups have fewer than %d work-items", kernel.OpenCLBlock)
	}
	return nil
}

// Count returns the number of devices of all platforms. If there is none, the error says why, and wraps [device.ErrUnavailable].
func Count() (int, error) {
	cards, err := installed()
	if err != nil {
		return 0, gpubase.Unavailable(err)
	}
	return len(cards), nil
}

func find(ordinal int) (card, error) {
	cards, err := installed()
	if err == nil && (ordinal < 0 || ordinal >= len(cards)) {
		err = fmt.Errorf("there is no such device: the last is opencl:%d", len(cards)-1)
	}
	if err != nil {
		return card{}, unavailable(ordinal, err)
	}
	return cards[ordinal], nil
}

func unavailable(ordinal int, cause error) error {
	return gpubase.Unavailable(fmt.Errorf("opencl:%d is not available: %w", ordinal, cause))
}

// Description is what is known of a device, usable or not.
type Description struct {
	device.Info
	// CPU reports a platform's way to the host's own cores.
	CPU bool
	// Total is the bytes of memory that the device may use.
	Total int64
	// Libraries names the device's platform, and CLBlast if that loads.
	Libraries []string
	// Problem is the reason why [Open] would fail, or nil.
	Problem error
}

// Describe looks at a device. It fails, with an error wrapping [device.ErrUnavailable], only if there is no such device.
func Describe(ordinal int) (Description, error) {
	c, err := find(ordinal)
	if err != nil {
		return Description{}, err
	}
	d := Description{Info: c.info(), CPU: c.cpu, Total: c.total, Problem: c.problem()}
	d.Libraries = []string{fmt.Sprintf("OpenCL %s (%s)", c.version, c.platformName)}
	if d.Features.Has(device.BLAS) {
		d.Libraries = append(d.Libraries, "CLBlast")
	}
	return d, nil
}
