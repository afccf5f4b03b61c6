package rest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/internal/config"
	"lakeward/internal/tail"
	"lakeward/lakewriter"
	"lakeward/wal"
)

func serveTails(t *testing.T, o servedOptions) *served {
	t.Parallel()
	if o.decoder == nil {
		o.decoder = lakewriter.New(lakewriter.Options{Settings: func(string) config.Topic { return config.Topic{} }}).Decoder
	}
	o.tailsMax = max(o.tailsMax, 8)
	return serveDoor(t, o)
}

// tailed is an answer of the tail route, whose records and refusals are held to the OpenAPI file.
type tailed struct {
	s        *served
	response *http.Response
	lines    *bufio.Reader
	lastID   string
}

// tail takes the rest of the URL from the table's name on, and headers as "Name: value".
func (s *served) tail(target string, headers ...string) *tailed {
	s.t.Helper()
	table, query, _ := strings.Cut(target, "?")
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.URL+"/v1/tables/"+table+"/tail?"+query, nil)
	s.must(err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	client := http.Client{Timeout: time.Minute, Transport: s.Client().Transport}
	response, err := client.Do(request)
	s.must(err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return &tailed{s: s, response: response, lines: bufio.NewReader(response.Body)}
}

func (s *served) validate(pointer, text string) {
	s.t.Helper()
	schema, err := s.spec.Compile("mem:openapi#/" + pointer)
	s.must(err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	s.must(err)
	s.must(schema.Validate(value))
}

func (c *tailed) refused(status int, text string) {
	c.s.t.Helper()
	if c.response.StatusCode != status {
		c.s.t.Fatalf("got %s, want %d with %s", c.response.Status, status, text)
	}
	body, _ := io.ReadAll(c.response.Body)
	if !strings.Contains(string(body), text) {
		c.s.t.Fatalf("got %s, want %s", body, text)
	}
	c.s.validate(fmt.Sprintf("paths/~1v1~1tables~1{table}~1tail/get/responses/%d/content/application~1json/schema", status), string(body))
}

// next returns an event's name and data, or a comment, or "closed".
func (c *tailed) next() string {
	event := ""
	for {
		line, err := c.lines.ReadString('\n')
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case err != nil:
			return "closed"
		case line == "\n" && event != "":
			return event
		case field == "id":
			c.lastID = value
		case field == "event":
			event = value + " "
		case field != "retry":
			event += value
		}
	}
}

// want takes a part of each of the next events.
func (c *tailed) want(events ...string) *tailed {
	c.s.t.Helper()
	for _, want := range events {
		got := c.next()
		if !strings.Contains(got, want) {
			c.s.t.Fatalf("%s: got %.300s, want %.300s", c.response.Status, got, want)
		}
		if got[0] == '{' {
			c.s.validate("components/schemas/TailRecord", got)
		}
	}
	return c
}

func (s *served) trim(topic string, before int64) {
	s.log.Append(func(tx *wal.Tx) { tx.Trim(topic, before) })
	s.await(func() bool {
		_, err := s.log.Expire(topic, wal.Retention{Force: true})
		s.must(err)
		return s.log.Bounds(topic).Kept == before
	})
}

func TestTailStartsAndEndsWhereItIsAskedTo(t *testing.T) {
	var minutes atomic.Int64
	s := serveTails(t, servedOptions{wal: wal.Options{Now: func() time.Time { return time.Date(2020, 1, 1, 0, int(minutes.Load()), 0, 0, time.UTC) }}})
	for n := range 5 {
		minutes.Store(int64(10 * n))
		s.post("a", fmt.Sprintf(`{"n":%d}{"n":%d}`, 2*n, 2*n+1), 200, "")
	}
	for query, first := range map[string]int{
		"": 0, "from=start": 0, "from=3": 3, "from=-3": 7, "from=-99": 0, "from=now": 10, "from=10": 10, "from=1h": 10, "from=9999w": 0,
		"from=2020-01-01": 0, "from=2020-01-01T00:10:00Z": 2, "from=2020-01-01T00:10:00.000001Z": 4, "from=2020-01-01T01:40:00+01:00": 8,
	} {
		c := s.tail("a?until=end&" + query).want(fmt.Sprintf(`start {"offset":%d,"first":0,"end":10}`, first))
		for n := first; n < 10; n++ {
			c.want(fmt.Sprintf(`"value":{"n":%d}}`, n))
		}
		c.want(`end {"offset":10}`, "closed")
	}
	s.tail("a?from=2&until=3").want("start", `"n":2`, `end {"offset":3}`, "closed")
	for query, text := range map[string]string{"from=11": "ends at offset 10", "from=": "no place", "form=1": "form", "from=1&from=2": "2 of", "until=x": "give end"} {
		s.tail("a?"+query).refused(400, text)
	}
	s.tail("a%2Fb").refused(400, "not allowed")
	s.tail("b").refused(404, "unknown_table")

	s.trim("a", 4)
	s.tail("a?from=3").refused(410, `"expired","error":"the records are no longer kept: table \"a\" can be tailed from offset 4, not 3`)
	s.tail("a?from=2020-01-01").want(`start {"offset":4,"first":4,"end":10,"shortened":true}`, `"n":4`)
	s.tail("a?from=-7").want(`"shortened":true`)
	s.tail("a?from=2020-01-01T00:21Z").want(`start {"offset":6,"first":4,"end":10}`)
}

func TestTailResumesOnlyWhereItWas(t *testing.T) {
	s := serveTails(t, servedOptions{})
	s.post("a", `{"n":0}`, 200, "")
	c := s.tail("a").want("start")
	idle := c.lastID
	s.post("a", `{"n":1}{"n":2}{"n":,}`, 200, "")
	within := c.want(`"n":1`).lastID
	last := c.want(`"n":2`, `"value_base64":"eyJuIjosfQ==","error":"invalid JSON`).lastID
	s.tail("a?from=start&until=end", "Last-Event-ID: "+idle).want("start", `"n":1`)
	s.tail("a?until=end&from="+within).want("start", `"n":2`)
	s.tail("a", "Last-Event-ID: 2").refused(400, "not the id")

	at, err := tail.ParsePosition(within)
	s.must(err)
	for text, change := range map[string]func(*tail.Position){
		"another server or data directory": func(p *tail.Position) { p.Log = "00000000" },
		"another table":                    func(p *tail.Position) { p.Topic = "00000000" },
		"restored from a backup":           func(p *tail.Position) { p.IngestedMicros-- },
		"restored":                         func(p *tail.Position) { p.Next, p.IngestedMicros = 5, 0 },
	} {
		other := at
		change(&other)
		s.tail("a", "Last-Event-ID: "+string(other.Append(nil))).refused(410, text)
	}

	s.trim("a", 4)
	s.tail("a", "Last-Event-ID: "+within).refused(410, `"expired"`)
	s.tail("a?until=end", "Last-Event-ID: "+last).want("start", "end")
	_, errs := s.broker.NewStream(auth.Anonymous).DeleteTopics(t.Context(), []broker.Deletion{{Topic: "a"}})
	s.must(errs[0])
	c.want(`stop {"code":"replaced"`, "closed")
	s.tail("a", "Last-Event-ID: "+last).refused(410, "was deleted")
	s.post("a", `{"n":4}`, 200, "")
	s.tail("a", "Last-Event-ID: "+last).refused(410, "was deleted")
}

func TestTailNeedsTheReadRightThroughout(t *testing.T) {
	users := authtest.UsersFile(t, auth.User{Name: "ada", Write: []string{"*"}}, auth.User{Name: "bob", Read: []string{"a"}})
	s := serveTails(t, servedOptions{guard: authtest.Open(t, auth.Options{UsersFile: users})})
	s.post("a", `{"n":0}`, 200, "", "User: ada")
	s.tail("a").refused(401, "unauthenticated")
	s.tail("a", "Authorization: "+basic("ada")).refused(403, "no read right")
	s.tail("missing", "Authorization: "+basic("bob")).refused(403, "no read right")
	c := s.tail("a?from=0", "Authorization: "+basic("bob")).want("start", `"n":0`)
	others, err := os.ReadFile(authtest.UsersFile(t, auth.User{Name: "ada", Write: []string{"*"}}))
	s.must(err)
	s.must(os.WriteFile(users, others, 0o600))
	c.want(`stop {"code":"unauthenticated"`, "closed")
}

func TestTailsAreBoundedAndEndWithTheServer(t *testing.T) {
	s := serveTails(t, servedOptions{})
	s.post("a", `{}`, 200, "")
	var open []*tailed
	for range 8 {
		open = append(open, s.tail("a").want("start"))
	}
	s.tail("a").refused(503, "it has 8 tails")
	s.tail("a", "Accept: text/event-stream").want(`stop {"code":"unavailable"`, "closed")
	s.must(open[0].response.Body.Close())
	s.await(func() bool { return s.tail("a").response.StatusCode == http.StatusOK })
	s.wantMetrics("lakeward_tails 8")
	s.door.Stop()
	open[1].want(`stop {"code":"unavailable","error":"the server is not ready: stopping"}`, "closed")
	s.tail("a", "Accept: text/event-stream").want("stopping", "closed")
}

func TestTailThatTheWALEndsIsToldToComeBack(t *testing.T) {
	s := serveTails(t, servedOptions{})
	s.post("a", `{}`, 200, "")
	c := s.tail("a").want("start")
	s.must(s.log.Close())
	c.want(`stop {"code":"unavailable"`, "closed")
}

func TestIdleTailOutlivesTheServersTimeOuts(t *testing.T) {
	const timeout = 300 * time.Millisecond
	s := serveTails(t, servedOptions{prepare: func(s *served) {
		s.Config.ReadTimeout, s.Config.WriteTimeout, s.door.tails.keepAlive = timeout, timeout, timeout/2
	}})
	s.post("a", `{}`, 200, "")
	c := s.tail("a").want("start")
	for began := time.Now(); time.Since(began) < 3*timeout; {
		c.want("keep-alive")
	}
}

// smallBuffers makes a client that does not read hold up the server's writes at once.
type smallBuffers struct{ net.Listener }

func (l smallBuffers) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.(*net.TCPConn).SetWriteBuffer(64 << 10)
	}
	return conn, err
}

