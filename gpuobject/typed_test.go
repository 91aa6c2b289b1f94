package gpuobject_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/matrix"
)

func converted[T matrix.Element](r *rig, o *gpuobject.Object) []T {
	r.t.Helper()
	c, err := r.scope.Convert(r.t.Context(), o, matrix.TypeOf[T]())
	require.NoError(r.t, err)
	require.True(r.t, c.State().Dirty, "it was made on the device")
	return dense[T](r, c).Cells
}

func (r *rig) make(spec gpuobject.Spec) *gpuobject.Object {
	r.t.Helper()
	o, err := r.NewObject(spec)
	require.NoError(r.t, err)
	return o
}

func TestCellsAreConvertedOnTheDevice(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: mib})
	x := vector(r, 0, -2.9, 2.9, 1e300, math.Inf(-1), math.NaN())
	require.Equal(t, []int32{0, -2, 2, math.MaxInt32, math.MinInt32, 0}, converted[int32](r, x))
	require.Equal(t, []int64{0, -2, 2, math.MaxInt64, math.MinInt64, 0}, converted[int64](r, x))
	require.Equal(t, []bool{false, true, true, true, true, true}, converted[bool](r, x))
	require.Equal(t, []float32{0, -2.9, 2.9, float32(math.Inf(1)), float32(math.Inf(-1))}, converted[float32](r, x)[:5])
	require.Equal(t, []float64{1, 0, 1}, converted[float64](r, vector(r, true, false, true)))
	require.Equal(t, []float32{1 << 24, -3}, converted[float32](r, vector[int32](r, 1<<24+1, -3)))
	require.Equal(t, []float64{0.5}, converted[float64](r, vector[float32](r, 0.5)))
	require.Equal(t, []int64{1<<62 + 1}, converted[int64](r, vector[int64](r, 1<<62+1)))
	require.Equal(t, []float32{1<<60 + 1<<37}, converted[float32](r, vector[int64](r, 1<<60+1<<36+1)))

	_, err := r.scope.Convert(t.Context(), x, matrix.Type(99))
	require.ErrorContains(t, err, "there is no type 99")
	_, err = r.scope.Convert(t.Context(), r.smallCSR(), matrix.Int32)
	require.ErrorContains(t, err, "must be dense")
	_, err = gpuobject.ToHost[int32](t.Context(), r.scope, x)
	require.ErrorContains(t, err, "float64, not int32")
}

func checkReorganising[T matrix.Element](r *rig, rows, cols int64, cell func(int64) T) {
	t, ctx := r.t, r.t.Context()
	d, turned := &matrix.Dense[T]{Rows: rows, Cols: cols, Cells: []T{}}, make([]T, rows*cols)
	for i := range rows * cols {
		d.Cells, turned[i%cols*rows+i/cols] = append(d.Cells, cell(i)), cell(i)
	}
	o, err := gpuobject.FromHost(ctx, r.scope, "A", d)
	require.NoError(t, err)
	for _, order := range []gpuobject.Format{gpuobject.ColumnMajor, gpuobject.ColumnMajor, gpuobject.RowMajor} {
		require.NoError(t, r.scope.SetOrder(ctx, o, order))
		require.NoError(t, o.Evict())
		l, err := r.scope.AcquireHost(ctx, gpuobject.In(o))
		require.NoError(t, err)
		stored, err := gpuobject.Cells[T](l)
		require.NoError(t, err)
		require.True(t, slices.Equal(map[gpuobject.Format][]T{gpuobject.RowMajor: d.Cells, gpuobject.ColumnMajor: turned}[order], stored))
		require.NoError(t, l.Release())
		require.Equal(t, d, dense[T](r, o))

		transposed, err := r.scope.Transpose(ctx, o)
		require.NoError(t, err)
		require.Equal(t, &matrix.Dense[T]{Rows: cols, Cols: rows, Cells: turned}, dense[T](r, transposed))
		twin, err := r.scope.Duplicate(ctx, o)
		require.NoError(t, err)
		require.Equal(t, d, dense[T](r, twin))
		require.NoError(t, r.scope.Free(transposed, twin))
	}
	require.NoError(t, o.Free())
	require.Zero(t, r.Usage().Used)
}

