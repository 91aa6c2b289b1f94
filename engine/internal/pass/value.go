package pass

import (
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

// shortVector is the longest vector that one block of threads takes sooner than another launch could start.
const shortVector = 2048

// Value is a matrix as planning sees it: traits, type and arguments, but no cells and no operator's parameters.
type Value struct {
	op.Traits
	// ID is its place among the values of its schedule, which have their arguments first.
	ID   int
	Args []*Value
	Type matrix.Type
	// Single says that a pending value is computed in float32. An aggregate or a product may be so, and still be kept as float64.
	Single bool
	// Pending says that it is not stored by the point that planning has reached.
	Pending bool
	// Inline says that while it is pending, each pipeline that uses it computes it on the spot.
	Inline bool
	// Window says how a pass may read it, or write its part, in another matrix's tiles.
	Window Window
	// claim is set if the pairs template computes it.
	claim *claim
}

func (v *Value) inline() bool { return v.Pending && v.Inline }

// Source returns the value whose step stores v's tiles.
func (v *Value) Source() *Value {
	if v.Pending && (v.Turned() || v.Access == op.Further) {
		return v.Args[0].Source()
	}
	return v
}

// InPass reports a value that a pass computes.
func (v *Value) InPass() bool {
	return v.Access.InPass() || v.Access == op.Inserted && v.Window != Copied
}

// domain returns the shape that a value of a pass walks.
func (v *Value) domain() tile.Shape {
	switch v.Access {
	case op.Reduced, op.CrossProduct:
		return v.Args[0].Shape
	case op.Inserted:
		return v.Args[1].Shape
	case op.Grouped:
		return v.pairs()
	default:
		return v.Shape
	}
}

// Walk is what a pass goes over: its rows, and the width of those rows if they are cut into several tiles.
// Region is 0 for the rows template, and else tells apart what the pairs template walks.
type Walk struct {
	Rows, CutWidth int64
	Region         int
}

// Rules say what a pass can take in.
type Rules struct{ *exec.Settings }

// ArithmeticOf returns how a product multiplies.
func (r Rules) ArithmeticOf(v *Value) kernel.Arithmetic {
	switch {
	case !v.Single:
		return kernel.InDouble
	case r.Rounds:
		return kernel.InTF32
	}
	return kernel.InSingle
}

// WalkOf returns the walk of the passes that can compute v.
func (r Rules) WalkOf(v *Value) Walk {
	if v.Claimed() {
		return Walk{Region: v.claim.number}
	}
	if s := v.domain(); s.Cols > r.TileCells {
		return Walk{Rows: s.Rows, CutWidth: s.Cols}
	}
	return Walk{Rows: v.domain().Rows}
}

// GivesRows reports a pending value whose rows are complete as soon as a pass has been over them.
func (r Rules) GivesRows(v *Value) bool {
	if v.Claimed() {
		return v.Pending && v.claim.feeds
	}
	if v.Access == op.Reduced {
		return v.Pending && v.Axis == op.EachRow && v.Args[0].Cols <= min(r.TileCells, r.Processor.WidestRow())
	}
	return v.Pending && v.Access.InPass() && v.Access != op.CrossProduct && v.Access != op.Grouped && v.Access != op.Scalar
}

// EachInput visits the pending values that v is computed from, looking through those that it computes on the spot.
// An input is fusable if v can take it row by row, in the same pass.
func (r Rules) EachInput(v *Value, visit func(in *Value, fusable bool)) {
	if v.Claimed() {
		v.claim.eachInput(visit)
		return
	}
	for i, arg := range v.Args {
		switch whole := i == 1 && v.Access == op.RowProduct || i == 0 && v.Access == op.Inserted; {
		case v.Access.InPipeline() && arg.inline(), v.Access == op.Grouped && arg.Access == op.Scalar:
			arg.eachLeaf(visit)
		case v.readsInPlace(i):
			if source := arg.read(); source.Pending {
				visit(source, false)
			}
		case v.InPass() && !whole && r.GivesRows(arg) && r.WalkOf(arg) == r.WalkOf(v):
			visit(arg, true)
		case arg.Source().Pending:
			visit(arg.Source(), false)
		}
	}
}

func (v *Value) eachLeaf(visit func(in *Value, fusable bool)) {
	for _, arg := range v.Args {
		if arg.inline() {
			arg.eachLeaf(visit)
		} else if source := arg.read(); source.Pending {
			visit(source, false)
		}
	}
}

// Short reports whether values can be one pass that takes each vector as its one row: if they are pipelines over
// short vectors of one length. A vector's sum is then at hand for the very next instruction, so successive passes become one.
func (r Rules) Short(values []*Value) bool {
	length := int64(1)
	for _, v := range values {
		s := v.domain()
		if !v.Access.InPipeline() || !s.Vector() || s.Cells() > min(shortVector, r.TileCells) || s.Cells() != length && min(s.Cells(), length) > 1 {
			return false
		}
		length = max(length, s.Cells())
	}
	needsStored := func(window *Value) bool { return slices.Contains(values, window.Args[0].Source()) }
	return !slices.ContainsFunc(values, func(v *Value) bool { return v.ReadsWindow(needsStored) })
}
