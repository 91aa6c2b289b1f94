package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/stats"
)

// Share is work that the host's cores do while the card runs the runner's tasks.
type Share struct {
	// Jobs may run in any order and side by side, so no bit may depend on that.
	Jobs int
	// Bytes is what all jobs read, and Locked the most that one holds at a time.
	Bytes, Locked int64
	Do            func(job int, c *Core)
}

// Start begins a share. The step must call wait before it lets go of the tiles.
func (r *Runner) Start(s Share) (wait func()) {
	r.CutToBudget()
	ctx, act, manager, dry := r.Ctx, r.Act, r.Manager, r.Dry()
	cores := max(1, min(int64(runtime.GOMAXPROCS(0)-1), int64(s.Jobs), manager.Usage().HostBudget/4/s.Locked))
	if dry { // whose figures must be the same each time
		cores = 1
	}
	var next atomic.Int64
	work := func() (err error) {
		c := &Core{ctx: ctx, scope: manager.NewScope("the host's share"), dry: dry}
		defer c.scope.Close()
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the host's share: %v", cause)
			}
		}()
		c.scope.SetActivity(act)
		for job := next.Add(1); job <= int64(s.Jobs) && c.err == nil; job = next.Add(1) {
			s.Do(int(job-1), c)
		}
		return c.err
	}
	all := func() error {
		defer act.Record(stats.Event{Kind: stats.HostShare, Bytes: s.Bytes}, act.Now())
		var crew sync.WaitGroup
		errs := make([]error, cores)
		for i := range errs {
			crew.Go(func() { errs[i] = work() })
		}
		crew.Wait()
		return cmp.Or(errs...)
	}
	ended := make(chan error, 1)
	if dry {
		ended <- all()
	} else {
		go func() { ended <- all() }()
	}
	return func() {
		if !r.OK() {
			next.Store(int64(s.Jobs))
		}
		r.Fail(<-ended)
	}
}

// Core runs kernels on the host's copies of tiles, on one goroutine.
type Core struct {
	ctx    context.Context //nolint:containedctx // a core lives for one share
	scope  *gpuobject.Scope
	leases []*gpuobject.HostLease
	dry    bool
	err    error
}

// Take returns the memory of a tile, which it holds until the next kernel has run.
func (c *Core) Take(request gpuobject.Request) memory.Buffer {
	if c.err != nil {
		return memory.Buffer{}
	}
	l, err := c.scope.AcquireHost(c.ctx, request)
	if c.err = err; err != nil {
		return memory.Buffer{}
	}
	c.leases = append(c.leases, l)
	return kernel.InMemory(l.Bytes())
}

// Run runs a kernel that calls no BLAS, and lets go of its tiles.
func (c *Core) Run(k kernel.Kernel) {
	if c.err == nil && !c.dry {
		c.err = k.OnHost(kernel.OneCore{})
	}
	for _, l := range c.leases {
		c.err = errors.Join(c.err, l.Release())
	}
	c.leases = c.leases[:0]
}
