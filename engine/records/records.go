// Package records passes Arrow's record batches into a run of the engine, and out of it.
//
// It is a package of its own because Arrow's library is large. Columns are converted as those of an Arrow file are.
package records

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/matrix/matio"
	_ "github.com/spillway-engine/spillway/matrix/matio/arrow" // the format in which they pass
)

var format = matio.Options{Format: "arrow"}

// From is the table that r gives, for one run. read($X) makes a matrix of it, and read($X, data_type="frame") a frame.
// The caller releases r. [array.NewRecordReader] makes one of batches that are at hand.
func From(r array.RecordReader) engine.Input {
	var used bool
	return engine.FromEncoded(format, func(ctx context.Context, to io.Writer) error {
		if r == nil || used {
			return errors.New("the reader is nil, or has been read already")
		}
		used = true
		w := ipc.NewWriter(to, ipc.WithSchema(r.Schema()))
		for ctx.Err() == nil && r.Next() {
			if err := w.Write(r.RecordBatch()); err != nil {
				return err
			}
		}
		return errors.Join(ctx.Err(), r.Err(), w.Close())
	})
}

// To passes a frame or a matrix to take, in batches of rows, at each write of the plan.
// A batch is valid during the call, unless take retains it. An error from take ends the run.
func To(take func(ctx context.Context, batch arrow.RecordBatch) error) engine.Output {
	if take == nil {
		return engine.ToEncoded(format, nil)
	}
	return engine.ToEncoded(format, func(ctx context.Context, file *io.SectionReader) error {
		r, err := ipc.NewFileReader(file)
		if err != nil {
			return errors.New("the plan has written neither a frame nor a matrix")
		}
		defer func() { _ = r.Close() }() // only read
		for i := range r.NumRecords() {
			batch, err := r.RecordBatch(i)
			if err == nil {
				err = errors.Join(take(ctx, batch), ctx.Err())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
