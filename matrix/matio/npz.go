package matio

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/matrix/matio/internal/spool"
)

// npzFile is a zip archive of arrays.
type npzFile struct {
	in      *input
	names   []string // without .npy, in the archive's order
	members map[string]*zip.File
}

func openNPZ(in *input) (*source, error) {
	return stack(in, func(p *part) (*source, error) {
		file, err := p.seekable()
		if err != nil {
			return nil, err
		}
		archive, err := zip.NewReader(file, file.Size())
		if err != nil {
			return nil, fmt.Errorf("the archive is damaged or cut short: %v", err) //nolint:errorlint // an io.EOF in it is not our end
		}
		z := &npzFile{in: in, members: map[string]*zip.File{}}
		for _, f := range archive.File {
			if name, ok := strings.CutSuffix(f.Name, ".npy"); ok {
				z.names, z.members[name] = append(z.names, name), f
			} else if f.Name == "xl/workbook.xml" {
				return nil, unsupported("the file is an Excel workbook, which is not supported; save it as CSV")
			}
		}
		return z.source()
	})
}

func (z *npzFile) source() (*source, error) {
	name := z.in.opts.Member
	switch {
	case len(z.names) == 0:
		return nil, unsupported("the file is a zip archive with no .npy in it; unpack it first")
	case name == "" && z.members["format"] != nil && z.members["shape"] != nil && z.members["data"] != nil:
		return z.sparse()
	case name == "" && len(z.names) > 1:
		z.in.note("read %.40q, the first of the arrays %s (member= names another)", z.names[0], z.listing())
	}
	a, err := z.array(cmp.Or(name, z.names[0]))
	if err != nil {
		return nil, err
	}
	return a.source(), nil
}

func (z *npzFile) listing() string { return fmt.Sprintf("%.40q", z.names[:min(len(z.names), 20)]) }

func (z *npzFile) open(name string) (io.Reader, error) {
	f := z.members[name]
	if f == nil {
		return nil, fmt.Errorf("there is no array %.40q among %s", name, z.listing())
	}
	stream, err := f.Open()
	if err != nil {
		return nil, fmt.Errorf("array %.40q: %w", name, damaged("zip", notEnd(err)))
	}
	z.in.closers = append(z.in.closers, func() error {
		_ = stream.Close() // it would only repeat an error of reading
		return nil
	})
	return cancellable{z.in.ctx, inflating{"zip", stream}}, nil
}

// notEnd keeps an early end from being taken for the proper one.
func notEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}

func (z *npzFile) array(name string) (*npyArray, error) {
	stream, err := z.open(name)
	if err != nil {
		return nil, err
	}
	a, err := openArray(z.in, stream, int64(min(z.members[name].UncompressedSize64, 1<<62)), nil)
	if err != nil {
		return nil, fmt.Errorf("array %.40q: %w", name, err)
	}
	return a, nil
}

// word reads an array that holds one short ASCII string.
func (z *npzFile) word(name string) (string, error) {
	stream, err := z.open(name)
	if err != nil {
		return "", err
	}
	if _, err := readNPYHeader(stream); err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(stream, 64))
	return strings.ReplaceAll(string(data), "\x00", ""), err
}

func createNPZ(out *output) (encoder, error) {
	archive := zip.NewWriter(out)
	if out.opts.Sparse {
		w := &csrWriter{out: out, archive: archive, pointers: out.newSpool(), columns: out.newSpool(), values: out.newSpool()}
		return encoder{entries: w.write, finish: w.finish}, nil
	}
	member, err := addMember(archive, cmp.Or(out.opts.Member, "arr_0"))
	if err != nil {
		return encoder{}, err
	}
	e, err := createArray(out, member)
	return encoder{cells: e.cells, finish: func() error {
		if e.finish != nil {
			if err := e.finish(); err != nil {
				return err
			}
		}
		return archive.Close()
	}}, err
}

func addMember(archive *zip.Writer, name string) (io.Writer, error) {
	return archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
}

// csrWriter gathers the three arrays of SciPy's CSR, which go into the archive one after the other.
type csrWriter struct {
	out                       *output
	archive                   *zip.Writer
	pointers, columns, values *spool.Spool
	rows, count               int64 // pointers and entries so far
}

func (w *csrWriter) write(entries []Entry) error {
	columns, values := make([]int64, len(entries)), make([]float64, len(entries))
	for i, e := range entries {
		if err := w.pointTo(e.Row); err != nil {
			return err
		}
		columns[i], values[i] = e.Col, e.Value
		w.count++
	}
	_, err := w.columns.Write(bytesOf(columns))
	if err == nil {
		_, err = w.values.Write(bytesOf(values))
	}
	return err
}

// pointTo writes the pointers of the rows up to and including row.
func (w *csrWriter) pointTo(row int64) error {
	for w.rows <= row {
		n := min(row+1-w.rows, chunkLen)
		if _, err := w.pointers.Write(bytesOf(slices.Repeat([]int64{w.count}, int(n)))); err != nil {
			return err
		}
		w.rows += n
	}
	return w.out.ctx.Err()
}

func (w *csrWriter) finish() error {
	if err := w.pointTo(w.out.rows); err != nil {
		return err
	}
	shape := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, uint64(w.out.rows)), uint64(w.out.cols))
	for _, m := range []struct {
		name   string
		header []byte
		data   io.Reader
	}{
		{"indices", appendNPYHeader(nil, nativeDescr("i8"), w.count), w.columns.Reader()},
		{"indptr", appendNPYHeader(nil, nativeDescr("i8"), w.rows), w.pointers.Reader()},
		{"format", appendNPYHeader(nil, "|S3"), strings.NewReader("csr")},
		{"shape", appendNPYHeader(nil, nativeDescr("i8"), 2), bytes.NewReader(shape)},
		{"data", appendNPYHeader(nil, nativeDescr("f8"), w.count), w.values.Reader()},
	} {
		member, err := addMember(w.archive, m.name)
		if err != nil {
			return err
		}
		if _, err := io.Copy(member, io.MultiReader(bytes.NewReader(m.header), m.data)); err != nil {
			return err
		}
	}
	return w.archive.Close()
}
