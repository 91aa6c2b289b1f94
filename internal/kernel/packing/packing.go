// Package packing has the kernels that put cells into the form of package [packed], and take them out again.
package packing

import (
	_ "embed"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
)

//go:embed packing.cu
var source string

func load(entry string) *kernel.Code { return kernel.Load(entry, kernel.PackedSource(), source) }

var (
	chooseCode, surveyCode = load("choose_rules"), load("survey_parts")
	startCode, packCode    = load("start_section"), load("pack_cells")
	unpackCode             = load("unpack_cells")
)

func words(h kernel.Host, b memory.Buffer) []uint64 { return memory.View[uint64](h.Bytes(b)) }

// Survey writes what [packed.Section.Plan] needs to know of some cells.
type Survey struct {
	packed.Section
	Dst, Src memory.Buffer
}

// Name implements [kernel.Kernel].
func (*Survey) Name() string { return "survey" }

// OnHost implements [kernel.Kernel].
func (k *Survey) OnHost(h kernel.Host) error {
	survey, cells := words(h, k.Dst), h.Bytes(k.Src)
	kernel.ForEach(h, k.Cols, func(col int64) { k.Choose(survey, cells, col) })
	kernel.Split(h, k.Parts(), k.Cells()/k.Parts(), func(first, end int64) { k.Survey(survey, cells, first, end) })
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Survey) OnGPU(g kernel.GPU) error {
	if err := kernel.LaunchEach(g, chooseCode, k.Cols, kernel.Pointers(k.Dst, k.Src), kernel.Ints(int64(k.Type), k.Rows, k.Cols)); err != nil {
		return err
	}
	return kernel.LaunchEach(g, surveyCode, k.Parts(), kernel.Pointers(k.Dst, k.Src), kernel.Ints(int64(k.Type), k.Cells(), k.Cols, k.Parts()))
}

// Pack packs the cells that were surveyed. It changes the Table of their [packed.Plan], and Dst has the plan's length.
type Pack struct {
	packed.Section
	Dst, Table, Src memory.Buffer
}

// Name implements [kernel.Kernel].
func (*Pack) Name() string { return "pack" }

// OnHost implements [kernel.Kernel].
func (k *Pack) OnHost(h kernel.Host) error {
	section, table, cells := words(h, k.Dst), words(h, k.Table), h.Bytes(k.Src)
	packed.Start(section, table)
	var c packed.Coders
	c.Of(k.Type, table)
	kernel.Split(h, kernel.CeilDiv(k.Cells(), c.Block()), c.Block(), func(first, end int64) {
		c.Pack(section, table, cells, first*c.Block(), min(end*c.Block(), k.Cells()))
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Pack) OnGPU(g kernel.GPU) error {
	length := k.Dst.Size / kernel.CellSize
	if err := kernel.LaunchEach(g, startCode, length, kernel.Pointers(k.Dst, k.Table), kernel.Ints(length)); err != nil {
		return err
	}
	return kernel.LaunchEach(g, packCode, k.Cells(), kernel.Pointers(k.Dst, k.Table, k.Src), kernel.Ints(int64(k.Type), k.Cells()))
}

// Unpack writes the cells of a packed section.
type Unpack struct {
	packed.Section
	Dst, Src memory.Buffer
}

// Name implements [kernel.Kernel].
func (*Unpack) Name() string { return "unpack" }

// OnHost implements [kernel.Kernel].
func (k *Unpack) OnHost(h kernel.Host) error {
	section, cells := words(h, k.Src), h.Bytes(k.Dst)
	var c packed.Coders
	c.Of(k.Type, section)
	kernel.Split(h, k.Cells(), 1, func(first, end int64) {
		if k.Type == packed.Float64 {
			packed.Words(&c, memory.View[uint64](cells)[first:end], section, first)
		} else {
			packed.Words(&c, memory.View[uint32](cells)[first:end], section, first)
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (k *Unpack) OnGPU(g kernel.GPU) error {
	const each = 4 // cells that a thread has in flight
	return kernel.LaunchEach(g, unpackCode, kernel.CeilDiv(k.Cells(), each), kernel.Pointers(k.Dst, k.Src), kernel.Ints(int64(k.Type), k.Cells()))
}
