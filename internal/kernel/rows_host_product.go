package kernel

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/vector"
)

// The products of a row pipeline on the host, where each core multiplies the strip that it has in its cache.

const (
	// mostHostSmall bounds the cells of all small matrices and crossed results, which stay in a core's cache.
	mostHostSmall = 1 << 15
	// A strip has about factorBytes of a factor, but at least leastStrip rows.
	factorBytes, leastStrip = 1 << 15, 4 * vector.BlockRows
)

func (p *Program) suitsHost(width int64) bool {
	var cols int64
	for _, f := range p.factors() {
		cols += int64(f.Cols)
	}
	return vector.MultipliesFast() && width <= MaxStagedWidth && cols*width <= mostHostSmall
}

// factors returns those of the applied products, and then those of the crossed ones.
func (p *Program) factors() (all []Factor) {
	for _, a := range p.Applied {
		all = append(all, a.Factor)
	}
	for _, c := range p.Crossed {
		all = append(all, c.Factor)
	}
	return all
}

// hostProduct is a product under way. Its matrices have the type of its arithmetic, and room for the sizes to which [vector.Multiply] rounds up.
type hostProduct struct {
	// factor computes the tall side, and is shared by the products that have the same.
	factor *factorMachine
	// small is the small matrix of an applied product, or the sums of a crossed one. Sums of float32 are folded into those of float64.
	small vector.Cells
	// strip is room for the result of an applied product, or for the value of a crossed one.
	strip vector.Cells
}

// factorMachine computes the strips of a factor.
type factorMachine struct {
	machine
	cells, room vector.Cells
}

func padded(n, step int) int { return (n + step - 1) / step * step }

func (m *machine) prepareProducts() {
	p := m.launch.Program
	factors := p.factors()
	for _, f := range factors {
		m.maxRows = min(m.maxRows, max(factorBytes/int(p.Arithmetic.RealSize())/f.Cols, leastStrip))
	}
	if len(factors) > 0 && m.maxRows > vector.BlockRows {
		m.maxRows -= m.maxRows % vector.BlockRows
	}
	m.products, m.unfolded = m.products[:0], 0
	for i, f := range factors {
		var product hostProduct
		if j := slices.IndexFunc(factors, func(e Factor) bool { return e.Operand == f.Operand && slices.Equal(e.Instrs, f.Instrs) }); j < i {
			product.factor = m.products[j].factor
		} else {
			product.factor = m.newFactor(f)
		}
		if m.products = append(m.products, product); p.Arithmetic.Single() {
			prepareProduct[float32](m, i)
		} else {
			prepareProduct[float64](m, i)
		}
	}
}

func prepareProduct[T vector.Float](m *machine, i int) {
	program, p := m.launch.Program, &m.products[i]
	small, pitch := vector.In[T](&p.small), padded(m.width, vector.BlockCols)
	if i >= len(program.Applied) {
		sums := padded(m.width, vector.BlockRows) * padded(p.factor.width, vector.BlockCols)
		if *small = vector.Zeros[T](m.arena, sums); vector.Single[T]() {
			p.small.Doubles = vector.Zeros[float64](m.arena, sums)
		}
		return
	}
	a := program.Applied[i]
	*small, *vector.In[T](&p.strip) = vector.Zeros[T](m.arena, a.Cols*pitch), vector.Take[T](m.arena, padded(m.maxRows, vector.BlockRows)*pitch)
	if program.single(a.Small) {
		copySmall(*small, pitch, operandOf[float32](m, a.Small), a, m.width)
	} else {
		copySmall(*small, pitch, operandOf[float64](m, a.Small), a, m.width)
	}
}

func (m *machine) newFactor(f Factor) *factorMachine {
	program := &Program{Instrs: f.Instrs, Single: m.launch.Program.Single}
	if len(f.Instrs) == 0 {
		program.Instrs = []Instr{{Op: OpLoad, Span: PerCell, Index: f.Operand}}
	}
	own := &factorMachine{machine: machine{
		launch: &Rows{Program: program, Scalars: m.launch.Scalars}, operands: m.operands, arena: m.arena,
		segments: m.segments, stride: f.Cols, width: f.Cols, maxRows: m.maxRows,
	}}
	own.prepare()
	own.start = -1
	return own
}

