package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/ranks"
)

// defaultInterval is that of checkpoints.
const defaultInterval = 5 * time.Minute

// Checkpoint says where and when a run saves itself, which it does between two iterations of any loop. The zero Checkpoint is none.
//
// A run that finds a checkpoint goes on from it, and gives the bits that it would have given unbroken.
// A run that ends well removes its checkpoint.
type Checkpoint struct {
	// Dir is the folder. It is made if need be, and serves one run at a time.
	Dir string
	// Every is the least time between two checkpoints. The default is five minutes.
	Every time.Duration
	// Stop, once it is closed, has the run save itself at the next boundary and return [ErrSuspended].
	// To cancel the context instead stops the run at once, and leaves the last checkpoint.
	Stop <-chan struct{}
}

// openSaver returns nil if the run keeps no checkpoints. Otherwise its setup has the budget and the tile size to plan by.
func (e *Engine) openSaver(ctx context.Context, opts RunOptions) (*interp.Saver, error) {
	c := opts.Checkpoint
	switch {
	case c.Every < 0 || c.Dir == "" && c != (Checkpoint{}):
		return nil, errors.New("checkpoints need a folder, and an interval that is not negative")
	case c.Dir == "":
		return nil, nil
	}
	info, rank := e.dev.Info(), 0
	setup := interp.Setup{Release: release(), Device: fmt.Sprintf("%s with %d units", info.Name, info.Units), Ranks: 1, Single: e.single, Budget: e.budget, TileSize: e.tileSize}
	setup.Rounds, setup.Emulates, setup.HostShare = e.asked.Precision == TF32, e.asked.EmulateFloat64, e.asked.HostShare
	if team := ranks.From(ctx); team != nil && team.Size() > 1 {
		rank, setup.Ranks, setup.Split = team.Rank(), team.Size(), team.Split
	}
	folder, err := checkpoint.Open(c.Dir, rank)
	if err != nil {
		return nil, err
	}
	saved, err := interp.SavedSetup(folder)
	if err == nil && saved != nil {
		err = adopt(&setup, *saved, folder, opts)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return &interp.Saver{Folder: folder, Setup: setup, Every: cmp.Or(c.Every, defaultInterval), Stop: c.Stop}, nil
}

// adopt makes a run cut its work as the saved one did. A default budget follows the free memory, so it is seldom quite the same.
func adopt(own *interp.Setup, saved interp.Setup, folder *checkpoint.Folder, opts RunOptions) error {
	recut := tile.FloorPow2(own.TileSize) != tile.FloorPow2(saved.TileSize)
	switch {
	case saved.Release != own.Release:
		return folder.Refuse("it is of release %s, and this is %s", saved.Release, own.Release)
	case saved.Ranks != own.Ranks || saved.Split != own.Split:
		return folder.Refuse("it is of %d ranks that split from %d bytes, and this run has %d and %d", saved.Ranks, saved.Split, own.Ranks, own.Split)
	case saved.Single != own.Single || saved.Rounds != own.Rounds:
		return folder.Refuse("it has another precision")
	case saved.Emulates != own.Emulates:
		return folder.Refuse("it has another setting for emulating float64")
	case recut && (saved.TileSize > own.Budget/tilesInBudget || sharesTiles(opts)):
		return folder.Refuse("it needs tiles of %d bytes, and a budget of %d at least", saved.TileSize, saved.TileSize*tilesInBudget)
	}
	own.TileSize, own.HostShare = saved.TileSize, saved.HostShare
	fits := own.Budget >= saved.Budget/4*3
	if fits {
		own.Budget = saved.Budget
	}
	if (!fits || own.Device != saved.Device) && opts.Notice != nil {
		opts.Notice(fmt.Sprintf("the checkpoint was made on %s within %d bytes, so the results will agree with an unbroken run's only to rounding", saved.Device, saved.Budget))
	}
	return nil
}

// sharesTiles reports a run that may read or leave a [Resident], whose tiles are of the engine's size.
func sharesTiles(opts RunOptions) bool {
	for _, in := range opts.Inputs {
		if in.resident != nil {
			return true
		}
	}
	for _, out := range opts.Outputs {
		if out.stays {
			return true
		}
	}
	return false
}

// release returns the version of this module, on which the layout of tiles and the rounding of kernels depend.
func release() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if strings.HasPrefix(reflect.TypeFor[Engine]().PkgPath(), module.Path+"/") {
				return module.Version
			}
		}
	}
	return ""
}
