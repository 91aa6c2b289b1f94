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
// help. It is empty if nothing was timed. It is meant for people and may change.
func (s Summary) Verdict() string {
	if !s.Timed || s.Wall <= 0 {
		return ""
	}
	type cause struct {
		time time.Duration
		say  func() string
	}
	of := func(kinds []Kind, name, what, advice string) cause {
		spent := timeOf(s.Totals, kinds)
		return cause{spent, func() string {
			return fmt.Sprintf("%s: %s %s of the time%s%s", name, what, s.share(spent), s.mostAt(kinds), advice)
		}}
	}
	causes := []cause{
		of(computeKinds, "compute-bound", "kernels ran for", ""),
		{s.LinkBusy, s.linkVerdict},
		of([]Kind{DiskWrite, DiskRead}, "disk-bound", "spill files took", "; raise --host-budget, or give --spill-dir a faster disk"),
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
		return fmt.Sprintf("host-bound: the device and the link were idle for %s of the time, which went to files, scalar code and launches", s.share(rest))
	}})
	return slices.MaxFunc(causes, func(a, b cause) int { return cmp.Compare(a.time, b.time) }).say()
}

var (
	// A conversion on the device is made of kernels, which are counted already.
	computeKinds    = []Kind{Kernel, Memset}
	allocationKinds = []Kind{Alloc, Reuse, Free, Evict}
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
	if l, ok := s.heaviest(func(l Line) int64 { return int64(timeOf(l.Totals, kinds)) }); ok {
		return ", most of all at " + s.where(l)
	}
	return ""
}

func (s Summary) linkVerdict() string {
	l, ok := s.heaviest(func(l Line) int64 { return l.ReloadedBytes })
	if !ok {
		return fmt.Sprintf("link-bound: %s went to the device and %s came back%s; nothing was loaded twice",
			display.Bytes(s.Totals[Upload].Bytes), display.Bytes(s.Totals[Download].Bytes), s.mostAt([]Kind{Upload, Download}))
	}
	verdict := fmt.Sprintf("link-bound: %s reloaded at %s", display.Bytes(l.ReloadedBytes), s.where(l))
	if l.Iterations > 1 {
		verdict = fmt.Sprintf("link-bound: %s reloaded per iteration at %s", display.Bytes(l.ReloadedBytes/l.Iterations), s.where(l))
	}
	if enough := s.EnoughBudget(); enough > s.BudgetBytes {
		verdict += fmt.Sprintf("; a budget of %s would end that", display.Bytes(enough))
	}
	return verdict
}

// EnoughBudget estimates a budget in which the run would evict nothing: its working set, with
// room for holes, and for the few tiles in flight, which grow with the budget up to 64 MiB.
func (s Summary) EnoughBudget() int64 {
	set := s.WorkingSetBytes
	return set + set/128 + max(min(set/8, 256<<20), min(2*s.TileBytes, set))
}
