package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// Output takes a value from a run. The one named Y takes x from write(x, $Y), so the plan
// also writes a file from the command line. A plan that ends without that write has failed,
// unless the output is [Output.Optional].
//
// An Output that is made from a pointer sets it when the whole run has succeeded, to the last value
// written, and otherwise leaves it alone. What it stores there is new memory, which the caller owns.
// An Output for a matrix takes a number as a 1 x 1 matrix.
type Output struct {
	// open returns the output for one run.
	open func(d *delivery) (interp.Output, error)
	// check, if set, finds before any work what would make the output fail.
	check    func() error
	optional bool
	// stays says that a matrix does not leave the device.
	stays bool
	err   error
}

// Optional returns the same output, but one that a plan need not write. Its destination is then left alone.
func (o Output) Optional() Output {
	o.optional = true
	return o
}

// Discard is for an output that is not wanted. It takes any value or none, and asks for no work.
func Discard() Output {
	return Output{optional: true, open: func(*delivery) (interp.Output, error) { return interp.Output{}, nil }}
}

// delivery is one output of one run.
type delivery struct {
	*binder
	// commit hands over what was last written. Otherwise discard frees it. Either may be nil.
	commit  func()
	discard func() error
}

// toPointer makes an output that is stored in dst.
func toPointer[T any](dst *T, open func(d *delivery, set func(T)) interp.Output) Output {
	if dst == nil {
		return Output{err: errors.New("the destination is nil")}
	}
	return Output{open: func(d *delivery) (interp.Output, error) {
		out := open(d, func(v T) { d.commit = func() { *dst = v } })
		out.AtEnd = true
		return out, nil
	}}
}

// toMatrix makes an output that stores in dst what convert makes of a matrix.
func toMatrix[T any](dst *T, convert func(d *delivery, x *flow.Node) (T, error)) Output {
	return toPointer(dst, func(d *delivery, set func(T)) interp.Output {
		return interp.Output{Matrix: func(x *flow.Node) error {
			v, err := convert(d, x)
			set(v)
			return err
		}}
	})
}

// ToFloat takes a number, a boolean as 0 or 1, or a 1 x 1 matrix.
func ToFloat(dst *float64) Output {
	return toPointer(dst, func(_ *delivery, set func(float64)) interp.Output { return interp.Output{Number: set} })
}

// ToString takes a string, or any other scalar as print shows it.
func ToString(dst *string) Output {
	return toPointer(dst, func(_ *delivery, set func(string)) interp.Output { return interp.Output{Text: set} })
}

// ToSlice takes the cells of a matrix, row by row. [ToGonum] also gives the shape.
func ToSlice(dst *[]float64) Output { return toMatrix(dst, (*delivery).cells) }

// ToSlice32 is [ToSlice] for float32. It rounds a matrix that is kept as float64.
func ToSlice32(dst *[]float32) Output {
	return toMatrix(dst, func(d *delivery, x *flow.Node) ([]float32, error) {
		if err := checkHeap(x, matrix.Float32); err != nil {
			return nil, err
		}
		all := make([]float32, 0, x.Cells())
		err := flow.ExportSingles(d.g, x, func(cells []float32) error {
			all = append(all, cells...)
			return nil
		})
		return all, err
	})
}

// ToGonum takes a matrix, of whatever shape dst had before. One with no cells makes dst empty, which is 0 x 0.
func ToGonum(dst *mat.Dense) Output {
	return toMatrix(dst, func(d *delivery, x *flow.Node) (mat.Dense, error) {
		cells, err := d.cells(x)
		if err != nil || len(cells) == 0 {
			return mat.Dense{}, err
		}
		return *mat.NewDense(int(x.Rows()), int(x.Cols()), cells), nil
	})
}

// ToCSR takes a matrix, dense or sparse, as a canonical sparse one.
func ToCSR(dst *csr.Matrix) Output {
	return toMatrix(dst, func(d *delivery, x *flow.Node) (csr.Matrix, error) {
		m, err := flow.ToCSR(d.g, x)
		if err != nil {
			return csr.Matrix{}, err
		}
		return *m, nil
	})
}

func (d *delivery) cells(x *flow.Node) ([]float64, error) {
	if err := checkHeap(x, matrix.Float64); err != nil {
		return nil, err
	}
	return d.g.Cells(x)
}

