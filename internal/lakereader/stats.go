package lakereader

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
)

const decimalScaleMax = 38

// compareStats fails if the log's null counts or bounds contradict a footer's.
// Either may be absent or loose, so only what is certain is a contradiction.
// Both go by physical names, and by the types that the file was written with.
func compareStats(text string, file *parquet.File) (err error) {
	defer reportPanic(&err)
	var stats struct{ MinValues, MaxValues, NullCount any }
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&stats) // Readers take broken statistics as none.
	for i, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		if leaf.MaxRepetitionLevel > 0 {
			continue
		}
		name, nulls := strings.Join(path, "."), int64(0)
		low, high := lookUp(stats.MinValues, path), lookUp(stats.MaxValues, path)
		for _, group := range file.RowGroups() {
			chunk := group.ColumnChunks()[i].(*parquet.FileColumnChunk)
			nulls += chunk.NullCount()
			least, greatest, ok := chunk.Bounds()
			if ok && low != nil && compareBound(*low, least, chunk.Type()) > 0 {
				return fmt.Errorf("column %q has values below the log's minimum, %s", name, *low)
			}
			if ok && high != nil && compareBound(*high, greatest, chunk.Type()) < 0 {
				return fmt.Errorf("column %q has values above the log's maximum, %s", name, *high)
			}
		}
		// A footer without a count reads as 0.
		if count := lookUp(stats.NullCount, path); count != nil && nulls > 0 && *count != strconv.FormatInt(nulls, 10) {
			return fmt.Errorf("column %q has %d nulls, and the log says %s", name, nulls, *count)
		}
	}
	return nil
}

func lookUp(value any, path []string) *string {
	for _, name := range path {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	switch value := value.(type) {
	case string:
		return &value
	case json.Number:
		return new(value.String())
	}
	return nil
}

// compareBound returns 0 where it cannot tell.
func compareBound(logged string, stored parquet.Value, t parquet.Type) int {
	if toTime := clock(t); toTime != nil {
		if at, ok := parseTime(logged); ok {
			return cmp.Compare(at.UnixMilli(), toTime(stored).UnixMilli())
		}
		return 0
	}
	if annotation, ok := logicalType(t).(*format.DecimalType); ok {
		if bound, ok := new(big.Rat).SetString(logged); ok && annotation.Scale >= 0 && annotation.Scale <= decimalScaleMax {
			return bound.Cmp(new(big.Rat).SetFrac(delta.UnscaledOf(stored), powerOfTen(int(annotation.Scale))))
		}
		return 0
	}
	switch name := t.String(); {
	case name == "STRING":
		// Either side may be cut short, with its last character raised.
		const shortestCut, characterBytes = 16, 4
		text := string(stored.ByteArray())
		n := min(len(logged), len(text))
		if n >= shortestCut {
			n -= characterBytes
		}
		return strings.Compare(logged[:n], text[:n])
	case name == "DATE":
		if day, ok := parseTime(logged); ok {
			return day.Compare(days(t)(stored))
		}
	case name == "FLOAT":
		if f, err := strconv.ParseFloat(logged, 32); err == nil && !math.IsNaN(f) && !math.IsNaN(float64(stored.Float())) {
			return cmp.Compare(float32(f), stored.Float())
		}
	case name == "DOUBLE":
		if f, err := strconv.ParseFloat(logged, 64); err == nil && !math.IsNaN(f) && !math.IsNaN(stored.Double()) {
			return cmp.Compare(f, stored.Double())
		}
	case strings.HasPrefix(name, "INT") && t.Kind() != parquet.Int96:
		if n, err := strconv.ParseInt(logged, 10, 64); err == nil && t.Kind() == parquet.Int32 {
			return cmp.Compare(n, int64(stored.Int32()))
		} else if err == nil {
			return cmp.Compare(n, stored.Int64())
		}
	}
	return 0
}
