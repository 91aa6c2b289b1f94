package engine

import (
	"errors"

	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/interp"
)

var (
	// ErrResidentClosed reports a run that is given a [Resident] after its Close.
	ErrResidentClosed = errors.New("the resident matrix is closed")
	// ErrSessionClosed reports the use of a [Session] after its Close.
	ErrSessionClosed = errors.New("the session is closed")
	// ErrSuspended reports a run that has saved a checkpoint and stopped, as [Checkpoint.Stop] asked.
	ErrSuspended = interp.ErrSuspended
	// ErrCheckpointRefused reports a checkpoint that is damaged, or is of another plan, other inputs or other settings. It is left as it is.
	ErrCheckpointRefused = checkpoint.ErrRefused
	// ErrSingular reports a system of equations that has no single solution, to working precision.
	ErrSingular = composite.ErrSingular
)

// BindingError reports an [Input] or [Output] that is unsound, or does not suit the plan.
// Its fields are Name, that of the $argument without the $, and Err, the cause.
type BindingError = interp.BindingError
