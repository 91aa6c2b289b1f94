package composite

import (
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/lapack"
)

const (
	// Up to so many multiply-adds, float64 costs no more than the launches do, even on a card that is slow at it.
	mostCheapWork = 1 << 27
	// The squares of cells neither overflow nor vanish in float32 if the binary exponent of the largest is within singleExponent of 0.
	singleExponent = 40
)

// worthSingle reports whether to try float32 on a matrix whose largest cell has the given size.
func worthSingle(g *flow.Graph, a *flow.Node, size float64) bool {
	work := float64(a.Cells()) * float64(min(a.Rows(), a.Cols()))
	return g.Runner().Single && flow.IsSingle(a) && work > mostCheapWork && math.Abs(math.Logb(size)) <= singleExponent
}

// operands are the results of a factorisation, by their slot.
type operands map[dense.Slot]*flow.Node

// factorise runs a routine on a matrix whose largest cell has the given size. If float32 fails, it tries float64.
// It returns the wanted operands, and whether the status was zero.
func factorise(g *flow.Graph, name string, routine lapack.Routine, a *flow.Node, size float64, wanted ...dense.Slot) (_ operands, ok bool, _ error) {
	f := dense.Factorise{Name: name, Routine: routine, Wanted: wanted, Single: worthSingle(g, a, size)}
	results, status, err := attempt(g, f, a)
	if f.Single && status != 0 && err == nil {
		f.Single = false
		results, status, err = attempt(g, f, a)
	}
	return results, status == 0, err
}

// attempt runs f on a and, if it solves, b. It gives no operands unless the status is zero.
// Its caller builds on the plain handle of the graph, since every rank factorises the whole matrix.
func attempt(g *flow.Graph, f dense.Factorise, args ...*flow.Node) (_ operands, status int32, _ error) {
	mark := g.Mark()
	all := g.ApplyAll(f, args...)
	word, err := g.Value(all[0])
	if status = dense.Status(word); err == nil && status < 0 {
		err = fmt.Errorf("the library refused argument %d of the factorisation", -status)
	}
	if status != 0 {
		g.Unwind(mark)
		return nil, status, err
	}
	results := operands{}
	for i, slot := range f.Wanted {
		results[slot] = all[1+i]
	}
	return results, 0, err
}
