package tracefile_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/journal"
	"github.com/spillway-engine/spillway/stats"
	"github.com/spillway-engine/spillway/stats/tracefile"
)

// rankTrace is that of one of three ranks, which talks for a millisecond.
func rankTrace(t *testing.T, job int64, rank int) *tracefile.Trace {
	t.Helper()
	var file bytes.Buffer
	w := tracefile.NewWriter(&file)
	run := stats.NewRecorder(stats.Options{Trace: w}).Start(t.Context(), "plan")
	run.Hooks().Announce(journal.Setup{Device: "cpu", Rank: rank, Ranks: 3, Job: job})
	start := run.Now()
	time.Sleep(time.Millisecond)
	run.Record(stats.Event{Kind: stats.Network, Bytes: 8, Detail: "allreduce"}, start)
	run.End(nil)
	require.NoError(t, w.Close())
	return read(t, file.Bytes())
}

func TestOnlyTheRanksOfOneJobJoin(t *testing.T) {
	const job = 1<<62 + 1
	file, _ := recorded(t, 1)
	one, two := rankTrace(t, job, 1), rankTrace(t, job, 2)
	joined, err := tracefile.Join(two, one)
	require.NoError(t, err)
	assert.Equal(t, one.Summary(), joined.Summary())
	assert.Equal(t, []string{"this shows 2 of the run's 3 ranks"}, joined.Problems())

	for want, traces := range map[string][]*tracefile.Trace{
		"no trace": nil, "rank 1 is given twice": {one, two, one}, "with --mpi": {one, read(t, file)},
		"ranks 0 and 1 are from different runs": {one, rankTrace(t, job-1, 0)},
	} {
		_, err := tracefile.Join(traces...)
		assert.ErrorContains(t, err, want)
	}
}

func TestPageShowsRanksOnOneTimeline(t *testing.T) {
	joined, err := tracefile.Join(rankTrace(t, 1, 1), rankTrace(t, 1, 0))
	require.NoError(t, err)
	b := openPageOf(t, joined)
	assert.Equal(t, []string{"0 network", "1 operators", "1 compute", "1 network"}, ask[[]string](b, "lanes.slice(5).map(lane => lane.title)"))
	assert.True(t, ask[bool](b, "0 <= lanes[8].start[0] && lanes[8].end[0] <= lanes[5].start[0] && lanes[5].end[0] <= whole"), "rank 1 ran first")
}
