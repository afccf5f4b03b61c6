package delta

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	defaultIndexedColumns = 32
	defaultPrefixLength   = 32
	// prefixLengthMax keeps all that a string bound depends on, twice the prefix
	// and one more character, inside the bytes that ColumnStats promises.
	prefixLengthMax = (StatsStringBytes/utf8.UTFMax - 1) / 2

	// Readers parse only the years 1 to 9999.
	statsDayMin  = -719_162
	statsDayMax  = 2_932_896
	millisPerDay = 24 * 60 * 60 * 1000
)

// Stats returns the stats of an add action, for the columns that the table's layout
// asks for. Columns come in the schema's order, depth first, with its names in their
// paths. A bound that a reader might take wrongly is left out, which only costs speed.
func (l Layout) Stats(schema *Type, rows int64, columns []ColumnStats) string {
	prefixLength := min(prefixLengthMax,
		intProperty(l.Properties, "delta.dataSkippingStringPrefixLength", 1, defaultPrefixLength))
	var mins, maxes, nulls nestedObject
	for _, column := range l.indexedColumns(schema, columns) {
		nulls.add(column.Path, strconv.FormatInt(column.Nulls, 10))
		if column.Nulls < rows {
			low, high := bounds(column, prefixLength)
			mins.add(column.Path, low)
			maxes.add(column.Path, high)
		}
	}
	return `{"numRecords":` + strconv.FormatInt(rows, 10) +
		`,"minValues":` + mins.finish() + `,"maxValues":` + maxes.finish() + `,"nullCount":` + nulls.finish() + `}`
}

// indexedColumns returns the columns that get statistics, under their physical paths.
func (l Layout) indexedColumns(schema *Type, columns []ColumnStats) (indexed []ColumnStats) {
	list, listed := l.Properties["delta.dataSkippingStatsColumns"]
	wanted := parseColumnList(list)
	left := intProperty(l.Properties, "delta.dataSkippingNumIndexedCols", -1, defaultIndexedColumns)
	if left < 0 {
		left = len(columns)
	}
	paths := physicalPaths{layout: l, schema: schema}
	for _, column := range columns {
		if slices.ContainsFunc(l.Partitions, func(name string) bool { return strings.EqualFold(name, column.Path[0]) }) {
			continue
		}
		asked := left > 0
		if left--; listed {
			asked = within(column.Path, wanted)
		}
		if column.Path = paths.of(column.Path); asked || within(column.Path, l.Clustering) {
			indexed = append(indexed, column)
		}
	}
	return indexed
}

// Clusters reports whether the table is clustered by a column, whose path has the schema's names.
func (l Layout) Clusters(schema *Type, path []string) bool {
	return len(l.Clustering) > 0 && within((&physicalPaths{layout: l, schema: schema}).of(path), l.Clustering)
}

// within reports whether a path is one of the others, or lies below one.
func within(path []string, others [][]string) bool {
	return slices.ContainsFunc(others, func(other []string) bool {
		return len(other) <= len(path) && slices.EqualFunc(other, path[:len(other)], strings.EqualFold)
	})
}

// bounds returns a column's bounds as JSON; an empty one is left out.
func bounds(column ColumnStats, prefixLength int) (low, high string) {
	switch t := column.Type; t.Kind {
	case Byte, Short, Integer, Long:
		return both(column, func(v int64) string { return strconv.FormatInt(v, 10) })
	case Float, Double:
		// A finite bound beside a NaN or an infinity would hide that value.
		if low, high = both(column, func(v float64) string { return floatBound(v, t.Kind) }); low == "" || high == "" {
			return "", ""
		}
		// Delta Kernel tells the zeros apart when it skips files, and SQL does not, so a bound covers both.
		if low == "0.0" {
			low = "-0.0"
		}
		if high == "-0.0" {
			high = "0.0"
		}
		return low, high
	case Decimal:
		return both(column, func(v *big.Int) string { return decimalBound(v, t.Scale) })
	case Date:
		return both(column, dateBound)
	case Timestamp, TimestampNTZ:
		return bound(column.Min, func(micros int64) string { return timestampBound(micros, t.Kind, false) }),
			bound(column.Max, func(micros int64) string { return timestampBound(micros, t.Kind, true) })
	case String:
		return bound(column.Min, func(s string) string { return stringMin(s, prefixLength) }),
			bound(column.Max, func(s string) string { return stringMax(s, prefixLength) })
	default:
		return "", ""
	}
}

