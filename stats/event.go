// Package stats counts what a device and its cache do, and ties it to plan lines.
//
// A [Recorder] hands out activities: its root, one for each run, and one for each
// operator within a run. An [Event] recorded on an activity adds to the totals of
// its plan line, its run and the root. Counts and bytes are always kept. Times are
// kept, and the clock is read, only if [Options] asks for times, spans or metrics.
//
// Spans nest as run, operator, event. The metrics are:
//
//	spillway.memory.usage    By       bytes charged, by spillway.memory.tier
//	spillway.cache.reads     {tile}   tiles read on the device, by spillway.cache.result: hit or miss
//	spillway.event.count     {event}  events, by spillway.event.kind
//	spillway.event.size      By       bytes that they handled, by spillway.event.kind
//	spillway.event.duration  s        histogram of their times, by spillway.event.kind
//	spillway.run.duration    s        histogram of runs' times, with error.type on failure
//
// Everything here is safe for concurrent use.
package stats

import (
	"strconv"
	"time"
)

// Kind is a sort of event. Later releases may add kinds.
type Kind uint8

// The kinds of event.
const (
	Alloc        Kind = iota // device memory newly taken
	Reuse                    // device memory taken from the free list
	Memset                   // device memory cleared
	Free                     // device memory given back
	Upload                   // a copy from host to device
	Download                 // a copy from device to host
	Convert                  // a change of format, such as dense to CSR
	Evict                    // an object moved off the device to make room
	Kernel                   // a computation on the device
	DiskWrite                // a copy from host to disk
	DiskRead                 // a copy from disk to host
	HostFallback             // a computation that the host did for the device
	Compile                  // a kernel compiled, or fetched from the cache, and loaded
	Network                  // a call to the other ranks of an MPI job: the bytes that this rank gave, and the time, waiting included
	HostWork                 // the cells of tiny matrices that a line read, wrote or computed on the host, since the run last waited for the device
	HostShare                // the rows of a pass that the host computed while the card did the others
	numKinds
)

var kindNames = [numKinds]string{
	"alloc", "reuse", "memset", "free", "upload", "download",
	"convert", "evict", "kernel", "disk_write", "disk_read", "host_fallback", "compile", "network", "host_work", "host_share",
}

// String gives the kind's name in spans, metrics and reports.
func (k Kind) String() string {
	if k >= numKinds {
		return "kind_" + strconv.Itoa(int(k))
	}
	return kindNames[k]
}

// Site is a place in a plan's source.
type Site struct {
	File      string
	Line, Col int
	// Text is the source at that place.
	Text string
}

// Event is one piece of work. An event of an unknown kind is ignored.
type Event struct {
	Kind  Kind
	Bytes int64
	// Object names the matrix or kernel.
	Object string
	// Detail qualifies the kind: "dirty" or "clean" for an eviction, say.
	Detail string
	// Tile numbers the object among those of its manager, from 1.
	Tile int64
	// Policy names the policy behind an eviction.
	Policy string
}

// Total sums events of one kind. Time is zero when nothing is timed.
type Total struct {
	Count, Bytes int64
	Time         time.Duration
}

func (t *Total) add(u Total) {
	t.Count += u.Count
	t.Bytes += u.Bytes
	t.Time += u.Time
}
