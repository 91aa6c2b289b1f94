package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/typed"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

var errNotDense = errors.New("the object is CSR, and must be dense")

var cellTypes = [...]typed.CellType{
	matrix.Float64: typed.Float64Cell, matrix.Float32: typed.Float32Cell, matrix.Float16: typed.Float16Cell,
	matrix.Int32: typed.Int32Cell, matrix.Bool: typed.BoolCell, matrix.Int64: typed.Int64Cell,
	matrix.Complex64: typed.Complex64Cell, matrix.Complex128: typed.Complex128Cell,
}

func isComplex(t matrix.Type) bool { return t == matrix.Complex64 || t == matrix.Complex128 }

// computable reports why the device cannot compute on such a matrix.
func (s Spec) computable() error {
	if s.Format == CSR {
		return s.fail(errNotDense)
	}
	return nil
}

// with runs use under a lease.
func (s *Scope) with(ctx context.Context, requests []Request, use func(*Lease) error) (err error) {
	l, err := s.Acquire(ctx, requests...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Release()) }()
	return use(l)
}

// specOf describes an object that the scope may use.
func (s *Scope) specOf(h *Object) (Spec, error) {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	if err := s.check(h); err != nil {
		return Spec{}, err
	}
	return h.spec, nil
}

// Fill sets every cell of a dense object to value, converted as by [Scope.Convert].
func (s *Scope) Fill(ctx context.Context, o *Object, value float64) error {
	return s.draw(ctx, o, typed.FillCells{Law: typed.ConstantCells, A: value})
}

// FillComplex is [Scope.Fill] for an object of complex cells.
func (s *Scope) FillComplex(ctx context.Context, o *Object, value complex128) error {
	if spec, err := s.specOf(o); err == nil && !isComplex(spec.Type) {
		return spec.fail(fmt.Errorf("cells of %v cannot hold a complex number", spec.Type))
	}
	return s.draw(ctx, o, typed.FillCells{Law: typed.ConstantCells, A: real(value), B: imag(value)})
}

// FillUniform fills a dense object with random numbers from low up to, but without, high. Integers
// are rounded down. A seed gives the same matrix on every device, and in either dense format.
// Here and in [Scope.FillNormal], the two parts of a complex cell are drawn independently.
func (s *Scope) FillUniform(ctx context.Context, o *Object, low, high float64, seed uint64) error {
	if !(low <= high) || math.IsInf(high-low, 0) || math.IsInf(low, 0) {
		return fmt.Errorf("there are no uniform numbers from %v to %v", low, high)
	}
	return s.draw(ctx, o, typed.FillCells{Law: typed.UniformCells, A: low, B: high, Seed: seed})
}

// FillNormal fills a dense object with normal random numbers. A seed gives the same matrix, to rounding, on every device.
func (s *Scope) FillNormal(ctx context.Context, o *Object, mean, deviation float64, seed uint64) error {
	if !(deviation >= 0) || math.IsInf(deviation, 0) || math.IsInf(mean, 0) || math.IsNaN(mean) {
		return fmt.Errorf("there are no normal numbers with mean %v and standard deviation %v", mean, deviation)
	}
	return s.draw(ctx, o, typed.FillCells{Law: typed.NormalCells, A: mean, B: deviation, Seed: seed})
}

func (s *Scope) draw(ctx context.Context, o *Object, k typed.FillCells) error {
	spec, err := s.specOf(o)
	if err == nil {
		err = spec.computable()
	}
	if err != nil {
		return err
	}
	return s.with(ctx, []Request{OutDense(o)}, func(l *Lease) error {
		if spec = o.Spec(); spec.cells() == 0 {
			return nil
		}
		k.Dst, k.Type, k.Rows, k.Cols, k.ColumnMajor = l.Buffer(0), cellTypes[spec.Type], spec.Rows, spec.Cols, spec.Format == ColumnMajor
		return s.run(&k)
	})
}

// Duplicate returns a copy of an object, with its names and tensor shape. It is made on the device.
func (s *Scope) Duplicate(ctx context.Context, o *Object) (*Object, error) {
	return s.derived(ctx, o, func(old Spec) (Spec, error) { return old, nil }, func(dst, src device.Buffer, _ Spec) error {
		return s.run(&typed.MoveBytes{Dst: dst, Src: src})
	}, func(l labels) labels { return l })
}

// Convert returns a copy of a dense object with cells of another type. A number becomes an integer
// by dropping its fraction, and stops at the ends of the range; NaN becomes 0. All but zero become true.
// A complex number converts only to another.
func (s *Scope) Convert(ctx context.Context, o *Object, to matrix.Type) (*Object, error) {
	return s.derived(ctx, o, func(old Spec) (Spec, error) {
		next := old
		next.Type = to
		if isComplex(old.Type) && !isComplex(to) {
			return next, old.fail(fmt.Errorf("converting %v to %v would lose the imaginary parts: %w", old.Type, to, errors.ErrUnsupported))
		}
		return next, old.computable()
	}, func(dst, src device.Buffer, old Spec) error {
		k := &typed.Recast{Dst: dst, Src: src, To: cellTypes[to], From: cellTypes[old.Type], Rows: old.Rows, Cols: old.Cols}
		return s.runAs(stats.Event{Kind: stats.Convert, Bytes: dst.Size, Object: old.Name, Detail: to.String()}, k)
	}, func(l labels) labels { return l })
}

