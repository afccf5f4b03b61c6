package tail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode"

	"lakeward/internal/entry"
)

func TestParseFrom(t *testing.T) {
	for want, typed := range map[string][]string{
		"now":                    {"now", " Latest\r\n", "end"},
		"start":                  {"start", "beginning", "EARLIEST"},
		"42":                     {"42", "042"},
		"-10":                    {"-10"},
		"600000ms":               {"10m", "-10m", "10 min", "10 Minutes ago", "600s", "9m60s"},
		"129600000ms":            {"1.5d", "1 day 12 hours ago"},
		"3153600000000ms":        {"99999999999999999999999w"},
		"2026-01-31T00:00:00Z":   {"2026-01-31", "2026-1-31", "2026-01-31 0:00"},
		"2026-01-31T09:30:00.5Z": {"2026-01-31T09:30:00.5Z", "2026-01-31 09:30:00,500"},
		"2026-01-31T09:30:00Z": {
			"2026-01-31T09:30:00Z", "2026-01-31t09:30z", "2026-01-31 09:30 UTC", "2026-01-31 9:30", "2026-01-31T15:00:00+05:30",
			"2026-01-31T15:00:00 05:30", "2026-01-31 04:30:00-05", "2026-01-31 10:30:00 +0100 CET",
		},
		"0123abcd4567ef89-42-zz": {"0123abcd4567ef89-42-zz"},
		"": {
			"", "-", "ten", "10 months", "1e3", "4.5", "01/02/2026", "2026-02-30", "2026-01-31 25:00", "2026-01-31 09:30 EST",
			"9223372036854775808", strings.Repeat("1s", 51),
		},
	} {
		for _, text := range typed {
			from, err := ParseFrom(text)
			if (err != nil) != (want == "") || err == nil && from.String() != want {
				t.Errorf("%q: got %v, %v; want %q", text, from, err, want)
			}
		}
	}
}

// FuzzParseFrom checks that the server reads what the command has read.
func FuzzParseFrom(f *testing.F) {
	for _, seed := range []string{"-5", "1.5h 2ms ago", "0000-01-01", "2026-01-31 09:30:01.25 -01", "0123abcd4567ef89-42--1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if from, err := ParseFrom(text); err == nil {
			if again, err := ParseFrom(from.String()); err != nil || again.String() != from.String() {
				t.Errorf("%v became %v, %v", from, again, err)
			}
		}
	})
}

// FuzzRecord checks that any bytes make one event, come back as they were, and cannot steer a terminal.
func FuzzRecord(f *testing.F) {
	f.Add([]byte("a\n\nevent: end\r\ndata: \"\\\x1b[2J\u009b\u202e\u2028"), int64(-1))
	f.Add([]byte("\x00\x01"), int64(1)<<62)
	f.Add([]byte("\xff\n"), int64(0))
	f.Fuzz(func(t *testing.T, text []byte, millis int64) {
		sent := entry.NewRecord(millis, text, text, entry.RecordHeader{Key: string(text), Value: text}, entry.RecordHeader{Key: "null"})
		stream := AppendRecord(nil, &Record{After: Position{Next: 1}, Sent: &sent, Decoded: Decoded{Fault: string(text)}})
		if bytes.Count(stream, []byte("\n")) != 3 || bytes.ContainsFunc(stream, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }) {
			t.Fatalf("%q", stream)
		}
		type pair struct {
			Key, Value  *string
			KeyBase64   string `json:"key_base64"`
			ValueBase64 string `json:"value_base64"`
		}
		var got struct {
			pair
			Headers []pair
		}
		_ = scanEvents(bytes.NewReader(stream), func(e *event) bool { return json.Unmarshal(e.data, &got) == nil })
		if len(got.Headers) != 2 || got.Headers[1].Value != nil {
			t.Fatalf("%s", stream)
		}
		for _, p := range []pair{got.pair, got.Headers[0]} {
			for plain, encoded := range map[*string]string{p.Key: p.KeyBase64, p.Value: p.ValueBase64} {
				if plain != nil && *plain != string(text) || plain == nil && encoded != base64.StdEncoding.EncodeToString(text) {
					t.Errorf("%s", stream)
				}
			}
		}
	})
}

