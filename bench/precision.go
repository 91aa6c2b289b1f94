package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spillway-engine/spillway/engine"
)

// The rows of single precision and TF32, and their errors against float64.

// precisionNames are those of the command's flag.
var precisionNames = [...]string{engine.Double: "double", engine.Single: "single", engine.TF32: "tf32"}

// singleTargets are for a GPU, against the best PyTorch: in single precision, and in TF32 if that has one.
var singleTargets = map[string][]float64{
	"cg": {1.7}, "logreg": {1.7}, "gemm/n=16384": {0.95, 0.9}, "kmeans": {1.3, 1}, "classes": {1, 0.9}, "mlp": {1, 0.9}, "convnet": {1, 0.9},
	"nearest": {1.3, 1}, "nmf": {1.3, 1}, "gmm": {1.3, 1}, "attention": {0.8, 0.8},
}

// singleRows returns the everyday rows, and the others that have a target, in single precision.
func singleRows(doubles []row, onHost bool) (rows []row) {
	for _, r := range doubles {
		name, everyday := strings.CutPrefix(r.name, "everyday/")
		targets := singleTargets[name]
		if everyday && (onHost || targets == nil) {
			targets = []float64{0}
		}
		for i, target := range targets {
			r.precision = engine.Single + engine.Precision(i)
			r.name, r.target = name+"/"+precisionNames[r.precision], target
			r.settings = fmt.Sprintf(`{"Precision": %d}`, r.precision)
			rows = append(rows, r)
		}
	}
	return rows
}

// measureInDouble gives a row of another precision the result against which its errors count.
func (b *bench) measureInDouble(ctx context.Context, res *result) error {
	r := res.row
	r.precision, r.settings = engine.Double, ""
	double, err := b.measure(ctx, b.ours, r, 1)
	if err == nil {
		res.exact = *double.ours.result
	}
	return err
}

// errors returns the relative errors of our result and of the best peer's, which is NaN if there is none.
func (r *result) errors() (ours, peer float64) {
	of := func(t timing) float64 { return math.Abs(*t.result-r.exact) / math.Abs(r.exact) }
	if peer = math.NaN(); len(r.peers) > 0 && r.bestPeer().result != nil {
		peer = of(r.bestPeer())
	}
	return of(r.ours), peer
}

// checkError allows four times the peer's error, or else one that the precision explains.
func (r *result) checkError() error {
	ours, peer := r.errors()
	if ours < 1e-5 || ours <= 4*peer || r.precision == engine.TF32 && ours < 0x1p-10 {
		return nil
	}
	return fmt.Errorf("%s is off by %.2g from float64, and its peer by %.2g", r.name, ours, peer)
}
