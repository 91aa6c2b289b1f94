package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/cmd/spillway/internal/link"
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/display"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
	"github.com/spillway-engine/spillway/stats/tracefile"
)

func newRunCommand() *cobra.Command {
	var f runFlags
	var job mpiFlags
	var saving checkpointFlags
	cmd := &cobra.Command{
		Use:   "run PLAN [name=value ...]",
		Short: "Run a DML script or a ready plan",
		Long: `Run PLAN, which is a .dml file, one of "spillway plans", or - for standard input. name=value sets $name.

Each flag can also come from SPILLWAY_<FLAG>, such as SPILLWAY_BUDGET or
SPILLWAY_STATS_JSON. KiB, MiB and GiB are powers of 1024; kB, MB and GB of 1000.
Spans and metrics go over OTLP if OTEL_EXPORTER_OTLP_ENDPOINT is set.`,
		Example: `  spillway run ridge data=wine.csv lambda=1 --budget 64KiB --stats
  spillway run model.dml steps=20 --device cuda:1 --budget 50% --trace model.trace
  mpirun -np 4 --bind-to none spillway run model.dml --mpi`,
		RunE: work(func(cmd *cobra.Command, words []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			// With a handler, a write to a closed pipe fails and does not kill, so the run still cleans up and reports.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop, err := saving.arm(cmd.Context(), &f.checkpoint)
			if err != nil {
				return err
			}
			defer stop()
			return job.within(ctx, func(ctx context.Context, p place) error {
				if job.on && len(words) > 0 && words[0] == "-" {
					return usagef("with --mpi the plan must be a file, since standard input reaches only one rank")
				}
				plan, args, err := f.planAndArguments(words)
				if err != nil {
					return err
				}
				f.statsJSON, f.trace = p.file(f.statsJSON), p.file(f.trace)
				if err := cmp.Or(checkOutput("stats-json", f.statsJSON, plan.Name()), checkOutput("trace", f.trace, plan.Name()),
					checkApart("stats-json", f.statsJSON, "trace", f.trace)); err != nil {
					return err
				}
				return restate(ctx, withoutReadySource(plan, f.run(withTraceParent(ctx), p, plan, args)))
			})
		}),
	}
	f.declare(cmd.Flags())
	saving.declare(cmd.Flags())
	job.declare(cmd.Flags())
	cmd.Flags().BoolVar(&f.explain, "explain", false, "show a prediction on standard error before the run")
	cmd.Flags().Lookup("explain").Hidden = true
	return cmd
}

// run checks all that it can before it opens the device, and reports statistics even if the plan fails.
func (f *runFlags) run(ctx context.Context, p place, plan *plans.Plan, args map[string]string) (err error) {
	report, err := newReport(f.stats && p.rank == 0, f.statsJSON)
	if err != nil {
		return err
	}
	defer report.close()
	return f.withEngine(ctx, p, report.wanted(), func(o opened) error {
		for _, text := range o.notices {
			notice(os.Stderr, text)
		}
		if f.explain && p.machine == nil {
			o.prediction.Args = args
			explainFirst(ctx, plan, o.prediction)
		}
		console := newConsole(os.Stdout, os.Stderr)
		opts := console.runOptions(args)
		opts.Checkpoint = f.checkpoint
		result, err := o.engine.Run(ctx, plan, opts)
		console.close()
		if result == nil {
			return err
		}
		reportErr := report.write(result.Stats)
		if console.broken.Load() && reportErr == nil && p.machine == nil {
			return exitStatus(exitBrokenPipe)
		}
		return errors.Join(err, reportErr)
	})
}

// opened is an engine, with what a command may want to say of it.
type opened struct {
	engine     *engine.Engine
	recorder   *stats.Recorder
	notices    []string
	prediction engine.ExplainOptions
	policy     string
}

// totals returns the statistics of all runs so far.
func (o opened) totals() stats.Summary {
	s := o.recorder.Root().Summary()
	s.Device, s.Policy, s.BudgetBytes = o.prediction.Device.ID, o.policy, o.engine.Usage().Budget
	return s
}

