// Package sorting holds the kernels that sort keys, alone or with a value each.
package sorting

import (
	_ "embed"
	"errors"
	"math/bits"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/internal/kernel/scans"
	"github.com/spillway-engine/spillway/internal/memory"
)

//go:embed sort.cu
var sortSource string

// One [Sort] takes up to MostKeys in MostTiles. A GPU sorts up to FewKeys by comparing each with each.
const (
	MostTiles = 64
	MostKeys  = 1 << 29
	FewKeys   = 4096
)

const (
	digits     = 256
	chunkKeys  = 4096
	mostStrips = 1024
	// totalsSize has a count for each digit of each pass.
	totalsSize = 8 * digits * 4
)

func load(entry string) *kernel.Code {
	return kernel.Load(entry, scans.CountsSource, KeySource, sortSource)
}

var (
	findVaryingCode = load("find_varying")
	countDigitsCode = load("count_digits")
	placeCellsCode  = load("place_cells")
	placePairsCode  = load("place_pairs")
	sortFewCode     = load("sort_few")
)

// Column is eight-byte words, of which word i lies in tile i >> Shift.
type Column struct {
	Tiles []memory.Buffer
	Shift int
}

// InOne returns the column that one buffer holds.
func InOne(b memory.Buffer) Column { return Column{[]memory.Buffer{b}, 31} }

func (c Column) args() []kernel.Arg {
	return append(kernel.Pad(kernel.Pointers(c.Tiles...), MostTiles-len(c.Tiles)), kernel.Int(int64(c.Shift)))
}

// Pairs is keys, and perhaps a value for each. Both are cut alike.
type Pairs struct{ Keys, Values Column }

// Sort puts the N keys of Src into Dst, in order of their Bits. Equal keys keep their order.
// If Dst has values and Src has none, they are the keys' places in Src, from 1, as cells.
type Sort struct {
	// Dst may be Src itself. Spare is as large as Dst.
	Src, Dst, Spare Pairs
	N               int64
	Direction       Direction
	Bits            uint64
	// Sorted, if set, cuts the keys into ranges that are in order already, and has the end of each. The host merges those.
	Sorted []int64
	// Counts has [CountsSize] bytes, on a GPU.
	Counts memory.Buffer
}

// inStrips returns the launch that gives each block a strip of n keys, and the length of a strip.
func inStrips(n int64) (_ kernel.Shape, strip int64) {
	strip = kernel.CeilDiv(kernel.CeilDiv(n, chunkKeys), mostStrips) * chunkKeys
	return kernel.Shape{GridX: int(kernel.CeilDiv(n, strip)), GridY: 1, Block: kernel.BlockThreads}, strip
}

// CountsSize returns the bytes of counts that suffice for up to n keys.
func CountsSize(n int64) int64 {
	if n <= FewKeys {
		return 0
	}
	return totalsSize + boardSize(n)
}

func boardSize(n int64) int64 { return kernel.CeilDiv(n, chunkKeys)*digits*4 + kernel.CellSize }

// Name implements [kernel.Kernel].
func (*Sort) Name() string { return "sort" }

func (s *Sort) inPlace() bool { return s.Src.Keys.Tiles[0] == s.Dst.Keys.Tiles[0] }

// digit is the bits (key >> shift) & mask.
type digit struct {
	shift int
	mask  uint64
}

// digitsOf returns at least one digit, and so many that they cover the given bits.
func digitsOf(set uint64) (list []digit) {
	for set != 0 || list == nil {
		shift := bits.TrailingZeros64(set) % 64
		list, set = append(list, digit{shift, set >> shift % digits}), set&^((digits-1)<<shift)
	}
	return list
}

// eachPass moves the pairs between Dst and Spare, once for each digit, so that they end in Dst.
func (s *Sort) eachPass(list []digit, pass func(to, from Pairs, d digit) error, move func(to, from Pairs) error) error {
	from, to, other := s.Src, s.Spare, s.Dst
	if len(list)%2 == 1 && !s.inPlace() {
		to, other = other, to
	}
	for _, d := range list {
		if err := pass(to, from, d); err != nil {
			return err
		}
		from, to, other = to, other, to
	}
	if len(list)%2 == 1 && s.inPlace() {
		return move(s.Dst, from)
	}
	return nil
}

