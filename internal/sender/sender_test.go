package sender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"lakeward/internal/sender/input"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// door stands in for the route, to fail at chosen moments. The real one is tested in integration.
type door struct {
	*httptest.Server
	mu       sync.Mutex
	requests int
	keys     map[string]bool
	stored   strings.Builder
	// fault is given a request's number and what stores it, and says whether it has answered.
	fault func(n int, w http.ResponseWriter, store func()) bool
}

func newDoor(t *testing.T, fault func(int, http.ResponseWriter, func()) bool) *door {
	d := &door{keys: map[string]bool{}, fault: fault}
	d.Server = httptest.NewServer(d)
	t.Cleanup(d.Close)
	return d
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	inflater, _ := zstd.NewReader(r.Body, zstd.WithDecoderConcurrency(1))
	defer inflater.Close()
	body, _ := io.ReadAll(inflater)
	store := func() {
		if key := r.Header.Get("Idempotency-Key"); !d.keys[key] {
			d.keys[key] = true
			d.stored.Write(body)
		}
	}
	if d.requests++; d.fault == nil || !d.fault(d.requests, w, store) {
		store()
		_, _ = fmt.Fprintf(w, `{"records":%d}`, strings.Count(string(body), "\n"))
	}
}

func (d *door) wantStored(t *testing.T, want string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := d.stored.String(); got != want {
		t.Errorf("stored %d records, which are not the %d of the input", strings.Count(got, "\n"), strings.Count(want, "\n"))
	}
}

func refuse(w http.ResponseWriter, status int, body string) bool {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	return true
}

// threeBatches is as many records as take three requests.
const threeBatches = 2500

func numbered(records int) string {
	var b strings.Builder
	for i := range records {
		fmt.Fprintf(&b, "{\"n\":%d,\"padding\":%q}\n", i, strings.Repeat("x", 1000))
	}
	return b.String()
}

func (d *door) options(t *testing.T, stdin *os.File, contents ...string) Options {
	t.Helper()
	reader, err := input.NewReader(input.Options{}, stdin)
	must(t, err)
	o := Options{Client: d.Client(), Server: d.URL, Topic: "t", Reader: reader, RetryFor: time.Minute, Notice: func(string) {}, Progress: func(int64, int64) {}}
	for i, content := range contents {
		path := filepath.Join(t.TempDir(), fmt.Sprintf("%d.jsonl", i))
		must(t, os.WriteFile(path, []byte(content), 0o600))
		o.Files = append(o.Files, path)
	}
	if stdin != nil {
		o.Files = append(o.Files, input.StandardInput)
	}
	return o
}

func TestRetriesStoreOnce(t *testing.T) {
	d := newDoor(t, func(n int, w http.ResponseWriter, store func()) bool {
		switch n {
		case 1:
			return refuse(w, http.StatusTooManyRequests, `{"error":"slow down"}`)
		case 3:
			store()
			panic(http.ErrAbortHandler)
		case 5:
			store()
			return refuse(w, http.StatusBadGateway, "<html>")
		}
		return false
	})
	records := numbered(threeBatches)
	if at, err := Run(t.Context(), d.options(t, nil, records, "{}\n")); err != nil || at != (Point{Stored: threeBatches + 1}) {
		t.Errorf("%v, %v", at, err)
	}
	d.wantStored(t, records+"{}\n")
}

