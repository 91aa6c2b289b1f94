package pairs

import (
	"math"
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
)

// A core takes a group of rows through a step of columns at a time, for which it packs the right factors once.
// It multiplies hostStrip rows at a time, and takes each of them through the program while it is in cache.
const (
	hostStrip = 4 * vector.BlockRows
	// hostBand is the rows of a dense operand that are transposed at a time.
	hostBand = 4 * hostStrip
	hostRows = 16 * hostStrip
)

// hostStep returns the columns of a step, which has as many bytes in either type.
func (p *Program) hostStep() int64 {
	if kernel.AllSingle(p.Instrs) {
		return 512
	}
	return 256
}

// hostGroup returns the rows of a group. Rows that cannot be cut into chunks must keep all cores busy by themselves.
func (s *Sweep) hostGroup() int64 {
	units := int64(s.Processor.Units)
	groups := kernel.CeilDiv(s.Height, hostRows)
	if s.Program.Rounds > 1 || groups > units {
		groups = kernel.CeilDiv(groups, units) * units
	}
	return kernel.CeilDiv(s.Height, groups*hostStrip) * hostStrip
}

// OnHost implements [kernel.Kernel].
func (s *Sweep) OnHost(h kernel.Host) error {
	operands := make([]hostMatrix, len(s.Operands))
	for k, m := range s.Operands {
		operands[k] = hostMatrix{Operand: s.Program.Operands[k], shift: m.Shift, stride: int(m.Stride)}
		for _, b := range m.Tiles {
			operands[k].tiles = append(operands[k].tiles, h.Bytes(b))
		}
	}
	stop, _ := h.(stopper)
	step := s.Program.hostStep()
	group, span := s.hostGroup(), s.span(step)
	groups := kernel.CeilDiv(s.Height, group)
	h.Parallel(int(groups*s.Chunks), func(task int) {
		m := machines.Get().(*machine)
		top, chunk := int64(task)%groups*group, int64(task)/groups
		*m = machine{
			Program: s.Program, launch: s, operands: operands, stop: stop, arena: m.arena, step: int(step), pitch: int(step + step/32),
			top: int(top), rows: int(min(group, s.Height-top)), begin: int(chunk * span), end: int(min(s.Width, (chunk+1)*span)),
		}
		m.run()
		m.deliver(h, int(chunk))
		*m = machine{arena: m.arena}
		machines.Put(m)
	})
	return nil
}

// stopper is a host whose kernels may be abandoned.
type stopper interface{ Stopped() bool }

var machines = sync.Pool{New: func() any { return new(machine) }}

// machine interprets a program over one group of rows and one chunk of columns.
type machine struct {
	*Program
	launch   *Sweep
	operands []hostMatrix
	stop     stopper // may be nil

	top, rows, begin, end int
	// A step has at most so many columns, and its rows lie pitch apart, which keeps them out of each other's cache sets.
	step, pitch int
	left, cols  int // the step at hand
	guessing    bool
	// recalling says that the step takes its ties from their notes, and does without the values that are spared.
	recalling bool
	spared    []bool
	place     []float64 // the note of a tie in the row at hand

	arena vector.Arena
	// bands has, by operand, some rows of one that is stored across. sunk has a sink's factor.
	bands, sunk [maxOperands]vector.Cells
	products    [maxProducts]hostProduct
	// By sink: the results so far, their carries, and the results of the last round.
	sums, carries, known [maxSinks][]float64
	// terms has, by sink, a strip of the terms of a product. If those are float32, their sums in the step pass through partial.
	terms     [maxSinks]vector.Cells
	partial   vector.Cells
	registers []register
}

func (m *machine) prepare() {
	m.arena.Reset()
	rows := m.rows + vector.BlockRows
	for i, s := range m.Sinks {
		if !s.Multiplies {
			m.sums[i], m.carries[i], m.known[i] = m.zeros(rows), m.zeros(rows), m.zeros(rows)
			continue
		}
		width := Padded(m.Width(s))
		m.sums[i] = m.zeros(rows * width)
		m.take(&m.terms[i], s.Single, hostStrip*m.pitch)
		if m.take(&m.sunk[s.Factor], s.Single, m.step*width); s.Single {
			m.take(&m.partial, true, hostStrip*maxSunk)
			m.take(&m.partial, false, hostStrip*maxSunk)
		}
	}
	m.place = m.zeros(m.step)
	m.registers, m.spared = make([]register, len(m.Instrs)), m.Program.spared()
	for _, in := range m.Instrs {
		switch {
		case in.Op == kernel.OpApply:
			m.prepareProduct(in.Index, in.Single)
		case in.Op == kernel.OpLoad && in.Span == kernel.PerCell && m.operands[in.Index].Across:
			m.take(&m.bands[in.Index], m.operands[in.Index].Single, hostBand*m.pitch)
		}
	}
}

