package kernel

import (
	"math"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/vector"
)

// Reduction is a way to fold many cells into one. The numbers are shared with reduce.cu.
type Reduction uint8

// The reductions. Min and Max give NaN if any cell is NaN.
const (
	Sum Reduction = iota // compensated
	Min
	Max
	Prod
	Dot // the plain sum of the products of two values
)

// Identity returns the reduction of no cells.
func (r Reduction) Identity() float64 {
	switch r {
	case Min:
		return math.Inf(1)
	case Max:
		return math.Inf(-1)
	case Prod:
		return 1
	default:
		return 0
	}
}

// Tally is a reduction under way. Only Sum uses Carry, for what rounding took from Value.
type Tally struct{ Value, Carry float64 }

// Add returns the sum with one more term.
func (t Tally) Add(x float64) Tally {
	sum, lost := vector.TwoSum(t.Value, x)
	return Tally{sum, t.Carry + lost}
}

// Settled moves as much of the carry as fits into the value.
func (t Tally) Settled() Tally {
	if t.Carry == 0 || math.IsNaN(t.Carry-t.Carry) {
		return Tally{Value: t.Value}
	}
	return Tally{Value: t.Value}.Add(t.Carry)
}

// Merge returns the reduction of the cells of both a and b.
func (r Reduction) Merge(a, b Tally) Tally {
	switch r {
	case Sum:
		return Tally{a.Value, a.Carry + b.Carry}.Add(b.Value)
	case Min:
		return Tally{Value: cell.Lesser(a.Value, b.Value)}
	case Max:
		return Tally{Value: cell.Larger(a.Value, b.Value)}
	case Prod:
		return Tally{Value: a.Value * b.Value}
	default:
		return Tally{Value: a.Value + b.Value}
	}
}

// TakeAll is [Take] for float64.
func (r Reduction) TakeAll(t Tally, x, y []float64) Tally { return Take(r, t, x, y) }

// Take folds x, or for Dot the products of x and y, into t.
func Take[T vector.Float](r Reduction, t Tally, x, y []T) Tally {
	switch r {
	case Dot:
		t.Value += vector.Dot(x, y)
	case Sum:
		t.Value, t.Carry = vector.Sum(x, t.Value, t.Carry)
	case Min:
		t.Value = vector.Least(x, t.Value)
	case Max:
		t.Value = vector.Greatest(x, t.Value)
	case Prod:
		for _, v := range x {
			t.Value *= float64(v)
		}
	}
	return t
}

// takeEach folds the ith cell, or partial result, into the ith value and carry.
func (r Reduction) takeEach(values, carries, x []float64) {
	if r == Sum {
		vector.SumEach(values, carries, x)
	} else {
		vector.Apply(r.function(), values, values, x, nil)
	}
}

// function returns the one that joins two partial results, without a carry.
func (r Reduction) function() *cell.Func {
	return [...]*cell.Func{Sum: cell.Add, Min: cell.Min, Max: cell.Max, Prod: cell.Mul, Dot: cell.Add}[r]
}

// Target is host memory that receives the results of a reduction.
type Target struct {
	Values, Carries []float64 // Carries may be empty
	Accumulate      bool
}

// Settle stores t as the ith result.
func (r Reduction) Settle(dst Target, i int, t Tally) {
	if dst.Accumulate {
		t = r.Merge(dst.at(i), t)
	}
	t = t.Settled()
	dst.Values[i] = t.Value
	if len(dst.Carries) > 0 {
		dst.Carries[i] = t.Carry
	}
}

func (t Target) at(i int) Tally {
	if len(t.Carries) > 0 {
		return Tally{t.Values[i], t.Carries[i]}
	}
	return Tally{Value: t.Values[i]}
}
