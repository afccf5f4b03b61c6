package spark

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"testing"
)

// Path returns the name by which SQL finds the table in a directory.
func Path(dir string) string { return "delta.`" + dir + "`" }

// SQL runs statements in one session, and returns the rows of the last as JSON
// objects. The test fails if a statement does.
func (s *Spark) SQL(tb testing.TB, statements ...string) []string {
	tb.Helper()
	rows, err := s.Try(tb.Context(), statements...)
	if err != nil {
		tb.Fatalf("Spark: %q: %v", statements, err)
	}
	return rows
}

// Try is SQL for statements that may fail.
func (s *Spark) Try(ctx context.Context, statements ...string) ([]string, error) {
	return s.call(ctx, map[string]any{"statements": statements})
}

// Script runs a Python file that is given spark, args, rows(frame) and kept, a
// dictionary that all calls share. It returns what the script left in result, as
// JSON. The test fails if the script does.
func (s *Spark) Script(tb testing.TB, path string, args ...string) string {
	tb.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	result, err := s.call(tb.Context(), map[string]any{"script": path, "source": string(source), "args": args})
	if err != nil {
		tb.Fatalf("Spark: %s %q: %v", path, args, err)
	}
	return result[0]
}

func (s *Spark) call(ctx context.Context, request map[string]any) ([]string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", s.socket)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return nil, err
	}
	var reply struct {
		Rows  []string
		Error string
	}
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return nil, err
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return reply.Rows, nil
}
