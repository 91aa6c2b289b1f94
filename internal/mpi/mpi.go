// Package mpi joins a job of Open MPI or MPICH, which it loads at run time.
//
// A process joins once. It talks from one goroutine at a time, and ends with [Job.Finish].
package mpi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"time"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/ranks"
)

// patience is how long a rank that has failed waits for the others to fail in the same way.
const patience = 2 * time.Second

// Job is this process's place in an MPI job.
type Job struct {
	lib *library
	// world has all ranks, and machine those that share memory. ending is a copy of world that only Finish uses.
	world, machine, ending *comm
	// leave takes whether to finalize MPI, on the thread that started it, and left is closed after that.
	leave chan bool
	left  chan struct{}
}

// Join loads the library at path, or with none the one that suits the launcher, and meets the other ranks.
func Join(path string) (*Job, error) {
	j := &Job{leave: make(chan bool), left: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(j.left)
		runtime.LockOSThread()
		var err error
		dynlib.KeepingSignals(func() { err = j.start(path) })
		if started <- err; err == nil && <-j.leave {
			dynlib.KeepingSignals(func() { _ = j.lib.call(j.lib.finalize) }) // the work is done, and its outcome known
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return j, nil
}

func (j *Job) start(path string) (err error) {
	launcher := FindLauncher()
	if path != "" {
		j.lib, err = load(path)
	} else {
		j.lib, err = launcher.open()
	}
	if err != nil {
		return err
	}
	l := j.lib
	if launcher.Name == openMPILauncher && l.abi == mpichABI { // which would abort, or see a job of one
		return launcher.mismatch(l, "cannot join them")
	}
	if err := l.call(l.initThread, 0, 0, threadSerialized, dynlib.Address(&l.length)); err != nil {
		return err
	} else if l.length < threadSerialized {
		return fmt.Errorf("%s (%s) was built without MPI_THREAD_SERIALIZED", l.path, l.version)
	}
	if j.world, err = l.newComm(l.world); err != nil {
		return err
	}
	if size := j.world.Size(); launcher.Name != "" && size != launcher.Size { // each process would run the whole plan for itself
		return errors.Join(launcher.mismatch(l, fmt.Sprint("sees a job of ", size)), l.call(l.finalize))
	}
	if j.machine, err = j.world.derive(l.commSplitType, l.sharedMemory, 0, l.infoNull); err != nil {
		return err
	}
	j.ending, err = j.world.derive(l.commDup)
	return err
}

// World returns all ranks.
func (j *Job) World() ranks.Comm { return j.world }

// Machine returns the ranks on this machine.
func (j *Job) Machine() ranks.Comm { return j.machine }

// Finish ends this rank's part, with an exit status that is 0 if all went well, and returns that of the job.
//
// If ranks have failed, one of them calls report, which learns whether all have. A rank that has failed
// alone does not wait for the others: it reports, and has the launcher end them.
// Finish may end the process with the status, so nothing must be left to do after it.
func (j *Job) Finish(ctx context.Context, status int, report func(all bool)) int {
	rank, first, unsound := int64(j.world.rank), int64(math.MaxInt64), int64(0)
	if j.world.abandoned || j.machine.abandoned {
		unsound = 1
	}
	if status != 0 {
		if first = rank; ctx.Err() != nil {
			first += int64(j.world.size) // it may have been stopped for another's failure, which says more
		}
		// Lower ranks give up sooner, so that few report.
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), patience+time.Duration(bits.Len64(uint64(rank)))*patience/8)
		defer stop()
	}
	spans, err := ranks.Spans(ctx, j.ending, int64(status), first, unsound)
	switch {
	case err != nil && status == 0:
		return 1 // the job was stopped, or a rank was lost
	case err != nil:
		report(false)
		_ = j.lib.call(j.lib.abort, j.lib.world, uintptr(status)) // if it returns, the exit has the same effect
		return status
	case status != 0 && spans[1].Least == first:
		report(spans[0].Least != 0 && (first != rank || spans[1].Most < int64(j.world.size)))
	}
	// The launcher may end the job when the first rank exits, so none does before the report is out.
	_, err = ranks.Spans(ctx, j.ending, 0)
	sound := err == nil && spans[2].Most == 0
	j.leave <- sound
	if <-j.left; sound && j.lib.abi == mpichABI {
		// MPICH signs off from its launcher in an atexit handler, which Go's exit would not run.
		dynlib.Call(j.lib.exit.address, uintptr(spans[0].Most))
	}
	return int(spans[0].Most)
}
