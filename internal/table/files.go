package table

import (
	"context"

	"github.com/spillway-engine/spillway/internal/backing"
)

// Files reads and writes the files of tables and lists. O is the type of their options, and M that of a matrix's reader.
type Files[O, M any] interface {
	// Probe says what a path holds, and reads no more than its start. It leaves a pipe alone.
	Probe(ctx context.Context, path string, opts O) (Probe, error)
	Open(ctx context.Context, path string, opts O, request Request) (Reader, error)
	// OpenMatrix opens a matrix. If its format stores columns apart, needed, unless it is nil, is given their names and may
	// mark some to read. kept marks those that are read, which has all the elements of a list or none. It is nil for all.
	OpenMatrix(ctx context.Context, path string, opts O, needed func(names []string) []bool) (matrix M, kept []bool, err error)
	// InPlace returns the cells of a matrix that is open and unread, or nil unless they can be read at any place in one plain file.
	// Their Close then closes the file, and the reader gives nothing more.
	InPlace(matrix M) backing.Cells
	// OpenGraph opens an edge list, and numbers the ids that occur in rising order. Closing links closes ids too.
	OpenGraph(ctx context.Context, path string, opts O) (links M, ids Source, err error)
	// Create begins a file that will have so many rows. It takes its name when the sink is closed.
	Create(ctx context.Context, path string, opts O, fields []Field, rows int64) (Writer, error)
	// ListItems returns the path and the name of each item of a list. names is nil if none has one.
	ListItems(path string) (paths, names []string, err error)
	// WriteList makes the folder of a list whose items have the given names, which may be empty.
	// write must put an item at a path. The list appears whole or not at all.
	WriteList(path, format string, names []string, write func(item int, path string) error) error
}

// Probe is what a path holds.
type Probe struct {
	// DataType is "matrix", "scalar", "frame" or "list" if an .mtd file says so, and else "".
	DataType string
	// Format is "" for a scalar, a list or a pipe.
	Format string
	// Tabular says that the format has named columns, which may hold text.
	Tabular bool
}

// Reader is an open file. All columns of a text file are String, unless the request is Typed.
type Reader interface {
	Source
	// Schema returns the type that the request or the .mtd file gives each field, or nil if neither does.
	Schema() []Type
	// Notices says what was guessed or skipped. Call it after the last batch.
	Notices() []string
}

// Writer is a file being written.
type Writer interface {
	Sink
	// Abort discards the file, unless Close has succeeded. It should be deferred.
	Abort()
}
