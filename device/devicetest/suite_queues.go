package devicetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// stall is long beside the time that the host takes to queue a few operations.
const stall = 20 * time.Millisecond

func checkTickets(r rig) {
	b := r.alloc(3)
	for _, q := range queues {
		r.wait(q, 0)
	}
	for range 3 {
		up, compute, down := r.dev.Queued(device.Upload), r.dev.Queued(device.Compute), r.dev.Queued(device.Download)
		r.Equal(up+1, r.upload(part(b, 0, 1), []float64{1}))
		r.NoError(r.dev.Zero(part(b, 1, 1), nil))
		r.Equal(compute+2, r.launch(&kernel.Fill{Dst: part(b, 2, 1)}))
		r.NoError(r.dev.Order(device.Download, device.Upload, up+1))
		r.Equal(down+1, r.download(make([]float64, 1), part(b, 0, 1)))
		for q, want := range map[device.Queue]device.Ticket{device.Upload: up + 1, device.Compute: compute + 2, device.Download: down + 1} {
			marked, err := r.dev.Mark(q)
			r.NoError(err)
			r.Equal(want, marked)
			r.Equal(want, r.dev.Queued(q))
		}
		r.settle()
	}
}

// keepsOrder holds up the queue other, uses one cell there and then on q, and
// reports whether Order made the two uses happen in that order.
func keepsOrder(r rig, q, other device.Queue) bool {
	const ballast, copies = 2 << 20, 8 // cells: milliseconds on the fastest link
	const initial, first, second = 1.0, 7.0, 9.0
	r.warm()
	cell, bulk, host := r.store([]float64{initial}), r.alloc(ballast), r.pinned(ballast, 0)
	r.NoError(r.dev.Zero(bulk, nil))
	early, late := r.pinned(1, first), r.pinned(1, second)
	use := func(q device.Queue, host []float64) device.Ticket {
		switch q {
		case device.Upload:
			return r.upload(cell, host)
		case device.Download:
			return r.download(host, cell)
		default:
			return r.launch(&kernel.Fill{Dst: cell, Value: host[0]})
		}
	}
	r.settle()
	for range copies {
		switch other {
		case device.Upload:
			r.upload(bulk, host)
		case device.Download:
			r.download(host, bulk)
		default:
			r.launch(kernel.Stall(stall / copies))
		}
	}
	r.NoError(r.dev.Order(q, other, use(other, early)))
	use(q, late)
	final := r.load(cell)[0]
	switch {
	case other == device.Download && q == device.Download:
		return early[0] == initial && late[0] == initial
	case other == device.Download:
		return early[0] == initial && final == second
	case q == device.Download:
		return late[0] == first
	default:
		return final == second
	}
}

// checkLanes passes a cell from lane to lane. Each is held up, and then overwrites it and multiplies it into a total.
func checkLanes(r rig) {
	dev, ok := r.dev.(interface {
		Lane(l kernel.Lane) device.Device
	})
	if !ok {
		return
	}
	r.warm()
	cell, total, last, want := kernel.View{Buffer: r.alloc(1), Stride: 1}, r.store([]float64{0}), device.Compute, 0.0
	for i := range 3 * kernel.Lanes {
		l := kernel.Lane((i + 1) % (1 + kernel.Lanes))
		lane, q := dev.Lane(l), device.Queue(l.Queue())
		r.NoError(r.dev.Order(q, last, r.dev.Queued(last)))
		r.NoError(lane.Launch(&kernel.Fill{Dst: cell.Buffer, Value: float64(i)}, nil))
		r.NoError(lane.Launch(kernel.Stall(stall/8), nil))
		r.NoError(lane.Launch(&kernel.Gemm{M: 1, N: 1, K: 1, A: cell, B: cell, C: kernel.View{Buffer: total, Stride: 1}, Accumulate: true}, nil))
		r.Equal(r.dev.Queued(q), lane.Queued(device.Compute))
		last, want = q, want+float64(i*i)
	}
	r.wait(last, r.dev.Queued(last))
	r.Equal([]float64{want}, r.load(total))
}

// checkOneSlab has the three queues work on neighbouring ranges of one slab, with no order among them.
func checkOneSlab(r rig) {
	const n, rounds = 100_001, 8
	r.warm()
	b := r.store(slices.Repeat([]float64{-1}, 3*n*rounds))
	var want []float64
	var seen [][]float64
	for round := range rounds {
		value := float64(2*round + 1)
		seen = append(seen, make([]float64, n))
		r.launch(&kernel.Fill{Dst: part(b, 3*round*n, n), Value: value})
		r.upload(part(b, (3*round+1)*n, n), slices.Repeat([]float64{value + 1}, n))
		r.download(seen[round], part(b, (3*round+2)*n, n))
		for _, v := range []float64{value, value + 1, -1} {
			want = append(want, slices.Repeat([]float64{v}, n)...)
		}
	}
	r.True(slices.Equal(want, r.load(b)), "one queue has undone the work of another")
	r.True(slices.Equal(slices.Repeat([]float64{-1}, n*rounds), slices.Concat(seen...)))
}

