package narrow

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/spillway-engine/spillway/internal/vector"
)

var available = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// singleTerms is the most terms that are summed in a row in float32.
const singleTerms = 256

// addProducts adds to sums the product of blockRows rows of a and depth rows of b. Meanwhile
// it asks the cache for as many cells as it reads of a, from the one that lies so far ahead.
func addProducts[T vector.Float](sums *block[T], a, b Matrix[T], depth, ahead int) {
	_, _ = a.Cells[(blockRows-1)*a.Down+(depth-1)*a.Across], b.Cells[(depth-1)*b.Down+blockCols-1]
	if !vector.Single[T]() {
		addDoubles(unsafe.Pointer(sums), unsafe.Pointer(&a.Cells[0]), unsafe.Pointer(&b.Cells[0]), a.Down, a.Across, b.Down, depth, ahead)
		return
	}
	for k := 0; k < depth; k += singleTerms {
		addSingles(unsafe.Pointer(sums), unsafe.Pointer(&a.Cells[k*a.Across]), unsafe.Pointer(&b.Cells[k*b.Down]),
			a.Down, a.Across, b.Down, min(singleTerms, depth-k), ahead+k*(blockRows-a.Across))
	}
}

//go:noescape
func addDoubles(sums, a, b unsafe.Pointer, aDown, aAcross, bDown, depth, ahead int)

//go:noescape
func addSingles(sums, a, b unsafe.Pointer, aDown, aAcross, bDown, depth, ahead int)
