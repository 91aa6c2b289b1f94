package flow

import (
	"cmp"

	"github.com/spillway-engine/spillway/engine/internal/dense"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// surveyCells is how many cells of a file are looked through at a time.
const surveyCells = 2 << 20

// InFile returns a matrix whose tiles are read from a file as they are needed, from its cell first on.
// singles says that it stands for one of [ImportSingles], and not of [Graph.ImportSized].
func InFile(g *Graph, rows, cols int64, file *backing.File, first int64, singles bool) (*Node, error) {
	o := dense.InFile{Shape: tile.Sized(rows, cols), File: file, First: first}
	var w Wholes
	if o.Type = g.r.TypeOf(o.Shape); g.r.Single && !singles && !g.r.Dry() {
		if w = surveyFile(g, o); w.Wide() {
			o.Type = matrix.Float64
		}
	}
	return Holding(add(g, o), w), g.r.Err()
}

// surveyFile reads a file through, for the bound on its whole numbers.
func surveyFile(g *Graph, o dense.InFile) (w Wholes) {
	_ = g.r.Step("survey", nil, o.Shape, func() { // the runner keeps the error
		run := make([]float64, min(o.Cells(), surveyCells))
		for at := int64(0); at < o.Cells() && g.r.OK(); at += surveyCells {
			cells, start := run[:min(o.Cells()-at, surveyCells)], g.r.Act.Now()
			g.r.Fail(cmp.Or(g.r.Ctx.Err(), o.File.Read(memory.Bytes(cells), o.First+at, false)))
			g.r.Act.Record(stats.Event{Kind: stats.DiskRead, Bytes: int64(len(memory.Bytes(cells)))}, start)
			w = w.With(cells...)
		}
	})
	return w
}
