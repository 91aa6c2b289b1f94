// Package arena cuts slabs of memory into blocks.
//
// A returned block first waits in a list kept by size, since a loop soon asks
// for the same size again. Blocks are merged with their neighbours only when
// that list cannot serve a request. An arena touches no memory and takes no
// lock: S is whatever names a slab, and O whatever owns a block.
package arena

import (
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Align is the alignment of every block's offset and size, in bytes.
const Align = 256

// cachedSizes is the number of different sizes that the free list keeps.
const cachedSizes = 64

// Round returns the size of the block that holds n bytes.
func Round(n int64) int64 { return (n + Align - 1) &^ (Align - 1) }

// Fence holds, for each queue, the last ticket that may touch a block.
// It stays with the memory when the block is returned, merged or split.
type Fence [3 + kernel.Lanes]device.Ticket

// Slab is one allocation that an arena manages.
type Slab[S, O any] struct {
	Memory S
	Size   int64
	// Idle is the user's to set. Taking a block clears it.
	Idle  bool
	used  int64
	first *Block[S, O]
}

// Used returns the bytes of the slab's taken blocks.
func (s *Slab[S, O]) Used() int64 { return s.used }

// Block is a range of a slab.
type Block[S, O any] struct {
	Slab         *Slab[S, O]
	Offset, Size int64
	Fence        Fence
	// Owner is nil unless the block is taken.
	Owner *O

	hole        bool
	lane        kernel.Lane  // for which it was taken
	left, right *Block[S, O] // neighbours in the slab
	prev, next  *Block[S, O] // neighbours in a bin of holes, or in the free list
}

// stack is the free list's blocks of one size.
type stack[S, O any] struct{ top *Block[S, O] }

// Arena is a set of slabs.
type Arena[S, O any] struct {
	slabs          []*Slab[S, O]
	reserved, used int64
	cache          *simplelru.LRU[int64, *stack[S, O]] // by size plus lane
	cached         int
	holes          bins[S, O]
}

// New returns an arena with no slabs.
func New[S, O any]() *Arena[S, O] {
	a := &Arena[S, O]{}
	a.cache, _ = simplelru.NewLRU(cachedSizes, func(_ int64, s *stack[S, O]) { a.drain(s) }) // fails only on a size below 1
	return a
}

// Reserved returns the bytes of all slabs.
func (a *Arena[S, O]) Reserved() int64 { return a.reserved }

// Used returns the bytes of all taken blocks.
func (a *Arena[S, O]) Used() int64 { return a.used }

// Slabs returns the slabs, oldest first, in a slice of the caller's own.
func (a *Arena[S, O]) Slabs() []*Slab[S, O] { return slices.Clone(a.slabs) }

// Add takes in a slab whose size is a multiple of [Align].
func (a *Arena[S, O]) Add(memory S, size int64) *Slab[S, O] {
	s := &Slab[S, O]{Memory: memory, Size: size}
	s.first = &Block[S, O]{Slab: s, Size: size}
	a.holes.insert(s.first)
	a.slabs = append(a.slabs, s)
	a.reserved += size
	return s
}

// TakeWhole returns all of a slab that has just been added, as one block.
func (a *Arena[S, O]) TakeWhole(s *Slab[S, O], owner *O) *Block[S, O] {
	a.carve(s.first, s.Size)
	return a.give(s.first, owner)
}

// Remove gives up an empty slab.
func (a *Arena[S, O]) Remove(s *Slab[S, O]) {
	a.coalesce()
	a.holes.remove(s.first)
	a.slabs = slices.DeleteFunc(a.slabs, func(other *Slab[S, O]) bool { return other == s })
	a.reserved -= s.Size
}

// Fence returns the last tickets that may touch any of the slab.
func (s *Slab[S, O]) Fence() Fence {
	var f Fence
	for b := s.first; b != nil; b = b.right {
		f.Include(b.Fence)
	}
	return f
}

// Owners returns the owners of the slab's taken blocks.
func (s *Slab[S, O]) Owners() []*O { return owners(s.first, s.Size) }

// Take returns a block of size bytes, a multiple of [Align], or nil if no hole is large enough.
func (a *Arena[S, O]) Take(size int64, owner *O) *Block[S, O] { return a.TakeFor(0, size, owner) }

// TakeFor is [Arena.Take] with a free list for each lane. With a block that another has just returned, it would have to wait for that one.
func (a *Arena[S, O]) TakeFor(lane kernel.Lane, size int64, owner *O) *Block[S, O] {
	b := a.pop(size + int64(lane))
	if b == nil {
		if b = a.holes.find(size); b == nil && a.cached > 0 && a.reserved-a.used >= size {
			a.coalesce()
			b = a.holes.find(size)
		}
		if b == nil {
			return nil
		}
		a.carve(b, size)
	}
	b.lane = lane
	return a.give(b, owner)
}

func (a *Arena[S, O]) give(b *Block[S, O], owner *O) *Block[S, O] {
	b.Owner, b.Slab.Idle = owner, false
	b.Slab.used += b.Size
	a.used += b.Size
	return b
}

// Put returns a block.
func (a *Arena[S, O]) Put(b *Block[S, O]) {
	b.Owner = nil
	b.Slab.used -= b.Size
	a.used -= b.Size
	key := b.Size + int64(b.lane)
	s, ok := a.cache.Get(key)
	if !ok {
		s = &stack[S, O]{}
		a.cache.Add(key, s)
	}
	b.next, s.top = s.top, b
	a.cached++
}

// LargestHole returns the largest size that Take would serve.
func (a *Arena[S, O]) LargestHole() int64 {
	a.coalesce()
	return a.holes.largest()
}

func (a *Arena[S, O]) pop(key int64) *Block[S, O] {
	s, ok := a.cache.Peek(key)
	if !ok || s.top == nil {
		return nil
	}
	b := s.top
	s.top, b.next = b.next, nil
	a.cached--
	return b
}

// carve cuts a hole down to size, and leaves the rest as a hole.
func (a *Arena[S, O]) carve(b *Block[S, O], size int64) {
	a.holes.remove(b)
	if b.Size == size {
		return
	}
	rest := &Block[S, O]{Slab: b.Slab, Offset: b.Offset + size, Size: b.Size - size, Fence: b.Fence, left: b, right: b.right}
	if b.right != nil {
		b.right.left = rest
	}
	b.right, b.Size = rest, size
	a.holes.insert(rest)
}

// coalesce empties the free list. Purge would go in a map's order, and make runs differ.
func (a *Arena[S, O]) coalesce() {
	for a.cached > 0 {
		a.cache.RemoveOldest()
	}
}

// drain turns the blocks of a stack into holes.
func (a *Arena[S, O]) drain(s *stack[S, O]) {
	for s.top != nil {
		b := s.top
		s.top = b.next
		a.cached--
		if left := b.left; left != nil && left.hole {
			a.holes.remove(left)
			left.absorbRight()
			b = left
		}
		if b.right != nil && b.right.hole {
			a.holes.remove(b.right)
			b.absorbRight()
		}
		a.holes.insert(b)
	}
}

func (b *Block[S, O]) absorbRight() {
	b.Size += b.right.Size
	b.Fence.Include(b.right.Fence)
	if b.right = b.right.right; b.right != nil {
		b.right.left = b
	}
}

// Include moves f on, to lie behind other too.
func (f *Fence) Include(other Fence) {
	for q := range f {
		f[q] = max(f[q], other[q])
	}
}
