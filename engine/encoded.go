package engine

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/internal/diskshare"
	"github.com/spillway-engine/spillway/matrix/matio"
)

type encoded struct {
	opts  matio.Options
	write func(ctx context.Context, w io.Writer) error
}

// FromEncoded is like [FromFile] for the bytes of a file, such as the body of a request, which write gives
// when a run first reads them. They wait in a temporary file, within the disk budget, until the run ends.
func FromEncoded(opts matio.Options, write func(ctx context.Context, w io.Writer) error) Input {
	if write == nil {
		return Input{err: errNoFunction}
	}
	return Input{encoded: &encoded{opts, write}}
}

var errNoFunction = errors.New("the function is nil")

// ToEncoded is like [ToFile], but passes the bytes of the file to read, at each write of the plan. The default format is the plan's, or else CSV.
func ToEncoded(opts matio.Options, read func(ctx context.Context, file *io.SectionReader) error) Output {
	if read == nil {
		return Output{err: errNoFunction}
	}
	return Output{
		check: func() error { return matio.CheckCreate("", opts) },
		open: func(d *delivery) (interp.Output, error) {
			path, err := d.temporaryPath("output")
			return interp.Output{File: &interp.File{Path: path, Options: opts, After: func() error {
				f, err := os.Open(path)
				if err != nil {
					return err
				}
				defer f.Close()
				info, err := f.Stat()
				if err != nil {
					return err
				}
				return read(d.ctx, io.NewSectionReader(f, 0, info.Size()))
			}}}, err
		},
	}
}

// temporaryPath returns a name in a folder that is removed when the run ends.
func (b *binder) temporaryPath(name string) (string, error) {
	dir, err := diskshare.MkdirTemp(b.engine.spillDir)
	if err == nil {
		b.cleanups = append(b.cleanups, func() error { return os.RemoveAll(dir) })
	}
	return filepath.Join(dir, name), err
}

// spool returns a file that is filled when it is first read.
func (b *binder) spool(name string, in *encoded) *interp.File {
	var filled string
	return &interp.File{Options: in.opts, Before: func() (string, error) {
		if filled != "" {
			return filled, nil
		} else if b.g.Runner().Dry() {
			return "", &BindingError{Name: name, Err: errors.New("a prediction would use up the stream; give it a file")}
		}
		path, err := b.temporaryPath(name)
		if err != nil {
			return "", err
		}
		f, err := os.Create(path)
		if err != nil {
			return "", err
		}
		w := bufio.NewWriterSize(chargedWriter{f, b}, 1<<16)
		if err := cmp.Or(in.write(b.ctx, w), w.Flush(), f.Close()); err != nil {
			return "", cmp.Or(b.ctx.Err(), error(&BindingError{Name: name, Err: err}))
		}
		filled = path
		return path, nil
	}}
}

// chargedWriter counts what it writes toward the disk budget, until the run ends.
type chargedWriter struct {
	to io.Writer
	b  *binder
}

func (w chargedWriter) Write(p []byte) (int, error) {
	release, err := w.b.engine.reserveDisk(int64(len(p)))
	if err != nil {
		return 0, err
	}
	w.b.cleanups = append(w.b.cleanups, func() error {
		release()
		return nil
	})
	return w.to.Write(p)
}
