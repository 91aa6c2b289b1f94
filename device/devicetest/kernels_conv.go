package devicetest

import (
	"fmt"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
)

func init() {
	families["conv"] = []func(rig){
		inEach(checkConvolutions, kernel.InSingle), inEach(checkConvolutionsOnUnits, kernel.InSingle, kernel.InTF32), inEach(checkPooling, kernel.InSingle),
		checkCopyBox, checkFold,
	}
}

// realRig is a rig whose buffers hold the cells of an arithmetic.
type realRig struct {
	rig
	arithmetic kernel.Arithmetic
}

// inEach runs a check in float64, and in some other ways.
func inEach(check func(realRig), others ...kernel.Arithmetic) func(rig) {
	return func(r rig) {
		for _, arithmetic := range append([]kernel.Arithmetic{kernel.InDouble}, others...) {
			check(realRig{r, arithmetic})
		}
	}
}

func (r realRig) store(cells []float64) device.Buffer {
	if !r.arithmetic.Single() {
		return r.rig.store(cells)
	}
	singles := make([]float32, len(cells))
	for i, v := range cells {
		singles[i] = float32(v)
	}
	return put(r.rig, singles)
}

func (r realRig) load(b device.Buffer) (cells []float64) {
	if !r.arithmetic.Single() {
		return r.rig.load(b)
	}
	for _, v := range get[float32](r.rig, b) {
		cells = append(cells, float64(v))
	}
	return cells
}

func (r realRig) junk(n int64) device.Buffer {
	return r.store(slices.Repeat([]float64{math.NaN()}, int(n)))
}

func (r realRig) holds(want []float64, b device.Buffer, what string) {
	r.t.Helper()
	r.sameCells(want, r.load(b), fmt.Sprintf("%s in arithmetic %d", what, r.arithmetic))
}

// tolerance returns one for float64, or else the same number of float32's roundings.
func (r realRig) tolerance(ofDouble float64) float64 {
	if r.arithmetic.Single() {
		return ofDouble * 0x1p29
	}
	return ofDouble
}

// The layer of these checks.
const layerImages, layerFilters = 2, 4

var layer = conv.Sweep{Channels: 3, Height: 7, Width: 6, Rows: 3, Cols: 2, StrideH: 2, StrideW: 1, PadH: 1, PadW: 1}

// eachTap visits, for each place of the window and each of its cells that is not padding, the numbers of that place,
// of that cell in the window, and of the cell under it in a plane of the image.
func eachTap(visit func(place, tap, pixel int64)) {
	for place := range layer.OutHeight() * layer.OutWidth() {
		for tap := range layer.Rows * layer.Cols {
			y := place/layer.OutWidth()*layer.StrideH - layer.PadH + tap/layer.Cols
			x := place%layer.OutWidth()*layer.StrideW - layer.PadW + tap%layer.Cols
			if y >= 0 && y < layer.Height && x >= 0 && x < layer.Width {
				visit(place, tap, y*layer.Width+x)
			}
		}
	}
}

// slide runs an operation on the layer, and returns its n cells.
func (r realRig) slide(op conv.SlideOp, n int, a, b, workspace device.Buffer) device.Buffer {
	dst := r.junk(int64(n))
	r.launch(&conv.Slide{
		Op: op, Arithmetic: r.arithmetic, Sweep: layer, Images: layerImages, Filters: layerFilters, OutH: layer.OutHeight(), OutW: layer.OutWidth(),
		Dst: dst, A: a, B: b, Area: layer.Rows * layer.Cols, FullWidth: layer.Width, Workspace: workspace,
	})
	return dst
}

func checkConvolutions(r realRig) {
	places, taps, pixels := layer.OutHeight()*layer.OutWidth(), layer.Rows*layer.Cols, layer.Height*layer.Width
	images, filters := integers(layerImages*layer.Channels*pixels, -9, 9), integers(layerFilters*layer.Channels*taps, -3, 3)
	dOut := integers(layerImages*layerFilters*places, -5, 5)
	out, dImages, dFilters := make([]float64, len(dOut)), make([]float64, len(images)), make([]float64, len(filters))
	for i := range layerImages * layerFilters * layer.Channels {
		image, filter, channel := i/layer.Channels/layerFilters, i/layer.Channels%layerFilters, i%layer.Channels
		eachTap(func(place, tap, pixel int64) {
			o, x, w := (image*layerFilters+filter)*places+place, (image*layer.Channels+channel)*pixels+pixel, (filter*layer.Channels+channel)*taps+tap
			out[o] += images[x] * filters[w]
			dImages[x] += dOut[o] * filters[w]
			dFilters[w] += dOut[o] * images[x]
		})
	}
	workspaces := []device.Buffer{r.scratch(1 << 20)}
	if !r.dev.Info().Host {
		workspaces = append(workspaces, device.Buffer{}) // with which no library is asked
	}
	x, w, d := r.store(images), r.store(filters), r.store(dOut)
	for _, space := range workspaces {
		r.holds(out, r.slide(conv.Convolve, len(out), x, w, space), "convolution")
		r.holds(dImages, r.slide(conv.ConvolveData, len(images), d, w, space), "the gradient of the images")
		r.holds(dFilters, r.slide(conv.ConvolveFilter, len(filters), x, d, space), "the gradient of the filters")
	}
}