// stallTail returns a tail of table a once the server has written all that it can, and holds no memory for it.
func (s *served) stallTail() *tailed {
	c := s.tail("a?from=start")
	c.want("start", `"offset":0`)
	// Until the next record has begun, the memory may be free only because the server has yet to read it.
	_, err := c.lines.Peek(1)
	s.must(err)
	consumer := s.broker.NewStream(auth.Anonymous).Consumer()
	free := 0
	s.await(func() bool {
		lease := consumer.TryReserve(math.MaxInt)
		if free++; lease == nil {
			free = 0
		}
		lease.Release()
		return free > 20
	})
	return c
}

// largeRecords are more than any socket holds.
const largeRecords, largeBytes = 3, 3 << 20

func serveLarge(t *testing.T, o servedOptions, stallMax time.Duration) *served {
	o.broker.ReadMemoryBytes = 1 << 20
	o.prepare = func(s *served) { s.Listener, s.door.tails.stallMax = smallBuffers{s.Listener}, stallMax }
	s := serveTails(t, o)
	s.post("a", "{}", 200, "")
	for n := range largeRecords {
		s.post("a", fmt.Sprintf(`{"n":%d,"text":"%s"}{"n":%[1]d}`, n, largeText), 200, "")
	}
	return s
}

var largeText = strings.Repeat("0123456", largeBytes/7)