func TestOrderTransposeAndDuplicateOfEveryShape(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: mib})
	for _, shape := range [][2]int64{{2, 3}, {33, 65}, {1, 7}, {0, 3}, {3, 0}, {0, 0}} {
		checkReorganising(r, shape[0], shape[1], func(i int64) float64 { return float64(i) })
		checkReorganising(r, shape[0], shape[1], func(i int64) float32 { return float32(i) })
		checkReorganising(r, shape[0], shape[1], func(i int64) int32 { return int32(i) })
		checkReorganising(r, shape[0], shape[1], func(i int64) bool { return i%3 == 0 })
		checkReorganising(r, shape[0], shape[1], func(i int64) matrix.Half { return matrix.Half(31 * i) }) // NaNs among them
		checkReorganising(r, shape[0], shape[1], func(i int64) complex64 { return complex(float32(i), -float32(i+1)) })
		checkReorganising(r, shape[0], shape[1], func(i int64) complex128 { return complex(float64(i), -float64(i+1)) })
	}
}

func TestNamesAndTensorShapesTravel(t *testing.T) {
	r, other := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib}), newRig(t, openCPU(t), gpuobject.Config{Budget: mib})
	ctx, names := t.Context(), matrix.Names{Rows: []string{"r"}, Cols: []string{"a", "b"}}
	d := &matrix.Dense[int32]{Rows: 1, Cols: 2, Cells: []int32{1, 2}, Names: names}
	o, err := gpuobject.FromHost(ctx, r.scope, "A", d)
	require.NoError(t, err)
	require.NoError(t, o.SetTensor(gpuobject.Tensor{N: 1, C: 1, H: 2, W: 1}))
	require.ErrorContains(t, o.SetTensor(gpuobject.Tensor{N: 1, C: 1, H: 2, W: 2}), "no tensor of 1 x 1 x 2 x 2")
	require.Error(t, o.SetTensor(gpuobject.Tensor{N: 1, C: 1, H: -2, W: -1}))
	require.ErrorContains(t, o.SetNames(matrix.Names{Cols: []string{"a"}}), "1 names for 2 columns")

	twin, err := r.scope.Duplicate(ctx, o)
	require.NoError(t, err)
	there, err := r.scope.DuplicateTo(ctx, twin, other.scope)
	require.NoError(t, err)
	back, err := other.scope.DuplicateTo(ctx, there, r.scope)
	require.NoError(t, err)
	require.Equal(t, d, dense[int32](other, there))
	require.Equal(t, d, dense[int32](r, back))
	require.Equal(t, o.Tensor(), back.Tensor())

	turned, err := r.scope.Transpose(ctx, o)
	require.NoError(t, err)
	require.Equal(t, matrix.Names{Rows: names.Cols, Cols: names.Rows}, turned.Names())
	require.Zero(t, turned.Tensor())
	require.NoError(t, twin.SetNames(matrix.Names{}))
	require.Zero(t, twin.Names())
	require.Equal(t, names, o.Names())
}

func TestTheWrongDeviceIsNamedWithTheRightOne(t *testing.T) {
	r, other := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib}), newRig(t, openCPU(t), gpuobject.Config{Budget: mib})
	want := "belongs to a manager of cpu, not to this one of " + r.dev.Info().ID
	err := r.scope.Fill(t.Context(), other.object("A", kib), 1)
	require.ErrorIs(t, err, gpuobject.ErrWrongDevice)
	require.ErrorContains(t, err, want)
	require.ErrorContains(t, r.scope.Launch(t.Context(), other.load("add")), want)
}

func TestFillOfEveryType(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: mib})
	filled := func(typ matrix.Type) *gpuobject.Object {
		o := r.make(gpuobject.Spec{Rows: 3, Cols: 1, Type: typ})
		require.NoError(t, r.scope.Fill(t.Context(), o, -2.5))
		return o
	}
	require.Equal(t, []float64{-2.5, -2.5, -2.5}, dense[float64](r, filled(matrix.Float64)).Cells)
	require.Equal(t, []float32{-2.5, -2.5, -2.5}, dense[float32](r, filled(matrix.Float32)).Cells)
	require.Equal(t, []int32{-2, -2, -2}, dense[int32](r, filled(matrix.Int32)).Cells)
	require.Equal(t, []bool{true, true, true}, dense[bool](r, filled(matrix.Bool)).Cells)
	require.NoError(t, r.scope.Fill(t.Context(), r.make(gpuobject.Spec{Cols: 3}), 1))
	require.Zero(t, r.dev.Counts().Upload)
}

