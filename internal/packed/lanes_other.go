//go:build !amd64

package packed

const hasLanes = false

func decodeLanes(_, _ []uint64, _ int64, _ []uint64, _ int, _ bool) bool { panic("no vector units") }

func encodeLanes(_ []int64, _, _, _ []float64, _, _ bool) { panic("no vector units") }
