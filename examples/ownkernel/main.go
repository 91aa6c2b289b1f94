// Ownkernel runs two kernels of its own over data four times the budget, with gpuobject alone.
// On a card they are CUDA C or OpenCL C, and on the CPU device Go functions.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/matrix"
)

const (
	budget     = 16 << 20
	blockCells = 1 << 18 // 2 MiB
	blocks     = 32
)

//go:embed polynomial.cu
var cudaC string

//go:embed polynomial.cl
var openCLC string

func polynomial(cells []float64, n int32, c []float64) {
	for i, x := range cells[:n] {
		cells[i] = c[0] + x*(c[1]+x*c[2])
	}
}

func countAbove(cells []float64, n int32, limit float64, count []int32) {
	for _, x := range cells[:n] {
		if x > limit {
			count[0]++
		}
	}
}

func main() {
	name := flag.String("device", "auto", "the device: auto, cpu, cuda or opencl")
	flag.Parse()
	dev, notice, err := discover.Open(*name)
	if err != nil {
		log.Fatal(err)
	}
	if notice != "" {
		log.Print(notice)
	}
	if err := errors.Join(run(context.Background(), dev, os.Stdout), dev.Close()); err != nil {
		log.Fatal(err)
	}
}

// run counts the whole numbers x below 2^23 for which x^2 - 2x + 1 exceeds 10^12.
func run(ctx context.Context, dev device.Device, out io.Writer) (err error) {
	m, err := gpuobject.New(dev, gpuobject.Config{Budget: budget})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	scope := m.NewScope("example")

	evaluate, errEvaluate := m.Load(ctx, gpuobject.Source{Name: "polynomial", CUDA: cudaC, OpenCL: openCLC, Go: polynomial})
	count, errCount := m.Load(ctx, gpuobject.Source{Name: "count_above", CUDA: cudaC, OpenCL: openCLC, Go: countAbove})
	coefficients, errConstant := gpuobject.NewConstant(ctx, scope, []float64{1, -2, 1})
	data, errData := wholeNumbers(ctx, scope)
	if err := errors.Join(errEvaluate, errCount, errConstant, errData); err != nil {
		return err
	}

	for _, block := range data {
		if err := scope.Launch(ctx, evaluate, gpuobject.InOut(block), blockCells, coefficients); err != nil {
			return err
		}
	}
	var total int32
	for _, block := range data {
		n, err := gpuobject.Reduce[int32](ctx, scope, count, gpuobject.In(block), blockCells, 1e12)
		if err != nil {
			return err
		}
		total += n
	}
	fmt.Fprintf(out, "%d cells exceed the limit; %d MiB of data took %d MiB of the device\n", total, blocks*blockCells*8>>20, m.Usage().Peak>>20)
	return nil
}

func wholeNumbers(ctx context.Context, scope *gpuobject.Scope) (data []*gpuobject.Object, err error) {
	data = make([]*gpuobject.Object, blocks)
	cells := make([]float64, blockCells)
	for b := range data {
		for i := range cells {
			cells[i] = float64(b*blockCells + i)
		}
		if data[b], err = gpuobject.FromHost(ctx, scope, fmt.Sprint("block ", b), matrix.Vector(cells)); err != nil {
			return nil, err
		}
	}
	return data, nil
}
