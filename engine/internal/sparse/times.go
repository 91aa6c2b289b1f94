package sparse

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// TimesDense multiplies a sparse matrix by its last argument, which is dense, and whose rows each fit in a tile.
// If that does not fit in the budget, the sparse one is cut by columns.
// The arithmetic is that of the dense one's type. A column of float32 needs sparse values of float32.
type TimesDense struct {
	Formula *Formula
	// Turned multiplies by the transpose of the formula's matrix, whose pattern must be one that [TurnsInBands].
	Turned bool
	// Then, if set, is a cellwise function of the product, which takes its place while its tiles are still on the device.
	// Its sources are dense. The sparse matrix must be stored by its rows, and the dense factor must be one that is [HeldWhole].
	Then *Formula
}

func (s TimesDense) Traits(args []tile.Shape) op.Traits {
	rows := args[0].Rows
	if s.Turned {
		rows = args[0].Cols
	}
	return op.Traits{Name: "sparse product", Shape: tile.Sized(rows, args[len(args)-1].Cols), TakesSparse: true, TakesSingle: true}
}

func (s TimesDense) Run(r *exec.Runner, out, args []tile.View) {
	f := &rowFold{r: r, reduction: kernel.Dot, formula: s.Formula, args: args, x: args[len(args)-1], y: out[0]}
	if s.accumulatesLong(r, args) && out[0].Single() {
		f.y = r.NewView("(sums)", f.y.Rows, f.y.Cols)
	}
	switch zeros(r, f.y); {
	case s.Turned:
		f.addTurned(upright(r, args[0]))
	case s.Then != nil && f.y == out[0]:
		f.addAndMap(upright(r, args[0]), s.Then)
	default:
		f.addPanels(args[0])
	}
	if sums := f.y; sums != out[0] {
		r.Drain()
		dense.Narrow{}.Run(r, out, []tile.View{sums})
		r.ReleaseLater(sums)
		f.y = out[0]
		for id := 0; id < len(f.y.Tiles) && s.Then != nil; id++ {
			f.mapTile(s.Then, id)
		}
	}
}

// mostRoundings is how often a cell of float32 may be added to. Beyond that the sums are kept in float64.
const mostRoundings = 256

// accumulatesLong reports that a row of the result may get more parts than that: one from each tile, panel and band that has some of it.
func (s TimesDense) accumulatesLong(r *exec.Runner, args []tile.View) bool {
	a, x := args[0], args[len(args)-1]
	parts := min(int64(len(a.Tiles)), x.Rows/TileEntries(&r.Settings)+2)
	if a.Flipped != s.Turned {
		parts = max(parts, min(int64(len(a.Tiles)), a.Index.NNZ/(bandFill*a.Index.Cols)+1))
	}
	return parts+int64(len(x.Tiles)/windowTiles(r, x, modestEighths)) > mostRoundings
}

// addPanels folds all of a, in panels that each meet as much of x as fits.
func (f *rowFold) addPanels(a tile.View) {
	r := f.r
	width := f.x.Rows
	if !HeldWhole(&r.Settings, f.x.Shape, f.x.CellSize(), f.formula != nil) {
		width = int64(f.panelTiles()) * f.x.TileRows
		r.CutToBudget()
	}
	eachPanel(r, a, width, func(p tile.Panel) {
		if f.x.Cols > 1 || f.formula != nil {
			f.add(p)
			return
		}
		for _, share := range sharesOf(r, p) {
			f.add(share)
		}
	})
}

// A dense factor gets so many eighths of the budget: all the room that streaming leaves, or less beside other work.
const roomyEighths, modestEighths = 6, 3

// roomy reports a budget of so many tiles that most of it can go to the dense factor. A formula needs room of its own.
func roomy(s *exec.Settings, formula bool) bool {
	const leastTiles = 32
	return !formula && s.Budget >= leastTiles*s.TileBytes()
}

// HeldWhole reports a dense factor, with cells of the given size, that a product keeps on the device throughout.
func HeldWhole(s *exec.Settings, x tile.Shape, cellSize int64, formula bool) bool {
	cut, eighths := s.Cut(x), int64(modestEighths)
	if roomy(s, formula) {
		eighths = roomyEighths
	}
	return cut.Count() <= tilesIn(s, cut, cellSize, eighths)
}

// panelTiles returns how many tiles of x a panel meets. Each panel goes over the result once,
// so if that is too large to stay, there are as few as can be.
func (f *rowFold) panelTiles() int {
	r := f.r
	if f.y.Bytes() <= r.Budget/2 || !roomy(&r.Settings, f.formula != nil) {
		return windowTiles(r, f.x, modestEighths)
	}
	count := int64(len(f.x.Tiles))
	return int(tile.CeilDiv(count, tile.CeilDiv(count, int64(windowTiles(r, f.x, roomyEighths)))))
}

// addAndMap folds all of m, and applies a function to each tile of the result as soon as that is complete.
func (f *rowFold) addAndMap(m *tile.Matrix, then *Formula) {
	r, runs, mapped := f.r, m.Index.Runs, 0
	r.CutToBudget()
	r.LookAhead(2 * r.TileBytes()) // with results to write back as well, a second task ahead keeps both directions of the link busy
	for id := 0; id <= len(runs) && r.OK(); id++ {
		complete := len(f.y.Tiles)
		if id < len(runs) {
			complete = f.y.At(runs[id].First.Row(), 0)
		}
		for ; mapped < complete; mapped++ {
			f.mapTile(then, mapped)
		}
		f.addTiles(tile.Panel{Matrix: m, Right: m.Index.Cols}, id, min(id+1, len(runs)))
	}
}

func (f *rowFold) mapTile(then *Formula, id int) {
	r, t := f.r, f.r.NewTask()
	result := t.Write(f.y, id)
	t.Streamed = 0 // it has just been written
	operands := []exec.Ref{result}
	for _, source := range then.Sources {
		x := f.args[source.Arg]
		operands = append(operands, t.Read(x, x.At(min(result.Row, x.Rows-1), 0)))
	}
	t.Pack(f.y.Matrix, id)
	t.Launch(result.Cells()*int64(len(operands)), func(l *gpuobject.Lease) kernel.Kernel {
		k := &kernel.Rows{Program: then.Program, Scalars: then.Scalars, Height: result.Rows, Width: result.Cols, SegmentRows: result.Rows, Processor: r.Processor}
		for _, x := range append(operands, result) {
			k.Operands = append(k.Operands, x.At(l, min(result.Row, x.Row+x.Rows-1), 0).Buffer)
		}
		return k
	})
	for _, source := range then.Sources {
		if x := f.args[source.Arg]; x.Shape == f.y.Shape && f.walksLast(x.Matrix) {
			r.Then(func() { x.Free(id, id+1) })
		}
	}
}

// walksLast reports a dense argument that nothing else refers to, and whose rows are read in step with the sparse matrix's.
func (f *rowFold) walksLast(m *tile.Matrix) bool {
	refs := m.Refs()
	for _, arg := range f.args {
		if arg.Matrix == m {
			refs--
		}
	}
	across := func(s Source) bool { return s.Times != 0 && f.args[s.Times].Matrix == m }
	return refs == 0 && m != f.x.Matrix && (f.formula == nil || !slices.ContainsFunc(f.formula.Sources, across))
}
