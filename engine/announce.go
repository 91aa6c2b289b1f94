package engine

import (
	"context"

	"github.com/spillway-engine/spillway/internal/journal"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// startRun begins the statistics of a run.
func (e *Engine) startRun(ctx context.Context, plan *plans.Plan) *stats.Activity {
	run := e.recorder.Start(ctx, plan.Name())
	setup := journal.Setup{Device: e.dev.Info().ID, Policy: e.policy, Budget: e.budget, TileSize: e.tileSize}
	setup.SlowFloat64 = !e.single && e.dev.Info().Features.SlowFloat64()
	if team := ranks.From(ctx); team != nil {
		setup.Rank, setup.Ranks, setup.Job = team.Rank(), team.Size(), team.Job
	}
	run.Hooks().Announce(setup)
	return run
}
