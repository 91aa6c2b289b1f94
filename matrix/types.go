package matrix

import (
	"fmt"

	"github.com/x448/float16"
)

// Type is the type of a matrix's cells.
type Type uint8

// The types of cell. A Bool takes one byte, which is 0 or 1. A complex cell is its real part, and then its imaginary part.
const (
	Float64 Type = iota
	Float32
	Int32
	Bool
	Int64
	Float16
	Complex64
	Complex128
)

var types = [...]struct {
	name string
	size int64
}{{"float64", 8}, {"float32", 4}, {"int32", 4}, {"bool", 1}, {"int64", 8}, {"float16", 2}, {"complex64", 8}, {"complex128", 16}}

// Size returns the bytes in a cell, or zero if t is no type.
func (t Type) Size() int64 {
	if int(t) >= len(types) {
		return 0
	}
	return types[t].size
}

func (t Type) String() string {
	if int(t) >= len(types) {
		return fmt.Sprintf("type %d", t)
	}
	return types[t].name
}

// Element is the Go type of a cell.
type Element interface {
	float64 | float32 | int32 | bool | int64 | Half | complex64 | complex128
}

// TypeOf returns the Type whose cells are T.
func TypeOf[T Element]() Type {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *int32:
		return Int32
	case *bool:
		return Bool
	case *int64:
		return Int64
	case *Half:
		return Float16
	case *complex64:
		return Complex64
	case *complex128:
		return Complex128
	}
	return Float64
}

// Half is the bits of an IEEE 754 half-precision number: a cell of type [Float16].
type Half uint16

// ToHalf returns the Half nearest to v. Ties go to even.
func ToHalf(v float32) Half { return Half(float16.Fromfloat32(v)) }

// Float32 returns the value of h.
func (h Half) Float32() float32 { return float16.Float16(h).Float32() }

func (h Half) String() string { return fmt.Sprint(h.Float32()) }
