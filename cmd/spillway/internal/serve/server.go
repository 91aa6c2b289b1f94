package serve

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/stats"
)

// Server answers one client.
type Server struct {
	Engine  *engine.Engine
	Session *engine.Session
	// Totals returns the figures of all runs so far.
	Totals func() stats.Summary
	// Notices are told to the client at the start.
	Notices []string
	// Single tells the client that the engine rounds its matrices to float32.
	Single bool

	memory   *os.File
	slotSize int64
	mu       sync.Mutex
	out      *json.Encoder
}

// call is a request that is waiting or running.
type call struct {
	request
	ctx    context.Context //nolint:containedctx // it lives for one request
	cancel context.CancelFunc
	// signals has the client's "chunk" and "taken".
	signals chan request
}

// mostWaiting is far more than the requests that a client sends ahead.
const mostWaiting = 1024

// Serve answers requests in order, until the client closes the connection or ctx ends. Either stops the work in progress.
func (s *Server) Serve(ctx context.Context, conn io.ReadWriter, memory *os.File) error {
	info, err := memory.Stat()
	if err != nil {
		return err
	}
	if s.memory, s.slotSize, s.out = memory, info.Size()/slots, json.NewEncoder(conn); s.slotSize == 0 {
		return fmt.Errorf("%d bytes of shared memory are too few", info.Size())
	}
	connected, hangUp := context.WithCancel(ctx)
	defer hangUp()
	calls := make(chan *call, mostWaiting)
	go func() {
		defer hangUp()
		listen(connected, conn, calls)
	}()
	for _, text := range s.Notices {
		s.send(message{Event: "notice", Text: text})
	}
	s.send(message{Event: "ready", Version: version, Single: s.Single})
	for {
		select {
		case c := <-calls:
			reply := s.answer(c)
			c.cancel()
			reply.ID, reply.Event = c.ID, "done"
			s.send(reply)
		case <-connected.Done():
			return ctx.Err()
		}
	}
}

// listen hands out the client's messages until there are no more.
func listen(ctx context.Context, conn io.Reader, calls chan<- *call) {
	lines := bufio.NewReaderSize(conn, 1<<16)
	var latest *call
	var open []*call
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var r request
		switch err := json.Unmarshal(line, &r); {
		case err != nil && r.ID == 0:
		case r.Op == "chunk" || r.Op == "taken":
			if latest != nil && latest.ID == r.ID && len(latest.signals) < cap(latest.signals) {
				latest.signals <- r
			}
		default:
			if err != nil {
				r.Op = err.Error()
			} else if r.Op == "cancel" {
				for _, c := range open {
					c.cancel()
				}
			}
			latest = &call{request: r, signals: make(chan request, slots+1)}
			latest.ctx, latest.cancel = context.WithCancel(ctx)
			open = append(slices.DeleteFunc(open, func(c *call) bool { return c.ctx.Err() != nil }), latest)
			calls <- latest
		}
	}
}

// send leaves a broken connection for listen to find.
func (s *Server) send(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.out.Encode(m)
}

func (s *Server) answer(c *call) message {
	if err := s.Session.Delete(c.Free...); err != nil {
		return message{Error: failureOf(err, "")}
	}
	switch c.Op {
	case "run":
		reply, err := s.run(c)
		reply.Error = failureOf(err, c.Name)
		return reply
	case "stats":
		return message{Usage: new(s.Engine.Usage())}.withStats(s.Totals())
	case "cancel":
		return message{}
	default:
		return message{Error: failureOf(fmt.Errorf("the request is not understood: %s", c.Op), "")}
	}
}
