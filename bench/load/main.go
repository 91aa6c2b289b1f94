// Load times DML's read of large files beside NumPy and SciPy, in one run and on the same cores,
// and checks that all give the same sum. The files are in the system's cache when they are read.
//
//	go run ./bench/load -mb 1000 -python /usr/bin/python3
//
// With -cg it times a solver on a file that is larger than both budgets instead, beside plain reads.
//
//	go run ./bench/load -cg 8192 -device cuda
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

//go:embed peer.py
var peerProgram string

var (
	megabytes  = flag.Int64("mb", 1000, "the size of each file, in MB")
	python     = flag.String("python", "python3", "the interpreter that runs the peers, or empty for no peers")
	runs       = flag.Int("runs", 3, "runs to take the best of; the slow peers run once")
	only       = flag.String("only", "", "the kinds of file to time, of csv, mtx, npy and float32 (default all)")
	deviceName = flag.String("device", "cpu", "the device to load onto")
	hostBudget = flag.Int64("host-budget", 0, "the host budget and the device's, in MB (default none)")
	child      = flag.String("child", "", "load this one file, and print the seconds, the sum and the peak memory")

	solverSize  = flag.Int64("cg", 0, "run conjugate gradient on a .npy file of so many MiB, with a quarter of that as each budget")
	solverSteps = flag.Int64("steps", 5, "the steps of -cg")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	do := compare
	if *child != "" {
		do = loadOnce
	} else if *solverSize > 0 {
		do = solveInPlace
	}
	err := do(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func compare(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "spillway-load-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "FILE\tMB\tSECONDS\tMB/S\tPEAK MB\tOVER A TENTH\tPEER\tSECONDS\tRATIO\tTARGET\n")
	for _, k := range kinds {
		if *only != "" && !strings.Contains(*only, k.name) {
			continue
		}
		tenth, err := measure(ctx, k, dir, *megabytes*1e5, false)
		if err != nil {
			return err
		}
		m, err := measure(ctx, k, dir, *megabytes*1e6, *python != "")
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.3f\t%.0f\t%s\t%.1f", k.name, m.megabytes, m.ours.seconds, m.megabytes/m.ours.seconds, m.ours.remark,
			m.ours.seconds/tenth.ours.seconds)
		if *python != "" {
			fmt.Fprintf(table, "\t%s %s\t%.3f\t%.2f\t%v", k.peer, m.peer.remark, m.peer.seconds, m.peer.seconds/m.ours.seconds, k.target)
		}
		fmt.Fprintln(table)
	}
	fmt.Println(runtime.GOMAXPROCS(0), "cores, device", *deviceName)
	return table.Flush()
}

// timing is what a loading process prints.
type timing struct {
	seconds, sum float64
	remark       string
}

type measurement struct {
	megabytes  float64
	ours, peer timing
}

func measure(ctx context.Context, k kind, dir string, size int64, withPeer bool) (m measurement, err error) {
	path := filepath.Join(dir, "matrix."+k.ending)
	sum, err := k.write(path, size, rand.New(rand.NewPCG(1, 2)))
	if err != nil {
		return m, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return m, err
	}
	self, err := os.Executable()
	if err != nil {
		return m, err
	}
	tolerance := 1e-9
	if k.ending == singleEnding {
		tolerance = 1e-5
	}
	m.megabytes = float64(info.Size()) / 1e6
	m.ours, err = best(ctx, sum, tolerance, slices.Concat([]string{self}, os.Args[1:], []string{"-child", path})...)
	if err == nil && withPeer {
		m.peer, err = best(ctx, sum, tolerance, *python, "-c", peerProgram, path, *deviceName)
	}
	return m, errors.Join(err, os.Remove(path))
}

// slow is the time in seconds above which one run is steady enough.
const slow = 10

// best runs a loading process some times, and returns the fastest.
func best(ctx context.Context, sum, tolerance float64, command ...string) (timing, error) {
	fastest := timing{seconds: math.Inf(1)}
	for range max(*runs, 1) {
		var out bytes.Buffer
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Stdout, cmd.Stderr = &out, os.Stderr
		var t timing
		if err := cmd.Run(); err != nil {
			return t, fmt.Errorf("%s: %w", command[0], err)
		} else if _, err := fmt.Fscan(&out, &t.seconds, &t.sum, &t.remark); err != nil {
			return t, fmt.Errorf("%s: its output: %w", command[0], err)
		} else if !(math.Abs(t.sum-sum) <= tolerance*sum) {
			return t, fmt.Errorf("%s: the sum is %v, not %v", command[0], t.sum, sum)
		}
		if t.seconds < fastest.seconds {
			fastest = t
		}
		if t.seconds > slow {
			break
		}
	}
	return fastest, nil
}
