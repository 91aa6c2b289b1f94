package matio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spillway-engine/spillway/internal/vector"
)

// source is an open file of some format. It gives either cells or entries: each function fills
// dst, unless it returns an error, which is io.EOF after the last.
type source struct {
	rows, cols int64 // rows may be unknown for cells
	names      []string
	cells      func(dst []float64) (int, error)
	entries    func(dst []Entry) (int, error)
	// skip, if set, passes over as many of so many cells as it can without decoding them.
	skip   func(cells int64) (int64, error)
	sorted bool // the entries come in row-major order, with no place twice
	// single says that all cells are stored as floats of up to 32 bits. singles, if set, is cells for float32.
	single  bool
	singles func(dst []float32) (int, error)
	// anywhere, if set, turns the source into one that is read at any place.
	anywhere func() randomAccess
}

// Reader streams one matrix, through either Read or ReadEntries. It is not safe for concurrent use.
type Reader struct {
	in      *input
	format  string
	src     *source
	cells   func([]float64) (int, error) // set by the first Read
	entries func([]Entry) (int, error)   // or by the first ReadEntries
	count   int64                        // of cells that src gave
	err     error                        // the end of the stream, once reached
	doubles []float64                    // on their way to float32
	lent    bool                         // another closes the input
}

// Open is [OpenContext] with a context that never ends.
func Open(path string, opts Options) (*Reader, error) {
	return OpenContext(context.Background(), path, opts)
}

// OpenContext opens the matrix in a file, a pipe or a folder of part files, and reads enough to
// know its columns. For IJV text, LIBSVM and edge lists that is a first pass over all of it.
// It is an error for opts to contradict PATH.mtd. Opening and reading fail once ctx ends.
func OpenContext(ctx context.Context, path string, opts Options) (*Reader, error) {
	r := &Reader{in: &input{ctx: ctx, path: path}}
	if err := r.closeAfter(r.open(opts)); err != nil {
		return nil, err
	}
	return r, nil
}

// closeAfter closes a reader that could not be opened, and returns the cause with its place.
func (r *Reader) closeAfter(err error) error {
	if err = r.in.place(err); err != nil {
		_ = r.in.close() // it was only read
	}
	return err
}

func (r *Reader) open(opts Options) (err error) {
	if r.format, err = r.in.begin(opts); err != nil {
		return err
	}
	return r.openMatrix()
}

// begin opens the input, and settles its options and its format.
func (in *input) begin(opts Options) (format string, err error) {
	if in.meta, in.described, err = readMetadata(in.path); err != nil {
		return "", err
	}
	if dataType := strings.ToLower(in.meta.DataType); dataType == "list" || dataType == "frame" && !in.text {
		return "", unsupported("data_type %q is not supported here, but the .mtd file says that it is one", dataType)
	}
	if err := in.findParts(); err != nil {
		return "", err
	}
	if in.meta.isScalar() {
		return "", ErrScalar
	}
	if in.opts, err = in.meta.merge(opts); err != nil {
		return "", err
	}
	return in.detect()
}

func (r *Reader) openMatrix() (err error) {
	in := r.in
	if in.opts.Drop != nil && formats[r.format].openTable == nil {
		return unsupported("drop applies to CSV, Parquet and Arrow, and the file is %s", formats[r.format].title)
	}
	if r.src, err = formats[r.format].open(in); err != nil {
		return err
	}
	if err := checkShape(max(r.src.rows, 0), r.src.cols); err != nil {
		return err
	}
	if want := in.opts.Rows; want != unknown && want != r.src.rows {
		return fmt.Errorf("found %s, but rows=%d", count(r.src.rows, "row"), want)
	}
	if want := in.opts.Cols; want != unknown && want != r.src.cols {
		return fmt.Errorf("found %s, but cols=%d", count(r.src.cols, "column"), want)
	}
	return nil
}

// place makes a fault of the content a ParseError, and leaves other errors as they are.
func (in *input) place(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return err
	case in.ctx.Err() != nil:
		return in.ctx.Err()
	case errors.As(err, new(*ParseError)), errors.As(err, new(*fs.PathError)):
		return err
	}
	return &ParseError{Path: in.path, Err: err}
}

// Format returns the format, as [Options] names it.
func (r *Reader) Format() string { return r.format }

// Sparse reports that the file stores entries, so that ReadEntries is the cheaper way to read it.
func (r *Reader) Sparse() bool { return r.src.entries != nil }

// Cols returns the number of columns.
func (r *Reader) Cols() int64 { return r.src.cols }

// Rows returns the number of rows. For CSV, until reading has returned [io.EOF], that
// is the number that the options or the metadata claim, or else -1.
func (r *Reader) Rows() int64 { return r.src.rows }

