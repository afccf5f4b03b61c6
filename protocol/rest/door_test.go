package rest

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	t        *testing.T
	log      *wal.Log
	mux      *http.ServeMux
	notReady error
	// badRecord makes every batch's second record bad.
	badRecord bool
}

func newRig(t *testing.T) *rig {
	log, err := wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, log: log, mux: http.NewServeMux()}
	// With so little memory, leases that are not given back soon refuse a request.
	b, err := broker.New(log, broker.Options{
		Lake: store.Local(vfs.NewMem(), "/lake"), MemoryBytes: 1,
		Settings: func(string) config.Topic {
			return config.Topic{Partitions: 1, QuotaBytes: 1 << 30, RefuseBadRecords: r.badRecord}
		},
		Judge: func(_ context.Context, _ string, _ entry.Entry, report func(int, string)) (int, error) {
			report(1, "it is bad")
			return 1, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(b.Close(), log.Close()) })
	Mount(r.mux, Options{
		Broker:   func() (*broker.Broker, error) { return b, r.notReady },
		Progress: func(topic string) Progress { return Progress{State: "paused", Reason: topic, CommittedOffset: 7} },
	})
	r.want(auth.Anonymous, "POST a/cursors", `{"partitions":2,"cursors":[{"source":"s","origin":"o","start":5}]}`, 200, `"position":5`)
	return r
}

func (r *rig) want(who *auth.Principal, route, body string, code int, text string) {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	r.wantOf(httptest.NewRequestWithContext(auth.NewContext(r.t.Context(), who), method, "/v1/topics/"+path, strings.NewReader(body)), code, text)
}

func (r *rig) wantOf(request *http.Request, code int, text string) {
	r.t.Helper()
	response := httptest.NewRecorder()
	if r.mux.ServeHTTP(response, request); response.Code != code || !strings.Contains(response.Body.String(), text) {
		r.t.Errorf("%s %s: got %d %s, want %d with %s", request.Method, request.URL, response.Code, response.Body, code, text)
	}
}

func twoRecords() string {
	var builder entry.Builder
	builder.Add(1, nil, bytes.Repeat([]byte("a"), 1000))
	builder.Add(2, nil, nil)
	return string(builder.Compressed())
}

const firstMove = "POST a/batches?partition=1&source=s&from=5&to=9"

func TestBatchIsStoredOnceWithItsCursor(t *testing.T) {
	r := newRig(t)
	writer := auth.NewPrincipal("writer", auth.Grants{Write: []string{"a"}})
	r.want(writer, firstMove, twoRecords(), 200, `{"offset":0}`)
	r.want(writer, firstMove, twoRecords(), 409, "is at 9, not 5")
	r.want(writer, "POST a/batches?partition=1&source=s&from=9&to=11&mark=m", "", 200, "{}")
	r.want(writer, "GET a/cursors", "", 200, `{"cursors":[{"source":"s","origin":"o","start":5,"position":11,"mark":"m","records":2,"end_offset":2}],`+
		`"table":{"state":"paused","reason":"a","committed_offset":7}}`)
	var stored []entry.Entry
	err := r.log.Read("a", 0, r.log.Extent("a").End, func(found wal.Entry) bool {
		e, _ := entry.Parse(bytes.Clone(found.Data))
		stored = append(stored, e)
		return true
	})
	if err != nil || len(stored) != 1 || stored[0].Principal != "writer" || stored[0].Partition != 1 || len(stored[0].Batch) > 200 {
		t.Errorf("got %+v, %v; want one compressed batch", stored, err)
	}
	r.want(auth.Anonymous, "DELETE a/cursors?prefix=s", "", 200, `{"forgotten":1}`)
	r.want(writer, "GET a/cursors", "", 200, `"cursors":[]`)
}

func TestRefusalsStoreNothing(t *testing.T) {
	r := newRig(t)
	anyone, batch := auth.Anonymous, twoRecords()
	reader := auth.NewPrincipal("reader", auth.Grants{Read: []string{"a"}})
	writer := auth.NewPrincipal("writer", auth.Grants{Write: []string{"a"}})
	stranger := auth.NewPrincipal("stranger", auth.Grants{Admin: []string{"b"}})
	r.want(stranger, "GET a/cursors", "", 403, "stranger")
	r.want(reader, firstMove, batch, 403, "reader")
	r.want(reader, firstMove, "", 403, "reader")
	r.want(reader, "POST a/cursors", `{"partitions":1,"cursors":[{"source":"t"}]}`, 403, "reader")
	r.want(writer, "DELETE a/cursors?prefix=s", "", 403, "writer")
	r.want(anyone, "DELETE a/cursors", "", 400, "prefix")
	r.want(anyone, "POST a/cursors", `{"partitions":`, 400, "send JSON like")
	r.want(anyone, "POST a/cursors", `{"partitions":1025}`, 400, "024")
	r.want(anyone, "POST a/cursors", strings.Repeat(" ", openBytesMax+1), 413, "limit")
	r.want(anyone, "GET a%2Fb/cursors", "", 400, "a/b")
	r.want(anyone, "POST a/batches?partition=1&source=s&from=5", batch, 400, "from and to")
	r.want(anyone, "POST a/batches?partition=2&source=s&from=5&to=9", batch, 400, "no such partition")
	r.want(anyone, firstMove, `{"id":1}`, 400, "record batch")
	r.want(anyone, firstMove, batch[:43]+"\x00"+batch[44:], 400, "producer id")
	r.want(anyone, firstMove, batch[:len(batch)-1]+"!", 400, "checksum")
	r.want(anyone, firstMove, strings.Repeat(" ", bodyBytesMax+1), 413, "limit")

	short := httptest.NewRequestWithContext(auth.NewContext(t.Context(), anyone), "POST", "/v1/topics/"+firstMove[5:], strings.NewReader(batch))
	short.ContentLength++
	r.wantOf(short, 408, "did not arrive")
	r.notReady = errors.New("starting")
	r.want(anyone, firstMove, batch, 503, "starting")
	r.notReady = nil

	r.want(reader, "GET a/cursors", "", 200, `[{"source":"s","origin":"o","start":5,"position":5,"mark":"","records":0,"end_offset":0}]`)
	r.want(writer, firstMove, batch, 200, `{"offset":0}`)
}

func TestBadRecordsAreNamed(t *testing.T) {
	r := newRig(t)
	r.want(auth.Anonymous, firstMove, twoRecords(), 200, `{"offset":0}`)
	r.badRecord = true
	r.want(auth.Anonymous, firstMove, twoRecords(), 409, "is at 9, not 5")
	r.want(auth.Anonymous, "POST a/batches?partition=1&source=s&from=9&to=11", twoRecords(), 422, `record 1: it is bad","records":[{"index":1,"reason":"it is bad"}]}`)
	r.want(auth.Anonymous, "GET a/cursors", "", 200, `"position":9,"mark":"","records":2`)
}