func (m *machine) zeros(n int) []float64 { return vector.Zeros[float64](&m.arena, n) }

// take gives c so many zeros of a type, unless it has that.
func (m *machine) take(c *vector.Cells, single bool, n int) {
	if single && c.Singles == nil {
		c.Singles = vector.Zeros[float32](&m.arena, n)
	} else if !single && c.Doubles == nil {
		c.Doubles = m.zeros(n)
	}
}

func (m *machine) run() {
	m.prepare()
	if m.guessing = m.guesses(); m.guessing && m.round() {
		return
	}
	m.guessing = false
	for range m.Rounds {
		m.round()
	}
}

// round goes over the chunk once, and reports whether a guess stands.
func (m *machine) round() (stands bool) {
	for i, s := range m.Sinks {
		vector.Fill(m.sums[i], s.Reduction.Identity())
		clear(m.carries[i])
	}
	for m.left = m.begin; m.left < m.end && (m.stop == nil || !m.stop.Stopped()); m.left += m.step {
		m.cols = min(m.step, m.end-m.left)
		m.takeStep()
	}
	stands = true
	for i, s := range m.Sinks {
		width := 1
		if s.Multiplies {
			width = Padded(m.Width(s))
		}
		for row := range m.rows {
			sums := m.sums[i][row*width:][:m.Width(s)]
			if !s.Multiplies {
				t := m.tally(i, row).Settled()
				sums[0], m.carries[i][row], m.known[i][row] = t.Value, t.Carry, t.Value
			}
			if m.guessing {
				stands = m.conclude(i, row, sums) && stands
			}
		}
	}
	return stands
}

// conclude divides a row's guess, if it is to be, and reports whether it can be trusted.
func (m *machine) conclude(sink, row int, sums []float64) bool {
	s, divisor := m.Sinks[sink], 1.0
	if s.Divided {
		if divisor = m.known[m.Instrs[s.Divisor].Index][row]; !s.Multiplies {
			m.carries[sink][row] = 0
		}
	}
	stands := math.Abs(divisor) >= m.leastDivisor()
	for i := range sums {
		sums[i] /= divisor
		stands = stands && math.Abs(sums[i]) <= math.MaxFloat64
	}
	return stands
}

func (m *machine) tally(sink, row int) kernel.Tally {
	return kernel.Tally{Value: m.sums[sink][row], Carry: m.carries[sink][row]}
}

func (m *machine) takeStep() {
	for v := range m.Instrs {
		if in := &m.Instrs[v]; in.Span&kernel.PerRow == 0 {
			m.compute(&m.registers[v], in, 0)
		}
	}
	m.recalling = m.Recall != nil && !slices.ContainsFunc(cellsOf[float64](m, m.Recall.Note), func(note float64) bool { return note < Tally || note >= 2*Tally })
	for i := range m.eachProduct {
		o := &m.operands[m.Products[i].Right]
		o.readInto(&m.products[i].right, m.pitch, true, m.left, 0, m.cols, o.Width)
	}
	for k := range m.operands {
		o := &m.operands[k]
		o.readInto(&m.sunk[k], Padded(o.Width), false, m.left, 0, m.cols, o.Width)
	}
	for first := 0; first < m.rows; first += hostStrip {
		m.strip(first, min(hostStrip, m.rows-first))
	}
}

func (m *machine) strip(first, rows int) {
	for i := range m.eachProduct {
		if m.products[i].cells.Singles != nil {
			multiply[float32](m, i, first, rows)
		} else {
			multiply[float64](m, i, first, rows)
		}
	}
	for k := 0; k < len(m.operands) && first%hostBand == 0; k++ {
		m.operands[k].readInto(&m.bands[k], m.pitch, false, m.top+first, m.left, min(hostBand, m.rows-first), m.cols)
	}
	for row := first; row < first+rows; row++ {
		m.row(row)
	}
	for i := range m.Sinks {
		if m.Sinks[i].Multiplies {
			m.sinkTerms(i, first, rows)
		}
	}
}

