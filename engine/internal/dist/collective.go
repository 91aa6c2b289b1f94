package dist

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// collective is an operator whose cells come from other ranks. One of the replicated graph may
// wait until its value is due. One of the local graph runs at once, since only then are all ranks there.
type collective struct {
	traits op.Traits
	fill   func(out tile.View)
}

func (c collective) Traits([]tile.Shape) op.Traits { return c.traits }

func (c collective) Run(r *exec.Runner, out, _ []tile.View) {
	if c.traits.Ends {
		if !r.CanStore(c.traits.Shape) {
			return
		}
		out[0] = r.NewView("", c.traits.Rows, c.traits.Cols)
	}
	c.fill(out[0])
}

// collect returns the part of a replicated node, which fill makes of a local node that each rank gives.
func (s *splitter) collect(name string, shape tile.Shape, given *flow.Node, fill func(out, own tile.View)) *part {
	var p *part
	p = s.partOf(s.plain.Apply(collective{op.Traits{Name: name, Shape: shape}, func(out tile.View) {
		defer s.local.Unwind(s.local.Mark())
		s.inStep(p.serial, shape)
		fill(out, s.denseTiles(p.given))
		s.local.Release(p.given)
		p.given = nil
	}}))
	p.given = s.local.Retain(given)
	return p
}

// split returns the matrix of so many rows, of which a local node is this rank's.
func (s *splitter) split(own *flow.Node, rows int64, maybeSparse bool) *flow.Node {
	if own.Cols() == 0 {
		return s.plain.Fill(rows, 0, s.plain.Const(0))
	}
	var p *part
	p = s.collect(netGather, tile.Sized(rows, own.Cols()), nil, func(out, _ tile.View) {
		s.noteGather(p.of)
		s.copies = append(s.copies, p)
		s.gatherCells(out, s.denseTiles(p.rows), s.cuts(rows))
	})
	flow.Unplace(p.of)
	return s.attach(p.of, byRows, own, maybeSparse)
}

// combined returns the reduction of a local node over the ranks.
func (s *splitter) combined(by kernel.Reduction, term *flow.Node) *flow.Node {
	p := s.collect(netReduce, term.Shape(), term, func(out, own tile.View) { s.reduceCells(by, out, own) })
	s.addends = append(s.addends, p)
	return p.of
}

// gatherLocal gathers a matrix that is split by rows into the local graph. It is no news that a vector is.
func (s *splitter) gatherLocal(p *part) *flow.Node {
	shape := p.of.Shape()
	if shape.Cols > 1 {
		s.noteGather(p.of)
	}
	if s.anySparse(p.rows, p.of.MaybeSparse()) {
		return s.shareEntries(s.local, p.rows, s.cuts(shape.Rows), shape)
	}
	own := s.denseTiles(p.rows)
	s.inStep(p.serial, shape)
	return s.local.Apply(collective{op.Traits{Name: netGather, Shape: shape, Ends: true}, func(out tile.View) { s.gatherCells(out, own, s.cuts(shape.Rows)) }})
}

// moveCells returns this rank's cells, by the cuts to, of those that the ranks have by the cuts from.
func (s *splitter) moveCells(own *flow.Node, from, to []int64, cols int64) *flow.Node {
	had, has := from[s.rank+1]-from[s.rank], to[s.rank+1]-to[s.rank]
	return s.exchanged(own, clipped(to, from[s.rank], had), clipped(from, to[s.rank], has), tile.Sized(has/cols, cols))
}

// exchanged returns the local node that [link.exchangeCells] makes of each rank's own.
func (s *splitter) exchanged(own *flow.Node, sends, gets []int64, shape tile.Shape) *flow.Node {
	src := s.denseTiles(own)
	return s.local.Apply(collective{op.Traits{Name: netExchange, Shape: shape, Ends: true}, func(out tile.View) { s.exchangeCells(out, src, sends, gets) }})
}

// denseTiles computes a local node, which may be nil, and returns its cells. They last as long as the local temporaries.
func (s *splitter) denseTiles(n *flow.Node) tile.View {
	if n == nil || n.Cells() == 0 {
		return tile.View{}
	}
	if n = flow.Dense(s.local, n); n.Pending() {
		s.computeLocal(flow.Small, n)
	}
	return flow.Tiles(s.local, n)
}

// anySparse reports whether some rank has a sparse local node, if that may be.
func (s *splitter) anySparse(own *flow.Node, may bool) bool {
	var mine int64
	if own != nil && own.Sparse() {
		mine = 1
	}
	return may && s.spans(mine)[0].Most > 0
}

// sparseTiles is [splitter.denseTiles] for the non-zeros.
func (s *splitter) sparseTiles(n *flow.Node) tile.View {
	if n == nil || n.Cells() == 0 || s.r.Fail(n.Shape().CheckSparse()) {
		return tile.View{}
	}
	return flow.Tiles(s.local, flow.ToSparse(s.local, n))
}

// shareEntries gives g, on every rank, the sum of the ranks' local nodes, each moved down to its cut.
// Without cuts none is moved.
func (s *splitter) shareEntries(g *flow.Graph, own *flow.Node, cuts []int64, shape tile.Shape) *flow.Node {
	src := s.sparseTiles(own)
	s.inStep(0, shape)
	return flow.ByDensity(g, g.Apply(sparse.Import{Name: netGather, Shape: shape, Fill: func(_ *exec.Runner, put sparse.Put) { s.gatherEntries(put, src, cuts) }}))
}

// moveEntries returns this rank's rows, by the cuts to, of the sum of the ranks' local nodes. This rank's starts at the row top.
func (s *splitter) moveEntries(own *flow.Node, top int64, to []int64, cols int64) *flow.Node {
	src, shape := s.sparseTiles(own), tile.Sized(to[s.rank+1]-to[s.rank], cols)
	s.inStep(0, tile.Sized(to[len(to)-1], cols))
	fill := func(_ *exec.Runner, put sparse.Put) { s.exchangeEntries(put, src, top, to) }
	return flow.ByDensity(s.local, s.local.Apply(sparse.Import{Name: netExchange, Shape: shape, Fill: fill}))
}
