// Package plug joins matio to a format whose library is too heavy for every program to link.
package plug

import "io"

// Request says how to read a table.
type Request struct {
	// Keep tells which of the named columns to read. It gives nil for all.
	Keep func(names []string) ([]bool, error)
	// Null is the value of a missing cell.
	Null float64
}

// Counts tell of the cells read so far that were missing, and of the integers that a double could not hold.
type Counts struct{ Nulls, Rounded int64 }

// Table is an open table of numbers.
type Table interface {
	Rows() int64
	Names() []string
	// Read gives the next cells in row-major order, and io.EOF after the last.
	Read(dst []float64) (int, error)
	// Skip passes over as many of so many cells as it can without decoding them.
	Skip(cells int64) (int64, error)
	Counts() Counts
	Close() error
}

// Encoder takes cells in row-major order. Close ends the file.
type Encoder interface {
	Write(cells []float64) error
	Close() error
}

// Format reads and writes tables.
type Format struct {
	Open   func(file *io.SectionReader, request Request) (Table, error)
	Create func(out io.Writer, names []string) (Encoder, error)
}

// Parquet is set, while the program starts, by importing the package matio/parquet.
var Parquet *Format
