package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/engine"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// yardstick is what a row is held against.
type yardstick uint8

const (
	bestPeer yardstick = iota
	// linkFloor is the time to upload the bytes that a step needs and the budget cannot hold.
	linkFloor
	// duplexFloor is the same at the link's rate with both directions busy.
	duplexFloor
	// otherRow is a multiple of our own time on another row.
	otherRow
	// oneSecond is for the row that times the command from start to exit.
	oneSecond
	// ownInput is for a row whose working set is held against the bytes that it needs.
	ownInput
	// halfSecondMore is for a row whose first process, with an empty kernel cache, is held against its later ones.
	halfSecondMore
)

// row is one line of the table.
type row struct {
	name, workload, arguments string
	budget                    int64 // 0 for the default
	policy                    string
	// settings has further fields of an engine.Config, as JSON.
	settings  string
	precision engine.Precision
	against   yardstick
	// peer is the peers' name for the program, where that is not the workload's.
	peer string
	// other names the row for otherRow, whose time counts so many times.
	other string
	times float64
	// needs is the bytes that a step must read.
	needs int64
	// target is the least ratio of the yardstick's time to ours, or for ownInput the largest working set, or 0 for none.
	target float64
	// fromHost makes the workload read X from the host.
	fromHost bool
	// lib has the folders of the scripts that the workload calls.
	lib []string
	// onCPU runs it on the CPU device. unchecked says that its result depends on chance or on ties, and alone that the baseline never ends on it.
	onCPU, unchecked, alone bool
}

var cpuRows = []row{
	{name: "cg/cpu", workload: "cg", arguments: "rows=131072", target: 1},
	{name: "cells/cpu", workload: "cells", arguments: "rows=32768 iters=5", target: 2},
	{name: "attention/cpu", workload: "everyday/attention", peer: "numpy/attention", arguments: "rows=8192 iters=1", target: 1.5},
	{name: "nearest/cpu", workload: "everyday/nearest", peer: "numpy/nearest", arguments: "rows=12288 refs=12288 iters=1", target: 1.5},
	{name: "nmf/cpu", workload: "everyday/nmf", peer: "numpy/nmf", arguments: "rows=16384 iters=1", target: 1.5},
	{name: "gmm/cpu", workload: "everyday/gmm", peer: "numpy/gmm", arguments: "rows=1048576 iters=1", target: 1.5},
	{name: "stencil/cpu", workload: "everyday/stencil", peer: "numpy/stencil", arguments: "n=12288 iters=1", target: 1.5},
}