// checkRoundTrip passes values through one block of the host's again and again, as evictions do, and waits only at the end.
func checkRoundTrip(r rig) {
	r.warm()
	for _, n := range []int{1, 1000, 300_000} {
		const rounds = 4
		from, to, host := r.alloc(n), r.alloc(rounds*n), r.pinned(n, -1)
		var want []float64
		for round := range rounds {
			r.launch(kernel.Stall(stall / 10))
			r.NoError(r.dev.Order(device.Compute, device.Download, r.dev.Queued(device.Download)))
			r.NoError(r.dev.Order(device.Download, device.Compute, r.launch(&kernel.Fill{Dst: from, Value: float64(round)})))
			r.NoError(r.dev.Order(device.Download, device.Upload, r.dev.Queued(device.Upload)))
			r.NoError(r.dev.Order(device.Upload, device.Download, r.download(host, from)))
			r.upload(part(to, round*n, n), host)
			want = append(want, slices.Repeat([]float64{float64(round)}, n)...)
		}
		r.True(slices.Equal(want, r.load(to)), "an upload of %d cells did not read what the download before it wrote", n)
	}
}

func checkTimers(r rig) {
	r.warm()
	b, host := r.alloc(1<<17), r.pinned(1<<17, 1)
	timed := func(q device.Queue, least time.Duration, queue func(device.Timer) error) {
		var calls atomic.Int32
		var start, end time.Time
		before := time.Now()
		r.NoError(queue(func(from, to time.Time) {
			start, end = from, to
			calls.Add(1)
		}))
		r.wait(q, r.dev.Queued(q))
		r.EqualValues(1, calls.Load())
		r.False(start.Before(before), "it starts after it was queued")
		r.False(end.After(time.Now()), "it ends before Wait returns")
		r.GreaterOrEqual(end.Sub(start), least)
	}
	for range 2 {
		timed(device.Compute, stall*9/10, func(timer device.Timer) error { return r.dev.Launch(kernel.Stall(stall), timer) })
		timed(device.Compute, 0, func(timer device.Timer) error { return r.dev.Zero(b, timer) })
		timed(device.Upload, 1, func(timer device.Timer) error {
			_, err := r.dev.Upload(b, memory.Bytes(host), timer)
			return err
		})
		timed(device.Download, 1, func(timer device.Timer) error {
			_, err := r.dev.Download(memory.Bytes(host), b, timer)
			return err
		})
	}
}

func checkCancel(r rig) {
	r.warm()
	const long = 10 * stall
	ctx, cancel := context.WithCancel(r.t.Context())
	cancel()
	start := time.Now()
	ticket := r.launch(kernel.Stall(long))
	// A device that computes inside Launch has nothing left to wait for.
	pending := time.Since(start) < long/10
	if err := r.dev.Wait(ctx, device.Compute, ticket); err != nil || pending {
		r.ErrorIs(err, context.Canceled)
	}
	r.wait(device.Compute, ticket)
	r.GreaterOrEqual(time.Since(start), long*9/10, "a cancelled Wait leaves the work queued")
}

// checkLongQueue queues thousands of timed operations, and waits only for the last.
func checkLongQueue(r rig) {
	const n = 2500
	b := r.alloc(n)
	var calls atomic.Int32
	want := make([]float64, n)
	for i := range want {
		want[i] = float64(i)
		r.NoError(r.dev.Launch(&kernel.Fill{Dst: part(b, i, 1), Value: want[i]}, func(_, _ time.Time) { calls.Add(1) }))
	}
	r.True(slices.Equal(want, r.load(b)))
	r.EqualValues(n, calls.Load())
}

// checkGoroutines uses the device from goroutines that keep changing threads.
func checkGoroutines(r rig) {
	const goroutines = 64
	rounds := 10
	if testDevice() != "cpu" { // a run that is meant for a card takes the time
		rounds = 100
	}
	ones := slices.Repeat([]float64{1}, 100*100)
	errs := make([]error, goroutines)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			for round := 0; round < rounds && errs[i] == nil; round++ {
				errs[i] = sumOnes(r.t.Context(), r.dev, ones)
			}
		})
	}
	wg.Wait()
	r.NoError(errors.Join(errs...))
}

// sumOnes uploads 100 x 100 ones, yields, sums them and frees them.
func sumOnes(ctx context.Context, dev device.Device, ones []float64) (err error) {
	const side = 100
	slab, err := dev.Alloc((side*side + side) * kernel.CellSize)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Free(slab)) }()
	all := device.Buffer{Slab: slab, Size: slab.Size()}
	x, sums := kernel.View{Buffer: all, Stride: side}, kernel.View{Buffer: part(all, side*side, side), Stride: side}
	up, errUp := dev.Upload(all, memory.Bytes(ones), nil)
	runtime.Gosched()
	errCompute := errors.Join(dev.Order(device.Compute, device.Upload, up),
		dev.Launch(&kernel.Gemm{M: 1, N: side, K: side, A: x, B: x, C: sums}, nil))
	runtime.Gosched()
	errOrder := dev.Order(device.Download, device.Compute, dev.Queued(device.Compute))
	got := make([]float64, side)
	down, errDown := dev.Download(memory.Bytes(got), sums.Buffer, nil)
	if err := errors.Join(errUp, errCompute, errOrder, errDown, dev.Wait(ctx, device.Download, down)); err != nil {
		return err
	}
	total := 0.0
	for _, sum := range got {
		total += sum
	}
	if total != side*side {
		return fmt.Errorf("the sum is %v, want %d", total, side*side)
	}
	return nil
}
