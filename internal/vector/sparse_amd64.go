package vector

//go:noescape
func addSingleRows(dst, x []float32, rows []int32, weights []float32, first int, last *mask)
