package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/plans"
)

// Resident is a matrix that stays with an engine between runs, such as a model. It comes
// from [Engine.Load] or [ToResident], and goes into a run through [FromResident].
//
// Its tiles count toward the budget like any others. They stay on the device while there
// is room, and otherwise wait on the host or on disk. No plan changes it, and any number of
// runs may read it at once. A run of another engine copies it, so that engine's Load moves it there.
type Resident struct {
	engine *Engine

	mu         sync.Mutex
	rows, cols int64
	kept       *tile.Shared // nil once closed
}

func newResident(e *Engine, kept *tile.Shared) *Resident {
	return &Resident{engine: e, rows: kept.Shape().Rows, cols: kept.Shape().Cols, kept: kept}
}

var loadPlan = sync.OnceValues(func() (*plans.Plan, error) {
	return plans.Parse("load", "write(read($input), $resident)", plans.Options{})
})

// Load makes a matrix resident. Its tiles go to the device when a run first needs them.
// To see the notices about a file as well, run a plan that writes it to [ToResident].
func (e *Engine) Load(ctx context.Context, in Input) (r *Resident, err error) {
	if in.scalar != nil {
		return nil, &BindingError{Name: "input", Err: errors.New("only a matrix can be resident")}
	}
	err = e.pass(ctx, in, ToResident(&r))
	return r, err
}

// pass writes a matrix to out as it is.
func (e *Engine) pass(ctx context.Context, in Input, out Output) error {
	plan, err := loadPlan()
	if err != nil {
		return err
	}
	_, err = e.Run(ctx, plan, RunOptions{Inputs: Inputs{"input": in}, Outputs: Outputs{"resident": out}})
	return unplaced(err)
}

// unplaced leaves out where an error arose in a plan that is not the caller's.
func unplaced(err error) error {
	if placed, ok := errors.AsType[*plans.Error](err); ok {
		return placed.Err
	}
	return err
}

// Replace loads a matrix, and then puts it in the place of r's, in one step. No run fails for that: those that
// have started keep the old matrix until they end, and later ones get the new. After an error r is as it was.
func (r *Resident) Replace(ctx context.Context, in Input) error {
	if r == nil || r.engine == nil {
		return ErrResidentClosed
	}
	other, err := r.engine.Load(ctx, in)
	if err != nil {
		return err
	}
	r.mu.Lock()
	if r.kept == nil {
		err = ErrResidentClosed
	} else {
		r.kept, other.kept, r.rows, r.cols = other.kept, r.kept, other.rows, other.cols
	}
	r.mu.Unlock()
	return errors.Join(err, other.Close())
}

// Dims returns the numbers of rows and columns.
func (r *Resident) Dims() (rows, cols int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rows, r.cols
}

// Close frees the matrix once the runs that have started with it have ended. It does not wait
// for them, and may be called twice or on nil. Closing the engine frees all its matrices too.
func (r *Resident) Close() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	kept := r.kept
	r.kept = nil
	r.mu.Unlock()
	if kept == nil {
		return nil
	}
	return kept.Release()
}

// retain returns the matrix for a run, with a reference.
func (r *Resident) retain() (*tile.Shared, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kept == nil {
		return nil, ErrResidentClosed
	}
	r.kept.Retain()
	return r.kept, nil
}

// receive copies a matrix of another engine into this run. That takes a run of the owner, which its Close waits for.
func (b *binder) receive(owner *Engine, kept *tile.Shared) (received *flow.Node, err error) {
	send := Output{open: func(d *delivery) (interp.Output, error) {
		return interp.Output{Matrix: func(x *flow.Node) (err error) {
			if !b.g.Runner().Dry() {
				received, err = flow.Receive(b.g, d.g, x)
			} else {
				received, err = standIn(b.g, d.g, x)
			}
			return err
		}}, nil
	}}
	if err := owner.pass(b.ctx, FromResident(newResident(owner, kept)), send); err != nil {
		return nil, fmt.Errorf("copy from the engine on %s: %w", owner.dev.Info().ID, err)
	}
	return received, nil
}
