package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func pipe(t testing.TB, content string) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.WriteString(w, content) // a reader may stop early
		_ = w.Close()
	}()
	t.Cleanup(func() { _ = r.Close(); <-done })
	return r
}

type outcome struct {
	records, notices string
	// openErr comes before any record.
	openErr, readErr error
}

func readAll(t testing.TB, o Options, name string, stdin *os.File) (out outcome) {
	t.Helper()
	r, err := NewReader(o, stdin)
	if err != nil {
		return outcome{openErr: err}
	}
	r.Notice = func(text string) { out.notices += text + "\n" }
	file, err := r.Open(t.Context(), name)
	if out.openErr = err; err != nil {
		return out
	}
	var records strings.Builder
	out.readErr = file.Read(t.Context(), func(record []byte, _ int64) error {
		records.Write(record)
		records.WriteByte('\n')
		return nil
	})
	out.records = records.String()
	return out
}

// example is a file, and the records that it gives or the refusal that it gets.
type example struct {
	name, content string
	options       Options
	// records has them on lines. notice and refusal are patterns; without one there must be none.
	records, notice, refusal string
}

func (e example) check(t *testing.T, fileName string) {
	t.Helper()
	got := readAll(t, e.options, write(t, fileName, e.content), nil)
	if e.refusal != "" {
		if got.openErr == nil || !regexp.MustCompile(e.refusal).MatchString(got.openErr.Error()) {
			t.Errorf("%s: want a refusal like %s before any record, got %+v", e.name, e.refusal, got)
		}
		return
	}
	if got.openErr != nil || got.readErr != nil || strings.TrimSpace(got.records) != strings.TrimSpace(e.records) {
		t.Errorf("%s: %v\ngot\n%swant\n%s", e.name, errors.Join(got.openErr, got.readErr), got.records, e.records)
	}
	if (e.notice == "") != (got.notices == "") || !regexp.MustCompile(e.notice).MatchString(got.notices) {
		t.Errorf("%s: want a notice like %q, got %q", e.name, e.notice, got.notices)
	}
}

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	out, err := e.NewEncoder().String(text)
	must(t, err)
	return out
}

func gzipped(t testing.TB, text string) string {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, text)
	must(t, errors.Join(err, w.Close()))
	return b.String()
}

func zstandard(t testing.TB, text string) string {
	t.Helper()
	w, err := zstd.NewWriter(nil)
	must(t, err)
	return string(w.EncodeAll([]byte(text), nil))
}

