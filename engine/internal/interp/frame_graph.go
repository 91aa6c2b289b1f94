package interp

import (
	"errors"
	"fmt"
	"io"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/internal/cell"
	frames "github.com/spillway-engine/spillway/internal/frame"
	"github.com/spillway-engine/spillway/internal/javafmt"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Frames live on the host, outside the graph. Each of several ranks has all of every frame, and a dry run works on real ones.

// frameState is what a run knows of its frames.
type frameState struct {
	store   *frames.Store // made on first need
	dropped int64         // counts the large frames that have lost their last holder
	// unwritten has the frames, lists and models that a dry run did not write, by path.
	unwritten map[string]func() (value, error)
}

// frameEpoch changes whenever some of the store may have become garbage.
type frameEpoch struct {
	mark    frames.Mark
	dropped int64
}

func (s *frameState) epoch() frameEpoch { return frameEpoch{s.store.Mark(), s.dropped} }

func frameStore(m *machine) *frames.Store {
	if m.frames.store == nil {
		m.frames.store = frames.NewStore(m.ctx, m.opts.TempDir, m.opts.ReserveHost)
	}
	return m.frames.store
}

func closeFrames(m *machine) {
	if m.opts.Carried == nil {
		_ = m.frames.store.Close() // nothing in it is wanted any more
	}
}

// sweepFrames frees, between statements, the frames that the running function has made and no longer holds.
// Older ones may be temporaries of a caller's statement, and wait for the end of that.
func sweepFrames(m *machine) error {
	now := m.frames.epoch()
	if now.mark == m.began.mark || now == m.swept || m.frames.unwritten != nil {
		return nil
	}
	m.swept = now
	return m.frames.store.Sweep(m.began.mark, appendFrames(nil, m.vars))
}

func appendFrames(all []*frames.Frame, values []value) []*frames.Frame {
	for _, v := range values {
		switch v.kind {
		case frameKind:
			all = append(all, v.table)
		case listKind:
			all = appendFrames(all, v.items)
		default:
		}
	}
	return all
}

func frameAsMatrix(m *machine, f *frames.Frame) (value, error) {
	x, err := importCoded(m, f.Numbers())
	return x.named(f.Names()), err
}

// importCoded reads a matrix that is computed from a frame, as entries if it is sure to be sparse.
func importCoded(m *machine, x *frames.Matrix) (value, error) {
	defer x.Close()
	size := shape{x.Rows(), x.Cols()}
	if size.cells() == 0 || !csr.PreferSparse(size.rows, size.cols, x.MostNonZeros()) {
		return importCells(m, size, x.Read)
	}
	n, err := importEntries(m, size, frames.Entries[csr.Entry](x))
	return matrixValue(n), err
}

// importCells reads a dense matrix, all of which each rank can read.
func importCells(m *machine, size shape, read func([]float64) (int, error)) (value, error) {
	var n *flow.Node
	err := size.check()
	switch {
	case err != nil:
	case size.cells() == 0:
		n = filledWith(m, size, doubleValue(0))
	default:
		n, err = cellSource{shape: size, read: read, skip: func(rows int64) error { return skipCells(read, rows*size.cols) }}.importSplit(m)
	}
	return matrixValue(n), err
}

func skipCells(read func([]float64) (int, error), cells int64) error {
	for run := make([]float64, min(cells, 1<<16)); cells > 0; {
		n, err := read(run[:min(cells, int64(len(run)))])
		if cells -= int64(n); err != nil && (cells > 0 || !errors.Is(err, io.EOF)) {
			return err
		}
	}
	return nil
}

// exportCells passes all cells of x to take, on every rank.
func exportCells(m *machine, x *flow.Node, take func([]float64) error) error {
	if shapeOf(x).cells() == 0 {
		return nil
	}
	if !m.g.Assume("a frame or a choice of its rows is made from a matrix; each cell of that is taken as 1") {
		return m.g.Export(x, take)
	}
	ones := make([]float64, min(shapeOf(x).cells(), 1<<12))
	for i := range ones {
		ones[i] = 1
	}
	err := m.g.Export(x, func([]float64) error { return nil })
	for left := shapeOf(x).cells(); left > 0 && err == nil; left -= int64(len(ones)) {
		err = take(ones[:min(left, int64(len(ones)))])
	}
	return err
}

// exportEntries passes the cells of x that are not zero to take, in order, on every rank.
func exportEntries(m *machine, x *flow.Node, take func(row, col int64, value float64) error) error {
	if x.Sparse() && m.job.Alone() && m.dry == nil {
		return m.g.ExportEntries(x, func(entries []csr.Entry) error {
			for _, e := range entries {
				if err := take(e.Row, e.Col, e.Value); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var at int64
	return exportCells(m, x, func(cells []float64) error {
		for _, v := range cells {
			if v != 0 {
				if err := take(at/x.Cols(), at%x.Cols(), v); err != nil {
					return err
				}
			}
			at++
		}
		return nil
	})
}

func matrixAsFrame(m *machine, x *flow.Node) (*frames.Frame, error) {
	return frameStore(m).FromCells(x.Rows(), x.Cols(), func(take func([]float64) error) error { return exportCells(m, x, take) })
}

// checkPlaces makes sure that v is a vector of whole numbers from 1 to size.
func checkPlaces(m *machine, x, v value, size int64, unit string) error {
	g, s := m.g, v.shape()
	switch {
	case s.cells() == 0:
		return nil
	case !s.isVector():
		return fmt.Errorf("a subscript must be an integer or a vector, not %s", v.describe())
	case unit == "column" && s.cells() > max(size, maxListItems):
		return fmt.Errorf("a subscript cannot choose more than %d columns", max(size, maxListItems))
	case size > 0 && g.Assume("these subscripts are in range"):
		return nil
	}
	allowed := g.Map(cell.Max, g.Map(cell.Min, g.Map(cell.Lookup("floor"), v.node), g.Const(float64(size))), g.Const(1))
	wrong := g.Map(cell.NotEqual, v.node, allowed)
	if count, err := g.Value(g.Reduce(kernel.Sum, op.All, wrong)); err != nil || count == 0 && size > 0 {
		return err
	}
	example := v.node
	if size > 0 {
		var err error
		if example, err = composite.KeepRows(g, flattened(m, v.node), flattened(m, wrong)); err != nil {
			return err
		}
	}
	number, err := g.Value(g.Slice(example, 0, 0, 1, 1))
	switch {
	case err != nil:
		return err
	case number == 0:
		return fmt.Errorf("%w; to choose by a mask of zeros and ones, use removeEmpty with select=", outOfRange(unit, 0, x))
	case number == float64(truncate(number)):
		return outOfRange(unit, truncate(number), x)
	}
	return fmt.Errorf("the subscripts in a vector must be whole numbers, not %s", javafmt.Double(number))
}

// hasNaN reports a matrix with a missing cell. A dry run takes it to have none.
func hasNaN(m *machine, x value) (bool, error) {
	if x.kind != matrixKind || x.shape().cells() == 0 || m.g.Assume("this matrix has no missing cell") {
		return false, nil
	}
	count, err := m.g.Value(m.g.Reduce(kernel.Sum, op.All, m.g.Map(cell.IsNaN, x.node)))
	return count > 0, err
}

// agreeOnFrame makes sure that all ranks have found the same in a file.
func agreeOnFrame(m *machine, path string, f *frames.Frame) error {
	if m.job.Alone() {
		return nil
	}
	digest, err := f.Digest()
	if err != nil {
		return err
	}
	return m.job.Agree("the content of "+path, digest)
}

// leaveUnwritten stands in for writing a frame, a list or a model in a dry run.
func leaveUnwritten(m *machine, x value, path string) error {
	standIn, err := standIn(m, x)
	if m.frames.unwritten == nil {
		m.frames.unwritten = map[string]func() (value, error){}
	}
	m.frames.unwritten[path] = standIn
	return err
}

// standIn moves the matrices in x to the host, and returns a function that makes a value like x.
func standIn(m *machine, x value) (func() (value, error), error) {
	switch x.kind {
	case matrixKind:
		size := x.shape()
		return func() (value, error) { return importCells(m, size, nil) }, m.g.Export(x.node, func([]float64) error { return nil })
	case listKind:
		makers := make([]func() (value, error), len(x.items))
		for i, item := range x.items {
			var err error
			if makers[i], err = standIn(m, item); err != nil {
				return nil, err
			}
		}
		return func() (_ value, err error) {
			items := make([]value, len(makers))
			for i := 0; i < len(items) && err == nil; i++ {
				items[i], err = makers[i]()
			}
			return listOf(items, x.names), err
		}, nil
	}
	x, err := m.onHost(x)
	return func() (value, error) {
		m.dry.Guessed = m.dry.Guessed || x.isNumber()
		return x, nil
	}, err
}
