package tile

import "math/bits"

// packing is what a store has learnt about packing a matrix. The first tile that is measured decides for all.
type packing struct {
	measured, packs, plain bool
	offered                map[int]bool
}

// Short reports that the matrices leave no room in the budget.
func (s *Store) Short() bool { return s.bytes >= s.budget }

// Packs reports a matrix that was found to be much smaller when packed.
func (m *Matrix) Packs() bool { return m.packs }

// Measured reports that [Matrix.Packs] is known.
func (m *Matrix) Measured() bool { return m.measured }

// Measure notes whether a tile packs.
func (m *Matrix) Measure(packs bool) {
	if !m.measured {
		m.measured, m.packs = true, packs
	}
}

// variable tells the values of one variable from other matrices, as far as a store can.
type variable struct {
	name string
	size int // the bits in its bytes
}

// Renews notes m as a value of its variable, and reports whether there has been one before.
func (m *Matrix) Renews() bool {
	s, v := m.store, variable{m.Name, bits.Len64(uint64(m.bytes))}
	if s.values == nil {
		s.values = map[variable]bool{}
	}
	again := s.values[v]
	s.values[v] = true
	return again
}

// KeepPlain says that the tiles are not to be packed, however well they would.
func (m *Matrix) KeepPlain() { m.plain = true }

// StaysPlain reports that [Matrix.KeepPlain] was called for the present cells.
func (m *Matrix) StaysPlain() bool { return m.plain }

// MayPack reports a large matrix that memory is short for, and that has not been found to pack poorly.
func (m *Matrix) MayPack() bool {
	return len(m.Tiles) > 1 && m.store.Short() && m.bytes >= max(m.store.budget/16, m.store.bytes/32) && (m.packs || !m.measured)
}

// Offer reports that a tile has not been offered for packing before. One that is unpacked, to change a few cells, stays so.
func (m *Matrix) Offer(id int) bool {
	if m.offered == nil {
		m.offered = map[int]bool{}
	}
	first := !m.offered[id]
	m.offered[id] = true
	return first
}

// Rewritten says that all cells are about to change. Cells that packed poorly are taken to stay so.
func (m *Matrix) Rewritten() {
	if m.packs {
		m.packing = packing{}
	}
}
