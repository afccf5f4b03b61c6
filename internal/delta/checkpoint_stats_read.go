package delta

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const (
	parsedStatsColumn = "stats_parsed"
	// julianDayOfEpoch is 1970-01-01 as INT96 counts days.
	julianDayOfEpoch = 2_440_588
)

// parsedLeaf is a column below stats_parsed, which some checkpoints have in place of stats.
type parsedLeaf struct {
	path   []string
	slot   int
	format func(parquet.Value) string
}

// bindParsedStats plans to read every statistic that JSON can hold.
func (p *rowPlan) bindParsedStats(column *parquet.Column, path []string) {
	for _, child := range column.Columns() {
		path := append(slices.Clip(path), child.Name())
		if child.Repeated() {
			continue
		}
		if !child.Leaf() {
			p.bindParsedStats(child, path)
		} else if text := statisticFormat(child.Type(), path[0] == "maxValues"); text != nil {
			p.parsed = append(p.parsed, parsedLeaf{path, len(p.leaves), text})
			p.leaves = append(p.leaves, child.Index())
		}
	}
}

// parsedStats returns the current row's stats_parsed as JSON, or nil if it has none.
func (p *rowPlan) parsedStats() *string {
	var stats nestedObject
	for _, leaf := range p.parsed {
		if value := p.values[leaf.slot][0]; !value.IsNull() {
			stats.add(leaf.path, leaf.format(value))
		}
	}
	if text := stats.finish(); text != "{}" {
		return &text
	}
	return nil
}

// statisticFormat returns nil for a type that has no bounds. A format returns "" for a value that is none.
func statisticFormat(t parquet.Type, isMax bool) func(parquet.Value) string {
	switch logical := valueOf(t.LogicalType()).Value.(type) {
	case *format.DecimalType:
		if scale := int(logical.Scale); scale >= 0 && scale <= decimalPrecisionMax {
			return func(v parquet.Value) string { return decimalBound(UnscaledOf(v), scale) }
		}
	case *format.DateType:
		return func(v parquet.Value) string { return dateBound(IntegerOf(v)) }
	case *format.TimestampType:
		return timestampFormat(logical, isMax)
	case *format.StringType:
		return func(v parquet.Value) string { return stringBound(string(v.ByteArray())) }
	case nil, *format.IntType:
		return plainFormat(t.Kind(), isMax)
	}
	return nil
}

func timestampFormat(t *format.TimestampType, isMax bool) func(parquet.Value) string {
	kind, unitMicros := TimestampNTZ, int64(1)
	if t.IsAdjustedToUTC {
		kind = Timestamp
	}
	switch t.Unit.Value.(type) {
	case *format.MicroSeconds:
	case *format.MilliSeconds:
		unitMicros = 1000
	default:
		return nil
	}
	return func(v parquet.Value) string {
		if micros := v.Int64() * unitMicros; micros/unitMicros == v.Int64() {
			return timestampBound(micros, kind, isMax)
		}
		return ""
	}
}

func plainFormat(kind parquet.Kind, isMax bool) func(parquet.Value) string {
	switch kind {
	case parquet.Int96:
		return func(v parquet.Value) string {
			words := v.Int96()
			day, nanos := int64(words[2])-julianDayOfEpoch, int64(words[1])<<32|int64(words[0])
			if day < 0 || day > statsDayMax {
				return "" // Writers disagree on the calendar of old INT96 values.
			}
			return timestampBound(day*millisPerDay*1000+nanos/1000, Timestamp, isMax)
		}
	case parquet.Boolean:
		return func(v parquet.Value) string { return strconv.FormatBool(v.Boolean()) }
	case parquet.Int32, parquet.Int64:
		return func(v parquet.Value) string { return strconv.FormatInt(IntegerOf(v), 10) }
	case parquet.Float:
		// All its digits, so that it stays a bound if the column is widened.
		return func(v parquet.Value) string { return floatBound(float64(v.Float()), Double) }
	case parquet.Double:
		return func(v parquet.Value) string { return floatBound(v.Double(), Double) }
	default:
		return nil
	}
}

// IntegerOf reads a Parquet integer of either width.
func IntegerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// UnscaledOf reads a Parquet decimal in any of its forms.
func UnscaledOf(v parquet.Value) *big.Int {
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		return big.NewInt(IntegerOf(v))
	}
	data := v.ByteArray()
	unscaled := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return unscaled
}
