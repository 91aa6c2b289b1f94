package engine_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
)

// The matrix is large enough to be factorised in float32.
func TestLeastSquaresInSinglePrecisionKeepTheirDigits(t *testing.T) {
	const problem = `X = round(rand(rows=2400, cols=240, min=-64, max=64, seed=1)) / 64; w = round(rand(rows=240, cols=1, min=-2, max=2, seed=2))
		`
	const fit = `; y = rowSums(X * t(w)); write(cbind(solve(X, y), lm(X=X, y=y, reg=0, verbose=FALSE)) - w, $out)`
	cfg := engine.Config{Budget: 256 << 20, Precision: engine.Single}
	for change, tolerance := range map[string]float64{"X = X": 1e-5, "X[, 2] = X[, 1] + X[, 2] / 8192": 1e-2} {
		misses, _, err := runLoop(t, devicetest.Open(t), cfg, problem+change+fit, 2)
		require.NoError(t, err)
		require.Len(t, misses, 2*240)
		for _, miss := range misses {
			require.InDelta(t, 0, math.Float64frombits(miss), tolerance, change)
		}
	}
	_, _, err := runLoop(t, devicetest.Open(t), cfg, problem+"X[, 2] = X[, 1] / 3 + X[, 3] / 7"+fit, 2)
	require.ErrorIs(t, err, engine.ErrSingular)
}
