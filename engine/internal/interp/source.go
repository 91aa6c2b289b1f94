package interp

import (
	"errors"
	"fmt"
	"io"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// cellSize is the bytes of a double.
const cellSize = 8

// cellSource gives the cells of a dense matrix of known shape, row by row.
type cellSource struct {
	shape
	read func(dst []float64) (int, error)
	skip func(rows int64) error
	file *matio.Reader // nil unless it is one
}

func fileSource(path string, size shape, r *matio.Reader) cellSource {
	return cellSource{shape: size, read: r.Read, file: r, skip: func(rows int64) error {
		if err := r.Skip(rows); !errors.Is(err, io.EOF) {
			return err
		}
		return fmt.Errorf("%s has fewer than %d rows", path, size.rows)
	}}
}

// importSplit makes a matrix of which each rank keeps its own rows, if it is large.
func (s cellSource) importSplit(m *machine) (*flow.Node, error) {
	var own flow.Wholes
	n, err := composite.ReadRows(m.g, s.rows, s.cols, func(g *flow.Graph, first, rows int64) *flow.Node {
		n, _ := s.importRows(m, g, first, rows) // the graph keeps the error
		own = n.Wholes()
		return n
	})
	if err != nil || !m.g.Runner().Single {
		return n, err
	}
	all, err := m.job.Largest(int64(own))
	return flow.Holding(n, flow.Wholes(all)), err
}

// importEntries is [composite.ReadEntries], and notes the whole numbers that single precision must keep.
func importEntries(m *machine, size shape, read func([]csr.Entry) (int, error)) (*flow.Node, error) {
	var w flow.Wholes
	single := m.g.Runner().Single
	n, err := composite.ReadEntries(m.g, size.rows, size.cols, func(dst []csr.Entry) (int, error) {
		n, err := read(dst)
		for i := 0; i < n && single; i++ {
			w = w.With(dst[i].Value)
		}
		return n, err
	})
	return flow.NarrowedSparse(m.g, flow.Holding(n, w)), err
}

// importRows makes a matrix in g of so many rows, from first on.
func (s cellSource) importRows(m *machine, g *flow.Graph, first, rows int64) (*flow.Node, error) {
	single, bytes := s.file != nil && s.file.Float32() && flow.KeepsSingles(g, rows, s.cols), rows*s.cols*cellSize
	if single {
		bytes /= 2
	}
	if file := keepInPlace(m, bytes, s.file); file != nil {
		defer file.Release()
		return flow.InFile(g, rows, s.cols, file, first*s.cols, single)
	}
	if first > 0 {
		g.Runner().Fail(s.skip(first))
	}
	if single {
		return flow.ImportSingles(g, rows, s.cols, withinRows(s, first, rows, s.file.ReadFloat32))
	}
	return g.ImportSized(rows, s.cols, withinRows(s, first, rows, s.read))
}

// withinRows returns a function that reads some rows, and then goes to the end of the source, where its last checks are made.
func withinRows[T float32 | float64](s cellSource, first, rows int64, read func([]T) (int, error)) func([]T) (int, error) {
	left, below := rows*s.cols, s.rows-first-rows
	return func(dst []T) (int, error) {
		if left > 0 {
			got, err := read(dst[:min(int64(len(dst)), left)])
			left -= int64(got)
			return got, err
		}
		if below > 0 {
			if err := s.skip(below); err != nil {
				return 0, err
			}
		}
		return read(dst)
	}
}
