package tracefile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"unique"

	"github.com/spillway-engine/spillway/internal/journal"
	"github.com/spillway-engine/spillway/stats"
)

// ErrNotTrace reports a file that does not begin as a trace does.
var ErrNotTrace = errors.New("this is not a Spillway trace")

// longestLine is far more than the longest that is written, which holds a whole script.
const longestLine = 64 << 20

// Trace is a trace file that has been read. If it has several runs, its figures are their sums.
type Trace struct {
	name      string
	setup     journal.Setup
	link      stats.Link
	sources   []journal.Source
	runs      map[spanID]bool
	operators []operator // by start
	events    []event    // by start
	accesses  []journal.Access
	// start and end bound the runs, in nanoseconds since 1970.
	start, end int64

	spans, revision  int64
	complete, failed bool
	course           string
	problems         []string
	// peers are the traces of further ranks. See [Join].
	peers []*Trace
}

type operator struct {
	id, parent spanID
	start, end int64
	*step
	iteration int64
	loops     string // as in [journal.KeyLoops]
	// unfinished says that the trace ends before the operator does.
	unfinished bool
}

// step is what many calls of an operator have in common.
type step struct {
	name, work string
	site       stats.Site
	rows, cols int64
	fused      string // as in [journal.KeyFused]
	cut        bool   // to the budget
}

type event struct {
	stats.Event
	parent     spanID
	operator   int // its place in Trace.operators, or -1
	start, end int64
	tiles      int64 // from Tile on, if there are several
}

// Open reads the trace file at path.
func Open(path string) (*Trace, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Read reads a trace. One that is cut short or damaged gives what can be read, and has [Trace.Problems].
func Read(r io.Reader) (*Trace, error) {
	in := reader{Trace: &Trace{runs: map[spanID]bool{}}, steps: map[step]*step{}, kinds: kindsByName(), unended: map[spanID]*sighting{}}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, longestLine)
	for batch := parseBatch(lines); len(batch) > 0; batch = parseBatch(lines) {
		for _, l := range batch {
			if err := in.line(l); err != nil {
				return nil, err
			}
		}
	}
	switch err := lines.Err(); {
	case err != nil && !errors.Is(err, bufio.ErrTooLong):
		return nil, err
	case in.lines == 0:
		return nil, ErrNotTrace
	}
	in.finish()
	return in.Trace, nil
}

