package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/spillway-engine/spillway/engine"
)

type checkpointFlags struct {
	dir   string
	every time.Duration
}

func (f *checkpointFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&f.dir, "checkpoint", "", "save the run in `DIR` at an interval and on SIGTERM, and resume from there")
	flags.DurationVar(&f.every, "checkpoint-every", 0, "with --checkpoint, the `TIME` between checkpoints, as 30s or 1h (default 5m)")
}

// arm fills in c. It returns a context that the other signals end as usual, while the first SIGTERM only asks for a checkpoint.
func (f *checkpointFlags) arm(ctx context.Context, c *engine.Checkpoint) (_ context.Context, disarm func(), _ error) {
	switch {
	case f.every < 0 || f.every > 0 && f.dir == "" || strings.HasPrefix(f.dir, "-"):
		return nil, nil, usagef("--checkpoint needs a folder, and --checkpoint-every a time above 0 and --checkpoint")
	case f.dir == "":
		return ctx, func() {}, nil
	}
	// ctx ends at the first signal of any kind, and from then on only this function's handler stands between a signal and the end.
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	run, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		signal.Stop(terms) // which waits for a delivery that is under way
		if len(terms) == 0 {
			cancel(context.Cause(ctx))
			return
		}
		notice(os.Stderr, "saving a checkpoint at the end of this iteration")
		close(stop)
	})
	*c = engine.Checkpoint{Dir: f.dir, Every: f.every, Stop: stop}
	return run, func() {
		unwatch()
		cancel(errors.New("the run has ended"))
	}, nil
}
