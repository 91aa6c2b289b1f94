package pairs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// generator writes a [Program] into the frame of sweep.cu. Only numbers and the
// text of the cell table reach the source: nothing that a user wrote.
type generator struct {
	*Program
	geometry
	layout
	kernel.Functions

	head, before, reset, stretch, eachStep, fold, settle, after strings.Builder
}

var reductionNames = [...]string{kernel.Sum: "SUM", kernel.Min: "MIN", kernel.Max: "MAX", kernel.Prod: "PROD", kernel.Dot: "DOT"}

func line(to *strings.Builder, format string, args ...any) { fmt.Fprintf(to, format+"\n", args...) }

func generate(p *Program, geo geometry) string {
	g := &generator{Program: p, geometry: geo, layout: p.layOut(geo)}
	line(&g.head, "enum { BLOCK = %d, BLOCKS = %d, GROUP = %d, ROWS = %d, STEP = %d, ITEMS = %d, PANELS = %d, ROOM = %d };",
		g.threads, g.blocks, g.group(), g.rows, g.step, g.step/g.lanes, g.half, max(g.room, 1))
	line(&g.head, "enum { SCALARS = %d, OPERANDS = %d, TILES = %d, ROUNDS = %d, GUESSES = %t };",
		max(p.Scalars, 1), max(len(p.Operands), 1), MaxTiles, p.Rounds, p.guesses())
	line(&g.head, "#define FARTHEST %x\n#define TALLY %dLL", farthest, int64(Tally))
	if g.operands(); p.single() {
		line(&g.head, "#define SINGLE\nenum { STRETCH = %d };", stretchSteps*g.step)
		g.feed()
		g.columnValues()
	}
	g.instrs()
	for _, s := range p.Stores {
		g.store(s)
	}
	for i, s := range p.Sinks {
		if !s.Multiplies {
			g.tallySink(i, s)
		} else if !s.Single {
			g.productSink(i, s)
		}
	}
	for i, s := range p.Sinks { // last, so that they can use up the registers of their terms
		if s.Multiplies && s.Single {
			g.singleProductSink(i, s)
		}
	}
	g.learn()
	marks := strings.NewReplacer("//BEFORE", g.before.String(), "//RESET", g.reset.String(), "//STEP", g.eachStep.String(),
		"//STRETCH", g.stretch.String(), "//FOLD", g.fold.String(), "//SETTLE", g.settle.String(), "//AFTER", g.after.String())
	return g.head.String() + g.Source() + source("operands.cu") + source("functions.cu") + g.form() + marks.Replace(source("sweep.cu"))
}

// form returns the texts that say how threads share the cells and multiply.
func (g *generator) form() string {
	switch {
	case !g.single() && g.lanes == 1:
		return source("plain.cu")
	case !g.single():
		return source("units.cu")
	case g.lanes == 1:
		return source("single.cu") + source("plain.cu") + source("plain_single.cu") + source("factors.cu")
	}
	return source("single.cu") + source("units.cu") + max(g.Arithmetic, kernel.InSingle).Source() + source("units_single.cu") + source("factors.cu")
}

func (g *generator) store(s kernel.Store) {
	to, o := g.cellOf(s.Operand, "ROW(r)", "left + COL(e)"), g.Operands[s.Operand]
	if g.single() && o.Single && !o.Across && g.aligned(s.Operand) {
		line(&g.eachStep, "EACH_ROW if (PRESENT) { float cells[ITEMS]; UNROLLED(e, ITEMS) cells[e] = %s;", g.name(s.Value))
		line(&g.eachStep, "UNROLLED(e, ITEMS) if (e %% 2 == 0) store_pair(&%s, cells[e], cells[e + 1], cols - COL(e)); }", to)
		return
	}
	line(&g.eachStep, "EACH if (PRESENT && INSIDE) %s = %s;", to, g.name(s.Value))
}

// cellOf returns a cell of an operand in the device's memory.
func (g *generator) cellOf(k uint8, first, second string) string {
	o, cells := g.Operands[k], "DOUBLE"
	if o.Across {
		first, second = second, first
	}
	if o.Single {
		cells = "FLOAT"
	}
	return fmt.Sprintf("(*%s_AT(%d, %s, %s))", cells, k, first, second)
}

