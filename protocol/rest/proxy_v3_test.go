package rest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/auth"
)

// proxyPatience is below stallMax, so no test passes by a client's timing out.
const proxyPatience = 20 * time.Second

func proxyRecordsPath(topic string) string { return "/v3/clusters/c/topics/" + topic + "/records" }

func proxyText(text string) string { return `{"value":{"type":"STRING","data":"` + text + `"}}` }

func (r *proxyRig) leasedBytes() int {
	families, err := r.metrics.Gather()
	proxyMust(r.t, err)
	for _, family := range families {
		if family.GetName() == "lakeward_request_memory_bytes" {
			return int(family.Metric[0].Gauge.GetValue())
		}
	}
	r.t.Fatal("the leases have no metric")
	return 0
}

func (r *proxyRig) awaitLeased(some bool) {
	r.t.Helper()
	for deadline := time.Now().Add(proxyPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if r.leasedBytes() > 0 == some {
			return
		}
	}
	r.t.Errorf("gave up waiting for leases to be %v", some)
}

// wantReports checks that each answer has its part.
func (r *proxyRig) wantReports(answer string, parts ...string) {
	r.t.Helper()
	reports := strings.Split(strings.TrimSuffix(answer, "\r\n"), "\r\n")
	if len(reports) != len(parts) {
		r.t.Fatalf("got %d reports, want %d:\n%.3000s", len(reports), len(parts), answer)
	}
	for i, part := range parts {
		if !strings.Contains(reports[i], part) {
			r.t.Errorf("report %d is %s; want %s", i, reports[i], part)
		}
	}
}

func TestProxyV3AnswersEachRecord(t *testing.T) {
	r := newProxyRig(t)
	var body string
	var parts []string
	for _, c := range [][2]string{
		{
			`{"partition_id":1,"timestamp":"2021-02-05T20:14:42.5+01:00","headers":[{"name":"h","value":"eA=="},{"name":"h"}],` +
				"\r\n" + `"key":{"type":"BINARY","data":"aw=="},"value":{"type":"JSON","data":{"a":"}"}}}`,
			`"topic_name":"a","partition_id":1,"offset":0,"timestamp":"2021-02-05T19:14:42.5Z","key":{"type":"BINARY","size":1},"value":{"type":"JSON","size":9}}`,
		},
		{`{"value":{"type":"JSON","data":oops}}`, `"error_code":400,"message":"the record: it is not JSON`},
		{"\n\n" + proxyText(`é\n`), `"offset":1,`},
		{`{"id":1}`, "unknown field"},
		{`{"partition_id":3}`, `"error_code":40403,`},
		{`{"timestamp":"yesterday"}`, "must be like"},
		{`{"timestamp":"1969-12-31T23:59:59.999Z"}`, "before 1970"},
		{`{"headers":{"a":"b"}}`, "must be an array"},
		{`{"headers":[{"value":"eA=="}]}`, "no name"},
		{`{"headers":[{"name":"a","value":"plain text"}]}`, "not base64"},
		{`{"value":{"type":"XML","data":1}}`, "none of"},
		{`{"value":{"type":"STRING","data":1}}`, "must be a string"},
		{`{"value":{"type":"JSON","schema_id":1,"data":1}}`, "has no schema"},
		{`{"value":{"schema":"\"int\"","data":1}}`, "needs its type"},
		{`{"value":{"schema_id":1,"schema_version":1,"data":1}}`, "only one of"},
		{`{"value":{"data":1}}`, "For data without a schema"},
		{proxyText(strings.Repeat("x", 3<<20)), `"size":3145728`},
		{proxyText(strings.Repeat(`}\"`, bodyBytesMax/3+100_000)), `"error_code":413,`},
		{`{"key":{"type":"STRING","data":""},"value":{"data":null}}`, `"offset":3,`},
		{"," + proxyText("never"), "the stream ends here"},
	} {
		body, parts = body+c[0], append(parts, c[1])
	}
	r.wantReports(r.want(proxyRecordsPath("a"), "", body, 200), parts...)
	r.wantStored("a", `1 "k" "{\"a\":\"}\"}" @1612552482500 h="x" h=null`, `0 null "é\n"`, `0 null "`+strings.Repeat("x", 60)+`"`, `0 "" null`)
}

