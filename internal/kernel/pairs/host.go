package pairs

import (
	"math"
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// A core takes a group of rows through hostStep columns at a time, for which it packs the right factors once.
// It multiplies hostStrip rows at a time, and takes each of them through the program while it is in cache.
const (
	hostStep  = 256
	hostStrip = 4 * vector.BlockRows
	// hostBand is the rows of a dense operand that are transposed or converted at a time.
	hostBand = 4 * hostStrip
	hostRows = 16 * hostStrip
	// pitch keeps the rows of a block out of each other's cache sets.
	pitch = hostStep + 8
)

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
	group, span := s.hostGroup(), s.span(hostStep)
	groups := kernel.CeilDiv(s.Height, group)
	h.Parallel(int(groups*s.Chunks), func(task int) {
		m := machines.Get().(*machine)
		top, chunk := int64(task)%groups*group, int64(task)/groups
		*m = machine{
			Program: s.Program, launch: s, operands: operands, stop: stop, arena: m.arena,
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
	left, cols            int // the step
	guessing              bool
	// recalling says that the step takes its ties from their notes, and does without the values that are spared.
	recalling bool
	spared    []bool
	place     []float64 // the note of a tie in the row at hand

	arena []float64
	used  int
	// packed has, by operand, a left factor's rows, a right factor's transpose, or a strip of dense cells. sunk has a sink's factor.
	packed, sunk [maxOperands][]float64
	products     [maxProducts][]float64
	// By sink: the results so far, their carries or else a strip of a product's terms, and the results of the last round.
	sums, carries, known [maxSinks][]float64
	registers            []register
}

// register holds one value of a program for one row of the step.
type register struct {
	cells, own []float64
	// number is a value that is the same along the row, was that of an extreme before this step,
	// and filled says that own is full of number.
	number, was float64
	filled      bool
}

// take returns n zeros that start a cache line.
func (m *machine) take(n int) []float64 {
	if n = Padded(n); m.used+n > len(m.arena) {
		m.arena, m.used = make([]float64, max(2*(len(m.arena)+n), 1<<13)), 0
	}
	cells := m.arena[m.used : m.used+n : m.used+n]
	m.used += n
	clear(cells)
	return cells
}

func (m *machine) prepare() {
	rows := m.rows + vector.BlockRows
	for i, p := range m.Products {
		width := m.Operands[p.Left].Width
		m.products[i], m.packed[p.Left], m.packed[p.Right] = m.take(hostStrip*pitch), m.take(rows*width), m.take(width*pitch)
		m.operands[p.Left].read(m.packed[p.Left], width, false, m.top, 0, m.rows, width)
	}
	for i, s := range m.Sinks {
		if width := Padded(m.Width(s)); s.Multiplies {
			m.sums[i], m.carries[i], m.sunk[s.Factor] = m.take(rows*width), m.take(hostStrip*pitch), m.take(hostStep*width)
		} else {
			m.sums[i], m.carries[i], m.known[i] = m.take(rows), m.take(rows), m.take(rows)
		}
	}
	m.place = m.take(hostStep)
	m.registers, m.spared = make([]register, len(m.Instrs)), m.Program.spared()
	for v, in := range m.Instrs {
		m.registers[v].own = m.take(pitch)
		if in.Op == kernel.OpLoad && in.Span == kernel.PerCell && !m.operands[in.Index].direct() {
			m.packed[in.Index] = m.take(hostBand * pitch)
		}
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
	for m.left = m.begin; m.left < m.end && (m.stop == nil || !m.stop.Stopped()); m.left += hostStep {
		m.cols = min(hostStep, m.end-m.left)
		m.step()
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

func (m *machine) step() {
	for v, in := range m.Instrs {
		if in.Span&kernel.PerRow == 0 {
			m.compute(&m.registers[v], in, 0)
		}
	}
	m.recalling = m.Recall != nil && !slices.ContainsFunc(m.cells(m.Recall.Note), func(note float64) bool { return note < Tally || note >= 2*Tally })
	for p := range m.eachProduct {
		o := &m.operands[m.Products[p].Right]
		o.read(m.packed[m.Products[p].Right], pitch, true, m.left, 0, m.cols, o.Width)
	}
	for k, o := range m.operands {
		if m.sunk[k] != nil {
			o.read(m.sunk[k], Padded(o.Width), false, m.left, 0, m.cols, o.Width)
		}
	}
	for first := 0; first < m.rows; first += hostStrip {
		m.strip(first, min(hostStrip, m.rows-first))
	}
}

// eachProduct yields the numbers of the products that the step needs.
func (m *machine) eachProduct(yield func(uint8) bool) {
	for v, in := range m.Instrs {
		if in.Op == kernel.OpApply && (!m.recalling || !m.spared[v]) && !yield(in.Index) {
			return
		}
	}
}

func (m *machine) strip(first, rows int) {
	for i := range m.eachProduct {
		p := m.Products[i]
		width := m.Operands[p.Left].Width
		vector.Multiply(m.products[i], pitch, m.packed[p.Left][first*width:], width, m.packed[p.Right], pitch, rows, m.cols, width, false)
	}
	for k, o := range m.operands {
		if o.Span == kernel.PerCell && m.packed[k] != nil && first%hostBand == 0 {
			o.read(m.packed[k], pitch, false, m.top+first, m.left, min(hostBand, m.rows-first), m.cols)
		}
	}
	for row := first; row < first+rows; row++ {
		m.row(row)
	}
	for i, s := range m.Sinks {
		if width := Padded(m.Width(s)); s.Multiplies {
			vector.Multiply(m.sums[i][first*width:], width, m.carries[i], pitch, m.sunk[s.Factor], width, rows, width, m.cols, true)
		}
	}
}

func (m *machine) row(row int) {
	var taken [maxSinks]bool
	for v, in := range m.Instrs {
		switch reg := &m.registers[v]; {
		case in.Span&kernel.PerRow == 0, m.recalling && m.spared[v]:
		case m.recalling && kernel.Value(v) == m.Recall.Tie:
			reg.cells = reg.own[:m.cols]
			vector.Fill(m.place, float64(Tally+m.launch.FirstRow+int64(m.top+row+1)))
			vector.Apply(cell.Equal, reg.cells, m.cells(m.Recall.Note), m.place, nil)
		case m.guessing && m.leads(in):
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
		m.operands[s.Operand].write(m.top+row, m.left, m.cells(s.Value))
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
	if s.Multiplies {
		if width := Padded(m.Width(*s)); factor != 1 {
			for i := row * width; i < (row+1)*width; i++ {
				m.sums[sink][i] *= factor
			}
		}
		copy(m.carries[sink][row%hostStrip*pitch:], m.cells(s.Args[0]))
		return
	}
	var second []float64
	if s.Reduction == kernel.Dot {
		second = m.cells(s.Args[1])
	}
	t := m.tally(sink, row)
	t = s.Reduction.TakeAll(kernel.Tally{Value: t.Value * factor, Carry: t.Carry * factor}, m.cells(s.Args[0]), second)
	m.sums[sink][row], m.carries[sink][row] = t.Value, t.Carry
}

// weight returns a part of a sink's weight, with the old extreme as the score.
func (m *machine) weight(s *Sink, v kernel.Value) float64 {
	in := m.Instrs[v]
	if v == s.Score {
		return m.registers[s.Lead].was
	} else if in.Op != kernel.OpMap {
		return m.registers[v].number
	}
	var args [3]float64
	for i := range in.Func.Arity() {
		args[i] = m.weight(s, in.Args[i])
	}
	return typed(in, in.Func.Apply(args[0], args[1], args[2]))
}

func (r *register) set(number float64) {
	r.number, r.filled = number, r.filled && math.Float64bits(number) == math.Float64bits(r.number)
}

// cells returns a value for each column of the step.
func (m *machine) cells(v kernel.Value) []float64 {
	reg := &m.registers[v]
	if m.Instrs[v].Span&kernel.PerCol != 0 {
		return reg.cells
	}
	if !reg.filled {
		vector.Fill(reg.own[:hostStep], reg.number)
		reg.filled = true
	}
	return reg.own[:m.cols]
}

func (m *machine) compute(reg *register, in kernel.Instr, row int) {
	if in.Span&kernel.PerCol == 0 {
		reg.set(typed(in, m.number(in, row)))
		return
	}
	switch reg.cells = reg.own[:m.cols]; {
	case in.Op == kernel.OpApply:
		reg.cells = m.products[in.Index][row%hostStrip*pitch:][:m.cols]
	case in.Op == kernel.OpColNumber:
		for i := range reg.cells {
			reg.cells[i] = float64(m.launch.FirstCol + int64(m.left+i+1))
		}
	case m.guessing && m.postponed(in):
		reg.cells = m.cells(in.Args[0])
	case in.Op == kernel.OpMap:
		var args [3][]float64
		for i := range in.Func.Arity() {
			args[i] = m.cells(in.Args[i])
		}
		vector.Apply(in.Func, reg.cells, args[0], args[1], args[2])
	case in.Span == kernel.PerCol:
		m.operands[in.Index].read(reg.cells, 1, false, m.left, 0, m.cols, 1)
	case m.operands[in.Index].direct():
		reg.cells = storedRow[float64](&m.operands[in.Index], m.top+row)[m.left:][:m.cols]
		vector.Prefetch(memory.Bytes(storedRow[float64](&m.operands[in.Index], m.top+min(row+2, m.rows-1))[m.left:][:m.cols]))
	default:
		reg.cells = m.packed[in.Index][row%hostBand*pitch:][:m.cols]
	}
	if in.Single && in.Op != kernel.OpLoad {
		vector.Apply(cell.Single, reg.cells, reg.cells, nil, nil)
	}
}

// typed rounds x to the type of an instruction.
func typed(in kernel.Instr, x float64) float64 {
	if in.Single {
		return float64(float32(x))
	}
	return x
}

// number returns a value that is the same along a row.
func (m *machine) number(in kernel.Instr, row int) float64 {
	switch {
	case in.Op == kernel.OpScalar:
		return m.launch.Scalars[in.Index]
	case in.Op == kernel.OpRowNumber:
		return float64(m.launch.FirstRow + int64(m.top+row+1))
	case in.Op == kernel.OpRowReduce:
		return m.known[in.Index][row]
	case in.Op == kernel.OpMap:
		return in.Func.Apply(m.registers[in.Args[0]].number, m.registers[in.Args[1]].number, m.registers[in.Args[2]].number)
	case in.Span == kernel.PerRow:
		return storedRow[float64](&m.operands[in.Index], m.top+row)[0]
	}
	return storedRow[float64](&m.operands[in.Index], 0)[0]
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
