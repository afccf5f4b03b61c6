package lakes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/store"
	"lakeward/internal/store/cloudtest"
	"lakeward/internal/store/object"
	"lakeward/internal/store/storetest"
)

func testMissingBucket(t *testing.T, server *cloudtest.Server) {
	server.Setenv(t)
	wantFailures(t, Open(server.Lake+"-mistyped/lake"), "does not exist; create it")
}

func testForbidden(t *testing.T, server *cloudtest.Server) {
	r := probed(t, server)
	seen := r.first(always, refuse(http.StatusForbidden, "AccessDenied"))
	wantFailures(t, r, "check the credentials")
	if seen.Load() != 7 {
		t.Errorf("7 calls took %d requests", seen.Load())
	}
	if err := r.PutIfAbsent(t.Context(), "a", nil); !errors.Is(err, store.ErrNotSent) {
		t.Errorf("a refused put gives %v", err)
	}
}

// A wrong endpoint, or a proxy that has lost its server, is no empty lake.
func testNotAStore(t *testing.T, server *cloudtest.Server) {
	r := newRig(t, server, object.Options{})
	r.proxy.Set(func(w http.ResponseWriter, request *http.Request, _ http.Handler) { http.NotFound(w, request) })
	wantFailures(t, r, "404")
	r.proxy.Set(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
		http.Redirect(w, request, r.proxy.URL+"/login", http.StatusFound)
	})
	wantFailures(t, r, "302")
	r.proxy.Set(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "<html><body>It works!</body></html>")
	})
	if names, err := r.List(t.Context(), "", ""); err == nil {
		t.Errorf("a web page is the listing %q", names)
	}
}

func testRetries(t *testing.T, server *cloudtest.Server) {
	r := probed(t, server)
	for i, fault := range []cloudtest.Fault{refuse(http.StatusServiceUnavailable, "SlowDown"), refuse(http.StatusTooManyRequests, "Busy"), cloudtest.Down} {
		r.first(3, fault)
		must(t, r.PutIfAbsent(t.Context(), fmt.Sprint(i), []byte("ours")))
		r.first(3, fault)
		r.wantObject(t, fmt.Sprint(i), "ours")
	}
	r.first(1, func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		w.Header().Set("Content-Length", "4")
		_, _ = io.WriteString(w, "ou")
		_ = http.NewResponseController(w).Flush()
		cloudtest.Down(w, request, server)
	})
	r.wantObject(t, "0", "ours")

	seen := r.first(always, refuse(http.StatusInternalServerError, "InternalError"))
	if err := r.PutIfAbsent(t.Context(), "a", nil); err == nil || errors.Is(err, store.ErrNotSent) || seen.Load() != 4 {
		t.Errorf("got %v after %d requests, want an unknown outcome after 4, none of them an SDK's own", err, seen.Load())
	}
}

// https://github.com/aws/aws-sdk-java-v2/issues/6580: the retry of a put that succeeded is refused.
func testLostAnswer(t *testing.T, server *cloudtest.Server) {
	r := probed(t, server)
	r.first(1, cloudtest.LoseAnswer)
	must(t, r.PutIfAbsent(t.Context(), "a", []byte("ours")))
	r.first(1, cloudtest.LoseAnswer)
	if err := r.PutIfAbsent(t.Context(), "a", []byte("late")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a put of a taken name gives %v", err)
	}
	r.wantObject(t, "a", "ours")

	// A refusal of the retry says nothing of the first attempt.
	r.first(1, func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		r.proxy.Set(refuse(http.StatusForbidden, "AccessDenied"))
		cloudtest.LoseAnswer(w, request, server)
	})
	if err := r.PutIfAbsent(t.Context(), "b", nil); err == nil || errors.Is(err, store.ErrNotSent) {
		t.Errorf("a put that landed gives %v", err)
	}
}

// https://github.com/delta-io/delta-rs/issues/268: a put that was given up lands all the same.
func testLatePut(t *testing.T, server *cloudtest.Server) {
	r := probed(t, server)
	ctx, giveUp := context.WithCancel(t.Context())
	given, landed := make(chan struct{}), make(chan struct{})
	r.first(1, func(_ http.ResponseWriter, request *http.Request, server http.Handler) {
		defer close(landed)
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		giveUp()
		<-given
		server.ServeHTTP(httptest.NewRecorder(), request.WithContext(t.Context()))
	})
	if err := r.PutIfAbsent(ctx, "a", []byte("ours")); err == nil || errors.Is(err, store.ErrNotSent) {
		t.Errorf("a put that is under way gives %v", err)
	}
	close(given)
	<-landed
	r.wantObject(t, "a", "ours")
}

