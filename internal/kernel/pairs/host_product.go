package pairs

import (
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
)

// hostProduct has the group's rows of the left factor, the transpose of the step's rows of the right one, and a strip of their product.
// All are of one type.
type hostProduct struct{ left, right, cells vector.Cells }

func (m *machine) prepareProduct(i uint8, single bool) {
	p, left := &m.products[i], &m.operands[m.Products[i].Left]
	m.take(&p.left, single, (m.rows+vector.BlockRows)*left.Width)
	m.take(&p.right, single, left.Width*m.pitch)
	m.take(&p.cells, single, hostStrip*m.pitch)
	left.readInto(&p.left, left.Width, false, m.top, 0, m.rows, left.Width)
}

// eachProduct yields the numbers of the products that the step needs.
func (m *machine) eachProduct(yield func(uint8) bool) {
	for v, in := range m.Instrs {
		if in.Op == kernel.OpApply && (!m.recalling || !m.spared[v]) && !yield(in.Index) {
			return
		}
	}
}

// multiply computes a strip of a product.
func multiply[T vector.Float](m *machine, i uint8, first, rows int) {
	p, width := &m.products[i], m.Operands[m.Products[i].Left].Width
	vector.Multiply(*vector.In[T](&p.cells), m.pitch, (*vector.In[T](&p.left))[first*width:], width, *vector.In[T](&p.right), m.pitch, rows, m.cols, width, false)
}

// sinkTerms adds the product of a strip of terms and the factor to the sums of a sink.
func (m *machine) sinkTerms(sink, first, rows int) {
	s := m.Sinks[sink]
	width, terms, factor := Padded(m.Width(s)), &m.terms[sink], &m.sunk[s.Factor]
	sums := m.sums[sink][first*width:]
	if !s.Single {
		vector.Multiply(sums, width, terms.Doubles, m.pitch, factor.Doubles, width, rows, width, m.cols, true)
		return
	}
	vector.Multiply(m.partial.Singles, width, terms.Singles, m.pitch, factor.Singles, width, rows, width, m.cols, false)
	vector.Convert(m.partial.Doubles[:rows*width], m.partial.Singles)
	vector.Apply(cell.Add, sums[:rows*width], sums, m.partial.Doubles, nil)
}
