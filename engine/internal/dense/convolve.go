package dense

import (
	"iter"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
	"github.com/spillway-engine/spillway/matrix"
)

const (
	// The most cells that the operands of one task have together.
	mostSlideCells     = 1 << 28
	mostHostSlideCells = 1 << 24
	// The vendor's library is asked from so many multiply-adds in a task on, and gets at most so many bytes.
	leastVendorWork    = 1 << 20
	mostVendorConvolve = 256 << 20
	// The host adds up the gradients of at most so many images in float32.
	mostSummedImages = 64
)

// Slide is a convolution or a pooling, or the gradient of one. A row of its arguments is an image, an output or
// a filter, by channel, then line, then column, as [conv.Slide] takes them. The window has been checked.
type Slide struct {
	Op     conv.SlideOp
	Window conv.Sweep
	// Exact keeps it in float64, for whole numbers that float32 would lose.
	Exact bool
}

// Wholes implements [op.Bounded].
func (s Slide) Wholes(args [2]tile.Shape, first, last float64) float64 {
	w := s.Window
	window := float64(w.Rows * w.Cols)
	switch s.Op {
	case conv.Convolve:
		return first * last * window * float64(w.Channels)
	case conv.ConvolveData:
		return first * last * window * float64(args[1].Rows)
	case conv.ConvolveFilter:
		return first * last * float64(w.OutHeight()*w.OutWidth()) * float64(args[0].Rows)
	case conv.MaxPool:
		return first
	case conv.Locate:
		return float64(w.Height * w.Width)
	case conv.Route:
		return first * float64(tile.CeilDiv(w.Rows, w.StrideH)*tile.CeilDiv(w.Cols, w.StrideW))
	default:
		return 0
	}
}

func (s Slide) Traits(args []tile.Shape) op.Traits {
	w, loops := s.Window, s.on(args[0], args[len(args)-1])
	t := op.Traits{Name: s.Op.String(), Shape: tile.Sized(loops.images, w.Channels*w.OutHeight()*w.OutWidth()), Access: op.Rowwise, Reusable: true, Pure: true}
	switch t.TakesSingle = !s.Exact; {
	case s.Op == conv.ConvolveFilter:
		t.Shape, t.Access = tile.Sized(loops.filters, w.Channels*w.Rows*w.Cols), op.SumOfRows
		return t
	case loops.backward():
		t.Cols = w.Channels * w.Height * w.Width
	case s.Op == conv.Convolve:
		t.Cols = loops.filters * w.OutHeight() * w.OutWidth()
	}
	if s.Op.Convolves() {
		t.WholeArgs = 1 << 1
	}
	return t
}

func (s Slide) on(first, last tile.Shape) sliding {
	filters := int64(1)
	if s.Op == conv.ConvolveFilter {
		filters = last.Cols / (s.Window.OutHeight() * s.Window.OutWidth())
	} else if s.Op.Convolves() {
		filters = last.Rows
	}
	return sliding{op: s.Op, window: s.Window, images: first.Rows, filters: filters}
}

// sliding is a [Slide] under way. It is a nest of seven loops, any of which is cut into blocks
// until the operands of a task fit. A block that is not one run of one tile is packed first.
type sliding struct {
	op              conv.SlideOp
	window          conv.Sweep
	images, filters int64
	arithmetic      kernel.Arithmetic
}

// The loops. Down and across go over the outputs, or over the images where those are the result.
const (
	overImages = iota
	overFilters
	overChannels
	overDown
	overAcross
	overRows
	overCols
	slideLoops
)

// extent is a range of one axis.
type extent struct{ first, n int64 }

// nest is a range of each loop.
type nest [slideLoops]extent

// tensor is the kind of an operand.
type tensor uint8

const (
	imageTensor tensor = iota
	filterTensor
	outputTensor
)

// tensors returns the kinds of the result and the arguments.
func (s sliding) tensors() []tensor {
	return [...][]tensor{
		conv.Convolve:       {outputTensor, imageTensor, filterTensor},
		conv.ConvolveData:   {imageTensor, outputTensor, filterTensor},
		conv.ConvolveFilter: {filterTensor, imageTensor, outputTensor},
		conv.MaxPool:        {outputTensor, imageTensor},
		conv.AvgPool:        {outputTensor, imageTensor},
		conv.AvgSpread:      {imageTensor, outputTensor},
		conv.Locate:         {outputTensor, imageTensor, outputTensor},
		conv.Route:          {imageTensor, outputTensor, outputTensor},
	}[s.op]
}

func (s sliding) backward() bool { return s.tensors()[0] == imageTensor }

// loops returns the loops that go over the result, and those that are folded into it.
func (s sliding) loops() (kept, folded []int) {
	switch s.op {
	case conv.Convolve:
		return []int{overImages, overDown, overAcross, overFilters}, []int{overChannels, overRows, overCols}
	case conv.ConvolveData:
		return []int{overImages, overDown, overAcross, overChannels}, []int{overFilters, overRows, overCols}
	case conv.ConvolveFilter:
		return []int{overFilters, overChannels, overRows, overCols}, []int{overImages, overDown, overAcross}
	default:
		return []int{overImages, overChannels, overDown, overAcross}, []int{overRows, overCols}
	}
}