func testHang(t *testing.T, server *cloudtest.Server) {
	r := newRig(t, server, object.Options{Timeout: 100 * time.Millisecond})
	r.proxy.Set(cloudtest.Hang)
	wantFailures(t, r, "did not answer in time")
	r.proxy.Set(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		w.Header().Set("Content-Length", "4")
		_ = http.NewResponseController(w).Flush()
		cloudtest.Hang(w, request, server)
	})
	if _, err := r.Get(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), "did not answer in time") {
		t.Errorf("a body that never comes gives %v", err)
	}
}

func testIgnoredCondition(t *testing.T, server *cloudtest.Server) {
	r := newRig(t, server, object.Options{})
	for _, fault := range []cloudtest.Fault{cloudtest.StripCondition, refuse(http.StatusNotImplemented, "NotImplemented")} {
		r.proxy.Set(fault)
		if err := r.PutIfAbsent(t.Context(), "t/commit", nil); !errors.Is(err, object.ErrUnconditional) || !errors.Is(err, store.ErrNotSent) {
			t.Errorf("got %v", err)
		}
	}
	r.proxy.Set(nil)
	must(t, r.Walk(t.Context(), "t", func(o store.Object) error { return fmt.Errorf("%s was written", o.Name) }))
	must(t, r.PutIfAbsent(t.Context(), "t/commit", nil))
	seen := r.first(0, nil)
	if must(t, r.PutIfAbsent(t.Context(), "t/next", nil)); seen.Load() != 1 {
		t.Errorf("a put after the probe takes %d requests", seen.Load())
	}
}

// https://github.com/apache/arrow-rs-object-store/issues/852: a conflict does not prove that the object exists.
func testConflict(t *testing.T, server *cloudtest.Server) {
	r, conflict := probed(t, server), refuse(http.StatusConflict, "ConditionalRequestConflict")
	r.first(always, conflict)
	if err := r.PutIfAbsent(t.Context(), "a", nil); err == nil || errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	r.first(2, conflict)
	must(t, r.PutIfAbsent(t.Context(), "a", []byte("ours")))
	r.wantObject(t, "a", "ours")
}

func testPages(t *testing.T, server *cloudtest.Server) {
	r, names := newRig(t, server, object.Options{}), []string{"a", "b", "b-c", "d", "e", "f", "g"}
	for _, name := range names {
		must(t, r.Put(t.Context(), "t/"+name, nil))
	}
	var pages, listed atomic.Int64
	r.proxy.Set(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		pages.Add(1)
		answer := httptest.NewRecorder()
		cloudtest.ShortenPages(answer, request, server)
		listed.Add(int64(strings.Count(answer.Body.String(), "/t/a")))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
	if got, err := r.List(t.Context(), "t", "b"); err != nil || !slices.Equal(got, names[2:]) || pages.Load() < 3 {
		t.Errorf("got %q, %v in %d pages", got, err, pages.Load())
	}
	if listed.Load() > 0 {
		t.Error("the server was not told where to start")
	}
	walked := 0
	if must(t, r.Walk(t.Context(), "t", func(store.Object) error { walked++; return nil })); walked != len(names) {
		t.Errorf("walked %d objects", walked)
	}
}

func testReplaced(t *testing.T, server *cloudtest.Server) {
	r := newRig(t, server, object.Options{})
	must(t, r.Put(t.Context(), "a", make([]byte, 2<<20)))
	reader, err := r.Open(t.Context(), "a")
	must(t, err)
	must(t, r.Put(t.Context(), "a", storetest.Noise(2<<20)))
	if _, err := reader.ReadAt(make([]byte, 1), 1<<20); err == nil || !strings.Contains(err.Error(), "was replaced") {
		t.Errorf("reading half of each object gives %v", err)
	}
	must(t, reader.Close())
}

func testFailedPart(t *testing.T, server *cloudtest.Server) {
	r, content := newRig(t, server, object.Options{}), storetest.Noise(object.PartBytes+1)
	write := func(failures int64, fault cloudtest.Fault) error {
		var parts atomic.Int64
		r.proxy.Set(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.ContentLength == object.PartBytes && parts.Add(1) <= failures {
				_, _ = io.Copy(io.Discard, request.Body)
				fault(w, request, server)
			} else {
				server.ServeHTTP(w, request)
			}
		})
		w, err := r.Create(t.Context(), "a")
		must(t, err)
		_, _ = w.Write(content) // Finish reports a failure.
		return w.Finish()
	}
	if err := write(always, refuse(http.StatusForbidden, "AccessDenied")); err == nil {
		t.Fatal("an object lacks a part and is finished")
	}
	if _, err := r.Get(t.Context(), "a"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("after a failed upload: %v", err)
	}
	must(t, write(2, cloudtest.Down))
	r.wantObject(t, "a", string(content))
}
