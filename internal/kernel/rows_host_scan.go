package kernel

import (
	"math"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/vector"
)

func (m *machine) scan(dst []float64, in *Instr) {
	values, carries := stripOf[float64](m, in.Index, PerCol), stripOf[float64](m, uint8(in.Args[1]), PerCol)
	if m.launch.FirstRow+m.start == 0 {
		clear(carries)
		vector.Fill(values, in.Reduction.Identity())
	}
	for row := range m.rows {
		x, out := rowsOf[float64](m, in.Args[0]).row(row), dst[row*m.width:][:m.width]
		switch in.Reduction {
		case Sum:
			vector.SumEach(values, carries, x)
			vector.Apply(cell.Add, out, values, carries, nil)
			if !math.IsNaN(vector.Dot(out, out)) {
				continue
			}
			for i := range out { // a sum that is infinite has no carry
				out[i] = Tally{values[i], carries[i]}.Settled().Value
			}
		case Prod:
			for i := range out {
				t := Tally{values[i], carries[i]}.Times(x[i])
				values[i], carries[i], out[i] = t.Value, t.Carry, t.Product()
			}
		case Min:
			vector.Apply(cell.Min, out, values, x, nil)
			copy(values, out)
		default:
			vector.Apply(cell.Max, out, values, x, nil)
			copy(values, out)
		}
	}
}

// Times returns a product with one more factor. Near the ends of the range it keeps its exponent in Carry, so that it can come back.
func (t Tally) Times(x float64) Tally {
	if plain := t.Value * x; t.Carry == 0 && math.Abs(plain) > 0x1p-1000 && math.Abs(plain) < 0x1p1000 {
		return Tally{Value: plain}
	}
	a, i := math.Frexp(t.Value)
	b, j := math.Frexp(x)
	if t = (Tally{a * b, t.Carry + float64(i+j)}); math.Abs(t.Carry) < 900 {
		return Tally{Value: t.Product()}
	}
	return t
}

// Product returns the value of a product that [Tally.Times] has made.
func (t Tally) Product() float64 {
	if t.Carry == 0 {
		return t.Value
	}
	return math.Ldexp(t.Value, int(max(-4096, min(t.Carry, 4096))))
}
