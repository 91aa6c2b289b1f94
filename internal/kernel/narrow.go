package kernel

import "fmt"

// Products with narrow matrices, inside a row pipeline. A GPU has two ways to run them: see also staged.go.

const (
	// MaxNarrowWidth is the greatest width of a program that has products.
	MaxNarrowWidth = 32
	// The lanes that share a row, and the rows of a block's group.
	narrowLanes = 4
	narrowGroup = BlockThreads / narrowLanes
	// splitGroup is the group where the warps share each row's columns. See narrow.cu.
	splitGroup = 8
)

// Applied is the product of a factor's rows and a small matrix, which is the value of an OpApply.
type Applied struct {
	Factor
	// Small is an operand with a row for each column of the factor, or if Flipped its transpose.
	Small   uint8
	Flipped bool
}

// Crossed is t(v) x, or if Flipped t(x) v, for a value v and a factor x. Their [Result]s follow those of the aggregates.
type Crossed struct {
	Factor
	Value   Value
	Flipped bool
}

// CanHold reports whether a program of the given width can have its products.
func (p Processor) CanHold(program *Program, width int64) bool {
	if p.Host {
		return program.suitsHost(width)
	}
	if program.stagedBlocks(p, width) > 0 {
		return true
	}
	// Otherwise they read from memory, and the sums of a crossed one stay in registers.
	return width <= MaxNarrowWidth && len(program.Applied) <= 1 && len(program.Crossed) <= 1 && crossedTiles(program.crossedCols(), width) <= 8 &&
		smallBytes(CeilDiv(program.inner(), 64)*64, width)+trayBytes(width) <= p.SharedBytes
}

// inner and crossedCols return the widths of the factors of the first products, or 0.
func (p *Program) inner() int64 {
	if len(p.Applied) == 0 {
		return 0
	}
	return int64(p.Applied[0].Cols)
}

func (p *Program) crossedCols() int64 {
	if len(p.Crossed) == 0 {
		return 0
	}
	return int64(p.Crossed[0].Cols)
}

// crossedTiles returns the squares of 16 x 16 sums that each warp holds.
func crossedTiles(cols, width int64) int64 { return CeilDiv(cols, 128) * CeilDiv(width, 16) }

// shortRows reports products that need few registers, so that several blocks share a multiprocessor.
func (p *Program) shortRows() bool { return max(p.inner(), p.crossedCols()) <= 32 }

// blocksPerUnit returns how many blocks to start for each multiprocessor.
func (p *Program) blocksPerUnit() int64 {
	switch {
	case p.shortRows():
		return blocksPerUnit
	case len(p.Applied) > 0 && len(p.Crossed) > 0: // one block takes all the registers
		return 1
	}
	return 2
}

func (p *Program) splits(width int64) bool {
	return max(p.inner(), p.crossedCols()) > 384 || crossedTiles(p.crossedCols(), width) > 4
}

// HasProducts reports whether the program has an [Applied], a [Crossed] or a [Blocked].
func (p *Program) HasProducts() bool { return len(p.Applied)+len(p.Crossed) > 0 || p.Blocked != nil }

func smallBytes(inner, width int64) int64 {
	return CeilDiv(inner, 8) * CeilDiv(width, 16) * 128 * CellSize
}

func trayBytes(width int64) int64 { return 2 * narrowGroup * (16*CeilDiv(width, 16) + 4) * CellSize }

// smallRows returns the rows of the small matrix with their padding.
func (p *Program) smallRows(g geometry) int64 {
	if g.group == splitGroup {
		return CeilDiv(p.inner(), 64) * 64
	}
	return p.inner()
}

// productBytes returns the shared memory for the small matrix and for two trays.
func (p *Program) productBytes(g geometry, width int64) int {
	if !p.HasProducts() {
		return 0
	}
	if g.staged > 0 {
		return int(p.stagedBytes(width))
	}
	return int(smallBytes(p.smallRows(g), width) + trayBytes(width))
}

// narrowProducts starts the products. Their loads go first, to be in flight while the rest is computed.
func (g *generator) narrowProducts() {
	line(&g.before, "int half = 0;")
	// Two trays take turns, so that one barrier a group is enough.
	line(&g.eachRow, "Real* tray = (Real*)(staged + STAGED) + (half ^= 1) * TRAY;")
	line(&g.products, "enum { STAGED = %d };", smallBytes(g.program.smallRows(g.geometry), int64(g.geometry.items*narrowLanes))/(2*CellSize))
	for _, a := range g.program.Applied {
		g.factor("Inner", a.Factor)
		line(&g.products, "#define INNER %d\ntypedef Inner::Cell InnerCell;", a.Cols)
		line(&g.before, "const InnerCell* next = row_of(p, BLOCK_X);")
		line(&g.before, "Pair<InnerCell> ring[RING]; fill_ring(ring, next);")
		line(&g.before, "stage((Pair<Term>*)staged, (const Real*)OPERAND(%d), (int)p.width, %t);", a.Small, a.Flipped)
		line(&g.eachRow, "const InnerCell* row = next; next = row_of(p, group + BLOCKS_X);")
		line(&g.eachRow, "Real applied[ITEMS]; apply(p, s, applied, ring, row, next, (Pair<Term>*)staged, tray);")
	}
	for _, c := range g.program.Crossed {
		g.factor("Outer", c.Factor)
		line(&g.products, "#define CROSS_COLS %d\ntypedef Outer::Cell CrossCell;", c.Cols)
		line(&g.before, "Crossed sums = {};")
		line(&g.eachRow, "const CrossCell* x = Outer::row(p, s, s.top);")
		line(&g.eachRow, "Held held; fill_strips(held, x, s.rows);")
	}
	g.products.WriteString(source("narrow.cu"))
}

func (g *generator) crossNarrow() {
	for _, c := range g.program.Crossed {
		line(&g.eachRow, "EACH if (!SPLIT || THREAD < 32) tray[THREAD / 4 * PITCH + col + 4 * e] = INSIDE ? %s : 0;", g.name(c.Value))
		line(&g.eachRow, "BARRIER(); cross(p, s, sums, tray, held, x);")
		g.settleCrossed("sums", 0)
	}
}

// settleCrossed ends a crossed product, and on the way folds its sums if they are float32.
func (g *generator) settleCrossed(sums string, i int) {
	call := fmt.Sprintf("settle_cross(%s, p.results[%d], (int)p.width, %t", sums, len(g.program.Aggregates)+i, g.program.Crossed[i].Flipped)
	line(&g.before, "unsigned taken%d = 0;", i)
	line(&g.eachRow, "if (SINGLE && (taken%d += GROUP) %% FOLDED_TERMS == 0) %s, taken%[1]d > FOLDED_TERMS);", i, call)
	line(&g.after, "%s, taken%d >= FOLDED_TERMS);", call, i)
}
