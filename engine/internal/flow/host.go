package flow

import (
	"fmt"
	"io"
	"slices"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// ones stands in for cells that nothing computed: 1 is a valid size, index and divisor. It is only read.
var ones = slices.Repeat([]float64{1}, 1024)

// Export passes the cells of x to take, row by row, in runs that need not end with a row.
// A run is valid only during the call. In a dry run every cell is 1.
func (g *Graph) Export(x *Node, take func(cells []float64) error) error {
	switch {
	case x.known && g.r.OK():
		return take([]float64{x.value})
	case g.transform != nil:
		return g.transform.Export(x, take)
	case g.r.Dry():
		g.r.Notes.Guessed, take = true, asOnes(take)
	}
	switch {
	case !g.r.OK():
		return g.r.Err()
	case onHost(g, x):
		g.r.Fail(take(x.host.Values))
		return g.r.Err()
	case x.Is(op.Scalar):
		return take(ones[:1])
	}
	defer g.Unwind(g.Mark())
	if x.sparse {
		add(g, sparse.ExportCells(take), x)
	} else {
		add(g, dense.Export(take), x)
	}
	return g.r.Err()
}

func asOnes(take func([]float64) error) func([]float64) error {
	return func(cells []float64) (err error) {
		for left := len(cells); left > 0 && err == nil; left -= len(ones) {
			err = take(ones[:min(left, len(ones))])
		}
		return err
	}
}

// Value returns the cell of a 1 x 1 matrix.
func (g *Graph) Value(x *Node) (float64, error) {
	if x.known {
		return x.value, g.r.Err()
	}
	if source := soleUnread(x); source != nil && source != x && fitsHost(g, x.Shape()) { // the host can do the rest, and spare a launch
		_, _ = g.Value(source) // the runner keeps the error
		reconsider(g)
	}
	err := g.Export(x, func(cells []float64) error {
		x.value, x.known = cells[0], !g.r.Dry()
		return nil
	})
	if err == nil {
		becomeNumber(g, x)
	}
	return x.value, err
}

// ValueOf is [Graph.Value] for a builder, which leaves an error to the graph.
func ValueOf(g *Graph, x *Node) float64 {
	v, _ := g.Value(x)
	return v
}

// Cells returns all cells of x, row by row.
func (g *Graph) Cells(x *Node) ([]float64, error) {
	if x.known {
		return []float64{x.value}, g.r.Err()
	} else if !g.r.Dry() && g.r.OK() && onHost(g, x) {
		return slices.Clone(x.host.Values), g.r.Err()
	}
	all := make([]float64, 0, x.Cells())
	err := g.Export(x, func(cells []float64) error {
		all = append(all, cells...)
		return nil
	})
	return all, err
}

// ExportEntries passes the non-zeros of x to take, in row order. A batch is valid only during the call.
func (g *Graph) ExportEntries(x *Node, take func([]csr.Entry) error) error {
	batch := make([]csr.Entry, 0, min(x.Cells(), 1<<12))
	visit := func(e csr.Entry) error {
		if batch = append(batch, e); len(batch) < cap(batch) {
			return nil
		}
		batch = batch[:0]
		return take(batch[:cap(batch)])
	}
	defer g.Unwind(g.Mark())
	if x.sparse {
		add(g, sparse.Export(visit), x)
	} else {
		var at int64
		g.r.Fail(g.plain.Export(x, func(cells []float64) (err error) {
			for i := 0; i < len(cells) && err == nil; i, at = i+1, at+1 {
				if cells[i] != 0 {
					err = visit(csr.Entry{Row: at / x.Cols(), Col: at % x.Cols(), Value: cells[i]})
				}
			}
			return err
		}))
	}
	if !g.r.OK() || len(batch) == 0 {
		return g.r.Err()
	}
	return take(batch)
}

// Import makes a matrix of the cells that read gives, row by row, until [io.EOF].
func (g *Graph) Import(cols int64, read func(dst []float64) (int, error)) (*Node, error) {
	return g.ImportSized(op.Unknown, cols, read)
}

// ImportSized is [Graph.Import] for a matrix of known shape, which is read straight into its tiles.
func (g *Graph) ImportSized(rows, cols int64, read func(dst []float64) (int, error)) (*Node, error) {
	o, w := dense.Import{Shape: tile.Sized(rows, cols), Read: read}, Wholes(0)
	if g.r.Single {
		o.Read = func(dst []float64) (int, error) {
			n, err := read(dst)
			w = w.With(dst[:n]...)
			return n, err
		}
	}
	n := add(g, o)
	return narrowed(g, Holding(n, w)), g.r.Err()
}

// FromCells returns a matrix that holds a copy of rows x cols cells.
func (g *Graph) FromCells(rows, cols int64, cells []float64) (*Node, error) {
	if len(cells) == 0 {
		return g.Fill(rows, cols, g.Const(0)), nil
	}
	if n := fromHost(g, tile.Sized(rows, cols), func(dst []float64) { copy(dst, cells) }, reachable); n != nil {
		return n, nil
	}
	return g.ImportSized(rows, cols, func(dst []float64) (int, error) {
		n := copy(dst, cells)
		if cells = cells[n:]; len(cells) == 0 {
			return n, io.EOF
		}
		return n, nil
	})
}

// FromCSR returns a copy of a valid matrix, which is sparse whatever its density.
func FromCSR(g *Graph, m *csr.Matrix) (*Node, error) {
	n := add(g, sparse.Import{Name: "from host", Shape: tile.Sized(m.Rows, m.Cols), Fill: func(_ *exec.Runner, put sparse.Put) {
		for e := range m.All() {
			if !put(e.Row, e.Col, e.Value) {
				return
			}
		}
	}})
	if g.r.Single {
		n.wholes = n.wholes.With(m.Values...)
	}
	return n, g.r.Err()
}

// ToCSR returns the non-zeros of x.
func ToCSR(g *Graph, x *Node) (*csr.Matrix, error) {
	if err := x.Shape().CheckSparse(); err != nil {
		return nil, err
	}
	tooMany := fmt.Errorf("a csr.Matrix holds at most %d entries, and this %d x %d matrix has more", csr.MaxSize, x.Rows(), x.Cols())
	if x.sparse && MostNonZeros(g, x) > csr.MaxSize {
		return nil, tooMany
	}
	m := &csr.Matrix{Rows: x.Rows(), Cols: x.Cols(), RowPointers: make([]int32, x.Rows()+1)}
	err := g.ExportEntries(x, func(batch []csr.Entry) error {
		if m.NNZ()+int64(len(batch)) > csr.MaxSize {
			return tooMany
		}
		for _, e := range batch {
			m.RowPointers[e.Row+1]++
			m.Columns, m.Values = append(m.Columns, int32(e.Col)), append(m.Values, e.Value)
		}
		return nil
	})
	for row := range m.Rows {
		m.RowPointers[row+1] += m.RowPointers[row]
	}
	return m, err
}
