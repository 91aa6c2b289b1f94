package matio

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/spillway-engine/spillway/internal/atomicfile"
	"github.com/spillway-engine/spillway/internal/vector"
	"github.com/spillway-engine/spillway/matrix/matio/internal/spool"
)

// output is a file being written, as a format sees it.
type output struct {
	*bufio.Writer
	ctx        context.Context
	opts       Options
	rows, cols int64 // rows may be unknown until the encoder finishes
	nnz        int64 // so far
	meta       metadata
	closers    []io.Closer // of temporary files
}

// newSpool returns a spool that is closed with the output.
func (o *output) newSpool() *spool.Spool {
	s := spool.New(o.ctx, o.opts.TempDir)
	o.closers = append(o.closers, s)
	return s
}

// encoder writes some format. It takes either all cells or the non-zero entries, in row-major
// order. It may change the entries.
type encoder struct {
	cells   func([]float64) error
	entries func([]Entry) error
	singles func([]float32) error // may be nil; it is cells for a file of float32
	finish  func() error          // may be nil
}

// eachAsText makes a function that writes entries as spell appends them.
func eachAsText(w io.Writer, spell func([]byte, Entry) []byte) func([]Entry) error {
	var text []byte
	return func(entries []Entry) error {
		text = text[:0]
		for _, e := range entries {
			text = spell(text, e)
		}
		_, err := w.Write(text)
		return err
	}
}

// Writer streams a matrix into one file, which takes its name only on [Writer.Commit].
// It is not safe for concurrent use.
type Writer struct {
	path   string
	file   *atomicfile.File
	zip    io.WriteCloser // nil unless the name ends in .gz or .zst
	out    output
	encode encoder

	at      int64 // the number of cells passed
	gaps    bool  // whether cells that are left out are zero
	cells   []float64
	entries []Entry
	err     error // once set, nothing more is written
}

// Create is [CreateContext] with a context that never ends.
func Create(path string, rows, cols int64, opts Options) (*Writer, error) {
	return CreateContext(context.Background(), path, rows, cols, opts)
}

// CreateContext begins a matrix file; rows may be -1 if it is not yet known. A path that
// ends in .gz or .zst is compressed, and missing folders are made. A pipe or device is
// written in place, with no .mtd. Writing fails once ctx ends. The caller must call Commit or Abort.
func CreateContext(ctx context.Context, path string, rows, cols int64, opts Options) (*Writer, error) {
	return create(ctx, path, rows, cols, opts, func(out *output) (encoder, error) { return formats[out.opts.Format].create(out) })
}

func create(ctx context.Context, path string, rows, cols int64, opts Options, begin func(*output) (encoder, error)) (*Writer, error) {
	err := opts.settleForWriting(path)
	if rows < unknown || cols < 0 {
		err = checkShape(rows, cols)
	} else if opts.Names != nil && int64(len(opts.Names)) != cols {
		err = fmt.Errorf("%s for %s", count(int64(len(opts.Names)), "name"), count(cols, "column"))
	}
	if err = cmp.Or(err, checkShape(max(rows, 0), cols)); err != nil {
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	w := &Writer{path: path, out: output{ctx: ctx, opts: opts, rows: rows, cols: cols}}
	if w.file, err = createFile(path); err != nil {
		return nil, err
	}
	var to io.Writer = w.file
	if w.zip = compressor(path, to); w.zip != nil {
		to = w.zip
	}
	w.out.Writer = bufio.NewWriterSize(cancellableWriter{ctx, to}, blockSize)
	if w.encode, err = begin(&w.out); err != nil {
		w.Abort()
		return nil, w.named(err)
	}
	return w, nil
}

// compressor returns what compresses a file of the given name, or nil if nothing does.
func compressor(path string, to io.Writer) io.WriteCloser {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz":
		return gzip.NewWriter(to)
	case ".zst":
		w, _ := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1)) // it fails only for a bad option
		return w
	}
	return nil
}

// cancellableWriter is a writer that stops when a context ends.
type cancellableWriter struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellableWriter) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}

// Sparse reports that the file stores entries, so that WriteEntries is the cheaper way to write it.
func (w *Writer) Sparse() bool { return w.encode.entries != nil }

// named says which file an error is about, unless it does so itself.
func (w *Writer) named(err error) error {
	if about, ok := errors.AsType[*fs.PathError](err); err == nil || ok && about.Path == w.path {
		return err
	}
	return fmt.Errorf("write %s: %w", w.path, err)
}

// room returns how many cells the matrix may have.
func (w *Writer) room() int64 {
	if w.out.rows == unknown {
		return min(maxSide, maxCells/max(w.out.cols, 1)) * w.out.cols
	}
	return w.out.rows * w.out.cols
}

// expect fails the writer if the matrix has no room for so many more cells.
func (w *Writer) expect(cells int) {
	if w.err == nil && int64(cells) > w.room()-w.at {
		w.err = w.named(fmt.Errorf("more cells than %d x %d", max(w.out.rows, 0), w.out.cols))
	}
}

