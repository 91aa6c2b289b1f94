// Package plug joins matio to the formats whose libraries are too heavy for every program to link.
//
// Such a format only decodes and encodes. What is common to them, such as choosing columns, matching the
// parts of a folder and making a matrix or a frame of the values, is in matio.
package plug

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spillway-engine/spillway/internal/table"
)

// These are set, while the program starts, by importing the packages of the same names under matio.
var (
	Parquet *Columnar
	Arrow   *Columnar
	HDF5    *Arrays
)

// Columnar is a format of typed, named columns.
type Columnar struct {
	Open func(file *io.SectionReader) (File, error)
	// Create begins a file. If nullable is set, missing cells are stored as nulls. Otherwise all fields are floats, and NaN is a value.
	Create func(out io.Writer, fields []table.Field, nullable bool) (table.Sink, error)
}

// File is a columnar file whose schema has been read.
type File interface {
	Columns() []Column
	Rows() int64
	// Metadata returns what the writer stored under a key, or "".
	Metadata(key string) string
	// Scan begins to read the columns at the given places, none of which may be Refused.
	Scan(columns []int) Scanner
}

// Scanner reads some columns of a file from top to bottom.
type Scanner interface {
	// Next returns from 1 to most rows as a new chunk for each column, or else io.EOF.
	Next(most int) (rows int, chunks []Chunk, err error)
	// Skip passes over as many of so many rows as it can without decoding them.
	Skip(rows int64) int64
	Close() error
}

// Seekable is a [File] that may be readable from any row.
type Seekable interface {
	// Seeks reports that its scanners are [Seeker]s.
	Seeks() bool
}

// Seeker is a [Scanner] that can go to any row of its file.
type Seeker interface{ SeekRow(row int64) }

// Layout says what a column has in each row.
type Layout uint8

// The layouts.
const (
	Flat   Layout = iota // one value
	Nulls                // nothing, in a column with no type; its chunks are empty
	Lists                // a list of numbers
	Sparse               // a list of numbers, of which the zeros may be left out
)

// Column describes a column as the file stores it.
type Column struct {
	Name   string
	Layout Layout
	// Type is that of the values, or of the lists' elements.
	Type table.Type
	// Unsigned says that Ints hold the bits of 64-bit unsigned integers.
	Unsigned bool
	// Refused, if it is set, says what the column holds, which cannot be read.
	Refused string
}

// Arrays is a format of named arrays, whose library opens files for itself.
type Arrays struct {
	// Open opens the array of a name, or the only one if the name is empty.
	Open func(path, name string) (Array, error)
	// Create makes a file with a matrix of doubles, whose rows are -1 if they are not yet known.
	Create func(path, name string, rows, cols int64) (Appender, error)
}

// Array is an open array of numbers.
type Array interface {
	Name() string
	Shape() []int64
	// Kind is 'f', 'i' or 'u', for cells that Read gives as float64, int64 or uint64.
	Kind() byte
	// Read fills dst with so many rows from the first, each cell in 8 bytes of the machine's order.
	Read(dst []byte, first, rows int64) error
	Close() error
}

// Appender takes whole rows. Close ends the file.
type Appender interface {
	Append(cells []float64) error
	Close() error
}

// Guard runs library code on the content of a file. A damaged file can make it panic, or end
// with an io.EOF that is not the end of the table, so the cause is kept only as words.
// A mapped file that has been cut short since can make it fault.
func Guard(format string, do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("the %s file is damaged or cut short: %s", format, err.Error())
		}
	}()
	return do()
}
