package kernel

import (
	"slices"

	"github.com/spillway-engine/spillway/internal/packed"
)

// PackedSource returns the functions with which a GPU reads a packed section.
func PackedSource() string { return source("packed.cu") }

// CanReadPacked reports an operand that may be in [Program.Packed].
func (p *Program) CanReadPacked(operand uint8) bool {
	load := func(in Instr) bool { return in.Op == OpLoad && in.Index == operand }
	return !p.HasProducts() && p.Blocked == nil && slices.ContainsFunc(p.Instrs, load) &&
		!slices.ContainsFunc(p.Instrs, func(in Instr) bool { return load(in) && in.Span != PerCell })
}

func (p *Program) readsPacked(in Instr) bool { return in.Op == OpLoad && p.Packed>>in.Index&1 != 0 }

func (p *Program) packedType(operand uint8) packed.Type {
	if p.single(operand) {
		return packed.Float32
	}
	return packed.Float64
}

func (g *generator) loadPacked(v Value, operand uint8) {
	line(&g.eachRow, `%[4]s v%[1]d[ITEMS];
{
  const u64* const section = (const u64*)OPERAND(%[2]d);
  if (is_even(section)) {
    unsigned codes[ITEMS];
    EACH codes[e] = read_even_code(section, INSIDE ? s.at + e * LANES : 0);
    EACH v%[1]d[e] = decode_even(section, %[3]d, codes[e]);
  } else {
    EACH v%[1]d[e] = value_of_word(%[3]d, decode(section, %[3]d, read_code(section, INSIDE ? s.at + e * LANES : 0)));
  }
}`, v, operand, g.program.packedType(operand), g.typeOf(v))
}
