package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// Input is a value that a run is given under a name. A scalar named n is the plan's $n.
// A matrix named X is what read($X) gives, so the plan also runs on a file from the command line.
//
// Making an Input copies nothing. The cells are copied when the plan reads them, are never
// changed, and may be changed or reused once Run has returned. An Input may serve many runs,
// also at once, unless it is a stream. What is wrong with one is reported by Run, as a [*BindingError].
type Input struct {
	scalar   *ir.Literal
	file     *interp.File
	matrix   func(context.Context, *flow.Graph) (*flow.Node, error)
	resident *Resident
	function *rowFunction
	encoded  *encoded
	err      error
}

// Float is a double.
func Float(v float64) Input { return Input{scalar: &ir.Literal{Type: ir.Double, Double: v}} }

// Int is an integer.
func Int(v int64) Input { return Input{scalar: &ir.Literal{Type: ir.Int, Int: v}} }

// Bool is TRUE or FALSE.
func Bool(v bool) Input {
	x := &ir.Literal{Type: ir.Boolean}
	if v {
		x.Int = 1
	}
	return Input{scalar: x}
}

// String is a string, even if it looks like a number.
func String(v string) Input { return Input{scalar: &ir.Literal{Type: ir.String, Text: v}} }

// FromSlice is a matrix whose rows x cols cells lie row by row in a slice.
func FromSlice(rows, cols int, cells []float64) Input {
	if err := checkCells(rows, cols, len(cells)); err != nil {
		return Input{err: err}
	}
	return fromRuns(rows, cols, func(row, col int, dst []float64) int { return copy(dst, cells[row*cols+col:]) })
}

// FromSlice32 is [FromSlice] for float32. In [Single] precision the cells go into the tiles as they are.
func FromSlice32(rows, cols int, cells []float32) Input {
	if err := checkCells(rows, cols, len(cells)); err != nil {
		return Input{err: err}
	}
	widened := fromRuns(rows, cols, func(row, col int, dst []float64) int {
		rest := cells[row*cols+col:]
		dst = dst[:min(len(dst), len(rest))]
		vector.Convert(dst, rest)
		return len(dst)
	})
	return Input{matrix: func(ctx context.Context, g *flow.Graph) (*flow.Node, error) {
		if !flow.KeepsSingles(g, int64(rows), int64(cols)) {
			return widened.matrix(ctx, g)
		}
		rest := cells
		return flow.ImportSingles(g, int64(rows), int64(cols), func(dst []float32) (int, error) {
			n := copy(dst, rest)
			if rest = rest[n:]; len(rest) == 0 {
				return n, io.EOF
			}
			return n, ctx.Err()
		})
	}}
}

func checkCells(rows, cols, cells int) error {
	fits := cells == 0
	if rows > 0 && cols > 0 {
		fits = cells%cols == 0 && cells/cols == rows
	}
	if rows < 0 || cols < 0 || !fits {
		return fmt.Errorf("%d cells do not make a %d x %d matrix", cells, rows, cols)
	}
	return nil
}

// FromGonum is a gonum matrix or vector of any kind. It becomes dense.
func FromGonum(m mat.Matrix) Input {
	if isNil(m) {
		return Input{err: errors.New("the matrix is nil")}
	}
	return Input{matrix: func(ctx context.Context, g *flow.Graph) (*flow.Node, error) {
		rows, cols := m.Dims()
		run := func(row, col int, dst []float64) int {
			n := min(len(dst), cols-col)
			for j := range n {
				dst[j] = m.At(row, col+j)
			}
			return n
		}
		if dense, ok := m.(*mat.Dense); ok {
			run = func(row, col int, dst []float64) int { return copy(dst, dense.RawRowView(row)[col:]) }
		}
		return fromRuns(rows, cols, run).matrix(ctx, g)
	}}
}

// FromCSR is a sparse matrix. Its columns may be in any order, and repeats are summed.
func FromCSR(m *csr.Matrix) Input {
	if m == nil {
		return Input{err: errors.New("the matrix is nil")}
	}
	return Input{matrix: func(_ context.Context, g *flow.Graph) (*flow.Node, error) {
		if err := m.Validate(); err != nil {
			return nil, unsoundError{err}
		}
		n, err := flow.FromCSR(g, m)
		return flow.NarrowedSparse(g, n), err
	}}
}

// mostAtOnce is the most cells that are taken from the caller between two looks at the context.
const mostAtOnce = 1 << 16

// fromRuns is a matrix of known shape. run copies at least one cell, from the given one on, and returns their number.
func fromRuns(rows, cols int, run func(row, col int, dst []float64) int) Input {
	return Input{matrix: func(ctx context.Context, g *flow.Graph) (*flow.Node, error) {
		if rows == 0 || cols == 0 {
			return g.FromCells(int64(rows), int64(cols), nil)
		}
		if n := flow.FromProgram(g, int64(rows), int64(cols), func(cells []float64) {
			for at := 0; at < len(cells); {
				at += run(at/cols, at%cols, cells[at:])
			}
		}); n != nil {
			return n, nil
		}
		var at int
		return g.ImportSized(int64(rows), int64(cols), func(dst []float64) (n int, err error) {
			for dst = dst[:min(len(dst), mostAtOnce)]; n < len(dst) && at/cols < rows; {
				got := run(at/cols, at%cols, dst[n:])
				n, at = n+got, at+got
			}
			if at/cols == rows {
				return n, io.EOF
			}
			return n, ctx.Err()
		})
	}}
}

