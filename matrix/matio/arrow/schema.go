package arrow

import (
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal"
	"github.com/apache/arrow-go/v18/arrow/float16"
	half "github.com/x448/float16"

	"github.com/spillway-engine/spillway/internal/table"
	"github.com/spillway-engine/spillway/internal/vector"
	"github.com/spillway-engine/spillway/matrix/matio/internal/plug"
)

// field is a column, and the way to read it.
type field struct {
	plug.Column
	add adder
}

// adder returns a function that appends the cell of an array at a place, which is not null.
type adder func(from arrow.Array, to *plug.Chunk) func(i int)

func describe(column arrow.Field) field {
	f := field{Column: plug.Column{Name: column.Name}}
	list, isList := column.Type.(arrow.ListLikeType)
	if !isList || list.ID() == arrow.MAP {
		f.add = f.convert(column.Type)
		return f
	}
	switch f.add = f.convert(list.Elem()); {
	case f.Refused != "":
		f.Refused = "lists of " + f.Refused
	case f.Type.IsText():
		f.Refused = "lists of text"
	case f.Layout == plug.Flat:
		f.Layout = plug.Lists
	}
	return f
}

// read returns so many rows of the column's array.
func (f *field) read(from arrow.Array, first, rows int) plug.Chunk {
	if f.Layout == plug.Nulls {
		return plug.Chunk{}
	}
	to := plug.NewChunk(f.Type, rows)
	if f.Layout == plug.Flat && from.NullN() == 0 {
		switch from := from.(type) {
		case *array.Float64:
			to.Floats = append(to.Floats, from.Float64Values()[first:first+rows]...)
			return to
		case *array.Float32:
			to.Floats = to.Floats[:rows]
			vector.Convert(to.Floats, from.Float32Values()[first:first+rows])
			return to
		}
	}
	if f.Layout == plug.Flat {
		add := withNulls(f.add, from, &to)
		for i := range rows {
			add(first + i)
		}
		return to
	}
	lists := from.(array.ListLike)
	add := withNulls(f.add, lists.ListValues(), &to)
	for row := first; row < first+rows; row++ {
		if lists.IsValid(row) {
			for i, end := lists.ValueOffsets(row); i < end; i++ {
				add(int(i))
			}
		}
		to.EndList()
	}
	return to
}

func withNulls(add adder, from arrow.Array, to *plug.Chunk) func(i int) {
	value := add(from, to)
	if from.NullN() == 0 {
		return value
	}
	return func(i int) {
		if from.IsNull(i) {
			to.AppendNull()
		} else {
			value(i)
		}
	}
}

// convert sets the field's type, and returns what appends its values. It returns nil for nulls, and for what is refused.
func (f *field) convert(t arrow.DataType) adder {
	switch t := t.(type) {
	case *arrow.NullType:
		f.Layout, f.Type = plug.Nulls, table.FP64
	case *arrow.Float64Type:
		return floats(f, table.FP64, func(v float64) float64 { return v })
	case *arrow.Float32Type:
		return floats(f, table.FP32, func(v float32) float64 { return float64(v) })
	case *arrow.Float16Type:
		return floats(f, table.FP32, func(v float16.Num) float64 { return float64(half.Frombits(v.Uint16()).Float32()) })
	case *arrow.BooleanType:
		return ints(f, table.Boolean, func(v bool) int64 {
			if v {
				return 1
			}
			return 0
		})
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType:
		f.Type = table.String
		return func(from arrow.Array, to *plug.Chunk) func(int) {
			words := from.(cells[string])
			return func(i int) { to.AppendText(words.Value(i)) }
		}
	case *arrow.DictionaryType:
		return categories(f.convert(t.ValueType))
	case arrow.DecimalType:
		return f.convertDecimal(t)
	case arrow.TemporalWithUnit:
		return f.convertTime(t)
	case arrow.ListLikeType:
		if f.Refused = "lists"; t.ID() == arrow.MAP {
			f.Refused = "records"
		}
	case *arrow.StructType:
		f.Refused = "records"
	case arrow.BinaryDataType, *arrow.FixedSizeBinaryType:
		f.Refused = "bytes"
	default:
		return f.convertWhole(t)
	}
	return nil
}

