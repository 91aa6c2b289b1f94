// Package rankstest runs ranks as goroutines, and holds them to the protocol more strictly than MPI does.
package rankstest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spillway-engine/spillway/internal/ranks"
)

// Run calls work for each of so many ranks, and returns the first error. The others go on until they need a rank that has ended.
// It is an error for ranks to make different calls, or to leave a message unread.
func Run(ctx context.Context, size int, work func(ctx context.Context, c ranks.Comm) error) (first error) {
	links, ended := make([][]chan message, size), make([]chan struct{}, size)
	for from := range links {
		ended[from] = make(chan struct{})
		for range size {
			links[from] = append(links[from], make(chan message, 1))
		}
	}
	var running sync.WaitGroup
	var once sync.Once
	for rank := range size {
		running.Go(func() {
			if err := work(ctx, &comm{rank, links, ended}); err != nil {
				once.Do(func() { first = err })
			}
			close(ended[rank])
			for _, link := range links[rank] {
				close(link)
			}
		})
	}
	running.Wait()
	for _, link := range slices.Concat(links...) {
		if m, unread := <-link; unread && first == nil {
			first = fmt.Errorf("nobody took part in %s", m.call)
		}
	}
	return first
}

type message struct {
	call  string
	words []float64
}

type comm struct {
	rank  int
	links [][]chan message // by sender and receiver
	ended []chan struct{}
}

func (c *comm) Rank() int { return c.rank }
func (c *comm) Size() int { return len(c.links) }

func (c *comm) send(ctx context.Context, to int, call string, words []float64) error {
	select {
	case c.links[c.rank][to] <- message{call, slices.Clone(words)}:
		return nil
	case <-c.ended[to]:
		return fmt.Errorf("rank %d has ended, but rank %d is in %s", to, c.rank, call)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *comm) receive(ctx context.Context, from int, call string) ([]float64, error) {
	select {
	case m, open := <-c.links[from][c.rank]:
		if !open {
			return nil, fmt.Errorf("rank %d has ended, but rank %d is in %s", from, c.rank, call)
		} else if m.call != call {
			return nil, fmt.Errorf("rank %d is in %s, but rank %d in %s", from, m.call, c.rank, call)
		}
		return m.words, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// collect gives every rank's words to take, in the order of the ranks.
func (c *comm) collect(ctx context.Context, call string, own []float64, take func(rank int, words []float64)) error {
	for to := range c.links {
		if err := c.send(ctx, to, call, own); err != nil {
			return err
		}
	}
	for from := range c.links {
		words, err := c.receive(ctx, from, call)
		if err != nil {
			return err
		}
		take(from, words)
	}
	return nil
}

func (c *comm) AllReduce(ctx context.Context, op ranks.Op, words []float64) error {
	return c.collect(ctx, fmt.Sprint("reduction ", op, " of ", len(words)), words, func(rank int, other []float64) {
		for i, word := range other {
			switch {
			case rank == 0:
				words[i] = word
			case op == ranks.Sum:
				words[i] += word
			case op == ranks.Prod:
				words[i] *= word
			case ranks.Int(word) > ranks.Int(words[i]):
				words[i] = word
			}
		}
	})
}

func (c *comm) Broadcast(ctx context.Context, root int, words []float64) error {
	return c.collect(ctx, fmt.Sprint("a broadcast of ", len(words), " from ", root), words, func(rank int, other []float64) {
		if rank == root {
			copy(words, other)
		}
	})
}

func (c *comm) AllGather(ctx context.Context, words []float64, cuts []int64) error {
	return c.collect(ctx, fmt.Sprint("a gather of ", cuts), words[cuts[c.rank]:cuts[c.rank+1]], func(rank int, other []float64) {
		copy(words[cuts[rank]:], other)
	})
}

func (c *comm) Swap(ctx context.Context, to int, out []float64, from int, in []float64) (int, error) {
	if to != ranks.Nobody {
		if err := c.send(ctx, to, "a swap", out); err != nil {
			return 0, err
		}
	}
	if from == ranks.Nobody {
		return 0, nil
	}
	words, err := c.receive(ctx, from, "a swap")
	if len(words) > len(in) {
		return 0, fmt.Errorf("rank %d sent %d words, but rank %d has room for %d", from, len(words), c.rank, len(in))
	}
	return copy(in, words), err
}
