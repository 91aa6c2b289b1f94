package arena

// Scattered finds the run of blocks whose holes add up to size, that starts with a hole of at least gap bytes, and that has the
// fewest taken bytes, at most most, and only movable owners. It returns the taken blocks. Once each has slid in turn, Take(size) succeeds.
func (a *Arena[S, O]) Scattered(size, gap, most int64, movable func(*O) bool) (taken []*Block[S, O]) {
	a.coalesce()
	var first, end *Block[S, O]
	for _, s := range a.slabs {
		for start := s.first; start != nil; start = start.right {
			if !start.hole || start.Size < gap {
				continue
			}
			b, free, moved := start, int64(0), int64(0)
			for ; b != nil && free < size && moved <= most && (b.hole || movable(b.Owner)); b = b.right {
				free, moved = free+b.Size-b.taken(), moved+b.taken()
			}
			if free >= size && moved <= most {
				first, end, most = start, b, moved-1
			}
		}
	}
	for b := first; b != end; b = b.right {
		if !b.hole {
			taken = append(taken, b)
		}
	}
	return taken
}

// Gap returns the size and the fence of the hole before a block from [Arena.Scattered] whose turn it is.
func (b *Block[S, O]) Gap() (int64, Fence) { return b.left.Size, b.left.Fence }

// Slide makes a block change places with that hole, which joins the next if that is one too.
func (a *Arena[S, O]) Slide(b *Block[S, O]) {
	hole := b.left
	a.holes.remove(hole)
	b.Fence.Include(hole.Fence)
	b.Offset, hole.Offset, hole.Fence = hole.Offset, hole.Offset+b.Size, b.Fence
	b.left, b.right, hole.left, hole.right = hole.left, hole, b, b.right
	if b.left != nil {
		b.left.right = b
	} else {
		b.Slab.first = b
	}
	if hole.right != nil {
		if hole.right.left = hole; hole.right.hole {
			a.holes.remove(hole.right)
			hole.absorbRight()
		}
	}
	a.holes.insert(hole)
}
