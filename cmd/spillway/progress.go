package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/display"
)

const gaugeWidth = 12

// progressBar is one line on a terminal, redrawn until it is erased.
type progressBar struct {
	container *mpb.Progress
	bar       *mpb.Bar
}

// showProgress draws a gauge, or a spinner while all is 0, and a text. It returns nil if the terminal cannot be drawn on.
func showProgress(terminal *os.File, latest func() (done, all int64, text string)) *progressBar {
	gauge, spinner := mpb.BarStyle().Build(), mpb.SpinnerStyle("|", "/", "-", `\`).Build()
	draw := func(w io.Writer, st decor.Statistics) error {
		done, all, text := latest()
		lead := spinner
		st.RequestedWidth = 1
		if all > 0 {
			lead, st.RequestedWidth, st.Current, st.Total = gauge, gaugeWidth, done, all
		}
		room := st.AvailableWidth - st.RequestedWidth - 1 // the last column would wrap
		if room <= 0 {
			return nil
		}
		if err := lead.Fill(w, st); err != nil {
			return err
		}
		_, err := io.WriteString(w, runewidth.Truncate(text, room, ""))
		return err
	}
	container := mpb.New(mpb.WithOutput(terminal))
	bar, err := container.Add(0, mpb.BarFillerFunc(draw), mpb.BarFillerTrim())
	if err != nil {
		container.Shutdown()
		return nil
	}
	return &progressBar{container, bar}
}

// erase returns once the line is gone.
func (b *progressBar) erase() {
	b.bar.Abort(true)
	b.container.Wait()
}

// describe puts first what matters most, since a narrow terminal loses the end.
func describe(p *engine.Progress, elapsed time.Duration) string {
	var b strings.Builder
	if p.Iterations > 0 {
		fmt.Fprintf(&b, " %d/%d", p.Iteration, p.Iterations)
	} else if p.Iteration > 0 {
		fmt.Fprintf(&b, " step %d", p.Iteration)
	}
	if p.Share > 0 {
		fmt.Fprintf(&b, " (%.0f%%)", math.Floor(100*p.Share))
	}
	fmt.Fprintf(&b, " %v", elapsed.Truncate(time.Second))
	if p.Line == 0 {
		return b.String()
	}
	fmt.Fprintf(&b, "  line %d  %s of %s", p.Line, display.Bytes(p.DeviceBytes), display.Bytes(p.BudgetBytes))
	fmt.Fprintf(&b, "  up %s down %s", display.Bytes(p.BytesToDevice), display.Bytes(p.BytesToHost))
	fmt.Fprintf(&b, "  %s", display.Line(p.Text, 80))
	return b.String()
}
