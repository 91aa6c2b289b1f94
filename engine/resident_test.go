package engine_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/stats"
)

func (e embedded) load(in engine.Input) *engine.Resident {
	e.t.Helper()
	r, err := e.Load(e.t.Context(), in)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { require.NoError(e.t, r.Close()) })
	return r
}

func (e embedded) cellsOf(r *engine.Resident) (cells []float64) {
	e.t.Helper()
	e.must(copyPlan, engine.Inputs{"X": engine.FromResident(r)}, engine.Outputs{"Y": engine.ToSlice(&cells)})
	return cells
}

func TestAModelIsUploadedOnce(t *testing.T) {
	e := embed64KiB(t)
	model := e.load(engine.FromSlice(1000, 2, counting(2000)))
	for _, uploaded := range []int64{16000, 0, 0} {
		var total float64
		result := e.must(`write(sum(read($W) * 2), $Y)`, engine.Inputs{"W": engine.FromResident(model)}, engine.Outputs{"Y": engine.ToFloat(&total)})
		assert.Equal(t, 2000*2001.0, total)
		assert.Equal(t, uploaded, result.Stats.Totals[stats.Upload].Bytes)
	}
}

func TestAModelThatAPlanMadeNeverVisitsTheHost(t *testing.T) {
	e := embed64KiB(t)
	var model *engine.Resident
	made := e.must(`write(seq(1, 2000), $W)`, nil, engine.Outputs{"W": engine.ToResident(&model)})
	defer model.Close()
	assert.Zero(t, made.Stats.Totals[stats.Download].Bytes)
	var total float64
	used := e.must(`write(sum(read($W)), $Y)`, engine.Inputs{"W": engine.FromResident(model)}, engine.Outputs{"Y": engine.ToFloat(&total)})
	assert.Equal(t, 1000*2001.0, total)
	assert.Zero(t, used.Stats.Totals[stats.Upload].Bytes)
}

// Each plan would free or overwrite the tiles of an ordinary input, being their last user.
func TestConcurrentRunsNeitherChangeNorFreeAModel(t *testing.T) {
	const rows, cols = 150, 80 // larger than the budget
	cells := make([]float64, rows*cols)
	for i := 0; i < len(cells); i += 8 {
		cells[i] = 1
	}
	sparse, err := csr.FromDense(rows, cols, cells)
	require.NoError(t, err)
	for name, in := range map[string]engine.Input{"dense": engine.FromSlice(rows, cols, cells), "sparse": engine.FromCSR(sparse)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := embed64KiB(t)
			model := e.load(in)
			var wg sync.WaitGroup
			for source, want := range map[string]float64{
				`W[1, 1] = 5`: 1504, `W = W + 1`: 13500, `W = W * 3`: 4500, `W = t(W)`: 1500,
				`W = W %*% matrix(1, 80, 20)`: 30000, `W = t(W) %*% matrix(1, 150, 1)`: 1500, `for (i in 1:3) W[i, ] = W[i, ] * 2`: 1530,
			} {
				wg.Go(func() {
					for range 3 {
						var got float64
						_, err := e.try(`W = read($W); `+source+`; stored = time(); write(sum(W), $Y)`,
							engine.Inputs{"W": engine.FromResident(model)}, engine.Outputs{"Y": engine.ToFloat(&got)})
						assert.NoError(t, err, source)
						assert.Equal(t, want, got, source)
					}
				})
			}
			wg.Wait()
			require.Equal(t, cells, e.cellsOf(model))
		})
	}
}

func TestAResidentIsTheValueThatWasWritten(t *testing.T) {
	e := embed64KiB(t)
	var before, row, after, number *engine.Resident
	e.must(`X = seq(1, 2000); write(X * 0, $before); write(X, $before); write(t(X), $row); X[1, 1] = 9; write(X, $after); write(4, $number)`, nil, engine.Outputs{
		"before": engine.ToResident(&before), "row": engine.ToResident(&row), "after": engine.ToResident(&after), "number": engine.ToResident(&number),
	})
	assert.Equal(t, counting(2000), e.cellsOf(before))
	require.NoError(t, before.Close())
	rows, cols := row.Dims()
	assert.Equal(t, [2]int64{1, 2000}, [2]int64{rows, cols})
	alias := e.load(engine.FromResident(row))
	require.NoError(t, row.Close())
	assert.Equal(t, counting(2000), e.cellsOf(alias))
	assert.Equal(t, append([]float64{9}, counting(2000)[1:]...), e.cellsOf(after))
	assert.Equal(t, []float64{4}, e.cellsOf(number))
	require.NoError(t, errors.Join(after.Close(), number.Close()))
}

func TestAModelThatIsClosedDuringARunLastsToItsEnd(t *testing.T) {
	e := embed64KiB(t)
	model := e.load(engine.FromSlice(2000, 1, counting(2000)))
	closing := engine.FromRows(1, func(context.Context) ([]float64, error) {
		require.NoError(t, model.Close())
		return []float64{2}, io.EOF
	})
	var total float64
	e.must(`x = as.scalar(read($X)); write(x * sum(read($W)), $Y)`, engine.Inputs{"X": closing, "W": engine.FromResident(model)}, engine.Outputs{"Y": engine.ToFloat(&total)})
	assert.Equal(t, 2000*2001.0, total)
	assert.Zero(t, e.Usage().Used+e.Usage().HostUsed)

	_, err := e.Load(t.Context(), engine.FromResident(model))
	require.ErrorIs(t, err, engine.ErrResidentClosed)
}

func TestAResidentEndsWithItsEngine(t *testing.T) {
	e := embed64KiB(t)
	model := e.load(engine.FromSlice(1, 2, counting(2)))
	_, err := e.Load(t.Context(), engine.Float(1))
	require.ErrorAs(t, err, new(*engine.BindingError))

	require.NoError(t, e.Close())
	_, err = e.Load(t.Context(), engine.FromResident(model))
	require.ErrorIs(t, err, engine.ErrClosed)
	_, err = embed64KiB(t).Load(t.Context(), engine.FromResident(model))
	require.ErrorIs(t, err, engine.ErrClosed)
}
