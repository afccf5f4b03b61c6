package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/config"
	"lakeward/internal/registry"
	"lakeward/internal/schemas"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fake is a registry without a network. Its answers are like "200 {}", by path.
type fake struct {
	answers sync.Map
	hangs   atomic.Bool
}

func (f *fake) RoundTrip(r *http.Request) (*http.Response, error) {
	if f.hangs.Load() {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	answer, _ := f.answers.LoadOrStore(r.URL.EscapedPath(), `404 {"error_code":40403,"message":"no"}`)
	response := &http.Response{Body: io.NopCloser(strings.NewReader(answer.(string)[4:]))}
	_, err := fmt.Sscan(answer.(string)[:3], &response.StatusCode)
	return response, err
}

const (
	intAnswer = `200 {"schema":"\"int\""}`
	referring = `200 {"schema":"x","references":[{"name":"n","subject":"a/b","version":1}]}`
)

func open(t *testing.T, disk vfs.FS, f *fake, origin string) (*Resolver, func()) {
	f.answers.LoadOrStore("/schemas/types", `200 ["AVRO"]`)
	log, err := wal.Open("data", wal.Options{FS: disk, MemoryBytes: 1})
	must(t, err)
	r, err := Open(log, Options{Client: &Client{URL: "http://registry.invalid", HTTP: &http.Client{Transport: f}}, Origin: origin, MemoryBytes: 1 << 20})
	must(t, err)
	stop := sync.OnceFunc(func() { r.Close(); _ = log.Close() })
	t.Cleanup(stop)
	return r, stop
}

func resolve(t *testing.T, r *Resolver, id int32) error {
	_, errs := r.Resolve(t.Context(), []schemas.Ref{{ID: id}})
	return errs[0]
}

func TestAnswers(t *testing.T) {
	for _, test := range []struct {
		answer, part string
		waits        bool
		want         string
	}{
		{`404 {"error_code":40403}`, "", false, "does not know it"},
		{`404 {"error_code":404}`, "", true, "error 404"},
		{`404 <html>`, "", true, "check the URL"},
		{`401 secret`, "", true, "check the credentials"},
		{`403 {"error_code":40301,"message":"secret"}`, "", true, "check the credentials"},
		{`500 {"error_code":50001,"message":"a\nb"}`, "", true, `"a\nb"`},
		{`500 {"error_code":40403}`, "", true, "500"},
		{`200 <html>`, "", true, "check the URL"},
		{`200 {}`, "", true, "holds no schema"},
		{intAnswer + strings.Repeat(" ", answerBytesMax), "", true, "more than"},
		{`200 {"schema":"x","schemaType":"XML"}`, "", false, "XML"},
		{`200 {"schema":"` + strings.Repeat("x", 1<<20) + `"}`, "", false, "--memory"},
		{referring, `404 {"error_code":40402}`, false, "does not have"},
		{referring, `503 down`, true, "503"},
		{referring, referring, false, "go beyond"},
	} {
		f := &fake{}
		f.answers.Store("/schemas/ids/1", test.answer)
		f.answers.Store("/subjects/a%2Fb/versions/1", test.part)
		r, stop := open(t, vfs.NewMem(), f, "a")
		err := resolve(t, r, 1)
		if err == nil || errors.Is(err, schemas.ErrUnreachable) != test.waits || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60s: got %v; want %q, and waiting %v", test.answer, err, test.want, test.waits)
		}
		stop()
	}
}

func TestKeptByOriginBeforeUse(t *testing.T) {
	f, disk, guid := &fake{}, vfs.NewCrashableMem(), uuid.New()
	f.answers.Store("/schemas/ids/1", referring)
	f.answers.Store("/schemas/guids/"+guid.String(), referring)
	f.answers.Store("/subjects/a%2Fb/versions/1", intAnswer)
	r, _ := open(t, disk, f, "a")
	sources, errs := r.Resolve(t.Context(), []schemas.Ref{{ID: 1}, {GUID: guid}})
	must(t, errors.Join(errs...))
	if sources[0] != sources[1] || sources[0] != r.Known(schemas.Ref{ID: 1}) {
		t.Error("one schema has two sources")
	}
	r, _ = open(t, disk.CrashClone(vfs.CrashCloneCfg{}), &fake{}, "a")
	if source := r.Known(schemas.Ref{GUID: guid}); source == nil || source.References["n"].Text != `"int"` || source != r.Known(schemas.Ref{ID: 1}) {
		t.Errorf("after a crash: %+v", source)
	}
	if r, _ = open(t, disk.CrashClone(vfs.CrashCloneCfg{}), &fake{}, "b"); !errors.Is(resolve(t, r, 1), registry.ErrUnknown) {
		t.Error("another registry's schema was used")
	}
}

