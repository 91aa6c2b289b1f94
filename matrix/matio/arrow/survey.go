package arrow

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// The library allocates whatever a length in the metadata claims, and a process cannot recover from that.
// So all metadata is looked through first, which also counts the rows.

// The places of fields in the tables of Arrow's File.fbs, Message.fbs and Schema.fbs.
const (
	footerSchema, footerDictionaries, footerBatches                = 1, 2, 3
	messageKind, messageHeader, messageBodyLength, messageMetadata = 1, 2, 3, 4
	schemaFields, schemaMetadata                                   = 1, 2
	fieldChildren, fieldMetadata                                   = 5, 6
	batchLength, batchBuffers, batchVariadicCounts                 = 0, 2, 4
	dictionaryData                                                 = 1
)

const (
	blockBytes = 24
	maxDepth   = 64
)

var errLength = errors.New("a length in its metadata is beyond the file")

// surveyor panics at a fault, as the flatbuffers library does, and runs under a guard.
type surveyor struct {
	data *io.SectionReader
	rows int64
	tops []int64 // the first row of each batch
	// room is how many more items the current piece of metadata could hold.
	room int
}

// survey returns the rows of a file or a stream, the first row of each batch, and which of the two it is.
func survey(data *io.SectionReader) (rows int64, tops []int64, isFile bool) {
	s := &surveyor{data: data}
	if isFile = bytes.Equal(s.read(0, int64(len(ipc.Magic))), ipc.Magic); isFile {
		s.file()
	} else {
		for at := int64(0); 0 <= at && at < data.Size(); {
			at = s.message(at)
		}
	}
	return s.rows, s.tops, isFile
}

func (s *surveyor) read(at, n int64) []byte {
	if at < 0 || n < 0 || n > s.data.Size()-at {
		panic(errLength)
	}
	buf := make([]byte, n)
	if _, err := io.ReadFull(io.NewSectionReader(s.data, at, n), buf); err != nil {
		panic(err)
	}
	return buf
}

func (s *surveyor) int32At(at int64) int64 {
	return int64(int32(binary.LittleEndian.Uint32(s.read(at, 4))))
}

// root reads a piece of metadata.
func (s *surveyor) root(at, n int64) metadata {
	buf := s.read(at, n)
	s.room = len(buf) / 4
	return metadata{flatbuffers.Table{Bytes: buf, Pos: flatbuffers.GetUOffsetT(buf)}}
}

func (s *surveyor) file() {
	end := s.data.Size() - int64(len(ipc.Magic)) - 4
	if !bytes.Equal(s.read(end+4, int64(len(ipc.Magic))), ipc.Magic) {
		panic("it has no footer")
	}
	n := s.int32At(end)
	footer := s.root(end-n, n)
	s.schema(footer.table(footerSchema))
	for _, blocks := range []int{footerDictionaries, footerBatches} {
		first, n := footer.vector(blocks)
		for i := range n {
			s.message(footer.GetInt64(first + flatbuffers.UOffsetT(i*blockBytes)))
		}
	}
}

// message returns the place of the next message, or -1 at the mark that ends a stream.
func (s *surveyor) message(at int64) int64 {
	n := s.int32At(at)
	if at += 4; n == -1 { // writers before version 0.15 left this mark out
		n, at = s.int32At(at), at+4
	}
	if n == 0 {
		return -1
	}
	m := s.root(at, n)
	s.items(m, messageMetadata)
	switch header := m.table(messageHeader); ipc.MessageType(m.GetByteSlot(slot(messageKind), 0)) {
	case ipc.MessageSchema:
		s.schema(header)
	case ipc.MessageDictionaryBatch:
		s.batch(header.table(dictionaryData))
	case ipc.MessageRecordBatch:
		s.tops = append(s.tops, s.rows)
		s.rows += s.batch(header)
	default:
		panic("it holds a message that is no part of a table")
	}
	body := m.GetInt64Slot(slot(messageBodyLength), 0)
	if body < 0 || body > s.data.Size()-at-n || s.rows < 0 {
		panic(errLength)
	}
	return at + n + body
}

func (s *surveyor) batch(b metadata) (rows int64) {
	_, buffers := s.items(b, batchBuffers)
	first, n := s.items(b, batchVariadicCounts)
	for i := range n {
		if b.GetUint64(first+flatbuffers.UOffsetT(8*i)) > uint64(buffers) {
			panic(errLength)
		}
	}
	if rows = b.GetInt64Slot(slot(batchLength), 0); rows < 0 || rows/8 > s.data.Size()*mostRatio {
		panic(errLength)
	}
	return rows
}

func (s *surveyor) schema(m metadata) {
	s.items(m, schemaMetadata)
	s.fields(m, schemaFields, 0)
}

func (s *surveyor) fields(m metadata, place, depth int) {
	if depth > maxDepth {
		panic("its columns are nested too deeply")
	}
	first, n := s.items(m, place)
	for i := range n {
		field := m.at(first + flatbuffers.UOffsetT(4*i))
		s.items(field, fieldMetadata)
		s.fields(field, fieldChildren, depth+1)
	}
}

// items is [metadata.vector] for a vector that must fit in the room that is left.
func (s *surveyor) items(m metadata, place int) (first flatbuffers.UOffsetT, n int) {
	first, n = m.vector(place)
	if s.room -= n; s.room < 0 {
		panic(errLength)
	}
	return first, n
}

// metadata is a table of FlatBuffers.
type metadata struct{ flatbuffers.Table }

func slot(place int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*place) }

// at returns the table that an offset points to.
func (m metadata) at(offset flatbuffers.UOffsetT) metadata {
	return metadata{flatbuffers.Table{Bytes: m.Bytes, Pos: m.Indirect(offset)}}
}

func (m metadata) table(place int) metadata {
	offset := m.Offset(slot(place))
	if offset == 0 {
		panic("a part of its metadata is missing")
	}
	return m.at(m.Pos + flatbuffers.UOffsetT(offset))
}

func (m metadata) vector(place int) (first flatbuffers.UOffsetT, n int) {
	offset := flatbuffers.UOffsetT(m.Offset(slot(place)))
	if offset == 0 {
		return 0, 0
	}
	return m.Vector(offset), m.VectorLen(offset)
}
