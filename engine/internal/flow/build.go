package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// The builders never fail, and compute nothing unless a matrix is sparse. The caller has checked the shapes.

// Const returns a 1 x 1 matrix.
func (g *Graph) Const(v float64) *Node {
	return g.add(&Node{kind: constant, rows: 1, cols: 1, value: v, known: true})
}

// Fill returns a matrix that has the one cell of v everywhere.
func (g *Graph) Fill(rows, cols int64, v *Node) *Node {
	if rows == 1 && cols == 1 {
		return g.same(v)
	}
	n := g.add(&Node{kind: filled, rows: rows, cols: cols}, v)
	if v.kind == constant && n.pending() {
		n.uniform, n.value, g.memory.uniform = true, v.value, append(g.memory.uniform, n)
	}
	return n
}

// RowNumbers returns the column 1, 2, ... rows.
func (g *Graph) RowNumbers(rows int64) *Node {
	if rows == 1 {
		return g.Const(1)
	}
	return g.add(&Node{kind: rowNumbers, rows: rows, cols: 1})
}

// ColNumbers returns the row 1, 2, ... cols.
func (g *Graph) ColNumbers(cols int64) *Node {
	if cols == 1 {
		return g.Const(1)
	}
	return g.add(&Node{kind: colNumbers, rows: 1, cols: cols})
}

// same returns n as the result of a builder, which is always a temporary.
func (g *Graph) same(n *Node) *Node {
	g.Keep(n)
	return n
}

// Map applies f to each cell. An argument with one row or one column is repeated to fit the others.
func (g *Graph) Map(f *cell.Func, args ...*Node) *Node {
	if f == cell.Pow && args[1].kind == constant && args[1].value == 2 {
		return g.Map(cell.Mul, args[0], args[0])
	}
	n := &Node{kind: mapped, fn: f, rows: 1, cols: 1, weight: 1}
	var values [3]float64
	constants := 0
	for i, arg := range args {
		if arg.rows != 1 {
			n.rows = arg.rows
		}
		if arg.cols != 1 {
			n.cols = arg.cols
		}
		if n.weight++; arg.kind == mapped && arg.cheap() {
			n.weight += arg.weight - 1
		}
		if arg.kind == constant {
			values[i] = arg.value
			constants++
		}
	}
	if constants == len(args) {
		return g.Const(f.Apply(values[0], values[1], values[2]))
	}
	if n.cells() > 0 && slices.ContainsFunc(args, (*Node).sparseOrFilling) {
		return g.mapFromSparse(n, args)
	}
	return g.add(n, args...)
}

// Reduce folds all of x, each row or each column. op is not [kernel.Dot].
func (g *Graph) Reduce(op kernel.Reduction, over Axis, x *Node) *Node {
	if x.Sparse() {
		return g.reduceSparse(op, over, x)
	}
	if x.kind == transposed {
		across := [...]Axis{All: All, EachRow: EachCol, EachCol: EachRow}[over]
		return g.Transpose(g.reduce(op, across, x.args[0]))
	}
	return g.reduce(op, over, x)
}

// reduce takes one argument, or for a dot product a second that is repeated to fit the first.
func (g *Graph) reduce(op kernel.Reduction, over Axis, args ...*Node) *Node {
	x := args[0]
	n := &Node{kind: reduced, reduction: op, over: over, rows: 1, cols: 1}
	switch over {
	case EachRow:
		n.rows = x.rows
	case EachCol:
		n.cols = x.cols
	case All:
	}
	switch {
	case x.cells() == 0:
		return g.Fill(n.rows, n.cols, g.Const(op.Identity()))
	case x.cells() == n.cells() && op == kernel.Dot:
		return g.Map(cell.Mul, args...)
	case x.cells() == n.cells():
		return g.same(x)
	case n.cells() == 1:
		n.over = All
	}
	return g.add(n, args...)
}

// Transpose returns t(x). It is computed only if something other than a product needs it.
func (g *Graph) Transpose(x *Node) *Node {
	switch {
	case x.cells() == 1:
		return g.same(x)
	case x.Sparse():
		return g.flip(x)
	case x.kind == transposed:
		return g.same(x.args[0])
	case x.uniform:
		return g.Fill(x.cols, x.rows, g.Const(x.value))
	case x.kind == filled:
		return g.Fill(x.cols, x.rows, x.args[0])
	}
	n := &Node{kind: transposed, rows: x.cols, cols: x.rows}
	if !n.turned() {
		n.op = transposition(x.rows, x.cols)
	}
	return g.add(n, x)
}

// untransposed returns what n is the transpose of, if it is one, or else n.
func (n *Node) untransposed() (_ *Node, flipped bool) {
	if n.kind == transposed {
		return n.args[0], true
	}
	return n, false
}

// multiply returns the matrix product. A product with a vector becomes a reduction, which a row pipeline can hold.
func (g *Graph) multiply(a, b *Node) *Node {
	m, k, n := a.rows, a.cols, b.cols
	left, flipLeft := a.untransposed()
	right, flipRight := b.untransposed()
	switch {
	case m == 0 || k == 0 || n == 0:
		return g.Fill(m, n, g.Const(0))
	case a.Sparse() || b.Sparse():
		return g.multiplySparse(a, b)
	case k == 1:
		return g.Map(cell.Mul, a, b)
	case n == 1 && flipLeft:
		return g.Transpose(g.reduce(kernel.Dot, EachCol, left, b))
	case n == 1:
		return g.reduce(kernel.Dot, EachRow, a, g.Transpose(b))
	case m == 1 && flipRight:
		return g.Transpose(g.reduce(kernel.Dot, EachRow, right, a))
	case m == 1:
		return g.reduce(kernel.Dot, EachCol, b, g.Transpose(a))
	case !flipLeft && g.gridOf(right.rows, right.cols).count() == 1:
		return g.add(&Node{kind: applied, rows: m, cols: n, flipped: flipRight}, a, right)
	case flipLeft && !flipRight && g.gridOf(m, n).count() == 1:
		return g.add(&Node{kind: crossed, rows: m, cols: n}, left, b)
	}
	return g.add(&Node{kind: operated, rows: m, cols: n, op: product{flipLeft, flipRight}}, left, right)
}

// Diag turns a column into a diagonal matrix, or a square matrix into the column of its diagonal.
func (g *Graph) Diag(x *Node) *Node {
	if x.Sparse() || x.cols == 1 && x.rows > mostDenseDiagonal && sidesFit(x.rows, x.rows) {
		return g.diagSparse(x)
	}
	onDiagonal := g.Map(cell.Equal, g.RowNumbers(x.rows), g.ColNumbers(x.rows))
	square := g.Map(cell.IfElse, onDiagonal, x, g.Const(0))
	if x.cols == 1 {
		return square
	}
	return g.Reduce(kernel.Sum, EachRow, square)
}
