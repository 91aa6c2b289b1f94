package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spillway-engine/spillway/engine"
)

// report writes the table in Markdown.
func (b *bench) report(w io.Writer, results []*result) {
	fmt.Fprint(w, b.dev.Info().Name)
	if b.memory > 0 {
		fmt.Fprintf(w, ": memory %.0f GB/s", b.memory/1e9)
	}
	if b.link > 0 {
		fmt.Fprintf(w, "; link %.1f GB/s, or %.1f each way at once; evicted 256 MiB blocks reload at %.0f%% of the link",
			b.link/1e9, b.duplex/1e9, 100*b.reload/b.link)
	}
	head := "| row | ms a step (cold) | against | its ms | ratio | target | host GiB | peers: ms (cold) |"
	if b.baseline != nil {
		head += " baseline's ms | ours over it |"
	}
	fmt.Fprintf(w, "\n\n%s\n%s|\n", head, strings.Repeat("|---", strings.Count(head, "|")-1))
	for _, r := range results {
		var peers []string
		for _, p := range r.peers {
			peers = append(peers, fmt.Sprintf("%s %.4g (%.4g)", p.name, p.warm, p.cold))
		}
		if r.precision != engine.Double {
			ours, peer := r.errors()
			peers = append(peers, fmt.Sprintf("our error %.2g, the best peer's %.2g", ours, peer))
		}
		if len(r.failures) > 0 {
			peers = append(peers, fmt.Sprintf("%d failed", len(r.failures)))
		}
		comparison := " | | | "
		if name, millis := b.yardstick(r, results); name != "" {
			comparison = fmt.Sprintf("%s | %.4g | %.2f | %s", name, millis, millis/r.ours.warm, verdict(millis/r.ours.warm, r.target))
		} else if r.against == halfSecondMore {
			ratio := (r.ours.warm + 500) / r.ours.cold
			comparison = fmt.Sprintf("cold, against warm and 0.5 s | %.4g | %.2f | %s", r.ours.warm+500, ratio, verdict(ratio, r.target))
		} else if r.against == ownInput {
			held := float64(r.workingSet) / float64(r.needs)
			if comparison = fmt.Sprintf("working set over X | | %.2f | at most %g", held, r.target); held > r.target {
				comparison += ", missed"
			}
		}
		fmt.Fprintf(w, "| %s | %.4g (%.4g) | %s | %.1f | %s |",
			r.name, r.ours.warm, r.ours.cold, comparison, float64(r.peakHost)/gib, strings.Join(peers, ", "))
		if r.baseline != nil {
			fmt.Fprintf(w, " %.4g | %.2f |", r.baseline.warm, r.ours.warm/r.baseline.warm)
		}
		fmt.Fprintln(w)
	}
	b.summary(w, results)
}

// summary writes the lines under the table.
func (b *bench) summary(w io.Writer, results []*result) {
	var logs float64
	var everyday, lost, compared int
	var slower []string
	for _, r := range results {
		if name, millis := b.yardstick(r, results); name != "" && strings.HasPrefix(r.name, "everyday/") {
			everyday++
			logs += math.Log(millis / r.ours.warm)
			if millis < r.ours.warm {
				lost++
			}
		}
		if r.baseline != nil {
			compared++
		}
		if r.slowerThanBaseline() {
			slower = append(slower, r.name)
		}
	}
	if everyday > 0 {
		fmt.Fprintf(w, "\n%d everyday rows with a peer: the geometric mean of their ratios is %.2f, and %d are slower than the best peer\n",
			everyday, math.Exp(logs/float64(everyday)), lost)
	}
	if compared > 0 {
		fmt.Fprintf(w, "\n%d of %d rows take over %g times the baseline's time: %s\n", len(slower), compared, slowest, cmp.Or(strings.Join(slower, ", "), "none"))
	}
}

func verdict(ratio, target float64) string {
	switch {
	case target == 0:
		return ""
	case ratio < target:
		return fmt.Sprintf("%g, missed", target)
	}
	return fmt.Sprintf("%g", target)
}

// yardstick returns the name and the time of what a row is held against, or no name if that was not measured.
func (b *bench) yardstick(r *result, all []*result) (name string, millis float64) {
	if (r.against == linkFloor || r.against == duplexFloor) && b.link == 0 {
		return "", 0
	}
	switch r.against {
	case linkFloor:
		return "link floor", 1e3 * float64(r.needs-r.budget) / b.link
	case duplexFloor:
		return "duplex floor", 1e3 * float64(r.needs-r.budget) / b.duplex
	case ownInput, halfSecondMore:
	case oneSecond:
		return "one second", 1000
	case otherRow:
		for _, other := range all {
			if other.name == r.other {
				return fmt.Sprintf("%g x %s", r.times, other.name), r.times * other.ours.warm
			}
		}
	case bestPeer:
		if len(r.peers) > 0 {
			best := r.bestPeer()
			return best.name, best.warm
		}
	}
	return "", 0
}