// copySmall copies the small matrix of an applied product, unflipped, to rows that are pitch apart.
func copySmall[To, From vector.Float](dst []To, pitch int, src []From, a Applied, width int) {
	down, across := width, 1
	if a.Flipped {
		down, across = 1, a.Cols
	}
	for k := range a.Cols {
		for col := range width {
			dst[k*pitch+col] = To(src[k*down+col*across])
		}
	}
}

// extended returns cells, and after them any others up to the given length. It copies them to room if it must.
func extended[T vector.Float](m *machine, cells []T, length int, room *vector.Cells) []T {
	if cap(cells) >= length {
		return cells[:length]
	}
	own := vector.In[T](room)
	if len(*own) < length {
		*own = vector.Zeros[T](m.arena, length)
	}
	copy(*own, cells)
	return *own
}

// factorStrip returns a factor's cells in the strip of m, and after them any cells up to the rounded sizes.
func factorStrip[T vector.Float](m *machine, f *factorMachine) []T {
	cells := vector.In[T](&f.cells)
	if f.start != m.start {
		f.segment, f.row, f.rows, f.start = m.segment, m.row, m.rows, m.start
		f.strip(0)
		length := (padded(f.rows, vector.BlockRows)-1)*f.width + padded(f.width, vector.BlockCols)
		*cells = extended(m, valueOf[T](&f.machine, Value(len(f.registers)-1), PerCell), length, &f.room)
	}
	return *cells
}

func apply[T vector.Float](m *machine, dst []T, p *hostProduct) {
	pitch, terms, result := padded(m.width, vector.BlockCols), p.factor.width, dst
	direct := pitch == m.width && m.rows%vector.BlockRows == 0
	if !direct {
		result = *vector.In[T](&p.strip)
	}
	vector.Multiply(result, pitch, factorStrip[T](m, p.factor), terms, *vector.In[T](&p.small), pitch, m.rows, m.width, terms, false)
	if !direct {
		copyRows(dst, m.width, result, pitch, m.rows, m.width)
	}
}

// cross adds the strip's terms to the crossed products.
func cross[T vector.Float](m *machine) {
	program := m.launch.Program
	for i, c := range program.Crossed {
		p := &m.products[len(program.Applied)+i]
		v := extended(m, valueOf[T](m, c.Value, PerCell), (m.rows-1)*m.width+padded(m.width, vector.BlockRows), &p.strip)
		vector.MultiplyTransposed(*vector.In[T](&p.small), padded(c.Cols, vector.BlockCols), v, m.width, factorStrip[T](m, p.factor), c.Cols, m.width, c.Cols, m.rows, true)
	}
	if m.unfolded++; m.unfolded == foldedStrips {
		m.foldCrossed()
	}
}

// foldCrossed moves any sums of float32 into those of float64.
func (m *machine) foldCrossed() {
	for _, p := range m.products[len(m.launch.Program.Applied):] {
		for i, sum := range p.small.Singles {
			p.small.Doubles[i] += float64(sum)
		}
		clear(p.small.Singles)
	}
	m.unfolded = 0
}

func (m *machine) settleCrossed(part int) {
	m.foldCrossed()
	program := m.launch.Program
	for i, c := range program.Crossed {
		sums, pitch := m.products[len(program.Applied)+i].small.Doubles, padded(c.Cols, vector.BlockCols)
		for ofV := range m.width {
			for ofX, sum := range sums[ofV*pitch:][:c.Cols] {
				at := ofV*c.Cols + ofX
				if c.Flipped {
					at = ofX*m.width + ofV
				}
				Dot.Settle(m.targets[len(program.Aggregates)+i], part*m.width*c.Cols+at, Tally{Value: sum})
			}
		}
	}
}
