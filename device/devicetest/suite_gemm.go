package devicetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/vector"
)

// grid is a matrix on the host, with NaN before it and between its rows.
// Its cells are small integers, so every product is exact in any order.
type grid struct {
	cells         []float64
	start, stride int
}

func newGrid(random *rand.Rand, rows, cols, padding int, transposed bool) grid {
	if transposed {
		rows, cols = cols, rows
	}
	g := grid{start: padding, stride: cols + padding}
	g.cells = slices.Repeat([]float64{math.NaN()}, g.start+(rows-1)*g.stride+cols)
	for i := range rows * cols {
		*g.at(i/cols, i%cols, false) = float64(random.IntN(19) - 9)
	}
	return g
}

func (g grid) at(row, col int, transposed bool) *float64 {
	if transposed {
		row, col = col, row
	}
	return &g.cells[g.start+row*g.stride+col]
}

func (g grid) view(b device.Buffer) kernel.View {
	return kernel.View{Buffer: b.From(int64(g.start) * kernel.CellSize), Stride: int64(g.stride)}
}

// workspaces returns none, the least, and a roomy one that is not aligned.
func workspaces(r rig) []device.Buffer {
	b := r.alloc(1 << 17)
	return []device.Buffer{{}, b.Slice(0, kernel.MinGemmWorkspace), b.From(8)}
}

func checkGemm(r rig) {
	random := rand.New(rand.NewPCG(1, 2))
	spaces := workspaces(r)
	for _, size := range [][3]int64{{1, 1, 1}, {1, 1, 300}, {37, 1, 21}, {1, 37, 21}, {5, 7, 1}, {17, 33, 18}, {3, 2, 700}} {
		for variant := range 16 {
			p := kernel.Gemm{M: size[0], N: size[1], K: size[2], TransA: variant&1 != 0, TransB: variant&2 != 0, Accumulate: variant&4 != 0}
			for _, p.Workspace = range spaces {
				checkProduct(r, random, p, variant/8*3)
			}
		}
	}
	for _, space := range spaces {
		checkProduct(r, random, kernel.Gemm{M: 130, N: 135, K: 70, TransA: true, Workspace: space}, 1)
	}
}

func checkProduct(r rig, random *rand.Rand, p kernel.Gemm, padding int) {
	what := fmt.Sprintf("%d x %d x %d, transposed %t and %t, accumulate %t, padding %d, workspace %d",
		p.M, p.N, p.K, p.TransA, p.TransB, p.Accumulate, padding, p.Workspace.Size)
	m, n, k := int(p.M), int(p.N), int(p.K)
	a, b := newGrid(random, m, k, padding, p.TransA), newGrid(random, k, n, 2*padding, p.TransB)
	c := newGrid(random, m, n, 3*padding, false)
	before := slices.Clone(c.cells)
	if !p.Accumulate {
		before = slices.Repeat([]float64{math.NaN()}, len(before))
	}
	all := r.store(slices.Concat(a.cells, b.cells, before))
	result := part(all, len(a.cells)+len(b.cells), len(before))
	p.A, p.B, p.C = a.view(part(all, 0, len(a.cells))), b.view(part(all, len(a.cells), len(b.cells))), c.view(result)
	r.launch(&p)
	for cell := range m * n {
		sum := c.at(cell/n, cell%n, false)
		if !p.Accumulate {
			*sum = 0
		}
		for inner := range k {
			*sum += *a.at(cell/n, inner, p.TransA) * *b.at(inner, cell%n, p.TransB)
		}
	}
	r.sameCells(c.cells, r.load(result), what)
	r.NoError(r.dev.Free(all.Slab))
}

func init() { families["gemm"] = []func(rig){checkSingleGemm} }