func TestStalledTailHoldsNoMemoryAndLosesNothing(t *testing.T) {
	s := serveLarge(t, servedOptions{}, time.Hour)
	stalled := s.stallTail()
	for _, c := range []*tailed{s.tail("a?from=1").want("start"), stalled} {
		for offset := 1; offset <= 2*largeRecords; offset++ {
			var got struct {
				Offset int
				Value  struct{ Text string }
			}
			s.must(json.Unmarshal([]byte(c.next()), &got))
			if got.Offset != offset || (got.Value.Text == largeText) != (offset%2 == 1) {
				t.Fatalf("got offset %d with %d bytes, want %d", got.Offset, len(got.Value.Text), offset)
			}
		}
	}
	s.stallTail()
	s.door.Stop()
}

func TestStalledTailIsDropped(t *testing.T) {
	s := serveLarge(t, servedOptions{}, 200*time.Millisecond)
	s.tail("a?from=start")
	s.await(func() bool { return testutil.ToFloat64(s.door.tails.open) == 0 })
}

func TestTailThatRetentionOvertakesSkipsNothing(t *testing.T) {
	s := serveLarge(t, servedOptions{}, time.Hour)
	c := s.stallTail()
	s.trim("a", 5)
	// It was within the first large record.
	s.tail("a", "Last-Event-ID: "+c.want("closed").lastID).refused(410, `"expired"`)
}

func TestRecordIsNotFinishedUnderOtherSettings(t *testing.T) {
	var columns atomic.Value
	columns.Store("")
	writer := lakewriter.New(lakewriter.Options{Settings: func(string) config.Topic { return config.Topic{Columns: columns.Load().(string)} }})
	s := serveLarge(t, servedOptions{decoder: writer.Decoder}, time.Hour)
	c := s.stallTail()
	columns.Store("n drop")
	s.tail("a", "Last-Event-ID: "+c.want("closed").lastID).want("start", `"value":{"text":"`+largeText+`"},"dropped":true}`)
}