func TestProxyV3GivesALoneRecordItsStatus(t *testing.T) {
	r := newProxyRig(t)
	path := proxyRecordsPath("a")
	r.want(path, "", "", 422, "empty")
	r.want(path, "", `{"value":`, 400, "not whole")
	r.want(path, "", `{"partition_id":7}`+"\n", 404, "40403")
	r.want(path, "", proxyText(strings.Repeat("x", bodyBytesMax)), 413, `"error_code":413,`)
	r.wantReports(r.want(path, "", `{"partition_id":7}`+proxyText("a"), 200), "40403", `"offset":0,`)
	r.who = auth.NewPrincipal("reader", auth.Grants{Read: []string{"a"}})
	r.want(path, "", proxyText("b")+proxyText("c"), 403, "40301")
	r.wantStored("a", `0 null "a"`)
}

func TestProxyV3FindsSchemas(t *testing.T) {
	r := newProxyRig(t)
	first, second := r.register("a-value", `{"schema":`+proxySchema("int")+`}`), r.register("a-value", `{"schema":`+proxySchema("long")+`}`)
	secret := r.register("secret-value", `{"schema":"\"int\""}`)
	r.who = auth.NewPrincipal("writer", auth.Grants{Write: []string{"a"}})
	found := func(subject string, id, version int32) string {
		return fmt.Sprintf(`"value":{"type":"AVRO","subject":%q,"schema_id":%d,"schema_version":%d,"size":6}`, subject, id, version)
	}
	var body string
	var parts []string
	for _, c := range [][2]string{
		{``, found("a-value", second, 2)},
		{`"schema_version":1,`, found("a-value", first, 1)},
		{fmt.Sprintf(`"schema_id":%d,"subject_name_strategy":"TOPIC_NAME",`, first), found("a-value", first, 1)},
		{`"type":"AVRO","schema":` + proxySchema("int") + `,"subject_name_strategy":"RECORD_NAME",`, found("a.U", first, 1)},
		{`"type":"AVRO","schema":` + proxySchema("int") + `,"subject_name_strategy":"TOPIC_RECORD_NAME",`, found("a-a.U", first, 1)},
		{fmt.Sprintf(`"schema_id":%d,"subject_name_strategy":"RECORD_NAME",`, first), found("a.U", first, 1)},
		{`"subject":"a.U",`, found("a.U", first, 1)},
		{`"subject_name_strategy":"RECORD_NAME",`, "needs the schema"},
		{`"schema_version":3,`, `"error_code":422,`},
		{`"subject":"secret-value",`, `"error_code":40301,`},
		{`"subject":"other-value","type":"AVRO","schema":` + proxySchema("int") + `,`, `"error_code":40301,`},
		{fmt.Sprintf(`"schema_id":%d,"subject_name_strategy":"RECORD_NAME",`, secret), "not found"},
	} {
		body, parts = body+`{"value":{`+c[0]+`"data":{"n":1}}}`, append(parts, c[1])
	}
	r.wantReports(r.want(proxyRecordsPath("a"), "", body, 200), parts...)
	if got := r.stored("a"); len(got) != 7 || got[0] != "0 null "+proxyFramed(second, "\x02") || got[6] != "0 null "+proxyFramed(first, "\x02") {
		t.Errorf("got %q", got)
	}
}

func TestProxyV3StoresTheNeighboursOfRefusedRecords(t *testing.T) {
	r := newProxyRig(t)
	var body string
	var parts, want []string
	for i := range 3 * unansweredMax {
		if i%8 != 0 {
			body, parts = body+proxyText("bad"), append(parts, `"error_code":422,`)
			continue
		}
		body, parts = body+proxyText(fmt.Sprint(i)), append(parts, fmt.Sprintf(`"offset":%d,`, len(want)))
		want = append(want, fmt.Sprintf(`0 null "%d"`, i))
	}
	r.wantReports(r.want(proxyRecordsPath("strict"), "", body, 200), parts...)
	r.wantStored("strict", want...)
}