func (m *machine) row(row int) {
	var taken [maxSinks]bool
	for v := range m.Instrs {
		switch in, reg := &m.Instrs[v], &m.registers[v]; {
		case in.Span&kernel.PerRow == 0, m.recalling && m.spared[v]:
		case m.recalling && kernel.Value(v) == m.Recall.Tie:
			reg.cells = vector.Cells{}
			vector.Fill(m.place, float64(Tally+m.launch.FirstRow+int64(m.top+row+1)))
			vector.Apply(cell.Equal, room[float64](m, reg), cellsOf[float64](m, m.Recall.Note), m.place, nil)
		case m.guessing && m.leads(*in):
			was := bounded(m.sums[in.Index][row])
			m.fold(int(in.Index), row)
			reg.set(bounded(m.sums[in.Index][row]))
			reg.was, taken[in.Index] = was, true
		default:
			m.compute(reg, in, row)
		}
	}
	for i := range m.Sinks {
		if !taken[i] {
			m.fold(i, row)
		}
	}
	for _, s := range m.Stores {
		if o := &m.operands[s.Operand]; o.Single {
			copy(storedRow[float32](o, m.top+row)[m.left:], cellsOf[float32](m, s.Value))
		} else {
			copy(storedRow[float64](o, m.top+row)[m.left:], cellsOf[float64](m, s.Value))
		}
	}
}

func bounded(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Copysign(farthest, x)
	}
	return x
}

// fold takes a row of the step into a sink.
func (m *machine) fold(sink, row int) {
	s, factor := &m.Sinks[sink], 1.0
	if lead := &m.registers[s.Lead]; s.Rescaled && m.guessing && m.left > m.begin && lead.was != lead.number {
		factor = m.weight(s, s.Weight)
	}
	if s.Single {
		foldCells[float32](m, sink, row, factor)
	} else {
		foldCells[float64](m, sink, row, factor)
	}
}

// foldCells is fold, given the factor that mends the earlier terms.
func foldCells[T vector.Float](m *machine, sink, row int, factor float64) {
	s := &m.Sinks[sink]
	if s.Multiplies {
		if width := Padded(m.Width(*s)); factor != 1 {
			for i := row * width; i < (row+1)*width; i++ {
				m.sums[sink][i] *= factor
			}
		}
		copy((*vector.In[T](&m.terms[sink]))[row%hostStrip*m.pitch:], cellsOf[T](m, s.Args[0]))
		return
	}
	var second []T
	if s.Reduction == kernel.Dot {
		second = cellsOf[T](m, s.Args[1])
	}
	t := m.tally(sink, row)
	t = kernel.Take(s.Reduction, kernel.Tally{Value: t.Value * factor, Carry: t.Carry * factor}, cellsOf[T](m, s.Args[0]), second)
	m.sums[sink][row], m.carries[sink][row] = t.Value, t.Carry
}

// weight returns a part of a sink's weight, with the old extreme as the score.
func (m *machine) weight(s *Sink, v kernel.Value) float64 {
	in := &m.Instrs[v]
	if v == s.Score {
		return m.registers[s.Lead].was
	} else if in.Op != kernel.OpMap {
		return m.registers[v].number
	}
	var args [3]float64
	for i := range in.Func.Arity() {
		args[i] = m.weight(s, in.Args[i])
	}
	return apply(in, args[0], args[1], args[2])
}

// deliver writes the partial results.
func (m *machine) deliver(h kernel.Host, chunk int) {
	height := int(m.launch.Height)
	for i, s := range m.Sinks {
		width := m.Width(s)
		partials := kernel.Cells(h, m.launch.PartialsOf(i))[(chunk*height+m.top)*width:]
		if s.Multiplies {
			for row := range m.rows {
				copy(partials[row*width:][:width], m.sums[i][row*Padded(width):])
			}
		} else if copy(partials, m.sums[i][:m.rows]); s.Reduction == kernel.Sum {
			copy(partials[int(m.launch.Chunks)*height:], m.carries[i][:m.rows])
		}
	}
}
