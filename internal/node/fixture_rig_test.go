package node_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakeward/internal/config"
	"lakeward/internal/node"
	"lakeward/internal/status"
)

const patience = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s, -want +got:\n%s", what, diff)
	}
}

func clockFrom(start time.Time) func() time.Time {
	began := time.Now()
	return func() time.Time { return start.Add(time.Since(began)) }
}

func configIn(t *testing.T, dir, durability string) *config.Config {
	t.Helper()
	c, err := config.FromArgs("--data", filepath.Join(dir, "data"), "--lake", filepath.Join(dir, "lake"), "--durability", durability,
		"--memory=128MiB", "--kafka=127.0.0.1:0", "--http=127.0.0.1:0", "--grpc=127.0.0.1:0", "--mqtt=127.0.0.1:0")
	must(t, err)
	return c
}

// server is a running node, and its clients.
type server struct {
	*testing.T
	node  *node.Node
	facts *facts
	kafka net.Conn
	// closers end the clients' connections.
	closers []func() error
	stop    func() error
}

func serve(t *testing.T, dir, durability string, o node.Options, f *facts) *server {
	t.Helper()
	o.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	n, err := node.Start(configIn(t, dir, durability), o)
	must(t, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	result := make(chan error, 1)
	go func() { result <- n.Run(ctx) }()
	s := &server{T: t, node: n, facts: f}
	s.stop = sync.OnceValue(func() error {
		for _, closeClient := range s.closers {
			_ = closeClient()
		}
		cancel()
		return <-result
	})
	t.Cleanup(func() { _ = s.stop() })
	s.kafka = s.dial(n.KafkaAddress())
	return s
}

func (s *server) dial(address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	must(s.T, err)
	s.closers = append(s.closers, conn.Close)
	must(s.T, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (s *server) await(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *server) table(name string) status.Table {
	for _, table := range s.node.Tables() {
		if table.Name == name {
			return table
		}
	}
	return status.Table{Version: -1}
}

// The following make a record, and note the row that it must become.

func (s *server) noted(table, row string) []byte {
	s.facts.Rows[table] = append(s.facts.Rows[table], row)
	return []byte(row)
}

func (s *server) row(table string) (id int, name string) {
	id = len(s.facts.OpenRows) + 1
	for _, rows := range s.facts.Rows {
		id += len(rows)
	}
	name = fmt.Sprint("row ", id)
	s.noted(table, fmt.Sprint(id, " ", name))
	return id, name
}

func (s *server) json(table string) []byte {
	id, name := s.row(table)
	return fmt.Appendf(nil, `{"id":%d,"name":%q}`, id, name)
}

// bulky is large enough for a bulk file.
func (s *server) bulky(table string) []byte {
	return append(s.json(table), strings.Repeat(" ", 9<<10)...)
}

func (s *server) broken(table string) []byte {
	rejected := table + "~rejected"
	return s.noted(rejected, fmt.Sprintf(`{"broken":%d`, len(s.facts.Rows[rejected])))
}

func (s *server) avro(table string) []byte {
	id, name := s.row(table)
	return append(binary.AppendVarint(binary.AppendVarint(nil, int64(id)), int64(len(name))), name...)
}

func (s *server) protobuf(table string) []byte {
	id, name := s.row(table)
	return slices.Concat(varintField(1, id), bytesField(2, []byte(name)))
}
