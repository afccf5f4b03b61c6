//go:build interop && linux

package cluster

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lakeward/internal/toolcache"
)

// journal is the file to which one program, through all its restarts, writes its log.
// Its end is shown if the test fails.
type journal struct{ *os.File }

func newJournal(t testing.TB, name string) journal {
	path := filepath.Join(cmp.Or(*logs, t.TempDir()), strings.ReplaceAll(t.Name(), "/", "-")+"-"+name+".log")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_APPEND|os.O_WRONLY, 0o600)
	must(t, err)
	j := journal{file}
	t.Cleanup(func() {
		if text := j.text(); t.Failed() && text != "" {
			t.Logf("the log of %s ends:\n%s", name, text[max(0, len(text)-2500):])
		}
		_ = file.Close()
	})
	return j
}

func (j journal) text() string {
	text, _ := os.ReadFile(j.Name())
	return string(text)
}

// process is a child that ends with its test at the latest.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
}

func launch(t testing.TB, cmd *exec.Cmd, log journal) *process {
	t.Helper()
	if cmd.Stdout == nil {
		cmd.Stdout = log.File
	}
	cmd.Stderr, cmd.SysProcAttr = log.File, toolcache.DieWithParent()
	must(t, cmd.Start())
	p := &process{t, cmd, make(chan struct{})}
	go func() { _ = cmd.Wait(); close(p.exited) }()
	t.Cleanup(func() { _ = cmd.Process.Kill(); <-p.exited })
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(s syscall.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(s))
}

// exitCode waits for the end. It is -1 after a signal that was not caught.
func (p *process) exitCode() int {
	p.t.Helper()
	await(p.t, filepath.Base(p.cmd.Path)+" to exit", func() bool { return !p.running() })
	return p.cmd.ProcessState.ExitCode()
}
