//go:build interop

package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakeward/internal/delta"
	"lakeward/internal/spark"
)

// filledValue returns the JSON of the n-th value of a type, with nothing in it left out.
func filledValue(t *delta.Type, n int) string {
	moment := time.Date(1969, time.December, 30, 23, 59, 59, 123456000, time.UTC).AddDate(0, 0, n)
	switch t.Kind {
	case delta.Boolean:
		return fmt.Sprint(n%2 == 0)
	case delta.Byte, delta.Short, delta.Integer:
		return fmt.Sprint(n%200 - 100)
	case delta.Long:
		return fmt.Sprint(1<<53 + n)
	case delta.Float, delta.Double:
		return fmt.Sprintf("%d.25", n-2)
	case delta.Decimal:
		digits := strings.Repeat("9", t.Precision-1) + fmt.Sprint(n%9+1)
		return fmt.Sprintf("%s%se-%d", strings.Repeat("-", n%2), digits, t.Scale)
	case delta.String:
		return fmt.Sprintf(`"é/%d %%:="`, n)
	case delta.Binary:
		return `"` + base64.StdEncoding.EncodeToString([]byte{0xff, 0, byte(n)}) + `"`
	case delta.Date:
		return moment.Format(`"2006-01-02"`)
	case delta.Timestamp:
		return moment.Format(`"2006-01-02T15:04:05.000000Z"`)
	case delta.TimestampNTZ:
		return moment.Format(`"2006-01-02T15:04:05.000000"`)
	case delta.Variant:
		return fmt.Sprintf(`{"z":%d,"a":[1.5,"é",null,true,{"deep":9007199254740993}]}`, n)
	case delta.Array:
		return "[" + filledValue(t.Element, n) + "," + filledValue(t.Element, n+1) + "]"
	case delta.Map:
		entries := make([]string, 2)
		for i := range entries {
			entries[i] = fmt.Sprintf("%q:%s", strings.Trim(filledValue(t.Key, n+i), `"`), filledValue(t.Element, n+i))
		}
		return "{" + strings.Join(entries, ",") + "}"
	case delta.Struct:
		return objectOf(t, func(field *delta.Type) string { return filledValue(field, n) })
	}
	panic("no value for " + t.String())
}

func objectOf(t *delta.Type, value func(*delta.Type) string) string {
	fields := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = fmt.Sprintf("%q:%s", f.Name, value(f.Type))
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// sparkRows is what Spark read from a table.
type sparkRows struct {
	Rows  []string
	Error string
}

func readWithSpark(t *testing.T, tables ...string) []sparkRows {
	t.Helper()
	return decodeAll[[]sparkRows](t, []byte(spark.Shared(t).Script(t, "testdata/spark_rows.py", tables...)))[0]
}

// expectSameValues compares rows of JSON in any order, and however they spell their numbers and times.
func expectSameValues(t *testing.T, what string, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(spelledAlike(t, want), spelledAlike(t, got)); diff != "" {
		t.Errorf("%s: %d rows for %d (-want +got):\n%.3000s", what, len(got), len(want), diff)
	}
}

func spelledAlike(t *testing.T, rows []string) []string {
	t.Helper()
	spelled := make([]string, len(rows))
	for i, row := range rows {
		var value any
		decoder := json.NewDecoder(strings.NewReader(row))
		decoder.UseNumber()
		must(t, decoder.Decode(&value))
		text, err := json.Marshal(respell(value))
		must(t, err)
		spelled[i] = string(text)
	}
	slices.Sort(spelled)
	return spelled
}

func respell(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = respell(v[key])
		}
	case []any:
		for i := range v {
			v[i] = respell(v[i])
		}
	case json.Number:
		number, _ := new(big.Rat).SetString(v.String())
		digits, _ := number.FloatPrec()
		return json.Number(number.FloatString(digits))
	case string:
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999"} {
			if moment, err := time.Parse(layout, v); err == nil {
				return moment.Format(layout)
			}
		}
	}
	return value
}
