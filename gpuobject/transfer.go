package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// FromHost returns an object that holds a copy of d, with its names.
func FromHost[T matrix.Element](ctx context.Context, s *Scope, name string, d *matrix.Dense[T]) (*Object, error) {
	if err := d.Validate(); err != nil {
		return nil, Spec{Name: name}.fail(err)
	}
	spec := Spec{Name: name, Rows: d.Rows, Cols: d.Cols, Type: matrix.TypeOf[T]()}
	return s.newFrom(ctx, spec, memory.Bytes(d.Cells), labels{names: d.Names.Clone()})
}

// ToHost returns a copy of an object of any format, with its names. T must be the type of its cells.
func ToHost[T matrix.Element](ctx context.Context, s *Scope, o *Object) (d *matrix.Dense[T], err error) {
	err = s.withHost(ctx, In(o), func(l *HostLease) error {
		spec := o.Spec()
		cells, err := Cells[T](l)
		if err != nil {
			return spec.fail(err)
		}
		if spec.Format == CSR && spec.cells() > s.m.Usage().HostBudget/spec.Type.Size() {
			return spec.fail(fmt.Errorf("as a dense matrix, its %d x %d cells exceed the host budget", spec.Rows, spec.Cols))
		}
		d = &matrix.Dense[T]{Rows: spec.Rows, Cols: spec.Cols, Cells: make([]T, spec.cells()), Names: o.Names()}
		switch spec.Format {
		case RowMajor:
			copy(d.Cells, cells)
		case ColumnMajor:
			for i, v := range cells {
				d.Cells[int64(i)%d.Rows*d.Cols+int64(i)/d.Rows] = v
			}
		case CSR:
			return l.stored(spec, spec.Rows, func(row, col int64, v float64) { memory.View[float64](memory.Bytes(d.Cells))[row*d.Cols+col] += v })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// stored visits the values in the first rows of a CSR object.
func (l *HostLease) stored(spec Spec, rows int64, visit func(row, col int64, v float64)) error {
	values, columns, pointers := l.CSR()
	for row := int64(0); row < rows && values != nil; row++ {
		for at := pointers[row]; at < pointers[row+1]; at++ {
			if at < 0 || int(at) >= len(values) || columns[at] < 0 || int64(columns[at]) >= spec.Cols {
				return spec.fail(fmt.Errorf("row %d has an index outside the CSR matrix", row))
			}
			visit(row, int64(columns[at]), values[at])
		}
	}
	return nil
}

func (s *Scope) withHost(ctx context.Context, r Request, use func(*HostLease) error) (err error) {
	l, err := s.AcquireHost(ctx, r)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Release()) }()
	return use(l)
}

// newFrom returns an object that holds a copy of bytes.
func (s *Scope) newFrom(ctx context.Context, spec Spec, bytes []byte, l labels) (*Object, error) {
	o, err := s.m.NewObject(spec)
	if err != nil {
		return nil, err
	}
	err = s.withHost(ctx, Out(o), func(l *HostLease) error {
		copy(l.Bytes(), bytes)
		return nil
	})
	if lacksBacking(err) {
		if other := s.storeOnDevice(ctx, o, bytes); other == nil || lacksBacking(other) {
			err = other
		}
	}
	if err == nil {
		err = o.label(l)
	}
	if err != nil {
		return nil, errors.Join(err, o.Free())
	}
	return o, nil
}

// storeOnDevice overwrites an object that the host tier has no room for.
func (s *Scope) storeOnDevice(ctx context.Context, o *Object, bytes []byte) error {
	return s.with(ctx, []Request{Out(o)}, func(*Lease) error {
		s.m.mu.Lock()
		defer s.m.mu.Unlock()
		start := s.act.Now()
		err := o.usable()
		if err == nil {
			err = o.store(bytes, 0)
		}
		if err == nil {
			s.act.Record(o.transfer(stats.Upload), start)
		}
		return err
	})
}

// dumpSide is the most rows, and columns, that Dump shows.
const dumpSide = 20

// Dump writes the object's state, as it was before the call, and the values of its first 20 rows and columns.
func (s *Scope) Dump(ctx context.Context, w io.Writer, o *Object) error {
	var text strings.Builder
	fmt.Fprintln(&text, o)
	err := s.withHost(ctx, In(o), func(l *HostLease) error {
		spec := o.Spec()
		corner, err := l.corner(spec)
		if err == nil {
			err = writeTable(&text, corner, o.Names())
		}
		if max(spec.Rows, spec.Cols) > dumpSide {
			text.WriteString("...\n")
		}
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, text.String())
	}
	return err
}

// corner returns the cells that Dump shows.
func (l *HostLease) corner(spec Spec) ([][]string, error) {
	show := [...]func([]byte, int64) string{
		matrix.Float64: cellText[float64], matrix.Float32: cellText[float32], matrix.Int32: cellText[int32],
		matrix.Bool: cellText[bool], matrix.Int64: cellText[int64], matrix.Float16: cellText[matrix.Half],
		matrix.Complex64: cellText[complex64], matrix.Complex128: cellText[complex128],
	}[spec.Type]
	rows, cols, bytes := min(spec.Rows, dumpSide), min(spec.Cols, dumpSide), l.bytes
	down, across := spec.Cols, int64(1)
	switch spec.Format {
	case ColumnMajor:
		down, across = 1, spec.Rows
	case CSR:
		dense := make([]float64, rows*cols)
		down, bytes = cols, memory.Bytes(dense)
		err := l.stored(spec, rows, func(row, col int64, v float64) {
			if col < cols {
				dense[row*cols+col] += v
			}
		})
		if err != nil {
			return nil, err
		}
	}
	corner := make([][]string, rows)
	for row := range rows {
		for col := range cols {
			corner[row] = append(corner[row], show(bytes, row*down+col*across))
		}
	}
	return corner, nil
}

func cellText[T matrix.Element](bytes []byte, at int64) string {
	return fmt.Sprint(memory.View[T](bytes)[at])
}

func writeTable(w io.Writer, cells [][]string, names matrix.Names) error {
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', tabwriter.AlignRight)
	line := func(name string, cells []string) {
		if len(names.Rows) > 0 {
			cells = append([]string{name}, cells...)
		}
		for _, cell := range cells {
			fmt.Fprint(table, strings.Join(strings.Fields(cell), " "), "\t")
		}
		fmt.Fprintln(table)
	}
	if len(names.Cols) > 0 {
		line("", names.Cols[:min(len(names.Cols), dumpSide)])
	}
	for i, row := range cells {
		var name string
		if len(names.Rows) > 0 {
			name = names.Rows[i]
		}
		line(name, row)
	}
	return table.Flush()
}
