package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lakeward returns a command that has none of the developer's settings, and its standard error.
func lakeward(t *testing.T, args ...string) (*exec.Cmd, *strings.Builder) {
	cmd, stderr := exec.CommandContext(t.Context(), "lakeward", args...), new(strings.Builder)
	cmd.Dir, cmd.Stderr = t.TempDir(), stderr
	cmd.Env = []string{"TMPDIR=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"}
	return cmd, stderr
}

func exitCode(cmd *exec.Cmd) int {
	_ = cmd.Wait() // The code says it all.
	return cmd.ProcessState.ExitCode()
}

// silentServer takes requests, tells of each, and answers none.
func silentServer(t *testing.T) (url string, asked <-chan struct{}) {
	requests := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestASignalIsNotBlamedOnTheServer(t *testing.T) {
	t.Parallel()
	url, asked := silentServer(t)
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		cmd, stderr := lakeward(t, "tables", "--server", url)
		must(t, cmd.Start())
		<-asked
		must(t, cmd.Process.Signal(signal))
		if code := exitCode(cmd); code != want || stderr.String() != "lakeward: interrupted\n" {
			t.Errorf("%v: exit code %d, and %q", signal, code, stderr)
		}
	}
}

func TestCompletionGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	url, _ := silentServer(t)
	cmd, _ := lakeward(t, "__complete", "pause", "--server", url, "")
	if out, err := cmd.Output(); err != nil || string(out) != ":4\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestAnotherProgramsAnswerIsNoServer(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	cmd, stderr := lakeward(t, "pause", "users", "--server", server.URL)
	must(t, cmd.Start())
	if code := exitCode(cmd); code != 3 {
		t.Errorf("exit code %d, and %q", code, stderr)
	}
}

func closedPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	t.Cleanup(func() { _ = writer.Close() })
	return writer
}

func TestAClosedPipeEndsACommandQuietlyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	cmd, stderr := lakeward(t, "demo")
	cmd.Stdout = closedPipe(t)
	must(t, cmd.Start())
	code := exitCode(cmd)
	if left, _ := os.ReadDir(cmd.Dir); code != 141 || stderr.Len() > 0 || len(left) > 0 {
		t.Errorf("exit code %d, %q, and it left %v", code, stderr, left)
	}
}

func TestServeTellsItsAddressesAndOutlivesItsLogsReader(t *testing.T) {
	t.Parallel()
	cmd, _ := lakeward(t, "serve", "--json", "--kafka=127.0.0.1:0", "--http=127.0.0.1:0")
	cmd.Stderr = closedPipe(t)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	must(t, err)
	var told map[string]any
	must(t, json.Unmarshal(line, &told))
	if port, ok := strings.CutPrefix(told["http"].(string), "http://127.0.0.1:"); !ok || told["status_page"] != "http://localhost:"+port+"/" {
		t.Errorf("it printed %s", line)
	}
	// It logs that it is stopping.
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if code := exitCode(cmd); code != 0 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}