// FromFile is the matrix in a file or a folder of part files. The arguments of the plan's read hold for it,
// but for those that opts set, and for format= if the file's name tells one.
func FromFile(path string, opts matio.Options) Input {
	if path == "" {
		return Input{err: errNoPath}
	}
	return Input{file: &interp.File{Path: path, Options: opts}}
}

var errNoPath = errors.New("the file name is empty")

// FromRows is a matrix that arrives in batches of whole rows, and can be read only once.
//
// next returns the cells of a batch, row by row, or [io.EOF] after or with the last one. Any other
// error ends the run. A batch is copied into tiles before next is called again, so one buffer can
// serve for all, and tiles beyond the host budget go to disk. If next waits, it should stop when ctx ends.
func FromRows(cols int, next func(ctx context.Context) ([]float64, error)) Input {
	if cols < 1 || next == nil {
		return Input{err: fmt.Errorf("a stream needs a function and at least 1 column, and has %d columns", cols)}
	}
	var used atomic.Bool
	return Input{matrix: func(ctx context.Context, g *flow.Graph) (*flow.Node, error) {
		if g.Runner().Dry() {
			return nil, unsoundError{errors.New("a prediction would use up the stream; give it FromReader, which knows its rows")}
		} else if used.Swap(true) {
			return nil, errUsed
		}
		s := &stream{cols: cols, next: next}
		return g.Import(int64(cols), func(dst []float64) (int, error) { return s.read(ctx, dst) })
	}}
}

var errUsed = unsoundError{errors.New("the stream has been read already; to use it again, make it resident with Engine.Load")}

// FromReader is a matrix whose rows x cols cells come from r, row by row, as doubles in the machine's byte order.
// They go straight into the tiles, and nothing beyond them is read. Like [FromRows], it can be read only once.
func FromReader(rows, cols int64, r io.Reader) Input {
	return fromReader(rows, cols, r, func(g *flow.Graph, read func([]float64) (int, error)) (*flow.Node, error) {
		return g.ImportSized(rows, cols, read)
	})
}

// FromReader32 is [FromReader] for float32. In [Single] precision the cells go into the tiles as they are.
func FromReader32(rows, cols int64, r io.Reader) Input {
	return fromReader(rows, cols, r, func(g *flow.Graph, read func([]float32) (int, error)) (*flow.Node, error) {
		if flow.KeepsSingles(g, rows, cols) {
			return flow.ImportSingles(g, rows, cols, read)
		}
		singles := make([]float32, min(rows*cols, mostAtOnce))
		return g.ImportSized(rows, cols, func(dst []float64) (int, error) {
			n, err := read(singles[:min(len(singles), len(dst))])
			vector.Convert(dst[:n], singles)
			return n, err
		})
	})
}

// fromReader is a stream of cells of one type, of which take makes a matrix.
func fromReader[T vector.Float](rows, cols int64, r io.Reader, take func(g *flow.Graph, read func([]T) (int, error)) (*flow.Node, error)) Input {
	if rows < 0 || cols < 0 || cols > 0 && rows > mostCells/cols || isNil(r) {
		return Input{err: fmt.Errorf("a stream needs a reader and a possible shape, and is %d x %d", rows, cols)}
	}
	var used atomic.Bool
	return Input{matrix: func(ctx context.Context, g *flow.Graph) (*flow.Node, error) {
		left := rows * cols
		if left == 0 {
			return g.FromCells(rows, cols, nil)
		} else if !g.Runner().Dry() && used.Swap(true) {
			return nil, errUsed
		}
		return take(g, func(dst []T) (int, error) {
			if dst = dst[:min(int64(len(dst)), left)]; left == 0 {
				return 0, io.EOF
			}
			if _, err := io.ReadFull(r, memory.Bytes(dst)); err != nil {
				return 0, cmp.Or(ctx.Err(), error(unsoundError{fmt.Errorf("the stream fails before the last of its %d x %d cells: %w", rows, cols, err)}))
			}
			left -= int64(len(dst))
			return len(dst), ctx.Err()
		})
	}}
}

// mostCells is the limit of a dense matrix.
const mostCells = 1 << 50

type stream struct {
	cols    int
	next    func(context.Context) ([]float64, error)
	rest    []float64 // of the current batch
	batches int
	ended   bool
}

func (s *stream) read(ctx context.Context, dst []float64) (int, error) {
	for len(s.rest) == 0 {
		if s.ended {
			return 0, io.EOF
		}
		if err := s.advance(ctx); err != nil {
			return 0, err
		}
	}
	n := copy(dst, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (s *stream) advance(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.batches++
	s.rest, err = s.next(ctx)
	// Only io.EOF itself is the end: an error that wraps it tells of a source that broke off.
	if s.ended = err == io.EOF; err != nil && !s.ended { //nolint:errorlint // see above
		return unsoundError{fmt.Errorf("batch %d: %w", s.batches, err)}
	}
	if len(s.rest)%s.cols != 0 {
		return unsoundError{fmt.Errorf("batch %d has %d cells, which are not whole rows of %d", s.batches, len(s.rest), s.cols)}
	}
	return nil
}

// FromResident is a matrix that the engine holds already. Nothing is copied, and the plan cannot change it.
func FromResident(r *Resident) Input {
	if r == nil {
		return Input{err: errors.New("the resident matrix is nil")}
	}
	return Input{resident: r}
}
