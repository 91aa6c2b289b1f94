package kernel

import "fmt"

// Arithmetic is how a product multiplies and adds.
type Arithmetic uint8

// The kinds of arithmetic. The numbers are shared with terms.cu.
const (
	InDouble Arithmetic = iota
	// InSingle rounds the factors to float32, and is as accurate as float32. A long sum is folded into float64 part by part.
	InSingle
	// InTF32 is InSingle, and lets matrix units round the factors to 11 significant bits.
	InTF32
)

// Single reports arithmetic in float32.
func (a Arithmetic) Single() bool { return a != InDouble }

// RealSize returns the bytes of a Real of terms.cu.
func (a Arithmetic) RealSize() int64 { return [...]int64{8, 4, 4}[a] }

// TermSize returns the bytes of a Term.
func (a Arithmetic) TermSize() int64 { return [...]int64{8, 8, 4}[a] }

// Source returns terms.cu, with which a GPU's matrix units multiply in this way.
func (a Arithmetic) Source() string {
	return fmt.Sprintf("#define ARITHMETIC %d\n", a) + source("terms.cu")
}

// TypeName returns the C type of a number.
func TypeName(single bool) string {
	if single {
		return "float"
	}
	return "double"
}
