package variant

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go/variant"

	"lakeward/lakewriter/internal/jsonscan"
)

func decode(t testing.TB, cell []byte) library.Value {
	t.Helper()
	value, metadata := Split(cell)
	keys, err := library.DecodeMetadata(metadata)
	if err != nil {
		t.Fatal(err)
	}
	v, err := library.Decode(keys, value)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// number returns a numeric variant's type and text.
func number(v library.Value) (kind, text string) {
	unscaled := big.NewInt(v.Int())
	switch v.Type() {
	case library.PrimitiveDouble:
		return "double", strconv.FormatFloat(v.FloatValue(), 'g', -1, 64)
	case library.PrimitiveDecimal4:
		kind = "decimal4"
	case library.PrimitiveDecimal8:
		kind = "decimal8"
	case library.PrimitiveDecimal16:
		stored := v.Decimal16Value()
		slices.Reverse(stored[:])
		if kind = "decimal16"; unscaled.SetBytes(stored[:]).Bit(127) == 1 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), 128))
		}
	default:
		return "integer", unscaled.String()
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale())), nil)
	return kind, new(big.Rat).SetFrac(unscaled, unit).FloatString(int(v.Scale()))
}

func TestNumbersAreExactOrRefused(t *testing.T) {
	nines := strings.Repeat("9", 38)
	var e Encoder
	for text, want := range map[string]string{
		"-9223372036854775808":          "integer -9223372036854775808",
		"9223372036854775808":           "decimal16 9223372036854775808",
		"-" + nines:                     "decimal16 -" + nines,
		"1.50":                          "decimal4 1.50",
		"0.0000000001":                  "decimal8 0.0000000001",
		"-0." + nines:                   "decimal16 -0." + nines,
		"1." + strings.Repeat("0", 50):  "double 1",
		"-0.0":                          "double -0",
		"1e3":                           "double 1000",
		"5e-324":                        "double 5e-324",
		"-Infinity":                     "double -Inf",
		"NaN":                           "double NaN",
		"1.2345678901234567890123e5":    "decimal16 123456.78901234567890123",
		"9007199254740993e0":            "decimal8 9007199254740993",
		nines + "9":                     "",
		"1" + strings.Repeat("0", 40):   "",
		"0." + nines + "9":              "",
		"1e400":                         "",
		"1e-400":                        "",
		"1.2345678901234567890123e-100": "",
	} {
		got := ""
		if cell, ok := e.Append(nil, []byte(text)); ok {
			kind, digits := number(decode(t, cell))
			got = kind + " " + digits
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestRefusalsLeaveNoTrace(t *testing.T) {
	var e Encoder
	clean, _ := e.Append([]byte("before"), []byte(`{"z":1}`))
	for _, text := range []string{
		`{"a":1,"b":[{"c":1,"\u0063":2}]}`, `{"a":["\ud83d"]}`, `{"a":{"\ud83d":1}}`, `{"a":[1e999]}`,
		`"` + strings.Repeat("x", BytesMax) + `"`, `{"` + strings.Repeat("x", BytesMax) + `":1}`,
	} {
		dst, ok := e.Append([]byte("before"), []byte(text))
		if after, _ := e.Append(dst, []byte(`{"z":1}`)); ok || !bytes.Equal(after, clean) {
			t.Errorf("%.40s: taken is %v, and the next cell is %.60q", text, ok, after)
		}
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	var e Encoder
	var cell []byte
	text := []byte(`{"id":12345,"price":19.99,"rate":1e-9,"tags":["a\n","b"],"o":{"x":null,"y":true}}`)
	if count := testing.AllocsPerRun(10, func() { cell, _ = e.Append(cell[:0], text) }); count > 0 {
		t.Errorf("%v allocations for each value", count)
	}
}

// differs compares a variant with what encoding/json has read.
func differs(v library.Value, want any) error {
	switch want := want.(type) {
	case map[string]any:
		fields := v.ObjectValue().Fields
		if v.Basic() != library.BasicObject || len(fields) != len(want) {
			break
		}
		for _, f := range fields {
			if member, ok := want[f.Name]; !ok || differs(f.Value, member) != nil {
				return fmt.Errorf("key %q: %v is not %v", f.Name, f.Value.GoValue(), member)
			}
		}
		return nil
	case []any:
		if v.Basic() == library.BasicArray && slices.EqualFunc(v.ArrayValue().Elements, want, func(e library.Value, w any) bool { return differs(e, w) == nil }) {
			return nil
		}
	case json.Number:
		_, text := number(v)
		if f, _ := want.Float64(); f == 0 && strings.Trim(strings.Split(strings.ToLower(string(want)), "e")[0], "-0.") == "" {
			want = "0" // Its exponent may be too large for a Rat.
		}
		got, _ := new(big.Rat).SetString(text)
		if exact, ok := new(big.Rat).SetString(string(want)); ok && got.Cmp(exact) == 0 {
			return nil
		}
	default:
		if v.GoValue() == want {
			return nil
		}
	}
	return fmt.Errorf("%v is not %v", v.GoValue(), want)
}

func FuzzAppend(f *testing.F) {
	for _, seed := range []string{
		`{"b":[1,-2.50,3e-7,null],"a":{"b":"\u00e9\n","":true}}`, ` [ 18446744073709551616 , { } ]`, `0.1234567890123456789012e3`, `{"a":1,"a":2}`, `0e999`,
	} {
		f.Add([]byte(seed))
	}
	var e Encoder
	f.Fuzz(func(t *testing.T, text []byte) {
		text = text[jsonscan.Space(text, 0):]
		if scan := (jsonscan.Scanner{Data: text}); scan.Skip(0, 0) != len(text) {
			return
		}
		cell, ok := e.Append(nil, text)
		if !ok {
			return
		}
		v := decode(t, cell)
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var want any
		if decoder.Decode(&want) != nil {
			return // It has NaN or an infinity.
		}
		if err := differs(v, want); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	})
}
