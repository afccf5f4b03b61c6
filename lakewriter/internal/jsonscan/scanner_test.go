package jsonscan

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var nonFinite = regexp.MustCompile(`NaN|Infinity`)

func checkScan(t *testing.T, data []byte) {
	s := Scanner{Data: data}
	start := Space(data, 0)
	end := s.Skip(start, 0)
	scanned := end != Failed && Space(data, end) == len(data)
	valid := json.Valid(data) && utf8.Valid(data)
	switch {
	case scanned && !json.Valid(AppendCompact(nil, data[start:end], true)):
		t.Fatalf("%q compacts to %q", data, AppendCompact(nil, data[start:end], true))
	case scanned && !valid && !nonFinite.Match(data), !scanned && valid && !strings.HasPrefix(s.Fault(), "nested"):
		t.Fatalf("%q: scanned %v, valid %v: %s", data, scanned, valid, s.Fault())
	case !scanned || !valid:
		return
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil || !bytes.Equal(compact.Bytes(), AppendCompact(nil, data[start:end], true)) {
		t.Fatalf("%q compacts to %q", data, AppendCompact(nil, data[start:end], true))
	}
	var want string
	if data[start] == '"' && json.Unmarshal(data, &want) == nil {
		got, whole := Unescape(nil, data[start+1:end-1])
		if whole && string(got) != want || !whole && !strings.ContainsRune(want, utf8.RuneError) {
			t.Fatalf("%q unescapes to %q, %v", data, got, whole)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`{"a": [1, -2.5e3, true, null]}`, `"\ud83d\ude00 \ud83d \/ é"`, `[NaN, -Infinity]`, `{"a":1,}`, `-`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkScan)
}

// The string scanner takes eight bytes at a time, so each byte is tried in each lane.
func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for place := range 18 {
		for b := range 256 {
			for _, tail := range []string{`"`, `n"`, "\xa9\"", `nabcdefgh"`, `"         `} {
				checkScan(t, append(append([]byte(`"`+strings.Repeat("x", place)), byte(b)), tail...))
			}
		}
	}
}
