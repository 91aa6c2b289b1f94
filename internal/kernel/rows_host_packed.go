package kernel

import (
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
)

// packedReader is a machine's coders for an operand, and the segment that they are of, counted from 1.
type packedReader struct {
	packed.Coders
	segment int
}

func (m *machine) loadPacked(dst []float64, operand uint8) {
	section, reader := memory.View[uint64](m.operands[int(operand)*m.segments+m.segment]), &m.readers[operand]
	if reader.segment != m.segment+1 {
		reader.segment = m.segment + 1
		reader.Of(m.launch.Program.packedType(operand), section)
	}
	reader.Values(dst, section, int64(m.row*m.stride+m.col))
}
