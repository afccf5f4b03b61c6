package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// patience is how long the server gets to start, answer, move on or stop.
const patience = time.Minute

// server is a child process, so that its CPU time is not mixed with the producers'.
type server struct {
	kafkaAddress, httpURL string
	// running ends with the process, or with the context that started it.
	running context.Context

	cmd     *exec.Cmd
	logPath string
	// exited is closed when the process is gone and exitErr is set.
	exited  chan struct{}
	exitErr error
}

// startServer returns a server that is ready. The caller must stop or kill it.
func startServer(ctx context.Context, c *Config, dir string) (*server, error) {
	s := &server{logPath: filepath.Join(dir, "server.log"), exited: make(chan struct{})}
	log, err := os.Create(s.logPath)
	if err != nil {
		return nil, fmt.Errorf("making the server's log: %w", err)
	}
	defer func() { _ = log.Close() }()
	s.cmd = exec.CommandContext(ctx, c.Executable, "serve", "--data", filepath.Join(dir, "data"), "--lake", c.Lake,
		"--kafka", "127.0.0.1:0", "--http", "127.0.0.1:0", "--commit-interval", c.CommitInterval.String())
	// Settings meant for a real server could send these rows to a real lake.
	s.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LAKEWARD_") })
	s.cmd.Stderr = log
	s.cmd.SysProcAttr = dieWithParent()
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the server: %w", err)
	}

	running, end := context.WithCancelCause(ctx)
	s.running = running
	ready := make(chan struct{})
	go func() {
		defer close(s.exited)
		if s.readAddresses(stdout) {
			close(ready)
		}
		_, _ = io.Copy(io.Discard, stdout)
		s.exitErr = s.cmd.Wait()
		end(fmt.Errorf("the server ended before the run did (%v)%s", s.cmd.ProcessState, s.lastWords()))
	}()
	select {
	case <-ready:
		return s, nil
	case <-running.Done():
		err = context.Cause(running)
	case <-time.After(patience):
		err = fmt.Errorf("the server was not ready after %v%s", patience, s.lastWords())
	}
	s.kill()
	return nil, err
}

func (s *server) readAddresses(stdout io.Reader) bool {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		switch label, value, _ := strings.Cut(lines.Text(), ":"); label {
		case "Kafka":
			s.kafkaAddress = strings.TrimSpace(value)
		case "HTTP":
			s.httpURL = strings.TrimSpace(value)
		}
		if s.kafkaAddress != "" && s.httpURL != "" {
			return true
		}
	}
	return false
}

// lastWords returns the end of the server's log, to follow an error.
func (s *server) lastWords() string {
	const maxBytes = 2000
	log, _ := os.ReadFile(s.logPath)
	if len(log) == 0 {
		return ""
	}
	return "; its log ends:\n" + strings.TrimSpace(string(log[max(0, len(log)-maxBytes):]))
}

// kill is for failed runs, whose rows are not worth waiting for.
func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

func (s *server) stop() error {
	// This fails only if the process is gone, which exitErr reports.
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.kill()
	}
	if s.exitErr != nil {
		return fmt.Errorf("the server did not stop cleanly (%w)%s", s.exitErr, s.lastWords())
	}
	return nil
}

// cpuSeconds returns the user and system time that the server has used.
func (s *server) cpuSeconds(ctx context.Context) (seconds float64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading the server's CPU time from %s/metrics: %w", s.httpURL, err)
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.httpURL+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if value, ok := strings.CutPrefix(lines.Text(), "process_cpu_seconds_total "); ok {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, errors.Join(fmt.Errorf("the answer (%s) has no process_cpu_seconds_total", response.Status), lines.Err())
}