func (s sliding) whole() nest {
	w := s.window
	down, across := w.OutHeight(), w.OutWidth()
	if s.backward() {
		down, across = w.Height, w.Width
	}
	return nest{{0, s.images}, {0, s.filters}, {0, w.Channels}, {0, down}, {0, across}, {0, w.Rows}, {0, w.Cols}}
}

// slideAxis is one direction of the sliding.
type slideAxis struct{ size, places, window, stride, pad int64 }

// reach is the ranges of the image and of the outputs that a task has along an axis, and the padding between them.
type reach struct {
	image, output extent
	pad           int64
}

// reachOf returns what a range of the axis's loop and one of the window touch. A range that would stick
// out is moved inside, so that its length does not depend on where it lies.
func (a slideAxis) reachOf(loop, window extent, backward bool) reach {
	fit := func(first, n, size int64, all bool) extent {
		if all || n >= size {
			return extent{0, size}
		}
		return extent{max(0, min(first, size-n)), n}
	}
	r := reach{image: loop, output: loop}
	if backward {
		first := tile.CeilDiv(max(0, loop.first+a.pad-(window.first+window.n-1)), a.stride)
		r.output = fit(first, (loop.n+window.n-2)/a.stride+1, a.places, loop.n == a.size && window.n == a.window)
	} else {
		r.image = fit(loop.first*a.stride-a.pad+window.first, (loop.n-1)*a.stride+window.n, a.size, loop.n == a.places && window.n == a.window)
	}
	r.pad = a.pad + r.image.first - r.output.first*a.stride - window.first
	return r
}

// part returns the kernel of a task, without its memory, and the box of each kind of tensor that it works on.
func (s sliding) part(b nest) (conv.Slide, [3]conv.Box) {
	w := s.window
	y := slideAxis{w.Height, w.OutHeight(), w.Rows, w.StrideH, w.PadH}.reachOf(b[overDown], b[overRows], s.backward())
	x := slideAxis{w.Width, w.OutWidth(), w.Cols, w.StrideW, w.PadW}.reachOf(b[overAcross], b[overCols], s.backward())
	k := conv.Slide{
		Op: s.op, Arithmetic: s.arithmetic, Images: b[overImages].n, Filters: b[overFilters].n, OutH: y.output.n, OutW: x.output.n,
		Area: w.Rows * w.Cols, Corner: y.image.first*w.Width + x.image.first, FullWidth: w.Width,
		Sweep: conv.Sweep{
			Channels: b[overChannels].n, Height: y.image.n, Width: x.image.n, Rows: b[overRows].n, Cols: b[overCols].n,
			StrideH: w.StrideH, StrideW: w.StrideW, PadH: y.pad, PadW: x.pad,
		},
	}
	planes, planeCount := b[overChannels], w.Channels
	if s.op.Convolves() {
		planes, planeCount = b[overFilters], s.filters
	}
	return k, [3]conv.Box{
		imageTensor:  boxOf(w.Channels, w.Height, w.Width, [4]extent{b[overImages], b[overChannels], y.image, x.image}),
		filterTensor: boxOf(w.Channels, w.Rows, w.Cols, [4]extent{b[overFilters], b[overChannels], b[overRows], b[overCols]}),
		outputTensor: boxOf(planeCount, w.OutHeight(), w.OutWidth(), [4]extent{b[overImages], planes, y.output, x.output}),
	}
}

// patchCells returns the workspace that the host needs for a task.
func patchCells(k *conv.Slide) float64 {
	if !k.Op.Convolves() {
		return 0
	}
	return float64(k.Channels*k.Rows*k.Cols) * float64(k.OutH*k.OutW)
}

// mayFold reports a sum over all images in float32. If that takes several tasks, each one's part is folded into float64.
func (s sliding) mayFold() bool { return s.op == conv.ConvolveFilter && s.arithmetic.Single() }

// footprint counts the cells that a task holds at once.
func (s sliding) footprint(r *exec.Runner, b nest) (cells float64) {
	k, boxes := s.part(b)
	for _, kind := range s.tensors() {
		cells += float64(boxes[kind].Cells())
	}
	if s.mayFold() {
		cells += 2 * float64(boxes[filterTensor].Cells())
	}
	if r.Processor.Host {
		cells += patchCells(&k)
	}
	return cells
}

