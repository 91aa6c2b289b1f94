// Package flow computes lazy matrices, tile by tile, within a budget.
//
// The interpreter builds a graph of [Node]s, which computes nothing. When values
// are due, the graph puts the nodes that walk the same rows into one pass, and
// stores only those that a variable holds or that another pass needs.
//
// How work is cut and ordered depends on the plan, the shapes and the budget,
// never on what happens to be resident, so every policy gives the same bits.
package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// Config is what a graph runs on.
type Config struct {
	Device   device.Device
	Manager  *gpuobject.Manager
	Activity *stats.Activity
	// Name is the name of the run.
	Name string
	// Budget is the manager's budget at the start of the run, and TileSize the most bytes in a tile.
	Budget, TileSize int64
	// Single keeps dense matrices in single precision. See single.go.
	Single bool
	// Unfused gives every node a pass of its own.
	Unfused bool
}

// Error is a failure of deferred work, with the place in the plan that asked for it.
type Error struct {
	Site *stats.Site
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Graph is the lazy matrices of one run. Use it from one goroutine. After an error, only Close is left.
type Graph struct {
	cfg       Config
	ctx       context.Context //nolint:containedctx // a graph lives for one call of Run
	scope     *gpuobject.Scope
	processor kernel.Processor
	tileCells int64

	site        *stats.Site
	temporaries []*Node
	pending     []*Node // in the order of building, which puts arguments first; may hold nodes that are done

	matrices    map[*matrix]struct{}
	made        uint64 // matrices so far
	storedBytes int64
	staleHints  bool

	act   *stats.Activity // of the operator under way
	queue pipeline
	pace  pacer

	spare    spare
	memory   memory
	observer observer
	// failure is an error that could not be returned where it arose, as in sparse work, which runs as it is built.
	// The operator under way, or else the next, reports it.
	failure error
}

// New returns an empty graph, whose work stops when ctx ends.
func New(ctx context.Context, cfg Config) *Graph {
	info := cfg.Device.Info()
	g := &Graph{
		cfg: cfg, ctx: ctx, scope: cfg.Manager.NewScope(cfg.Name), act: cfg.Activity,
		processor: processorOf(info),
		tileCells: floorPow2(cfg.TileSize / kernel.CellSize),
		matrices:  map[*matrix]struct{}{},
	}
	g.scope.SetActivity(cfg.Activity)
	return g
}

// Close frees every matrix of the graph.
func (g *Graph) Close() error {
	g.scope.Close()
	var errs []error
	for m := range g.matrices {
		errs = append(errs, freeAll(m.tiles))
	}
	clear(g.matrices)
	return errors.Join(errs...)
}

// At sets the place in the plan for the nodes that are built from now on.
func (g *Graph) At(site *stats.Site) { g.site = site }

// Sync computes the held nodes, and waits for the device.
func (g *Graph) Sync() error {
	if err := cmp.Or(g.failure, g.Flush()); err != nil {
		return err
	}
	g.forget()
	dev := g.cfg.Device
	for _, q := range []device.Queue{device.Compute, device.Upload, device.Download} {
		if err := dev.Wait(g.ctx, q, dev.Queued(q)); err != nil {
			return &Error{g.site, err}
		}
	}
	return nil
}

// operate runs work as one operator of the statistics, and drains the tasks that it queued.
func (g *Graph) operate(name string, n *Node, work func() error) error {
	if g.failure != nil {
		return g.failure
	}
	g.act = g.beginOperator(name, n)
	g.scope.SetActivity(g.act)
	err := work()
	if g.failure != nil {
		err = g.failure
	}
	if err == nil {
		err = g.drain()
	}
	g.act.End(err)
	g.act = g.cfg.Activity
	g.scope.SetActivity(g.act)
	if err == nil || errors.As(err, new(*Error)) {
		return err
	}
	return &Error{n.site, err}
}

// launch queues a kernel that touches about the given number of cells.
func (g *Graph) launch(k kernel.Kernel, cells int64) error {
	timer := g.act.Queue(stats.Event{Kind: stats.Kernel, Bytes: cells * kernel.CellSize, Object: k.Name()})
	if err := g.submit(g.watched(k, timer, cells)); err != nil {
		return fmt.Errorf("%s kernel: %w", k.Name(), err)
	}
	g.noteCompiles()
	return g.throttle(k, cells)
}
