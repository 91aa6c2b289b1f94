// Package narrow multiplies a large matrix by one of a few columns, as the solvers of most models do at each step.
//
// A BLAS first copies both into its own layout, which for such a product takes longer than the arithmetic. Here the large
// one is read once, where it lies. The order of each sum depends on the shapes alone.
package narrow

import (
	"sync"
	"unsafe"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
)

const (
	// A block of the result is computed in registers.
	blockRows, blockCols = 4, 12
	// leastRows keeps out products that are too small to gain.
	leastRows = 16
	// stretch is how much of its rows a large matrix gives at a time, so that the matching part of the small one stays in the cache.
	stretch = 2048
	// A transposed matrix is read in panels of at most panelCols cells of panelRows stored rows.
	panelRows, panelCols = 32, 1024
	// A task has at least taskCells of the large matrix, and a sum is cut into at most mostParts.
	taskCells, mostParts = 1 << 16, 32
)

type block[T vector.Float] = [blockRows][blockCols]T

// Matrix has cell (i, j) at Cells[i*Down+j*Across]. One of the two steps is 1.
type Matrix[T vector.Float] struct {
	Cells        []T
	Down, Across int
}

func (m Matrix[T]) transposed() Matrix[T] { return Matrix[T]{m.Cells, m.Across, m.Down} }

func (m Matrix[T]) from(i, j int) Matrix[T] {
	return Matrix[T]{m.Cells[i*m.Down+j*m.Across:], m.Down, m.Across}
}

// Product sets the M x N matrix C to A B, or adds that to it. A has K columns.
type Product[T vector.Float] struct {
	M, N, K    int
	A, B, C    Matrix[T]
	Accumulate bool
}

// Run computes a product with at most 12 rows or columns. It reports false, and does nothing, for any other,
// or if the processor lacks the instructions.
func (p Product[T]) Run(h kernel.Host) bool {
	if p.M < p.N {
		p = Product[T]{p.N, p.M, p.K, p.B.transposed(), p.A.transposed(), p.C.transposed(), p.Accumulate}
	}
	switch {
	case !available || p.N > blockCols || p.M < leastRows:
		return false
	case p.A.Across == 1:
		p.byRows(h)
	default:
		p.byPanels(h)
	}
	return true
}

// byRows serves an A whose rows are runs of memory. Each task has some of them.
func (p *Product[T]) byRows(h kernel.Host) {
	room, arena := borrow[T](ceilDiv(min(p.K, stretch), blockRows))
	defer spare.Put(arena)
	for first := 0; first < p.K; first += stretch {
		depth := min(stretch, p.K-first)
		b := p.rowsOfB(first, depth, room)
		kernel.Split(h, kernel.CeilDiv(int64(p.M), blockRows), int64(blockRows*depth), func(start, end int64) {
			for i := int(start) * blockRows; i < int(end)*blockRows; i += blockRows {
				var sums block[T]
				top := min(i, p.M-blockRows) // the last block overlaps the one before
				addProducts(&sums, p.A.from(top, first), b, depth, max(blockRows*p.A.Down, 512))
				p.put(&sums, top, i, p.Accumulate || first > 0)
			}
		})
	}
}

// byPanels serves an A whose columns are runs of memory. Each task sums some of them, for some rows of the result.
func (p *Product[T]) byPanels(h kernel.Host) {
	blocks, strips := ceilDiv(p.M, blockRows), ceilDiv(p.M, panelCols)
	parts := max(1, min(p.M*p.K/taskCells/strips, p.K/(8*panelRows), mostParts/strips))
	room, arena := borrow[T](parts * blocks)
	defer spare.Put(arena)
	h.Parallel(parts*strips, func(task int) {
		part, strip := task/strips, task%strips
		start, end := blocks*strip/strips, blocks*(strip+1)/strips
		p.sumPanels(room[part*blocks:][start:end], start*blockRows, p.K*part/parts, p.K*(part+1)/parts)
	})
	kernel.Split(h, int64(blocks), int64(parts*blockRows*blockCols), func(start, end int64) {
		for at := int(start); at < int(end); at++ {
			for part := range parts {
				p.put(&room[part*blocks+at], min(at*blockRows, p.M-blockRows), at*blockRows, p.Accumulate || part > 0)
			}
		}
	})
}

// sumPanels sets the blocks of the result from a row on to the sums over the columns of A from first up to end.
func (p *Product[T]) sumPanels(sums []block[T], row, first, end int) {
	var room [panelRows / blockRows]block[T]
	for clear(sums); first < end; first += panelRows {
		depth := min(panelRows, end-first)
		b := p.rowsOfB(first, depth, room[:])
		for at := range sums {
			top := min(row+at*blockRows, p.M-blockRows)
			// The calls of one panel together fetch the next.
			addProducts(&sums[at], p.A.from(top, first), b, depth, panelRows*p.A.Across+(panelRows-1)*(top-row))
		}
	}
}

// rowsOfB returns some rows of B, from each of which blockCols cells in a run can be read. It copies them into room if it must.
func (p *Product[T]) rowsOfB(first, rows int, room []block[T]) Matrix[T] {
	b := p.B.from(first, 0)
	if b.Across == 1 && (rows-1)*b.Down+blockCols <= len(b.Cells) {
		return b
	}
	for i := range rows {
		row := &room[i/blockRows][i%blockRows]
		clear(row[p.N:])
		for j := range p.N {
			row[j] = b.Cells[i*b.Down+j*b.Across]
		}
	}
	return Matrix[T]{cellsOf(room), blockCols, 1}
}

// put stores a block whose first row is top in C, or adds it, from a row on.
func (p *Product[T]) put(sums *block[T], top, row int, add bool) {
	for ; row < top+blockRows; row++ {
		c, step, values := p.C.Cells[row*p.C.Down:], p.C.Across, sums[row-top][:p.N]
		switch {
		case add:
			for j, value := range values {
				c[j*step] += value
			}
		case step == 1:
			copy(c, values)
		default:
			for j, value := range values {
				c[j*step] = value
			}
		}
	}
}

var spare = sync.Pool{New: func() any { return new(vector.Arena) }}

// borrow returns so many blocks with any content, and their arena, which goes back to spare.
func borrow[T vector.Float](blocks int) ([]block[T], *vector.Arena) {
	arena := spare.Get().(*vector.Arena)
	arena.Reset()
	cells := vector.Take[T](arena, blocks*blockRows*blockCols)
	return unsafe.Slice((*block[T])(unsafe.Pointer(&cells[0])), blocks), arena
}

func cellsOf[T vector.Float](blocks []block[T]) []T {
	return unsafe.Slice(&blocks[0][0][0], len(blocks)*blockRows*blockCols)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
