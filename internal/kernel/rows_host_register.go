package kernel

import (
	"unsafe"

	"github.com/spillway-engine/spillway/internal/vector"
)

// register holds one value of a program for the current strip. It is computed in one type, and converted once if a reader wants the other.
type register struct {
	span    Span
	singles form[float32]
	doubles form[float64]
}

// form is a value in one type. It takes its room when it first needs that.
type form[T vector.Float] struct {
	cells []T  // at the value's own span, or nil if the value does not have this form yet
	own   []T  // room for cells
	wide  []T  // the value repeated to a wider span
	fresh bool // wide is up to date
}

func formOf[T vector.Float](reg *register) *form[T] {
	if vector.Single[T]() {
		return (*form[T])(unsafe.Pointer(&reg.singles))
	}
	return (*form[T])(unsafe.Pointer(&reg.doubles))
}

func (reg *register) forget() {
	reg.singles.cells, reg.singles.fresh, reg.doubles.cells, reg.doubles.fresh = nil, false, nil, false
}

// room makes a register's own room its cells, and returns them to be filled. A product may read a block's width past them.
func room[T vector.Float](m *machine, reg *register) []T {
	f := formOf[T](reg)
	if f.own == nil {
		f.own = vector.Take[T](m.arena, m.places(reg.span, m.maxRows)+vector.BlockCols)
	}
	f.cells = f.own[:m.places(reg.span, m.rows)]
	return f.cells
}

// convert gives a register the form that it lacks.
func convert[T vector.Float](m *machine, reg *register) {
	if dst := room[T](m, reg); vector.Single[T]() {
		vector.Convert(dst, reg.doubles.cells)
	} else {
		vector.Convert(dst, reg.singles.cells)
	}
}

// valueOf returns v at span s, which includes v's own.
func valueOf[T vector.Float](m *machine, v Value, s Span) []T {
	reg := &m.registers[v]
	f := formOf[T](reg)
	if f.cells == nil {
		convert[T](m, reg)
	}
	if reg.span == s {
		return f.cells
	}
	if !f.fresh {
		if f.fresh = true; f.wide == nil {
			f.wide = vector.Take[T](m.arena, m.maxRows*m.width)
		}
		switch reg.span {
		case PerRow:
			vector.Spread(f.wide, f.cells, m.width)
		case PerCol:
			for at := 0; at < len(f.wide); at += m.width {
				copy(f.wide[at:], f.cells)
			}
		default:
			vector.Fill(f.wide, f.cells[0])
		}
	}
	return f.wide[:m.places(s, m.rows)]
}

// rowsOf returns the rows of v and their pitch, which is 0 if they are all the same.
func rowsOf[T vector.Float](m *machine, v Value) (cells []T, pitch int) {
	if m.registers[v].span&PerRow == 0 {
		return valueOf[T](m, v, PerCol), 0
	}
	return valueOf[T](m, v, PerCell), m.width
}

// rowOf returns one row of v.
func rowOf[T vector.Float](m *machine, v Value, row int) []T {
	cells, pitch := rowsOf[T](m, v)
	return cells[row*pitch:][:m.width]
}
