package kernel

import "github.com/spillway-engine/spillway/internal/vector"

// register holds one value of a program for the current strip. It is computed in one type, and converted once if a reader wants the other.
type register struct {
	span Span
	// cells is the value at its own span, and wide the same repeated to a wider one. Each is nil in a type until it is up to date.
	cells, wide vector.Cells
	// These are room for the two, taken on first need.
	ownCells, ownWide vector.Cells
}

// room makes a register's own room its cells, and returns them to be filled. A product may read a block's width past them.
func room[T vector.Float](m *machine, reg *register) []T {
	own, cells := vector.In[T](&reg.ownCells), vector.In[T](&reg.cells)
	if *own == nil {
		*own = vector.Take[T](m.arena, m.places(reg.span, m.maxRows)+vector.BlockCols)
	}
	*cells = (*own)[:m.places(reg.span, m.rows)]
	return *cells
}

// valueOf returns v at span s, which includes v's own.
func valueOf[T vector.Float](m *machine, v Value, s Span) []T {
	reg := &m.registers[v]
	cells := *vector.In[T](&reg.cells)
	if cells == nil {
		cells = room[T](m, reg)
		vector.FromOther(cells, &reg.cells)
	}
	if reg.span == s {
		return cells
	}
	wide, own := vector.In[T](&reg.wide), vector.In[T](&reg.ownWide)
	if *wide == nil {
		if *own == nil {
			*own = vector.Take[T](m.arena, m.maxRows*m.width)
		}
		switch *wide = *own; reg.span {
		case PerRow:
			vector.Spread(*wide, cells, m.width)
		case PerCol:
			for at := 0; at < len(*wide); at += m.width {
				copy((*wide)[at:], cells)
			}
		default:
			vector.Fill(*wide, cells[0])
		}
	}
	return (*wide)[:m.places(s, m.rows)]
}

// rowView is the rows of a value. Their pitch is 0 if they are all the same.
type rowView[T vector.Float] struct {
	cells        []T
	pitch, width int
}

func (v rowView[T]) row(i int) []T { return v.cells[i*v.pitch:][:v.width] }

func rowsOf[T vector.Float](m *machine, v Value) rowView[T] {
	if m.registers[v].span&PerRow == 0 {
		return rowView[T]{valueOf[T](m, v, PerCol), 0, m.width}
	}
	return rowView[T]{valueOf[T](m, v, PerCell), m.width, m.width}
}