// proxyStream is a chunked request whose answer has begun.
type proxyStream struct {
	t       testing.TB
	conn    net.Conn
	raw     *bufio.Reader
	reports *bufio.Reader
}

func (r *proxyRig) openStream() *proxyStream {
	server := httptest.NewServer(r)
	r.t.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	proxyMust(r.t, err)
	return r.beginStream(conn)
}

func (r *proxyRig) beginStream(conn net.Conn) *proxyStream {
	r.t.Cleanup(func() { _ = conn.Close() })
	proxyMust(r.t, conn.SetDeadline(time.Now().Add(proxyPatience)))
	_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n", proxyRecordsPath("a"))
	proxyMust(r.t, err)
	s := &proxyStream{t: r.t, conn: conn, raw: bufio.NewReader(conn)}
	response, err := http.ReadResponse(s.raw, nil) //nolint:bodyclose // The connection is closed instead.
	proxyMust(r.t, err)
	s.reports = bufio.NewReader(response.Body)
	return s
}

func (s *proxyStream) write(text string) error {
	_, err := io.WriteString(httputil.NewChunkedWriter(s.conn), text)
	return err
}

func (s *proxyStream) exchange(text, part string) {
	s.t.Helper()
	proxyMust(s.t, s.write(text))
	if report, err := s.reports.ReadString('\n'); err != nil || !strings.Contains(report, part) {
		s.t.Errorf("after %.50s: got %s, %v; want %s", text, report, err, part)
	}
}

func TestProxyV3IdleStreamsHoldNothing(t *testing.T) {
	r := newProxyRig(t)
	idle, halfway := r.openStream(), r.openStream()
	idle.exchange(proxyText("1"), `"offset":0,`)
	idle.exchange(`{"value":1}`, `"error_code":400,`)
	idle.exchange(proxyText(strings.Repeat("2", 2*streamBufferBytes)), `"offset":1,`)
	halfway.exchange(proxyText("3")+`{"value":{"type":"STR`, `"offset":2,`)
	r.awaitLeased(false)
	halfway.exchange(`ING","data":"4"}}`, `"offset":3,`)
	r.door.Stop()
	idle.exchange("", `{"error_code":503,"message":"the stream ends here`)
}

func TestProxyV3SlowRecordYieldsItsMemory(t *testing.T) {
	r := newProxyRig(t)
	slow := r.openStream()
	proxyMust(t, slow.write(proxyText(strings.Repeat("x", 2*streamBufferBytes))[:2*streamBufferBytes]))
	r.awaitLeased(true)
	// Others come to want all the memory, of every share.
	var others sync.WaitGroup
	defer others.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i := range proxyMemoryBytes >> 20 {
		others.Go(func() {
			lease, _ := r.broker.Reserve(ctx, time.Now().Add(proxyPatience), 1<<20<<(i%2))
			<-ctx.Done()
			lease.Release()
		})
	}
	others.Go(func() {
		for ctx.Err() == nil && slow.write("x") == nil {
			time.Sleep(period / 8)
		}
	})
	slow.exchange("", `"error_code":408,`)
	cancel()
	if _, err := io.ReadAll(slow.raw); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is kept, and the rest of the record would pass for a request")
	}
}