// OnGPU implements [kernel.Kernel].
func (s *Sort) OnGPU(g kernel.GPU) error {
	if s.N == 0 {
		return nil
	}
	shape, strip := inStrips(s.N)
	describe := func(d digit) []kernel.Arg {
		return append(kernel.Ints(s.N, strip, int64(d.shift), int64(d.mask)), kernel.Double(float64(s.Direction)))
	}
	move := func(to, from Pairs) error {
		return errors.Join(copyColumn(g, to.Keys, from.Keys, s.N), copyColumn(g, to.Values, from.Values, s.N))
	}
	if s.N <= FewKeys {
		return s.eachPass([]digit{{mask: s.Bits}}, func(to, from Pairs, d digit) error {
			return kernel.LaunchEach(g, sortFewCode, 16*s.N, from.Keys.args(), to.Keys.args(), from.Values.args(), to.Values.args(), describe(d))
		}, move)
	}
	place := func(shape kernel.Shape, to, from Pairs, d digit, counts ...memory.Buffer) error {
		code, args := placeCellsCode, append(from.Keys.args(), to.Keys.args()...)
		if len(to.Values.Tiles) > 0 {
			code, args = placePairsCode, slices.Concat(args, from.Values.args(), to.Values.args())
		}
		return g.Launch(code, shape, slices.Concat(args, describe(d), kernel.Pointers(counts...))...)
	}
	list, totals, board := digitsOf(s.Bits), s.Counts.Slice(0, totalsSize), s.Counts.Slice(totalsSize, boardSize(s.N))
	if _, openCL := g.(kernel.OpenCL); openCL {
		starts := scans.PrefixSum{Data: board, N: int64(shape.GridX) * digits, Workspace: totals}
		return s.eachPass(list, func(to, from Pairs, d digit) error {
			counted := g.Launch(countDigitsCode, shape, slices.Concat(from.Keys.args(), describe(d), kernel.Pointers(board))...)
			return errors.Join(counted, starts.OnGPU(g), place(shape, to, from, d, board, board))
		}, move)
	}
	var shifts, masks kernel.Arg
	for i, d := range list {
		shifts.Word, masks.Word = shifts.Word|uint64(d.shift)<<(8*i), masks.Word|d.mask<<(8*i)
	}
	return errors.Join(
		(&kernel.Fill{Dst: totals}).OnGPU(g),
		g.Launch(countDigitsCode, shape, slices.Concat(s.Src.Keys.args(), describe(digit{}), []kernel.Arg{shifts, masks, kernel.Pointer(totals)})...),
		s.eachPass(list, func(to, from Pairs, d digit) error {
			chunks := kernel.Shape{GridX: int(kernel.CeilDiv(s.N, chunkKeys)), GridY: 1, Block: kernel.BlockThreads}
			return errors.Join((&kernel.Fill{Dst: board}).OnGPU(g), place(chunks, to, from, d, totals.From(int64(slices.Index(list, d))*digits*4), board))
		}, move))
}

func copyColumn(g kernel.GPU, to, from Column, n int64) (err error) {
	for i := 0; i < len(to.Tiles) && n > 0 && err == nil; i, n = i+1, n-1<<to.Shift {
		err = (&reorg.Copy{Dst: kernel.View{Buffer: to.Tiles[i]}, Src: kernel.View{Buffer: from.Tiles[i]}, Rows: 1, Cols: min(n, 1<<to.Shift)}).OnGPU(g)
	}
	return err
}

// Varying sets the first word of Report to the bits in which the keys of N cells are not all alike. A sort needs no others.
type Varying struct {
	Cells     Column
	N         int64
	Direction Direction
	Report    memory.Buffer
}

// Name implements [kernel.Kernel].
func (*Varying) Name() string { return "sort" }

// OnGPU implements [kernel.Kernel].
func (v *Varying) OnGPU(g kernel.GPU) error {
	shape, strip := inStrips(v.N)
	args := slices.Concat(v.Cells.args(), kernel.Ints(v.N, strip, 0, 0), []kernel.Arg{kernel.Double(float64(v.Direction)), kernel.Pointer(v.Report)})
	return errors.Join((&kernel.Fill{Dst: v.Report}).OnGPU(g), g.Launch(findVaryingCode, shape, args...))
}

// SortPairs sorts N uint64 keys in place by their bits LowBit to HighBit-1, and moves an eight-byte value with each.
type SortPairs struct {
	Keys, Values    memory.Buffer
	N               int64
	LowBit, HighBit int
	// Workspace has [SortWorkspace] bytes.
	Workspace memory.Buffer
}

// SortWorkspace returns the bytes of workspace that suffice for up to n pairs.
func SortWorkspace(n int64) int64 { return 2*n*kernel.CellSize + CountsSize(n) }

// Name implements [kernel.Kernel].
func (*SortPairs) Name() string { return "sort" }

func (s *SortPairs) sort() *Sort {
	size, own := s.N*kernel.CellSize, Pairs{InOne(s.Keys), InOne(s.Values)}
	return &Sort{
		Src: own, Dst: own, Spare: Pairs{InOne(s.Workspace.Slice(0, size)), InOne(s.Workspace.Slice(size, size))},
		N: s.N, Direction: Words, Bits: 1<<s.HighBit - 1<<s.LowBit, Counts: s.Workspace.From(2 * size),
	}
}

// OnHost implements [kernel.Kernel].
func (s *SortPairs) OnHost(h kernel.Host) error { return s.sort().OnHost(h) }

// OnGPU implements [kernel.Kernel].
func (s *SortPairs) OnGPU(g kernel.GPU) error { return s.sort().OnGPU(g) }
