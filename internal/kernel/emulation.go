package kernel

// EmulationWorkspace returns the most bytes that cuBLAS needs to emulate a product of m x k and k x n cells of float64.
// It is the bound of cuBLAS's manual for the default settings, under which a factor is cut into at most ten slices of a byte.
func EmulationWorkspace(m, n, k int64) int64 {
	const slices, word, fixed = 10, 4, 128 << 20
	padded := func(side, unit int64) float64 { return float64(CeilDiv(side, unit) * unit) }
	rows, cols := padded(m, 1024), padded(n, 1024)
	factors := (rows + cols) * (slices*padded(k, 128) + word)
	sums := min(word*slices*rows*cols, 1<<32) * float64(CeilDiv(k, 8192))
	exponents := word * (float64(m+n)*float64(CeilDiv(k, 64)) + float64(m)*float64(n))
	return int64(min(1.25*max(factors+sums, exponents), 1<<60)) + fixed
}
