package opencl

func keepingSignals(f func()) { f() }
