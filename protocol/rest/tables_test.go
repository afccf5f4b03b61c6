package rest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/wal"
	"lakeward/wal/waltest"
)

const (
	chunked      = "Transfer-Encoding: chunked"
	zerobusRoute = "/zerobus/v1/tables/main.default.a/insert"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func zstdPacked(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func recordOf(sizeBytes int) string { return `{"a":"` + strings.Repeat("x", sizeBytes-8) + `"}` }

func (s *served) checkAnswer(conn net.Conn, status int, text string) {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	s.must(err)
	defer func() { _ = response.Body.Close() }()
	s.check(response, true, status, text)
}

func TestBodiesOfEverySizeAndEncodingArriveWhole(t *testing.T) {
	t.Parallel()
	// With 1 byte, each request takes all of its share, and none can be parked.
	for _, memoryBytes := range []int64{1, 128 << 20} {
		s := serveDoor(t, servedOptions{broker: broker.Options{MemoryBytes: memoryBytes}})
		var want []string
		for _, size := range []int{8, startBytes - 1, startBytes, startBytes + 1, 64 << 10, 5 << 18, 5<<18 + 1} {
			record := recordOf(size)
			for _, form := range [][]string{{record}, {record, chunked}, {gzipped(record), "Content-Encoding: GZIP"}, {zstdPacked(record), chunked}} {
				s.post("a", form[0], 200, fmt.Sprintf(`{"records":1,"offset":%d,"replayed":false}`, len(want)), form[1:]...)
				want = append(want, record)
			}
		}
		s.post("a", gzipped("{}\n")+gzipped(strings.Repeat("{}", 9999)), 200, `"records":10000,`)
		s.post("a", "[]", 200, `{"records":0,"replayed":false}`)
		if _, got := s.entries("a"); !slices.Equal(got, append(want, slices.Repeat([]string{"{}"}, 10000)...)) {
			t.Errorf("with %d bytes of memory, the %d records are not those sent", memoryBytes, len(got))
		}
	}
}

// It runs alone, since it gives the last client all the time that a loaded machine needs.
func TestLargeRequestsTakeTurns(t *testing.T) {
	usual := budgetWait
	t.Cleanup(func() { budgetWait = usual })
	budgetWait = time.Minute
	s := serveDoor(t, servedOptions{broker: broker.Options{MemoryBytes: 16 << 20}})
	record := recordOf(3 << 19)
	s.post("a", record, 200, `"offset":0`)
	var clients sync.WaitGroup
	for _, form := range slices.Repeat([][]string{{record}, {record, chunked}, {gzipped(record)}}, 2) {
		clients.Go(func() {
			response := s.send("/v1/tables/a", form[0], form[1:]...)
			// A client that gets no CPU while others wait is dropped as a slow one.
			for tries := 1; response.StatusCode == http.StatusRequestTimeout && tries < 10; tries++ {
				_ = response.Body.Close()
				response = s.send("/v1/tables/a", form[0], form[1:]...)
			}
			defer func() { _ = response.Body.Close() }()
			s.check(response, false, 200, `"records":1,`)
		})
	}
	clients.Wait()
}

func TestRefusedRequestsStoreNothing(t *testing.T) {
	t.Parallel()
	s := serveDoor(t, servedOptions{broker: broker.Options{
		BatchRecordsMax: 100,
		Settings: func(topic string) config.Topic {
			return config.Topic{Partitions: 1, RefuseBadRecords: topic == "strict"}
		},
		Judge: func(_ context.Context, _ string, _ entry.Entry, report func(int, string)) (int, error) {
			report(1, "it is bad")
			return 1, nil
		},
	}})
	blank := strings.Repeat(" ", bodyBytesMax) + "{}"
	s.post("a", "\ufeff\r\n", 400, "the body is empty")
	s.post("a", "{}\n{\"a\":\n", 400, "line 2, column 1")
	s.post("a", "{\x00}", 400, "UTF-16")
	s.post("a", "{}", 400, "do not inflate", "Content-Encoding: gzip")
	s.post("a", gzipped("{}{}")[:20], 400, "--data-binary")
	s.post("a", "{}", 415, "use gzip, zstd or none", "Content-Encoding: br")
	s.post("a", blank, 413, "the body has 16777218 bytes")
	s.post("a", blank, 413, "the body has more than", chunked)
	s.post("a", zstdPacked(blank), 413, "inflates to more than 16777216")
	s.post("a", recordOf(bodyBytesMax), 413, "added to each")
	s.post("a", strings.Repeat("{}", 101), 413, "101 records")
	s.post("a%20b", "{}", 400, "a b")
	s.post("a%20b", "[]", 400, "a b")
	s.post("/zerobus/v1/tables/a%20b/insert", "[]", 400, "a b")
	s.post("strict", "{}{}", 422, `"records":[{"index":1,"reason":"it is bad"}]`)
	for _, key := range []string{"", `""`, "é", strings.Repeat("k", keyBytesMax+1)} {
		s.post("a", "{}", 400, "Idempotency-Key", "Idempotency-Key: "+key)
	}
	for _, page := range []string{"Origin: http://pages.test", "Origin: null", "Sec-Fetch-Site: same-site", "Host: rebound.test"} {
		s.post("a", "{}", 403, `"forbidden"`, page, "Content-Type: text/plain", "Sec-Fetch-Dest: document")
	}
	s.checkAnswer(s.begin("Content-Length: 99999999\r\nExpect: 100-continue", ""), 413, "limit")
	for _, headers := range []string{"Content-Length: 9000", chunked + "\r\n\r\n2328"} {
		conn := s.begin(headers, strings.Repeat("{}  ", 2000))
		s.must(conn.(*net.TCPConn).CloseWrite())
		s.checkAnswer(conn, 408, "did not arrive whole")
	}
	s.post(zerobusRoute, "[1]", 400, `{"error_code":"INVALID_PARAMETER_VALUE","message":"invalid request: line 1`)
	s.post(zerobusRoute, zstdPacked(blank), 400, `"OUT_OF_RANGE"`)
	s.post(zerobusRoute, "[{}]", 400, `"BAD_REQUEST"`, "Content-Encoding: br")
	for _, topic := range s.log.Topics() {
		if end := s.log.Extent(topic).End; end != 0 {
			t.Errorf("%s has %d records", topic, end)
		}
	}

	closed := serveDoor(t, servedOptions{broker: broker.Options{NoAutoCreate: true}})
	closed.post("a", "{}", 404, "no such topic")
	closed.post(zerobusRoute, "[{}]", 404, `"NOT_FOUND"`)
}

func TestKeyGoesByRecordsAndNotByTheirWrapping(t *testing.T) {
	t.Parallel()
	s := serveDoor(t, servedOptions{})
	s.post("a", "{}\n{}", 200, `{"records":2,"offset":0,"replayed":false}`, "Idempotency-Key: k")
	s.post("a", gzipped("[{},{}]"), 200, `{"records":2,"offset":0,"replayed":true}`, `Idempotency-Key: "k"`)
	s.post("a", "{}", 422, `"key_reused"`, "Idempotency-Key: k")
	s.post("a", "{}", 200, `"offset":2`)
}

func TestConnectionIsOneStreamOfEachUser(t *testing.T) {
	t.Parallel()
	s := serveDoor(t, servedOptions{guard: authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t,
		auth.User{Name: "ada", Write: []string{"*"}}, auth.User{Name: "bob", Write: []string{"a"}})})})
	s.post("a", "{}", 200, "", "User: ada", "User-Agent: sensor/1")
	s.post("a", "{", 400, "", "User: ada")
	s.post("a", recordOf(9000), 200, "", "User: ada", chunked)
	s.post("a", "{}", 200, "", "User: bob")
	s.Client().CloseIdleConnections()
	s.post("a", "{}", 200, "", "User: bob")
	h, _ := s.entries("a")
	if h[0].Stream != h[1].Stream || h[1].Stream == h[2].Stream || h[2].Stream == h[3].Stream || h[0].Client != "sensor/1" || h[1].Principal != "ada" || h[2].Principal != "bob" {
		t.Errorf("got %+v", h)
	}

	s.post("b", "{}", 401, `"unauthenticated"`)
	s.post("b", "{}", 403, "bob", "User: bob")
	s.post(zerobusRoute, "[{}]", 401, `"UNAUTHENTICATED"`, "Authorization: Bearer wrong")
	s.post(zerobusRoute, "[{}]", 403, `"PERMISSION_DENIED"`, "User: bob")
}

