package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spillway-engine/spillway/bench/workloads"
)

//go:embed peers/*.py
var peerPrograms embed.FS

// peerRequest is a line for peers/serve.py, which describes it.
type peerRequest struct {
	Verb, Program, Peer, Precision string
	Sizes                          map[string]int
	WarmRuns, Sharers              int
}

type peerReply struct {
	Peers   []string
	Timings []struct {
		Peer   string
		Millis []float64
		Result *float64
	}
}

type peerWorker = worker[peerRequest, peerReply]

// measurePeers times each peer of each row that has any.
func (b *bench) measurePeers(ctx context.Context, opts options, results []*result) (err error) {
	dir, err := os.MkdirTemp("", "spillway-peers")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, peerPrograms); err != nil {
		return err
	}
	python := peerWorker{command: []string{opts.python, filepath.Join(dir, "peers", "serve.py"), b.dev.Info().ID}, limit: opts.peerLimit}
	// The everyday rows have a process of their own, in which JAX holds no memory.
	for _, everyday := range []bool{true, false} {
		rows := slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.against != bestPeer || r.everyday() != everyday })
		if everyday {
			compileAhead(ctx, python, opts.compilers, rows)
		}
		for _, r := range rows {
			b.measurePeersOf(ctx, &python, r)
		}
		python.stop()
	}
	return nil
}

func (b *bench) measurePeersOf(ctx context.Context, python *peerWorker, r *result) {
	ask := func(verb, peer string) peerReply {
		reply, err := python.ask(ctx, peerRequest{Verb: verb, Program: cmp.Or(r.peer, r.workload), Peer: peer, Precision: precisionNames[r.precision], Sizes: r.sizes(), WarmRuns: b.runs})
		if err != nil && ctx.Err() == nil {
			r.failures = append(r.failures, fmt.Errorf("%s: %w", cmp.Or(peer, "the peers"), err))
		}
		return reply
	}
	for _, peer := range ask("list", "").Peers {
		start := time.Now()
		for _, t := range ask("time", peer).Timings {
			r.peers = append(r.peers, summarise(t.Peer, t.Millis, t.Result))
			progress(r.name, r.peers[len(r.peers)-1], start)
		}
	}
}

// compileAhead has several processes like python fill torch.compile's cache. All have ended when it returns.
// A failure only leaves the work to the process that is timed.
func compileAhead(ctx context.Context, python peerWorker, processes int, rows []*result) {
	queue := make(chan *result, len(rows))
	for _, r := range rows {
		queue <- r
	}
	close(queue)
	var all sync.WaitGroup
	for range processes {
		own := python
		all.Go(func() {
			defer own.stop()
			for r := range queue {
				if _, err := own.ask(ctx, peerRequest{Verb: "compile", Program: r.workload, Precision: precisionNames[r.precision], Sizes: r.sizes(), Sharers: processes}); err != nil {
					fmt.Fprintf(os.Stderr, "%s was not compiled ahead: %v\n", r.name, err)
				}
			}
		})
	}
	all.Wait()
}

var (
	defaultSize = regexp.MustCompile(`ifdef\(\$(\w+), (\d+)\)`)
	givenSize   = regexp.MustCompile(`(\w+)=(\d+)`)
)

// sizes returns the row's arguments, and its plan's defaults for the rest.
func (r row) sizes() map[string]int {
	source, _ := workloads.Source(r.workload) // the row has been run
	sizes := map[string]int{}
	for _, m := range slices.Concat(defaultSize.FindAllStringSubmatch(source, -1), givenSize.FindAllStringSubmatch(r.arguments, -1)) {
		sizes[m[1]], _ = strconv.Atoi(m[2]) // digits only
	}
	return sizes
}

func (r row) everyday() bool { return strings.HasPrefix(r.workload, "everyday/") }
