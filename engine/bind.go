package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/ir"
)

// Inputs are a run's inputs, by the name of their $argument without the $.
type Inputs map[string]Input

// Outputs are a run's outputs, by the name of their $argument without the $.
type Outputs map[string]Output

// checkBindings refuses, before any work, the inputs and outputs that cannot be right.
func checkBindings(program *ir.Program, opts RunOptions) error {
	check := func(name string, made bool, err error) error {
		_, isArg := opts.Args[name]
		_, isInput := opts.Inputs[name]
		_, isOutput := opts.Outputs[name]
		switch {
		case err != nil:
		case !made:
			err = errors.New("a zero Input or Output stands for nothing")
		case isArg || isInput && isOutput:
			err = errors.New("it is given in more than one of Args, Inputs and Outputs")
		case !slices.Contains(program.Arguments, name):
			err = fmt.Errorf("%s has no such argument%s", program.Name, ir.DidYouMean(name, program.Arguments))
		default:
			return nil
		}
		return &BindingError{Name: name, Err: err}
	}
	if err := firstFault(opts.Inputs, func(name string, in Input) error {
		return check(name, in.scalar != nil || in.file != nil || in.matrix != nil || in.resident != nil || in.function != nil || in.encoded != nil, in.err)
	}); err != nil {
		return err
	}
	return firstFault(opts.Outputs, func(name string, out Output) error {
		if out.err == nil && out.check != nil {
			out.err = out.check()
		}
		return check(name, out.open != nil, out.err)
	})
}

// firstFault returns the error of the least name that has one.
func firstFault[T any](all map[string]T, check func(name string, v T) error) (first error) {
	var least string
	for name, v := range all {
		if err := check(name, v); err != nil && (first == nil || name < least) {
			first, least = err, name
		}
	}
	return first
}

// isNil also knows a nil pointer in an interface.
func isNil[T any](v T) bool {
	x := reflect.ValueOf(v)
	return !x.IsValid() || x.Kind() == reflect.Pointer && x.IsNil()
}

// binder ties the inputs and outputs of one run to its graph.
type binder struct {
	ctx     context.Context //nolint:containedctx // it lives for one call of Run
	engine  *Engine
	g       *flow.Graph
	outputs Outputs

	retained   []*tile.Shared
	cleanups   []func() error
	deliveries []delivery
	bound      interp.Bindings
}

func (b *binder) bind(opts RunOptions) (interp.Bindings, error) {
	b.bound = make(interp.Bindings, 0, len(opts.Inputs)+len(opts.Outputs))
	for name, in := range opts.Inputs {
		opened, err := b.input(name, in)
		if err != nil {
			return nil, &BindingError{Name: name, Err: err}
		}
		b.bound = append(b.bound, interp.Binding{Name: name, Input: opened})
	}
	b.deliveries = make([]delivery, 0, len(opts.Outputs))
	for name, out := range opts.Outputs {
		b.deliveries = append(b.deliveries, delivery{binder: b})
		opened, err := out.open(&b.deliveries[len(b.deliveries)-1])
		if err != nil {
			return nil, &BindingError{Name: name, Err: err}
		}
		b.bound = append(b.bound, interp.Binding{Name: name, IsOutput: true, Output: opened})
	}
	slices.SortFunc(b.bound, func(x, y interp.Binding) int { return strings.Compare(x.Name, y.Name) })
	return b.bound, nil
}

func (b *binder) input(name string, in Input) (interp.Input, error) {
	switch {
	case in.resident != nil:
		kept, err := in.resident.retain()
		if err != nil {
			return interp.Input{}, err
		}
		b.retained = append(b.retained, kept)
		if owner := in.resident.engine; owner != b.engine {
			return interp.Input{Matrix: func() (*flow.Node, error) { return b.receive(owner, kept) }}, nil
		}
		return interp.Input{Matrix: func() (*flow.Node, error) { return flow.Borrow(b.g, kept), nil }}, nil
	case in.function != nil:
		return interp.Input{Function: func(args []interp.Operand) (*flow.Node, error) { return in.function.apply(b.g, name, args) }}, nil
	case in.encoded != nil:
		return interp.Input{File: b.spool(name, in.encoded)}, nil
	case in.matrix != nil:
		return interp.Input{Matrix: func() (*flow.Node, error) {
			n, err := in.matrix(b.ctx, b.g)
			return n, blame(name, err)
		}}, nil
	default:
		return interp.Input{Scalar: in.scalar, File: in.file}, nil
	}
}

// unsoundError marks a fault of an input itself, not of the engine that was reading it.
// It hides its cause, which must not pass for the end of the input if it wraps [io.EOF].
type unsoundError struct{ error }

// blame names the input in an error that is its own.
func blame(name string, err error) error {
	if own, ok := errors.AsType[unsoundError](err); ok {
		return &BindingError{Name: name, Err: own.error}
	}
	return err
}

// finish takes the error of a run whose graph is closed. It hands the outputs over if all went well, and else frees them.
func (b *binder) finish(err error) error {
	for _, kept := range b.retained {
		keepFirst(&err, kept.Release())
	}
	for _, cleanUp := range b.cleanups {
		keepFirst(&err, cleanUp())
	}
	for i := range b.bound {
		if bound := &b.bound[i]; err == nil && bound.IsOutput && !bound.Written && !b.outputs[bound.Name].optional {
			err = &BindingError{Name: bound.Name, Err: errors.New("the plan has ended without writing it")}
		}
	}
	for _, d := range b.deliveries {
		if err == nil && d.commit != nil {
			d.commit()
		} else if d.discard != nil {
			keepFirst(&err, d.discard())
		}
	}
	return err
}

func keepFirst(err *error, next error) {
	if *err == nil {
		*err = next
	}
}
