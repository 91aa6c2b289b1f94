package dense

import (
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/prng"
)

// Random is a matrix that SystemDS makes from a seed, or some rows of it.
type Random struct {
	name   string
	shape  tile.Shape
	top    int64
	single bool
	most   float64
	// draw returns the function that makes the kernel for a range of the whole matrix.
	draw func() exec.Draw
}

// Most returns a bound on the magnitude of the cells, or 0 if there is none.
func (d Random) Most() float64 { return d.most }

// Uniform returns numbers from low to high.
func Uniform(s tile.Shape, low, high float64, seed int64) Random {
	return Random{name: "rand", shape: s, single: true, most: max(low, -low, high, -high), draw: func() exec.Draw {
		stream := prng.NewStream(s.Rows, s.Cols, seed)
		return func(dst kernel.View, p tile.Rect) kernel.Kernel {
			return &prng.Random{Dst: dst, Stream: stream, Row: p.Row, Col: p.Col, Rows: p.Rows, Cols: p.Cols, Low: low, High: high}
		}
	}}
}

// Normal returns standard normal numbers.
func Normal(s tile.Shape, seed int64) Random {
	return Random{name: "rand", shape: s, draw: func() exec.Draw {
		stream := prng.NewStream(s.Rows, s.Cols, seed)
		return func(dst kernel.View, p tile.Rect) kernel.Kernel {
			return &prng.Normal{Dst: dst, Stream: stream, Row: p.Row, Col: p.Col, Rows: p.Rows, Cols: p.Cols}
		}
	}}
}

// Poisson returns counts with a mean of lambda, which is positive and finite.
func Poisson(s tile.Shape, lambda float64, seed int64) Random {
	return sequence("rand", s, prng.Sequence{Rule: prng.Counts, Seed: seed, Mean: lambda})
}

// mostReservoir is the largest population that is sampled without replacement as SystemDS does it, step by step.
const mostReservoir = 1 << 20

// Sample returns a column of numbers from 1 to population. Without replacement, size is at most the population.
func Sample(population, size int64, replace bool, seed int64) op.Standalone {
	rule := prng.Shuffled
	switch {
	case replace:
		rule = prng.Picks
	case population <= mostReservoir:
		return reservoir{population, size, seed}
	}
	return sequence("sample", tile.Sized(size, 1), prng.Sequence{Rule: rule, Seed: seed, Population: population})
}

// sequence fills a matrix row by row.
func sequence(name string, s tile.Shape, numbers prng.Sequence) Random {
	return Random{name: name, shape: s, draw: func() exec.Draw {
		return func(dst kernel.View, p tile.Rect) kernel.Kernel {
			return &prng.Excerpt{Sequence: numbers, Dst: dst.Buffer, First: p.Row*s.Cols + p.Col, N: p.Cells()}
		}
	}}
}

func (d Random) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: d.name, Shape: d.shape, Access: op.Generated, Fused: op.Drawn, TakesSingle: d.single}
}

func (d Random) Part(first, rows int64) op.Operator {
	d.top, d.shape.Rows = first, rows
	return d
}

// Draw implements [op.Drawer].
func (d Random) Draw() exec.Draw {
	draw := d.draw()
	return func(dst kernel.View, part tile.Rect) kernel.Kernel { return draw(dst, part.Moved(d.top, 0)) }
}

func (d Random) Run(r *exec.Runner, out, _ []tile.View) {
	draw := d.Draw()
	for id := 0; id < len(out[0].Tiles) && r.OK(); id++ {
		// The kernels write float64, so a tile of float32 goes through a block of its own.
		part, dst, at := out[0].Bounds(id), out[0], id
		if dst.Single() {
			dst, at = r.NewBlock(part.Rows, part.Cols), 0
		}
		t := r.NewTask()
		to := t.Write(dst, at)
		t.Launch(part.Cells(), func(l *gpuobject.Lease) kernel.Kernel {
			return &exec.Drawing{Value: exec.Lead, Draw: draw, Dst: to.At(l, to.Row, to.Col), Part: part}
		})
		if dst != out[0] {
			copyInto(r, out[0], dst, piece{from: dst.Whole(), row: part.Row, col: part.Col})
			r.ReleaseLater(dst)
		}
	}
}

// reservoir samples on the host.
type reservoir struct{ population, size, seed int64 }

func (s reservoir) Traits([]tile.Shape) op.Traits {
	return op.Traits{Name: "sample", Shape: tile.Sized(s.size, 1)}
}

func (s reservoir) Run(r *exec.Runner, out, _ []tile.View) {
	start := r.Act.Now()
	chosen := prng.Reservoir(s.population, s.size, s.seed)
	r.FellBack("sample", s.size*kernel.CellSize, start)
	r.WriteCells(out[0], 0, chosen[:s.size])
}
