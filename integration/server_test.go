package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lakeward/integration/internal/expect"
	"lakeward/internal/spark"
)

const patience = expect.Patience

var await, patient, must = expect.Polling(2 * time.Millisecond), expect.Patient, expect.NoError

// binary is the program under test.
var binary string

// racing says that the tests have the race detector. The binary then has it too,
// which also spares a second compilation of every package. Otherwise it is built
// as `make build` does.
func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// builtVariable hands the binary to a test that runs in a process of its own.
const builtVariable = "INTEGRATION_BINARY"

func TestMain(m *testing.M) {
	defer printFigures()
	defer spark.StopShared()
	if binary = os.Getenv(builtVariable); binary != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "lakeward-integration-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "lakeward")
	build := exec.Command("go", "build", "-trimpath", "-o", binary, "lakeward/cmd/lakeward")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if racing() {
		build = exec.Command("go", "build", "-race", "-o", binary, "lakeward/cmd/lakeward")
	}
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the binary: %v\n%s", err, out))
	}
	m.Run()
}

// command runs in dir, on free ports, and without the developer's own settings.
func command(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "LAKEWARD_") })
	cmd.Env = append(cmd.Env, "LAKEWARD_KAFKA=127.0.0.1:0", "LAKEWARD_HTTP=127.0.0.1:0")
	// A race must end the server at once, or killing it would hide the report.
	cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0", "GOMEMLIMIT=")
	return cmd
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// server is one `lakeward serve` process, with ./lake and ./lakeward-data in dir.
type server struct {
	t              testing.TB
	dir            string
	kafka, http    string
	grpc, mqtt     string // empty unless the door is on
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// serve starts a server and waits until it is ready.
func serve(t testing.TB, dir string, flags ...string) *server {
	t.Helper()
	return launch(t, dir, binary, append([]string{"serve"}, flags...)...).ready()
}

func launch(t testing.TB, dir, name string, args ...string) *server {
	t.Helper()
	s := &server{t: t, dir: dir, cmd: command(t.Context(), dir, name, args...), exited: make(chan struct{})}
	s.cmd.Stdout, s.cmd.Stderr = &s.stdout, &s.stderr
	must(t, s.cmd.Start())
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait()
	}()
	t.Cleanup(func() {
		<-s.exited
		if log := s.stderr.String(); t.Failed() && log != "" {
			t.Logf("the server's log ends:\n%s", log[max(0, len(log)-2000):])
		}
	})
	return s
}

var banner = regexp.MustCompile(`(?s)^Kafka:   (\S+)\nHTTP:    (http://\S+)\n(?:gRPC:    (\S+)\n)?(?:MQTT:    (\S+)\n)?.*Try: .*\n`)

func (s *server) ready() *server {
	s.t.Helper()
	s.await("the server to start", func() bool { return banner.MatchString(s.stdout.String()) })
	addresses := banner.FindStringSubmatch(s.stdout.String())
	s.kafka, s.http, s.grpc, s.mqtt = addresses[1], addresses[2], addresses[3], addresses[4]
	return s
}

func (s *server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// await fails at once if the server exits first.
func (s *server) await(what string, condition func() bool) {
	s.t.Helper()
	await(s.t, what, func() bool {
		if !s.running() {
			s.t.Fatalf("waiting for %s: the server ended with %v", what, s.cmd.ProcessState)
		}
		return condition()
	})
}

func (s *server) exitCode() int {
	s.t.Helper()
	await(s.t, "the server to exit", func() bool { return !s.running() })
	return s.cmd.ProcessState.ExitCode()
}

// stop ends the server cleanly, after which its tables hold all that it acknowledged.
func (s *server) stop() {
	s.t.Helper()
	must(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	if code := s.exitCode(); code != 0 {
		s.t.Fatalf("after SIGTERM the server exited with %d", code)
	}
}

func (s *server) kill() {
	s.t.Helper()
	must(s.t, s.cmd.Process.Kill())
	if code := s.exitCode(); code != -1 {
		s.t.Fatalf("the server exited with %d before it was killed", code)
	}
}

// localhost is the Kafka address as people type it.
func (s *server) localhost() string { return strings.Replace(s.kafka, "127.0.0.1", "localhost", 1) }

func (s *server) get(route string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(patient(s.t), http.MethodGet, s.http+route, nil)
	must(s.t, err)
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("GET %s: %s, %v\n%s", route, response.Status, err, body)
	}
	return string(body)
}
