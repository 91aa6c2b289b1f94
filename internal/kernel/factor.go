package kernel

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/spillway-engine/spillway/internal/cell"
)

// Factor is a side of a product: an operand of Cols columns, or a cellwise function of it that is computed as it is read.
type Factor struct {
	Operand uint8
	Cols    int
	// Instrs, if there are any, compute the function, which is the last. They are scalars, loads and
	// maps. They share the operands and scalars of their program, and a PerCell load is of Operand.
	Instrs []Instr
}

func (f Factor) appendKey(key []byte) []byte {
	return appendInstrs(binary.LittleEndian.AppendUint32(append(key, f.Operand), uint32(f.Cols)), f.Instrs)
}

// productSource returns what the products of generated kernels have in common.
func productSource(a Arithmetic) string { return a.Source() + source("factor.cu") }

func nameOf(v Value) string { return fmt.Sprint("v", v) }

// factor defines the struct that factor.cu describes.
func (g *generator) factor(name string, f Factor) {
	var members, fetch, of strings.Builder
	result := "x"
	for i, in := range f.Instrs {
		t := TypeName(in.Single)
		result = nameOf(Value(i))
		switch {
		case in.Op == OpScalar:
			line(&of, "const %s v%d = p.scalars[%d];", t, i, in.Index)
		case in.Func == cell.Div && i == len(f.Instrs)-1:
			line(&of, "const %s v%d = divide.roughly(%s);", t, i, quotient(f.Instrs, in, nameOf))
		case in.Func == cell.Div:
			line(&of, "const %s v%d = divide(%s);", t, i, quotient(f.Instrs, in, nameOf))
		case in.Op == OpMap:
			line(&of, "const %s v%d = %s;", t, i, g.Call(in, nameOf))
		case in.Span == PerCell:
			line(&of, "const %s v%d = x;", t, i)
		case in.Span == PerRow:
			line(&members, "double v%d;", i)
			line(&fetch, "v%d = load_fixed(OPERAND(%d) + row);", i, in.Index)
		case in.Span == PerCol:
			line(&of, "const %s v%d = load_fixed(p.operands[%d * (int)p.segments] + col);", t, i, in.Index)
		default:
			line(&of, "const %s v%d = load_fixed(p.operands[%d * (int)p.segments]);", t, i, in.Index)
		}
	}
	to := &g.products
	line(to, "struct %s {\ntypedef %s Cell;\nenum { COLS = %d, PLAIN = %t };\n%s", name, g.program.cellType(f.Operand), f.Cols, len(f.Instrs) == 0, &members)
	line(to, "static METHOD const Cell* row(const Params& p, const Spot& s, int row) { return %s + (i64)row * COLS; }", g.operand(f.Operand))
	line(to, "METHOD void fetch(const Params& p, const Spot& s, int row) {\n%s}", &fetch)
	line(to, "METHOD Real of(const Params& p, Cell x, int col, Divider& divide) const {\n%sreturn %s;\n}\n};", &of, result)
}
