//go:build !amd64

package narrow

import "github.com/spillway-engine/spillway/internal/vector"

const available = false

func addProducts[T vector.Float](*block[T], Matrix[T], Matrix[T], int, int) {
	panic("narrow: this processor has no kernel")
}
