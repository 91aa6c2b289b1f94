package plans

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/javafmt"
)

// Parameter describes one of a plan's $arguments.
type Parameter struct {
	// Name is without the $.
	Name string
	// Required says that a run is refused without it, whatever else it is given.
	Required bool
	// Default is the constant that ifdef gives it, as it would be typed on a command line. It is empty if there is none.
	Default string
	// Read and Written say that it, or a variable that is assigned it, is the path of a read or of a write.
	Read, Written bool
}

// Arguments lists the plan's $arguments, by name.
func (p *Plan) Arguments() []Parameter {
	program := (*ir.Plan)(p).Program()
	if program == nil {
		return nil
	}
	list := make([]Parameter, len(program.Arguments))
	for i, name := range program.Arguments {
		use := program.Uses[i]
		list[i] = Parameter{Name: name, Default: spell(use.Default), Read: use.Read, Written: use.Written}
	}
	for _, need := range program.Needs {
		if len(need.Unless) == 0 {
			list[need.Argument.Index].Required = true
		}
	}
	slices.SortFunc(list, func(a, b Parameter) int { return strings.Compare(a.Name, b.Name) })
	return list
}

// spell returns the text of a constant, or "" for any other expression.
func spell(e ir.Expr) string {
	if minus, ok := e.(*ir.Unary); ok && minus.Op != nil && minus.Op.Name == "unary -" {
		if x, ok := minus.X.(*ir.Literal); ok && (x.Type == ir.Int || x.Type == ir.Double) {
			return "-" + spell(x)
		}
	}
	switch x, ok := e.(*ir.Literal); {
	case !ok:
		return ""
	case x.Type == ir.Int:
		return strconv.FormatInt(x.Int, 10)
	case x.Type == ir.Double:
		return javafmt.Double(x.Double)
	case x.Type == ir.Boolean:
		return strings.ToUpper(strconv.FormatBool(x.Int != 0))
	default:
		return x.Text
	}
}
