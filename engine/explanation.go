package engine

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"github.com/spillway-engine/spillway/engine/internal/dry"
	"github.com/spillway-engine/spillway/internal/display"
	"github.com/spillway-engine/spillway/internal/journal"
	"github.com/spillway-engine/spillway/stats"
)

// Explanation is a prediction of a run. Its JSON form is what `spillway explain --json`
// prints; keys that [stats.Summary] also has mean the same.
type Explanation struct {
	// FormatVersion rises when a key is removed or changes its meaning.
	FormatVersion int    `json:"format_version"`
	Plan          string `json:"plan"`
	Device        string `json:"device"`
	Policy        string `json:"policy"`
	BudgetBytes   int64  `json:"budget_bytes"`
	TileBytes     int64  `json:"tile_bytes"`
	// Complete reports that the prediction reaches the end of the plan.
	Complete bool `json:"complete"`

	PeakDeviceBytes int64 `json:"peak_device_bytes"`
	PeakHostBytes   int64 `json:"peak_host_bytes"`
	WorkingSetBytes int64 `json:"working_set_bytes"`
	// MinBudgetBytes is the least budget that an engine takes with this tile setting.
	MinBudgetBytes int64 `json:"min_budget_bytes"`
	// NoSpillBudgetBytes is a budget, within a few percent of the least, at which nothing is evicted. It is 0 unless Complete.
	NoSpillBudgetBytes int64 `json:"no_spill_budget_bytes"`
	Traffic

	// Schedules has the steps in the order in which they run. Operators has the same, each once.
	Schedules []ExplainedSchedule `json:"schedules"`
	Operators []ExplainedOperator `json:"operators"`
	Loops     []ExplainedLoop     `json:"loops"`
	// Unknowns say what only the data would tell, and what was assumed.
	Unknowns []Unknown `json:"unknowns"`
}

// Traffic is what a run, or a part of one, moves.
type Traffic struct {
	BytesToDevice int64 `json:"bytes_to_device"`
	BytesToHost   int64 `json:"bytes_to_host"`
	BytesToDisk   int64 `json:"bytes_to_disk"`
	BytesFromDisk int64 `json:"bytes_from_disk"`
	Evictions     int64 `json:"evictions"`
	HostFallbacks int64 `json:"host_fallbacks"`
	// HostShareBytes is what the host's cores read in place, so that it need not cross the link.
	HostShareBytes int64 `json:"host_share_bytes"`
}

func trafficOf(m journal.Moved) Traffic {
	return Traffic{m.ToDevice, m.ToHost, m.ToDisk, m.FromDisk, m.Evictions, m.HostFallbacks, m.HostShare}
}

// ExplainedSchedule is the steps that the scheduler has chosen for the values that were due at one time.
type ExplainedSchedule struct {
	Steps  []ExplainedOperator `json:"steps"`
	Stores []ExplainedStore    `json:"stores"`
	// Runs counts how often they ran in the iterations that were followed, and Builds how often they had to be planned.
	Runs   int64 `json:"runs"`
	Builds int64 `json:"builds"`
}

// ExplainedOperator is an operator, which may fuse many of the plan's.
type ExplainedOperator struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Name string `json:"name"`
	// Work is a formula for people. In it, _ is a stored temporary and c a scalar.
	Work string `json:"work"`
	// Rows and Cols are those of its largest matrix, which is cut into Tiles of TileRows x TileCols when dense.
	Rows     int64 `json:"rows"`
	Cols     int64 `json:"cols"`
	Tiles    int64 `json:"tiles"`
	TileRows int64 `json:"tile_rows"`
	TileCols int64 `json:"tile_cols"`
	// Calls counts those in the iterations that were followed.
	Calls int64 `json:"calls"`
}

// ExplainedStore is a large dense matrix that a step stores, and why it is not consumed at once.
type ExplainedStore struct {
	// Step is the place of that step in its schedule, from 0.
	Step int    `json:"step"`
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Cols int64  `json:"cols"`
	Why  string `json:"why"`
}

// ExplainedLoop is the last pass through a loop.
type ExplainedLoop struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Iterations is -1 if their number is unknown. Followed counts those that the prediction went through.
	Iterations int64 `json:"iterations"`
	Followed   int64 `json:"followed"`
	// PerIteration is what the last of those moved.
	PerIteration Traffic `json:"per_iteration"`
}