func TestRandomFillsFollowTheirSeedAndLaw(t *testing.T) {
	r, host := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib}), newRig(t, openCPU(t), gpuobject.Config{Budget: mib})
	ctx := t.Context()
	uniform := func(r *rig, order gpuobject.Format, seed uint64) []float64 {
		o := r.make(gpuobject.Spec{Rows: 100, Cols: 200, Format: order})
		require.NoError(t, r.scope.FillUniform(ctx, o, 2, 4, seed))
		return dense[float64](r, o).Cells
	}
	u := uniform(r, gpuobject.RowMajor, 1)
	require.Equal(t, u, uniform(host, gpuobject.ColumnMajor, 1))
	require.InDelta(t, 0, stat.Correlation(u, uniform(r, gpuobject.RowMajor, 2), nil), 0.03)
	require.InDelta(t, 0, stat.Correlation(u[1:], u[:len(u)-1], nil), 0.03)
	require.True(t, slices.Min(u) >= 2 && slices.Max(u) < 4)
	require.InDelta(t, 3, stat.Mean(u, nil), 0.02)
	require.InDelta(t, 1.0/3, stat.Variance(u, nil), 0.01)

	normal := func(r *rig) []float64 {
		o := r.make(gpuobject.Spec{Rows: 20000, Cols: 1})
		require.NoError(t, r.scope.FillNormal(ctx, o, 10, 2, 1))
		return dense[float64](r, o).Cells
	}
	n := normal(r)
	require.InDeltaSlice(t, normal(host), n, 1e-12)
	require.InDelta(t, 10, stat.Mean(n, nil), 0.06)
	require.InDelta(t, 2, stat.StdDev(n, nil), 0.04)
	require.InDelta(t, 0, stat.ExKurtosis(n, nil), 0.15)

	dice := r.make(gpuobject.Spec{Rows: 600, Cols: 1, Type: matrix.Int32})
	require.NoError(t, r.scope.FillUniform(ctx, dice, -3, 3, 1))
	require.Equal(t, []int32{-3, -2, -1, 0, 1, 2}, slices.Compact(slices.Sorted(slices.Values(dense[int32](r, dice).Cells))))
	narrow := r.make(gpuobject.Spec{Rows: 100, Cols: 1, Type: matrix.Float32})
	require.NoError(t, r.scope.FillUniform(ctx, narrow, 1<<24, 1<<24+2, 1))
	require.EqualValues(t, 1<<24, slices.Max(dense[float32](r, narrow).Cells))
	require.Error(t, r.scope.FillUniform(ctx, dice, 1, math.NaN(), 1))
	require.Error(t, r.scope.FillNormal(ctx, dice, 0, -1, 1))
}

func TestAnObjectPrintsItsStateAndValues(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	dump := func(o *gpuobject.Object) string {
		var text strings.Builder
		require.NoError(t, r.scope.Dump(t.Context(), &text, o))
		return text.String()
	}
	s := r.smallCSR()
	require.Equal(t, "S 3 x 3 float64, CSR, nnz 3, on the host\n 1 0 2\n 0 0 0\n 0 4 0\n", dump(s))
	a := r.make(gpuobject.Spec{Name: "A", Rows: 1, Cols: 2, Type: matrix.Int32})
	require.NoError(t, errors.Join(r.scope.Fill(t.Context(), a, 12), a.SetNames(matrix.Names{Rows: []string{"r"}, Cols: []string{"x", "y"}})))
	require.Equal(t, "A 1 x 2 int32, row-major, on "+r.dev.Info().ID+", dirty\n    x  y\n r 12 12\n", dump(a))
	require.Equal(t, 1+20+1, strings.Count(dump(r.make(gpuobject.Spec{Rows: 100, Cols: 100})), "\n"))
	require.NoError(t, s.Free())
	require.Equal(t, "S 3 x 3 float64, CSR, nnz 3, freed", s.String())
}
