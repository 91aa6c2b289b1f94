package spmat

import (
	_ "embed"
	"fmt"

	"github.com/spillway-engine/spillway/internal/kernel"
)

//go:embed types.cu
var typesSource string

// types says which are float32: a tile's values, the arithmetic with its dense factors, and the result.
type types struct{ stored, factor, total bool }

// loadTyped returns an entry point for each of the given types, and for float64 throughout.
func loadTyped(entry, source string, singles ...types) map[types]*kernel.Code {
	codes := map[types]*kernel.Code{}
	for _, t := range append([]types{{}}, singles...) {
		names := fmt.Sprintf("typedef %s Stored;\ntypedef %s Factor;\ntypedef %s Total;\n", kernel.TypeName(t.stored), kernel.TypeName(t.factor), kernel.TypeName(t.total))
		codes[t] = kernel.Load(entry, sparseSource, names, typesSource, source)
	}
	return codes
}