func gpuRows(memory int64) []row {
	const narrow, wide = "rows=10737418 cols=100", "rows=268435 cols=4000"
	const shared = `{"HostShare": 0.4}` // the command's default on 16 cores
	beyond := memory / 4 * 5 / (1024 * 8)
	const graph = 12*16<<24 + 4<<24 + 2*8<<24            // as CSR, and two vectors
	const features = 12*32<<23 + 4<<23 + 8<<23 + 2*8<<20 // as CSR, the labels, and two vectors of weights
	return []row{
		{name: "cg", workload: "cg", target: 1.7},
		{name: "cg/cols=100", workload: "cg", arguments: narrow, target: 1.3},
		{name: "cg/cols=4000", workload: "cg", arguments: wide, target: 1.3},
		{name: "logreg", workload: "logreg", target: 1.7},
		{name: "logreg/cols=100", workload: "logreg", arguments: narrow, target: 1.3},
		{name: "logreg/cols=4000", workload: "logreg", arguments: wide, target: 1.3},
		{name: "cells", workload: "cells", target: 1},
		{name: "kmeans", workload: "kmeans", target: 2},
		{name: "kmeans/k=256", workload: "kmeans", arguments: "k=256", target: 1.3},
		{name: "cg/cols=65536", workload: "cg", arguments: "rows=16384 cols=65536", target: 1},
		{name: "small", workload: "small", target: 6},
		{name: "mlp/wide", workload: "everyday/mlp", arguments: "hidden=1024 batch=256"},
		{name: "mlp/narrow", workload: "everyday/mlp", arguments: "hidden=128 batch=32"},
		{name: "gemm", workload: "gemm", target: 0.95},
		{name: "gemm/n=16384", workload: "gemm", arguments: "n=16384"},
		{name: "pagerank", workload: "pagerank", target: 1.5},
		{name: "groups/10", workload: "everyday/groups", arguments: "groups=10", target: 1},
		{name: "groups/10M", workload: "everyday/groups", arguments: "groups=10000000", target: 1},
		{name: "groups/skewed", workload: "everyday/groups", arguments: "common=90", target: 1},
		{name: "cg/4GiB", workload: "cg", budget: 4 * gib, against: linkFloor, needs: 8 * gib, target: 0.9},
		{name: "logreg/4GiB", workload: "logreg", budget: 4 * gib, against: linkFloor, needs: 8 * gib, target: 0.9},
		{name: "cg/4GiB/shared", workload: "cg", budget: 4 * gib, settings: shared, against: linkFloor, needs: 8 * gib, target: 1.4},
		{name: "logreg/4GiB/shared", workload: "logreg", budget: 4 * gib, settings: shared, against: linkFloor, needs: 8 * gib, target: 1.4},
		{name: "rounded/4GiB", workload: "rounded", budget: 4 * gib, against: linkFloor, needs: 8 * gib, target: 15},
		{name: "rounded/1GiB", workload: "rounded", arguments: "levels=10000 scale=100", budget: gib, against: linkFloor, needs: 8 * gib, target: 5},
		{name: "kmeans/4GiB", workload: "kmeans", budget: 4 * gib, against: linkFloor, needs: 8 * gib, target: 0.9},
		{name: "cg/6.4GiB", workload: "cg", budget: 32 * gib / 5, against: linkFloor, needs: 8 * gib, target: 0.8},
		{name: "update/4GiB", workload: "update", budget: 4 * gib, against: duplexFloor, needs: 8 * gib, target: 0.8},
		{name: "gemm/8GiB", workload: "gemm", budget: 8 * gib, peer: "gemm-xt", target: 0.9},
		{name: "pagerank/2GiB", workload: "pagerank", budget: 2 * gib, against: linkFloor, needs: graph, target: 0.85},
		{name: "sparselr/1GiB", workload: "everyday/sparselr", budget: gib, against: linkFloor, needs: features, target: 0.85},
		{name: "groups/1GiB", workload: "everyday/groups", budget: gib, against: linkFloor, needs: 4 * gib, target: 0.85},
		{name: "cg/host", workload: "cg", fromHost: true, against: otherRow, other: "cg", times: 1, target: 0.95},
		{name: "cg/4GiB/host", workload: "cg", budget: 4 * gib, fromHost: true, against: otherRow, other: "cg/4GiB", times: 1, target: 0.95},
		{name: "cg/tenth", workload: "cg", arguments: "rows=104858", budget: 4 * gib / 10, against: linkFloor, needs: 104858 << 13},
		{name: "cg/tenfold", workload: "cg", budget: 4 * gib, against: otherRow, other: "cg/tenth", times: 11, target: 1},
		{name: "attention/1GiB", workload: "everyday/attention", budget: gib, against: otherRow, other: "everyday/attention", times: 1.1, target: 1},
		{name: "nearest/1GiB", workload: "everyday/nearest", budget: gib, against: otherRow, other: "everyday/nearest", times: 1.1, target: 1},
		{name: "kernelridge/2GiB", workload: "everyday/kernelridge", budget: 2 * gib, against: otherRow, other: "everyday/kernelridge", times: 3, target: 1},
		halved("gmm", 2*gib, 2*gib, linkFloor), halved("nmf", 2*gib, 4160*mib, linkFloor), halved("classes", 2*gib, 2848*mib, linkFloor),
		halved("newton", 4*gib, 4128*mib, linkFloor), halved("pca", 4*gib, 16*gib, linkFloor), halved("stencil", gib, gib, duplexFloor),
		halved("sinkhorn", gib, 2*gib, linkFloor), halved("propagate", gib, 5388*mib, linkFloor), halved("ratings", gib/2, 1329*mib, linkFloor),
		halved("ranks", gib/2, 2*gib, duplexFloor),
		{name: "start", against: oneSecond, target: 1},
		{name: "cg/beyond", workload: "cg", arguments: fmt.Sprintf("rows=%d iters=5", beyond), against: linkFloor, needs: beyond * 1024 * 8, target: 0.8},
	}
}

