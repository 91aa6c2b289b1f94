package tile

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/matrix"
)

// Index says what the tiles of a sparse matrix hold: runs of its non-zeros, in row-major order.
type Index struct {
	Shape
	NNZ  int64
	Runs []Run // one for each tile
}

// Run is the entries of one sparse tile.
type Run struct {
	spmat.SparseShape
	First, Last spmat.Key
}

// Between returns the range of tiles that may have keys from low to high.
func (x *Index) Between(low, high spmat.Key) (first, end int) {
	first = sort.Search(len(x.Runs), func(i int) bool { return x.Runs[i].Last >= low })
	return first, max(first, sort.Search(len(x.Runs), func(i int) bool { return x.Runs[i].First > high }))
}

// In returns the range of tiles that may have entries in r.
func (x *Index) In(r Rect) (first, end int) {
	return x.Between(spmat.KeyOf(r.Row, r.Col), spmat.KeyOf(r.Row+r.Rows-1, r.Col+r.Cols-1))
}

// InRows returns the range of tiles that may have entries in the rows top to bottom-1.
func (x *Index) InRows(top, bottom int64) (first, end int) {
	return x.Between(spmat.KeyOf(top, 0), spmat.KeyOf(bottom-1, spmat.MaxSide))
}

// Selects reports that no row has more than one entry.
func (x *Index) Selects() bool {
	for i, run := range x.Runs {
		if run.Rows != run.NNZ || i > 0 && x.Runs[i-1].Last.Row() == run.First.Row() {
			return false
		}
	}
	return true
}

// SparseFits reports a shape that a sparse matrix can have.
func (s Shape) SparseFits() bool {
	return min(s.Rows, s.Cols) >= 0 && max(s.Rows, s.Cols) <= spmat.MaxSide
}

// CheckSparse refuses a shape that no sparse matrix can have.
func (s Shape) CheckSparse() error {
	if !s.SparseFits() {
		return fmt.Errorf("a sparse matrix cannot be %d x %d: each side must be from 0 to %d", s.Rows, s.Cols, int64(spmat.MaxSide))
	}
	return nil
}

// NewSparse returns a sparse matrix with no entries yet, and one reference.
func (s *Store) NewSparse(shape Shape, values matrix.Type) *Matrix {
	m := s.NewGrid("(sparse)", Grid{TileRows: 1, TileCols: 1}, values).Matrix
	m.Index = &Index{Shape: shape}
	return m
}

// Surround moves the tiles that old has before first, and from end on, to the two sides of m's. Both have one type.
func (m *Matrix) Surround(old *Matrix, first, end int) {
	nnz, bytes := old.Index.NNZ, old.bytes
	for id := first; id < end; id++ {
		nnz, bytes = nnz-old.Index.Runs[id].NNZ, bytes-old.Tiles[id].Spec().Cols*old.CellSize()
	}
	m.Index.NNZ, m.bytes, old.bytes = m.Index.NNZ+nnz, m.bytes+bytes, old.bytes-bytes
	replaced := slices.Clone(old.Tiles[first:end])
	m.Tiles = slices.Replace(old.Tiles, first, end, m.Tiles...)
	m.Index.Runs = slices.Replace(old.Index.Runs, first, end, m.Index.Runs...)
	old.Tiles, old.Index = replaced, &Index{Shape: m.Index.Shape}
	m.Name, m.hints = old.Name, old.hints
}

// Derived is what a run has made of a matrix or learnt about its use, and keeps for as long as that lives. A dense one has only Transposed.
type Derived struct {
	Transposed *Matrix
	Panelings  []*Paneling
	// Occupied lists, for a tile and a number of rows, the runs of so many rows in which the tile has entries.
	Occupied map[[2]int64][]int64
	// Shares, if any, are the panels that suit a product with a vector. Surveyed says that this has been decided.
	Shares   []Panel
	Surveyed bool
	// CrossReads counts the ranges that were read across the stored rows.
	CrossReads int
	// LastWrite says whether the write that made the matrix was tall (1) or wide (-1).
	LastWrite int
}

// Panel is the entries of a sparse matrix in some of the columns Left to Right-1.
type Panel struct {
	*Matrix
	Left, Right int64
}

// Paneling is a matrix or its transpose, as a sum of panels that each lie in one run of Width columns.
type Paneling struct {
	Flipped bool
	Width   int64
	// Panels are there once Kept is set.
	Panels []Panel
	Kept   bool
}

// Derived returns what is kept with m.
func (m *Matrix) Derived() *Derived {
	if m.derived == nil {
		m.derived = &Derived{Occupied: map[[2]int64][]int64{}}
	}
	return m.derived
}

// ForgetTransposed lets go of the transpose that is kept with m, if there is one.
func (m *Matrix) ForgetTransposed() {
	if d := m.derived; d != nil {
		d.Transposed.Release()
		d.Transposed = nil
	}
}

func (d *Derived) each(visit func(*Matrix)) {
	if d == nil {
		return
	}
	if d.Transposed != nil {
		visit(d.Transposed)
	}
	for _, share := range d.Shares {
		visit(share.Matrix)
	}
	for _, p := range d.Panelings {
		for _, kept := range p.Panels {
			visit(kept.Matrix)
		}
	}
}

// Pattern is what sparse matrices have in common whose tiles have the same keys. It lives as long as any of them.
type Pattern struct {
	// Places has, by a band's first tile, the band's transpose with the places that its entries come from as values.
	Places map[int]*Matrix
	users  int
}

// Pattern returns that of m, or nil if nothing has asked for one.
func (m *Matrix) Pattern() *Pattern { return m.pattern }

// SameKeys reports two sparse matrices that are known to have one pattern.
func (m *Matrix) SameKeys(other *Matrix) bool {
	return m == other || m.pattern != nil && m.pattern == other.pattern
}

// KeepPattern gives m a pattern, if it has none.
func (m *Matrix) KeepPattern() {
	if m.pattern == nil {
		m.pattern = &Pattern{Places: map[int]*Matrix{}, users: 1}
	}
}

// SharePattern notes that the tiles of a new matrix m have the same keys as those of another.
func (m *Matrix) SharePattern(other *Matrix) {
	other.KeepPattern()
	m.pattern = other.pattern
	m.pattern.users++
}

func (p *Pattern) release() {
	if p == nil {
		return
	}
	if p.users--; p.users == 0 {
		for _, first := range slices.Sorted(maps.Keys(p.Places)) {
			p.Places[first].Release()
		}
	}
}