// Transpose returns the transpose of a dense object, in the same format, with the names of rows and columns swapped.
func (s *Scope) Transpose(ctx context.Context, o *Object) (*Object, error) {
	return s.derived(ctx, o, func(old Spec) (Spec, error) {
		next := old
		next.Rows, next.Cols = old.Cols, old.Rows
		return next, old.computable()
	}, func(dst, src device.Buffer, old Spec) error { return s.run(turn(dst, src, old)) },
		func(l labels) labels { return labels{names: matrix.Names{Rows: l.names.Cols, Cols: l.names.Rows}} })
}

// SetOrder lays a dense object out as [RowMajor] or [ColumnMajor]. For a moment it takes twice its memory.
func (s *Scope) SetOrder(ctx context.Context, o *Object, order Format) error {
	if order != RowMajor && order != ColumnMajor {
		return fmt.Errorf("the order must be row-major or column-major, not %v", order)
	}
	return s.rewrite(ctx, o, func(old Spec) (Spec, error) {
		next := old
		next.Format = order
		return next, old.computable()
	}, func(dst, src device.Buffer, old Spec) error {
		if dst.Size == 0 {
			return nil
		}
		return s.runAs(stats.Event{Kind: stats.Convert, Bytes: dst.Size, Object: old.Name, Detail: order.String()}, turn(dst, src, old))
	})
}

// turn returns the kernel that transposes a dense object's memory.
func turn(dst, src device.Buffer, of Spec) device.Kernel {
	rows, cols := of.Rows, of.Cols
	if of.Format == ColumnMajor {
		rows, cols = cols, rows
	}
	if of.Type == matrix.Float64 {
		return &reorg.Copy{
			Dst: kernel.View{Buffer: dst, Stride: rows}, Src: kernel.View{Buffer: src, Stride: cols}, Rows: rows, Cols: cols, Transpose: true,
		}
	}
	return &typed.Recast{Dst: dst, Src: src, To: cellTypes[of.Type], From: cellTypes[of.Type], Rows: rows, Cols: cols, Transpose: true}
}

type (
	// planFunc says what is made of an object.
	planFunc = func(old Spec) (Spec, error)
	// queueFunc queues the kernels that make it.
	queueFunc = func(dst, src device.Buffer, old Spec) error
)

// pair leases src together with a new object that plan describes, in that order.
// The lease is nil if skipSame is set and plan changes nothing.
func (s *Scope) pair(ctx context.Context, src Request, plan planFunc, skipSame bool) (l *Lease, dst *Object, old Spec, err error) {
	for {
		var next Spec
		if old, err = s.specOf(src.handle); err == nil {
			next, err = plan(old)
		}
		if err != nil || skipSame && next == old {
			return nil, nil, old, err
		}
		if dst, err = s.m.NewObject(next); err != nil {
			return nil, nil, old, err
		}
		if l, err = s.Acquire(ctx, src, Out(dst)); err != nil {
			return nil, nil, old, errors.Join(err, dst.Free())
		}
		if src.handle.Spec() == old {
			return l, dst, old, nil
		}
		if err = errors.Join(l.Release(), dst.Free()); err != nil { // another scope has changed its format
			return nil, nil, old, err
		}
	}
}

// derived returns a new object that is computed from o. queue is not called for an empty one.
func (s *Scope) derived(ctx context.Context, o *Object, plan planFunc, queue queueFunc, relabel func(labels) labels) (*Object, error) {
	l, dst, old, err := s.pair(ctx, In(o), plan, false)
	if err != nil {
		return nil, err
	}
	if l.Buffer(1).Size > 0 {
		err = queue(l.Buffer(1), l.Buffer(0), old)
	}
	if err = errors.Join(err, l.Release()); err == nil {
		err = dst.label(relabel(o.readNotes().labels))
	}
	if err != nil {
		return nil, errors.Join(err, dst.Free())
	}
	return dst, nil
}

func (h *Object) label(l labels) error {
	return h.editNotes(func(n *notes) error {
		n.labels = l
		return nil
	})
}

// rewrite gives o another format, unless plan leaves it as it is. If it fails, o is unchanged.
func (s *Scope) rewrite(ctx context.Context, o *Object, plan planFunc, queue queueFunc) error {
	l, dst, old, err := s.pair(ctx, Request{handle: o, access: reads | alone}, plan, true)
	if l == nil {
		return err
	}
	err = queue(l.Buffer(1), l.Buffer(0), old)
	m := s.m
	m.mu.Lock()
	defer m.mu.Unlock()
	l.release()
	if m.closed {
		return ErrClosed
	}
	if err == nil {
		o.become(dst.object)
	}
	return errors.Join(err, dst.free(s.act), s.afterRelease())
}
