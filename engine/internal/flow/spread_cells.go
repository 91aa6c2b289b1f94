package flow

import (
	"cmp"
	"errors"
	"math"

	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/internal/vector"
)

// How dense cells pass between ranks: through the host, a message at a time.

// messageWords returns the most words in a message.
func (s *Spread) messageWords() int64 { return cmp.Or(s.team.Message, ranks.DefaultMessage) }

// buffer returns one of two buffers, with room for n words. A call that fails may leave MPI writing to it.
func (s *Spread) buffer(which int, n int64) []float64 {
	if int64(len(s.buffers[which])) < n {
		s.buffers[which] = make([]float64, n)
	}
	return s.buffers[which][:n]
}

// stored computes a local node, and returns its cells. They last to the end of the piece of work.
func (s *Spread) stored(n *Node) view {
	if n == nil || n.cells() == 0 || s.fail(nil) {
		return view{}
	}
	l := s.local
	if n = l.dense(n); n.pending() && s.fail(s.computeLocal(l.tileCells, n)) {
		return view{}
	}
	l.bringNear(n.storage())
	return view{n.storage(), l.gridOf(n.rows, n.cols)}
}

// visitCells calls visit for each tile that has some of the n cells from first on, row by row.
// The cells from at on, of those n, are those from skip on in the tile.
func (s *Spread) visitCells(v view, first, n int64, request func(tile int) (gpuobject.Request, error),
	visit func(l *gpuobject.HostLease, skip, at, count int64) error,
) {
	for at := int64(0); at < n && !s.fail(nil); {
		tile := v.tileAt((first+at)/v.cols, (first+at)%v.cols)
		r := v.bounds(tile)
		skip := first + at - (r.row*v.cols + r.col)
		count := min(n-at, r.cells()-skip)
		wanted, err := request(tile)
		if s.fail(err) {
			return
		}
		lease, err := s.scope.AcquireHost(s.ctx, wanted)
		if s.fail(err) {
			return
		}
		s.fail(errors.Join(visit(lease, skip, at, count), lease.Release()))
		at += count
	}
}

// readCells fills dst with the cells of v from first on.
func (s *Spread) readCells(v view, first int64, dst []float64) {
	in := func(tile int) (gpuobject.Request, error) { return gpuobject.In(v.tiles[tile]), nil }
	s.visitCells(v, first, int64(len(dst)), in, func(l *gpuobject.HostLease, skip, at, count int64) error {
		if !v.single {
			copy(dst[at:], l.Float64s()[skip:][:count])
			return nil
		}
		cells, err := gpuobject.Cells[float32](l)
		if err == nil {
			vector.Convert(dst[at:][:count], cells[skip:][:count])
		}
		return err
	})
}

// writeCells sets the cells of v from first on.
func (s *Spread) writeCells(v view, first int64, src []float64) {
	out := func(tile int) (gpuobject.Request, error) { return s.write(v, tile) }
	s.visitCells(v, first, int64(len(src)), out, func(l *gpuobject.HostLease, skip, at, count int64) error {
		copy(l.Float64s()[skip:], src[at:][:count])
		return nil
	})
}

// scaled returns cuts in rows as cuts in cells.
func scaled(cuts []int64, cols int64) []int64 {
	cells := make([]int64, len(cuts))
	for i, cut := range cuts {
		cells[i] = cut * cols
	}
	return cells
}

// clipped returns the cuts of the n rows or cells from first on.
func clipped(cuts []int64, first, n int64) []int64 {
	within := make([]int64, len(cuts))
	for i, cut := range cuts {
		within[i] = min(max(cut-first, 0), n)
	}
	return within
}

// gathering is the operator of a split matrix. With cuts, it is that of a replicated one whose rows the ranks give.
type gathering struct {
	*portion
	cuts []int64
}

func (*gathering) name() string { return "gather" }

func (op *gathering) run(g *Graph, out view, _ []view) error {
	s, own, cuts := op.s, op.given, op.cuts
	defer s.leave(s.local.Mark())
	if cuts == nil {
		own, cuts = op.rows, s.cuts(out.rows)
		s.noteGather(op.of, op.of.site)
		s.copies = append(s.copies, op.portion)
	}
	s.inStep(op.serial, out.rows, out.cols)
	s.gatherCells(g, out, s.stored(own), cuts)
	op.spend()
	return s.failure
}

// spend lets go of what the rank has given.
func (p *portion) spend() {
	if p.given != nil {
		p.s.local.unref(p.given)
		p.given = nil
	}
}

