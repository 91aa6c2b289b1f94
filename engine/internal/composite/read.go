package composite

import (
	"slices"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
)

// ReadRows makes a matrix of which read gives this rank's rows, on the graph that keeps them. It leaves an error to that graph.
func ReadRows(g *flow.Graph, rows, cols int64, read func(g *flow.Graph, first, rows int64) *flow.Node) (*flow.Node, error) {
	build := func(g *flow.Graph, part tile.Rect, _ []*flow.Node) *flow.Node { return read(g, part.Row, part.Rows) }
	return g.Apply(flow.Composite{Is: op.Traits{Shape: tile.Sized(rows, cols), Access: op.Generated}, Build: build}), g.Err()
}

// ReadEntries makes a matrix, dense or sparse by its density, of the entries that read gives until
// [io.EOF]. They come in any order, and repeats are summed.
func ReadEntries(g *flow.Graph, rows, cols int64, read func(dst []csr.Entry) (int, error)) (*flow.Node, error) {
	return generateSparse(g, tile.Sized(rows, cols), func(part tile.Rect) sparse.Import {
		own := read
		if part.Rows < rows {
			own = func(dst []csr.Entry) (int, error) {
				got, err := read(dst)
				kept := slices.DeleteFunc(dst[:got], func(e csr.Entry) bool { return e.Row < part.Row || e.Row >= part.Row+part.Rows })
				for i := range kept {
					kept[i].Row -= part.Row
				}
				return len(kept), err
			}
		}
		return sparse.ImportFrom(part.Shape, own)
	})
}
