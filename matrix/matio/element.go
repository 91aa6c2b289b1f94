package matio

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/x448/float16"
)

// element is a way to store a number in a fixed count of bytes.
type element struct {
	kind byte // 'f' for floating point, 'i' and 'u' for integers, 'b' for a truth value
	size int
	big  bool // whether the most significant byte comes first
}

var nativeDouble = element{kind: 'f', size: 8, big: binary.NativeEndian.Uint16([]byte{0, 1}) == 1}

var nativeSingle = element{kind: 'f', size: 4, big: nativeDouble.big}

// bits returns the element at the start of data as an integer, extended by its sign if it has one.
func (e element) bits(data []byte) uint64 {
	var x uint64
	switch e.size {
	case 1:
		x = uint64(data[0]) << 56
	case 2:
		x = uint64(binary.BigEndian.Uint16(data)) << 48
	case 4:
		x = uint64(binary.BigEndian.Uint32(data)) << 32
	default:
		x = binary.BigEndian.Uint64(data)
	}
	spare := uint(64 - 8*e.size)
	if !e.big {
		x = bits.ReverseBytes64(x) << spare
	}
	if e.kind == 'i' {
		return uint64(int64(x) >> spare)
	}
	return x >> spare
}

// decode fills dst from the start of data, and counts the integers that may have been rounded.
func (e element) decode(dst []float64, data []byte) (rounded int64) {
	switch e {
	case nativeDouble:
		copy(bytesOf(dst), data)
		return 0
	case element{kind: 'f', size: 4}:
		for i := range dst {
			dst[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
		}
		return 0
	}
	for i := range dst {
		switch x := e.bits(data[i*e.size:]); {
		case e.kind == 'i', e.kind == 'u':
			var exact bool
			if dst[i], exact = floatOfInteger(e.kind, x); !exact {
				rounded++
			}
		case e.kind == 'b':
			dst[i] = float64(min(x, 1))
		case e.size == 2:
			dst[i] = float64(float16.Frombits(uint16(x)).Float32())
		case e.size == 4:
			dst[i] = float64(math.Float32frombits(uint32(x)))
		default:
			dst[i] = math.Float64frombits(x)
		}
	}
	return rounded
}

// read fills dst from r, as decode does. The bytes of a run are put at its end, ahead of the cells that replace them.
func (e element) read(dst []float64, r io.Reader) (rounded int64, _ error) {
	if e == nativeDouble {
		return 0, readFull(r, bytesOf(dst))
	}
	for run := range slices.Chunk(dst, convertLen) {
		data := bytesOf(run)[len(run)*(8-e.size):]
		if err := readFull(r, data); err != nil {
			return rounded, err
		}
		rounded += e.decode(run, data)
	}
	return rounded, nil
}

// floatOfInteger returns the double nearest to a signed ('i') or an unsigned ('u') integer.
func floatOfInteger(kind byte, x uint64) (v float64, exact bool) {
	if kind == 'u' {
		v = float64(x)
		return v, v != 1<<64 && uint64(v) == x
	}
	v = float64(int64(x))
	return v, v != 1<<63 && int64(v) == int64(x)
}

var errCutShort = errors.New("the file is cut short")

// readFull fills data, and takes an early end as a fault of the file.
func readFull(r io.Reader, data []byte) error {
	_, err := io.ReadFull(r, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// resized returns a slice of length n, in the memory of s if that has room.
func resized[T any](s []T, n int64) []T { return slices.Grow(s[:0], int(n))[:n] }