// operands defines STAGE, and for each operand k that a product or a panel holds, the macro Ok that reads it.
func (g *generator) operands() {
	var stages []string
	for k, o := range g.Operands {
		at, left := g.panels[k], o.Span == kernel.PerRow && g.multipliesInDouble(k)
		if at.rows == 0 && left {
			line(&g.before, "double o%d[ROWS][%d]; EACH_ROW UNROLLED(e, %[2]d) o%[1]d[r][e] = TERM(e) < %[3]d ? %s : 0.0;",
				k, Padded(o.Width)/g.lanes, o.Width, g.cellOf(uint8(k), "SOME_ROW(r)", "TERM(e)"))
			line(&g.head, "#define O%d(r, e) o%[1]d[r][e]", k)
		}
		if at.rows == 0 {
			continue
		}
		index, starts, ends, steps := [2]string{"(a)", "(b)"}, [2]string{"from", "0"}, [2]string{"end", fmt.Sprint(o.Width)}, [2]int{at.pitch, 1}
		base, to := "panels", "to"
		if left {
			index, starts[0], ends[0], base, to = [2]string{"LINE(a)", "TERM(b)"}, "top", "height", "room", "room"
		} else if o.Span == kernel.PerCell {
			starts, ends = [2]string{"top", "from"}, [2]string{"height", "end"}
		}
		if o.Across {
			slices.Reverse(starts[:])
			slices.Reverse(ends[:])
			slices.Reverse(steps[:])
		}
		offset, run := at.offset, 1
		if g.aligned(uint8(k)) && (!g.single() || o.Span == kernel.PerCell || o.Width > 1) { // else a thread copies its own column's cell
			run = 16 / o.size()
		}
		if o.Single && o.Span == kernel.PerCell {
			base, offset = "((const IN_SHARED float*)panels)", 2*offset
		} else if o.Single {
			run = 0
		}
		line(&g.head, "#define O%d(a, b) %s[%d + %s * %d + %s * %d]", k, base, offset, index[0], steps[0], index[1], steps[1])
		stage := fmt.Sprintf("stage(p, %d, %d, %d, %s + %d, %d, %d, %d, %s, %s, %s, %s);",
			k, o.size(), run, to, at.offset, at.rows, at.cols, at.pitch, starts[0], starts[1], ends[0], ends[1])
		if left {
			line(&g.before, "%s", stage)
		} else {
			stages = append(stages, stage)
		}
	}
	line(&g.head, "#define STAGE(to, from) %s", strings.Join(stages, " "))
}

// name returns how a value is read inside EACH.
func (g *generator) name(v kernel.Value) string {
	in := g.Instrs[v]
	switch staged := in.Op == kernel.OpLoad && g.panels[in.Index].rows > 0; {
	case in.Span == kernel.PerCol && g.columns != nil:
		return fmt.Sprintf("C%d(COL(e))", v)
	case staged && in.Span == kernel.PerCol:
		return fmt.Sprintf("O%d(COL(e), 0)", in.Index)
	case staged:
		return fmt.Sprintf("O%d(LINE(r), COL(e))", in.Index)
	}
	return fmt.Sprintf("v%d%s", v, [...]string{kernel.PerRow: "[r]", kernel.PerCol: "[e]", kernel.PerCell: "[CELL]"}[in.Span])
}

// instrs puts what a recalled tie spares under a test of the step's notes.
func (g *generator) instrs() {
	var unless strings.Builder
	spared := g.spared()
	for i, in := range g.Instrs {
		switch v := kernel.Value(i); {
		case spared[v]:
			g.instr(&unless, v, in)
		case g.Recall != nil && v == g.Recall.Tie:
			note := g.name(g.Recall.Note)
			one, tied := "one_tie("+note+")", note+" == (double)(p.first_row + ROW(r) + 1 + TALLY)"
			if g.single() {
				one, tied = note+" >= -1", "opaque_single("+note+" == (float)LINE(r))"
			}
			line(&g.eachStep, "%s v%d[ROWS * ITEMS]; bool noted = true; UNROLLED(e, ITEMS) noted &= %s;", kernel.TypeName(in.Single), v, one)
			line(&g.eachStep, "if (IN_ALL_LANES(noted)) { EACH %s = %s; }", g.name(v), tied)
			line(&g.eachStep, "else {\n%sEACH %s = %s; }", &unless, g.name(v), g.expression(in))
		default:
			g.instr(&g.eachStep, v, in)
		}
	}
}

func (g *generator) instr(to *strings.Builder, v kernel.Value, in kernel.Instr) {
	switch typ := kernel.TypeName(in.Single); {
	case in.Op == kernel.OpLoad && g.panels[in.Index].rows > 0, in.Span == kernel.PerCol && g.single():
	case in.Op == kernel.OpRowReduce:
		g.known(v, in)
	case in.Span == kernel.PerCell:
		g.cells(to, v, in)
	case in.Span == kernel.PerCol:
		line(to, "double v%d[ITEMS]; UNROLLED(e, ITEMS) %s = %s;", v, g.name(v), g.expression(in))
	case in.Span == kernel.Uniform:
		line(&g.before, "const %s v%d = %s;", typ, v, g.expression(in))
	case g.moves(in):
		line(to, "%s v%d[ROWS]; EACH_ROW %s = %s;", typ, v, g.name(v), g.expression(in))
	default:
		line(&g.before, "%s v%d[ROWS]; EACH_ROW %s = %s;", typ, v, g.name(v), g.expression(in))
	}
}