// chooseStep returns the size of a task. It starts from the images of one tile, and halves the loop that saves most.
func (s sliding) chooseStep(r *exec.Runner, operands []*boxed) nest {
	size, limit := s.whole(), min(r.WithinAlloc(r.Budget/2)/s.arithmetic.RealSize(), mostSlideCells)
	if r.Processor.Host {
		if limit = min(limit, mostHostSlideCells); s.mayFold() {
			size[overImages].n = min(s.images, mostSummedImages)
		}
	}
	for i, kind := range s.tensors() {
		if kind != filterTensor {
			size[overImages].n = min(size[overImages].n, operands[i].TileRows)
		}
	}
	if s.footprint(r, size) > float64(r.Budget/2/s.arithmetic.RealSize()) {
		r.CutToBudget()
	}
	for s.footprint(r, size) > float64(limit) {
		var best nest
		for loop := range size {
			smaller := size
			if smaller[loop].n = tile.CeilDiv(size[loop].n, 2); smaller != size && (best == nest{} || s.footprint(r, smaller) < s.footprint(r, best)) {
				best = smaller
			}
		}
		if best == (nest{}) {
			break
		}
		size = best
	}
	return size
}

// steps yields b with the given loops cut to size, the last of them fastest.
func (b nest) steps(loops []int, size nest) iter.Seq[nest] {
	return func(yield func(nest) bool) {
		at := b
		for more := true; more; {
			for _, loop := range loops {
				at[loop].n = min(size[loop].n, b[loop].n-at[loop].first)
			}
			if !yield(at) {
				return
			}
			more = false
			for _, loop := range slices.Backward(loops) {
				if at[loop].first += at[loop].n; at[loop].first < b[loop].n {
					more = true
					break
				}
				at[loop].first = 0
			}
		}
	}
}

func (s Slide) Run(r *exec.Runner, out, args []tile.View) {
	loops, operands := s.on(args[0].Shape, args[len(args)-1].Shape), []*boxed{{View: out[0]}}
	for _, arg := range args {
		operands = append(operands, &boxed{View: arg})
	}
	cells := matrix.Float64
	if r.Single && slices.ContainsFunc(operands, func(o *boxed) bool { return o.Single() }) {
		if cells, loops.arithmetic = matrix.Float32, kernel.InSingle; r.Rounds {
			loops.arithmetic = kernel.InTF32
		}
	}
	for _, o := range operands {
		o.cells = cells
	}
	size := loops.chooseStep(r, operands)
	kept, folded := loops.loops()
	if loops.mayFold() && slices.ContainsFunc(folded, func(loop int) bool { return size[loop] != loops.whole()[loop] }) {
		operands[0].cells = matrix.Float64
	}
	r.LookAhead(2 * r.TileBytes())
	for block := range loops.whole().steps(kept, size) {
		accumulate := false
		for b := range block.steps(folded, size) {
			if loops.queue(r, operands, b, accumulate); !r.OK() {
				return
			}
			accumulate = true
		}
		operands[0].exchange(r, true)
	}
	for _, o := range operands {
		r.ReleaseLater(o.packed)
	}
}

func (s sliding) queue(r *exec.Runner, operands []*boxed, b nest, accumulate bool) {
	k, boxes := s.part(b)
	k.Accumulate, k.Units = accumulate, r.Processor.MatrixUnits()
	for i, kind := range s.tensors() {
		if operands[i].moveOn(r, boxes[kind]) && i > 0 {
			operands[i].exchange(r, false)
		}
	}
	t, starts := r.NewTask(), make([]int64, len(operands))
	var cells int64
	for i, o := range operands {
		v, id, start := o.locate()
		if starts[i], cells = start, cells+o.box.Cells(); i == 0 {
			t.Write(v, id)
		} else {
			t.Read(v, id)
		}
	}
	var partBytes int64
	if operands[0].cells != operands[1].cells {
		partBytes = operands[0].box.Cells() * s.arithmetic.RealSize()
	}
	workspace, part, results := t.Workspace(slideWorkspace(r, &k)), t.Workspace(partBytes), operands[0].box.Cells()
	t.Queue(func(l *gpuobject.Lease) {
		k.Dst, k.A, k.Workspace = l.Buffer(0).From(starts[0]), l.Buffer(1).From(starts[1]), workspace.In(l)
		if len(starts) > 2 {
			k.B = l.Buffer(2).From(starts[2])
		}
		if partBytes == 0 {
			r.Launch(&k, cells)
			return
		}
		fold := &conv.Fold{Total: k.Dst, Part: part.In(l), N: results, Accumulate: accumulate}
		k.Dst, k.Accumulate = fold.Part, false
		r.Launch(&k, cells)
		r.Launch(fold, 2*results)
	})
}

func slideWorkspace(r *exec.Runner, k *conv.Slide) int64 {
	switch bytes, onUnits := k.UnitsWorkspace(r.WorkspaceLimit()); {
	case onUnits:
		return bytes
	case r.Processor.Host:
		return int64(patchCells(k)) * k.Arithmetic.RealSize()
	case patchCells(k)*float64(k.Images*k.Filters) >= leastVendorWork:
		return min(r.Budget/16, mostVendorConvolve)
	}
	return 0
}
