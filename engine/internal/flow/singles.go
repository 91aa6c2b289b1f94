package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
	"github.com/spillway-engine/spillway/matrix"
)

// How float32 passes between the host and a graph.

// convertCells is how many cells change their type at a time, within the processor's cache.
const convertCells = 1 << 14

// KeepsSingles reports whether float32 from the host stays float32 in a matrix of the given shape.
func KeepsSingles(g *Graph, rows, cols int64) bool {
	return g.r.TypeOf(tile.Sized(rows, cols)) == matrix.Float32
}

// IsSingle reports a matrix that is kept as float32.
func IsSingle(n *Node) bool { return n.cells == matrix.Float32 }

// ImportSingles is [Graph.ImportSized] for float32, and a shape that [KeepsSingles].
func ImportSingles(g *Graph, rows, cols int64, read func(dst []float32) (int, error)) (*Node, error) {
	return add(g, dense.Import{Shape: tile.Sized(rows, cols), Singles: read}), g.r.Err()
}

// narrowed returns a new input of float64 in the type that suits it.
func narrowed(g *Graph, n *Node) *Node {
	if typeFor(g, n, nil) == n.cells {
		return n
	}
	return add(g, dense.Narrow{}, n)
}

// Surveyed is for a new input of float64 whose cells the host has not seen. In single precision the device looks through them.
func Surveyed(g *Graph, n *Node) *Node {
	if !g.r.Single || n.Cells() == 0 {
		return n
	}
	g, n.wholes = g.plain, exactInDouble // so that nothing is rounded yet
	size := g.Map(cell.Abs, n)
	whole := g.Map(cell.And, g.Map(cell.Equal, size, g.Map(cell.Floor, size)), g.Map(cell.Less, size, g.Const(float64(exactInDouble))))
	largest := ValueOf(g, g.Reduce(kernel.Max, op.All, g.Map(cell.IfElse, whole, size, g.Const(-0.5))))
	return narrowed(g, Holding(n, Wholes(0).With(largest)))
}

// ExportSingles is [Graph.Export] for float32. It rounds a matrix that is kept as float64.
func ExportSingles(g *Graph, x *Node, take func(cells []float32) error) error {
	if x.cells == matrix.Float32 && !x.sparse && g.transform == nil && g.r.OK() && !g.r.Dry() {
		defer g.Unwind(g.Mark())
		add(g, dense.ExportSingles(take), x)
		return g.r.Err()
	}
	singles := make([]float32, min(x.Cells(), convertCells))
	return g.Export(x, func(cells []float64) error {
		for run := range slices.Chunk(cells, convertCells) {
			vector.Convert(singles[:len(run)], run)
			if err := take(singles[:len(run)]); err != nil {
				return err
			}
		}
		return nil
	})
}