// halved is an everyday program in about half the size of its inputs, whose passes must then upload so many bytes in a step.
func halved(workload string, budget, uploads int64, against yardstick) row {
	return row{name: workload + "/half", workload: "everyday/" + workload, budget: budget, against: against, needs: budget + uploads, target: 0.8}
}

//go:embed workloads/everyday/expected.tsv
var everydayTable string

// everydayTargets are for a GPU.
var everydayTargets = map[string]float64{
	"attention": 1.6, "classes": 1, "convnet": 1.5, "gmm": 2, "groups": 1.5, "kernelridge": 1, "lasso": 1, "mlp": 1, "nearest": 2.2, "newton": 1.5,
	"nmf": 2, "paths": 1, "pca": 1.1, "propagate": 1.1, "ranks": 1, "ratings": 1.3, "recurrence": 3, "sinkhorn": 1.2, "sparselr": 1.1, "stencil": 1.3,
}

// stockRows call SystemDS's own builtins, if its scripts are at hand.
func stockRows(onHost bool) (rows []row) {
	root, height := os.Getenv("SYSTEMDS_ROOT"), int64(1<<22)
	if root == "" {
		return nil
	} else if onHost {
		height = 1 << 19
	}
	lib := []string{filepath.Join(root, "scripts")}
	for _, method := range []string{"lmCG", "lmDS", "l2svm", "msvm", "multiLogReg", "glm", "pca", "naiveBayes"} {
		r := row{name: "stock/" + method, workload: "stock", arguments: fmt.Sprintf("method=%s rows=%d", method, height), lib: lib}
		held, reads, cold := r, r, r
		held.against, held.needs, held.target = ownInput, height*256*8, 1.3
		if rows = append(rows, held); stockReads[method] > 0 && !onHost { // a step of cg reads as much once
			reads.name, reads.against, reads.other, reads.times, reads.target = r.name+"/reads", otherRow, "cg", 2*stockReads[method], 1
			cold.name, cold.against, cold.target = r.name+"/cold", halfSecondMore, 1
			rows = append(rows, reads, cold)
		}
	}
	for _, method := range []string{"xgboost", "decisionTree", "ffTrain", "gmm"} {
		r := row{name: "steps/" + method + "/cpu", workload: "steps", arguments: "method=" + method, lib: lib, onCPU: true, unchecked: true, alone: method == "xgboost"}
		if rows = append(rows, r); !onHost {
			r.name, r.onCPU, r.against, r.other, r.times, r.target = "steps/"+method, false, otherRow, r.name, 1.5, 1
			rows = append(rows, r)
		}
	}
	return rows
}

// stockReads is how often a call has to read X.
var stockReads = map[string]float64{"lmCG": 21, "glm": 19}

// everydayRows have the plans' own sizes on a GPU, and those of the tests on the CPU.
func everydayRows(onHost bool) (rows []row) {
	for _, line := range strings.Split(strings.TrimSpace(everydayTable), "\n")[1:] {
		fields := strings.Split(line, "\t")
		r := row{name: "everyday/" + fields[0], workload: "everyday/" + fields[0]}
		if onHost {
			r.arguments = fields[1]
		} else {
			r.target = everydayTargets[fields[0]]
		}
		rows = append(rows, r)
	}
	return rows
}

// choose returns the rows whose whole name matches the first pattern and not the second.
func (b *bench) choose(take, skip string) ([]row, error) {
	taken, err := regexp.Compile("^(" + take + ")$")
	if err != nil {
		return nil, err
	}
	skipped, err := regexp.Compile("^(" + skip + ")$")
	if err != nil {
		return nil, err
	}
	all := cpuRows
	if !b.dev.Info().Host {
		_, total, err := b.dev.Memory()
		if err != nil {
			return nil, err
		}
		all = gpuRows(total)
	}
	var rows []row
	var names []string
	all = slices.Concat(everydayRows(b.dev.Info().Host), all)
	for _, r := range slices.Concat(all, singleRows(all, b.dev.Info().Host), stockRows(b.dev.Info().Host)) {
		if names = append(names, r.name); taken.MatchString(r.name) && !skipped.MatchString(r.name) {
			rows = append(rows, r)
		}
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row matches; the rows are %s", strings.Join(names, ", "))
	}
	return rows, nil
}
