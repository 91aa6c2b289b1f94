package matio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/internal/table"
	"github.com/spillway-engine/spillway/matrix/matio/internal/plug"
)

// columnarMatrix makes cells or entries of the chunks of a columnar input.
type columnarMatrix struct {
	*columnScanner
	cols  int
	null  float64
	top   int64 // the rows that have been scanned
	nulls int64

	panel, rest []float64 // the last run as cells, and those of them not yet given
	entries     []Entry

	seeking sync.Mutex
}

func (p plugged) openMatrix(in *input) (*source, error) {
	t, err := p.survey(in)
	if err != nil {
		return nil, err
	}
	if err := t.keepNumbers(); err != nil {
		return nil, err
	}
	m := &columnarMatrix{columnScanner: t.scan(t.columns), cols: t.cols(), null: *cmp.Or(in.opts.Default, new(math.NaN()))}
	in.closers = append(in.closers, m.close)
	src := &source{rows: t.rows, cols: int64(m.cols)}
	if m.cols <= maxNames {
		src.names = t.names()
	}
	if t.mostlyZeros() {
		src.entries, src.sorted = refilling(m.nextEntries), true
	} else {
		src.cells, src.skip, m.spread = m.read, m.skipCells, 8*m.cols
	}
	src.single = !slices.ContainsFunc(t.columns, func(c *column) bool { return c.Type != table.FP32 }) && (math.IsNaN(m.null) || float64(float32(m.null)) == m.null)
	if file, ok := t.only.(plug.Seekable); ok && file.Seeks() && src.cells != nil {
		src.anywhere = func() randomAccess { return randomAccess{doubles: m.readAt} }
	}
	return src, nil
}

// mostlyZeros judges by the first of each column's vectors.
func (t *columnar) mostlyZeros() bool {
	filled := 0
	for _, c := range t.columns {
		filled += c.filled
	}
	return 4*filled < t.cols()
}

// keepNumbers refuses what a matrix cannot hold, and tells of what it holds in another form.
func (t *columnar) keepNumbers() error {
	notices, err := t.leaveOutIndex()
	if err != nil {
		return err
	}
	t.in.notes = append(t.in.notes, notices...)
	t.columns = slices.DeleteFunc(t.columns, func(c *column) bool {
		if c.key && c.Type.IsText() {
			t.in.note("left out the folders' key %q, which is text", c.Name)
		}
		return c.key && c.Type.IsText()
	})
	t.keepNeeded()
	for _, c := range t.columns {
		if err := t.check(c); err != nil {
			return err
		}
		if c.key {
			t.in.note("added the folders' key %q as a column", c.Name)
		}
		switch {
		case c.Type.IsText():
			return c.refuse(fmt.Errorf(`holds text: %w; data_type="frame" reads it`, errors.ErrUnsupported))
		case c.Type == table.Date:
			t.in.note("read %q as days since 1970", c.Name)
		case c.Type == table.Timestamp:
			t.in.note("read %q as seconds since 1970", c.Name)
		}
	}
	return nil
}

// keepNeeded leaves out the columns of which nothing is needed.
func (t *columnar) keepNeeded() {
	in := t.in
	if in.needed == nil || in.opts.Cols != unknown || t.cols() > maxNames {
		return
	}
	needed := in.needed(t.names())
	if needed == nil {
		return
	}
	t.columns = slices.DeleteFunc(t.columns, func(c *column) bool {
		keep := slices.Contains(needed[len(in.kept):][:c.width], true)
		in.kept = append(in.kept, slices.Repeat([]bool{keep}, c.width)...)
		return !keep
	})
}

// nextFloats returns the next run, with all its chunks as doubles.
func (m *columnarMatrix) nextFloats() (int, []plug.Chunk, error) {
	rows, chunks, err := m.next()
	if errors.Is(err, io.EOF) {
		m.noteTotals()
	}
	if err != nil {
		return 0, nil, err
	}
	for i, c := range m.columns {
		m.rounded += toFloats(&chunks[i], c.Unsigned)
		absent, err := m.checkLists(c, &chunks[i])
		if err != nil {
			return 0, nil, err
		}
		nulls := absent + fillNulls(&chunks[i], m.null)
		if fill := m.in.opts.Fill; nulls > 0 && fill != nil && !*fill {
			return 0, nil, blame(m.part(), fmt.Errorf("%v has an empty cell, and fill=FALSE", c))
		}
		m.nulls += nulls
	}
	m.top += int64(rows)
	return rows, chunks, nil
}

func (m *columnarMatrix) noteTotals() {
	m.in.noteCount("rounded %s too large for a double to hold exactly", m.rounded, "integer")
	if m.in.opts.Default == nil {
		m.in.noteCount("read %s as NaN", m.nulls, "missing value")
	}
}

func (m *columnarMatrix) read(dst []float64) (n int, err error) {
	for n < len(dst) && err == nil {
		if len(m.rest) == 0 {
			err = m.nextPanel()
		}
		copied := copy(dst[n:], m.rest)
		n, m.rest = n+copied, m.rest[copied:]
	}
	return n, err
}

