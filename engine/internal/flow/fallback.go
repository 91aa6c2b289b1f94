package flow

import (
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// What a device with limits of its own needs of the graph.

// withinAlloc returns bytes, or the most that the device gives in one piece if that is less.
func (g *Graph) withinAlloc(bytes int64) int64 {
	if most := g.cfg.Device.Info().MaxAlloc; most > 0 {
		return min(bytes, most/alignment*alignment)
	}
	return bytes
}

// watched returns k and its timer in a form that charges the operator under way with a fall-back to the host.
func (g *Graph) watched(k kernel.Kernel, timer device.Timer, cells int64) (kernel.Kernel, device.Timer) {
	if !g.processor.FallsBack {
		return k, timer
	}
	w := &watchedKernel{Kernel: k, act: g.act, bytes: cells * kernel.CellSize}
	if timer == nil {
		return w, nil
	}
	return w, func(start, end time.Time) {
		if !w.onHost.Load() {
			timer(start, end)
		}
	}
}

type watchedKernel struct {
	kernel.Kernel
	act    *stats.Activity
	bytes  int64
	onHost atomic.Bool
}

func (w *watchedKernel) OnHost(h kernel.Host) error {
	w.onHost.Store(true)
	defer w.act.Record(stats.Event{Kind: stats.HostFallback, Bytes: w.bytes, Object: w.Name()}, w.act.Now())
	return w.Kernel.OnHost(h)
}
