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
	"sync/atomic"

	"github.com/spillway-engine/spillway/internal/vector"
	"github.com/spillway-engine/spillway/matrix/matio/internal/plug"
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
	src := &source{rows: a.rows, cols: a.cols, cells: a.cells(), single: a.element.kind == 'f' && a.element.size <= 4}
	if a.element == nativeSingle && a.byRows() {
		src.singles = func(dst []float32) (int, error) { return readNext(a, dst, readSingles) }
	}
	if a.stored != nil {
		src.anywhere = a.anywhere
	}
	if a.stored != nil && a.byRows() {
		src.skip = func(cells int64) (int64, error) {
			cells = min(cells, a.rows*a.cols-a.done)
			a.done += cells
			return cells, nil
		}
	}
	return src
}

func (a *npyArray) anywhere() (at randomAccess) {
	_ = a.end() // for its notice
	at.doubles = func(dst []float64, first int64) (l losses, err error) {
		if a.byRows() {
			l.rounded, err = readAt(a, dst, first, a.element.read)
			return l, err
		}
		t := a.transposer(first, int64(len(dst)))
		_, err = refilling(t.next)(dst)
		return losses{rounded: t.rounded}, err
	}
	if a.element == nativeSingle && a.byRows() {
		at.singles = func(dst []float32, first int64) error {
			_, err := readAt(a, dst, first, readSingles)
			return err
		}
	}
	return at
}

// transposer gives so many row-major cells of a Fortran array, from first on.
func (a *npyArray) transposer(first, cells int64) *transposer {
	t := &transposer{file: a.stored, element: a.element, rows: a.rows, cols: a.cols, left: cells}
	if cells > 0 {
		t.at = place{first / a.cols, first % a.cols}
	}
	if len(a.shape) > 2 {
		t.stored = a.storedColumn
	}
	return t
}

// byRows reports that the cells are stored in row-major order.
func (a *npyArray) byRows() bool { return !a.fortran || len(a.shape) <= 2 && min(a.rows, a.cols) <= 1 }

func (a *npyArray) cells() func([]float64) (int, error) {
	if a.byRows() {
		return func(dst []float64) (int, error) { return readNext(a, dst, a.element.read) }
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
		t := a.transposer(0, a.rows*a.cols)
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

// decoder fills dst from r, and counts the integers that it has rounded.
type decoder[T float32 | float64] func(dst []T, r io.Reader) (rounded int64, _ error)

func readSingles(dst []float32, r io.Reader) (int64, error) { return 0, readFull(r, bytesOf(dst)) }

// readNext gives the cells in the order in which they are stored.
func readNext[T float32 | float64](a *npyArray, dst []T, decode decoder[T]) (_ int, err error) {
	run := dst[:min(int64(len(dst)), a.rows*a.cols-a.done)]
	var rounded int64
	if a.stored == nil {
		rounded, err = decode(run, a.stream)
	} else {
		rounded, err = readAt(a, run, a.done, decode)
	}
	if err != nil {
		return 0, err
	}
	if a.done, a.rounded = a.done+int64(len(run)), a.rounded+rounded; len(run) < len(dst) {
		err = a.end()
	}
	return len(run), err
}

// readAt reads the stored cells from first on, on several cores if they are many.
func readAt[T float32 | float64](a *npyArray, dst []T, first int64, decode decoder[T]) (int64, error) {
	size := int64(a.element.size)
	read := func(from, to int) (int64, error) {
		return decode(dst[from:to], io.NewSectionReader(a.stored, (first+int64(from))*size, int64(to-from)*size))
	}
	pieces := min(len(bytesOf(dst))/pieceSize, runtime.GOMAXPROCS(0))
	if pieces <= 1 {
		return read(0, len(dst))
	}
	var rounded atomic.Int64
	err := plug.Each(pieces, 1, func(i int) error {
		n, err := read(i*len(dst)/pieces, (i+1)*len(dst)/pieces)
		rounded.Add(n)
		return err
	})
	return rounded.Load(), err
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

// nativeDescr is NumPy's name for a type of this machine, such as "f8".
func nativeDescr(kindAndSize string) string {
	if nativeDouble.big {
		return ">" + kindAndSize
	}
	return "<" + kindAndSize
}

func createNPY(out *output) (encoder, error) { return createArray(out, out) }

// createArray writes a dense array to w. The shape comes first, so the cells are held back if that is not known.
func createArray(out *output, w io.Writer) (encoder, error) {
	body, descr := w, nativeDescr("f8")
	writeHeader := func() error {
		_, err := w.Write(appendNPYHeader(nil, descr, out.rows, out.cols))
		return err
	}
	e := encoder{cells: func(cells []float64) error {
		_, err := body.Write(bytesOf(cells))
		return err
	}}
	if out.opts.Float32 {
		var run []float32
		descr, e.singles = nativeDescr("f4"), func(cells []float32) error {
			_, err := body.Write(bytesOf(cells))
			return err
		}
		e.cells = func(cells []float64) error {
			run = resized(run, int64(len(cells)))
			vector.Convert(run, cells)
			return e.singles(run)
		}
	}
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
