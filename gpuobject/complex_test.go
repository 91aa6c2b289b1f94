package gpuobject_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/matrix"
)

func TestComplexCellsAreFilledAndSpilled(t *testing.T) {
	r := newRig(t, delayed(t, 0, 0, 0), gpuobject.Config{Budget: 2 * kib, HostBudget: 2 * kib})
	var all []*gpuobject.Object
	for k := range 8 {
		o := r.make(gpuobject.Spec{Rows: 8, Cols: 8, Type: matrix.Complex128})
		require.NoError(t, r.scope.FillComplex(t.Context(), o, complex(float64(k), 0.1)))
		all = append(all, o)
	}
	require.Positive(t, r.Usage().DiskUsed)
	for k, o := range all {
		require.Equal(t, slices.Repeat([]complex128{complex(float64(k), 0.1)}, 64), dense[complex128](r, o).Cells)
	}
	small := r.make(gpuobject.Spec{Name: "Z", Rows: 1, Cols: 2, Type: matrix.Complex64})
	require.NoError(t, r.scope.Fill(t.Context(), small, -2.5))
	var text strings.Builder
	require.NoError(t, r.scope.Dump(t.Context(), &text, small))
	require.Contains(t, text.String(), "(-2.5+0i) (-2.5+0i)")
	require.ErrorContains(t, r.scope.FillComplex(t.Context(), r.object("A", 8), 1i), "A: cells of float64 cannot hold a complex number")
}

func TestARandomComplexCellIsTwoRealOnes(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	pairs, reals := r.make(gpuobject.Spec{Rows: 5, Cols: 3, Type: matrix.Complex64, Format: gpuobject.ColumnMajor}), r.make(gpuobject.Spec{Rows: 5, Cols: 6, Type: matrix.Float32})
	require.NoError(t, errors.Join(r.scope.FillUniform(t.Context(), pairs, 1, 2, 7), r.scope.FillUniform(t.Context(), reals, 1, 2, 7)))
	var parts []float32
	for _, z := range dense[complex64](r, pairs).Cells {
		parts = append(parts, real(z), imag(z))
	}
	require.Equal(t, dense[float32](r, reals).Cells, parts)
}

func TestComplexCellsAreConverted(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	z := vector(r, 0.1-2i, 3i)
	require.Equal(t, []complex64{0.1 - 2i, 3i}, converted[complex64](r, z))
	require.Equal(t, []complex128{0.5 - 2i, 3i}, converted[complex128](r, vector[complex64](r, 0.5-2i, 3i)))
	require.Equal(t, []complex128{0.1, -7}, converted[complex128](r, vector(r, 0.1, -7)))
	require.Equal(t, []complex64{1, 2, 3}, converted[complex64](r, vector[int64](r, 1, 2, 3)))
	_, err := r.scope.Convert(t.Context(), z, matrix.Float64)
	require.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestComplexNumbersReachKernelsAndComeBack(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	out, x, turn := r.make(gpuobject.Spec{Rows: 2, Cols: 1, Type: matrix.Complex128}), vector[complex64](r, 1+2i, -3i), r.load("turn")
	r.launch(turn, gpuobject.Out(out), gpuobject.In(x), complex64(2+1i), 2, 0.25-8i)
	require.Equal(t, []complex128{0.25 - 3i, 3.25 - 14i}, dense[complex128](r, out).Cells)

	const n = 256
	sum, err := gpuobject.Reduce[complex128](t.Context(), r.scope, r.load("complex_total"), gpuobject.In(vector(r, slices.Repeat([]complex128{1 - 0.5i}, n)...)), n)
	require.NoError(t, err)
	require.Equal(t, n-n/2*1i, sum)
}

func TestEveryHalfSurvivesADouble(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: 4 * mib})
	var all []matrix.Half
	var values []float64
	for bits := range 1 << 16 {
		if h := matrix.Half(bits); !math.IsNaN(float64(h.Float32())) {
			all, values = append(all, h), append(values, float64(h.Float32()))
		}
	}
	require.Equal(t, values, converted[float64](r, vector(r, all...)))
	require.Equal(t, all, converted[matrix.Half](r, vector(r, values...)))
	require.True(t, math.IsNaN(converted[float64](r, vector[matrix.Half](r, 0x7c01))[0]))
	require.True(t, math.IsNaN(float64(converted[matrix.Half](r, vector(r, math.NaN()))[0].Float32())))
}

func TestHalvesAreRoundedOnceAndFilled(t *testing.T) {
	r := newRig(t, devicetest.Open(t), gpuobject.Config{Budget: mib})
	// The bits are those of NumPy's float16 of each double. By way of float32, the second and third would be ties.
	x := vector(r, 2049, 2049+0x1p-30, -2051+0x1p-30, 2047.5, 65519.99, 65520, -1e300, 0x1p-25, 0x1.01p-25, 0x1.ffcp-15, 0.1)
	require.Equal(t, []matrix.Half{0x6800, 0x6801, 0xe801, 0x6800, 0x7bff, 0x7c00, 0xfc00, 0, 1, 0x0400, 0x2e66}, converted[matrix.Half](r, x))
	require.Equal(t, []int32{-2}, converted[int32](r, vector[matrix.Half](r, 0xc100)))

	o := r.make(gpuobject.Spec{Rows: 200, Cols: 1, Type: matrix.Float16})
	require.NoError(t, r.scope.Fill(t.Context(), o, -2.5))
	require.Equal(t, slices.Repeat([]matrix.Half{0xc100}, 200), dense[matrix.Half](r, o).Cells)
	for low, want := range map[float64][]matrix.Half{2048: {0x6800, 0x6801}, -2054: {0xe802, 0xe803}} {
		require.NoError(t, r.scope.FillUniform(t.Context(), o, low, low+4, 1))
		require.Equal(t, want, slices.Compact(slices.Sorted(slices.Values(dense[matrix.Half](r, o).Cells))))
	}
}
