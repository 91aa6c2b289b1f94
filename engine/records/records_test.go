package records_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/engine/records"
	"github.com/spillway-engine/spillway/plans"
)

func TestRecordsAreFramesAndMatrices(t *testing.T) {
	e, err := engine.New(devicetest.Open(t), engine.Config{Budget: 1 << 20})
	require.NoError(t, err)
	defer e.Close()
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.BinaryTypes.String}, {Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"id": "a", "n": 3}, {"id": "b", "n": null}]`))
	require.NoError(t, err)
	reader, err := array.NewRecordReader(schema, []arrow.RecordBatch{batch, batch})
	require.NoError(t, err)
	defer reader.Release()
	plan, err := plans.Parse("test", `F = read($T, data_type="frame"); write(F[2:3, ], $F)
		write(sum(replace(target=read($T, drop="id"), pattern=NaN, replacement=10)), $sum)`, plans.Options{})
	require.NoError(t, err)
	var sum float64
	var got []byte
	opts := engine.RunOptions{Inputs: engine.Inputs{"T": records.From(reader)}, Outputs: engine.Outputs{
		"sum": engine.ToFloat(&sum),
		"F": records.To(func(_ context.Context, b arrow.RecordBatch) (err error) {
			got, err = json.Marshal(b)
			return err
		}),
	}}
	_, err = e.Run(t.Context(), plan, opts)
	require.NoError(t, err)
	assert.InDelta(t, 26, sum, 0)
	assert.JSONEq(t, `[{"id": "b", "n": null}, {"id": "a", "n": 3}]`, string(got))
	_, err = e.Run(t.Context(), plan, opts)
	require.ErrorContains(t, err, "read already")
}