func TestEveryEncodingLineEndAndCompressionGivesTheSameRecords(t *testing.T) {
	const want = `{"id":1,"name":"Zoë 👩‍🎨\nB"}` + "\n" + `{"id":2,"name":"笨"}` + "\n"
	texts := map[string]string{
		"CSV":        "id,name\n1,\"Zoë 👩‍🎨\nB\"\n\n2,笨\n",
		"JSON Lines": want,
		"JSON array": "\n[\n  {\n    \"id\": 1,\n    \"name\": \"Zoë 👩‍🎨\\nB\"\n  },\n  {\"id\": 2, \"name\": \"笨\"}\n]",
	}
	encodings := []encoding.Encoding{
		utf.UTF8, utf.UTF8BOM, utf.UTF16(utf.LittleEndian, utf.UseBOM), utf.UTF16(utf.BigEndian, utf.UseBOM),
		utf.UTF16(utf.LittleEndian, utf.IgnoreBOM), utf.UTF16(utf.BigEndian, utf.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	}
	for kind, text := range texts {
		for _, e := range encodings {
			for _, end := range []string{"\n", "\r\n", "\r"} {
				plain := encoded(t, e, strings.ReplaceAll(text, "\n", end))
				half := len(plain) / 2
				for i, content := range []string{plain, gzipped(t, plain[:half]) + gzipped(t, plain[half:]), zstandard(t, plain)} {
					for _, got := range []outcome{readAll(t, Options{}, write(t, "data", content), nil), readAll(t, Options{}, "-", pipe(t, content))} {
						if got != (outcome{records: want}) {
							t.Errorf("%s in %v with %q, compression %d: %+v", kind, e, end, i, got)
						}
					}
				}
			}
		}
	}
}

func TestOtherEncodingsAreNeverGuessed(t *testing.T) {
	const hint = `line 2: the byte 0x.. is not UTF-8; .* --encoding windows-1252, or else name`
	file := func(e encoding.Encoding, name string) string { return encoded(t, e, "id,name\n1,"+name+"\n") }
	for _, c := range []struct {
		label string
		e     encoding.Encoding
		name  string
	}{
		{"windows-1250", charmap.Windows1250, "Dvořák"},
		{"windows-1251", charmap.Windows1251, "Гера"},
		{"windows-1251", charmap.Windows1251, "plan в"},
		{"windows-1254", charmap.Windows1254, "Işık"},
		{"windows-1252", charmap.Windows1252, "Crème"},
		{"macintosh", charmap.Macintosh, "José Müller"},
		{"cp850", charmap.CodePage850, "José"},
		{"shift_jis", japanese.ShiftJIS, "嘉実表"},
		{"gbk", simplifiedchinese.GBK, "笨喉"},
	} {
		example{name: c.label, content: file(c.e, c.name), refusal: hint}.check(t, "a.csv")
		example{name: c.label, content: file(c.e, c.name), options: Options{Encoding: c.label}, records: `{"id":1,"name":"` + c.name + `"}`}.check(t, "a.csv")
	}
	const western = "José’s Größe – 5 €"
	for _, e := range []example{
		{name: "Windows-1252", content: file(charmap.Windows1252, western), records: `{"id":1,"name":"` + western + `"}`, notice: "read as Windows-1252; --encoding"},
		{name: "JSON in Windows-1252", content: "{\"a\":\"Zo\xeb\"}", records: `{"a":"Zoë"}`, notice: "read as Windows-1252"},
		{name: "UTF-8 by the user's word", content: file(charmap.Windows1252, western), options: Options{Encoding: "utf8"}, refusal: hint},
		{name: "two encodings", content: "id,name\n1,Zo\xeb\n2,Zoë\n", refusal: hint},
		{name: "a mark overrules the option", content: "\ufeffid,name\n1,Zoë", options: Options{Encoding: "latin1"}, records: `{"id":1,"name":"Zoë"}`},
		{name: "half a surrogate pair", content: encoded(t, utf.UTF16(utf.LittleEndian, utf.UseBOM), "id,name\n1,") + "\x3d\xd8\n\x00", refusal: "line 2: .* mean no character"},
	} {
		e.check(t, "a")
	}
}

func TestFilesOfOtherKinds(t *testing.T) {
	whole := gzipped(t, "id,n\n1,2\n")
	for _, e := range []example{
		{name: "empty", notice: "has no records"},
		{name: "only a mark", content: "\ufeff\r\n", notice: "has no records"},
		{name: "workbook", content: "PK\x03\x04...", refusal: "save the sheet as CSV"},
		{name: "a download's error page", content: "<!DOCTYPE html>\n<p>Not found\n", refusal: "web page"},
		{name: "fence", content: "```csv\nid\n1\n```\n", refusal: "code fence"},
		{name: "cut gzip", content: whole[:len(whole)-4], refusal: "cannot be inflated"},
		{name: "cut Parquet", content: "PAR1\x15\x00 and so on", refusal: "not a whole Parquet file"},
		{name: "a column named like the magic", content: "PAR1,b\n1,2", records: `{"PAR1":1,"b":2}`},
		{name: "names in brackets", content: "[a],[b]\n1,2", records: `{"[a]":1,"[b]":2}`},
		{name: "JSON under another name", content: `{"a":1}`, records: `{"a":1}`},
		{name: "format", options: Options{Format: "xml"}, refusal: "^--format"},
		{name: "encoding", options: Options{Encoding: "ansi"}, refusal: "^--encoding"},
		{name: "delimiter", options: Options{Delimiter: `"`}, refusal: "^--delimiter"},
		{name: "decimal", options: Options{Decimal: "tab"}, refusal: "^--decimal"},
		{name: "lines", options: Options{SkipLines: []string{"5-2"}}, refusal: "^--skip-lines"},
	} {
		e.check(t, "a.CSV")
	}
}

func TestAFileThatChangesAfterItsCheck(t *testing.T) {
	for content, want := range map[string]string{
		"{}\n{}\n{\"a\":": "the 5 bytes that it has gained",
		"{}\n":            "has changed since it was checked",
		"{   }\n":         "has changed since it was checked",
	} {
		r, err := NewReader(Options{}, nil)
		must(t, err)
		var said string
		r.Notice = func(text string) { said += text }
		path := write(t, "a.json", "{}\n{}\n")
		file, err := r.Open(t.Context(), path)
		must(t, err)
		must(t, os.WriteFile(path, []byte(content), 0o600))
		err = file.Read(t.Context(), func([]byte, int64) error { return nil })
		if said += fmt.Sprint(err); !strings.Contains(said, want) {
			t.Errorf("%q: got %s, want %s", content, said, want)
		}
	}
}

func TestStandardInputIsReadFromWhereItStands(t *testing.T) {
	stdin, err := os.Open(write(t, "a", "taken\nid,n\n1,2\n"))
	must(t, err)
	defer func() { _ = stdin.Close() }()
	_, err = stdin.Seek(int64(len("taken\n")), io.SeekStart)
	must(t, err)
	if got := readAll(t, Options{}, "-", stdin); got != (outcome{records: "{\"id\":1,\"n\":2}\n"}) {
		t.Errorf("%+v", got)
	}
}

func TestACheckEndsWithItsContext(t *testing.T) {
	r, err := NewReader(Options{}, nil)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	r.Checked = func(string, int64, int64) { cancel() }
	if _, err := r.Open(ctx, write(t, "a", strings.Repeat("{}\n", 1<<20))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkCheckAndRead(b *testing.B) {
	note := strings.Repeat("lorem ipsum ", 8)
	for name, content := range map[string]string{
		"JSON": strings.Repeat(`{"id":123456,"zip":"01067","price":1234.125,"ok":true,"note":"`+note+"\"}\n", 100_000),
		"CSV":  "id,zip,price,ok,note\n" + strings.Repeat("123456,01067,1234.125,true,"+note+".\n", 100_000),
	} {
		b.Run(name, func(b *testing.B) {
			path := write(b, "data", content)
			r, err := NewReader(Options{}, nil)
			must(b, err)
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				file, err := r.Open(b.Context(), path)
				must(b, err)
				must(b, file.Read(b.Context(), func([]byte, int64) error { return nil }))
			}
		})
	}
}
