package flow

import (
	"cmp"
	"errors"
	"io"
	"iter"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/matrix"
)

// How matrices pass between graphs.

// Tiles computes x, and returns its tiles, which last as long as x. After a failure there are none.
func Tiles(g *Graph, x *Node) tile.View {
	if x.Pending() {
		compute(g, Small, []*Node{x})
	}
	if inPanels(g, x); !g.r.OK() {
		return tile.View{}
	}
	return viewOf(g, x)
}

// inPanels has x cut in the usual way, if it is stored in blocks.
func inPanels(g *Graph, x *Node) {
	if v := g.stored[x]; v.InBlocks() {
		_ = g.r.Step("copy", nil, v.Shape, func() { dense.Open(g.r, v, true).Release() }) // the runner keeps the error
	}
}

// Share computes x, and returns it for later graphs with one reference. It copies nothing.
// The values are sound only if the graph then syncs without an error.
func Share(g *Graph, x *Node) (*tile.Shared, error) {
	if v := Tiles(g, x); g.r.OK() {
		k := g.r.Share(v)
		k.Wholes = float64(x.Wholes())
		return k, nil
	}
	return nil, g.r.Err()
}

// Borrow returns a shared matrix as a node, and copies nothing.
func Borrow(g *Graph, k *tile.Shared) *Node {
	n := Holding(leaf(g, g.r.Borrow(k)), Wholes(k.Wholes))
	if !n.sparse && n.cells == matrix.Float64 && n.Cells() > 0 && n.Cells() <= min(dense.MostTinyTerms, g.r.TileCells) {
		n.borrowed, n.nearness = k, reachable
	}
	return n
}

// Loans are nodes of one graph, whose tiles graphs on other goroutines may read for a while.
type Loans map[*Node]loan

type loan struct {
	own    tile.View
	shared *tile.Shared
}

// Add computes x, and lends it. It leaves an error to the graph.
func (l Loans) Add(g *Graph, x *Node) {
	if _, lent := l[x]; lent {
		return
	}
	if v := Tiles(g, x); g.r.OK() {
		v.Retain()
		l[x] = loan{v, tile.Lend(v)}
		l[x].shared.Wholes = float64(x.Wholes())
	}
}

// Borrow returns a node that was lent as one of another graph, and copies nothing.
func (l Loans) Borrow(g *Graph, x *Node) *Node { return Borrow(g, l[x].shared) }

// End is for the lender to call, once the borrowers are closed.
func (l Loans) End() {
	for _, loan := range l {
		loan.own.Release()
	}
}

// CopyRows returns a copy of some rows of x, which is a node of another graph of the same run.
// Nothing that g does can be noticed in that graph.
func CopyRows(g, from *Graph, x *Node, first, rows int64) *Node {
	if x.sparse {
		x = ToSparse(from, x)
	} else if x.Pending() {
		compute(from, Nothing, []*Node{x})
	}
	part := tile.Range(first, 0, rows, x.Cols())
	if inPanels(from, x); part.Empty() || !g.r.OK() {
		return g.Fill(rows, x.Cols(), g.Const(0))
	}
	mark, tiles := g.Mark(), viewOf(from, x)
	tiles.Retain()
	source := Holding(leaf(g, tiles), x.Wholes())
	var n *Node
	if source.name = x.name; x.sparse {
		n = arrange(g, "copy", part.Shape, true, []*Node{source}, sparse.Picked(part))
	} else {
		n = add(g, dense.Slice{Rect: part}, source)
		if n.name = x.name; !tiles.Single() {
			n.cells = tiles.Type
		}
		compute(g, Nothing, []*Node{n})
	}
	g.Retain(n)
	defer g.Release(n)
	g.Unwind(mark)
	return ByDensity(g, g.Keep(n))
}

var errUnwanted = errors.New("no more is wanted")

// Receive returns a copy of x, which is a node of a graph on another manager.
// Where both graphs cut it alike, its tiles go over as they are.
func Receive(g, from *Graph, x *Node) (*Node, error) {
	n, err := receive(g, from, x)
	if err == nil && from.r.Single {
		n.wholes = x.Wholes()
	}
	return n, err
}

func receive(g, from *Graph, x *Node) (*Node, error) {
	switch v := Tiles(from, x); {
	case !from.r.OK():
		return nil, from.r.Err()
	case x.Cells() == 0:
		return g.Fill(x.Rows(), x.Cols(), g.Const(0)), nil
	case x.sparse && sparse.TileEntries(&from.r.Settings) != sparse.TileEntries(&g.r.Settings):
		return add(g, sparse.Import{Name: "from device", Shape: v.Shape, Fill: func(r *exec.Runner, put sparse.Put) {
			add(from, sparse.Export(func(e csr.Entry) error {
				put(e.Row, e.Col, e.Value)
				return r.Err()
			}), x)
			r.Fail(from.r.Err())
		}}), g.r.Err()
	case !x.sparse && (from.r.TileCells != g.r.TileCells || v.Type != g.r.TypeOf(v.Shape) || from.r.Single != g.r.Single):
		return receiveCells(g, from, x)
	default:
		return add(g, dense.Duplicate{Of: v, From: from.r}), g.r.Err()
	}
}

func receiveCells(g, from *Graph, x *Node) (*Node, error) {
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
	return g.Import(x.Cols(), func(dst []float64) (int, error) {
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
