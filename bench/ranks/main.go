// Ranks times the workloads on one MPI rank and on several, each bound to a core of its own, and
// checks that the results agree. It also times steps that do little but talk.
//
//	go build ./cmd/spillway && go run ./bench/ranks -spillway ./spillway
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spillway-engine/spillway/bench/workloads"
)

// row is one line of the table. It runs the workload plan, with the arguments args.
type row struct{ name, plan, args string }

var rows = []row{
	{"cg", "cg", "rows=131072 cols=1024 iters=10"},
	{"logreg", "logreg", "rows=131072 cols=1024 iters=10"},
	{"kmeans", "kmeans", "rows=524288 cols=128 iters=5"},
	{"update", "update", "rows=65536 cols=1024 iters=5"},
	{"pagerank", "pagerank", "nodes=1048576 iters=10"},
	// These show what a step costs beside its arithmetic.
	{"logreg/latency", "logreg", "rows=16 cols=1024 iters=2000 --mpi-split=64KiB"},
	{"pagerank/gather", "pagerank", "nodes=1048576 degree=1 iters=20"},
}

type options struct {
	mpirun, command, device, rows string
	ranks, runs                   int
}

func main() {
	var opts options
	flag.StringVar(&opts.mpirun, "mpirun", "mpirun --bind-to core", "the launcher and its options")
	flag.StringVar(&opts.command, "spillway", "spillway", "the command")
	flag.StringVar(&opts.device, "device", "cpu", "the device")
	flag.StringVar(&opts.rows, "rows", ".*", "a regular expression that chooses rows by their whole name")
	flag.IntVar(&opts.ranks, "ranks", 2, "the ranks to set beside one")
	flag.IntVar(&opts.runs, "runs", 3, "runs to take the median of")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := opts.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ranks:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	chosen, err := regexp.Compile("^(" + o.rows + ")$")
	if err != nil {
		return err
	} else if o.runs < 1 || o.ranks < 2 || strings.TrimSpace(o.mpirun) == "" {
		return fmt.Errorf("it takes a launcher, 1 run and 2 ranks at least, not %q, %d and %d", o.mpirun, o.runs, o.ranks)
	}
	dir, err := os.MkdirTemp("", "ranks")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it has only copies of the plans
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "ms per step\targuments\t1 rank\t%d ranks\tspeed-up\n", o.ranks)
	for _, r := range rows {
		if chosen.MatchString(r.name) {
			one, many, err := o.compare(ctx, dir, r)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			fmt.Fprintf(table, "%s\t%s\t%.4g\t%.4g\t%.2f\n", r.name, r.args, one, many, one/many)
		}
	}
	return table.Flush()
}

// compare returns the median times of a step. The two sides take turns.
func (o options) compare(ctx context.Context, dir string, r row) (one, many float64, _ error) {
	plan := filepath.Join(dir, r.plan+".dml")
	source, err := workloads.Source(r.plan)
	if err := errors.Join(err, os.WriteFile(plan, []byte(source), 0o600)); err != nil {
		return 0, 0, err
	}
	var times [2][]float64
	for range o.runs {
		var results [2]float64
		for side, ranks := range [...]int{1, o.ranks} {
			result, ms, err := o.measure(ctx, ranks, plan, r.args)
			if err != nil {
				return 0, 0, err
			}
			results[side], times[side] = result, append(times[side], ms)
		}
		if !(math.Abs(results[0]-results[1]) <= 1e-6*math.Abs(results[0])) {
			return 0, 0, fmt.Errorf("one rank gives %v, but %d give %v", results[0], o.ranks, results[1])
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	return times[0][o.runs/2], times[1][o.runs/2], nil
}

func (o options) measure(ctx context.Context, ranks int, plan, args string) (result, ms float64, _ error) {
	words := slices.Concat(strings.Fields(o.mpirun), []string{"-np", strconv.Itoa(ranks), o.command, "run", plan, "--mpi", "--device", o.device}, strings.Fields(args))
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"), os.Stderr
	printed, err := cmd.Output()
	if err == nil {
		_, err = fmt.Sscanf(string(printed), "result %g\nms_per_step %g", &result, &ms)
	}
	return result, ms, err
}
