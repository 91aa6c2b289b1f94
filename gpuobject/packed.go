package gpuobject

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/packing"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/internal/packed"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// section is a part of an object that is packed by itself.
type section struct {
	packed.Section
	// plain is its bytes in the object as it was, and packed those that it has now.
	plain, packed device.Buffer
}

// packedForm says how an object is packed. It never changes.
type packedForm struct{ sections []section }

// within returns the range of whole that part describes.
func within(whole, part device.Buffer) device.Buffer { return whole.Slice(part.Offset, part.Size) }

// sections returns nil for an object that cannot be packed.
func (s Spec) sections(indices []int64) []section {
	t, known := map[matrix.Type]packed.Type{matrix.Float64: packed.Float64, matrix.Float32: packed.Float32, matrix.Int32: packed.Int32}[s.Type]
	part := func(t packed.Type, rows, cols int64, plain device.Buffer) section {
		return section{Section: packed.NewSection(t, rows, cols), plain: plain}
	}
	switch whole := (device.Buffer{Size: s.size()}); {
	case !known || whole.Size == 0 || whole.Size/t.Size() > packed.MostCells>>min(len(indices), 1) || s.Rows >= packed.MostCells:
		return nil
	case s.Format == CSR:
		values, columns, pointers := s.layout().Buffers(whole)
		return []section{part(t, s.NNZ, 1, values), part(packed.Int32, s.NNZ, 1, columns), part(packed.Int32, s.Rows+1, 1, pointers)}
	case len(indices) > 0:
		parts := []section{part(t, indices[0]/t.Size(), 1, whole.Slice(0, indices[0]))}
		for i, end := range append(slices.Clone(indices[1:]), whole.Size) {
			if size := end - indices[i]; size > 0 {
				parts = append(parts, part(packed.Int32, size/packed.Int32.Size(), 1, whole.Slice(indices[i], size)))
			}
		}
		return parts
	case s.Format == ColumnMajor:
		return []section{part(t, s.cells(), 1, whole)}
	default:
		return []section{part(t, s.Rows, s.Cols, whole)}
	}
}

// checkIndices refuses offsets that do not cut an object into whole cells and whole int32.
func (s Spec) checkIndices(at []int64) error {
	if len(at) > 0 && (at[0] <= 0 || at[0]%s.Type.Size() != 0 || !slices.IsSorted(at) || at[len(at)-1] > s.size() ||
		slices.ContainsFunc(at, func(offset int64) bool { return offset%packed.Int32.Size() != 0 })) {
		return s.fail(fmt.Errorf("runs of int32 cannot start at bytes %v of its %d", at, s.size()))
	}
	return nil
}

// Pack returns the bytes that an object takes when it is packed without loss, and packs it if they are no more than most.
// That suits whole numbers, short decimals and values of float32. It waits for the device.
//
// A packed object stays so on the device, the host and the disk. A lease that reads it gets a copy with the plain cells,
// and one that writes it unpacks it for good. An object that has a lease, or that stands in a file, is left as it is.
//
// A dense object that holds a sparse format of your own packs better with indices: the rising offsets, in bytes,
// at which its runs of int32 start. They follow the cells, and the last goes to the end.
func (s *Scope) Pack(ctx context.Context, o *Object, most int64, indices ...int64) (size int64, err error) {
	spec, err := s.specOf(o)
	if err == nil {
		err = spec.checkIndices(indices)
	}
	if err != nil {
		return 0, err
	}
	s.m.mu.Lock()
	sections, inFile := spec.sections(indices), o.inFile()
	s.m.mu.Unlock()
	if sections == nil || inFile {
		return spec.size(), nil
	}
	l, err := s.Acquire(ctx, InPacked(o))
	if err != nil {
		return 0, err
	}
	var table []uint64
	var smaller *Object
	if size = l.Buffer(0).Size; !l.Packed(0) && o.Spec() == spec {
		var tables []device.Buffer
		if table, tables, size, err = s.survey(ctx, sections, l.Buffer(0), spec.Name); err == nil && size <= most {
			smaller, err = s.pack(ctx, sections, table, tables, l.Buffer(0), spec.Name)
		}
	}
	return size, s.exchange(l, o, smaller, &packedForm{sections}, err)
}

