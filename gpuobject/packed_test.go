package gpuobject_test

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/stats"
)

// packed returns an object of 64 KiB whose cells are v, and which takes next to nothing.
func (r *rig) packed(v float64) *gpuobject.Object {
	r.t.Helper()
	o := r.write(r.object("packed", 64*kib), v)
	size, err := r.scope.Pack(r.t.Context(), o, 32*kib)
	require.NoError(r.t, err)
	require.Less(r.t, size, int64(kib))
	require.True(r.t, o.State().Packed)
	return o
}

func TestAPackedObjectStaysPackedUntilItIsWritten(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 256 * kib})
	o := r.packed(2.5)
	for range 8 {
		r.fill(r.object("other", 64*kib), 1)
	}
	require.False(t, o.State().OnDevice)
	before := r.total(stats.Upload).Bytes
	require.True(t, r.holds(r.copy(r.object("copy", 64*kib), o), 2.5))
	require.Less(t, r.total(stats.Upload).Bytes-before, int64(kib))
	require.True(t, r.holds(o, 2.5))
	require.True(t, o.State().Packed)

	require.NoError(t, r.acquire(gpuobject.InOut(o)).Release())
	require.False(t, o.State().Packed)
	require.True(t, r.holds(o, 2.5))
	require.True(t, r.holds(r.fill(r.packed(3), 4), 4))
}

func TestPackLeavesWhatIsLeasedOrWouldStayLarge(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 256 * kib})
	o := r.write(r.object("plain", 64*kib), 1)
	_, err := r.scope.Pack(t.Context(), o, 8)
	require.NoError(t, err)
	l := r.acquire(gpuobject.In(o))
	_, err = r.scope.Pack(t.Context(), o, 32*kib)
	require.NoError(t, err)
	require.False(t, o.State().Packed)
	require.NoError(t, l.Release())
	require.NoError(t, o.Free())
	_, err = r.scope.Pack(t.Context(), o, 32*kib)
	require.ErrorIs(t, err, gpuobject.ErrFreed)
}

func TestIndicesAfterTheCellsPackByTheirOwnRange(t *testing.T) {
	const entries, bytes = 4001, 12*4001 + 4*101
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 256 * kib})
	var want []byte
	for range entries {
		want = binary.NativeEndian.AppendUint64(want, math.Float64bits(1))
	}
	for i := range uint32(entries) {
		want = binary.NativeEndian.AppendUint32(want, i*7%256)
	}
	for i := range uint32(101) {
		want = binary.NativeEndian.AppendUint32(want, 1<<31+i*40)
	}
	o := r.object("sparse", bytes)
	l, err := r.scope.AcquireHost(t.Context(), gpuobject.Out(o))
	require.NoError(t, err)
	copy(l.Bytes(), want)
	require.NoError(t, l.Release())

	for _, offsets := range [][]int64{{0}, {4}, {8, 10}, {16, 8}, {8, bytes + 4}} {
		_, err = r.scope.Pack(t.Context(), o, bytes, offsets...)
		require.ErrorContains(t, err, "runs of int32 cannot start at", "%v", offsets)
	}
	size, err := r.scope.Pack(t.Context(), o, bytes, 8*entries, 12*entries, bytes)
	require.NoError(t, err)
	require.InDelta(t, entries+101*12/8, size, 300, "a byte for each column, and 12 bits for each other index")
	require.True(t, o.State().Packed)
	l, err = r.scope.AcquireHost(t.Context(), gpuobject.In(o))
	require.NoError(t, err)
	require.Equal(t, want, l.Bytes())
	require.NoError(t, l.Release())
}

func TestAFaultInPackingOrUnpackingLosesNoValue(t *testing.T) {
	for _, faults := range []devicetest.Faults{{Launch: 1}, {Launch: 2}, {Launch: 3}, {Upload: 1}, {Upload: 2}, {Download: 1}} {
		r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 256 * kib})
		o := r.write(r.object("packed", 64*kib), 7)
		r.dev.Arm(faults)
		_, err := r.scope.Pack(t.Context(), o, 32*kib)
		if err == nil {
			_, err = r.scope.Acquire(t.Context(), gpuobject.InOut(o))
		}
		require.Error(t, err, "%+v", faults)
		require.True(t, r.holds(o, 7), "%+v", faults)
		require.NoError(t, r.scope.Free(o))
		require.Zero(t, r.Usage().Used+r.Usage().HostUsed, "%+v", faults)
	}
}
