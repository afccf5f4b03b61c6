//go:build interop

package deploy

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"lakeward/internal/readers"
)

const (
	tag         = "v9.8.7"
	archiveName = "lakeward-" + tag + "-linux-" + runtime.GOARCH + ".tar.gz"
)

// TestInteropInstalling follows docs/installing.md, outside the checkout.
func TestInteropInstalling(t *testing.T) {
	t.Parallel()
	url := publish(t)
	cloned := followSection(t, "From a clone", t.TempDir(), "URL="+url)
	clone := filepath.Join(cloned, "lakeward")
	shell(t, clone, "make dist PLATFORMS=linux/"+runtime.GOARCH)

	downloads := t.TempDir()
	shell(t, clone, `cp dist/* "$TO"`, "TO="+downloads)
	unpacked := followSection(t, "From an archive", downloads)
	expectStatic(t, installedIn(unpacked))
	for name, want := range map[string][]string{
		"LICENSE": {"Apache License"},
		"NOTICES": {"==== Go and its standard library: LICENSE", "==== github.com/cockroachdb/pebble/v2 ", ": NOTICE.txt ===="},
	} {
		for _, text := range want {
			if !strings.Contains(read(t, filepath.Join(unpacked, name)), text) {
				t.Errorf("%s lacks %q", name, text)
			}
		}
	}

	tables := []string{
		serveByDefault(t, installedIn(cloned)),
		serveByDefault(t, installedIn(unpacked)),
		runImage(t, clone),
		runUnit(t, unpacked),
	}
	if got := string(readers.Run(t, "testdata/names.py", tables...)); got != strings.Repeat("Ada Grace\n", len(tables)) {
		t.Errorf("from the clone, the archive, the image and the unit, delta-rs reads:\n%s", got)
	}
}

// shell runs a script as a user would, with none of the variables of an outer make or git.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	outer := regexp.MustCompile(`^(MAKE|MFLAGS=|GIT_|LAKEWARD_)`)
	for _, pair := range os.Environ() {
		if !outer.MatchString(pair) {
			cmd.Env = append(cmd.Env, pair)
		}
	}
	cmd.Env = append(append(cmd.Env, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, out)
	}
	return string(out)
}

// publish commits and tags the checkout's files as they are now, in a repository of
// their own, so that the state of the checkout's history does not matter.
func publish(t *testing.T) (url string) {
	repository := t.TempDir()
	shell(t, "..", `
		git init --quiet --bare --initial-branch=main "$REPOSITORY"
		export GIT_DIR="$REPOSITORY" GIT_WORK_TREE=.
		git add --all
		git -c user.name=test -c user.email=test@example.com commit --quiet --message=Release
		git tag `+tag, "REPOSITORY="+repository)
	return "file://" + repository
}

// commands returns those of the first example in a section of the page.
func commands(t *testing.T, section string) string {
	t.Helper()
	example := find(t, "(?s)\n## "+section+"\n.*?```console\n(.*?)```", read(t, "../docs/installing.md"))
	return regexp.MustCompile(`(?m)^\$ `).ReplaceAllString(example, "")
}

func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

// followSection installs under dir in place of the home directory. HOME itself stays, and with it Go's caches.
func followSection(t *testing.T, section, dir string, env ...string) string {
	t.Helper()
	out := shell(t, dir, strings.ReplaceAll(commands(t, section), "$HOME", "$PWD"), env...)
	if !strings.Contains(out, "\nlakeward "+tag+" go") {
		t.Errorf("%s does not end with the version %s:\n%s", section, tag, out)
	}
	return dir
}

func installedIn(home string) string { return filepath.Join(home, ".local/bin/lakeward") }

func expectStatic(t *testing.T, path string) {
	binary, err := elf.Open(path)
	must(t, err)
	defer func() { _ = binary.Close() }()
	for _, p := range binary.Progs {
		if p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC {
			t.Errorf("the binary has a %v segment", p.Type)
		}
	}
}

func serveByDefault(t *testing.T, binary string) (table string) {
	dir := t.TempDir()
	serveIn(t, dir, nil, binary, "serve").produceAndStop(t)
	return filepath.Join(dir, "lake/users")
}

var kafkaLine = regexp.MustCompile(`(?m)^Kafka: +(\S+)\n`)

// serveIn starts a server on free ports of loopback, and waits until it is ready.
func serveIn(t *testing.T, dir string, env []string, command ...string) *process {
	t.Helper()
	env = append(env, "LAKEWARD_KAFKA=127.0.0.1:0", "LAKEWARD_HTTP=127.0.0.1:0")
	p := start(t, env, "sh", append([]string{"-c", `cd "$0" && exec "$@"`, dir}, command...)...)
	p.await(t, "the server to start", func() bool { return kafkaLine.MatchString(read(t, p.log)) })
	return p
}

func (p *process) produceAndStop(t *testing.T) {
	t.Helper()
	shell(t, ".", `printf '{"name":"%s"}\n' Ada Grace | kcat -P -t users -b `+kafkaLine.FindStringSubmatch(read(t, p.log))[1])
	must(t, p.Process.Signal(syscall.SIGTERM))
	if <-p.exited; !p.ProcessState.Success() {
		t.Fatalf("the server ended with %v:\n%s", p.ProcessState, read(t, p.log))
	}
}
