//go:build interop

package integration

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakeward/internal/toolcache"
)

// eventSource runs a script that requires npm's eventsource.
func (s *server) eventSource(args ...string) *server {
	lock, err := os.ReadFile("testdata/tail/package-lock.json")
	must(s.t, err)
	dir, err := toolcache.Install("eventsource", sha256.Sum256(lock), func(dir string) error {
		if err := os.CopyFS(dir, os.DirFS("testdata/tail")); err != nil {
			return err
		}
		return toolcache.Run(dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	})
	must(s.t, err)
	return launch(s.t, ".", "env", append([]string{"NODE_PATH=" + filepath.Join(dir, "node_modules"), "node"}, args...)...)
}

func TestInteropTailServesAnEventSource(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("t", firstRecord)
	source := s.eventSource("testdata/tail/events.js", s.http+"/v1/tables/t/tail")
	s = throughRestarts(s, source)

	// Another data directory, whose topic has as many records.
	other := serve(t, t.TempDir())
	other.produce("t", strings.Fields(strings.Repeat("{} ", 1000))...)
	other.stop()
	s.stop()
	source.awaitOutput(`stop {"code":"unavailable"`)
	serve(t, other.dir, "--http", strings.TrimPrefix(s.http, "http://"))
	source.awaitOutput("closed 410")
}

func TestInteropTailExamples(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("users", firstRecord)
	ran := 0
	for _, line := range shellLines(t, "../docs/tail.md") {
		if rest, ok := strings.CutPrefix(line, "curl "); ok {
			ran++
			curl := launch(t, s.dir, "sh", "-c", "exec curl --noproxy '*' -sS "+strings.Replace(rest, "http://127.0.0.1:8081", s.http, 1))
			curl.awaitOutput(`"value":` + firstRecord + "}\nid: ")
		}
	}
	for _, script := range blocks(t, "../docs/tail.md", "js") {
		ran++
		s.eventSource("--eval", strings.Replace(script, "http://127.0.0.1:8081", s.http, 1)).awaitOutput("0 { id: 1, name: 'Ada' }")
	}
	if ran < 2 {
		t.Error("want examples of curl and JavaScript")
	}
}

func TestInteropTailWithTLSAndCredentials(t *testing.T) {
	t.Parallel()
	s := serveSecured(t)
	securityEditUsers(t, s.dir, "", "grant", "robot", "--read", "ok.*")
	trust, token := "--server-ca="+s.authority.File, s.token("robot", nil)
	curl := "curl --cacert " + s.authority.File + " --oauth2-bearer " + token
	s.wantCurl(curl+" -d '"+firstRecord+"' $T/ok.t", "200")
	s.await("the right to read", func() bool { return strings.Contains(s.curlAnswer(curl+" $T/ok.t/tail?until=end"), firstRecord) })
	for want, flags := range map[string][]string{
		firstRecord:                           {trust, "--server-token-file", writeFile(t, "token", token)},
		"name its authority with --server-ca": nil,
		"see --server-user":                   {trust},
		"has no read right":                   {trust, "--server-user", securityUser, "--server-password-file", writeFile(t, "password", securityPassword)},
	} {
		tail := s.tail(append(flags, "ok.t", "--to-end")...)
		if tail.awaitOutput(want); (tail.exitCode() == 0) != (want == firstRecord) {
			t.Errorf("with %q it exited with %d", want, tail.exitCode())
		}
	}
	s.stopAndCheckOutput()
}
