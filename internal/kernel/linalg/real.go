package linalg

import (
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/lapack"
	"github.com/spillway-engine/spillway/internal/memory"
)

// Each kernel has one source, and one form for the host, for both types of cell.

// code is an entry point of a source whose cells are Real.
type code struct{ double, single *kernel.Code }

func load(entry, source string) code {
	return code{loadFor(false, entry, source), loadFor(true, entry, source)}
}

func loadFor(single bool, entry, source string) *kernel.Code {
	return kernel.Load(entry, "typedef "+kernel.TypeName(single)+" Real;\n", source)
}

func (c code) of(single bool) *kernel.Code {
	if single {
		return c.single
	}
	return c.double
}

// vectors is the host's loops over one type of cell.
type vectors[T lapack.Float] struct {
	scale     func(by T, dst []T)
	addScaled func(dst []T, by T, src []T)
}

var (
	doubles = vectors[float64]{floats.Scale, floats.AddScaled}
	singles = vectors[float32]{
		func(by float32, dst []float32) { gonum.Implementation{}.Sscal(len(dst), by, dst, 1) },
		func(dst []float32, by float32, src []float32) {
			gonum.Implementation{}.Saxpy(len(dst), by, src, 1, dst, 1)
		},
	}
)

func cellsOf[T lapack.Float](h kernel.Host, b memory.Buffer) []T { return memory.View[T](h.Bytes(b)) }
