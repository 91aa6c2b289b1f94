package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/matrix"
	"github.com/spillway-engine/spillway/stats"
)

// The function under test gives, for each row, a x w + y and the last cell of x.
const ownPlan = `X = read($X); w = seq(1, ncol(X)); write(mapRows($f, X, X[, 1] * 3, list(w), 0.5), $Y)`

func affine(out, x, y, w []float64, a float64, rows, cols int64) {
	for i := range rows {
		var dot float64
		for j, v := range x[i*cols:][:cols] {
			dot += v * w[j]
		}
		out[2*i], out[2*i+1] = a*dot+y[i], x[i*cols+cols-1]
	}
}

const affineBody = `{
	if (I >= rows) return;
	double dot = 0;
	for (long j = 0; j < cols; j++) dot += x[I * cols + j] * w[j];
	out[2 * I] = a * dot + y[I];
	out[2 * I + 1] = x[I * cols + cols - 1];
}`

var affineSource = gpuobject.Source{
	Name: "affine", Go: affine,
	CUDA: "#define I ((long long)blockIdx.x * blockDim.x + threadIdx.x)\n" +
		`extern "C" __global__ void affine(double* out, const double* x, const double* y, const double* w, double a, long long rows, long long cols)` + affineBody,
	OpenCL: "#define I ((long)get_global_id(0))\n" +
		`__kernel void affine(__global double* out, __global const double* x, __global const double* y, __global const double* w, double a, long rows, long cols)` + affineBody,
}

func TestAPlanCallsOwnFunctionsAndKernelsOverRows(t *testing.T) {
	t.Parallel()
	e := embed64KiB(t)
	k, err := e.Manager().Load(t.Context(), affineSource)
	require.NoError(t, err)
	for _, size := range [][2]int{{7001, 5}, {1, 1}, {900, 2}, {9, 700}, {0, 3}} {
		rows, cols := size[0], size[1]
		want := []float64{}
		for i := range rows { // the sum of (c + j) j, for j from 1 to n
			c, n := float64(i*cols), float64(cols)
			want = append(want, (c*n*(n+1)/2+n*(n+1)*(2*n+1)/6)/2+3*(c+1), c+n)
		}
		var next int64
		onHost := engine.Function(2, func(_ context.Context, out engine.Batch, args []engine.Batch) error {
			assert.Equal(t, next, out.First)
			next += int64(out.Rows)
			affine(out.Cells, args[0].Cells, args[1].Cells, args[2].Cells, args[3].Cells[0], int64(out.Rows), int64(args[0].Cols))
			return nil
		})
		for name, f := range map[string]engine.Input{"function": onHost, "kernel": engine.Kernel(2, k)} {
			if rows == 0 {
				var got []float64
				e.must(`write(mapRows($f, matrix(0, 0, 3)), $Y)`, engine.Inputs{"f": f}, engine.Outputs{"Y": engine.ToSlice(&got)})
				assert.Empty(t, got)
				continue
			}
			var got []float64
			result := e.must(ownPlan, engine.Inputs{"X": engine.FromSlice(rows, cols, counting(rows*cols)), "f": f}, engine.Outputs{"Y": engine.ToSlice(&got)})
			assert.Equal(t, want, got, "%s on %v", name, size)
			assert.True(t, slices.ContainsFunc(result.Stats.Lines, func(l stats.Line) bool { return strings.Contains(fmt.Sprint(l), "$f") }))
		}
	}
}

func TestAnOwnFunctionFailsAtItsLine(t *testing.T) {
	t.Parallel()
	e, mine := embed64KiB(t), errors.New("mine")
	failing := engine.Inputs{"f": engine.Function(0, func(context.Context, engine.Batch, []engine.Batch) error { return mine })}
	_, err := e.try("X = matrix(1, 3000, 3)\nY = mapRows($f, X)", failing, nil)
	require.ErrorIs(t, err, mine)
	require.ErrorContains(t, err, "test.dml:2:5: $f: mine")
	for source, want := range map[string]string{
		`Y = mapRows($f, seq(1, 3), seq(1, 2))`: "list(W)", `Y = read($f)`: "it is a function", `Y = mapRows("f" + exists($f), seq(1, 3))`: "bound to a function",
	} {
		_, err = e.try(source, failing, nil)
		require.ErrorContains(t, err, want)
	}
	k, err := e.Manager().Load(t.Context(), affineSource)
	require.NoError(t, err)
	_, err = e.try(`Y = mapRows($f, seq(1, 3))`, engine.Inputs{"f": engine.Kernel(2, k)}, nil)
	require.ErrorIs(t, err, gpuobject.ErrArguments)
}

func TestObjectsOfTheSharedManagerGoInAndComeOut(t *testing.T) {
	t.Parallel()
	for _, precision := range []engine.Precision{engine.Double, engine.Single} {
		e, ctx := embedWith(t, engine.Config{Budget: 256 << 10, TileSize: 4096, Precision: precision}), t.Context()
		scope := e.Manager().NewScope("test")
		defer scope.Close()
		for _, prepare := range []func(*gpuobject.Object) error{
			func(*gpuobject.Object) error { return nil },
			func(o *gpuobject.Object) error { return scope.SetOrder(ctx, o, gpuobject.ColumnMajor) },
			func(o *gpuobject.Object) error { return scope.ToCSR(ctx, o) },
		} {
			x, err := gpuobject.FromHost(ctx, scope, "x", &matrix.Dense[float64]{Rows: 700, Cols: 3, Cells: counting(2100)})
			require.NoError(t, err)
			require.NoError(t, prepare(x))
			var y *gpuobject.Object
			e.must(`X = read($X); X[1, 1] = 0; write(X, $Y); write(read($X) + 1, $Y)`, engine.Inputs{"X": engine.FromObject(x)}, engine.Outputs{"Y": engine.ToObject(&y)})
			got, err := gpuobject.ToHost[float64](ctx, scope, y)
			require.NoError(t, err)
			assert.Equal(t, counting(2101)[1:], got.Cells, fmt.Sprint(precision, x.Spec()))
			require.NoError(t, scope.Free(x, y))
			_, err = e.try(copyPlan, engine.Inputs{"X": engine.FromObject(x)}, engine.Outputs{"Y": engine.ToCSR(new(csr.Matrix))})
			require.ErrorIs(t, err, gpuobject.ErrFreed)
		}
	}
}
