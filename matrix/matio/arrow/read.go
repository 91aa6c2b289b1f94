package arrow

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/spillway-engine/spillway/matrix/matio/internal/plug"
)

// mostRatio is the most by which Zstandard expands its input: a block of 4 bytes may give 128 KiB. LZ4 expands it less.
const mostRatio = 32 << 10

// batches is the library's reader of a file or of a stream. A batch is valid until the next is read.
type batches interface {
	Schema() *arrow.Schema
	Read() (arrow.RecordBatch, error)
}

// file is an Arrow file or stream whose schema has been read.
type file struct {
	data   *io.SectionReader
	schema *arrow.Schema
	fields []field
	rows   int64
	tops   []int64 // the first row of each batch
	isFile bool    // and not a stream
}

func open(data *io.SectionReader) (plug.File, error) {
	f := &file{data: data}
	return f, guarded(func() error {
		f.rows, f.tops, f.isFile = survey(data)
		r, err := f.begin(nil)
		if err != nil {
			return err
		}
		f.schema = r.Schema()
		for _, column := range f.schema.Fields() {
			f.fields = append(f.fields, describe(column))
		}
		return nil
	})
}

// begin returns a reader at the first batch. It holds only memory that the collector frees, and content, which may be nil.
func (f *file) begin(content mapping) (batches, error) {
	size := f.data.Size()
	data := io.NewSectionReader(f.data, 0, size)
	options := []ipc.Option{ipc.WithBodySizeLimit(size), ipc.WithMetadataSizeLimit(size), ipc.WithAllocator(bounded{memory.NewGoAllocator(), size * mostRatio})}
	switch {
	case content != nil:
		return ipc.NewMappedFileReader(content, options...)
	case f.isFile:
		return ipc.NewFileReader(data, options...)
	}
	return ipc.NewReader(data, options...)
}

// bounded refuses a buffer that the file could not fill. The library allocates what a compressed one claims.
type bounded struct {
	memory.Allocator
	most int64
}

// maxBuffer bounds one column of one batch.
const maxBuffer = 16 << 30

func (b bounded) Allocate(size int) []byte {
	if int64(size) > min(b.most, maxBuffer) {
		panic(fmt.Sprintf("a buffer claims %d bytes", size))
	}
	return b.Allocator.Allocate(size)
}

func (b bounded) Reallocate(size int, old []byte) []byte {
	buf := b.Allocate(size)
	copy(buf, old)
	return buf
}

func (f *file) Rows() int64 { return f.rows }

func (f *file) Columns() []plug.Column {
	columns := make([]plug.Column, len(f.fields))
	for i, field := range f.fields {
		columns[i] = field.Column
	}
	return columns
}

func (f *file) Metadata(key string) string {
	value, _ := f.schema.Metadata().GetValue(key)
	return value
}

func (f *file) Scan(columns []int) plug.Scanner { return &scanner{file: f, columns: columns} }

// scanner holds one batch of the file, and gives it out in runs of rows. A file is mapped, since one batch may
// be all of it: then, unless it is compressed, only the columns that are asked for are touched.
type scanner struct {
	*file
	content mapping
	columns []int
	batches batches
	batch   arrow.RecordBatch
	at      int // the first row of the batch that has not been given
	// In a file, next is the batch to read next, and start the row of it to begin with.
	next, start int
}

func (f *file) Seeks() bool { return f.isFile }

func (s *scanner) SeekRow(row int64) {
	after, _ := slices.BinarySearch(s.tops, row+1)
	if at := int(row - s.tops[after-1]); s.batch != nil && s.next == after {
		s.at = at
	} else {
		s.batch, s.next, s.start = nil, after-1, at
	}
}

func (s *scanner) Next(most int) (int, []plug.Chunk, error) {
	for s.batch == nil || int64(s.at) >= s.batch.NumRows() {
		if err := guarded(s.nextBatch); err != nil {
			return 0, nil, err
		} else if s.batch == nil {
			return 0, nil, io.EOF
		}
	}
	first, rows := s.at, min(most, int(s.batch.NumRows())-s.at)
	s.at += rows
	chunks := make([]plug.Chunk, len(s.columns))
	err := plug.Each(len(chunks), 1, func(i int) error {
		return guarded(func() error {
			chunks[i] = s.fields[s.columns[i]].read(s.batch.Column(s.columns[i]), first, rows)
			return nil
		})
	})
	s.content.shed()
	_, changed := s.data.ReadAt(make([]byte, 1), 0) // fails if the file has changed under the mapping
	return rows, chunks, cmp.Or(changed, err)
}

// nextBatch leaves s.batch nil at the end.
func (s *scanner) nextBatch() (err error) {
	if s.batches == nil {
		if s.isFile && s.content == nil {
			s.content = mapped(s.data)
		}
		if s.batches, err = s.begin(s.content); err != nil {
			return err
		}
	}
	s.batch, s.at, s.start = nil, s.start, 0
	batch, err := s.read()
	if err == io.EOF { //nolint:errorlint // one that is wrapped is an end within a message
		return nil
	}
	if err == nil {
		s.batch = batch
	}
	return err
}

func (s *scanner) read() (arrow.RecordBatch, error) {
	file, isFile := s.batches.(*ipc.FileReader)
	if !isFile {
		return s.batches.Read()
	} else if s.next == file.NumRecords() {
		return nil, io.EOF
	}
	s.next++
	return file.RecordBatchAt(s.next - 1)
}

func (*scanner) Skip(int64) int64 { return 0 }

func (s *scanner) Close() error {
	content := s.content
	s.batches, s.batch, s.content = nil, nil, nil
	return content.close()
}
