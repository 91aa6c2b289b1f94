// Package journal is the record of a run as it passes from the engine and the
// buffer manager to the recorder, on to a trace file, and back.
package journal

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// Scope is the instrumentation scope of all spans and metrics.
const Scope = "github.com/spillway-engine/spillway"

// Attributes. Those outside "spillway." are OpenTelemetry's semantic conventions.
const (
	KeyFile      = attribute.Key("code.file.path")
	KeyLine      = attribute.Key("code.line.number")
	KeyColumn    = attribute.Key("code.column.number")
	KeyErrorType = attribute.Key("error.type")

	KeyRun          = attribute.Key("spillway.run.name")
	KeyDevice       = attribute.Key("spillway.run.device")
	KeyPolicy       = attribute.Key("spillway.eviction.policy")
	KeyBudget       = attribute.Key("spillway.run.budget")
	KeySlowFloat64  = attribute.Key("spillway.run.slow_float64")
	KeyTileSize     = attribute.Key("spillway.run.tile_size")
	KeyRank         = attribute.Key("spillway.run.rank")
	KeyRanks        = attribute.Key("spillway.run.ranks")
	KeyJob          = attribute.Key("spillway.run.job")
	KeyUploadRate   = attribute.Key("spillway.link.upload_rate")
	KeyDownloadRate = attribute.Key("spillway.link.download_rate")

	KeyText      = attribute.Key("spillway.operator.text")
	KeyWork      = attribute.Key("spillway.operator.work")
	KeyRows      = attribute.Key("spillway.operator.rows")
	KeyCols      = attribute.Key("spillway.operator.cols")
	KeyIteration = attribute.Key("spillway.operator.iteration")
	KeyLoops     = attribute.Key("spillway.operator.loops")
	KeyCut       = attribute.Key("spillway.operator.cut_to_budget")
	KeyFused     = attribute.Key("spillway.operator.fused")

	KeyKind   = attribute.Key("spillway.event.kind")
	KeySize   = attribute.Key("spillway.event.size")
	KeyObject = attribute.Key("spillway.event.object")
	KeyTile   = attribute.Key("spillway.event.tile")
	KeyTiles  = attribute.Key("spillway.event.tile_count")
	KeyDetail = attribute.Key("spillway.event.detail")

	KeyTier   = attribute.Key("spillway.memory.tier")
	KeyResult = attribute.Key("spillway.cache.result")

	// KeyRecord marks the spans that only a trace file has, and KeyContent holds what they carry.
	KeyRecord  = attribute.Key("spillway.trace.record")
	KeyContent = attribute.Key("spillway.trace.content")
)

// Values of [KeyRecord].
const (
	RecordStart    = "start"    // a run's settings, written first since its own span is written last
	RecordSource   = "source"   // the text of one script file
	RecordAccesses = "accesses" // a stretch of the access log
	RecordRunning  = "running"  // an operator or statement that has not ended, with the identity that its span will have
	RecordQueued   = "queued"   // the oldest operator whose kernels have not ended, by its identity
	RecordCourse   = "course"   // what a dry run needs, beside the sources, to do as the run did
	RecordEnd      = "end"      // the number of spans before it
)

// Reload is the detail of an upload of a tile that has been on the device before.
const Reload = "reload"

// Statement names the spans of a statement's time outside operators. They count as no call.
const Statement = "statement"

// Site is a stats.Site.
type Site struct {
	File      string
	Line, Col int
	Text      string
}

// Span is a finished span.
type Span struct {
	Trace      trace.TraceID
	ID, Parent trace.SpanID
	Name       string
	Start, End time.Time
	Attributes []attribute.KeyValue
	// Failure is the text of an error, or empty.
	Failure string
}

// Sink takes a record. Its methods may be called from any goroutine, and keep nothing that they are passed.
type Sink interface {
	Span(s Span)
	Access(a Access)
	// Flush writes what is held back.
	Flush()
}

// Source is one script file.
type Source struct{ File, Text string }

// Setup is what a run starts with.
type Setup struct {
	Device, Policy   string
	Budget, TileSize int64
	SlowFloat64      bool
	// Ranks is 0 outside an MPI job. Job is the same on all ranks of one.
	Rank, Ranks int
	Job         int64
	// Script is set by the reader of a trace that holds one run, with its course.
	Script *Script
}

// Script is the plan of a run. Name is that of its main source, and Course is as given to [Hooks.Course].
type Script struct {
	Name    string
	Sources []Source
	Course  string
}

// Moved is what a run has moved so far.
type Moved struct{ ToDevice, ToHost, ToDisk, FromDisk, Evictions, HostFallbacks, HostShare int64 }

// Plus returns m + times * n.
func (m Moved) Plus(n Moved, times int64) Moved {
	add := func(a, b int64) int64 {
		const most = 1 << 62 // a loop's bound may be any integer
		if float64(a)+float64(b)*float64(times) > most {
			return most
		}
		return a + b*times
	}
	return Moved{
		add(m.ToDevice, n.ToDevice), add(m.ToHost, n.ToHost), add(m.ToDisk, n.ToDisk), add(m.FromDisk, n.FromDisk),
		add(m.Evictions, n.Evictions), add(m.HostFallbacks, n.HostFallbacks), add(m.HostShare, n.HostShare),
	}
}

// Hooks is the side of an activity that only this module uses.
type Hooks interface {
	// Traced reports whether operators have spans, so that it is worth describing them.
	Traced() bool
	// Timed reports whether times are kept, so that it is worth calling At.
	Timed() bool
	// Sink returns the trace file, or nil.
	Sink() Sink
	// Announce gives a run's settings.
	Announce(s Setup)
	// Source gives the text of a script that a run has entered. A file counts once.
	Source(s Source)
	// Course gives the content of the run's [RecordCourse].
	Course(text string)
	// At says which statement of the run is running. The site must not change afterwards.
	At(site *Site)
	// EnterLoop and LeaveLoop enclose a loop of the run.
	EnterLoop()
	LeaveLoop()
	// Iterate says that an iteration of the innermost loop begins.
	Iterate()
	// Describe says, in one line, what an operator fuses and what it stores.
	Describe(work string)
	// Fuse names a further statement whose work an operator does.
	Fuse(site *Site)
	// CutToBudget says that an operator cuts its work to suit the budget, so that it uses tiles in another order at another.
	CutToBudget()
	// Hold says that an operator's next kernels work on so many tiles of one matrix, from the given one on.
	Hold(tile, count int64)
	// Replay makes a run that has recorded nothing begin at start, and tell the time by clock.
	Replay(start time.Time, clock func() time.Time)
	// Lease counts the tiles that a lease reads, and notes the bytes of all live tiles that the device has held.
	Lease(hits, misses, workingSet int64)
	// Moved returns the run's totals.
	Moved() Moved
}
