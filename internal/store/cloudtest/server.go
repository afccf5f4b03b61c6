package cloudtest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakeward/internal/toolcache"
)

// Bucket is the one bucket or container that a server starts with.
const Bucket = "lakeward"

const startPatience = 2 * time.Minute

// Server is an object store, or a proxy before one. It ends with its test.
type Server struct {
	// Lake is the URL of the bucket, to which a prefix can be added.
	Lake string
	// URL is where the server listens.
	URL string

	variables func(url string) []string
}

// Env returns the NAME=value pairs that lead Lakeward and delta-rs to the server.
func (s *Server) Env() []string { return s.variables(s.URL) }

// With returns the server with further variables, which override its own.
func (s *Server) With(pairs ...string) *Server {
	return &Server{Lake: s.Lake, URL: s.URL, variables: func(url string) []string { return append(s.variables(url), pairs...) }}
}

// Setenv puts Env in this process's environment until the test ends.
func (s *Server) Setenv(tb testing.TB) {
	for _, pair := range s.Env() {
		name, value, _ := strings.Cut(pair, "=")
		tb.Setenv(name, value)
	}
}

// client leaves no connection open for a test of leaks to find.
var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// start runs a server until it has made the bucket.
func (s *Server) start(tb testing.TB, install func() (string, error), command func(program, dir, port string) *exec.Cmd, makeBucket func(context.Context) error) {
	tb.Helper()
	program, err := install()
	if err != nil {
		tb.Fatalf("installing the server for %s: %v", s.Lake, err)
	}
	// Another test can take the port between its choice and its use.
	for range 3 {
		if err = s.run(tb, program, command, makeBucket); err == nil {
			return
		}
	}
	tb.Fatalf("starting %s: %v", program, err)
}

func (s *Server) run(tb testing.TB, program string, command func(program, dir, port string) *exec.Cmd, makeBucket func(context.Context) error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.URL = "http://" + listener.Addr().String()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	_ = listener.Close()

	dir := tb.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := command(program, filepath.Join(dir, "data"), port)
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"), "HOME="+dir)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, toolcache.DieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	running, end := context.WithTimeout(context.Background(), startPatience)
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); end(); close(exited) }()
	tb.Cleanup(func() { _ = cmd.Process.Kill(); <-exited })
	for {
		if err = makeBucket(running); err == nil {
			return nil
		}
		select {
		case <-running.Done():
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%w\n%s", err, output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