// gatherCells fills out, within an operator of g, with the rows that the ranks have between the cuts.
func (s *Spread) gatherCells(g *Graph, out, own view, cuts []int64) {
	cuts = scaled(cuts, out.cols)
	for at, cells := int64(0), out.rows*out.cols; at < cells && s.failure == nil; at += s.messageWords() {
		words := s.buffer(0, min(s.messageWords(), cells-at))
		within := clipped(cuts, at, int64(len(words)))
		mine := words[within[s.rank]:within[s.rank+1]]
		s.readCells(own, at+within[s.rank]-cuts[s.rank], mine)
		if s.talk(g.act, netGather, len(mine), func() error { return s.team.AllGather(s.ctx, words, within) }) {
			s.writeCells(out, at, words)
		}
	}
}

// combining is the operator that reduces, cell by cell, what the ranks give.
type combining struct {
	*portion
	op kernel.Reduction
}

// combined returns the reduction of a local node over the ranks.
func (s *Spread) combined(op kernel.Reduction, term *Node) *Node {
	c := &combining{op: op}
	n := s.operation(c, term.rows, term.cols)
	if n.pending() {
		c.portion = s.portionOf(n)
		c.given, s.addends = retained(term), append(s.addends, c.portion)
	}
	return n
}

func (*combining) name() string { return "allreduce" }

func (c *combining) run(g *Graph, out view, _ []view) error {
	s := c.s
	defer s.leave(s.local.Mark())
	s.inStep(c.serial, out.rows, out.cols)
	term := s.stored(c.given)
	for at, cells := int64(0), out.rows*out.cols; at < cells && s.failure == nil; at += s.messageWords() {
		words := s.buffer(0, min(s.messageWords(), cells-at))
		s.readCells(term, at, words)
		if s.talk(g.act, netReduce, len(words), func() error { return c.reduce(words) }) {
			s.writeCells(out, at, words)
		}
	}
	c.spend()
	return s.failure
}

func (c *combining) reduce(words []float64) error {
	team, ctx, sign := c.s.team, c.s.ctx, 1.0
	switch c.op {
	case kernel.Prod:
		return team.AllReduce(ctx, ranks.Prod, words)
	case kernel.Min:
		sign = -1
	case kernel.Max:
	default:
		return team.AllReduce(ctx, ranks.Sum, words)
	}
	// MPI does not say what the largest of a number and NaN is, so extremes are found among integers.
	for i, v := range words {
		if words[i] = ordinal(sign * v); math.IsNaN(v) {
			words[i] = ranks.Word(math.MaxInt64)
		}
	}
	if err := team.AllReduce(ctx, ranks.MaxInt, words); err != nil {
		return err
	}
	for i, word := range words {
		words[i] = sign * ordinal(word)
	}
	return nil
}

// ordinal turns numbers into words whose integers have the same order, and back.
func ordinal(v float64) float64 {
	i := ranks.Int(v)
	return ranks.Word(i ^ i>>63&math.MaxInt64)
}

// partners returns whom this rank sends to and receives from, in one of the steps in which every rank meets every other.
func (s *Spread) partners(step int) (to, from int) {
	size := s.team.Size()
	return (s.rank + step) % size, (s.rank + size - step) % size
}

// moveCells returns this rank's cells, by the cuts to, of those that the ranks have by the cuts from.
func (s *Spread) moveCells(own *Node, from, to []int64, cols int64) *Node {
	l, src, rows := s.local, s.stored(own), (to[s.rank+1]-to[s.rank])/cols
	return l.eagerly("exchange", rows, cols, nil, func() *matrix {
		out := l.newView("", rows, cols)
		for step := range s.team.Size() {
			dest, origin := s.partners(step)
			sent, sentEnd := max(from[s.rank], to[dest]), min(from[s.rank+1], to[dest+1])
			got, gotEnd := max(from[origin], to[s.rank]), min(from[origin+1], to[s.rank+1])
			for most := s.messageWords(); (sent < sentEnd || got < gotEnd) && s.failure == nil; sent, got = sent+most, got+most {
				words := s.buffer(0, min(max(sentEnd-sent, 0), most))
				if s.readCells(src, sent-from[s.rank], words); step > 0 {
					words = s.swap(partner(dest, sent < sentEnd), words, partner(origin, got < gotEnd), min(max(gotEnd-got, 0), most))
				}
				s.writeCells(out, got-to[s.rank], words)
			}
		}
		return out.matrix
	})
}

func partner(rank int, wanted bool) int {
	if !wanted {
		return ranks.Nobody
	}
	return rank
}

// swap sends words, within a local operator, and returns those that came, of which there are at most so many.
func (s *Spread) swap(to int, out []float64, from int, most int64) []float64 {
	in, n := s.buffer(1, most), 0
	if !s.talk(s.local.act, netExchange, len(out), func() (err error) {
		n, err = s.team.Swap(s.ctx, to, out, from, in)
		return err
	}) {
		return nil
	}
	return in[:n]
}
