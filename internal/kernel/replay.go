package kernel

import (
	"context"

	"github.com/spillway-engine/spillway/internal/memory"
)

// Replayable is a kernel that can be pointed at other memory and launched again.
type Replayable interface {
	Kernel
	// Buffers visits each of its fields that names memory which it uses.
	Buffers(visit func(b *memory.Buffer, writes bool))
	// Clone returns a copy that shares no buffer field and no scalar with it.
	Clone() Kernel
}

// Sequence is kernels that come again and again.
type Sequence interface {
	// Kernels returns them as they are this time, until the next call on any sequence. It is called once, from any goroutine.
	// Bit d of beside[i] says that kernel i shares no memory with kernel i-d-1 that either writes.
	Kernels() (kernels []Kernel, beside []uint64)
}

// Replayer is a device on which small kernels cost less as a [Sequence].
type Replayer interface {
	// Replay queues a sequence of so many kernels. They may not start before other work is queued behind them, or something waits for them.
	Replay(s Sequence, kernels int) error
	// Fetch fills dst, of at most [MostFetched] cells, from src as the queued kernels leave it.
	// It reports false, and does nothing, if the caller has to use a copy instead.
	Fetch(ctx context.Context, dst []float64, src memory.Buffer) (bool, error)
}

// MostFetched is the most cells for [Replayer.Fetch].
const MostFetched = 256