// Unknown is something that a prediction cannot know.
type Unknown struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (r *dryRun) explanation(plan string) *Explanation {
	t := r.Totals
	moved := journal.Moved{
		ToDevice: t[stats.Upload].Bytes, ToHost: t[stats.Download].Bytes, ToDisk: t[stats.DiskWrite].Bytes, FromDisk: t[stats.DiskRead].Bytes,
		Evictions: t[stats.Evict].Count, HostFallbacks: t[stats.HostFallback].Count, HostShare: t[stats.HostShare].Bytes,
	}
	x := &Explanation{
		FormatVersion: 1, Plan: plan, Device: r.Device, Policy: r.Policy, BudgetBytes: r.BudgetBytes, TileBytes: r.TileBytes,
		PeakDeviceBytes: r.PeakDeviceBytes, PeakHostBytes: r.PeakHostBytes, WorkingSetBytes: r.WorkingSetBytes,
		Traffic:   trafficOf(moved.Plus(r.notes.Skipped, 1)),
		Schedules: []ExplainedSchedule{}, Operators: []ExplainedOperator{}, Loops: []ExplainedLoop{}, Unknowns: []Unknown{},
	}
	for _, s := range r.notes.Schedules {
		steps, stores := make([]ExplainedOperator, len(s.Steps)), []ExplainedStore{}
		for i, st := range s.Steps {
			steps[i] = explainStep(st, s.Runs)
			for _, m := range st.Stores {
				stores = append(stores, ExplainedStore{i, m.Name, m.Rows, m.Cols, m.Why})
			}
		}
		x.Schedules = append(x.Schedules, ExplainedSchedule{steps, stores, s.Runs, s.Builds})
	}
	for _, o := range r.notes.Operators {
		x.Operators = append(x.Operators, explainStep(o.Step, o.Calls))
	}
	for _, l := range r.notes.Loops {
		x.Loops = append(x.Loops, ExplainedLoop{l.Site.File, l.Site.Line, l.Iterations, l.Followed, trafficOf(l.Last)})
	}
	for _, a := range r.notes.Assumptions {
		x.Unknowns = append(x.Unknowns, Unknown(a))
	}
	return x
}

func explainStep(st dry.Step, calls int64) ExplainedOperator {
	cut := st.Largest
	return ExplainedOperator{
		st.Site.File, st.Site.Line, st.Name, st.Work, cut.Rows, cut.Cols, int64(cut.Count()), min(cut.TileRows, cut.Rows), min(cut.TileCols, cut.Cols), calls,
	}
}

// WriteText writes what `spillway explain` shows. It is meant for people and may change.
func (x *Explanation) WriteText(w io.Writer) error {
	var b bytes.Buffer
	size := display.Bytes
	fmt.Fprintf(&b, "device     %s\nbudget     %s, policy %s, tiles of at most %s\n", x.Device, size(x.BudgetBytes), x.Policy, size(x.TileBytes))
	x.writeSchedules(&b)
	fmt.Fprintf(&b, "\npeak       %s on the device, %s on the host; working set %s\n", size(x.PeakDeviceBytes), size(x.PeakHostBytes), size(x.WorkingSetBytes))
	fmt.Fprintf(&b, "moved      %s\n", x.text())
	for _, l := range x.Loops {
		count := strconv.FormatInt(l.Iterations, 10) + " iterations"
		if l.Iterations < 0 {
			count = "count unknown"
		}
		if l.Followed > 0 {
			fmt.Fprintf(&b, "loop       %s, %s; per iteration %s\n", place(l.File, l.Line), count, l.PerIteration.text())
		}
	}
	fmt.Fprintf(&b, "budgets    the smallest that works is %s", size(x.MinBudgetBytes))
	if x.Complete {
		fmt.Fprintf(&b, "; spilling stops at %s", size(x.NoSpillBudgetBytes))
	}
	b.WriteByte('\n')
	for _, u := range x.Unknowns {
		fmt.Fprintf(&b, "unknown    %s: %s\n", place(u.File, u.Line), display.Line(u.Text, 500))
	}
	if !x.Complete {
		b.WriteString("unknown    the rest of the plan\n")
	}
	_, err := b.WriteTo(w)
	return err
}

// writeSchedules gives the number of runs on the first step of each schedule.
func (x *Explanation) writeSchedules(b *bytes.Buffer) {
	width := len("line")
	for _, o := range x.Operators {
		width = max(width, len(place(o.File, o.Line)))
	}
	row := func(runs, line, name, largest, tiles, work string) {
		fmt.Fprintf(b, "%6s  %-*s  %-10s %16s %22s  %s\n", runs, width, line, name, largest, tiles, work)
	}
	b.WriteByte('\n')
	row("runs", "line", "step", "largest", "tiles", "computes")
	for _, s := range x.Schedules {
		runs := strconv.FormatInt(s.Runs, 10)
		for i, o := range s.Steps {
			row(runs, place(o.File, o.Line), o.Name, fmt.Sprintf("%d x %d", o.Rows, o.Cols),
				fmt.Sprintf("%d of %d x %d", o.Tiles, o.TileRows, o.TileCols), display.Line(o.Work, 500))
			runs = ""
			for _, m := range s.Stores {
				if m.Step == i {
					row("", "", "", "", "", fmt.Sprintf("  stores %s (%d x %d): %s", display.Line(m.Name, 100), m.Rows, m.Cols, m.Why))
				}
			}
		}
	}
}

func (t Traffic) text() string {
	text := fmt.Sprintf("%s up, %s down, %d evictions", display.Bytes(t.BytesToDevice), display.Bytes(t.BytesToHost), t.Evictions)
	if t.BytesToDisk+t.BytesFromDisk > 0 {
		text += fmt.Sprintf(", %s to disk, %s from disk", display.Bytes(t.BytesToDisk), display.Bytes(t.BytesFromDisk))
	}
	if t.HostShareBytes > 0 {
		text += fmt.Sprintf(", %s computed by the host", display.Bytes(t.HostShareBytes))
	}
	if t.HostFallbacks > 0 {
		text += fmt.Sprintf(", %d fall-backs to the host", t.HostFallbacks)
	}
	return text
}

func place(file string, line int) string {
	if line == 0 {
		return "-"
	}
	return fmt.Sprintf("%s:%d", display.Line(filepath.Base(file), 48), line)
}
