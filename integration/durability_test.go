package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (s *server) loseDisk() {
	s.t.Helper()
	must(s.t, os.RemoveAll(filepath.Join(s.dir, "lakeward-data")))
}

// The same producers go on through both changes of durability, a lost disk and a second server.
func TestDurabilityChangesUnderLoad(t *testing.T) {
	t.Parallel()
	dir, l := t.TempDir(), startLoad(t, 7)
	start := func(durability string, flags ...string) *server {
		s := serve(t, dir, append(flags, "--durability", durability, "--commit-interval", "1h")...)
		l.round(s, 200)
		return s
	}
	refused := func(durability, wayOut string) {
		s := launch(t, dir, binary, "serve", "--durability", durability)
		if s.exitCode() == 0 || !strings.Contains(s.stderr.String(), wayOut) {
			t.Fatalf("want a refusal with %q, got:\n%s", wayOut, s.stderr.String())
		}
	}

	start("disk").kill()
	refused("lake", "start with --durability disk")
	start("disk").stop()

	s := start("lake")
	s.kill()
	s.loseDisk()
	start("lake").kill()
	refused("disk", "start a server with --durability lake")

	first := start("lake", "--data", "other")
	s = serve(t, dir, "--durability", "lake")
	l.allowed.Add(roundRecords)
	if first.exitCode() == 0 || !strings.Contains(first.stderr.String(), "another server has claimed the lane") {
		t.Fatalf("the first server was not fenced:\n%s", first.stderr.String())
	}
	l.round(s, 200)
	s.stop()

	l.check(serve(t, dir))
}
