//go:build interop

package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// runUnit checks the archive's unit, and runs its commands without systemd, under another root.
func runUnit(t *testing.T, unpacked string) (table string) {
	root := t.TempDir()
	moved := func(name string) string {
		return regexp.MustCompile(`/(usr/local|etc|var/lib)/`).ReplaceAllString(read(t, filepath.Join(unpacked, name)), root+"$0")
	}
	unit := moved("lakeward.service")
	setting := func(name string) string { return find(t, `(?m)^`+name+`=(.*)`, unit) }
	write(t, root+"/etc/lakeward/lakeward.yaml", moved("lakeward.yaml"))
	state := root + "/var/lib/" + setting("StateDirectory")
	must(t, os.MkdirAll(state, 0o700))
	must(t, os.MkdirAll(root+"/usr/local", 0o700))
	must(t, os.Symlink(unpacked, root+"/usr/local/bin"))

	// A setting that systemd does not know is only a warning.
	if out := shell(t, root, "systemd-analyze verify "+write(t, root+"/lakeward.service", unit)); strings.Contains(out, "lakeward") {
		t.Errorf("systemd-analyze says:\n%s", out)
	}

	p := serveIn(t, setting("WorkingDirectory"), nil, strings.Fields(setting("ExecStart"))...)
	shell(t, root, setting("ExecReload"), fmt.Sprint("MAINPID=", p.Process.Pid))
	p.await(t, "the reload", func() bool { return strings.Contains(read(t, p.log), "reload") })
	p.produceAndStop(t)

	write(t, root+"/etc/lakeward/lakeward.yaml", "laek: tables\n")
	if out := shell(t, root, setting("ExecStart")+" || echo exit $?"); !strings.HasSuffix(out, "exit "+setting("RestartPreventExitStatus")+"\n") {
		t.Errorf("systemd would restart a server whose settings are wrong:\n%s", out)
	}
	return state + "/lake/users"
}
