package flow

import (
	"cmp"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/sparse"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
)

const (
	// fewRows is how many times taller than a part a matrix must be, for the part to be written in place.
	fewRows = 64
	// mostCrossReads is how often a matrix is read across its stored rows before it keeps its transpose, which costs a few passes.
	mostCrossReads = 3
)

// arrange returns the sparse matrix that the moves make of the parts.
func arrange(g *Graph, name string, s tile.Shape, stacked bool, parts []*Node, moves ...spmat.Relocation) *Node {
	o := sparse.Arrange{Name: name, Shape: s, Stacked: stacked}
	var args []*Node
	for i, part := range parts {
		if MostNonZeros(g, part) > 0 {
			args, o.Moves = append(args, part), append(o.Moves, moves[i])
		}
	}
	return add(g, o, args...)
}

// Relay returns the cells of x, taken as rows of the given length, in a matrix of another shape that is sparse if that suits it.
func Relay(g *Graph, name string, x *Node, length int64, s tile.Shape) *Node {
	return ByDensity(g, arrange(g, name, s, true, []*Node{x}, spmat.Relocation{Rows: x.Rows(), Cols: x.Cols(), FromCols: length, ToCols: s.Cols}))
}

// meetsFew reports whether a range of a sparse node meets few of its stored rows, and few of its stored columns.
func meetsFew(g *Graph, x *Node, r tile.Rect) (rows, cols bool) {
	r, whole := r.FlippedIf(flipped(g, x)), entriesOf(g, x).Index.Shape
	return r.Rows <= max(1, whole.Rows/fewRows), r.Cols <= max(1, whole.Cols/fewRows)
}

// restored returns a node with the value of a sparse one that is stored the other way round.
func restored(g *Graph, x *Node, keep bool) *Node {
	if flipped(g, x) {
		return add(g, sparse.Restore{Keep: keep}, flip(g, x))
	}
	return g.Transpose(add(g, sparse.Restore{Keep: keep}, x))
}

func sliceSparse(g *Graph, x *Node, r tile.Rect) *Node {
	if r.Empty() {
		return g.Fill(r.Rows, r.Cols, g.Const(0))
	}
	if along, across := meetsFew(g, x, r); !along && across {
		d := entriesOf(g, x).Derived()
		if d.CrossReads++; d.CrossReads > mostCrossReads {
			x = restored(g, x, true)
		}
	}
	turn := flipped(g, x)
	if r = r.FlippedIf(turn); turn {
		x = flip(g, x)
	}
	return ByDensity(g, TransposeIf(g, turn, arrange(g, "sparse index", r.Shape, true, []*Node{x}, sparse.Picked(r))))
}

// TransposeIf returns x or its transpose.
func TransposeIf(g *Graph, turn bool, x *Node) *Node {
	if turn {
		return g.Transpose(x)
	}
	return x
}

// bindSparse puts together the parts of a cbind or an rbind. A matrix that keeps gaining columns is stored by columns.
func bindSparse(g *Graph, o dense.Bind, parts []*Node) *Node {
	t, x := g.TraitsOf(o, parts), parts[0]
	if o.Grows && x.sparse && !slices.Contains(parts[1:], x) && t.Cells()-x.Cells() <= x.Cells()/fewRows {
		rest := bind(g, dense.Bind{Down: o.Down}, parts[1:])
		inPlace := flipped(g, x) != o.Down && rest.Cells() > 0 && exclusive(g, x)
		x, rest = TransposeIf(g, !o.Down, x), TransposeIf(g, !o.Down, rest)
		if inPlace {
			return TransposeIf(g, !o.Down, patch(g, x, rest.Shape().Whole().Moved(x.Rows(), 0), rest))
		}
		return TransposeIf(g, !o.Down, bindSparse(g, dense.Bind{Down: true}, []*Node{x, rest}))
	}
	var moves []spmat.Relocation
	for _, at := range placed(o.Down, parts) {
		moves = append(moves, sparse.Placed(at))
	}
	return arrange(g, "sparse "+t.Name, t.Shape, o.Down, parts, moves...)
}

func assignSparse(g *Graph, x *Node, r tile.Rect, part *Node) *Node {
	return ByDensity(g, arrange(g, "sparse assign", x.Shape(), false, []*Node{x, part}, sparse.Around(r), sparse.Placed(r)))
}

// overwriteSparse writes a few rows in place. If writes of the same kind repeat, it stores x by rows or by columns, as suits them.
func overwriteSparse(g *Graph, x *Node, r tile.Rect, part *Node) (result *Node) {
	before := entriesOf(g, x).Derived().LastWrite
	lie := cmp.Or(cmp.Compare(r.Rows, r.Cols), before)
	repeated := lie != 0 && lie == before && !g.r.Dry()
	switch along, across := meetsFew(g, x, r); {
	case along && exclusive(g, x):
		result = patch(g, x, r, part)
	case along && flipped(g, x) && repeated:
		result = g.Transpose(assignSparse(g, flip(g, x), r.FlippedIf(true), g.Transpose(part)))
	case !along && across && repeated:
		result = patch(g, restored(g, x, false), r, part)
	default:
		result = assignSparse(g, x, r, part)
	}
	if result.sparse {
		entriesOf(g, result).Derived().LastWrite = lie
	}
	return result
}

// patch writes into the stored rows of a sparse node that nothing will read again.
func patch(g *Graph, x *Node, r tile.Rect, part *Node) *Node {
	turn := flipped(g, x)
	args := []*Node{TransposeIf(g, turn, x)}
	if MostNonZeros(g, part) > 0 {
		args = append(args, TransposeIf(g, turn, part))
	}
	return TransposeIf(g, turn, add(g, sparse.Patch{Rect: r.FlippedIf(turn)}, args...))
}

// exclusive reports whether the caller's is the only reference to the tiles of a sparse node, once the products and
// aggregates that wait to read them have run. A dry run does not know where the entries lie, and writes nothing in place.
func exclusive(g *Graph, x *Node) bool {
	m := entriesOf(g, x).Matrix
	var readers []*Node
	for _, n := range g.pending {
		if !n.Is(op.Densified) && slices.ContainsFunc(n.args, func(arg *Node) bool { return arg.sparse && g.stored[arg].Matrix == m }) {
			readers = append(readers, n)
		}
	}
	if len(readers) > 0 {
		compute(g, Nothing, readers)
	}
	return x.Sole() && m.Sole() && !g.r.Dry()
}
