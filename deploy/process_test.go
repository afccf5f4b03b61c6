//go:build interop

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"lakeward/internal/toolcache"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// process is a server that ends with its test, and has no variables but those that it is given.
type process struct {
	*exec.Cmd
	log    string
	exited chan struct{}
}

func start(t *testing.T, env []string, program string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(program, args...), log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	must(t, err)
	defer func() { _ = log.Close() }()
	p.Env, p.Stdout, p.Stderr, p.SysProcAttr = append([]string{}, env...), log, log, toolcache.DieWithParent()
	must(t, p.Start())
	go func() { _ = p.Wait(); close(p.exited) }()
	t.Cleanup(func() { _ = p.Process.Kill(); <-p.exited })
	return p
}

func (p *process) await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.After(3 * time.Minute); !condition(); {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-p.exited:
		case <-deadline:
		}
		t.Fatalf("waited in vain for %s:\n%s", what, read(t, p.log))
	}
}
