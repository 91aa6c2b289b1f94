package packed

import (
	"math"
	"sync/atomic"
)

// field returns a field of a column, from a packed section or its table.
func field(section []uint64, f, cols, col int64) *uint64 { return &section[headWords+f*cols+col] }

// Coders writes or reads the codes of a section.
type Coders struct {
	columns []columnCoder
	rowBits int64
	lanes   lanes
}

type columnCoder struct {
	coder
	base, width, escaped int64
	mask, escapes        uint64
}

// Of sets c to the coders of a packed section, or of the table of a [Plan].
func (c *Coders) Of(t Type, section []uint64) {
	cols, rowBits := halves(section[headShape])
	c.columns, c.rowBits = c.columns[:0], rowBits
	for col := range cols {
		of := func(f int64) uint64 { return *field(section, f, cols, col) }
		_, shape := halves(of(fieldPlace))
		escaped, escapes := halves(of(fieldEscapes))
		k := coder{t, rule(shape / 256), math.Float64frombits(of(fieldPower)), math.Float64frombits(of(fieldInverse))}
		c.columns = append(c.columns, columnCoder{k, int64(of(fieldBase)), shape % 256, escaped, 1<<(shape%256) - 1, uint64(escapes)})
	}
	if hasLanes {
		c.lanes.of(c)
	}
}

// find returns a cell's column, and the first bit of its code.
func (c *Coders) find(section []uint64, cell int64) (col int, bit int64) {
	cols := int64(len(c.columns))
	at, _ := halves(*field(section, fieldPlace, cols, cell%cols))
	return int(cell % cols), 64*int64(section[headCodes]) + cell/cols*c.rowBits + at
}

// Block returns a number of cells whose codes fill whole words.
func (c *Coders) Block() int64 { return 64 * int64(len(c.columns)) }

// Start clears a packed section, and gives it its head and fields.
func Start(section, table []uint64) {
	cols, _ := halves(table[headShape])
	clear(section[copy(section, table[:headWords+fields*cols]):])
}

// Pack writes the cells first to end-1 into a section that is started, and counts their escapes in the table.
// Calls may run at once. Each starts at a multiple of [Coders.Block].
func (c *Coders) Pack(section, table []uint64, cells []byte, first, end int64) {
	cols := len(c.columns)
	length := int64(runLength(cols))
	b, bases, widths := newBatch(c.columns[0].Type, length), make([]int64, length), make([]uint64, length)
	for i := range length {
		k := &c.columns[int(i)%cols]
		b.set(i, &k.coder)
		bases[i], widths[i] = k.base, uint64(k.width)
	}
	_, bit := c.find(section, first)
	w := bitWriter{rest: section[bit>>6:]}
	for ; first < end; first += length {
		codes := b.integers(cells, first, min(length, end-first))
		for i, n := range codes {
			if codes[i] = n - bases[i]; n == unsure {
				codes[i] = int64(c.code(section, table, i%cols, b.load(cells, first+int64(i))))
			}
		}
		w.write(codes, widths)
	}
	if w.filled > 0 {
		w.rest[0] = w.word
	}
}

// code returns that of a cell in a column, and stores the cell if it is escaped.
func (c *Coders) code(section, table []uint64, col int, word uint64) (code uint64) {
	k, cols := &c.columns[col], int64(len(c.columns))
	if n, fits := k.integer(word); fits {
		return uint64(n - k.base)
	}
	switch word {
	case k.minusZero():
		code = zeroEscape
	case *field(table, fields, cols, int64(col)):
		code = usualEscape
	default:
		code = atomic.AddUint64(field(table, fields+1, cols, int64(col)), 1) - 1
	}
	if escaped := &section[k.escaped+int64(code)]; atomic.LoadUint64(escaped) != word { // many cores may meet a fixed one
		atomic.StoreUint64(escaped, word)
	}
	return code
}

// bitWriter joins codes into words. The word in hand has so many bits filled, and is yet to be stored.
type bitWriter struct {
	rest         []uint64
	word, filled uint64
}

func (w *bitWriter) write(codes []int64, widths []uint64) {
	rest, word, filled := w.rest, w.word, w.filled
	for i, width := range widths[:len(codes)] {
		code := uint64(codes[i])
		word |= code << (filled & 63)
		if filled += width; filled >= 64 {
			filled -= 64
			rest[0], rest, word = word, rest[1:], code>>(width-filled)
		}
	}
	*w = bitWriter{rest, word, filled}
}

// wordAt returns the word of the cell whose code starts at a bit.
func (k *columnCoder) wordAt(section []uint64, bit int64) uint64 {
	both := section[bit>>6:][:2]
	code := (both[0]>>(bit&63) | both[1]<<1<<(63-bit&63)) & k.mask
	if code < k.escapes {
		return section[k.escaped+int64(code)]
	}
	return k.cell(k.base + int64(code))
}

// Words fills dst with the words of the cells from first on. T has the size of a cell.
func Words[T uint32 | uint64](c *Coders, dst []T, section []uint64, first int64) {
	if hasLanes {
		decode(c, dst, section, first)
		return
	}
	col, bit := c.find(section, first)
	for i := range dst {
		k := &c.columns[col]
		dst[i] = T(k.wordAt(section, bit))
		if bit, col = bit+k.width, col+1; col == len(c.columns) {
			col = 0
		}
	}
}
