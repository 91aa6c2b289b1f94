package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spillway-engine/spillway/matrix/matio/internal/plug"
)

// panelCells is about how many cells are decoded at a time.
const panelCells = 256 << 10

// table reads a file one panel of rows at a time, its columns on all cores.
type table struct {
	data        *io.SectionReader
	layouts     []format.RowGroup // of groups
	rows        int64
	names       []string
	columns     []*column
	groups      []parquet.RowGroup // not yet begun
	left        int64              // rows of the current group
	panel, rest []float64
}

// column holds one page of its values.
type column struct {
	index  int // among the file's leaves
	number func(parquet.Value, *plug.Counts) float64
	null   float64
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	counts plug.Counts
}

func open(data *io.SectionReader, request plug.Request) (plug.Table, error) {
	t := &table{data: data}
	var fields []*parquet.Column
	var names []string
	err := guarded(func() error {
		file, err := parquet.OpenFile(data, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		if err != nil {
			return err
		}
		fields, t.groups, t.layouts = file.Root().Columns(), file.RowGroups(), file.Metadata().RowGroups
		for _, field := range fields {
			names = append(names, field.Name())
		}
		for _, group := range t.groups {
			if t.rows += group.NumRows(); group.NumRows() < 0 || t.rows < 0 {
				return errors.New("a count of rows is negative")
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	keep, err := request.Keep(names)
	if err != nil {
		return nil, err
	}
	for i, field := range fields {
		if keep != nil && !keep[i] {
			continue
		}
		number, holds := converter(field)
		if number == nil {
			return nil, fmt.Errorf("column %d, %.40q, holds %s: %w; to leave it out, set drop=%.40[2]q", i+1, names[i], holds, errors.ErrUnsupported)
		}
		t.names, t.columns = append(t.names, names[i]), append(t.columns, &column{index: field.Index(), number: number, null: request.Null})
	}
	return t, nil
}

func (t *table) Rows() int64     { return t.rows }
func (t *table) Names() []string { return t.names }

func (t *table) Counts() (total plug.Counts) {
	for _, c := range t.columns {
		total.Nulls, total.Rounded = total.Nulls+c.counts.Nulls, total.Rounded+c.counts.Rounded
	}
	return total
}

func (t *table) Close() (err error) {
	for _, c := range t.columns {
		err = errors.Join(err, c.close())
	}
	return err
}

func (t *table) Read(dst []float64) (n int, err error) {
	for n < len(dst) && err == nil {
		switch {
		case len(t.rest) > 0:
			copied := copy(dst[n:], t.rest)
			n, t.rest = n+copied, t.rest[copied:]
		case t.left > 0 && len(t.columns) > 0:
			err = t.readPanel()
		case len(t.groups) > 0:
			err = guarded(t.beginGroup)
		default:
			err = io.EOF
		}
	}
	return n, err
}

// Skip passes over the rest of the current group, and then whole groups.
func (t *table) Skip(cells int64) (n int64, _ error) {
	cols := int64(len(t.columns))
	if n = int64(len(t.rest)); cols == 0 || cells < n || (cells-n)/cols < t.left {
		return 0, nil
	}
	n, t.rest, t.left = n+t.left*cols, nil, 0
	for len(t.groups) > 0 && t.groups[0].NumRows() <= (cells-n)/cols {
		n, t.groups, t.layouts = n+t.groups[0].NumRows()*cols, t.groups[1:], t.layouts[1:]
	}
	return n, nil
}

func (t *table) beginGroup() error {
	if err := t.Close(); err != nil {
		return err
	}
	chunks, layouts := t.groups[0].ColumnChunks(), t.layouts[0].Columns
	t.left, t.groups, t.layouts = t.groups[0].NumRows(), t.groups[1:], t.layouts[1:]
	for _, c := range t.columns {
		if values := chunks[c.index].NumValues(); values != t.left {
			return fmt.Errorf("a column has %d values in a group of %d rows", values, t.left)
		}
		if err := checkPages(t.data, &layouts[c.index].MetaData); err != nil {
			return err
		}
		c.pages = chunks[c.index].Pages()
	}
	return nil
}

func (t *table) readPanel() error {
	cols := len(t.columns)
	rows := int(min(t.left, int64(max(panelCells/cols, 16))))
	if cap(t.panel) < rows*cols {
		t.panel = make([]float64, rows*cols)
	}
	errs := make([]error, min(runtime.GOMAXPROCS(0), (cols+7)/8))
	var reading sync.WaitGroup
	for worker := range errs {
		reading.Go(func() {
			errs[worker] = guarded(func() (err error) {
				buf := make([]parquet.Value, min(rows, 512))
				for j := worker * cols / len(errs); j < (worker+1)*cols/len(errs) && err == nil; j++ {
					err = t.columns[j].read(t.panel[j:], rows, cols, buf)
				}
				return err
			})
		})
	}
	reading.Wait()
	t.left, t.rest = t.left-int64(rows), t.panel[:rows*cols]
	return cmp.Or(errs...)
}

// read puts the next values into dst, a stride apart.
func (c *column) read(dst []float64, rows, stride int, buf []parquet.Value) (err error) {
	for row := 0; row < rows; {
		if c.page == nil {
			if c.page, err = c.pages.ReadPage(); err != nil {
				return err
			}
			c.values = c.page.Values()
		}
		n, err := c.values.ReadValues(buf[:min(len(buf), rows-row)])
		for _, v := range buf[:n] {
			if v.IsNull() {
				dst[row*stride] = c.null
				c.counts.Nulls++
			} else {
				dst[row*stride] = c.number(v, &c.counts)
			}
			row++
		}
		switch {
		case errors.Is(err, io.EOF):
			c.release()
		case err != nil:
			return err
		case n == 0:
			return io.ErrNoProgress
		}
	}
	return nil
}

func (c *column) release() {
	if c.page != nil {
		parquet.Release(c.page)
	}
	c.page, c.values = nil, nil
}

func (c *column) close() (err error) {
	if c.release(); c.pages != nil {
		err = c.pages.Close()
	}
	c.pages = nil
	return err
}
