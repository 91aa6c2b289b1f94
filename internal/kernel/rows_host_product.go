package kernel

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/vector"
)

// The products of a row pipeline on the host, where each core multiplies the strip that it has in its cache.

const (
	// mostHostSmall bounds the cells of all small matrices and crossed results, which stay in a core's cache.
	mostHostSmall = 1 << 15
	// A strip has about factorCells of a factor, but at least leastStrip rows.
	factorCells, leastStrip = 4096, 4 * vector.BlockRows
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

// hostProduct is a product under way. Its matrices have room for the sizes to which [vector.Multiply] rounds up.
type hostProduct struct {
	// factor computes the tall side, and is shared by the products that have the same.
	factor *factorMachine
	// small is the small matrix of an applied product, or the sums of a crossed one.
	small []float64
	// strip is the result of an applied product, or the transposed value of a crossed one.
	strip []float64
}

// factorMachine computes the strips of a factor.
type factorMachine struct {
	machine
	cells, room []float64
}

func padded(n, step int) int { return (n + step - 1) / step * step }

func (m *machine) prepareProducts() {
	p := m.launch.Program
	factors := p.factors()
	for _, f := range factors {
		m.maxRows = min(m.maxRows, max(factorCells/f.Cols, leastStrip))
	}
	if len(factors) > 0 && m.maxRows > vector.BlockRows {
		m.maxRows -= m.maxRows % vector.BlockRows
	}
	m.products = m.products[:0]
	for i, f := range factors {
		var product hostProduct
		if j := slices.IndexFunc(factors, func(e Factor) bool { return e.Operand == f.Operand && slices.Equal(e.Instrs, f.Instrs) }); j < i {
			product.factor = m.products[j].factor
		} else {
			product.factor = m.newFactor(f)
		}
		if i < len(p.Applied) {
			product.small, product.strip = m.smallMatrix(p.Applied[i]), make([]float64, padded(m.maxRows, vector.BlockRows)*padded(m.width, vector.BlockCols))
		} else {
			rows := padded(m.width, vector.BlockRows)
			product.small, product.strip = make([]float64, rows*padded(f.Cols, vector.BlockCols)), make([]float64, rows*m.maxRows)
		}
		m.products = append(m.products, product)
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

// smallMatrix returns that of an applied product, unflipped and with padded rows.
func (m *machine) smallMatrix(a Applied) []float64 {
	from, pitch := operandOf[float64](m, a.Small), padded(m.width, vector.BlockCols)
	if m.launch.Program.single(a.Small) {
		from = make([]float64, a.Cols*m.width)
		vector.Convert(from, operandOf[float32](m, a.Small))
	}
	small := make([]float64, a.Cols*pitch)
	for k := range a.Cols {
		for col := range m.width {
			if a.Flipped {
				small[k*pitch+col] = from[col*a.Cols+k]
			} else {
				small[k*pitch+col] = from[k*m.width+col]
			}
		}
	}
	return small
}

// stripFor returns the factor's cells in the strip of m, and after them any cells up to the rounded sizes.
func (f *factorMachine) stripFor(m *machine) []float64 {
	if f.start == m.start {
		return f.cells
	}
	f.segment, f.row, f.rows, f.start = m.segment, m.row, m.rows, m.start
	f.strip(0)
	f.cells = valueOf[float64](&f.machine, Value(len(f.registers)-1), PerCell)
	need := (padded(f.rows, vector.BlockRows)-1)*f.width + padded(f.width, vector.BlockCols)
	if cap(f.cells) < need {
		f.room = slices.Grow(append(f.room[:0], f.cells...), need)
		f.cells = f.room
	}
	f.cells = f.cells[:need]
	return f.cells
}

func (m *machine) apply(dst []float64, p *hostProduct) {
	pitch, terms := padded(m.width, vector.BlockCols), p.factor.width
	if pitch == m.width && m.rows%vector.BlockRows == 0 {
		vector.Multiply(dst, pitch, p.factor.stripFor(m), terms, p.small, pitch, m.rows, m.width, terms, false)
		return
	}
	vector.Multiply(p.strip, pitch, p.factor.stripFor(m), terms, p.small, pitch, m.rows, m.width, terms, false)
	for row := range m.rows {
		copy(dst[row*m.width:][:m.width], p.strip[row*pitch:])
	}
}

// cross adds the strip's terms to the crossed products.
func (m *machine) cross() {
	program := m.launch.Program
	var turned []float64
	for i, c := range program.Crossed {
		p := &m.products[len(program.Applied)+i]
		if i == 0 || c.Value != program.Crossed[i-1].Value {
			turned = p.strip
			v := valueOf[float64](m, c.Value, PerCell)
			for col := range m.width {
				for row, to := 0, turned[col*m.maxRows:][:m.rows]; row < len(to); row++ {
					to[row] = v[row*m.width+col]
				}
			}
		}
		vector.Multiply(p.small, padded(c.Cols, vector.BlockCols), turned, m.maxRows, p.factor.stripFor(m), c.Cols, m.width, c.Cols, m.rows, true)
	}
}

func (m *machine) settleCrossed(part int) {
	program := m.launch.Program
	for i, c := range program.Crossed {
		sums, pitch := m.products[len(program.Applied)+i].small, padded(c.Cols, vector.BlockCols)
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
