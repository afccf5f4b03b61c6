package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// copyFiles is a backup tool: it passes over files that vanish, and those for which skip is true.
func copyFiles(t *testing.T, from, to string, skip func(path string) bool) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		switch {
		case err != nil || skip(path):
		case entry.IsDir():
			err = os.MkdirAll(filepath.Join(to, path), 0o750)
		default:
			if content, err = os.ReadFile(filepath.Join(from, path)); err == nil {
				err = os.WriteFile(filepath.Join(to, path), content, 0o600)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
}

// snapshot copies the data directory as it is at one instant.
func (s *server) snapshot(t *testing.T, to string) {
	must(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	var state syscall.WaitStatus
	_, err := syscall.Wait4(s.cmd.Process.Pid, &state, syscall.WUNTRACED, nil)
	must(t, err)
	copyFiles(t, filepath.Join(s.dir, "lakeward-data"), filepath.Join(to, "lakeward-data"), func(string) bool { return false })
	must(t, s.cmd.Process.Signal(syscall.SIGCONT))
}

// TestBackups follows docs/operations.md.
func TestBackups(t *testing.T) {
	t.Parallel()
	s, backup, records := serve(t, t.TempDir(), "--commit-interval", "200ms"), t.TempDir(), numbered(9)
	s.produce("held", records[:2]...)
	s.awaitRows("held", 2)
	s.shell(`"$LAKEWARD" pause held`)
	s.produce("held", records[2:5]...)

	client, sent, stop := s.client(kgo.AllowAutoTopicCreation()), make(chan int, 1), make(chan struct{})
	go func() {
		acknowledged := 0
		defer func() { sent <- acknowledged }()
		for {
			value := fmt.Sprintf(`{"n":%d}`, acknowledged)
			if client.ProduceSync(t.Context(), &kgo.Record{Topic: "busy", Value: []byte(value)}).FirstErr() != nil {
				return
			}
			acknowledged++
			select {
			case <-stop:
				return
			default:
			}
		}
	}()
	s.awaitRows("busy", 2)
	before := int(s.metric(`lakeward_records_acknowledged_total{table="busy"}`))
	s.snapshot(t, backup)
	s.awaitRows("busy", before+1) // The lake's copy is then ahead of the data directory's.
	inLog := func(path string) bool { return strings.Contains(path, "_delta_log/") }
	copyFiles(t, s.table(""), filepath.Join(backup, "lake"), func(path string) bool { return strings.HasSuffix(path, ".parquet") && !inLog(path) })
	copyFiles(t, s.table(""), filepath.Join(backup, "lake"), inLog)
	close(stop)
	busy := <-sent
	old := t.TempDir()
	must(t, os.CopyFS(old, os.DirFS(filepath.Join(backup, "lake"))))

	// Both copies, elsewhere.
	restored := serve(t, backup)
	restored.shell(`"$LAKEWARD" resume held`)
	restored.stop()
	restored.shell(`"$LAKEWARD" check busy held`)

	// The lake alone goes back, and loses a commit.
	s.shell(`"$LAKEWARD" resume held`)
	s.stop()
	must(t, errors.Join(os.RemoveAll(s.table("")), os.Rename(old, s.table(""))))
	s = serve(t, s.dir)
	s.produce("held", records[5:7]...)
	s.await("the table to be parked", func() bool { return s.states()["held"].State == "parked" })
	s.shell(`"$LAKEWARD" resume held`)
	s.stop()

	// The data directory is given up, as in a rollback.
	s = serve(t, s.dir, "--data", "new")
	s.produce("held", records[7:]...)
	s.stop()

	must(t, os.Rename(restored.table(""), s.table("restored")))
	var got [3][]int
	for i, rows := range read[struct{ N int }](s, "n", "restored/busy", "restored/held", "held") {
		for _, row := range rows {
			got[i] = append(got[i], row.N)
		}
	}
	if len(got[0]) <= before || len(got[0]) > busy {
		t.Errorf("the table has %d rows, with %d records before the backup and %d in all", len(got[0]), before, busy)
	}
	want := [3][]int{1: {0, 1, 2, 3, 4}, 2: {0, 1, 5, 6, 7, 8}}
	for n := range got[0] {
		want[0] = append(want[0], n)
	}
	adminSame(t, got, want)
}
