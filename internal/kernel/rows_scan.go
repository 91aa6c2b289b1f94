package kernel

import "slices"

// Scans down the columns inside a row pipeline. Each chunk of columns is walked from top to bottom, so only wide rows keep a processor busy.

// Scan returns an OpScan of x. Two operands of one row take its state from launch to launch,
// of which the second is used only by a Sum or a Prod. The first launch has a FirstRow of 0. A Prod is never single.
func Scan(r Reduction, single bool, x Value, values, carries uint8) Instr {
	return Instr{Op: OpScan, Span: PerCell, Single: single, Reduction: r, Index: values, Args: [3]Value{x, Value(carries)}}
}

// CanScan reports whether a program of the given width should hold a [Scan]. It then can hold no OpRowReduce.
func (p Processor) CanScan(width int64) bool {
	return width > max(MaxRowWidth, BlockThreads*int64(p.Units))
}

// Carries reports a reduction whose scan has a second row of state.
func (r Reduction) Carries() bool { return r == Sum || r == Prod }

func (p *Program) scans() bool {
	return slices.ContainsFunc(p.Instrs, func(in Instr) bool { return in.Op == OpScan })
}

// scanChunk returns the columns that a block of threads, or a task of the host, walks down.
func (r *Rows) scanChunk() int64 {
	chunks := int64(r.Processor.Units) * 16
	if r.Processor.Host {
		chunks /= 4
	}
	return min(r.Width, BlockThreads*max(min(CeilDiv(r.Width, chunks*BlockThreads), 4), CeilDiv(r.Width, maxChunks*BlockThreads)))
}

func (g *generator) scan(v Value, in Instr) {
	op, carry := reductionNames[in.Reduction], "0"
	if in.Reduction.Carries() {
		carry = g.operand(uint8(in.Args[1])) + "[col + e * LANES]"
		line(&g.after, "EACH if (INSIDE) %s = c%d[e].carry;", carry, v)
	}
	if in.Single {
		line(&g.before, "Part c%d[ITEMS]; EACH c%[1]d[e] = p.first_row > 0 && INSIDE ? part_of(OPERAND(%d)[col + e * LANES], %s) : part_of(identity_single(%s), 0);",
			v, in.Index, carry, op)
		line(&g.eachRow, "float v%d[ITEMS]; EACH c%[1]d[e] = scan_part(%s, c%[1]d[e], %[3]s), v%[1]d[e] = c%[1]d[e].value;", v, op, g.name(in.Args[0]))
	} else {
		line(&g.before, "Tally c%d[ITEMS]; EACH c%[1]d[e] = p.first_row > 0 && INSIDE ? tally(OPERAND(%d)[col + e * LANES], %s) : identity(%s);", v, in.Index, carry, op)
		line(&g.eachRow, "double v%d[ITEMS]; EACH c%[1]d[e] = scan_on(%s, c%[1]d[e], %[3]s), v%[1]d[e] = scanned(%[2]s, c%[1]d[e]);", v, op, g.name(in.Args[0]))
	}
	line(&g.after, "EACH if (INSIDE) OPERAND(%d)[col + e * LANES] = c%d[e].value;", in.Index, v)
}