func both[T any](column ColumnStats, format func(T) string) (low, high string) {
	return bound(column.Min, format), bound(column.Max, format)
}

func bound[T any](value any, format func(T) string) string {
	if v, ok := value.(T); ok {
		return format(v)
	}
	return ""
}

func floatBound(v float64, kind Kind) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return ""
	}
	bits := 64
	if kind == Float {
		bits = 32
	}
	text := strconv.FormatFloat(v, 'g', -1, bits)
	if !strings.ContainsAny(text, ".e") {
		text += ".0" // "-0" would be read as an integer and lose its sign
	}
	return text
}

func decimalBound(unscaled *big.Int, scale int) string {
	if unscaled == nil {
		return ""
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, divisor).FloatString(scale)
}

func dateBound(day int64) string {
	if day < statsDayMin || day > statsDayMax {
		return ""
	}
	return time.UnixMilli(day * millisPerDay).UTC().Format(`"2006-01-02"`)
}

// timestampBound rounds outwards to the milliseconds that readers expect. The
// protocol truncates a maximum and has readers widen it, but not all of them do.
func timestampBound(micros int64, kind Kind, up bool) string {
	millis := micros / 1000
	switch rest := micros % 1000; {
	case up && rest > 0:
		millis++
	case !up && rest < 0:
		millis--
	}
	if millis < statsDayMin*millisPerDay || millis >= (statsDayMax+1)*millisPerDay {
		return ""
	}
	if kind == TimestampNTZ {
		return time.UnixMilli(millis).UTC().Format(`"2006-01-02T15:04:05.000"`)
	}
	return time.UnixMilli(millis).UTC().Format(`"2006-01-02T15:04:05.000Z"`)
}

func stringMin(s string, prefixLength int) string {
	count := 0
	for i := range s {
		if count == prefixLength {
			return stringBound(s[:i])
		}
		count++
	}
	return stringBound(s)
}

// stringMax ends a shortened string with a character above the first one dropped.
func stringMax(s string, prefixLength int) string {
	count := 0
	for i, dropped := range s {
		switch {
		case count < prefixLength:
		case count > 2*prefixLength:
			return ""
		case dropped < 0x7f:
			return stringBound(s[:i] + "\x7f")
		case dropped == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)):
			return ""
		case dropped < utf8.MaxRune:
			return stringBound(s[:i] + string(utf8.MaxRune))
		}
		count++
	}
	return stringBound(s)
}

// stringBound gives up on invalid UTF-8, which JSON would turn into another value.
func stringBound(s string) string {
	if !utf8.ValidString(s) {
		return ""
	}
	return quote(s)
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always marshals
	return string(quoted)
}

// nestedObject builds JSON objects from paths that arrive depth first.
type nestedObject struct {
	text strings.Builder
	open []string
}

func (o *nestedObject) add(path []string, value string) {
	if value == "" {
		return
	}
	parents, shared := path[:len(path)-1], 0
	for shared < min(len(parents), len(o.open)) && parents[shared] == o.open[shared] {
		shared++
	}
	if o.text.Len() > 0 {
		o.text.WriteString(strings.Repeat("}", len(o.open)-shared) + ",")
	}
	for _, name := range parents[shared:] {
		o.text.WriteString(quote(name) + ":{")
	}
	o.text.WriteString(quote(path[len(parents)]) + ":" + value)
	o.open = parents
}

func (o *nestedObject) finish() string {
	return "{" + o.text.String() + strings.Repeat("}", len(o.open)+1)
}
