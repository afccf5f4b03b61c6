package check

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/config"
)

func TestReadSample(t *testing.T) {
	for _, c := range []struct {
		format     config.Format
		text, want string
	}{
		{"auto", "\ufeff{\"a\":1}\r\n\r\n \n{\"a\":2}", `1:{"a":1}|4:{"a":2}|`},
		{"auto", "{\n \"a\": 1\n},\n{\n}{\n}\n", "1:{\n \"a\": 1\n}|4:{\n}|5:{\n}|"},
		{"json", " [{\"a\":1},\n {\"a\":2}, 3]\n", `1:{"a":1}|2:{"a":2}|2:3|`},
		{"auto", "{}\r{}\r", "1:{}|2:{}|"},
		{"auto", "[1]\n[2]\n", "1:[1]|2:[2]|"},
		{"auto", "{\"a\":\n{\"a\":2}\n{\"a\":3} x\n", `1:{"a":|2:{"a":2}|3:{"a":3} x|`},
		{"auto", "\xff\xfe{\x00}\x00\r\x00\n\x00\xe9\x00", "1:{}|2:é|"},
		{"auto", "\x00{\x00}", "1:{}|"},
		{"auto", "  caf\xe9 \n", "1:  caf\xe9 |"},
		{"auto", "\ufeffcaf\xe9", "1:caf\xe9|"},
		{"text", "{\n}\n", "1:{|2:}|"},
		{"bytes", "\xff\xfea\x00", "1:\xff\xfea\x00|"},
		{"auto", "\r\n", "it has no records"},
		{"auto", strings.Repeat("a\n", sampleRecordsMax+1), "it has more than 10000 records"},
		{"auto", strings.Repeat("a", sampleBytesMax+1), "it is over the limit of 4 MiB"},
	} {
		records, err := readSample(strings.NewReader(c.text), c.format)
		got := ""
		for _, r := range records {
			got += fmt.Sprintf("%d:%s|", r.line, r.value)
		}
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ";")
		}
		if got != c.want {
			t.Errorf("%.60q: got %.60q, want %q", c.text, got, c.want)
		}
	}
}

// FuzzSplit holds that nothing but separators is dropped.
func FuzzSplit(f *testing.F) {
	f.Add([]byte("{\n\"a\":1},{\n}\r\ntext\n{"))
	f.Add([]byte(`[{"a":[1]}, "b" ,3]`))
	content := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", ",", "", "[", "", "]", "")
	f.Fuzz(func(t *testing.T, data []byte) {
		var joined []byte
		records := split(data, true)
		for _, r := range records {
			if joined = append(joined, r.value...); len(r.value) == 0 || r.line > 1+bytes.Count(data, []byte("\n")) {
				t.Fatalf("record %q at line %d", r.value, r.line)
			}
		}
		if len(records) <= sampleRecordsMax && content.Replace(string(joined)) != content.Replace(string(data)) {
			t.Fatalf("the records are %q", joined)
		}
	})
}
