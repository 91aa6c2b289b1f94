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
	"github.com/spillway-engine/spillway/internal/journal"
)

type gpu struct {
	system  *system
	card    card
	context uintptr

	life   sync.RWMutex // read-locked from enter to leave, and locked by Close
	closed atomic.Bool
	lost   atomic.Pointer[error] // why the context no longer works

	streams [bounds.Queues]stream
	// eagerUntil is the last compute ticket that gets an event whether or not one is asked for.
	eagerUntil atomic.Uint64
	waiters    atomic.Int32

	// peers holds the other devices whose memory the driver has been asked to open to this one.
	peers sync.Map

	held     holdings
	modules  *modules
	vendors  vendors
	compiles journal.Compiles
	blas     blas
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
	g := &gpu{system: sys, card: found, held: newHoldings()}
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

// Compiles implements [journal.Compiler].
func (g *gpu) Compiles() *journal.Compiles { return &g.compiles }

func (g *gpu) usable() error {
	if g.closed.Load() {
		return device.ErrClosed
	}
	if lost := g.lost.Load(); lost != nil {
		return *lost
	}
	return nil
}

func (g *gpu) Close() error {
	g.closed.Store(true)
	g.life.Lock()
	defer g.life.Unlock()
	if g.context == 0 {
		return nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	c := &caller{driver: g.system.driver, gpu: g}
	errs := []error{c.call(cuCtxSetCurrent, g.context)}
	for i := range g.streams {
		errs = append(errs, g.streams[i].drain(c))
	}
	errs = append(errs, g.vendors.close(), g.blas.close(c), g.held.close(c), g.modules.close(c))
	for i := range g.streams {
		errs = append(errs, g.streams[i].close(c))
	}
	errs = append(errs, c.call(cuDevicePrimaryCtxRelease, g.card.handle))
	g.context = 0
	if lost := g.lost.Load(); lost != nil {
		return *lost // and not once for each call
	}
	return errors.Join(errs...)
}
