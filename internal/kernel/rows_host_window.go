package kernel

import (
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// moveWindow stores the strip's cells in a window, or else returns the window's, which it may have put into cells.
func moveWindow[T vector.Float](m *machine, index uint8, w Window, cells []T, store bool) []T {
	pitch, split := int(m.registers[w.Pitch].cells.Doubles[0]), int(m.registers[w.Split].cells.Doubles[0])
	width := len(cells) / m.rows
	for done := 0; done < m.rows; {
		operand, row, rows := int(index), m.row+done, m.rows-done
		if row >= split {
			operand, row = operand+1, row-split
		} else {
			rows = min(rows, split-row)
		}
		bytes, at, own := m.operands[operand*m.segments+m.segment], row*pitch, cells[done*width:][:rows*width]
		if width == m.width {
			at += m.col
		}
		switch far := memory.View[T](bytes)[at:]; {
		case store:
			copyRows(far, pitch, own, width, rows, width)
		case rows == m.rows && (rows == 1 || pitch == width):
			return far[:len(cells)]
		default:
			copyRows(own, width, far, pitch, rows, width)
		}
		done += rows
	}
	return cells
}

// copyRows copies rows of the given width. Those of each matrix lie its pitch apart.
func copyRows[T vector.Float](dst []T, dstPitch int, src []T, srcPitch, rows, width int) {
	for row := range rows {
		to, from := dst[row*dstPitch:][:width], src[row*srcPitch:][:width]
		if width >= 8 {
			copy(to, from)
			continue
		}
		for i := range to { // sooner than a call
			to[i] = from[i]
		}
	}
}
