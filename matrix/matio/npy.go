package matio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 1 << 20
	// pieceSize is the least that is worth a goroutine of its own to read.
	pieceSize = 1 << 20
)

// npyHeader describes the array that follows it.
type npyHeader struct {
	descr   string
	fortran bool
	shape   []int64
	size    int64 // of the header itself, in bytes
	// rows is the first dimension, and cols the product of the others.
	rows, cols int64
}

var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|\[)`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^()]*)\)`)
	npyNumeric = regexp.MustCompile(`^([<>|=]?)(f[248]|[iu][1248]|b1)$`)
)

func readNPYHeader(r io.Reader) (h npyHeader, err error) {
	start := make([]byte, 12)
	if err := readFull(r, start[:10]); err != nil {
		return h, err
	}
	h.size = 10
	switch version := start[6]; {
	case string(start[:6]) != npyMagic:
		return h, errors.New("it is not a NumPy array")
	case version == 2 || version == 3:
		h.size, err = 12, readFull(r, start[10:])
	case version != 1:
		return h, unsupported("its .npy version is %d, and only 1 to 3 are supported", version)
	}
	length := int64(binary.LittleEndian.Uint32(start[8:]))
	if length > maxNPYHeader {
		return h, fmt.Errorf("the header claims %d bytes, beyond the limit of %d", length, maxNPYHeader)
	}
	text := make([]byte, length)
	if err := cmp.Or(err, readFull(r, text)); err != nil {
		return h, err
	}
	h.size += length
	return h, h.parse(view(text))
}

func (h *npyHeader) parse(text string) error {
	descr, fortran, shape := npyDescr.FindStringSubmatch(text), npyFortran.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return fmt.Errorf("the header %.80q lacks descr, fortran_order or shape", text)
	}
	h.descr, h.fortran, h.rows, h.cols = descr[1], fortran[1] == "True", 1, 1
	for i, word := range strings.FieldsFunc(shape[1], func(r rune) bool { return r == ',' || r == ' ' || r == 'L' }) {
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil || checkShape(h.cols, n) != nil {
			return fmt.Errorf("no array can have the shape (%.80s)", shape[1])
		}
		if h.shape = append(h.shape, n); i == 0 {
			h.rows = n
		} else {
			h.cols *= n
		}
	}
	if checkShape(h.rows, h.cols) != nil || h.rows*h.cols > maxCells/8 {
		return fmt.Errorf("no array can have the shape (%.80s)", shape[1])
	}
	return nil
}

func (h *npyHeader) element() (element, error) {
	if m := npyNumeric.FindStringSubmatch(h.descr); m != nil {
		return element{kind: m[2][0], size: int(m[2][1] - '0'), big: m[1] == ">"}, nil
	}
	what := "values"
	if kind := strings.TrimLeft(h.descr, "<>|="); kind == "" {
		return element{}, unsupported("the array holds records, which are not supported; save it as plain numbers")
	} else if named, ok := map[byte]string{'O': "Python objects", 'c': "complex values", 'U': "text", 'S': "text", 'M': "dates"}[kind[0]]; ok {
		what = named
	}
	return element{}, unsupported("the array holds %s of type %.20q; only real numbers of up to 8 bytes are supported", what, h.descr)
}

// storedColumn returns where a column lies in a Fortran array, whose later dimensions run the other way.
func (h *npyHeader) storedColumn(col int64) (stored int64) {
	for _, n := range slices.Backward(h.shape[1:]) {
		stored, col = stored*n+col%n, col/n
	}
	return stored
}

// npyArray is an array whose header has been read.
type npyArray struct {
	npyHeader
	in      *input
	element element
	stream  io.Reader         // what follows the header
	stored  *io.SectionReader // the same, if it can be read at any place
	done    int64             // cells
	rounded int64
	data    []byte
}

// openArray reads the header from stream, which has size bytes if that is not unknown. file may hold the same bytes.
func openArray(in *input, stream io.Reader, size int64, file io.ReaderAt) (a *npyArray, err error) {
	a = &npyArray{in: in, stream: stream}
	if a.npyHeader, err = readNPYHeader(stream); err != nil {
		return nil, err
	}
	if a.element, err = a.npyHeader.element(); err != nil {
		return nil, err
	}
	if size != unknown && size-a.size < a.bytes() {
		return nil, fmt.Errorf("%w: %d x %d cells take %d bytes, and it has %d", errCutShort, a.rows, a.cols, a.bytes(), size-a.size)
	}
	if file != nil {
		a.stored = io.NewSectionReader(file, a.size, size-a.size)
	}
	return a, nil
}

func (a *npyArray) bytes() int64 { return a.rows * a.cols * int64(a.element.size) }

// source gives the array as a matrix: a vector as one column, and further dimensions side by side.
func (a *npyArray) source() *source {
	if len(a.shape) > 2 {
		a.in.note("flattened the shape %v to %d x %d", a.shape, a.rows, a.cols)
	}
	src := &source{rows: a.rows, cols: a.cols, cells: a.cells()}
	if a.stored != nil && a.byRows() {
		src.skip = func(cells int64) (int64, error) {
			cells = min(cells, a.rows*a.cols-a.done)
			a.done += cells
			return cells, nil
		}
	}
	return src
}

