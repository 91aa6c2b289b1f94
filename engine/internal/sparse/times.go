package sparse

import (
	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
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
	f := s.start(r, out[0], args[len(args)-1], args)
	switch {
	case s.Turned:
		f.addTurned(upright(r, args[0]), nil)
	case f.then != nil:
		f.addAndMap(upright(r, args[0]))
	default:
		f.addPanels(args[0])
	}
	f.finish(out[0], s.Then)
}

// TimesBoth is a [TimesDense] that is not Turned and whose dense factor is [HeldWhole]. Its second result is what one that
// is Turned gives for the argument before the last. The formula is computed once for the two.
type TimesBoth TimesDense

func (s TimesBoth) Traits(args []tile.Shape) op.Traits {
	t := TimesDense(s).Traits(args)
	t.Name = "sparse products"
	return t
}

func (TimesBoth) Further(args []tile.Shape) []tile.Shape {
	return []tile.Shape{tile.Sized(args[0].Cols, args[len(args)-2].Cols)}
}

func (s TimesBoth) Run(r *exec.Runner, out, args []tile.View) {
	plain := TimesDense(s).start(r, out[0], args[len(args)-1], args)
	turned := TimesDense{Formula: s.Formula, Turned: true}.start(r, out[1], args[len(args)-2], args)
	turned.addTurned(upright(r, args[0]), plain)
	turned.finish(out[1], nil)
	plain.finish(out[0], s.Then)
}

// start returns the fold of the product with x, into the result or into sums of float64.
func (s TimesDense) start(r *exec.Runner, result, x tile.View, args []tile.View) *rowFold {
	f := &rowFold{r: r, reduction: kernel.Dot, formula: s.Formula, args: args, x: x, y: result, then: s.Then}
	if result.Single() && s.accumulatesLong(r, args[0], x) {
		f.y, f.then = r.NewView("(sums)", result.Rows, result.Cols), nil
	}
	zeros(r, f.y)
	return f
}

// finish completes the result, and applies the function, if there is one, to its tiles that have not had it.
func (f *rowFold) finish(result tile.View, then *Formula) {
	r := f.r
	if sums := f.y; sums != result {
		r.Drain()
		dense.Narrow{}.Run(r, []tile.View{result}, []tile.View{sums})
		r.ReleaseLater(sums)
	}
	f.y, f.then = result, then
	f.mapTiles(len(result.Tiles))
}

// mostRoundings is how often a cell of float32 may be added to. Beyond that the sums are kept in float64.
const mostRoundings = 256

// accumulatesLong reports that a row of the result may get more parts than that: one from each tile, panel and band that has some of it.
func (s TimesDense) accumulatesLong(r *exec.Runner, a, x tile.View) bool {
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