// Write appends cells in row-major order; they need not form whole rows.
func (w *Writer) Write(cells []float64) error {
	w.expect(len(cells))
	for run := range slices.Chunk(cells, 16*chunkLen) {
		if w.err != nil {
			break
		}
		if w.encode.cells != nil {
			w.err = w.named(w.putCells(run))
			continue
		}
		at := place{w.at / w.out.cols, w.at % w.out.cols}
		w.entries = at.appendEntries(w.entries[:0], run, w.out.cols)
		w.err = w.named(w.putEntries(w.entries))
		w.at += int64(len(run))
	}
	return w.err
}

// WriteFloat32 is [Writer.Write] for float32. The file has that type only with [Options.Float32].
func (w *Writer) WriteFloat32(cells []float32) error {
	w.expect(len(cells))
	for run := range slices.Chunk(cells, 16*chunkLen) {
		switch {
		case w.err != nil:
			return w.err
		case w.encode.singles != nil:
			w.at += int64(len(run))
			w.err = w.named(cmp.Or(w.out.ctx.Err(), w.encode.singles(run)))
		default:
			w.cells = resized(w.cells, int64(len(run)))
			vector.Convert(w.cells, run)
			w.err = w.Write(w.cells)
		}
	}
	return w.err
}

// WriteEntries appends entries in row-major order, with no place twice. Once it has been called,
// even with none, the cells that were left out are zero.
func (w *Writer) WriteEntries(entries []Entry) error {
	w.gaps = true
	for run := range slices.Chunk(entries, chunkLen) {
		if w.err == nil {
			w.err = w.named(w.writeEntries(run))
		}
	}
	return w.err
}

func (w *Writer) writeEntries(entries []Entry) error {
	cols, next := w.out.cols, w.at
	w.entries = w.entries[:0]
	for _, e := range entries {
		if e.Row < 0 || e.Col < 0 || e.Col >= cols || e.Row >= w.room()/cols {
			return fmt.Errorf("row %d, column %d is outside the matrix", e.Row+1, e.Col+1)
		}
		if e.Row*cols+e.Col < next {
			return fmt.Errorf("the entry at row %d, column %d is out of order", e.Row+1, e.Col+1)
		}
		if next = e.Row*cols + e.Col + 1; e.Value != 0 {
			w.entries = append(w.entries, e)
		}
	}
	return w.fillTo(next, w.entries)
}

// fillTo writes the cells before end, which are zero but for the given entries.
func (w *Writer) fillTo(end int64, entries []Entry) error {
	if w.encode.cells == nil {
		w.at = end
		return w.putEntries(entries)
	}
	for w.at < end {
		w.cells = resized(w.cells, min(end-w.at, 16*chunkLen))
		clear(w.cells)
		for ; len(entries) > 0; entries = entries[1:] {
			i := entries[0].Row*w.out.cols + entries[0].Col - w.at
			if i >= int64(len(w.cells)) {
				break
			}
			w.cells[i] = entries[0].Value
		}
		if err := w.putCells(w.cells); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) putCells(cells []float64) error {
	for _, v := range cells {
		if v != 0 {
			w.out.nnz++
		}
	}
	w.at += int64(len(cells))
	return cmp.Or(w.out.ctx.Err(), w.encode.cells(cells))
}

func (w *Writer) putEntries(entries []Entry) error {
	w.out.nnz += int64(len(entries))
	return cmp.Or(w.out.ctx.Err(), w.encode.entries(entries))
}

// Commit puts the file and its .mtd in place of any older ones. If it fails to
// write them, the older ones stay as they were.
func (w *Writer) Commit() error {
	defer w.Abort()
	if w.err != nil {
		return w.err
	}
	if err := w.finish(); err != nil {
		return w.named(err)
	}
	o := &w.out
	if !formats[o.opts.Format].described {
		return commit(w.file, w.path, nil)
	}
	m := &o.meta
	if m.Format, m.Rows, m.Cols = o.opts.Format, &o.rows, &o.cols; m.DataType == "" {
		m.DataType, m.ValueType, m.NNZ = "matrix", "double", &o.nnz
	}
	return commit(w.file, w.path, m)
}

func (w *Writer) finish() (err error) {
	o := &w.out
	if o.rows == unknown {
		o.rows = (w.at + max(o.cols, 1) - 1) / max(o.cols, 1)
	}
	if w.gaps {
		err = w.fillTo(w.room(), nil)
	} else if w.at < w.room() {
		err = fmt.Errorf("the cells end before row %d, column %d", w.at/o.cols+1, w.at%o.cols+1)
	}
	if err == nil && w.encode.finish != nil {
		err = w.encode.finish()
	}
	if err == nil {
		err = o.Flush()
	}
	if err == nil && w.zip != nil {
		err = w.zip.Close()
	}
	return cmp.Or(err, w.out.ctx.Err())
}

// Abort discards what was written. After Commit it does nothing, so it can be deferred.
func (w *Writer) Abort() {
	w.err = fmt.Errorf("write %s: %w", w.path, fs.ErrClosed)
	w.file.Abort()
	for _, s := range w.out.closers {
		_ = s.Close() // the content is no longer wanted
	}
}
