// Package serve lets another process drive a session, as the Python package does.
//
// Both sides write lines of JSON to one connection. The client sends a request, and the server answers with events and then
// one reply, all under the request's id. The cells of at most one input or output pass through shared memory, which is a ring of
// slots: the side that has filled one sends "chunk" with its bytes, and the other sends "taken" once it has emptied it.
//
// A request to cancel stops all earlier ones, and is answered after them. A line that is not JSON is passed over,
// so a client that is interrupted in the middle of a line starts a new one, cancels, and is in step again.
package serve

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

// version rises with any change to the messages.
const version = 2

// request is any message from the client.
type request struct {
	ID int64
	// Op is "run", "stats", "cancel", "chunk" or "taken".
	Op string
	// Bytes is the size of a chunk. 0 ends the stream.
	Bytes int64
	// Free are the session's variables to delete first.
	Free []string

	// Dir, if set, becomes the working folder.
	Dir, Name, Text string
	// From and To map the script's variables to the session's. Those that To lacks are kept behind Prefix, if that is set.
	From, To map[string]string
	Prefix   string
	// The values of $arguments. Args are as on a command line, and Floats are spelt out, since JSON has no NaN.
	Args, Floats, Strings map[string]string
	Ints                  map[string]int64
	Bools                 map[string]bool
	Inputs                map[string]input
	// Outputs has the form of each.
	Outputs map[string]string
	// Describe, Progress and Stats ask for the variables that were kept, for events of progress, and for the run's figures.
	Describe, Progress, Stats bool
	// Queued is as in [engine.Script].
	Queued bool
}

// The forms in which a matrix or a frame passes. Only the first does so within a message.
const (
	formCells   = "cells"   // doubles, row by row
	formDense   = "dense"   // the same
	formSingles = "singles" // float32, row by row
	formSparse  = "sparse"  // row pointers and columns as int32, and then the doubles
	formTable   = "table"   // Arrow's IPC format
)

type input struct {
	Form            string
	Rows, Cols, NNZ int64
	Cells           []byte
}

// message is any message from the server.
type message struct {
	ID int64 `json:"id"`
	// Event is "ready", "print", "notice", "progress", "chunk", "taken", or "done" for the reply.
	Event     string            `json:"event"`
	Version   int               `json:"version,omitempty"`
	Single    bool              `json:"single,omitempty"`
	Text      string            `json:"text,omitempty"`
	Bytes     int64             `json:"bytes,omitempty"`
	Progress  *engine.Progress  `json:"progress,omitempty"`
	Cells     map[string][]byte `json:"cells,omitempty"`
	Variables []engine.Variable `json:"variables,omitempty"`
	Stats     *stats.Summary    `json:"stats,omitempty"`
	Usage     *gpuobject.Usage  `json:"usage,omitempty"`
	Error     *failure          `json:"error,omitempty"`
}

// failure is an error. Message is all of it, and Cause is without its place.
type failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Cause   string `json:"cause"`
	// Line is that of the request's script, or 0.
	Line int `json:"line"`
}

func failureOf(err error, script string) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: err.Error(), Cause: err.Error()}
	if placed, ok := errors.AsType[*plans.Error](err); ok {
		if f.Cause = placed.Err.Error(); placed.File == script {
			f.Line = placed.Line
		}
	}
	if bound, ok := errors.AsType[*engine.BindingError](err); ok {
		f.Cause = bound.Err.Error()
	}
	switch {
	case errors.As(err, new(*gpuobject.OutOfMemoryError)):
		f.Kind = "memory"
	case errors.Is(err, fs.ErrNotExist):
		f.Kind = "missing"
	case errors.Is(err, engine.ErrSingular):
		f.Kind = "singular"
	case errors.Is(err, errors.ErrUnsupported):
		f.Kind = "unsupported"
	}
	return f
}

// withStats adds figures to a reply, as an object and as text.
func (m message) withStats(s stats.Summary) message {
	var text strings.Builder
	_ = s.WriteText(&text) // a builder does not fail
	m.Stats, m.Text = &s, text.String()
	return m
}
