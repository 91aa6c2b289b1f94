package packed

import (
	"math"
	"math/bits"
)

// Section is a row-major matrix that is to be packed.
type Section struct {
	Type       Type
	Rows, Cols int64
}

const (
	// samples is how many cells of a column choose its rule. It is also the fewest rows that pay for the fields of each column.
	samples = 64
	// misfitCost is the bits that an escaped cell counts for in that choice. It also widens the codes.
	misfitCost = 256
	// partRows is the cells in one part of a survey.
	partRows = 256
)

// NewSection returns the section for a matrix. A flat one is taken as a single column.
func NewSection(t Type, rows, cols int64) Section {
	if rows < samples {
		rows, cols = rows*cols, 1
	}
	return Section{t, rows, cols}
}

// Cells returns the number of cells.
func (s Section) Cells() int64 { return s.Rows * s.Cols }

// A survey has the rule of each column, and then the usual cell of each. Then come the least integer of each part, the greatest
// of each, and for each twice the cells that need an escape of their own, plus 1 if any needs a fixed one.

// Parts returns the parts of a survey. Part p has the cells p, p + Parts, and so on, which are of one column.
func (s Section) Parts() int64 { return (s.Rows + partRows - 1) / partRows * s.Cols }

// SurveyWords returns the length of a survey.
func (s Section) SurveyWords() int64 { return 2*s.Cols + 3*s.Parts() }

// Choose puts the rule and the usual cell of a column into the survey.
func (s Section) Choose(survey []uint64, cells []byte, col int64) {
	n, least := min(s.Rows, samples), int64(math.MaxInt64)
	for r := rule(0); r < singleRule || r == singleRule && s.Type == Float64; r++ {
		c, found, usual := newCoder(s.Type, r), noCells, s.Type.minusZero()
		for i := int64(0); i < n && misfitCost*found.others < 64*n; i++ {
			// The rows are spread evenly, but off any regular pattern.
			word := s.Type.load(cells, (i*s.Rows+i*i*7919%s.Rows)/n*s.Cols+col)
			if v, fits := c.integer(word); fits {
				found.low, found.high = min(found.low, v), max(found.high, v)
			} else if word != usual && word != s.Type.minusZero() {
				if usual != s.Type.minusZero() || math.Abs(s.Type.value(word)) < math.Inf(1) {
					found.others++
				}
				if usual == s.Type.minusZero() {
					usual = word
				}
			}
		}
		if cost := n*int64(bits.Len64(found.span())) + misfitCost*found.others; cost < least {
			least, survey[col], survey[s.Cols+col] = cost, uint64(r), usual
		}
		if found.others == 0 {
			return
		}
	}
}

// finding is what a rule makes of some cells.
type finding struct {
	low, high, others int64
	fixed             bool
}

var noCells = finding{low: 1 << 60, high: -1 << 60}

// span returns the number of integers from the least to the greatest.
func (f finding) span() uint64 { return uint64(max(f.high-f.low+1, 0)) }

// misfit counts a cell that needs an escape.
func (f *finding) misfit(fixed bool) {
	if fixed {
		f.fixed = true
	} else {
		f.others++
	}
}

func (f finding) join(g finding) finding {
	return finding{min(f.low, g.low), max(f.high, g.high), f.others + g.others, f.fixed || g.fixed}
}

// Survey fills in the parts first to end-1, once the rules are chosen.
func (s Section) Survey(survey []uint64, cells []byte, first, end int64) {
	parts, all := s.Parts(), s.Cells()
	const together = 64 // neighbours in memory
	b := newBatch(s.Type, together)
	for ; first < end; first += together {
		var coders [together]coder
		var found [together]finding
		n := min(together, end-first)
		for p := range n {
			coders[p], found[p] = newCoder(s.Type, rule(survey[(first+p)%s.Cols])), noCells
			b.set(p, &coders[p])
		}
		for start := first; start < all; start += parts {
			for p, v := range b.integers(cells, start, min(n, all-start)) {
				f := &found[p]
				if v == unsure {
					var fits bool
					word := s.Type.load(cells, start+int64(p))
					if v, fits = coders[p].integer(word); !fits {
						f.misfit(word == s.Type.minusZero() || word == survey[s.Cols+(first+int64(p))%s.Cols])
						continue
					}
				}
				f.low, f.high = min(f.low, v), max(f.high, v)
			}
		}
		for p, f := range found[:n] {
			at := survey[2*s.Cols+first+int64(p):]
			if at[0], at[parts], at[2*parts] = uint64(f.low), uint64(f.high), uint64(2*f.others); f.fixed {
				at[2*parts]++
			}
		}
	}
}

// column is what a survey has found of one.
type column struct {
	finding
	rule  rule
	usual uint64
}

// Plan is how a section is packed.
type Plan struct {
	// Table has the head and the fields, and then the usual cell of each column and a count of its escapes that are taken.
	Table []uint64
	// Words is the length of the packed section.
	Words int64
}

// Plan returns the shortest form for a section that has been surveyed.
func (s Section) Plan(survey []uint64) Plan {
	columns, parts := make([]column, s.Cols), s.Parts()
	for i := range s.Cols {
		c := column{noCells, rule(survey[i]), survey[s.Cols+i]}
		for p := i; p < parts; p += s.Cols {
			at := survey[2*s.Cols+p:]
			c.finding = c.join(finding{int64(at[0]), int64(at[parts]), int64(at[2*parts] / 2), at[2*parts]%2 != 0})
		}
		columns[i] = c
	}
	apart, all := layOut(s.Type, s.Rows, columns), columns[0]
	for _, c := range columns[1:] {
		if c.rule != all.rule || c.fixed && all.fixed && c.usual != all.usual {
			return apart
		} else if c.fixed {
			all.usual = c.usual
		}
		all.finding = all.join(c.finding)
	}
	if asOne := layOut(s.Type, s.Cells(), []column{all}); asOne.Words <= apart.Words {
		return asOne
	}
	return apart
}

func layOut(t Type, rows int64, columns []column) Plan {
	cols := int64(len(columns))
	table, next, rowBits := make([]uint64, headWords+(fields+2)*cols), headWords+fields*cols, int64(0)
	for i, c := range columns {
		var escapes int64
		if c.fixed || c.others > 0 {
			escapes = fixedEscapes + c.others
		}
		width, base := int64(bits.Len64(c.span()+uint64(escapes)-1)), c.low-escapes
		if width*rows+64*escapes >= 8*t.Size()*rows {
			c.rule, width, base, escapes = rawRule, 8*t.Size(), 0, 0
		}
		k := newCoder(t, c.rule)
		for f, word := range [...]uint64{
			fieldBase: uint64(base), fieldPower: math.Float64bits(k.power), fieldInverse: math.Float64bits(k.inverse),
			fieldPlace: pair(rowBits, width+256*int64(c.rule)), fieldEscapes: pair(next, escapes), fields: c.usual, fields + 1: fixedEscapes,
		} {
			table[headWords+int64(f)*cols+int64(i)] = word
		}
		next, rowBits = next+escapes, rowBits+width
	}
	shift := int64(bits.Len64(MostCells-1) + bits.Len64(uint64(cols-1)))
	table[headShape], table[headDivisor], table[headCodes] = pair(cols, rowBits), pair((1<<shift+cols-1)/cols, shift), uint64(next)
	return Plan{table, next + rows*rowBits/64 + 2} // a code is read as two words
}
