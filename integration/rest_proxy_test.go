//go:build interop

package integration

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/auth/authtest"
)

type proxyRow struct {
	Name string
	Meta struct {
		Principal string
		Partition int
		Timestamp string
		Key       []byte
		Headers   []struct {
			Key   string
			Value []byte
		}
	} `json:"_meta"`
}

// proxyPost sends a body with curl, and wants the answer and then its status to have every part.
func (s *server) proxyPost(user, path, format, body string, parts ...string) string {
	s.t.Helper()
	contentType := "application/json"
	if format != "" {
		contentType = "application/vnd.kafka." + format + ".v2+json"
	}
	curl := command(patient(s.t), s.dir, "curl", "-sS", "-w", " status %{http_code} %{content_type}", "-H", "Content-Type: "+contentType, "--data-binary", "@-", s.http+path)
	if user != "" {
		curl.Args = append(curl.Args, "-u", user+":"+authtest.Password(user))
	}
	curl.Stdin = strings.NewReader(body)
	out, err := curl.CombinedOutput()
	if err != nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(string(out), part) }) {
		s.t.Errorf("%s %.200s: got %v, %.600s; want %q", path, body, err, out, parts)
	}
	return string(out)
}

// proxyStream is a curl whose input stays open.
type proxyStream struct {
	*server
	input   io.WriteCloser
	reports transcript
}

func (s *server) proxyStream(user, topic string) *proxyStream {
	s.t.Helper()
	stream := &proxyStream{server: s}
	curl := command(patient(s.t), s.dir, "curl", "-sN", "-u", user+":"+authtest.Password(user), "-X", "POST", "-T", ".", s.http+proxyV3(topic))
	var err error
	stream.input, err = curl.StdinPipe()
	must(s.t, err)
	curl.Stdout = &stream.reports
	must(s.t, curl.Start())
	s.t.Cleanup(func() { _ = curl.Wait() }) // The test's end kills it.
	return stream
}

func (s *proxyStream) exchange(text, part string) {
	s.t.Helper()
	_, err := io.WriteString(s.input, text)
	must(s.t, err)
	await(s.t, "a report with "+part, func() bool { return strings.Contains(s.reports.String(), part) })
}

func proxyV3(topic string) string { return "/kafka/v3/clusters/any/topics/" + topic + "/records" }

func proxyRecord(name string) string {
	return `{"value":{"type":"JSON","data":{"name":"` + name + `"}}}` + "\n"
}

func proxyAvro(kind string) string {
	return fmt.Sprintf("%q", `{"type":"record","name":"P","fields":[{"name":"name","type":["null","`+kind+`"]}]}`)
}

func (s *server) proxyWantNames(want map[string][]string) {
	s.t.Helper()
	var tables []string
	for table := range want {
		tables = append(tables, table)
	}
	for i, rows := range read[proxyRow](s, "name", tables...) {
		var names []string
		for _, row := range rows {
			names = append(names, row.Name)
		}
		if !slices.Equal(names, want[tables[i]]) {
			s.t.Errorf("table %s has %d rows, %.500s; want %d", tables[i], len(names), fmt.Sprint(names), len(want[tables[i]]))
		}
	}
}

func TestInteropProxyExamplesInTheDocs(t *testing.T) {
	t.Parallel()
	const page = "../docs/rest-proxy.md"
	s := serve(t, t.TempDir())
	for _, block := range blocks(t, page, "sh") {
		s.shell("{ " + block + "} >> answers")
	}
	answers, err := os.ReadFile(s.dir + "/answers")
	must(t, err)
	for _, block := range blocks(t, page, "json") {
		for part := range strings.SplitSeq(strings.TrimSpace(block), "…") {
			if !strings.Contains(string(answers), part) {
				t.Errorf("no answer has %s:\n%s", part, answers)
			}
		}
	}
	s.stop()
	s.proxyWantNames(map[string][]string{"visits": {"Ada", "Grace", "Edsger", "Barbara"}, "people": {"Ada"}})
}

