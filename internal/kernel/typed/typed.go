// Package typed holds the kernels that move, convert and fill cells of any type.
package typed

import (
	_ "embed"
	"math"

	"github.com/x448/float16"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed typed.cu
var typedSource string

var (
	moveBytesCode = kernel.Load("move_bytes", typedSource)
	recastCode    = kernel.Load("recast", typedSource)
	fillCellsCode = kernel.Load("fill_cells", typedSource)
)

// CellType is the type of a cell, for the kernels that take any. typed.cu has the same numbers for the real ones.
//
// A number becomes an integer by dropping its fraction, and stops at the ends of
// the range; NaN becomes 0. All but zero become true.
type CellType uint8

// The types of cell.
const (
	Float64Cell CellType = iota
	Float32Cell
	Int32Cell
	BoolCell
	Int64Cell
	Float16Cell
	Complex64Cell
	Complex128Cell
)

// parts returns the type of the numbers in a cell, and 1 if a cell is a pair of them, or else 0.
func (t CellType) parts() (_ CellType, pair int64) {
	switch t {
	case Complex64Cell:
		return Float32Cell, 1
	case Complex128Cell:
		return Float64Cell, 1
	}
	return t, 0
}

// numberSizes are in bytes.
var numberSizes = [...]int64{Float64Cell: 8, Float32Cell: 4, Int32Cell: 4, BoolCell: 1, Int64Cell: 8, Float16Cell: 2}

// MoveBytes copies Src to the start of Dst. Both start at a multiple of 8. They may overlap if Dst comes first.
type MoveBytes struct{ Dst, Src memory.Buffer }

// Name implements [kernel.Kernel].
func (*MoveBytes) Name() string { return "move" }

// OnHost implements [kernel.Kernel].
func (m *MoveBytes) OnHost(h kernel.Host) error {
	return m.inPieces(func(to, from memory.Buffer) error {
		dst, src := h.Bytes(to), h.Bytes(from)
		kernel.Split(h, int64(len(src)), 1, func(first, end int64) { copy(dst[first:end], src[first:end]) })
		return nil
	})
}

// OnGPU implements [kernel.Kernel].
func (m *MoveBytes) OnGPU(g kernel.GPU) error {
	return m.inPieces(func(dst, src memory.Buffer) error {
		return g.Launch(moveBytesCode, kernel.GridFor(src.Size/32), kernel.Pointer(dst), kernel.Pointer(src), kernel.Int(src.Size))
	})
}

// inPieces calls move in turn with pieces that do not overlap.
func (m *MoveBytes) inPieces(move func(dst, src memory.Buffer) error) (err error) {
	step := m.Src.Size
	if m.Dst.Slab == m.Src.Slab && m.Dst.Offset < m.Src.Offset {
		step = min(step, m.Src.Offset-m.Dst.Offset)
	}
	for at := int64(0); at < m.Src.Size && err == nil; at += step {
		size := min(step, m.Src.Size-at)
		err = move(m.Dst.Slice(at, size), m.Src.Slice(at, size))
	}
	return err
}

// Recast copies the Rows x Cols cells of Src to Dst, in another type, and transposed if asked. They do not overlap.
// If From is complex, so is To. Cells that keep their type keep their bits.
type Recast struct {
	Dst, Src   memory.Buffer
	To, From   CellType
	Rows, Cols int64
	Transpose  bool
}

// Name implements [kernel.Kernel].
func (r *Recast) Name() string {
	if r.Transpose {
		return "transpose"
	}
	return "convert"
}

// OnHost implements [kernel.Kernel].
func (r *Recast) OnHost(h kernel.Host) error {
	dst, src := h.Bytes(r.Dst), h.Bytes(r.Src)
	to, toPair := r.To.parts()
	from, fromPair := r.From.parts()
	get, put := cellReader(src, from), cellWriter(dst, to)
	move := func(i, at int64) { put(i, get(at)) }
	switch size := numberSizes[to]; {
	case from == to:
		move = func(i, at int64) { copy(dst[i*size:][:size], src[at*size:]) }
	case from == Int64Cell && to == Float32Cell: // by way of float64 it would round twice
		d, s := memory.View[float32](dst), memory.View[int64](src)
		move = func(i, at int64) { d[i] = float32(s[at]) }
	}
	kernel.Split(h, r.Rows*r.Cols<<toPair, 1, func(first, end int64) {
		for i := first; i < end; i++ {
			cell, part := i>>toPair, i&toPair
			if r.Transpose {
				cell = cell%r.Rows*r.Cols + cell/r.Rows
			}
			if part > fromPair {
				put(i, 0)
			} else {
				move(i, cell<<fromPair+part)
			}
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (r *Recast) OnGPU(g kernel.GPU) error {
	to, toPair := r.To.parts()
	from, fromPair := r.From.parts()
	return g.Launch(recastCode, kernel.GridFor(r.Rows*r.Cols<<toPair), kernel.Pointer(r.Dst), kernel.Int(int64(to)), kernel.Int(toPair),
		kernel.Pointer(r.Src), kernel.Int(int64(from)), kernel.Int(fromPair), kernel.Int(r.Rows), kernel.Int(r.Cols), kernel.Bool(r.Transpose))
}

// CellLaw says what [FillCells] fills cells with. typed.cu has the same numbers.
type CellLaw uint8

// The laws.
const (
	ConstantCells CellLaw = iota // A, with B as the imaginary part
	UniformCells                 // from A up to, but without, B
	NormalCells                  // with mean A and standard deviation B
)

// FillCells fills Rows x Cols cells of Dst. A cell's value depends only on Seed and on its
// place in the row-major order, in which a complex cell counts twice. The random bits are those of the generator SplitMix64.
type FillCells struct {
	Dst         memory.Buffer
	Type        CellType
	Rows, Cols  int64
	ColumnMajor bool
	Law         CellLaw
	A, B        float64
	Seed        uint64
}

// Name implements [kernel.Kernel].
func (d *FillCells) Name() string {
	if d.Law == ConstantCells {
		return "fill"
	}
	return "rand"
}

// OnHost implements [kernel.Kernel].
func (d *FillCells) OnHost(h kernel.Host) error {
	number, pair := d.Type.parts()
	put, key, top := cellWriter(h.Bytes(d.Dst), number), mixedBits(d.Seed, 0), d.top()
	unit := func(n int64) float64 { return float64(mixedBits(key, uint64(n))>>11) * 0x1p-53 }
	kernel.Split(h, d.Rows*d.Cols<<pair, 1, func(first, end int64) {
		for at := first; at < end; at++ {
			n, v := at, d.A
			if cell := at >> pair; d.ColumnMajor {
				n = (cell%d.Rows*d.Cols+cell/d.Rows)<<pair + at&pair
			}
			switch d.Law {
			case ConstantCells:
				if at&pair != 0 {
					v = d.B
				}
			case UniformCells:
				if v = min(d.A+float64((d.B-d.A)*unit(n)), top); d.whole() {
					v = math.Floor(v)
				}
			case NormalCells:
				v += float64(d.B * (math.Sqrt(-2*math.Log(1-unit(2*n))) * math.Cos(2*math.Pi*unit(2*n+1))))
			}
			put(at, v)
		}
	})
	return nil
}

// OnGPU implements [kernel.Kernel].
func (d *FillCells) OnGPU(g kernel.GPU) error {
	number, pair := d.Type.parts()
	return g.Launch(fillCellsCode, kernel.GridFor(d.Rows*d.Cols<<pair), kernel.Pointer(d.Dst), kernel.Int(int64(number)), kernel.Int(pair), kernel.Int(d.Rows), kernel.Int(d.Cols),
		kernel.Bool(d.ColumnMajor), kernel.Int(int64(d.Law)), kernel.Double(d.A), kernel.Double(d.B), kernel.Double(d.top()), kernel.Bool(d.whole()),
		kernel.Arg{Word: mixedBits(d.Seed, 0)})
}

func (d *FillCells) whole() bool {
	return d.Type == Int32Cell || d.Type == Int64Cell || d.Type == BoolCell
}

// top returns the largest uniform value, which rounding to the cell's type leaves below B.
func (d *FillCells) top() float64 {
	switch number, _ := d.Type.parts(); number {
	case Float32Cell:
		return max(d.A, float64(math.Nextafter32(float32(d.B), float32(math.Inf(-1)))))
	case Float16Cell:
		return max(d.A, float64(halfBelow(nearestHalf(d.B)).Float32()))
	}
	return max(d.A, math.Nextafter(d.B, math.Inf(-1)))
}

// mixedBits returns output n, from 0, of SplitMix64.
func mixedBits(seed, n uint64) uint64 {
	z := seed + (n+1)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func cellReader(mem []byte, t CellType) func(at int64) float64 {
	switch t {
	case Float32Cell:
		return readerOf(memory.View[float32](mem))
	case Int32Cell:
		return readerOf(memory.View[int32](mem))
	case Int64Cell:
		return readerOf(memory.View[int64](mem))
	case BoolCell:
		return func(at int64) float64 { return float64(min(mem[at], 1)) }
	case Float16Cell:
		all := memory.View[float16.Float16](mem)
		return func(at int64) float64 { return float64(all[at].Float32()) }
	}
	return readerOf(memory.View[float64](mem))
}

func readerOf[T float64 | float32 | int32 | int64](all []T) func(int64) float64 {
	return func(at int64) float64 { return float64(all[at]) }
}

func cellWriter(mem []byte, t CellType) func(at int64, v float64) {
	switch t {
	case Float32Cell:
		all := memory.View[float32](mem)
		return func(at int64, v float64) { all[at] = float32(v) }
	case Int32Cell:
		return saturatingWriter(memory.View[int32](mem), math.MaxInt32)
	case Int64Cell:
		return saturatingWriter(memory.View[int64](mem), math.MaxInt64)
	case BoolCell:
		all := memory.View[bool](mem)
		return func(at int64, v float64) { all[at] = v != 0 }
	case Float16Cell:
		all := memory.View[float16.Float16](mem)
		return func(at int64, v float64) { all[at] = nearestHalf(v) }
	}
	all := memory.View[float64](mem)
	return func(at int64, v float64) { all[at] = v }
}

func saturatingWriter[T int32 | int64](all []T, most T) func(int64, float64) {
	return func(at int64, v float64) {
		switch {
		case math.IsNaN(v):
			all[at] = 0
		case v >= float64(most):
			all[at] = most
		case v <= float64(-most-1):
			all[at] = -most - 1
		default:
			all[at] = T(v)
		}
	}
}

// nearestHalf rounds only once: an inexact float32 on the way is made odd, so that it cannot pass for a tie.
func nearestHalf(v float64) float16.Float16 {
	f := float32(v)
	if rest := v - float64(f); (rest < 0 || rest > 0) && math.Float32bits(f)&1 == 0 {
		f = math.Nextafter32(f, float32(math.Copysign(math.Inf(1), rest)))
	}
	return float16.Fromfloat32(f)
}

// halfBelow returns the next number down, if there is one.
func halfBelow(h float16.Float16) float16.Float16 {
	const sign = 1 << 15
	switch {
	case h.IsInf(-1):
		return h
	case h.Float32() > 0:
		return h - 1
	}
	return (h | sign) + 1
}
