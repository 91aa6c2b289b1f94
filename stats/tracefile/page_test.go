package tracefile_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/stats/tracefile"
)

// tab is a page in headless Chromium.
type tab struct {
	testing.TB
	ctx      context.Context //nolint:containedctx // that is how chromedp names a tab
	url      string
	requests atomic.Int64
}

func openPage(t testing.TB, steps int) *tab {
	t.Helper()
	file, _ := recorded(t, steps)
	return openPageOf(t, read(t, file))
}

func openPageOf(t testing.TB, trace *tracefile.Trace) *tab {
	t.Helper()
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("SPILLWAY_REQUIRE_TOOLS") == "" {
		t.Skip("chromium is not on the PATH")
	}
	require.NoError(t, err)
	var page bytes.Buffer
	require.NoError(t, trace.WriteHTML(&page, []tracefile.Outcome{
		{Policy: "lru", BudgetBytes: 2 << 20, BytesToDevice: 9 << 20}, {Policy: "lru", BudgetBytes: 4 << 20},
	}))
	b := &tab{TB: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		b.requests.Add(1)
		_, _ = w.Write(page.Bytes())
	}))
	t.Cleanup(server.Close)

	flags := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		flags = append(flags, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, flags...)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { stopTab(); stopBrowser(); stop() })
	b.ctx, b.url = ctx, server.URL
	b.do(chromedp.Navigate(b.url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, steps...))
}

// ask evaluates an expression once the page has been drawn.
func ask[T any](b *tab, expression string) T {
	b.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](
		"new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r))).then(() => "+expression+")", chromedp.EvalAwaitPromise))
	require.NoError(b, err, expression)
	return v
}

func (b *tab) text(selector string) string {
	b.Helper()
	return ask[string](b, fmt.Sprintf("document.querySelector(%q).textContent", selector))
}

// middleOf returns the place on the screen, and the colour there, of a lane's span.
func (b *tab) middleOf(lane, span int) (x, y float64, colour []int) {
	b.Helper()
	v := ask[[]float64](b, fmt.Sprintf(`{
		const x = xOf((lanes[%[1]d].start[%[2]d] + lanes[%[1]d].end[%[2]d]) / 2), y = layout.axis + %[1]d * layout.lane + 4;
		const frame = canvas.getBoundingClientRect();
		return [frame.left + x, frame.top + y, ...pen.getImageData(x, y, 1, 1).data];
	}`, lane, span))
	return v[0], v[1], []int{int(v[2]), int(v[3]), int(v[4])}
}

const uploadLane = 2

var uploadBlue = []int{0x3b, 0x6f, 0xd4}

func TestPage(t *testing.T) {
	b := openPage(t, 200)
	assert.Contains(t, b.text("#facts"), "200 MiB at 13.1 GB/s")
	assert.Contains(t, b.text("#source .costly"), "17.4 ms200 MiB1.56 KiB2q = X %*% p # "+hostile)
	assert.Contains(t, b.text("#source"), "print(q)")
	assert.Contains(t, b.text("#matrices"), hostile+"200 MiB")
	assert.Equal(t, hostile, b.text("#memory-legend"))
	assert.Contains(t, b.text("#what-if"), "9.00 MiB")
	assert.False(t, ask[bool](b, `'hit' in window || document.images.length > 0 || document.scripts.length != 2`), "text was taken for markup")

	whole := b.text("#range")
	x, y, _ := b.middleOf(uploadLane, 100)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseWheel, x, y, func(p *input.DispatchMouseEventParams) {
		p.DeltaX, p.DeltaY = 1, -1000 // a zero would be left out, and both are required
	}))
	require.Eventually(t, func() bool { return b.text("#range") != whole }, time.Minute, 10*time.Millisecond)
	x, y, colour := b.middleOf(uploadLane, 100)
	assert.Equal(t, uploadBlue, colour)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	assert.Contains(t, b.text("#tip"), "upload · "+hostile+" · reload\n80.0 µs · 1.00 MiB · 13.1 GB/s")
	b.do(chromedp.MouseClickXY(x, y))
	assert.Contains(t, b.text("#source .chosen"), "q = X %*% p")

	b.do(chromedp.KeyEvent("d"))
	panned, _, _ := b.middleOf(uploadLane, 100)
	assert.Less(t, panned, x-100)
	b.do(chromedp.Click(chromedp.CSS("#reset")))
	assert.Equal(t, whole, b.text("#range"))
	assert.Equal(t, int64(1), b.requests.Load(), "the page asked for more than itself")
}

// countStrokes draws the page, and returns the number of rectangles that took.
const countStrokes = `{
	let count = 0;
	pen.fillRect = function (...args) { count++; CanvasRenderingContext2D.prototype.fillRect.apply(this, args); };
	draw();
	delete pen.fillRect;
	return count;
}`

func TestDrawingDoesNotGrowWithTheTrace(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 50,000 spans")
	}
	b := openPage(t, 10_000)
	for range 3 {
		assert.Less(t, ask[int](b, countStrokes), 8*1280)
		b.do(chromedp.KeyEvent("wwwwww"))
	}
	_, _, colour := b.middleOf(uploadLane, ask[int](b, "firstAbove(lanes[2].start, view.from)"))
	assert.Equal(t, uploadBlue, colour)
}

// BenchmarkPage loads a page of 500,000 spans, and draws it at 20 levels of zoom.
func BenchmarkPage(b *testing.B) {
	page := openPage(b, 100_000)
	for b.Loop() {
		page.do(chromedp.Navigate(page.url))
	}
	b.ReportMetric(ask[float64](page, `Math.max(...Array.from({length: 20}, () => {
		const start = performance.now();
		draw();
		pen.getImageData(0, 0, 1, 1);
		zoom(0.5);
		return performance.now() - start;
	}))`), "ms/worst-frame")
}

// BenchmarkRead reads a trace of 500,000 spans and makes its page.
func BenchmarkRead(b *testing.B) {
	file, _ := recorded(b, 100_000)
	var page bytes.Buffer
	for b.Loop() {
		page.Reset()
		require.NoError(b, read(b, file).WriteHTML(&page, nil))
	}
	b.ReportMetric(float64(len(file))/1e6, "MB/trace")
	b.ReportMetric(float64(page.Len())/1e6, "MB/page")
}
