// Bench times the workloads beside the hardware's ceilings, beside peers and beside an
// older build, in one run, checks that all results agree, and prints a table of ratios.
//
//	go run ./bench -rows 'cg/4GiB|everyday/.*'
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"github.com/spillway-engine/spillway/bench/internal/timer"
	"github.com/spillway-engine/spillway/device/discover"
)

type options struct {
	device, rows, skip, python, command, chart, baseline string
	runs, compilers                                      int
	ceilings                                             bool
	rowLimit, peerLimit, limit                           time.Duration
}

func main() {
	var opts options
	flag.StringVar(&opts.device, "device", "auto", "the device: auto, cpu or cuda[:N]")
	flag.StringVar(&opts.rows, "rows", "", "a regular expression that chooses rows by their whole name (default all)")
	flag.StringVar(&opts.skip, "skip", "", "a regular expression for rows to leave out")
	flag.StringVar(&opts.python, "python", "python3", "the interpreter that runs the peers, or empty for no peers")
	flag.StringVar(&opts.command, "spillway", "spillway", "the command, for the rows that time whole processes")
	flag.StringVar(&opts.baseline, "baseline", "", "the folder that 'make baseline' fills, to time that build beside this one")
	flag.StringVar(&opts.chart, "chart", "", "an SVG file to chart time against budget in, for each policy")
	flag.IntVar(&opts.runs, "runs", 3, "warm runs to take the median of, after one cold run")
	flag.IntVar(&opts.compilers, "compilers", 0, "processes that fill torch.compile's cache for the everyday rows, before any peer is timed")
	flag.BoolVar(&opts.ceilings, "ceilings", true, "measure the rates of memory and the link, which the link floors need")
	flag.DurationVar(&opts.rowLimit, "row-limit", 5*time.Minute, "the most time for all runs of one build on one row")
	flag.DurationVar(&opts.peerLimit, "peer-limit", 2*time.Minute, "the most time for all runs of one peer on one row")
	flag.DurationVar(&opts.limit, "limit", 24*time.Hour, "the time after which to stop, and report what has been measured")
	serve := flag.Bool("serve", false, "time the workloads that another bench sends to standard input")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *serve {
		err = timer.Serve(ctx, opts.device, os.Stdin, os.Stdout)
	} else {
		err = run(ctx, opts)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options) (err error) {
	if opts.runs < 1 {
		return fmt.Errorf("-runs is %d, and must be at least 1", opts.runs)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, opts.limit, fmt.Errorf("stopped at -limit %v", opts.limit))
	defer cancel()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dev, _, err := discover.Open(opts.device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	newBuild := func(name, command string, timer ...string) *build {
		b := &build{name: name, command: command}
		b.timer.command, b.timer.limit = slices.Concat(timer, []string{dev.Info().ID}), opts.rowLimit
		return b
	}
	b := &bench{dev: dev, runs: opts.runs, ours: newBuild("spillway", opts.command, self, "-serve", "-device")}
	if opts.baseline != "" {
		dir, err := filepath.Abs(opts.baseline)
		if err != nil {
			return err
		}
		b.baseline = newBuild("the baseline", filepath.Join(dir, "spillway"), filepath.Join(dir, "serve"))
	}
	rows, err := b.choose(cmp.Or(opts.rows, ".*"), opts.skip)
	if err != nil {
		return err
	}
	if opts.ceilings {
		if err := b.measureCeilings(ctx); err != nil {
			return err
		}
	}
	results, failed := b.measureRows(ctx, rows, opts.chart) // what was measured is reported, whatever failed
	if opts.python != "" && ctx.Err() == nil {
		failed = errors.Join(failed, b.measurePeers(ctx, opts, results))
	}
	b.report(os.Stdout, results)
	return errors.Join(failed, check(results), context.Cause(ctx))
}

// measureRows times our builds, which have given the device back when it returns.
func (b *bench) measureRows(ctx context.Context, rows []row, chart string) (results []*result, failed error) {
	defer b.ours.timer.stop()
	if b.baseline != nil {
		defer b.baseline.timer.stop()
	}
	for _, r := range rows {
		start := time.Now()
		res, err := b.compare(ctx, r)
		switch {
		case err == nil:
			progress(r.name, res.ours, start)
			results = append(results, res)
		case ctx.Err() != nil:
			return results, failed
		default:
			failed = errors.Join(failed, fmt.Errorf("%s: %w", r.name, err))
		}
	}
	if chart != "" {
		failed = errors.Join(failed, b.chart(ctx, chart))
	}
	return results, failed
}

func progress(row string, t timing, start time.Time) {
	fmt.Fprintf(os.Stderr, "%s: %s %.4g ms, measured in %.0f s\n", row, t.name, t.warm, time.Since(start).Seconds())
}