// checkSingleGemm has factors of 13 bits, which float32 multiplies exactly and TF32 does not.
func checkSingleGemm(r rig) {
	const m, n, k, pad = 136, 72, 40, 4
	random := rand.New(rand.NewPCG(5, 6))
	singles := func(g grid) device.Buffer {
		cells := make([]float32, len(g.cells))
		vector.Convert(cells, g.cells)
		return put(r, cells).From(int64(g.start) * 4)
	}
	spaces := workspaces(r)
	for variant := range 16 {
		p := kernel.Gemm{M: m, N: n, K: k, TransA: variant&1 != 0, TransB: variant&2 != 0, Accumulate: variant%3 == 0, Single: true, Rounds: variant&4 != 0}
		a, b, c := newGrid(random, m, k, pad, p.TransA), newGrid(random, k, n, 0, p.TransB), newGrid(random, m, n, variant&1, false)
		for i := range a.cells {
			a.cells[i] += 4096
		}
		view := func(g grid) kernel.View { return kernel.View{Buffer: singles(g), Stride: int64(g.stride)} }
		p.A, p.B, p.C, p.Workspace = view(a), view(b), view(c), spaces[variant/8*2]
		pieces, err := p.Pieces(func(piece *kernel.Gemm) (bool, error) { return variant%5 > 0 || piece.Work() < 20_000, nil })
		r.NoError(err)
		for _, piece := range pieces {
			r.launch(piece)
		}
		got := get[float32](r, p.C.Buffer)
		for cell := range m * n {
			var want, slack float64
			if p.Accumulate {
				want = *c.at(cell/n, cell%n, false)
			}
			for inner := range k {
				term := *a.at(cell/n, inner, p.TransA) * *b.at(inner, cell%n, p.TransB)
				if want += term; p.Rounds {
					slack += math.Abs(term) / 1024
				}
			}
			if found := float64(got[cell/n*c.stride+cell%n]); !(math.Abs(found-want) <= slack) {
				r.t.Fatalf("variant %d: cell %d is %v, want %v", variant, cell, found, want)
			}
		}
	}
}

// checkGemmNaN checks that zero times NaN or an infinity is NaN, on whichever side the zero is.
func checkGemmNaN(r rig) {
	nan, inf := math.NaN(), math.Inf(1)
	square := func(cells ...float64) kernel.View { return kernel.View{Buffer: r.store(cells), Stride: 2} }
	zeros := square(0, 0, 0, 1)
	for _, space := range workspaces(r) {
		for what, test := range map[string]struct {
			p    kernel.Gemm
			want []float64
		}{
			"zeros on the right": {kernel.Gemm{A: square(nan, 1, 2, 3), B: zeros}, []float64{nan, nan, 0, 3}},
			"zeros on the left":  {kernel.Gemm{A: zeros, B: square(1, inf, 2, 3)}, []float64{0, nan, 2, nan}},
			"transposed":         {kernel.Gemm{A: zeros, B: square(1, 2, nan, 3), TransA: true, TransB: true}, []float64{0, nan, 2, nan}},
		} {
			p := test.p
			p.M, p.N, p.K, p.C, p.Workspace = 2, 2, 2, square(9, 9, 9, 9), space
			r.launch(&p)
			r.sameCells(test.want, r.load(p.C.Buffer), what)
		}
	}
}

func (r rig) sameCells(want, got []float64, what string) {
	for i := range want {
		if got[i] != want[i] && (!math.IsNaN(got[i]) || !math.IsNaN(want[i])) {
			r.t.Fatalf("%s: cell %d is %v, want %v", what, i, got[i], want[i])
		}
	}
}

// checkSmallProducts has a product for each tiling of the matrix units, with factors that can be copied in pairs and others that cannot.
func checkSmallProducts(r rig) {
	random := rand.New(rand.NewPCG(3, 4))
	for i, size := range [][4]int64{{17, 19, 477, 132}, {33, 66, 300, 6}, {70, 60, 150, 4}, {70, 70, 36, 4}, {250, 9, 10, 2}, {70, 60, 700, 16}, {9, 14, 3000, 132}} {
		for variant := i % 2; variant < 8 && r.hasMatrixUnits(); variant += 3 {
			p := kernel.Gemm{M: size[0], N: size[1], K: size[2], TransA: variant&1 != 0, TransB: variant&2 != 0, Accumulate: variant > 3}
			p.Processor = kernel.Processor{Units: int(size[3]), SharedBytes: 96 << 10, Cluster: int64(r.dev.Info().Features.ClusterBlocks)}
			r.True(p.Small())
			checkProduct(r, random, p, 0)
			checkProduct(r, random, p, 1)
		}
	}
}