func TestProxyV3ClientThatReadsNothingHoldsUpNoStop(t *testing.T) {
	r := newProxyRig(t)
	deaf := r.openStream()
	for full := false; !full; {
		proxyMust(t, deaf.conn.SetWriteDeadline(time.Now().Add(time.Second)))
		full = deaf.write(strings.Repeat(`{"unknown":"`+strings.Repeat("x", 100)+`"}`, 500)) != nil
	}
	r.awaitLeased(false)
	r.want(proxyRecordsPath("a"), "", proxyText("other"), 200, `"offset":0,`)
	stopped := make(chan struct{})
	go func() { r.door.Stop(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(proxyPatience):
		t.Error("the stop waits for the client")
	}
}

// proxyPipe is a listener without a network, for a fake clock.
type proxyPipe struct {
	net.Listener
	conns chan net.Conn
}

func (p proxyPipe) Close() error { close(p.conns); return nil }

func (p proxyPipe) Accept() (net.Conn, error) {
	if conn, open := <-p.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// pipeStream is for a fake clock. Its user may send 1 kB a second.
func (r *proxyRig) pipeStream() *proxyStream {
	r.who = auth.NewPrincipal("writer", auth.Grants{Write: []string{"a"}, BytesPerSecond: 1000})
	pipe := proxyPipe{conns: make(chan net.Conn, 1)}
	near, far := net.Pipe()
	pipe.conns <- far
	server := &http.Server{Handler: r, ReadTimeout: stallMax, WriteTimeout: stallMax}
	go func() { _ = server.Serve(pipe) }()
	r.t.Cleanup(func() { _ = server.Close(); time.Sleep(time.Minute) })
	s := r.beginStream(near)
	proxyMust(r.t, near.SetDeadline(time.Now().Add(time.Hour)))
	return s
}

func TestProxyV3StreamEndsCleanlyAfterSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newProxyRig(t).pipeStream()
		s.exchange(proxyText("1"), `"offset":0,`)
		time.Sleep(2 * stallMax)
		_, err := io.WriteString(s.conn, "0\r\n\r\n")
		proxyMust(t, err)
		if rest, err := io.ReadAll(s.reports); err != nil || len(rest) > 0 {
			t.Errorf("the answer ends with %q, %v", rest, err)
		}
	})
}

func TestProxyV3WaitsForItsRateWithoutMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newProxyRig(t)
		s, started := r.pipeStream(), time.Now()
		var client sync.WaitGroup
		client.Go(func() {
			s.exchange(proxyText(strings.Repeat("x", 200_000)), `"offset":0,`)
			s.exchange(proxyText("next"), `"offset":1,`)
		})
		time.Sleep(100 * time.Second)
		if leased := r.leasedBytes(); leased > 0 {
			t.Errorf("a stream that is held back has %d bytes", leased)
		}
		if client.Wait(); time.Since(started) < 190*time.Second {
			t.Errorf("200 kB took %v at 1 kB/s", time.Since(started))
		}
	})
}

func TestProxyV3LargeRecordLeavesOrdinaryRequestsTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newProxyRig(t)
		var room func() int
		room = func() int {
			lease, err := r.broker.Reserve(t.Context(), time.Now(), 1<<20)
			if err != nil {
				return 0
			}
			defer lease.Release()
			return 1 + room()
		}
		s, before := r.pipeStream(), room()
		proxyMust(t, s.write(strings.TrimSuffix(proxyText(strings.Repeat("x", 3<<20)), "}")))
		synctest.Wait()
		if after := room(); after != before {
			t.Errorf("there was room for %d ordinary requests, and is for %d", before, after)
		}
		s.exchange("}", `"offset":0,`)
	})
}

func TestProxyV3KeepsToItsRateAndOutlastsSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := newProxyRig(t).pipeStream(), time.Now()
		for i := range 10 {
			s.exchange(proxyText(strings.Repeat("x", 10_000)), fmt.Sprintf(`"offset":%d,`, i))
		}
		if took := time.Since(started); took < 80*time.Second {
			t.Errorf("100 kB took %v at 1 kB/s", took)
		}
		for range 3 {
			time.Sleep(streamIdleMax - time.Second)
			proxyMust(t, s.write("\n"))
		}
		s.exchange(proxyText("late"), `"offset":10,`)
		started = time.Now()
		if s.exchange("", `"error_code":408,`); time.Since(started) > streamIdleMax+time.Second {
			t.Errorf("the stream was kept for %v", time.Since(started))
		}
	})
}
