package kernel

import (
	"errors"
	"sync"

	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// stripCells is the number of cells that the host takes through a program at a time, so that its values stay in cache.
const stripCells = 1024

// OnHost implements [Kernel].
func (r *Rows) OnHost(h Host) error {
	if r.Program.Blocked != nil {
		return errors.New("the host leaves a product that is alone to a BLAS")
	}
	l := r.layout(r.Workspace.Size)
	stop, _ := h.(stopper)
	results, folds := r.route(l)
	targets := make([]Target, len(results))
	for i, result := range results {
		targets[i] = result.on(h)
	}
	operands := make([][]byte, len(r.Operands))
	for i, b := range r.Operands {
		operands[i] = h.Bytes(b)
	}
	h.Parallel(int(l.parts*l.chunks), func(task int) {
		m := machines.Get().(*machine)
		defer machines.Put(m)
		m.launch, m.operands, m.targets, m.stop = r, operands, targets, stop
		m.run(l, int64(task)%l.parts, int64(task)/l.parts)
	})
	for _, f := range folds {
		f.onHost(h)
	}
	return nil
}

// stopper is a host whose kernels may be abandoned.
type stopper interface{ Stopped() bool }

var machines = sync.Pool{New: func() any { return new(machine) }}

// register holds one value of a program for the current strip.
type register struct {
	cells []float64 // at the value's own span
	own   []float64 // room for cells, where they are computed
	wide  []float64 // the value repeated to a wider span
	fresh bool      // wide is up to date
}

// machine interprets a program over one part and chunk of a launch, strip by strip.
// A flat launch is taken as one tall column.
type machine struct {
	launch   *Rows
	operands [][]byte
	targets  []Target
	stop     stopper // may be nil

	registers []register
	tallies   []Target // of each aggregate
	arena     []float64
	products  []hostProduct // the applied ones first
	readers   [MaxOperands]packedReader

	segments, segment int
	stride            int   // cells from one row of an operand to the next
	col, width        int   // the chunk
	row, rows         int   // the strip, within its segment
	maxRows           int   // of any strip
	start             int64 // the strip's first row, within the launch
}

func (m *machine) run(l layout, part, chunk int64) {
	r := m.launch
	height, segmentRows, width := r.Height, r.SegmentRows, r.Width
	if l.flat {
		height, segmentRows, width = height*width, segmentRows*width, 1
	}
	first, end := height*part/l.parts, height*(part+1)/l.parts
	m.segments, m.segment, m.stride = int(r.segments()), 0, int(width)
	m.col = int(chunk * l.chunkWidth)
	m.width = int(min(l.chunkWidth, width-int64(m.col)))
	m.maxRows = 1
	if l.chunks == 1 {
		m.maxRows = int(max(1, min(stripCells/width, end-first)))
	}
	m.prepareProducts()
	m.prepare()
	for m.start = first; m.start < end; m.start += int64(m.rows) {
		if m.stop != nil && m.stop.Stopped() {
			return
		}
		m.segment, m.row = int(m.start/segmentRows), int(m.start%segmentRows)
		m.rows = int(min(int64(m.maxRows), end-m.start, segmentRows-int64(m.row)))
		m.strip(int(chunk * height))
	}
	for i, a := range r.Program.Aggregates {
		at := int(chunk*l.parts + part)
		if a.To == PerCol {
			at = int(part*width) + m.col
		}
		for j := range m.tallies[i].Values {
			a.Reduction.Settle(m.targets[i], at+j, m.tallies[i].at(j))
		}
	}
	m.settleCrossed(int(part))
}

// prepare lays out the registers and tallies, and computes the values that no row changes.
func (m *machine) prepare() {
	p := m.launch.Program
	size := m.maxRows * m.width
	if need := 2 * (len(p.Instrs)*size + len(p.Aggregates)*m.width); len(m.arena) < need {
		m.arena = make([]float64, need)
		vector.Fill(m.arena, 0) // the vector loops prefetch past their cells, which is slow in pages that were never touched
	}
	free := m.arena
	take := func(n int) []float64 {
		taken := free[:n:n]
		free = free[n:]
		return taken
	}
	m.rows = m.maxRows
	for i := range p.Operands {
		m.readers[i].segment = 0
	}
	m.registers, m.tallies = m.registers[:0], m.tallies[:0]
	for i, in := range p.Instrs {
		m.registers = append(m.registers, register{own: take(m.length(in.Span)), wide: take(size)})
		if in.Span&PerRow == 0 {
			m.compute(&m.registers[i], in)
		}
	}
	for _, a := range p.Aggregates {
		var t Target
		if a.To != PerRow {
			t = Target{Values: take(m.length(a.To)), Carries: take(m.length(a.To))}
			vector.Fill(t.Values, a.Reduction.Identity())
			clear(t.Carries)
		}
		m.tallies = append(m.tallies, t)
	}
}

func (m *machine) strip(chunkStart int) {
	p := m.launch.Program
	for i, in := range p.Instrs {
		if in.Span&PerRow != 0 {
			m.compute(&m.registers[i], in)
		}
	}
	for i, a := range p.Aggregates {
		switch t := m.tallies[i]; a.To {
		case PerRow:
			for row := range m.rows {
				a.Reduction.Settle(m.targets[i], chunkStart+int(m.start)+row, m.reduceRow(a.Reduction, a.Args[0], a.Args[1], row))
			}
		case PerCol:
			m.reduceCols(a, t)
		default:
			var y []float64
			if a.Reduction == Dot {
				y = m.value(a.Args[1], a.From)
			}
			sum := a.Reduction.TakeAll(t.at(0), m.value(a.Args[0], a.From), y)
			t.Values[0], t.Carries[0] = sum.Value, sum.Carry
		}
	}
	m.cross()
	// Stores come last, since one may overwrite an operand that the registers point into.
	for _, s := range p.Stores {
		switch {
		case s.Window.set():
			m.moveWindow(s.Operand, s.Window, m.value(s.Value, s.Span), true)
		case p.single(s.Operand):
			vector.Convert(stripOf[float32](m, s.Operand, s.Span), m.value(s.Value, s.Span))
		default:
			copy(stripOf[float64](m, s.Operand, s.Span), m.value(s.Value, s.Span))
		}
	}
}

// length returns the number of places that a span has in the strip.
func (m *machine) length(s Span) int {
	n := 1
	if s&PerRow != 0 {
		n *= m.rows
	}
	if s&PerCol != 0 {
		n *= m.width
	}
	return n
}

// stripOf returns an operand's cells in the strip.
func stripOf[T float32 | float64](m *machine, index uint8, s Span) []T {
	at := [...]int{Uniform: 0, PerRow: m.row, PerCol: m.col, PerCell: m.row*m.stride + m.col}[s]
	return operandOf[T](m, index)[at : at+m.length(s)]
}

// operandOf returns an operand's cells in the segment.
func operandOf[T float32 | float64](m *machine, index uint8) []T {
	return memory.View[T](m.operands[int(index)*m.segments+m.segment])
}

func (m *machine) compute(reg *register, in Instr) {
	dst := reg.own[:m.length(in.Span)]
	reg.cells, reg.fresh = dst, false
	switch in.Op {
	case OpScalar:
		dst[0] = m.launch.Scalars[in.Index]
	case OpLoad:
		switch p := m.launch.Program; {
		case p.readsPacked(in):
			m.loadPacked(dst, in.Index)
		case p.single(in.Index):
			vector.Convert(dst, stripOf[float32](m, in.Index, in.Span))
		default:
			reg.cells = stripOf[float64](m, in.Index, in.Span)
		}
	case OpLoadWindow:
		reg.cells = m.moveWindow(in.Index, in.window(), dst, false)
	case OpRowNumber:
		count(dst, m.launch.FirstRow+m.start+1)
	case OpColNumber:
		count(dst, m.launch.FirstCol+int64(m.col)+1)
	case OpMap:
		var args [3][]float64
		for i := range in.Func.Arity() {
			args[i] = m.value(in.Args[i], in.Span)
		}
		vector.Apply(in.Func, dst, args[0], args[1], args[2])
		if in.Single {
			for i, x := range dst {
				dst[i] = float64(float32(x))
			}
		}
	case OpApply:
		m.apply(dst, &m.products[in.Index])
	case OpScan:
		m.scan(dst, in)
	case OpRowReduce:
		for row := range dst {
			dst[row] = m.reduceRow(in.Reduction, in.Args[0], in.Args[1], row).Settled().Value
		}
	}
}

func count(dst []float64, first int64) {
	for i := range dst {
		dst[i] = float64(first + int64(i))
	}
}

// value returns v at span s, which includes v's own.
func (m *machine) value(v Value, s Span) []float64 {
	reg, own := &m.registers[v], m.launch.Program.Instrs[v].Span
	if own == s {
		return reg.cells
	}
	if !reg.fresh {
		reg.fresh = true
		switch own {
		case PerRow:
			for row, x := range reg.cells {
				vector.Fill(reg.wide[row*m.width:][:m.width], x)
			}
		case PerCol:
			for at := 0; at < len(reg.wide); at += m.width {
				copy(reg.wide[at:], reg.cells)
			}
		default:
			vector.Fill(reg.wide, reg.cells[0])
		}
	}
	return reg.wide[:m.length(s)]
}

// rowOf returns one row of v.
func (m *machine) rowOf(v Value, row int) []float64 {
	if m.launch.Program.Instrs[v].Span&PerRow == 0 {
		return m.value(v, PerCol)
	}
	return m.value(v, PerCell)[row*m.width:][:m.width]
}

func (m *machine) reduceRow(r Reduction, x, y Value, row int) Tally {
	var second []float64
	if r == Dot {
		second = m.rowOf(y, row)
	}
	return r.TakeAll(Tally{Value: r.Identity()}, m.rowOf(x, row), second)
}

func (m *machine) reduceCols(a Aggregate, t Target) {
	scaled := a.Reduction == Dot && m.launch.Program.Instrs[a.Args[1]].Span&PerCol == 0
	for row := range m.rows {
		switch x := m.rowOf(a.Args[0], row); {
		case scaled:
			vector.AddScaled(t.Values, m.value(a.Args[1], PerRow)[row], x)
		case a.Reduction == Dot:
			Dot.takeEach(t.Values, t.Carries, x, m.rowOf(a.Args[1], row))
		default:
			a.Reduction.takeEach(t.Values, t.Carries, x, nil)
		}
	}
}
