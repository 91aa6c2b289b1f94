// Package matio reads and writes matrix files as streams, so a file may be larger than memory.
//
// The formats are CSV and its kin, Matrix Market, IJV text, LIBSVM, edge lists, NumPy's .npy
// and .npz, SciPy's sparse .npz and SystemDS's binary blocks. A program that imports the packages
// parquet, arrow and hdf5 under this one has those formats too. Any of them is read or
// written either as cells in row-major order or as entries.
//
// # Reading
//
// Each setting comes from [Options], or else from the JSON file PATH.mtd, or else from the
// content. A path may name a file, a pipe or a folder of part files, compressed with gzip, bzip2
// or Zstandard, or not. Text may start with a byte-order mark, end its lines in any way, and hold blank
// lines and comments. Whatever was guessed, skipped or filled in is told by [Reader.Notices].
// Whatever is ambiguous is a [ParseError]. A line may be up to 256 MiB long.
//
// # Writing
//
// A file appears whole or not at all, with a PATH.mtd beside it if the format does not describe
// itself. Every double reads back exactly, but formats that leave zeros out also leave out -0.
package matio

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spillway-engine/spillway/csr"
)

// Options settles how a file is read or written. The zero value gives nothing.
// Errors and notices call each option by its name in DML, given here in brackets.
type Options struct {
	// Format [format] is "csv", "tsv", "mm", "text" (IJV), "libsvm", "edges", "npy", "npz",
	// "parquet", "arrow", "hdf5" or "binary". Any other gives an error that wraps [errors.ErrUnsupported].
	// It is detected for reading. For writing it follows the file's name, or else is "csv".
	Format string
	// Rows and Cols [rows, cols], if positive, are the shape that a file being read must have.
	Rows, Cols int64
	// Separator [sep] lies between cells. " " stands for any run of blanks. It is
	// detected among , ; | tab and blanks. For writing it is "," in CSV and " " elsewhere.
	Separator string
	// Decimal [dec] is the decimal mark of the text being read, "." or ",". The other one may
	// then group thousands. It is detected in CSV, IJV and edge lists.
	Decimal string
	// Skip [skip] is the number of lines to pass over at the top of the text.
	Skip int64
	// Header [header] says whether a line of column names comes first. It is detected
	// if that line has words and no number, and is written if there are Names.
	Header *bool
	// Drop [drop] lists the columns of a CSV, Parquet or Arrow file to leave out, each by its name
	// or else by its number from 1.
	Drop []string
	// Index [index] keeps the row names that pandas or R stored with a table, which are otherwise left out.
	Index bool
	// Default [default] is the value of an empty cell; if nil, 0 in CSV and NaN in Parquet and Arrow. A row of
	// only empty cells is skipped, unless Default, Rows or an .mtd file shows that it is data.
	Default *float64
	// Fill [fill], if false, makes an empty cell an error.
	Fill *bool
	// NAStrings [naStrings] are read as NaN. If nil they are NA, N/A, n/a, #N/A,
	// <NA>, null, NULL, None and ?.
	NAStrings []string
	// IndexSeparator [indSep] lies between an index and its value in LIBSVM, ":" if empty.
	IndexSeparator string
	// Base [base] is the first index, 0 or 1, in the text being read. If nil it is 1 in IJV,
	// 0 in an edge list, and in LIBSVM 1 unless a 0 occurs.
	Base *int64
	// Member [member, dataset] names the array in an .npz or HDF5 file. If it is empty, the first of an
	// .npz file is read, or the only one of an HDF5 file, and "arr_0" or "data" is written.
	Member string
	// Sorted makes [Reader.ReadEntries] give row-major order, with no place twice and no zeros.
	Sorted bool
	// TempDir holds temporary files, which sorting, transposing and reading a pipe twice need for
	// large inputs. If it is empty they go to $TMPDIR, or else to /var/tmp or the system's folder.
	TempDir string

	// Names are the column names to write, in place of C1, C2...
	Names []string
	// Sparse [sparse] writes zeros in CSV as empty cells, where that is unambiguous, and
	// writes an .npz file as SciPy's CSR.
	Sparse bool
	// Float32 [value_type="fp32"] writes float32 in place of doubles, in .npy, dense .npz, Parquet and Arrow.
	Float32 bool
}

