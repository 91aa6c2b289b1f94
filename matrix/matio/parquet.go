package matio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spillway-engine/spillway/matrix/matio/internal/plug"
)

var errNoParquet = unsupported(`Parquet is supported only in a program that has import _ "github.com/spillway-engine/spillway/matrix/matio/parquet"`)

func openParquet(in *input) (*source, error) {
	if plug.Parquet == nil {
		return nil, errNoParquet
	}
	o := &in.opts
	request := plug.Request{
		Null: *cmp.Or(o.Default, new(math.NaN())),
		Keep: func(names []string) ([]bool, error) { return columnsToKeep(o.Drop, names, int64(len(names))) },
	}
	var total plug.Counts
	parts := len(in.parts)
	return stack(in, func(p *part) (*source, error) {
		file, err := p.seekable()
		if err != nil {
			return nil, err
		}
		table, err := plug.Parquet.Open(file, request)
		if err != nil {
			return nil, err
		}
		in.closers = append(in.closers, table.Close)
		names := table.Names()
		for _, name := range names {
			if name == "__index_level_0__" {
				in.note("kept the column %q, which is pandas' row index (drop= leaves it out)", name)
			}
		}
		return &source{rows: table.Rows(), cols: int64(len(names)), names: names, skip: table.Skip, cells: func(dst []float64) (int, error) {
			n, err := table.Read(dst)
			if !errors.Is(err, io.EOF) {
				return n, err
			}
			counts := table.Counts()
			total.Nulls, total.Rounded = total.Nulls+counts.Nulls, total.Rounded+counts.Rounded
			if o.Fill != nil && !*o.Fill && total.Nulls > 0 {
				return n, fmt.Errorf("found %s, and fill=FALSE", count(total.Nulls, "empty cell"))
			}
			if parts--; parts == 0 {
				in.noteCount("rounded %s too large for a double to hold exactly", total.Rounded, "integer")
			}
			if parts == 0 && o.Default == nil {
				in.noteCount("read %s as NaN", total.Nulls, "missing value")
			}
			return n, err
		}}, nil
	})
}

// maxParquetCols bounds the memory of a writer, which has buffers for each column.
const maxParquetCols = 1 << 16

func createParquet(out *output) (encoder, error) {
	if plug.Parquet == nil {
		return encoder{}, errNoParquet
	}
	if out.cols == 0 || out.cols > maxParquetCols {
		return encoder{}, unsupported("a Parquet file may have 1 to %d columns, not %d; .npy has no such limit", maxParquetCols, out.cols)
	}
	names := make([]string, out.cols)
	for i := range names {
		names[i] = out.nameOf(int64(i))
	}
	e, err := plug.Parquet.Create(out, names)
	if err != nil {
		return encoder{}, err
	}
	return encoder{cells: e.Write, finish: e.Close}, nil
}
