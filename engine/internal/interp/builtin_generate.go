package interp

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/composite"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/javafmt"
	"github.com/spillway-engine/spillway/internal/kernel/prng"
)

func generateBuiltins() map[string]builtin {
	return map[string]builtin{"matrix": makeMatrix, "rand": random, "sample": sample, "seq": sequence}
}

func filledWith(m *machine, s shape, number value) *flow.Node {
	return m.g.Fill(s.rows, s.cols, m.nodeOf(number))
}

// suitsSparseZeros reports a shape of 32 GiB or more that is no table of a few columns or rows.
// Scripts make such a matrix of zeros only because SystemDS keeps it sparse.
func (s shape) suitsSparseZeros() bool {
	return min(s.rows, s.cols) >= 1<<14 && float64(s.rows)*float64(s.cols) >= 1<<32
}

func makeMatrix(m *machine, _ *ir.Call, args []value) (value, error) {
	data, s, byRow := args[0], shape{args[1].int(), args[2].int()}, args[3].boolOr(true)
	if data.isOnHost() && data.float() == 0 && s.suitsSparseZeros() {
		if zeros := flow.SparseZeros(m.g, s.rows, s.cols); zeros != nil {
			return matrixValue(zeros), nil
		}
	}
	if err := s.check(); err != nil {
		return value{}, err
	}
	switch {
	case data.isNumber():
		return matrixValue(filledWith(m, s, data)), nil
	case data.kind == stringKind:
		return parseMatrix(m, data.text, s)
	case data.kind != matrixKind:
		var err error
		if data, err = asMatrix(m, nil, args); err != nil {
			return value{}, err
		}
	}
	switch {
	case shapeOf(data.node).cells() != s.cells():
		return value{}, fmt.Errorf("cannot reshape %s to %v: the numbers of cells differ", data.describe(), s)
	case byRow:
		return matrixValue(m.g.Reshape(data.node, s.rows, s.cols)), nil
	default:
		return matrixValue(m.g.Transpose(m.g.Reshape(m.g.Transpose(data.node), s.cols, s.rows))), nil
	}
}

func parseMatrix(m *machine, text string, s shape) (value, error) {
	var cells []float64
	for field := range strings.FieldsSeq(text) {
		v, ok := parseNumber(field)
		if !ok {
			return value{}, fmt.Errorf("%.40q in the matrix's text is not a number", field)
		}
		cells = append(cells, v.float())
	}
	if int64(len(cells)) != s.cells() {
		return value{}, fmt.Errorf("a %v matrix needs %d values, but the text has %d", s, s.cells(), len(cells))
	}
	return fromCells(m, cells, s)
}

// fromCells makes a matrix of cells that are in row order.
func fromCells(m *machine, cells []float64, s shape) (value, error) {
	n, err := m.g.FromCells(s.rows, s.cols, cells)
	return matrixValue(n), err
}

// seedOf returns an optional seed, or a fresh one for -1.
func seedOf(m *machine, v value) int64 {
	if seed := v.intOr(-1); seed != -1 {
		return seed
	}
	return m.job.Seed()
}

func random(m *machine, _ *ir.Call, args []value) (value, error) {
	s, sparsity, seed := shape{args[0].intOr(1), args[1].intOr(1)}, args[4].floatOr(1), seedOf(m, args[6])
	d, err := distributionOf(strings.ToLower(args[5].textOr("uniform")), args[2].floatOr(0), args[3].floatOr(1), args[7].floatOr(1))
	switch {
	case err != nil:
		return value{}, err
	case !(sparsity >= 0 && sparsity <= 1):
		return value{}, fmt.Errorf("sparsity must be from 0 to 1, not %s", javafmt.Double(sparsity))
	case sparsity > 0 && sparsity < 1 && s.rows > 0 && s.cols > 0 && d != (prng.Distribution{}):
		n, err := composite.SparseRandom(m.g, prng.SparseStream{Rows: s.rows, Cols: s.cols, Sparsity: sparsity, Law: d, Seed: seed, Unseeded: args[6].intOr(-1) == -1})
		return matrixValue(flow.NarrowedSparse(m.g, n)), err
	}
	switch err := s.check(); {
	case err != nil:
		return value{}, err
	case sparsity < 1:
		return matrixValue(filledWith(m, s, doubleValue(0))), nil
	case d.Normal:
		return matrixValue(composite.Normal(m.g, s.rows, s.cols, seed)), nil
	case d.Poisson:
		return matrixValue(composite.Poisson(m.g, s.rows, s.cols, d.Lambda, seed)), nil
	default:
		return matrixValue(composite.Uniform(m.g, s.rows, s.cols, d.Low, d.High, seed)), nil
	}
}

