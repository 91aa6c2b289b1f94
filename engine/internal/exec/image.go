package exec

import (
	"io"

	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
)

// SaveTiles writes the bytes of a matrix's tiles, end to end.
func (r *Runner) SaveTiles(w io.Writer, m *tile.Matrix) error {
	for _, o := range m.Tiles {
		if o != nil {
			r.OnHost(gpuobject.In(o), func(l *gpuobject.HostLease) error {
				_, err := w.Write(l.Bytes())
				return err
			})
		}
	}
	return r.Err()
}

// LoadTiles gives a matrix the tiles that [Runner.SaveTiles] wrote. It does not keep an error of from's.
func (r *Runner) LoadTiles(from io.Reader, m *tile.Matrix, tiles []tile.Shape) (err error) {
	for _, s := range tiles {
		if s == (tile.Shape{}) {
			m.Tiles = append(m.Tiles, nil)
		} else if request, failure := m.Append(s); err == nil && !r.Fail(failure) {
			r.OnHost(request, func(l *gpuobject.HostLease) error {
				_, err = io.ReadFull(from, l.Bytes())
				return nil
			})
		}
	}
	return err
}
