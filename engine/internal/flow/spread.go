package flow

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// Spread is a graph whose large matrices are split by rows over the ranks of a team. Alone, it is just its graph.
//
// The embedded graph has the replicated values. Every rank makes the very same calls on it, with the same
// budget, so all compute the same bits in the same order. Nothing that depends on the rank may touch it.
// A second graph, the local one, has this rank's rows, and never talks to other ranks.
//
// A split matrix is a node of the first graph, with the whole shape, whose operator gathers it. So an
// operator that knows nothing of ranks is right. The methods of Spread are those that can do better:
// they build their work on the local graph, where it fuses as usual, and leave that node uncomputed.
type Spread struct {
	*Graph
	local *Graph // nil for a run of one process
	crew

	// here is the running statement, under which a gather that no node has claimed is recorded.
	here *stats.Site
	// addends are the reductions over ranks whose local terms may still be pending.
	addends []*portion
	// copies are the split nodes that have been stored whole since the last flush.
	copies  []*portion
	buffers [2][]float64
}

// layout says how a matrix lies on the ranks.
type layout uint8

const (
	replicated layout = iota
	byRows
	byCols // as the transpose of a matrix that is split by rows
)

// portion is what the local graph has of a node. It has a reference to each of its local nodes.
type portion struct {
	s      *Spread
	of     *Node // nil once that has died
	layout layout
	serial int64
	// rows is this rank's rows, or with byCols those of the transpose, and whole is all of the matrix.
	// given is what this rank adds to a replicated node. Only a split node is sure to have rows.
	rows, whole, given *Node
	// sparse says that some ranks may have sparse rows. It only chooses how they travel.
	sparse bool
	// claimed says that the node's site is that of its first user, and spare that nothing is likely to need given.
	claimed, spare bool
}

func (n *Node) layout() layout {
	if n.portion == nil {
		return replicated
	}
	return n.portion.layout
}

func (n *Node) isSplit() bool { return n.layout() != replicated }

// MaybeSparse reports a matrix that is sparse, or that is split and may have sparse rows on some ranks.
func (n *Node) MaybeSparse() bool { return n.Sparse() || n.isSplit() && n.portion.sparse }

func (s *Spread) portionOf(n *Node) *portion {
	if n.portion == nil {
		s.serial++
		n.portion = &portion{s: s, of: n, serial: s.serial}
	}
	return n.portion
}

// retained returns a local node with one more reference.
func retained(n *Node) *Node {
	if n != nil {
		n.refs++
	}
	return n
}

// release is for the death of the portion's node.
func (p *portion) release() {
	for _, n := range [...]*Node{p.rows, p.whole, p.given} {
		if n != nil {
			p.s.local.unref(n)
		}
	}
	p.of.portion = nil
	*p = portion{}
}

// claim notes a user that needs all of the portion's node, so that the gather is recorded at that line.
func (p *portion) claim(user *Node) {
	switch n := p.of; {
	case p.layout == replicated || user.kind == transposed:
	case n.kind == transposed && n.args[0].portion != nil:
		n.args[0].portion.claim(user)
	case !p.claimed:
		n.site, p.claimed = user.site, true
	}
}

// split returns the matrix of which a local node is this rank's rows.
func (s *Spread) split(own *Node, rows, cols int64, sparse bool) *Node {
	if cols == 0 {
		return s.Graph.Fill(rows, cols, s.Const(0))
	}
	op := &gathering{}
	n := s.attach(s.operation(op, rows, cols), byRows, own, sparse)
	op.portion, n.site = n.portion, s.here
	return n
}

// attach makes a node split, unless it is held: holds on a split node go to its rows.
func (s *Spread) attach(n *Node, how layout, own *Node, sparse bool) *Node {
	if n.isSplit() || n.holds > 0 {
		return n
	}
	p := s.portionOf(n)
	old := p.rows
	p.layout, p.rows, p.sparse = how, retained(own), sparse && own.cols > 1
	if old != nil {
		s.local.unref(old)
	}
	return n
}

// large reports a shape that is worth splitting. Every rank gets a row.
func (s *Spread) large(rows, cols int64) bool {
	return s.local != nil && rows >= int64(s.team.Size()) && s.bulky(rows, cols)
}

func (s *Spread) bulky(rows, cols int64) bool {
	return cols > 0 && float64(rows)*float64(cols)*kernel.CellSize >= float64(s.team.Split)
}

// cutAt returns the first row of a rank. It depends only on the height, so equally tall matrices line up.
func (s *Spread) cutAt(rank int, rows int64) int64 {
	r, size := int64(rank), int64(s.team.Size())
	return rows/size*r + min(r, rows%size)
}