// checkHeap refuses a matrix that would not fit in the Go heap, since running out of that ends the process.
func checkHeap(x *flow.Node, as matrix.Type) error {
	const surelyFits = 64 << 20
	if bytes := x.Cells() * as.Size(); bytes > surelyFits {
		if free, _ := hostmem.Available(); bytes > min(free, math.MaxInt) {
			return fmt.Errorf("a %d x %d matrix takes %d bytes, but only %d are free; take it with ToRows or ToFile", x.Rows(), x.Cols(), bytes, free)
		}
	}
	return nil
}

// ToFile writes a file, whole or not at all, at each write of the plan. That write's arguments hold for it,
// but for those that opts set, and for format= if the file's name tells one. A format or a path that cannot be written fails before any work.
func ToFile(path string, opts matio.Options) Output {
	if path == "" {
		return Output{err: errNoPath}
	}
	return Output{
		open: func(*delivery) (interp.Output, error) {
			return interp.Output{File: &interp.File{Path: path, Options: opts}}, nil
		},
		check: func() error { return matio.CheckCreate(path, opts) },
	}
}

// Batch is some rows of a matrix.
type Batch struct {
	// First is the place of the first row in the matrix, counting from 0.
	First int64
	// Cells holds Rows x Cols cells, row by row. It is reused for the next batch.
	Cells      []float64
	Rows, Cols int
}

// batchCells is the most cells in a batch of more than one row.
const batchCells = 1 << 16

// ToRows passes a matrix to take in batches of whole rows, in order, at each write of the plan.
// A batch has 512 KiB at most, or one row, and a matrix with no cells has none. An error from take
// ends the run. If a run fails, the batches before that are right, but may not be all.
func ToRows(take func(ctx context.Context, b Batch) error) Output {
	if take == nil {
		return Output{err: errNoFunction}
	}
	return Output{open: func(d *delivery) (interp.Output, error) {
		return interp.Output{Matrix: func(x *flow.Node) error { return d.stream(x, take) }}, nil
	}}
}

func (d *delivery) stream(x *flow.Node, take func(context.Context, Batch) error) error {
	rows, cols := x.Rows(), x.Cols()
	if rows == 0 || cols == 0 {
		return nil
	}
	height := min(max(batchCells/cols, 1), rows)
	buffer := make([]float64, height*cols)
	var first, filled int64
	return d.g.Export(x, func(cells []float64) error {
		for len(cells) > 0 {
			size := min(height, rows-first) * cols
			n := copy(buffer[filled:size], cells)
			if cells, filled = cells[n:], filled+int64(n); filled < size {
				break
			}
			if err := d.ctx.Err(); err != nil {
				return err
			}
			if err := take(d.ctx, Batch{First: first, Cells: buffer[:size:size], Rows: int(size / cols), Cols: int(cols)}); err != nil {
				return err
			}
			first, filled = first+size/cols, 0
		}
		return nil
	})
}

// ToWriter32 writes the cells of a matrix to w, row by row, as float32 in the machine's byte order, at each write of the plan.
// It rounds a matrix that is kept as float64. An error from w ends the run.
func ToWriter32(w io.Writer) Output {
	if isNil(w) {
		return Output{err: errors.New("the writer is nil")}
	}
	return Output{open: func(d *delivery) (interp.Output, error) {
		return interp.Output{Matrix: func(x *flow.Node) error {
			return flow.ExportSingles(d.g, x, func(cells []float32) error {
				_, err := w.Write(memory.Bytes(cells))
				return cmp.Or(d.ctx.Err(), err)
			})
		}}, nil
	}}
}

// ToResident leaves a matrix with the engine, where it is, for later runs. The caller
// closes it. A resident matrix that *dst pointed to before is not closed.
func ToResident(dst **Resident) Output {
	out := toMatrix(dst, func(d *delivery, x *flow.Node) (*Resident, error) {
		kept, err := flow.Share(d.g, x)
		if err != nil {
			return nil, err
		}
		if d.discard != nil {
			err = d.discard()
		}
		d.discard = kept.Release
		return newResident(d.engine, kept), err
	})
	out.stays = true
	return out
}
