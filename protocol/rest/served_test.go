package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/internal/entry"
	"lakeward/internal/status"
	"lakeward/internal/store"
	"lakeward/internal/tail"
	"lakeward/wal"
)

// served is the door behind the real gate, on a loopback port. Each answer of our
// own route is held to the OpenAPI file.
type served struct {
	*httptest.Server
	t        *testing.T
	log      *wal.Log
	broker   *broker.Broker
	door     *Door
	registry *prometheus.Registry
	spec     *jsonschema.Compiler
}

type servedOptions struct {
	wal    wal.Options
	broker broker.Options
	guard  *auth.Guard
	// decoder, if set, gives the door tailsMax tails. prepare is called before the server starts.
	decoder  func(topic string) tail.Decoder
	tailsMax int
	prepare  func(*served)
}

func serveDoor(t *testing.T, o servedOptions) *served {
	s := &served{t: t, registry: prometheus.NewRegistry(), spec: jsonschema.NewCompiler()}
	var document any
	s.must(yaml.Unmarshal(openAPI, &document))
	s.must(s.spec.AddResource("mem:openapi", document))
	o.wal.FS, o.wal.MemoryBytes = vfs.NewMem(), 64<<20
	o.broker.Lake, o.broker.Registerer = store.Local(vfs.NewMem(), "/lake"), s.registry
	var err error
	s.log, err = wal.Open("data", o.wal)
	s.must(err)
	b, err := broker.New(s.log, o.broker)
	s.must(err)
	s.Server = httptest.NewUnstartedServer(nil)
	s.Config = status.NewServer(status.Source{Access: status.Access{Guard: o.guard}, Metrics: s.registry, Routes: func(mux *http.ServeMux) {
		s.door = Mount(mux, Options{Registerer: s.registry, Broker: func() (*broker.Broker, error) { return b, nil }, Decoder: o.decoder, TailsMax: o.tailsMax})
	}}, slog.New(slog.DiscardHandler))
	s.Config.ConnContext = ConnContext
	if s.broker = b; o.prepare != nil {
		o.prepare(s)
	}
	s.Start()
	t.Cleanup(func() {
		s.door.Stop()
		s.Close()
		if leased := s.leasedBytes(); leased != 0 {
			t.Errorf("%d bytes were never given back", leased)
		}
		s.must(errors.Join(b.Close(), s.log.Close()))
	})
	return s
}

func (s *served) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *served) leasedBytes() int {
	families, err := s.registry.Gather()
	s.must(err)
	for _, family := range families {
		if family.GetName() == "lakeward_request_memory_bytes" {
			return int(family.Metric[0].Gauge.GetValue())
		}
	}
	return -1
}

func (s *served) wantMetrics(lines ...string) {
	s.t.Helper()
	w := httptest.NewRecorder()
	promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, line := range lines {
		if !strings.Contains(w.Body.String(), line+"\n") {
			s.t.Errorf("the metrics lack %s", line)
		}
	}
}

func (s *served) await(condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("gave up waiting")
		}
	}
}

// post takes a table of our route, or a path, and headers as "Name: value".
func (s *served) post(target, body string, status int, text string, headers ...string) {
	s.t.Helper()
	ours := !strings.HasPrefix(target, "/")
	if ours {
		target = "/v1/tables/" + target
	}
	response := s.send(target, body, headers...)
	defer func() { _ = response.Body.Close() }()
	s.check(response, ours, status, text)
}

func (s *served) send(path, body string, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL+path, strings.NewReader(body))
	s.must(err)
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Transfer-Encoding":
			request.ContentLength = -1
		case "User":
			request.SetBasicAuth(value, authtest.Password(value))
		case "Host":
			request.Host = value
		default:
			request.Header.Add(name, value)
		}
	}
	response, err := s.Client().Do(request)
	s.must(err)
	return response
}

func (s *served) check(response *http.Response, ours bool, status int, text string) {
	s.t.Helper()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(answer), text) {
		s.t.Errorf("got %d %s, %v; want %d with %s", response.StatusCode, answer, err, status, text)
	}
	if !ours {
		return
	}
	described := fmt.Sprintf("mem:openapi#/paths/~1v1~1tables~1{table}/post/responses/%d", response.StatusCode)
	schema, err := s.spec.Compile(described + "/content/" + strings.ReplaceAll(response.Header.Get("Content-Type"), "/", "~1") + "/schema")
	s.must(err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(answer))
	s.must(cmp.Or(err, schema.Validate(value)))
	if _, err := s.spec.Compile(described + "/headers"); (err == nil) != (response.Header.Get("Retry-After") != "") {
		s.t.Errorf("the file and a %d disagree on Retry-After: %v", status, err)
	}
}

// begin sends the start of a request to table a, on a connection of its own.
func (s *served) begin(headers, body string) net.Conn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(stallMax - 5*time.Second)))
	_, err = fmt.Fprintf(conn, "POST /v1/tables/a HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n%s", headers, body)
	s.must(err)
	return conn
}

func (s *served) entries(topic string) (headers []entry.Header, values []string) {
	s.must(s.log.Read(topic, 0, s.log.Extent(topic).End, func(found wal.Entry) bool {
		e, err := entry.Parse(found.Data)
		s.must(err)
		headers = append(headers, e.Header)
		var reader entry.Reader
		s.must(reader.Reset(e))
		for record := new(entry.Record); reader.Next(record); {
			values = append(values, string(record.Value))
		}
		return true
	}))
	return headers, values
}