// The tables commit once an hour, so all but their first records are only in the WAL at the kill.
func TestInteropProxyLosesNothingToAKill(t *testing.T) {
	t.Parallel()
	flags := []string{srUsers(t), "--partitions=2", "--commit-interval=1h"}
	s := serve(t, t.TempDir(), flags...)
	want := map[string][]string{}
	for _, name := range []string{"first", "sécond"} {
		value := `"records":[{"value":{"name":"` + name + `"}}]}`
		for format, body := range map[string]string{
			"json":       `{` + value,
			"binary":     asJSON(t, map[string]any{"records": []any{map[string]any{"value": []byte(`{"name":"` + name + `"}`)}}}),
			"avro":       `{"value_schema":` + proxyAvro("string") + `,"records":[{"value":{"name":{"string":"` + name + `"}}}]}`,
			"protobuf":   `{"value_schema":"syntax = \"proto3\"; message P { string name = 1; }",` + value,
			"jsonschema": `{"value_schema":"{\"type\":\"object\",\"properties\":{\"name\":{\"type\":\"string\"}}}",` + value,
		} {
			s.proxyPost("writer", "/topics/ok_"+format, format, body, "status 200 application/vnd.kafka.v2+json")
			want["ok_"+format] = append(want["ok_"+format], name)
			s.awaitRows("ok_"+format, 1)
		}
	}
	s.proxyPost("writer", proxyV3("ok_avro"), "", `{"value":{"data":{"name":"latest"}}}`, `"schema_version":1`, "status 200 application/json")
	s.proxyPost("writer", proxyV3("ok_meta"), "", `{"partition_id":1,"timestamp":"2026-08-20T07:45:00.123+02:00","headers":[{"name":"h","value":"eA=="}],
		"key":{"type":"STRING","data":"k"},"value":{"type":"STRING","data":"{\"name\":\"all\"}"}}`, `"error_code":200`)
	want["ok_avro"] = append(want["ok_avro"], "latest")

	stream, text := s.proxyStream("writer", "ok_stream"), ""
	stream.exchange(proxyRecord("0"), `"offset":0,`)
	stream.exchange(`{"value":{"type":"BINARY","data":"?"}}`, `"error_code":400,`)
	want["ok_stream"] = []string{"0"}
	for i := 1; i <= 5000; i++ {
		text, want["ok_stream"] = text+proxyRecord(fmt.Sprint(i)), append(want["ok_stream"], fmt.Sprint(i))
	}
	stream.exchange(text, `"offset":5000,`)
	s.kill()
	for i, report := range slices.Delete(decodeAll[struct{ Offset int }](t, []byte(stream.reports.String())), 1, 2) {
		if report.Offset != i {
			t.Fatalf("report %d has the offset %d", i, report.Offset)
		}
	}

	s = serve(t, s.dir, flags...)
	s.stop()
	s.proxyWantNames(want)
	srWant(t, read[proxyRow](s, "", "ok_meta")[0], "[{all {writer 1 2026-08-20T05:45:00.123000+00:00 [107] [{h [120]}]}}]")
}

func TestInteropProxyRefuses(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), srUsers(t), "--auto-create-topics=false")
	const batch = `{"records":[{"value":{"name":"a"}}]}`
	huge := strings.Repeat("x", 17<<20)
	for _, c := range []struct{ user, topic, v2, v3, status, codeV2, codeV3 string }{
		{"", "ok", batch, proxyRecord("a"), "401", "40101", "40101"},
		{"stranger", "ok", batch, proxyRecord("a"), "401", "40101", "40101"},
		{"reader", "ok", batch, proxyRecord("a"), "403", "40301", "40301"},
		{"writer", "other", batch, proxyRecord("a"), "403", "40301", "40301"},
		{"writer", "ok", batch, proxyRecord("a"), "404", "40401", "40403"},
		{"writer", "ok", batch[:20], proxyRecord("a")[:20], "400", "400", "400"},
		{"writer", "ok", `{"records":[{"value":"` + huge + `"}]}`, proxyRecord(huge), "413", "413", "413"},
	} {
		s.proxyPost(c.user, "/topics/"+c.topic, "json", c.v2, `{"error_code":`+c.codeV2+`,"message":"`, "status "+c.status)
		s.proxyPost(c.user, proxyV3(c.topic), "", c.v3, `{"error_code":`+c.codeV3+`,"message":"`, "status "+c.status)
	}
}

