package gpuobject

import (
	"fmt"
	"reflect"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
)

// slicers shows memory as a slice of each type.
var slicers = [...]func([]byte) reflect.Value{
	matrix.Float64: sliceOf[float64], matrix.Float32: sliceOf[float32], matrix.Int32: sliceOf[int32],
	matrix.Bool: sliceOf[bool], matrix.Int64: sliceOf[int64], matrix.Float16: sliceOf[matrix.Half],
	matrix.Complex64: sliceOf[complex64], matrix.Complex128: sliceOf[complex128],
}

func sliceOf[T matrix.Element](bytes []byte) reflect.Value {
	return reflect.ValueOf(memory.View[T](bytes))
}

func (c *call) checkForHost() error {
	t := c.kernel.host.Type()
	if err := c.checkCount(t.NumIn()); err != nil {
		return err
	}
	for i := range c.params {
		if p := &c.params[i]; !p.suits(t.In(i)) {
			return fmt.Errorf("parameter %d is %v, and is given %v", i+1, t.In(i), p)
		}
	}
	return nil
}

func (p *param) suits(want reflect.Type) bool {
	switch {
	case !p.scalar.IsValid():
		return slicers[p.typ](nil).Type().AssignableTo(want)
	case p.scalar.CanInt() || p.scalar.CanUint():
		zero := reflect.Zero(want)
		return (zero.CanInt() || zero.CanUint()) && p.fits(int(want.Size()))
	}
	return p.scalar.Kind() == want.Kind()
}

// OnHost implements [kernel.Kernel].
func (c *call) OnHost(h kernel.Host) error {
	function := c.kernel.host
	args := make([]reflect.Value, len(c.params))
	for i, p := range c.params {
		if p.scalar.IsValid() {
			args[i] = p.scalar.Convert(function.Type().In(i))
		} else {
			args[i] = slicers[p.typ](h.Bytes(p.Buffer))
		}
	}
	if results := function.Call(args); len(results) > 0 && !results[0].IsNil() {
		return results[0].Interface().(error)
	}
	return nil
}