// Names returns the column names, or nil if the file has none.
func (r *Reader) Names() []string { return r.src.names }

var errTwoWays = errors.New("a matio.Reader gives either cells or entries, not both")

// Read fills dst with the next cells, in row-major order; dst need not hold whole
// rows. It returns fewer than len(dst) only with an error, which is [io.EOF] after
// the last cell. The file is known to be sound only once that is reached.
func (r *Reader) Read(dst []float64) (n int, err error) {
	switch {
	case r.entries != nil:
		return 0, errTwoWays
	case r.cells != nil:
	case r.Sparse():
		r.cells = cellsOf(r.sortedEntries(), r.src.rows, r.src.cols)
	default:
		r.cells = r.countedCells
	}
	return readThrough(r, r.cells, dst)
}

// Float32 reports that the file stores floats of up to 32 bits, so that ReadFloat32 rounds nothing.
func (r *Reader) Float32() bool { return r.src.single }

// ReadFloat32 is [Reader.Read] for float32. The two may be called in turn.
func (r *Reader) ReadFloat32(dst []float32) (n int, err error) {
	if _, err := r.Read(nil); err != nil {
		return 0, err
	}
	if r.src.singles != nil {
		n, err = readThrough(r, r.src.singles, dst)
		r.count += int64(n)
		return n, err
	}
	for n < len(dst) && err == nil {
		var got int
		r.doubles = resized(r.doubles, int64(min(len(dst)-n, convertLen)))
		got, err = r.Read(r.doubles)
		vector.Convert(dst[n:n+got], r.doubles)
		n += got
	}
	return n, err
}

// Skip passes over the next rows, as if Read had given them, and returns [io.EOF] if there are fewer.
// It seeks in HDF5 and plain .npy files and between Parquet's row groups, and reads all else.
// Read must have stopped at the end of a row.
//
// Deprecated: it serves this module's engine, whose ranks each read a part of a file.
func (r *Reader) Skip(rows int64) error {
	cols := r.src.cols
	if rows < 0 {
		return fmt.Errorf("cannot skip %d rows", rows)
	}
	_, err := r.Read(nil)
	if cols == 0 {
		return err
	}
	left := min(rows, maxCells/cols+1) * cols
	for run := make([]float64, min(left, 16*chunkLen)); left > 0 && err == nil; {
		if r.src.skip != nil {
			n, failed := r.src.skip(left)
			r.count, left, r.err = r.count+n, left-n, r.in.place(failed)
		}
		var n int
		n, err = r.Read(run[:min(left, int64(len(run)))])
		left -= int64(n)
	}
	if left == 0 && errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// ReadEntries fills dst with the next entries, and ends as Read does. Unless [Options.Sorted] is
// set they come in any order, may be zero, and add up where a place comes more than once.
func (r *Reader) ReadEntries(dst []Entry) (n int, err error) {
	switch {
	case r.cells != nil:
		return 0, errTwoWays
	case r.entries != nil:
	case !r.Sparse():
		r.entries = entriesOf(r.countedCells, r.src.cols)
	case r.in.opts.Sorted:
		r.entries = withoutZeros(r.sortedEntries())
	default:
		r.entries = r.src.entries
	}
	return readThrough(r, r.entries, dst)
}

func readThrough[T any](r *Reader, read func([]T) (int, error), dst []T) (n int, err error) {
	if r.err = cmp.Or(r.err, r.in.ctx.Err()); r.err == nil {
		n, err = read(dst)
		r.err = r.in.place(err)
	}
	return n, r.err
}

func (r *Reader) countedCells(dst []float64) (int, error) {
	n, err := r.src.cells(dst)
	if r.count += int64(n); errors.Is(err, io.EOF) && r.src.cols > 0 {
		r.src.rows = r.count / r.src.cols
	}
	return n, cmp.Or(r.in.ctx.Err(), err)
}

func (r *Reader) sortedEntries() func([]Entry) (int, error) {
	if r.src.sorted {
		return r.src.entries
	}
	return r.in.sorted(r.src.entries, r.src.cols, false)
}

// Notices returns lines for the user that say what was guessed, skipped or filled
// in, or nil if nothing was. Call it after the last read.
func (r *Reader) Notices() []string {
	return notices(r.in.path, r.in.notes)
}

func notices(path string, notes []string) []string {
	if len(notes) == 0 {
		return nil
	}
	return []string{path + ": " + strings.Join(notes, "; ")}
}

// Close closes the file and frees all that reading took. A second call does nothing.
func (r *Reader) Close() error {
	r.err = fs.ErrClosed
	if r.lent {
		return nil
	}
	return r.in.close()
}
