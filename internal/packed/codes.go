package packed

import (
	"math"
	"sync/atomic"

	"github.com/spillway-engine/spillway/internal/memory"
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
	if hasLanes && t == Float64 {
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
// Calls may run at once if each starts at a multiple of [Coders.Block].
func (c *Coders) Pack(section, table []uint64, cells []byte, first, end int64) {
	col, bit := c.find(section, first)
	for i, cols := first, int64(len(c.columns)); i < end; i++ {
		k := &c.columns[col]
		word := k.load(cells, i)
		n, fits := k.integer(word)
		code := uint64(n - k.base)
		if !fits {
			switch word {
			case k.minusZero():
				code = zeroEscape
			case *field(table, fields, cols, int64(col)):
				code = usualEscape
			default:
				code = atomic.AddUint64(field(table, fields+1, cols, int64(col)), 1) - 1
			}
			atomic.StoreUint64(&section[k.escaped+int64(code)], word)
		}
		if at, shift := bit>>6, bit&63; code != 0 {
			if section[at] |= code << shift; shift+k.width > 64 {
				section[at+1] |= code >> (64 - shift)
			}
		}
		if bit, col = bit+k.width, col+1; col == len(c.columns) {
			col = 0
		}
	}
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

// Words fills dst with the words of the cells from first on.
func Words[T uint32 | uint64](c *Coders, dst []T, section []uint64, first int64) {
	if hasLanes && c.columns[0].Type == Float64 {
		c.lanes.decode(c, memory.View[uint64](memory.Bytes(dst)), section, first)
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

// Values is [Words] for the cells' values.
func (c *Coders) Values(dst []float64, section []uint64, first int64) {
	words := memory.View[uint64](memory.Bytes(dst))
	if Words(c, words, section, first); c.columns[0].Type != Float64 {
		for i, word := range words {
			dst[i] = c.columns[0].value(word)
		}
	}
}
