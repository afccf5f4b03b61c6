//go:build interop

package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"lakeward/internal/toolcache"
)

// curlAnswer runs a shell line that ends in a call of curl, and returns the answer's status
// and body. $T is the address of the tables, and $H the server's.
func (s *server) curlAnswer(line string) string {
	cmd := command(patient(s.t), s.dir, "sh", "-c", line+` --noproxy '*' -sS -w '%{http_code}'`)
	cmd.Env = append(cmd.Env, "H="+s.http, "T="+s.http+"/v1/tables")
	out, _ := cmd.CombinedOutput() // A failure shows as the status 000.
	cut := max(len(out)-3, 0)
	return string(out[cut:]) + " " + strings.TrimSpace(string(out[:cut]))
}

func (s *server) wantCurl(line, start string) {
	s.t.Helper()
	if got := s.curlAnswer(line); !strings.HasPrefix(got, start) {
		s.t.Errorf("%s\n got %s\nwant %s", line, got, start)
	}
}

func TestInteropHTTPTakesBodiesAsPeopleSendThem(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	records := []string{`{"id":1,"note":"a&b=c+d %20 {é}\n"}`, `{"id":2,"place":{"tags":["\"}","😀"]}}`}
	lines := strings.Join(records, "\n") + "\n"
	windows := "\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(windows)
	must(t, err)
	pretty := strings.NewReplacer(`"id":`, "\n  \"id\": ", `"place":`, "\n  \"place\":\n  ").Replace(lines)
	for name, text := range map[string]string{
		"lines": lines, "windows": windows, "wide": wide, "pretty": pretty,
		"array": "[\n" + strings.Join(records, ",\n") + "\n]\n", "lines.zst": string(zstd.EncodeTo(nil, []byte(lines))),
	} {
		must(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
	}
	var want []string
	for _, line := range []string{
		`curl -d "$(cat lines)"`, `curl -d @lines`, `curl -d @windows`, `curl -d @pretty`, `curl -d @array`,
		`curl --data-binary @lines`, `curl --data-binary @windows`, `curl --data-binary @wide`, `curl --data-binary @pretty`,
		`curl -H 'Content-Type: application/json' --data-binary @array`, `cat lines | curl -X POST -T -`, `curl --http1.0 -d @lines`,
		`gzip <lines | curl -H 'Content-Encoding: gzip' --data-binary @-`, `gzip <windows | curl --data-binary @-`,
		`curl -H 'Content-Encoding: zstd' --data-binary @lines.zst`,
	} {
		s.wantCurl(line+" $T/all", fmt.Sprintf(`200 {"records":2,"offset":%d,"replayed":false}`, len(want)))
		want = append(want, records...)
	}
	s.wantCurl(`curl -d '{"id":3}{"id":,}' $T/all`, `200 {"records":2`)
	s.stop()
	s.verify(claim{"all", append(want, `{"id":3}`)})
	if rejected := read[struct{ Value []byte }](s, "value", "all~rejected")[0]; len(rejected) != 1 || string(rejected[0].Value) != `{"id":,}` {
		t.Errorf("rejected: %q", rejected)
	}
}

func TestInteropHTTPKillJustAfterTheAcknowledgement(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var want []string
	for round := range 3 {
		s := serve(t, dir, "--commit-interval=1h")
		request := func(i int) string {
			return fmt.Sprintf(`curl -H 'Idempotency-Key: %d' -d '{"id":%[1]d}' $T/main.default.rows`, i)
		}
		for earlier := range round {
			s.wantCurl(request(earlier), fmt.Sprintf(`200 {"records":1,"offset":%d,"replayed":true}`, 3*earlier))
		}
		s.wantCurl(request(round), fmt.Sprintf(`200 {"records":1,"offset":%d,"replayed":false}`, 3*round))
		s.wantCurl(`curl -d '{"id":-1}' $T/main.default.rows`, "200")
		s.wantCurl(`curl -d '[{"id":-2}]' $H/zerobus/v1/tables/main.default.rows/insert`, "200 {}")
		s.kill()
		want = append(want, fmt.Sprintf(`{"id":%d}`, round), `{"id":-1}`, `{"id":-2}`)
	}
	s := serve(t, dir)
	s.wantCurl(`curl -H 'Idempotency-Key: 0' -d '{"id":9}' $T/main.default.rows`, `422 {"code":"key_reused"`)
	s.stop()
	s.verify(claim{"main.default.rows", want})
}

// Two clients send the same requests at once, each until it is acknowledged, while the server is killed.
func TestInteropHTTPRetriesThroughKillsStoreOnce(t *testing.T) {
	t.Parallel()
	const kills = 8
	dir := t.TempDir()
	var next [2]atomic.Int64
	send := func(s *server, client int) bool {
		id := next[client].Load()
		answer := s.curlAnswer(fmt.Sprintf(`curl -H 'Idempotency-Key: %d' -d '[{"id":%[1]d},{"id":-1}]' $T/rows`, id))
		acknowledged := strings.HasPrefix(answer, fmt.Sprintf(`200 {"records":2,"offset":%d,`, 2*id))
		if acknowledged {
			next[client].Add(1)
		} else if !strings.HasPrefix(answer, "000") && !strings.Contains(answer, "curl: (") {
			t.Errorf("request %d: %s", id, answer)
		}
		return acknowledged
	}
	for range kills {
		s, goal := serve(t, dir, "--commit-interval=20ms"), next[0].Load()+4
		var clients sync.WaitGroup
		for client := range next {
			clients.Go(func() {
				for send(s, client) {
				}
			})
		}
		s.await("progress", func() bool { return next[0].Load() >= goal || t.Failed() })
		s.kill()
		clients.Wait()
	}
	s := serve(t, dir)
	ahead := 0
	if next[1].Load() > next[0].Load() {
		ahead = 1
	}
	send(s, ahead)
	s.stop()
	var want []string
	for id := range next[ahead].Load() {
		want = append(want, fmt.Sprintf(`{"id":%d}`, id), `{"id":-1}`)
	}
	s.verify(claim{"rows", want})
}

func TestInteropHTTPRefusals(t *testing.T) {
	t.Parallel()
	s := serveSecured(t)
	curl := "curl --cacert " + s.authority.File
	user, robot := fmt.Sprintf("%s -u '%s:%s'", curl, securityUser, securityPassword), curl+" --oauth2-bearer "+s.token("robot", nil)
	const huge = `head -c 17000000 /dev/zero | tr '\0' ' ' | `
	for _, c := range []struct{ line, table, ours, zerobus string }{
		{curl + ` -d '{}'`, "ok.a.b", `401 {"code":"unauthenticated"`, `401 {"error_code":"UNAUTHENTICATED"`},
		{huge + curl + ` -u a:b --data-binary @-`, "ok.a.b", `401 {"code":"unauthenticated"`, `401 {"error_code":"UNAUTHENTICATED"`},
		{robot + ` -d '{}'`, "no.a.b", `403 {"code":"forbidden"`, `403 {"error_code":"PERMISSION_DENIED"`},
		{user + ` -d '[{"id":7},{"id":'`, "ok.a.b", `400 {"code":"invalid"`, `400 {"error_code":"INVALID_PARAMETER_VALUE"`},
		{huge + user + ` --data-binary @-`, "ok.a.b", `413 {"code":"too_large"`, `400 {"error_code":"OUT_OF_RANGE"`},
		{huge + user + ` -H Expect: --data-binary @-`, "ok.a.b", `413 {"code":"too_large"`, `400 {"error_code":"OUT_OF_RANGE"`},
		{huge + user + ` -X POST -T -`, "ok.a.b", `413 {"code":"too_large"`, `400 {"error_code":"OUT_OF_RANGE"`},
		{huge + "gzip -1 | " + user + ` --data-binary @-`, "ok.a.b", `413 {"code":"too_large"`, `400 {"error_code":"OUT_OF_RANGE"`},
		{robot + ` -d '[{"id":1}]'`, "ok.a.b", `200 {"records":1,"offset":0`, `200 {}`},
	} {
		s.wantCurl(c.line+" $T/"+c.table, c.ours)
		s.wantCurl(c.line+" $H/zerobus/v1/tables/"+c.table+"/insert", c.zerobus)
	}
	s.stopAndCheckOutput()
	s.verify(claim{"ok.a.b", []string{`{"id":1}`, `{"id":1}`}})
}

func TestInteropHTTPRefusesBadRecords(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--on-bad-record=refuse")
	s.wantCurl(`curl -H 'Idempotency-Key: k' -d '{"id":1}{"id":,}' $T/strict`, `422 {"code":"bad_records"`)
	s.wantCurl(`curl -H 'Idempotency-Key: k' -d '{"id":1}' $T/strict`, `200 {"records":1,"offset":0,"replayed":false}`)
}

func TestInteropHTTPZerobusReadsMicroseconds(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.wantCurl(`curl -d '{"seen":"2026-01-01T00:00:00Z"}' $T/a.b.c`, "200")
	s.awaitRows("a.b.c", 1)
	s.wantCurl(`curl -d '{"seen":1767225600}' $T/a.b.c`, "200")
	s.wantCurl(`curl -d '[{"seen":1767225600}]' $H/zerobus/v1/tables/a.b.c/insert`, "200")
	s.stop()
	type row struct{ Seen string }
	if got, want := read[row](s, "seen", "a.b.c")[0], []row{{"2026-01-01T00:00:00+00:00"}, {"2026-01-01T00:00:00+00:00"}, {"1970-01-01T00:29:27.225600+00:00"}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestInteropHTTPSlowClientsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	const places = 16 // of 256 files
	s := serveWithFiles(t, "256").ready()
	begin := func(text string) net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.http, "http://"))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, text) // It may have found no place.
		return conn
	}
	stall := func(sizeBytes int) net.Conn {
		return begin(fmt.Sprintf("POST /v1/tables/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", sizeBytes, strings.Repeat(`{"id":0}`, 1000)))
	}
	const record = `curl -d '{"id":1}' $T/rows`

	// This one has all the memory for large requests, until another wants it.
	stalled := stall(15 << 20)
	s.await("its lease", func() bool { return s.metric("lakeward_request_memory_bytes") > 15<<20 })
	s.wantCurl(record, "200")
	s.wantCurl("curl $H/healthz", "200 ok")
	s.wantCurl(`(head -c 3000000 /dev/zero | tr '\0' ' '; echo '{"id":1}') | curl --data-binary @- $T/rows`, "200")
	response, err := http.ReadResponse(bufio.NewReader(stalled), nil)
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode != http.StatusRequestTimeout {
		t.Errorf("the stalled client got %s", response.Status)
	}

	// Crowds that take every connection make way long before their time-outs of 30 s and 2 minutes.
	othersGetThrough := func() {
		s.wantCurl("curl $H/healthz", "200 ok")
		s.wantCurl(strings.Replace(record, "curl", "curl --retry 20 --retry-delay 1 --retry-all-errors", 1), "200")
	}
	answers := make(chan string, 2*places)
	for range 2 * places {
		conn := stall(9000)
		go func() {
			if answer, _ := io.ReadAll(conn); len(answer) > 0 {
				answers <- string(answer)
			}
		}()
	}
	s.await("one of the crowd to be dropped", func() bool { return len(answers) > 0 })
	if first := <-answers; !strings.Contains(first, "too slowly while others waited") {
		t.Errorf("the first to be dropped got %s", first)
	}
	othersGetThrough()
	for range 2 * places {
		begin("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
	}
	othersGetThrough()
	started := time.Now()
	stall(9000)
	s.stop()
	if elapsed := time.Since(started); elapsed > 25*time.Second {
		t.Errorf("a stalled client held the stop for %v", elapsed)
	}
	s.verify(claim{"rows", slices.Repeat([]string{`{"id":1}`}, 4)})
}

func TestInteropHTTPOpenAPIAndExamples(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	requirements, err := os.ReadFile("testdata/http/requirements.txt")
	must(t, err)
	python, err := toolcache.Python(string(requirements))
	must(t, err)
	file := s.get("/v1/openapi.yaml")
	for text, valid := range map[string]bool{file: true, strings.Replace(file, "name: table", "name: topic", 1): false} {
		out, err := command(patient(t), s.dir, python, "-m", "openapi_spec_validator", writeFile(t, "openapi.yaml", text)).CombinedOutput()
		if (err == nil) != valid {
			t.Errorf("want valid: %v; got %v\n%s", valid, err, out)
		}
	}

	for _, line := range shellLines(t, "../docs/http.md") {
		s.shell(strings.Replace(line, "curl ", "curl --noproxy '*' --fail-with-body ", 1))
	}
	s.stop()
	var got []int
	for _, row := range read[struct{ ID int }](s, "id", "events")[0] {
		got = append(got, row.ID)
	}
	if !slices.Equal(got, []int{1, 2, 3, 2, 3, 4}) {
		t.Errorf("the page's examples stored the ids %v", got)
	}
}
