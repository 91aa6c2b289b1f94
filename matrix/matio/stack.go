package matio

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// stack reads the parts of an input, each a whole matrix, as one under the other.
// It opens one at a time: first for its shape, and later for its content.
func stack(in *input, open func(*part) (*source, error)) (*source, error) {
	if len(in.parts) == 1 {
		return open(in.parts[0])
	}
	var whole *source
	heights := make([]int64, len(in.parts))
	for i, p := range in.parts {
		mark := len(in.closers)
		src, err := open(p)
		switch {
		case err != nil:
		case whole == nil:
			whole = &source{cols: src.cols, names: src.names, entries: src.entries, single: true}
		case src.cols != whole.cols || !slices.Equal(src.names, whole.names):
			err = fmt.Errorf("its %s are not the %d of %s", count(src.cols, "column"), whole.cols, in.parts[0].path)
		}
		if err = errors.Join(err, in.closeFrom(mark), p.close()); err != nil {
			return nil, &ParseError{Path: p.path, Err: err}
		}
		heights[i], whole.rows, whole.single = src.rows, whole.rows+src.rows, whole.single && src.single
	}
	all := partList{in: in, open: open, heights: heights, cols: whole.cols}
	if whole.entries != nil {
		whole.entries = (&stacker[Entry]{partList: all, reader: shiftedEntries}).read
		return whole, nil
	}
	s := &stacker[float64]{partList: all, reader: func(src *source, _ int64) func([]float64) (int, error) {
		if src.cells == nil {
			return cellsOf(in.sorted(src.entries, src.cols, false), src.rows, src.cols)
		}
		return src.cells
	}}
	whole.cells, whole.skip = s.read, s.skip
	return whole, nil
}

type partList struct {
	in      *input
	open    func(*part) (*source, error)
	heights []int64
	cols    int64
}

// shiftedEntries gives the entries of a part that starts at row top.
func shiftedEntries(src *source, top int64) func([]Entry) (int, error) {
	read := src.entries
	if read == nil {
		read = entriesOf(src.cells, src.cols)
	}
	return func(dst []Entry) (int, error) {
		n, err := read(dst)
		for i := range dst[:n] {
			dst[i].Row += top
		}
		return n, err
	}
}

// stacker reads part after part, each through the function that reader makes.
type stacker[T any] struct {
	partList
	reader func(src *source, top int64) func([]T) (int, error)

	index, mark int
	top         int64
	// src is the part at index once that is open, next reads it, and done counts what it has given.
	src  *source
	next func([]T) (int, error)
	done int64
}

func (s *stacker[T]) begin() error {
	if s.src != nil {
		return nil
	}
	s.mark = len(s.in.closers)
	src, err := s.open(s.in.parts[s.index])
	if err != nil {
		return err
	} else if src.rows != s.heights[s.index] || src.cols != s.cols {
		return errChanged
	}
	s.src, s.next, s.done = src, s.reader(src, s.top), 0
	return nil
}

// step reads from one part, and moves on at its end.
func (s *stacker[T]) step(dst []T) (int, error) {
	if err := s.begin(); err != nil {
		return 0, err
	}
	n, err := s.next(dst)
	if s.done += int64(n); errors.Is(err, io.EOF) {
		if err = errors.Join(s.in.closeFrom(s.mark), s.in.parts[s.index].close()); err == nil {
			s.src, s.top, s.index = nil, s.top+s.heights[s.index], s.index+1
		}
	}
	return n, err
}

func (s *stacker[T]) read(dst []T) (n int, err error) {
	for n < len(dst) {
		if s.index == len(s.in.parts) {
			return n, io.EOF
		}
		got, err := s.step(dst[n:])
		if n += got; err != nil {
			return n, s.blame(err)
		}
	}
	return n, nil
}

func (s *stacker[T]) blame(err error) error {
	return &ParseError{Path: s.in.parts[s.index].path, Err: err}
}

// skip is that of a source.
func (s *stacker[T]) skip(cells int64) (n int64, _ error) {
	for n < cells && s.index < len(s.in.parts) {
		if err := s.begin(); err != nil {
			return n, s.blame(err)
		} else if s.src.skip == nil {
			break
		}
		passed, err := s.src.skip(cells - n)
		if n, s.done = n+passed, s.done+passed; err == nil && s.done < s.src.rows*s.cols {
			break
		} else if err == nil {
			_, err = s.step(make([]T, 1)) // finds the end of the part
		}
		if err != nil {
			return n, s.blame(err)
		}
	}
	return n, nil
}
