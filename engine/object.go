package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/matrix"
)

// FromObject is an object of [Engine.Manager], of any format, and of any type that is not complex. It stays the caller's.
// At each read a dense one is copied within the device, and a sparse one by way of the host.
func FromObject(o *gpuobject.Object) Input {
	if o == nil {
		return Input{err: errors.New("the object is nil")}
	}
	return Input{matrix: func(ctx context.Context, g *flow.Graph) (_ *flow.Node, err error) {
		r, spec := g.Runner(), o.Spec()
		switch {
		case r.Dry():
			if spec.Format == gpuobject.CSR {
				g.Assume("this sparse object is taken as dense")
			}
			return g.ImportSized(spec.Rows, spec.Cols, nil)
		case spec.Format == gpuobject.CSR:
			m, err := csrOf(ctx, r.Scope, o)
			if err != nil {
				return nil, unsoundError{err}
			}
			return FromCSR(m).matrix(ctx, g)
		case spec.Type == matrix.Float64 && spec.Format == gpuobject.RowMajor:
			return flow.Surveyed(g, g.Apply(dense.Adopt{Object: o})), g.Err()
		}
		wide, err := r.Scope.Convert(ctx, o, matrix.Float64)
		if err != nil {
			return nil, unsoundError{err}
		}
		defer func() { keepFirst(&err, wide.Free()) }()
		if err := r.Scope.SetOrder(ctx, wide, gpuobject.RowMajor); err != nil {
			return nil, err
		}
		if spec.Type.Size() <= matrix.Float32.Size() && spec.Type != matrix.Int32 && flow.KeepsSingles(g, spec.Rows, spec.Cols) {
			return g.Apply(dense.Adopt{Object: wide, Type: matrix.Float32}), g.Err()
		}
		return flow.Surveyed(g, g.Apply(dense.Adopt{Object: wide})), g.Err()
	}}
}

func csrOf(ctx context.Context, s *gpuobject.Scope, o *gpuobject.Object) (*csr.Matrix, error) {
	lease, err := s.AcquireHost(ctx, gpuobject.In(o))
	if err != nil {
		return nil, err
	}
	values, columns, rowPointers := lease.CSR()
	m := &csr.Matrix{Rows: o.Spec().Rows, Cols: o.Spec().Cols, Values: slices.Clone(values), Columns: slices.Clone(columns), RowPointers: slices.Clone(rowPointers)}
	return m, lease.Release()
}

// ToObject takes a matrix as a new row-major object of float64 of [Engine.Manager], which the caller frees.
// It is copied within the device, and must fit the budget with room for a tile.
func ToObject(dst **gpuobject.Object) Output {
	out := toMatrix(dst, func(d *delivery, x *flow.Node) (*gpuobject.Object, error) {
		o, err := d.engine.manager.NewObject(gpuobject.Spec{Name: x.Name(), Rows: x.Rows(), Cols: x.Cols()})
		if err != nil {
			return nil, err
		}
		if d.discard != nil {
			err = d.discard()
		}
		d.discard = o.Free
		d.g.Apply(dense.Hand{Object: o}, x)
		return o, errors.Join(err, d.g.Err())
	})
	out.stays = true
	return out
}
