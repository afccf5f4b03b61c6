package lakes

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"lakeward/internal/store"
	"lakeward/internal/store/cloudtest"
	"lakeward/internal/store/object"
	"lakeward/internal/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is an empty lake behind a proxy.
type rig struct {
	store.Store
	proxy *cloudtest.Proxy
	lake  string
}

func newRig(t *testing.T, server *cloudtest.Server, o object.Options) rig {
	r := rig{proxy: server.Proxy(t), lake: server.Lake + "/" + uuid.NewString() + "/50% é"}
	r.proxy.Setenv(t)
	o.Backoff, o.SpoolDir = time.Millisecond, t.TempDir()
	if o.Timeout == 0 {
		o.Timeout = time.Minute
	}
	r.Store = Opener(vfs.Default, o)(r.lake)
	return r
}

// probed returns a rig whose next conditional put is the test's own.
func probed(t *testing.T, server *cloudtest.Server) rig {
	r := newRig(t, server, object.Options{})
	must(t, r.Store.(*object.Store).Probe(t.Context(), ""))
	return r
}

// first applies a fault to the first requests only, and counts all.
func (r rig) first(n int64, fault cloudtest.Fault) *atomic.Int64 {
	var seen atomic.Int64
	r.proxy.Set(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if seen.Add(1) <= n {
			fault(w, request, server)
		} else {
			server.ServeHTTP(w, request)
		}
	})
	return &seen
}

const always = 1 << 30

// refuse answers in the form of S3 and of Azure. Google's errors have only a status.
func refuse(status int, code string) cloudtest.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("X-Ms-Error-Code", code)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func (r rig) wantObject(t *testing.T, name, content string) {
	t.Helper()
	if got, err := r.Get(t.Context(), name); err != nil || string(got) != content {
		t.Fatalf("%s holds %.20q (%d bytes), %v; want %.20q", name, got, len(got), err, content)
	}
}

// everyCall returns the error of each kind of request.
func everyCall(t *testing.T, st store.Store) map[string]error {
	ctx, errs := t.Context(), map[string]error{}
	_, errs["Get"] = st.Get(ctx, "a/b")
	_, errs["Open"] = st.Open(ctx, "a/b")
	_, errs["List"] = st.List(ctx, "a", "")
	errs["Walk"] = st.Walk(ctx, "a", func(store.Object) error { return nil })
	errs["Put"] = st.Put(ctx, "a/b", nil)
	errs["PutIfAbsent"] = st.PutIfAbsent(ctx, "a/b", nil)
	errs["Delete"] = st.Delete(ctx, "a/b")
	return errs
}

func wantFailures(t *testing.T, st store.Store, text string) {
	t.Helper()
	for call, err := range everyCall(t, st) {
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v, want a failure with %q that is neither a missing object nor a taken name", call, err, text)
		}
	}
}

// runSuite holds what every cloud must pass.
func runSuite(t *testing.T, server *cloudtest.Server) {
	storetest.Run(t, func(t *testing.T) store.Store { return newRig(t, server, object.Options{}) })
	for name, test := range map[string]func(*testing.T, *cloudtest.Server){
		"missing bucket": testMissingBucket, "forbidden": testForbidden, "not a store": testNotAStore, "retries": testRetries,
		"lost answer": testLostAnswer, "hang": testHang, "replaced": testReplaced, "failed part": testFailedPart,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func TestS3(t *testing.T) {
	server := cloudtest.MinIO(t)
	runSuite(t, server)
	for name, test := range map[string]func(*testing.T, *cloudtest.Server){
		"ignored condition": testIgnoredCondition, "conflict": testConflict, "region": testRegion, "credentials": testAWSCredentials,
		"abort": testS3Abort, "parallel": testParallelParts, "many writers": testManyWriters, "read-ahead": testReadAhead,
		"metrics": testMetrics, "folder markers": testFolderMarkers, "late put": testLatePut, "pages": testPages,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func TestALocationThatDoesNotParseFailsEveryCall(t *testing.T) {
	wantFailures(t, Open("hdfs://name:secret@host/lake"), "hdfs:// lakes are not supported")
	if location := Open("hdfs://name:secret@host/lake").Location("t"); strings.Contains(location, "secret") {
		t.Errorf("its location is %s", location)
	}
}