func TestBackpressureSaysToRetry(t *testing.T) {
	t.Parallel()
	s := serveDoor(t, servedOptions{
		guard: authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t,
			auth.User{Name: "slow", Write: []string{"*"}, Rate: "10kB"}, auth.User{Name: "fast", Write: []string{"*"}})}),
		broker: broker.Options{Settings: func(string) config.Topic { return config.Topic{Partitions: 1, QuotaBytes: 1000} }},
	})
	// Its first 4 KiB alone would be paid for in time.
	s.post("a", recordOf(1<<20), 200, "", "User: slow", chunked)
	var clients sync.WaitGroup
	clients.Go(func() { s.post(zerobusRoute, "{}", 429, `"RESOURCE_EXHAUSTED"`, "User: slow") })
	full := s.begin("Content-Length: 2\r\nAuthorization: "+basic("fast"), "{}")
	s.post("b", "{}", 429, `"rate_limited"`, "User: slow")
	s.checkAnswer(full, 503, `"unavailable"`)
	clients.Wait()
	s.wantMetrics(`lakeward_batches_refused_total{reason="rate_limit",table=""} 2`, `lakeward_http_refusals_total{route="POST /v1/tables/{topic}",status="429"} 1`)
}

func basic(user string) string {
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(user, authtest.Password(user))
	return request.Header.Get("Authorization")
}