// waitOut asks as a table does, and checks that it is kept waiting for the default time.
func waitOut(t *testing.T, r *Resolver, id int32, meanwhile func()) {
	t.Helper()
	began := time.Now()
	err := resolve(t, r, id)
	for ; errors.Is(err, schemas.ErrUnreachable) && time.Since(began) < time.Hour; err = resolve(t, r, id) {
		meanwhile()
		time.Sleep(5 * time.Second)
	}
	if waited := time.Since(began); !errors.Is(err, schemas.ErrLongOutage) || waited < 5*time.Minute || waited > 6*time.Minute {
		t.Fatalf("after %v: %v", waited, err)
	}
}

// inBubble gives a resolver fake time. It has no WAL, so it can keep nothing.
func inBubble(t *testing.T, test func(*testing.T, *Resolver, *fake)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{}
		f.answers.Store("/schemas/types", `200 ["AVRO"]`)
		r := start(&kept{}, Options{Client: &Client{URL: "http://registry.invalid", HTTP: &http.Client{Transport: f}}})
		defer r.Close()
		test(t, r, f)
	})
}

func TestOutage(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Resolver, f *fake) {
		for range 2 {
			f.hangs.Store(true)
			waitOut(t, r, 1, func() {})
			time.Sleep(time.Hour)
			if began, err := time.Now(), resolve(t, r, 2); !errors.Is(err, schemas.ErrLongOutage) || time.Since(began) > 0 {
				t.Errorf("another id, after %v: %v", time.Since(began), err)
			}
			f.hangs.Store(false)
			time.Sleep(time.Minute)
			if err := resolve(t, r, 1); !errors.Is(err, registry.ErrUnknown) {
				t.Errorf("once it is back: %v", err)
			}
		}
	})
}

func TestOneIDFails(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Resolver, f *fake) {
		f.answers.Store("/schemas/ids/1", "403 no")
		waitOut(t, r, 1, func() {})
		if err := resolve(t, r, 2); !errors.Is(err, registry.ErrUnknown) {
			t.Errorf("another id: %v", err)
		}
		// Answers for other ids do not prolong the wait.
		f.answers.Store("/schemas/ids/3", "403 no")
		waitOut(t, r, 3, func() { _ = resolve(t, r, 2) })
	})
}

func TestLookUpsArePaced(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Resolver, f *fake) {
		var refs []schemas.Ref
		for id := range int32(201) {
			refs = append(refs, schemas.Ref{ID: id})
		}
		began := time.Now()
		if r.Resolve(t.Context(), refs); time.Since(began) != 2*time.Second {
			t.Errorf("201 look-ups took %v", time.Since(began))
		}
		f.hangs.Store(true)
		if r.Resolve(t.Context(), refs); time.Since(began) > 2*requestTimeout {
			t.Errorf("with a registry that hangs they took %v", time.Since(began))
		}
	})
}

func TestTokenAndCertificates(t *testing.T) {
	authority := authtest.NewAuthority(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
		}
		_, _ = fmt.Fprintf(w, "%q", r.TLS.PeerCertificates[0].Subject.CommonName+" "+r.Header.Get("Authorization"))
	}))
	server.TLS = authority.Client(authority.Issue("server", time.Hour))
	server.TLS.ClientAuth, server.TLS.ClientCAs = tls.RequireAndVerifyClientCert, server.TLS.RootCAs
	server.StartTLS()
	defer server.Close()
	own, file := authority.Issue("me", time.Hour), filepath.Join(t.TempDir(), "token")
	c := config.Registry{URL: server.URL, Credentials: config.Credentials{TokenFile: file, CAFile: authority.File, CertificateFile: own.File, KeyFile: own.KeyFile}}
	if _, err := Connect(c); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("without the token's file: %v", err)
	}
	must(t, os.WriteFile(file, []byte("first"), 0o600))
	client, err := Connect(c)
	must(t, err)
	must(t, os.WriteFile(file, []byte("\ufeffsecond \r\n"), 0o600))
	var seen string
	if err := client.get(t.Context(), "/", &seen); err != nil || seen != "me Bearer second" {
		t.Errorf("the server saw %q: %v", seen, err)
	}
	if err := client.get(t.Context(), "/moved", &seen); err == nil {
		t.Error("a redirect was followed")
	}
	c.Credentials.CAFile = authtest.NewAuthority(t).File
	client, err = Connect(c)
	must(t, err)
	if err := client.probe(t.Context()); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with another authority: %v", err)
	}
}
