package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// A page of numbers takes at most valueBytes for each, and spareBytes besides, in any encoding.
	valueBytes = 64
	spareBytes = 64 << 10
	// headerBytes is enough for most page headers.
	headerBytes = 512
)

// checkPages holds the sizes that a chunk's pages claim against the file and its footer.
// The library allocates them on trust.
func checkPages(file *io.SectionReader, chunk *format.ColumnMetaData) error {
	at := cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset)
	end := at + min(chunk.TotalCompressedSize, file.Size()-at)
	r := bufio.NewReaderSize(nil, headerBytes)
	for left := chunk.NumValues; left > 0; {
		rest := io.NewSectionReader(file, at, max(end-at, 0))
		r.Reset(rest)
		var header format.PageHeader
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(&header); err != nil {
			return fmt.Errorf("the page at byte %d: %w", at, err)
		}
		taken, _ := rest.Seek(0, io.SeekCurrent) // cannot fail
		body := at + taken - int64(r.Buffered())
		values, err := checkHeader(&header, chunk, end-body, left)
		if err == nil && chunk.Codec == format.Snappy {
			err = checkSnappy(file, body, &header)
		}
		if err != nil {
			return fmt.Errorf("the page at byte %d %w", at, err)
		}
		at, left = body+int64(header.CompressedPageSize), left-values
	}
	return nil
}

// checkHeader returns the number of a page's values, given the bytes and the values that are left of its chunk.
func checkHeader(h *format.PageHeader, chunk *format.ColumnMetaData, bytesLeft, valuesLeft int64) (values int64, err error) {
	switch h.Type {
	case format.DataPage:
		values = int64(h.DataPageHeader.V.NumValues)
	case format.DataPageV2:
		values = int64(h.DataPageHeaderV2.V.NumValues)
	default:
	}
	stored, unpacked, words := int64(h.CompressedPageSize), int64(h.UncompressedPageSize), int64(h.DictionaryPageHeader.V.NumValues)
	switch {
	case stored < 0 || stored > bytesLeft:
		err = fmt.Errorf("claims %d bytes, where %d are left", stored, bytesLeft)
	case values < 0 || values > valuesLeft:
		err = fmt.Errorf("claims %d values, where %d are left", values, valuesLeft)
	case unpacked > chunk.TotalUncompressedSize && (unpacked-spareBytes)/valueBytes > chunk.NumValues: // some writers get the total wrong
		err = fmt.Errorf("claims to unpack to %d bytes, of its column's %d", unpacked, chunk.TotalUncompressedSize)
	case words > 8*unpacked:
		err = fmt.Errorf("claims %d values in %d bytes", words, unpacked)
	}
	return values, err
}

// checkSnappy checks the length that a Snappy block starts with.
func checkSnappy(file io.ReaderAt, body int64, h *format.PageHeader) error {
	var levels int64 // they come first, and are not compressed
	if v2 := &h.DataPageHeaderV2.V; h.Type == format.DataPageV2 {
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			return nil
		}
		levels = int64(v2.RepetitionLevelsByteLength) + int64(v2.DefinitionLevelsByteLength)
	}
	start := make([]byte, min(max(int64(h.CompressedPageSize)-levels, 0), binary.MaxVarintLen64))
	if _, err := file.ReadAt(start, body+levels); err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	if size, _ := binary.Uvarint(start); size > uint64(max(h.UncompressedPageSize, 0)) {
		return fmt.Errorf("claims to unpack to %d bytes, and its header says %d", size, h.UncompressedPageSize)
	}
	return nil
}
