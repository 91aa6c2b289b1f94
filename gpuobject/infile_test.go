package gpuobject_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/stats"
)

const stripeCells = kib / 8

var errUnreadable = errors.New("unreadable")

// stripes is a file whose kth run of stripeCells is filled with k.
type stripes struct {
	reads, closes atomic.Int64
	failAt        atomic.Int64 // the read that fails, from 1
}

func (s *stripes) Doubles(dst []float64, first int64) error {
	if s.reads.Add(1) == s.failAt.Load() || s.closes.Load() > 0 {
		return errUnreadable
	}
	for i := range dst {
		dst[i] = float64((first + int64(i)) / stripeCells)
	}
	return nil
}

func (*stripes) Singles([]float32, int64) error { return errors.ErrUnsupported }
func (*stripes) Check() error                   { return nil }
func (*stripes) Notices() []string              { return nil }

func (s *stripes) Close() error {
	s.closes.Add(1)
	return nil
}

// inFile returns an object for each of n stripes. They alone keep the file open.
func (r *rig) inFile(s *stripes, n int64) (all []*gpuobject.Object, file *backing.File) {
	r.t.Helper()
	file = backing.New(s)
	defer file.Release()
	for k := range n {
		o, err := r.NewObjectIn(gpuobject.Spec{Name: "F", Rows: 1, Cols: stripeCells}, file, k*stripeCells)
		require.NoError(r.t, err)
		all = append(all, o)
	}
	return all, file
}

func TestObjectsInAFileAreNeverWrittenToDisk(t *testing.T) {
	for _, hostBudget := range []int64{kib / 2, 4 * kib} {
		r, s := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 2 * kib, HostBudget: hostBudget}), new(stripes)
		all, _ := r.inFile(s, 12)
		for range 3 {
			for k, o := range all {
				require.NoError(t, r.scope.Prefetch(all[k+1:min(k+3, len(all))]...))
				r.touch(o)
			}
		}
		r.requireNumbered(all)
		require.Zero(t, r.total(stats.DiskWrite).Count+r.Usage().DiskUsed)
		require.NoError(t, r.scope.Free(all...))
		require.NoError(t, r.Close())
		require.EqualValues(t, 1, s.closes.Load())
	}
}

func TestAnObjectLeavesItsFileWhenItIsWrittenOrAsked(t *testing.T) {
	for _, hostBudget := range []int64{kib / 2, 2 * kib} {
		r, s := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 2 * kib, HostBudget: hostBudget}), new(stripes)
		all, file := r.inFile(s, 10)
		changed := r.fill(all[9], -1)
		r.requireNumbered(all[:9])
		require.Zero(t, s.closes.Load())
		require.NoError(t, r.scope.LeaveFile(t.Context(), file))
		require.EqualValues(t, 1, s.closes.Load())
		r.requireNumbered(all[:9])
		require.True(t, r.holds(changed, -1))
	}
}

func TestAFailedReadOfAFileLosesNothing(t *testing.T) {
	for n := range int64(6) {
		r, s := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 2 * kib, HostBudget: 2 * kib}), new(stripes)
		all, _ := r.inFile(s, 6)
		s.failAt.Store(n + 1)
		for k, o := range all {
			l, err := r.scope.Acquire(t.Context(), gpuobject.In(o))
			if int64(k) == n {
				require.ErrorIs(t, err, errUnreadable)
			} else {
				require.NoError(t, err)
				require.NoError(t, l.Release())
			}
		}
		r.requireNumbered(all)
		require.NoError(t, r.FreeAll())
		require.EqualValues(t, 1, s.closes.Load())
	}
}
