package delta

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBounds(t *testing.T) {
	a32, top := strings.Repeat("a", 32), "\U0010FFFF"
	for _, test := range []struct {
		typeName  string
		min, max  any
		low, high string
	}{
		// No number passes through a float: https://github.com/delta-io/delta-rs/pull/4757
		{"long", int64(math.MinInt64), int64(9007199254740993), "-9223372036854775808", "9007199254740993"},
		{"long", nil, nil, "", ""},
		{"double", math.Copysign(0, -1), 1e300, "-0.0", "1e+300"},
		{"double", 0.0, 0.0, "-0.0", "0.0"},
		{"float", math.Copysign(0, -1), math.Copysign(0, -1), "-0.0", "0.0"},
		{"float", float64(float32(0.1)), 5.0, "0.1", "5.0"},
		// https://github.com/delta-io/delta/pull/7101, https://github.com/delta-io/delta-rs/issues/1411
		{"double", 1.0, math.NaN(), "", ""},
		{"double", 1.0, math.Inf(1), "", ""},
		{"double", 1.0, nil, "", ""},
		{"decimal(18,0)", big.NewInt(-1), big.NewInt(999999999999999999), "-1", "999999999999999999"},
		// No exponent: https://github.com/delta-io/delta-rs/issues/2221
		{"decimal(32,16)", big.NewInt(-5), big.NewInt(0), "-0.0000000000000005", "0.0000000000000000"},
		{"date", int64(statsDayMin), int64(statsDayMax), `"0001-01-01"`, `"9999-12-31"`},
		{"date", int64(statsDayMin - 1), int64(statsDayMax + 1), "", ""},
		// Three digits, and a maximum that is one: https://github.com/delta-io/delta-rs/issues/4659,
		// https://github.com/delta-io/delta/issues/7444, https://github.com/delta-io/delta-rs/pull/3288
		{"timestamp_ntz", int64(-1), int64(53080758), `"1969-12-31T23:59:59.999"`, `"1970-01-01T00:00:53.081"`},
		{"timestamp", int64(298677), int64(53080758), `"1970-01-01T00:00:00.298Z"`, `"1970-01-01T00:00:53.081Z"`},
		{"timestamp", int64(123000), int64(123000), `"1970-01-01T00:00:00.123Z"`, `"1970-01-01T00:00:00.123Z"`},
		{"timestamp", int64(-1), int64(-1), `"1969-12-31T23:59:59.999Z"`, `"1970-01-01T00:00:00.000Z"`},
		{"timestamp", int64(math.MinInt64), int64(253402300799999999), "", ""},
		{"string", "", a32, `""`, quote(a32)},
		{"string", a32 + "aa", a32 + "aa", quote(a32), quote(a32 + "\x7f")},
		{"string", strings.Repeat("é", 40), a32 + "éé", quote(strings.Repeat("é", 32)), quote(a32 + top)},
		{"string", "a", a32 + "\x7f", `"a"`, quote(a32 + top)},
		{"string", "a", a32 + top + "b", `"a"`, quote(a32 + top + "\x7f")},
		{"string", "a", a32 + strings.Repeat(top, 40), `"a"`, ""},
		{"string", "\xff", a32 + "\xff", "", ""},
		{"boolean", int64(0), int64(1), "", ""},
		{"variant", "a", "b", "", ""},
		{"binary", "a", "b", "", ""},
	} {
		columnType, err := parseTypeName(test.typeName)
		must(t, err)
		low, high := bounds(ColumnStats{Type: columnType, Min: test.min, Max: test.max}, defaultPrefixLength)
		equal(t, fmt.Sprint(test.typeName, test.min, test.max), []string{low, high}, []string{test.low, test.high})
	}
}

func TestStringBoundsHoldTheValue(t *testing.T) {
	values := rapid.OneOf(
		rapid.StringOfN(rapid.RuneFrom([]rune("\x00a~\x7fé\uFFFD\U0010FFFE\U0010FFFF")), 0, 200, -1),
		rapid.StringOfN(rapid.RuneFrom([]rune("\U0010FFFF")), 120, 140, -1))
	for seed := range 500 {
		value := strings.Repeat("a", seed%4) + values.Example(seed)
		cut := value[:min(len(value), StatsStringBytes)]
		text := encodeStats(1, []ColumnStats{{Path: []string{"s"}, Type: stringType, Min: cut, Max: cut}},
			map[string]string{"delta.dataSkippingStringPrefixLength": fmt.Sprint(seed % 150)})
		var stats struct{ MinValues, MaxValues struct{ S *string } }
		must(t, json.Unmarshal([]byte(text), &stats))
		if low, high := stats.MinValues.S, stats.MaxValues.S; low == nil || *low > value || (high != nil && *high < value) {
			t.Fatalf("seed %d: %+q is outside %+q", seed, value, text)
		}
	}
}

// A column of nulls has no bounds, and nulls beside a value do not move them:
// https://github.com/trinodb/trino/pull/13404
func TestStatsColumns(t *testing.T) {
	column := func(nulls int64, path ...string) ColumnStats {
		return ColumnStats{Path: path, Type: longType, Nulls: nulls, Min: int64(5), Max: int64(5)}
	}
	columns := []ColumnStats{column(2, "s", "t", "a"), column(1, "s", "t", "b"), column(0, "s", "c"), column(2, "u", "a"), column(0, "x.`y")}
	stats := func(values, nulls string) string {
		return `{"numRecords":2,"minValues":` + values + `,"maxValues":` + values + `,"nullCount":` + nulls + `}`
	}
	for _, test := range []struct{ property, value, want string }{
		{"", "", stats(`{"s":{"t":{"b":5},"c":5},"x.`+"`"+`y":5}`, `{"s":{"t":{"a":2,"b":1},"c":0},"u":{"a":2},"x.`+"`"+`y":0}`)},
		{"delta.dataSkippingNumIndexedCols", "1", stats(`{}`, `{"s":{"t":{"a":2}}}`)},
		{"delta.dataSkippingNumIndexedCols", "0", stats(`{}`, `{}`)},
		{"delta.dataSkippingStatsColumns", "U, s.c", stats(`{"s":{"c":5}}`, `{"s":{"c":0},"u":{"a":2}}`)},
		{"delta.dataSkippingStatsColumns", "`x.``y`,`", stats("{\"x.`y\":5}", "{\"x.`y\":0}")},
	} {
		equal(t, test.value, encodeStats(2, columns, map[string]string{test.property: test.value}), test.want)
	}

	columns = nil
	for i := range 40 {
		columns = append(columns, column(2, fmt.Sprint("c", i)))
	}
	equal(t, "by default", strings.Count(encodeStats(2, columns, nil), `"c`), 32)
	all := map[string]string{"delta.dataSkippingNumIndexedCols": "-1"}
	equal(t, "with -1", strings.Count(encodeStats(2, columns, all), `"c`), 40)
}