// checkConvolutionsOnUnits compares the matrix units with the plain kernels, on layers that take each tiling.
func checkConvolutionsOnUnits(r realRig) {
	if !r.hasMatrixUnits() {
		return
	}
	space := r.scratch(1 << 20)
	for _, s := range []conv.Slide{
		{Sweep: layer, Images: 30, Filters: 17},
		{Sweep: conv.Sweep{Channels: 17, Height: 5, Width: 4, Rows: 3, Cols: 3, StrideH: 1, StrideW: 1, PadW: 2}, Images: 2, Filters: 15},
		{Sweep: conv.Sweep{Channels: 58, Height: 3, Width: 3, Rows: 3, Cols: 3, StrideH: 1, StrideW: 1}, Images: 1, Filters: 35},
	} {
		s.OutH, s.OutW, s.Arithmetic = s.OutHeight(), s.OutWidth(), r.arithmetic
		images, filters := integers(s.Images*s.Channels*s.Height*s.Width, -9, 9), integers(s.Filters*s.Channels*s.Rows*s.Cols, -3, 3)
		out := integers(s.Images*s.Filters*s.OutH*s.OutW, -5, 5)
		for op, cells := range [...][3][]float64{conv.Convolve: {out, images, filters}, conv.ConvolveData: {images, out, filters}, conv.ConvolveFilter: {filters, images, out}} {
			for _, s.Accumulate = range []bool{false, true} {
				s.Op, s.A, s.B = conv.SlideOp(op), r.store(cells[1]), r.store(cells[2])
				plain, onUnits := s, s
				plain.Dst, onUnits.Dst, onUnits.Workspace, onUnits.Units = r.store(cells[0]), r.store(cells[0]), space, 8
				r.launch(&plain)
				r.launch(&onUnits)
				r.holds(r.load(plain.Dst), onUnits.Dst, s.Op.String())
			}
		}
	}
}

func checkPooling(r realRig) {
	planes, places, pixels := layerImages*layer.Channels, layer.OutHeight()*layer.OutWidth(), layer.Height*layer.Width
	images, dOut, area := integers(planes*pixels, -9, 9), integers(planes*places, -5, 5), float64(layer.Rows*layer.Cols)
	maxima, winners, means := slices.Repeat([]float64{math.Inf(-1)}, len(dOut)), make([]float64, len(dOut)), make([]float64, len(dOut))
	dMaxima, dMeans := make([]float64, len(images)), make([]float64, len(images))
	for plane := range planes {
		eachTap(func(place, _, pixel int64) {
			o, x := plane*places+place, plane*pixels+pixel
			if images[x] > maxima[o] {
				maxima[o], winners[o] = images[x], float64(pixel)
			}
			means[o] += images[x] / area
			dMeans[x] += dOut[o] / area
		})
	}
	for o, pixel := range winners {
		dMaxima[int64(o)/places*pixels+int64(pixel)] += dOut[o]
	}
	var none device.Buffer
	x, d := r.store(images), r.store(dOut)
	r.holds(maxima, r.slide(conv.MaxPool, len(dOut), x, none, none), "max pool")
	r.holds(winners, r.slide(conv.Locate, len(dOut), x, r.store(maxima), none), "the places of the maxima")
	r.holds(dMaxima, r.slide(conv.Route, len(images), d, r.store(winners), none), "the gradient of max pool")
	r.InDeltaSlice(means, r.load(r.slide(conv.AvgPool, len(dOut), x, none, none)), r.tolerance(1e-14))
	r.InDeltaSlice(dMeans, r.load(r.slide(conv.AvgSpread, len(images), d, none, none)), r.tolerance(1e-14))
}

func checkCopyBox(r rig) {
	box := conv.Box{Corner: 1, Size: [4]int64{2, 1, 2, 2}, Steps: [3]int64{100, 50, 10}}
	tile, packed := r.store(tabulate(1, 200, func(_, i int64) float64 { return float64(i) })), r.junk(8)
	r.launch(&conv.CopyBox{Box: box, Dst: packed, Src: tile, End: 8})
	r.holds([]float64{1, 2, 11, 12, 101, 102, 111, 112}, packed, "pack a box")
	want := make([]float64, 200)
	want[12], want[101] = 12, 101
	r.NoError(r.dev.Zero(tile, nil))
	r.launch(&conv.CopyBox{Box: box, Dst: tile, Src: packed, First: 3, End: 5, Unpack: true})
	r.holds(want, tile, "unpack a part of it")

	narrow, again := put(r, make([]float32, 8)), put(r, make([]float32, 200))
	r.launch(&conv.CopyBox{Box: box, Dst: narrow, Src: tile, End: 8, DstSingle: true})
	r.launch(&conv.CopyBox{Box: box, Dst: again, Src: narrow, End: 8, Unpack: true, DstSingle: true, SrcSingle: true})
	r.launch(&conv.CopyBox{Box: box, Dst: packed, Src: again, End: 8, SrcSingle: true})
	r.holds([]float64{0, 0, 0, 12, 101, 0, 0, 0}, packed, "a box by way of float32")
}

func checkFold(r rig) {
	total := r.junk(2)
	r.launch(&conv.Fold{Total: total, Part: put(r, []float32{1 << 24, -3}), N: 2})
	r.launch(&conv.Fold{Total: total, Part: put(r, []float32{1, 0.5}), N: 2, Accumulate: true})
	r.holds([]float64{1<<24 + 1, -2.5}, total, "parts of float32")
}