func distributionOf(pdf string, low, high, lambda float64) (d prng.Distribution, err error) {
	switch pdf {
	case "uniform":
		d.Low, d.High = low, high
	case "normal":
		d.Normal = true
	case "poisson":
		if d.Poisson, d.Lambda = true, lambda; !(lambda > 0) || math.IsInf(lambda, 0) {
			err = fmt.Errorf("lambda must be finite and above 0, not %s", javafmt.Double(lambda))
		}
	default:
		err = fmt.Errorf(`pdf must be "uniform", "normal" or "poisson", not %.40q`, pdf)
	}
	return d, err
}

// sample draws from 1 to range. A lone third argument is the seed, unless it is a boolean.
func sample(m *machine, c *ir.Call, args []value) (value, error) {
	population, size, replace, seed := args[0].int(), args[1].int(), args[2], args[3]
	var err error
	switch {
	case replace.kind == unset:
	case len(c.Args) == 3 && c.Args[2].Name == "" && replace.kind != boolKind:
		seed, err = m.convert(replace, ir.Int)
		replace = value{}
	default:
		replace, err = m.convert(replace, ir.Boolean)
	}
	switch {
	case err != nil:
		return value{}, about(err, "the third argument of sample")
	case population < 1 || population > 1<<53:
		return value{}, fmt.Errorf("range must be from 1 to 2^53, not %d", population)
	case size > population && !replace.boolOr(false):
		return value{}, fmt.Errorf("cannot draw %d of %d numbers without replacement", size, population)
	}
	if err := (shape{size, 1}).check(); err != nil {
		return value{}, err
	}
	n := composite.Sample(m.g, population, size, replace.boolOr(false), seedOf(m, seed))
	if m.g.Runner().Single {
		flow.Holding(n, flow.Wholes(population))
	}
	return matrixValue(n), nil
}

func sequence(m *machine, _ *ir.Call, args []value) (value, error) {
	from, to := args[0].float(), args[1].float()
	step := 1.0
	if from > to {
		step = -1
	}
	step = args[2].floatOr(step)
	count, err := sequenceLength(from, to, step)
	if err != nil {
		return value{}, err
	}
	n := m.g.RowNumbers(count)
	if from != 1 || step != 1 {
		steps := m.g.Map(cell.Mul, m.g.Map(cell.Sub, n, m.g.Const(1)), m.g.Const(step))
		n = m.g.Map(cell.Add, steps, m.g.Const(from))
	}
	return matrixValue(n), nil
}

func sequenceLength(from, to, step float64) (int64, error) {
	for _, f := range [...]float64{from, to, step} {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return 0, fmt.Errorf("seq needs finite numbers, not %s", javafmt.Double(f))
		}
	}
	if from == to {
		return 1, nil
	}
	if step == 0 || (from < to) != (step > 0) {
		return 0, fmt.Errorf("steps of %s do not lead from %s to %s", javafmt.Double(step), javafmt.Double(from), javafmt.Double(to))
	}
	count := math.Floor(to/step-from/step) + 1
	if next := from + float64(count*step); step > 0 && next <= to || step < 0 && next >= to {
		count++
	}
	if math.IsNaN(count) || count > maxCells {
		return 0, errors.New("the sequence is beyond the limit of 2^50 cells")
	}
	return int64(count), nil
}
