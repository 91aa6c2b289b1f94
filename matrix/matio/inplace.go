package matio

import (
	"errors"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/spillway-engine/spillway/internal/backing"
	"github.com/spillway-engine/spillway/internal/vector"
)

// randomAccess reads the row-major cells of a source from any place, on any number of goroutines. singles may be nil.
type randomAccess struct {
	doubles func(dst []float64, first int64) (losses, error)
	singles func(dst []float32, first int64) error
}

// losses counts the integers that reading has rounded, and the missing values that it has filled in.
type losses struct{ rounded, nulls int64 }

// inPlace is a matrix that stays in its file.
type inPlace struct {
	at   randomAccess
	in   *input
	file steadyFile
	// A cell may be read many times, so its losses are not counted.
	rounded, nulls atomic.Bool
}

func (tableFiles) InPlace(r *Reader) backing.Cells {
	p := r.in.parts[0]
	// Windows lets nothing replace an open file, so a plan could not write over it.
	if r.src.anywhere == nil || len(r.in.parts) > 1 || p.copy != nil || runtime.GOOS == "windows" {
		return nil
	}
	r.err, r.lent = fs.ErrClosed, true
	return &inPlace{at: r.src.anywhere(), in: r.in, file: steadyFile{p.file, p.seen}}
}

func (p *inPlace) Doubles(dst []float64, first int64) error {
	lost, err := p.at.doubles(dst, first)
	if lost.rounded > 0 {
		p.rounded.Store(true)
	}
	if lost.nulls > 0 && p.in.opts.Default == nil {
		p.nulls.Store(true)
	}
	return p.explain(err)
}

func (p *inPlace) Singles(dst []float32, first int64) error {
	if p.at.singles != nil {
		return p.explain(p.at.singles(dst, first))
	}
	doubles := make([]float64, min(len(dst), panelCells))
	for run := range slices.Chunk(dst, panelCells) {
		if err := p.Doubles(doubles[:len(run)], first); err != nil {
			return err
		}
		vector.Convert(run, doubles)
		first += int64(len(run))
	}
	return nil
}

// explain names the file in an error. If that has changed, nothing else is worth telling.
func (p *inPlace) explain(err error) error {
	if err == nil {
		return nil
	} else if changed := p.Check(); changed != nil {
		return changed
	} else if errors.Is(err, io.EOF) {
		err = errCutShort
	}
	return p.in.place(err)
}

func (p *inPlace) Check() error { return p.file.check() }

func (p *inPlace) Notices() []string {
	var notes []string
	if p.rounded.Load() {
		notes = append(notes, "rounded integers too large for a double to hold exactly")
	}
	if p.nulls.Load() {
		notes = append(notes, "read missing values as NaN")
	}
	return notices(p.in.path, notes)
}

func (p *inPlace) Close() error { return p.in.close() }