func TestResumingLeavesNoGapAndNoRepeat(t *testing.T) {
	for name, c := range map[string]struct {
		fault  func(http.ResponseWriter, func()) bool
		unsure bool
	}{
		"refused": {func(w http.ResponseWriter, _ func()) bool { return refuse(w, 403, `{"error":"no"}`) }, false},
		"busy": {func(w http.ResponseWriter, _ func()) bool {
			return refuse(w, 503, `{"error":"full","code":"unavailable"}`)
		}, false},
		"lost before storing": {func(http.ResponseWriter, func()) bool { panic(http.ErrAbortHandler) }, true},
		"lost after storing":  {func(_ http.ResponseWriter, store func()) bool { store(); panic(http.ErrAbortHandler) }, true},
		"another's answer":    {func(w http.ResponseWriter, _ func()) bool { return refuse(w, 200, `{"ok":true}`) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDoor(t, func(n int, w http.ResponseWriter, store func()) bool { return n == 2 && c.fault(w, store) })
			records := numbered(threeBatches)
			o := d.options(t, nil, records)
			o.RetryFor = 0
			at, err := Run(t.Context(), o)
			if err == nil || at.Stored == 0 || (at.Unsure > 0) != c.unsure {
				t.Fatalf("%v, %v", at, err)
			}
			o.From, err = ParsePoint(at.String())
			must(t, err)
			if c.unsure {
				other := d.options(t, nil, strings.ReplaceAll(records, "xx\"", "xy\""))
				other.From = o.From
				if at, err := Run(t.Context(), other); !errors.Is(err, errOtherInput) || at != o.From {
					t.Errorf("with another input: %v, %v", at, err)
				}
			}
			if at, err := Run(t.Context(), o); err != nil || at != (Point{Stored: threeBatches}) {
				t.Errorf("%v, %v", at, err)
			}
			d.wantStored(t, records)
		})
	}
}

func TestARefusalDoesNotSettleAnEarlierAttempt(t *testing.T) {
	d := newDoor(t, func(n int, w http.ResponseWriter, store func()) bool {
		if n == 2 {
			store()
			panic(http.ErrAbortHandler)
		}
		return n > 2 && refuse(w, http.StatusUnauthorized, `{"error":"the token has expired"}`)
	})
	if at, err := Run(t.Context(), d.options(t, nil, numbered(threeBatches))); at.Unsure == 0 || err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("%v, %v", at, err)
	}
}

func TestAnInterruptionWaitsForTheAnswerThatIsDue(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	d := newDoor(t, func(int, http.ResponseWriter, func()) bool { interrupt(); return false })
	at, err := Run(ctx, d.options(t, nil, numbered(threeBatches)))
	if !errors.Is(err, ErrInterrupted) || at.Stored == 0 || at.Stored == threeBatches || at.Unsure != 0 {
		t.Errorf("%v, %v", at, err)
	}
	d.wantStored(t, numbered(int(at.Stored)))
}

func TestAFaultInALaterFileStopsAll(t *testing.T) {
	d := newDoor(t, nil)
	if at, err := Run(t.Context(), d.options(t, nil, numbered(threeBatches), "{")); err == nil || at.Stored != 0 {
		t.Errorf("%v, %v", at, err)
	}
	d.wantStored(t, "")
}

func TestAQuietPipeIsSentAndAFaultInItLosesNothingBefore(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer func() { _ = r.Close() }()
	defer time.AfterFunc(time.Minute, func() { _ = w.Close() }).Stop()
	d := newDoor(t, func(n int, _ http.ResponseWriter, _ func()) bool {
		if n == 1 {
			_, _ = w.WriteString("{\"n\":2}\nbroken\n")
			_ = w.Close()
		}
		return false
	})
	_, err = w.WriteString("{}\n")
	must(t, err)
	if at, err := Run(t.Context(), d.options(t, r)); at != (Point{Stored: 2}) || err == nil || !strings.Contains(err.Error(), "standard input: line 3") {
		t.Errorf("%v, %v", at, err)
	}
	d.wantStored(t, "{}\n{\"n\":2}\n")
}

func FuzzParsePoint(f *testing.F) {
	f.Add("12")
	f.Add("12+3.ABCDEFGHIJKLMNOPQRSTUVWXYZ.0000abcd")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePoint(text); err == nil {
			if again, err := ParsePoint(p.String()); err != nil || again != p || p.Stored < 0 {
				t.Fatalf("%v became %v, %v", p, again, err)
			}
		}
	})
}