// exchange ends a lease on o. Then, unless there is an error, o takes the memory of other, which is in the given form.
func (s *Scope) exchange(l *Lease, o, other *Object, form *packedForm, err error) error {
	m := s.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.release(); m.closed {
		return ErrClosed
	} else if other == nil {
		return errors.Join(err, s.afterRelease())
	}
	if err == nil && o.locks() == 0 && !o.gone() && !other.gone() && other.job == nil && other.disk == nil {
		if form != nil {
			s.act.Record(stats.Event{Kind: stats.Convert, Bytes: other.size, Object: o.spec.Name, Detail: "packed to"}, s.act.Now())
		}
		other.spec = o.spec
		o.become(other.object)
		o.form = form
	}
	return errors.Join(err, other.free(s.act), s.afterRelease())
}

// newWords returns an object of so many 64-bit words, which is evicted last.
func (s *Scope) newWords(name string, words int64) (*Object, error) {
	o, err := s.m.NewObject(Spec{Name: name, Rows: words, Cols: 1})
	o.SetNextUse(1)
	return o, err
}

// survey places the sections in a packed form of the given size, and returns the tables of their plans, one after another.
func (s *Scope) survey(ctx context.Context, sections []section, cells device.Buffer, name string) (table []uint64, tables []device.Buffer, size int64, err error) {
	var words int64
	for _, part := range sections {
		words += part.SurveyWords()
	}
	found, err := s.newWords("(survey)", words)
	if err != nil {
		return nil, nil, 0, err
	}
	defer func() { err = errors.Join(err, s.Free(found)) }()
	err = s.with(ctx, []Request{Out(found)}, func(l *Lease) (err error) {
		free := l.Buffer(0)
		for _, part := range sections {
			k := &packing.Survey{Section: part.Section, Dst: free, Src: within(cells, part.plain)}
			err = errors.Join(err, s.runAs(stats.Event{Kind: stats.Convert, Bytes: k.Src.Size, Object: name, Detail: "survey for packing"}, k))
			free = free.From(part.SurveyWords() * kernel.CellSize)
		}
		return err
	})
	if err != nil {
		return nil, nil, 0, err
	}
	read, err := s.AcquireHost(ctx, In(found))
	if err != nil {
		return nil, nil, 0, err
	}
	if s.m.dry() { // it has no cells to tell by
		return nil, nil, math.MaxInt64, read.Release()
	}
	rest := memory.View[uint64](read.Bytes())
	for i := range sections {
		part := &sections[i]
		plan := part.Plan(rest)
		part.packed = device.Buffer{Offset: size, Size: plan.Words * kernel.CellSize}
		tables = append(tables, device.Buffer{Offset: int64(len(table)) * kernel.CellSize, Size: int64(len(plan.Table)) * kernel.CellSize})
		table, size, rest = append(table, plan.Table...), size+part.packed.Size, rest[part.SurveyWords():]
	}
	return table, tables, size, read.Release()
}

// pack returns an object with the packed form of cells. The caller frees it, also after an error.
func (s *Scope) pack(ctx context.Context, sections []section, table []uint64, tables []device.Buffer, cells device.Buffer, name string) (dst *Object, err error) {
	plan, err := s.newWords("(survey)", int64(len(table)))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Free(plan)) }()
	write, err := s.AcquireHost(ctx, Out(plan))
	if err != nil {
		return nil, err
	}
	copy(write.Bytes(), memory.Bytes(table))
	last := sections[len(sections)-1].packed
	if err = write.Release(); err == nil {
		dst, err = s.newWords(name, (last.Offset+last.Size)/kernel.CellSize)
	}
	if err != nil {
		return nil, err
	}
	return dst, s.with(ctx, []Request{Out(dst), InOut(plan)}, func(l *Lease) (err error) {
		for i, part := range sections {
			k := &packing.Pack{Section: part.Section, Dst: within(l.Buffer(0), part.packed), Table: within(l.Buffer(1), tables[i]), Src: within(cells, part.plain)}
			err = errors.Join(err, s.runAs(stats.Event{Kind: stats.Convert, Bytes: k.Src.Size, Object: name, Detail: "packed from"}, k))
		}
		return err
	})
}
