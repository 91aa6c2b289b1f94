package matio

import (
	"fmt"

	"github.com/spillway-engine/spillway/internal/decimal"
)

// openArray reads the values of a dense Matrix Market file, which come column by column.
func (f *mmFile) openArray() *source {
	t := &triples{mark: markNamed(f.in.opts.Decimal), na: newNASet(f.in.opts.NAStrings)}
	p := &parser[float64, struct{}]{lines: f.lines, parse: t.parseValues, finish: f.finish}
	p.accept = func(b *batch[float64, struct{}]) error {
		if f.seen += int64(len(b.items)); f.seen > f.want {
			return f.tooMany()
		}
		return nil
	}
	src, values := &source{rows: f.rows, cols: f.cols}, p.start()
	switch {
	case f.mirror != 0:
		src.entries = f.triangle(values)
	case f.rows <= 1 || f.cols <= 1:
		src.cells = values
	default:
		src.cells = lazily(func() (func([]float64) (int, error), error) {
			file := f.in.newSpool()
			err := eachRun(values, func(cells []float64) error {
				_, err := file.Write(bytesOf(cells))
				return err
			})
			return refilling((&transposer{file: file, element: nativeDouble, rows: f.rows, cols: f.cols, left: f.rows * f.cols}).next), err
		})
	}
	return src
}

// parseValues appends the values of a block that has one on each line.
func (t *triples) parseValues(b block, values []float64) (_ []float64, none struct{}, _ error) {
	for numbers := decimal.New(t.mark.char()); len(b.text) > 0; {
		start := skipBlanks(b.text, 0)
		if v, end := numbers.Float(b.text, start); end > start && b.text[end] == '\n' && !t.na.numeric {
			values, b.text, b.line = append(values, v), b.text[end+1:], b.line+1
			continue
		}
		if line := trim(b.first()); !isComment(line) {
			if fields, _ := fieldsOf(nil, line, blanks, 2); len(fields) > 1 {
				return values, none, b.fail(2, fmt.Errorf("the line should hold one value, but is %.60q", line))
			}
			v, err := t.value(line)
			if err != nil {
				return values, none, b.fail(1, err)
			}
			values = append(values, v)
		}
		b.take()
	}
	return values, none, nil
}

// triangle gives the entries of a matrix whose lower triangle is stored.
func (f *mmFile) triangle(read func([]float64) (int, error)) func([]Entry) (int, error) {
	var below, col int64 // how far under the diagonal each column starts
	if f.mirror < 0 {
		below = 1
	}
	row, values := below, make([]float64, chunkLen)
	var entries []Entry
	return refilling(func() ([]Entry, error) {
		n, err := read(values)
		entries = entries[:0]
		for _, v := range values[:n] {
			entries = append(entries, Entry{Row: row, Col: col, Value: v})
			if row++; row == f.rows {
				col++
				row = col + below
			}
		}
		entries, _ = f.addImages(entries)
		return entries, err
	})
}