// withEngine opens the device, the trace and the engine that the flags ask for, calls use, and closes them.
func (f *runFlags) withEngine(ctx context.Context, p place, timed bool, use func(opened) error) (err error) {
	dev, why, err := p.open(f.device)
	if err != nil {
		return err
	}
	defer closeInto(&err, dev.Close)
	notices, err := ranks.From(ctx).Notices(ctx, why)
	if err != nil {
		return err
	}
	cfg, free, err := p.config(ctx, f, dev)
	if err != nil {
		return err
	}
	prediction := engine.ExplainOptions{Device: dev.Info(), FreeBytes: free, Config: cfg}
	prediction.Config.Policy, _ = eviction.ByName(f.policy.name()) // one serves one engine; the flag has checked the name

	recording := stats.Options{Timed: timed}
	if f.trace != "" {
		file, createErr := tracefile.Create(f.trace)
		if createErr != nil {
			return fmt.Errorf("--trace: %w", createErr)
		}
		defer func() {
			if closeErr := file.Close(); closeErr != nil && errors.As(err, new(exitStatus)) {
				err = closeErr
			} else {
				err = errors.Join(err, closeErr)
			}
		}()
		recording.Trace = file
	}
	if timed || f.trace != "" {
		recording.Link = measureLink(ctx, dev, cfg)
	}
	defer startExport(ctx, &recording).close()
	cfg.Stats = stats.NewRecorder(recording)
	e, err := engine.New(dev, cfg)
	if err != nil {
		return err
	}
	defer closeInto(&err, e.Close)
	return use(opened{e, cfg.Stats, notices, prediction, f.policy.name()})
}

// measureLink times a few copies, within both budgets. If that fails, reports do without the figure.
func measureLink(ctx context.Context, dev device.Device, cfg engine.Config) stats.Link {
	const most = 16 << 20
	if dev.Info().Host && cfg.Budget == 0 {
		return stats.Link{}
	}
	rates, err := link.Measure(ctx, dev, min(most, cmp.Or(cfg.Budget, most), cmp.Or(cfg.HostBudget, most)))
	if err != nil {
		return stats.Link{}
	}
	return rates
}

// closeInto keeps the first error: a device that has failed fails again on closing.
func closeInto(err *error, closer func() error) {
	if closeErr := closer(); *err == nil {
		*err = closeErr
	}
}

// withoutReadySource leaves out where in a ready plan an error arose, since the user has not written that plan.
func withoutReadySource(plan *plans.Plan, err error) error {
	placed, ok := errors.AsType[*plans.Error](err)
	if _, notReady := plans.Ready(plan.Name()); !ok || placed.Error() != err.Error() || notReady != nil {
		return err
	}
	return fmt.Errorf("%s: %w", plan.Name(), placed.Err)
}

// restate gives the library's errors in terms of signals and flags.
func restate(ctx context.Context, err error) error {
	full, isFull := errors.AsType[*gpuobject.OutOfMemoryError](err)
	switch {
	case errors.Is(err, discover.ErrBadSpec):
		return usageError{err}
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return fmt.Errorf("stopped: %w", context.Cause(ctx))
	case errors.Is(err, engine.ErrSuspended):
		return errors.New("stopped: a checkpoint is saved, from which the same command goes on")
	case !isFull:
		return err
	case full.Tier == gpuobject.HostTier:
		return fmt.Errorf("%w\nRaise --host-budget, or lower --tile", err)
	case full.Tier == gpuobject.DiskTier:
		return fmt.Errorf("%w\nRaise --disk-budget or --host-budget, or give --spill-dir a disk with more room.\n"+
			"\"spillway explain\", with the same arguments but no --disk-budget, predicts the working set: that much disk is enough", err)
	case full.Budget < engine.MinBudget:
		return fmt.Errorf("a budget of %s is too small: set --budget to at least %dKiB", display.Bytes(full.Budget), engine.MinBudget>>10)
	case full.Cause != nil:
		return fmt.Errorf("%w\nThe device has less free memory than the budget: lower --budget", err)
	}
	return fmt.Errorf("%w\nRaise --budget, or lower --tile", err)
}
