package kernel

import (
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
	"github.com/spillway-engine/spillway/internal/vector"
)

// packedReader is a machine's coders for an operand, and the segment that they are of, counted from 1.
type packedReader struct {
	packed.Coders
	segment int
}

func loadPacked[T vector.Float](m *machine, dst []T, operand uint8) {
	section, reader := memory.View[uint64](m.operands[int(operand)*m.segments+m.segment]), &m.readers[operand]
	if reader.segment != m.segment+1 {
		reader.segment = m.segment + 1
		reader.Of(m.launch.Program.packedType(operand), section)
	}
	if first := int64(m.row*m.stride + m.col); vector.Single[T]() {
		packed.Words(&reader.Coders, memory.View[uint32](memory.Bytes(dst)), section, first)
	} else {
		packed.Words(&reader.Coders, memory.View[uint64](memory.Bytes(dst)), section, first)
	}
}