func TestInteropProxyStreamsHoldUpNobody(t *testing.T) {
	t.Parallel()
	users := srUsers(t)
	s := serve(t, t.TempDir(), users)
	idle, slow, leaver := s.proxyStream("writer", "ok"), s.proxyStream("writer", "ok"), s.proxyStream("owner", "ok")
	idle.exchange(proxyRecord("idle"), `"offset":0,`)
	slow.exchange(proxyRecord("slow")+proxyRecord(strings.Repeat("x", 200_000))[:100_000], `"offset":1,`)
	leaver.exchange(proxyRecord("leaver"), `"offset":2,`)
	s.proxyPost("writer", "/topics/ok", "json", `{"records":[{"value":{"name":"other"}}]}`, `"offset":3,`)

	s.shell(`"$LAKEWARD" user remove owner ` + users)
	s.await("the stream of a removed user to end", func() bool {
		_, _ = io.WriteString(leaver.input, "\n") // It fails once curl has left.
		return strings.Contains(leaver.reports.String(), `"error_code":40101`)
	})

	// Had the stop waited for them, they would have timed out with 408.
	s.stop()
	for _, stream := range []*proxyStream{idle, slow} {
		await(t, "the last report", func() bool { return strings.Contains(stream.reports.String(), "the stream ends here") })
		if reports := stream.reports.String(); !strings.Contains(reports, `"error_code":503`) {
			t.Errorf("got %s", reports)
		}
	}
	s.proxyWantNames(map[string][]string{"ok": {"idle", "slow", "leaver", "other"}})
}

func TestInteropProxyWithAnExistingRegistry(t *testing.T) {
	t.Parallel()
	existing := serve(t, t.TempDir(), srUsers(t))
	batch := func(kind, name string) string {
		return `{"value_schema":` + proxyAvro(kind) + `,"records":[{"value":{"name":` + name + `}}]}`
	}
	s := serve(t, t.TempDir(), append(existing.srExisting(), srUsers(t))...)
	answer := s.proxyPost("writer", "/topics/ok", "avro", batch("string", `"text"`), "status 200")
	registered, err := existing.srClient(srLogin("root")).SchemaByVersion(patient(t), "ok-value", 1)
	must(t, err)
	id := fmt.Sprintf(`"value_schema_id":%d`, registered.ID)
	if !strings.Contains(answer, id) {
		t.Errorf("got %s; want %s", answer, id)
	}
	byID := `{` + id + `,"records":[{"value":{"name":"id"}}]}`
	s.proxyPost("writer", "/topics/ok", "avro", byID, "status 200")
	s.proxyPost("writer", "/topics/ok2", "avro", byID, "42207", "not a version of subject")
	s.proxyPost("writer", "/topics/ok", "avro", batch("int", "1"), "42207", "incompatible")
	s.proxyPost("writer", proxyV3("ok"), "", `{"value":{"subject":"other-value","type":"AVRO","schema":"\"int\"","data":1}}`, "40301")

	modest := serve(t, t.TempDir(), "--registry-url", existing.http, "--registry-user=reader", "--registry-password-file", writeFile(t, "password", authtest.Password("reader")))
	modest.proxyPost("", "/topics/ok", "avro", batch("string", `"text"`), id)
	modest.proxyPost("", "/topics/ok2", "avro", batch("string", `"text"`), "40301", "register it there first")

	existing.stop()
	s.proxyPost("writer", "/topics/ok", "avro", batch("string", `"outage"`), "status 200")
	s.proxyPost("writer", "/topics/ok3", "avro", batch("string", `"new"`), "50003", "status 503")
	s.stop()
	s.proxyWantNames(map[string][]string{"ok": {"text", "id", "outage"}})
}
