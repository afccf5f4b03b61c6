package lakes

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/store"
	"lakeward/internal/store/cloudtest"
	"lakeward/internal/store/object"
	"lakeward/internal/store/storetest"
)

func testRegion(t *testing.T, server *cloudtest.Server) {
	for _, region := range []string{"", "ap-south-1"} {
		r := newRig(t, server, object.Options{})
		t.Setenv("AWS_REGION", region)
		t.Setenv("AWS_DEFAULT_REGION", region)
		must(t, r.Put(t.Context(), "a", []byte("x")))
		seen := r.first(0, nil)
		if r.wantObject(t, "a", "x"); seen.Load() != 1 {
			t.Errorf("once the region is known, a get takes %d requests", seen.Load())
		}
	}
}

func testAWSCredentials(t *testing.T, server *cloudtest.Server) {
	r := newRig(t, server, object.Options{})
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	wantFailures(t, r, "SignatureDoesNotMatch")

	// Credentials that appear later are taken up.
	r = newRig(t, server, object.Options{})
	file := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_PROFILE", "lake")
	wantFailures(t, r, "check the AWS_* variables")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "[lake]\naws_access_key_id=%s\naws_secret_access_key=%s\n", cloudtest.Account, cloudtest.Secret), 0o600))
	must(t, r.Put(t.Context(), "a", nil))

	r = newRig(t, server, object.Options{})
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_ENDPOINT_URL_S3", strings.TrimPrefix(r.proxy.URL, "http://"))
	wantFailures(t, r, "AWS_ENDPOINT_URL is not an HTTP URL")
}

func testS3Abort(t *testing.T, server *cloudtest.Server) {
	r := newRig(t, server, object.Options{})
	uploads := func() int {
		listing, err := server.AskS3(t.Context(), http.MethodGet, "?uploads")
		must(t, err)
		return strings.Count(listing, "<Upload>")
	}
	w, err := r.Create(t.Context(), "a")
	must(t, err)
	_, err = w.Write(make([]byte, 2*object.PartBytes+1))
	must(t, err)
	during := uploads()
	if w.Abort(); during != 1 || uploads() != 0 {
		t.Errorf("the bucket had %d unfinished uploads before the abort, and has %d", during, uploads())
	}
}

// testParallelParts ends only if three parts are on their way at once, before Finish.
func testParallelParts(t *testing.T, server *cloudtest.Server) {
	r, content := newRig(t, server, object.Options{}), storetest.Noise(3*object.PartBytes+1)
	var arrived atomic.Int64
	together := make(chan struct{})
	r.proxy.Set(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.ContentLength == object.PartBytes {
			if arrived.Add(1) == 3 {
				close(together)
			}
			<-together
		}
		server.ServeHTTP(w, request)
	})
	w, err := r.Create(t.Context(), "a")
	must(t, err)
	_, err = w.Write(content)
	must(t, err)
	<-together
	must(t, w.Finish())
	r.wantObject(t, "a", string(content))
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// One goroutine fills a file for each partition, with far more than the budget.
func testManyWriters(t *testing.T, server *cloudtest.Server) {
	const writers, eachBytes, budgetBytes = 40, 600_000, 2 << 20
	r, noise := newRig(t, server, object.Options{MemoryBytes: budgetBytes}), storetest.Noise(eachBytes+writers)
	before := heapBytes()
	var open []store.Writer
	for i := range writers {
		w, err := r.Create(t.Context(), fmt.Sprint(i))
		must(t, err)
		open = append(open, w)
	}
	for offset := 0; offset < eachBytes; offset += 50_000 {
		for i, w := range open {
			_, err := w.Write(noise[i+offset:][:50_000])
			must(t, err)
		}
	}
	if held := heapBytes() - before; held > 2*budgetBytes {
		t.Errorf("writers with a budget of %d bytes hold %d", budgetBytes, held)
	}
	for i, w := range open {
		must(t, w.Finish())
		r.wantObject(t, fmt.Sprint(i), string(noise[i:][:eachBytes]))
	}
}

// A Parquet reader takes a page of each column in turn.
func testReadAhead(t *testing.T, server *cloudtest.Server) {
	const columns, chunkBytes, pageBytes = 200, 100_000, 4000
	r, content := newRig(t, server, object.Options{}), storetest.Noise(columns*chunkBytes)
	must(t, r.Put(t.Context(), "large", content))
	seen := r.first(0, nil)
	reader, err := r.Open(t.Context(), "large")
	must(t, err)
	page := make([]byte, pageBytes)
	for offset := 0; offset < chunkBytes; offset += pageBytes {
		for start := offset; start < len(content); start += chunkBytes {
			if _, err := reader.ReadAt(page, int64(start)); err != nil || string(page) != string(content[start:][:pageBytes]) {
				t.Fatalf("the page at %d differs: %v", start, err)
			}
		}
	}
	if must(t, reader.Close()); seen.Load() != 4 {
		t.Errorf("5,000 pages in 20 MB took %d requests, want 4", seen.Load())
	}
}

func testFolderMarkers(t *testing.T, server *cloudtest.Server) {
	server.Setenv(t)
	_, err := server.AskS3(t.Context(), http.MethodPut, "/marked/t/empty/")
	must(t, err)
	lake := Open(server.Lake)
	must(t, lake.Walk(t.Context(), "marked", func(o store.Object) error { return fmt.Errorf("%q is no object", o.Name) }))
	if names, err := lake.List(t.Context(), "marked/t/empty", ""); err != nil || len(names) > 0 {
		t.Errorf("an empty folder holds %q, %v", names, err)
	}
	if got := lake.Location("marked/t"); got != server.Lake+"/marked/t" {
		t.Errorf("the location is %s", got)
	}
}

func testMetrics(t *testing.T, server *cloudtest.Server) {
	registry := prometheus.NewRegistry()
	r := newRig(t, server, object.Options{Registerer: registry})
	r.first(1, refuse(http.StatusServiceUnavailable, "SlowDown"))
	w, err := r.Create(t.Context(), "small")
	must(t, err)
	_, err = w.Write(make([]byte, 100_000))
	must(t, err)
	must(t, w.Finish())
	_, _ = r.Get(t.Context(), "missing")
	families, err := registry.Gather()
	must(t, err)
	var got []string
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if n := m.GetCounter().GetValue(); n > 0 {
				got = append(got, fmt.Sprint(family.GetName(), " ", m.GetLabel()[0].GetValue(), " ", n))
			}
		}
	}
	const want = "lakeward_store_failures_total put 1, lakeward_store_requests_total get 1, lakeward_store_requests_total put 2"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
