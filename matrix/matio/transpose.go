package matio

import "io"

const (
	// panelCells is how many cells are turned from column-major to row-major at a time.
	panelCells = 2 << 20
	// shortColumn is the size in bytes up to which it is cheaper to read a column whole than a piece of it.
	shortColumn = 4096
)

// transposer reads a matrix that is stored column by column, a panel of rows at a time.
type transposer struct {
	file       io.ReaderAt
	element    element
	rows, cols int64
	stored     func(col int64) int64 // where a column is among the stored ones; nil if in order
	rounded    int64                 // integers that a double could not hold

	at           place
	left         int64 // cells to give
	data         []byte
	cells, panel []float64
}

// next gives some whole rows, or a piece of one.
func (t *transposer) next() ([]float64, error) {
	if t.left == 0 {
		return nil, io.EOF
	}
	most := min(panelCells, t.left)
	height, width := max(most/t.cols, 1), min(most, t.cols-t.at.col)
	if t.at.col > 0 {
		height = 1
	}
	t.left -= height * width
	t.panel = resized(t.panel, height*width)
	// Eight columns at a time fill whole cache lines of the panel.
	step, stride, top := int64(8), height, int64(0)
	whole := t.stored == nil && t.rows*int64(t.element.size) <= shortColumn
	if whole {
		step, stride, top = max(8, 8192/t.rows), t.rows, t.at.row
	}
	for left := int64(0); left < width; left += step {
		n := min(step, width-left)
		t.cells = resized(t.cells, n*stride)
		if err := t.readColumns(t.at.col+left, n, stride, whole); err != nil {
			return nil, err
		}
		for i := range height {
			row := t.panel[i*width+left:][:n]
			for j := range row {
				row[j] = t.cells[int64(j)*stride+top+i]
			}
		}
	}
	if t.at.col += width; t.at.col == t.cols {
		t.at = place{row: t.at.row + height}
	}
	return t.panel, nil
}

// readColumns fills cells with n columns, each whole or else as far as it lies in the panel.
func (t *transposer) readColumns(first, n, height int64, whole bool) error {
	if whole {
		return t.read(t.cells, first*t.rows)
	}
	for j := range n {
		col := first + j
		if t.stored != nil {
			col = t.stored(col)
		}
		if err := t.read(t.cells[j*height:][:height], col*t.rows+t.at.row); err != nil {
			return err
		}
	}
	return nil
}

func (t *transposer) read(dst []float64, cell int64) error {
	size := int64(t.element.size)
	t.data = resized(t.data, int64(len(dst))*size)
	if err := readFull(io.NewSectionReader(t.file, cell*size, int64(len(t.data))), t.data); err != nil {
		return err
	}
	t.rounded += t.element.decode(dst, t.data)
	return nil
}
