//go:build interop

package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"lakeward/internal/readers"
)

// ownMounts reports whether the process has a mount namespace of its own. If not,
// it runs the calling test again in one that has, whose mounts end with it.
func ownMounts(t testing.TB) bool {
	t.Helper()
	if os.Getenv(builtVariable) != "" {
		return true
	}
	readers.Python(t) // installed as the real user
	only := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	args := []string{"-test.run=" + only, "-test.v"}
	if _, benchmark := t.(*testing.B); benchmark {
		args = []string{"-test.run=^$", "-test.bench=" + only, "-test.benchtime=1x"}
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), builtVariable+"="+binary)
	// Go also makes the new namespace's mounts private, so none spreads back.
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), t.Name()) {
		t.Fatalf("in a mount namespace, which needs root or user namespaces: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		if row, ok := strings.CutPrefix(line, figurePrefix); ok {
			figures = append(figures, row)
		}
	}
	return false
}

// smallDisk is a file system that can really be filled.
type smallDisk struct {
	t   testing.TB
	dir string
}

func mountSmallDisk(t testing.TB, dir string, sizeMiB int) smallDisk {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o750))
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", sizeMiB)))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return smallDisk{t, dir}
}

func (d smallDisk) resize(sizeMiB int) {
	d.t.Helper()
	must(d.t, unix.Mount("", d.dir, "", unix.MS_REMOUNT, fmt.Sprintf("size=%dm", sizeMiB)))
}

// squatter is someone else's file on a disk.
type squatter struct {
	t    testing.TB
	file *os.File
	size int64
}

func (d smallDisk) squat() *squatter {
	d.t.Helper()
	file, err := os.Create(filepath.Join(d.dir, "someone-else"))
	must(d.t, err)
	return &squatter{t: d.t, file: file}
}

// fill takes every free block, in a few calls, so that the server has no warning.
func (q *squatter) fill() {
	q.t.Helper()
	for step := int64(1 << 30); step >= 4096; {
		switch err := unix.Fallocate(int(q.file.Fd()), 0, q.size, step); {
		case errors.Is(err, unix.ENOSPC):
			step /= 2
		case errors.Is(err, unix.EINTR):
		default:
			must(q.t, err)
			q.size += step
		}
	}
}

func (q *squatter) leave() {
	q.t.Helper()
	must(q.t, errors.Join(q.file.Close(), os.Remove(q.file.Name())))
}

// freeze covers dir with a read-only view of itself, which binds root too. Unlike
// a remount, that works while files in it are open for writing.
func freeze(t testing.TB, dir string) (thaw func()) {
	t.Helper()
	view, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	must(t, err)
	must(t, unix.MountSetattr(view, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	must(t, unix.MoveMount(view, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH))
	must(t, unix.Close(view))
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }) // if the test ends early
	return func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) }
}
