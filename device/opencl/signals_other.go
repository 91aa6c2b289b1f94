//go:build !linux

package opencl

func keepingSignals(f func()) { f() }
