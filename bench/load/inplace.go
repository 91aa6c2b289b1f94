package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/matrix/matio"
	"github.com/spillway-engine/spillway/plans"
	"github.com/spillway-engine/spillway/stats"
)

const (
	solverCols = 1024
	// diskTarget is the least share of the disk's rate that is aimed at.
	diskTarget = 0.85
)

// solver is the workload cg, on a file.
const solver = `
X = read($X)
w = matrix(0, rows=ncol(X), cols=1)
r = t(colSums(X))
write(sum(r), $sum)
p = r
rr = sum(r * r)
for (i in 1:$steps) {
  write(rr, $step)
  q = t(X) %*% (X %*% p) + 0.001 * p
  a = rr / sum(p * q)
  w = w + a * p
  r = r - a * q
  previous = rr
  rr = sum(r * r)
  p = r + (rr / previous) * p
}
print(sum(abs(w)))`

// solveInPlace times the solver on a file that is four times each budget, beside plain reads of as many bytes.
// For the first row, the file is taken out of the system's cache before each pass over it, while the clock is stopped.
func solveInPlace(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "spillway-load-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path, size := filepath.Join(dir, "matrix.npy"), *solverSize<<20
	sum, err := writeArray(path, size/8/solverCols, solverCols, rand.New(rand.NewPCG(1, 2)).Float64)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "CG FROM\tMiB\tSECONDS\tMiB READ\tMiB SPILLED\tMB/S\tPLAIN MB/S\tRATIO\tTARGET\n")
	for _, from := range []struct {
		name       string
		beforePass func() error
	}{{"disk", func() error { return uncache(path) }}, {"cache", func() error { return nil }}} {
		if err := readPlainly(path, size); err != nil { // into the cache
			return err
		}
		took, summary, err := solve(ctx, path, size/4, sum, from.beforePass)
		if err != nil {
			return err
		}
		read := summary.Totals[stats.DiskRead].Bytes
		var plain time.Duration
		for left := read; left > 0; left -= size {
			if err := from.beforePass(); err != nil {
				return err
			}
			start := time.Now()
			if err := readPlainly(path, min(left, size)); err != nil {
				return err
			}
			plain += time.Since(start)
		}
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%d\t%d\t%.0f\t%.0f\t%.2f\t%v\n", from.name, size>>20, took.Seconds(), read>>20, summary.Totals[stats.DiskWrite].Bytes>>20,
			float64(read)/1e6/took.Seconds(), float64(read)/1e6/plain.Seconds(), plain.Seconds()/took.Seconds(), diskTarget)
	}
	fmt.Println(runtime.GOMAXPROCS(0), "cores, device", *deviceName)
	return table.Flush()
}

// solve runs the solver on a new engine, and holds it to the sum of the file's cells.
func solve(ctx context.Context, path string, budget int64, sum float64, beforePass func() error) (took time.Duration, _ stats.Summary, err error) {
	plan, err := plans.Parse("cg.dml", solver, plans.Options{})
	if err != nil {
		return 0, stats.Summary{}, err
	}
	dev, _, err := discover.Open(*deviceName)
	if err != nil {
		return 0, stats.Summary{}, err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	e, err := engine.New(dev, engine.Config{Budget: budget, HostBudget: budget})
	if err != nil {
		return 0, stats.Summary{}, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if err := beforePass(); err != nil {
		return 0, stats.Summary{}, err
	}
	var got float64
	start := time.Now()
	step := engine.ToRows(func(context.Context, engine.Batch) error {
		took += time.Since(start)
		defer func() { start = time.Now() }()
		return beforePass()
	})
	result, err := e.Run(ctx, plan, engine.RunOptions{
		Inputs:  engine.Inputs{"X": engine.FromFile(path, matio.Options{}), "steps": engine.Int(*solverSteps)},
		Outputs: engine.Outputs{"sum": engine.ToFloat(&got), "step": step},
	})
	if err != nil {
		return 0, stats.Summary{}, err
	} else if !(math.Abs(got-sum) <= 1e-9*sum) {
		return 0, stats.Summary{}, fmt.Errorf("the sum is %v, not %v", got, sum)
	}
	return took + time.Since(start), result.Stats, nil
}

// readPlainly reads the first bytes of a file on all cores.
func readPlainly(path string, bytes int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	const piece = 8 << 20
	var next atomic.Int64
	var readers sync.WaitGroup
	errs := make([]error, runtime.GOMAXPROCS(0))
	for i := range errs {
		readers.Go(func() {
			buffer := make([]byte, piece)
			for at := next.Add(piece) - piece; at < bytes && errs[i] == nil; at = next.Add(piece) - piece {
				if _, err := file.ReadAt(buffer, at); !errors.Is(err, io.EOF) {
					errs[i] = err
				}
			}
		})
	}
	readers.Wait()
	return errors.Join(errs...)
}
