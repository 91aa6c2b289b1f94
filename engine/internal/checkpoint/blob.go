package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
)

// mostInline is the size up to which a blob lies in the manifest, since a file of its own would cost more than writing it again.
const mostInline = 16 << 10

// Blob is some bytes: in a file, or else Inline.
type Blob struct {
	File     string
	Inline   []byte
	Checksum uint32
}

// Put stores the bytes that write gives, which are about so many, for the next checkpoint.
func (f *Folder) Put(size int64, write func(io.Writer) error) (Blob, error) {
	if size <= mostInline {
		var data bytes.Buffer
		err := write(&data)
		return Blob{Inline: data.Bytes()}, err
	}
	f.blobs++
	name := fmt.Sprintf("%d-%d%s", f.next, f.blobs, blobSuffix)
	file, err := os.Create(filepath.Join(f.dir, name))
	if err != nil {
		return Blob{}, err
	}
	sum := crc32.New(castagnoli)
	w := bufio.NewWriterSize(io.MultiWriter(file, sum), 1<<16)
	err = cmp.Or(write(w), w.Flush(), file.Sync(), file.Close())
	return Blob{File: name, Checksum: sum.Sum32()}, err
}

// Get has read take a blob's bytes. They are known to be sound only if it returns nil.
func (f *Folder) Get(b Blob, read func(io.Reader) error) error {
	if b.File == "" {
		return read(bytes.NewReader(b.Inline))
	}
	file, err := os.Open(filepath.Join(f.dir, b.File))
	if err != nil {
		return f.Refuse("%v", err)
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	r := bufio.NewReaderSize(io.TeeReader(file, sum), 1<<16)
	failure := read(r)
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	} else if sum.Sum32() != b.Checksum {
		return f.Refuse("%s fails its checksum", file.Name())
	}
	return failure
}
