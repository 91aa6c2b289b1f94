package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/dry"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/journal"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// rerunRecord is what a trace needs, beside the scripts, to put its plan through the scheduler again.
type rerunRecord struct {
	interp.Course
	Lib    []string    `json:"lib"`
	Device device.Info `json:"device"`
	// These are as in Config, where 0 asks for the default.
	TileSize   int64     `json:"tile_size"`
	HostBudget int64     `json:"host_budget"`
	Precision  Precision `json:"precision"`
	HostShare  float64   `json:"host_share"`
}

// choicesKey is the key under which a dry run's context has the choices that it is to follow.
type choicesKey struct{}

// courseOf returns the course that a dry run follows, or one for a real run to fill in if a trace file wants that, or nil.
func (e *Engine) courseOf(ctx context.Context, run *stats.Activity) *interp.Course {
	if choices, ok := ctx.Value(choicesKey{}).([]int64); ok {
		return &interp.Course{Choices: choices}
	}
	if _, isDry := e.dev.(*dry.Device); isDry || run.Hooks().Sink() == nil || ranks.From(ctx) != nil {
		return nil
	}
	return &interp.Course{}
}

// recordCourse gives the trace the course of a run that has ended well.
func (e *Engine) recordCourse(r *run, program *ir.Program) {
	if r.course == nil || r.course.Lost || r.activity.Hooks().Sink() == nil {
		return
	}
	for _, s := range program.Sources {
		r.activity.Hooks().Source(journal.Source{File: s.Name, Text: s.Text})
	}
	cfg := e.asked
	if text, err := json.Marshal(rerunRecord{*r.course, program.Lib, e.dev.Info(), cfg.TileSize, cfg.HostBudget, cfg.Precision, cfg.HostShare}); err == nil {
		r.activity.Hooks().Course(string(text))
	}
}

// rerunner makes dry runs of the plan in a trace. They touch no file.
type rerunner struct {
	dryRunner
	choices []int64
	enough  int64 // the budget at which spilling stops
}

// newRerunner returns nil unless the trace has a course, and a dry run along it does what the real run did.
// It may not where the data decided a size, or where the trace is from another release.
func newRerunner(ctx context.Context, script *journal.Script, want stats.Summary) *rerunner {
	var record rerunRecord
	if script == nil || json.Unmarshal([]byte(script.Course), &record) != nil {
		return nil
	}
	plan, err := plans.Load(script.Name, plans.Options{Lib: record.Lib, ReadFile: func(path string) (string, error) {
		if i := slices.IndexFunc(script.Sources, func(s journal.Source) bool { return s.File == path }); i >= 0 {
			return script.Sources[i].Text, nil
		}
		return "", fs.ErrNotExist
	}})
	policy, unknown := eviction.ByName(want.Policy)
	if err != nil || unknown != nil {
		return nil
	}
	cfg := Config{TileSize: record.TileSize, HostBudget: cmp.Or(record.HostBudget, unboundedHost), Precision: record.Precision, HostShare: record.HostShare}
	r := &rerunner{dryRunner: dryRunner{plan: plan, opts: ExplainOptions{Args: record.Args, Device: record.Device, Config: cfg}}, choices: record.Choices}
	got, err := r.at(ctx, want.BudgetBytes, want.TileBytes, policy)
	if err != nil || !alike(got.Summary, want) {
		return nil
	}
	if r.enough, err = r.noSpillBudget(context.WithValue(ctx, choicesKey{}, r.choices), got); err != nil {
		return nil
	}
	return r
}

// alike allows for little more than scalars, which a dry run fetches each time that they are asked for, and a real run once.
func alike(got, want stats.Summary) bool {
	near := func(a, b int64) bool { return max(a-b, b-a) <= max(b/100, 4<<10) }
	return near(got.WorkingSetBytes, want.WorkingSetBytes) &&
		!slices.ContainsFunc([]stats.Kind{stats.Upload, stats.Download, stats.Kernel}, func(k stats.Kind) bool {
			return !near(got.Totals[k].Bytes, want.Totals[k].Bytes)
		})
}

func (r *rerunner) at(ctx context.Context, budget, tileSize int64, policy eviction.Policy) (*dryRun, error) {
	cfg := r.opts.Config
	cfg.Budget, cfg.TileSize, cfg.Policy = budget, tileSize, policy
	return r.run(context.WithValue(ctx, choicesKey{}, r.choices), cfg)
}
