package pairs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// A sweep with any value of float32 differs from one of float64 in three ways. Its right factors come through registers,
// which round or split them on their way to a panel. What depends on the column alone is computed there too, once for the block.
// And its sinks are summed as float32 within a stretch of the columns, and as float64 from stretch to stretch.

// stretchSteps is the steps of a stretch.
const stretchSteps = 64

// feed defines FETCH, which starts to load a step's right factors into registers, and DEPOSIT, which takes them to their panels.
func (g *generator) feed() {
	var fetches, deposits []string
	for i, f := range g.factors {
		o, along := g.Operands[f.operand], f.along(g.Program)
		outer, pair := f.pitch, 1
		if !along {
			outer, pair = 1, f.pitch
		}
		line(&g.head, "#define P%d(outer, pair) ((const IN_SHARED Pair*)(panels + %d))[(outer) * %d + (pair) * %d]", i, f.offset, outer, pair)
		line(&g.before, "float held%d[HELD(%d, %d)];", i, f.rows, f.cols)
		fetches = append(fetches, fmt.Sprintf("fetch(p, %d, %d, %t, %t, %t, held%d, %d, %d, %d, from, end);",
			f.operand, o.size(), o.Across, along, o.Single && g.aligned(f.operand), i, f.rows, f.cols, o.Width))
		deposits = append(deposits, fmt.Sprintf("deposit((IN_SHARED Pair*)(to + %d), held%d, %d, %d, %d);", f.offset, i, f.rows, f.cols, f.pitch))
		if f.flags > 0 {
			deposits = append(deposits, fmt.Sprintf("note_finite(to + %d, held%d, HELD(%d, %d));", f.flags, i, f.rows, f.cols))
		}
	}
	line(&g.head, "#define FETCH(from) %s\n#define DEPOSIT(to) %s", strings.Join(fetches, " "), strings.Join(deposits, " "))
}

// columnValues defines COLUMNS, with which a thread computes the values of one column of a step, and Cv for each value v that cells then read.
func (g *generator) columnValues() {
	var computes []string
	name := func(v kernel.Value) string {
		if g.Instrs[v].Span == kernel.PerCol {
			return fmt.Sprintf("c%d", v)
		}
		return g.name(v)
	}
	for i, in := range g.Instrs {
		var value string
		v, typ := kernel.Value(i), kernel.TypeName(in.Single)
		switch {
		case in.Span != kernel.PerCol:
			continue
		case in.Op == kernel.OpLoad:
			value = fmt.Sprintf("O%d(THREAD, 0)", in.Index)
		case in.Op == kernel.OpColNumber:
			value = "p.first_col + left + THREAD + 1"
		case in.Func == cell.Single && g.Instrs[in.Args[0]].Op == kernel.OpColNumber:
			value = "(float)(p.first_col + left + THREAD + 1)"
		default:
			value = g.Call(in, name)
		}
		computes = append(computes, fmt.Sprintf("const %s %s = %s;", typ, name(v), value))
		if at, read := g.columns[v]; read {
			if value = name(v); g.Recall != nil && v == g.Recall.Note {
				typ, value = "float", fmt.Sprintf("tied_line(%s, p.first_row + top)", value)
			}
			line(&g.head, "#define C%d(col) ((const IN_SHARED %s*)(panels + %d))[col]", v, typ, at)
			computes = append(computes, fmt.Sprintf("((IN_SHARED %s*)(to + %d))[THREAD] = %s;", typ, at, value))
		}
	}
	line(&g.head, "#define COLUMNS(to) if (THREAD < STEP) { %s }", strings.Join(computes, " "))
}

