package dist

import (
	"cmp"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/internal/ranks"
)

// link passes matrices between ranks: through the host, a message at a time, within a step.
// Sparse entries go as pairs of a key and a value, and a message that is not full is the last.
type link struct {
	*Job
	buffers [2][]float64
}

// messageWords returns the most words in a message.
func (k *link) messageWords() int64 { return cmp.Or(k.team.Message, ranks.DefaultMessage) }

func (k *link) full(message []float64) bool {
	return int64(len(message)) == k.messageWords() && k.r.OK()
}

// buffer returns one of two buffers, with room for n words. A call that fails may leave MPI writing to it.
func (k *link) buffer(which int, n int64) []float64 {
	if int64(len(k.buffers[which])) < n {
		k.buffers[which] = make([]float64, n)
	}
	return k.buffers[which][:n:n]
}

// gatherCells fills out with the rows that the ranks have between the cuts.
func (k *link) gatherCells(out, own tile.View, cuts []int64) {
	cuts = scaled(cuts, out.Cols)
	for at := int64(0); at < out.Cells() && k.r.OK(); at += k.messageWords() {
		words := k.buffer(0, min(k.messageWords(), out.Cells()-at))
		within := clipped(cuts, at, int64(len(words)))
		mine := words[within[k.rank]:within[k.rank+1]]
		k.r.ReadCells(own, at+within[k.rank]-cuts[k.rank], mine)
		k.talk(netGather, len(mine), func() error { return k.team.AllGather(k.r.Ctx, words, within) })
		k.r.WriteCells(out, at, words)
	}
}

// reduceCells fills out with the reduction, cell by cell, of the ranks' terms.
func (k *link) reduceCells(by kernel.Reduction, out, term tile.View) {
	for at := int64(0); at < out.Cells() && k.r.OK(); at += k.messageWords() {
		words := k.buffer(0, min(k.messageWords(), out.Cells()-at))
		k.r.ReadCells(term, at, words)
		k.talk(netReduce, len(words), func() error { return k.allReduce(by, words) })
		k.r.WriteCells(out, at, words)
	}
}

func (k *link) allReduce(by kernel.Reduction, words []float64) error {
	sign := 1.0
	switch by {
	case kernel.Prod:
		return k.team.AllReduce(k.r.Ctx, ranks.Prod, words)
	case kernel.Min:
		sign = -1
	case kernel.Max:
	default:
		return k.team.AllReduce(k.r.Ctx, ranks.Sum, words)
	}
	// MPI does not say what the largest of a number and NaN is, so extremes are found among integers.
	for i, v := range words {
		if words[i] = ordinal(sign * v); math.IsNaN(v) {
			words[i] = ranks.Word(math.MaxInt64)
		}
	}
	if err := k.team.AllReduce(k.r.Ctx, ranks.MaxInt, words); err != nil {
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

// partners returns whom this rank sends to and receives from, in one of the rounds in which every rank meets every other.
func (k *link) partners(round int) (to, from int) {
	size := k.team.Size()
	return (k.rank + round) % size, (k.rank + size - round) % size
}

func partner(rank int, wanted bool) int {
	if !wanted {
		return ranks.Nobody
	}
	return rank
}

// swap sends words, and returns those that came, of which there are at most so many.
func (k *link) swap(to int, out []float64, from int, most int64) []float64 {
	in, n := k.buffer(1, most), 0
	if !k.talk(netExchange, len(out), func() (err error) {
		n, err = k.team.Swap(k.r.Ctx, to, out, from, in)
		return err
	}) {
		return nil
	}
	return in[:n]
}

// exchangeCells fills out with cells from all ranks. sends cuts its own by the rank that they go to, and gets cuts out by the rank that they come from.
func (k *link) exchangeCells(out, own tile.View, sends, gets []int64) {
	for round := range k.team.Size() {
		dest, origin := k.partners(round)
		sent, sentEnd, got, gotEnd := sends[dest], sends[dest+1], gets[origin], gets[origin+1]
		for most := k.messageWords(); (sent < sentEnd || got < gotEnd) && k.r.OK(); sent, got = sent+most, got+most {
			words := k.buffer(0, min(max(sentEnd-sent, 0), most))
			if k.r.ReadCells(own, sent, words); round > 0 {
				words = k.swap(partner(dest, sent < sentEnd), words, partner(origin, got < gotEnd), min(max(gotEnd-got, 0), most))
			}
			k.r.WriteCells(out, got, words)
		}
	}
}

// messages returns the function that gives the next message of the entries in the rows top to bottom-1, moved down.
func (k *link) messages(own tile.View, top, bottom, down int64) func() []float64 {
	cursor := sparse.NewCursor(k.r, own, top, bottom)
	return func() []float64 {
		words := k.buffer(0, k.messageWords())[:0]
		cursor.Read(cap(words)/2, func(e csr.Entry) { words = append(words, ranks.Word(int64(spmat.KeyOf(e.Row+down, e.Col))), e.Value) })
		return words
	}
}

func putAll(put sparse.Put, message []float64) {
	for pair := range slices.Chunk(message, 2) {
		if key := spmat.Key(ranks.Int(pair[0])); !put(key.Row(), key.Col(), pair[1]) {
			return
		}
	}
}

// gatherEntries puts the entries of all ranks, each moved down to its cut. Without cuts none is moved.
func (k *link) gatherEntries(put sparse.Put, own tile.View, cuts []int64) {
	var down int64
	if cuts != nil {
		down = cuts[k.rank]
	}
	next := k.messages(own, 0, own.Rows, down)
	for root := range k.team.Size() {
		for more := cuts == nil || cuts[root] < cuts[root+1]; more; {
			var message []float64
			if root == k.rank {
				message = next()
			}
			message = k.broadcast(root, message)
			putAll(put, message)
			more = k.full(message)
		}
	}
}

// broadcast returns the message of root.
func (k *link) broadcast(root int, message []float64) []float64 {
	if !k.talk(netGather, len(message), func() error {
		length := []float64{float64(len(message))}
		if err := k.team.Broadcast(k.r.Ctx, root, length); err != nil {
			return err
		}
		message = k.buffer(0, int64(length[0]))
		return k.team.Broadcast(k.r.Ctx, root, message)
	}) {
		return nil
	}
	return message
}

// exchangeEntries puts the entries that all ranks have in this rank's rows by the cuts to. Its own start at the row top.
func (k *link) exchangeEntries(put sparse.Put, own tile.View, top int64, to []int64) {
	for round := range k.team.Size() {
		dest, origin := k.partners(round)
		next := k.messages(own, to[dest]-top, to[dest+1]-top, top-to[dest])
		for sending, receiving := true, true; sending || receiving; {
			out := next()
			got := out
			if round > 0 {
				got = k.swap(partner(dest, sending), out, partner(origin, receiving), k.messageWords())
			}
			putAll(put, got)
			sending, receiving = k.full(out), k.full(got)
		}
	}
}
