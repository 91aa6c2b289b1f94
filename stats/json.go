package stats

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

// formatVersion rises when a key is removed or changes its meaning, not when one is added.
const formatVersion = 1

type totalJSON struct {
	Count   int64   `json:"count"`
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

type lineJSON struct {
	File      string               `json:"file"`
	Line      int                  `json:"line"`
	Text      string               `json:"text"`
	Operators []string             `json:"operators"`
	Calls     int64                `json:"calls"`
	Kinds     map[string]totalJSON `json:"kinds"`

	Iterations        int64   `json:"iterations"`
	ReloadedBytes     int64   `json:"reloaded_bytes"`
	ComputeSeconds    float64 `json:"compute_seconds"`
	LinkWaitSeconds   float64 `json:"link_wait_seconds"`
	AllocationSeconds float64 `json:"allocation_seconds"`
	DiskSeconds       float64 `json:"disk_seconds"`
	NetworkSeconds    float64 `json:"network_seconds"`
	HostSeconds       float64 `json:"host_seconds"`
}

type summaryJSON struct {
	FormatVersion      int                  `json:"format_version"`
	Device             string               `json:"device"`
	Rank               int                  `json:"rank"`
	Ranks              int                  `json:"ranks"`
	MPI                bool                 `json:"mpi,omitempty"`
	SlowFloat64        bool                 `json:"slow_float64,omitempty"`
	Policy             string               `json:"policy"`
	BudgetBytes        int64                `json:"budget_bytes"`
	TileBytes          int64                `json:"tile_bytes"`
	OverheadBytes      int64                `json:"overhead_bytes"`
	PeakDeviceBytes    int64                `json:"peak_device_bytes"`
	PeakHostBytes      int64                `json:"peak_host_bytes"`
	BytesToDevice      int64                `json:"bytes_to_device"`
	BytesToHost        int64                `json:"bytes_to_host"`
	BytesToDisk        int64                `json:"bytes_to_disk"`
	BytesFromDisk      int64                `json:"bytes_from_disk"`
	BytesSent          int64                `json:"bytes_sent"`
	Evictions          int64                `json:"evictions"`
	HostFallbacks      int64                `json:"host_fallbacks"`
	WorkingSetBytes    int64                `json:"working_set_bytes"`
	CutToBudget        bool                 `json:"cut_to_budget,omitempty"`
	NoSpillBudgetBytes int64                `json:"no_spill_budget_bytes,omitempty"`
	Hits               int64                `json:"hits"`
	Misses             int64                `json:"misses"`
	LinkUploadRate     int64                `json:"link_upload_bytes_per_second"`
	LinkDownloadRate   int64                `json:"link_download_bytes_per_second"`
	LinkBusySeconds    float64              `json:"link_busy_seconds"`
	LinkWaitSeconds    float64              `json:"link_wait_seconds"`
	Verdict            string               `json:"verdict"`
	WallSeconds        float64              `json:"wall_seconds"`
	Timed              bool                 `json:"timed"`
	Kinds              map[string]totalJSON `json:"kinds"`
	Conversions        map[string]totalJSON `json:"conversions"`
	Lines              []lineJSON           `json:"lines"`
	Matrices           []Matrix             `json:"matrices"`
}

// MarshalJSON gives the object that `spillway run --stats-json` writes. Its
// "kinds" has every kind; that of a line has only the kinds that happened there.
func (s Summary) MarshalJSON() ([]byte, error) {
	out := summaryJSON{
		FormatVersion:      formatVersion,
		Device:             s.Device,
		Rank:               s.Rank,
		Ranks:              max(s.Ranks, 1),
		MPI:                s.Ranks > 0,
		SlowFloat64:        s.SlowFloat64,
		Policy:             s.Policy,
		BudgetBytes:        s.BudgetBytes,
		OverheadBytes:      s.OverheadBytes,
		PeakDeviceBytes:    s.PeakDeviceBytes,
		PeakHostBytes:      s.PeakHostBytes,
		BytesToDevice:      s.Totals[Upload].Bytes,
		BytesToHost:        s.Totals[Download].Bytes,
		BytesToDisk:        s.Totals[DiskWrite].Bytes,
		BytesFromDisk:      s.Totals[DiskRead].Bytes,
		BytesSent:          s.Totals[Network].Bytes,
		Evictions:          s.Totals[Evict].Count,
		HostFallbacks:      s.Totals[HostFallback].Count,
		TileBytes:          s.TileBytes,
		WorkingSetBytes:    s.WorkingSetBytes,
		CutToBudget:        s.CutToBudget,
		NoSpillBudgetBytes: s.NoSpillBudgetBytes,
		Hits:               s.Hits,
		Misses:             s.Misses,
		LinkUploadRate:     s.Link.Upload,
		LinkDownloadRate:   s.Link.Download,
		LinkBusySeconds:    s.LinkBusy.Seconds(),
		LinkWaitSeconds:    s.LinkWait.Seconds(),
		Verdict:            s.Verdict(),
		Matrices:           append([]Matrix{}, s.Matrices...),
		WallSeconds:        s.Wall.Seconds(),
		Timed:              s.Timed,
		Kinds:              kindsJSON(s.Totals),
		Conversions:        map[string]totalJSON{},
		Lines:              make([]lineJSON, len(s.Lines)),
	}
	for k := range numKinds {
		if _, ok := s.Totals[k]; !ok {
			out.Kinds[k.String()] = totalJSON{}
		}
	}
	for detail, t := range s.Conversions {
		out.Conversions[detail] = totalJSON{t.Count, t.Bytes, t.Time.Seconds()}
	}
	for i, l := range s.Lines {
		out.Lines[i] = lineJSON{
			l.File, l.Line, l.Text, append([]string{}, l.Operators...), l.Calls, kindsJSON(l.Totals),
			l.Iterations, l.ReloadedBytes, l.compute().Seconds(), l.LinkWait.Seconds(), l.allocation().Seconds(),
			l.disk().Seconds(), l.network().Seconds(), l.Host.Seconds(),
		}
	}
	return json.Marshal(out)
}

func kindsJSON(totals map[Kind]Total) map[string]totalJSON {
	out := map[string]totalJSON{}
	for k, t := range totals {
		out[k.String()] = totalJSON{t.Count, t.Bytes, t.Time.Seconds()}
	}
	return out
}

// UnmarshalJSON reads what [Summary.MarshalJSON] of this or an earlier release gives.
// It passes over keys and kinds that it does not know.
func (s *Summary) UnmarshalJSON(text []byte) error {
	var in *summaryJSON
	switch err := json.Unmarshal(text, &in); {
	case err != nil || in == nil:
		return err
	case in.FormatVersion < 1:
		return errors.New("these are not Spillway's statistics: they have no format_version")
	case in.FormatVersion > formatVersion:
		return fmt.Errorf("the statistics have format version %d, and this release reads up to %d: upgrade Spillway", in.FormatVersion, formatVersion)
	}
	*s = Summary{
		Device: in.Device, Policy: in.Policy, BudgetBytes: in.BudgetBytes, TileBytes: in.TileBytes, OverheadBytes: in.OverheadBytes,
		PeakDeviceBytes: in.PeakDeviceBytes, PeakHostBytes: in.PeakHostBytes, WorkingSetBytes: in.WorkingSetBytes,
		SlowFloat64: in.SlowFloat64, CutToBudget: in.CutToBudget, NoSpillBudgetBytes: in.NoSpillBudgetBytes,
		Hits: in.Hits, Misses: in.Misses, Link: Link{in.LinkUploadRate, in.LinkDownloadRate},
		LinkBusy: fromSeconds(in.LinkBusySeconds), LinkWait: fromSeconds(in.LinkWaitSeconds), Wall: fromSeconds(in.WallSeconds),
		Timed: in.Timed, Totals: totalsOf(in.Kinds), Matrices: append([]Matrix(nil), in.Matrices...),
	}
	if in.MPI || in.Ranks > 1 {
		s.Rank, s.Ranks = in.Rank, in.Ranks
	}
	if len(in.Conversions) > 0 {
		s.Conversions = map[string]Total{}
	}
	for detail, t := range in.Conversions {
		s.Conversions[detail] = t.total()
	}
	for _, l := range in.Lines {
		s.Lines = append(s.Lines, Line{
			File: l.File, Line: l.Line, Text: l.Text, Operators: append([]string(nil), l.Operators...), Calls: l.Calls, Totals: totalsOf(l.Kinds),
			Iterations: l.Iterations, ReloadedBytes: l.ReloadedBytes, LinkWait: fromSeconds(l.LinkWaitSeconds), Host: fromSeconds(l.HostSeconds),
		})
	}
	return nil
}

func fromSeconds(seconds float64) time.Duration { return time.Duration(math.Round(seconds * 1e9)) }

func (t totalJSON) total() Total { return Total{t.Count, t.Bytes, fromSeconds(t.Seconds)} }

func totalsOf(kinds map[string]totalJSON) map[Kind]Total {
	totals := map[Kind]Total{}
	for k := range numKinds {
		if t := kinds[k.String()]; t != (totalJSON{}) {
			totals[k] = t.total()
		}
	}
	return totals
}