// FuzzScanEvents checks that a stream that is cut off anywhere gives only the events that it would have given whole.
func FuzzScanEvents(f *testing.F) {
	f.Add("retry: 1\n\n: comment\n\nevent: a\r\ndata: 1\r\nid: x\r\n\r\ndata: 22\nid: y\n\n", 61)
	f.Fuzz(func(t *testing.T, stream string, cut int) {
		scan := func(r io.Reader) (events []string) {
			_ = scanEvents(r, func(e *event) bool {
				events = append(events, fmt.Sprintf("%s %s %s", e.name, e.id, e.data))
				return true
			})
			return events
		}
		whole, part := scan(strings.NewReader(stream)), scan(iotest.OneByteReader(strings.NewReader(stream[:min(max(cut, 0), len(stream))])))
		if len(part) > len(whole) || !slices.Equal(part, whole[:len(part)]) {
			t.Errorf("%q is not the start of %q", part, whole)
		}
	})
}

// script answers each request with its next text: a refusal if it starts with a status,
// and otherwise a tail, which hangs at "…". It notes what was asked for.
type script struct {
	answers, requests []string
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests = append(s.requests, strings.TrimSpace(r.URL.RawQuery+" "+r.Header.Get("Last-Event-ID")))
	if len(s.answers) == 0 {
		return nil, io.ErrClosedPipe
	}
	text, hangs := strings.CutSuffix(s.answers[0], "…")
	s.answers = s.answers[1:]
	w := httptest.NewRecorder()
	if _, err := fmt.Sscanf(text, "%d", &w.Code); err == nil {
		text = text[4:]
	} else {
		w.Header().Set("Content-Type", ContentType)
	}
	response := w.Result()
	response.Body = io.NopCloser(strings.NewReader(text))
	if hangs {
		silent, end := io.Pipe()
		go func() { <-r.Context().Done(); _ = end.CloseWithError(r.Context().Err()) }()
		response.Body = io.NopCloser(io.MultiReader(response.Body, silent))
	}
	return response, nil
}

func TestFollow(t *testing.T) {
	const (
		start   = "event: start\ndata: {\"end\":9}\nid: s\n\n"
		end     = "event: end\ndata: {}\n\n"
		unknown = `404 {"code":"unknown_table","error":"no such table"}`
	)
	record := func(n int) string { return fmt.Sprintf("data: %d\nid: 0123abcd4567ef89-%[1]d-0\n\n", n) }
	stop := func(code string) string {
		return `event: stop` + "\n" + `data: {"error":"why","code":"` + code + "\"}\n\n"
	}
	for name, c := range map[string]struct {
		options                    Options
		answers                    []string
		requests, out, notice, err string
	}{
		"cut off within an event": {
			answers:  []string{start, record(1) + strings.TrimSuffix(record(2), "\n"), `503 {"error":"starting"}`, record(2) + end},
			requests: "from=now,from=now s,from=now 0123abcd4567ef89-1-0,from=now 0123abcd4567ef89-1-0", out: "1\n2\n", notice: "trying again",
		},
		"silent":         {answers: []string{start + "…", record(1) + end}, out: "1\n", notice: "trying again"},
		"the end stays":  {options: Options{ToEnd: true}, answers: []string{start + stop("unavailable"), end}, requests: "from=now&until=end,from=now&until=9 s", notice: "why"},
		"count":          {options: Options{Count: 2}, answers: []string{start + record(1), record(2) + record(3)}, out: "1\n2\n", notice: "trying again"},
		"awaits a table": {answers: []string{unknown, unknown, start + end}, requests: "from=now,from=start,from=start", notice: "waiting for its first record"},
		"passed":         {answers: []string{start + record(1) + stop("expired"), end}, out: "1\n", err: "why"},
		"refused":        {answers: []string{start, `410 {"error":"replaced"}`, end}, err: "replaced", notice: "trying again"},
		"never there":    {requests: "from=now", err: "no answer from"},
		"away too long":  {answers: []string{record(1)}, out: "1\n", notice: "trying again", err: "To go on at offset 1, use --from 0123abcd4567ef89-1-0"},
		"another server": {answers: []string{"200 <html>"}, err: "answered 200 OK"},
		"shortened":      {answers: []string{"event: start\ndata: {\"offset\":5,\"shortened\":true}\n\n" + end}, notice: "starting at offset 5"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, o := &script{answers: c.answers}, c.options
				var out, notices strings.Builder
				o.Client, o.Server, o.RetryFor = &http.Client{Transport: s}, "http://lakeward.invalid", time.Minute
				o.Notice = func(text string) { notices.WriteString(text) }
				err := Follow(t.Context(), o, &out)
				requests := strings.Join(s.requests, ",")
				if out.String() != c.out || requests != cmp.Or(c.requests, requests) || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) ||
					(notices.Len() == 0) != (c.notice == "") || !strings.Contains(notices.String(), c.notice) {
					t.Errorf("got %q, %v, the notices %q and the requests %q", out.String(), err, notices.String(), requests)
				}
			})
		})
	}
}
