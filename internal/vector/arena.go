package vector

import "github.com/spillway-engine/spillway/internal/memory"

// Arena is room for cells that is used again and again. The zero Arena is ready to use.
type Arena struct {
	room []byte
	used int
}

// Reset takes back all cells.
func (a *Arena) Reset() { a.used = 0 }

// Take returns n cells with any content, which start a cache line.
func Take[T Float](a *Arena, n int) []T {
	const line, least = 64, 1 << 16
	size := (n*registerBytes/lanes[T]() + line - 1) &^ (line - 1)
	if a.used+size > len(a.room) {
		a.room, a.used = make([]byte, max(2*len(a.room), size, least)), 0
		Fill(memory.View[T](a.room), 0) // the loops prefetch past their cells, which is slow in pages that were never touched
	}
	a.used += size
	return memory.View[T](a.room[a.used-size : a.used])[:n:n]
}

// Zeros is [Take] for cells that are 0.
func Zeros[T Float](a *Arena, n int) []T {
	cells := Take[T](a, n)
	clear(cells)
	return cells
}
