package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/dry"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// ExplainOptions describe the run to predict.
type ExplainOptions struct {
	// Args are the plan's $arguments, as in [RunOptions].
	Args map[string]string
	// Inputs and Outputs are as in [RunOptions] too. No output is given anything, no function is called, and no stream is read,
	// so an input from [FromRows] or [FromEncoded], whose size only reading tells, is an error.
	Inputs  Inputs
	Outputs Outputs
	// Device describes the target, which need not be present. FreeBytes is its free
	// memory; the default is the budget for a card, and what this machine has for a host device.
	Device    device.Info
	FreeBytes int64
	// Config is that of the engine, but for Stats, which is not used.
	Config Config
}

// Explain predicts a run by putting the plan through the real scheduler and buffer manager on a
// device that computes nothing. It writes no file. It reads a dense file only if nothing else tells its shape.
//
// If the plan fails, Explain returns the error together with the prediction up to that point, if there is any.
// A failure that may come of an assumption is no error: the prediction ends there, and says so.
func Explain(ctx context.Context, plan *plans.Plan, opts ExplainOptions) (*Explanation, error) {
	if opts.Device.Host && opts.FreeBytes <= 0 {
		opts.FreeBytes, _ = hostmem.Available()
	}
	if opts.Config.Budget == 0 && opts.FreeBytes <= 0 {
		return nil, errors.New("a prediction needs a budget, or the device's free memory")
	}
	d := dryRunner{plan: plan, opts: opts, measured: map[string]dry.Shape{}}
	first, err := d.run(ctx, opts.Config)
	if first == nil || err != nil && len(first.notes.Operators) == 0 {
		return nil, err
	}
	x := first.explanation(plan.Name())
	x.MinBudgetBytes = d.minBudget()
	if err == nil {
		x.NoSpillBudgetBytes, err = d.noSpillBudget(ctx, first)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	x.Complete = err == nil
	if at, placed := errors.AsType[*plans.Error](err); placed && len(x.Unknowns) > 0 && !isCertain(err) {
		x.Unknowns = append(x.Unknowns, Unknown{at.File, at.Line, "the prediction stops here, perhaps only because of what it assumed: " + at.Err.Error()})
		return x, nil
	}
	return x, err
}

// isCertain reports a failure that other data would not have avoided.
func isCertain(err error) bool {
	return errors.As(err, new(*fs.PathError)) || errors.As(err, new(*BindingError)) ||
		errors.As(err, new(*gpuobject.OutOfMemoryError)) || errors.Is(err, errors.ErrUnsupported)
}

type dryRunner struct {
	plan     *plans.Plan
	opts     ExplainOptions
	measured map[string]dry.Shape
}

type dryRun struct {
	stats.Summary
	notes *dry.Notes
}

func (r *dryRun) spills() bool { return r.Totals[stats.Evict].Count > 0 }

// run returns nil if the run could not start.
func (d *dryRunner) run(ctx context.Context, cfg Config) (*dryRun, error) {
	dev := dry.New(d.opts.Device, max(d.opts.FreeBytes, cfg.Budget))
	dev.Measured, cfg.Stats = d.measured, nil
	e, err := New(dev, cfg)
	if err != nil {
		return nil, err
	}
	result, err := e.Run(ctx, d.plan, RunOptions{Args: d.opts.Args, Inputs: d.opts.Inputs, Outputs: dryOutputs(d.opts.Outputs)})
	if err = errors.Join(err, e.Close()); result == nil {
		return nil, err
	}
	return &dryRun{result.Stats, &dev.Notes}, err
}

// dryOutputs returns outputs that ask for the work that the given ones do, and hand nothing over.
func dryOutputs(outputs Outputs) Outputs {
	standIns := make(Outputs, len(outputs))
	for name, out := range outputs {
		if open, stays := out.open, out.stays; open != nil {
			out.open = func(d *delivery) (interp.Output, error) {
				o, err := open(&delivery{binder: d.binder}) // which nothing commits
				if o.Matrix != nil && stays {
					o.Matrix = func(x *flow.Node) error { return d.g.Compute(flow.Small, x) }
				} else if o.Matrix != nil {
					o.Matrix = func(x *flow.Node) error { return d.g.Export(x, func([]float64) error { return nil }) }
				}
				return o, err
			}
		}
		standIns[name] = out
	}
	return standIns
}

// standIn returns a matrix of a dry run with the shape of x, which is another graph's, and with its non-zeros if it is sparse.
func standIn(g, from *flow.Graph, x *flow.Node) (*flow.Node, error) {
	if !x.Sparse() {
		return g.ImportSized(x.Rows(), x.Cols(), nil)
	}
	m, err := flow.ToCSR(from, x)
	if err != nil {
		return nil, err
	}
	return flow.FromCSR(g, m)
}

func (d *dryRunner) minBudget() int64 { return max(MinBudget, tilesInBudget*d.opts.Config.TileSize) }

// noSpillBudget looks for the least budget with no eviction. Tiles and batches grow with
// the budget, so it starts from the working set of a run that spills, and goes up.
func (d *dryRunner) noSpillBudget(ctx context.Context, r *dryRun) (budget int64, err error) {
	try := func(budget int64) (*dryRun, error) {
		cfg := d.opts.Config
		cfg.Budget, cfg.Policy, cfg.HostBudget, cfg.DiskBudget = budget, nil, unboundedHost, 0
		return d.run(ctx, cfg)
	}
	for !r.spills() {
		if r.BudgetBytes <= d.minBudget() {
			return r.BudgetBytes, nil
		}
		if r, err = try(max(d.minBudget(), min(r.BudgetBytes/2, r.WorkingSetBytes/4*3))); err != nil {
			return 0, fmt.Errorf("in search of the budget at which spilling stops: %w", err)
		}
	}
	// Steps begin at 1/256 of the budget, and double every third try.
	for tries := 0; r.spills(); tries++ {
		budget = max(r.BudgetBytes, r.WorkingSetBytes)
		if r, err = try(roundUp(budget + budget>>max(8-tries/3, 0))); err != nil {
			return 0, fmt.Errorf("in search of the budget at which spilling stops: %w", err)
		}
	}
	return r.BudgetBytes, nil
}

// unboundedHost keeps the host tier out of a question about the device.
const unboundedHost = 1 << 60

// roundUp returns the next size that three digits and a binary unit can spell, so that what is shown is what was tried.
func roundUp(bytes int64) int64 {
	unit := int64(1)
	for bytes >= unit<<10 {
		unit <<= 10
	}
	parts := int64(1)
	for bytes/unit*parts < 100 {
		parts *= 10
	}
	count := int64(float64(bytes)/float64(unit)*float64(parts)) + 1
	return int64(float64(count) / float64(parts) * float64(unit))
}
