// Package kerneltest serves the tests that watch which kernels a device gets.
package kerneltest

import (
	"reflect"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// Unwrapped returns the kernel within one that a runner has wrapped.
func Unwrapped(k kernel.Kernel) kernel.Kernel {
	if v := reflect.Indirect(reflect.ValueOf(k)); v.Kind() == reflect.Struct {
		if field := v.FieldByName("Kernel"); field.IsValid() {
			if inner, ok := reflect.TypeAssert[kernel.Kernel](field); ok {
				return inner
			}
		}
	}
	return k
}
