package matio

import (
	"cmp"
	"errors"
	"io"
	"unsafe"

	"github.com/spillway-engine/spillway/internal/runsort"
	"github.com/spillway-engine/spillway/matrix/matio/internal/spool"
)

const (
	// runLen is how many entries are sorted in memory. They take 32 bytes each.
	runLen = 1 << 20
	// stretchLen is how many entries of each run are in memory while the runs are merged.
	stretchLen = 1024
)

// bytesOf returns the memory of items, which hold no pointers.
func bytesOf[T runsort.Item | Entry | float32 | float64 | int64](items []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), len(items)*int(unsafe.Sizeof(*new(T))))
}

// sorter cuts entries into sorted runs, in a temporary file. Their keys are their places in row-major order.
type sorter struct {
	file           *spool.Spool
	cols           int64
	keepLast       bool
	items, scratch []runsort.Item
	runs           []runsort.Run
	merger         *runsort.Merger // set by the first read
}

// sorted gives the entries of read in row-major order, with no place twice. Of those for one place,
// the last wins if keepLast is set, and else they add up in the order in which they came.
func (in *input) sorted(read func([]Entry) (int, error), cols int64, keepLast bool) func([]Entry) (int, error) {
	file := in.newSpool()
	return lazily(func() (func([]Entry) (int, error), error) {
		s := &sorter{file: file, cols: cols, keepLast: keepLast}
		if err := eachRun(read, func(entries []Entry) error { return cmp.Or(in.ctx.Err(), s.add(entries)) }); err != nil {
			return nil, err
		}
		return func(dst []Entry) (int, error) {
			n, err := s.read(dst)
			if keepLast && errors.Is(err, io.EOF) {
				in.noteCount("%s took the place of an earlier one", s.merger.Repeats, "entry")
			}
			return n, err
		}, nil
	})
}

// read gives the entries, once all have been added.
func (s *sorter) read(dst []Entry) (n int, err error) {
	if s.merger == nil {
		last, _ := runsort.Sort(s.items, s.scratch)
		s.items, s.scratch = make([]runsort.Item, chunkLen), nil
		s.merger, err = runsort.Merge(append(s.runs, runsort.Held(last)), s.keepLast)
	}
	for n < len(dst) && err == nil {
		var got int
		got, err = s.merger.Read(s.items[:min(len(dst)-n, chunkLen)])
		for _, item := range s.items[:got] {
			dst[n], n = Entry{Row: item.Key / s.cols, Col: item.Key % s.cols, Value: item.Value}, n+1
		}
	}
	return n, err
}

func (s *sorter) add(entries []Entry) error {
	for _, e := range entries {
		s.items = append(s.items, runsort.Item{Key: e.Row*s.cols + e.Col, Value: e.Value})
	}
	if len(s.items) < runLen {
		return nil
	}
	s.items, s.scratch = runsort.Sort(s.items, s.scratch)
	data, unread := bytesOf(s.items), len(s.items)
	stored, stretch := io.NewSectionReader(s.file, s.file.Size(), int64(len(data))), make([]runsort.Item, stretchLen)
	s.items, s.runs = s.items[:0], append(s.runs, func() ([]runsort.Item, error) {
		stretch = stretch[:min(len(stretch), unread)]
		unread -= len(stretch)
		_, err := io.ReadFull(stored, bytesOf(stretch))
		return stretch, err
	})
	_, err := s.file.Write(data)
	return err
}