// byRows reports that the cells are stored in row-major order.
func (a *npyArray) byRows() bool { return !a.fortran || len(a.shape) <= 2 && min(a.rows, a.cols) <= 1 }

func (a *npyArray) cells() func([]float64) (int, error) {
	if a.byRows() {
		return a.read
	}
	return lazily(func() (func([]float64) (int, error), error) {
		if a.stored == nil {
			file := a.in.newSpool()
			if _, err := io.Copy(file, io.LimitReader(a.stream, a.bytes()+1)); err != nil {
				return nil, err
			} else if file.Size() < a.bytes() {
				return nil, errCutShort
			}
			a.stored = file.Reader()
		}
		t := &transposer{file: a.stored, element: a.element, rows: a.rows, cols: a.cols}
		if len(a.shape) > 2 {
			t.stored = a.storedColumn
		}
		return refilling(func() ([]float64, error) {
			panel, err := t.next()
			if errors.Is(err, io.EOF) {
				a.rounded = t.rounded
				return nil, a.end()
			}
			return panel, err
		}), nil
	})
}

// read gives the cells in the order in which they are stored.
func (a *npyArray) read(dst []float64) (n int, err error) {
	for n < len(dst) && err == nil {
		run := dst[n:][:min(int64(len(dst)-n), a.rows*a.cols-a.done)]
		switch {
		case len(run) == 0:
			return n, a.end()
		case a.element == nativeDouble:
			err = a.fetch(bytesOf(run))
		default:
			run = run[:min(len(run), 8*chunkLen)]
			a.data = resized(a.data, int64(len(run)*a.element.size))
			err = a.fetch(a.data)
			a.rounded += a.element.decode(run, a.data)
		}
		if err == nil {
			n, a.done = n+len(run), a.done+int64(len(run))
		}
	}
	return n, err
}

// fetch reads the next bytes of the array, on several cores if they are many.
func (a *npyArray) fetch(data []byte) error {
	if a.stored == nil {
		return readFull(a.stream, data)
	}
	at, pieces := a.done*int64(a.element.size), min(len(data)/pieceSize, runtime.GOMAXPROCS(0))
	if pieces <= 1 {
		return readFull(io.NewSectionReader(a.stored, at, int64(len(data))), data)
	}
	errs := make([]error, pieces)
	var reading sync.WaitGroup
	for i := range pieces {
		from, to := i*len(data)/pieces, (i+1)*len(data)/pieces
		reading.Go(func() {
			errs[i] = readFull(io.NewSectionReader(a.stored, at+int64(from), int64(to-from)), data[from:to])
		})
	}
	reading.Wait()
	return cmp.Or(errs...)
}

// end returns io.EOF if the array's end is sound. Reading past it makes a decompressor check its sum.
func (a *npyArray) end() error {
	a.in.noteCount("rounded %s too large for a double to hold exactly", a.rounded, "integer")
	rest := a.stream
	if a.stored != nil {
		rest = io.NewSectionReader(a.stored, a.bytes(), 1)
	}
	_, err := io.ReadFull(rest, make([]byte, 1))
	if err == nil {
		a.in.note("left out what follows the first array")
	}
	return cmp.Or(err, io.EOF)
}

func openNPY(in *input) (*source, error) {
	return stack(in, func(p *part) (*source, error) {
		stream, compressed, err := p.content()
		if err != nil {
			return nil, err
		}
		var a *npyArray
		if compressed || p.pipe != nil {
			a, err = openArray(in, stream, unknown, nil)
		} else {
			a, err = openArray(in, stream, p.stored.Size(), p.stored)
		}
		if err != nil {
			return nil, err
		}
		return a.source(), nil
	})
}

// appendNPYHeader appends a header of version 1, padded so that the data is aligned.
func appendNPYHeader(data []byte, descr string, shape ...int64) []byte {
	sizes := make([]string, len(shape))
	for i, n := range shape {
		sizes[i] = strconv.FormatInt(n, 10) + ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.Join(sizes, " "))
	text += strings.Repeat(" ", 63-(10+len(text))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16(append(data, npyMagic+"\x01\x00"...), uint16(len(text))), text...)
}

// nativeDescr is NumPy's name for an 8-byte type of this machine.
func nativeDescr(kind string) string {
	if nativeDouble.big {
		return ">" + kind + "8"
	}
	return "<" + kind + "8"
}

func createNPY(out *output) (encoder, error) { return createArray(out, out) }

// createArray writes a dense array to w. The shape comes first, so the cells are held back if that is not known.
func createArray(out *output, w io.Writer) (encoder, error) {
	writeHeader := func() error {
		_, err := w.Write(appendNPYHeader(nil, nativeDescr("f"), out.rows, out.cols))
		return err
	}
	body := w
	e := encoder{cells: func(cells []float64) error {
		_, err := body.Write(bytesOf(cells))
		return err
	}}
	if out.rows != unknown {
		return e, writeHeader()
	}
	held := out.newSpool()
	body, e.finish = held, func() error {
		if err := writeHeader(); err != nil {
			return err
		}
		_, err := io.Copy(w, held.Reader())
		return err
	}
	return e, nil
}
