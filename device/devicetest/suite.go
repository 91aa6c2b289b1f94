package devicetest

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

// Run checks all that the [device.Device] interface promises, and every family of kernels. It calls
// open for a fresh device before each case, and closes that afterwards.
func Run(t *testing.T, open func() device.Device) {
	run := func(name string, check func(rig)) {
		t.Run(name, func(t *testing.T) { check(newRig(t, open())) })
	}
	run("Info", checkInfo)
	run("Copies", checkCopies)
	run("Offsets", checkOffsets)
	run("ZeroAndFill", checkZeroAndFill)
	run("Empty", checkEmpty)
	run("BadInput", checkBadInput)
	run("OutOfMemory", checkOutOfMemory)
	run("Close", checkClose)
	run("Gemm", checkGemm)
	run("GemmNaN", checkGemmNaN)
	run("Replay", checkReplay)
	run("Lanes", checkLanes)
	run("Tickets", checkTickets)
	run("OneSlab", checkOneSlab)
	run("RoundTrip", checkRoundTrip)
	run("Timers", checkTimers)
	run("Cancel", checkCancel)
	run("LongQueue", checkLongQueue)
	run("Goroutines", checkGoroutines)
	t.Run("Kernels", func(t *testing.T) { runKernels(t, open) })
	for _, q := range queues {
		for _, other := range queues {
			run("Order/"+queueNames[q]+"_after_"+queueNames[other], func(r rig) {
				r.True(keepsOrder(r, q, other), "the later operation overtook the earlier")
			})
		}
	}
}

func checkInfo(r rig) {
	info := r.dev.Info()
	r.NotEmpty(info.ID)
	r.NotEmpty(info.Name)
	r.Positive(info.Units)
	r.True(info == r.dev.Info(), "Info is comparable, and does not change")
	free, total, err := r.dev.Memory()
	r.NoError(err)
	r.Positive(free)
	r.LessOrEqual(free, total)
}

func checkCopies(r rig) {
	const most = 5<<20 + 8
	random := rand.NewChaCha8([32]byte{1})
	pinned := func() []byte { return memory.Bytes(r.pinned(most/kernel.CellSize, 0)) }
	for _, host := range [][2][]byte{{pinned(), pinned()}, {make([]byte, most), make([]byte, most)}} {
		for _, size := range []int{1, 7, 8, 4096, 64 << 10, 64<<10 + 1, 1 << 20, most - 3} {
			src, dst := host[0][:size], host[1][:size]
			_, _ = random.Read(src) // it never fails
			slab, err := r.dev.Alloc(int64(size))
			r.NoError(err)
			r.EqualValues(size, slab.Size())
			b := device.Buffer{Slab: slab, Size: int64(size)}
			up, err := r.dev.Upload(b, src, nil)
			r.NoError(err)
			r.NoError(r.dev.Order(device.Download, device.Upload, up))
			down, err := r.dev.Download(dst, b, nil)
			r.NoError(err)
			r.wait(device.Download, down)
			r.True(bytes.Equal(src, dst), "%d bytes came back changed", size)
			r.NoError(r.dev.Free(slab))
		}
	}
}

func checkOffsets(r rig) {
	b := r.store([]float64{0, 1, 2, 3, 4, 5, 6, 7})
	r.upload(part(b, 2, 4), []float64{20, 30})
	r.Equal([]float64{0, 1, 20, 30, 4, 5, 6, 7}, r.load(b))
	got := []float64{-1, -1, -1}
	r.wait(device.Download, r.download(got[:2], part(b, 3, 5)))
	r.Equal([]float64{30, 4, -1}, got)
}

func checkZeroAndFill(r rig) {
	for _, n := range []int{1, 255, 257, 300_001} {
		b := r.store(slices.Repeat([]float64{1}, 2*n+3))
		r.launch(&kernel.Fill{Dst: part(b, 1, n), Value: -2.5})
		r.NoError(r.dev.Zero(part(b, n+2, n), nil))
		one := []float64{1}
		want := slices.Concat(one, slices.Repeat([]float64{-2.5}, n), one, make([]float64, n), one)
		r.True(slices.Equal(want, r.load(b)), "%d cells", n)
	}
}

func checkEmpty(r rig) {
	b, empty := r.store([]float64{5}), r.alloc(0)
	for _, nothing := range []device.Buffer{{}, empty, part(b, 1, 0)} {
		r.wait(device.Upload, r.upload(nothing, nil))
		r.wait(device.Download, r.download(nil, nothing))
		r.NoError(r.dev.Zero(nothing, nil))
		r.launch(&kernel.Fill{Dst: nothing, Value: 1})
	}
	r.Equal([]float64{5}, r.load(b))
	r.NoError(r.dev.Free(empty.Slab))
}

