package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spillway-engine/spillway/bench/internal/timer"
	"github.com/spillway-engine/spillway/bench/workloads"
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine"
)

// slowest is the most times the baseline's time that a row may take.
const slowest = 1.05

type bench struct {
	dev            device.Device
	runs           int
	ours, baseline *build // baseline may be nil
	ceilings
}

// build is one version of Spillway.
type build struct {
	name    string
	command string // the spillway program
	timer   worker[timer.Request, timer.Reply]
}

// timing is one program's milliseconds a step, and the result that it printed.
type timing struct {
	name       string
	cold, warm float64
	result     *float64 // nil if there is none to compare
}

// summarise takes the first time as the cold one, and the median of the others.
func summarise(name string, times []float64, result *float64) timing {
	warm := slices.Sorted(slices.Values(times[1:]))
	return timing{name: name, cold: times[0], warm: (warm[(len(warm)-1)/2] + warm[len(warm)/2]) / 2, result: result}
}

// result is what was measured for a row.
type result struct {
	row
	ours                 timing
	peakHost, workingSet int64
	baseline             *timing
	peers                []timing
	// exact is the result in float64, for a row of another precision.
	exact float64
	// failures are those of the baseline and of peers.
	failures []error
}

func (r *result) bestPeer() timing {
	return slices.MinFunc(r.peers, func(a, b timing) int { return cmp.Compare(a.warm, b.warm) })
}

func (r *result) slowerThanBaseline() bool {
	return r.baseline != nil && r.ours.warm > slowest*r.baseline.warm
}

// compare times a row with our build and then with the baseline. If ours looks slower, both go again
// in the other order, and each keeps its better time: noise only ever adds to a time.
func (b *bench) compare(ctx context.Context, r row) (*result, error) {
	res, err := b.measure(ctx, b.ours, r, b.runs)
	if err == nil && r.precision != engine.Double {
		err = b.measureInDouble(ctx, res)
	}
	if err != nil || b.baseline == nil || r.alone || r.settings != "" {
		return res, err
	}
	old, err := b.measure(ctx, b.baseline, r, b.runs)
	if err != nil {
		res.failures = append(res.failures, fmt.Errorf("%s: %w", b.baseline.name, err))
		return res, nil
	}
	if res.baseline = &old.ours; !res.slowerThanBaseline() {
		return res, nil
	}
	oldAgain, oldErr := b.measure(ctx, b.baseline, r, b.runs)
	again, err := b.measure(ctx, b.ours, r, b.runs)
	if err := errors.Join(oldErr, err); err != nil {
		res.failures = append(res.failures, fmt.Errorf("the second round: %w", err))
		return res, nil
	}
	res.baseline.warm, res.ours.warm = min(old.ours.warm, oldAgain.ours.warm), min(res.ours.warm, again.ours.warm)
	return res, nil
}

func (b *bench) measure(ctx context.Context, with *build, r row, runs int) (*result, error) {
	if r.against == oneSecond {
		return b.measureCommand(ctx, with, r, nil, "-s", "print(sum(rand(rows=1000, cols=1000, seed=1) ^ 2))")
	}
	source, err := workloads.Source(r.workload)
	if err != nil {
		return nil, err
	} else if r.against == halfSecondMore {
		return b.measureCold(ctx, with, r, source)
	}
	asked := &with.timer
	if r.onCPU {
		asked = &worker[timer.Request, timer.Reply]{command: slices.Clone(asked.command), limit: asked.limit}
		asked.command[len(asked.command)-1] = "cpu"
		defer asked.stop()
	}
	reply, err := asked.ask(ctx, timer.Request{
		Name: r.workload, Source: source, Arguments: r.arguments, Budget: r.budget, Policy: r.policy, FromHost: r.fromHost, WarmRuns: runs, Lib: r.lib,
		Settings: []byte(r.settings),
	})
	if err != nil {
		return nil, err
	}
	r.budget = reply.Budget
	res := &result{row: r, ours: summarise(with.name, reply.Millis, &reply.Result), peakHost: reply.PeakHost, workingSet: reply.WorkingSet}
	if r.unchecked {
		res.ours.result = nil
	}
	return res, nil
}

// measureCold times the command on a workload, whose first run finds no compiled kernel.
func (b *bench) measureCold(ctx context.Context, with *build, r row, source string) (*result, error) {
	empty, err := os.MkdirTemp("", "spillway-kernels")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(empty) }()
	plan := filepath.Join(empty, "plan.dml")
	if err := os.WriteFile(plan, []byte(source), 0o600); err != nil {
		return nil, err
	}
	env := []string{"SPILLWAY_CACHE_DIR=" + empty, "CUDA_CACHE_DISABLE=1"} // NVRTC has a cache too
	return b.measureCommand(ctx, with, r, env, append([]string{"run", plan, "--lib", r.lib[0]}, strings.Fields(r.arguments)...)...)
}

// measureCommand times whole processes.
func (b *bench) measureCommand(ctx context.Context, with *build, r row, env []string, args ...string) (*result, error) {
	var times []float64
	for range 1 + b.runs {
		start := time.Now()
		cmd := exec.CommandContext(ctx, with.command, args...)
		cmd.Env = slices.Concat(os.Environ(), env, []string{"SPILLWAY_DEVICE=" + b.dev.Info().ID})
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, out)
		}
		times = append(times, time.Since(start).Seconds()*1e3)
	}
	return &result{row: r, ours: summarise(with.name, times, nil)}, nil
}

// check reports each row's failures, and holds its result against those of its peers, the baseline, and the other rows that compute the same.
func check(results []*result) error {
	const tolerance = 1e-8
	var errs []error
	for i, r := range results {
		for _, failure := range r.failures {
			errs = append(errs, fmt.Errorf("%s: %w", r.name, failure))
		}
		if r.precision != engine.Double {
			errs = append(errs, r.checkError())
			continue
		}
		others := slices.Clone(r.peers)
		if r.baseline != nil {
			others = append(others, *r.baseline)
		}
		if r.slowerThanBaseline() {
			errs = append(errs, fmt.Errorf("%s takes %.2f times the baseline's time", r.name, r.ours.warm/r.baseline.warm))
		}
		for _, earlier := range results[:i] {
			if earlier.workload == r.workload && earlier.arguments == r.arguments && earlier.precision == engine.Double {
				others = append(others, timing{name: earlier.name, result: earlier.ours.result})
			}
		}
		for _, other := range others {
			if other.result == nil || r.ours.result == nil {
				continue
			}
			if ours, theirs := *r.ours.result, *other.result; math.Abs(theirs-ours) > tolerance*math.Abs(theirs) {
				errs = append(errs, fmt.Errorf("%s gives %v, but %s gives %v", r.name, ours, other.name, theirs))
			}
		}
	}
	return errors.Join(errs...)
}
