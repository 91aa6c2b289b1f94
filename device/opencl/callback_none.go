//go:build !linux || !(amd64 || arm64) || static

package opencl

// callback is never reached in this build, which loads no library.
func callback(func(a, b uintptr)) uintptr { return 0 }
