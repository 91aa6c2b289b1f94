//go:build linux && (amd64 || arm64) && !static

package opencl

import "github.com/ebitengine/purego"

// callback returns the address of a C function that calls f. It is never freed.
func callback(f func(a, b uintptr)) uintptr { return purego.NewCallback(f) }
