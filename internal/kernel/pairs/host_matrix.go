package pairs

import (
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// rowsAhead is how many rows before its use a piece of a row is prefetched.
const rowsAhead = 8

// hostMatrix is an operand in the host's memory.
type hostMatrix struct {
	Operand
	tiles  [][]byte
	shift  uint
	stride int
}

func storedRow[T vector.Float](m *hostMatrix, row int) []T {
	return memory.View[T](m.tiles[row>>m.shift])[row&(1<<m.shift-1)*m.stride:]
}

// read copies a range of the operand, or with flip its transpose, to rows that are pitch cells apart.
func read[T vector.Float](m *hostMatrix, dst []T, pitch int, flip bool, top, left, rows, cols int) {
	if m.Across {
		flip, top, left, rows, cols = !flip, left, top, cols, rows
	}
	if m.Single {
		readStored[float32](m, dst, pitch, flip, top, left, rows, cols)
	} else {
		readStored[float64](m, dst, pitch, flip, top, left, rows, cols)
	}
}

func readStored[From, To vector.Float](m *hostMatrix, dst []To, pitch int, flip bool, top, left, rows, cols int) {
	var band [8][]From
	row := 0
	for ; flip && row+len(band) <= rows; row += len(band) {
		for i := range band {
			band[i] = storedRow[From](m, top+row+i)[left:][:cols]
			if next := row + i + rowsAhead; next < rows {
				vector.Prefetch(memory.Bytes(storedRow[From](m, top+next)[left:][:cols]))
			}
		}
		vector.Interleave(dst[row:], pitch, &band)
	}
	for ; row < rows; row++ {
		cells := storedRow[From](m, top+row)[left:][:cols]
		if !flip {
			vector.Convert(dst[row*pitch:][:cols], cells)
			continue
		}
		for col, v := range cells {
			dst[col*pitch+row] = To(v)
		}
	}
}

// readInto is read for each type that dst has.
func (m *hostMatrix) readInto(dst *vector.Cells, pitch int, flip bool, top, left, rows, cols int) {
	if dst.Singles != nil {
		read(m, dst.Singles, pitch, flip, top, left, rows, cols)
	}
	if dst.Doubles != nil {
		read(m, dst.Doubles, pitch, flip, top, left, rows, cols)
	}
}
