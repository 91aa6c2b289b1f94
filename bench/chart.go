package main

import (
	"context"
	"fmt"
	"html"
	"math"
	"os"
	"strings"

	"github.com/spillway-engine/spillway/eviction"
)

// The chart is of cg on a matrix of chartBytes, at these budgets in eighths of it.
const chartBytes = 2 * gib

var chartEighths = []int64{2, 4, 6, 7, 9}

// series is one line of the chart, in milliseconds at each budget.
type series struct {
	name   string
	millis []float64
}

func (b *bench) chart(ctx context.Context, path string) error {
	var all []series
	for _, policy := range eviction.Names() {
		s := series{name: policy}
		for _, eighths := range chartEighths {
			r, err := b.measure(ctx, b.ours, row{
				workload: "cg", arguments: fmt.Sprintf("rows=%d iters=5", chartBytes/8192), budget: chartBytes / 8 * eighths, policy: policy,
			}, b.runs)
			if err != nil {
				return err
			}
			s.millis = append(s.millis, r.ours.warm)
		}
		all = append(all, s)
	}
	if b.link > 0 {
		floor := series{name: "link floor"}
		for _, eighths := range chartEighths {
			floor.millis = append(floor.millis, 1e3*float64(chartBytes/8*max(0, 8-eighths))/b.link)
		}
		all = append(all, floor)
	}
	return os.WriteFile(path, []byte(draw(b.dev.Info().Name, all)), 0o644)
}

func draw(device string, all []series) string {
	const left, top, width, height = 60.0, 40.0, 460.0, 260.0
	most := 10.0
	for _, s := range all {
		for _, v := range s.millis {
			most = max(most, 10*math.Ceil(v/10))
		}
	}
	x := func(eighths int64) float64 { return left + width*float64(eighths-1)/9 }
	y := func(millis float64) float64 { return top + height*(1-millis/most) }
	var svg strings.Builder
	text := func(x, y float64, anchor, s string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(s))
	}
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 350" width="660" font-family="sans-serif" font-size="13">` + "\n")
	svg.WriteString(`<rect width="660" height="350" fill="white"/>` + "\n")
	text(left, 22, "start", fmt.Sprintf("cg on %d GiB, %s: milliseconds a step", chartBytes/gib, device))
	for tick := range 6 {
		millis := most * float64(tick) / 5
		fmt.Fprintf(&svg, `<path d="M%g %.0fh%g" stroke="#ddd"/>`+"\n", left, y(millis), width)
		text(left-8, y(millis)+4, "end", fmt.Sprint(millis))
	}
	for _, eighths := range chartEighths {
		text(x(eighths), top+height+18, "middle", fmt.Sprint(float64(chartBytes/8*eighths)/gib))
	}
	text(left+width/2, top+height+40, "middle", "budget, GiB")
	// Lines may coincide, so each has a dash of its own.
	styles := []string{`"#0072b2"`, `"#d55e00" stroke-dasharray="12 6"`, `"#009e73" stroke-dasharray="6 6"`, `"#cc79a7" stroke-dasharray="2 4"`, `"#555" stroke-dasharray="1 3"`}
	for i, s := range all {
		var points []string
		for j, v := range s.millis {
			points = append(points, fmt.Sprintf("%.0f %.1f", x(chartEighths[j]), y(v)))
		}
		legend := top + 10 + 22*float64(i)
		fmt.Fprintf(&svg, `<path d="M%sM%g %gh30" fill="none" stroke-width="2" stroke=%s/>`+"\n", strings.Join(points, "L"), left+width+15, legend, styles[i%len(styles)])
		text(left+width+52, legend+4, "start", s.name)
	}
	return svg.String() + "</svg>\n"
}
