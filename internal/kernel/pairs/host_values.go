package pairs

import (
	"math"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/vector"
)

// register holds one value of a program for one row of the step. It is computed in one type, and converted once if a reader wants the other.
type register struct {
	// cells is nil in a type until it is up to date. own is room for it, taken on first need.
	cells, own vector.Cells
	// number is a value that is the same along the row, and was that of an extreme before this step.
	number, was float64
}

func (r *register) set(number float64) {
	if math.Float64bits(number) != math.Float64bits(r.number) {
		r.number, r.cells = number, vector.Cells{}
	}
}

// room makes a register's own room its cells, and returns them to be filled.
func room[T vector.Float](m *machine, reg *register) []T {
	own, cells := vector.In[T](&reg.own), vector.In[T](&reg.cells)
	if *own == nil {
		*own = vector.Take[T](&m.arena, m.pitch)
	}
	*cells = (*own)[:m.cols]
	return *cells
}

// cellsOf returns a value for each column of the step.
func cellsOf[T vector.Float](m *machine, v kernel.Value) []T {
	reg := &m.registers[v]
	if cells := *vector.In[T](&reg.cells); cells != nil {
		return cells[:m.cols]
	}
	cells := room[T](m, reg)
	if m.Instrs[v].Span&kernel.PerCol == 0 {
		vector.Fill(cells[:m.step], T(reg.number))
	} else {
		vector.FromOther(cells, &reg.cells)
	}
	return cells
}

func (m *machine) compute(reg *register, in *kernel.Instr, row int) {
	if in.Span&kernel.PerCol == 0 {
		reg.set(m.number(in, row))
		return
	}
	if reg.cells = (vector.Cells{}); in.Single || in.Op == kernel.OpLoad && m.operands[in.Index].Single {
		computeCells[float32](m, reg, in, row)
	} else {
		computeCells[float64](m, reg, in, row)
	}
}

func computeCells[T vector.Float](m *machine, reg *register, in *kernel.Instr, row int) {
	switch cells := vector.In[T](&reg.cells); {
	case in.Op == kernel.OpApply:
		*cells = (*vector.In[T](&m.products[in.Index].cells))[row%hostStrip*m.pitch:][:m.cols]
	case in.Op == kernel.OpColNumber:
		for i := range room[T](m, reg) {
			(*cells)[i] = T(m.launch.FirstCol + int64(m.left+i+1))
		}
	case in.Func == cell.Single && in.Single, m.guessing && in.Func == cell.Div && m.postponed(*in):
		*cells = cellsOf[T](m, in.Args[0])
	case in.Op == kernel.OpMap:
		var args [3][]T
		for i := range in.Func.Arity() {
			args[i] = cellsOf[T](m, in.Args[i])
		}
		vector.Apply(in.Func, room[T](m, reg), args[0], args[1], args[2])
	case in.Span == kernel.PerCol:
		read(&m.operands[in.Index], room[T](m, reg), 1, false, m.left, 0, m.cols, 1)
	case m.operands[in.Index].Across:
		*cells = (*vector.In[T](&m.bands[in.Index]))[row%hostBand*m.pitch:][:m.cols]
	default:
		*cells = storedRow[T](&m.operands[in.Index], m.top+row)[m.left:][:m.cols]
		vector.Prefetch(memory.Bytes(storedRow[T](&m.operands[in.Index], m.top+min(row+2, m.rows-1))[m.left:][:m.cols]))
	}
}

// number returns a value that is the same along a row.
func (m *machine) number(in *kernel.Instr, row int) float64 {
	switch {
	case in.Op == kernel.OpScalar:
		return m.launch.Scalars[in.Index]
	case in.Op == kernel.OpRowNumber:
		return float64(m.launch.FirstRow + int64(m.top+row+1))
	case in.Op == kernel.OpRowReduce && in.Single:
		return float64(float32(m.known[in.Index][row]))
	case in.Op == kernel.OpRowReduce:
		return m.known[in.Index][row]
	case in.Op == kernel.OpMap:
		return apply(in, m.registers[in.Args[0]].number, m.registers[in.Args[1]].number, m.registers[in.Args[2]].number)
	case in.Span == kernel.PerRow:
		return storedRow[float64](&m.operands[in.Index], m.top+row)[0]
	}
	return storedRow[float64](&m.operands[in.Index], 0)[0]
}

// apply computes an OpMap of numbers in its type.
func apply(in *kernel.Instr, a, b, c float64) float64 {
	if in.Single {
		return float64(in.Func.ApplySingle(float32(a), float32(b), float32(c)))
	}
	return in.Func.Apply(a, b, c)
}
