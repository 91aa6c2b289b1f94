package stats

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/spillway-engine/spillway/internal/journal"
)

// span goes to the tracer and to the trace file, under the same identity. The
// file gets it whatever the tracer's sampler decides.
type span struct {
	journal.Span
	traced trace.Span // nil without a tracer
	ended  atomic.Bool
}

// begin starts s as a child of a, and returns the context for its own children.
func (a *Activity) begin(s *span) context.Context {
	ctx := a.ctx
	outer := trace.SpanContextFromContext(ctx)
	s.Trace, s.Parent = outer.TraceID(), outer.SpanID()
	if a.span != nil {
		s.Trace, s.Parent = a.span.Trace, a.span.ID
	}
	if tracer := a.rec.tracer; tracer != nil {
		ctx, s.traced = tracer.Start(ctx, s.Name, trace.WithTimestamp(s.Start), trace.WithAttributes(s.Attributes...))
		if own := s.traced.SpanContext(); own.IsValid() && own.SpanID() != outer.SpanID() {
			s.Trace, s.ID = own.TraceID(), own.SpanID()
			return ctx
		}
	}
	if s.ID = journal.NewSpanID(); !s.Trace.IsValid() {
		s.Trace = journal.NewTraceID()
	}
	return ctx
}

func (s *span) set(attrs ...attribute.KeyValue) {
	s.Attributes = append(s.Attributes, attrs...)
	if s.traced != nil {
		s.traced.SetAttributes(attrs...)
	}
}

func (s *span) end(r *Recorder, at time.Time, err error) {
	if s.ended.Swap(true) {
		return
	}
	if s.End = at; err != nil {
		s.Failure = err.Error()
		s.set(errorType(err))
	}
	if s.traced != nil {
		if err != nil {
			s.traced.SetStatus(codes.Error, s.Failure)
		}
		s.traced.End(trace.WithTimestamp(at))
	}
	if r.sink != nil {
		r.sink.Span(s.Span)
	}
}

func (a *Activity) startRunSpan(name string) {
	if a.rec.traced {
		s := &span{Span: journal.Span{Name: name, Start: a.ledger.start, Attributes: []attribute.KeyValue{journal.KeyRun.String(name)}}}
		a.ctx, a.span = a.begin(s), s
	}
}

// announce adds a run's settings to its span, and puts them in the file at once, in case the run never ends.
func (s *span) announce(r *Recorder, setup journal.Setup) {
	s.set(journal.KeyDevice.String(setup.Device), journal.KeyPolicy.String(setup.Policy),
		journal.KeyBudget.Int64(setup.Budget), journal.KeyTileSize.Int64(setup.TileSize))
	if setup.Ranks > 0 {
		s.set(journal.KeyRank.Int(setup.Rank), journal.KeyRanks.Int(setup.Ranks), journal.KeyJob.Int64(setup.Job))
	}
	if r.link != (Link{}) {
		s.set(journal.KeyUploadRate.Int64(r.link.Upload), journal.KeyDownloadRate.Int64(r.link.Download))
	}
	if r.sink != nil {
		s.record(r, journal.RecordStart, s.Attributes...)
	}
}

// record writes a child of s to the file alone.
func (s *span) record(r *Recorder, kind string, attrs ...attribute.KeyValue) {
	r.sink.Span(journal.Span{
		Trace: s.Trace, Parent: s.ID, ID: journal.NewSpanID(), Name: kind, Start: s.Start, End: s.Start,
		Attributes: append([]attribute.KeyValue{journal.KeyRecord.String(kind)}, attrs...),
	})
	r.sink.Flush()
}

func (a *Activity) startOperatorSpan(parent *Activity, rows, cols, iteration int64) {
	attrs := append(make([]attribute.KeyValue, 0, 8), journal.KeyRows.Int64(rows), journal.KeyCols.Int64(cols))
	if s := a.op.site; s != (Site{}) {
		attrs = append(attrs, journal.KeyFile.String(s.File), journal.KeyLine.Int(s.Line), journal.KeyColumn.Int(s.Col),
			journal.KeyText.String(s.Text))
	}
	if iteration > 0 {
		attrs = append(attrs, journal.KeyIteration.Int64(iteration))
	}
	a.span = &span{Span: journal.Span{Name: a.op.name, Start: time.Now(), Attributes: attrs}}
	a.ctx = parent.begin(a.span)
}

func (a *Activity) eventSpan(e Event, start, end time.Time) {
	if !a.rec.traced {
		return
	}
	attrs := append(make([]attribute.KeyValue, 0, 6), journal.KeyKind.String(e.Kind.String()), journal.KeySize.Int64(e.Bytes))
	if e.Object != "" {
		attrs = append(attrs, journal.KeyObject.String(e.Object))
	}
	if e.Tile != 0 {
		attrs = append(attrs, journal.KeyTile.Int64(e.Tile))
	}
	if e.Detail != "" {
		attrs = append(attrs, journal.KeyDetail.String(e.Detail))
	}
	if e.Policy != "" {
		attrs = append(attrs, journal.KeyPolicy.String(e.Policy))
	}
	s := span{Span: journal.Span{Name: e.Kind.String(), Start: start, Attributes: attrs}}
	a.begin(&s)
	s.end(a.rec, end, nil)
}

// errorType classes an error into one of few values, as metrics need.
func errorType(err error) attribute.KeyValue {
	switch {
	case errors.Is(err, context.Canceled):
		return journal.KeyErrorType.String("canceled")
	case errors.Is(err, context.DeadlineExceeded):
		return journal.KeyErrorType.String("timeout")
	}
	return journal.KeyErrorType.String(fmt.Sprintf("%T", err))
}
