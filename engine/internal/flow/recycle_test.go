package flow

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/kernel"
)

func TestEveryFieldTellsProgramsApart(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[kernel.Program]()) {
		var changed kernel.Program
		v := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index)
		if v.Kind() == reflect.Struct {
			v = v.Field(0)
		}
		switch {
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		case v.CanInt():
			v.SetInt(1)
		default:
			v.SetUint(1)
		}
		require.False(t, sameProgram(&changed, &kernel.Program{}), field.Name)
	}
}
