package kernel

import "github.com/spillway-engine/spillway/internal/memory"

var widenCode = Load("widen", source("widen.cu"))

// Widen sets so many cells of float64 to those of a partial product in float32, or adds those.
type Widen struct {
	Dst, Src   memory.Buffer
	Cells      int64
	Accumulate bool
}

// Name implements [Kernel].
func (*Widen) Name() string { return "widen" }

// OnHost implements [Kernel].
func (k *Widen) OnHost(h Host) error {
	dst := Cells(h, k.Dst)[:k.Cells]
	if !k.Accumulate {
		clear(dst)
	}
	for i, v := range memory.View[float32](h.Bytes(k.Src))[:k.Cells] {
		dst[i] += float64(v)
	}
	return nil
}

// OnGPU implements [Kernel].
func (k *Widen) OnGPU(g GPU) error {
	return g.Launch(widenCode, GridFor(k.Cells), Pointer(k.Dst), Pointer(k.Src), Int(k.Cells), Bool(k.Accumulate))
}

// Buffers implements [Replayable].
func (k *Widen) Buffers(visit func(b *memory.Buffer, writes bool)) {
	visit(&k.Dst, true)
	visit(&k.Src, false)
}

// Clone implements [Replayable].
func (k *Widen) Clone() Kernel { return new(*k) }
