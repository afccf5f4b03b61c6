package objects

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func split(text string) (found []string, err error) {
	err = Split([]byte(text), func(object []byte) error {
		found = append(found, string(object))
		return nil
	})
	return found, err
}

var goodTexts = map[string][]string{
	`{}`:                                   {`{}`},
	`[]`:                                   nil,
	"\ufeff\r\n{\"a\":1}\r\n\r\n{}\r\n":    {`{"a":1}`, `{}`},
	"{}\n\ufeff{}":                         {`{}`, `{}`},
	`{"a":1}{"a":{"b":[{}]}} {}`:           {`{"a":1}`, `{"a":{"b":[{}]}}`, `{}`},
	"[ {\"a\":\"]\"} ,\n{} ]\n[{}]":        {`{"a":"]"}`, `{}`, `{}`},
	`{"}":"{\"}\\"}{"\\\"":"\u007d"}`:      {`{"}":"{\"}\\"}`, `{"\\\"":"\u007d"}`},
	"{\n \"a\":\n {},\"b\":[\n{},\n\n{}]}": {"{\n \"a\":\n {},\"b\":[\n{},\n\n{}]}"},
	"{} {}\n{}[{}]\n{\"a\":{}\n}\n{\"{\":1} \r\n{}": {`{}`, `{}`, `{}`, `{}`, "{\"a\":{}\n}", `{"{":1}`, `{}`},
	// A broken line that looks whole takes no other with it.
	"{\"a\":{}\n{}": {`{"a":{}`, `{}`},
	// The table path reads the first and rejects the second.
	`{"a":NaN}{"a":,}`: {`{"a":NaN}`, `{"a":,}`},
}

func TestSplit(t *testing.T) {
	for text, want := range goodTexts {
		if got, err := split(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestEveryCharacterAtEveryDistance(t *testing.T) {
	for distance := range nearBytes + 20 {
		for c := range rune(256) {
			value, _ := json.Marshal(strings.Repeat("x", distance) + string(c))
			object := `{"a":` + string(value) + `,"b":{"":"}"}}`
			if got, err := split(object + object); err != nil || !slices.Equal(got, []string{object, object}) {
				t.Fatalf("%q: got %q, %v", object, got, err)
			}
		}
	}
}

func TestFaultsAreNamedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"id=1&name=Ada":                      `line 1, column 1: expected a JSON object, found "id=1&name=Ada"`,
		"\ufeff{id:1}":                       `line 1, column 2: expected a name in double quotes, found "id:1}"`,
		"{\"é\":1},\n{}":                     `line 1, column 8: expected a JSON object, found ","`,
		"[{},\n1]":                           `line 2, column 1: expected a JSON object, found "1]"`,
		"[{},]":                              `line 1, column 5: expected a JSON object`,
		"[[{}]]":                             `line 1, column 2: expected a JSON object`,
		"[{}{}]":                             `line 1, column 4: expected a comma or the array's ]`,
		"{}}":                                `line 1, column 3: expected a JSON object`,
		"\n[{},{}":                           `line 2, column 1: the array that begins here has no end`,
		"{}\n{\"a\":\"\\":                    `line 2, column 1: the object that begins here has no end`,
		"{\"a\":\"cut\n{}\nshort\"}":         `line 1, column 10: the line ends inside a string`,
		"{\"a\":\"cut\\\n{}\"}":              `line 1, column 11: the line ends inside a string`,
		"{}\n{\"a\":1\n{}\n\"b\":2}":         `line 2, column 1: the object that begins here has no end`,
		"{\"a\":\n{\"b\":1}\n{\"b\":2}\n2}}": `line 1, column 1: the object that begins here has no end`,
	} {
		if _, err := split(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// decoded is what encoding/json finds in a text that has only objects and arrays of them.
func decoded(text string) (found []string, ok bool) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return found, errors.Is(err, io.EOF)
		}
		values := []json.RawMessage{value}
		if value[0] == '[' {
			values = nil
			_ = json.Unmarshal(value, &values)
		}
		for _, v := range values {
			if v[0] != '{' {
				return nil, false
			}
			found = append(found, string(v))
		}
	}
}

func FuzzSplit(f *testing.F) {
	for text := range goodTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := split(text)
		want, valid := decoded(text)
		if valid && (err != nil || !slices.Equal(got, want)) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		kept := func(s string) string {
			return strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", "[", "", "]", "", ",", "", byteOrderMark, "").Replace(s)
		}
		if err == nil && kept(strings.Join(got, "")) != kept(text) {
			t.Fatalf("%q is not all of the text", got)
		}
	})
}

func FuzzUTF16(f *testing.F) {
	f.Add("é\U0001f600\ufffd", true, false)
	f.Add("\x00\xd8a\x00", false, true)
	f.Fuzz(func(t *testing.T, rest string, bigEndian, marked bool) {
		text := "{" + strings.ToValidUTF8(rest, "")
		if marked {
			text = byteOrderMark + text
		}
		encoding := unicode.UTF16(unicode.Endianness(!bigEndian), unicode.IgnoreBOM)
		encoded, _ := encoding.NewEncoder().Bytes([]byte(text))
		if got, err := FromUTF16(encoded); !IsUTF16(encoded) || err != nil || string(got) != text {
			t.Fatalf("got %q, %v; want %q", got, err, text)
		}
		// Whatever is accepted has lost nothing.
		raw := []byte(string(encoded[:2]) + rest)
		if got, err := FromUTF16(raw); err == nil {
			if back, _ := encoding.NewEncoder().Bytes(got); !utf8.Valid(got) || !bytes.Equal(back, raw) {
				t.Fatalf("%q became %q", raw, got)
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	var wide strings.Builder
	for i := range 100 {
		fmt.Fprintf(&wide, `"column_%d":%d.25,`, i, i)
	}
	for name, line := range map[string]string{
		"wide":    `{` + wide.String() + `"id":1}`,
		"event":   `{"id":12345,"at":"2026-01-01T10:00:00.123Z","kind":"page_view","user":{"id":991,"name":"Ada Lovelace","country":"GB"},"path":"/products/1234/reviews","tags":["a","b"],"amount":12.5,"ok":true,"agent":"Mozilla/5.0 (X11; Linux x86_64)"}`,
		"nested":  `{"id":12345,"user":{"name":"Ada","place":{"x":1.5,"y":2.5}},"tags":[{"k":"a"},{"k":"b"}]}`,
		"escaped": `{"id":12345,"payload":"{\"user\":{\"name\":\"Ada\"},\"tags\":[\"a\",\"b\"]}"}`,
	} {
		text := bytes.Repeat([]byte(line+"\n"), 1<<20/len(line))
		b.Run(name+"/array", func(b *testing.B) {
			array := []byte("[" + strings.Repeat(line+",", 1<<20/len(line)) + "{}]")
			b.SetBytes(int64(len(array)))
			for b.Loop() {
				_ = Split(array, func([]byte) error { return nil })
			}
		})
		b.Run(name+"/lines", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if err := Split(text, func([]byte) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/encoding-json", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for line := range bytes.Lines(text) {
					json.Valid(line)
				}
			}
		})
	}
}