// moves reports a value of a row that may change from step to step.
func (g *generator) moves(in kernel.Instr) bool {
	return in.Op == kernel.OpRowReduce || slices.ContainsFunc(argsOf(&in), func(arg kernel.Value) bool { return g.moves(g.Instrs[arg]) })
}

// cells declares a value that has a cell for each pair.
func (g *generator) cells(to *strings.Builder, v kernel.Value, in kernel.Instr) {
	switch typ := kernel.TypeName(in.Single); {
	case in.Op == kernel.OpApply && in.Single:
		g.singleProduct(to, v, g.Products[in.Index])
	case in.Op == kernel.OpApply:
		product := g.Products[in.Index]
		line(to, "double v%d[ROWS * ITEMS] = {0}; MULTIPLY(v%[1]d, O%d, O%d, %d);", v, product.Left, product.Right, Padded(g.Operands[product.Left].Width))
	case g.postponed(in):
		line(to, "%s v%d[ROWS * ITEMS]; EACH %s = %s;", typ, v, g.name(v), g.name(in.Args[0]))
		line(to, "if (!GUESSING) EACH %s /= %s;", g.name(v), g.name(in.Args[1]))
	case in.Func == cell.Div && in.Single && g.lanes > 1:
		g.singleQuotient(to, v, in)
	case in.Func == cell.Div && !in.Single:
		line(to, "double v%d[ROWS * ITEMS]; DIVIDING(EACH %s = divide(%s, %s))", v, g.name(v), g.name(in.Args[0]), g.name(in.Args[1]))
	case in.Func == cell.Exp && !in.Single && g.lanes > 1:
		a := g.name(in.Args[0])
		line(to, "double v%d[ROWS * ITEMS]; bool plain%[1]d = true; EACH { plain%[1]d &= plain_power(%s); %s = quick_power(%[2]s); }", v, a, g.name(v))
		line(to, "if (!plain%d) EACH if (!plain_power(%s)) %s = rare_power(%[2]s);", v, a, g.name(v))
	default:
		line(to, "%s v%d[ROWS * ITEMS]; EACH %s = %s;", typ, v, g.name(v), g.expression(in))
	}
}

func (g *generator) expression(in kernel.Instr) string {
	switch {
	case in.Op == kernel.OpScalar:
		return fmt.Sprintf("p.scalars[%d]", in.Index)
	case in.Op == kernel.OpRowNumber:
		return "(double)(p.first_row + ROW(r) + 1)"
	case in.Op == kernel.OpColNumber:
		return "(double)(p.first_col + left + 1) + (double)COL(e)"
	case in.Op == kernel.OpMap:
		return g.Call(in, g.name)
	case in.Span == kernel.PerCell:
		return g.cellOf(in.Index, "SOME_ROW(r)", "min(left + COL(e), end - 1)")
	case in.Span == kernel.PerRow:
		return g.cellOf(in.Index, "SOME_ROW(r)", "0")
	}
	return g.cellOf(in.Index, "0", "0")
}

// known declares the result of a sink as a value. An extreme that leads a guess takes in the step's cells first.
func (g *generator) known(v kernel.Value, in kernel.Instr) {
	if line(&g.before, "%s v%d[ROWS] = {0};", kernel.TypeName(in.Single), v); !g.leads(in) {
		return
	}
	take, extreme := g.take, "bounded(ACROSS(%s, t%d[r]).value)"
	if in.Single {
		take, extreme = g.takeSingle, "bounded_single(ACROSS_SINGLE(%s, s%d[r]))"
	}
	take(int(in.Index), g.Sinks[in.Index])
	line(&g.eachStep, "%s was%d[ROWS]; EACH_ROW was%[2]d[r] = v%[2]d[r];", kernel.TypeName(in.Single), v)
	line(&g.eachStep, "if (GUESSING) EACH_ROW v%d[r] = "+extreme+";", v, reductionNames[in.Reduction], in.Index)
}

// leading reports a sink whose cells [generator.known] takes in.
func (g *generator) leading(sink int) bool {
	return slices.ContainsFunc(g.Instrs, func(in kernel.Instr) bool { return g.leads(in) && int(in.Index) == sink })
}

