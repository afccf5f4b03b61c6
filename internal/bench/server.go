package bench

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// patience is how long the server gets to start, answer, move on or stop.
const patience = time.Minute

// ServerConfig says how to start Lakeward.
type ServerConfig struct {
	// Executable is the lakeward binary.
	Executable string
	// Dir gets the server's data directory and log, and its lake unless Lake is set.
	Dir, Lake string
	// CommitInterval is the server's default if zero.
	CommitInterval time.Duration
	// GRPC opens that door too.
	GRPC bool
	// Flags are further arguments of lakeward serve.
	Flags []string
}

// Server is a child process, so that its CPU time is not mixed with the producers'.
type Server struct {
	KafkaAddress, HTTPURL, Lake string
	// GRPCAddress is empty unless it was asked for.
	GRPCAddress string

	commitInterval time.Duration
	// running ends with the process, or with the context that started it.
	running context.Context

	cmd     *exec.Cmd
	logPath string
	// exited is closed when the process is gone and exitErr is set.
	exited  chan struct{}
	exitErr error
}

// StartServer returns a server that is ready. The caller must stop or kill it.
func StartServer(ctx context.Context, c ServerConfig) (*Server, error) {
	s := &Server{
		Lake: cmp.Or(c.Lake, filepath.Join(c.Dir, "lake")), commitInterval: c.CommitInterval,
		logPath: filepath.Join(c.Dir, "server.log"), exited: make(chan struct{}),
	}
	log, err := os.Create(s.logPath)
	if err != nil {
		return nil, fmt.Errorf("making the server's log: %w", err)
	}
	defer func() { _ = log.Close() }()
	args := []string{"serve", "--data", filepath.Join(c.Dir, "data"), "--lake", s.Lake, "--kafka", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	if c.CommitInterval != 0 {
		args = append(args, "--commit-interval", c.CommitInterval.String())
	}
	if c.GRPC {
		args = append(args, "--grpc", "127.0.0.1:0")
	}
	s.cmd = exec.CommandContext(ctx, c.Executable, append(args, c.Flags...)...)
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
		if s.readAddresses(stdout, c.GRPC) {
			close(ready)
		}
		_, _ = io.Copy(io.Discard, stdout)
		s.exitErr = s.cmd.Wait()
		// An interrupt can kill the server before it has reached the contexts below it.
		end(cmp.Or(context.Cause(ctx), fmt.Errorf("the server ended before the run did (%v)%s", s.cmd.ProcessState, s.lastWords())))
	}()
	select {
	case <-ready:
		return s, nil
	case <-running.Done():
		err = context.Cause(running)
	case <-time.After(patience):
		err = fmt.Errorf("the server was not ready after %v%s", patience, s.lastWords())
	}
	s.Kill()
	return nil, err
}

func (s *Server) readAddresses(stdout io.Reader, grpc bool) bool {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		switch label, value, _ := strings.Cut(lines.Text(), ":"); label {
		case "Kafka":
			s.KafkaAddress = strings.TrimSpace(value)
		case "HTTP":
			s.HTTPURL = strings.TrimSpace(value)
		case "gRPC":
			s.GRPCAddress = strings.TrimSpace(value)
		}
		if s.KafkaAddress != "" && s.HTTPURL != "" && (s.GRPCAddress != "" || !grpc) {
			return true
		}
	}
	return false
}

// lastWords returns the end of the server's log, to follow an error.
func (s *Server) lastWords() string {
	const maxBytes = 2000
	log, _ := os.ReadFile(s.logPath)
	if len(log) == 0 {
		return ""
	}
	return "; its log ends:\n" + strings.TrimSpace(string(log[max(0, len(log)-maxBytes):]))
}

// PID returns the server's process id.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Kill is for failed runs, whose rows are not worth waiting for.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

// Stop lets the server commit what it holds, and reports an unclean exit.
func (s *Server) Stop() error {
	// This fails only if the process is gone, which exitErr reports.
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.Kill()
	}
	if s.exitErr != nil {
		return fmt.Errorf("the server did not stop cleanly (%w)%s", s.exitErr, s.lastWords())
	}
	return nil
}
