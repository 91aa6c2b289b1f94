package stats

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spillway-engine/spillway/internal/display"
)

// Verdict says in one line what took most of a run's time, where, and what would
// help. Whenever tiles were loaded twice, it advises a budget.
// It is empty if nothing was timed. It is meant for people and may change.
func (s Summary) Verdict() string {
	if !s.Timed || s.Wall <= 0 {
		return ""
	}
	type cause struct {
		time time.Duration
		say  func() string
	}
	var also, single string
	if s.SlowFloat64 {
		single = "; this device is slow at float64, so try --precision single"
	}
	if reloads := s.reloads(); reloads != "" {
		also = ". Also " + reloads
	}
	of := func(kinds []Kind, name, what, advice string) cause {
		spent := timeOf(s.Totals, kinds)
		return cause{spent, func() string {
			return fmt.Sprintf("%s: %s %s of the time%s%s%s", name, what, s.share(spent), s.mostAt(kinds), advice, also)
		}}
	}
	causes := []cause{
		of(computeKinds, "compute-bound", "kernels ran for", single),
		{s.LinkBusy, s.linkVerdict},
		of(diskKinds, "disk-bound", "spill files took", "; raise --host-budget, or give --spill-dir a faster disk"),
		of(allocationKinds, "allocation-bound", "getting and freeing memory took", ""),
		of([]Kind{Network}, "network-bound", "talking to the other ranks, and waiting for them, took", ""),
		of([]Kind{Compile}, "compile-bound", "compiling kernels took", "; the next run finds them in the cache"),
		of([]Kind{HostFallback}, "fallback-bound", "work that the host did for the device took", ""),
	}
	rest := s.Wall + s.LinkBusy - s.LinkWait
	for _, c := range causes {
		rest -= c.time
	}
	causes = append(causes, cause{rest, func() string {
		return fmt.Sprintf("host-bound: the device and the link were idle for %s of the time, which went to files, scalar code and launches%s%s",
			s.share(rest), s.mostOf(func(l Line) time.Duration { return l.Host }), also)
	}})
	return slices.MaxFunc(causes, func(a, b cause) int { return cmp.Compare(a.time, b.time) }).say()
}

var (
	// A conversion on the device is made of kernels, which are counted already.
	computeKinds    = []Kind{Kernel, Memset}
	allocationKinds = []Kind{Alloc, Reuse, Free, Evict}
	diskKinds       = []Kind{DiskWrite, DiskRead}
)

func timeOf(totals map[Kind]Total, kinds []Kind) (sum time.Duration) {
	for _, k := range kinds {
		sum += totals[k].Time
	}
	return sum
}

func (s Summary) share(d time.Duration) string {
	return fmt.Sprintf("%.0f%%", min(100, 100*d.Seconds()/s.Wall.Seconds()))
}

func (s Summary) heaviest(weight func(Line) int64) (Line, bool) {
	if len(s.Lines) == 0 {
		return Line{}, false
	}
	l := slices.MaxFunc(s.Lines, func(a, b Line) int { return cmp.Compare(weight(a), weight(b)) })
	return l, weight(l) > 0 && l.Line > 0
}

// where names a line, and its file too if the run went through several.
func (s Summary) where(l Line) string {
	if slices.ContainsFunc(s.Lines, func(other Line) bool { return other.Line > 0 && other.File != l.File }) {
		return fmt.Sprintf("line %d of %s", l.Line, display.Line(filepath.Base(l.File), textWidth))
	}
	return fmt.Sprintf("line %d", l.Line)
}

func (s Summary) mostAt(kinds []Kind) string {
	return s.mostOf(func(l Line) time.Duration { return timeOf(l.Totals, kinds) })
}

func (s Summary) mostOf(spent func(Line) time.Duration) string {
	if l, ok := s.heaviest(func(l Line) int64 { return int64(spent(l)) }); ok {
		return ", most of all at " + s.where(l)
	}
	return ""
}

func (s Summary) linkVerdict() string {
	if reloads := s.reloads(); reloads != "" {
		return "link-bound: " + reloads
	}
	return fmt.Sprintf("link-bound: %s went to the device and %s came back%s; nothing was loaded twice",
		display.Bytes(s.Totals[Upload].Bytes), display.Bytes(s.Totals[Download].Bytes), s.mostAt([]Kind{Upload, Download}))
}

// reloads says what was loaded twice, and which budget would help. It is empty if nothing was.
func (s Summary) reloads() (text string) {
	var all int64
	for _, m := range s.Matrices {
		all += m.ReloadedBytes
	}
	switch l, placed := s.heaviest(func(l Line) int64 { return l.ReloadedBytes }); {
	case placed && l.Iterations > 1:
		text = fmt.Sprintf("%s reloaded per iteration at %s", display.Bytes(l.ReloadedBytes/l.Iterations), s.where(l))
	case placed:
		text = fmt.Sprintf("%s reloaded at %s", display.Bytes(l.ReloadedBytes), s.where(l))
	case all > 0:
		text = display.Bytes(all) + " reloaded"
	default:
		return ""
	}
	switch enough := s.EnoughBudget(); {
	case s.CutToBudget && s.NoSpillBudgetBytes == 0 && enough > s.BudgetBytes:
		return fmt.Sprintf("%s; try a budget of %s, or ask spillway explain, since this plan's working set changes with the budget", text, display.Bytes(enough))
	case enough != s.BudgetBytes && (enough > s.BudgetBytes || s.NoSpillBudgetBytes > 0):
		return fmt.Sprintf("%s; a budget of %s would end that", text, display.Bytes(enough))
	}
	return text + ", though the run's working set fits the budget"
}

// EnoughBudget gives a budget in which the run would evict nothing. Unless NoSpillBudgetBytes tells, that is an estimate:
// its working set, with room for holes, and for the few tiles in flight, which grow with the budget up to 64 MiB.
// With CutToBudget, the estimate may be off either way.
func (s Summary) EnoughBudget() int64 {
	set := s.WorkingSetBytes
	return cmp.Or(s.NoSpillBudgetBytes, set+set/128+max(min(set/8, 256<<20), min(2*s.TileBytes, set)))
}
