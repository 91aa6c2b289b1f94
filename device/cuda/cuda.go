// Package cuda is the device for NVIDIA's cards.
//
// It needs no cgo and no toolkit to build. At run time it needs a driver for
// CUDA 12 or later and NVRTC, and uses cuBLAS for products where that is found.
// Libraries are sought in $SPILLWAY_CUDA_PATH, the loader's path, $CUDA_HOME and
// /usr/local/cuda, and conda's and pip's folders. Compiled kernels are kept in
// $SPILLWAY_CACHE_DIR, by default "spillway" in the user's cache folder.
//
// A device works in its card's primary context, which it leaves current on the
// threads that called it. A copy to or from memory that is not pinned is right,
// but slow, and may block until its queue has caught up.
package cuda

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/device/internal/gpubase"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// opened is what the lanes of an open card share.
type opened struct {
	gpubase.Device
	system  *system
	card    card
	context uintptr

	streams [bounds.MostQueues]stream
	lanes   [1 + kernel.Lanes]gpu
	waiters atomic.Int32

	// peers holds the other devices whose memory the driver has been asked to open to this one.
	peers sync.Map

	slabs     gpubase.Set[*slab]
	pinned    gpubase.Set[uintptr]
	modules   *modules
	mail      mail
	foresight foresight
}

// Open returns the card with the given number, counting from 0.
// Any error wraps [device.ErrUnavailable] and says what is missing.
func Open(ordinal int) (device.Device, error) {
	sys, err := installed()
	if err != nil {
		return nil, unavailable(ordinal, err)
	}
	return sys.open(ordinal)
}

func (sys *system) open(ordinal int) (device.Device, error) {
	found, err := sys.card(ordinal)
	if err != nil {
		return nil, unavailable(ordinal, err)
	}
	compile, _, err := sys.compilerFor(found)
	if err != nil {
		return nil, unavailable(ordinal, err)
	}
	shared := &opened{system: sys, card: found}
	shared.layLanes()
	g := &shared.lanes[0]
	g.ID, g.Copy, g.Lanes, g.foresight.gpu = found.id(), g.copy, kernel.Lanes, g
	for i := range g.streams {
		g.streams[i].Progress = &g.Progress[i]
	}
	if g.modules, err = newModules(compile); err != nil {
		return nil, unavailable(ordinal, err)
	}
	if g.context, err = (&caller{driver: sys.driver}).get(cuDevicePrimaryCtxRetain, found.handle); err != nil {
		return nil, unavailable(ordinal, err)
	}
	if err := g.openStreams(); err != nil {
		return nil, unavailable(ordinal, errors.Join(err, g.Close()))
	}
	return g, nil
}

func (g *gpu) openStreams() error {
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	for i := range g.streams {
		if err := g.streams[i].open(c); err != nil {
			return err
		}
	}
	return nil
}

func (g *gpu) Info() device.Info { return g.card.info() }

func (g *gpu) Close() error { return g.Shut(g.release) }

func (g *gpu) release() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	c := &caller{driver: g.system.driver, gpu: g}
	errs := []error{c.call(cuCtxSetCurrent, g.context)}
	for i := range g.streams {
		errs = append(errs, g.streams[i].drain(c))
	}
	errs = append(errs, g.closeLanes(c), g.mail.close(c), g.releaseMemory(c), g.modules.close(c))
	for i := range g.streams {
		errs = append(errs, g.streams[i].close(c))
	}
	errs = append(errs, c.call(cuDevicePrimaryCtxRelease, g.card.handle))
	return errors.Join(errs...)
}
