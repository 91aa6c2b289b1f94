package flow

import "math/bits"

// hints is what the plan says about a matrix's next use.
//
// A loop scans its matrices in a cycle. True next uses would make the resident
// set slide along with the scan, and write back a tile on every pass. So each
// tile gets a rank that does not change from pass to pass: the same tiles of every
// matrix stay, and the rest streams through a few slots. Those that stay lie
// evenly among the others, so that the link never idles while they are read.
type hints struct {
	// far counts the running loops that do not read the matrix, and hintedFar is the count that its tiles carry.
	far, hintedFar int
	serial         uint64
	working        bool
}

// nextUse ranks a tile: by far, then by its number with the bits reversed, then by the matrix's size, then by its age.
func (m *matrix) nextUse(tile int) uint64 {
	if m.working {
		return 1
	}
	place := uint64(bits.Reverse32(uint32(tile)) >> 8)
	if m.sparse != nil { // sparse tiles give way to the vectors that they are multiplied with
		place = 0xff<<16 | place>>8
	}
	return uint64(min(m.hintedFar, 127))<<56 | place<<32 | uint64(bits.Len64(uint64(m.bytes)))<<24 | m.serial&(1<<24-1)
}

// Defer says that a loop which does not read n begins (+1) or has ended (-1).
func (g *Graph) Defer(n *Node, by int) {
	if n, _ = n.untransposed(); n.data != nil {
		n.data.far = max(0, n.data.far+by)
		n.data.derived.each(func(m *matrix) { m.far = max(0, m.far+by) })
		g.staleHints = true
	}
}

// bringNear corrects the hint of a matrix that a loop reads after all, under another name.
func (g *Graph) bringNear(m *matrix) {
	if m.far != 0 {
		m.far, g.staleHints = 0, true
	}
}

// refreshHints passes changed hints on to the tiles, once eviction is in sight.
func (g *Graph) refreshHints() {
	if !g.staleHints || g.storedBytes < g.cfg.Budget/4 {
		return
	}
	g.staleHints = false
	for m := range g.matrices {
		if m.far != m.hintedFar {
			m.hintedFar = m.far
			m.hintTiles()
		}
	}
}

// hintTiles gives each tile its rank.
func (m *matrix) hintTiles() {
	for i, tile := range m.tiles {
		if tile != nil {
			tile.SetNextUse(m.nextUse(i))
		}
	}
}