func TestStalledClientLosesMemoryThatOthersWant(t *testing.T) {
	t.Parallel()
	s := serveDoor(t, servedOptions{broker: broker.Options{MemoryBytes: 1}})
	s.post("a", "{}", 200, "")
	for _, headers := range []string{"Content-Length: 9000", chunked + "\r\n\r\n2328"} {
		stalled := s.begin(headers, strings.Repeat(" ", 8000))
		s.await(func() bool { return s.leasedBytes() > 0 })
		s.post("a", "{}", 200, `"records":1`)
		s.checkAnswer(stalled, 408, "too slowly")
	}
}

func TestStopAnswersWhatIsStoredAndRefusesTheRest(t *testing.T) {
	t.Parallel()
	var hanging atomic.Bool
	syncing, synced := make(chan struct{}), make(chan struct{})
	s := serveDoor(t, servedOptions{wal: wal.Options{Replica: waltest.Replica(func() error {
		if hanging.Swap(false) {
			close(syncing)
			<-synced
		}
		return nil
	})}})
	s.post("a", "{}", 200, "")
	unfinished := s.begin("Content-Length: 9000", strings.Repeat(" ", 8000))
	s.await(func() bool { return s.leasedBytes() > 0 })
	hanging.Store(true)
	appended := s.begin("Content-Length: 2", "{}")
	<-syncing
	s.await(func() bool { return s.leasedBytes() > 20<<10 })
	endAtStop := make(chan int64)
	go func() {
		s.door.Stop()
		endAtStop <- s.log.Extent("a").End
	}()
	s.checkAnswer(unfinished, 503, "stopping")
	s.post("a", "{}", 503, "stopping")
	close(synced)
	s.checkAnswer(appended, 200, `"offset":1`)
	if end := <-endAtStop; end != 2 {
		t.Errorf("Stop returned with %d records durable", end)
	}
}