// factorCells defines Fk(line, term), which reads operand k as float32 where it lies, and returns its name.
// For the matrix units it gives the next term too.
func (g *generator) factorCells(k uint8) string {
	o, name := g.Operands[k], fmt.Sprintf("F%d", k)
	padded := func(term, value, zero string) string {
		return fmt.Sprintf("(%t || %s < %d ? %s : %s)", o.Width == Padded(o.Width), term, o.Width, value, zero)
	}
	one := func(term string) string { return padded(term, "(float)"+g.cellOf(k, "line", term), "0.0f") }
	cells := one("(term)")
	if o.Single && !o.Across && g.aligned(k) && o.Width%2 == 0 {
		cells = padded("(term)", "*(const float2*)&"+g.cellOf(k, "line", "term"), "float2{}")
	} else if g.lanes > 1 {
		cells = fmt.Sprintf("float2{%s, %s}", cells, one("(term) + 1"))
	}
	if start := "#define " + name + "(line, term) "; !strings.Contains(g.head.String(), start) {
		line(&g.head, "%s", start+cells)
	}
	return name
}

func (g *generator) singleProduct(to *strings.Builder, v kernel.Value, product Product) {
	left, terms := g.factorCells(product.Left), Padded(g.Operands[product.Left].Width)
	if g.seldom(g.geometry)[v] {
		line(to, "MULTIPLY_SELDOM(v%d, %s, %s, %d, %t);", v, left, g.factorCells(product.Right), terms, product.Swapped)
		return
	}
	if at, parked := g.parked[v]; parked {
		line(&g.before, "PARK(left%d, %s, %d, %d);", v, left, terms, at)
	} else {
		line(&g.before, "HOLD(left%d, %s, %d);", v, left, terms)
	}
	line(to, "MULTIPLY_SINGLE(v%d, left%[1]d, P%d, %d, %t);", v, g.panelOf(product.Right, false), terms, product.Swapped)
}

// singleQuotient divides with no branch for each cell. A quotient that is only added up may be off by as much as that rounds away.
func (g *generator) singleQuotient(to *strings.Builder, v kernel.Value, in kernel.Instr) {
	args := g.name(in.Args[0]) + ", " + g.name(in.Args[1])
	test, quick, careful := "plain_quotient("+args+")", "quick_quotient", "rare_quotient"
	if g.onlyAdded(v) {
		test, quick, careful = "plain_divisor("+g.name(in.Args[1])+")", "rough_quotient", "rough_quotient_of_any"
	}
	line(to, "float v%d[ROWS * ITEMS]; bool plain%[1]d = true; EACH plain%[1]d &= %s;", v, test)
	line(to, "if (IN_ALL_LANES(plain%d)) { EACH %s = %s(%s); } else { EACH %[2]s = %[5]s(%[4]s); }", v, g.name(v), quick, args, careful)
}

// onlyAdded reports a value that nothing takes but sums and products.
func (p *Program) onlyAdded(v kernel.Value) bool {
	return !slices.ContainsFunc(p.Instrs, func(in kernel.Instr) bool { return slices.Contains(argsOf(&in), v) }) &&
		!slices.ContainsFunc(p.Stores, func(s kernel.Store) bool { return s.Value == v }) &&
		!slices.ContainsFunc(p.Sinks, func(s Sink) bool { return s.Args[0] == v && s.Reduction != kernel.Sum && s.Reduction != kernel.Dot })
}

// takeSingle folds the step's cells into s<i>, the float32 part of a sink.
func (g *generator) takeSingle(i int, s Sink) {
	second := "0"
	if s.Notes {
		second = "(float)(left - first + NOTCH + COL(0)) + (COL(e) - COL(0))"
	} else if s.Reduction == kernel.Dot {
		second = g.name(s.Args[1])
	}
	from, then := fmt.Sprintf("s%d[r]", i), "="
	if s.adds() {
		from, then = "-0.0f", "+="
	}
	take := func(guard string) string {
		return fmt.Sprintf("EACH_ROW { float few = %s; UNROLLED(e, ITEMS) %sfew = take_single(%s, few, %s, %s); s%d[r] %s few; }",
			from, guard, reductionNames[s.Reduction], g.name(s.Args[0]), second, i, then)
	}
	line(&g.eachStep, "if (cols >= STEP) { %s } else { %s }", take(""), take("if (INSIDE) "))
}

