package frame

import (
	"encoding/gob"
	"errors"
	"io"

	"github.com/spillway-engine/spillway/internal/table"
)

// Save writes a frame for [Store.Restore] of the same release.
func (f *Frame) Save(w io.Writer) error {
	e := gob.NewEncoder(w)
	if err := e.Encode(savedFrame{f.rows, f.Fields()}); err != nil {
		return err
	}
	return f.Each(func(b table.Batch) error { return e.Encode(b) })
}

type savedFrame struct {
	Rows   int64
	Fields []table.Field
}

// Restore reads what [Frame.Save] wrote, which must be undamaged.
func (s *Store) Restore(r io.Reader) (*Frame, error) {
	d := gob.NewDecoder(r)
	var saved savedFrame
	if err := d.Decode(&saved); err != nil {
		return nil, err
	}
	w := s.NewBuilder(saved.Fields)
	for len(saved.Fields) > 0 {
		var b table.Batch
		err := d.Decode(&b)
		if errors.Is(err, io.EOF) {
			return w.Frame()
		} else if err == nil {
			err = w.Write(b)
		}
		if err != nil {
			return nil, err
		}
	}
	return &Frame{store: s, rows: saved.Rows}, nil
}