// Entry is one cell of a matrix. Its Row and Col count from 0.
type Entry = csr.Entry

// ParseError reports content that cannot be read as a matrix.
type ParseError struct {
	Path string
	// Line is the line of the file, and Column the cell within it, both from 1.
	// Each is 0 if the fault has no such place.
	Line, Column int64
	Err          error
}

func (e *ParseError) Error() string {
	switch {
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	case e.Column == 0:
		return fmt.Sprintf("%s: line %d: %v", e.Path, e.Line, e.Err)
	}
	return fmt.Sprintf("%s: line %d, column %d: %v", e.Path, e.Line, e.Column, e.Err)
}

// Unwrap returns the cause.
func (e *ParseError) Unwrap() error { return e.Err }

// unsupportedError is an [errors.ErrUnsupported] with words of its own.
type unsupportedError string

func unsupported(format string, args ...any) error {
	return unsupportedError(fmt.Sprintf(format, args...))
}

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

// settle gives the format its one name, and refuses settings that nothing could follow.
func (o *Options) settle() (err error) {
	if strings.EqualFold(o.Format, "tsv") && o.Separator == "" {
		o.Separator = "\t"
	}
	if o.Format, err = formatNamed(o.Format); err != nil {
		return err
	}
	inCells := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("+-.\"#\r\n", r)
	}
	switch {
	case strings.ContainsFunc(o.Separator, inCells):
		return fmt.Errorf("sep=%q cannot separate numbers", o.Separator)
	case strings.ContainsFunc(o.IndexSeparator, inCells), strings.ContainsAny(o.IndexSeparator, " \t"+o.Separator):
		return fmt.Errorf("indSep=%q cannot separate an index from its value", o.IndexSeparator)
	case o.Decimal != "" && o.Decimal != "." && o.Decimal != ",":
		return fmt.Errorf(`dec=%q is neither "." nor ","`, o.Decimal)
	case o.Base != nil && *o.Base != 0 && *o.Base != 1:
		return fmt.Errorf("base=%d is neither 0 nor 1", *o.Base)
	case o.Skip < 0:
		return fmt.Errorf("skip=%d is negative", o.Skip)
	}
	return nil
}

// settleForWriting is settle for the options of a file that is to be written.
func (o *Options) settleForWriting(path string) error {
	o.Format = cmp.Or(o.Format, FormatOf(path), formatCSV)
	if err := o.settle(); err != nil || !o.Float32 {
		return err
	}
	if o.Format == formatNPY || o.Format == formatNPZ && !o.Sparse || o.Format == formatParquet || o.Format == formatArrow {
		return nil
	}
	return unsupported(`value_type="fp32" is for npy, dense npz, parquet and arrow`)
}

const (
	// unknown stands for a size that is not given.
	unknown = -1
	// maxSide and maxCells keep counts of cells and bytes far from overflow.
	maxSide  = 1 << 40
	maxCells = 1 << 60
)

// checkShape refuses a shape that no matrix can have.
func checkShape(rows, cols int64) error {
	switch {
	case rows < 0 || cols < 0:
		return fmt.Errorf("a matrix cannot be %d x %d", rows, cols)
	case rows > maxSide || cols > maxSide || rows > 0 && cols > maxCells/rows:
		return fmt.Errorf("a %d x %d matrix is beyond the limits of 2^40 rows or columns and 2^60 cells", rows, cols)
	}
	return nil
}

// count gives "1 cell" or "2 cells".
func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "ry"); ok {
		noun = stem + "rie"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