// parseBatch parses the next few lines side by side. A line that is not JSON gives nil.
func parseBatch(lines *bufio.Scanner) []*request {
	batch := make([]*request, 4*runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	defer wg.Wait()
	for i := range batch {
		if !lines.Scan() {
			return batch[:i]
		}
		text := bytes.Clone(lines.Bytes())
		wg.Go(func() {
			if r := new(request); json.Unmarshal(text, r) == nil {
				batch[i] = r
			}
		})
	}
	return batch
}

// Problems says what the trace lacks, and how its runs failed.
func (t *Trace) Problems() []string { return slices.Clone(t.problems) }

// Accesses gives this module's engine the trace's accesses to tiles.
//
// Deprecated: its results have internal types, which may change. Pass the trace to the engine's WhatIf instead.
func (t *Trace) Accesses() ([]journal.Access, journal.Setup) { return t.accesses, t.setup }

type reader struct {
	*Trace
	steps          map[step]*step
	kinds          map[string]stats.Kind
	lines, damaged int
	// unended has, for each run that has not ended, the last that the trace was told of it.
	unended map[spanID]*sighting
}

func kindsByName() map[string]stats.Kind {
	kinds := map[string]stats.Kind{}
	for k := range 256 {
		kinds[stats.Kind(k).String()] = stats.Kind(k)
	}
	return kinds
}

func (r *reader) line(l *request) error {
	r.lines++
	if l == nil || len(l.ResourceSpans) == 0 {
		if r.damaged++; r.lines == 1 {
			return ErrNotTrace
		}
		return nil
	}
	for _, resource := range l.ResourceSpans {
		switch version := resource.Resource.Attributes.number(keyVersion); {
		case version == 0:
			return ErrNotTrace
		case version > formatVersion:
			return fmt.Errorf("the trace has format version %d, and this release reads up to %d: upgrade Spillway", version, formatVersion)
		}
		r.revision = resource.Resource.Attributes.number(keyRevision)
		for _, scope := range resource.ScopeSpans {
			for i := range scope.Spans {
				r.span(&scope.Spans[i])
			}
		}
	}
	return nil
}

func (r *reader) span(s *spanJSON) {
	as, start := s.Attributes, int64(s.StartTimeUnixNano)
	end := max(start, int64(s.EndTimeUnixNano))
	if kind := as.text(journal.KeyRecord); kind != "" {
		r.record(kind, s)
	} else if name := as.text(journal.KeyKind); name != "" {
		if kind, known := r.kinds[name]; known {
			r.events = append(r.events, event{parent: s.ParentSpanID, start: start, end: end, tiles: as.number(journal.KeyTiles), Event: stats.Event{
				Kind: kind, Bytes: as.number(journal.KeySize), Tile: as.number(journal.KeyTile), Object: intern(as.text(journal.KeyObject)),
				Detail: intern(as.text(journal.KeyDetail)), Policy: intern(as.text(journal.KeyPolicy)),
			}})
		}
	} else if as.has(journal.KeyRun) {
		r.run(s.SpanID, as, start, end)
		if delete(r.unended, s.SpanID); s.Status.Message != "" {
			r.problems, r.failed = append(r.problems, "the run failed: "+s.Status.Message), true
		}
	} else {
		r.operators = append(r.operators, r.operatorOf(s))
	}
	r.spans++
}

func intern(s string) string { return unique.Make(s).Value() }

func (r *reader) operatorOf(s *spanJSON) operator {
	return operator{
		id: s.SpanID, parent: s.ParentSpanID, start: int64(s.StartTimeUnixNano), end: int64(max(s.StartTimeUnixNano, s.EndTimeUnixNano)),
		step: r.stepOf(s), iteration: s.Attributes.number(journal.KeyIteration), loops: intern(s.Attributes.text(journal.KeyLoops)),
	}
}

func (r *reader) stepOf(s *spanJSON) *step {
	as := s.Attributes
	key := step{
		name: s.Name, work: as.text(journal.KeyWork), rows: as.number(journal.KeyRows), cols: as.number(journal.KeyCols),
		fused: as.text(journal.KeyFused), cut: as.has(journal.KeyCut),
		site: stats.Site{
			File: as.text(journal.KeyFile), Line: int(as.number(journal.KeyLine)), Col: int(as.number(journal.KeyColumn)), Text: as.text(journal.KeyText),
		},
	}
	known := r.steps[key]
	if known == nil {
		known = new(key)
		r.steps[key] = known
	}
	return known
}

func (r *reader) run(id spanID, as attributes, start, end int64) {
	if len(r.runs) == 0 {
		r.name = as.text(journal.KeyRun)
		r.setup = journal.Setup{
			Device: as.text(journal.KeyDevice), Policy: as.text(journal.KeyPolicy),
			Budget: as.number(journal.KeyBudget), TileSize: as.number(journal.KeyTileSize), SlowFloat64: as.number(journal.KeySlowFloat64) != 0,
			Rank: int(as.number(journal.KeyRank)), Ranks: int(as.number(journal.KeyRanks)), Job: as.number(journal.KeyJob),
		}
		r.link = stats.Link{Upload: as.number(journal.KeyUploadRate), Download: as.number(journal.KeyDownloadRate)}
	}
	r.runs[id] = true
	r.cover(start, end)
}

func (t *Trace) cover(start, end int64) {
	t.start, t.end = min(cmp.Or(t.start, start), start), max(t.end, end)
}

func (r *reader) record(kind string, s *spanJSON) {
	switch as := s.Attributes; kind {
	case journal.RecordStart:
		r.run(s.ParentSpanID, as, int64(s.StartTimeUnixNano), int64(s.StartTimeUnixNano))
		r.unended[s.ParentSpanID] = &sighting{}
	case journal.RecordRunning, journal.RecordQueued:
		r.sight(kind, s)
	case journal.RecordCourse:
		r.course = as.text(journal.KeyContent)
	case journal.RecordSource:
		if source := (journal.Source{File: as.text(journal.KeyFile), Text: as.text(journal.KeyContent)}); !slices.Contains(r.sources, source) {
			r.sources = append(r.sources, source)
		}
	case journal.RecordAccesses:
		var err error
		if r.accesses, err = journal.ParseAccesses(r.accesses, as.text(journal.KeyContent)); err != nil {
			r.problems = append(r.problems, err.Error())
		}
	case journal.RecordEnd:
		r.complete = true
		if missing := as.number(journal.KeyContent) - r.spans; missing > 0 {
			r.problems = append(r.problems, fmt.Sprintf("%d spans are missing, in %d damaged lines", missing, r.damaged))
		}
	}
}

// finish puts the spans in order and links them. Where there are runs, what lies outside them is left out.
func (r *reader) finish() {
	if !r.complete {
		r.problems = append(r.problems, "the trace is cut short: its figures cover only the part that was written")
	}
	r.addUnfinished()
	if len(r.runs) == 1 && r.course != "" {
		r.setup.Script = &journal.Script{Name: r.name, Sources: r.sources, Course: r.course}
	}
	if len(r.runs) > 0 {
		r.events = slices.DeleteFunc(r.events, func(e event) bool { return e.parent == 0 })
	}
	slices.SortStableFunc(r.operators, func(a, b operator) int { return cmp.Compare(a.start, b.start) })
	slices.SortFunc(r.events, func(a, b event) int { return cmp.Compare(a.start, b.start) })
	unbounded := !r.complete || len(r.runs) == 0 || len(r.unended) > 0
	places := make(map[spanID]int, len(r.operators))
	for i, op := range r.operators {
		if places[op.id] = i + 1; unbounded {
			r.cover(op.start, op.end)
		}
	}
	for i := range r.events {
		e := &r.events[i]
		if e.operator = places[e.parent] - 1; unbounded {
			r.cover(e.start, e.end)
		}
	}
}