// pending declares m<i>, the factor that a sink's earlier stretches have yet to be rescaled by, and returns how it is read.
func (g *generator) pending(i int, s Sink, mend string) string {
	if !s.Rescaled {
		return "1"
	}
	line(&g.before, "float m%d[ROWS];", i)
	line(&g.stretch, "EACH_ROW m%d[r] = 1;", i)
	g.rescale(s, fmt.Sprintf("%s m%d[r] *= factor;", mend, i))
	return fmt.Sprintf("m%d[r]", i)
}

// singleTally keeps a sink as s<i>, and brings that to the Tally t<i>.
func (g *generator) singleTally(i int, s Sink) {
	mend, op := fmt.Sprintf("s%d[r] *= factor;", i), reductionNames[s.Reduction]
	if line(&g.before, "float s%d[ROWS];", i); !s.adds() {
		line(&g.reset, "EACH_ROW s%d[r] = identity(%s).value;", i, op)
		if !g.leading(i) {
			g.rescale(s, mend)
			g.takeSingle(i, s)
		}
		line(&g.settle, "EACH_ROW t%d[r].value = s%[1]d[r];", i)
		return
	}
	line(&g.stretch, "EACH_ROW s%d[r] = 0;", i)
	factor, part := g.pending(i, s, mend), fmt.Sprintf("s%d[r]", i)
	if g.takeSingle(i, s); s.Notes {
		part = fmt.Sprintf("note_of(%s, p.first_col + first)", part)
	}
	line(&g.fold, "EACH_ROW t%d[r].value = t%[1]d[r].value * %s + %s;", i, factor, part)
}

// singleProductSink keeps the sums of earlier stretches among the partial results, since registers have no room for them.
func (g *generator) singleProductSink(i int, s Sink) {
	width := g.Width(s)
	items := Padded(width) / g.lanes
	each, sum := fmt.Sprintf("UNROLLED(e, %d)", items), fmt.Sprintf("s%d[SPOT(r, e, %d)]", i, items)
	line(&g.before, "float s%d[ROWS * %d];", i, items)
	line(&g.stretch, "EACH_ROW %s %s = 0;", each, sum)
	factor := g.pending(i, s, fmt.Sprintf("%s %s *= factor;", each, sum))
	line(&g.eachStep, "{ float terms[ROWS * ITEMS]; EACH terms[CELL] = %s; if (cols < STEP) { EACH if (!INSIDE) terms[CELL] = 0; }", g.name(s.Args[0]))
	if panel := g.panelOf(s.Factor, true); g.lanes > 1 && g.sparse(s) {
		line(&g.eachStep, "SINK_SPARSE(s%d, terms, P%d, %d, %d); }", i, panel, Padded(width), g.factors[panel].flags)
	} else {
		line(&g.eachStep, "SINK_SINGLE(s%d, terms, P%d, %d); }", i, panel, Padded(width))
	}

	totals := fmt.Sprintf("double* totals = PARTIAL(%d, %d);", g.slots(i), width)
	each = fmt.Sprintf("%s if (%t || SUNK(e) < %d)", each, width == Padded(width), width)
	line(&g.fold, "EACH_ROW if (PRESENT) { %s %s totals[SUNK(e)] = (first > begin ? totals[SUNK(e)] * %s : 0.0) + %s; }", totals, each, factor, sum)
	if !g.guesses() {
		return
	}
	share := "1"
	if s.Divided {
		share = fmt.Sprintf("1 / t%d[r].value", g.Instrs[s.Divisor].Index)
	}
	line(&g.settle, "if (GUESSING) EACH_ROW if (PRESENT) { %s const double by = %s; bool sound = true;", totals, share)
	line(&g.settle, "%s sound &= fabs(totals[SUNK(e)] *= by) < INF; if (!sound) doubted = 1; }", each)
}
