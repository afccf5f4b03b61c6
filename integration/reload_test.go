package integration

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// hangUp sends SIGHUP, and returns the log's line on it.
func (s *server) hangUp() (line string) {
	s.t.Helper()
	before := len(s.stderr.String())
	must(s.t, s.cmd.Process.Signal(syscall.SIGHUP))
	s.await("the reload", func() bool {
		for line = range strings.Lines(s.stderr.String()[before:]) {
			if strings.Contains(line, "msg=reloaded") || strings.Contains(line, `msg="cannot reload;`) {
				return true
			}
		}
		return false
	})
	return line
}

func TestReloadsUnderLoadLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	const rounds = 12
	file := writeFile(t, "lakeward.yaml", "commit_interval: 20ms")
	s := serve(t, t.TempDir(), "--config", file)
	client := s.client(kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("load"))
	var sent, acknowledged atomic.Int64
	var stop atomic.Bool
	var producer sync.WaitGroup
	defer producer.Wait()
	defer stop.Store(true)
	producer.Go(func() {
		for ; !stop.Load(); acknowledged.Store(sent.Load()) {
			records := make([]*kgo.Record, 20)
			for i := range records {
				records[i] = kgo.StringRecord(fmt.Sprintf(`{"n":%d,"secret":"x"}`, sent.Add(1)))
			}
			if err := client.ProduceSync(patient(t), records...).FirstErr(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	reload := func(yaml, want string) {
		t.Helper()
		must(t, os.WriteFile(file, []byte(yaml), 0o600))
		if line := s.hangUp(); !strings.Contains(line, want) {
			t.Fatalf("after %q the log says %s", yaml, line)
		}
		before := sent.Load()
		s.await("more records", func() bool { return acknowledged.Load() > before })
	}
	for round := range rounds {
		reload(fmt.Sprintf("topics:\n  - match: 'lo*'\n    commit_interval: %dms\n    on_bad_record: %s\n    timezone: %s",
			5+round, []string{"keep", "refuse", "refuse"}[round%3], []string{"UTC", "Asia/Tokyo"}[round%2]), "msg=reloaded loaded=settings changed=")
	}
	reload("formt: text", `unknown key \"formt\"`)
	reload("format: text\nmemory: 2GiB", "only a restart can change memory;")
	if failing := s.metric(`lakeward_reload_failing{subject="settings"}`); failing != 1 {
		t.Errorf("after a wrong file the gauge is %v", failing)
	}
	s.awaitRows("load", 1)
	reload("columns: secret drop", "changed=columns,topics")
	dropsFrom := int(sent.Load())
	reload("columns: secret drop", "msg=reloaded loaded=settings\n")
	stop.Store(true)
	producer.Wait()
	s.stop()

	rows := read[struct {
		N      int
		Secret *string
	}](s, "n,secret", "load")[0]
	if len(rows) != int(sent.Load()) || rows[0].Secret == nil {
		t.Fatalf("%d records were acknowledged, and the table has %d, from %+v on", sent.Load(), len(rows), rows[0])
	}
	for i, row := range rows {
		if row.N != i+1 || i >= dropsFrom && row.Secret != nil {
			t.Fatalf("row %d is %+v", i+1, row)
		}
	}
}

func TestASIGHUPDuringTheStartTakesEffectAfterIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "lakeward.yaml")
	// The server waits for a pipe's content, which holds it at the very start.
	must(t, syscall.Mkfifo(file, 0o600))
	s := launch(t, dir, binary, "serve", "--config", file)
	var pipe *os.File
	s.await("the server to read its file", func() bool {
		pipe, _ = os.OpenFile(file, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	must(t, os.Rename(writeFile(t, "next.yaml", "format: text\nlog_level: info"), file))
	must(t, s.cmd.Process.Signal(syscall.SIGHUP))
	_, err := pipe.WriteString("log_level: error")
	must(t, errors.Join(err, pipe.Close()))
	s.ready().await("the reload", func() bool { return strings.Contains(s.stderr.String(), "changed=format,log_level") })
	s.stop()
}

func TestSIGHUPReloadsUsersAndCertificates(t *testing.T) {
	t.Parallel()
	s := serveSecured(t, "--open-metrics")
	// The new files look unchanged, so that only the signal can have loaded them.
	overwrite := func(path, old, next string) {
		info, err := os.Stat(path)
		must(t, err)
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), old, next)), 0o600))
		must(t, os.Chtimes(path, time.Time{}, info.ModTime()))
	}
	users := filepath.Join(s.dir, "users.yaml")
	overwrite(users, "ok.*", "go.*")
	if line := s.hangUp(); !strings.Contains(line, "msg=reloaded loaded=settings,users,tls") {
		t.Errorf("the log says %s", line)
	}
	produce := func() {
		t.Helper()
		must(t, s.passwordClient().ProduceSync(patient(t), &kgo.Record{Topic: "go.rows", Value: []byte(firstRecord)}).FirstErr())
	}
	produce()

	overwrite(users, "users:", "usres:")
	renewed := s.authority.Issue("renewed", time.Hour)
	must(t, errors.Join(os.Rename(renewed.File, s.own.File), os.Rename(renewed.KeyFile, s.own.KeyFile)))
	if line := s.hangUp(); !strings.Contains(line, "cannot reload") || !strings.Contains(line, "loaded=settings,tls ") || !strings.Contains(line, "users.yaml") {
		t.Errorf("the log says %s", line)
	}
	conn, err := tls.Dial("tcp", s.kafka, s.authority.Client())
	must(t, err)
	if name := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; name != "renewed" {
		t.Errorf("the server shows the certificate %q", name)
	}
	must(t, conn.Close())
	if metrics := s.metrics(); !strings.Contains(metrics, `lakeward_reload_failing{subject="users"} 1`) {
		t.Errorf("the metrics are\n%s", metrics)
	}
	produce()
	s.stopAndCheckOutput()
}
