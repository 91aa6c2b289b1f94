package tile

import (
	"maps"
	"slices"

	"github.com/spillway-engine/spillway/matrix"
)

// Image is all of a matrix but its cells, for a checkpoint. It names other matrices by their places in a list, from 1.
// Of what was derived from a sparse one, it leaves out what would come out the same whenever it was made again.
type Image struct {
	Name  string
	Type  matrix.Type
	Bytes int64
	// Tiles has the size of each, or zeros where there is none.
	Tiles           []Shape
	Index           *Index
	Blocking        Blocking
	Measured, Packs bool

	Transposed            int
	Panelings             []PanelingImage
	CrossReads, LastWrite int
	// Pattern is the first matrix that has the same one. Only that lists the Places.
	Pattern int
	Places  map[int]int
}

// PanelingImage is a [Paneling].
type PanelingImage struct {
	Flipped, Kept bool
	Width         int64
	Panels        []PanelImage
}

// PanelImage is a [Panel].
type PanelImage struct {
	Matrix      int
	Left, Right int64
}

// Catalog lists some matrices, and those that they keep alive. The zero Catalog is empty.
type Catalog struct {
	Matrices []*Matrix
	Images   []Image

	places   map[*Matrix]int
	patterns map[*Pattern]int
}

// Add returns the place of m, from 1, or 0 for nil.
func (c *Catalog) Add(m *Matrix) int {
	if place, known := c.places[m]; known || m == nil {
		return place
	}
	if c.places == nil {
		c.places, c.patterns = map[*Matrix]int{}, map[*Pattern]int{}
	}
	c.Matrices, c.Images = append(c.Matrices, m), append(c.Images, Image{})
	place := len(c.Matrices)
	c.places[m] = place
	image := Image{Name: m.Name, Type: m.Type, Bytes: m.bytes, Tiles: make([]Shape, len(m.Tiles)), Index: m.Index, Blocking: m.Blocking, Measured: m.measured, Packs: m.packs}
	for id, o := range m.Tiles {
		if o != nil {
			image.Tiles[id] = Shape{o.Spec().Rows, o.Spec().Cols}
		}
	}
	if d := m.derived; d != nil {
		image.Transposed, image.CrossReads, image.LastWrite = c.Add(d.Transposed), d.CrossReads, d.LastWrite
		for _, p := range d.Panelings {
			paneling := PanelingImage{Flipped: p.Flipped, Kept: p.Kept, Width: p.Width}
			for _, panel := range p.Panels {
				paneling.Panels = append(paneling.Panels, PanelImage{c.Add(panel.Matrix), panel.Left, panel.Right})
			}
			image.Panelings = append(image.Panelings, paneling)
		}
	}
	if p := m.pattern; p != nil && c.patterns[p] == 0 {
		c.patterns[p], image.Places = place, map[int]int{}
		for _, first := range slices.Sorted(maps.Keys(p.Places)) {
			image.Places[first] = c.Add(p.Places[first])
		}
	}
	image.Pattern = c.patterns[m.pattern]
	c.Images[place-1] = image
	return place
}

// Rebuild returns the matrices of a catalog, each with one reference. fill appends the tiles of one.
func (s *Store) Rebuild(images []Image, fill func(i int, m *Matrix)) []*Matrix {
	all := make([]*Matrix, len(images))
	for i, image := range images {
		m := s.NewGrid(image.Name, Grid{TileRows: 1, TileCols: 1}, image.Type).Matrix
		fill(i, m)
		m.Grow(image.Bytes - m.bytes)
		m.Index, m.Blocking, all[i] = image.Index, image.Blocking, m
		m.measured, m.packs = image.Measured, image.Packs
		m.Hint()
		if image.Pattern == i+1 {
			m.pattern = &Pattern{Places: map[int]*Matrix{}}
		}
	}
	kept := func(place int) *Matrix {
		if place == 0 {
			return nil
		}
		all[place-1].Retain()
		return all[place-1]
	}
	for i, image := range images {
		m := all[i]
		if image.Index == nil && image.Transposed == 0 {
			continue
		}
		d := m.Derived()
		d.Transposed, d.CrossReads, d.LastWrite = kept(image.Transposed), image.CrossReads, image.LastWrite
		for _, p := range image.Panelings {
			paneling := &Paneling{Flipped: p.Flipped, Kept: p.Kept, Width: p.Width}
			for _, panel := range p.Panels {
				paneling.Panels = append(paneling.Panels, Panel{Matrix: kept(panel.Matrix), Left: panel.Left, Right: panel.Right})
			}
			d.Panelings = append(d.Panelings, paneling)
		}
		if image.Pattern > 0 {
			m.pattern = all[image.Pattern-1].pattern
			m.pattern.users++
		}
		for first, place := range image.Places {
			m.pattern.Places[first] = kept(place)
		}
	}
	return all
}
