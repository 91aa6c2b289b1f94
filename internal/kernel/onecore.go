package kernel

import (
	"errors"

	"github.com/spillway-engine/spillway/internal/memory"
)

// OneCore is a [Host] that runs a kernel on the calling goroutine, on buffers from [InMemory]. It has no BLAS.
type OneCore struct{}

type ownSlab struct{ bytes []byte }

func (s *ownSlab) Size() int64 { return int64(len(s.bytes)) }

// InMemory returns a buffer for [OneCore].
func InMemory(bytes []byte) memory.Buffer {
	return memory.Buffer{Slab: &ownSlab{bytes}, Size: int64(len(bytes))}
}

// Bytes implements [Host].
func (OneCore) Bytes(b memory.Buffer) []byte {
	if b.Slab == nil {
		return nil
	}
	return b.Slab.(*ownSlab).bytes[b.Offset:][:b.Size]
}

// Parallel implements [Host].
func (OneCore) Parallel(n int, task func(int)) {
	for i := range n {
		task(i)
	}
}

// Gemm implements [Host].
func (OneCore) Gemm(*Gemm) error { return errors.ErrUnsupported }
