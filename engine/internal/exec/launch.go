package exec

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// Launch queues a kernel that touches about the given number of cells. Call it under a task's lease.
func (r *Runner) Launch(k kernel.Kernel, cells int64) {
	if !r.OK() {
		return
	}
	if r.recorder != nil {
		k = r.recorder.launch(k, cells)
	}
	timer := r.Act.Queue(stats.Event{Kind: stats.Kernel, Bytes: cells * kernel.CellSize, Object: k.Name()})
	var err error
	switch {
	case r.Processor.Host:
		err = r.submitToHost(k, cells, timer)
	case r.Processor.FallsBack:
		err = r.Device.Launch(watched(k, timer, r.Act, cells))
	default:
		err = r.Device.Launch(k, timer)
	}
	if err != nil {
		r.Fail(fmt.Errorf("%s kernel: %w", k.Name(), err))
		return
	}
	r.noteCompiles()
	r.Fail(r.throttle(r.costOf(k, cells)))
}

// noteCompiles charges the step under way with what the device has just compiled.
func (r *Runner) noteCompiles() {
	if r.compiler == nil {
		return
	}
	for _, c := range r.compiler.Compiles().Take() {
		if spent := r.Act.Queue(stats.Event{Kind: stats.Compile, Object: c.Entry}); spent != nil {
			spent(c.Start, c.End)
		}
	}
}

// pacer keeps the host about 100 ms ahead of a GPU at most, so that a cancelled run soon stops.
// It goes by rough rates and not by the clock, which would make runs differ.
type pacer struct {
	unmarked time.Duration
	marks    [4]device.Ticket
}

const (
	markEvery = 25 * time.Millisecond
	// Cells and multiply-adds in a nanosecond.
	memoryRate, linkRate, productRate = 256, 6, 1 << 14
)

// workOf returns the multiply-adds of a kernel that is bound by them, and else 0.
func workOf(k kernel.Kernel) int64 {
	if p, ok := k.(interface{ Work() int64 }); ok {
		return p.Work()
	}
	return 0
}

func (r *Runner) costOf(k kernel.Kernel, cells int64) time.Duration {
	work := workOf(k)
	if work == 0 && r.Tight() {
		return time.Duration(cells / linkRate)
	}
	return time.Duration(cells/memoryRate + work/productRate)
}

func (r *Runner) throttle(cost time.Duration) error {
	if r.Processor.Host {
		return nil
	}
	p := &r.pace
	if p.unmarked += cost; p.unmarked < markEvery {
		return nil
	}
	oldest := p.marks[0]
	copy(p.marks[:], p.marks[1:])
	mark, err := r.Device.Mark(device.Compute)
	if err != nil {
		return err
	}
	p.marks[len(p.marks)-1], p.unmarked = mark, 0
	return r.Device.Wait(r.Ctx, device.Compute, oldest)
}

// watched returns k and its timer in a form that charges act with a fall-back, if the card has the host run it.
func watched(k kernel.Kernel, timer device.Timer, act *stats.Activity, cells int64) (kernel.Kernel, device.Timer) {
	w := &watchedKernel{Kernel: k, act: act, bytes: cells * kernel.CellSize}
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