func (g *generator) take(i int, s Sink) {
	if s.Reduction == kernel.Sum && s.Rescaled && s.Args[0] == s.Weight { // no term is negative, so a few can be added plainly
		line(&g.eachStep, "EACH_ROW { double few = 0; UNROLLED(e, ITEMS) few += INSIDE ? %s : 0.0; t%d[r] = take(SUM, t%[2]d[r], few, 0); }", g.name(s.Weight), i)
		return
	}
	second := "0"
	if s.Reduction == kernel.Dot {
		second = g.name(s.Args[1])
	}
	take := fmt.Sprintf("t%d[r] = take(%s, t%[1]d[r], %[3]s, %s);", i, reductionNames[s.Reduction], g.name(s.Args[0]), second)
	line(&g.eachStep, "if (cols >= STEP) { EACH %s } else { EACH if (INSIDE) %[1]s }", take)
}

// rescale runs mend, with its factor, on the rows whose extreme has changed in this step.
func (g *generator) rescale(s Sink, mend string) {
	if !s.Rescaled {
		return
	}
	var weight func(v kernel.Value) string
	weight = func(v kernel.Value) string {
		if v == s.Score {
			return fmt.Sprintf("was%d[r]", s.Lead)
		} else if in := g.Instrs[v]; in.Op == kernel.OpMap {
			return g.Call(in, weight)
		}
		return g.name(v)
	}
	line(&g.eachStep, "EACH_ROW if (left > begin && was%d[r] != v%[1]d[r]) { const %s factor = %s; %s }",
		s.Lead, kernel.TypeName(g.sumsSingle(s)), weight(s.Weight), mend)
}

func (g *generator) tallySink(i int, s Sink) {
	op := reductionNames[s.Reduction]
	line(&g.before, "Tally t%d[ROWS];", i)
	line(&g.reset, "EACH_ROW t%d[r] = identity(%s);", i, op)
	if g.sumsSingle(s) {
		g.singleTally(i, s)
	} else if !g.leading(i) {
		g.rescale(s, fmt.Sprintf("t%d[r].value *= factor; t%[1]d[r].carry *= factor;", i))
		g.take(i, s)
	}
	line(&g.settle, "EACH_ROW t%d[r] = settled(%s, ACROSS(%[2]s, t%[1]d[r]));", i, op)
	if s.Divided {
		line(&g.settle, "if (GUESSING) EACH_ROW t%d[r] = tally(t%[1]d[r].value / t%d[r].value, 0);", i, g.Instrs[s.Divisor].Index)
	}
	g.doubt("EACH_ROW", fmt.Sprintf("fabs(t%d[r].value) < INF", i))
	line(&g.after, "EACH_ROW if (PRESENT && LANE == 0) *PARTIAL(%d, 1) = t%d[r].value;", g.slots(i), i)
	if s.Reduction == kernel.Sum {
		line(&g.after, "EACH_ROW if (PRESENT && LANE == 0) *PARTIAL(%d, 1) = t%d[r].carry;", g.slots(i)+1, i)
	}
}

func (g *generator) productSink(i int, s Sink) {
	width := g.Width(s)
	items := Padded(width) / g.lanes
	each, sum := fmt.Sprintf("UNROLLED(e, %d)", items), fmt.Sprintf("t%d[SPOT(r, e, %d)]", i, items)
	line(&g.before, "double t%d[ROWS * %d];", i, items)
	line(&g.reset, "EACH_ROW %s %s = 0;", each, sum)
	g.rescale(s, fmt.Sprintf("%s %s *= factor;", each, sum))
	line(&g.eachStep, "{ double terms[ROWS * ITEMS]; EACH terms[CELL] = INSIDE ? %s : 0.0; SINK(t%d, terms, O%d, %d); }",
		g.name(s.Args[0]), i, s.Factor, Padded(width))
	if s.Divided {
		line(&g.settle, "if (GUESSING) EACH_ROW %s %s /= t%d[r].value;", each, sum, g.Instrs[s.Divisor].Index)
	}
	g.doubt("EACH_ROW "+each, fmt.Sprintf("fabs(%s) < INF", sum))
	line(&g.after, "EACH_ROW %s if (PRESENT && SUNK(e) < %d) PARTIAL(%d, %[2]d)[SUNK(e)] = %[4]s;", each, width, g.slots(i), sum)
}

// doubt gives up the guess unless a condition holds in all of the block's rows.
func (g *generator) doubt(each, condition string) {
	if g.guesses() {
		line(&g.settle, "if (GUESSING) %s if (PRESENT && !(%s)) doubted = 1;", each, condition)
	}
}

// learn hands the results of a round to the next.
func (g *generator) learn() {
	for v, in := range g.Instrs {
		if in.Op != kernel.OpRowReduce {
			continue
		}
		if line(&g.settle, "EACH_ROW v%d[r] = t%d[r].value;", v, in.Index); in.Reduction == kernel.Sum {
			g.doubt("EACH_ROW", fmt.Sprintf("fabs(v%d[r]) >= %x", v, g.leastDivisor()))
		}
	}
}
