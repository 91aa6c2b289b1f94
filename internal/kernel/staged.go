package kernel

import (
	"fmt"
	"slices"
	"strings"
)

// Products of a row pipeline that take their factors from a copy of the rows in shared memory. See staged.cu.

const (
	stagedBlock, stagedGroup = 128, 64
	// MaxStagedWidth is the greatest width of a program that has such products.
	MaxStagedWidth = 64
	// mostStagedSums bounds the sums of products that a thread holds.
	mostStagedSums = 64
	// blockOverhead is the shared memory that a block takes besides what it asks for.
	blockOverhead = 1<<10 + 256
)

// source returns a factor of the operand that the products read.
func (p *Program) source() Factor {
	if len(p.Applied) > 0 {
		return p.Applied[0].Factor
	}
	return p.Crossed[0].Factor
}

// trays returns the different values of the crossed products.
func (p *Program) trays() (values []Value) {
	for _, c := range p.Crossed {
		if !slices.Contains(values, c.Value) {
			values = append(values, c.Value)
		}
	}
	return values
}

// stagedBytes returns the shared memory for the rows, the small matrices and the trays.
func (p *Program) stagedBytes(width int64) int64 {
	cols, cellSize, realSize := int64(p.source().Cols), int64(CellSize), p.Arithmetic.RealSize()
	if p.single(p.source().Operand) {
		cellSize /= 2
	}
	group := func(rowBytes int64) int64 { return stagedGroup * CeilDiv(rowBytes, 128) * 128 }
	return group(cols*cellSize) + int64(len(p.Applied))*CeilDiv(cols, 8)*CeilDiv(width, 8)*64*realSize + int64(len(p.trays()))*group(width*realSize)
}

// stagedBlocks returns how many blocks share a multiprocessor if the products are staged, or 0 if they cannot be.
func (p *Program) stagedBlocks(on Processor, width int64) int64 {
	x := p.source()
	if slices.ContainsFunc(p.Applied, func(a Applied) bool { return a.Operand != x.Operand }) ||
		slices.ContainsFunc(p.Crossed, func(c Crossed) bool { return c.Operand != x.Operand }) {
		return 0
	}
	tiles, strips := CeilDiv(width, 8), CeilDiv(int64(x.Cols), 16)
	sums := 4 * (int64(len(p.Applied))*tiles + int64(len(p.Crossed))*CeilDiv(CeilPow2(strips)*tiles, 4))
	blocks := on.UnitSharedBytes / (p.stagedBytes(width) + blockOverhead)
	if width > MaxStagedWidth || sums > mostStagedSums || blocks < 2 {
		return 0
	}
	// A thread has 65536 / (128 * blocks) registers. In float64 it needs two for a sum, and about eight for an item of the pipeline.
	return min(blocks, 4, max(2, 512/((sums+8*tiles)*p.Arithmetic.RealSize()/4+64)))
}

// stageProducts starts the products, and a loop over the halves of a group.
func (g *generator) stageProducts() {
	p, to := g.program, &g.products
	g.factor("Source", Factor{Operand: p.source().Operand, Cols: p.source().Cols})
	var applied, crossed strings.Builder
	for i, a := range p.Applied {
		g.factor(fmt.Sprint("Applied", i), a.Factor)
		fmt.Fprintf(&applied, " DO(%d, Applied%[1]d)", i)
	}
	for i, c := range p.Crossed {
		g.factor(fmt.Sprint("Crossed", i), c.Factor)
		fmt.Fprintf(&crossed, " DO(%d, Crossed%[1]d, %d)", i, slices.Index(p.trays(), c.Value))
	}
	line(to, "typedef Source::Cell Cell;\nenum { COLS = Source::COLS, TRAYS = %d };", max(len(p.trays()), 1))
	line(to, "#define EACH_APPLIED(DO)%s\n#define EACH_CROSSED(DO)%s\n#define NO_SCRATCH", &applied, &crossed)
	to.WriteString(source("staged.cu"))

	line(&g.before, "Cell* const group_rows = (Cell*)staged; Tally* const scratch = (Tally*)staged;")
	line(&g.before, "Real *const smalls = (Real*)staged + ROWS_SIZE, *const trays = smalls + %d * SMALL_SIZE;", len(p.Applied))
	line(&g.before, "for (int i = THREAD; i < GROUP * PITCH; i += BLOCK) group_rows[i] = 0;")
	for i, a := range p.Applied {
		line(&g.before, "stage(smalls + %d * SMALL_SIZE, (const Real*)OPERAND(%d), (int)p.width, %t);", i, a.Small, a.Flipped)
	}
	line(&g.before, "BARRIER(); load_group(p, BLOCK_X, group_rows);")
	line(&g.eachRow, "prefetch_group(p, group + BLOCKS_X);")
	if len(p.Applied) > 0 {
		line(&g.eachRow, "Applied applied[%d] = {};", len(p.Applied))
		line(&g.eachRow, "finish_copies(); WARP_BARRIER(); apply(p, s, applied, group_rows, smalls);")
	}
	if len(p.Crossed) == 0 {
		line(&g.eachRow, "WARP_BARRIER(); load_group(p, group + BLOCKS_X, group_rows);")
	} else {
		line(&g.before, "Crossed sums[%d] = {};", len(p.Crossed))
	}
	line(&g.eachRow, "UNROLLED (int half = 0; half < 2; half++) {\nif (half) s = lowered(p, s, GROUP / 2, col);")
	line(&g.after, "BARRIER();")
}

// crossStaged ends the loop over the halves, and adds the crossed products.
func (g *generator) crossStaged() {
	p := g.program
	for i, v := range p.trays() {
		line(&g.eachRow, "EACH IN_TRAY(%d) = INSIDE ? %s : 0;", i, g.name(v))
	}
	if line(&g.eachRow, "}"); len(p.Crossed) == 0 {
		return
	}
	line(&g.eachRow, "finish_copies(); BARRIER();")
	line(&g.eachRow, "if (s.rows >= GROUP) cross<true>(p, s, sums, group_rows, trays); else cross<false>(p, s, sums, group_rows, trays);")
	line(&g.eachRow, "BARRIER(); load_group(p, group + BLOCKS_X, group_rows);")
	for i := range p.Crossed {
		g.settleCrossed(fmt.Sprintf("sums[%d]", i), i)
	}
}
