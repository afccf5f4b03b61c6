package values

import (
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lakeward/lakewriter/internal/jsonscan"
)

var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

// checkNumber holds the conversions to math/big and strconv.
func checkNumber(t *testing.T, text string, precision, scale int) {
	var n jsonscan.Number
	scanned := n.Scan([]byte(text), 0) == len(text)
	valid := json.Valid([]byte(text)) && strings.Trim(text, "-+.eE0123456789") == "" && text[0] != 't' && text[0] != 'f'
	if scanned != valid {
		t.Fatalf("%q: scanned %v, valid %v", text, scanned, valid)
	}
	if !valid {
		return
	}
	v, isInt := Int(&n, []byte(text))
	w, isDecimal := Decimal(&n, []byte(text), precision, scale)
	if hugeExponent.MatchString(text) {
		return
	}
	exact, _ := new(big.Rat).SetString(text)
	if want := exact.IsInt() && exact.Num().IsInt64(); isInt != want || want && v != exact.Num().Int64() {
		t.Fatalf("Int(%s) = %d, %v", text, v, isInt)
	}

	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	unscaled := new(big.Rat).Mul(exact, new(big.Rat).SetInt(power(scale)))
	got := new(big.Int).Lsh(big.NewInt(int64(w.High)), 64)
	got.Add(got, new(big.Int).SetUint64(w.Low))
	if want := unscaled.IsInt() && unscaled.Num().CmpAbs(power(precision)) < 0; isDecimal != want || want && got.Cmp(unscaled.Num()) != 0 {
		t.Fatalf("Decimal(%s, %d, %d) = %s, %v", text, precision, scale, got, isDecimal)
	}

	for _, bitSize := range []int{32, 64} {
		want, err := strconv.ParseFloat(text, bitSize)
		fits := err == nil && (!n.Integer || new(big.Rat).SetFloat64(want).Cmp(exact) == 0)
		if f, ok := Float(&n, []byte(text), bitSize); ok != fits || ok && f != want {
			t.Fatalf("Float(%s, %d) = %v, %v", text, bitSize, f, ok)
		}
		if f, ok := ShortDouble(&n); ok && bitSize == 64 && (!fits || math.Float64bits(f) != math.Float64bits(want)) {
			t.Fatalf("ShortDouble(%s) = %v", text, f)
		}
	}
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0", "-1.50", "9223372036854775808", "1e-2", "0.000e5", "01", "1."} {
		f.Add(seed, uint8(37), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, precision, scale uint8) {
		checkNumber(t, text, int(precision%DigitsMax)+1, int(scale%DigitsMax))
	})
}

func TestRandomNumbers(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|[1-9][0-9]{0,22}0{0,20})(\.[0-9]{1,18}0{0,5})?([eE][-+]?[0-9]{1,2})?`)
	for seed := range 3000 {
		checkNumber(t, numbers.Example(seed), 1+seed%DigitsMax, seed%7)
	}
}

func TestEveryDay(t *testing.T) {
	for day := int64(firstDay); day <= lastDay; day += 1 + (day&0xff)/200*37 {
		year, month, dayOfMonth := time.Unix(day*daySeconds, 0).UTC().Date()
		c := Civil{int64(year), int64(month), int64(dayOfMonth)}
		if got, ok := c.Days(); !ok || got != day {
			t.Fatalf("%v is day %d, %v; want %d", c, got, ok, day)
		}
	}
}

var timestampForm = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?(?:[Zz]| ?([-+](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)?)?$`)

func FuzzTimestamp(f *testing.F) {
	for _, seed := range []string{
		"2024-02-29", "2023-02-29", "2024-01-31T10:00", "2024-01-31 10:00:00.123456789 -0530", "0001-01-01t00:00:00+01",
		"2024-01-31T10:00:60Z", "2024-01-31T10:00:00.Z", "2024-01-31T10:00:00 ", "2024-0x-31",
	} {
		f.Add(seed)
	}
	f.Fuzz(checkTimestamp)
}

func TestUsualTimestamps(t *testing.T) {
	for at := time.Date(1969, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2102; at = at.Add(23*time.Hour + 61234567891) {
		text := at.Format(time.RFC3339Nano)
		_, usual := usualTimestamp([]byte(text))
		if got, ok := Timestamp([]byte(text), time.UTC); !ok || got != at.UnixMicro() ||
			usual != (at.Year() >= 1970 && at.Year() < 2100 && text[5:10] != "02-29") {
			t.Fatalf("Timestamp(%q) = %d, %v; usual %v", text, got, ok, usual)
		}
	}
	for _, text := range []string{"2023-02-20T20:50:50Z", "2024-10-30T10:00:00.1Z", "2000-12-31T23:59:59.123456789Z"} {
		for i := range len(text) {
			checkTimestamp(t, text[:i]+"Z")
			checkTimestamp(t, text[:i]+"0"+text[i:])
			for c := range 256 {
				checkTimestamp(t, text[:i]+string([]byte{byte(c)})+text[i+1:])
			}
		}
	}
}

// checkTimestamp rewrites each accepted form as RFC 3339 and asks package time.
func checkTimestamp(t *testing.T, text string) {
	got, ok := Timestamp([]byte(text), time.UTC)
	var want time.Time
	valid := false
	if m := timestampForm.FindStringSubmatch(text); m != nil {
		for i, fallback := range []string{2: "00:00", ":00", "+00", "00"} {
			if m[i] == "" {
				m[i] = fallback
			}
		}
		var err error
		want, err = time.Parse(time.RFC3339Nano, m[1]+"T"+m[2]+m[3]+m[4]+":"+m[5])
		valid = err == nil && want.Year() >= 1 && want.UTC().Year() >= 1 && want.UTC().Year() <= 9999
	}
	if ok != valid || ok && got != want.UnixMicro() || IsRFC3339([]byte(text)) && !ok {
		t.Fatalf("Timestamp(%q) = %d, %v; want %v, %v", text, got, ok, want, valid)
	}
}
