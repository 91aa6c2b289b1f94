package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/internal/cell"
)

// Functions is the cellwise functions that a generated kernel calls. The zero Functions is ready to use.
type Functions struct{ called []function }

// function is a function of float32 or of float64.
type function struct {
	*cell.Func
	single bool
}

func (f function) name() string { return fmt.Sprintf("f%d_%s", f.ID, TypeName(f.single)) }

// Call returns the call of an OpMap, whose arguments have the given names.
func (f *Functions) Call(in Instr, name func(Value) string) string {
	called := function{in.Func, in.Single}
	if !slices.Contains(f.called, called) {
		f.called = append(f.called, called)
	}
	args := make([]string, in.Func.Arity())
	for i := range args {
		args[i] = name(in.Args[i])
	}
	return fmt.Sprintf("%s(%s)", called.name(), strings.Join(args, ", "))
}

// Source returns the definitions of those that were called.
func (f *Functions) Source() string {
	var text strings.Builder
	for _, called := range f.called {
		t := TypeName(called.single)
		params := []string{t + " a", t + " b", t + " c"}[:called.Arity()]
		line(&text, "FUNCTION %s %s(%s) { return %s; }", t, called.name(), strings.Join(params, ", "), called.CUDA)
	}
	return text.String()
}
