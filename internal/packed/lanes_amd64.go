package packed

import "golang.org/x/sys/cpu"

var hasLanes = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// decodeLanes takes a positive multiple of four cells, whose run starts at the given bit. It reports whether it has marked any.
//
//go:noescape
func decodeLanes(dst, section []uint64, start int64, fields []uint64, count int, singles bool) bool

// encodeLanes is [batch.integers] for a positive multiple of four cells. If narrow, they were float32.
// Here and above, singles says that some may have the rule for float32.
//
//go:noescape
func encodeLanes(dst []int64, cells, power, inverse []float64, narrow, singles bool)
