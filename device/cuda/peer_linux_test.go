package cuda_test

import (
	"testing"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/cuda"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

func TestPeerAccessIsOpenedOnceWhereTheHardwareHasIt(t *testing.T) {
	for _, c := range []struct {
		ordinal int
		noPeers bool
		opened  int
	}{{1, false, 1}, {1, true, 0}, {0, false, 0}} {
		b := newBench(t, func(f *cuda.Fake) { f.Cards, f.NoPeers = 2, c.noPeers })
		other, err := b.fake.Open(c.ordinal)
		b.NoError(err)
		dst, src := alloc(t, b, 16), alloc(t, other, 16)
		b.NoError(other.Launch(&kernel.Fill{Dst: src, Value: 3}, nil))
		b.NoError(other.Wait(t.Context(), device.Compute, other.Queued(device.Compute)))
		copyInto := func(dst device.Buffer) onGPU {
			return func(g kernel.GPU) error {
				return g.(interface {
					CopyFromPeer(dst, src device.Buffer) error
				}).CopyFromPeer(dst, src)
			}
		}
		b.launch(copyInto(dst))
		b.launch(copyInto(dst))
		b.Error(b.Launch(copyInto(dst.From(8)), nil), "the source is too long")
		got := make([]float64, 2)
		b.NoError(fetch(t, b, memory.Bytes(got), dst))
		b.Equal([]float64{3, 3}, got)
		b.Equal(c.opened, b.fake.Calls("cuCtxEnablePeerAccess"))
		b.NoError(other.Close())
		b.ErrorIs(b.Launch(copyInto(dst), nil), device.ErrClosed)
	}
}
