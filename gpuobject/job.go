package gpuobject

import (
	"cmp"
	"context"
	"slices"

	"github.com/spillway-engine/spillway/gpuobject/internal/arena"
	"github.com/spillway-engine/spillway/stats"
)

// background is the context of waits that no caller may cancel.
var background = context.Background()

// job is slow work that a goroutine does without the mutex: a copy between an
// object's host block and the disk, or the return of a host slab.
//
// Code that cannot go on before a job has ended returns the job as its error, and
// [Manager.persist] waits and tries again. The books change only when someone settles
// the job so, not when it ends, so no decision depends on the speed of the disk.
type job struct {
	object    *object // nil for a slab
	kind      stats.Kind
	slabBytes int64
	act       *stats.Activity

	done           chan struct{}
	fenceErr, err  error // of the device and of the work; valid once ended
	ended, settled bool
}

func (*job) Error() string { return "the disk is busy" }

func pending(err error) *job {
	j, _ := err.(*job) //nolint:errorlint // a job is never wrapped
	return j
}

func (j *job) writes() bool { return j.object != nil && j.kind == stats.DiskWrite }

// unwanted reports a job that holds memory which nobody is about to use.
func (j *job) unwanted() bool {
	o := j.object
	return o == nil || o.freed || !j.writes() && o.prefetches == 0 && o.locks() == 0
}

func (d *diskTier) find(match func(*job) bool) *job {
	if i := slices.IndexFunc(d.jobs, match); i >= 0 {
		return d.jobs[i]
	}
	return nil
}

// start runs work once the device has passed after, and passes it the error of that wait.
func (m *Manager) start(j *job, after arena.Fence, work func(fenceErr error) error) *job {
	j.done = make(chan struct{})
	m.disk.jobs = append(m.disk.jobs, j)
	m.busy.Go(func() {
		defer close(j.done)
		fenceErr := m.await(background, after)
		err := work(fenceErr)
		m.mu.Lock()
		defer m.mu.Unlock()
		j.fenceErr, j.err, j.ended = fenceErr, err, true
		if j.object == nil || j.object.freed {
			m.failure = cmp.Or(m.failure, m.settle(j))
		}
	})
	return j
}

// abandonJob leaves the object's host block and its record or file to its job, which frees them when it ends.
func (o *object) abandonJob() {
	m, j := o.m, o.job
	ghost := &object{m: m, size: o.size, spec: o.spec, freed: true, host: o.host, disk: o.disk, origin: o.origin, job: j}
	j.object, ghost.host.Owner = ghost, ghost
	delete(m.disk.objects, o)
	delete(m.disk.inFiles, o)
	o.host, o.disk, o.origin, o.job, o.onHost, o.onDisk = nil, nil, nil, nil, false, false
	if j.ended {
		m.failure = cmp.Or(m.failure, m.settle(j))
	}
}

// settle enters the result of a job that has ended into the books.
func (m *Manager) settle(j *job) (err error) {
	if j.settled || m.closed {
		return nil
	}
	j.settled = true
	m.disk.jobs = slices.DeleteFunc(m.disk.jobs, func(other *job) bool { return other == j })
	o := j.object
	if o == nil {
		m.host.leaving -= j.slabBytes
		return cmp.Or(j.fenceErr, j.err)
	}
	o.job = nil
	switch failure := cmp.Or(j.fenceErr, j.err); {
	case o.freed:
		o.dropBacking()
		return j.fenceErr
	case j.writes():
		if err = o.wrote(failure); o.onDisk && o.hostLocks == 0 && o.dev == nil {
			o.dropHost() // which is what it was written for
		}
	default:
		if err = o.read(failure, j.act); o.locks() == 0 {
			err = j.fenceErr
		}
	}
	o.shedHost()
	o.relist()
	return err
}

// persist calls try until that returns something other than a job. In between it gives up the mutex.
func (m *Manager) persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		j := pending(err)
		if j == nil {
			return err
		}
		err = m.unlocked(func() error {
			select {
			case <-j.done:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		if err == nil {
			err = m.settle(j)
		}
		if err != nil {
			return err
		}
	}
}
