package interp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// A file that the calling program binds to an $argument is read and written as the plan says, but for what that program says.

// over returns the file's options, with those of the plan where it has none. A name that tells a format wins over the plan's.
// The plan's rows= and cols= are checked afterwards, as for any input.
func (f *File) over(plan matio.Options) matio.Options {
	o := f.Options
	if matio.FormatOf(f.Path) == "" {
		o.Format = cmp.Or(o.Format, plan.Format)
	}
	if own := cmp.Or(o.Format, matio.FormatOf(f.Path)); own == "" || plan.Format == "" || strings.EqualFold(own, plan.Format) {
		o.Separator, o.IndexSeparator = cmp.Or(o.Separator, plan.Separator), cmp.Or(o.IndexSeparator, plan.IndexSeparator)
		o.Decimal, o.Skip, o.Header = cmp.Or(o.Decimal, plan.Decimal), cmp.Or(o.Skip, plan.Skip), cmp.Or(o.Header, plan.Header)
		o.Base, o.Member, o.Sparse = cmp.Or(o.Base, plan.Base), cmp.Or(o.Member, plan.Member), o.Sparse || plan.Sparse
	}
	o.Float32 = o.Float32 || plan.Float32
	o.Default, o.Fill, o.Index = cmp.Or(o.Default, plan.Default), cmp.Or(o.Fill, plan.Fill), o.Index || plan.Index
	if o.Drop == nil {
		o.Drop = plan.Drop
	}
	if o.NAStrings == nil {
		o.NAStrings = plan.NAStrings
	}
	return o
}

func readBoundFile(m *machine, c *ir.Call, args []value, f *File) (_ value, err error) {
	path := f.Path
	if f.Before != nil {
		if path, err = f.Before(); err != nil {
			return value{}, err
		}
	}
	return readAsAsked(m, c, args, path, f.over)
}

func writeBoundFile(m *machine, args []value, f *File) error {
	opts, err := writeOptionsOf(args, args[2].textOr(""))
	if err == nil {
		err = writePath(m, args[0], f.Path, f.over(opts))
	}
	if err == nil && f.After != nil && m.dry == nil {
		return f.After()
	}
	return err
}

// noteUnusedColumns tells of a read that chooses among a file's columns, but is given a matrix.
func noteUnusedColumns(m *machine, c *ir.Call, args []value, name string) {
	for i, p := range c.Native.Params {
		if v := args[i]; slices.Contains([]string{"drop", "columns"}, p.Name) && v.kind != unset && (v.kind != listKind || len(v.items) > 0) {
			m.opts.Notice(fmt.Sprintf("$%s is a matrix and no file, so all its columns are read, whatever %s= says", name, p.Name))
		}
	}
}