// cuts returns the first row of each rank, and then the height.
func (s *Spread) cuts(rows int64) []int64 {
	cuts := make([]int64, s.team.Size()+1)
	for rank := range cuts {
		cuts[rank] = s.cutAt(rank, rows)
	}
	return cuts
}

// ownRows returns this rank's share of so many rows.
func (s *Spread) ownRows(rows int64) (first, count int64) {
	first = s.cutAt(s.rank, rows)
	return first, s.cutAt(s.rank+1, rows) - first
}

// leave ends a piece of work on the local graph, which began at the mark.
func (s *Spread) leave(mark Mark) {
	s.local.Unwind(mark)
	s.Graph.fail(s.local.failure)
}

// fail keeps the first error in both graphs, and reports whether there is one.
func (s *Spread) fail(err error) bool {
	s.Graph.fail(cmp.Or(s.local.failure, err))
	s.local.fail(s.failure)
	return s.failure != nil
}

// Close frees every matrix of both graphs.
func (s *Spread) Close() error {
	if s.local == nil {
		return s.Graph.Close()
	}
	return errors.Join(s.local.Close(), s.Graph.Close())
}

// At is [Graph.At].
func (s *Spread) At(site *stats.Site) {
	if s.Graph.At(site); s.local != nil {
		s.local.At(site)
		*s.here = *site
	}
}

// Hold is [Graph.Hold]. Of a split matrix, only this rank's rows will be stored.
func (s *Spread) Hold(n *Node, name string) {
	if !n.isSplit() {
		s.Graph.Hold(n, name)
		return
	}
	n.refs++
	if n.name = cmp.Or(n.name, name); n.kind == transposed {
		n.args[0].name = cmp.Or(n.args[0].name, "t("+name+")")
	}
	s.local.Hold(n.portion.rows, name)
}

// Drop undoes one Hold.
func (s *Spread) Drop(n *Node) {
	if !n.isSplit() {
		s.Graph.Drop(n)
		return
	}
	s.local.Drop(n.portion.rows)
	s.unref(n)
}

// Defer is [Graph.Defer].
func (s *Spread) Defer(n *Node, by int) {
	if s.Graph.Defer(n, by); n.portion == nil {
		return
	}
	for _, part := range [...]*Node{n.portion.rows, n.portion.whole} {
		if part != nil {
			s.local.Defer(part, by)
		}
	}
}

// Flush is [Graph.Flush].
func (s *Spread) Flush() error {
	if s.local == nil {
		return s.Graph.Flush()
	}
	if s.fail(nil) || s.fail(s.computeLocal(math.MaxInt64)) || s.fail(s.Graph.Flush()) {
		return s.failure
	}
	// A whole copy has served its purpose. It goes first, unless something reads it again.
	for _, p := range s.copies {
		if p.of != nil {
			s.Graph.Defer(p.of, +1)
		}
	}
	s.copies = s.copies[:0]
	return nil
}

// computeLocal stores local nodes, and with them all terms of reductions over ranks, since those may share their pass.
func (s *Spread) computeLocal(cells int64, targets ...*Node) error {
	for _, p := range s.addends {
		if p.given != nil && !p.spare {
			targets = append(targets, p.given)
		}
	}
	s.addends = s.addends[:0]
	err := s.local.compute(cells, slices.DeleteFunc(targets, done)...)
	s.scope.SetActivity(s.act)
	return cmp.Or(err, s.local.failure)
}

// Tidy is [Graph.Tidy].
func (s *Spread) Tidy() error {
	if s.local == nil {
		return s.Graph.Tidy()
	}
	s.addends = slices.DeleteFunc(s.addends, func(p *portion) bool { return p.given == nil })
	_ = s.fail(nil) || s.fail(s.local.Tidy()) || s.fail(s.Graph.Tidy())
	return s.failure
}

// Sync is [Graph.Sync].
func (s *Spread) Sync() error {
	if s.local != nil {
		if err := s.Flush(); err != nil {
			return err
		}
		s.local.forget()
	}
	return s.Graph.Sync()
}

// NewSpread returns an empty graph, whose work stops when ctx ends. If ctx has a team,
// all its ranks must call this, with the same number for setup. notice takes remarks for the user.
func NewSpread(ctx context.Context, cfg Config, setup int64, notice func(string)) (*Spread, error) {
	s := &Spread{here: &stats.Site{}}
	shared, err := s.meet(ctx, cfg, setup, notice)
	if err != nil {
		return nil, err
	}
	if s.Graph = New(ctx, shared); s.team != nil {
		cfg.TileSize = shared.TileSize
		s.local = New(ctx, cfg)
		// One goroutine must be one holder of leases, or it could wait for itself.
		s.local.scope.Close()
		s.local.scope = s.scope
	}
	return s, nil
}
