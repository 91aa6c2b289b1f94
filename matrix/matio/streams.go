package matio

import (
	"errors"
	"io"
)

// chunkLen is how many items pass between two stages at a time.
const chunkLen = 4096

// convertLen is how many cells change their type at a time, within the processor's cache.
const convertLen = 8 * chunkLen

// refilling makes a read function of one that gives a run of items at a time. A run may be empty,
// may come with an error, and is valid until the next call.
func refilling[T any](next func() ([]T, error)) func([]T) (int, error) {
	var rest []T
	var end error
	return func(dst []T) (n int, err error) {
		for {
			copied := copy(dst[n:], rest)
			if n, rest = n+copied, rest[copied:]; n == len(dst) {
				return n, nil
			}
			if end != nil {
				return n, end
			}
			rest, end = next()
		}
	}
}

// eachRun passes all that read gives to take.
func eachRun[T any](read func([]T) (int, error), take func([]T) error) error {
	for run := make([]T, chunkLen); ; {
		n, err := read(run)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if failed := take(run[:n]); failed != nil || err != nil {
			return failed
		}
	}
}

// place is where the next cell of a row-major stream belongs.
type place struct{ row, col int64 }

// appendEntries appends the cells that are not zero, and moves on past all of them.
func (p *place) appendEntries(entries []Entry, cells []float64, cols int64) []Entry {
	for _, v := range cells {
		if v != 0 {
			entries = append(entries, Entry{Row: p.row, Col: p.col, Value: v})
		}
		if p.col++; p.col == cols {
			p.row, p.col = p.row+1, 0
		}
	}
	return entries
}

// entriesOf gives the cells that are not zero.
func entriesOf(read func([]float64) (int, error), cols int64) func([]Entry) (int, error) {
	var at place
	var entries []Entry
	cells := make([]float64, chunkLen)
	return refilling(func() ([]Entry, error) {
		n, err := read(cells)
		entries = at.appendEntries(entries[:0], cells[:n], cols)
		return entries, err
	})
}

// cellsOf puts zeros between sorted entries.
func cellsOf(read func([]Entry) (int, error), rows, cols int64) func([]float64) (int, error) {
	var at int64
	var rest []Entry
	var end error
	entries := make([]Entry, chunkLen)
	return func(dst []float64) (int, error) {
		n := min(int64(len(dst)), rows*cols-at)
		clear(dst[:n])
		for len(rest) > 0 || end == nil {
			if len(rest) == 0 {
				var got int
				got, end = read(entries)
				rest = entries[:got]
				continue
			}
			i := rest[0].Row*cols + rest[0].Col - at
			if i >= n {
				break
			}
			dst[i], rest = rest[0].Value, rest[1:]
		}
		if end != nil && !errors.Is(end, io.EOF) {
			return 0, end
		}
		if at += n; n < int64(len(dst)) {
			return int(n), io.EOF
		}
		return int(n), nil
	}
}

func withoutZeros(read func([]Entry) (int, error)) func([]Entry) (int, error) {
	entries := make([]Entry, chunkLen)
	return refilling(func() ([]Entry, error) {
		n, err := read(entries)
		kept := entries[:0]
		for _, e := range entries[:n] {
			if e.Value != 0 {
				kept = append(kept, e)
			}
		}
		return kept, err
	})
}

// lazily puts off making a read function until it is first called.
func lazily[T any](open func() (func([]T) (int, error), error)) func([]T) (int, error) {
	var read func([]T) (int, error)
	return func(dst []T) (n int, err error) {
		if read == nil {
			if read, err = open(); err != nil {
				return 0, err
			}
		}
		return read(dst)
	}
}
