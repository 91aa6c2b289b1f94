package flow

import (
	"cmp"
	"errors"
	"io"
	"iter"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/gpuobject"
)

// Receive returns a copy of x, which is a node of a graph on another manager.
// Where both graphs cut it alike, its tiles go over as they are.
func (g *Graph) Receive(from *Graph, x *Node) (*Node, error) {
	if x.pending() {
		if err := from.force(x); err != nil {
			return nil, err
		}
	}
	m := x.storage()
	switch {
	case x.cells() == 0:
		return g.Fill(x.rows, x.cols, g.Const(0)), nil
	case x.Sparse() && from.tileEntries() != g.tileEntries():
		return g.receiveEntries(from, x)
	case !x.Sparse() && (from.tileCells != g.tileCells || m.single != g.narrows(x.rows, x.cols)):
		return g.receiveCells(from, x)
	}
	n := &Node{kind: stored, rows: x.rows, cols: x.cols, flipped: x.Sparse() && x.flipped, site: g.site}
	n.data = g.newMatrix("(input)", g.gridOf(0, 1))
	n.data.tiles, n.data.bytes, n.data.single, n.data.sparse = make([]*gpuobject.Object, len(m.tiles)), m.bytes, m.single, m.sparse
	g.storedBytes += m.bytes
	g.Keep(n)
	return n, g.operate("from device", n, func() (err error) {
		for i, tile := range m.tiles {
			if n.data.tiles[i], err = from.scope.DuplicateTo(g.ctx, tile, g.scope); err != nil {
				return err
			}
			n.data.tiles[i].SetNextUse(n.data.nextUse(i))
		}
		return nil
	})
}

var errUnwanted = errors.New("no more is wanted")

func (g *Graph) receiveCells(from *Graph, x *Node) (*Node, error) {
	var failure error
	next, stop := iter.Pull(func(yield func([]float64) bool) {
		failure = from.Export(x, func(cells []float64) error {
			if !yield(cells) {
				return errUnwanted
			}
			return nil
		})
	})
	defer stop()
	var run []float64
	return g.Import(x.cols, func(dst []float64) (int, error) {
		for len(run) == 0 {
			var more bool
			if run, more = next(); !more {
				return 0, cmp.Or(failure, io.EOF)
			}
		}
		n := copy(dst, run)
		run = run[n:]
		return n, nil
	})
}

func (g *Graph) receiveEntries(from *Graph, x *Node) (*Node, error) {
	n := g.imported("from device", func(in *intake) (rows, cols int64) {
		g.fail(from.ExportEntries(x, func(batch []csr.Entry) error {
			for _, e := range batch {
				if !in.put(e.Row, e.Col, e.Value) {
					return errUnwanted
				}
			}
			return nil
		}))
		return x.rows, x.cols
	})
	return n, g.failure
}
