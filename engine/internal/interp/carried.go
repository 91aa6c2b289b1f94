package interp

import (
	"errors"
	"math"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	frames "github.com/spillway-engine/spillway/internal/frame"
	"github.com/spillway-engine/spillway/internal/ir"
)

// Carried is how variables pass into a sequel and out of it.
type Carried struct {
	// Frames holds the cells of all their frames. The caller closes it.
	Frames *frames.Store
	// In has a value, or nil, for each variable of Main.
	In []*Kept
	// Out gets a value for each result of Main that is set. The caller releases them. They are sound only if the run ends well.
	Out map[string]*Kept
	// Queued lets the run end while a card is still at work.
	Queued bool
}

// Kept is a value that outlives its run. It never changes.
type Kept struct {
	kind   kind
	bits   uint64
	text   string
	shape  shape
	sparse bool
	matrix *flow.Shared // nil for a single cell that the host has, which is in bits
	table  *frames.Frame
	items  []*Kept
	names  []string
}

// Description says what a value is. Its fields are described at the public type.
type Description struct {
	Name, Type string
	Rows, Cols int64
	Sparse     bool
	Text       string
	Items      []Description
}

// Describe returns what k is.
func (k *Kept) Describe(name string) Description {
	d := Description{Name: name, Rows: k.shape.rows, Cols: k.shape.cols, Sparse: k.sparse}
	switch k.kind {
	case matrixKind:
		d.Type = "matrix"
	case frameKind:
		d.Type = "frame"
	case listKind:
		d.Type = "list"
		names := make([]string, len(k.items))
		copy(names, k.names)
		for i, item := range k.items {
			d.Items = append(d.Items, item.Describe(names[i]))
		}
	default:
		d.Type, d.Text = valueTypeNames[k.kind], scalarText(k.scalar())
	}
	return d
}

func (k *Kept) scalar() value {
	if k.kind == stringKind {
		return stringValue(k.text)
	}
	return value{kind: k.kind, bits: k.bits}
}

// Release frees the matrices of k, which may be nil.
func (k *Kept) Release() (err error) {
	if k == nil {
		return nil
	} else if k.matrix != nil {
		return k.matrix.Release()
	}
	for _, item := range k.items {
		err = errors.Join(err, item.Release())
	}
	return err
}

// AppendFrames adds the frames of k to a list.
func (k *Kept) AppendFrames(all []*frames.Frame) []*frames.Frame {
	if k.table != nil {
		return append(all, k.table)
	}
	for _, item := range k.items {
		all = item.AppendFrames(all)
	}
	return all
}

// runMain runs the statements outside all functions.
func runMain(m *machine, program *ir.Program) error {
	c, main := m.opts.Carried, program.Main
	if m.opts.Saver != nil {
		return m.opts.Saver.run(m, program)
	} else if c == nil {
		return m.block(&main.Body)
	}
	m.frames.store = c.Frames
	m.began = m.frames.epoch()
	c.Frames.Follow(m.ctx)
	mark := m.g.Mark()
	for _, p := range program.Presets {
		m.bind(p.Slot, doubleValue(p.Value))
	}
	for slot, k := range c.In {
		if k != nil {
			m.bind(slot, k.value(m))
		}
	}
	m.g.Unwind(mark)
	if err := m.block(&main.Body); err != nil {
		return err
	}
	defer m.g.Unwind(mark)
	err := m.g.Flush()
	for i := 0; i < len(main.Results) && err == nil; i++ {
		if p := &main.Results[i]; m.vars[p.Slot].kind != unset {
			c.Out[p.Name], err = keepValue(m, m.vars[p.Slot])
		}
	}
	if at, cause := m.origin(err); at != nil {
		return at.Wrap(cause)
	} else if c.Queued {
		flow.LeaveQueued(m.g)
	}
	return err
}

// value returns k as a temporary.
func (k *Kept) value(m *machine) value {
	switch {
	case k.matrix != nil:
		return matrixValue(flow.Borrow(m.g, k.matrix)).named(k.names)
	case k.kind == matrixKind:
		return matrixValue(m.nodeOf(value{kind: doubleKind, bits: k.bits})).named(k.names)
	case k.kind == frameKind:
		return frameValue(k.table)
	case k.kind == listKind:
		items := make([]value, len(k.items))
		for i, item := range k.items {
			items[i] = item.value(m)
		}
		return listOf(items, k.names)
	default:
		return k.scalar()
	}
}

// keepValue returns what must be released even if it fails.
func keepValue(m *machine, v value) (k *Kept, err error) {
	v, err = m.onHost(v)
	k = &Kept{kind: v.kind, bits: v.bits}
	if !v.isScalar() {
		k.shape = v.shape()
	}
	switch v.kind {
	case stringKind:
		k.text = v.text
	case frameKind:
		k.table = v.table
	case matrixKind:
		k.names, k.sparse = v.columnNames(), v.node.Sparse()
		if cell, known := v.node.Known(); known && !k.sparse {
			k.bits = math.Float64bits(cell)
		} else {
			k.matrix, err = flow.Share(m.g, v.node)
		}
	case listKind:
		k.items, k.names = make([]*Kept, len(v.items)), v.names[:len(v.names):len(v.names)]
		for i := 0; i < len(v.items) && err == nil; i++ {
			k.items[i], err = keepValue(m, v.items[i])
		}
	default:
	}
	return k, err
}