// refused checks that a call on q failed, at once or by the next Wait.
func (r rig) refused(what string, q device.Queue, err error) {
	if err == nil {
		err = r.dev.Wait(r.t.Context(), q, r.dev.Queued(q))
	}
	r.Error(err, what)
}

type alienSlab struct{}

func (alienSlab) Size() int64 { return 32 }

func checkBadInput(r rig) {
	b, freed := r.store([]float64{1, 2, 3, 4}), r.alloc(4)
	r.NoError(r.dev.Free(freed.Slab))
	r.Error(r.dev.Free(freed.Slab), "second Free")
	r.Error(r.dev.Free(nil))
	for what, bad := range map[string]device.Buffer{
		"past the end": part(b, 2, 3), "before the start": part(b, -1, 2), "negative size": part(b, 2, -1),
		"huge": b.Slice(8, math.MaxInt64), "freed": freed, "alien": {Slab: alienSlab{}, Size: 32},
	} {
		_, err := r.dev.Upload(bad, make([]byte, 8), nil)
		r.refused("upload: "+what, device.Upload, err)
		_, err = r.dev.Download(make([]byte, 8), bad, nil)
		r.refused("download: "+what, device.Download, err)
		r.refused("zero: "+what, device.Compute, r.dev.Zero(bad, nil))
		r.refused("fill: "+what, device.Compute, r.dev.Launch(&kernel.Fill{Dst: bad}, nil))
	}
	_, err := r.dev.Upload(part(b, 0, 1), make([]byte, 9), nil)
	r.refused("upload of too much", device.Upload, err)
	_, err = r.dev.Download(make([]byte, 9), part(b, 0, 1), nil)
	r.refused("download of too much", device.Download, err)
	r.refused("no kernel", device.Compute, r.dev.Launch(nil, nil))
	_, err = r.dev.Alloc(-1)
	r.Error(err)
	for _, q := range queues {
		r.Error(r.dev.Wait(r.t.Context(), q, r.dev.Queued(q)+1), "a ticket never given out")
		r.Error(r.dev.Order(device.Compute, q, r.dev.Queued(q)+1), "a ticket never given out")
	}
	r.Error(r.dev.Wait(r.t.Context(), 99, 0), "no such queue")
	r.Error(r.dev.Order(99, device.Upload, 0), "no such queue")
	r.Equal([]float64{1, 2, 3, 4}, r.load(b), "the device works on, and nothing changed")
}

func checkOutOfMemory(r rig) {
	_, total, err := r.dev.Memory()
	r.NoError(err)
	for _, size := range []int64{2 * total, math.MaxInt64} {
		_, err = r.dev.Alloc(size)
		r.ErrorIs(err, device.ErrOutOfMemory)
	}
	r.Equal([]float64{3}, r.load(r.store([]float64{3})))
}

func checkClose(r rig) {
	b, got := r.alloc(1<<17), make([]float64, 1<<17)
	r.launch(kernel.Stall(stall))
	r.NoError(r.dev.Order(device.Download, device.Compute, r.launch(&kernel.Fill{Dst: b, Value: 7})))
	ticket := r.download(got, b)
	r.NoError(r.dev.Close())
	r.True(slices.Equal(slices.Repeat([]float64{7}, len(got)), got), "Close waits for queued work")
	r.NoError(r.dev.Close())

	_, _, errMemory := r.dev.Memory()
	_, errAlloc := r.dev.Alloc(8)
	_, errUpload := r.dev.Upload(b, make([]byte, 8), nil)
	_, errDownload := r.dev.Download(make([]byte, 8), b, nil)
	_, errMark := r.dev.Mark(device.Compute)
	for method, err := range map[string]error{
		"Memory": errMemory, "Alloc": errAlloc, "Upload": errUpload, "Download": errDownload, "Mark": errMark,
		"Free": r.dev.Free(b.Slab), "Pin": r.dev.Pin(nil), "Unpin": r.dev.Unpin(nil),
		"Zero": r.dev.Zero(b, nil), "Launch": r.dev.Launch(&kernel.Fill{Dst: b}, nil),
		"Order": r.dev.Order(device.Compute, device.Download, ticket),
		"Wait":  r.dev.Wait(context.Background(), device.Download, ticket),
	} {
		r.ErrorIs(err, device.ErrClosed, method)
	}
}