// readAt is for [randomAccess]. All calls share one scanner, which holds the batch that the next is likely to want.
func (m *columnarMatrix) readAt(dst []float64, first int64) (_ losses, err error) {
	m.seeking.Lock()
	defer m.seeking.Unlock()
	if cols := int64(m.cols); first != m.top*cols-int64(len(m.rest)) {
		if err = m.begin(); err == nil {
			m.top, m.done = first/cols, first/cols
			m.scanner.(plug.Seeker).SeekRow(m.top)
			err = m.nextPanel()
		}
		if err == nil {
			m.rest = m.rest[first%cols:]
		}
	}
	if err == nil {
		_, err = m.read(dst)
	}
	if err != nil {
		m.top, m.rest = -1, nil // the next call seeks
	}
	return losses{rounded: m.rounded, nulls: m.nulls}, err
}

func (m *columnarMatrix) nextPanel() error {
	if m.cols == 0 {
		return io.EOF
	}
	rows, chunks, err := m.nextFloats()
	if err != nil {
		return err
	}
	m.panel = resized(m.panel, int64(rows*m.cols))
	m.rest = m.panel
	// Each band of rows stays in the cache while its columns are filled in.
	band := max(4096/m.cols, 8)
	return plug.Each((rows+band-1)/band, 4, func(b int) error {
		first, end := b*band, min((b+1)*band, rows)
		cells := m.panel[first*m.cols : end*m.cols]
		clear(cells)
		for i, c := range m.columns {
			if chunk := &chunks[i]; chunk.Lists == nil {
				for row, v := range chunk.Floats[first:end] {
					cells[row*m.cols] = v
				}
			} else {
				for row := range end - first {
					c.scatter(cells[row*m.cols:], 1, chunk, first+row, m.null)
				}
			}
			cells = cells[c.width:]
		}
		return nil
	})
}

// skipCells is the skip of a source.
func (m *columnarMatrix) skipCells(cells int64) (int64, error) {
	held := min(int64(len(m.rest)), cells)
	if m.rest = m.rest[held:]; held == cells {
		return held, nil
	}
	rows, err := m.skip((cells - held) / int64(m.cols))
	m.top += rows
	return held + rows*int64(m.cols), err
}

func (m *columnarMatrix) nextEntries() ([]Entry, error) {
	rows, chunks, err := m.nextFloats()
	m.entries = m.entries[:0]
	for row := range rows {
		at := Entry{Row: m.top - int64(rows-row)}
		for i, c := range m.columns {
			m.addEntries(at, c, &chunks[i], row)
			at.Col += int64(c.width)
		}
	}
	return m.entries, err
}

// addEntries appends a row of one column, which starts at the given place.
func (m *columnarMatrix) addEntries(at Entry, c *column, chunk *plug.Chunk, row int) {
	add := func(col int, v float64) {
		if v != 0 {
			m.entries = append(m.entries, Entry{Row: at.Row, Col: at.Col + int64(col), Value: v})
		}
	}
	if c.Layout == plug.Sparse && chunk.Lists[row].Length > 0 {
		for k := chunk.Start(row); k < chunk.Lists[row].End; k++ {
			add(int(chunk.Places[k]), chunk.Floats[k])
		}
		return
	}
	m.panel = resized(m.panel, int64(c.width))
	c.scatter(m.panel, 1, chunk, row, m.null)
	for col, v := range m.panel {
		add(col, v)
	}
}

// maxWrittenCols bounds the memory of a writer, which has buffers for each column.
const maxWrittenCols = 1 << 16

func (p plugged) sink(out *output, fields []table.Field, nullable bool) (table.Sink, error) {
	if *p.library == nil {
		return nil, notImported(p.title, p.name)
	}
	return (*p.library).Create(out, fields, nullable)
}

func (p plugged) checkWidth(cols int64) error {
	if cols == 0 || cols > maxWrittenCols {
		return unsupported("a file of %s may have 1 to %d columns, not %d; .npy has no such limit", p.title, maxWrittenCols, cols)
	}
	return nil
}

func (p plugged) createMatrix(out *output) (encoder, error) {
	if err := p.checkWidth(out.cols); err != nil {
		return encoder{}, err
	}
	fields, batch := make([]table.Field, out.cols), make(table.Batch, out.cols)
	cells := table.FP64
	if out.opts.Float32 {
		cells = table.FP32
	}
	for i := range fields {
		fields[i], batch[i] = table.Field{Name: out.nameOf(int64(i)), Type: cells}, &table.Vector{Type: cells}
	}
	sink, err := p.sink(out, fields, false)
	if err != nil {
		return encoder{}, err
	}
	return byRows(len(fields), max(runBytes/8/len(fields), 64), func(cells []float64) error {
		for col, v := range batch {
			v.Floats = resized(v.Floats, int64(len(cells)/len(batch)))
			for row := range v.Floats {
				v.Floats[row] = cells[row*len(batch)+col]
			}
		}
		return sink.Write(batch)
	}, sink.Close), nil
}

// byRows returns an encoder that passes cells on so many whole rows at a time, and the rest before it ends the file.
func byRows(cols, rows int, write func(cells []float64) error, end func() error) encoder {
	var held []float64
	return encoder{
		cells: func(cells []float64) (err error) {
			for len(cells) > 0 && err == nil {
				n := min(len(cells), rows*cols-len(held))
				if held, cells = append(held, cells[:n]...), cells[n:]; len(held) == rows*cols {
					held, err = held[:0], write(held)
				}
			}
			return err
		},
		finish: func() error {
			if len(held) > 0 {
				if err := write(held); err != nil {
					return err
				}
			}
			return end()
		},
	}
}