func (f *field) convertWhole(t arrow.DataType) adder {
	switch t.ID() {
	case arrow.INT8:
		return ints(f, table.Int32, whole[int8])
	case arrow.INT16:
		return ints(f, table.Int32, whole[int16])
	case arrow.INT32:
		return ints(f, table.Int32, whole[int32])
	case arrow.INT64:
		return ints(f, table.Int64, whole[int64])
	case arrow.UINT8:
		return ints(f, table.Int32, whole[uint8])
	case arrow.UINT16:
		return ints(f, table.Int32, whole[uint16])
	case arrow.UINT32:
		return ints(f, table.Int64, whole[uint32])
	case arrow.UINT64:
		f.Unsigned = true
		return ints(f, table.Int64, whole[uint64])
	case arrow.DATE32:
		return ints(f, table.Date, whole[arrow.Date32])
	case arrow.DATE64:
		return ints(f, table.Date, func(millis arrow.Date64) int64 { return plug.FloorDiv(int64(millis), 86400e3) })
	default:
		f.Refused = t.String()
		return nil
	}
}

// convertTime reads times of day and durations as seconds.
func (f *field) convertTime(t arrow.TemporalWithUnit) adder {
	perSecond := int64(1e9 / t.TimeUnit().Multiplier())
	switch t.ID() {
	case arrow.TIMESTAMP:
		return ints(f, table.Timestamp, func(v arrow.Timestamp) int64 { return plug.Micros(int64(v), perSecond) })
	case arrow.TIME32:
		return floats(f, table.FP64, func(v arrow.Time32) float64 { return float64(v) / float64(perSecond) })
	case arrow.TIME64:
		return floats(f, table.FP64, func(v arrow.Time64) float64 { return float64(v) / float64(perSecond) })
	default:
		return floats(f, table.FP64, func(v arrow.Duration) float64 { return float64(v) / float64(perSecond) })
	}
}

func (f *field) convertDecimal(t arrow.DecimalType) adder {
	switch scaled := plug.Decimals(int(t.GetScale())); {
	case scaled == nil:
		f.Refused = t.String()
		return nil
	case t.ID() == arrow.DECIMAL32:
		return floats(f, table.FP64, func(v decimal.Decimal32) float64 { return scaled(big.NewInt(int64(v))) })
	case t.ID() == arrow.DECIMAL64:
		return floats(f, table.FP64, func(v decimal.Decimal64) float64 { return scaled(big.NewInt(int64(v))) })
	case t.ID() == arrow.DECIMAL128:
		return floats(f, table.FP64, func(v decimal.Decimal128) float64 { return scaled(v.BigInt()) })
	default:
		return floats(f, table.FP64, func(v decimal.Decimal256) float64 { return scaled(v.BigInt()) })
	}
}

// categories looks each cell up in its dictionary.
func categories(values adder) adder {
	return func(from arrow.Array, to *plug.Chunk) func(int) {
		codes := from.(*array.Dictionary)
		add := withNulls(values, codes.Dictionary(), to)
		return func(i int) { add(codes.GetValueIndex(i)) }
	}
}

// cells is what the library's typed arrays have in common.
type cells[T any] interface{ Value(i int) T }

func floats[T any](f *field, t table.Type, of func(T) float64) adder {
	f.Type = t
	return func(from arrow.Array, to *plug.Chunk) func(int) {
		values := from.(cells[T])
		return func(i int) { to.Floats = append(to.Floats, of(values.Value(i))) }
	}
}

func ints[T any](f *field, t table.Type, of func(T) int64) adder {
	f.Type = t
	return func(from arrow.Array, to *plug.Chunk) func(int) {
		values := from.(cells[T])
		return func(i int) { to.Ints = append(to.Ints, of(values.Value(i))) }
	}
}

func whole[T arrow.IntType | arrow.UintType](v T) int64 { return int64(v) }
