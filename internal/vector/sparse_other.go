//go:build !amd64

package vector

// This stands for the assembly, and is never called.
var addSingleRows func(dst, x []float32, rows []int32, weights []float32, first int, last *mask)
